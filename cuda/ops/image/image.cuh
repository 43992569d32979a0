// Stacks of images, and windows on them.
#pragma once
#include "compute/border.cuh"
#include "pack.cuh"

// As `split_index`, for axes that are often of length one, or the last.
DEVICE u64 next_index(u64& index, u64 length) {
  if (length == 1) return 0;
  if (index >= length) return split_index(index, length);
  const u64 all = index;
  index = 0;
  return all;
}

// `Image` in src/ops/image/mod.rs. Strides count samples.
template <class T>
struct Image {
  T* start;
  i64 row_stride, column_stride, channel_stride;
  i64 height, width, channels;
  // The outer and the inner axis along which there are more such images.
  i64 frames[2], frame_strides[2];

  DEVICE u64 frame_count() const { return frames[0] * frames[1]; }

  // From the first frame to this one, in samples.
  DEVICE i64 frame_offset(u64 index) const {
    if (frames[0] == 1) return index * frame_strides[1];
    const i64 inner = split_index(index, frames[1]);
    return index * frame_strides[0] + inner * frame_strides[1];
  }

  DEVICE Image frame(u64 index) const {
    Image it = *this;
    it.start += frame_offset(index);
    return it;
  }

  DEVICE T* row(i64 y) const { return start + y * row_stride; }
  DEVICE T* column(i64 x, u32 channel) const { return start + x * column_stride + channel * channel_stride; }
};

// Calls `work` with a zero of the sample type that has this size, from LEAST to MOST bytes. A kernel
// that switches only around its loads and stores compiles several times faster than one for each type.
template <int LEAST = 1, int MOST = 4, class Work>
DEVICE void with_sample(int bytes, Work work) {
  if constexpr (LEAST < MOST) {
    if (bytes != LEAST) return with_sample<2 * LEAST, MOST>(bytes, work);
  }
  if constexpr (LEAST == 1) work(u8());
  else if constexpr (LEAST == 2) work(u16());
  else if constexpr (LEAST == 4) work(f32());
  else work(f64());
}

// The nearest sample to a value that lies within the samples' range.
template <class T, class Value>
DEVICE T nearest_sample(Value value) {
  if constexpr (sizeof(T) >= 4) return value;
  else if constexpr (sizeof(Value) == 4) return __float2uint_rn(value);
  else return __double2uint_rn(value);
}

// A product that is rounded towards zero. It stops at the greatest number instead of overflowing.
DEVICE f32 saturating_product(f32 a, f32 b) { return __fmul_rz(a, b); }
DEVICE f64 saturating_product(f64 a, f64 b) { return __dmul_rz(a, b); }

// `Window` in src/ops/image/window.rs. The window of target pixel (y, x) starts at source pixel
// (y + top, x + left).
template <class T, class Out>
struct Window {
  Image<const T> source;
  Image<Out> target;
  i64 top, left;
  Rule rule;
  u32 is_transposed;
  u64 constant_bits;

  DEVICE T constant() const { return bit_cast<T>(constant_bits); }

  // The top of a source column, or null where it is all the constant.
  DEVICE const T* column(i64 x, u32 channel) const {
    x = resolve(rule, x + left, source.width);
    return x < 0 ? nullptr : source.column(x, channel);
  }

  DEVICE T sample(const T* column, i64 y) const {
    y = resolve(rule, y + top, source.height);
    return column && y >= 0 ? __ldg(column + y * source.row_stride) : constant();
  }
};
