// The undecided cell of least weight: the tree of src/ops/wfc/ranking.rs, with a lane for each child.
#pragma once
#include "common.cuh"

constexpr u64 DECIDED = ~0ull;

DEVICE u64 least_in_warp(u64 key) {
#pragma unroll
  for (int apart = WARP / 2; apart > 0; apart /= 2) key = min(key, __shfl_xor_sync(ALL_LANES, key, apart));
  return key;
}

struct Ranking {
  u64* keys;
  u32 cells, salts[2];

  static DEVICE u32 nodes_over(u32 keys) { return (keys + WARP - 1) / WARP; }
  static DEVICE u32 fold(u32 bits) { return bits ^ bits >> 16; }
  DEVICE u32 shuffle(u32 cell) const { return fold((fold((cell ^ salts[0]) * 0x7feb352d) ^ salts[1]) * 0x846ca68b); }
  DEVICE u32 cell_of(u64 key) const { return fold(fold(key) * 0x43021123 ^ salts[1]) * 0x1d69e2a5 ^ salts[0]; }

  // Lanes may update different cells at once, or one cell alike.
  DEVICE void update(u32 cell, u32 weight, bool is_decided) const {
    const u64 key = is_decided ? DECIDED : u64(weight) << 32 | shuffle(cell);
    keys[cell] = key;
    if (is_decided) return;
#pragma unroll 1
    for (u32 nodes = nodes_over(cells), start = 0; nodes > 1; nodes = nodes_over(nodes)) {
      start += nodes * WARP, cell /= WARP;
      atomicMin(&keys[start + cell], key);
    }
  }

  // The whole warp recomputes the keys above a cell. It returns the least key, which may be stale.
  DEVICE u64 tighten(u32 cell) const {
    const u32 lane = threadIdx.x;
    u64 child = keys[cell / WARP * WARP + lane];
#pragma unroll 1
    for (u32 nodes = nodes_over(cells), start = 0; nodes > 1; nodes = nodes_over(nodes)) {
      start += nodes * WARP, cell /= WARP;
      const u64 uncle = keys[start + cell / WARP * WARP + lane], least = least_in_warp(child);
      child = uncle;
      if (lane == cell % WARP) keys[start + cell] = child = least;
    }
    return least_in_warp(child);
  }
};
