// The formulas of formula_table.cuh as functions, and the casts.
#pragma once
#include "compute/complex_functions.cuh"
#include "numbers.cuh"

namespace formula {

// The types that a formula can take.
template <class T> constexpr bool IS_NUMBER = true;
template <class T> constexpr bool IS_INTEGER = Kind<T>::IS_INTEGER;
template <class T> constexpr bool IS_COMPLEX = Kind<T>::IS_COMPLEX;
template <class T> constexpr bool IS_REAL = !IS_COMPLEX<T>;
template <class T> constexpr bool IS_INEXACT = !IS_INTEGER<T>;
template <class T> constexpr bool IS_FLOAT = IS_REAL<T> && IS_INEXACT<T>;

// The type of a complex number's parts; for a real number, its own.
template <class T> using Part = If<IS_COMPLEX<T>, If<sizeof(T) == 8, f32, f64>, T>;

// Which embedded kernel has a formula; `Family` in src/compute/formula.rs.
enum Family { ARITHMETIC, FUNCTIONS, PARTS, MASKS };

template <class T, Family FAMILY>
using Result = If<FAMILY == MASKS, u8, If<FAMILY == PARTS, Part<T>, T>>;

// This takes three fifths of the instructions of CUDA's. For a = |x| it is exp(-a²) t P(at), where
// t = 1 / (a + 2) and P is a minimax fit. P is scaled by 2^-24, and the exponential by the inverse,
// so that only the last step can be subnormal.
DEVICE f32 single_erfc(f32 x) {
  constexpr f32 P[] = {-0.0223710258f, -0.134461731f, -0.0933763236f, 0.19446215f,  0.205964237f,
                       -0.344017714f,  -0.291488886f, 1.11788511f,    -1.37432182f, 1.02158272f};
  const f32 a = fabs(x) > 10.1f ? 10.1f : fabs(x), square = __fmul_rn(a, a);
  // Rounding the product first keeps `power - 24` exact.
  const f32 power = __fmul_rn(square, -1.44269502f) + 24;
  f32 t, exponential, p = P[0] * 0x1p-24f;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(t) : "f"(a + 2));
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(exponential) : "f"(power));
#pragma unroll
  for (int k = 1; k < 10; ++k) p = fma(p, fma(a, t, -0.5f), P[k] * 0x1p-24f);
  // What the square and the power lost to rounding, by ln 2 in two parts.
  const f32 lost = fma(power - 24, 1.90465421e-9f, fma(power - 24, -0.693147182f, -square)) - fma(a, a, -square);
  const f32 scale = __fmul_rn(t, exponential), value = fma(p, scale, __fmul_rn(p, __fmul_rn(scale, lost)));
  return x < 0 ? 2 - value : value;
}

template <bool IS_COSINE>
__device__ __noinline__ f32 far_sinusoid(f32 x) {
  return IS_COSINE ? cosf(x) : sinf(x);
}

// The sine or the cosine. CUDA's own branch before they reduce the angle, so the compiler cannot share
// work between the two. Here all but the choice at the end is common to them.
template <bool IS_COSINE>
DEVICE f32 sinusoid(f32 x) {
  // The sum's last bits count the quarter turns, and π/2 comes off in three parts.
  const f32 counted = fma(x, 0.636619747f, 0x1.8p23f), turns = counted - 0x1.8p23f;
  const f32 r = fma(turns, -0x1.84698ap-48f, fma(turns, -0x1.4442dp-24f, fma(turns, -0x1.921fb4p0f, x))), s = __fmul_rn(r, r);
  const f32 odd = __fmul_rn(r, fma(fma(fma(-1.951482e-4f, s, 8.332166e-3f), s, -0.16666655f), s, 1.0f));
  const f32 even = fma(fma(fma(fma(2.4432127e-5f, s, -1.3887313e-3f), s, 4.1666646e-2f), s, -0.5f), s, 1.0f);
  const u32 quarters = __float_as_uint(counted);
  const f32 size = bool(quarters & 1) == IS_COSINE ? odd : even;
  f32 value = __uint_as_float(__float_as_uint(size) ^ ((quarters + IS_COSINE) << 30 & 1u << 31));
  if (fabs(x) > 1e5f) value = far_sinusoid<IS_COSINE>(x);
  return value;
}

template <bool IS_COSINE>
DEVICE f64 sinusoid(f64 x) {
  return IS_COSINE ? ::cos(x) : ::sin(x);
}

// Whether a quotient that was rounded towards zero, and left this remainder, lies above the true one.
template <class T>
DEVICE bool was_rounded_up(T rest, T divisor) {
  return rest != 0 && is_negative(rest) != is_negative(divisor);
}

#define OPERANDS_1 T a
#define OPERANDS_2 T a, T b
#define OPERANDS_3 T a, T b, T c
#define FORMULA(name, operands, types, family, ...) \
  template <class T> DEVICE Result<T, (family)> name(OPERANDS_##operands) { __VA_ARGS__ }
#include "compute/formula_table.cuh"
#undef FORMULA

template <class T> DEVICE T if_else(u8 mask, T a, T b) { return mask ? a : b; }
template <class T> DEVICE T scale(T a, Part<T> b) { return {mul(a.re, b), mul(a.im, b)}; }

// As Rust's `as` does it. The card's own conversions from floats saturate, but only to 32 and 64
// bits, and not all give 0 for NaN.
template <class To, class From>
DEVICE To cast(From a) {
  if constexpr (IS_INTEGER<From> && sizeof(From) <= 2 && !IS_INTEGER<To> && sizeof(To) == 4) {
    // The conversion instruction has a quarter of the rate of these two, or less.
    return __int_as_float(0x4b400000 + a) - 0x1.8p23f;
  } else if constexpr (IS_INTEGER<To> && !IS_INTEGER<From>) {
    constexpr bool IS_SIGNED = Kind<To>::IS_SIGNED, IS_SINGLE = sizeof(From) == 4;
    if (a != a) return 0;
    if constexpr (sizeof(To) == 8 && IS_SIGNED) return IS_SINGLE ? __float2ll_rz(a) : __double2ll_rz(a);
    else if constexpr (sizeof(To) == 8) return IS_SINGLE ? __float2ull_rz(a) : __double2ull_rz(a);
    else if constexpr (sizeof(To) == 4 && !IS_SIGNED) return IS_SINGLE ? __float2uint_rz(a) : __double2uint_rz(a);
    else {
      constexpr i32 GREATEST = (u64(1) << (8 * sizeof(To) - IS_SIGNED)) - 1, LEAST = IS_SIGNED ? -GREATEST - 1 : 0;
      return min(max(IS_SINGLE ? __float2int_rz(a) : __double2int_rz(a), LEAST), GREATEST);
    }
  } else {
    return To(a);
  }
}

// The value that a plain cast then takes. `low` and `high` are the limits of an integer.
template <class From>
DEVICE From saturated(From a, From low, From high) {
  if constexpr (IS_INTEGER<From>) return clamp(a, low, high);
  else return rint(a);
}

template <class To, class From>
DEVICE To saturating_cast(From a, From low, From high) {
  return cast<To>(saturated(a, low, high));
}

}  // namespace formula
