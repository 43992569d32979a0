//! Dense algebra, as `numpy.linalg` has it.
//!
//! Stacks of small matrices have kernels of their own, in `small`. Others are packed by `packed`, and
//! factorised by cuSOLVER or faer. `job` chooses among them.

mod cpu;
mod cuda;
mod job;
mod packed;
mod small;

use ndarray::{Axis, Dimension, IxDyn, RemoveAxis};

use self::job::{Job, Task};
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, common_shape, dimension};
use crate::number::sealed::Number as _;
use crate::{DeviceArray, Element, Inexact, MatmulDim, Storage};

/// The dimension of a stack of matrices, without their two axes.
type Stack<D> = <<D as Dimension>::Smaller as Dimension>::Smaller;

/// A line of real numbers for each matrix.
type Values<T, D> = DeviceArray<<T as crate::Number>::Part, <D as Dimension>::Smaller>;

/// U, the singular values, and Vᴴ.
type Svd<T, D> = (DeviceArray<T, D>, Values<T, D>, DeviceArray<T, D>);

/// # Dense algebra
///
/// These need the cargo feature `linalg`. As in `numpy.linalg`, the last two axes are a matrix, and any
/// others make a stack. Each waits for the queue, to check the matrices.
///
/// ```
/// use warpline::{Device, ErrorKind, ndarray::array};
///
/// let device = Device::best();
/// let a = device.upload(&array![[2.0, 1.0], [1.0, 2.0]])?;
/// assert_eq!(a.solve(&device.upload(&array![4.0, 5.0])?)?.to_vec()?, [1.0, 2.0]);
/// assert_eq!((a.det()?.to_vec()?, a.eigvalsh()?.to_vec()?), (vec![3.0], vec![1.0, 3.0]));
/// assert_eq!(device.ones::<f32, _>((5, 3, 3))?.inv().unwrap_err().kind(), ErrorKind::Singular);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// If a matrix has the wrong shape, or an element that is not finite. The error names its place in
/// the stack.
impl<T: Inexact, D: RemoveAxis, S: Storage> DeviceArray<T, D, S> {
    /// The `x` for which `self.matmul(&x)` is `b`. That is one vector, or matrices whose stack
    /// broadcasts with this one. Give a stack of vectors a last axis of 1.
    ///
    /// # Errors
    /// Also if a matrix is singular: a pivot is no more than the rounding of `f64` in its own terms.
    pub fn solve<E: Dimension>(
        &self,
        b: &DeviceArray<T, E, impl Storage>,
    ) -> Result<DeviceArray<T, D::Product>>
    where
        D: MatmulDim<E>,
    {
        during("solve", || {
            let (side, columns) = (self.side()?, self.right_hand_side(b)?);
            let (own, its) = (self.shape(), &columns.shape[..]);
            let stack = common_shape(&own[..own.len() - 2], &its[..its.len() - 2])?;
            let [a, all] =
                [side, its[its.len() - 1]].map(|width| [&stack[..], &[side, width]].concat());
            let shape = dimension::<D::Product>(&all[..all.len() - usize::from(b.ndim() == 1)]);
            let count: usize = stack.iter().product();
            if side <= small::LARGEST || self.len() > side * side || count < 2 {
                return self.solved(self.layout().broadcast(&a)?, columns.broadcast(&all)?, shape);
            }
            // One large matrix is factorised once, with all the right-hand sides as columns.
            let mut order = Vec::from_iter(0..all.len());
            order.swap(0, stack.len());
            let b = b.broadcast(&all[..])?.permuted_axes(&order[..])?;
            let (one, columns) = (self.reshape((side, side))?, b.reshape((side, b.len() / side))?);
            let x = one.solved(one.layout().clone(), columns.layout().clone(), b.raw_dim())?;
            x.permuted_axes(order)?.reshape(shape)?.try_clone()
        })
    }

    /// The solutions for stacks of one shape, which are of this array and of another that is borrowed.
    fn solved<E: Dimension>(&self, a: Layout, b: Layout, shape: E) -> Result<DeviceArray<T, E>> {
        let x = self.device().unwritten(shape)?;
        let outs = vec![Layout::row_major(x.layout().start, size_of::<T>(), &b.shape)];
        // SAFETY: the operands are borrowed, and the solution is new.
        unsafe { Job { a, b: Some(b), outs, ..self.job(Task::Solve, &[]) }.run() }.map(|()| x)
    }

    /// The inverse. It fails as [`solve`](Self::solve) does, which is faster and more accurate than a
    /// product with this.
    pub fn inv(&self) -> Result<DeviceArray<T, D>> {
        during("inv", || self.like_itself(Task::Solve))
    }

    /// The determinant. Of one matrix that is an array of no axes.
    pub fn det(&self) -> Result<DeviceArray<T, Stack<D>>> {
        during("det", || {
            let out = self.side().and_then(|_| self.new_stack(&[]))?;
            self.run(Task::Det, &[out.layout()]).map(|()| out)
        })
    }

    /// The lower triangular `L` for which this is `L Lᴴ`. Only the lower triangle is read.
    ///
    /// # Errors
    /// Also if a matrix is not positive definite.
    pub fn cholesky(&self) -> Result<DeviceArray<T, D>> {
        during("cholesky", || self.like_itself(Task::Cholesky))
    }

    /// `Q` with orthonormal columns and the upper triangular `R`, whose product this is. Of an M×N
    /// matrix they are M×K and K×N, where K is the lesser of M and N.
    pub fn qr(&self) -> Result<(DeviceArray<T, D>, DeviceArray<T, D>)> {
        during("qr", || {
            let [m, k, n] = self.sides()?;
            let (q, r) = (self.new_stack(&[m, k])?, self.new_stack(&[k, n])?);
            self.run(Task::Qr, &[q.layout(), r.layout()]).map(|()| (q, r))
        })
    }

    /// The rising eigenvalues of a symmetric or Hermitian matrix, and its orthonormal eigenvectors as
    /// columns. Only the lower triangle is read. The vectors' signs can differ between devices.
    pub fn eigh(&self) -> Result<(Values<T, D>, DeviceArray<T, D>)> {
        during("eigh", || {
            let n = self.side()?;
            let (values, vectors) = (self.new_stack(&[n])?, self.new_stack(&[n, n])?);
            self.run(Task::Eigh, &[values.layout(), vectors.layout()]).map(|()| (values, vectors))
        })
    }

    /// The eigenvalues of [`eigh`](Self::eigh) alone.
    pub fn eigvalsh(&self) -> Result<Values<T, D>> {
        during("eigvalsh", || {
            let values = self.new_stack(&[self.side()?])?;
            self.run(Task::Eigh, &[values.layout()]).map(|()| values)
        })
    }

    /// `U`, the falling singular values and `Vᴴ`, as NumPy gives them with `full_matrices=False`.
    pub fn svd(&self) -> Result<Svd<T, D>> {
        during("svd", || self.decomposed())
    }

    /// The singular values of [`svd`](Self::svd) alone.
    pub fn svdvals(&self) -> Result<Values<T, D>> {
        during("svdvals", || {
            let values = self.new_stack(&[self.sides()?[1]])?;
            self.run(Task::Svd, &[values.layout()]).map(|()| values)
        })
    }

    /// The shortest `x` that brings `self.matmul(&x)` nearest to `b`, which is as for
    /// [`solve`](Self::solve). Singular values within rounding of zero count as zero, so the matrix may
    /// have any shape and rank.
    pub fn lstsq<E: Dimension>(
        &self,
        b: &DeviceArray<T, E, impl Storage>,
    ) -> Result<DeviceArray<T, D::Product>>
    where
        D: MatmulDim<E>,
    {
        during("lstsq", || {
            let ([m, k, n], columns) = (self.sides()?, self.right_hand_side(b)?);
            let columns = b.view().into_dyn().into_shape(&columns.shape[..])?;
            ensure!(
                b.lazy().is_finite().all()?,
                InvalidArgument,
                "the right-hand side is not finite"
            );
            let (u, values, vh) = self.view().into_dyn().decomposed()?;
            let last = self.ndim() - 1;
            let adjoint = |it: DeviceArray<T, IxDyn>| {
                let order = Vec::from_iter((0..last - 1).chain([last, last - 1]));
                if T::IS_COMPLEX { it.conj()? } else { it }.permuted_axes(order)
            };
            let mut along = adjoint(u)?.matmul(&columns)?;
            if k > 0 {
                let rounding = (f64::EPSILON * m.max(n) as f64)
                    .max(4.0 * T::DTYPE.epsilon() * (k as f64).sqrt());
                let values = values.lazy().insert_axis(Axis(last));
                let is_kept = values.greater(
                    values.max_along(Axis(last - 1)) * T::Part::of_complex(rounding.into()),
                );
                along.update(|it| is_kept.if_else(it / values.cast::<T>(), T::zeroed()))?;
            }
            let x = adjoint(vh)?.matmul(&along)?;
            let shape =
                dimension::<D::Product>(&x.shape()[..x.ndim() - usize::from(b.ndim() == 1)]);
            x.into_shape(shape)
        })
    }

    fn decomposed(&self) -> Result<Svd<T, D>> {
        let [m, k, n] = self.sides()?;
        let (u, values, vh) =
            (self.new_stack(&[m, k])?, self.new_stack(&[k])?, self.new_stack(&[k, n])?);
        self.run(Task::Svd, &[values.layout(), u.layout(), vh.layout()]).map(|()| (u, values, vh))
    }

    fn like_itself(&self, task: Task) -> Result<DeviceArray<T, D>> {
        let out = self.new_stack(&[self.side()?; 2])?;
        self.run(task, &[out.layout()]).map(|()| out)
    }

    /// A matrix's rows, the lesser of its sides, and its columns.
    fn sides(&self) -> Result<[usize; 3]> {
        let shape = self.shape();
        ensure!(
            shape.len() >= 2,
            ShapeMismatch,
            "shape {shape:?} is not a matrix, or a stack of them"
        );
        let [m, n] = self.layout().sides();
        Ok([m, m.min(n), n])
    }

    fn side(&self) -> Result<usize> {
        let [m, _, n] = self.sides()?;
        ensure!(
            m == n,
            ShapeMismatch,
            "shape {:?} is not square in its last two axes",
            self.shape()
        );
        Ok(n)
    }

    /// `b` as matrices.
    fn right_hand_side(&self, b: &DeviceArray<T, impl Dimension, impl Storage>) -> Result<Layout> {
        self.device().expect_same("the right-hand side", b.device())?;
        let (own, its) = (self.shape(), b.shape());
        let columns =
            if its.len() == 1 { b.layout().clone().with_axis(1, 1, 1) } else { b.layout().clone() };
        ensure!(
            !its.is_empty() && columns.sides()[0] == self.layout().sides()[0],
            ShapeMismatch,
            "the right-hand side, of shape {its:?}, needs a row for each row of shape {own:?}"
        );
        Ok(columns)
    }

    /// A result of this shape for each matrix.
    fn new_stack<U: Element, E: Dimension>(&self, each: &[usize]) -> Result<DeviceArray<U, E>> {
        self.device().unwritten(dimension::<E>(&[&self.shape()[..self.ndim() - 2], each].concat()))
    }

    fn job(&self, task: Task, outs: &[&Layout]) -> Job<'_> {
        let as_matrices = |out: &&Layout| {
            (out.shape.len()..self.ndim()).fold((*out).clone(), |it, axis| it.with_axis(axis, 1, 1))
        };
        let (a, outs) = (self.layout().clone(), outs.iter().map(as_matrices).collect());
        Job { device: self.device(), task, element: T::DTYPE, a, b: None, outs }
    }

    /// The results are new, and are those that the task has.
    fn run(&self, task: Task, outs: &[&Layout]) -> Result<()> {
        // SAFETY: this array is borrowed, and the callers above make the results.
        unsafe { self.job(task, outs).run() }
    }
}
