// What the kernels of a resize share.
#pragma once
#include "ops/image/image.cuh"

// `Table` in src/ops/image/resize/cuda.rs. Output i is the sum over k of weights[k * pitch + i] times
// source sample starts[i] + k. Where a weight is zero that sample may not exist.
struct Table {
  i64* starts;
  f32* weights;
  i64 pitch, taps;
};

// `Job` in the same file.
template <class T>
struct Job {
  Image<const T> source;
  Image<T> target;
  Table down, across;
  // The factor that undoes the headroom in the weights of floats.
  f32 gain;
  u32 padding;
};

// Negative weights can take a value beyond the samples' range.
template <class T>
DEVICE T clamped_sample(f32 value, f32 gain) {
  if constexpr (sizeof(T) == 4) return saturating_product(value, gain);
  else return min(__float2uint_rn(value), u32(T(~0)));
}
