//! Takes the first of four kernels that suits the footprint, from the fastest to the most general.

use bytemuck::{Pod, Zeroable};

use super::footprint::{Footprint, Stretch};
use crate::driver::embedded::{MEDIAN, RANK_BANDS, RANK_NETWORKS, RANK_SETS};
use crate::driver::{BLOCK, Stream};
use crate::layout::Divisor;
use crate::ops::image::Window;
use crate::ops::image::brick::cuda::{DOUBLING, Growth, Shape};
use crate::ops::image::cuda::{Blocks, Tiling};
use crate::ops::image::window::{ACROSS, AXES, CHANNELS, DEEP, DOWN};
use crate::{Result, host};

/// Target rows of a block; `ROWS` in cuda/ops/image/rank/median.cu.
const ROWS: usize = 24;

/// These are also in cuda/ops/image/rank/rank_networks.cu.
const MOST_COMMON: usize = 64;
const MOST_OWN: usize = 9;
const LARGEST_GROUP: usize = 9;
const NETWORK_BYTES: usize = 39 * 1024;

/// The keys and about the exchanges of each network there, and its kernel. Keys of eight bytes have
/// only the small ones.
const NETWORKS: [(usize, usize, &str); 5] = [
    (6, 30, "small"),
    (18, 120, "small"),
    (24, 170, "small"),
    (48, 450, "large"),
    (64, 620, "large"),
];

/// `MOST_SORTED` in cuda/ops/image/rank/sort.cuh.
const MOST_SORTED: usize = 2048;

/// A brick of sets costs about as much as this many samples do in the windows of bands.
const SAMPLES_PER_BRICK: usize = 25_000;

/// These are also in cuda/ops/image/rank/rank_sets.cu.
const SET_WORDS: usize = 6880;
const MOST_BOXES: usize = 256;

/// `Groups` in cuda/ops/image/rank/rank_networks.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Groups {
    step: Divisor,
    size: u32,
    rank: u32,
    common_count: u32,
    own_count: u32,
    common: [u16; MOST_COMMON],
    own: [[u16; MOST_OWN]; LARGEST_GROUP],
    padding: [u16; 3],
}

/// `Boxes` in cuda/ops/image/rank/rank_sets.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Boxes {
    count: u32,
    rank: u32,
    pitch: u32,
    first_sets: [u32; 4],
    ends: [[[u16; 2]; 3]; MOST_BOXES],
}

/// `Tiles` in cuda/ops/image/rank/rank_bands.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Tiles {
    counts: [u64; AXES],
    lengths: [Divisor; 3],
    sides: [Divisor; 3],
    mask: u64,
    cells: u32,
    rank: u32,
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run(
    stream: &Stream,
    window: &Window,
    footprint: Footprint<'_>,
    rank: usize,
) -> Result<()> {
    let call = Call { stream, window, footprint, rank };
    // SAFETY: the caller's promise is the same.
    unsafe {
        let launched =
            call.square_median().or_else(|| call.by_networks()).or_else(|| call.by_sets());
        launched.unwrap_or_else(|| call.by_bands())
    }
}

/// Each of its launches gives `None` if its kernel does not suit, and is as safe as [`run`].
struct Call<'a, 'b> {
    stream: &'a Stream,
    window: &'a Window,
    footprint: Footprint<'b>,
    rank: usize,
}

/// That many windows side by side along an axis, which have `common` samples that they all hold.
#[derive(Clone, Copy)]
struct Grouping {
    axis: usize,
    size: usize,
    common: usize,
}

impl Call<'_, '_> {
    fn key_bytes(&self) -> usize {
        self.window.source_bytes.max(4) as usize
    }

    unsafe fn square_median(&self) -> Option<Result<()>> {
        let Self { stream, window, footprint, rank } = *self;
        let size = footprint.sides()[0];
        let is_square = matches!(size, 3 | 5 | 7) && footprint.sides() == [size, size, 1];
        let has_kernel = matches!((window.source_bytes, window.order.flip), (1, 0) | (2 | 4, _));
        (is_square && has_kernel && footprint.is_box() && rank == size * size / 2).then(|| {
            let (tiling, count) = Tiling::new(window, ROWS, ROWS + size - 1);
            let blocks = Blocks::new(count, ROWS * 16 * size * size);
            // SAFETY: the caller vouches for the window, and the tiling suits this kernel.
            unsafe { blocks.launch(stream, &MEDIAN, &format!("median_{size}"), &[window, &tiling]) }
        })
    }

    /// The grouping with the fewest exchanges for each window, and its kernel.
    fn best_grouping(&self, stretches: &[Vec<Stretch>]) -> Option<(Grouping, usize, &'static str)> {
        let (count, lengths) = (self.footprint.count, self.window.target.lengths());
        let groupings = stretches.iter().enumerate().flat_map(|(axis, stretches)| {
            // Groups of four along a row would put a warp's reads in a quarter of the banks.
            let sizes = (2..=LARGEST_GROUP.min(lengths[ACROSS + axis]))
                .filter(move |size| axis > 0 || size % 4 > 0);
            sizes.map(move |size| {
                let common = stretches.iter().map(|it| it.length.saturating_sub(size - 1)).sum();
                Grouping { axis, size, common }
            })
        });
        let alone = (count.saturating_sub(MOST_OWN)..count).map(|common| Grouping {
            axis: 0,
            size: 1,
            common,
        });
        let costed =
            groupings.chain(alone).filter(|it| count - it.common <= MOST_OWN).filter_map(|it| {
                let (_, exchanges, name) =
                    NETWORKS.into_iter().find(|network| it.common <= network.0)?;
                let own = [7, 20, 38][(count - it.common - 1) / 3];
                (name == "small" || self.key_bytes() == 4).then_some((
                    it,
                    exchanges / it.size + own,
                    name,
                ))
            });
        costed.min_by_key(|it| it.1)
    }

    unsafe fn by_networks(&self) -> Option<Result<()>> {
        let Self { stream, window, footprint, rank } = *self;
        if footprint.count > MOST_COMMON + MOST_OWN {
            return None;
        }
        let stretches: Vec<_> =
            (0..3).map(|axis| footprint.stretches(axis).ok()).collect::<Option<_>>()?;
        let (Grouping { axis, size, common }, exchanges, name) = self.best_grouping(&stretches)?;
        let (mut least, bytes) = ([1; AXES], self.key_bytes());
        least[ACROSS + axis] = size;
        let fits = |it: &Shape| {
            it.outputs() <= LARGEST_GROUP * BLOCK
                && it.cells() + it.outputs() <= NETWORK_BYTES / bytes
        };
        let shape = Shape::grown(window, least, &DOUBLING, &fits)?;

        let mut groups = Groups {
            step: Divisor::new(shape.lengths[..ACROSS + axis].iter().product()),
            size: size as u32,
            rank: rank as u32,
            common_count: common as u32,
            own_count: (footprint.count - common) as u32,
            ..Groups::zeroed()
        };
        for number in 0..size {
            let (mut shared, mut own) =
                (groups.common[..common].iter_mut(), groups.own[number].iter_mut());
            for stretch in &stretches[axis] {
                let length = stretch.length;
                for at in number..number + length {
                    let slot = if (size - 1..length).contains(&at) { shared.next() } else { None };
                    *slot.or_else(|| own.next())? = shape.offset(stretch.place(axis, at)) as u16;
                }
            }
        }
        let (bricks, count) = shape.bricks(window, shape.columns());
        let blocks = Blocks::new(count, LARGEST_GROUP * (exchanges + 32) * bytes * bytes / 4);
        let (name, pass) = (format!("{name}_{bytes}"), window.in_bytes());
        // SAFETY: the caller vouches for the window. A brick is whole groups long, and holds their cells.
        Some(unsafe { blocks.launch(stream, &RANK_NETWORKS, &name, &[&pass, &bricks, &groups]) })
    }

    unsafe fn by_sets(&self) -> Option<Result<()>> {
        let Self { stream, window, footprint, rank } = *self;
        let pitch = |it: &Shape| it.cells().div_ceil(32).next_multiple_of(8) + 4;
        let first_sets = |it: &Shape| {
            let [across, down] = [ACROSS, DOWN].map(|axis| it.sides[axis] + 1);
            [
                0,
                across,
                across + down,
                across + down + it.sides[DEEP..].iter().product::<usize>() + 1,
            ]
        };
        let fits = |it: &Shape| {
            it.lengths[CHANNELS] == 1
                && it.cells() <= MOST_SORTED
                && first_sets(it)[3] * pitch(it) <= SET_WORDS
        };
        let growth = Growth { overheads: [0.0, 1.0, 0.5, 0.1, 0.05], divisor: 16, ..DOUBLING };
        let shape = Shape::grown(window, [1; AXES], &growth, &fits)?;
        // However few its outputs, a brick costs about as much as a full one. An output of bands costs
        // its window, and about 100 samples more.
        let outputs: usize = window.target.lengths().iter().product();
        if shape.outputs() < outputs.min(SAMPLES_PER_BRICK / (footprint.count + 100)) {
            return None;
        }
        let cover = footprint.boxes(MOST_BOXES)?;
        let mut boxes = Boxes {
            count: cover.len() as u32,
            rank: rank as u32,
            pitch: pitch(&shape) as u32,
            first_sets: first_sets(&shape).map(|set| set as u32),
            ..Boxes::zeroed()
        };
        for (ends, found) in boxes.ends.iter_mut().zip(&cover) {
            *ends = found.map(|ends| ends.map(|at| at as u16));
        }
        let (bricks, count) = shape.bricks(window, shape.columns());
        let blocks =
            Blocks::new(count, 8000 + shape.outputs().div_ceil(BLOCK) * cover.len() * 1000);
        let (name, pass) = (format!("by_sets_{}", self.key_bytes()), window.in_bytes());
        // SAFETY: the caller vouches for the window, and a brick's cells and sets fit the kernel's.
        Some(unsafe { blocks.launch(stream, &RANK_SETS, &name, &[&pass, &bricks, &boxes]) })
    }

    unsafe fn by_bands(&self) -> Result<()> {
        let Self { stream, window, footprint, rank } = *self;
        // Outputs that share no cells would each lengthen the mask by a whole footprint.
        let fits = |it: &Shape| {
            it.lengths[CHANNELS] * it.lengths[AXES - 1] == 1
                && it.outputs() <= BLOCK
                && it.cells() <= 1 << 25
        };
        let growth = Growth { most_rows: usize::MAX, ..DOUBLING };
        let shape = Shape::grown(window, [1; AXES], &growth, &fits).expect("one output fits");
        let mut mask = host::zeroed_vec::<u8>(shape.cells())?;
        footprint.places().for_each(|place| mask[shape.offset(place)] = 1);
        let (on_card, counts) = (stream.lease(mask.len())?, shape.counts(window));
        let tiles = Tiles {
            counts: counts.map(|count| count as u64),
            lengths: [ACROSS, DOWN, DEEP].map(|axis| Divisor::new(shape.lengths[axis])),
            sides: [ACROSS, DOWN, DEEP].map(|axis| Divisor::new(shape.sides[axis])),
            mask: on_card.address(),
            cells: mask.len() as u32,
            rank: rank as u32,
        };
        let blocks = Blocks::new(counts.iter().product(), 40_000 + 100 * mask.len());
        let (name, pass) = (format!("by_bands_{}", self.key_bytes()), window.in_bytes());
        // SAFETY: the caller vouches for the window, and the lease is as long as the mask.
        unsafe {
            stream.write(tiles.mask, &mask)?;
            blocks.launch(stream, &RANK_BANDS, &name, &[&pass, &tiles])
        }
    }
}

crate::driver::mirrored! {
    "ops/image/rank/median.cu" { ROWS }
    "ops/image/rank/rank_networks.cu" {
        Groups { step, size, rank, common_count, own_count, common, own, padding },
        MOST_COMMON, MOST_OWN, LARGEST_GROUP, NETWORK_BYTES,
    }
    "ops/image/rank/rank_sets.cu" {
        Boxes { count, rank, pitch, first_sets, ends }, SET_WORDS, MOST_BOXES,
    }
    "ops/image/rank/rank_bands.cu" { Tiles { counts, lengths, sides, mask, cells, rank }, MOST_SORTED }
}
