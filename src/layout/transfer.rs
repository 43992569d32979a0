//! Copies between the host and a device, and between devices.

use std::ops::Range;
use std::{ptr, slice};

use super::{Layout, Walk, cpu, cuda, put_in_memory_order};
use crate::device::{Backend, Device};
use crate::driver::Stream;
use crate::{Result, host};

/// Up to this many bytes would still be in the cores' own caches when the card comes for them,
/// which halves its speed. Larger uploads evict themselves, and a plain copy is faster for them.
const FITS_IN_CACHES: usize = 16 << 20;

/// From this many bytes on, the card rearranges them faster than the host does.
const WORTH_A_LAUNCH: usize = 256 << 10;

/// The most scratch that a transfer takes on the card.
const BAND: usize = 64 << 20;

/// Gives `transfer` parts of an array on a card and of its like on the host, in the order of the
/// host's memory.
fn in_bands(
    on_card: &Layout,
    on_host: &Layout,
    transfer: &impl Fn(&Layout, &Layout) -> Result<()>,
) -> Result<()> {
    if on_card.bytes() < WORTH_A_LAUNCH {
        return transfer(on_card, on_host);
    }
    let mut both = [on_card.clone(), on_host.clone()];
    put_in_memory_order(&mut both, 1);
    let [on_card, on_host] = &both;
    let is_whole = on_card.is_contiguous() || on_card.bytes() <= BAND;
    let Some(axis) = on_card.shape.iter().position(|&length| length > 1 && !is_whole) else {
        return transfer(on_card, on_host);
    };
    let length = on_card.shape[axis];
    let step = (BAND / (on_card.bytes() / length)).max(1);
    (0..length).step_by(step).try_for_each(|first| {
        let [on_card, on_host] =
            both.each_ref().map(|it| it.narrowed(axis, first, step.min(length - first)));
        in_bands(&on_card, &on_host, transfer)
    })
}

/// Returns once `from` has been read.
///
/// # Safety
/// `to` is writable memory of `device`, and `from` readable host memory of its shape and element.
pub(crate) unsafe fn upload(device: &Device, to: &Layout, from: &Layout) -> Result<()> {
    let Backend::Cuda(stream) = device.backend() else {
        // SAFETY: the caller vouches for both, and they are in host memory.
        return unsafe { super::copy(device, to, from) };
    };
    // SAFETY: the caller vouches for both, and so for their parts.
    in_bands(to, from, &|to, from| unsafe { upload_band(stream, to, from) })
}

/// # Safety
/// As for [`upload`].
unsafe fn upload_band(stream: &Stream, to: &Layout, from: &Layout) -> Result<()> {
    let bytes = to.bytes();
    // SAFETY: the caller vouches for both, and each buffer or scratch is aligned and has room for
    // what it is given. The copies do not panic.
    unsafe {
        write_packed(stream, to, |start| {
            if let Some(staging) = stream.staging(bytes) {
                if bytes <= FITS_IN_CACHES && from.is_contiguous() {
                    return staging.write(start, &|piece, buffer| {
                        let first = host::pointer_to(from.start + piece.start as u64);
                        host::copy_past_cache(host::pointer_to(buffer), first, piece.len());
                    });
                }
                let walk = Walk::by_unit([&from.packed_at(0), from]);
                staging.write(start, &|piece, buffer| copy_piece(&walk, 0, piece, buffer))
            } else if from.is_contiguous() {
                stream.write(start, slice::from_raw_parts(host::pointer_to(from.start), bytes))
            } else {
                let mut packed = host::zeroed_vec::<u8>(bytes)?;
                cpu::copy(&from.packed_at(host::address_of(packed.as_mut_ptr())), from);
                stream.write(start, &packed)
            }
        })
    }
}

/// Returns once `to` has been written.
///
/// # Safety
/// `from` is memory of `device`, and `to` writable host memory of its shape and element. That need
/// not be initialised.
pub(crate) unsafe fn download(device: &Device, to: &Layout, from: &Layout) -> Result<()> {
    let Backend::Cuda(stream) = device.backend() else {
        // SAFETY: as in `upload`.
        return unsafe { super::copy(device, to, from) };
    };
    // SAFETY: as in `upload`.
    in_bands(from, to, &|from, to| unsafe { download_band(stream, to, from) })
}

/// # Safety
/// As for [`download`].
unsafe fn download_band(stream: &Stream, to: &Layout, from: &Layout) -> Result<()> {
    let bytes = to.bytes();
    // SAFETY: as in `upload_band`.
    unsafe {
        read_packed(stream, from, |start| {
            if let Some(staging) = stream.staging(bytes) {
                let walk = Walk::by_unit([to, &to.packed_at(0)]);
                staging.read(start, &|piece, buffer| copy_piece(&walk, 1, piece, buffer))
            } else if to.is_contiguous() {
                stream.read(ptr::slice_from_raw_parts_mut(host::pointer_to(to.start), bytes), start)
            } else {
                let mut packed = host::zeroed_vec::<u8>(bytes)?;
                stream.read(&raw mut packed[..], start)?;
                cpu::copy(to, &to.packed_at(host::address_of(packed.as_ptr())));
                Ok(())
            }
        })
    }
}

/// Copies some bytes of a walk whose array number `packed` is row-major, with `buffer` standing in
/// for those bytes of that array.
///
/// # Safety
/// The other array and the buffer are valid for that, and the piece is whole units.
unsafe fn copy_piece(walk: &Walk<2>, packed: usize, piece: Range<usize>, buffer: u64) {
    let mut walk = walk.clone();
    walk.starts[packed] = buffer.wrapping_sub(piece.start as u64);
    // SAFETY: the caller vouches for the memory, and these positions now lie in the buffer.
    unsafe { cpu::copy_part(&walk, piece.start / walk.unit..piece.end / walk.unit) }
}

/// Has `write` enqueue the elements of `to` in row-major order at the address that it is given:
/// that of `to` itself, or of scratch that is then scattered. It is not called for no elements.
///
/// # Safety
/// `to` is writable memory of this queue.
pub(crate) unsafe fn write_packed(
    stream: &Stream,
    to: &Layout,
    write: impl FnOnce(u64) -> Result<()>,
) -> Result<()> {
    if to.is_contiguous() {
        return if to.len() == 0 { Ok(()) } else { write(to.start) };
    }
    let scratch = stream.lease(to.bytes())?;
    write(scratch.address())?;
    // SAFETY: the caller vouches for `to`, and the scratch has its size.
    unsafe { cuda::copy(stream, to, &to.packed_at(scratch.address())) }
}

/// The counterpart of [`write_packed`].
///
/// # Safety
/// `from` is memory of this queue.
pub(crate) unsafe fn read_packed(
    stream: &Stream,
    from: &Layout,
    read: impl FnOnce(u64) -> Result<()>,
) -> Result<()> {
    if from.is_contiguous() {
        return if from.len() == 0 { Ok(()) } else { read(from.start) };
    }
    let scratch = stream.lease(from.bytes())?;
    // SAFETY: the caller vouches for `from`, and the scratch has its size.
    unsafe { cuda::copy(stream, &from.packed_at(scratch.address()), from) }?;
    read(scratch.address())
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
                let ordered = to_device.record_event().and_then(|end| from_device.wait_for(&end));
                ordered.or_else(|error| stream.synchronize().and(Err(error))).and(outcome)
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
