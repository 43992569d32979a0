//! Arrays that last for one call.

use super::{Layout, copy, copy_across};
use crate::pool::Lease;
use crate::{Device, Result};

/// A layout, and the memory behind it if that is its own.
pub(crate) struct Scratch {
    pub layout: Layout,
    _lease: Option<Lease>,
}

/// Takes the CPU, the inputs and the outputs.
type OnHost<'a, R> = dyn Fn(&Device, &[Layout], &[Layout]) -> Result<R> + 'a;

impl Scratch {
    /// Row-major, and holding whatever its memory last did.
    pub fn new(device: &Device, element_size: usize, shape: &[usize]) -> Result<Self> {
        let lease = device.lease(Layout::new::<u8>(&[shape, &[element_size]].concat())?.bytes())?;
        let layout = Layout::row_major(lease.address(), element_size, shape);
        Ok(Self { layout, _lease: Some(lease) })
    }

    /// `array` itself if it `fits`, and else room for a row-major one like it.
    pub fn for_output(device: &Device, array: &Layout, fits: bool) -> Result<Self> {
        if fits {
            return Ok(Self { layout: array.clone(), _lease: None });
        }
        Self::new(device, array.element_size, &array.shape)
    }

    /// `array` itself if it `fits`, and else a row-major copy.
    ///
    /// # Safety
    /// `array` is readable on `device`.
    pub unsafe fn for_input(device: &Device, array: &Layout, fits: bool) -> Result<Self> {
        let scratch = Self::for_output(device, array, fits)?;
        if !fits {
            // SAFETY: the caller vouches for the array, and the scratch is new and has its shape.
            unsafe { copy(device, &scratch.layout, array) }?;
        }
        Ok(scratch)
    }

    /// Has `work` turn row-major copies of the inputs, on the CPU, into the outputs.
    ///
    /// # Safety
    /// The arrays are on `device`, and the outputs may be written.
    pub unsafe fn through_host<R>(
        device: &Device,
        inputs: &[&Layout],
        outs: &[Layout],
        work: &OnHost<'_, R>,
    ) -> Result<R> {
        let host = Device::cpu();
        let room = inputs.iter().copied().chain(outs).map(|it| Self::for_output(&host, it, false));
        let room = room.collect::<Result<Vec<_>>>()?;
        let copies = Vec::from_iter(room.iter().map(|it| it.layout.clone()));
        let (copies, results) = copies.split_at(inputs.len());
        // SAFETY: the caller vouches for the arrays, and the copies are new and have their shapes.
        unsafe {
            copies
                .iter()
                .zip(inputs)
                .try_for_each(|(to, from)| copy_across((&host, to), (device, from)))?;
            let outcome = work(&host, copies, results)?;
            outs.iter()
                .zip(results)
                .try_for_each(|(to, from)| copy_across((device, to), (&host, from)))?;
            Ok(outcome)
        }
    }

    /// Copies it to `array`, unless it is that array.
    ///
    /// # Safety
    /// `array` has this shape and may be written, and both are on `device`.
    pub unsafe fn deliver(&self, device: &Device, array: &Layout) -> Result<()> {
        if self.layout.start == array.start {
            return Ok(());
        }
        // SAFETY: the caller vouches for the array, which scratch does not overlap.
        unsafe { copy(device, array, &self.layout) }
    }
}
