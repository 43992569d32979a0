// Reductions and scans within a group of lanes, for values of any type and any associative operator.
//
// A group is a power of two of neighbouring lanes. Every lane of the warp must make the call.
#pragma once
#include "pack.cuh"

// Has `move` take each word of a value from another lane.
template <class T, class Move>
DEVICE T shuffled(const T& value, Move move) {
  Pack<u32, (sizeof(T) + 3) / 4> words{};
  memcpy(&words, &value, sizeof(T));
#pragma unroll
  for (u32& word : words.part) word = move(word);
  return bit_cast<T>(words);
}

template <class T>
DEVICE T of_lane(const T& value, u32 lane) {
  return shuffled(value, [&](u32 word) { return __shfl_sync(ALL_LANES, word, lane); });
}

// Only the group's first lane gets the total. Values are merged in the order of their lanes.
template <class Op, class T>
DEVICE T group_total(T value, u32 lanes) {
  for (u32 distance = 1; distance < lanes; distance *= 2)
    value = Op::merge(value, shuffled(value, [&](u32 word) { return __shfl_down_sync(ALL_LANES, word, distance); }));
  return value;
}

// Each lane gets the total of the values up to and including its own.
template <class Op, class T>
DEVICE T group_scan(T value, u32 lanes) {
#pragma unroll
  for (u32 distance = 1; distance < WARP; distance *= 2) {
    if (distance >= lanes) break;
    const T earlier = shuffled(value, [&](u32 word) { return __shfl_up_sync(ALL_LANES, word, distance); });
    if ((threadIdx.x & (lanes - 1)) >= distance) value = Op::merge(earlier, value);
  }
  return value;
}

// Merges the value in the first lane of each warp, in order. Only thread 0 gets the total.
template <class Op, class T>
DEVICE T block_total(T value) {
  __shared__ Pack<T, BLOCK / WARP> of_warp;
  if (threadIdx.x % WARP == 0) of_warp.part[threadIdx.x / WARP] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
#pragma unroll 1
    for (int warp = 1; warp < BLOCK / WARP; ++warp) value = Op::merge(value, of_warp.part[warp]);
  }
  return value;
}
