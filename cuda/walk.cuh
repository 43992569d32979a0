// Steps through N strided arrays of one shape together; `KernelWalk` in src/layout/cuda.rs.
#pragma once
#include "common.cuh"

constexpr int MAX_AXES = 6;

template <int N>
struct Walk {
  u64 count;
  u64 axes;
  u64 shape[MAX_AXES];  // innermost first
  u64 start[N];
  i64 byte_strides[N][MAX_AXES];

  // The address of element `index` in each array.
  DEVICE void locate(u64 index, u64 (&address)[N]) const {
#pragma unroll
    for (int n = 0; n < N; ++n) address[n] = start[n];
#pragma unroll
    for (int axis = 0; axis < MAX_AXES; ++axis) {
      const bool outermost = axis + 1 >= axes;
      const u64 position = outermost ? index : split_index(index, shape[axis]);
#pragma unroll
      for (int n = 0; n < N; ++n) address[n] += position * byte_strides[n][axis];
      if (outermost) break;
    }
  }
};
