//! The weights of a resize along one axis. cuda/ops/image/resize/scale.cuh has the same formulas.

use std::f64::consts::PI;
use std::ops::Range;

use bytemuck::NoUninit;

use super::Resampling;
use crate::Float;
use crate::dtype::DType;

#[derive(Clone, Copy, PartialEq, NoUninit)]
#[repr(u32)]
enum Method {
    Nearest,
    Box,
    Bilinear,
    Bicubic,
    Lanczos,
}

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
pub(super) struct Scale {
    pub source_length: i64,
    pub length: i64,
    /// Source samples from one output to the next.
    pub step: f64,
    /// How far a window reaches from its centre, in source samples.
    support: f64,
    /// One over the filter's width, which is the step where the image shrinks, and else one.
    reciprocal: f64,
    /// A power of two. Each weight is a whole number of parts, and those of a window add up to this
    /// many. So no sum of ones is rounded, and no mean of finite samples overflows.
    parts: f64,
    /// What the weights of a window add up to. Where some are negative, a sum of floats can exceed
    /// every sample on its way, so it is halved until its end.
    pub headroom: f64,
    method: Method,
    /// The most samples in a window.
    pub taps: u32,
}

impl Scale {
    /// For samples of this type, and sums in `f32`.
    pub fn new(resampling: Resampling, source_length: i64, length: i64, dtype: DType) -> Self {
        let (method, reach) = match resampling {
            _ if source_length == length => (Method::Nearest, 0.0),
            Resampling::Nearest => (Method::Nearest, 0.0),
            Resampling::Box => (Method::Box, 0.5),
            Resampling::Bilinear => (Method::Bilinear, 1.0),
            Resampling::Bicubic => (Method::Bicubic, 2.0),
            Resampling::Lanczos => (Method::Lanczos, 3.0),
        };
        let step = source_length as f64 / length as f64;
        let (support, reciprocal) = (reach * step.max(1.0), 1.0 / step.max(1.0));
        // Rounding may add a sample at the very edge of a window, where only a box has weight.
        let taps = (2.0 * support).ceil() + f64::from(u8::from(method == Method::Box));
        let taps = taps.clamp(1.0, source_length as f64) as u32;
        let has_lobes = matches!(method, Method::Bicubic | Method::Lanczos);
        // An `f32` holds 2²⁴ parts. It must hold each sum, which lobes can take beyond 1.
        let parts = f64::from(1 << (f32::MANTISSA_DIGITS - u32::from(has_lobes)));
        let headroom = if has_lobes && dtype.is_float() { 0.5 } else { 1.0 };
        Self { source_length, length, step, support, reciprocal, parts, headroom, method, taps }
    }

    /// With the finer weights that sums in `f64` allow.
    pub fn in_f64(self) -> Self {
        let finer = 1 << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);
        Self { parts: self.parts * f64::from(finer), ..self }
    }

    fn centre(&self, output: usize) -> f64 {
        (output as f64 + 0.5) * self.step
    }

    /// The source samples of an output. Both ends rise with it.
    pub fn window(&self, output: usize) -> Range<usize> {
        let (centre, length) = (self.centre(output), self.source_length as usize);
        if self.method == Method::Nearest {
            let nearest = (centre as usize).min(length - 1);
            return nearest..nearest + 1;
        }
        let start = (centre - self.support + 0.5) as usize;
        start..((centre + self.support + 0.5) as usize).min(length).min(start + self.taps as usize)
    }

    /// Writes the weights of that window.
    #[inline(always)]
    pub fn weigh<Cell: Float>(&self, output: usize, weights: &mut [Cell]) {
        let (centre, window) = (self.centre(output), self.window(output));
        let all = window.map(|at| self.weight_at((at as f64 - centre + 0.5) * self.reciprocal));
        let (total, part) = (all.clone().sum::<f64>(), self.headroom / self.parts);
        // It rounds the running sum and not each weight, so that no part is lost.
        let (mut sum, mut given) = (0.0, 0.0);
        for (place, weight) in weights.iter_mut().zip(all) {
            sum += weight;
            let due = (sum / total * self.parts).round_ties_even();
            (*place, given) = (Cell::nearest((due - given) * part), due);
        }
    }

    #[inline(always)]
    fn weight_at(&self, distance: f64) -> f64 {
        let x = distance.abs();
        match self.method {
            Method::Nearest => 1.0,
            Method::Box if distance > -0.5 && distance <= 0.5 => 1.0,
            Method::Bilinear if x < 1.0 => 1.0 - x,
            Method::Bicubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Method::Bicubic if x < 2.0 => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            Method::Lanczos if x == 0.0 => 1.0,
            // The sine of a rounded multiple of π is not quite zero.
            Method::Lanczos if x < 3.0 && x.fract() != 0.0 => {
                3.0 * (PI * x).sin() * (PI * x / 3.0).sin() / (PI * x).powi(2)
            }
            _ => 0.0,
        }
    }
}

crate::driver::mirrored! {
    "ops/image/resize/scale.cuh" {
        Scale { source_length, length, step, support, reciprocal, parts, headroom, method, taps },
        Method::Nearest as "Method::NEAREST", Method::Box as "Method::BOX",
        Method::Bilinear as "Method::BILINEAR", Method::Bicubic as "Method::BICUBIC",
        Method::Lanczos as "Method::LANCZOS",
    }
}
