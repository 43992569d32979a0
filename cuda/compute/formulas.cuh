// What each element-by-element operation computes; src/compute/formulas.rs has the CPU's, under the
// same names.
//
// No sum or product of floats is fused with its neighbour, so an expression gives the same results
// as its steps do one by one.
#pragma once
#include "compute/complex_functions.cuh"
#include "numbers.cuh"

namespace formula {

template <class T> constexpr bool IS_INTEGER = Kind<T>::IS_INTEGER;
template <class T> constexpr bool IS_COMPLEX = Kind<T>::IS_COMPLEX;

#define ARITHMETIC(name, operator)                                      \
  template <class T>                                                    \
  DEVICE T name(T a, T b) {                                             \
    if constexpr (IS_INTEGER<T> || IS_COMPLEX<T>) return Wrapping<T>(a) operator Wrapping<T>(b); \
    else if constexpr (sizeof(T) == 4) return __f##name##_rn(a, b);     \
    else return __d##name##_rn(a, b);                                   \
  }
ARITHMETIC(add, +) ARITHMETIC(sub, -) ARITHMETIC(mul, *)
#undef ARITHMETIC

template <class T>
DEVICE T neg(T a) {
  if constexpr (IS_INTEGER<T>) return sub<T>(0, a);
  else return -a;
}

template <class T>
DEVICE auto abs(T a) {
  if constexpr (IS_COMPLEX<T>) return ::hypot(a.re, a.im);
  else if constexpr (IS_INTEGER<T>) return is_negative(a) ? neg(a) : a;
  else return fabs(a);
}

template <class T>
DEVICE T conj(T a) {
  if constexpr (IS_COMPLEX<T>) a.im = -a.im;
  return a;
}

template <class T>
DEVICE T mul_add(T a, T b, T c) {
  if constexpr (IS_INTEGER<T> || IS_COMPLEX<T>) return add(mul(a, b), c);
  else return fma(a, b, c);
}

template <class T>
DEVICE T div(T a, T b) {
  if constexpr (IS_INTEGER<T>) return b == 0 ? 0 : is_negative(b) && b == T(-1) ? neg(a) : a / b;
  else if constexpr (IS_COMPLEX<T>) return T(c64(a) / c64(b));
  else return a / b;
}

template <class T>
DEVICE T fmod(T a, T b) {
  if constexpr (IS_INTEGER<T>) return b == 0 || (is_negative(b) && b == T(-1)) ? 0 : a % b;
  else return ::fmod(a, b);
}

template <class T>
DEVICE T pow(T a, T b) {
  if constexpr (IS_INTEGER<T>) return is_negative(b) && a != 1 && a != T(-1) ? 0 : complex::by_squaring(Wrapping<T>(a), b);
  else if constexpr (IS_COMPLEX<T>) return T(complex::pow(c64(a), c64(b)));
  else return ::pow(a, b);
}

template <class T> DEVICE T minimum(T a, T b) { return a < b || a != a ? a : b; }
template <class T> DEVICE T maximum(T a, T b) { return a > b || a != a ? a : b; }
template <class T> DEVICE T clamp(T a, T low, T high) { return minimum(maximum(a, low), high); }
template <class T> DEVICE T sign(T a) { return a > 0 ? 1 : is_negative(a) ? T(-1) : a == 0 ? 0 : a; }
template <class T> DEVICE T if_else(u8 mask, T a, T b) { return mask ? a : b; }

template <class T>
DEVICE T nan_to_num(T a) {
  constexpr T LARGEST = sizeof(T) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
  return a != a ? 0 : clamp(a, -LARGEST, LARGEST);
}

template <class T> DEVICE T bitwise_and(T a, T b) { return a & b; }
template <class T> DEVICE T bitwise_or(T a, T b) { return a | b; }
template <class T> DEVICE T bitwise_xor(T a, T b) { return a ^ b; }
template <class T> DEVICE T bitwise_not(T a) { return ~a; }
template <class T> DEVICE T left_shift(T a, T b) { return Wrapping<T>(a) << (b & (8 * sizeof(T) - 1)); }
template <class T> DEVICE T right_shift(T a, T b) { return a >> (b & (8 * sizeof(T) - 1)); }

template <class T> DEVICE u8 equal(T a, T b) { return a == b; }
template <class T> DEVICE u8 not_equal(T a, T b) { return a != b; }
template <class T> DEVICE u8 less(T a, T b) { return a < b; }
template <class T> DEVICE u8 less_equal(T a, T b) { return a <= b; }
template <class T> DEVICE u8 greater(T a, T b) { return a > b; }
template <class T> DEVICE u8 greater_equal(T a, T b) { return a >= b; }
template <class T> DEVICE u8 logical_and(T a, T b) { return (a != T(0)) & (b != T(0)); }
template <class T> DEVICE u8 logical_or(T a, T b) { return (a != T(0)) | (b != T(0)); }
template <class T> DEVICE u8 logical_not(T a) { return a == T(0); }
template <class T> DEVICE u8 is_nan(T a) { return a != a; }
template <class T> DEVICE u8 is_finite(T a) { return a - a == T(0); }

template <class T> DEVICE T atan2(T y, T x) { return ::atan2(y, x); }
template <class T> DEVICE T hypot(T a, T b) { return ::hypot(a, b); }

// Each gives the name, and C's name for it.
#define FLOAT_FUNCTIONS(M)                                                                            \
  M(floor, floor) M(ceil, ceil) M(round, round) M(round_ties_even, rint) M(exp2, exp2) M(exp_m1, expm1) \
  M(log2, log2) M(ln_1p, log1p) M(erf, erf) M(erfc, erfc)
#define INEXACT_FUNCTIONS(M)                                                                    \
  M(exp, exp) M(ln, log) M(log10, log10) M(sqrt, sqrt) M(sin, sin) M(cos, cos) M(tan, tan) M(asin, asin) \
  M(acos, acos) M(atan, atan) M(sinh, sinh) M(cosh, cosh) M(tanh, tanh)

#define OF_FLOAT(name, in_c) \
  template <class T> DEVICE T name(T a) { return ::in_c(a); }
FLOAT_FUNCTIONS(OF_FLOAT)

// It takes three fifths of the instructions of CUDA's. For a = |x| it is exp(-a²) t P(at), where
// t = 1 / (a + 2) and P is a minimax fit. P is scaled by 2^-24, and the exponential by the inverse,
// so that only the last step can be subnormal.
template <>
DEVICE f32 erfc(f32 x) {
  constexpr f32 P[] = {-0.0223710258f, -0.134461731f, -0.0933763236f, 0.19446215f,  0.205964237f,
                       -0.344017714f,  -0.291488886f, 1.11788511f,    -1.37432182f, 1.02158272f};
  const f32 a = fabs(x) > 10.1f ? 10.1f : fabs(x), square = mul(a, a);
  // Rounding the product first keeps `power - 24` exact.
  const f32 power = mul(square, -1.44269502f) + 24;
  f32 t, exponential, p = P[0] * 0x1p-24f;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(t) : "f"(a + 2));
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(exponential) : "f"(power));
#pragma unroll
  for (int k = 1; k < 10; ++k) p = fma(p, fma(a, t, -0.5f), P[k] * 0x1p-24f);
  // What the square and the power lost to rounding, by ln 2 in two parts.
  const f32 lost = fma(power - 24, 1.90465421e-9f, fma(power - 24, -0.693147182f, -square)) - fma(a, a, -square);
  const f32 scale = mul(t, exponential), value = fma(p, scale, mul(p, mul(scale, lost)));
  return x < 0 ? 2 - value : value;
}

// Both complex types are computed in double precision.
#define OF_INEXACT(name, in_c)                                  \
  template <class T>                                            \
  DEVICE T name(T a) {                                          \
    if constexpr (IS_COMPLEX<T>) return T(complex::name(c64(a))); \
    else return ::in_c(a);                                      \
  }
INEXACT_FUNCTIONS(OF_INEXACT)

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
