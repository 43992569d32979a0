//! Masks with a bit for each element.
//!
//! The words of a volume form a grid of planes, lines and columns. Where rows are wide, a line is a
//! row. Narrow rows are padded to a power of two and share their words: a line is then a whole plane.
//! Either way the bits are in the order of their elements, and a neighbour is a shift away.

mod cpu;

use bytemuck::{Pod, Zeroable};
use ndarray::Ix1;

pub(super) use self::cpu::{Elements, Place};
use super::structure::Offset;
use crate::device::Backend;
use crate::driver::embedded::BITS;
use crate::driver::{BLOCK, WARP};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::image::Image;
use crate::ops::image::cuda::Blocks;
use crate::{Device, DeviceArray};

/// The elements of a word.
pub(super) const WORD: usize = WARP;

/// Of a multiprocessor, to read or write the elements of a word.
const CYCLES_PER_WORD: usize = 2048;

/// The grid of a stack's words; `Packing` in cuda/ops/image/masks/bits.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Packing {
    /// The planes, lines and columns of one volume.
    pub lengths: [u32; 3],
    /// The words of all the volumes.
    pub count: u32,
    /// A row takes this power of two of a word's bits.
    pub row_shift: u32,
    /// The bits that stand for elements: in most words, and in the last of a line.
    pub present: [u32; 2],
}

/// From each bit to that of one neighbour; `Step` in the same file.
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Step {
    pub planes: i32,
    pub lines: i32,
    pub bits: i32,
    /// The other bits would land in another row of the same line.
    pub valid: u32,
}

impl Packing {
    pub fn new(stack: &Image) -> Result<Self> {
        let shape @ [depth, height, width] = stack.volume_shape();
        let pitch = width.next_power_of_two().min(WORD);
        let ones = |count: usize| u32::MAX >> (WORD - count);
        let row = ones(width.min(WORD)) * (u32::MAX / ones(pitch));
        let (planes, lines, bits) =
            if pitch == WORD { (depth, height, width) } else { (1, depth, height * pitch) };
        let lengths = [planes, lines, bits.div_ceil(WORD)];
        let count = stack.volume_count() * lengths.iter().product::<usize>();
        ensure!(
            count < 1 << 31,
            Unsupported,
            "{} masks of shape {shape:?} take 2³¹ words of {WORD} bits or more; work in parts",
            stack.volume_count()
        );
        Ok(Self {
            lengths: lengths.map(|length| length as u32),
            count: count as u32,
            row_shift: pitch.ilog2(),
            present: [row, row & ones((bits - 1) % WORD + 1)],
        })
    }

    pub fn is_narrow(&self) -> bool {
        1 << self.row_shift < WORD
    }

    /// The first bit of each row in a word.
    pub fn row_starts(&self) -> u32 {
        u32::MAX / (u32::MAX >> (WORD - (1 << self.row_shift)))
    }

    #[inline(always)]
    pub fn volume_words(&self) -> usize {
        self.lengths.iter().product::<u32>() as usize
    }

    /// None if the offset leads out of a volume of this shape from all its elements.
    pub fn step(&self, shape: [usize; 3], offset @ [z, y, x]: Offset) -> Option<Step> {
        if (0..3).any(|axis| offset[axis].unsigned_abs() >= shape[axis]) {
            return None;
        }
        let [z, y, x] = [z, y, x].map(|by| by as i32);
        if !self.is_narrow() {
            return Some(Step { planes: z, lines: y, bits: x, valid: u32::MAX });
        }
        let pitch = 1 << self.row_shift;
        let row = ((1 << (pitch - x.abs())) - 1) << (-x).max(0);
        Some(Step { planes: 0, lines: z, bits: y * pitch + x, valid: row * self.row_starts() })
    }

    /// With a thread for each word.
    pub fn blocks(&self, cycles_per_word: usize) -> Blocks {
        Blocks::new((self.count as usize).div_ceil(BLOCK), cycles_per_word)
    }
}

/// A stack of masks, and what makes its elements bits; `Source` in cuda/ops/image/masks/bits.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Source {
    pub stack: Image,
    /// An element is zero if these bits are, which leave out the sign of a float.
    pub value_bits: u64,
    pub element_size: u64,
}

impl Source {
    pub fn new(stack: Image, element: DType) -> Self {
        let value_bits = u64::MAX >> (64 - 8 * element.size() + usize::from(element.is_float()));
        Self { stack, value_bits, element_size: element.size() as u64 }
    }
}

/// The words of a stack, on its device.
pub(super) struct Bits {
    pub packing: Packing,
    pub words: DeviceArray<u32, Ix1>,
}

impl Bits {
    /// A bit is set if its element is not zero, and then flipped by `flip`. The bits that stand for no
    /// element are those of `padding`.
    ///
    /// # Safety
    /// The source is readable on the device.
    pub unsafe fn pack(device: &Device, source: &Source, flip: u32, padding: u32) -> Result<Self> {
        let packing = Packing::new(&source.stack)?;
        let bits = Self { packing, words: device.unwritten(packing.count as usize)? };
        // SAFETY: the caller vouches for the source, and the words are new and fit it.
        unsafe {
            match device.backend() {
                Backend::Cpu(_) => cpu::pack(&bits, source, flip, padding),
                Backend::Cuda(stream) => packing.blocks(CYCLES_PER_WORD).launch(
                    stream,
                    &BITS,
                    "pack",
                    &[&packing, source, &flip, &padding, &bits.address()],
                )?,
            }
        }
        Ok(bits)
    }

    /// Writes each bit as a byte.
    ///
    /// # Safety
    /// The target is writable bytes on this device, and has the shape that was packed.
    pub unsafe fn unpack(&self, target: &Image) -> Result<()> {
        // SAFETY: the caller vouches for the target.
        unsafe {
            match self.words.device().backend() {
                Backend::Cpu(_) => cpu::unpack(self, target),
                Backend::Cuda(stream) => self.packing.blocks(CYCLES_PER_WORD).launch(
                    stream,
                    &BITS,
                    "unpack",
                    &[&self.packing, &self.address(), target],
                )?,
            }
        }
        Ok(())
    }

    pub fn address(&self) -> u64 {
        self.words.layout().start
    }
}

crate::driver::mirrored! {
    "ops/image/masks/bits.cuh" {
        Packing { lengths, count, row_shift, present },
        Step { planes, lines, bits, valid },
        Source { stack, value_bits, element_size },
    }
}
