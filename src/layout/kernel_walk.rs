//! A walk as kernels take it.

use smallvec::SmallVec;

use super::Walk;
use crate::Result;
use crate::driver::{Argument, BLOCK, Grid, Stream};
use crate::pool::Lease;

/// `INLINE_AXES` in cuda/layout/walk.cuh.
const INLINE_AXES: usize = 4;

/// `Walk` in cuda/layout/walk.cuh, for any number of arrays.
pub(crate) struct KernelWalk {
    /// A struct that starts with a walk can add its other fields here.
    pub words: SmallVec<[u64; 64]>,
    _outer_axes: Option<Lease>,
}

impl KernelWalk {
    /// `lengths` are those of the axes, innermost first. `byte_stride` takes an axis and an array.
    #[inline(always)]
    pub fn new(
        stream: &Stream,
        starts: impl ExactSizeIterator<Item = u64>,
        lengths: &[usize],
        byte_stride: impl Fn(usize, usize) -> isize,
    ) -> Result<Self> {
        let (arrays, count) = (starts.len(), lengths.iter().product::<usize>());
        let mut words = SmallVec::from_slice(&[count as u64, lengths.len() as u64, 0]);
        words.extend(starts);
        let inline_words = words.len() + INLINE_AXES * (2 + arrays);
        for (axis, &length) in lengths.iter().enumerate() {
            words.extend([length as u64, u64::MAX / length.max(1) as u64]);
            words.extend((0..arrays).map(|array| byte_stride(axis, array) as u64));
        }
        let mut outer_axes = None;
        if lengths.len() > INLINE_AXES {
            let outer = bytemuck::cast_slice(&words[inline_words..]);
            let address = outer_axes.insert(stream.lease(outer.len())?).address();
            // SAFETY: the block is this queue's, and has that many bytes.
            unsafe { stream.write(address, outer) }?;
            words[2] = address;
        }
        words.resize(inline_words, 0);
        Ok(Self { words, _outer_axes: outer_axes })
    }

    /// The number of positions.
    pub fn len(&self) -> usize {
        self.words[0] as usize
    }

    /// A thread for each position.
    pub fn grid(&self) -> Grid {
        Grid::of(self.len().div_ceil(BLOCK))
    }
}

impl Argument for KernelWalk {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }
}

impl<const N: usize> Walk<N> {
    pub fn for_kernel(&self, stream: &Stream) -> Result<KernelWalk> {
        let lengths: SmallVec<[_; 8]> = self.axes.iter().map(|axis| axis.length).collect();
        let byte_stride = |axis: usize, array: usize| self.axes[axis].byte_strides[array];
        KernelWalk::new(stream, self.starts.into_iter(), &lengths, byte_stride)
    }
}

crate::driver::mirrored! {
    "layout/walk.cuh" { INLINE_AXES }
}
