//! Dense matrix products.

mod cpu;
mod cuda;
mod product;

use ndarray::Ix2;
use num_complex::Complex;

use self::product::Product;
use crate::device::Backend;
use crate::error::{Result, during, ensure, error};
use crate::layout::{Layout, dimension};
use crate::{Device, DeviceArray, Engine, Float, Inexact, MatrixDim, Storage, StorageMut};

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
}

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
/// rounds to TF32. Transposed views are taken as they are. As in any BLAS, terms are added in the
/// elements' own precision, so the error can grow with K.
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

    /// The M×K matrix `left` times a K×N matrix or a vector of K.
    ///
    /// # Errors
    /// If the sides or the devices differ, or the required engine is not there.
    pub fn run<T: Times<U>, U: Inexact, D: MatrixDim>(
        &self,
        left: &DeviceArray<T, Ix2, impl Storage>,
        right: &DeviceArray<U, D, impl Storage>,
    ) -> Result<DeviceArray<T::Product, D>> {
        let mut out = during("matmul", || {
            left.device().unwritten(product_shape::<D>(left.shape(), right.shape())?)
        })?;
        self.run_into(left, right, &mut out)?;
        Ok(out)
    }

    /// [`run`](Self::run), into an array or view of yours. It returns the engine that ran.
    pub fn run_into<T: Times<U>, U: Inexact, D: MatrixDim>(
        &self,
        left: &DeviceArray<T, Ix2, impl Storage>,
        right: &DeviceArray<U, D, impl Storage>,
        out: &mut DeviceArray<T::Product, D, impl StorageMut>,
    ) -> Result<Engine> {
        during("matmul", || {
            let (device, shape) = (left.device(), product_shape::<D>(left.shape(), right.shape())?);
            device.expect_same("the right operand", right.device())?;
            out.expect("the product", device, shape.slice())?;
            // Beside a real operand, a complex one is a real matrix with one side doubled.
            let parts = if T::IS_COMPLEX == U::IS_COMPLEX { 1 } else { 2 };
            let longest =
                left.shape().iter().chain(right.shape()).fold(0, |most, &side| side.max(most));
            let engine = self.choose(device, parts * longest)?;
            if left.is_empty() || right.is_empty() {
                return out.fill(bytemuck::zeroed()).map(|()| engine);
            }
            let [left, right, out] = [left.layout(), right.layout(), out.layout()].map(as_matrix);
            let product = Product { device, engine, left, right, out };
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

fn product_shape<D: MatrixDim>(left: &[usize], right: &[usize]) -> Result<D> {
    ensure!(
        left[1] == right[0],
        ShapeMismatch,
        "shape {right:?} needs a row for each column of shape {left:?}"
    );
    let mut shape: D = dimension(right);
    shape[0] = left[0];
    Ok(shape)
}

/// A vector is one column.
fn as_matrix(layout: &Layout) -> Layout {
    if layout.shape.len() == 1 { layout.clone().with_axis(1, 1, 1) } else { layout.clone() }
}

/// # Matrix products
impl<T: Inexact, S: Storage> DeviceArray<T, Ix2, S> {
    /// This M×K matrix times a K×N matrix or a vector of K; see [`Matmul`].
    ///
    /// ```
    /// use warpline::{Device, ndarray::array};
    ///
    /// let turn = Device::best().upload(&array![[0.0_f32, -1.0], [1.0, 0.0]])?;
    /// let point = Device::best().upload(&array![3.0_f32, 4.0])?;
    /// assert_eq!(turn.matmul(&point)?.to_vec()?, [-4.0, 3.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn matmul<U: Inexact, D: MatrixDim>(
        &self,
        right: &DeviceArray<U, D, impl Storage>,
    ) -> Result<DeviceArray<T::Product, D>>
    where
        T: Times<U>,
    {
        Matmul::new().run(self, right)
    }

    /// [`matmul`](Self::matmul), into an array or view of yours.
    pub fn matmul_into<U: Inexact, D: MatrixDim>(
        &self,
        right: &DeviceArray<U, D, impl Storage>,
        out: &mut DeviceArray<T::Product, D, impl StorageMut>,
    ) -> Result<()>
    where
        T: Times<U>,
    {
        Matmul::new().run_into(self, right, out).map(drop)
    }
}
