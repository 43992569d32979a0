// Selects the element of some rank in long lines, which are only read. Bound by memory.
//
// A search keeps a range of keys that holds its element. Each pass counts the line's keys in equal bins
// of that range, and narrows it to one bin. Where lines are many, a block makes all the passes of its
// own. Where they are few, several blocks count parts of a line, and `narrow` runs between the passes.
// Where a line's elements lie apart, a block takes a group of neighbouring lines, to read whole sectors.
#include "block/shuffle.cuh"
#include "layout/walk.cuh"
#include "ops/array/quantile.cuh"

// `SEARCH_BYTES` in src/ops/array/quantile/cuda.rs. It starts as zeros.
struct Search {
  u64 low, cut;  // the range is from `low`, and `cut` shorter than that of all numbers
  u64 rank;      // within the range
  f64 place;
  // Of this pass, as distances from `low` or from the key after the range. A least one is inverted.
  u64 least, greatest, least_above;
  u32 has_started, has_ended;
};

// `Selection` in src/ops/array/quantile/cuda.rs. The walk has each search's line, result and q.
struct Selection {
  Quantiles quantiles;  // without any, the result is the key of `rank`
  u64 rank;
  Search* searches;  // null where a block takes whole lines
  u64* counts;
  u64 length, part_length, groups, first_block;
  u64 flip, greatest_key;  // for quantiles that of any number, so that NaN lies above every range
  i64 byte_stride;
  u32 group_log2, bins_log2;

  DEVICE u64 span(const Search& search) const { return greatest_key - search.cut; }
  DEVICE u32 shift(const Search& search) const { return max(64 - __clzll(span(search)) - int(bins_log2), 0); }
};

// The bin that holds the key of this rank, which becomes its rank there. A warp calls it together.
template <class Count>
DEVICE u32 bin_of_rank(const Count* counts, u32 bins, u64& rank) {
  const u32 lane = threadIdx.x % WARP;
  u32 first = 0;
#pragma unroll 1
  for (u32 share; bins > 1; bins = share) {
    share = max(bins / WARP, 1u);
    Count own = 0;
    // Each lane starts in another bank.
#pragma unroll 8
    for (u32 turn = 0; turn < share; ++turn) own += lane < bins ? counts[first + lane * share + ((turn + lane) & (share - 1))] : 0;
    const Count end = group_scan<Plus>(own, WARP);
    const u32 holder = __ffs(__ballot_sync(ALL_LANES, rank < end)) - 1;
    rank -= of_lane(end - own, holder), first += holder * share;
  }
  return first;
}

// A warp narrows a search by the counts of a pass, and stores its result if that was the last.
template <class T, class Count>
DEVICE void narrow(const Walk<3>& walk, const Selection& job, u64 index, Search& stored, const Count* counts) {
  Search search = stored;
  __syncwarp();
  if (search.has_ended) return;
  const u32 bins = 1 << job.bins_log2, shift = job.shift(search), lane = threadIdx.x % WARP;
  Count own = 0;
#pragma unroll 8
  for (u32 bin = lane; bin < bins; bin += WARP) own += counts[bin];
  const u64 total = of_lane(group_total<Plus>(own, WARP), 0);
  u64 address[3];
  walk.locate(index, address);
  if (!search.has_started && !job.quantiles.qs) {
    search.rank = job.rank;
  } else if (!search.has_started) {
    search.place = job.quantiles.place(*(const f64*)address[2], total, job.length);
    search.rank = search.place == search.place ? u64(search.place) : 0;
  }

  const u64 least = ~search.least, low = search.low;
  u64 keys[2] = {low + least, low + job.span(search) + 1 + ~search.least_above};
  const bool has_next = search.rank + 1 < total, is_flat = least == search.greatest;
  search.has_started = true, search.has_ended = search.place != search.place || is_flat || shift == 0;
  if (is_flat) {
    if (has_next) keys[1] = keys[0];
  } else if (search.place == search.place) {
    u64 next = search.rank + 1;
    if (shift == 0 && has_next) keys[1] = low + bin_of_rank(counts, bins, next);
    const u64 first = u64(bin_of_rank(counts, bins, search.rank)) << shift;
    const u64 last = min(first + ((1ull << shift) - 1), search.greatest);
    search.low = keys[0] = low + max(first, least);
    search.cut = job.greatest_key - (last - max(first, least));
  }
  search.least = search.greatest = search.least_above = 0;
  if (lane > 0) return;
  stored = search;
  if (!search.has_ended) return;
  if (!job.quantiles.qs) return void(*(u64*)address[1] = keys[0]);
  store_between<T>(address[1], value_of<T>(keys[0], job.flip), value_of<T>(keys[1], job.flip), search.place);
}

// Gives `visit` the elements from `first` to `end` of this thread's line.
template <class T, class Visit>
DEVICE void visit_line(const Selection& job, u64 line, u64 first, u64 end, const Visit& visit) {
  constexpr int V = VECTOR / sizeof(T), LOADS = 4;
  const u64 start = line + first * job.byte_stride;
  const u32 length = end - first, step = BLOCK >> job.group_log2;
  u32 head = 0, vectors = 0;
  if (job.group_log2 == 0 && job.byte_stride == sizeof(T)) {
    head = min(values_to_boundary((const T*)start, VECTOR), length), vectors = (length - head) / V;
    if (threadIdx.x < head) visit(((const T*)start)[threadIdx.x]);
    const Pack<T, V>* packs = (const Pack<T, V>*)((const T*)start + head);
#pragma unroll 1
    for (u32 at = threadIdx.x; at < vectors; at += LOADS * BLOCK) {
      Pack<T, V> loaded[LOADS];
#pragma unroll
      for (int k = 0; k < LOADS; ++k) loaded[k] = load(packs + min(at + k * BLOCK, vectors - 1));
#pragma unroll
      for (int k = 0; k < LOADS; ++k) {
        if (at + k * BLOCK >= vectors) break;
#pragma unroll
        for (const T value : loaded[k].part) visit(value);
      }
    }
  }
#pragma unroll 1
  for (u32 at = head + vectors * V + (threadIdx.x >> job.group_log2); at < length; at += 2 * LOADS * step) {
    T loaded[2 * LOADS];
#pragma unroll
    for (int k = 0; k < 2 * LOADS; ++k) loaded[k] = *(const T*)(start + min(at + k * step, length - 1) * job.byte_stride);
#pragma unroll
    for (int k = 0; k < 2 * LOADS; ++k)
      if (at + k * step < length) visit(loaded[k]);
  }
}

template <class T>
DEVICE void count_ranges(const Walk<3>& walk, const Selection& job) {
  // Each search's counts are followed by a spare word, which puts equal bins in different banks.
  extern __shared__ u32 counts[];
  __shared__ Search searches[WARP];
  const u32 group = 1 << job.group_log2, member = threadIdx.x & (group - 1), bins = 1 << job.bins_log2;
  u64 part = job.first_block + blockIdx.x, address[3];
  const u64 first_search = split_index(part, job.groups) * group, index = first_search + member;
  walk.locate(min(index, walk.count - 1), address);
  if (threadIdx.x < group) {
    searches[member] = job.searches && index < walk.count ? job.searches[index] : Search{};
    searches[member].has_ended |= index >= walk.count;
  }
#pragma unroll 1
  while (true) {
    __syncthreads();
    Search& search = searches[member];
    const bool has_ended = search.has_ended;
    if (__all_sync(ALL_LANES, has_ended)) return;
    for (u32 at = threadIdx.x; at < group * (bins + 1); at += BLOCK) counts[at] = 0;
    const Key<T> low = search.low, span = job.span(search);
    const u32 shift = job.shift(search);
    __syncthreads();

    Key<T> least = ~Key<T>(0), greatest = 0, least_above = least;
    u32* const own_counts = counts + member * (bins + 1);
    const u64 first = part * job.part_length, end = has_ended ? first : min(first + job.part_length, job.length);
    visit_line<T>(job, address[0], first, end, [&](T value) {
      // A key that is too small wraps to a great distance.
      const Key<T> distance = key_of(value, job.flip) - low;
      least = min(least, distance), least_above = min(least_above, distance - span - 1);
      if (distance <= span) greatest = max(greatest, distance), atomicAdd(own_counts + u32(distance >> shift), 1u);
    });
    u64 found[3] = {~u64(least), greatest, ~u64(least_above)};
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      for (u32 lanes = WARP / 2; lanes >= group; lanes /= 2) found[k] = max(found[k], __shfl_xor_sync(ALL_LANES, found[k], lanes));
      if (threadIdx.x % WARP < group) atomicMax(&search.least + k, found[k]);
    }
    __syncthreads();

    if (job.searches) {
      if (threadIdx.x < 3 * group && !has_ended) {
        const u32 k = threadIdx.x >> job.group_log2;
        atomicMax(&job.searches[index].least + k, (&search.least)[k]);
      }
      for (u32 at = threadIdx.x; at < group * bins; at += BLOCK)
        if (const u32 count = counts[at + (at >> job.bins_log2)]) atomicAdd(job.counts + first_search * bins + at, u64(count));
      return;
    }
#pragma unroll 1
    for (u32 at = threadIdx.x / WARP; at < group; at += BLOCK / WARP) narrow<T>(walk, job, first_search + at, searches[at], counts + at * (bins + 1));
  }
}

// A block for each search. It leaves the counts as zeros for the next pass.
template <class T>
DEVICE void narrow_parts(const Walk<3>& walk, const Selection& job) {
  extern __shared__ u64 totals[];
  u64* const counts = job.counts + (u64(blockIdx.x) << job.bins_log2);
#pragma unroll 8
  for (u32 at = threadIdx.x; at < 1 << job.bins_log2; at += BLOCK) totals[at] = counts[at];
  for (u32 at = threadIdx.x; at < 1 << job.bins_log2; at += BLOCK) counts[at] = 0;
  __syncthreads();
  if (threadIdx.x < WARP) narrow<T>(walk, job, blockIdx.x, job.searches[blockIdx.x], totals);
}

// For lines that have been sorted. A thread for each result.
template <class T>
DEVICE void pick(const Walk<3>& walk, const Selection& job) {
  if (thread_in_grid() >= walk.count) return;
  u64 address[3];
  walk.locate(thread_in_grid(), address);
  const auto key_at = [&](u64 at) { return key_of(((const T*)address[0])[at], job.flip); };
  store_quantile<T>(address[1], job.quantiles, *(const f64*)address[2], job.flip, job.length, key_at);
}

#define QUANTILE(T)                                                                          \
  KERNEL(BLOCK, 4) count_ranges_##T(Walk<3> walk, Selection job) { count_ranges<T>(walk, job); } \
  KERNEL(BLOCK) narrow_##T(Walk<3> walk, Selection job) { narrow_parts<T>(walk, job); }      \
  KERNEL(BLOCK) pick_##T(Walk<3> walk, Selection job) { pick<T>(walk, job); }
FOR_KEYS(QUANTILE)
