use cudarc::driver::{CudaContext, DevicePtrMut, sys};
use ndarray::s;
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![a_raw_view_shares_the_memory, a_bad_address_is_refused, cudarc_shares_a_gpus_handles];

fn a_raw_view_shares_the_memory(device: &Device) -> Result<()> {
    let array = device.upload_slice(&[1_i32, 2, 3, 4, 5])?;
    let tail = array.slice(s![1..])?.raw_address();
    assert_eq!(tail, array.raw_address() + 4);
    // SAFETY: four elements follow, and the array is not used meanwhile.
    unsafe { device.view_raw_mut(tail, (2, 2)) }?.slice_mut(s![.., 0])?.fill(0)?;
    assert_eq!(array.to_vec()?, [1, 0, 3, 0, 5]);
    Ok(())
}

fn a_bad_address_is_refused(device: &Device) -> Result<()> {
    // SAFETY: no view of any element comes of these.
    unsafe {
        assert_error(device.view_raw::<u8, _>(0, 1), ErrorKind::InvalidArgument, &["null"]);
        assert_error(device.view_raw::<f64, _>(4, 1), ErrorKind::InvalidArgument, &["0x4", "8"]);
        assert_error(device.view_raw::<f64, _>(8, usize::MAX), ErrorKind::OutOfMemory, &["bytes"]);
        assert_eq!(device.view_raw::<u8, _>(0, 0)?.to_vec()?, []);
    }
    Ok(())
}

fn cudarc_shares_a_gpus_handles(device: &Device) -> Result<()> {
    let (Some(ordinal), Some(our_stream)) = (device.info().ordinal(), device.raw_stream()) else {
        assert_eq!((device.raw_context(), device.raw_stream()), (None, None));
        return Ok(());
    };
    let context = CudaContext::new(ordinal)?;
    assert_eq!(device.raw_context(), Some(context.cu_ctx().cast()));

    let stream = context.new_stream()?;
    let mut theirs = stream.clone_htod(&[4_i32, -2, 9])?;
    stream.synchronize()?;
    let address = theirs.device_ptr_mut(&stream).0;
    // SAFETY: cudarc's slice has three elements, and is idle until our queue has been waited for.
    let mut view = unsafe { device.view_raw_mut::<i32, _>(address, 3) }?;
    assert_eq!(view.min_max()?, (-2, 9));
    view.fill(6)?;
    device.synchronize()?;
    assert_eq!(stream.clone_dtoh(&theirs)?, [6; 3]);

    let ours = device.zeros::<u32, _>(3)?;
    // SAFETY: the array has two elements and more, and this is its own stream.
    unsafe { sys::cuMemsetD32Async(ours.raw_address(), 7, 2, our_stream.cast()) }.result()?;
    assert_eq!(ours.to_vec()?, [7, 7, 0]);
    Ok(())
}
