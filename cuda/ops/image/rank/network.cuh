// Batcher's odd-even merge sort, unrolled into registers. The compiler drops whatever comparisons
// lead to no result that is used.
#pragma once
#include "numbers.cuh"

#if __CUDA_ARCH__ >= 900
// Two keys of 16 bits, which go through a network side by side.
struct TwoKeys {
  u32 bits;
  explicit DEVICE operator u32() const { return bits; }
};

DEVICE TwoKeys min(TwoKeys a, TwoKeys b) { return {__vminu2(a.bits, b.bits)}; }
DEVICE TwoKeys max(TwoKeys a, TwoKeys b) { return {__vmaxu2(a.bits, b.bits)}; }
#endif

// Keys in rising order.
template <class Key, int N>
struct Run {
  Key key[N];
};

template <int FIRST, class Key, int N>
DEVICE Run<Key, (N + 1 - FIRST) / 2> alternate(const Run<Key, N>& run) {
  Run<Key, (N + 1 - FIRST) / 2> half;
#pragma unroll
  for (int k = FIRST; k < N; k += 2) half.key[k / 2] = run.key[k];
  return half;
}

template <class Key, int A, int B>
DEVICE Run<Key, A + B> merge(const Run<Key, A>& a, const Run<Key, B>& b) {
  if constexpr (A == 1 && B == 1) {
    return {min(a.key[0], b.key[0]), max(a.key[0], b.key[0])};
  } else {
    constexpr int ODD = A / 2 + B / 2, EVEN = A + B - ODD;
    const Run<Key, EVEN> even = merge(alternate<0>(a), alternate<0>(b));
    Run<Key, ODD> odd;
    if constexpr (A == 1) odd = alternate<1>(b);
    else if constexpr (B == 1) odd = alternate<1>(a);
    else odd = merge(alternate<1>(a), alternate<1>(b));

    Run<Key, A + B> all;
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

// The N keys that `get` gives, from number FIRST on.
template <class Key, int N, int FIRST = 0, class Get>
DEVICE Run<Key, N> sort(Get get) {
  if constexpr (N == 1) {
    return {Key{get(FIRST)}};
  } else if constexpr (N == 3) {
    // Newer cards take three operands at once.
    using Bits = If<sizeof(Key) == 8, u64, u32>;
    const Key a{get(FIRST)}, b{get(FIRST + 1)}, c{get(FIRST + 2)};
    const Key least = min(min(a, b), c), greatest = max(max(a, b), c);
    return {least, Key{Bits(a) + Bits(b) + Bits(c) - Bits(least) - Bits(greatest)}, greatest};
  } else {
    return merge(sort<Key, N / 2, FIRST>(get), sort<Key, N - N / 2, FIRST + N / 2>(get));
  }
}

// The key that has RANK others before it in two runs together, where RANK lies in the first.
template <int RANK, class Key, int A, int B>
DEVICE Key select(const Run<Key, A>& a, const Run<Key, B>& b) {
  Key key = a.key[RANK];
#pragma unroll
  for (int k = 0; k < B; ++k) key = min(key, max(a.key[RANK - 1 - k], b.key[k]));
  return key;
}
