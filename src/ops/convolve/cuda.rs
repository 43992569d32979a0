use super::{Convolvable, Taps};
use crate::Result;
use crate::driver::Stream;
use crate::driver::embedded::CONVOLVE;
use crate::ops::image::Window;
use crate::ops::image::cuda::Tiling;

/// Target rows of a block; `ROWS` in cuda/convolve.cu.
const ROWS: usize = 16;

/// The most columns of the filter that a block takes at once; `PIECE` in cuda/convolve.cu.
const PIECE: usize = 9;

/// # Safety
/// As for [`super::cpu::run`], on this queue.
pub(super) unsafe fn run<T: Convolvable>(
    stream: &Stream,
    window: &Window,
    taps: &Taps<T::Output>,
) -> Result<()> {
    let values = bytemuck::cast_slice(&taps.values);
    let on_card = stream.lease(values.len())?;
    let (tiling, grid) = Tiling::new(&window.target, ROWS, taps.width.min(PIECE));
    let (name, address) = (format!("convolve_{}", T::NAME), on_card.address());
    let (height, width) = (taps.height as u32, taps.width as u32);
    // SAFETY: the caller vouches for the window. The lease has room for the taps, and its next
    // user comes later in this queue.
    unsafe {
        stream.write(address, values)?;
        stream.launch(&CONVOLVE, &name, grid, [window, &tiling, &address, &height, &width])
    }
}
