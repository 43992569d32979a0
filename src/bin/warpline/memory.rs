//! Allocations whose size a file or a flag decides, so that running out is an error.

use anyhow::{Result, anyhow};
use bytemuck::Zeroable;
use indicatif::HumanBytes;

/// A vector of as many zeros as an array of this shape has elements.
pub fn zeroed<T: Zeroable>(shape: &[usize]) -> Result<Vec<T>> {
    let len = shape.iter().try_fold(1_usize, |len, &side| len.checked_mul(side));
    len.and_then(|len| bytemuck::try_zeroed_vec(len).ok()).ok_or_else(|| {
        let elements: f64 = shape.iter().map(|&side| side as f64).product();
        let bytes = elements * size_of::<T>() as f64;
        anyhow!("not enough memory for {}", HumanBytes(bytes as u64))
    })
}

/// Checks that this many bytes are to be had, ahead of a codec that would abort without them.
pub fn ensure_available(shape: &[usize]) -> Result<()> {
    // `black_box` stops the optimiser from removing an allocation that nothing reads.
    std::hint::black_box(zeroed::<u8>(shape)?);
    Ok(())
}
