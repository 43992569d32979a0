//! Host arrays lent to a device for one piece of work. The CPU uses them where they are.

use std::marker::PhantomData;

use ndarray::{ArrayRef, Dimension};

use super::storage::{Mut, Ref};
use super::{DeviceArray, View, ViewMut};
use crate::device::Backend;
use crate::layout::Layout;
use crate::{Device, Element, Error, Result};

impl Device {
    /// Gives `work` the values of `host` on this device.
    pub(crate) fn with_input<T: Element, D: Dimension, R, E: From<Error>>(
        &self,
        host: &ArrayRef<T, D>,
        work: impl FnOnce(View<'_, T, D>) -> Result<R, E>,
    ) -> Result<R, E> {
        match self.backend() {
            Backend::Cpu(_) => work(self.in_place(Layout::of_host(host), Ref(PhantomData))?),
            Backend::Cuda(_) => work(self.upload(host)?.view()),
        }
    }

    /// Gives `work` an array on this device that becomes `host`. It must write every element.
    pub(crate) fn with_output<T: Element, D: Dimension, R>(
        &self,
        host: &mut ArrayRef<T, D>,
        work: impl FnOnce(ViewMut<'_, T, D>) -> Result<R>,
    ) -> Result<R> {
        self.with_changes(host, |host| self.unwritten(host.raw_dim()), work)
    }

    /// Gives `work` the values of `host` on this device, and brings back what it makes of them.
    pub(crate) fn with_input_and_output<T: Element, D: Dimension, R>(
        &self,
        host: &mut ArrayRef<T, D>,
        work: impl FnOnce(ViewMut<'_, T, D>) -> Result<R>,
    ) -> Result<R> {
        self.with_changes(host, |host| self.upload(host), work)
    }

    fn with_changes<T: Element, D: Dimension, R>(
        &self,
        host: &mut ArrayRef<T, D>,
        make: impl FnOnce(&ArrayRef<T, D>) -> Result<DeviceArray<T, D>>,
        work: impl FnOnce(ViewMut<'_, T, D>) -> Result<R>,
    ) -> Result<R> {
        if let Backend::Cpu(_) = self.backend() {
            return work(self.in_place(Layout::of_host_mut(host), Mut(PhantomData))?);
        }
        let mut array = make(host)?;
        let value = work(array.view_mut())?;
        array.copy_to_host(host)?;
        Ok(value)
    }

    /// This is the CPU, and the view must not outlive the borrow that the layout came from.
    fn in_place<T, D, S>(&self, layout: Layout, storage: S) -> Result<DeviceArray<T, D, S>> {
        // A broadcast array can be larger than any that could be stored.
        Layout::new::<T>(&layout.shape)?;
        Ok(DeviceArray { layout, device: self.clone(), storage, marker: PhantomData })
    }
}
