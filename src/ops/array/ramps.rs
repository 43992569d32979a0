//! Ones and evenly spaced values.

use ndarray::{IntoDimension, Ix1, Ix2, s};

use crate::compute::random::ramp;
use crate::error::{Result, during, ensure};
use crate::{Device, DeviceArray, Float, Number, Real};

impl Device {
    /// An array with 1 in every element.
    pub fn ones<T: Number, Sh: IntoDimension>(&self, shape: Sh) -> Result<DeviceArray<T, Sh::Dim>> {
        self.full(shape, T::of_u64(1))
    }

    /// The identity matrix.
    #[doc(alias = "identity")]
    pub fn eye<T: Number>(&self, side: usize) -> Result<DeviceArray<T, Ix2>> {
        let mut eye = during("eye", || self.zeros((side, side)))?;
        eye.diagonal_mut()?.fill(T::ONE).map(|()| eye)
    }

    /// `start`, `start + step` and so on, up to but without `stop`. Floats are computed in `f64`,
    /// and their count is `(stop - start) / step` rounded up, as in NumPy.
    ///
    /// ```
    /// assert_eq!(warpline::Device::best().arange(10, 0, -4)?.to_vec()?, [10, 6, 2]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the step is zero, or a value is not finite.
    pub fn arange<T: Real>(&self, start: T, stop: T, step: T) -> Result<DeviceArray<T, Ix1>> {
        during("arange", || {
            expect_finite([("start", start), ("stop", stop), ("step", step)])?;
            ensure!(step != T::zeroed(), InvalidArgument, "the step is 0");
            let (count, line) = match [start, stop, step].map(T::whole) {
                [Some(start), Some(stop), Some(step)] => {
                    let span = ((stop - start) * step.signum()).max(0).unsigned_abs();
                    let count = span.div_ceil(step.unsigned_abs()).try_into().unwrap_or(usize::MAX);
                    (count, [start as u64, step as u64])
                }
                _ => {
                    let [start, stop, step] = [start, stop, step].map(T::to_f64);
                    // In `f32`, 0.01 is a little less, which must not let 1.0 into 0..1.
                    let count = T::of_complex(((stop - start) / step).into()).to_f64();
                    let count = count.ceil() as usize;
                    (count, [start, step].map(f64::to_bits))
                }
            };
            let mut out = self.unwritten(count)?;
            ramp(T::DTYPE).generate(&[line], &mut out)?;
            Ok(out)
        })
    }

    /// `count` evenly spaced values from `start` to `stop`, both included.
    ///
    /// ```
    /// assert_eq!(warpline::Device::best().linspace(0.0, 1.0, 3)?.to_vec()?, [0.0, 0.5, 1.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If either, or their difference, is not finite.
    pub fn linspace<T: Float>(
        &self,
        start: T,
        stop: T,
        count: usize,
    ) -> Result<DeviceArray<T, Ix1>> {
        during("linspace", || {
            let (first, span) = (start.to_f64(), stop.to_f64() - start.to_f64());
            expect_finite([("start", first), ("stop", stop.to_f64()), ("span", span)])?;
            let line = [first, span / (count.max(2) - 1) as f64].map(f64::to_bits);
            let mut out = self.unwritten(count)?;
            ramp(T::DTYPE).generate(&[line], &mut out)?;
            if count > 1 {
                out.slice_mut(s![-1])?.fill(stop)?;
            }
            Ok(out)
        })
    }
}

fn expect_finite<T: Real>(values: [(&str, T); 3]) -> Result<()> {
    for (name, value) in values {
        ensure!(
            value.to_f64().is_finite(),
            InvalidArgument,
            "the {name} is {value}, but must be finite"
        );
    }
    Ok(())
}
