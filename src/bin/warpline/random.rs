//! Random images.
//!
//! A seed must give the same image in every release, which no random-number crate promises.

use anyhow::Result;
use rayon::prelude::*;
use warpline::ndarray::Array2;

use crate::memory;
use crate::options::Size;

/// The outputs of SplitMix64 as little-endian bytes, row after row.
pub fn image(Size { width, height }: Size, seed: u64) -> Result<Array2<u8>> {
    let mut pixels = memory::zeroed(&[height, width])?;
    pixels.par_chunks_mut(8).enumerate().for_each(|(index, pixels)| {
        let bytes = split_mix(seed, index as u64).to_le_bytes();
        pixels.copy_from_slice(&bytes[..pixels.len()]);
    });
    Ok(Array2::from_shape_vec((height, width), pixels)?)
}

/// The generator's output number `index`, counted from 0.
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}
