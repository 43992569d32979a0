// Stacks of images.
#pragma once
#include "compute/border.cuh"
#include "pack.cuh"

// As `split_index`, for axes that are often of length one, or the last. An `Index` holds the length.
template <class Index>
DEVICE Index next_index(Index& index, u64 length) {
  if (length == 1) return 0;
  const Index all = index;
  if (all >= Index(length)) {
    u64 wide = sizeof(Index) == 4 ? u32(all) : all;
    const Index rest = split_index(wide, sizeof(Index) == 4 ? u32(length) : length);
    index = wide;
    return rest;
  }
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

// Calls `work` with a zero of the unsigned type that has this size, from LEAST to MOST bytes. A kernel
// that switches only around its loads and stores compiles several times faster than one for each type.
template <int LEAST = 1, int MOST = 8, class Four = u32, class Eight = u64, class Work>
DEVICE void with_size(int bytes, Work work) {
  if constexpr (LEAST < MOST) {
    if (bytes != LEAST) return with_size<2 * LEAST, MOST, Four, Eight>(bytes, work);
  }
  if constexpr (LEAST == 1) work(u8());
  else if constexpr (LEAST == 2) work(u16());
  else if constexpr (LEAST == 4) work(Four());
  else work(Eight());
}

// The same with floats for four and eight bytes.
template <int LEAST = 1, int MOST = 4, class Work>
DEVICE void with_sample(int bytes, Work work) { with_size<LEAST, MOST, f32, f64>(bytes, work); }

// A product that is rounded towards zero. It stops at the greatest number instead of overflowing.
DEVICE f32 saturating_product(f32 a, f32 b) { return __fmul_rz(a, b); }
DEVICE f64 saturating_product(f64 a, f64 b) { return __dmul_rz(a, b); }
