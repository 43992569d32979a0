// What the kernels of a resize share.
#pragma once
#include "ops/image/image.cuh"
#include "ops/image/samples.cuh"

// `Table` in src/ops/image/resize/cuda.rs. Output i is the sum over k of weights[k * pitch + i] times
// source sample starts[i] + k. Where a weight is zero that sample may not exist.
template <class Cell>
struct Table {
  i64* starts;
  Cell* weights;
  i64 pitch, taps;
};

// `Job` in the same file. Samples are weighted and summed as `Cell`s.
template <class T, class Cell = f32>
struct Job {
  Image<const T> source;
  Image<T> target;
  Table<Cell> down, across;
  // The factor that undoes the headroom in the weights of floats.
  f32 gain;
  u32 padding;

  DEVICE T sample_of(Cell sum) const {
    if constexpr (sizeof(T) < 4) return clamped_sample<T>(sum);
    else if constexpr (sizeof(T) == sizeof(Cell)) return saturating_product(sum, Cell(gain));
    else return mean_of<T>(sum * gain, Cell(1));
  }
};
