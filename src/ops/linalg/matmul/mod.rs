//! Dense matrix products.

mod cpu;
mod cuda;
mod product;
mod stack;
mod tall;

use ndarray::{DimMax, Dimension, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn, RemoveAxis};
use num_complex::Complex;

#[cfg(feature = "linalg")]
pub(super) use self::cpu::room_for_panels;
use self::product::Product;
use crate::device::Backend;
use crate::error::{Result, during, ensure, error};
use crate::layout::{Axes, Layout, common_shape, dimension};
use crate::{Device, DeviceArray, Engine, Float, Inexact, Storage, StorageMut};

/// An element whose matrices multiply those of `U`: real or complex, of one precision. Sealed.
#[diagnostic::on_unimplemented(
    message = "a matrix of `{Self}` cannot multiply one of `{U}`",
    note = "both need the same precision, `f32` or `f64`; convert one with `cast`"
)]
pub trait Times<U>: Inexact + sealed::Times<U> {
    /// Complex if either is.
    type Product: Inexact;
}

mod sealed {
    pub trait Times<U> {}
    pub trait MatmulDim<E> {}
}

/// The dimension of an array that can multiply one of dimension `E`, as by NumPy's `@`. Sealed.
#[diagnostic::on_unimplemented(message = "an array of `{Self}` cannot multiply one of `{E}`")]
pub trait MatmulDim<E>: Dimension + sealed::MatmulDim<E> {
    /// That of the product.
    type Product: Dimension;
}

macro_rules! dimensions {
    ($(impl[$($generics:tt)*] $left:ty, $right:ty => $output:ty;)*) => {$(
        impl<$($generics)*> sealed::MatmulDim<$right> for $left {}

        impl<$($generics)*> MatmulDim<$right> for $left {
            type Product = $output;
        }
    )*};
    (@each $stack:ty: $($right:ty),*) => {
        dimensions!($(impl[] $stack, $right => <$stack as DimMax<$right>>::Output;)*);
    };
    ($($stack:ident),*) => {$(
        dimensions!(impl[] $stack, Ix1 => <$stack as Dimension>::Smaller;);
        dimensions!(@each $stack: Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn);
    )*};
}

dimensions! {
    impl[E: RemoveAxis] Ix1, E => E::Smaller;
    impl[E: Dimension] Ix2, E => E;
    impl[E: Dimension] IxDyn, E => IxDyn;
}
dimensions!(Ix3, Ix4, Ix5, Ix6);

/// From this many rows on, a narrow product is bound by memory, and faster without cuBLAS.
const MANY_ROWS: usize = 1 << 12;

macro_rules! products {
    ($(impl<$bound:ident> $left:ty, $right:ty => $output:ty;)*) => {$(
        impl<T: $bound> sealed::Times<$right> for $left {}

        impl<T: $bound> Times<$right> for $left {
            type Product = $output;
        }
    )*};
}

products! {
    impl<Inexact> T, T => T;
    impl<Float> T, Complex<T> => Complex<T>;
    impl<Float> Complex<T>, T => Complex<T>;
}

/// A dense matrix product with a choice of [`Engine`]. [`DeviceArray::matmul`] is the short form.
///
/// A GPU uses cuBLAS if one is found that serves the card, and else a built-in kernel. Neither
/// rounds to TF32. Many rows or a stack, times matrices of up to 16×16, take the kernel, and so does
/// a product of up to 8×8 that has very many terms. Transposed views are taken as they are. As in any BLAS,
/// terms are added in the elements' own precision, so the error can grow with K.
///
/// ```
/// use warpline::{Device, Engine, Matmul, ndarray::array};
///
/// let device = Device::cpu();
/// let (a, mut square) = (device.upload(&array![[1.0, 2.0], [3.0, 4.0]])?, device.zeros((2, 2))?);
/// assert_eq!(Matmul::new().run_into(&a, &a.t(), &mut square)?, Engine::Cpu);
/// assert_eq!(square.to_host()?, array![[5.0, 11.0], [11.0, 25.0]]);
/// assert!(Matmul::new().require(Engine::Cublas).run(&a, &a).is_err());
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Matmul {
    required: Option<Engine>,
}

impl Matmul {
    /// A product by the fastest engine that the device has.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes it an error if `engine` cannot do the work: `Cublas` or `BuiltIn` on a GPU, and `Cpu`
    /// on the CPU.
    pub fn require(self, engine: Engine) -> Self {
        Self { required: Some(engine) }
    }

    /// The engine that it uses on `device`. Sides above 2³¹ - 1 are beyond cuBLAS, and take the
    /// built-in kernel.
    pub fn engine(&self, device: &Device) -> Result<Engine> {
        during("matmul", || self.choose(device, 0))
    }

    /// The M×K matrix `left` times the K×N matrix `right`, as by NumPy's `@`. Either may be a vector
    /// of K, or a stack of matrices in its last two axes. Stacks broadcast.
    ///
    /// # Errors
    /// If the sides or the devices differ, or the required engine is not there.
    pub fn run<T: Times<U>, U: Inexact, D: Dimension, L: MatmulDim<D>>(
        &self,
        left: &DeviceArray<T, L, impl Storage>,
        right: &DeviceArray<U, D, impl Storage>,
    ) -> Result<DeviceArray<T::Product, L::Product>> {
        let mut out = during("matmul", || {
            left.device().unwritten(dimension::<L::Product>(
                &Operands::new(left.layout(), right.layout())?.shape,
            ))
        })?;
        self.run_into(left, right, &mut out)?;
        Ok(out)
    }

    /// [`run`](Self::run), into an array or view of yours. It returns the engine that ran.
    pub fn run_into<T: Times<U>, U: Inexact, D: Dimension, L: MatmulDim<D>>(
        &self,
        left: &DeviceArray<T, L, impl Storage>,
        right: &DeviceArray<U, D, impl Storage>,
        out: &mut DeviceArray<T::Product, L::Product, impl StorageMut>,
    ) -> Result<Engine> {
        during("matmul", || {
            let (device, operands) = (left.device(), Operands::new(left.layout(), right.layout())?);
            device.expect_same("the right operand", right.device())?;
            out.expect("the product", device, &operands.shape)?;
            // Beside a real operand, a complex one is a real matrix with one side doubled.
            let parts = if T::IS_COMPLEX == U::IS_COMPLEX { 1 } else { 2 };
            let ([rows, terms], [_, columns]) = (operands.left.sides(), operands.right.sides());
            let is_stack = operands.left.shape.len() > 2;
            let is_narrow = stack::is_narrow(terms, columns) && (rows >= MANY_ROWS || is_stack);
            let is_thin = is_narrow || (!is_stack && tall::beats_cublas(rows, terms, columns));
            let engine = match self.choose(device, parts * rows.max(terms).max(columns))? {
                Engine::Cublas if self.required.is_none() && is_thin => Engine::BuiltIn,
                engine => engine,
            };
            if terms == 0 || out.is_empty() {
                return out.fill(bytemuck::zeroed()).map(|()| engine);
            }
            let mut out = out.layout().clone();
            let axes = operands.left.shape.len();
            for (axis, _) in [(axes - 2, left.ndim()), (axes - 1, right.ndim())]
                .into_iter()
                .filter(|it| it.1 == 1)
            {
                out = out.with_axis(axis, 1, 1);
            }
            let product =
                Product { device, engine, left: operands.left, right: operands.right, out };
            // SAFETY: shapes and devices agree, and `out` is borrowed exclusively.
            unsafe {
                match (T::IS_COMPLEX, U::IS_COMPLEX) {
                    (false, true) => product.real_times_complex::<T>(),
                    (true, false) => product.transposed().real_times_complex::<U>(),
                    _ => product.run::<T>(),
                }
            }?;
            Ok(engine)
        })
    }

    fn choose(&self, device: &Device, longest_side: usize) -> Result<Engine> {
        match (device.backend(), self.required) {
            (Backend::Cpu(_), None | Some(Engine::Cpu)) => Ok(Engine::Cpu),
            (Backend::Cuda(_), Some(Engine::BuiltIn)) => Ok(Engine::BuiltIn),
            (Backend::Cuda(stream), None | Some(Engine::Cublas)) => {
                let cublas = cuda::expect_cublas(stream, longest_side).map(|()| Engine::Cublas);
                if self.required.is_some() { cublas } else { cublas.or(Ok(Engine::BuiltIn)) }
            }
            (_, Some(engine)) => Err(error!(Unsupported, "{engine} cannot multiply on {device}")),
        }
    }
}

/// Two stacks of matrices of one shape.
struct Operands {
    left: Layout,
    right: Layout,
    /// That of their product, which lacks the axes that vectors were given.
    shape: Axes<usize>,
}

impl Operands {
    /// A vector is a row on the left, and a column on the right.
    fn new(left: &Layout, right: &Layout) -> Result<Self> {
        let (own, its) = (&left.shape[..], &right.shape[..]);
        let as_matrix = |it: &Layout, axis| {
            if it.shape.len() == 1 { it.clone().with_axis(axis, 1, 1) } else { it.clone() }
        };
        let (left, right) = (as_matrix(left, 0), as_matrix(right, 1));
        ensure!(
            !own.is_empty() && !its.is_empty() && left.sides()[1] == right.sides()[0],
            ShapeMismatch,
            "shape {its:?} needs a row for each column of shape {own:?}"
        );
        let mut shape = common_shape(
            &left.shape[..left.shape.len() - 2],
            &right.shape[..right.shape.len() - 2],
        )?;
        let stacked = |it: &Layout| it.broadcast(&[&shape[..], &it.sides()].concat());
        let (left, right) = (stacked(&left)?, stacked(&right)?);
        shape.extend((own.len() > 1).then_some(left.sides()[0]));
        shape.extend((its.len() > 1).then_some(right.sides()[1]));
        Ok(Self { left, right, shape })
    }
}

/// # Matrix products
impl<T: Inexact, L: Dimension, S: Storage> DeviceArray<T, L, S> {
    /// NumPy's `@`, of matrices, vectors and stacks of matrices; see [`Matmul`].
    ///
    /// ```
    /// use warpline::{Device, ndarray::array};
    ///
    /// let turn = Device::best().upload(&array![[0.0_f32, -1.0], [1.0, 0.0]])?;
    /// let point = Device::best().upload(&array![3.0_f32, 4.0])?;
    /// assert_eq!(turn.matmul(&point)?.to_vec()?, [-4.0, 3.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn matmul<U: Inexact, D: Dimension>(
        &self,
        right: &DeviceArray<U, D, impl Storage>,
    ) -> Result<DeviceArray<T::Product, L::Product>>
    where
        T: Times<U>,
        L: MatmulDim<D>,
    {
        Matmul::new().run(self, right)
    }

    /// [`matmul`](Self::matmul), into an array or view of yours.
    pub fn matmul_into<U: Inexact, D: Dimension>(
        &self,
        right: &DeviceArray<U, D, impl Storage>,
        out: &mut DeviceArray<T::Product, L::Product, impl StorageMut>,
    ) -> Result<()>
    where
        T: Times<U>,
        L: MatmulDim<D>,
    {
        Matmul::new().run_into(self, right, out).map(drop)
    }
}
