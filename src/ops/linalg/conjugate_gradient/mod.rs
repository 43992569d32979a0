//! Solves sparse, symmetric, positive definite systems.
//!
//! The residual that the iteration updates drifts from the true one. So each round starts from the true
//! residual and finds a correction, and only the true residual is ever reported. Most systems take one
//! round. A round's residual is scaled to about 1, so that its squares neither overflow nor vanish.

mod cpu;
mod cuda;

use ndarray::Ix1;

use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::{DeviceArray, Float, SparseMatrix, Storage, StorageMut, View};

type Vector<T> = DeviceArray<T, Ix1>;

/// Solves `A x = b` by conjugate gradient, for a [`SparseMatrix`] that is symmetric and positive
/// definite.
///
/// Not converging is an [outcome](SolveOutcome) and not an error, so look at the report. It waits for
/// the queue. The same system gives the same bits in every run on one device.
///
/// ```
/// use warpline::{ConjugateGradient, Device, SolveOutcome, SparseMatrix};
///
/// let device = Device::best();
/// let a = SparseMatrix::from_csr(&device, (2, 2), &[0, 2, 4], &[0, 1, 0, 1], &[4.0, 1.0, 1.0, 3.0])?;
/// let b = device.upload_slice(&[6.0_f64, 7.0])?;
/// let (x, report) = ConjugateGradient::new().tolerance(1e-12).solve(&a, &b)?;
/// assert_eq!((report.outcome(), report.iterations()), (SolveOutcome::Converged, 2));
/// assert_eq!(x.round()?.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Debug)]
pub struct ConjugateGradient<'a, T> {
    tolerance: f64,
    limit: Option<usize>,
    diagonal: Option<View<'a, T, Ix1>>,
}

/// Why a [`ConjugateGradient`] stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SolveOutcome {
    /// The residual is within the tolerance.
    Converged,
    /// It took as many iterations as it may.
    LimitReached,
    /// The residual has stopped falling: the tolerance is finer than the type's rounding allows.
    Stalled,
    /// For some direction `p`, `pᵀ A p` was not a positive number.
    NotPositiveDefinite,
}

/// How a [`ConjugateGradient`] ended. Whatever the outcome, the solution is the last iterate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "the solution is only right if the outcome is `Converged`"]
pub struct SolveReport {
    outcome: SolveOutcome,
    iterations: usize,
    residual: f64,
}

impl SolveReport {
    /// Why it stopped.
    pub fn outcome(&self) -> SolveOutcome {
        self.outcome
    }

    /// The steps that it took, each with one product.
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// `‖b - A x‖ / ‖b‖`, computed afresh from the solution.
    pub fn residual(&self) -> f64 {
        self.residual
    }
}

/// One round's vectors, which are contiguous: the correction, its residual, the direction, and the
/// matrix times that.
struct Iteration<'a, T> {
    matrix: &'a SparseMatrix<T>,
    /// The inverse of the preconditioner, up to a factor.
    weights: Option<Vector<T>>,
    x: Vector<T>,
    r: Vector<T>,
    p: Vector<T>,
    q: Vector<T>,
}

/// Why a round ended.
#[derive(Clone, Copy, PartialEq)]
enum End {
    SmallEnough,
    Limit,
    NotPositive,
}

impl<T: Float> Default for ConjugateGradient<'_, T> {
    fn default() -> Self {
        Self { tolerance: 1e-5, limit: None, diagonal: None }
    }
}

impl<T: Float> Clone for ConjugateGradient<'_, T> {
    fn clone(&self) -> Self {
        Self { diagonal: self.diagonal.clone(), ..*self }
    }
}

impl<'a, T: Float> ConjugateGradient<'a, T> {
    /// With SciPy's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The [`residual`](SolveReport::residual) that is small enough. By default it is 1e-5.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The most iterations. By default they are ten times the rows.
    #[must_use]
    pub fn limit(self, iterations: usize) -> Self {
        Self { limit: Some(iterations), ..self }
    }

    /// Divides each residual by these positive numbers. The matrix's own
    /// [`diagonal`](SparseMatrix::diagonal) makes it Jacobi's preconditioner.
    #[must_use]
    pub fn preconditioner(self, diagonal: &'a DeviceArray<T, Ix1, impl Storage>) -> Self {
        Self { diagonal: Some(diagonal.view()), ..self }
    }

    /// The solution, from a first guess of zeros.
    ///
    /// # Errors
    /// If the matrix is not square, a vector has another length or device or is not finite, the
    /// preconditioner is not positive, or the tolerance is negative or not finite.
    pub fn solve(
        &self,
        matrix: &SparseMatrix<T>,
        b: &DeviceArray<T, Ix1, impl Storage>,
    ) -> Result<(DeviceArray<T, Ix1>, SolveReport)> {
        let mut x = during("conjugate gradient", || matrix.device().zeros(b.len()))?;
        self.solve_in_place(matrix, b, &mut x).map(|report| (x, report))
    }

    /// [`solve`](Self::solve), from the first guess in `x`. After a bad argument that is not written.
    pub fn solve_in_place(
        &self,
        matrix: &SparseMatrix<T>,
        b: &DeviceArray<T, Ix1, impl Storage>,
        x: &mut DeviceArray<T, Ix1, impl StorageMut>,
    ) -> Result<SolveReport> {
        during("conjugate gradient", || {
            let mut it = self.prepare(matrix, b.view(), x.view())?;
            it.r.copy_from(b)?;
            let [b_scale, b_norm] = it.scale_residual()?;
            if b_scale == 0.0 {
                x.fill(T::zeroed())?;
                return Ok(SolveReport {
                    outcome: SolveOutcome::Converged,
                    iterations: 0,
                    residual: 0.0,
                });
            }
            let limit = self.limit.unwrap_or(b.len().saturating_mul(10));
            let (mut iterations, mut end, mut before) = (0, End::SmallEnough, f64::INFINITY);
            loop {
                matrix.matmul_into(x, &mut it.q)?;
                b.sub_into(&it.q, &mut it.r)?;
                let [scale, norm] = it.scale_residual()?;
                let residual = scale / b_scale * (norm / b_norm);
                let outcome = match () {
                    () if residual <= self.tolerance => Some(SolveOutcome::Converged),
                    () if end == End::NotPositive || !scale.is_finite() => {
                        Some(SolveOutcome::NotPositiveDefinite)
                    }
                    () if iterations == limit => Some(SolveOutcome::LimitReached),
                    () => (iterations > 0 && residual >= before).then_some(SolveOutcome::Stalled),
                };
                if let Some(outcome) = outcome {
                    return Ok(SolveReport { outcome, iterations, residual });
                }
                // One round can gain no more digits than the type has.
                let epsilon = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
                let goal = norm * (self.tolerance / residual).clamp(epsilon, 0.5);
                let steps;
                (end, steps) = it.round(goal * goal, limit - iterations)?;
                x.scaled_add(T::nearest(scale), &it.x)?;
                (iterations, before) = (iterations + steps, residual);
            }
        })
    }

    fn prepare<'m>(
        &self,
        matrix: &'m SparseMatrix<T>,
        b: View<'_, T, Ix1>,
        x: View<'_, T, Ix1>,
    ) -> Result<Iteration<'m, T>> {
        let (device, (rows, columns), tolerance) = (matrix.device(), matrix.dim(), self.tolerance);
        ensure!(
            rows == columns,
            ShapeMismatch,
            "the matrix has shape [{rows}, {columns}], which is not square"
        );
        ensure!(
            (0.0..f64::INFINITY).contains(&tolerance),
            InvalidArgument,
            "the tolerance is {tolerance:?}, but must be finite, and 0 or more"
        );
        // The least element, of a vector that is fit to use.
        let least_of = |name: &str, vector: &View<'_, T, Ix1>| {
            vector.expect(name, device, &[rows])?;
            let ends: [T; 2] =
                if rows > 0 { vector.min_max()?.into() } else { [T::nearest(1.0); 2] };
            for end in ends {
                ensure!(end.to_f64().is_finite(), InvalidArgument, "{name} has the element {end}");
            }
            Ok(ends[0])
        };
        least_of("the right-hand side", &b)?;
        least_of("the first guess", &x)?;
        let inverted = |diagonal| {
            let least = least_of("the preconditioner", diagonal)?;
            ensure!(
                least != T::zeroed() && least.to_f64().is_sign_positive(),
                InvalidArgument,
                "the preconditioner has the element {least}, but all must be positive"
            );
            device.full((), least)? / diagonal
        };
        let (weights, new) =
            (self.diagonal.as_ref().map(inverted).transpose()?, || device.unwritten(rows));
        Ok(Iteration { matrix, weights, x: new()?, r: new()?, p: new()?, q: new()? })
    }
}

impl<T: Float> Iteration<'_, T> {
    /// Divides the residual by its greatest magnitude. Gives that, and the norm that is left.
    fn scale_residual(&mut self) -> Result<[f64; 2]> {
        let (least, greatest) =
            if self.r.is_empty() { (T::zeroed(), T::zeroed()) } else { self.r.min_max()? };
        let scale = if greatest > -least { greatest } else { -least };
        if scale == T::zeroed() {
            return Ok([0.0; 2]);
        }
        self.r.div_in_place(scale)?;
        Ok([scale.to_f64(), self.r.dot(&self.r)?.to_f64().sqrt()])
    }

    /// Iterates from zero, until the residual's squared norm is within the goal. Also gives the steps.
    fn round(&mut self, goal: f64, limit: usize) -> Result<(End, usize)> {
        self.x.fill(T::zeroed())?;
        match &self.weights {
            Some(weights) => self.r.mul_into(weights, &mut self.p)?,
            None => self.p.copy_from(&self.r)?,
        }
        let scalars = [self.r.dot(&self.p)?.to_f64(), goal];
        match self.matrix.device().backend() {
            Backend::Cpu(_) => cpu::iterate(self, scalars, limit),
            Backend::Cuda(stream) => cuda::iterate(stream, self, scalars, limit),
        }
    }
}
