// NumPy's linear rule for quantiles. src/ops/array/quantile/mod.rs has the CPU's side.
#pragma once
#include "ops/array/keys.cuh"

// `Quantiles` in src/ops/array/sort/cuda.rs.
struct Quantiles {
  const f64* qs;
  u64 skips_nan;

  // Where `q` lies among a line's sorted numbers, or NaN if the quantile is NaN.
  DEVICE f64 place(f64 q, u64 numbers, u64 length) const {
    return numbers == 0 || (numbers < length && !skips_nan) ? bit_cast<f64>(~0ull) : __dmul_rn(q, f64(numbers - 1));
  }
};

// The element that has this key.
template <class T>
DEVICE f64 value_of(u64 key, u64 flip) {
  if constexpr (Kind<T>::IS_INTEGER) return flip ? f64(i64(key - flip)) : f64(key);
  else return element_of<T>(key, flip);
}

// Stores the value at `place`, which lies between two elements. An infinity is not turned into NaN.
template <class T>
DEVICE void store_between(u64 address, f64 low, f64 high, f64 place) {
  const f64 share = place - floor(place), span = high - low;
  f64 value = share < 0.5 ? low + span * share : high - span * (1 - share);
  if (span - span != 0) value = low * (1 - share) + high * share;
  if (share == 0 || low == high) value = low;
  *(If<sizeof(T) == 4 && !Kind<T>::IS_INTEGER, f32, f64>*)address = place == place ? value : place;
}

// `key_at` gives the keys of a sorted line.
template <class T, class Index, class KeyAt>
DEVICE void store_quantile(u64 address, const Quantiles& quantiles, f64 q, u64 flip, Index length, const KeyAt& key_at) {
  Index numbers = length;
  if (!Kind<T>::IS_INTEGER && key_at(length - 1) == ~Key<T>(0)) {
    for (Index first = 0; first < numbers;) {
      const Index middle = (first + numbers) / 2;
      if (key_at(middle) == ~Key<T>(0)) numbers = middle;
      else first = middle + 1;
    }
  }
  const f64 place = quantiles.place(q, numbers, length);
  const Index rank = place == place ? Index(place) : 0;
  store_between<T>(address, value_of<T>(key_at(rank), flip), value_of<T>(key_at(min(rank + 1, length - 1)), flip), place);
}
