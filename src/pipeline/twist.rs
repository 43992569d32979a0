//! Twists from host array to host array.

use std::ops::Range;

use ndarray::{Array2, ArrayRef2, s};

use super::lanes::Need;
use super::{Pipeline, row_bytes, split};
use crate::error::{Result, during};
use crate::layout::Layout;
use crate::ops::twist::checked_width;
use crate::{Float, Twist, array};

/// On one kind of device each form gives exactly what [`Twist`] gives in one piece. Where a GPU and
/// the CPU share the work, it keeps the twist's tolerance.
///
/// For weights or normals use [`run_into`](Self::run_into), and upload each band's
/// [`rows`](super::Band::rows) of them.
impl Pipeline {
    /// The twisted points, as a new host array.
    pub fn twist<T: Float>(&mut self, twist: &Twist, points: &ArrayRef2<T>) -> Result<Array2<T>> {
        let mut twisted = during("twist", || array::host_zeros(points.raw_dim()))?;
        self.twist_into(twist, points, &mut twisted)?;
        Ok(twisted)
    }

    /// [`twist`](Self::twist), into a host array of yours.
    pub fn twist_into<T: Float>(
        &mut self,
        twist: &Twist,
        points: &ArrayRef2<T>,
        twisted: &mut ArrayRef2<T>,
    ) -> Result<()> {
        during("twist", || Layout::of_host(twisted).expect_shape("the output", points.shape()))?;
        let bands = self.plan_twist(twist, points, 2)?;
        let outcome =
            self.execute(&bands, split(twisted.view_mut(), &bands), |device, rows, mut part| {
                device.with_input(&points.slice(s![rows, ..]), |band| {
                    device.with_output(&mut part, |mut twisted| twist.run_into(&band, &mut twisted))
                })
            });
        outcome.map(drop)
    }

    /// [`twist`](Self::twist), replacing the points.
    ///
    /// ```
    /// use warpline::{Device, Pipeline, Twist, ndarray::aview_mut2};
    ///
    /// let mut points = vec![[1.0_f32, 2.0, 0.0]; 1000];
    /// let twist = Twist::new(std::f64::consts::FRAC_PI_2);
    /// Pipeline::new([Device::best()]).twist_in_place(&twist, &mut aview_mut2(&mut points))?;
    /// assert!((points[999][0] + 1.0).abs() < 1e-6);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn twist_in_place<T: Float>(
        &mut self,
        twist: &Twist,
        points: &mut ArrayRef2<T>,
    ) -> Result<()> {
        let bands = self.plan_twist(twist, points, 1)?;
        let outcome =
            self.execute(&bands, split(points.view_mut(), &bands), |device, _, mut part| {
                device.with_input_and_output(&mut part, |mut band| twist.run_in_place(&mut band))
            });
        outcome.map(drop)
    }

    /// Bands with room for that many arrays like the points.
    fn plan_twist<T: Float>(
        &mut self,
        twist: &Twist,
        points: &ArrayRef2<T>,
        arrays: usize,
    ) -> Result<Vec<Range<usize>>> {
        during("twist", || {
            checked_width("the points", points.shape())?;
            twist.rate::<T>()?;
            self.plan(
                0..points.nrows(),
                Need { bytes_per_row: arrays * row_bytes(points), halo: 0 },
            )
        })
    }
}
