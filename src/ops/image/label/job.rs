//! Both back ends pack each row of the mask into words, with a bit for each element. A run is a
//! stretch of set bits within a word, and is one node of a union-find forest. Each word has `slots`
//! nodes, which its runs take in order, so nodes are numbered in the order of their elements. A later
//! root is always joined to an earlier one. The root of a region is then its first run, however the
//! threads interleave.

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, ensure};
use crate::layout::Layout;
use crate::pool::Lease;
use crate::{Device, Real};

/// The elements of a word.
pub(super) const WORD: usize = 32;

/// Marks a root's entry once it holds the region's number instead. Every node is below it.
pub(super) const NUMBERED: u32 = 1 << 31;

/// `Volume` in cuda/ops/image/label.cu. Strides count bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Volume {
    pub start: u64,
    pub plane_stride: i64,
    pub row_stride: i64,
    pub column_stride: i64,
}

/// One validated call, for either back end; `Job` in the same file.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub mask: Volume,
    pub labels: Volume,
    /// Scratch, with a `u32` for each word and for each node.
    pub words: u64,
    pub parents: u64,
    /// An element is zero if these bits are, which leave out the sign of a float.
    pub value_bits: u64,
    pub width: u64,
    /// The rows of one plane, and of all.
    pub height: u32,
    pub rows: u32,
    pub words_per_row: u32,
    pub slots: u32,
    pub element_size: u32,
    pub joins_diagonals: u32,
}

impl Job {
    /// For a mask of `T`s that is not empty. The lease holds the job's scratch.
    pub fn new<T: Real>(
        device: &Device,
        mask: &Layout,
        labels: &Layout,
        joins_diagonals: bool,
    ) -> Result<(Self, Lease)> {
        // An axis of one element changes neither the regions nor their order.
        let mut axes = (0..mask.shape.len()).rev().filter(|&axis| mask.shape[axis] > 1);
        let axes = [(); 3].map(|()| axes.next());
        let [width, height, planes] = axes.map(|axis| axis.map_or(1, |axis| mask.shape[axis]));
        let volume = |layout: &Layout| {
            let [column_stride, row_stride, plane_stride] =
                axes.map(|axis| axis.map_or(0, |axis| layout.byte_stride(axis) as i64));
            Volume { start: layout.start, plane_stride, row_stride, column_stride }
        };
        let (words_per_row, slots) = (width.div_ceil(WORD), width.min(WORD).div_ceil(2));
        let words = planes * height * words_per_row;
        ensure!(
            words * slots < NUMBERED as usize,
            Unsupported,
            "a mask of shape {:?} could have 2³¹ runs or more; label it in parts",
            mask.shape
        );
        let scratch = device.lease(size_of::<u32>() * words * (slots + 1))?;
        let is_float = T::zeroed().whole().is_none();
        let job = Self {
            mask: volume(mask),
            labels: volume(labels),
            words: scratch.address() + (size_of::<u32>() * words * slots) as u64,
            parents: scratch.address(),
            value_bits: u64::MAX >> (64 - 8 * size_of::<T>() + usize::from(is_float)),
            width: width as u64,
            height: height as u32,
            rows: (planes * height) as u32,
            words_per_row: words_per_row as u32,
            slots: slots as u32,
            element_size: size_of::<T>() as u32,
            joins_diagonals: joins_diagonals.into(),
        };
        Ok((job, scratch))
    }

    pub fn word_count(&self) -> usize {
        self.rows as usize * self.words_per_row as usize
    }
}

crate::driver::mirrored! {
    "ops/image/label.cu" {
        Volume { start, plane_stride, row_stride, column_stride },
        Job {
            mask, labels, words, parents, value_bits, width, height, rows, words_per_row, slots,
            element_size, joins_diagonals,
        },
        NUMBERED, WORD as "WARP",
    }
}
