//! The factorisations by faer. As in NumPy, they work in double precision, which halves what is compiled.

use std::sync::Mutex;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::householder;
use faer::linalg::lu::partial_pivoting as lu;
use faer::linalg::qr::no_pivoting::factor as qr;
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::traits::ComplexField;
use faer::{Conj, MatMut, Par, c64};

use super::packed::{Engine, Packed, Triangle, Vectors};
use crate::error::{Bytes, Result, error};
use crate::number::sealed::Number as _;
use crate::ops::linalg::failure::pivot_tolerance;
use crate::ops::linalg::matmul::room_for_panels;
use crate::pool::lock;
use crate::{Inexact, host};

/// The least arithmetic that is worth a thread, as the product of a matrix's three sides.
const PART: usize = 1 << 15;

/// From this much on, the threads share a matrix if there are too few for each to take its own.
const SHARED: usize = 1 << 22;

pub(super) struct Faer;

/// `f64` or its complex type.
trait Double: ComplexField<Real = f64> + Inexact {}

impl Double for f64 {}
impl Double for c64 {}

/// Calls a function with the type of a stack.
macro_rules! typed {
    ($function:ident($a:ident $(, $argument:expr)*)) => {
        if $a.element.is_complex() { $function::<c64>($a $(, $argument)*) } else { $function::<f64>($a $(, $argument)*) }
    };
}

impl Packed<'_> {
    /// # Safety
    /// It is of `T`s in host memory, and nothing else uses this matrix meanwhile.
    unsafe fn matrix<T>(&self, place: usize) -> MatMut<'_, T> {
        let start = host::pointer_to(self.address(place));
        // SAFETY: the caller vouches for the elements, which are packed by columns.
        unsafe { MatMut::from_raw_parts_mut(start, self.rows, self.columns, 1, self.rows as isize) }
    }

    /// Gives `work` each place, with the room that it asks for, and returns the first that it fails for.
    fn for_each(
        &self,
        room: &(dyn Fn(Par) -> StackReq + Sync),
        work: &(dyn Fn(usize, Par, &mut MemStack) -> bool + Sync),
    ) -> Result<Option<usize>> {
        let (cost, threads) =
            (self.rows * self.columns * self.rows.min(self.columns), host::thread_count());
        let is_shared = cost >= SHARED && 2 * self.count <= threads;
        let par = if is_shared { Par::rayon(threads) } else { Par::Seq };
        let part = if is_shared { self.count } else { (PART / cost).max(1) };
        let (first, room) = (Mutex::new(None), room(par));
        let matrices = self.count.div_ceil(part).min(threads);
        let bytes = self.rows * self.columns * self.element.size();
        let panels = room_for_panels(if is_shared { threads } else { matrices }, 2 * bytes);
        host::expect_room_for_infallible(matrices * room.size_bytes() + panels)?;
        host::parallel(|| {
            host::try_for_parts(self.count, part, &|mut places| {
                let lack = |_| {
                    error!(OutOfMemory, "could not get {} of host memory", Bytes(room.size_bytes()))
                };
                let mut buffer = MemBuffer::try_new(room).map_err(lack)?;
                let failed = places.find(|&place| !work(place, par, MemStack::new(&mut buffer)));
                let mut first = lock(&first);
                *first = first.iter().copied().chain(failed).min();
                Ok(())
            })
        })?;
        Ok(*lock(&first))
    }
}

impl Engine for Faer {
    unsafe fn trim(&self, a: &Packed, kept: Triangle) -> Result<Option<usize>> {
        let parts = a.element.size() / size_of::<f64>();
        let trim = |mut columns: std::ops::Range<usize>| {
            let failed = columns.find(|&at| {
                let start = host::pointer_to::<f64>(a.address(0)).wrapping_add(at * a.rows * parts);
                // SAFETY: the stack is of doubles in host memory, and this column is this thread's.
                let (column, diagonal) = (
                    unsafe { std::slice::from_raw_parts_mut(start, a.rows * parts) },
                    at % a.columns,
                );
                match kept {
                    Triangle::Both => {}
                    Triangle::Lower => column[..diagonal * parts].fill(0.0),
                    Triangle::Upper => column[a.rows.min(diagonal + 1) * parts..].fill(0.0),
                }
                !column.iter().fold(true, |all, it| all & it.is_finite())
            });
            failed.map(|at| at / a.columns)
        };
        Ok(host::map_parts(a.count * a.columns, PART.div_ceil(a.rows), trim, Option::or))
    }

    unsafe fn solve(&self, a: &Packed, b: &Packed) -> Result<Option<usize>> {
        // SAFETY: the caller's promise is the same.
        unsafe { typed!(eliminate(a, Some(b), None)) }
    }

    unsafe fn det(&self, a: &Packed, determinants: &Packed) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { typed!(eliminate(a, None, Some(determinants))) }.map(drop)
    }

    unsafe fn cholesky(&self, a: &Packed) -> Result<Option<usize>> {
        // SAFETY: the caller's promise is the same.
        unsafe { typed!(cholesky(a)) }
    }

    unsafe fn qr(&self, a: &Packed, take_r: &dyn Fn() -> Result<()>) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { typed!(orthogonalise(a, take_r)) }
    }

    unsafe fn eigh(&self, a: &Packed, values: &Packed, has_vectors: bool) -> Result<Option<usize>> {
        // SAFETY: the caller's promise is the same.
        unsafe { typed!(eigh(a, values, has_vectors)) }
    }

    unsafe fn svd<'a>(
        &self,
        a: &Packed<'a>,
        values: &Packed,
        has_vectors: bool,
    ) -> Result<(Option<usize>, Option<Vectors<'a>>)> {
        let room = |rows| a.like(a.element, [rows, a.columns]);
        let vectors = has_vectors
            .then(|| Ok(Vectors { u: room(a.rows)?, v: room(a.columns)?, is_adjoint: false }));
        let vectors = vectors.transpose()?;
        // SAFETY: the caller vouches for the matrices and the values, and the vectors are new.
        Ok((unsafe { typed!(decompose(a, values, vectors.as_ref())) }?, vectors))
    }
}

/// # Safety
/// As for [`Engine::solve`] or [`Engine::det`], with `T`s.
unsafe fn eliminate<T: Double>(
    a: &Packed,
    b: Option<&Packed>,
    determinants: Option<&Packed>,
) -> Result<Option<usize>> {
    let (n, tolerance) = (a.rows, pivot_tolerance(a.rows, f64::EPSILON));
    let room = |par| {
        let solving =
            lu::solve::solve_in_place_scratch::<usize, T>(n, b.map_or(0, |it| it.columns), par);
        let factorising =
            lu::factor::lu_in_place_scratch::<usize, T>(n, n, par, Default::default());
        StackReq::all_of(&[
            StackReq::new::<usize>(2 * n),
            StackReq::new::<f64>(n),
            factorising.or(solving),
        ])
    };
    a.for_each(&room, &|place, par, stack| {
        // SAFETY: the caller vouches for the stacks, and this place is this thread's.
        let (mut a, b) = unsafe { (a.matrix::<T>(place), b.map(|it| it.matrix::<T>(place))) };
        let (mut orders, stack) = stack.make_with(2 * n, |_| 0_usize);
        let (mut cancelled, stack) = stack.make_with(n, |_| 0.0_f64);
        let (forward, backward) = orders.split_at_mut(n);
        let (info, order) =
            lu::factor::lu_in_place(a.as_mut(), forward, backward, par, stack, Default::default());
        if let Some(determinants) = determinants {
            let sign = if info.transposition_count % 2 == 1 { -1.0 } else { 1.0 };
            let product = sign * product_of((0..n).map(|at| a[(at, at)].converted()));
            // SAFETY: as above.
            unsafe { determinants.matrix::<T>(place).fill(product.converted()) };
        }
        let Some(b) = b else { return true };
        let size = |row, column| a[(row, column)].converted::<c64>().l1_norm();
        // Going by squares keeps both factors in the cache.
        for (rows, terms) in
            (0..n).step_by(64).flat_map(|row| (0..=row).step_by(64).map(move |term| (row, term)))
        {
            for row in rows..n.min(rows + 64) {
                let products =
                    (terms..row.min(terms + 64)).map(|term| size(row, term) * size(term, row));
                cancelled[row] = products.fold(cancelled[row], f64::max);
            }
        }
        let is_regular = (0..n).all(|row| size(row, row) > tolerance * cancelled[row]);
        lu::solve::solve_in_place_with_conj(a.as_ref(), a.as_ref(), order, Conj::No, b, par, stack);
        is_regular
    })
}

/// # Safety
/// As for [`Engine::cholesky`], with `T`s.
unsafe fn cholesky<T: Double>(a: &Packed) -> Result<Option<usize>> {
    a.for_each(
        &|par| llt::cholesky_in_place_scratch::<T>(a.rows, par, Default::default()),
        &|place, par, stack| {
            // SAFETY: the caller vouches for the stack, and this place is this thread's.
            let a = unsafe { a.matrix::<T>(place) };
            llt::cholesky_in_place(a, Default::default(), par, stack, Default::default()).is_ok()
        },
    )
}

/// # Safety
/// As for [`Engine::qr`], with `T`s.
unsafe fn orthogonalise<T: Double>(a: &Packed, take_r: &dyn Fn() -> Result<()>) -> Result<()> {
    let (m, n) = (a.rows, a.columns);
    let (k, block) = (m.min(n), qr::recommended_block_size::<T>(m, n));
    let factors = a.like(a.element, [block, k])?;
    a.for_each(
        &|par| qr::qr_in_place_scratch::<T>(m, n, block, par, Default::default()),
        &|place, par, stack| {
            // SAFETY: the caller vouches for the stack, and this place is this thread's.
            let (a, mut factors) = unsafe { (a.matrix::<T>(place), factors.matrix::<T>(place)) };
            factors.fill(T::zeroed());
            qr::qr_in_place(a, factors, par, stack, Default::default());
            true
        },
    )?;
    take_r()?;
    let applying = householder::apply_block_householder_sequence_on_the_left_in_place_scratch::<T>(
        m, block, k,
    );
    let room = faer::linalg::temp_mat_scratch::<T>(m, k).and(applying);
    let form_q = |place, par, stack: &mut MemStack| {
        // SAFETY: as above.
        let (mut a, factors) =
            unsafe { (a.matrix::<T>(place).subcols_mut(0, k), factors.matrix::<T>(place)) };
        let (mut q, stack) = faer::linalg::temp_mat_zeroed::<T, _, _>(m, k, stack);
        let mut q = faer::mat::AsMatMut::as_mat_mut(&mut q);
        q.as_mut().diagonal_mut().fill(T::of_u64(1));
        householder::apply_block_householder_sequence_on_the_left_in_place_with_conj(
            a.as_ref(),
            factors.as_ref(),
            Conj::No,
            q.as_mut(),
            par,
            stack,
        );
        a.copy_from(q);
        true
    };
    a.for_each(&|_| room, &form_q).map(drop)
}

/// Gives `work` a diagonal of `T`s, and keeps its real parts times `scale`.
///
/// # Safety
/// The values are `f64`s in host memory, and this place is this thread's.
unsafe fn with_values<T: Double>(
    (values, place): (&Packed, usize),
    scale: f64,
    stack: &mut MemStack,
    work: impl FnOnce(faer::diag::DiagMut<'_, T>, &mut MemStack) -> bool,
) -> bool {
    let (mut found, stack) = stack.make_with(values.rows, |_| T::zeroed());
    let has_converged = work(faer::diag::DiagMut::from_slice_mut(&mut found), stack);
    // SAFETY: the caller vouches for them.
    let mut values = unsafe { values.matrix::<f64>(place) };
    found.iter().enumerate().for_each(|(at, it)| values[(at, 0)] = scale * it.converted::<f64>());
    has_converged
}

/// # Safety
/// As for [`Engine::eigh`], with `T`s.
unsafe fn eigh<T: Double>(a: &Packed, values: &Packed, has_vectors: bool) -> Result<Option<usize>> {
    let (n, mode) =
        (a.rows, if has_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No });
    let room = |par| {
        let decomposing = evd::self_adjoint_evd_scratch::<T>(n, mode, par, Default::default());
        StackReq::all_of(&[
            faer::linalg::temp_mat_scratch::<T>(n, n),
            StackReq::new::<T>(n),
            decomposing,
        ])
    };
    // SAFETY: the caller vouches for the stacks, and each place is one thread's.
    a.for_each(&room, &|place, par, stack| unsafe {
        let a = a.matrix::<T>(place);
        let (mut copy, stack) = faer::linalg::temp_mat_zeroed::<T, _, _>(n, n, stack);
        let mut copy = faer::mat::AsMatMut::as_mat_mut(&mut copy);
        // faer's tolerance here is absolute, so a power of two brings the largest element near 1.
        let scale = f64::from_bits(a.norm_max().to_bits() & 0x7ff << 52).max(f64::MIN_POSITIVE);
        faer::zip!(copy.as_mut(), a.as_ref())
            .for_each(|faer::unzip!(to, from)| *to = (from.converted::<c64>() / scale).converted());
        with_values((values, place), scale, stack, |values, stack| {
            let vectors = has_vectors.then_some(a);
            evd::self_adjoint_evd(copy.as_ref(), values, vectors, par, stack, Default::default())
                .is_ok()
        })
    })
}

/// # Safety
/// As for [`Engine::svd`], with `T`s.
unsafe fn decompose<T: Double>(
    a: &Packed,
    values: &Packed,
    vectors: Option<&Vectors>,
) -> Result<Option<usize>> {
    let mode = if vectors.is_some() { ComputeSvdVectors::Thin } else { ComputeSvdVectors::No };
    // A tall matrix would go through faer's QR first, which drops nearly dependent columns.
    let method = svd::SvdParams { qr_ratio_threshold: f64::INFINITY, ..faer::Auto::<T>::auto() };
    let room = |par| {
        let decomposing = svd::svd_scratch::<T>(a.rows, a.columns, mode, mode, par, method.into());
        StackReq::new::<T>(a.columns).and(decomposing)
    };
    // SAFETY: the caller vouches for the stacks, and each place is one thread's.
    a.for_each(&room, &|place, par, stack| unsafe {
        let (u, v) = vectors.map(|it| (it.u.matrix::<T>(place), it.v.matrix::<T>(place))).unzip();
        with_values((values, place), 1.0, stack, |values, stack| {
            svd::svd(a.matrix::<T>(place).as_ref(), values, u, v, par, stack, method.into()).is_ok()
        })
    })
}

/// It keeps powers of two apart, so that it does not overflow on the way.
pub(super) fn product_of(factors: impl Iterator<Item = c64>) -> c64 {
    const STEP: f64 = (1_u128 << 127) as f64;
    let mut steps = 0_i64;
    let mut in_range = |mut it: c64| {
        while it.l1_norm() > STEP && it.is_finite() {
            (it, steps) = (it / STEP, steps + 1);
        }
        while it.l1_norm() < 1.0 / STEP && it != c64::ZERO {
            (it, steps) = (it * STEP, steps - 1);
        }
        it
    };
    let product = factors.fold(c64::ONE, |product, factor| {
        let factor = in_range(factor);
        // faer leaves NaN after a pivot of zero.
        if product == c64::ZERO { product } else { in_range(product * factor) }
    });
    (0..steps.abs()).fold(product, |it, _| if steps > 0 { it * STEP } else { it / STEP })
}
