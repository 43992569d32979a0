//! The grids of the sampler's kernels.

use bytemuck::{Pod, Zeroable};

use super::job::{Job, Mapping, Path};
use crate::Result;
use crate::driver::embedded::{SAMPLE_ANY, SAMPLE_PIXELS, SAMPLE_TURNS};
use crate::driver::{BLOCK, Stream, WARP};
use crate::dtype::{DType, with_type};
use crate::ops::image::Image;
use crate::ops::image::cuda::Blocks;

/// The side of a tile and the threads of a block in cuda/ops/image/sampler/sample_turns.cu.
const TURN_SIDE: usize = 32;
const TURN_THREADS: usize = 128;

/// Of a multiprocessor, for a thread there whose tile meets an edge.
const TURN_CYCLES: usize = 2048;

/// As in cuda/ops/image/sampler/sample_pixels.cu.
const TILE_WIDTH: usize = 32;
const TILE_HEIGHT: usize = 128;

/// Of a multiprocessor, for four samples whose place is found in `f64` and whose loads are scattered.
const CYCLES_PER_PLACE: usize = 1024;

/// The most rows that a thread takes in cuda/ops/image/sampler/sample_any.cu.
const STEPS: usize = 16;

/// It takes fewer where a card would otherwise have under this many threads.
const ENOUGH_THREADS: usize = 1 << 18;

/// `Plan` in cuda/ops/image/sampler/pixel.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Plan {
    across: u64,
    down: u64,
    source_is_packed: u32,
    target_is_packed: u32,
}

/// `Strips` in cuda/ops/image/sampler/sample_any.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Strips {
    span: u64,
    spans: u64,
    bands: u64,
    phases: u32,
    steps: u32,
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run(stream: &Stream, job: &Job, path: Path) -> Result<()> {
    if path == Path::Any {
        // SAFETY: the caller vouches for the job.
        return unsafe { run_any(stream, job) };
    }
    let (module, name, [height, width], threads, cycles_per_thread) = match path {
        Path::Turns => (&SAMPLE_TURNS, "rotate", [TURN_SIDE; 2], TURN_THREADS, TURN_CYCLES),
        _ => {
            let cycles = TILE_WIDTH * TILE_HEIGHT / BLOCK * CYCLES_PER_PLACE;
            (&SAMPLE_PIXELS, "warp", [TILE_HEIGHT, TILE_WIDTH], BLOCK, cycles)
        }
    };
    let is_packed =
        |image: &Image| with_type!(job.source_type, |T: Sample| image.has_aligned_pixels::<T>());
    let (across, down) = (
        (job.target.width as usize).div_ceil(width),
        (job.target.height as usize).div_ceil(height),
    );
    let is_near = path == Path::Turns || has_near_samples(job);
    let plan = Plan {
        across: across as u64,
        down: down as u64,
        source_is_packed: (is_packed(&job.source) && is_near).into(),
        target_is_packed: is_packed(&job.target).into(),
    };
    let count = across * down * job.target.frame_count();
    let name = format!("{name}_{}_{}", job.target.channels, job.source_type);
    // SAFETY: the caller vouches for the job, and the plan and the blocks follow from it.
    unsafe {
        Blocks { count, threads, cycles_per_thread }.launch(stream, module, &name, &[job, &plan])
    }
}

/// Whether an `i32` holds twice each side of the source, and each offset within one of its frames.
fn has_near_samples(job: &Job) -> bool {
    let axes = job.source_axes().into_iter().skip(3 - job.axes as usize);
    let extents = axes.map(|(length, stride)| length as f64 * stride.abs().max(4) as f64);
    extents.sum::<f64>() < f64::from(i32::MAX)
}

/// # Safety
/// As for [`run`].
unsafe fn run_any(stream: &Stream, job: &Job) -> Result<()> {
    let (height, samples) = (job.target.height as usize, job.target.samples_per_row());
    let frames = job.target.frame_count();
    let steps = (frames * height * samples / ENOUGH_THREADS).clamp(1, STEPS);
    // Two short rows meet fewer cache lines than a long one does, where they are slanted in the source.
    let is_slanted = job.order > 0 && job.mapping != Mapping::Scaling && job.target.channels <= 4;
    let span = if is_slanted && samples >= 4 * WARP { WARP / 2 } else { samples };
    let phases = WARP.div_ceil(span).min(height.div_ceil(steps));
    let (spans, bands) = (samples.div_ceil(span), height.div_ceil(phases * steps));
    let strips = Strips {
        span: span as u64,
        spans: spans as u64,
        bands: bands as u64,
        phases: phases as u32,
        steps: steps as u32,
    };

    let (threads, taps) = (span * phases * spans * bands * frames, (job.order as usize | 1) + 1);
    let is_double = job.source_type == DType::F64 || job.weights_by_alpha != 0;
    let value = if is_double && job.order > 0 { DType::F64 } else { DType::F32 };
    let is_small = has_near_samples(job) && threads.max(height) < 1 << 30;
    let name = match (is_small, job.order) {
        (true, 0) => format!("sample_{}_1_f32_i32", job.axes.max(2)),
        (true, _) => format!("sample_{}_{taps}_{value}_i32", job.axes.max(2)),
        (false, 0) => "sample_3_1_f32_i64".into(),
        (false, 1) => "sample_3_2_f64_i64".into(),
        (false, _) => format!("sample_3_6_{value}_i64"),
    };
    let cycles = steps * CYCLES_PER_PLACE * taps.pow(job.axes).div_ceil(4);
    // SAFETY: the caller vouches for the job, and the strips and the blocks follow from it.
    unsafe {
        let blocks = Blocks::new(threads.div_ceil(BLOCK), cycles);
        blocks.launch(stream, &SAMPLE_ANY, &name, &[job, &strips])
    }
}

crate::driver::mirrored! {
    "ops/image/sampler/sample_turns.cu" {
        Plan { across, down, source_is_packed, target_is_packed },
        TURN_SIDE as "SIDE", TURN_THREADS as "THREADS",
    }
    "ops/image/sampler/sample_pixels.cu" { TILE_WIDTH, TILE_HEIGHT }
    "ops/image/sampler/sample_any.cu" { Strips { span, spans, bands, phases, steps } }
}
