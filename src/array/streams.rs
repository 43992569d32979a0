//! Arrays that another queue of their processor reads where they are.

use std::marker::PhantomData;

use ndarray::Dimension;

use super::storage::{Ref, Storage};
use super::{DeviceArray, View};
use crate::error::{Result, during, ensure};
use crate::{Device, Element};

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// Gives `work` a view of this array on another [stream](Device::new_stream) of its processor,
    /// with no copy and no wait on the host.
    ///
    /// What `work` enqueues there follows the work already in this array's queue, and comes before
    /// that queue's later work. So for several streams to read it at once, nest the calls.
    ///
    /// ```
    /// let device = warpline::Device::best();
    /// let (weights, stream) = (device.full(4, 0.5_f32)?, device.new_stream()?);
    /// let batch = stream.full(4, 3.0)?;
    /// let weighted = weights.read_on(&stream, |weights| &weights * &batch)?;
    /// assert_eq!(weighted.sum()?, 6.0);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `stream` is of another processor, and whatever `work` gives.
    pub fn read_on<R>(
        &self,
        stream: &Device,
        work: impl FnOnce(View<'_, T, D>) -> Result<R>,
    ) -> Result<R> {
        let owner = &self.device;
        if owner == stream {
            return work(self.view());
        }
        during("read_on", || {
            ensure!(
                owner.raw_context() == stream.raw_context(),
                DeviceMismatch,
                "the array is on {owner}, which {stream} cannot read; move it with to_device"
            );
            stream.wait_for(&owner.record_event()?)
        })?;
        let _loan = Loan { owner, reader: stream };
        let (layout, device) = (self.layout.clone(), stream.clone());
        work(DeviceArray { layout, device, storage: Ref(PhantomData), marker: PhantomData })
    }
}

/// Once it ends, even by a panic, the owner may overwrite or free the array.
struct Loan<'a> {
    owner: &'a Device,
    reader: &'a Device,
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        if self.reader.record_event().and_then(|end| self.owner.wait_for(&end)).is_err() {
            // This only fails once the context is lost, and the reader's work with it.
            let _ = self.reader.synchronize();
        }
    }
}
