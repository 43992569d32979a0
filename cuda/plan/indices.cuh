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
