//! The factorisations by cuSOLVER.

use bytemuck::NoUninit;
use ndarray::Ix1;

use super::job::{Job, Task};
use super::packed::{Engine, Packed, Triangle, Vectors};
use crate::compute::{Reduction, to_host};
use crate::driver::embedded::FACTORS;
use crate::driver::{BLOCK, Grid, Lapack, Slot, Stream, WARP};
use crate::dtype::DType;
use crate::layout::Layout;
use crate::ops::linalg::failure::{Failure, pivot_tolerance};
use crate::{DeviceArray, Result};

/// A routine for stacks gives each matrix one block, so it takes sides of up to this for each matrix.
const SIDE_PER_MATRIX: usize = 32;

/// The most matrices, and elements, for one call of such a routine. That bounds its work area.
const MOST_AT_ONCE: [usize; 2] = [1 << 15, 1 << 24];

/// A call for one matrix takes longer than a CPU's core does up to this many elements.
const FEW_ELEMENTS: usize = 64 * 64;

/// Up to this side, Jacobi's method is the faster one for a matrix of singles that is nearly diagonal, as
/// the covariance of nearly independent variables is.
const JACOBI_EIGH: usize = 128;

/// `SHARE` in cuda/ops/linalg/dense/factors.cu.
const SHARE: usize = 4;

pub(super) struct Cusolver<'a>(pub &'a Stream);

/// `Factors` in cuda/ops/linalg/dense/factors.cu.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Factors {
    start: u64,
    first_failure: u64,
    count: u64,
    tolerance: f64,
    rows: u32,
    columns: u32,
    parts: u32,
    kept: u32,
}

impl Factors {
    fn of(a: &Packed, kept: Triangle, first_failure: u64) -> Self {
        let part = a.element.part();
        Self {
            start: a.address(0),
            first_failure,
            count: a.count as u64,
            tolerance: pivot_tolerance(a.rows, part.epsilon()),
            rows: a.rows as u32,
            columns: a.columns as u32,
            parts: (a.element.size() / part.size()) as u32,
            kept: kept as u32,
        }
    }
}

fn fits_jacobi(sides: [usize; 2]) -> bool {
    sides.iter().all(|&side| side <= Lapack::JACOBI_SIDE)
}

impl Cusolver<'_> {
    /// Unless there are many small matrices, which it could only take one at a time.
    pub fn suits(stream: &Stream, job: &Job) -> bool {
        let sides @ [rows, columns] = job.a.sides();
        job.count() < 16
            || rows * columns > FEW_ELEMENTS
            || match job.task {
                Task::Solve | Task::Det | Task::Cholesky => true,
                Task::Qr => false,
                Task::Eigh => Lapack::has_syev_stack(stream),
                Task::Svd => fits_jacobi(sides),
            }
    }

    /// Runs one of our kernels with that many threads, and gives the first matrix that it reports.
    ///
    /// # Safety
    /// The stack is on this queue.
    unsafe fn examine(
        &self,
        kernel: &str,
        a: &Packed,
        kept: Triangle,
        threads: usize,
    ) -> Result<Option<usize>> {
        let (stream, part, slot) = (self.0, a.element.part(), Slot::new(self.0)?);
        let job = Factors::of(a, kept, slot.address());
        let grid = Grid::of(threads.div_ceil(BLOCK));
        // SAFETY: the caller vouches for the stack, and the kernels stay within it.
        unsafe { stream.launch(&FACTORS, &format!("{kernel}_{part}"), grid, [&job]) }?;
        Ok(Failure::read(&slot, stream)?.map(|it| it.place))
    }

    /// Calls `routine` with each place and the number of matrices to take from there, which is 1 unless
    /// it `takes_stacks`, and with the address of their infos. It gives those.
    fn for_each(
        &self,
        a: &Packed,
        takes_stacks: bool,
        routine: impl Fn(Lapack, usize, usize, u64) -> Result<()>,
    ) -> Result<Infos> {
        let (lapack, infos) =
            (Lapack::new(self.0, a.element, [a.rows, a.columns])?, a.device.zeros(a.count)?);
        let most = (MOST_AT_ONCE[1] / (a.rows * a.columns)).clamp(1, MOST_AT_ONCE[0]);
        let step = if takes_stacks { most } else { 1 };
        for place in (0..a.count).step_by(step) {
            routine(
                lapack,
                place,
                step.min(a.count - place),
                infos.raw_address() + 4 * place as u64,
            )?;
        }
        Ok(infos)
    }

    /// # Safety
    /// As for [`Engine::solve`]. Without `b` it only factorises, and it gives the pivots.
    unsafe fn eliminate(&self, a: &Packed, b: Option<&Packed>) -> Result<DeviceArray<i32, Ix1>> {
        let pivots = a.device.unwritten(a.count * a.rows)?;
        let (each_a, each_b) = (addresses(a)?, b.map(addresses).transpose()?.flatten());
        // SAFETY: the caller vouches for the stacks, and there is a pivot for each row.
        self.for_each(a, each_a.is_some(), |lapack, at, count, infos| unsafe {
            let pivots = pivots.raw_address() + (4 * at * a.rows) as u64;
            let Some(each_a) = each_a.as_ref().map(|it| address_at(it, at)) else {
                lapack.getrf(a.address(at), pivots, infos)?;
                return b.map_or(Ok(()), |b| {
                    lapack.getrs(a.address(at), pivots, (b.address(at), b.columns), infos)
                });
            };
            lapack.getrf_stack(count, each_a, pivots, infos)?;
            let right = each_b.as_ref().zip(b).map(|(each, b)| (address_at(each, at), b.columns));
            right.map_or(Ok(()), |right| lapack.getrs_stack(count, each_a, pivots, right))
        })?;
        Ok(pivots)
    }
}

type Infos = DeviceArray<i32, Ix1>;

fn first_failed(infos: &Infos) -> Result<Option<usize>> {
    infos.any()?.then(|| infos.not_equal(0)?.argmax()).transpose()
}

/// # Safety
/// It is of `f32`s, and has been written.
unsafe fn is_nearly_diagonal(a: &Packed) -> Result<bool> {
    let squares = |it: Layout| {
        // SAFETY: the caller vouches for the elements, and the output is one of them.
        to_host::<f32>(a.device, |out| unsafe {
            Reduction::dot(a.element).apply(a.device, [&it; 2], None, out)
        })
    };
    Ok(squares(a.matrices())? < 1.001 * squares(a.matrices().diagonal())?)
}

/// The address of each matrix, on the device, where a routine for stacks should take them.
fn addresses(a: &Packed) -> Result<Option<DeviceArray<u64, Ix1>>> {
    let each = || a.device.arange(a.address(0), a.address(a.count), a.address(1) - a.address(0));
    (a.count > 1 && a.rows <= SIDE_PER_MATRIX * a.count).then(each).transpose()
}

fn address_at(addresses: &DeviceArray<u64, Ix1>, place: usize) -> u64 {
    addresses.raw_address() + 8 * place as u64
}

impl Engine for Cusolver<'_> {
    unsafe fn trim(&self, a: &Packed, kept: Triangle) -> Result<Option<usize>> {
        // This checks that the sides fit the kernel's words.
        Lapack::new(self.0, a.element, [a.rows, a.columns])?;
        // SAFETY: the caller vouches for the stack.
        unsafe { self.examine("trim", a, kept, (a.count * a.rows * a.columns).div_ceil(SHARE)) }
    }

    unsafe fn solve(&self, a: &Packed, b: &Packed) -> Result<Option<usize>> {
        // SAFETY: the caller vouches for the stacks.
        unsafe {
            self.eliminate(a, Some(b))?;
            self.examine("find_lost_pivot", a, Triangle::Both, a.count * a.rows * WARP)
        }
    }

    unsafe fn det(&self, a: &Packed, determinants: &Packed) -> Result<()> {
        let (name, grid) =
            (format!("multiply_pivots_{}", a.element.part()), Grid::of(a.count.div_ceil(BLOCK)));
        // SAFETY: the caller vouches for the stacks, and there is a pivot for each row.
        unsafe {
            let (pivots, job) = (self.eliminate(a, None)?, Factors::of(a, Triangle::Both, 0));
            self.0.launch(
                &FACTORS,
                &name,
                grid,
                [&job, &pivots.raw_address(), &determinants.address(0)],
            )
        }
    }

    unsafe fn cholesky(&self, a: &Packed) -> Result<Option<usize>> {
        let each = addresses(a)?;
        // SAFETY: the caller vouches for the stack.
        first_failed(&self.for_each(a, each.is_some(), |lapack, place, count, infos| unsafe {
            match &each {
                Some(each) => lapack.potrf_stack(count, address_at(each, place), infos),
                None => lapack.potrf(a.address(place), infos),
            }
        })?)
    }

    unsafe fn qr(&self, a: &Packed, take_r: &dyn Fn() -> Result<()>) -> Result<()> {
        let tau = a.like(a.element, [a.rows.min(a.columns), 1])?;
        // SAFETY: the caller vouches for the stack, and there is a factor for each reflection.
        unsafe {
            self.for_each(a, false, |lapack, at, _, info| {
                lapack.geqrf(a.address(at), tau.address(at), info)
            })?;
            take_r()?;
            self.for_each(a, false, |lapack, at, _, info| {
                lapack.orgqr(a.address(at), tau.address(at), info)
            })
            .map(drop)
        }
    }

    unsafe fn eigh(&self, a: &Packed, values: &Packed, has_vectors: bool) -> Result<Option<usize>> {
        let takes_stacks = a.count > 1 && Lapack::has_syev_stack(self.0);
        let is_short = !takes_stacks && a.rows <= JACOBI_EIGH && a.element == DType::F32;
        // SAFETY: the caller vouches for the stack.
        let by_jacobi = is_short && unsafe { is_nearly_diagonal(a) }?;
        // SAFETY: the caller vouches for the stacks.
        first_failed(&self.for_each(a, takes_stacks, |lapack, at, count, infos| unsafe {
            match takes_stacks {
                true => {
                    lapack.syev_stack(has_vectors, count, a.address(at), values.address(at), infos)
                }
                false if by_jacobi => {
                    lapack.syevj(has_vectors, a.address(at), values.address(at), infos)
                }
                false => lapack.syevd(has_vectors, a.address(at), values.address(at), infos),
            }
        })?)
    }

    unsafe fn svd<'a>(
        &self,
        a: &Packed<'a>,
        values: &Packed,
        has_vectors: bool,
    ) -> Result<(Option<usize>, Option<Vectors<'a>>)> {
        let (m, n, takes_stacks) =
            (a.rows, a.columns, a.count > 1 && fits_jacobi([a.rows, a.columns]));
        let room = || {
            let u = a.like(a.element, [m, if takes_stacks { m } else { n }])?;
            Ok(Vectors { u, v: a.like(a.element, [n, n])?, is_adjoint: !takes_stacks })
        };
        let vectors = (has_vectors || takes_stacks).then(room).transpose()?;
        // SAFETY: the caller vouches for the matrices and the values, and the vectors are new.
        let infos = self.for_each(a, takes_stacks, |lapack, at, count, infos| unsafe {
            match vectors.as_ref().map(|it| [it.u.address(at), it.v.address(at)]) {
                Some(vectors) if takes_stacks => {
                    lapack.gesvd_stack(count, a.address(at), values.address(at), vectors, infos)
                }
                vectors => lapack.gesvd(a.address(at), values.address(at), vectors, infos),
            }
        })?;
        Ok((first_failed(&infos)?, vectors.filter(|_| has_vectors)))
    }
}

crate::driver::mirrored! {
    "ops/linalg/dense/factors.cu" {
        Factors { start, first_failure, count, tolerance, rows, columns, parts, kept },
        SHARE, Triangle::Lower as "LOWER", Triangle::Upper as "UPPER",
    }
}
