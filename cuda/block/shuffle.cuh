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
  return threadIdx.x < WARP ? group_total<Op>(of_warp.part[threadIdx.x % (BLOCK / WARP)], BLOCK / WARP) : value;
}

struct Plus {
  template <class T> static DEVICE T merge(T a, T b) { return a + b; }
};

// The sum of the counts of the block's earlier threads. `of_warp` is shared memory to work in.
DEVICE u32 block_sum_before(u32 count, u32 (&of_warp)[BLOCK / WARP]) {
  u32 sum = group_scan<Plus>(count, WARP);
  if (threadIdx.x % WARP == WARP - 1) of_warp[threadIdx.x / WARP] = sum;
  __syncthreads();
#pragma unroll
  for (int warp = 0; warp < BLOCK / WARP - 1; ++warp) sum += warp < threadIdx.x / WARP ? of_warp[warp] : 0;
  return sum - count;
}

// The lanes whose number agrees with this one's in a bit. Over all the bits, that is faster than
// `__match_any_sync` where many numbers differ, and Kepler lacks that. From C it takes twice the
// instructions.
DEVICE u32 agreeing_lanes(u32 number, u32 bit) {
  u32 lanes;
  asm volatile("{\n.reg .pred p;\nand.b32 %0, %1, %2;\nsetp.ne.u32 p, %0, 0;\n"
               "vote.sync.ballot.b32 %0, p, 0xffffffff;\n@!p not.b32 %0, %0;\n}"
               : "=r"(lanes) : "r"(number), "r"(bit));
  return lanes;
}

DEVICE u32 earlier_lanes() { return (1u << threadIdx.x % WARP) - 1; }
