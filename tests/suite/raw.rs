use cudarc::driver::{CudaContext, DevicePtrMut, sys};
use ndarray::s;
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![
    a_raw_view_shares_the_memory,
    a_bad_address_is_refused,
    a_lent_array_can_bypass_the_pool,
    cudarc_shares_a_gpus_handles,
    strided_views_match_slices,
    bad_strides_are_refused,
    a_foreign_stream_is_ordered_both_ways
];

fn a_raw_view_shares_the_memory(device: &Device) -> Result<()> {
    let array = device.upload_slice(&[1_i32, 2, 3, 4, 5])?;
    let tail = array.slice(s![1..])?.raw_address();
    assert_eq!(tail, array.raw_address() + 4);
    // SAFETY: four elements follow, and the array is not used meanwhile.
    unsafe { device.view_raw_mut(tail, (2, 2)) }?.slice_mut(s![.., 0])?.fill(0)?;
    assert_eq!(array.to_vec()?, [1, 0, 3, 0, 5]);
    Ok(())
}

fn a_lent_array_can_bypass_the_pool(device: &Device) -> Result<()> {
    device.zeros::<u8, _>(4096)?.free_on_drop();
    assert_eq!((device.memory_stats().in_use(), device.memory_stats().cached()), (0, 0));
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

fn strided_views_match_slices(device: &Device) -> Result<()> {
    let mut host = ndarray::Array2::from_shape_fn((5, 7), |(y, x)| (10 * y + x) as i32);
    let array = device.upload(&host)?;
    for part in [s![.., ..], s![1..;2, ..;-3], s![..;-1, 2..3], s![2..2, ..]] {
        let theirs = array.slice(part)?.reversed_axes();
        let (address, dim, strides) = (theirs.raw_address(), theirs.dim(), theirs.strides());
        // SAFETY: it is a part of the array, which is not used meanwhile.
        let mut ours = unsafe { device.view_raw_strided_mut::<i32, _>(address, dim, strides) }?;
        assert_eq!(ours.to_host()?, host.slice(part).t());
        ours.copy_from(&(&ours + 1)?)?;
        host.slice_mut(part).mapv_inplace(|value| value + 1);
        assert_eq!(array.to_host()?, host);
    }
    // SAFETY: it repeats the array's first two elements. The first axis is never stepped along.
    let repeated = unsafe {
        device.view_raw_strided::<i32, _>(array.raw_address(), (1, 2, 2), &[isize::MIN, 0, 1])
    }?;
    assert_eq!(repeated.to_vec()?, [host[[0, 0]], host[[0, 1]]].repeat(2));
    Ok(())
}

fn bad_strides_are_refused(device: &Device) -> Result<()> {
    // SAFETY: no view comes of these.
    let view = |strides| unsafe { device.view_raw_strided_mut::<u16, _>(64, (2, 3), strides) };
    assert_error(view(&[1]), ErrorKind::ShapeMismatch, &["[2, 3]", "[1]"]);
    assert_error(view(&[isize::MAX, 1]), ErrorKind::InvalidArgument, &["addressed"]);
    for strides in [&[0, 1], &[2, 1], &[-1, 1]] {
        assert_error(view(strides), ErrorKind::InvalidArgument, &["repeat"]);
    }
    Ok(())
}

fn a_foreign_stream_is_ordered_both_ways(device: &Device) -> Result<()> {
    let (ours, theirs) = (device.new_stream()?, device.new_stream()?);
    let Some(stream) = theirs.raw_stream() else {
        // SAFETY: the handle is the default stream's.
        let outcome = unsafe { ours.wait_for_raw_stream(std::ptr::null_mut()) };
        assert_error(outcome, ErrorKind::Unsupported, &["CPU"]);
        return Ok(());
    };
    let array = theirs.full(100_000, 3_i32)?;
    // SAFETY: their stream and array are alive, and the fences keep the two queues' uses apart.
    unsafe {
        let mut view = ours.view_raw_mut::<i32, _>(array.raw_address(), array.len())?;
        ours.wait_for_raw_stream(stream)?;
        assert_eq!(view.min_max()?, (3, 3));
        view.fill(4)?;
        ours.hold_raw_stream(stream)?;
    }
    assert_eq!(array.min_max()?, (4, 4));
    Ok(())
}
