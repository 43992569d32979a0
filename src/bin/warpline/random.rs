//! Random images.
//!
//! A seed must give the same image in every release, which no random-number crate promises.

use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use warpline::ndarray::{Array1, Array2, s};

use crate::memory;
use crate::options::Size;

/// The outputs of SplitMix64 as little-endian bytes, row after row.
pub struct RandomImage {
    pub size: Size,
    seed: u64,
}

impl RandomImage {
    pub fn new(size: Size, seed: u64) -> Result<Self> {
        let Size { width, height } = size;
        // It is never in memory whole, so nothing else would stop a mistyped size.
        ensure!(
            width as u128 * height as u128 <= 1 << 48,
            "{width}x{height} is over a random image's limit of 2^48 pixels"
        );
        Ok(Self { size, seed })
    }

    pub fn rows(&self, rows: Range<usize>) -> Result<Array2<u8>> {
        let shape = (rows.len(), self.size.width);
        let first_pixel = rows.start as u64 * shape.1 as u64;
        // The rows may start in the middle of one of the generator's outputs.
        let (first_output, skipped) = (first_pixel / 8, (first_pixel % 8) as usize);
        let mut bytes = memory::zeroed(&[shape.0.saturating_mul(shape.1).saturating_add(skipped)])?;
        bytes.par_chunks_mut(8).enumerate().for_each(|(index, bytes)| {
            let output = split_mix(self.seed, first_output + index as u64).to_le_bytes();
            bytes.copy_from_slice(&output[..bytes.len()]);
        });
        Ok(Array1::from(bytes).slice_move(s![skipped..]).into_shape_with_order(shape)?)
    }
}

/// The generator's output number `index`, counted from 0.
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}
