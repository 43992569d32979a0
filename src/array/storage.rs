//! Who owns the elements of a [`DeviceArray`](crate::DeviceArray).
//!
//! To take arrays and views alike, write `&DeviceArray<T, D, impl Storage>`, or
//! `&mut DeviceArray<T, D, impl StorageMut>`.

use std::fmt;
use std::marker::PhantomData;

use crate::pool::Lease;

/// Storage that can be read: [`Owned`], [`Ref`], [`Mut`] or [`Cow`]. Sealed.
pub trait Storage: Send + Sync + sealed::Storage {}

/// Storage that can be written: [`Owned`] or [`Mut`]. Sealed.
#[diagnostic::on_unimplemented(
    message = "this view is read-only",
    note = "make it with `view_mut` or `slice_mut`"
)]
pub trait StorageMut: Storage {}

/// The array owns its elements, and gives them back to the device's pool when it is dropped.
pub struct Owned {
    pub(super) lease: Lease,
}

/// The storage of a [`View`](crate::View).
#[derive(Clone, Debug)]
pub struct Ref<'a>(pub(super) PhantomData<&'a ()>);

/// The storage of a [`ViewMut`](crate::ViewMut).
#[derive(Debug)]
pub struct Mut<'a>(pub(super) PhantomData<&'a mut ()>);

/// The read-only storage that [`reshape`](crate::DeviceArray::reshape) gives: a borrow or a copy.
#[derive(Debug)]
pub struct Cow<'a> {
    pub(super) _copy: Option<Owned>,
    pub(super) _borrow: PhantomData<&'a ()>,
}

impl fmt::Debug for Owned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Owned")
    }
}

mod sealed {
    pub trait Storage {}
}

impl sealed::Storage for Owned {}
impl sealed::Storage for Ref<'_> {}
impl sealed::Storage for Mut<'_> {}
impl sealed::Storage for Cow<'_> {}
impl Storage for Cow<'_> {}
impl Storage for Owned {}
impl Storage for Ref<'_> {}
impl Storage for Mut<'_> {}
impl StorageMut for Owned {}
impl StorageMut for Mut<'_> {}
