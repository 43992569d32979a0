//! Several expressions at once: into new arrays, or in place of arrays that they read.

use std::rc::Rc;

use ndarray::Dimension;

use super::Expr;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, dimension};
use crate::plan::{Evaluation, Node};
use crate::{Device, DeviceArray, Number, StorageMut};

/// An [`Expr`], or an array, a `Vec` or a tuple of them, which may differ in type and shape. Sealed.
pub trait Exprs: sealed::Exprs<Self::Arrays> {
    /// The same, with an array for each expression.
    type Arrays;
}

/// An exclusive reference to an array, or an array, a `Vec` or a tuple of those. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not arrays that can be replaced",
    note = "pass `&mut a`, `[&mut a, &mut b]` or `(&mut a, &mut b)`"
)]
pub trait State: sealed::State<Self::Exprs> {
    /// The same, with an expression for each array.
    type Exprs: Exprs;
}

pub(super) type Erased<'a> = (&'a Device, &'a Layout);

type Leaf<'a> = &'a mut dyn FnMut(Erased<'_>, DType) -> Rc<Node>;

pub(super) mod sealed {
    use super::{Erased, Evaluation, Leaf, Node, Rc, Result};

    pub(crate) trait Exprs<Arrays> {
        fn nodes(&self, nodes: &mut Vec<Rc<Node>>) -> Result<()>;

        /// New arrays, which are written only once the evaluation has run.
        fn allocate(&self, evaluation: &mut Evaluation) -> Result<Arrays>;
    }

    pub(crate) trait State<Exprs> {
        /// `leaf` gives the node that stands for an array.
        fn exprs(&self, leaf: Leaf<'_>) -> Exprs;
        fn arrays<'a>(&'a self, arrays: &mut Vec<Erased<'a>>);
    }
}

/// Evaluates several expressions into new arrays. They share their reads and their common parts.
///
/// ```
/// use warpline::{Device, eval_all, ndarray::{Axis, array}};
///
/// let grid = Device::best().upload(&array![[1.0_f32, 3.0], [2.0, 6.0]])?;
/// let sums = grid.lazy().sum_along(Axis(1));
/// let (shares, is_large) = eval_all((grid.lazy() / &sums, sums.greater(5.0)))?;
/// assert_eq!((shares.to_vec()?, is_large.to_vec()?), (vec![0.25, 0.75, 0.25, 0.75], vec![0, 1]));
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// If an expression has an error, or they are on different devices.
pub fn eval_all<E: Exprs>(exprs: E) -> Result<E::Arrays> {
    during("eval", || {
        let mut evaluation = Evaluation::default();
        let arrays = exprs.allocate(&mut evaluation)?;
        // SAFETY: each output is new, and has its expression's type.
        unsafe { evaluation.run() }.map(|()| arrays)
    })
}

/// [`update`](DeviceArray::update) for several arrays. Every expression sees the old values of all.
///
/// ```
/// let device = warpline::Device::best();
/// let (mut place, mut speed) = (device.upload_slice(&[1.0_f32, 2.0])?, device.zeros::<f32, _>(2)?);
/// warpline::update_all([&mut place, &mut speed], |[x, v]| [&x + &v, v - x])?;
/// assert_eq!((place.to_vec()?, speed.to_vec()?), (vec![1.0, 2.0], vec![-1.0, -2.0]));
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// As for [`Expr::eval_into`]. Nothing is written then.
pub fn update_all<S: State>(state: S, new: impl FnOnce(S::Exprs) -> S::Exprs) -> Result<()> {
    let old =
        state.exprs(&mut |(device, array), element| Node::array(device, array.clone(), element));
    let (new, mut arrays) = (new(old), Vec::new());
    state.arrays(&mut arrays);
    // SAFETY: the arrays are borrowed exclusively, and the expressions have their types.
    during("update", || unsafe { replace(nodes_for(&new, &arrays)?, &arrays) })
}

/// One for each of the arrays.
pub(super) fn nodes_for(exprs: &impl Exprs, arrays: &[Erased<'_>]) -> Result<Vec<Rc<Node>>> {
    let mut nodes = Vec::with_capacity(arrays.len());
    exprs.nodes(&mut nodes)?;
    let (given, needed) = (nodes.len(), arrays.len());
    ensure!(given == needed, InvalidArgument, "there are {given} expressions for {needed} arrays");
    Ok(nodes)
}

/// # Safety
/// The arrays may be written, and do not overlap. Each has the type of its node.
unsafe fn replace(nodes: Vec<Rc<Node>>, arrays: &[Erased<'_>]) -> Result<()> {
    let mut evaluation = Evaluation::default();
    nodes
        .into_iter()
        .zip(arrays)
        .try_for_each(|(node, &array)| evaluation.push_in_place(node, array))?;
    // SAFETY: the caller's promise is the same.
    unsafe { evaluation.run() }
}

impl<T: Number, D: Dimension> Exprs for Expr<'_, T, D> {
    type Arrays = DeviceArray<T, D>;
}

impl<T: Number, D: Dimension> sealed::Exprs<DeviceArray<T, D>> for Expr<'_, T, D> {
    fn nodes(&self, nodes: &mut Vec<Rc<Node>>) -> Result<()> {
        self.node.clone().map(|node| nodes.push(node))
    }

    fn allocate(&self, evaluation: &mut Evaluation) -> Result<DeviceArray<T, D>> {
        let node = self.node.clone()?;
        let out = node.device().unwritten(dimension::<D>(node.shape()))?;
        evaluation.push(node, out.erased()).map(|()| out)
    }
}

impl<E: Exprs> Exprs for &E {
    type Arrays = E::Arrays;
}

impl<E: Exprs> sealed::Exprs<E::Arrays> for &E {
    fn nodes(&self, nodes: &mut Vec<Rc<Node>>) -> Result<()> {
        E::nodes(self, nodes)
    }

    fn allocate(&self, evaluation: &mut Evaluation) -> Result<E::Arrays> {
        E::allocate(self, evaluation)
    }
}

impl<E: Exprs> Exprs for Vec<E> {
    type Arrays = Vec<E::Arrays>;
}

impl<E: Exprs> sealed::Exprs<Vec<E::Arrays>> for Vec<E> {
    fn nodes(&self, nodes: &mut Vec<Rc<Node>>) -> Result<()> {
        self.iter().try_for_each(|it| it.nodes(nodes))
    }

    fn allocate(&self, evaluation: &mut Evaluation) -> Result<Vec<E::Arrays>> {
        self.iter().map(|it| it.allocate(evaluation)).collect()
    }
}

impl<E: Exprs, const N: usize> Exprs for [E; N] {
    type Arrays = [E::Arrays; N];
}

impl<E: Exprs, const N: usize> sealed::Exprs<[E::Arrays; N]> for [E; N] {
    fn nodes(&self, nodes: &mut Vec<Rc<Node>>) -> Result<()> {
        self.iter().try_for_each(|it| it.nodes(nodes))
    }

    fn allocate(&self, evaluation: &mut Evaluation) -> Result<[E::Arrays; N]> {
        let arrays = Vec::from_iter(self).allocate(evaluation)?;
        Ok(arrays.try_into().unwrap_or_else(|_| unreachable!("there is one for each")))
    }
}

impl<'a, T: Number, D: Dimension, S: StorageMut> State for &'a mut DeviceArray<T, D, S> {
    type Exprs = Expr<'a, T, D>;
}

impl<'a, T: Number, D: Dimension, S: StorageMut> sealed::State<Expr<'a, T, D>>
    for &'a mut DeviceArray<T, D, S>
{
    fn exprs(&self, leaf: Leaf<'_>) -> Expr<'a, T, D> {
        Expr::new(Ok(leaf(self.erased(), T::DTYPE)))
    }

    fn arrays<'s>(&'s self, arrays: &mut Vec<Erased<'s>>) {
        arrays.push(self.erased());
    }
}

impl<S: State> State for Vec<S> {
    type Exprs = Vec<S::Exprs>;
}

impl<S: State> sealed::State<Vec<S::Exprs>> for Vec<S> {
    fn exprs(&self, leaf: Leaf<'_>) -> Vec<S::Exprs> {
        self.iter().map(|it| it.exprs(leaf)).collect()
    }

    fn arrays<'a>(&'a self, arrays: &mut Vec<Erased<'a>>) {
        self.iter().for_each(|it| it.arrays(arrays));
    }
}

impl<S: State, const N: usize> State for [S; N] {
    type Exprs = [S::Exprs; N];
}

impl<S: State, const N: usize> sealed::State<[S::Exprs; N]> for [S; N] {
    fn exprs(&self, leaf: Leaf<'_>) -> [S::Exprs; N] {
        self.each_ref().map(|it| it.exprs(leaf))
    }

    fn arrays<'a>(&'a self, arrays: &mut Vec<Erased<'a>>) {
        self.iter().for_each(|it| it.arrays(arrays));
    }
}

macro_rules! tuples {
    ($(($($type:ident $at:tt),*))*) => {$(
        impl<$($type: Exprs),*> Exprs for ($($type,)*) {
            type Arrays = ($($type::Arrays,)*);
        }

        impl<$($type: Exprs),*> sealed::Exprs<($($type::Arrays,)*)> for ($($type,)*) {
            fn nodes(&self, nodes: &mut Vec<Rc<Node>>) -> Result<()> {
                $(self.$at.nodes(nodes)?;)*
                Ok(())
            }

            fn allocate(&self, evaluation: &mut Evaluation) -> Result<($($type::Arrays,)*)> {
                Ok(($(self.$at.allocate(evaluation)?,)*))
            }
        }

        impl<$($type: State),*> State for ($($type,)*) {
            type Exprs = ($($type::Exprs,)*);
        }

        impl<$($type: State),*> sealed::State<($($type::Exprs,)*)> for ($($type,)*) {
            fn exprs(&self, leaf: Leaf<'_>) -> ($($type::Exprs,)*) {
                ($(self.$at.exprs(leaf),)*)
            }

            fn arrays<'a>(&'a self, arrays: &mut Vec<Erased<'a>>) {
                $(self.$at.arrays(arrays);)*
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));
