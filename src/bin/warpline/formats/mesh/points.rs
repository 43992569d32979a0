//! Points, and the .npy files that hold them or a weight for each.

use anyhow::{Result, bail, ensure};

use crate::formats::npy;
use crate::formats::scalar::fits_f32;

/// A position or a direction.
pub type Vector = [f64; 3];

/// An N×3 or N×4 array that either is f64 or goes into f32 exactly.
pub fn parse(bytes: &[u8]) -> Result<npy::Array<'_>> {
    let array = npy::parse(bytes)?;
    let shape = &array.shape;
    ensure!(matches!(shape[..], [_, 3 | 4]), "points are Nx3 or Nx4, but the shape is {shape:?}");
    if !array.values.scalar.is_float()
        && let Some(n) = array.values.find_integer(|n| !fits_f32(n))
    {
        bail!("f32 does not hold {n} exactly; save the points as floats");
    }
    Ok(array)
}

/// A vector, column or row with one number for each of this many vertices.
pub fn parse_weights(bytes: &[u8], vertices: usize) -> Result<npy::Array<'_>> {
    let array = npy::parse(bytes)?;
    let shape = &array.shape;
    ensure!(
        matches!(shape[..], [length] | [length, 1] | [1, length] if length == vertices),
        "{vertices} vertices need one weight each, but the shape is {shape:?}"
    );
    Ok(array)
}
