//! Products of stacks of matrices.

use bytemuck::NoUninit;

use super::product::Product;
use super::{cpu, cuda};
use crate::device::Backend;
use crate::driver::embedded::MATMUL;
use crate::driver::{BLOCK, Grid, Stream};
use crate::dtype::{DType, with_type};
use crate::layout::{Layout, Walk, merge_axes};
use crate::{Engine, Inexact, Result, host};

/// Up to this many terms and columns, a thread takes a row of the product by itself.
const NARROW: usize = 16;

/// Without cuBLAS that also goes for longer sides, up to where a matrix is worth a launch of its own.
const FEW_PRODUCTS: usize = 1 << 24;

/// The products of elements for one of the CPU's threads at a time.
const PART: usize = 1 << 17;

/// `Rows` in cuda/ops/linalg/matmul.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Rows {
    left_term_stride: i64,
    right_strides: [i64; 2],
    out_column_stride: i64,
    first_block: u64,
    terms: u32,
    columns: u32,
    has_vectors: u64,
}

pub(super) fn is_narrow(terms: usize, columns: usize) -> bool {
    terms.max(columns) <= NARROW
}

impl Product<'_> {
    /// # Safety
    /// As for [`run`](Self::run).
    pub unsafe fn run_stack<T: Inexact>(&self) -> Result<()> {
        let ([rows, terms], columns, axes) =
            (self.left.sides(), self.out.sides()[1], self.left.shape.len() - 2);
        // Where one matrix is on the right, all the rows on the left can make one matrix too.
        let as_one = |it: &Layout| it.reshaped(&[it.len() / it.sides()[1], it.sides()[1]]);
        let right = (0..axes).fold(self.right.clone(), |it, _| it.without_axis(0));
        let is_shared =
            (0..axes).all(|axis| self.right.shape[axis] == 1 || self.right.strides[axis] == 0);
        let is_cublas = self.engine == Engine::Cublas;
        // SAFETY: each of these has the caller's elements, in matrices whose sides agree.
        unsafe {
            if is_narrow(terms, columns) && !is_cublas {
                return self.by_rows(T::DTYPE);
            }
            if let (true, Some(left), Some(out)) =
                (is_shared, as_one(&self.left), as_one(&self.out))
            {
                return Self { left, right, out, ..*self }.run::<T>();
            }
            let cost = rows.saturating_mul(terms).saturating_mul(columns);
            match self.device.backend() {
                Backend::Cuda(stream)
                    if is_cublas
                        && cost <= stream.gpu.card.items_per_launch(cuda::cycles::<T>()) =>
                {
                    let most =
                        stream.gpu.card.items_per_launch(cuda::cycles::<T>() * cost).min(1 << 30);
                    self.in_runs(most, |run| cuda::by_cublas::<T>(stream, run))
                }
                _ if columns == 1 => self.times_vector::<T>(),
                Backend::Cuda(_) if !is_cublas && cost <= FEW_PRODUCTS => self.by_rows(T::DTYPE),
                Backend::Cpu(_)
                    if self.out.len() / (rows * columns) >= host::thread_count() || cost < PART =>
                {
                    cpu::expect_room(self, host::thread_count())?;
                    let walk = self.starts(axes);
                    host::for_parts(walk.len(), PART.div_ceil(cost), |part| {
                        walk.positions(part)
                            .for_each(|starts| cpu::run(&self.at(starts), T::DTYPE, false));
                    });
                    Ok(())
                }
                _ => {
                    let walk = self.starts(axes);
                    walk.positions(0..walk.len()).try_for_each(|starts| self.at(starts).run::<T>())
                }
            }
        }
    }

    /// Over the first `axes` axes of the three arrays.
    fn starts(&self, axes: usize) -> Walk<3> {
        Walk::by_element(
            [&self.left, &self.right, &self.out].map(|it| it.first_axes(axes)).each_ref(),
        )
    }

    /// The one product whose matrices start there.
    fn at(&self, [left, right, out]: [u64; 3]) -> Self {
        let matrix = |stack: &Layout, start| {
            let first = stack.shape.len() - 2;
            Layout {
                start,
                shape: stack.shape[first..].into(),
                strides: stack.strides[first..].into(),
                ..*stack
            }
        };
        Self {
            left: matrix(&self.left, left),
            right: matrix(&self.right, right),
            out: matrix(&self.out, out),
            ..*self
        }
    }

    /// Gives `work` the stack in parts that have one axis, of at most that length.
    fn in_runs(&self, most: usize, work: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let mut stacks =
            [&self.left, &self.right, &self.out].map(|it| it.first_axes(it.shape.len() - 2));
        merge_axes(&mut stacks);
        let longest =
            (0..stacks[0].shape.len()).max_by_key(|&axis| stacks[0].shape[axis]).unwrap_or(0);
        let (count, others) = (
            stacks[0].shape[longest],
            Walk::by_element(stacks.each_ref().map(|it| it.without_axis(longest)).each_ref()),
        );
        for (starts, first) in others
            .positions(0..others.len())
            .flat_map(|it| (0..count).step_by(most).map(move |first| (it, first)))
        {
            let Self { left, right, out, .. } = self.at(starts);
            let run = |matrix: Layout, at: usize| {
                matrix.with_axis(0, count, stacks[at].strides[longest]).narrowed(
                    0,
                    first,
                    most.min(count - first),
                )
            };
            work(&Self { left: run(left, 0), right: run(right, 1), out: run(out, 2), ..*self })?;
        }
        Ok(())
    }

    /// A thread takes a row of a product, or on a GPU a vector of that.
    ///
    /// # Safety
    /// As for [`run`](Self::run), with such elements.
    pub unsafe fn by_rows(&self, element: DType) -> Result<()> {
        let (last, [terms, columns]) = (self.left.shape.len() - 1, self.right.sides());
        let right = self.right.first_axes(last - 1).with_axis(last - 1, self.left.sides()[0], 0);
        let walk =
            Walk::by_element([&self.left.first_axes(last), &right, &self.out.first_axes(last)]);
        let has_vectors = |it: &Layout| {
            let strides = (0..last)
                .filter(|&axis| it.shape[axis] > 1)
                .map(|axis| it.byte_stride(axis) as usize);
            it.strides[last] == 1
                && strides.fold(it.start as usize | (columns * it.element_size), |a, b| a | b) % 16
                    == 0
        };
        let rows = Rows {
            left_term_stride: self.left.byte_stride(last) as i64,
            right_strides: [last - 1, last].map(|axis| self.right.byte_stride(axis) as i64),
            out_column_stride: self.out.byte_stride(last) as i64,
            first_block: 0,
            terms: terms as u32,
            columns: columns as u32,
            has_vectors: (has_vectors(&self.right) && has_vectors(&self.out)).into(),
        };
        // SAFETY: the walk has the start of each row, and of the matrix on its right.
        unsafe {
            match self.device.backend() {
                Backend::Cuda(stream) => rows.launch(stream, &walk, element)?,
                Backend::Cpu(_) => with_type!(element, |T: Inexact| rows.on_host::<T>(&walk)),
            }
        }
        Ok(())
    }
}

impl Rows {
    /// # Safety
    /// The walk is that of [`Product::by_rows`], on this queue.
    unsafe fn launch(self, stream: &Stream, walk: &Walk<3>, element: DType) -> Result<()> {
        let (walk, name) = (walk.for_kernel(stream)?, format!("multiply_rows_{element}"));
        let threads = walk.len() * (self.columns as usize).div_ceil(element.vector());
        stream
            .gpu
            .card
            .launches(threads.div_ceil(BLOCK), 4 * BLOCK * self.terms as usize)
            .try_for_each(|blocks| {
                let rows = Self { first_block: blocks.start as u64, ..self };
                // SAFETY: the caller vouches for the matrices.
                unsafe { stream.launch(&MATMUL, &name, Grid::of(blocks.len()), [&walk, &rows]) }
            })
    }

    /// # Safety
    /// The walk is that of [`Product::by_rows`], over `T`s in host memory.
    unsafe fn on_host<T: Inexact>(&self, walk: &Walk<3>) {
        let multiply = [
            Self::multiply::<T, 4>,
            Self::multiply::<T, 1>,
            Self::multiply::<T, 2>,
            Self::multiply::<T, 3>,
        ];
        host::for_parts(walk.len(), PART / (self.terms * self.columns) as usize, |part| {
            for first in (0..self.columns).step_by(4) {
                // SAFETY: the caller vouches for the rows, which have those columns and are this thread's.
                unsafe {
                    multiply[(self.columns - first).min(4) as usize % 4](
                        self,
                        walk,
                        part.clone(),
                        first.into(),
                    )
                };
            }
        });
    }

    /// # Safety
    /// As for `on_host`, and there are `N` columns from `first` on.
    unsafe fn multiply<T: Inexact, const N: usize>(
        &self,
        walk: &Walk<3>,
        part: std::ops::Range<usize>,
        first: i64,
    ) {
        let at = |start: u64, bytes: i64| host::pointer_to::<T>(start.wrapping_add_signed(bytes));
        let [down, across] = self.right_strides;
        // SAFETY: the caller vouches for every element.
        walk.positions(part).for_each(|[left, right, out]| unsafe {
            let mut sums = [T::zeroed(); N];
            for term in 0..i64::from(self.terms) {
                let factor = *at(left, term * self.left_term_stride);
                for (sum, column) in sums.iter_mut().zip(first..) {
                    *sum = sum.plus(factor.times(*at(right, term * down + column * across)));
                }
            }
            sums.into_iter()
                .zip(first..)
                .for_each(|(sum, column)| *at(out, column * self.out_column_stride) = sum);
        });
    }
}

crate::driver::mirrored! {
    "ops/linalg/matmul.cu" {
        Rows { left_term_stride, right_strides, out_column_stride, first_block, terms, columns, has_vectors },
    }
}
