// Sorts short lines within a block, stably. Bound by instructions and shared memory.
//
// A power of two of threads share a line. Each sorts its own elements in registers. Then neighbouring
// runs are merged in shared memory until one is left: a thread finds its stretch of the merged run by
// a binary search, and fills it by itself.
#include "layout/walk.cuh"
#include "ops/array/quantile.cuh"

// Elements for one thread; `SHARE` in src/ops/array/sort/cuda.rs. An odd number keeps the threads'
// stretches in different banks.
constexpr int SHARE = 17, TILE = BLOCK * SHARE;

// `Lines` in src/ops/array/sort/cuda.rs.
struct Lines {
  u64 flip, first_block;
  i64 byte_stride, out_byte_stride;  // along a line
  u32 length, group_log2;
  Quantiles quantiles;  // written in place of the elements, unless they are null
  u32 writes_indices, skipped;
  u64 out_length;
};

// The walk has the start of each line in the input and in the output, which may be the same.
template <class T>
DEVICE void sort_lines(const Walk<2>& walk, const Lines& lines) {
  // A merge reads one element beyond its runs.
  __shared__ T keys[TILE + 1];
  __shared__ u16 indices[TILE];
  const u32 group = 1 << lines.group_log2, member = threadIdx.x & (group - 1);
  const u32 line_first = (threadIdx.x - member) * SHARE, own_first = threadIdx.x * SHARE;
  const u64 line = ((lines.first_block + blockIdx.x) * BLOCK + threadIdx.x) >> lines.group_log2;
  const u32 length = line < walk.count ? lines.length : 0;
  u64 address[2];
  walk.locate(min(line, walk.count - 1), address);

  // The padding is not less than any element, so it stays at the end.
  T own[SHARE];
  u64 from = address[0] + member * lines.byte_stride;
#pragma unroll
  for (int k = 0; k < SHARE; ++k, from += group * lines.byte_stride)
    own[k] = member + k * group < length ? *(const T*)from : last_value<T>(lines.flip);
#pragma unroll
  for (int k = 0; k < SHARE; ++k) keys[line_first + member + k * group] = flipped(own[k], lines.flip);
  if (threadIdx.x == 0) keys[TILE] = 0;
  __syncthreads();

  u32 sources[SHARE];
#pragma unroll
  for (int k = 0; k < SHARE; ++k) own[k] = keys[own_first + k], sources[k] = member * SHARE + k;
  // An odd-even transposition sort is stable, because it swaps only neighbours.
#pragma unroll 1
  for (u32 round = 0; round < min(length, u32(SHARE)); round += 2) {
#pragma unroll
    for (int step = 0; step < SHARE - 1; ++step) {
      const int k = step < SHARE / 2 ? 2 * step : 2 * step - SHARE + 2;
      const T a = own[k], b = own[k + 1];
      const u32 of_a = sources[k], of_b = sources[k + 1];
      const bool swaps = precedes(b, a);
      own[k] = swaps ? b : a, own[k + 1] = swaps ? a : b;
      sources[k] = swaps ? of_b : of_a, sources[k + 1] = swaps ? of_a : of_b;
    }
  }

#pragma unroll 1
  for (u32 threads = 1;; threads *= 2) {
#pragma unroll
    for (int k = 0; k < SHARE; ++k) keys[own_first + k] = own[k];
    if (lines.writes_indices) {
#pragma unroll
      for (int k = 0; k < SHARE; ++k) indices[own_first + k] = sources[k];
    }
    __syncthreads();
    if (threads == group) break;

    // Of the merged elements before this thread's, those up to `left` are from the left run.
    const u32 run = threads * SHARE, before = (threadIdx.x & (2 * threads - 1)) * SHARE;
    const u32 first = own_first - before, middle = first + run, end = middle + run;
    u32 left = first + before - min(before, run);
    for (u32 most = first + min(before, run); left < most;) {
      const u32 tried = (left + most) / 2;
      if (precedes(keys[middle + own_first - tried - 1], keys[tried])) most = tried;
      else left = tried + 1;
    }
    u32 right = middle + own_first - left;
    T a = keys[left], b = keys[right];
#pragma unroll
    for (int k = 0; k < SHARE; ++k) {
      const bool is_right = (right < end) & ((left >= middle) | precedes(b, a));
      own[k] = is_right ? b : a, sources[k] = is_right ? right : left;
      const T next = keys[sources[k] + 1];
      if (is_right) b = next, ++right;
      else a = next, ++left;
    }
    if (lines.writes_indices) {
#pragma unroll
      for (u32& source : sources) source = indices[source];
    }
    __syncthreads();
  }

  u64 to = address[1] + member * lines.out_byte_stride;
  if (lines.quantiles.qs) {
    // Integers have been flipped already.
    const auto key_at = [&](u32 at) { return key_of(keys[line_first + at], 0); };
#pragma unroll 1
    for (u64 at = member; length && at < lines.out_length; at += group, to += group * lines.out_byte_stride)
      store_quantile<T>(to, lines.quantiles, lines.quantiles.qs[at], lines.flip, length, key_at);
    return;
  }
#pragma unroll 2
  for (u32 at = lines.skipped + member, end = min(length, lines.skipped + u32(lines.out_length)); at < end; at += group, to += group * lines.out_byte_stride) {
    if (lines.writes_indices) *(u64*)to = indices[line_first + at];
    else *(T*)to = flipped(keys[line_first + at], lines.flip);
  }
}

#define MERGE_SORT(T) \
  KERNEL(BLOCK, sizeof(T) == 8 ? 2 : 4) merge_sort_##T(Walk<2> walk, Lines lines) { sort_lines<T>(walk, lines); }
FOR_KEYS(MERGE_SORT)
