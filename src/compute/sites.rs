//! Launches the kernels that are built on cuda/compute/site.cuh.

use super::lines::Chunks;
use crate::Result;
use crate::driver::{Argument, BLOCK, Grid, Stream};
use crate::layout::{Axes, KernelWalk, Layout};

/// `ACCESSES_PER_WORD` in cuda/compute/site.cuh.
const ACCESSES_PER_WORD: usize = 32;

/// A functor on a GPU.
pub(crate) trait Kernel {
    /// The neighbouring elements that a thread takes at once.
    fn vector(&self) -> usize;

    /// Of one element, as a card with a watchdog counts them.
    fn cycles(&self) -> usize {
        64
    }

    /// Enqueues it with the engine's arguments, and then any of its own.
    ///
    /// # Safety
    /// Those are of that form, and of arrays on this queue that the functor may use.
    unsafe fn launch(
        &self,
        stream: &Stream,
        form: Form,
        grid: Grid,
        arguments: &[&[u8]],
    ) -> Result<()>;
}

/// How the elements of a site lie in one array; `Access` in cuda/compute/site.cuh.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Strided,
    Repeated,
    Adjacent,
    Aligned,
}

impl Access {
    fn of(array: &Layout, vector: usize) -> Self {
        let last = array.shape.len() - 1;
        let row_starts = (0..last).filter(|&axis| array.shape[axis] > 1);
        let bits = row_starts.fold(array.start, |all, axis| all | array.byte_stride(axis) as u64);
        let word = 1 << ((vector * array.element_size) | 16).trailing_zeros();
        match array.strides[last] {
            0 => Self::Repeated,
            1 if bits.is_multiple_of(word) => Self::Aligned,
            1 => Self::Adjacent,
            _ => Self::Strided,
        }
    }
}

/// The kind of layout, for which a kernel can be compiled.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    /// How many of the first arrays are one aligned run each.
    pub packed_arrays: usize,
}

/// `Sites` in cuda/compute/site.cuh.
pub(super) struct Sites<'a> {
    stream: &'a Stream,
    walk: KernelWalk,
    vector: usize,
    form: Form,
    /// Whether the last sites are taken first.
    pub is_backwards: bool,
}

impl<'a> Sites<'a> {
    /// The arrays have one shape, of at least one axis.
    #[inline(always)]
    pub fn new(stream: &'a Stream, arrays: &[Layout], vector: usize) -> Result<Self> {
        let mut lengths: Axes<usize> = arrays[0].shape.iter().copied().rev().collect();
        let (row_length, axes) = (lengths[0], lengths.len());
        lengths[0] = row_length.div_ceil(vector);
        let starts = arrays.iter().map(|array| array.start);
        let byte_stride = |axis: usize, array: usize| arrays[array].byte_stride(axes - 1 - axis);
        let mut walk = KernelWalk::new(stream, starts, &lengths, byte_stride)?;
        walk.words.push(row_length as u64);
        let (first_word, mut aligned_arrays) = (walk.words.len(), 0);
        walk.words.resize(first_word + arrays.len().div_ceil(ACCESSES_PER_WORD), 0);
        for (at, array) in arrays.iter().enumerate() {
            let access = Access::of(array, vector);
            walk.words[first_word + at / ACCESSES_PER_WORD] |=
                (access as u64) << (2 * (at % ACCESSES_PER_WORD));
            aligned_arrays += usize::from(aligned_arrays == at && access == Access::Aligned);
        }
        let form = Form { packed_arrays: if axes == 1 { aligned_arrays } else { 0 } };
        Ok(Self { stream, walk, vector, form, is_backwards: false })
    }

    /// Launches a thread for each site, or else the threads of a plan, which follows the sites as
    /// an argument and comes before `more`.
    ///
    /// # Safety
    /// The kernel takes those arguments, and may use the arrays.
    pub unsafe fn launch(
        &mut self,
        kernel: &dyn Kernel,
        plan: Option<&Chunks>,
        more: &[&[u8]],
    ) -> Result<()> {
        let (threads, sites_each) = plan.map_or((self.walk.len(), 1), Chunks::threads);
        let most =
            self.stream.gpu.card.items_per_launch(kernel.cycles() * self.vector * sites_each);
        let (blocks, most) = (threads.div_ceil(BLOCK), (most / BLOCK).clamp(1, i32::MAX as usize));
        let fixed_words = self.walk.words.len();
        for done in (0..blocks).step_by(most) {
            let (first, step) = if self.is_backwards { (blocks - 1 - done, -1) } else { (done, 1) };
            self.walk.words.truncate(fixed_words);
            self.walk.words.extend([(first * BLOCK) as u64, (step * BLOCK as i64) as u64]);
            let mut arguments = smallvec::SmallVec::<[_; 4]>::new();
            arguments.extend([self.walk.bytes()].into_iter().chain(plan.map(Chunks::bytes)));
            arguments.extend_from_slice(more);
            let grid = Grid::of(most.min(blocks - done));
            // SAFETY: the caller vouches for the kernel, and the form is that of the walk.
            unsafe { kernel.launch(self.stream, self.form, grid, &arguments) }?;
        }
        Ok(())
    }
}

crate::driver::mirrored! {
    "compute/site.cuh" {
        ACCESSES_PER_WORD, Access::Strided as "STRIDED", Access::Repeated as "REPEATED",
        Access::Adjacent as "ADJACENT", Access::Aligned as "ALIGNED",
    }
}
