// Batcher's odd-even merge sort, unrolled into registers. The compiler drops whatever comparisons
// lead to no result that is used.
#pragma once
#include "common.cuh"

// Keys in rising order.
template <int N>
struct Run {
  u32 key[N];
};

template <int FIRST, int N>
DEVICE Run<(N + 1 - FIRST) / 2> alternate(const Run<N>& run) {
  Run<(N + 1 - FIRST) / 2> half;
#pragma unroll
  for (int k = FIRST; k < N; k += 2) half.key[k / 2] = run.key[k];
  return half;
}

template <int A, int B>
DEVICE Run<A + B> merge(const Run<A>& a, const Run<B>& b) {
  if constexpr (A == 1 && B == 1) {
    return {min(a.key[0], b.key[0]), max(a.key[0], b.key[0])};
  } else {
    constexpr int ODD = A / 2 + B / 2, EVEN = A + B - ODD;
    const Run<EVEN> even = merge(alternate<0>(a), alternate<0>(b));
    Run<ODD> odd;
    if constexpr (A == 1) odd = alternate<1>(b);
    else if constexpr (B == 1) odd = alternate<1>(a);
    else odd = merge(alternate<1>(a), alternate<1>(b));

    Run<A + B> all;
    all.key[0] = even.key[0];
    all.key[A + B - 1] = EVEN == ODD ? odd.key[ODD - 1] : even.key[EVEN - 1];
#pragma unroll
    for (int k = 0; k < ODD && k + 1 < EVEN; ++k) {
      all.key[2 * k + 1] = min(odd.key[k], even.key[k + 1]);
      all.key[2 * k + 2] = max(odd.key[k], even.key[k + 1]);
    }
    return all;
  }
}

// N keys that lie `step` apart.
template <int N>
DEVICE Run<N> sort(const u32* keys, int step) {
  if constexpr (N == 1) {
    return {keys[0]};
  } else if constexpr (N == 3) {
    // Newer cards take three operands at once.
    const u32 a = keys[0], b = keys[step], c = keys[2 * step];
    const u32 least = min(min(a, b), c), greatest = max(max(a, b), c);
    return {least, a + b + c - least - greatest, greatest};
  } else {
    return merge(sort<N / 2>(keys, step), sort<N - N / 2>(keys + N / 2 * step, step));
  }
}

// The key that has RANK others before it in two runs together, where RANK lies in the first.
template <int RANK, int A, int B>
DEVICE u32 select(const Run<A>& a, const Run<B>& b) {
  u32 key = a.key[RANK];
#pragma unroll
  for (int k = 0; k < B; ++k) key = min(key, max(a.key[RANK - 1 - k], b.key[k]));
  return key;
}
