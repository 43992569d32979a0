//! Packs the matrices by columns, as LAPACK takes them, has an engine work on them in place, and
//! delivers what it leaves.

use super::job::{Job, Task};
use crate::compute::{Input, formulas};
use crate::dtype::{DType, Scalar};
use crate::layout::{self, Layout, Scratch};
use crate::ops::linalg::failure::{Failure, Reason};
use crate::{Device, Result};

/// The part of a matrix that counts; `Triangle` in cuda/ops/linalg/dense/factors.cu.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Triangle {
    Both,
    Lower,
    Upper,
}

/// A stack of matrices, each packed by columns, in memory of its own. None is empty.
pub(super) struct Packed<'a> {
    pub device: &'a Device,
    pub element: DType,
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    memory: Scratch,
}

/// Each method gives the place of the first matrix that it fails for.
///
/// # Safety
/// The stacks of one call have one count, and are on the engine's device. They have one type, of which
/// `values` are the parts, and the shapes that the result needs.
pub(super) trait Engine {
    /// Makes zeros of what lies outside the triangle, and fails if the rest is not finite.
    unsafe fn trim(&self, a: &Packed, kept: Triangle) -> Result<Option<usize>>;

    /// Replaces `b` with the solution.
    unsafe fn solve(&self, a: &Packed, b: &Packed) -> Result<Option<usize>>;

    /// The determinants are in double precision.
    unsafe fn det(&self, a: &Packed, determinants: &Packed) -> Result<()>;

    unsafe fn cholesky(&self, a: &Packed) -> Result<Option<usize>>;

    /// Calls `take_r` while R is in the upper triangle. Then it puts Q in the first columns.
    unsafe fn qr(&self, a: &Packed, take_r: &dyn Fn() -> Result<()>) -> Result<()>;

    /// Replaces `a` with the vectors, if they are wanted.
    unsafe fn eigh(&self, a: &Packed, values: &Packed, has_vectors: bool) -> Result<Option<usize>>;

    /// For matrices that are not wide. It also gives the vectors, if they are wanted.
    unsafe fn svd<'a>(
        &self,
        a: &Packed<'a>,
        values: &Packed,
        has_vectors: bool,
    ) -> Result<(Option<usize>, Option<Vectors<'a>>)>;
}

/// Of a singular value decomposition.
pub(super) struct Vectors<'a> {
    /// It may have further columns.
    pub u: Packed<'a>,
    pub v: Packed<'a>,
    /// Whether `v` is Vᴴ, and not V.
    pub is_adjoint: bool,
}

impl<'a> Packed<'a> {
    fn new(
        device: &'a Device,
        element: DType,
        stack: &[usize],
        [rows, columns]: [usize; 2],
    ) -> Result<Self> {
        let memory = Scratch::new(device, element.size(), &[stack, &[columns, rows]].concat())?;
        Ok(Self { device, element, count: stack.iter().product(), rows, columns, memory })
    }

    /// Room for as many matrices of another type and shape.
    pub fn like(&self, element: DType, sides: [usize; 2]) -> Result<Self> {
        let shape = &self.memory.layout.shape;
        Self::new(self.device, element, &shape[..shape.len() - 2], sides)
    }

    /// Where the matrix at this place starts.
    pub fn address(&self, place: usize) -> u64 {
        self.memory.layout.start + (place * self.rows * self.columns * self.element.size()) as u64
    }

    /// With rows and columns as its last two axes.
    pub fn matrices(&self) -> Layout {
        self.memory.layout.transposed()
    }

    fn last_axis(&self) -> usize {
        self.memory.layout.shape.len() - 1
    }
}

/// A copy that may change the precision.
///
/// # Safety
/// As for [`layout::copy`], with those types.
unsafe fn convert(
    device: &Device,
    (to, target): (&Layout, DType),
    (from, source): (&Layout, DType),
) -> Result<()> {
    // SAFETY: the caller vouches for both.
    unsafe {
        match source == target {
            true => layout::copy(device, to, from),
            false => {
                formulas::cast(source, target).apply(device, to, &[Input::Array(device, from)])
            }
        }
    }
}

/// Does the job with arithmetic of the type `working`.
///
/// # Safety
/// As for [`Job::run`], on the engine's device. No array is empty.
pub(super) unsafe fn run(
    job: &Job,
    working: DType,
    engine: &dyn Engine,
) -> Result<Option<Failure>> {
    let (device, outs, [rows, columns]) = (job.device, &job.outs, job.a.sides());
    let (least, has_vectors, is_wide) =
        (rows.min(columns), outs.len() > 1, job.task == Task::Svd && rows < columns);
    let failed = |place: Option<usize>, reason| place.map(|place| Failure { place, reason });
    // SAFETY: the caller vouches for the job. Each stack below is new, and has the shape that its use needs.
    unsafe {
        let pack = |from: &Layout| {
            let packed = Packed::new(device, working, job.stack(), from.sides())?;
            convert(device, (&packed.matrices(), working), (from, job.element)).map(|()| packed)
        };
        let deliver =
            |to: &Layout, from: &Layout| convert(device, (to, job.element), (from, working));
        let deliver_values = |from: &Packed| {
            convert(device, (&outs[0], job.element.part()), (&from.matrices(), from.element))
        };

        let a = if is_wide { pack(&job.a.transposed()) } else { pack(&job.a) }?;
        let (last, is_symmetric) = (a.last_axis(), matches!(job.task, Task::Cholesky | Task::Eigh));
        if let place @ Some(_) =
            engine.trim(&a, if is_symmetric { Triangle::Lower } else { Triangle::Both })?
        {
            return Ok(failed(place, Reason::NotFinite));
        }
        Ok(match job.task {
            Task::Solve => {
                let b = job.b.as_ref().map_or_else(|| identity(&a), pack)?;
                if job.b.is_some()
                    && let place @ Some(_) = engine.trim(&b, Triangle::Both)?
                {
                    return Ok(failed(place, Reason::RightNotFinite));
                }
                let place = engine.solve(&a, &b)?;
                deliver(&outs[0], &b.matrices())?;
                failed(place, Reason::Singular)
            }
            Task::Det => {
                let products = a.like(working.as_double(), [1, 1])?;
                engine.det(&a, &products)?;
                convert(device, (&outs[0], job.element), (&products.matrices(), products.element))?;
                None
            }
            Task::Cholesky => {
                let place = engine.cholesky(&a)?;
                let place = place.or(engine.trim(&a, Triangle::Lower)?);
                deliver(&outs[0], &a.matrices())?;
                failed(place, Reason::NotPositiveDefinite)
            }
            Task::Qr => {
                engine.qr(&a, &|| {
                    let r = a.like(working, [least, columns])?;
                    layout::copy(
                        device,
                        &r.matrices(),
                        &a.matrices().narrowed(last - 1, 0, least),
                    )?;
                    engine.trim(&r, Triangle::Upper)?;
                    deliver(&outs[1], &r.matrices())
                })?;
                deliver(&outs[0], &a.matrices().narrowed(last, 0, least))?;
                None
            }
            Task::Eigh => {
                let values = a.like(working.part(), [least, 1])?;
                let place = engine.eigh(&a, &values, has_vectors)?;
                deliver_values(&values)?;
                outs.get(1).map_or(Ok(()), |out| deliver(out, &a.matrices()))?;
                failed(place, Reason::NotConverged)
            }
            Task::Svd => {
                let values = a.like(working.part(), [least, 1])?;
                let (place, vectors) = engine.svd(&a, &values, has_vectors)?;
                deliver_values(&values)?;
                if let Some(Vectors { u, v, is_adjoint }) = vectors {
                    let vh = if is_adjoint { v.matrices() } else { v.matrices().transposed() };
                    if !is_adjoint && working.is_complex() {
                        formulas::conj(working).apply(device, &vh, &[Input::Array(device, &vh)])?;
                    }
                    // The transpose of U S Vᴴ is (Vᴴ)ᵀ S Uᵀ.
                    let [to_u, to_vh] = if is_wide {
                        [2, 1].map(|at| outs[at].transposed())
                    } else {
                        [1, 2].map(|at| outs[at].clone())
                    };
                    deliver(&to_u, &u.matrices().narrowed(last, 0, least))?;
                    deliver(&to_vh, &vh)?;
                }
                failed(place, Reason::NotConverged)
            }
        })
    }
}

fn identity<'a>(like: &Packed<'a>) -> Result<Packed<'a>> {
    let identity = like.like(like.element, [like.rows; 2])?;
    for (part, value) in [(identity.matrices(), 0.0), (identity.matrices().diagonal(), 1.0)] {
        let value = Scalar::of_f64(like.element, value).bytes;
        // SAFETY: the stack is new, and has that type.
        unsafe { layout::fill(like.device, &part, &value[..part.element_size]) }?;
    }
    Ok(identity)
}
