// Stacks of volumes; src/ops/image/masks/volumes.rs says how an Image holds one.
#pragma once
#include "ops/image/image.cuh"

// From the first sample to this one.
template <class T>
DEVICE i64 offset_in(const Image<T>& stack, u64 volume, i64 z, i64 y, i64 x) {
  const i64 channel = next_index(volume, stack.channels);
  return volume * stack.frame_strides[0] + channel * stack.channel_stride + z * stack.frame_strides[1] + y * stack.row_stride + x * stack.column_stride;
}

// Calls `work` with a zero of the unsigned type that has this size.
template <class Work>
DEVICE void with_size(u32 bytes, Work work) {
  if (bytes == 1) work(u8());
  else if (bytes == 2) work(u16());
  else if (bytes == 4) work(u32());
  else work(u64());
}
