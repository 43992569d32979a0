//! Brings every kind of product down to one of a single type, and hands that to its engine.

use super::stack::is_narrow;
use super::tall::is_tall;
use super::{cpu, cuda};
use crate::compute::Reduction;
use crate::device::Backend;
use crate::layout::{Layout, Scratch};
use crate::{Device, Engine, Inexact, Result};

/// Matrices on one device whose sides agree, none of them empty, or stacks of them of one shape. `out` may be written, and
/// overlaps neither operand.
#[derive(Clone)]
pub(super) struct Product<'a> {
    pub device: &'a Device,
    pub engine: Engine,
    pub left: Layout,
    pub right: Layout,
    pub out: Layout,
}

impl Product<'_> {
    /// The same work, by (AB)ᵀ = BᵀAᵀ.
    pub fn transposed(&self) -> Self {
        let [left, right, out] = [&self.right, &self.left, &self.out].map(Layout::transposed);
        Self { left, right, out, ..*self }
    }

    /// A complex row is a real one of twice the length, so this costs half of a complex product.
    ///
    /// # Safety
    /// `left` is of `T`s, and the others are of complex `T`s.
    pub unsafe fn real_times_complex<T: Inexact>(&self) -> Result<()> {
        let last = self.out.shape.len() - 1;
        let has_rows = |matrix: &Layout| matrix.shape[last] == 1 || matrix.strides[last] == 1;
        let as_real = |matrix: &Scratch| {
            let mut parts = matrix.layout.in_parts(2).without_axis(last);
            parts.shape[last] = 2 * matrix.layout.shape[last];
            parts
        };
        // SAFETY: the caller vouches for the types, and the real matrices have the same memory.
        unsafe {
            let right = Scratch::for_input(self.device, &self.right, has_rows(&self.right))?;
            let out = Scratch::for_output(self.device, &self.out, has_rows(&self.out))?;
            Self { right: as_real(&right), out: as_real(&out), ..self.clone() }.run::<T>()?;
            out.deliver(self.device, &self.out)
        }
    }

    /// # Safety
    /// All three are of `T`s.
    pub unsafe fn run<T: Inexact>(&self) -> Result<()> {
        let [terms, columns] = self.right.sides();
        if self.out.shape.len() > 2 {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.run_stack::<T>() };
        }
        if self.engine == Engine::BuiltIn && is_narrow(terms, columns) {
            // SAFETY: as above.
            return unsafe { self.by_rows(T::DTYPE) };
        }
        if self.engine != Engine::Cublas && is_tall(self.out.shape[0], terms, columns) {
            // SAFETY: as above.
            return unsafe { self.by_parts::<T>() };
        }
        let Backend::Cuda(stream) = self.device.backend() else {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.run_at_once::<T>() };
        };
        let shape = self.out.sides();
        let (tile, cycles) =
            ([cuda::tile_side::<T>(); 2], terms.saturating_mul(cuda::cycles::<T>()));
        stream.gpu.card.pieces(shape, tile, cycles).try_for_each(|[rows, columns]| {
            let of_rows = |matrix: &Layout| matrix.narrowed(0, rows.start, rows.len());
            let of_columns = |matrix: &Layout| matrix.narrowed(1, columns.start, columns.len());
            let (left, right) = (of_rows(&self.left), of_columns(&self.right));
            let piece = Self { left, right, out: of_rows(&of_columns(&self.out)), ..*self };
            // SAFETY: these are parts of the caller's matrices, and their sides agree.
            unsafe { piece.run_at_once::<T>() }
        })
    }

    /// # Safety
    /// As for `run`.
    unsafe fn run_at_once<T: Inexact>(&self) -> Result<()> {
        // SAFETY: the caller's promise is the engine's.
        unsafe {
            match (self.device.backend(), &self.out.shape[..]) {
                (Backend::Cuda(stream), _) if self.engine == Engine::Cublas => {
                    cuda::by_cublas::<T>(stream, self)
                }
                (_, [_, 1]) => self.times_vector::<T>(),
                (_, [1, _]) => self.transposed().times_vector::<T>(),
                (Backend::Cuda(stream), _) => cuda::built_in::<T>(stream, self),
                (Backend::Cpu(_), _) => {
                    cpu::expect_room(self, 1)?;
                    cpu::run(self, T::DTYPE, true);
                    Ok(())
                }
            }
        }
    }

    /// With one column, tiles would be mostly padding; the product is a reduction of each row.
    ///
    /// # Safety
    /// As for `run`, and `right` has one column.
    pub unsafe fn times_vector<T: Inexact>(&self) -> Result<()> {
        let last = self.left.shape.len() - 1;
        let vector = self.right.transposed().broadcast(&self.left.shape)?;
        // SAFETY: the caller vouches for the types, and there is an output for each row.
        unsafe {
            Reduction::dot(T::DTYPE).apply(
                self.device,
                [&self.left, &vector],
                Some(last),
                &self.out.without_axis(last),
            )
        }
    }
}
