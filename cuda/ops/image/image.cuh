// Images, the rules for what lies beyond their edges, and the tiles that window operations read.
#pragma once
#include "common.cuh"
#include "compute/border.cuh"

// `Image` in src/ops/image/mod.rs. Strides count samples.
template <class T>
struct Image {
  T* start;
  i64 row_stride, column_stride, channel_stride;
  i64 height, width, channels;
  DEVICE T* column(i64 x, u32 channel) const { return start + x * column_stride + channel * channel_stride; }
};

static __device__ __noinline__ i64 stand_in(Rule rule, i64 at, i64 length) {
  if (rule == Rule::CONSTANT) return -1;
  if (rule == Rule::NEAREST || length == 1) return at < 0 ? 0 : length - 1;
  const i64 period = rule == Rule::WRAP ? length : rule == Rule::REFLECT ? 2 * length : 2 * length - 2;
  const i64 rest = at % period, phase = rest < 0 ? rest + period : rest;
  return phase < length ? phase : period - phase - (rule == Rule::REFLECT);
}

// The index within `length` that stands for `at`, or -1 for the constant.
DEVICE i64 resolve(Rule rule, i64 at, i64 length) { return u64(at) < u64(length) ? at : stand_in(rule, at, length); }

// `Window` in src/ops/image/window.rs. The window of target pixel (y, x) starts at source pixel
// (y + top, x + left).
template <class T, class Out>
struct Window {
  Image<const T> source;
  Image<Out> target;
  i64 top, left;
  Rule rule;
  u32 constant_bits;

  // The top of a source column, or null where it is all the constant.
  DEVICE const T* column(i64 x, u32 channel) const {
    x = resolve(rule, x + left, source.width);
    return x < 0 ? nullptr : source.column(x, channel);
  }

  DEVICE T sample(const T* column, i64 y) const {
    y = resolve(rule, y + top, source.height);
    if (column && y >= 0) return __ldg(column + y * source.row_stride);
    if constexpr (sizeof(T) == 4) return __uint_as_float(constant_bits);
    else return constant_bits;
  }
};

// `Tiling` in src/ops/image/cuda.rs.
struct Tiling {
  u32 across, span;
};

// A block's share of the target: ROWS rows of `span` samples. Each thread loads one column of
// samples into shared memory, and the first `span` threads compute one. The others bring the halo.
// A sample's neighbours along the row lie `channels` apart. Any strides and alignment do.
template <int ROWS>
struct Tile {
  i64 y, x;
  u32 channel;
  // Of the target, for this thread to compute.
  int rows;

  template <class Out>
  DEVICE Tile(const Image<Out>& target, Tiling tiling) {
    u64 pixel = u64(blockIdx.x % tiling.across) * tiling.span + threadIdx.x;
    channel = split_index(pixel, target.channels);
    x = pixel, y = i64(blockIdx.x / tiling.across) * ROWS;
    rows = threadIdx.x < tiling.span && x < target.width ? min(i64(ROWS), target.height - y) : 0;
  }

  // Loads `count` rows, at least ROWS, from where the thread's first window starts.
  template <int MOST, class Cell, class T, class Out, class Convert>
  DEVICE void load(Cell (&cells)[MOST][BLOCK], const Window<T, Out>& window, int count, Convert convert) const {
    const T* column = window.column(x, channel);
    const i64 first = y + window.top;
    if (column && first >= 0 && first + count <= window.source.height) {
      column += first * window.source.row_stride;
      T samples[MOST];
#pragma unroll
      for (int row = 0; row < MOST; ++row, column += window.source.row_stride)
        if (row < ROWS || row < count) samples[row] = __ldg(column);
#pragma unroll
      for (int row = 0; row < MOST; ++row)
        if (row < ROWS || row < count) cells[row][threadIdx.x] = convert(samples[row]);
    } else {
#pragma unroll 1
      for (int row = 0; row < count; ++row) cells[row][threadIdx.x] = convert(window.sample(column, y + row));
    }
  }

  template <class Out>
  DEVICE Out* first_output(const Image<Out>& target) const {
    return target.column(x, channel) + y * target.row_stride;
  }
};
