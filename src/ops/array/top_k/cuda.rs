//! Short lines are sorted. Of a long one the k-th is selected, and only those up to it are sorted.

use bytemuck::NoUninit;
use ndarray::Axis;

use super::Job;
use crate::compute::{Input, cumsum, formulas};
use crate::driver::embedded::TOP_K;
use crate::driver::{BLOCK, Grid, Stream, WARP};
use crate::dtype::{DType, Scalar};
use crate::layout::{self, Layout, Scratch, Walk};
use crate::ops::array::index::take_along;
use crate::ops::array::keys::kernel_type;
use crate::ops::array::quantile::cuda::keys_of_rank;
use crate::ops::array::sort::cuda::{Output, SHORT, merge_sort};
use crate::ops::array::sort::{Writes, sort};
use crate::{Device, Result};

/// Elements for one warp; `CHUNK` in cuda/ops/array/top_k.cu.
const CHUNK: usize = 1024;

/// Of a block for each of its elements, as a card with a watchdog counts them.
const CYCLES: usize = 2;

/// `Listing` in cuda/ops/array/top_k.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Listing {
    limits: u64,
    counts: u64,
    ends: u64,
    indices: u64,
    length: u64,
    chunks: u64,
    k: u64,
    flip: u64,
    seeks_least: u64,
    first_block: u64,
}

/// # Safety
/// The job's arrays are on this queue and not empty, and its indices may be written.
pub(super) unsafe fn run(device: &Device, stream: &Stream, job: &Job) -> Result<()> {
    let (last, shape) = (job.last_axis(), &job.indices.shape);
    // SAFETY: the caller vouches for the job, and each scratch is written before it is read.
    unsafe {
        if job.length() <= SHORT || job.k() > job.length() / 2 {
            return by_sorting(device, stream, job);
        }
        let listed = list(device, stream, job)?;
        let (values, order) = (
            Scratch::new(device, job.element.size(), shape)?,
            Scratch::for_output(device, &job.indices, false)?,
        );
        take_along(device, last, [&values.layout, &job.values, &listed.layout])?;
        by_sorting(
            device,
            stream,
            &Job { values: values.layout.clone(), indices: order.layout.clone(), ..*job },
        )?;
        take_along(device, last, [&job.indices, &listed.layout, &order.layout])
    }
}

/// A falling stable sort is the reverse of the rising one of the reversed line.
///
/// # Safety
/// As for [`run`].
unsafe fn by_sorting(device: &Device, stream: &Stream, job: &Job) -> Result<()> {
    let (last, length, k) = (job.last_axis(), job.length(), job.k());
    let (mut values, mut indices) = (job.values.clone(), job.indices.clone());
    let first = if job.seeks_least { 0 } else { length - k };
    if !job.seeks_least {
        values.flip(last);
        indices.flip(last);
    }
    // SAFETY: the caller vouches for the arrays, and the whole order has the values' shape.
    unsafe {
        if length <= SHORT {
            merge_sort(
                stream,
                job.element,
                [&values, &indices],
                Output::from(Writes::Indices).skipping(first),
            )?;
        } else {
            let order = Scratch::new(device, size_of::<u64>(), &values.shape)?;
            sort(device, job.element, [&values, &order.layout], Axis(last), Writes::Indices)?;
            layout::copy(device, &indices, &order.layout.narrowed(last, first, k))?;
        }
        if job.seeks_least {
            return Ok(());
        }
        let inputs =
            [Input::Scalar(Scalar::new(length as u64 - 1)), Input::Array(device, &job.indices)];
        formulas::sub(DType::U64).apply(device, &job.indices, &inputs)
    }
}

/// The indices that are wanted. Those of equal elements rise.
///
/// # Safety
/// As for [`run`].
unsafe fn list(device: &Device, stream: &Stream, job: &Job) -> Result<Scratch> {
    let (last, length, k, (element, flip)) =
        (job.last_axis(), job.length(), job.k(), kernel_type(job.element));
    let (chunks, lines) = (length.div_ceil(CHUNK), job.values.len() / length);
    let table = |size| Scratch::new(device, size, &[lines, 2 * chunks]);
    let (counts, ends, indices) = (
        table(size_of::<u32>())?,
        table(size_of::<u64>())?,
        Scratch::for_output(device, &job.indices, false)?,
    );
    // SAFETY: the caller vouches for the values, and the tables have an entry for each kind and chunk.
    unsafe {
        let values = Scratch::for_input(device, &job.values, job.values.strides[last] == 1)?;
        let limits = keys_of_rank(
            device,
            stream,
            (&values.layout, job.element),
            if job.seeks_least { k - 1 } else { length - k },
        )?;
        let (starts, name): (Layout, _) =
            (values.layout.without_axis(last), format!("list_beyond_{element}"));
        let walk = Walk::by_element([&starts]).for_kernel(stream)?;
        let launch = |ends| {
            let per_block = BLOCK / WARP;
            stream
                .gpu
                .card
                .launches((lines * chunks).div_ceil(per_block), per_block * CHUNK * CYCLES)
                .try_for_each(|blocks| {
                    let listing = Listing {
                        limits: limits.layout.start,
                        counts: counts.layout.start,
                        ends,
                        indices: indices.layout.start,
                        length: length as u64,
                        chunks: chunks as u64,
                        k: k as u64,
                        flip,
                        seeks_least: job.seeks_least.into(),
                        first_block: blocks.start as u64,
                    };
                    stream.launch(&TOP_K, &name, Grid::of(blocks.len()), [&walk, &listing])
                })
        };
        launch(0)?;
        cumsum(device, DType::U32, [&counts.layout, &ends.layout], 1)?;
        launch(ends.layout.start)?;
    }
    Ok(indices)
}

crate::driver::mirrored! {
    "ops/array/top_k.cu" {
        Listing { limits, counts, ends, indices, length, chunks, k, flip, seeks_least, first_block },
        CHUNK,
    }
}
