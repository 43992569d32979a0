//! Host arrays as arguments, copied to the card and back around one call.

use std::marker::PhantomData;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::signature::{Operands, Passed, sealed};
use super::{Arg, CType, In, Out, ReadOnly, Whole};
use crate::layout::{self, Layout, Scratch};
use crate::{Device, Result};

/// A host array that a kernel reads, from [`host_in`].
#[derive(Debug)]
pub struct HostIn<'a, T>(HostArray, PhantomData<&'a [T]>);

/// A host array that a kernel writes, from [`host_out`] or [`host_in_out`].
#[derive(Debug)]
pub struct HostOut<'a, T>(HostArray, PhantomData<&'a mut [T]>);

/// It is borrowed for as long as this exists, and exclusively if it is downloaded.
#[derive(Debug)]
pub(crate) struct HostArray {
    layout: Layout,
    is_uploaded: bool,
    is_downloaded: bool,
}

/// Passes an ndarray, a `Vec` or a slice for a parameter that is only read: PyCUDA's `In`.
///
/// The kernel sees a row-major copy, whatever the array's own order.
///
/// ```no_run
/// use warpline::kernel::{Launch, Module, Out, ReadOnly, host_in, host_out};
///
/// let device = warpline::Device::cuda(0)?;
/// let code = "__global__ void twice(float* y, float* x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }";
/// let twice = Module::compile(&device, code)?.kernel::<(Out<f32>, ReadOnly<f32>)>("twice")?;
/// let (x, mut y) = (vec![1.0, 2.0], vec![0.0; 2]);
/// // SAFETY: each thread has one element, and none writes to `x`.
/// unsafe { twice.launch(&device, &Launch::new(1, 2), (host_out(&mut y), host_in(&x))) }?;
/// assert_eq!(y, [2.0, 4.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
pub fn host_in<'a, T: CType, D: Dimension>(array: impl Into<ArrayView<'a, T, D>>) -> HostIn<'a, T> {
    let layout = Layout::of_host(&array.into());
    HostIn(HostArray { layout, is_uploaded: true, is_downloaded: false }, PhantomData)
}

/// Passes a host array for an [`Out`] that starts as zeros: PyCUDA's `Out`. The call waits for the
/// kernel, and then fills the array.
pub fn host_out<'a, T: CType, D: Dimension>(
    array: impl Into<ArrayViewMut<'a, T, D>>,
) -> HostOut<'a, T> {
    HostOut(HostArray { is_uploaded: false, ..host_in_out(array).0 }, PhantomData)
}

/// Like [`host_out`], but the kernel starts from the array's values: PyCUDA's `InOut`.
pub fn host_in_out<'a, T: CType, D: Dimension>(
    array: impl Into<ArrayViewMut<'a, T, D>>,
) -> HostOut<'a, T> {
    let layout = Layout::of_host_mut(&mut array.into());
    HostOut(HostArray { layout, is_uploaded: true, is_downloaded: true }, PhantomData)
}

macro_rules! host_arguments {
    ($($parameter:ident takes $argument:ident;)*) => {$(
        impl<T: CType> Arg<$parameter<T>> for $argument<'_, T> {}

        impl<T: CType> sealed::Arg<$parameter<T>> for $argument<'_, T> {
            fn operand(&self) -> Passed<'_> {
                Passed::Host(&self.0)
            }
        }
    )*};
}

host_arguments! {
    In takes HostIn;
    ReadOnly takes HostIn;
    Whole takes HostIn;
    Out takes HostOut;
}

impl HostArray {
    fn copy_on(&self, device: &Device) -> Result<Scratch> {
        let Layout { element_size, shape, .. } = &self.layout;
        let copy = Scratch::new(device, *element_size, shape)?;
        // SAFETY: the copy is new, and has the shape and the element of an array that is borrowed.
        unsafe {
            match self.is_uploaded {
                true => layout::upload(device, &copy.layout, &self.layout),
                false => layout::fill(device, &copy.layout, &vec![0; *element_size]),
            }
        }?;
        Ok(copy)
    }
}

/// Gives `work` the operands, with a copy on `device` in place of each host array.
pub(super) fn with_device_copies<R>(
    operands: &Operands<'_>,
    device: &Device,
    work: impl FnOnce(&Operands<'_>) -> Result<R>,
) -> Result<R> {
    let mut copies = Vec::new();
    for (index, operand) in operands.iter().enumerate() {
        if let Passed::Host(array) = operand {
            copies.push((index, array, array.copy_on(device)?));
        }
    }
    if copies.is_empty() {
        return work(operands);
    }
    let mut on_device = Operands::from_slice(operands);
    for (index, _, copy) in &copies {
        on_device[*index] = Passed::Array(&copy.layout, device);
    }
    let result = work(&on_device)?;
    for (_, array, copy) in copies.iter().filter(|(_, array, _)| array.is_downloaded) {
        // SAFETY: the two have one shape and element, and the host array is borrowed exclusively.
        unsafe { layout::download(device, &array.layout, &copy.layout) }?;
    }
    Ok(result)
}
