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
  // Zeros at first: a counter, and after `COUNTER_WORDS` each line's totals. With a lead, those of the
  // tiles' warps come first. Then come the nodes of its tree, from the leaves up.
  u64* words;
  u64 tiles;  // in each line
  u64 lead;   // the blocks from the one that publishes a tile to the one that looks back from it

  static constexpr int COUNTER_WORDS = 16, WARPS = BLOCK / WARP;

  // Numbers the blocks in the order in which they start, so that none waits for one that cannot run.
  DEVICE u64 take_number() const {
    __shared__ u64 number;
    if (threadIdx.x == 0) number = atomicAdd(words, 1ull);
    __syncthreads();
    return number;
  }

  // The first lane of each warp brings that warp's total. Every thread of the block must make the
  // call, once.
  template <class Op, class T>
  DEVICE void publish(u64 line, u64 tile, T warp_total, T neutral) const {
    auto& of_warp = warp_totals<T>();
    const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    auto* nodes = nodes_of<T>(line);
    if (lane == 0) of_warp.part[warp] = warp_total;
    if (lane == 0 && lead) nodes[tile * WARPS + warp].publish(warp_total);
    __syncthreads();
    if (warp != WARPS - 1) return;

    T total = neutral;
#pragma unroll 1
    for (int other = 0; other < WARPS; ++other) total = Op::merge(total, of_warp.part[other]);
    nodes += warp_nodes();
#pragma unroll 1
    for (u64 node = tile, count = tiles;; nodes += count, node /= WARP, count /= WARP) {
      if (lane == 0) nodes[node].publish(total);
      if (node % WARP != WARP - 1) break;
      total = Op::merge(earlier_siblings<Op>(nodes, node, neutral), total);
    }
  }

  // The total of the line's earlier tiles and of this tile's earlier warps, which this block or an
  // earlier one publishes. Every thread of the block must make the call, once.
  template <class Op, class T>
  DEVICE T total_before_warp(u64 line, u64 tile, T neutral) const {
    __shared__ Pack<T, WARPS> of_level;
    auto& of_warp = warp_totals<T>();
    const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
    const auto* nodes = nodes_of<T>(line);
    // The last warp reads the warps' totals, while each of the others reads one level of the tree.
    if (warp == WARPS - 1) {
      __syncwarp();
      if (lane < WARPS && lead) of_warp.part[lane] = nodes[tile * WARPS + lane].awaited();
    } else {
      nodes += warp_nodes();
#pragma unroll 1
      for (int level = 0; level < warp; ++level) nodes += tiles >> 5 * level;
      const T total = earlier_siblings<Op>(nodes, tile >> 5 * warp, neutral);
      if (lane == 0) of_level.part[warp] = total;
    }
    __syncthreads();

    T total = neutral;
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

  template <class T>
  static DEVICE Pack<T, WARPS>& warp_totals() {
    __shared__ Pack<T, WARPS> totals;
    return totals;
  }

  DEVICE u64 warp_nodes() const { return lead ? tiles * WARPS : 0; }

  template <class T>
  DEVICE Node<T>* nodes_of(u64 line) const {
    return (Node<T>*)(words + COUNTER_WORDS) + line * (warp_nodes() + tiles + tiles / 16);
  }

  template <class Op, class T>
  static DEVICE T earlier_siblings(const Node<T>* level, u64 node, T neutral) {
    const u32 earlier = node % WARP, lane = threadIdx.x % WARP;
    return group_total<Op>(lane < earlier ? level[node - earlier + lane].awaited() : neutral, WARP);
  }
};
