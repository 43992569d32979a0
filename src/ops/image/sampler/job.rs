//! One validated call of the sampler, for either back end; cuda/ops/image/sampler/job.cuh.

use bytemuck::NoUninit;

use crate::compute::Rule;
use crate::dtype::DType;
use crate::ops::image::{Image, MOST_CHANNELS};

/// Its rows give the source's depth (or a perspective's divisor), row and column. Its columns are the
/// factors on the target's depth, row and column, and a constant. A line has only columns.
pub(in crate::ops::image) type Matrix = [[f64; 4]; 3];

/// What gives the place in the source of a target pixel.
#[derive(Clone, Copy, Debug, PartialEq, NoUninit)]
#[repr(u32)]
pub(in crate::ops::image) enum Mapping {
    Affine,
    /// A zoom, which only [`Path::Any`] takes.
    Scaling,
    Turn,
    Perspective,
    Maps,
}

/// What becomes of a place beyond the centres of the outermost pixels.
#[derive(Clone, Copy, PartialEq, NoUninit)]
#[repr(u32)]
pub(super) enum Edge {
    /// It is sampled like any other, from the source as the rule extends it.
    Extended,
    /// It gives the constant.
    Filled,
    /// It moves by the distance between those centres until it lies within them.
    Wrapped,
}

/// The loops that suit a job. The first two move whole pixels of 1 to 4 `u8`, `u16` or `f32` channels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Path {
    /// A turn, through a copy of each tile's source.
    Turns,
    /// Any other map of two axes, up to order 1.
    Pixels,
    Any,
}

/// The side of a tile that the paths for whole pixels have at least.
const TILE: i64 = 32;

/// Fewer rows than this are too few for a thread to go down.
const FEW_ROWS: i64 = 8;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Job {
    /// With three axes, the depth is the inner axis of frames.
    pub source: Image,
    pub target: Image,
    /// The maps, in the order of the matrix's rows, or else first the angle or matrix of each frame.
    /// Their strides count bytes.
    pub operands: [Image; 3],
    pub matrix: Matrix,
    /// What is added to the target's indices before the matrix takes them.
    pub half: f64,
    pub constant: f64,
    /// A spline's coefficients start this far before the image, along each axis.
    pub pad: i64,
    /// The bytes of a pixel of the constant, as far as they fit, and then zeros.
    pub fill: [u32; 4],
    /// These differ only for a spline, whose source is its coefficients.
    pub source_type: DType,
    pub target_type: DType,
    pub operand_type: DType,
    pub rule: Rule,
    pub edge: Edge,
    pub mapping: Mapping,
    pub axes: u32,
    pub order: u32,
    pub weights_by_alpha: u32,
    pub is_per_frame: u32,
    /// Whether the target and the maps have rows for columns. The matrices do not.
    pub is_transposed: u32,
    pub source_bytes: u32,
}

impl Job {
    /// Chooses by the shape of a frame alone, so that one in a stack gives the same bits as by itself.
    /// It may transpose the target, since threads and lanes run along its rows.
    pub fn choose_path(&mut self, is_cpu: bool) -> Path {
        let Image { height, width, channels, .. } = self.target;
        let has_pixels = self.axes == 2
            && self.order <= 1
            && (self.edge == Edge::Extended || (self.edge == Edge::Filled && self.order == 1))
            && self.mapping != Mapping::Scaling
            && matches!(self.source_type, DType::U8 | DType::U16 | DType::F32)
            && channels <= MOST_CHANNELS as i64;
        let share = |side: i64| side as f64 / (side as u64).next_multiple_of(TILE as u64) as f64;
        // Its places are in fixed point, which would break the ties between nearest pixels otherwise.
        let is_exact = self.is_per_frame == 0 && self.matrix[1][1] * self.matrix[1][2] == 0.0;
        let is_turn = self.mapping == Mapping::Turn
            && self.rule == Rule::Constant
            && (self.order == 1 || is_exact);
        // A card's tiles cost the same however little of them a frame fills. The CPU's shrink to it.
        if has_pixels && is_turn && (is_cpu || share(height) * share(width) > 0.25) {
            return Path::Turns;
        }
        let turns = match height.min(width) < FEW_ROWS {
            true => height < width,
            false => self.target.is_column_major(),
        };
        if turns {
            (self.target, self.is_transposed) = (self.target.transposed(), 1);
            if self.mapping == Mapping::Maps {
                self.operands = self.operands.map(Image::transposed);
            }
        }
        if has_pixels && height.min(width) >= TILE { Path::Pixels } else { Path::Any }
    }

    /// The length and the stride of the source along the axis of each row of the matrix.
    #[inline(always)]
    pub fn source_axes(&self) -> [(i64, i64); 3] {
        let Image { frames, frame_strides, height, row_stride, width, column_stride, .. } =
            self.source;
        [(frames[1], frame_strides[1]), (height, row_stride), (width, column_stride)]
    }

    /// The job of one frame of the target, which may be a slice of a volume, with its own matrix.
    ///
    /// # Safety
    /// The operands are readable on the host.
    #[inline(always)]
    pub unsafe fn frame(&self, index: usize) -> Self {
        let mut job = *self;
        job.target = self.target.frame(index, self.target_type.size());
        job.operands = self.operands.map(|operand| operand.frame(index, 1));
        let [from, to] = [self.source, self.target].map(|it| it.frames[1] as usize);
        let (first, depth) =
            if self.axes == 3 { (index / to * from, index % to) } else { (index, 0) };
        job.source.start = self.source.frame(first, self.source_bytes as usize).start;
        if self.is_per_frame != 0 {
            // SAFETY: the caller vouches for the operands, whose first has an angle or a matrix.
            let entry = |y, x| unsafe { self.operand_at(job.operands[0].at(y, x, 0)) };
            let sizes = [self.source, self.target].map(|it| [it.height, it.width]);
            job.matrix = match (self.mapping, sizes) {
                (Mapping::Turn, [from, [x, y]]) if self.is_transposed != 0 => {
                    turn(entry(0, 0), from, [y, x])
                }
                (Mapping::Turn, [from, to]) => turn(entry(0, 0), from, to),
                _ => widened(self.axes as usize, self.mapping, |y, x| entry(y as i64, x as i64)),
            };
        }
        for row in &mut job.matrix {
            row[3] += row[0] * (depth as f64 + self.half);
            if self.is_transposed != 0 {
                row.swap(1, 2);
            }
        }
        job
    }

    /// # Safety
    /// It is an element of an operand, on the host.
    #[inline(always)]
    pub unsafe fn operand_at(&self, address: *const u8) -> f64 {
        // SAFETY: the caller vouches for the element, which has this type.
        unsafe {
            match self.operand_type {
                DType::F32 => f64::from(*address.cast::<f32>()),
                _ => *address.cast(),
            }
        }
    }
}

/// From a user's matrix, which has a row for each axis, and then perhaps the divisor's.
pub(in crate::ops::image) fn widened(
    axes: usize,
    mapping: Mapping,
    entry: impl Fn(usize, usize) -> f64,
) -> Matrix {
    let given = |at: usize| at.checked_sub(3 - axes);
    std::array::from_fn(|row| {
        let row = if row == 0 && mapping == Mapping::Perspective { Some(2) } else { given(row) };
        std::array::from_fn(|column| row.zip(given(column)).map_or(0.0, |(y, x)| entry(y, x)))
    })
}

/// The turn between the centres of a source and a target with these rows and columns.
#[inline(always)]
pub(super) fn turn(degrees: f64, source: [i64; 2], target: [i64; 2]) -> Matrix {
    let (sin, cos) = sin_cos(degrees);
    let [[row, column], [y, x]] = [source, target].map(|it| it.map(|side| (side - 1) as f64 / 2.0));
    [
        [0.0; 4],
        [0.0, cos, sin, (-y).mul_add(cos, (-x).mul_add(sin, row))],
        [0.0, -sin, cos, y.mul_add(sin, (-x).mul_add(cos, column))],
    ]
}

/// Exact for every multiple of 90°. It sums Taylor's series, as the kernels do, since a library's
/// last bit would make an angle on the device differ from the same one on the host.
#[inline(always)]
pub(in crate::ops::image) fn sin_cos(degrees: f64) -> (f64, f64) {
    let degrees = degrees % 360.0;
    let quarters = (degrees * (1.0 / 90.0)).round_ties_even();
    let x = quarters.mul_add(-90.0, degrees) * (std::f64::consts::PI / 180.0);
    let (mut odd, mut even) = (1.0, 1.0);
    for n in (1..=8).rev().map(|half| f64::from(2 * half)) {
        odd = (x * x * (-1.0 / (n * (n + 1.0)))).mul_add(odd, 1.0);
        even = (x * x * (-1.0 / (n * (n - 1.0)))).mul_add(even, 1.0);
    }
    let (sin, cos) = (odd * x, even);
    [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][(quarters + 4.0) as usize % 4]
}

crate::driver::mirrored! {
    "ops/image/sampler/job.cuh" {
        Job as "Job<f32>" {
            source, target, operands, matrix, half, constant, pad, fill, source_type, target_type,
            operand_type, rule, edge, mapping, axes, order, weights_by_alpha, is_per_frame,
            is_transposed, source_bytes,
        },
        Mapping::Affine as "Mapping::AFFINE", Mapping::Scaling as "Mapping::SCALING",
        Mapping::Turn as "Mapping::TURN", Mapping::Perspective as "Mapping::PERSPECTIVE",
        Mapping::Maps as "Mapping::MAPS",
        Edge::Extended as "Edge::EXTENDED", Edge::Filled as "Edge::FILLED",
        Edge::Wrapped as "Edge::WRAPPED",
        DType::U8, DType::U16, DType::I16, DType::F32, DType::F64,
    }
}
