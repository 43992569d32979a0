use bytemuck::{Pod, Zeroable};

use super::product::Product;
use crate::Inexact;
use crate::driver::embedded::MATMUL;
use crate::driver::{BlasMatrix, Grid, Stream};
use crate::error::{Result, ensure};
use crate::layout::{Layout, Plane, Scratch};

/// The terms of one launch. Adding up such parts keeps a long sum accurate.
const MOST_TERMS: usize = 8192;

/// `Job` in cuda/ops/linalg/matmul.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Job {
    left: Plane,
    right: Plane,
    out: Plane,
    rows: u64,
    columns: u64,
    terms: u32,
    adds_to_out: u32,
}

/// `Shape::TILE` in cuda/ops/linalg/matmul.cu.
pub(super) const fn tile_side<T>() -> usize {
    if size_of::<T>() == 4 { 128 } else { 64 }
}

/// Of one term, as a card with a watchdog counts them.
pub(super) fn cycles<T: Inexact>() -> usize {
    let parts = if T::IS_COMPLEX { 2 } else { 1 };
    parts * parts * if size_of::<T>() / parts == 8 { 16 } else { 2 }
}

/// # Safety
/// The matrices are of `T`s on this queue.
pub(super) unsafe fn built_in<T: Inexact>(stream: &Stream, product: &Product<'_>) -> Result<()> {
    let Product { left, right, out, .. } = product;
    let (name, terms) = (format!("multiply_{}", T::NAME), left.shape[1]);
    let grid = Grid::of(out.shape.iter().map(|side| side.div_ceil(tile_side::<T>())).product());
    (0..terms).step_by(MOST_TERMS).try_for_each(|first| {
        let count = MOST_TERMS.min(terms - first);
        let job = Job {
            left: left.narrowed(1, first, count).plane(),
            right: right.permuted(&[1, 0]).narrowed(1, first, count).plane(),
            out: out.plane(),
            rows: out.shape[0] as u64,
            columns: out.shape[1] as u64,
            terms: count as u32,
            adds_to_out: (first > 0).into(),
        };
        // SAFETY: the caller vouches for the matrices, and the kernel stays within their sides.
        unsafe { stream.launch(&MATMUL, &name, grid, [&job]) }
    })
}

/// Fails unless cuBLAS is there, and takes a side this long.
pub(super) fn expect_cublas(stream: &Stream, longest: usize) -> Result<()> {
    ensure!(
        i32::try_from(longest).is_ok(),
        Unsupported,
        "a side of {longest} is above cuBLAS's limit of {}",
        i32::MAX
    );
    stream.gpu.expect_cublas()
}

/// Whether it is stored by rows, and the distance between its rows or columns, if BLAS takes it.
fn blas_order(matrix: &Layout) -> Option<(bool, usize)> {
    let first = matrix.shape.len() - 2;
    [false, true].into_iter().find_map(|by_rows| {
        let (inner, outer) = (first + usize::from(by_rows), first + usize::from(!by_rows));
        let length = matrix.shape[inner] as isize;
        let distance = if matrix.shape[outer] == 1 { length } else { matrix.strides[outer] };
        let fits = (length == 1 || matrix.strides[inner] == 1)
            && (length..=i32::MAX as isize).contains(&distance)
            && matrix.strides[..first].iter().all(|&step| step >= 0)
            && matrix.start.is_multiple_of(matrix.element_size as u64);
        fits.then_some((by_rows, distance as usize))
    })
}

fn for_blas(matrix: &Layout) -> BlasMatrix {
    let (is_by_rows, distance) = blas_order(matrix).unwrap_or((true, matrix.sides()[1]));
    BlasMatrix { start: matrix.start, is_by_rows, distance, step: matrix.strides[0] as i64 }
}

/// # Safety
/// The matrices are of `T`s on this queue. They may be stacks of one axis.
pub(super) unsafe fn by_cublas<T: Inexact>(stream: &Stream, product: &Product<'_>) -> Result<()> {
    let (device, fits) = (product.device, |matrix| blas_order(matrix).is_some());
    // SAFETY: the caller vouches for the matrices, and their copies have their shapes.
    unsafe {
        let left = Scratch::for_input(device, &product.left, fits(&product.left))?;
        let right = Scratch::for_input(device, &product.right, fits(&product.right))?;
        let out = Scratch::for_output(device, &product.out, fits(&product.out))?;
        let ([rows, terms], columns) = (product.left.sides(), product.out.sides()[1]);
        let matrices = [&left, &right, &out].map(|matrix| for_blas(&matrix.layout));
        stream.gemm(
            T::DTYPE,
            product.out.len() / (rows * columns),
            [rows, columns, terms],
            matrices,
        )?;
        out.deliver(device, &product.out)
    }
}

crate::driver::mirrored! {
    "ops/linalg/matmul.cu" {
        Job as "Job<f32>" { left, right, out, rows, columns, terms, adds_to_out },
    }
}
