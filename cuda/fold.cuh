// Reductions and scans with any associative operator; src/kernel/fold.rs launches them.
//
// Bound by reading the values. Each warp owns one stretch of them and takes it in steps of a vector
// for each lane. Values are combined in order, in a tree that depends only on their count, so the
// operator need not commute and float results repeat bit for bit. Nothing uses atomics.
#pragma once
#include "operands.cuh"

// Steps that a warp has in flight; `STEPS` in src/kernel/fold.rs.
constexpr int STEPS = 4;
constexpr int WARPS = BLOCK / WARP;

// Has `move` take each word of a value of any type from another lane.
template <class R, class Move>
DEVICE R shuffled(const R& value, Move move) {
  Pack<u32, (sizeof(R) + 3) / 4> words{};
  memcpy(&words, &value, sizeof(R));
#pragma unroll
  for (u32& word : words.part) word = move(word);
  return bit_cast<R>(words);
}

// Only lane 0 gets the total.
template <class R, class Op>
DEVICE R warp_total(R value, Op op) {
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2)
    value = op(value, shuffled(value, [&](u32 word) { return __shfl_down_sync(ALL_LANES, word, distance); }));
  return value;
}

template <class R, int V, class Op>
DEVICE R pack_total(const Pack<R, V>& pack, Op op) {
  R total = pack.part[0];
#pragma unroll
  for (int v = 1; v < V; ++v) total = op(total, pack.part[v]);
  return total;
}

// The total of the values from `at` to `end`, in lane 0. `at` is a multiple of V.
template <int V, class R, class Values, class Op>
DEVICE R stretch_total(const Values& values, u64 at, u64 end, Op op, R neutral) {
  constexpr int STEP = WARP * V;
  const u32 offset = threadIdx.x % WARP * V;
  R total = neutral;
#pragma unroll 1
  for (; at + STEPS * STEP <= end; at += STEPS * STEP) {
    // Each vector is totalled at once, or a long map's results would fill the registers.
    R own[STEPS];
#pragma unroll
    for (int k = 0; k < STEPS; ++k) own[k] = pack_total(values.template from<V>(at + k * STEP + offset), op);
    R round = warp_total(own[0], op);
#pragma unroll
    for (int k = 1; k < STEPS; ++k) round = op(round, warp_total(own[k], op));
    total = op(total, round);
  }
#pragma unroll 1
  for (; at < end; at += STEP) {
    R own = neutral;
#pragma unroll 4
    for (int v = 0; v < V; ++v)
      if (at + offset + v < end) own = op(own, values.template from<1>(at + offset + v).part[0]);
    total = op(total, warp_total(own, op));
  }
  return total;
}

// Writes the total of each block's values: `rounds` times STEPS steps for each warp.
template <int V, class R, class Values, class Op>
DEVICE void reduce(const Values& values, u64 count, u64 rounds, Op op, R neutral, R* totals) {
  __shared__ Pack<R, WARPS> of_warp;
  const u32 warp = threadIdx.x / WARP;
  const u64 length = rounds * (STEPS * WARP * V), first = (u64(blockIdx.x) * WARPS + warp) * length;
  const R total = stretch_total<V>(values, first, min(count, first + length), op, neutral);
  if (threadIdx.x % WARP == 0) of_warp.part[warp] = total;
  __syncthreads();
  if (threadIdx.x == 0) totals[blockIdx.x] = pack_total(of_warp, op);
}

// Scans each block's values, as `reduce` cuts them with one round, into the second array of the
// walk. `before` has the total before each block, and is null for a single block.
template <int V, bool PACKED, class R, class Values, class Op>
DEVICE void scan(const Values& values, const Walk<2>& walk, const R* before, bool exclusive, Op op, R neutral) {
  constexpr int STEP = WARP * V;
  __shared__ R of_warp[WARPS];
  const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const u64 start = (u64(blockIdx.x) * WARPS + warp) * (STEPS * STEP), first = start + lane * V;
  const bool is_whole = start + STEPS * STEP <= walk.count;

  Pack<R, V> packs[STEPS];
  if (is_whole) {
#pragma unroll
    for (int k = 0; k < STEPS; ++k) packs[k] = values.template from<V>(first + k * STEP);
  } else {
#pragma unroll
    for (int at = 0; at < STEPS * V; ++at) {
      const u64 index = first + at / V * STEP + at % V;
      packs[at / V].part[at % V] = index < walk.count ? values.template from<1>(index).part[0] : neutral;
    }
  }
  R carry = before ? before[blockIdx.x] : neutral;

  R within_warp[STEPS], total = neutral;
#pragma unroll
  for (int k = 0; k < STEPS; ++k) {
    R running = pack_total(packs[k], op);
#pragma unroll
    for (int distance = 1; distance < WARP; distance *= 2) {
      const R earlier = shuffled(running, [&](u32 word) { return __shfl_up_sync(ALL_LANES, word, distance); });
      if (lane >= distance) running = op(earlier, running);
    }
    // Lane 0 has no lane before it, and so it fetches the step's total instead.
    const R previous = shuffled(running, [&](u32 word) { return __shfl_sync(ALL_LANES, word, lane - 1); });
    within_warp[k] = lane == 0 ? total : op(total, previous);
    total = op(total, shuffled(previous, [](u32 word) { return __shfl_sync(ALL_LANES, word, 0); }));
  }
  if (lane == 0) of_warp[warp] = total;
  __syncthreads();
#pragma unroll 1
  for (u32 earlier = 0; earlier < warp; ++earlier) carry = op(carry, of_warp[earlier]);

  const Arrays<PACKED, 2, Operand<1, R>> output{walk};
#pragma unroll
  for (int k = 0; k < STEPS; ++k) {
    // Adding the large carry last rounds it once for each result.
    R running = within_warp[k];
#pragma unroll
    for (R& value : packs[k].part) {
      const R next = op(running, value);
      value = op(carry, exclusive ? running : next);
      running = next;
    }
    if (is_whole) {
      output.template visit<V>(first + k * STEP, [&](int v, R& out) { out = packs[k].part[v]; });
    } else {
#pragma unroll
      for (int v = 0; v < V; ++v) {
        const u64 index = first + k * STEP + v;
        if (index < walk.count) output.template visit<1>(index, [&](int, R& out) { out = packs[k].part[v]; });
      }
    }
  }
}
