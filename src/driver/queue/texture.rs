//! Texture objects, and the memory that they read.

use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUarray_format as Format, CUmemorytype as MemoryType};

use super::stream::Stream;
use crate::driver::card::Handle;
use crate::error::{Result, ensure};

/// What a [`Texture`](crate::kernel::Texture) gives outside its bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The nearest element.
    #[default]
    Clamp,
    /// Zero.
    Border,
    /// The texture repeats. This needs normalised coordinates.
    Wrap,
    /// The texture repeats, flipped each time, as with [`Border::Reflect`](crate::Border::Reflect).
    /// This needs normalised coordinates.
    Mirror,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Channel {
    Unsigned,
    Signed,
    Float,
}

/// An element of a texture.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Texel {
    pub channel: Channel,
    /// 1, 2 or 4.
    pub channel_size: usize,
    /// 1, 2 or 4.
    pub channels: usize,
}

impl Texel {
    fn format(self) -> Format {
        match (self.channel, self.channel_size) {
            (Channel::Unsigned, 1) => Format::CU_AD_FORMAT_UNSIGNED_INT8,
            (Channel::Unsigned, 2) => Format::CU_AD_FORMAT_UNSIGNED_INT16,
            (Channel::Unsigned, _) => Format::CU_AD_FORMAT_UNSIGNED_INT32,
            (Channel::Signed, 1) => Format::CU_AD_FORMAT_SIGNED_INT8,
            (Channel::Signed, 2) => Format::CU_AD_FORMAT_SIGNED_INT16,
            (Channel::Signed, _) => Format::CU_AD_FORMAT_SIGNED_INT32,
            (Channel::Float, _) => Format::CU_AD_FORMAT_FLOAT,
        }
    }

    fn size(self) -> usize {
        self.channel_size * self.channels
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sampling {
    /// For x, y and z.
    pub address_modes: [AddressMode; 3],
    pub is_filtered: bool,
    pub has_normalised_coordinates: bool,
    pub has_normalised_values: bool,
    /// It is read by `tex1Dfetch`, which takes linear memory and not a CUDA array.
    pub is_fetched: bool,
}

impl Sampling {
    fn descriptor(self, texel: Texel) -> sys::CUDA_TEXTURE_DESC {
        use sys::{CUaddress_mode as Mode, CUfilter_mode as Filter};
        // SAFETY: it holds numbers, and enums that have a zero.
        let mut descriptor: sys::CUDA_TEXTURE_DESC = unsafe { std::mem::zeroed() };
        descriptor.addressMode = self.address_modes.map(|mode| match mode {
            AddressMode::Clamp => Mode::CU_TR_ADDRESS_MODE_CLAMP,
            AddressMode::Border => Mode::CU_TR_ADDRESS_MODE_BORDER,
            AddressMode::Wrap => Mode::CU_TR_ADDRESS_MODE_WRAP,
            AddressMode::Mirror => Mode::CU_TR_ADDRESS_MODE_MIRROR,
        });
        if self.is_filtered {
            descriptor.filterMode = Filter::CU_TR_FILTER_MODE_LINEAR;
        }
        if self.has_normalised_coordinates {
            descriptor.flags |= sys::CU_TRSF_NORMALIZED_COORDINATES;
        }
        if texel.channel != Channel::Float && !self.has_normalised_values {
            descriptor.flags |= sys::CU_TRSF_READ_AS_INTEGER;
        }
        descriptor
    }

    /// The attributes that limit x, y and z.
    fn limits(self, axes: usize) -> &'static [&'static str] {
        match axes {
            _ if self.is_fetched => &["MAXIMUM_TEXTURE1D_LINEAR_WIDTH"],
            1 => &["MAXIMUM_TEXTURE1D_WIDTH"],
            2 => &["MAXIMUM_TEXTURE2D_WIDTH", "MAXIMUM_TEXTURE2D_HEIGHT"],
            _ => {
                &["MAXIMUM_TEXTURE3D_WIDTH", "MAXIMUM_TEXTURE3D_HEIGHT", "MAXIMUM_TEXTURE3D_DEPTH"]
            }
        }
    }
}

enum Memory {
    Array(Handle<sys::CUarray_st>),
    Linear(u64),
}

/// Only one stream uses it.
pub(crate) struct Texture {
    /// A `cudaTextureObject_t`. It is absent only while the texture is being made.
    object: Option<u64>,
    stream: Arc<Stream>,
    memory: Memory,
    /// Along x, y and z, with a zero for each axis that it lacks.
    sides: [usize; 3],
    texel: Texel,
}

impl Texture {
    /// It has one to three axes, none of them empty, and is not yet written.
    pub fn new(
        stream: Arc<Stream>,
        shape: &[usize],
        texel: Texel,
        sampling: Sampling,
    ) -> Result<Self> {
        let (gpu, mut sides) = (stream.gpu, [0; 3]);
        for ((side, &length), name) in
            sides.iter_mut().zip(shape.iter().rev()).zip(sampling.limits(shape.len()))
        {
            let most = gpu.card.attribute(name)? as usize;
            ensure!(
                length <= most,
                InvalidArgument,
                "shape {shape:?} is beyond the card's {name} of {most}"
            );
            *side = length;
        }
        let (format, channels) = (texel.format(), texel.channels as u32);
        // SAFETY: it holds numbers and pointers, and an enum whose zero means a CUDA array.
        let mut resource: sys::CUDA_RESOURCE_DESC = unsafe { std::mem::zeroed() };
        let memory = if sampling.is_fetched {
            let bytes = sides[0] * texel.size();
            // The driver's own allocations have the alignment that textures need.
            let address = gpu.with_all_memory(|| gpu.allocate(bytes))?;
            resource.resType = sys::CUresourcetype::CU_RESOURCE_TYPE_LINEAR;
            resource.res.linear.devPtr = address;
            resource.res.linear.format = format;
            resource.res.linear.numChannels = channels;
            resource.res.linear.sizeInBytes = bytes;
            Memory::Linear(address)
        } else {
            let descriptor = sys::CUDA_ARRAY3D_DESCRIPTOR {
                Width: sides[0],
                Height: sides[1],
                Depth: sides[2],
                Format: format,
                NumChannels: channels,
                Flags: 0,
            };
            let mut array = ptr::null_mut();
            // SAFETY: the pointers are to locals.
            let create = || unsafe { sys::cuArray3DCreate_v2(&mut array, &descriptor) };
            gpu.call("allocate a texture", create)?;
            resource.res.array.hArray = array;
            Memory::Array(Handle(array))
        };
        let mut texture = Self { object: None, stream, memory, sides, texel };
        let (mut object, descriptor) = (0, sampling.descriptor(texel));
        // SAFETY: the pointers are to locals, and the resource outlives the object.
        gpu.call("create a texture object", || unsafe {
            sys::cuTexObjectCreate(&mut object, &resource, &descriptor, ptr::null())
        })?;
        texture.object = Some(object);
        Ok(texture)
    }

    /// The bytes of its `cudaTextureObject_t`.
    pub fn argument(&self) -> &[u8] {
        bytemuck::cast_slice(self.object.as_slice())
    }

    /// # Safety
    /// `from` starts a row-major array of its shape and texel, on its stream.
    pub unsafe fn write(&self, from: u64) -> Result<()> {
        let [width, height, depth] = self.sides.map(|side| side.max(1));
        let row_bytes = width * self.texel.size();
        let array = match self.memory {
            // SAFETY: both have that many bytes, and the texture's are its own.
            Memory::Linear(to) => return unsafe { self.stream.copy(to, from, row_bytes) },
            Memory::Array(array) => array.0,
        };
        // Unlike the copy of two axes, this one takes any pitch.
        let copy = sys::CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: MemoryType::CU_MEMORYTYPE_DEVICE,
            srcHost: ptr::null(),
            srcDevice: from,
            srcArray: ptr::null_mut(),
            reserved0: ptr::null_mut(),
            srcPitch: row_bytes,
            srcHeight: height,
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: MemoryType::CU_MEMORYTYPE_ARRAY,
            dstHost: ptr::null_mut(),
            dstDevice: 0,
            dstArray: array,
            reserved1: ptr::null_mut(),
            dstPitch: 0,
            dstHeight: 0,
            WidthInBytes: row_bytes,
            Height: height,
            Depth: depth,
        };
        // SAFETY: the caller vouches for the source, and the array is freed only after a wait.
        self.stream.call("copy to a texture", |on| unsafe { sys::cuMemcpy3DAsync_v2(&copy, on) })
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        // These only fail once the context is lost, and the texture with it.
        let _ = self.stream.raw.wait();
        // SAFETY: after the wait, no work is left that uses either.
        let _ = self.stream.gpu.in_context(|| unsafe {
            if let Some(object) = self.object {
                sys::cuTexObjectDestroy(object);
            }
            match self.memory {
                Memory::Array(array) => sys::cuArrayDestroy(array.0),
                Memory::Linear(address) => sys::cuMemFree_v2(address),
            }
        });
    }
}
