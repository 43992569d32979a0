use bytemuck::{NoUninit, Zeroable};

use super::{cpu, cuda};
use crate::compute::Rule;
use crate::device::Backend;
use crate::error::{Result, ensure};
use crate::layout::Plane;
use crate::ops::image::sampler::Sampler;
use crate::ops::image::{Image, checked_constant};
use crate::{Border, Device, Interpolation, Sample};

/// The options that a warp and a remap share.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sampling {
    pub interpolation: Interpolation,
    pub border: Border,
    pub weights_by_alpha: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            interpolation: Interpolation::default(),
            border: Border::Constant(0.0),
            weights_by_alpha: false,
        }
    }
}

/// What gives the source row and column of a target pixel; `Mapping` in cuda/ops/image/warp.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(u32)]
pub(super) enum Mapping {
    Affine,
    Perspective,
    MapsF32,
    MapsF64,
}

/// One validated call, for either back end; `Job` in the same file.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Job {
    pub source: Image,
    pub target: Image,
    pub matrix: [[f64; 3]; 3],
    pub maps: [Plane; 2],
    pub sampler: Sampler,
    pub rule: Rule,
    pub mapping: Mapping,
}

impl Sampling {
    /// A job that still lacks its matrix or its maps.
    pub fn job<T: Sample>(&self, source: Image, target: Image, mapping: Mapping) -> Result<Job> {
        let (rule, fill) = (Rule::of(self.border), checked_constant::<T>(self.border)?);
        let is_nearest = self.interpolation == Interpolation::Nearest;
        let sampler = Sampler::new(&source, fill, is_nearest, self.weights_by_alpha)?;
        let Image { height, width, .. } = source;
        ensure!(
            !source.is_empty() || target.is_empty() || rule == Rule::Constant,
            Empty,
            "an image of [{height}, {width}] has no pixels for the border {:?}",
            self.border
        );
        Ok(Job {
            source,
            target,
            matrix: Zeroable::zeroed(),
            maps: Zeroable::zeroed(),
            sampler,
            rule,
            mapping,
        })
    }
}

impl Job {
    /// # Safety
    /// On this device the source is readable `T`s, and the target is writable ones with the same
    /// channels, which overlap nothing. Any maps are readable, and have the target's rows and columns.
    pub unsafe fn run<T: Sample>(&self, device: &Device) -> Result<()> {
        // SAFETY: the caller's promise is the back end's.
        unsafe {
            match device.backend() {
                _ if self.target.is_empty() => {}
                Backend::Cpu(_) => cpu::run(self, size_of::<T>()),
                Backend::Cuda(stream) => cuda::run::<T>(stream, self)?,
            }
        }
        Ok(())
    }
}

crate::driver::mirrored! {
    "ops/image/warp.cu" {
        Job as "Job<f32>" { source, target, matrix, maps, sampler, rule, mapping },
        Mapping::Affine as "Mapping::AFFINE", Mapping::Perspective as "Mapping::PERSPECTIVE",
        Mapping::MapsF32 as "Mapping::MAPS_F32", Mapping::MapsF64 as "Mapping::MAPS_F64",
    }
}
