//! The three forms of a formula on arrays: into a new array, into the caller's, and in place.

use ndarray::Dimension;

use crate::compute::{Formula, Input};
use crate::error::{Result, during};
use crate::layout::{Axes, Layout, common_shape, dimension};
use crate::{Device, DeviceArray, Element, StorageMut};

// Each of these takes inputs and an output of the formula's own types, on the word of its caller in
// this folder. `device` is that of the first array.
impl Formula {
    pub(super) fn new_array<O: Element, D: Dimension>(
        &'static self,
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

    pub(super) fn write_to<O: Element, D: Dimension>(
        &'static self,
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

    /// One input is the output, and is borrowed exclusively.
    pub(super) fn update(
        &'static self,
        device: &Device,
        out: &Layout,
        inputs: &[Input<'_>],
    ) -> Result<()> {
        during(self.name, || {
            result_shape(device, inputs)?;
            // SAFETY: as above, and that input is exactly the output.
            unsafe { self.apply(device, out, inputs) }
        })
    }

    /// Fills an array by a formula of its row-major indices and of these pairs of words.
    pub(super) fn generate<O: Element>(
        &'static self,
        pairs: &[[u64; 2]],
        out: &mut DeviceArray<O, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        let (device, indices) = (out.device(), Layout::of_indices(out.shape(), None));
        let scalars = pairs.iter().map(|&pair| Input::Scalar(crate::dtype::Scalar::pair(pair)));
        let inputs = Vec::from_iter([Input::Array(device, &indices)].into_iter().chain(scalars));
        // SAFETY: the output is borrowed exclusively, and indices are not read from memory.
        unsafe { self.apply(device, out.layout(), &inputs) }
    }
}

/// Also checks that every array is on `device`.
fn result_shape(device: &Device, inputs: &[Input<'_>]) -> Result<Axes<usize>> {
    let mut shape = Axes::new();
    for input in inputs {
        if let Input::Array(its_device, layout) = input {
            device.expect_same("an operand", its_device)?;
            if shape != layout.shape {
                shape = common_shape(&shape, &layout.shape)?;
            }
        }
    }
    Ok(shape)
}
