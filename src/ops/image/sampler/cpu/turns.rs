//! A slanted row of reads would miss the cache at almost every pixel. So the source of a tile is
//! first copied, row by row and fill included, into a square of whole words.

use std::array;
use std::ops::{Div, Range, Rem};

use super::format::Format;
use super::taps::whole;
use crate::ops::image::cpu::{Tile, for_frame_tiles};
use crate::ops::image::sampler::job::Job;
use crate::{Real, host};

/// The side of a tile, and that of the square that holds its source at any angle.
const SIDE: usize = 128;
const SQUARE: usize = 184;

/// Pixels that are interpolated together.
const RUN: usize = 64;

/// Pixels for one thread at a time.
const PART: usize = 1 << 17;

/// How many rows ahead memory is asked for.
const LOOKAHEAD: i64 = 4;

/// Bits after the point of a position within a square. An `f32` would be too coarse for positions in
/// the whole image, so each tile finds its origin in `f64`.
const FRACTION: u32 = 23;

/// Keeps rounding from taking a position outside the source that its tile has loaded.
const MARGIN: f64 = 1.0 / 1024.0;

#[inline(always)]
fn fixed(pixels: f64) -> i32 {
    whole(pixels * f64::from(1 << FRACTION)) as i32
}

/// Where a tile's square lies in the source.
#[derive(Default)]
struct Place {
    top: i64,
    left: i64,
    /// The rows of the square that the tile may read.
    rows: usize,
    /// The position of the tile's first pixel in the square.
    y: f64,
    x: f64,
    cos: f64,
    sin: f64,
    /// If so, positions are half a pixel on, and the one to copy is at their floor.
    is_nearest: bool,
}

impl Place {
    #[inline(always)]
    fn of(job: &Job, tile: &Tile) -> Self {
        let [_, [_, cos, sin, y0], [.., x0]] = job.matrix;
        // A weight of zero would still let a neighbour's NaN in.
        let meets_pixels = sin * cos == 0.0 && x0.fract() == 0.0 && y0.fract() == 0.0;
        let is_nearest = job.order == 0 || meets_pixels;
        let half = if is_nearest { 0.5 } else { 0.0 };
        let (x, y) = (tile.columns.start as f64, tile.rows.start as f64);
        let (x, y) = (x0 + half + x * cos - y * sin, y0 + half + x * sin + y * cos);
        let [width, height] = [&tile.columns, &tile.rows].map(|side| (side.len() - 1) as f64);
        let [left, top] = [(x, cos, -sin), (y, sin, cos)].map(|(first, a, b)| {
            (first + width * a.min(0.0) + height * b.min(0.0) - MARGIN).floor()
        });
        let rows = (width * sin.abs() + height * cos.abs()) as usize + 4;
        let (y, x) = (y - top, x - left);
        Self { top: top as i64, left: left as i64, rows, y, x, cos, sin, is_nearest }
    }

    /// The y and x in the square of a pixel of the tile.
    #[inline(always)]
    fn position(&self, down: usize, right: usize) -> [f64; 2] {
        let (down, right) = (down as f64, right as f64);
        [self.y + right * self.sin + down * self.cos, self.x + right * self.cos - down * self.sin]
    }

    /// The columns of a row of the square that the tile may read.
    #[inline(always)]
    fn chord(&self, tile: &Tile, row: usize) -> Range<i64> {
        let (mut first, mut last, down) = (0.0_f64, SQUARE as f64 - 1.0, row as f64 - self.y);
        let sides = [(self.cos, self.sin, &tile.columns), (-self.sin, self.cos, &tile.rows)];
        for (by_x, by_y, side) in sides {
            // Along each side of the tile, a pixel that is read lies at most this far outside.
            let reach = by_x.abs() + by_y.abs() + MARGIN;
            let at = |along: f64| self.x + (along - by_y * down) * by_x.recip();
            let (a, b) = (at(-reach), at((side.len() - 1) as f64 + reach));
            (first, last) = (first.max(a.min(b)), last.min(a.max(b)));
        }
        if first <= last { first as i64..last as i64 + 1 } else { 0..0 }
    }
}

/// How a tile reads its square. Small frames that turn alike all share one.
struct Plan {
    /// The matrix and the tile that it is for.
    key: ([f64; 4], [Range<usize>; 2]),
    place: Place,
    /// [`Place::chord`] of each row. Those beyond the place's rows only guide prefetches.
    chords: [Range<i64>; SQUARE + LOOKAHEAD as usize],
    /// The y and x of each pixel of a run, from those of its first.
    steps: [[i32; RUN]; 2],
}

impl Plan {
    fn new() -> Self {
        let (key, chords) = (([f64::NAN; 4], [0..0, 0..0]), [const { 0..0 }; _]);
        Self { key, place: Place::default(), chords, steps: [[0; RUN]; 2] }
    }

    /// `lanes` are the rows and the columns of a run's pixels.
    #[inline(always)]
    fn update(&mut self, job: &Job, tile: &Tile, lanes: &[[f64; RUN]; 2]) {
        let [_, [_, cos, sin, y0], [.., x0]] = job.matrix;
        let key = ([cos, sin, y0, x0], [tile.rows.clone(), tile.columns.clone()]);
        if key == self.key {
            return;
        }
        (self.key, self.place) = (key, Place::of(job, tile));
        for (row, chord) in self.chords[..self.place.rows].iter_mut().enumerate() {
            *chord = self.place.chord(tile, row);
        }
        for (at, (down, right)) in lanes[0].iter().zip(&lanes[1]).enumerate() {
            self.steps[0][at] = fixed(right * sin + down * cos);
            self.steps[1][at] = fixed(right * cos - down * sin);
        }
    }
}

impl<T: Real, const CHANNELS: usize, const WORDS: usize> Format<T, CHANNELS, WORDS> {
    /// # Safety
    /// As for [`super::run`], with pixels of this format.
    pub unsafe fn rotate(stack: &Job) {
        // Where rows are short, a run has several.
        let columns = RUN.min(stack.target.width as usize);
        let rows = RUN / columns;
        let lanes = [usize::div, usize::rem].map(|of| array::from_fn(|at| of(at, columns) as f64));
        for_frame_tiles(&stack.target, (SIDE, SIDE), PART, &|tiles| {
            let (mut square, mut plan) = (vec![[0; WORDS]; SQUARE * SQUARE], Plan::new());
            let mut pixels = [[0; WORDS]; SIDE];
            host::vectorised(
                #[inline(always)]
                || {
                    for (frame, tile) in tiles {
                        // SAFETY: the caller vouches for the operands.
                        let job = &unsafe { stack.frame(frame) };
                        plan.update(job, &tile, &lanes);
                        let Plan { place, steps, .. } = &plan;
                        let (left, count) = (tile.columns.start as i64, tile.columns.len());
                        // SAFETY: the caller vouches for the source.
                        let meets_source = unsafe { Self::load(job, &plan, &mut square) };
                        if !meets_source {
                            pixels.fill(Self::fill(job));
                        }
                        let runs = if meets_source { count.div_ceil(RUN) } else { 0 };
                        for top in tile.rows.clone().step_by(rows) {
                            job.target
                                .prefetch::<T>(top as i64 + LOOKAHEAD, left..left + count as i64);
                            for (run, pixels) in
                                pixels.as_chunks_mut().0[..runs].iter_mut().enumerate()
                            {
                                let first = place.position(top - tile.rows.start, run * RUN);
                                Self::interpolate((job, place), &square, first, steps, pixels);
                            }
                            for (y, row) in
                                (top..tile.rows.end).zip(pixels.chunks(count)).take(rows)
                            {
                                // SAFETY: the caller vouches for the target, and no two tiles overlap.
                                unsafe { Self::write(&job.target, (y as i64, left), row) };
                            }
                        }
                    }
                },
            );
        });
    }

    /// Copies what the tile reads of its square, unless that lies wholly outside the source.
    ///
    /// # Safety
    /// The job's source is readable.
    #[inline(always)]
    unsafe fn load(job: &Job, plan: &Plan, square: &mut [[u32; WORDS]]) -> bool {
        let Plan { place, chords, .. } = plan;
        let (source, &Place { top, left, .. }) = (&job.source, place);
        let is_beyond = top >= source.height || left >= source.width;
        if is_beyond || top.min(left) <= -(SQUARE as i64) || place.sin.is_nan() {
            return false;
        }
        for (row, cells) in square.as_chunks_mut::<SQUARE>().0[..place.rows].iter_mut().enumerate()
        {
            let (y, chord, later) =
                (top + row as i64, &chords[row], &chords[row + LOOKAHEAD as usize]);
            source.prefetch::<T>(y + LOOKAHEAD, left + later.start..left + later.end);
            let width = if (0..source.height).contains(&y) { source.width } else { 0 };
            let [first, end] =
                [0, width].map(|x| (x - left).clamp(chord.start, chord.end) as usize);
            cells[chord.start as usize..first].fill(Self::fill(job));
            cells[end..chord.end as usize].fill(Self::fill(job));
            let (cells, x) = (&mut cells[first..end], left + first as i64);
            let whole = Self::moved_as_words(source, cells.len());
            let (words, rest) = cells.split_at_mut(whole);
            // SAFETY: these pixels lie within the source, and no word reaches past the last.
            unsafe {
                let first = source.at::<T>(y, x, 0).cast::<[T; CHANNELS]>();
                for (index, cell) in words.iter_mut().enumerate() {
                    *cell = first.add(index).cast::<[u32; WORDS]>().read_unaligned();
                }
                for (x, cell) in (x + whole as i64..).zip(rest) {
                    *cell = Self::words(&array::from_fn(|it| *source.at(y, x, it as i64)));
                }
            }
        }
        true
    }

    /// A run of the tile's pixels, of which the first lies at this y and x of the square.
    #[inline(always)]
    fn interpolate(
        (job, place): (&Job, &Place),
        square: &[[u32; WORDS]],
        first: [f64; 2],
        steps: &[[i32; RUN]; 2],
        pixels: &mut [[u32; WORDS]; RUN],
    ) {
        let [top, left] = first.map(fixed);
        let (mut corners, mut fractions) = ([0; RUN], [[0.0; RUN]; 2]);
        for x in 0..RUN {
            let at = [top + steps[0][x], left + steps[1][x]];
            let corner = (at[0] >> FRACTION) * SQUARE as i32 + (at[1] >> FRACTION);
            corners[x] = (corner as u32).min((SQUARE * (SQUARE - 1) - 2) as u32);
            for (fractions, at) in fractions.iter_mut().zip(at) {
                fractions[x] = (at & ((1 << FRACTION) - 1)) as f32 / (1 << FRACTION) as f32;
            }
        }
        assert_eq!(square.len(), SQUARE * SQUARE);
        let mut pairs = [[[[0; WORDS]; 2]; RUN]; 2];
        for (x, &corner) in corners.iter().enumerate() {
            for (pairs, below) in pairs.iter_mut().zip([0, SQUARE]) {
                // SAFETY: each corner has been limited to leave room for a pair in the next row.
                pairs[x] = unsafe { *square.as_ptr().add(corner as usize + below).cast() };
            }
        }
        let [upper, lower] = &pairs;
        let around = |x: usize| [upper[x][0], upper[x][1], lower[x][0], lower[x][1]];
        let pixels = pixels.iter_mut().enumerate();
        if place.is_nearest {
            pixels.for_each(|(x, pixel)| *pixel = upper[x][0]);
        } else if CHANNELS.is_multiple_of(2) && job.weights_by_alpha != 0 {
            for (x, pixel) in pixels {
                *pixel = Self::blend(around(x), fractions[0][x], fractions[1][x], true);
            }
        } else {
            for (x, pixel) in pixels {
                *pixel = Self::blend(around(x), fractions[0][x], fractions[1][x], false);
            }
        }
    }
}
