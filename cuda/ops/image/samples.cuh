// The types of samples, for kernels that learn theirs as they run.
#pragma once
#include "numbers.cuh"

// Those of `DType` in src/dtype.rs that images hold.
enum class DType : u32 { U8 = 0, U16 = 1, I16 = 5, F32 = 8, F64 = 9 };

// Calls `work` with a zero of that type, which is no wider than WIDEST bytes.
template <int WIDEST = 8, class Work>
DEVICE auto with_type(DType type, Work work) {
  if (type == DType::F32) return work(f32());
  if constexpr (WIDEST == 8) {
    if (type == DType::F64) return work(f64());
  }
  if (type == DType::U8) return work(u8());
  return type == DType::U16 ? work(u16()) : work(i16());
}

// The nearest sample, also to a value that lies beyond an integer's range.
template <class T, class Value>
DEVICE T clamped_sample(Value value) {
  if constexpr (sizeof(T) >= 4) {
    return value;
  } else if constexpr (Kind<T>::IS_SIGNED) {
    return min(max(sizeof(Value) == 4 ? __float2int_rn(value) : __double2int_rn(value), -0x8000), 0x7fff);
  } else {
    return min(sizeof(Value) == 4 ? __float2uint_rn(value) : __double2uint_rn(value), u32(T(~0)));
  }
}

// In `f64`, alpha is scaled by this before it weights a colour, so that the product does not overflow.
constexpr f64 ALPHA_SCALE = 0x1p-64;

// A weighted mean. Only rounding can take that of finite samples beyond the greatest number.
template <class T, class Value>
DEVICE Value mean_of(Value sum, Value weight) {
  const Value mean = sum / weight, greatest = sizeof(T) == 8 ? 0x1.fffffffffffffp1023 : 0x1.fffffep127;
  return fabs(mean) > greatest && !isinf(sum) ? copysign(greatest, mean) : mean;
}
