// Gives each block the total of the tiles before its own, within one launch; `LookBack` in
// src/compute/look_back.rs.
//
// A decoupled look-back adds up whichever tiles happen to be ready, so its float results vary. Here
// the tiles are the leaves of a fixed tree, with 32 children to a node. Each tile publishes its total,
// and the last child of a node publishes the node's. A tile then reads the earlier siblings of itself
// and of its ancestors. So the order of the terms is fixed, and no chain of waits is longer than the
// tree is high.
#pragma once
#include "block/shuffle.cuh"

struct LookBack {
  // Zeros at first: a counter, and after `COUNTER_WORDS` the nodes of each line's tree, leaves first.
  u64* words;
  u64 tiles;  // in each line
  // How many bytes beyond its own input a tile prefetches. Each waits for the slowest one before it,
  // and loads from L2 vary far less than loads from memory.
  u64 ahead;

  static constexpr int COUNTER_WORDS = 16;

  // Numbers the blocks in the order in which they start, so that none waits for one that cannot run.
  DEVICE u64 take_number() const {
    __shared__ u64 number;
    if (threadIdx.x == 0) number = atomicAdd(words, 1ull);
    __syncthreads();
    return number;
  }

  // The total of the line's earlier tiles and of this tile's earlier warps. The first lane of each
  // warp brings that warp's total. Every thread of the block must make the call, once.
  template <class Op, class T>
  DEVICE T total_before_warp(u64 line, u64 tile, T warp_total, T neutral) const {
    constexpr int WARPS = BLOCK / WARP;
    __shared__ Pack<T, WARPS> of_warp, of_level;
    const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    if (lane == 0) of_warp.part[warp] = warp_total;
    __syncthreads();

    // The last warp publishes, while each of the others reads one level of the tree.
    const bool publishes = warp == WARPS - 1;
    T total = neutral;
#pragma unroll 1
    for (int other = 0; publishes && other < WARPS; ++other) total = Op::merge(total, of_warp.part[other]);
    auto* nodes = (Node<T>*)(words + COUNTER_WORDS) + line * (tiles + tiles / 16);
#pragma unroll 1
    for (u64 level = 0, node = tile, count = tiles; level <= warp; ++level, nodes += count, node /= WARP, count /= WARP) {
      const u32 earlier = node % WARP;
      if (publishes && lane == 0) nodes[node].publish(total);
      if (publishes ? earlier != WARP - 1 : node == 0) break;
      if (!publishes && level != warp) continue;
      total = Op::merge(group_total<Op>(lane < earlier ? nodes[node - earlier + lane].awaited() : neutral, WARP), total);
    }
    if (lane == 0) of_level.part[warp] = total;
    __syncthreads();

    total = neutral;
#pragma unroll 1
    for (int level = (63 - __clzll(tile | 1)) / 5; level >= 0; --level) total = Op::merge(total, of_level.part[level]);
#pragma unroll 1
    for (int other = 0; other < warp; ++other) total = Op::merge(total, of_warp.part[other]);
    return total;
  }

  // Each 32 bits of a total share one store with a flag that says they are there, so no fence is needed.
  template <class T, int WORDS = (sizeof(T) + 3) / 4>
  struct Node {
    volatile u64 flagged[WORDS];

    DEVICE void publish(const T& total) {
      Pack<u32, WORDS> bits{};
      memcpy(&bits, &total, sizeof(T));
#pragma unroll
      for (int at = 0; at < WORDS; ++at) flagged[at] = 1ull << 32 | bits.part[at];
    }

    DEVICE T awaited() const {
      Pack<u32, WORDS> bits;
      for (u32 is_there = 0; !is_there;) {
        is_there = 1;
#pragma unroll
        for (int at = 0; at < WORDS; ++at) {
          const u64 word = flagged[at];
          bits.part[at] = word, is_there &= word >> 32;
        }
      }
      return bit_cast<T>(bits);
    }
  };
};
