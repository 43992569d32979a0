//! Other ways to see an expression. None computes anything: each only changes where it is read.

use std::rc::Rc;

use ndarray::{Axis, Dimension, IntoDimension, Ix1, RemoveAxis, SliceArg, SliceInfoElem};

use super::{Expr, Term};
use crate::compute::{Rule, level};
use crate::dtype::Scalar;
use crate::error::{Result, during, ensure};
use crate::layout::{Axes, Layout};
use crate::number::sealed::Number as _;
use crate::plan::{Argument, Node};
use crate::{Border, Integer, Number};

/// # Views
///
/// These are the views of arrays, under the same names. As with arithmetic, an axis or a slice that
/// does not fit is an error at evaluation.
///
/// ```
/// use warpline::{Device, ndarray::{Axis, array, s}};
///
/// let grid = Device::best().upload(&array![[1, 2, 3], [4, 5, 6]])?;
/// let doubled = grid.lazy() * 2;
/// assert_eq!(doubled.slice(s![.., 1..]).t().eval()?.to_host()?, array![[4, 10], [6, 12]]);
/// let row = doubled.index_axis(Axis(0), 0);
/// let gaps = row.insert_axis(Axis(1)) - &row; // between every two
/// assert_eq!(gaps.max()?, 4);
/// # Ok::<(), warpline::Error>(())
/// ```
impl<'a, T: Number, D: Dimension> Expr<'a, T, D> {
    fn viewed<E: Dimension>(
        &self,
        name: &str,
        viewer: impl Fn(Layout) -> Result<Layout>,
    ) -> Expr<'a, T, E> {
        self.then(name, |node| node.viewed(&viewer))
    }

    /// A part, chosen with ndarray's `s![]`.
    pub fn slice<I: SliceArg<D>>(&self, parts: I) -> Expr<'a, T, I::OutDim> {
        self.viewed("slice", |it| it.slice(parts.as_ref()))
    }

    /// The elements at one index of an axis, without that axis.
    #[doc(alias = "squeeze")]
    pub fn index_axis(&self, axis: Axis, index: usize) -> Expr<'a, T, D::Smaller>
    where
        D: RemoveAxis,
    {
        let index = SliceInfoElem::Index(index.try_into().unwrap_or(isize::MAX));
        self.viewed("index_axis", |it| it.slice_axis(axis, index))
    }

    /// With its axes in reverse order.
    pub fn t(&self) -> Self {
        self.viewed("t", |mut it| {
            it.reverse_axes();
            Ok(it)
        })
    }

    /// With its axis `order[n]` as axis `n`.
    #[doc(alias = "transpose")]
    pub fn permuted_axes(&self, order: impl IntoDimension<Dim = D>) -> Self {
        let order = order.into_dimension();
        self.viewed("permuted_axes", |it| it.checked_permutation(order.slice()))
    }

    /// With `axis` running backwards.
    pub fn flip(&self, axis: Axis) -> Self {
        self.viewed("flip", |mut it| {
            it.flip(it.expect_axis(axis)?);
            Ok(it)
        })
    }

    /// With a new axis of length 1 at `axis`.
    #[doc(alias = "expand_dims")]
    pub fn insert_axis(&self, axis: Axis) -> Expr<'a, T, D::Larger> {
        self.viewed("insert_axis", |it| it.with_new_axis(axis))
    }

    /// With elements repeated to fill `shape`, by NumPy's rules. Arithmetic does this by itself.
    pub fn broadcast<Sh: IntoDimension>(&self, shape: Sh) -> Expr<'a, T, Sh::Dim> {
        let shape = shape.into_dimension();
        self.viewed("broadcast", |it| it.broadcast(&Layout::new::<T>(shape.slice())?.shape))
    }

    /// Its elements in row-major order, in another shape.
    pub fn reshape<Sh: IntoDimension>(&self, shape: Sh) -> Expr<'a, T, Sh::Dim> {
        self.then("reshape", |node| node.reshaped(shape.into_dimension().slice()))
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
    #[doc(alias = "roll")]
    pub fn shift(&self, axis: Axis, by: isize, border: Border) -> Self {
        self.then("shift", |node| {
            node.shifted(axis, by, Rule::of(border), constant_of::<T>(border)?)
        })
    }

    /// The elements at computed indices, one for each axis: NumPy's `a[rows, columns]`. The indices
    /// broadcast together, to the result's shape. One that is negative or too large takes the border.
    ///
    /// ```
    /// use warpline::{Border, Device};
    ///
    /// let device = Device::best();
    /// let (table, places) = (device.upload_slice(&[10, 20, 30])?, device.upload_slice(&[2, 0, 3, -1])?);
    /// let seen = |border| table.lazy().at([places.lazy()], border).eval()?.to_vec();
    /// assert_eq!(seen(Border::Nearest)?, [30, 10, 30, 10]);
    /// assert_eq!(seen(Border::Wrap)?, [30, 10, 10, 30]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// At evaluation, as for [`shift`](Self::shift), and unless there is an index for each axis.
    #[doc(alias = "gather")]
    pub fn at<I: Integer, E: Dimension>(
        &self,
        indices: impl IntoIterator<Item = Expr<'a, I, E>>,
        border: Border,
    ) -> Expr<'a, T, E> {
        self.then("at", |node| {
            let indices: Vec<_> =
                indices.into_iter().map(|index| index.node).collect::<Result<_>>()?;
            let has_shape = !indices.is_empty() || E::NDIM.unwrap_or(0) == 0;
            ensure!(has_shape, InvalidArgument, "there is no index to give the result its shape");
            node.gathered(indices, Rule::of(border), constant_of::<T>(border)?)
        })
    }

    /// [`at`](Self::at) along one axis, with all of every other: NumPy's `take`.
    pub fn take<I: Integer>(&self, axis: Axis, indices: &Expr<'a, I, Ix1>, border: Border) -> Self {
        self.then("take", |node| {
            let (axis, axes) = (node.layout().expect_axis(axis)?, node.shape().len());
            let index = |at: usize| {
                let line = if at == axis {
                    indices.node.clone()
                } else {
                    Node::indices(node.device(), &node.shape()[at..=at], Some(Axis(0)))
                }?;
                let shape =
                    Axes::from_iter((0..axes).map(|it| if it == at { line.len() } else { 1 }));
                line.reshaped(&shape)
            };
            let indices = (0..axes).map(index).collect::<Result<_>>()?;
            node.gathered(indices, Rule::of(border), constant_of::<T>(border)?)
        })
    }

    /// The same, but for a part that is replaced: JAX's `a.at[part].set(value)`. The value broadcasts
    /// to the part.
    ///
    /// ```
    /// use warpline::{Device, ndarray::s};
    ///
    /// let row = Device::best().upload_slice(&[1, 2, 3, 4])?;
    /// let x = row.lazy() * 10;
    /// let walled = x.with(s![0], x.slice(s![1])).with(s![-1], 0);
    /// assert_eq!(walled.eval()?.to_vec()?, [20, 20, 30, 0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    #[doc(alias = "assign", alias = "set")]
    pub fn with(&self, part: impl SliceArg<D>, value: impl Term<'a, T>) -> Self {
        self.then("with", |node| node.with(&|it| it.slice(part.as_ref()), Argument::of(value)?))
    }

    /// The expressions one after another along an axis, in which alone their shapes may differ.
    pub fn concatenate(axis: Axis, parts: &[Self]) -> Self {
        let parts = parts.iter().map(|part| part.node.clone()).collect::<Result<Vec<_>>>();
        Self::new(parts.and_then(|parts| {
            during("concatenate", || concatenated(axis, parts, Scalar::new(T::zeroed())))
        }))
    }

    /// The expressions along a new axis. They have one shape.
    pub fn stack(axis: Axis, parts: &[Self]) -> Expr<'a, T, D::Larger> {
        Expr::concatenate(axis, &Vec::from_iter(parts.iter().map(|part| part.insert_axis(axis))))
    }
}

fn constant_of<T: Number>(border: Border) -> Result<Argument> {
    ensure!(
        border != Border::Keep,
        InvalidArgument,
        "the border is Keep, which only a window can have"
    );
    let Border::Constant(value) = border else { return Ok(Argument::None) };
    let constant: T = level::<T::Part>("the border's constant", value)?.converted();
    Ok(Argument::Scalar(Scalar::new(constant)))
}

fn concatenated(axis: Axis, parts: Vec<Rc<Node>>, zero: Scalar) -> Result<Rc<Node>> {
    ensure!(!parts.is_empty(), Empty, "there are no expressions to join");
    let (axis, mut shape) = (parts[0].layout().expect_axis(axis)?, parts[0].layout().shape.clone());
    let mut ends = vec![0_usize];
    for (part, number) in parts.iter().zip(0..) {
        shape[axis] = part.shape().get(axis).copied().unwrap_or(0);
        part.layout().expect_shape(format_args!("expression {number}"), &shape)?;
        ends.push(ends[number].saturating_add(shape[axis]));
    }
    shape[axis] = ends[parts.len()];
    let whole = Node::fill(parts[0].device(), &shape, zero)?;
    parts.into_iter().zip(ends.windows(2)).try_fold(whole, |whole, (part, ends)| {
        whole.with(&|it| Ok(it.narrowed(axis, ends[0], ends[1] - ends[0])), Argument::Node(part))
    })
}
