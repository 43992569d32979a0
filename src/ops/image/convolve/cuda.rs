//! A launch for each piece of the filter. That bounds the halo, the rounding and the length of a
//! launch, and lets the taps travel as arguments.

use bytemuck::{Pod, Zeroable};

use super::{Convolvable, Taps};
use crate::Result;
use crate::driver::Stream;
use crate::driver::embedded::CONVOLVE;
use crate::ops::image::Window;
use crate::ops::image::cuda::Tiling;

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
}

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run<T: Convolvable>(
    stream: &Stream,
    window: &Window,
    taps: &Taps<T::Convolved>,
) -> Result<()> {
    let rows = COLUMN_BYTES / size_of::<T::Convolved>();
    let columns = taps.values.chunks(PIECE * taps.height);
    let mut window = window.along_rows(Tiling::narrowest(taps.width.min(PIECE)));
    let (top, left) = (window.top, window.left);
    for (right, columns) in (0..).step_by(PIECE).zip(columns) {
        for down in (0..taps.height).step_by(PIECE) {
            let (height, width) = (PIECE.min(taps.height - down), columns.len() / taps.height);
            let mut values = [[T::Convolved::zeroed(); PIECE]; PIECE];
            for (part, column) in values.iter_mut().zip(columns.chunks(taps.height)) {
                part[..height].copy_from_slice(&column[down..][..height]);
            }
            // Integer samples have no NaN for a zero to keep out.
            let has_zeros = size_of::<T>() >= 4
                && values[..width].iter().any(|it| it[..height].contains(&Zeroable::zeroed()));
            let name =
                format!("convolve_{}{}", if has_zeros { "with_zeros_" } else { "" }, T::NAME);
            let is_added = u32::from(down > 0 || right > 0);
            let piece = Piece { height: height as u32, width: width as u32, is_added };
            let (size, offset) =
                (window.turned((height, width)), window.turned((down as i64, right)));
            (window.top, window.left) = (top + offset.0, left + offset.1);
            let bytes = size_of::<T::Convolved>();
            let cycles = (height * width + OVERHEAD) * if bytes == 8 { 16 } else { 2 };
            for part in window.pieces(&stream.gpu.card, bytes, cycles) {
                let (tiling, grid) = Tiling::new(&part, (rows, rows + PIECE - 1), size);
                // SAFETY: the caller vouches for the window, and the tiling suits this piece.
                unsafe {
                    stream.launch(&CONVOLVE, &name, grid, [&part, &tiling, &values, &piece])
                }?;
            }
        }
    }
    Ok(())
}

crate::driver::mirrored! {
    "ops/image/convolve.cu" { Piece { height, width, is_added }, PIECE, COLUMN_BYTES }
}
