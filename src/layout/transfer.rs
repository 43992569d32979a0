//! Copies between the host and a device, and between devices.

use std::slice;

use super::{Layout, cpu, cuda};
use crate::device::{Backend, Device};
use crate::{Result, host};

/// Returns once `from` has been read.
///
/// # Safety
/// `to` is writable memory of `device`, and `from` readable host memory of its shape and element.
pub(crate) unsafe fn upload(device: &Device, to: &Layout, from: &Layout) -> Result<()> {
    let bytes = to.bytes();
    // SAFETY: the caller vouches for both sides, and each scratch is a packed copy of one.
    unsafe {
        match device.backend() {
            _ if bytes == 0 => {}
            Backend::Cpu(_) => cpu::copy(to, from),
            Backend::Cuda(stream) if !to.is_contiguous() => {
                let scratch = stream.lease(bytes)?;
                let packed = to.packed_at(scratch.address());
                upload(device, &packed, from)?;
                cuda::copy(stream, to, &packed)?;
            }
            Backend::Cuda(stream) if !from.is_contiguous() => {
                let mut packed = host::zeroed_vec::<u8>(bytes)?;
                cpu::copy(&from.packed_at(host::address_of(packed.as_mut_ptr())), from);
                stream.write(to.start, &packed)?;
            }
            Backend::Cuda(stream) => {
                stream
                    .write(to.start, slice::from_raw_parts(host::pointer_to(from.start), bytes))?;
            }
        }
    }
    Ok(())
}

/// Returns once `to` has been written.
///
/// # Safety
/// `from` is memory of `device`, and `to` writable host memory of its shape and element.
pub(crate) unsafe fn download(device: &Device, to: &Layout, from: &Layout) -> Result<()> {
    let bytes = to.bytes();
    // SAFETY: as in `upload`.
    unsafe {
        match device.backend() {
            _ if bytes == 0 => {}
            Backend::Cpu(_) => cpu::copy(to, from),
            Backend::Cuda(stream) if !from.is_contiguous() => {
                let scratch = stream.lease(bytes)?;
                let packed = from.packed_at(scratch.address());
                cuda::copy(stream, &packed, from)?;
                download(device, to, &packed)?;
            }
            Backend::Cuda(stream) if !to.is_contiguous() => {
                let mut packed = host::zeroed_vec::<u8>(bytes)?;
                stream.read(&mut packed, from.start)?;
                cpu::copy(to, &to.packed_at(host::address_of(packed.as_ptr())));
            }
            Backend::Cuda(stream) => {
                stream.read(
                    slice::from_raw_parts_mut(host::pointer_to(to.start), bytes),
                    from.start,
                )?;
            }
        }
    }
    Ok(())
}

/// Copies between any two devices, after the work in both queues and before their later work.
///
/// # Safety
/// Each layout is memory of its device, they have one shape and element and do not overlap, and
/// `to` may be written.
pub(crate) unsafe fn copy_across(
    (to_device, to): (&Device, &Layout),
    (from_device, from): (&Device, &Layout),
) -> Result<()> {
    // SAFETY: the caller vouches for both sides. Queues of one card share an address space.
    unsafe {
        match (to_device.backend(), from_device.backend()) {
            (_, Backend::Cpu(_)) => upload(to_device, to, from),
            (Backend::Cpu(_), _) => download(from_device, to, from),
            (Backend::Cuda(stream), _) if to_device == from_device => cuda::copy(stream, to, from),
            (Backend::Cuda(stream), Backend::Cuda(other))
                if std::ptr::eq(stream.gpu, other.gpu) =>
            {
                to_device.wait_for(&from_device.record_event()?)?;
                let outcome = cuda::copy(stream, to, from);
                // The source may be overwritten or freed as soon as this returns.
                from_device.wait_for(&to_device.record_event()?)?;
                outcome
            }
            (Backend::Cuda(_), Backend::Cuda(_)) => {
                let mut relay = host::zeroed_vec::<u8>(to.bytes())?;
                let on_host = to.packed_at(host::address_of(relay.as_mut_ptr()));
                download(from_device, &on_host, from)?;
                upload(to_device, to, &on_host)
            }
        }
    }
}
