//! CUDA arrays and texture objects. The structs are cuda.h's, with only the members that are used.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::streams::{Stream, queue_of};
use super::{current_card, export, set};
use crate::memory::{self, Access, find};
use crate::status::{ensure, failure};
use crate::texture::{MIRROR, TEXTURES, Texels, Texture, WRAP};

const ALIGNMENT: u64 = 512;

#[repr(C)]
struct ArrayDescriptor {
    sides: [usize; 3],
    format: u32,
    channels: u32,
    flags: u32,
}

/// One side of `CUDA_MEMCPY3D`.
#[repr(C)]
struct CopySide {
    corner_and_level: [usize; 4],
    memory_type: u32,
    _host: usize,
    device: u64,
    array: *const Texels,
    reserved: usize,
    pitch: usize,
    height: usize,
}

const DEVICE_MEMORY: u32 = 2;
const ARRAY_MEMORY: u32 = 3;

#[repr(C)]
struct Copy3d {
    from: CopySide,
    to: CopySide,
    extent: [usize; 3],
}

#[repr(C)]
struct ResourceDescriptor {
    kind: u32,
    array_or_address: usize,
    format: u32,
    channels: u32,
    bytes: usize,
}

const ARRAY_RESOURCE: u32 = 0;
const LINEAR_RESOURCE: u32 = 2;

#[repr(C)]
struct TextureDescriptor {
    address_modes: [u32; 3],
    filter_mode: u32,
    flags: u32,
}

const READ_AS_INTEGER: u32 = 1;
const NORMALISED_COORDINATES: u32 = 2;

export! {
    fallible fn cuArray3DCreate_v2(handle: &mut *mut Texels, descriptor: &ArrayDescriptor) {
        let ArrayDescriptor { sides, format, channels, flags } = *descriptor;
        ensure!(flags == 0 && [1, 2, 4].contains(&channels), InvalidValue, "{channels} channels");
        ensure!(sides[1] > 0 || sides[2] == 0, InvalidValue, "an array of {sides:?}");
        let texels = Texels { address: 0, sides, format, channels: channels as usize };
        let address = memory::allocate(Some(current_card()?), texels.bytes(), None)?.address;
        set(handle, Box::into_raw(Texels { address, ..texels }.into()))
    }

    reliable fn cuArrayDestroy(array: Box<Texels>) {
        memory::release(array.address)
    }

    fallible fn cuMemcpy3DAsync_v2(copy: &Copy3d, on: Option<&Stream>) {
        let Copy3d { from, to, extent } = copy;
        ensure!(
            (from.memory_type, to.memory_type) == (DEVICE_MEMORY, ARRAY_MEMORY)
                && [from, to].iter().all(|it| it.corner_and_level == [0; 4] && it.reserved == 0),
            InvalidValue,
            "the emulator copies only from a card's memory to the start of an array"
        );
        // SAFETY: cuda.h asks for an array there.
        let array = unsafe { *to.array };
        let whole = [array.row_bytes(), array.sides[1].max(1), array.sides[2].max(1)];
        ensure!(
            *extent == whole && [from.pitch, from.height] == whole[..2],
            InvalidValue,
            "the emulator copies only whole arrays with no padding"
        );
        let (from, to, bytes) = (from.device, array.address, array.bytes());
        queue_of(on)?.run_later(move || {
            let (source, target) = (find(from, bytes)?, find(to, bytes)?);
            source.record(Access::Load, source.range(from, bytes))?;
            // SAFETY: both blocks have been checked.
            unsafe { source.pointer_to(from).copy_to(target.pointer_to(to), bytes) };
            Ok(())
        })
    }

    fallible fn cuTexObjectCreate(
        handle: &mut u64,
        resource: &ResourceDescriptor,
        descriptor: &TextureDescriptor,
        _view: usize,
    ) {
        static NEXT_HANDLE: AtomicU64 = AtomicU64::new(1);
        let ResourceDescriptor { kind, array_or_address, format, channels, bytes } = *resource;
        let texels = match kind {
            // SAFETY: cuda.h asks for an array there.
            ARRAY_RESOURCE => unsafe { *std::ptr::with_exposed_provenance(array_or_address) },
            LINEAR_RESOURCE => {
                let (address, channels) = (array_or_address as u64, channels as usize);
                let one = Texels { address, sides: [1, 0, 0], format, channels };
                ensure!(one.bytes() > 0 && address.is_multiple_of(ALIGNMENT), InvalidValue, "no texels");
                Texels { sides: [bytes / one.bytes(), 0, 0], ..one }
            }
            _ => return Err(failure!(InvalidValue, "the resource type {kind}")),
        };
        let texture = Texture {
            texels,
            is_linear_memory: kind == LINEAR_RESOURCE,
            address_modes: descriptor.address_modes,
            is_filtered: descriptor.filter_mode == 1,
            reads_integers: descriptor.flags & READ_AS_INTEGER != 0,
            has_normalised_coordinates: descriptor.flags & NORMALISED_COORDINATES != 0,
        };
        let repeats = texture.address_modes.iter().any(|mode| [WRAP, MIRROR].contains(mode));
        ensure!(texture.has_normalised_coordinates || !repeats, InvalidValue, "it cannot repeat");
        ensure!(texture.gives_floats() || !texture.is_filtered, InvalidValue, "it filters integers");
        *handle = NEXT_HANDLE.fetch_add(1, Relaxed);
        TEXTURES.lock().unwrap().insert(*handle, texture);
        Ok(())
    }

    reliable fn cuTexObjectDestroy(handle: u64) {
        ensure!(TEXTURES.lock().unwrap().remove(&handle).is_some(), InvalidValue, "no texture");
        Ok(())
    }
}
