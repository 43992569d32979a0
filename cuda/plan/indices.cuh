// The arithmetic on indices in generated kernels; src/plan/cuda. Their type I is i32 where that holds
// them all, and else i64.
#pragma once
#include "block/shuffle.cuh"
#include "compute/border.cuh"
#include "numbers.cuh"

// Divides by a multiplication, as Granlund and Montgomery do.
struct Divisor {
  u64 value;
  u32 factor, shift;
};

// `index` is not negative.
template <class I>
DEVICE I quotient(I index, const Divisor& divisor) {
  if constexpr (sizeof(I) == 4) return (__umulhi(index, divisor.factor) + u32(index)) >> divisor.shift;
  else return u64(index) / divisor.value;
}

// Divides `index`, and returns the remainder.
template <class I>
DEVICE I take_digit(I& index, const Divisor& divisor) {
  const I whole = index;
  index = quotient(whole, divisor);
  return whole - index * I(divisor.value);
}

template <class J, class I>
DEVICE u8 inside(J index, I length) {
  using Unsigned = If<sizeof(J) == 4 && sizeof(I) == 4, u32, u64>;
  return Unsigned(index) < Unsigned(length);
}

// The place that a border's rule takes an index to. One that IS_NEAR lies less than a length outside.
template <Rule RULE, bool IS_NEAR, class J, class I>
DEVICE I fold(J index, I length) {
  using Wide = decltype(index + length);
  if constexpr (RULE == Rule::NEAREST) return min(max(Wide(index), Wide(0)), Wide(length - 1));
  constexpr I REPEATS_EDGE = RULE == Rule::REFLECT;
  const I period = RULE == Rule::WRAP ? length : 2 * (length - 1 + REPEATS_EDGE);
  I at = index;
  if (!IS_NEAR && !inside(index, length)) {
    at = index % period;
    at += at < 0 ? period : 0;
  }
  if (RULE == Rule::WRAP) return at < 0 ? at + length : at >= length ? at - length : at;
  return at < 0 ? -REPEATS_EDGE - at : at >= length ? period - REPEATS_EDGE - at : at;
}
