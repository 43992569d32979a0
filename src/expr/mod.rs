//! Array expressions: the typed shell around the graphs that [`plan`](crate::plan) evaluates.
//!
//! Their formulas and reductions are those of arrays, so those methods stand beside the arrays' own,
//! in src/ops/array.

mod along;
mod fused;
mod iterate;
mod several;
mod term;
mod views;

use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use ndarray::{Axis, Dimension, IntoDimension};

pub use self::along::Along;
pub use self::fused::Fused;
pub use self::iterate::{Loop, Step, iterate};
pub use self::several::{Exprs, State, eval_all, update_all};
pub use self::term::Term;
use crate::compute::Formula;
use crate::dtype::Scalar;
use crate::error::{Result, during};
use crate::layout::Layout;
pub(crate) use crate::plan::Argument;
use crate::plan::{Evaluation, Explanation, Node};
use crate::{Device, DeviceArray, Number, Storage, StorageMut, View};

/// Arithmetic on borrowed arrays that has not run yet, from [`lazy`](DeviceArray::lazy).
///
/// It has the operators and the element-by-element methods of arrays, but they need no `?` and touch
/// no memory. [`eval`](Self::eval), or a reduction such as [`sum`](Self::sum), then runs all of it
/// in as few passes as pay, which [`explain`](Self::explain) lists. On a GPU a pass is one kernel, and
/// on the CPU it goes in tiles that stay in the cache.
///
/// ```
/// use warpline::ndarray::Axis;
/// use warpline::{Border, Device};
///
/// let heat = Device::best().upload_slice(&[0.0_f32, 8.0, 0.0, 0.0])?;
/// let x = heat.lazy();
/// let around = x.shift(Axis(0), 1, Border::Wrap) + x.shift(Axis(0), -1, Border::Wrap);
/// let next = &x + 0.25 * (around - 2.0 * &x);
/// assert_eq!(next.eval()?.to_vec()?, [2.0, 4.0, 2.0, 0.0]);
/// assert_eq!((next - &heat).abs().max()?, 4.0);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// Scalars and lengths are the kernel's arguments, so a loop compiles it once. A clone is cheap, and
/// equal parts are computed once. [`eval_all`], [`update_all`] and [`Fused`] give several results.
///
/// # Errors
/// Shapes that do not broadcast, and arrays on different devices, are errors when it is evaluated.
/// Nothing is written then.
#[must_use = "an expression does nothing until it is evaluated"]
pub struct Expr<'a, T, D> {
    /// A node owns nothing that it borrows, so the borrow ends with the last use and not the drop.
    node: Result<Rc<Node>>,
    marker: PhantomData<(&'a (), T, D)>,
}

/// # Expressions
impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// This array as an [`Expr`], whose arithmetic runs later and all at once.
    pub fn lazy(&self) -> Expr<'_, T, D> {
        Expr::new(Ok(Node::array(self.device(), self.layout().clone(), T::DTYPE)))
    }

    /// Replaces the elements with an expression, which is given the array itself. One that reads other
    /// elements than the one that it gives, as a shift does, goes through scratch.
    ///
    /// ```
    /// let device = warpline::Device::best();
    /// let (mut place, speed) = (device.upload_slice(&[1.0_f32, 2.0])?, device.full(2, 10.0_f32)?);
    /// place.update(|place| place + 0.5 * speed.lazy())?;
    /// assert_eq!(place.to_vec()?, [6.0, 7.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Expr::eval_into`], and nothing is written then.
    pub fn update<'a>(
        &'a mut self,
        new: impl FnOnce(Expr<'a, T, D>) -> Expr<'a, T, D>,
    ) -> Result<()>
    where
        S: StorageMut,
    {
        update_all(self, new)
    }
}

impl<'a, T: Number, D: Dimension> View<'a, T, D> {
    /// [`lazy`](DeviceArray::lazy), for as long as the viewed array is borrowed and not only the view.
    pub fn into_lazy(self) -> Expr<'a, T, D> {
        Expr::new(self.lazy().node)
    }
}

impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {
    fn new(node: Result<Rc<Node>>) -> Self {
        Self { node, marker: PhantomData }
    }

    /// Another node on top of this one. An error there gets the name of the method.
    fn then<U: Number, E: Dimension>(
        &self,
        name: &str,
        make: impl FnOnce(Rc<Node>) -> Result<Rc<Node>>,
    ) -> Expr<'a, U, E> {
        Expr::new(self.node.clone().and_then(|node| during(name, || make(node))))
    }

    /// The formula takes these operands, of which one at least is an array, and gives `T`s.
    #[inline]
    pub(crate) fn of<const N: usize>(
        formula: &'static Formula,
        operands: [Result<Argument>; N],
    ) -> Self {
        let mut inputs = <[Argument; 3]>::default();
        for (input, operand) in inputs.iter_mut().zip(operands) {
            match operand {
                Ok(operand) => *input = operand,
                Err(error) => return Self::new(Err(error)),
            }
        }
        Self::new(Node::formula(formula, inputs))
    }

    /// A formula of the row-major indices of a shape, and of one or two pairs of words.
    pub(crate) fn generated(
        formula: &'static Formula,
        device: &Device,
        shape: &[usize],
        pairs: &[[u64; 2]],
    ) -> Self {
        let pair = |index| {
            Ok(pairs.get(index).map_or(Argument::None, |&it| Argument::Scalar(Scalar::pair(it))))
        };
        Self::of(
            formula,
            [Node::indices(device, shape, None).map(Argument::Node), pair(0), pair(1)],
        )
    }

    /// One value in every element of this shape. It takes no memory.
    pub fn full(device: &Device, shape: impl IntoDimension<Dim = D>, value: T) -> Self {
        Self::new(Node::fill(device, shape.into_dimension().slice(), Scalar::new(value)))
    }

    /// The length of each axis.
    ///
    /// # Errors
    /// The one that evaluation would give.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.extent()?.1.shape)
    }

    /// Its values, in a new array.
    pub fn eval(&self) -> Result<DeviceArray<T, D>> {
        eval_all(self)
    }

    /// The plan that [`eval`](Self::eval) would run. Nothing is compiled or computed.
    ///
    /// ```
    /// use warpline::{Device, ndarray::Axis};
    ///
    /// let scores = Device::cpu().ones::<f32, _>((100, 500))?;
    /// let e = (scores.lazy() - scores.lazy().max_along(Axis(1))).exp();
    /// let plan = (&e / e.sum_along(Axis(1))).explain()?;
    /// println!("{plan}");
    /// assert_eq!((plan.passes(), plan.scratch()), (1, 0));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn explain(&self) -> Result<Explanation> {
        during("explain", || {
            let (node, mut evaluation) = (self.node.clone()?, Evaluation::default());
            evaluation.push(node.clone(), (node.device(), &Layout::new::<T>(node.shape())?))?;
            evaluation.explain()
        })
    }

    /// [`eval`](Self::eval), into an array or view of its shape. That cannot be one that it reads;
    /// for that there is [`update`](DeviceArray::update).
    ///
    /// ```compile_fail,E0502
    /// # use warpline::{Border, Device, ndarray::Axis};
    /// let mut row = Device::cpu().zeros::<f32, _>(3)?;
    /// row.lazy().shift(Axis(0), 1, Border::Wrap).eval_into(&mut row)?;
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn eval_into(
        &self,
        out: &mut DeviceArray<T, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during("eval", || {
            let mut evaluation = Evaluation::default();
            evaluation.push(self.node.clone()?, out.erased())?;
            // SAFETY: the output is of `T`s, and is borrowed exclusively.
            unsafe { evaluation.run() }
        })
    }

    /// Its device, and a layout that has its shape.
    pub(crate) fn extent(&self) -> Result<(&Device, &Layout)> {
        let node = self.node.as_ref().map_err(Clone::clone)?;
        Ok((node.device(), node.layout()))
    }
}

impl<D: Dimension> Expr<'static, i64, D> {
    /// Each element's index along an axis of this shape. It takes no memory.
    ///
    /// ```
    /// use warpline::{Device, Expr, ndarray::Axis};
    ///
    /// let [y, x] = [0, 1].map(|axis| Expr::index(&Device::best(), (2, 3), Axis(axis)));
    /// assert_eq!((10 * y + x).eval()?.to_vec()?, [0, 1, 2, 10, 11, 12]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn index(device: &Device, shape: impl IntoDimension<Dim = D>, axis: Axis) -> Self {
        Self::new(Node::indices(device, shape.into_dimension().slice(), Some(axis)))
    }
}

impl<T, D> Clone for Expr<'_, T, D> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), marker: PhantomData }
    }
}

/// Shows the element type, the shape and the device, or else the error that evaluation would give.
impl<T, D> fmt::Debug for Expr<'_, T, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Expr");
        fields.field("element", &format_args!("{}", std::any::type_name::<T>()));
        match &self.node {
            Ok(node) => fields.field("shape", &node.layout().shape).field("device", node.device()),
            Err(error) => fields.field("error", error),
        };
        fields.finish()
    }
}
