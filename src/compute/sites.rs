//! Launches the kernels that are built on cuda/compute/site.cuh.

use super::lines::Chunks;
use crate::Result;
use crate::driver::{Argument, BLOCK, Grid, Stream};
use crate::layout::{Axes, INLINE_AXES, KernelWalk, Layout};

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
pub(crate) enum Access {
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

/// The kind of layout, for which a kernel can be compiled; `Form` in cuda/compute/site.cuh.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    pub arrays: usize,
    pub vector: usize,
    /// Zero for more than travel with a launch.
    pub axes: usize,
    /// Two bits for each of the first [`ACCESSES_PER_WORD`] arrays. A kernel that is compiled for
    /// these takes any further arrays for strided.
    pub accesses: u64,
    /// How many of the first arrays are aligned.
    pub aligned_arrays: usize,
    /// Every site has a whole vector.
    pub is_whole: bool,
    /// Coordinates, and twice them, fit in an `i32`.
    pub is_small: bool,
    pub is_across: bool,
}

impl Form {
    pub fn access(&self, array: u8) -> Access {
        let all = [Access::Strided, Access::Repeated, Access::Adjacent, Access::Aligned];
        all[(self.accesses.unbounded_shr(2 * u32::from(array)) & 3) as usize]
    }
}

/// `Sites` in cuda/compute/site.cuh.
pub(super) struct Sites<'a> {
    stream: &'a Stream,
    walk: KernelWalk,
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
        let accesses = walk.words[first_word];
        let form = Form {
            arrays: arrays.len(),
            vector,
            axes: if axes <= INLINE_AXES { axes } else { 0 },
            accesses,
            aligned_arrays,
            is_whole: row_length.is_multiple_of(vector),
            is_small: arrays[0].len() < 1 << 30,
            is_across: false,
        };
        Ok(Self { stream, walk, form, is_backwards: false })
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
        let form = Form { is_across: plan.is_some_and(Chunks::is_across), ..self.form };
        let most =
            self.stream.gpu.card.items_per_launch(kernel.cycles() * form.vector * sites_each);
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
            unsafe { kernel.launch(self.stream, form, grid, &arguments) }?;
        }
        Ok(())
    }
}
