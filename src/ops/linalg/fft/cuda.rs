use crate::Result;
use crate::driver::embedded::FFT;
use crate::driver::{BLOCK, Direction, Grid, Stream, Transforms};

/// # Safety
/// As for [`Stream::transform`].
pub(super) unsafe fn run(
    stream: &Stream,
    transforms: &Transforms,
    from: u64,
    to: u64,
) -> Result<()> {
    if transforms.direction == Direction::ToReal {
        let mut lengths = transforms.lengths.iter().rev().copied();
        let [length, columns, rows] = [(); 3].map(|()| lengths.next().unwrap_or(1));
        let lines = transforms.batch * rows * columns;
        // `Spectra` in cuda/ops/linalg/fft.cu.
        let spectra = [lines, rows, columns, length].map(|count| count as u64);
        let name = if transforms.is_double { "make_hermitian_f64" } else { "make_hermitian_f32" };
        // SAFETY: the caller vouches that `from` has these lines, which may be written.
        unsafe {
            stream.launch(&FFT, name, Grid::of((2 * lines).div_ceil(BLOCK)), [&from, &spectra])
        }?;
    }
    // SAFETY: the caller's promise is the same.
    unsafe { stream.transform(transforms, from, to) }
}
