// Functions of a complex number; src/complex.rs has the same formulas, and their source.
#pragma once
#include "complex.cuh"

namespace complex {

constexpr f64 FRAC_PI_2 = 1.5707963267948966, LN_10 = 2.302585092994046;
constexpr f64 TANH_IS_FLAT = 20, SQUARE_OVERFLOWS = 1e150;

// Each of these is long and has several callers.
#define SHARED static __device__ __noinline__

DEVICE c64 times_i(c64 z) { return {-z.im, z.re}; }
DEVICE c64 over_i(c64 z) { return {z.im, -z.re}; }
DEVICE f64 scaled(f64 scale, f64 factor) { return factor * (factor == 0 ? copysign(1.0, scale) : scale); }

SHARED c64 turn(f64 angle) {
  c64 z;
  sincos(angle, &z.im, &z.re);
  return z;
}

SHARED f64 angle_of(f64 y, f64 x) { return atan2(y, x); }

SHARED c64 exp(c64 z) {
  const f64 scale = ::exp(z.re);
  const c64 unit = turn(z.im);
  return {scale * unit.re, scaled(scale, unit.im)};
}

SHARED c64 ln(c64 z) {
  const f64 radius = abs(z), x = fmax(fabs(z.re), fabs(z.im)), y = fmin(fabs(z.re), fabs(z.im));
  return {radius > 0.75 && radius < 2 ? log1p((x - 1) * (x + 1) + y * y) / 2 : log(radius), angle_of(z.im, z.re)};
}

DEVICE c64 log10(c64 z) {
  z = ln(z);
  return {z.re / LN_10, z.im / LN_10};
}

SHARED c64 sqrt(c64 z) {
  if (z == c64(0) || isinf(z.im)) return {fabs(z.im), z.im};
  const f64 large = ::sqrt(fabs(z.re) / 2 + hypot(z.re / 2, z.im / 2)), small = fabs(z.im) / (2 * large);
  return {z.re < 0 ? small : large, copysign(z.re < 0 ? large : small, z.im)};
}

enum Hyperbolic { OF_SINH, OF_COSH, OF_TANH };

SHARED c64 hyperbolic(Hyperbolic which, c64 z) {
  const c64 unit = turn(z.im);
  const f64 s = sinh(z.re), c = cosh(z.re);
  if (which == OF_SINH) return {s * unit.re, scaled(c, unit.im)};
  if (which == OF_COSH) return {c * unit.re, scaled(s, unit.im)};
  if (fabs(z.re) > TANH_IS_FLAT) return {copysign(1.0, z.re), 4 * unit.im * unit.re * ::exp(-2 * fabs(z.re))};
  const f64 scale = s * s + unit.re * unit.re;
  return {s * c / scale, unit.im * unit.re / scale};
}

DEVICE c64 sinh(c64 z) { return hyperbolic(OF_SINH, z); }
DEVICE c64 cosh(c64 z) { return hyperbolic(OF_COSH, z); }
DEVICE c64 tanh(c64 z) { return hyperbolic(OF_TANH, z); }
DEVICE c64 sin(c64 z) { return over_i(sinh(times_i(z))); }
DEVICE c64 cos(c64 z) { return cosh(times_i(z)); }
DEVICE c64 tan(c64 z) { return over_i(tanh(times_i(z))); }

SHARED c64 asin_or_acos(bool is_asin, c64 z) {
  const c64 a = sqrt({1 - z.re, -z.im}), b = sqrt({1 + z.re, z.im});
  const f64 im = asinh(a.re * b.im - a.im * b.re);
  return is_asin ? c64(angle_of(z.re, a.re * b.re - a.im * b.im), im) : c64(2 * angle_of(a.re, b.re), -im);
}

DEVICE c64 asin(c64 z) { return asin_or_acos(true, z); }
DEVICE c64 acos(c64 z) { return asin_or_acos(false, z); }

DEVICE c64 atan(c64 z) {
  const f64 x = z.re, y = fabs(z.im);
  if (abs(z) > SQUARE_OVERFLOWS) return {copysign(FRAC_PI_2, x), copysign(0.0, z.im)};
  return {angle_of(2 * x, (1 - y) * (1 + y) - x * x) / 2,
          copysign(log1p(4 * y / ((1 - y) * (1 - y) + x * x)) / 4, z.im)};
}

template <class T>
DEVICE T by_squaring(T base, u64 exponent) {
  T power = 1;
#pragma unroll 1
  for (; exponent > 0; exponent /= 2, base *= base)
    if (exponent % 2) power *= base;
  return power;
}

DEVICE c64 pow(c64 base, c64 exponent) {
  if (exponent.im == 0 && exponent.re == trunc(exponent.re) && fabs(exponent.re) <= 100) {
    const c64 power = by_squaring(base, u32(fabs(exponent.re)));
    return exponent.re < 0 ? c64(1) / power : power;
  }
  return base == c64(0) && exponent.re > 0 ? base : exp(exponent * ln(base));
}

}  // namespace complex
