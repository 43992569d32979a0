// Running sums along an axis, with the chunks and teams of reduce.cuh; a team is at most a warp.
//
// The walk's arrays are the input, the output, and the running totals of the chunks.
#include "reduce.cuh"

template <class T>
DEVICE void cumsum(const Walk<3>& lines, const Steps& steps) {
  using Out = If<Kind<T>::IS_INTEGER, u64, T>;
  constexpr int LOADS = 4;
  const Share share(lines, steps);
  Wide<T> carry = 0;
  if (share.exists && share.chunk > 0) carry = *(const Wide<T>*)(share.address[2] + (share.chunk - 1) * steps.chunk_byte_stride);

#pragma unroll 1
  for (u64 at = share.start + share.member; __any_sync(ALL_LANES, at < share.end); at += LOADS * share.team) {
    Few<T> values[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      const u64 position = at + k * share.team;
      values[k] = position < share.end ? *(const T*)(share.address[0] + position * steps.byte_strides[0]) : T(0);
    }
#pragma unroll 1
    for (u32 distance = 1; distance < share.team; distance *= 2) {
#pragma unroll
      for (Few<T>& value : values) {
        const Few<T> earlier = shuffled(value, [&](u32 word) { return __shfl_up_sync(ALL_LANES, word, distance); });
        if (share.member >= distance) value += earlier;
      }
    }
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      const u64 position = at + k * share.team;
      const Wide<T> running = carry + Wide<T>(values[k]);
      if (position < share.end) *(Out*)(share.address[1] + position * steps.byte_strides[1]) = Out(running);
      carry = shuffled(running, [&](u32 word) { return __shfl_sync(ALL_LANES, word, threadIdx.x | (share.team - 1)); });
    }
  }
}

#define CUMSUM(T) KERNEL(BLOCK) cumsum_##T(Walk<3> lines, Steps steps) { cumsum<T>(lines, steps); }
FOR_NUMBERS(CUMSUM)
