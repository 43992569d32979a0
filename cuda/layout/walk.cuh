// Steps through N strided arrays of one shape together; `KernelWalk` in src/layout/kernel_walk.rs.
#pragma once
#include "common.cuh"

// Axes that travel with the launch. The rare further ones are in device memory.
constexpr int INLINE_AXES = 4;

template <int N>
struct Axis {
  u64 length, reciprocal;  // (2^64 - 1) / length
  i64 byte_strides[N];

  // Divides `index` by the length and returns the remainder. The estimate is at most one too small.
  template <class Index>
  DEVICE Index split(Index& index) const {
    const Index estimate = sizeof(Index) == 4 ? __umulhi(index, reciprocal >> 32) : __umul64hi(index, reciprocal);
    const Index remainder = index - estimate * Index(length);
    const bool is_short = remainder >= Index(length);
    index = estimate + is_short;
    return is_short ? remainder - Index(length) : remainder;
  }

  template <class Index>
  DEVICE void advance(u64 (&address)[N], Index position) const {
#pragma unroll
    for (int n = 0; n < N; ++n) address[n] += position * byte_strides[n];
  }
};

template <int N>
struct Walk {
  u64 count, axes;
  const Axis<N>* outer;
  u64 start[N];
  Axis<N> inner[INLINE_AXES];  // innermost first

  // Finds position `index` in each array, and returns how many elements into its row that is.
  // A position stands for `vector` elements of a row. AXES is their number, where that is known.
  template <int AXES = 0, class Index>
  DEVICE Index locate(Index index, u64 (&address)[N], u32 vector = 1) const {
    const u32 all = AXES ? AXES : axes;
#pragma unroll
    for (int n = 0; n < N; ++n) address[n] = start[n];
    const Index column = vector * (all == 1 ? index : inner[0].split(index));
    inner[0].advance(address, column);
#pragma unroll
    for (int axis = 1; axis < INLINE_AXES; ++axis) {
      if (axis >= all) return column;
      inner[axis].advance(address, axis + 1 == all ? index : inner[axis].split(index));
    }
#pragma unroll 1
    for (u32 axis = 0; axis + INLINE_AXES < all; ++axis) outer[axis].advance(address, outer[axis].split(index));
    return column;
  }
};
