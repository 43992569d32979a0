use bytemuck::{Pod, Zeroable};

use crate::layout::Plane;

/// An output is the pixel this far before it, less the pixel at it.
pub(crate) const LAG: usize = 2;

/// One validated call, for either back end; `Job` in cuda/ops/image/gradient.cu.
///
/// Row 0 of each output is row `first_row` of the whole result. The outputs are both present or
/// both absent.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Job {
    pub image: Plane,
    pub dx: Plane,
    pub dy: Plane,
    pub height: u64,
    pub width: u64,
    pub first_row: u64,
    /// Of Dy; Dx ends with the image.
    pub rows: u64,
}
