// A block sorts some keys in shared memory.
#pragma once
#include "block/shuffle.cuh"

// `MOST_SORTED` in src/ops/image/rank/cuda.rs.
constexpr int MOST_SORTED = 2048;

constexpr int PER_THREAD = MOST_SORTED / BLOCK;

// What the sort works in.
template <class Key>
struct Buckets {
  Key samples[BLOCK], splitters[BLOCK];
  u32 starts[2 * BLOCK + 4], ties[MOST_SORTED + BLOCK], tags[MOST_SORTED], of_warp[BLOCK / WARP];
};

// Where a key belongs, if all before `first` are less and all from `end` on greater. Equal keys take
// the places after it in any order.
template <class Key>
DEVICE u32 place_among(const Key* keys, u32 first, u32 end, Key key, u32* ties) {
  u32 place = first &= ~3;
#pragma unroll 2
  for (; first < end; first += 4) {
    const auto four = load((const Pack<Key, 4>*)(keys + first));
#pragma unroll
    for (const Key other : four.part) place += other < key;
  }
  return place + atomicAdd(ties + place, 1);
}

// A sample sort. Each splitter has a bucket for its equals and one for the keys below it, and the
// keys of a bucket count one another. Each of the thread's `tags` gets a place above the number that
// its key had before. The block must wait before it reads the keys.
template <class Key>
DEVICE void sort_keys(Key* keys, u32 count, bool are_bytes, Buckets<Key>& buckets, u32 (&tags)[PER_THREAD]) {
  const u32 thread = threadIdx.x;
  // Samples at even steps could all be alike in a periodic image.
  const Key sample = keys[(thread * count + (thread * 0x9e3779b9 >> 8) % count) / BLOCK];
  buckets.samples[thread] = sample;
  buckets.starts[thread] = buckets.starts[BLOCK + thread] = buckets.ties[MOST_SORTED + thread] = 0;
  Key own[PER_THREAD];
#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK) own[k] = keys[min(at, count - 1)], buckets.ties[at] = 0;
  __syncthreads();
  if (!are_bytes) buckets.splitters[place_among(buckets.samples, 0, BLOCK, sample, buckets.ties + MOST_SORTED)] = sample;
  __syncthreads();

  u32 within[PER_THREAD];
#pragma unroll
  for (u32 k = 0; k < PER_THREAD; ++k) {
    u32 below = 0;
    if (!are_bytes) {
#pragma unroll
      for (u32 half = BLOCK / 2; half > 0; half /= 2) below += buckets.splitters[below + half - 1] < own[k] ? half : 0;
    }
    tags[k] = are_bytes ? 2 * u32(own[k]) + 1 : 2 * below + (below < BLOCK - 1 && buckets.splitters[below] == own[k]);
  }
#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK)
    if (at < count) within[k] = atomicAdd(buckets.starts + tags[k], 1);
  __syncthreads();
  const u32 lesser = buckets.starts[2 * thread], before = block_sum_before(lesser + buckets.starts[2 * thread + 1], buckets.of_warp);
  buckets.starts[2 * thread] = before, buckets.starts[2 * thread + 1] = before + lesser;
  __syncthreads();
#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK) {
    const u32 to = at < count ? buckets.starts[tags[k]] + within[k] : at;
    keys[to] = at < count ? own[k] : ~Key(0), buckets.tags[to] = tags[k] << 16 | at;
  }
  __syncthreads();

#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK) {
    const u32 tag = buckets.tags[at], bucket = tag >> 16;
    own[k] = keys[at];
    const bool is_placed = at >= count || bucket % 2;
    const u32 place = is_placed ? at : place_among(keys, buckets.starts[bucket], buckets.starts[bucket + 1], own[k], buckets.ties);
    tags[k] = place << 16 | (tag & 0xffff);
  }
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < PER_THREAD; ++k) keys[tags[k] >> 16] = own[k];
}
