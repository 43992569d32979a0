//! Arithmetic, comparisons, maths functions and casts: formulas applied element by element.

mod cpu;
mod cuda;
pub(crate) mod formulas;
mod methods;
mod operand;
mod operators;

use ndarray::Dimension;

use self::formulas::Formula;
pub(crate) use self::operand::Input;
pub use self::operand::{Broadcast, Operand};
use crate::device::Backend;
use crate::error::{Result, during};
use crate::layout::{Axes, Layout, common_shape, dimension, in_memory_order};
use crate::{Device, DeviceArray, Element, StorageMut};

// Each of these takes inputs and an output of the formula's own types, on the word of its caller in
// this module. `device` is that of the first array.
impl Formula {
    fn new_array<O: Element, D: Dimension>(
        &self,
        device: &Device,
        inputs: &[Input<'_>],
    ) -> Result<DeviceArray<O, D>> {
        during(self.name, || {
            let out = device.unwritten(dimension::<D>(&result_shape(device, inputs)?))?;
            // SAFETY: the inputs are borrowed arrays of this device, and the output is new.
            unsafe { self.apply(device, out.layout(), inputs) }?;
            Ok(out)
        })
    }

    fn write_to<O: Element, D: Dimension>(
        &self,
        device: &Device,
        inputs: &[Input<'_>],
        out: &mut DeviceArray<O, D, impl StorageMut>,
    ) -> Result<()> {
        during(self.name, || {
            out.expect("the output", device, &result_shape(device, inputs)?)?;
            // SAFETY: as above, and the output is borrowed exclusively.
            unsafe { self.apply(device, out.layout(), inputs) }
        })
    }

    /// The first input is the output, and is borrowed exclusively.
    fn update(&self, device: &Device, out: &Layout, inputs: &[Input<'_>]) -> Result<()> {
        during(self.name, || {
            result_shape(device, inputs)?;
            // SAFETY: as above, and the first input is exactly the output.
            unsafe { self.apply(device, out, inputs) }
        })
    }

    /// # Errors
    /// If an input does not broadcast to the output. That is then not written.
    ///
    /// # Safety
    /// All are on `device` and have the formula's types. `out` may be written, and each input
    /// either is `out` or does not overlap it.
    pub(crate) unsafe fn apply(
        &self,
        device: &Device,
        out: &Layout,
        inputs: &[Input<'_>],
    ) -> Result<()> {
        let operand = |index| inputs.get(index).unwrap_or(&Input::NONE).layout_like(out);
        let mut arrays = [out.clone(), operand(0)?, operand(1)?, operand(2)?];
        if !out.is_contiguous() {
            arrays = in_memory_order(arrays.each_ref());
        }
        // SAFETY: the arrays now have one shape, and the caller vouches for the rest.
        unsafe {
            match device.backend() {
                _ if out.len() == 0 => {}
                Backend::Cpu(_) => cpu::run(self, &arrays[..=inputs.len()]),
                Backend::Cuda(stream) => cuda::run(stream, self, &arrays, inputs)?,
            }
        }
        Ok(())
    }
}

/// Also checks that every array is on `device`.
fn result_shape(device: &Device, inputs: &[Input<'_>]) -> Result<Axes<usize>> {
    let mut shape = Axes::new();
    for input in inputs {
        if let Input::Array(its_device, layout) = input {
            device.expect_same("an operand", its_device)?;
            shape = common_shape(&shape, &layout.shape)?;
        }
    }
    Ok(shape)
}
