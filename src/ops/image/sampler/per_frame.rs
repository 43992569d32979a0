//! A parameter with a value for each frame.

use ndarray::{ArrayD, ArrayRef, Dimension};

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::layout::{self, Layout, Scratch};
use crate::{Device, DeviceArray, Float, Storage};

/// Its first axis is that of the frames.
#[derive(Clone, Debug)]
pub(in crate::ops::image) enum PerFrame {
    Host(ArrayD<f64>),
    /// The operation that holds this has the array's borrow in its type.
    Device(Device, Layout, DType),
}

impl PerFrame {
    pub fn of_host(values: &ArrayRef<f64, impl Dimension>) -> Self {
        Self::Host(values.to_owned().into_dyn())
    }

    pub fn of_device<A: Float>(values: &DeviceArray<A, impl Dimension, impl Storage>) -> Self {
        Self::Device(values.device().clone(), values.layout().clone(), DType::of::<A>())
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Host(values) => values.shape(),
            Self::Device(_, layout, _) => &layout.shape,
        }
    }

    /// The values on this device, and their type. Those of the host are checked, and uploaded.
    pub(super) fn on(&self, device: &Device, name: &str) -> Result<(Scratch, DType)> {
        match self {
            Self::Device(home, layout, dtype) => {
                device.expect_same(format_args!("the array of {name}"), home)?;
                Ok((Scratch::for_output(device, layout, true)?, *dtype))
            }
            Self::Host(values) => {
                for (index, value) in values.iter().enumerate() {
                    ensure!(
                        value.is_finite(),
                        InvalidArgument,
                        "the {name} have {value} for frame {}, but must be finite",
                        index / (values.len() / values.shape()[0])
                    );
                }
                let scratch = Scratch::new(device, size_of::<f64>(), values.shape())?;
                // SAFETY: the scratch is new, and has the shape of the values, which are borrowed.
                unsafe { layout::upload(device, &scratch.layout, &Layout::of_host(values)) }?;
                Ok((scratch, DType::F64))
            }
        }
    }
}
