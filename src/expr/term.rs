//! What an expression's arithmetic takes.

use ndarray::{Dimension, Ix0};

use super::{Argument, Expr};
use crate::dtype::Scalar;
use crate::{DeviceArray, Number, Result, Storage, View};

/// An operand of an [`Expr`]: a scalar `T`, another expression by value or by reference, a reference
/// to an array, or a view. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an operand of an expression of `{T}`s",
    note = "element types must match, so convert with `cast`, or multiply complex by real with `scale`",
    note = "pass an array by reference"
)]
pub trait Term<'a, T>: sealed::Term<T> {
    /// Its dimension; `Ix0` for a scalar.
    type Dim: Dimension;
}

mod sealed {
    pub(crate) trait Term<T> {
        fn into_argument(self) -> super::Result<super::Argument>;
    }
}

impl Argument {
    pub fn of<'a, T>(term: impl Term<'a, T>) -> Result<Self> {
        term.into_argument()
    }
}

macro_rules! terms {
    ($(impl[$($generics:tt)*] $type:ty, of $dim:ty: |$it:ident| $argument:expr;)*) => {$(
        impl<'a, T: Number, $($generics)*> Term<'a, T> for $type {
            type Dim = $dim;
        }

        impl<'a, T: Number, $($generics)*> sealed::Term<T> for $type {
            fn into_argument(self) -> Result<Argument> {
                let $it = self;
                $argument
            }
        }
    )*};
}

terms! {
    impl[] T, of Ix0: |value| Ok(Argument::Scalar(Scalar::new(value)));
    impl[D: Dimension] Expr<'a, T, D>, of D: |it| it.node.map(Argument::Node);
    impl[D: Dimension] &Expr<'a, T, D>, of D: |it| it.node.clone().map(Argument::Node);
    impl[D: Dimension, S: Storage] &'a DeviceArray<T, D, S>, of D: |array| array.lazy().into_argument();
    impl[D: Dimension] View<'a, T, D>, of D: |view| view.into_lazy().into_argument();
}
