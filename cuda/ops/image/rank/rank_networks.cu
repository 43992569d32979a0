// Any rank of a small footprint. Bound by comparisons.
//
// A thread takes a group of neighbouring windows. It sorts the samples that they all hold once, and
// keeps the few that may be a window's result. Then each window sorts the rest of its own.
#include "ops/image/brick.cuh"
#include "ops/image/rank/network.cuh"

// These are also in src/ops/image/rank/cuda.rs. The bytes hold a brick's cells and then its results.
constexpr int MOST_COMMON = 64, MOST_OWN = 9, LARGEST_GROUP = 9, NETWORK_BYTES = 39 * 1024;

// `Groups` in the same file. Its cells count from the start of a group's first window.
struct Groups {
  // The outputs from one window of a group to the next.
  Divisor step;
  u32 size, rank, common_count, own_count;
  u16 common[MOST_COMMON], own[LARGEST_GROUP][MOST_OWN], padding[3];
};

// The first `count` of these cells, and then greater keys than any.
template <int N, class Key>
DEVICE Run<Key, N> sorted(const Key* keys, const u16* cells, u32 count) {
  return sort<Key, N>([&](int k) { return k < count ? keys[cells[k]] : ~Key(0); });
}

// The keys from MOST_OWN before this rank up to it. Registers cannot be indexed, so they shift by each bit.
template <class Key, int N>
DEVICE Run<Key, MOST_OWN + 1> candidates(const Run<Key, N>& run, u32 rank) {
  constexpr int LENGTH = MOST_OWN + N;
  Key line[LENGTH];
#pragma unroll
  for (int k = 0; k < LENGTH; ++k) line[k] = k < MOST_OWN ? 0 : run.key[k - MOST_OWN];
#pragma unroll
  for (int bit = 6; bit >= 0; --bit) {
    if (1 << bit >= LENGTH || !(rank >> bit & 1)) continue;
#pragma unroll
    for (int k = 0; k < LENGTH; ++k) line[k] = k + (1 << bit) < LENGTH ? line[k + (1 << bit)] : ~Key(0);
  }
  Run<Key, MOST_OWN + 1> kept;
#pragma unroll
  for (int k = 0; k <= MOST_OWN; ++k) kept.key[k] = line[k];
  return kept;
}

// The smallest of these networks that holds the common samples sorts them.
template <class Key, int N, int... LARGER>
DEVICE Run<Key, MOST_OWN + 1> candidates_of(const Key* keys, const Groups& groups) {
  if constexpr (sizeof...(LARGER) > 0) {
    if (groups.common_count > N) return candidates_of<Key, LARGER...>(keys, groups);
  }
  return candidates(sorted<N>(keys, groups.common, groups.common_count), groups.rank);
}

template <class Key, int... SIZES>
DEVICE void rank_groups(const Pass& pass, const Bricks& bricks, const Groups& groups, u64 block) {
  __shared__ Key cells[NETWORK_BYTES / sizeof(Key)];
  __shared__ BrickTables tables;
  const Brick brick(pass, bricks, tables, block);
  brick.load_keys(cells);

  // Results go through shared memory, so that a warp's stores are adjacent along whichever axis groups lie.
  Key* results = cells + bricks.rows * bricks.pitch;
  const u32 step = groups.step.value;
#pragma unroll 1
  for (u32 group = threadIdx.x; group * groups.size < bricks.outputs; group += BLOCK) {
    u32 outer = group;
    u32 output = take_digit(outer, groups.step);
    output += outer * step * groups.size;
    const Key* keys = cells + brick.first_cell(output);
    const auto common = candidates_of<Key, SIZES...>(keys, groups);
#pragma unroll 1
    for (u32 window = 0; window < groups.size; ++window, output += step) {
      const u16* own = groups.own[window];
      results[output] = groups.own_count <= 3   ? select<MOST_OWN>(common, sorted<3>(keys, own, groups.own_count))
                        : groups.own_count <= 6 ? select<MOST_OWN>(common, sorted<6>(keys, own, groups.own_count))
                                                : select<MOST_OWN>(common, sorted<MOST_OWN>(keys, own, groups.own_count));
    }
  }
  brick.store_keys(results);
}

#define NETWORKS(name, BLOCKS, ...)                                                      \
  KERNEL(BLOCK, BLOCKS) name(Pass pass, Bricks bricks, Groups groups, u64 first_block) { \
    rank_groups<__VA_ARGS__>(pass, bricks, groups, first_block + blockIdx.x);            \
  }

// The sizes are `NETWORKS` in src/ops/image/rank/cuda.rs.
NETWORKS(small_4, 4, u32, 6, 18, 24)
NETWORKS(large_4, 2, u32, 48, 64)
NETWORKS(small_8, 3, u64, 6, 18, 24)
