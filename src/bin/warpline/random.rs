//! Random images.
//!
//! A seed must give the same image in every release, which no random-number crate promises.

use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::formats::{Contents, Layout, Metadata, Raster, Scalar};
use crate::options::Size;

/// The outputs of SplitMix64 as little-endian bytes, row after row.
#[derive(Clone, Copy)]
pub struct RandomImage {
    size: Size,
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

    pub fn contents(&self) -> Contents {
        let layout = Layout::new([self.size.height, self.size.width, 1], Scalar::U8);
        Contents::of_image(layout, Metadata::default())
    }

    pub fn rows<'any>(&self, rows: Range<usize>) -> Result<Raster<'any>> {
        let first_pixel = rows.start as u64 * self.size.width as u64;
        let output = |index| split_mix(self.seed, first_pixel / 8 + index as u64).to_le_bytes();
        Raster::decoded([1, rows.len(), self.size.width, 1], Scalar::U8, |pixels| {
            // The rows may start in the middle of one of the generator's outputs.
            let skipped = (first_pixel % 8) as usize;
            let (head, rest) = pixels.split_at_mut(pixels.len().min(8 - skipped));
            head.copy_from_slice(&output(0)[skipped..][..head.len()]);
            rest.par_chunks_mut(8).enumerate().for_each(|(index, bytes)| {
                bytes.copy_from_slice(&output(index + 1)[..bytes.len()]);
            });
            Ok(())
        })
    }
}

/// The generator's output number `index`, counted from 0.
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    mixed ^ (mixed >> 31)
}
