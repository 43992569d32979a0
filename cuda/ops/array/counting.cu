// Counts values by bin: for bincount, for histograms, and for each step of a selection.
//
// Bound by memory. A block counts in shared memory and adds that to the result at its end. It keeps
// up to a copy of the counts for each bank, so lanes do not collide, even if all values are equal.
#include "ops/array/keys.cuh"

// `THREADS` in src/ops/array/counting/cuda.rs.
constexpr int THREADS = 512;

// `Tally` in src/ops/array/counting/cuda.rs.
struct Tally {
  const void* values;
  u64* counts;
  u32 length, bins;
  u32 copies_log2, is_shared;
};

// Straight into the result. A run of one bin takes one addition.
template <class T, class Binner>
DEVICE void count_singly(const Tally& tally, u32 first, u32 end, const Binner& bin_of) {
  u32 last = 0, run = 0;
#pragma unroll 1
  for (u32 at = first + thread_in_grid(); at < end; at += threads_in_grid()) {
    const u32 bin = bin_of(((const T*)tally.values)[at]);
    if (bin >= tally.bins) continue;
    if (bin != last && run) atomicAdd(tally.counts + last, u64(run)), run = 0;
    last = bin, ++run;
  }
  if (run) atomicAdd(tally.counts + last, u64(run));
}

// `bin_of` gives a number beyond the bins for a value that is not counted.
template <class T, class Binner>
DEVICE void count_by_bin(const Tally& tally, const Binner& bin_of) {
  // Bytes are counted as they are, and get their bins at the end.
  constexpr bool IS_BYTES = sizeof(T) == 1;
  constexpr int V = VECTOR / sizeof(T), LOADS = 4;
  extern __shared__ u32 shared[];
  const u32 head = tally.is_shared ? min(values_to_boundary((const T*)tally.values, VECTOR), tally.length) : tally.length;
  const u32 vectors = (tally.length - head) / V;
#pragma unroll 1
  for (int end = 0; end < 2; ++end) count_singly<T>(tally, end ? head + vectors * V : 0, end ? tally.length : head, bin_of);
  if (vectors == 0) return;

  const u32 slots = IS_BYTES ? 256 : tally.bins, copies = IS_BYTES ? WARP : 1 << tally.copies_log2;
  for (u32 at = threadIdx.x; at < slots * copies; at += THREADS) shared[at] = 0;
  __syncthreads();
  u32* own = shared + (threadIdx.x & (copies - 1));
  const uint4* from = (const uint4*)((const T*)tally.values + head);
#pragma unroll 1
  for (u32 first = blockIdx.x * LOADS * THREADS + threadIdx.x; first < vectors; first += gridDim.x * LOADS * THREADS) {
    uint4 loaded[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) loaded[k] = from[min(first + k * THREADS, vectors - 1)];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      if (first + k * THREADS >= vectors) break;
#pragma unroll
      for (int v = 0; v < V; ++v) {
        u32 slot;
        if constexpr (IS_BYTES) slot = __byte_perm(bit_cast<Pack<u32, 4>>(loaded[k]).part[v / 4], 0, 0x4440 + v % 4);
        else slot = bin_of(bit_cast<Pack<T, V>>(loaded[k]).part[v]);
        if (IS_BYTES || slot < slots) atomicAdd(own + slot * copies, 1u);
      }
    }
  }
  __syncthreads();
#pragma unroll 1
  for (u32 slot = threadIdx.x; slot < slots; slot += THREADS) {
    u32 count = 0;
    // Neighbouring threads start at different copies, and so in different banks.
#pragma unroll 4
    for (u32 copy = 0; copy < copies; ++copy) count += shared[slot * copies + ((copy + slot) & (copies - 1))];
    const u32 bin = IS_BYTES ? bin_of(T(slot)) : slot;
    if (count && bin < tally.bins) atomicAdd(tally.counts + bin, u64(count));
  }
}

// Each value is its own bin, and the last bin takes all that are greater.
#define BINCOUNT(T)                                                                       \
  KERNEL(THREADS, 2) bincount_##T(Tally tally, u64 last) {                                \
    count_by_bin<T>(tally, [&](T value) { return u32(min(Key<T>(value), Key<T>(last))); }); \
  }
BINCOUNT(u8) BINCOUNT(u16) BINCOUNT(u32) BINCOUNT(u64)

// `EqualBins` in src/ops/array/counting/histogram.rs.
struct EqualBins {
  f64 low, high, step, scale, margin;
};

// The last of these bins whose lower edge is not above the value.
template <class Real>
__device__ __noinline__ u32 bin_by_edges(Real value, u32 first, u32 last, f64 low, f64 step) {
  while (first < last) {
    const u32 middle = last - (last - first) / 2;
    if (value >= Real(__dadd_rn(__dmul_rn(middle, step), low))) first = middle;
    else last = middle - 1;
  }
  return first;
}

template <class T, class Real = If<sizeof(T) == 4 && !Kind<T>::IS_INTEGER, f32, f64>>
DEVICE void count_equal_bins(const Tally& tally, const EqualBins& bins) {
  const Real low = bins.low, high = bins.high, scale = bins.scale, margin = bins.margin;
  count_by_bin<T>(tally, [&](Real value) {
    const Real estimate = (value - low) * scale;
    const u32 first = fmax(estimate - margin, Real(0)), last = min(u32(fmin(estimate + margin, Real(4e9))), tally.bins - 1);
    if (!(value >= low && value <= high)) return ~0u;
    return first >= last ? last : bin_by_edges(value, first, last, bins.low, bins.step);
  });
}

#define HISTOGRAM(T) \
  KERNEL(THREADS, 2) histogram_##T(Tally tally, EqualBins bins) { count_equal_bins<T>(tally, bins); }
FOR_REALS(HISTOGRAM)

// `Digits` in src/ops/array/counting/quantile.rs.
struct Digits {
  const u64* prefixes;  // rising; not read if there is only one
  u64 least, greatest, flip;
  u32 shift, bits;
};

// The index of the last prefix that is not above this one, or beyond them all if it is not equal.
inline __device__ __noinline__ u32 index_of_prefix(const u64* prefixes, u32 count, u64 prefix) {
  u32 first = 0;
  for (u32 last = count - 1; first < last;) {
    const u32 middle = (first + last + 1) / 2;
    if (prefixes[middle] <= prefix) first = middle;
    else last = middle - 1;
  }
  return prefixes[first] == prefix ? first : count;
}

// Counts one digit of the keys that start with one of the prefixes, apart for each prefix.
template <class T>
DEVICE void count_next_digits(const Tally& tally, const Digits& digits) {
  const Key<T> least = digits.least, span = digits.greatest - digits.least;
  count_by_bin<T>(tally, [&](T value) {
    const Key<T> key = key_of(value, digits.flip) >> digits.shift, prefix = key >> digits.bits;
    const u32 digit = key & ((1u << digits.bits) - 1);
    if (prefix - least - 1 >= span) return prefix == least ? digit : ~0u;
    return index_of_prefix(digits.prefixes, tally.bins >> digits.bits, prefix) << digits.bits | digit;
  });
}

#define NEXT_DIGITS(T) \
  KERNEL(THREADS, 2) next_digits_##T(Tally tally, Digits digits) { count_next_digits<T>(tally, digits); }
FOR_KEYS(NEXT_DIGITS)
