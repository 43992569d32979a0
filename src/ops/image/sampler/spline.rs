//! The coefficients of the B-spline through an array's samples.
//!
//! They undo the blur that the spline is at whole places. That inverse falls off so fast that a short
//! separable filter holds it to the last bit, with no recursion to keep a line on one thread.

use super::Operands;
use crate::dtype::DType;
use crate::error::{Result, during, ensure};
use crate::layout::Scratch;
use crate::ops::image::filter::line::{Line, Operation};
use crate::ops::image::filter::pass;
use crate::ops::image::spans::Span;
use crate::{Border, Filter};

const HIGHEST_ORDER: u8 = 5;

impl Filter {
    /// The coefficients of the B-spline through the samples, with an order of 0 to 5 for each axis:
    /// `scipy.ndimage.spline_filter`. Orders 0 and 1 leave an axis alone, and the default border is
    /// `Mirror`. An array that is sampled many times needs this only once, into floats:
    ///
    /// ```
    /// use warpline::{Border, Device, Filter, Interpolation, Warp};
    ///
    /// let line = Device::best().upload_slice(&[0_u8, 0, 60, 0, 0])?;
    /// let coefficients = Filter::spline([3])?.run_as::<f32, _, _>(&line)?;
    /// let shift = Warp::shift([1.0]).interpolation(Interpolation::Spline(3)).border(Border::Mirror);
    /// let moved = shift.prefilter(false).run(&coefficients)?;
    /// assert_eq!(moved.round()?.to_vec()?, [0.0, 0.0, 0.0, 60.0, 0.0]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an order is above 5.
    #[doc(alias("spline_filter", "spline_filter1d"))]
    pub fn spline(orders: impl AsRef<[u8]>) -> Result<Self> {
        during("filter", || {
            let each =
                orders.as_ref().iter().map(|&it| Ok(weights(checked_order(it)?, DType::F64)));
            Ok(Self::separable(each.collect::<Result<Vec<_>>>()?).border(Border::Mirror))
        })
    }
}

pub(super) fn checked_order(order: u8) -> Result<u32> {
    ensure!(
        order <= HIGHEST_ORDER,
        InvalidArgument,
        "the spline's order is {order}, but must be at most {HIGHEST_ORDER}"
    );
    Ok(order.into())
}

/// The inverse's weights, as far as this float can tell them from zero.
fn weights(order: u32, float: DType) -> Vec<f64> {
    // The blur's spectrum is a polynomial in u = z + 1/z, with these roots.
    let pair = |linear: f64, constant: f64| {
        let spread = (linear * linear / 4.0 - constant).sqrt();
        vec![constant / (-linear / 2.0 - spread), -linear / 2.0 - spread]
    };
    let roots = match order {
        0 | 1 => return vec![1.0],
        2 => vec![-6.0],
        3 => vec![-4.0],
        4 => pair(76.0, 228.0),
        _ => pair(26.0, 64.0),
    };
    // The inverse of one factor is a multiple of its pole to the power of the distance. That of two
    // is the difference of theirs.
    let terms = Vec::from_iter(roots.iter().zip([1.0, -1.0]).map(|(root, sign): (&f64, f64)| {
        let spread = (root * root - 4.0).sqrt();
        (2.0 / (root - spread), sign / spread)
    }));
    let least =
        if float == DType::F32 { 2.0 * f64::from(f32::EPSILON) } else { f64::EPSILON / 2.0 };
    let radius = least.log(terms[0].0.abs()).ceil() as i32;
    let at =
        |distance: i32| terms.iter().map(|(pole, size)| size * pole.powi(distance.abs())).sum();
    let weights: Vec<f64> = (-radius..=radius).map(at).collect();
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

/// What a spline is sampled from.
pub(super) struct Coefficients {
    pub array: Scratch,
    pub dtype: DType,
    /// How far they reach beyond the source at each end of each axis.
    pub pad: usize,
}

impl Coefficients {
    /// For the source as this border extends it. Up to order 1 they are its samples, as floats.
    ///
    /// # Safety
    /// The source is readable on its device, and not empty.
    pub unsafe fn of(arrays: Operands<'_>, order: u32, border: Border) -> Result<Self> {
        let Operands { device, source, axes, .. } = arrays;
        let dtype = if arrays.dtype == DType::F64 { DType::F64 } else { DType::F32 };
        if order <= 1 && dtype == arrays.dtype {
            return Ok(Self { array: Scratch::for_output(device, source, true)?, dtype, pad: 0 });
        }
        // Coefficients repeat as the samples do, but beyond a flat border they only tend to it.
        let weights = weights(order, dtype);
        let radius = weights.len() / 2;
        let pad = if matches!(border, Border::Nearest | Border::Constant(_)) { radius } else { 0 };
        let mut shape = source.shape.clone();
        let lines = axes.iter().map(|&axis| {
            shape[axis] += 2 * pad;
            let span = Span { axis, offset: -((radius + pad) as i64), size: weights.len() };
            let lengths = [source.shape[axis], shape[axis]];
            Line::weighted(Operation::Sum, span, border, lengths, &|at| weights[at])
        });
        let lines = lines.collect::<Result<_>>()?;
        let array = Scratch::new(device, dtype.size(), &shape)?;
        // SAFETY: the caller vouches for the source, and the scratch differs only along the lines.
        unsafe { pass::run(device, lines, [(source, arrays.dtype), (&array.layout, dtype)], 0) }?;
        Ok(Self { array, dtype, pad })
    }
}
