//! Escape counts of the Mandelbrot set.

mod cpu;
mod cuda;
mod job;

use ndarray::{IntoDimension, Ix2};

use self::job::Job;
use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::{Device, DeviceArray, StorageMut};

/// The width of the default view, in the complex plane.
const DEFAULT_SPAN: f64 = 3.0;

/// For each pixel, how many updates z ← z² + c it survives, from z = 0, before |z|² > 4.
///
/// Pixel (row, column) is c = (x0 + column·dx) + i(y0 - row·dy). An update is
/// `re' = (re·re - im·im) + cr` and `im' = (2·re)·im + ci`, in `f64` with no fused multiply-add, so
/// every device gives the same counts. Points of the set get the limit.
///
/// ```
/// use warpline::{Device, Mandelbrot};
///
/// let real_axis = Mandelbrot::new().origin(-1.0, 0.0).step(0.5, 0.5).limit(100);
/// assert_eq!(real_axis.run(&Device::best(), (1, 5))?.to_vec()?, [100, 100, 100, 4, 2]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Mandelbrot {
    origin: (f64, f64),
    step: Option<(f64, f64)>,
    limit: u32,
}

impl Default for Mandelbrot {
    fn default() -> Self {
        Self::new()
    }
}

impl Mandelbrot {
    /// The whole set in a square image: the origin is -2 + 1.5i, both steps are 3 / columns, and
    /// the limit is 512.
    pub fn new() -> Self {
        Self { origin: (-2.0, 1.5), step: None, limit: 512 }
    }

    /// The point x0 + i·y0 of the top left pixel.
    pub fn origin(self, x0: f64, y0: f64) -> Self {
        Self { origin: (x0, y0), ..self }
    }

    /// The distance between columns, and that between rows.
    pub fn step(self, dx: f64, dy: f64) -> Self {
        Self { step: Some((dx, dy)), ..self }
    }

    /// The most updates to count.
    pub fn limit(self, limit: u32) -> Self {
        Self { limit, ..self }
    }

    /// The counts of an image with these rows and columns.
    ///
    /// # Errors
    /// If the origin or a step is not finite.
    pub fn run(
        &self,
        device: &Device,
        shape: impl IntoDimension<Dim = Ix2>,
    ) -> Result<DeviceArray<u32, Ix2>> {
        let mut counts = during("mandelbrot", || device.unwritten(shape))?;
        self.run_into(&mut counts)?;
        Ok(counts)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory, except
    /// for a few MiB on a card that drives a display, where it works in short stages and waits.
    ///
    /// # Errors
    /// As for `run`. The array is then not written.
    pub fn run_into(&self, counts: &mut DeviceArray<u32, Ix2, impl StorageMut>) -> Result<()> {
        during("mandelbrot", || {
            let (height, width) = counts.dim();
            let fitting = DEFAULT_SPAN / width.max(1) as f64;
            let ((x0, y0), (dx, dy)) = (self.origin, self.step.unwrap_or((fitting, fitting)));
            for (name, a, b) in [("origin", x0, y0), ("step", dx, dy)] {
                let are_finite = a.is_finite() && b.is_finite();
                ensure!(
                    are_finite,
                    InvalidArgument,
                    "the {name} is ({a}, {b}), but must be finite"
                );
            }
            let job = Job {
                counts: counts.layout().plane(),
                height: height as u64,
                width: width as u64,
                origin: [x0, y0],
                step: [dx, dy],
                limit: self.limit.into(),
            };
            // SAFETY: the counts are borrowed exclusively, and have the job's size.
            unsafe {
                match counts.device().backend() {
                    _ if self.limit == 0 || counts.is_empty() => counts.fill(0)?,
                    Backend::Cpu(_) => cpu::run(&job),
                    Backend::Cuda(stream) => cuda::run(stream, &job)?,
                }
            }
            Ok(())
        })
    }
}
