//! Several results from one pass.

use std::fmt;

use ndarray::{Dimension, Ix0};
use smallvec::SmallVec;

use super::Expr;
use super::evaluate::{Target, choose_engine, evaluate};
use crate::compute::Reduction;
use crate::error::{Error, Result, during};
use crate::{Device, DeviceArray, Element, Engine, Number, StorageMut};

/// Evaluates several [`Expr`]s of one shape in one pass, so that they share their reads and their
/// common parts.
///
/// ```
/// use warpline::{Device, Fused};
///
/// let device = Device::best();
/// let sides = device.upload_slice(&[1.0_f32, 2.0, 3.0])?;
/// let (mut areas, mut total) = (device.zeros(3)?, device.zeros(())?);
/// let square = sides.lazy() * &sides;
/// Fused::new().store(&square, &mut areas).sum(&square, &mut total).run()?;
/// assert_eq!((areas.to_vec()?, total.to_vec()?), (vec![1.0, 4.0, 9.0], vec![14.0]));
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// A GPU needs NVRTC to compile the kernel. Without it, this and every other evaluation goes node by
/// node through the built-in kernels, with the same tolerance; [`engine`](Self::engine) says which.
#[derive(Default)]
#[must_use = "nothing is computed until it is run"]
pub struct Fused<'a> {
    targets: SmallVec<[Target<'a>; 4]>,
    /// That of the first expression that has one.
    error: Option<Error>,
    required: Option<Engine>,
}

impl<'a> Fused<'a> {
    /// A pass with no results yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the values of an expression, into an array or view of its shape.
    pub fn store<T: Number>(
        self,
        values: &Expr<'a, T, impl Dimension>,
        out: &'a mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Self {
        self.with(values, None, out)
    }

    /// `reduction` takes `T`s and gives an `O`.
    pub(crate) fn reducing<T, O: Element>(
        self,
        reduction: Reduction,
        values: &Expr<'a, T, impl Dimension>,
        out: &'a mut DeviceArray<O, Ix0, impl StorageMut>,
    ) -> Self {
        self.with(values, Some(reduction), out)
    }

    fn with<T, D, O: Element>(
        mut self,
        values: &Expr<'a, T, D>,
        reduction: Option<Reduction>,
        out: &'a mut DeviceArray<O, impl Dimension, impl StorageMut>,
    ) -> Self {
        match values.node.clone() {
            Ok(node) => self.targets.push(Target::new(node, reduction, DeviceArray::erased(out))),
            Err(error) => self.error = self.error.or(Some(error)),
        }
        self
    }

    /// Makes any other engine an error: [`Nvrtc`](Engine::Nvrtc) insists on one kernel, and
    /// [`BuiltIn`](Engine::BuiltIn) compiles none.
    pub fn require(self, engine: Engine) -> Self {
        Self { required: Some(engine), ..self }
    }

    /// What evaluates expressions on this device: [`Nvrtc`](Engine::Nvrtc), or without it
    /// [`BuiltIn`](Engine::BuiltIn), or [`Cpu`](Engine::Cpu).
    ///
    /// # Errors
    /// If the [required](Self::require) engine is missing, or is not for this device.
    pub fn engine(&self, device: &Device) -> Result<Engine> {
        during("fused", || choose_engine(device, self.required))
    }

    /// Enqueues the pass. It does not wait.
    ///
    /// # Errors
    /// If an expression has an error, or they differ from each other or from their outputs in shape
    /// or device. Nothing is written then.
    pub fn run(self) -> Result<()> {
        during("fused", || match self.error {
            Some(error) => Err(error),
            None if self.targets.is_empty() => Ok(()),
            // SAFETY: each output has its result's type, and is borrowed exclusively.
            None => unsafe { evaluate(&self.targets, None, self.required) },
        })
    }
}

impl fmt::Debug for Fused<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fused").field("results", &self.targets.len()).finish_non_exhaustive()
    }
}
