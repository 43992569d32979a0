//! Array expressions, which run as one pass over memory.
//!
//! An [`Expr`] is a graph of nodes. Evaluation lowers it to a program, which the CPU interprets and
//! from which a GPU's kernel is generated. Its formulas and reductions are those of arrays, so
//! their methods stand beside the arrays' own, in src/ops/array.

mod codegen;
mod evaluate;
mod fused;
mod lower;
mod node;
mod split;
mod term;

use std::fmt;
use std::marker::PhantomData;
use std::rc::Rc;

use ndarray::{Axis, Dimension, IntoDimension};

use self::evaluate::{Target, evaluate};
pub use self::fused::Fused;
pub(crate) use self::node::Argument;
use self::node::{Node, Use};
pub use self::term::Term;
use crate::compute::{Formula, Reduction, Rule, level, random};
use crate::dtype::{DType, Scalar};
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, dimension};
use crate::number::sealed::Number as _;
use crate::{Border, Device, DeviceArray, Number, Storage, StorageMut, View};

/// Arithmetic on borrowed arrays that has not run yet, from [`lazy`](DeviceArray::lazy).
///
/// It has the operators and the element-by-element methods of arrays, but they need no `?` and touch
/// no memory. [`eval`](Self::eval), or a reduction such as [`sum`](Self::sum), then runs all of it
/// in one pass: on a GPU as one kernel, and on the CPU in blocks that stay in its cache.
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
/// Scalars, shapes and shifts are the kernel's arguments, so a loop compiles it once. A clone is
/// cheap, and a part that is used twice is computed once. [`Fused`] gets several results from one
/// pass, and says what runs it.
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
        Expr::new(Ok(Node::of_array(self.device(), self.layout(), T::DTYPE, Use::None)))
    }

    /// Replaces the elements with an expression, which is given the array itself.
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
    /// As for [`Expr::eval_into`], and if the array is read with a shift, which would see some
    /// elements that are already replaced. Nothing is written then.
    pub fn update<'a>(
        &'a mut self,
        new: impl FnOnce(Expr<'a, T, D>) -> Expr<'a, T, D>,
    ) -> Result<()>
    where
        S: StorageMut,
    {
        let old = Node::of_array(self.device(), self.layout(), T::DTYPE, Use::Read);
        let node = new(Expr::new(Ok(old))).node;
        during("update", || {
            let node = node?;
            ensure!(
                node.updated != Use::Shifted,
                InvalidArgument,
                "the array is read with a shift while it is written; evaluate into another array"
            );
            // SAFETY: the array is of `T`s and is borrowed exclusively, and is not shifted.
            unsafe { evaluate(&[Target::new(node, None, self.erased())], None, None) }
        })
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

    /// The formula takes these operands, of which one at least is an array, and gives `T`s.
    pub(crate) fn of<const N: usize>(
        formula: &'static Formula,
        operands: [Result<Argument>; N],
    ) -> Self {
        Self::new(Node::of_formula(formula, operands))
    }

    /// A formula of the indices of a shape, and of two pairs of words.
    pub(crate) fn generated(
        formula: &'static Formula,
        device: &Device,
        shape: &[usize],
        axis: Option<Axis>,
        pairs: &[[u64; 2]],
    ) -> Self {
        let indices = Layout::new::<T>(shape).and_then(|layout| {
            let axis = axis.map(|axis| layout.expect_axis(axis)).transpose()?;
            Ok(Argument::Node(Node::of_indices(device, Layout::of_indices(shape, axis))))
        });
        let pair = |index| {
            Ok(pairs.get(index).map_or(Argument::None, |&it| Argument::Scalar(Scalar::pair(it))))
        };
        Self::of(formula, [indices, pair(0), pair(1)])
    }

    /// The elements moved `by` places towards the end of an axis, as by NumPy's `roll`: element `i`
    /// of the result is element `i - by`. The border says what lies beyond the ends.
    ///
    /// ```
    /// use warpline::{Border, Device, ndarray::Axis};
    ///
    /// let row = Device::best().upload_slice(&[1, 2, 3])?;
    /// let moved = |by, border| row.lazy().shift(Axis(0), by, border).eval()?.to_vec();
    /// assert_eq!(moved(1, Border::Wrap)?, [3, 1, 2]);
    /// assert_eq!(moved(-2, Border::Constant(9.0))?, [3, 9, 9]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// At evaluation, if there is no such axis, the border is `Keep`, or `T` cannot hold its constant.
    pub fn shift(&self, axis: Axis, by: isize, border: Border) -> Self {
        Self::new(self.node.clone().and_then(|node| {
            during("shift", || {
                ensure!(
                    border != Border::Keep,
                    InvalidArgument,
                    "the border is Keep, which only a window can have"
                );
                let constant = match border {
                    Border::Constant(value) => {
                        let constant: T =
                            level::<T::Part>("the border's constant", value)?.converted();
                        Argument::Scalar(Scalar::new(constant))
                    }
                    _ => Argument::None,
                };
                let axis = node.layout().expect_axis(axis)?;
                Ok(Node::shifted(node, axis, by, Rule::of(border), constant))
            })
        }))
    }

    /// Its values, in a new array.
    pub fn eval(&self) -> Result<DeviceArray<T, D>> {
        let mut out = during("eval", || {
            let (device, layout) = self.extent()?;
            device.unwritten(dimension::<D>(&layout.shape))
        })?;
        self.eval_into(&mut out).map(|()| out)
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
        // SAFETY: the output is of `T`s, and is borrowed exclusively.
        during("eval", || unsafe {
            evaluate(&[Target::new(self.node.clone()?, None, out.erased())], None, None)
        })
    }

    /// Its device, and a layout that has its shape.
    pub(crate) fn extent(&self) -> Result<(&Device, &Layout)> {
        let node = self.node.as_ref().map_err(Clone::clone)?;
        Ok((node.device(), node.layout()))
    }

    /// # Safety
    /// As for [`Reduction::apply`], with this as the input.
    pub(crate) unsafe fn reduce(
        &self,
        reduction: Reduction,
        axis: Option<usize>,
        out: &Layout,
    ) -> Result<()> {
        let target = Target::new(self.node.clone()?, Some(reduction), (self.extent()?.0, out));
        // SAFETY: the caller vouches for the output.
        unsafe { evaluate(&[target], axis, None) }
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
        Self::generated(
            random::ramp(DType::of::<i64>()),
            device,
            shape.into_dimension().slice(),
            Some(axis),
            &[[0, 1]],
        )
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
