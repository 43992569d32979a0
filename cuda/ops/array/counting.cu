// Counts values by bin: for bincount and for histograms.
//
// Bound by memory. A block counts in shared memory and adds that to the result at its end. It keeps
// up to a copy of the counts for each bank, so lanes do not collide, even if all values are equal.
// Where the bins are too many for that, it keeps those that it meets first or often.
#include "block/hot_bins.cuh"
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

// A run of one bin takes one addition, which goes straight into the result unless the bin has a place.
template <class T, class Binner>
DEVICE void count_singly(const Tally& tally, u32 first, u32 end, u32* hot_bins, const Binner& bin_of) {
  u32 last = 0, run = 0;
  const auto end_run = [&] {
    const u32 place = hot_bins ? place_of_bin(hot_bins, last, run > 1) : PLACES;
    if (place < PLACES) atomicAdd(hot_bins + PLACES + place, run);
    else atomicAdd(tally.counts + last, u64(run));
  };
#pragma unroll 1
  for (u32 at = first + thread_in_grid(); at < end; at += threads_in_grid()) {
    const u32 bin = bin_of(((const T*)tally.values)[at]);
    if (bin >= tally.bins) continue;
    if (bin != last && run) end_run(), run = 0;
    last = bin, ++run;
  }
  if (run) end_run();
}

// The bin of most values takes no branch to find.
struct Guess {
  u32 bin;
  bool is_right;
};

// `bin_of` gives a number beyond the bins for a value that is not counted.
template <class T, class Guesser, class Binner>
DEVICE void count_by_bin(const Tally& tally, const Guesser& guess_of, const Binner& bin_of) {
  // Bytes are counted as they are, and get their bins at the end.
  constexpr bool IS_BYTES = sizeof(T) == 1;
  constexpr int V = VECTOR / sizeof(T), LOADS = 4;
  extern __shared__ u32 shared[];
  const u32 head = tally.is_shared ? min(values_to_boundary((const T*)tally.values, VECTOR), tally.length) : tally.length;
  // A warp reads LOADS vectors a lane in each step. What is left at either end goes singly.
  const u32 vectors = (tally.length - head) / (V * LOADS * WARP) * LOADS * WARP;
  // The bin of each place, and then its count.
  u32* const hot_bins = IS_BYTES || tally.is_shared ? nullptr : shared;
  if (hot_bins) {
    for (u32 at = threadIdx.x; at < PLACES; at += THREADS) hot_bins[at] = NO_BIN, hot_bins[PLACES + at] = 0;
    __syncthreads();
  }
#pragma unroll 1
  for (int end = 0; end < 2; ++end) count_singly<T>(tally, end ? head + vectors * V : 0, end ? tally.length : head, hot_bins, bin_of);
  if (hot_bins) {
    __syncthreads();
    for (u32 at = threadIdx.x; at < PLACES; at += THREADS)
      if (hot_bins[at] != NO_BIN) atomicAdd(tally.counts + hot_bins[at], u64(hot_bins[PLACES + at]));
  }
  if (vectors == 0) return;

  const u32 slots = IS_BYTES ? 256 : tally.bins, copies = IS_BYTES ? WARP : 1 << tally.copies_log2;
  // After the counts, each lane has a word that takes what is not counted.
  const u32 copy = threadIdx.x & (copies - 1), spare = slots * copies + threadIdx.x % WARP;
  const auto count = [&](u32 slot, bool is_wanted) { atomicAdd(shared + (is_wanted & (slot < slots) ? slot * copies + copy : spare), 1u); };
  for (u32 at = threadIdx.x; at < slots * copies + WARP; at += THREADS) shared[at] = 0;
  __syncthreads();
  const uint4* from = (const uint4*)((const T*)tally.values + head);
#pragma unroll 1
  for (u32 first = u32(thread_in_grid()) / WARP * LOADS * WARP + threadIdx.x % WARP; first < vectors; first += gridDim.x * LOADS * THREADS) {
    uint4 loaded[LOADS];
    u32 doubts = 0;
#pragma unroll
    for (int k = 0; k < LOADS; ++k) loaded[k] = from[first + k * WARP];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      bool are_right = true;
#pragma unroll
      for (int v = 0; v < V; ++v) {
        if constexpr (IS_BYTES) {
          atomicAdd(shared + copy + copies * __byte_perm(bit_cast<Pack<u32, 4>>(loaded[k]).part[v / 4], 0, 0x4440 + v % 4), 1u);
        } else {
          const Guess guess = guess_of(bit_cast<Pack<T, V>>(loaded[k]).part[v]);
          count(guess.bin, guess.is_right), are_right &= guess.is_right;
        }
      }
      doubts |= u32(!are_right) << k;
    }
#pragma unroll 1
    for (; doubts; doubts &= doubts - 1) {
      const T* values = (const T*)(from + first + (__ffs(doubts) - 1) * WARP);
#pragma unroll 1
      for (int v = 0; v < V; ++v)
        if (!guess_of(values[v]).is_right) count(bin_of(values[v]), true);
    }
  }
  __syncthreads();
#pragma unroll 1
  for (u32 slot = threadIdx.x; slot < slots; slot += THREADS) {
    u32 sum = 0;
    // Neighbouring threads start at different copies, and so in different banks.
#pragma unroll 4
    for (u32 turn = 0; turn < copies; ++turn) sum += shared[slot * copies + ((turn + slot) & (copies - 1))];
    const u32 bin = IS_BYTES ? bin_of(T(slot)) : slot;
    if (sum && bin < tally.bins) atomicAdd(tally.counts + bin, u64(sum));
  }
}

// Each value is its own bin, and the last bin takes all that are greater.
template <class T>
DEVICE void count_values(const Tally& tally, Key<T> last) {
  const auto bin_of = [&](T value) { return u32(min(Key<T>(value), last)); };
  count_by_bin<T>(tally, [&](T value) { return Guess{bin_of(value), true}; }, bin_of);
}

#define BINCOUNT(T) \
  KERNEL(THREADS, 3) bincount_##T(Tally tally, u64 last) { count_values<T>(tally, last); }
BINCOUNT(u8) BINCOUNT(u16) BINCOUNT(u32) BINCOUNT(u64)

// `EqualBins` in src/ops/array/counting/histogram.rs.
struct EqualBins {
  f64 low, high, step, scale, margin;
  const f64* edges;  // null where they are computed
};

template <class T, class Real = If<sizeof(T) == 4 && !Kind<T>::IS_INTEGER, f32, f64>>
DEVICE void count_equal_bins(const Tally& tally, const EqualBins& bins) {
  const Real low = bins.low, high = bins.high, scale = bins.scale, margin = bins.margin;
  const auto guess_of = [&](Real value) {
    const Real estimate = (value - low) * scale;
    return Guess{u32(i32(floor(estimate))), fabs(estimate - rint(estimate)) > margin};
  };
  count_by_bin<T>(tally, guess_of, [&](Real value) {
    if (!(value >= low && value <= high)) return ~0u;
    const Real estimate = (value - low) * scale;
    u32 first = fmax(estimate - margin, Real(0)), last = min(u32(fmin(estimate + margin, Real(4e9))), tally.bins - 1);
    while (first < last) {
      const u32 middle = last - (last - first) / 2;
      const f64 edge = bins.edges ? bins.edges[middle] : __dadd_rn(__dmul_rn(middle, bins.step), bins.low);
      if (value >= Real(edge)) first = middle;
      else last = middle - 1;
    }
    return last;
  });
}

#define HISTOGRAM(T) \
  KERNEL(THREADS, 3) histogram_##T(Tally tally, EqualBins bins) { count_equal_bins<T>(tally, bins); }
FOR_REALS(HISTOGRAM)
