//! Texture objects, read as the appendix "Texture Fetching" of CUDA's programming guide says.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::memory::{self, Block};
use crate::status::{Result, failure};

pub const WRAP: u32 = 0;
pub const CLAMP: u32 = 1;
pub const MIRROR: u32 = 2;

/// `CUarray_format`: these plus 0, 1 or 2 for integers of 8, 16 or 32 bits.
const UNSIGNED: u32 = 1;
const SIGNED: u32 = 8;
const FLOAT: u32 = 0x20;

/// Row-major texels in a block.
#[derive(Clone, Copy)]
pub struct Texels {
    pub address: u64,
    /// Zero for an axis that it lacks.
    pub sides: [usize; 3],
    pub format: u32,
    pub channels: usize,
}

impl Texels {
    /// Nothing for a format that the emulator lacks.
    pub fn channel_size(&self) -> Option<usize> {
        match self.format {
            UNSIGNED..=3 => Some(1 << (self.format - UNSIGNED)),
            SIGNED..=10 => Some(1 << (self.format - SIGNED)),
            format => (format == FLOAT).then_some(4),
        }
    }

    pub fn row_bytes(&self) -> usize {
        self.sides[0] * self.channels * self.channel_size().unwrap_or(0)
    }

    pub fn bytes(&self) -> usize {
        self.row_bytes() * self.sides[1].max(1) * self.sides[2].max(1)
    }

    pub fn axes(&self) -> usize {
        self.sides.iter().filter(|&&side| side > 0).count()
    }
}

#[derive(Clone, Copy)]
pub struct Texture {
    pub texels: Texels,
    pub is_linear_memory: bool,
    pub address_modes: [u32; 3],
    pub is_filtered: bool,
    pub reads_integers: bool,
    pub has_normalised_coordinates: bool,
}

pub static TEXTURES: Mutex<BTreeMap<u64, Texture>> = Mutex::new(BTreeMap::new());

/// The texture, with its memory.
pub fn find(handle: u64) -> Result<(Texture, Arc<Block>)> {
    let texture = TEXTURES.lock().unwrap().get(&handle).copied();
    let texture = texture.ok_or_else(|| failure!(IllegalAddress, "{handle} is no texture"))?;
    Ok((texture, memory::find(texture.texels.address, texture.texels.bytes())?))
}

impl Texture {
    pub fn gives_floats(&self) -> bool {
        self.texels.format == FLOAT
            || (!self.reads_integers && self.texels.channel_size() < Some(4))
    }

    /// One channel of the texel at that row-major index, or zero if there is none.
    pub fn fetch(&self, block: &Block, index: usize, channel: usize) -> f64 {
        let Texels { address, format, channels, .. } = self.texels;
        let size = self.texels.channel_size().expect("the format was checked");
        let offset = index.saturating_mul(channels * size);
        if channel >= channels || offset >= self.texels.bytes() {
            return 0.0;
        }
        let (from, mut bytes) =
            (block.pointer_to(address + (offset + channel * size) as u64), [0; 4]);
        // SAFETY: the texels lie within the block.
        unsafe { from.copy_to(bytes.as_mut_ptr(), size) };
        let (bits, spare) = (u32::from_le_bytes(bytes), 32 - 8 * size);
        let (value, most) = match format {
            FLOAT => return f32::from_bits(bits).into(),
            SIGNED.. => (f64::from((bits << spare) as i32 >> spare), f64::from(i32::MAX >> spare)),
            _ => (f64::from(bits), f64::from(u32::MAX >> spare)),
        };
        if self.gives_floats() { (value / most).max(-1.0) } else { value }
    }

    /// One channel at these coordinates.
    pub fn sample(&self, block: &Block, coordinates: &[f32], channel: usize) -> f64 {
        // The row-major index and the weight of each texel that counts.
        let mut taps = vec![(0, 1.0)];
        for axis in (0..self.texels.axes()).rev() {
            let (side, along) = (self.texels.sides[axis], self.taps_along(axis, coordinates[axis]));
            let extended = |(index, weight): (usize, f64)| {
                along.iter().map(move |&(at, share)| (index * side + at, weight * share))
            };
            taps = taps.into_iter().flat_map(extended).collect();
        }
        taps.into_iter().map(|(index, weight)| weight * self.fetch(block, index, channel)).sum()
    }

    fn taps_along(&self, axis: usize, coordinate: f32) -> Vec<(usize, f64)> {
        let side = self.texels.sides[axis] as i64;
        let x =
            f64::from(coordinate) * if self.has_normalised_coordinates { side as f64 } else { 1.0 };
        let x = if self.is_filtered { x - 0.5 } else { x };
        let fraction =
            if self.is_filtered { (256.0 * (x - x.floor())).round() / 256.0 } else { 0.0 };
        let within = |at: i64| match self.address_modes[axis] {
            WRAP => Some(at.rem_euclid(side)),
            CLAMP => Some(at.clamp(0, side - 1)),
            MIRROR => Some(at.rem_euclid(2 * side).min((-1 - at).rem_euclid(2 * side))),
            _ => (0..side).contains(&at).then_some(at),
        };
        let taps = [(x.floor() as i64, 1.0 - fraction), (x.floor() as i64 + 1, fraction)];
        let taps = taps.into_iter().filter(|tap| tap.1 > 0.0);
        taps.filter_map(|(at, weight)| Some((within(at)? as usize, weight))).collect()
    }
}
