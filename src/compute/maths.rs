//! exp, ln, sin, cos, erf and erfc of blocks of floats, with no branch or table, so that they
//! vectorise. The standard library's take one value at a time.

/// Up to `1 / (N - 1)!`.
const fn inverse_factorials<const N: usize>() -> [f64; N] {
    let (mut terms, mut n) = ([1.0; N], 1);
    while n < N {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
}

const INVERSE_FACTORIALS: [f64; 20] = inverse_factorials();

/// The coefficients of a series, from an expression in `$k`.
macro_rules! series {
    ($float:ty; $count:expr, |$k:ident| $term:expr) => {
        const {
            let (mut terms, mut $k) = ([0.0; $count], 0);
            while $k < $count {
                terms[$k] = $term as $float;
                $k += 1;
            }
            terms
        }
    };
}

const fn alternating(k: usize) -> f64 {
    if k.is_multiple_of(2) { 1.0 } else { -1.0 }
}

/// The functions for one type. Its module sets the constants that depend on the precision.
macro_rules! functions {
    ($float:ident, $bits:ident) => {
        use std::$float::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};
        use std::f64::consts::FRAC_2_SQRT_PI;

        use super::{INVERSE_FACTORIALS, alternating};
        use crate::compute::cpu::{Block, for_block};
        use crate::host;

        const MANTISSA_BITS: u32 = $float::MANTISSA_DIGITS - 1;
        const BIAS: $bits = $float::MAX_EXP as $bits - 1;

        /// Adding this rounds to a whole number, which then stands in the lowest bits.
        const ROUNDER: $float = ((3 as $bits) << (MANTISSA_BITS - 1)) as $float;

        #[inline(always)]
        fn polynomial<const N: usize>(x: $float, terms: [$float; N]) -> $float {
            let mut sum = terms[N - 1];
            for k in (0..N - 1).rev() {
                sum = sum.mul_add(x, terms[k]);
            }
            sum
        }

        /// `factor` times e to the `x`, rounded into the subnormals only once.
        #[inline(always)]
        fn scaled_exp(x: $float, factor: $float) -> $float {
            let x = x.clamp(-EXP_LIMIT, EXP_LIMIT);
            let rounded = x.mul_add(LOG2_E, ROUNDER);
            let power = rounded - ROUNDER;
            let rest = power.mul_add(-LN_2_REST, power.mul_add(-LN_2, x));
            let above_one = rest * polynomial(rest, series!($float; EXP_TERMS, |k| INVERSE_FACTORIALS[k + 1]));
            // The power of two is applied in halves, each of which is a normal number.
            let biased = rounded.to_bits().wrapping_sub(ROUNDER.to_bits()).wrapping_add(2 * BIAS);
            let halves = [biased >> 1, biased - (biased >> 1)];
            above_one.mul_add(factor, factor)
                * $float::from_bits(halves[0] << MANTISSA_BITS)
                * $float::from_bits(halves[1] << MANTISSA_BITS)
        }

        #[inline(always)]
        fn ln_of(x: $float) -> $float {
            const ROOT: $bits = FRAC_1_SQRT_2.to_bits();
            const LIFT: $float = ((1 as $bits) << MANTISSA_BITS) as $float;
            let is_subnormal = x < $float::MIN_POSITIVE;
            let bits = if is_subnormal { x * LIFT } else { x }.to_bits();
            // x is 2 to the `power` times 1 + f, which lies between the roots of 1/2 and 2.
            let bits = bits.wrapping_add((1.0 as $float).to_bits() - ROOT);
            let offset = ROUNDER + (BIAS + if is_subnormal { MANTISSA_BITS as $bits } else { 0 }) as $float;
            let power = $float::from_bits(ROUNDER.to_bits() + (bits >> MANTISSA_BITS)) - offset;
            let f = $float::from_bits((bits & ((1 << MANTISSA_BITS) - 1)) + ROOT) - 1.0;
            // ln(1 + f) is twice the inverse hyperbolic tangent of s.
            let s = f / (2.0 + f);
            let tail = polynomial(s * s, series!($float; LN_TERMS, |k| 2.0 / (2 * k + 3) as f64));
            let of_mantissa = s.mul_add((s * s).mul_add(tail, -f), f);
            let value = power.mul_add(LN_2, power.mul_add(LN_2_REST, of_mantissa));
            match x {
                0.0 => $float::NEG_INFINITY,
                $float::INFINITY => x,
                _ if x > 0.0 => value,
                _ => $float::NAN,
            }
        }

        /// The sine of `x` plus some quarter turns, for an `x` up to `LARGEST_ANGLE`.
        #[inline(always)]
        fn sine_of(x: $float, quarter_turns: $bits) -> $float {
            let rounded = x.mul_add(FRAC_2_PI, ROUNDER);
            let (quarters, mut rest) = (rounded - ROUNDER, x);
            for part in QUARTER_TURN {
                rest = quarters.mul_add(-part, rest);
            }
            let sine = series!($float; SINE_TERMS, |k| -alternating(k) * INVERSE_FACTORIALS[2 * k + 3]);
            let cosine = series!($float; SINE_TERMS + 2, |k| alternating(k) * INVERSE_FACTORIALS[2 * k]);
            let (square, quadrant) = (rest * rest, rounded.to_bits().wrapping_add(quarter_turns));
            let sine = (rest * square).mul_add(polynomial(square, sine), rest);
            let value = if quadrant & 1 == 0 { sine } else { polynomial(square, cosine) };
            let value = if quadrant & 2 == 0 { value } else { -value };
            if quarter_turns == 0 && x == 0.0 { x } else { value }
        }

        /// By Shepherd and Laframboise's form, for an `x` that is not negative.
        #[inline(always)]
        fn erfc_of_positive(x: $float) -> $float {
            let x = x.clamp(0.0, ERFC_IS_ZERO);
            let scaled = polynomial((x - ERFC_CENTRE) / (x + ERFC_CENTRE), ERFC) / x.mul_add(2.0, 1.0);
            // What rounding takes from the square would cost as many ulps as the square is large.
            let (square, lost) = (x * x, x.mul_add(x, -(x * x)));
            scaled_exp(-square, scaled.mul_add(-lost, scaled))
        }

        #[inline(always)]
        fn erfc_of(x: $float) -> $float {
            let value = erfc_of_positive(x.abs());
            if x < 0.0 { 2.0 - value } else { value }
        }

        #[inline(always)]
        fn erf_of(x: $float) -> $float {
            let terms = series!($float; ERF_TERMS, |k| {
                alternating(k) * FRAC_2_SQRT_PI * INVERSE_FACTORIALS[k] / (2 * k + 1) as f64
            });
            let far = (1.0 - erfc_of_positive(x.abs())).copysign(x);
            if x.abs() < 0.9 { x * polynomial(x * x, terms) } else { far }
        }

        #[inline(always)]
        pub fn nan_to_num(x: $float) -> $float {
            if x.is_nan() { 0.0 } else { x.clamp($float::MIN, $float::MAX) }
        }

        functions!(@blocks $float:
            exp(x) = scaled_exp(x, 1.0), else $float::exp;
            ln(x) = ln_of(x), else $float::ln;
            sin(x) = sine_of(x, 0), else $float::sin, beyond LARGEST_ANGLE;
            cos(x) = sine_of(x, 1), else $float::cos, beyond LARGEST_ANGLE;
            erf(x) = erf_of(x), else erf_of;
            erfc(x) = erfc_of(x), else erfc_of;
        );
    };
    (@blocks $float:ident: $($name:ident($x:ident) = $fast:expr, else $plain:path $(, beyond $limit:ident)?;)*) => {$(
        /// # Safety
        /// The block is of this type.
        pub unsafe fn $name(block: Block) {
            // SAFETY: the caller vouches for the block.
            unsafe {
                if !host::has_fused_multiply_add() {
                    return for_block(block, |$x: $float, (), ()| $plain($x));
                }
                for_block(block, #[inline(always)] |$x: $float, (), ()| $fast);
                $(
                    let ([out, inputs, ..], length) = block;
                    let inputs = std::slice::from_raw_parts(host::pointer_to::<$float>(inputs), length);
                    if inputs.iter().fold(false, |any, x| any | (x.abs() > $limit)) {
                        for (index, &x) in inputs.iter().enumerate().filter(|it| it.1.abs() > $limit) {
                            *host::pointer_to::<$float>(out).add(index) = $plain(x);
                        }
                    }
                )?
            }
        }
    )*};
}

pub(super) mod single {
    const EXP_LIMIT: f32 = 110.0;
    const EXP_TERMS: usize = 7;
    const LN_TERMS: usize = 4;
    const SINE_TERMS: usize = 4;
    const ERF_TERMS: usize = 10;
    const LN_2_REST: f32 = -1.904_654_2e-9;
    const QUARTER_TURN: [f32; 3] = [std::f32::consts::FRAC_PI_2, -4.371_139e-8, -1.715_124_5e-15];
    const LARGEST_ANGLE: f32 = 1e5;
    const ERFC_IS_ZERO: f32 = 10.1;
    const ERFC_CENTRE: f32 = 2.0;

    /// A Chebyshev fit of (1 + 2x) exp(x²) erfc(x), in powers of (x - centre) / (x + centre).
    #[rustfmt::skip]
    const ERFC: [f32; 11] = [
        1.276_978_4, -0.092_763_916, -0.166_031_3, 0.164_053_65, -0.054_205_723, -0.008_047_966,
        0.008_639_491, 0.001_282_442_5, -0.001_251_374_8, -0.000_373_059_06, 2.166_779e-5,
    ];

    functions!(f32, u32);
}

pub(super) mod double {
    const EXP_LIMIT: f64 = 760.0;
    const EXP_TERMS: usize = 13;
    const LN_TERMS: usize = 10;
    const SINE_TERMS: usize = 8;
    const ERF_TERMS: usize = 17;
    const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
    const QUARTER_TURN: [f64; 3] =
        [std::f64::consts::FRAC_PI_2, 6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33];
    const LARGEST_ANGLE: f64 = 1e9;
    const ERFC_IS_ZERO: f64 = 27.3;
    const ERFC_CENTRE: f64 = 4.0;

    /// As for `f32`.
    #[rustfmt::skip]
    const ERFC: [f64; 23] = [
        1.2329951186255526, -0.13962111684056286, 0.015379652102621091, 0.0680970542547336,
        -0.10103906603637362, 0.09373283499690535, -0.0663303658110103, 0.03716751556105671,
        -0.016197734065502876, 0.005031969765051122, -0.0007577732963739462,
        -0.00019925553476007838, 0.0001506220523230599, -2.4403160497192634e-5,
        -1.1224293594679385e-5, 5.718067004785881e-6, 3.006053020270926e-7, -8.356886054802244e-7,
        6.326381936013845e-8, 1.1597564919712835e-7, -7.796210935750394e-9, -1.3952812123042382e-8,
        -1.907388627007971e-9,
    ];

    functions!(f64, u64);
}
