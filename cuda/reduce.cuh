// One pass of a reduction along an axis; src/ops/reduce/pass.rs describes it.
//
// Bound by reading the input. A team of threads takes one chunk of one line. Where the lines lie
// side by side a team is one thread, so that a warp's loads are adjacent either way. Terms are
// combined in a tree that depends only on the shape and strides, so float results repeat.
#pragma once
#include "fold.cuh"
#include "numbers.cuh"

// `Finish` in src/ops/reduce/pass.rs.
enum Finish : u32 { TOTAL, DIVIDED, NARROWED, ANY, ALL, PLACE, VALUE };

// `Steps` in src/ops/reduce/pass.rs.
struct Steps {
  i64 byte_strides[2], chunk_byte_stride, line_byte_stride;
  u64 length, chunk, chunks, count;
  u32 team_log2, finish, value_size;
  u16 seeks_least, merges_zeros;
};

// Single values that a thread has in flight.
constexpr int BATCH = 8;

// This thread's share of a chunk: every `team`th position from `start` to `end`.
struct Share {
  u64 address[3], chunk, start, end;
  u32 team, member;
  bool exists;

  DEVICE Share(const Walk<3>& lines, const Steps& steps) : team(1 << steps.team_log2), member(threadIdx.x & (team - 1)) {
    chunk = (u64(blockIdx.x) * BLOCK + threadIdx.x) >> steps.team_log2;
    lines.locate(split_index(chunk, lines.count), address);
    exists = chunk < steps.chunks;
    start = chunk * steps.chunk;
    end = exists ? min(steps.length, start + steps.chunk) : start;
  }
};

DEVICE void finish(u64 total, u64 to, const Steps& steps) {
  if (steps.finish == TOTAL) *(u64*)to = total;
  else *(u8*)to = steps.finish == ANY ? total > 0 : total == steps.count;
}

DEVICE void finish(f64 total, u64 to, const Steps& steps) {
  if (steps.finish != TOTAL) total /= f64(steps.count);
  if (steps.finish == NARROWED) *(f32*)to = total;
  else *(f64*)to = total;
}

DEVICE void finish(c64 total, u64 to, const Steps& steps) {
  finish(total.re, to, steps);
  finish(total.im, to + (steps.finish == NARROWED ? sizeof(f32) : sizeof(f64)), steps);
}

// Only the team's first member gets the total. A team is part of a warp, or the whole block.
template <class R, class Total>
DEVICE Total team_total(Total total, u32 team) {
#pragma unroll 1
  for (u32 distance = 1; distance < min(team, WARP); distance *= 2)
    total = R::merge(total, shuffled(total, [&](u32 word) { return __shfl_xor_sync(ALL_LANES, word, distance); }));
  if (team <= WARP) return total;
  __shared__ Total of_warp[WARPS];
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = total;
  __syncthreads();
  if (threadIdx.x == 0) {
#pragma unroll 1
    for (int warp = 1; warp < WARPS; ++warp) total = R::merge(total, of_warp[warp]);
  }
  return total;
}

// Adds up the lines of a vector side by side. `lines` has only the first of each such group.
template <class R>
DEVICE void add_across(const Share& share, const Steps& steps) {
  using T = typename R::Input;
  // `lines_in_vector` in src/ops/reduce/cuda.rs.
  constexpr int V = sizeof(T) < 4 ? 4 : VECTOR / sizeof(T), LOADS = 4;
  const i64 stride = steps.byte_strides[0];
  u64 at = share.address[0] + share.start * stride;
  typename R::Total totals[V] = {};
#pragma unroll 1
  for (int left = share.end - share.start; left > 0; left -= LOADS, at += LOADS * stride) {
    Pack<T, V> rows[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) rows[k] = load((const Pack<T, V>*)(k < left ? at + k * stride : at));
#pragma unroll
    for (int v = 0; v < V; ++v) {
      typename R::Part part = R::neutral();
#pragma unroll
      for (int k = 0; k < LOADS; ++k)
        if (k < left) part += R::term(rows[k].part[v], rows[k].part[v], 0, steps);
      totals[v] += typename R::Total(part);
    }
  }
  const u64 to = share.address[2] + share.chunk * steps.chunk_byte_stride;
#pragma unroll
  for (int v = 0; v < V; ++v)
    if (share.exists) finish(totals[v], to + v * steps.line_byte_stride, steps);
}

// R turns one `Input` or two into a `Part`. A few of those are merged, and then widened to a `Total`.
// A reducer of one input gets the second array's address instead, as the place of the term.
template <class R>
DEVICE void reduce_lines(const Walk<3>& lines, const Steps& steps) {
  using T = typename R::Input;
  using Part = typename R::Part;
  using Total = typename R::Total;
  constexpr int V = sizeof(T) == 1 ? 8 : VECTOR / sizeof(T), LOADS = R::INPUTS == 2 || sizeof(T) < 4 ? 2 : 4;

  const Share share(lines, steps);
  if constexpr (R::ZERO_IS_NEUTRAL && R::INPUTS == 1)
    if (steps.line_byte_stride) return add_across<R>(share, steps);
  const i64 stride = steps.byte_strides[0], second_stride = steps.byte_strides[1];
  u64 first = share.address[0] + share.start * stride, second = share.address[1] + share.start * second_stride;
  u32 left = share.end - share.start;
  Total total = Total(R::neutral());

  const bool is_packed = stride == sizeof(T) && first % (V * sizeof(T)) == 0 &&
                         (R::INPUTS == 1 || (second_stride == sizeof(T) && second % (V * sizeof(T)) == 0));
  const u32 round = LOADS * V * share.team;
#pragma unroll 1
  for (; is_packed && left >= round; left -= round, first += round * sizeof(T), second += round * second_stride) {
    Pack<T, V> a[LOADS], b[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      a[k] = load((const Pack<T, V>*)first + (k * share.team + share.member));
      b[k] = R::INPUTS == 2 ? load((const Pack<T, V>*)second + (k * share.team + share.member)) : a[k];
    }
    Part part = R::neutral();
#pragma unroll
    for (int at = 0; at < LOADS * V; ++at) {
      const u64 place = second + ((at / V * share.team + share.member) * V + at % V) * second_stride;
      part = R::merge(part, R::term(a[at / V].part[at % V], b[at / V].part[at % V], place, steps));
    }
    total = R::merge(total, Total(part));
  }

  first += share.member * stride;
  second += share.member * second_stride;
  const i64 step = stride * share.team, second_step = second_stride * share.team;
  int own = (left + share.team - 1 - share.member) >> steps.team_log2;
#pragma unroll 1
  for (; own > 0; own -= BATCH, first += BATCH * step, second += BATCH * second_step) {
    T a[BATCH], b[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      a[k] = k < own ? *(const T*)(first + k * step) : T{};
      b[k] = R::INPUTS == 2 && k < own ? *(const T*)(second + k * second_step) : T{};
    }
    Part part = R::neutral();
#pragma unroll
    for (int k = 0; k < BATCH; ++k)
      if (R::ZERO_IS_NEUTRAL || k < own) part = R::merge(part, R::term(a[k], b[k], second + k * second_step, steps));
    total = R::merge(total, Total(part));
  }

  total = team_total<R>(total, share.team);
  if (share.exists && share.member == 0) finish(total, share.address[2] + share.chunk * steps.chunk_byte_stride, steps);
}

// What sums of T are gathered in. Integers wrap, whatever their sign.
template <class T>
using Wide = If<Kind<T>::IS_INTEGER, u64, If<Kind<T>::IS_COMPLEX, c64, f64>>;

// Holds the sum of a few Ts.
template <class T>
using Few = If<Kind<T>::IS_INTEGER, If<sizeof(T) <= 2, i32, u64>, T>;

template <class T, class P, class W, int N = 1>
struct Adding {
  using Input = T;
  using Part = P;
  using Total = W;
  enum { INPUTS = N, ZERO_IS_NEUTRAL = true };
  static DEVICE Part neutral() { return 0; }
  static DEVICE Part term(T a, T b, u64, const Steps&) { return N == 2 ? Part(a) * Part(b) : Part(a); }
  template <class U> static DEVICE U merge(U a, U b) { return a + b; }
};

#define REDUCTION(name, ...) \
  KERNEL(BLOCK) name(Walk<3> lines, Steps steps) { reduce_lines<__VA_ARGS__>(lines, steps); }
