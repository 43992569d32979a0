//! A launch for each piece of the filter. That bounds the halo, the rounding and the length of a
//! launch, and lets the taps travel as arguments.

use bytemuck::{Pod, Zeroable};
use ndarray::Slice;

use super::Taps;
use crate::driver::Stream;
use crate::driver::embedded::CONVOLVE;
use crate::dtype::DType;
use crate::ops::image::Window;
use crate::ops::image::cuda::{Blocks, Tiling};
use crate::ops::image::terms::cuda::MOST_TERMS;
use crate::ops::image::terms::{self, Fold};
use crate::ops::image::window::DEEP;
use crate::{Float, Result};

/// `PIECE` and `COLUMN_BYTES` in cuda/ops/image/convolve.cu.
const PIECE: usize = 9;
const COLUMN_BYTES: usize = 96;

/// Loading and storing a sample costs about as much as this many taps.
const OVERHEAD: usize = 32;

/// `Piece` in cuda/ops/image/convolve.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Piece {
    height: u32,
    width: u32,
    is_added: u32,
    is_transposed: u32,
    filter: u64,
}

/// # Safety
/// As for [`terms::cuda::run`] with the taps' terms, from samples of this type.
pub(super) unsafe fn run(
    stream: &Stream,
    window: &Window,
    sample: DType,
    mut taps: Taps<'_>,
) -> Result<()> {
    // A single row is no transposed column.
    if taps.values.dim().1 == 1 && taps.places[0] == 0 {
        taps.values.swap_axes(0, 1);
        taps.places.swap(0, 1);
    }
    let (rows, columns, planes) = taps.values.dim();
    let sides = [PIECE, PIECE, MOST_TERMS / (rows.min(PIECE) * columns.min(PIECE))];
    let counts = (planes.div_ceil(sides[2]), columns.div_ceil(PIECE), rows.div_ceil(PIECE));
    for (number, (plane, column, row)) in ndarray::indices(counts).into_iter().enumerate() {
        let (corner, mut piece) = ([row * PIECE, column * PIECE, plane * sides[2]], taps);
        piece.values.slice_each_axis_inplace(|it| {
            let (first, side) = (corner[it.axis.0], sides[it.axis.0]);
            Slice::from(first..it.len.min(first + side))
        });
        let part = window.part(taps.turned(corner), taps.turned(piece.values.dim().into()));
        let (fold, is_added) = (Fold::Sum { filter: taps.filter }, number > 0);
        // SAFETY: the caller vouches for the window, and the first piece writes the target.
        unsafe {
            match sample {
                _ if window.sizes[DEEP] > 1 => {
                    terms::cuda::run(stream, &part, fold, &mut piece.terms()?, is_added)
                }
                DType::F64 => by_tiles::<f64>(stream, &part, sample, piece, is_added),
                _ => by_tiles::<f32>(stream, &part, sample, piece, is_added),
            }
        }?;
    }
    Ok(())
}

/// # Safety
/// As for [`run`] to `Out`s, with one piece whose rows and columns lie down and across, in either order.
unsafe fn by_tiles<Out: Float>(
    stream: &Stream,
    window: &Window,
    sample: DType,
    Taps { values, places, filter }: Taps<'_>,
    is_added: bool,
) -> Result<()> {
    let mut columns = [[Out::zeroed(); PIECE]; PIECE];
    let mut has_zeros = filter != 0;
    for ((row, column, _), &value) in values.indexed_iter() {
        columns[column][row] = Out::nearest(value);
        has_zeros |= columns[column][row] == Out::zeroed();
    }
    // Integer samples have no NaN for a zero to keep out.
    let name = format!(
        "convolve_{}{sample}",
        if has_zeros && sample.is_float() { "with_zeros_" } else { "" }
    );
    let (height, width) = (values.dim().0 as u32, values.dim().1 as u32);
    let is_transposed = u32::from(places[0] == 0);
    let piece = Piece { height, width, is_added: is_added.into(), is_transposed, filter };
    let rows = COLUMN_BYTES / size_of::<Out>();
    let (tiling, count) = Tiling::new(window, rows, rows + PIECE - 1);
    let cycles = rows * (values.len() + OVERHEAD) * if size_of::<Out>() == 8 { 16 } else { 2 };
    // SAFETY: the caller vouches for the window, and the tiling suits this piece.
    unsafe {
        Blocks::new(count, cycles).launch(
            stream,
            &CONVOLVE,
            &name,
            &[window, &tiling, &columns, &piece],
        )
    }
}

crate::driver::mirrored! {
    "ops/image/convolve.cu" {
        Piece { height, width, is_added, is_transposed, filter }, PIECE, COLUMN_BYTES,
    }
}
