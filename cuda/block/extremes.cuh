// The least and greatest of many values, gathered per thread and merged once per block.
//
// Values are compared as integer keys. A value narrower than its key sits in the top bits, so a
// packed word is the key of its last value as it stands. Floats use IEEE 754's total order, which
// puts every NaN beyond an infinity; the host looks for that.
#pragma once
#include "pack.cuh"

template <class T> struct Ordering;

template <class T, class K, class R>
struct IntegerOrdering {
  using Key = K;
  using Rank = R;  // the unsigned type of a key's width
  static DEVICE Rank bits(T value) { return Rank(value) << 8 * (sizeof(Key) - sizeof(T)); }
  static DEVICE Key key(Rank bits) { return bits; }
};

template <class K, class R>
struct FloatOrdering {
  using Key = K;
  using Rank = R;
  static DEVICE u32 bits(f32 value) { return __float_as_uint(value); }
  static DEVICE u64 bits(f64 value) { return __double_as_longlong(value); }
  static DEVICE Key key(Rank bits) { return bits ^ Rank(Key(bits) >> (8 * sizeof(Key) - 1)) >> 1; }
};

template <> struct Ordering<u8> : IntegerOrdering<u8, u32, u32> {};
template <> struct Ordering<u16> : IntegerOrdering<u16, u32, u32> {};
template <> struct Ordering<u32> : IntegerOrdering<u32, u32, u32> {};
template <> struct Ordering<u64> : IntegerOrdering<u64, u64, u64> {};
template <> struct Ordering<i8> : IntegerOrdering<i8, i32, u32> {};
template <> struct Ordering<i16> : IntegerOrdering<i16, i32, u32> {};
template <> struct Ordering<i32> : IntegerOrdering<i32, i32, u32> {};
template <> struct Ordering<i64> : IntegerOrdering<i64, i64, u64> {};
template <> struct Ordering<f32> : FloatOrdering<i32, u32> {};
template <> struct Ordering<f64> : FloatOrdering<i64, u64> {};

template <class T>
struct Extremes {
  using Key = typename Ordering<T>::Key;
  using Rank = typename Ordering<T>::Rank;

  // A key plus this is its rank: zero for the least key there is.
  static constexpr Rank BIAS = Key(-1) < Key(1) ? ~(~Rank(0) >> 1) : 0;

  static constexpr int SPARE_BITS = 64 - 8 * sizeof(Rank);

  Key least = Key(~BIAS);
  Key greatest = Key(BIAS);

  // From the pair of words that `publish` wrote.
  static DEVICE Extremes published(const u64* range) {
    return {Key(Rank(~range[0] >> SPARE_BITS) ^ BIAS), Key(Rank(range[1] >> SPARE_BITS) ^ BIAS)};
  }

  static DEVICE T value_of(Key key) { return bit_cast<T>(Rank(Ordering<T>::key(key)) >> 8 * (sizeof(Key) - sizeof(T))); }

  // The inverted rank of the least, or the rank of the greatest. Both grow as values are added.
  DEVICE Rank rank(bool of_greatest) const { return of_greatest ? greatest ^ BIAS : ~(least ^ BIAS); }

  // Merges such a rank into a published word, which keeps it in its top bits.
  static DEVICE void merge_into(u64* word, Rank rank) { atomicMax(word, u64(rank) << SPARE_BITS); }

  DEVICE void merge(const Extremes& other) { least = min(least, other.least), greatest = max(greatest, other.greatest); }

  DEVICE void add(T value) { add_bits(Ordering<T>::bits(value)); }

  DEVICE void add_vector(uint4 vector) {
    add_words(vector.x, vector.y);
    add_words(vector.z, vector.w);
  }

  DEVICE void add_words(u32 low, u32 high) {
    if constexpr (sizeof(T) == 8) {
      add_bits(u64(high) << 32 | low);
    } else {
#pragma unroll
      for (int shift = 0; shift < 32; shift += 8 * sizeof(T)) {
        add_bits(low << shift);
        add_bits(high << shift);
      }
    }
  }

  DEVICE void add_bits(Rank bits) {
    const Key key = Ordering<T>::key(bits);
    least = min(least, key);
    greatest = max(greatest, key);
  }
};

// An unsigned integer that sorts as the value does.
template <class T>
DEVICE typename Extremes<T>::Rank rank_of(T value) {
  return Ordering<T>::key(Ordering<T>::bits(value)) ^ Extremes<T>::BIAS;
}

template <class Rank>
DEVICE Rank warp_max(Rank value) {
#pragma unroll
  for (int distance = WARP / 2; distance > 0; distance /= 2)
    value = max(value, __shfl_xor_sync(ALL_LANES, value, distance));
  return value;
}

// Merges each of a block's N extremes into the two words at `range_of(n)`, unless that is null. They
// start as zeros; `Ranges` in src/compute/ranges.rs. Every thread of a block of at least 2N warps must
// call this, once.
template <class T, int N, class RangeOf>
DEVICE void publish(const Extremes<T> (&found)[N], RangeOf range_of) {
  using Rank = typename Extremes<T>::Rank;
  __shared__ Rank of_warp[2 * N][WARP];
  const u32 lane = thread_in_block() % WARP, warp = thread_in_block() / WARP;
#pragma unroll
  for (int n = 0; n < 2 * N; ++n) {
    const Rank rank = warp_max(found[n / 2].rank(n % 2));
    if (lane == 0) of_warp[n][warp] = rank;
  }
  __syncthreads();
  if (warp >= 2 * N) return;
  const Rank rank = warp_max(lane < threads_in_block() / WARP ? of_warp[warp][lane] : 0);
  u64* const range = range_of(warp / 2);
  if (lane == 0 && range) Extremes<T>::merge_into(range + warp % 2, rank);
}
