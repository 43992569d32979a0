// Division by a number that is the same for a whole launch.
#pragma once
#include "common.cuh"

// Divides by a multiplication, as Granlund and Montgomery do; `Divisor` in src/layout/divisor.rs.
struct Divisor {
  u64 value;
  u32 factor, shift;
};

// `index` is not negative, and one of 32 bits is below 2^31.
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
