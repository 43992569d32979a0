//! Bricks on the CPU. The frames of one lie side by side, so its rows of cells are long however
//! small they are. What is computed between two frames is dropped.

use std::ops::Range;
use std::{array, mem};

use smallvec::SmallVec;

use crate::number::sealed::Number as _;
use crate::ops::image::cpu::try_for_tiles;
use crate::ops::image::order::Key;
use crate::ops::image::window::{ACROSS, DEEP, DOWN};
use crate::ops::image::{Image, Window};
use crate::{Float, Real, Result, host};

/// Rows of fewer samples are read one sample at a time, through a table that all frames share.
const SHORT_ROW: usize = 32;

/// Some outputs of some frames. Its columns count samples.
pub(crate) struct Brick {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
    pub planes: Range<usize>,
    /// The address of each frame in the source and in the target.
    starts: SmallVec<[[u64; 2]; 16]>,
}

pub(crate) type Bricks<'a> = dyn Iterator<Item = Brick> + 'a;

/// The cells from one sample to its neighbour along each axis, and in a whole brick.
#[derive(Clone, Copy)]
pub(crate) struct Pitches {
    /// Across, down and deep.
    pub steps: [usize; 3],
    pub frame: usize,
    pub cells: usize,
}

impl Pitches {
    /// From the start of a window to this place in it.
    pub fn offset(&self, place: [usize; 3]) -> usize {
        place.iter().zip(self.steps).map(|(at, step)| at * step).sum()
    }
}

impl Brick {
    /// Its columns, rows, planes and frames.
    pub fn lengths(&self) -> [usize; 4] {
        [self.columns.len(), self.rows.len(), self.planes.len(), self.starts.len()]
    }

    /// The cells from the first output of a row to its last.
    pub fn width(&self, pitches: &Pitches) -> usize {
        (self.starts.len() - 1) * pitches.frame + self.columns.len()
    }

    /// The place of the first output of each row.
    pub fn row_starts(&self) -> impl Iterator<Item = [usize; 3]> + use<> {
        let rows = self.rows.len();
        (0..self.planes.len()).flat_map(move |plane| (0..rows).map(move |row| [0, row, plane]))
    }
}

impl Window {
    fn is_deep(&self) -> bool {
        self.sizes[DEEP] > 1
    }

    /// The columns, rows, planes and frames of the target.
    pub(crate) fn extents(&self) -> [usize; 4] {
        let planes = if self.is_deep() { self.target.frames[1] as usize } else { 1 };
        let (columns, rows) = (self.target.samples_per_row(), self.target.height as usize);
        [columns, rows, planes, self.target.frame_count() / planes]
    }

    /// The columns, rows and planes that a brick reads beyond its outputs.
    pub(crate) fn halos(&self) -> [usize; 3] {
        let [across, down, deep] = [ACROSS, DOWN, DEEP].map(|axis| self.sizes[axis] as usize - 1);
        [across * self.target.channels as usize, down, deep]
    }

    /// The lengths of bricks with at most these columns, rows and planes. Frames fill their rows.
    pub(crate) fn fitted(&self, [columns, rows, planes]: [usize; 3]) -> [usize; 4] {
        let (extents, halo) = (self.extents(), self.halos()[0]);
        let wanted = [columns, rows, planes, (columns + halo) / (extents[0] + halo)];
        array::from_fn(|axis| wanted[axis].clamp(1, extents[axis]))
    }

    pub(crate) fn pitches(&self, [columns, rows, planes, frames]: [usize; 4]) -> Pitches {
        let halos = self.halos();
        let frame = columns + halos[0];
        let plane = frames * frame * (rows + halos[1]);
        let steps = [self.target.channels as usize, frames * frame, plane];
        Pitches { steps, frame, cells: plane * (planes + halos[2]) }
    }

    /// Cuts the target into bricks, which threads claim in runs of about `part` outputs. All of a
    /// thread's go to one call of `work`, so that it keeps its buffers.
    pub(crate) fn for_bricks(
        &self,
        lengths: [usize; 4],
        part: usize,
        work: &(dyn Fn(&mut Bricks<'_>) -> Result<()> + Sync),
    ) -> Result<()> {
        let extents = self.extents();
        let counts: [usize; 4] = array::from_fn(|axis| extents[axis].div_ceil(lengths[axis]));
        let brick = |mut index: usize| {
            let [columns, rows, planes, frames] = array::from_fn(|axis| {
                let first = index % counts[axis] * lengths[axis];
                index /= counts[axis];
                first..extents[axis].min(first + lengths[axis])
            });
            let start = |image: &Image, bytes: u32, frame: usize| {
                let planes = if self.is_deep() { image.frames[1] as usize } else { 1 };
                image.frame(frame * planes, bytes as usize).start
            };
            let starts = frames.map(|frame| {
                [(&self.source, self.source_bytes), (&self.target, self.target_bytes)]
                    .map(|(image, bytes)| start(image, bytes, frame))
            });
            Brick { columns, rows, planes, starts: starts.collect() }
        };
        let part = part.div_ceil(lengths.iter().product()).max(1);
        try_for_tiles((counts.iter().product(), 1), (1, 1), part, &|tiles| {
            work(&mut tiles.map(|tile| brick(tile.rows.start)))
        })
    }

    /// Fills the cells with the keys of the window's order.
    ///
    /// # Safety
    /// The source is readable samples of this width on the host, and the brick is one of this window's.
    #[inline(never)]
    pub(in crate::ops::image) unsafe fn read_keys<K: Key>(
        &self,
        brick: &Brick,
        pitches: &Pitches,
        cells: &mut [K],
    ) {
        let order = self.order;
        // SAFETY: the caller's promise is the same.
        unsafe { self.read(brick, pitches, cells, move |bits: K| bits.key_in(order)) }
    }

    /// Fills the cells with the samples' values, those of floats times `factor`.
    ///
    /// # Safety
    /// As for [`read_keys`](Self::read_keys), with samples that are `Cell`s or have one or two bytes.
    #[inline(never)]
    pub(crate) unsafe fn read_numbers<Cell: Float>(
        &self,
        brick: &Brick,
        pitches: &Pitches,
        cells: &mut [Cell],
        factor: Cell,
    ) {
        let sign = self.order.flip as i32;
        let number = move |bits: i32| ((bits ^ sign) - sign).converted::<Cell>();
        // SAFETY: the caller's promise is the same.
        unsafe {
            match self.source_bytes {
                1 if const { size_of::<Cell>() == 4 } => {
                    self.read(brick, pitches, cells, move |it: u8| number(it.into()))
                }
                2 if const { size_of::<Cell>() == 4 } => {
                    self.read(brick, pitches, cells, move |it: u16| number(it.into()))
                }
                _ => self.read(brick, pitches, cells, move |it: Cell| it * factor),
            }
        }
    }

    /// # Safety
    /// As for [`read_keys`](Self::read_keys), with samples of type `T`.
    #[inline(always)]
    unsafe fn read<T: Real, Cell: Copy>(
        &self,
        brick: &Brick,
        pitches: &Pitches,
        cells: &mut [Cell],
        convert: impl Fn(T) -> Cell + Copy,
    ) {
        let (halos, [_, row_pitch, plane_pitch]) = (self.halos(), pitches.steps);
        let size = (brick.rows.len() + halos[1], brick.columns.len() + halos[0]);
        let (source, constant) = (&self.source, convert(self.constant()));
        let is_short = brick.starts.len() > 1 && brick.columns.len() < SHORT_ROW;
        let columns = if is_short { self.column_offsets(size.1) } else { SmallVec::new() };
        host::vectorised(
            #[inline(always)]
            || {
                let planes = cells.chunks_mut(plane_pitch).take(brick.planes.len() + halos[2]);
                for (z, cells) in (brick.planes.start as i64 + self.offsets[DEEP]..).zip(planes) {
                    let Some(z) = self.rule.resolve(z, source.frames[1]) else {
                        cells.fill(constant);
                        continue;
                    };
                    let depth = z * source.frame_strides[1] * size_of::<T>() as i64;
                    let frames = brick.starts.iter().map(|it| it[0].wrapping_add_signed(depth));
                    if !is_short {
                        for (at, start) in frames.enumerate() {
                            let frame = Self { source: Image { start, ..*source }, ..*self };
                            let corner = (brick.rows.start, brick.columns.start);
                            let cells = (&mut cells[at * pitches.frame..], row_pitch);
                            // SAFETY: the caller vouches for the source, of which this is a plane.
                            unsafe { frame.read_tile(corner, size, cells, convert) };
                        }
                        continue;
                    }
                    let top = brick.rows.start as i64 + self.offsets[DOWN];
                    // Where some rows of the source already lie, as a border repeats them.
                    let mut gathered = [(-1, 0); SHORT_ROW];
                    for (y, at) in (top..).zip((0..size.0).map(|row| row * row_pitch)) {
                        let (above, cells) = cells.split_at_mut(at);
                        let cells = &mut cells[..row_pitch];
                        let Some(y) = self.rule.resolve(y, source.height) else {
                            cells.fill(constant);
                            continue;
                        };
                        let (row, earlier) =
                            mem::replace(&mut gathered[y as usize % SHORT_ROW], (y, at));
                        if row == y {
                            cells.copy_from_slice(&above[earlier..][..row_pitch]);
                            continue;
                        }
                        for (start, cells) in frames.clone().zip(cells.chunks_mut(pitches.frame)) {
                            let row = Image { start, ..*source }.at::<T>(y, 0, 0);
                            for (cell, &offset) in cells.iter_mut().zip(&columns[..]) {
                                // SAFETY: as above, and the offsets lie within a row.
                                *cell = convert(unsafe { *row.offset(offset.unwrap_or(0)) });
                            }
                        }
                        for at in (0..size.1).filter(|&at| columns[at].is_none()) {
                            cells[at..]
                                .iter_mut()
                                .step_by(pitches.frame)
                                .for_each(|it| *it = constant);
                        }
                    }
                }
            },
        );
    }

    /// Where the first cells of a row are in a row of the source, unless they are the constant.
    fn column_offsets(&self, count: usize) -> SmallVec<[Option<isize>; 2 * SHORT_ROW]> {
        let Image { width, channels, column_stride, channel_stride, .. } = self.source;
        let columns = (self.offsets[ACROSS]..).map(|x| self.rule.resolve(x, width));
        let samples = columns.flat_map(|x| {
            (0..channels).map(move |it| Some((x? * column_stride + it * channel_stride) as isize))
        });
        samples.take(count).collect()
    }

    /// Writes one of the brick's [`row_starts`](Brick::row_starts), from cells that lie as a row's do.
    ///
    /// # Safety
    /// The target is writable `T`s on the host. The brick is one of this window's, and only this
    /// thread has it.
    #[inline(always)]
    pub(crate) unsafe fn write_row<T, Cell: Copy>(
        &self,
        brick: &Brick,
        pitches: &Pitches,
        [_, row, plane]: [usize; 3],
        cells: &[Cell],
        convert: impl Fn(Cell) -> T + Copy,
    ) {
        let depth = (brick.planes.start + plane) as i64 * self.target.frame_strides[1];
        let corner = (brick.rows.start + row, brick.columns.start);
        for (at, [_, start]) in brick.starts.iter().enumerate() {
            let start = start.wrapping_add_signed(depth * size_of::<T>() as i64);
            let cells = &cells[at * pitches.frame..][..brick.columns.len()];
            // SAFETY: the caller vouches for the target, and no two bricks overlap.
            unsafe { Image { start, ..self.target }.write_row(corner, cells, convert) };
        }
    }
}
