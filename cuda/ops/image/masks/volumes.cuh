// Stacks of volumes; src/ops/image/masks/volumes.rs says how an Image holds one.
#pragma once
#include "ops/image/image.cuh"

// From the first sample to this one.
template <class T>
DEVICE i64 offset_in(const Image<T>& stack, u64 volume, i64 z, i64 y, i64 x) {
  const i64 channel = next_index(volume, stack.channels);
  return volume * stack.frame_strides[0] + channel * stack.channel_stride + z * stack.frame_strides[1] + y * stack.row_stride + x * stack.column_stride;
}
