//! Several results, into arrays of the caller's.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{Dimension, Ix0};

use super::Expr;
use crate::compute::Reduction;
use crate::error::{Error, Result, during};
use crate::plan::{Evaluation, Explanation, choose_engine};
use crate::{Device, DeviceArray, Element, Engine, Number, StorageMut};

/// Evaluates several [`Expr`]s into arrays of yours. Those of one shape share a pass, and so their
/// reads and their common parts.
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
    evaluation: Evaluation,
    /// That of the first result that has one.
    error: Option<Error>,
    borrows: PhantomData<&'a ()>,
}

impl<'a> Fused<'a> {
    /// One with no results yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the values of an expression, into an array or view of its shape.
    pub fn store<T: Number>(
        self,
        values: &Expr<'a, T, impl Dimension>,
        out: &'a mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Self {
        self.with(|it| it.push(values.node.clone()?, out.erased()))
    }

    /// `reduction` takes `T`s and gives an `O`.
    pub(crate) fn reducing<T: Number, O: Element>(
        self,
        reduction: Reduction,
        values: &Expr<'a, T, impl Dimension>,
        out: &'a mut DeviceArray<O, Ix0, impl StorageMut>,
    ) -> Self {
        self.with(|it| values.push_reduced(it, reduction, None, out.erased()))
    }

    fn with(mut self, push: impl FnOnce(&mut Evaluation) -> Result<()>) -> Self {
        if self.error.is_none() {
            self.error = push(&mut self.evaluation).err();
        }
        self
    }

    /// Makes any other engine an error: [`Nvrtc`](Engine::Nvrtc) insists on generated kernels, and
    /// [`BuiltIn`](Engine::BuiltIn) compiles none.
    pub fn require(mut self, engine: Engine) -> Self {
        self.evaluation.required = Some(engine);
        self
    }

    /// What evaluates expressions on this device: [`Nvrtc`](Engine::Nvrtc), or without it
    /// [`BuiltIn`](Engine::BuiltIn), or [`Cpu`](Engine::Cpu).
    ///
    /// # Errors
    /// If the [required](Self::require) engine is missing, or is not for this device.
    pub fn engine(&self, device: &Device) -> Result<Engine> {
        during("fused", || choose_engine(device, self.evaluation.required))
    }

    /// The plan that [`run`](Self::run) would follow. Nothing is compiled or computed.
    pub fn explain(&self) -> Result<Explanation> {
        during("explain", || self.error.clone().map_or_else(|| self.evaluation.explain(), Err))
    }

    /// Enqueues the passes. It does not wait.
    ///
    /// # Errors
    /// If an expression has an error or differs from its output in shape, or they are not all on one
    /// device. Nothing is written then.
    pub fn run(self) -> Result<()> {
        // SAFETY: each output has its result's type, and is borrowed exclusively.
        during("fused", || self.error.map_or_else(|| unsafe { self.evaluation.run() }, Err))
    }
}

impl fmt::Debug for Fused<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fused").field("results", &self.evaluation.len()).finish_non_exhaustive()
    }
}
