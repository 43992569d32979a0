// Measurements of labelled regions. Atomics would bound them, so a warp holds a patch of 512 elements in
// registers, and merges those of one label before it touches the table. Where labels are too scattered for
// that to pay, each thread goes on alone.
#include "block/shuffle.cuh"
#include "ops/image/masks/regions.cuh"

// The elements of one thread.
constexpr int STEPS = 16;

// A warp stops merging once it has met this many labels that fewer than `FEW_LANES` hold.
constexpr u32 MOST_MISSES = 4, FEW_LANES = 5;

// `Patches` in src/ops/image/masks/regions/cuda.rs.
struct Patches {
  u64 down, across;
  u32 row_shift, steps_across;
};

// A thread's elements, which lie at even steps along one axis.
struct Strip {
  // The first element, and the step along each axis.
  u64 at[3];
  u32 steps[3];
  // Where each is counted in the table, and the key of its value.
  u32 entries[STEPS];
  u64 keys[STEPS];

  DEVICE Strip(const Job& job, const Patches& patches, u64 volume) {
    const u32 lane = threadIdx.x % WARP, width = 1 << patches.row_shift, height = WARP >> patches.row_shift;
    const bool across = patches.steps_across;
    steps[0] = 0, steps[1] = across ? 0 : height, steps[2] = across ? WARP : 0;
    at[2] = next_index(volume, patches.across) * (across ? STEPS * WARP : width) + lane % width;
    at[1] = next_index(volume, patches.down) * (across ? 1 : STEPS * height) + (lane >> patches.row_shift);
    at[0] = next_index(volume, job.labels.frames[1]);
    const i64 rows_left = job.labels.height - at[1], columns_left = job.labels.width - at[2];
    const bool exists = volume < job.labels.frames[0] * job.labels.channels && rows_left > 0 && columns_left > 0;
    const u32 last = min(across ? (columns_left - 1) / WARP : (rows_left - 1) >> (5 - patches.row_shift), i64(STEPS - 1));

    // Beyond the end it reads the last element again, so that the loads need no branch and overlap.
    const auto read = [&](const Image<const u8>& stack, u32 size, u64 (&bits)[STEPS]) {
      const i64 first = offset_in(stack, volume, at[0], at[1], at[2]), step = steps[1] * stack.row_stride + steps[2] * stack.column_stride;
      with_size(size, [&](auto zero) {
#pragma unroll
        for (u32 k = 0; k < STEPS; ++k) bits[k] = __ldg((const decltype(zero)*)stack.start + first + min(k, last) * step);
      });
    };
    const Type &label = job.label_type, &value = job.value_type;
#pragma unroll
    for (int k = 0; k < STEPS; ++k) entries[k] = NONE, keys[k] = 0;
    if (!exists) return;
    read(job.labels, label.size, keys);
    const u32 before = u32(u64(job.numbers.start) + offset_in(job.numbers, volume, 0, 0, 0)) * job.count;
    u32 all = NONE;
#pragma unroll
    for (u32 k = 0; k < STEPS; ++k) {
      const u64 region = (keys[k] ^ label.flip) - (label.flip + job.first);
      all &= entries[k] = k <= last && region < job.count ? before + u32(region) : NONE;
    }
    if (all == NONE || !value.size) return;
    read(job.values, value.size, keys);
    const auto convert = [&](auto key) {
#pragma unroll
      for (u64& bits : keys) bits = key(bits);
    };
    if (!value.is_float) convert([&](u64 bits) { return bits ^ value.flip; });
    else if (value.size == 4) convert([](u64 bits) { return key_of(__uint_as_float(bits), 0); });
    else convert([](u64 bits) { return key_of(__longlong_as_double(bits), 0); });
  }

  // A bit for each element that has this entry.
  DEVICE u32 having(u32 entry) const {
    u32 chosen = 0;
#pragma unroll
    for (int k = 0; k < STEPS; ++k) chosen |= u32(entries[k] == entry) << k;
    return chosen;
  }

  DEVICE u32 first_entry(u32 chosen) const {
    u32 entry = NONE;
#pragma unroll
    for (int k = STEPS - 1; k >= 0; --k) entry = chosen >> k & 1 ? entries[k] : entry;
    return entry;
  }

  // Gives each value as a number, having chosen the conversion once for all.
  DEVICE Pack<f64, STEPS> numbers(const Type& type) const {
    Pack<f64, STEPS> numbers;
    const auto convert = [&](Type known) {
#pragma unroll
      for (int k = 0; k < STEPS; ++k) numbers.part[k] = known.number_of(keys[k]);
    };
    if (!type.is_float) convert({type.flip, 0, false});
    else if (type.size == 4) convert({0, 4, true});
    else convert({0, 8, true});
    return numbers;
  }
};

// Merges N fields from FIRST into the table. `of_elements` fills them for an entry and a bit for each of this
// thread's elements that have it.
template <int FIRST, int N, class OfElements>
DEVICE void gather(const Job& job, const Strip& strip, OfElements of_elements) {
  const u32 copy = thread_in_grid() / WARP % job.copies, lane = threadIdx.x % WARP;
  u32 left = ~strip.having(NONE) & ((1 << STEPS) - 1), misses = 0;
#pragma unroll 1
  for (u32 busy; (busy = __ballot_sync(ALL_LANES, left));) {
    const bool is_together = misses < MOST_MISSES;
    u32 entry = strip.first_entry(left);
    if (is_together) entry = of_lane(entry, __ffs(busy) - 1);
    const u32 chosen = strip.having(entry) & left;
    left ^= chosen;
    u64 fields[N] = {};
    if (chosen) of_elements(entry, chosen, fields);
    if (is_together) {
      misses += __popc(__ballot_sync(ALL_LANES, chosen)) < FEW_LANES;
#pragma unroll 1
      for (u32 distance = 1; distance < WARP; distance *= 2) {
#pragma unroll
        for (int k = 0; k < N; ++k) fields[k] = total::merged(FIRST + k, fields[k], __shfl_xor_sync(ALL_LANES, fields[k], distance));
      }
      if (lane > 0) continue;
    }
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (!fields[k]) continue;
      if (total::is_maximum(FIRST + k)) atomicMax(&job.at(FIRST + k, entry, copy), fields[k]);
      else atomicAdd(&job.at(FIRST + k, entry, copy), fields[k]);
    }
  }
}

DEVICE u64 patch_of(u64 first_block) { return (first_block * BLOCK + thread_in_grid()) / WARP; }

KERNEL(BLOCK, 2) gather_shapes(Job job, Patches patches, u64 first_block) {
  using namespace total;
  const Strip strip(job, patches, patch_of(first_block));
  gather<AREA, PLACES>(job, strip, [&](u32, u32 chosen, u64* fields) {
    const u32 all_steps = __popc(chosen & 0xaaaa) + 2 * __popc(chosen & 0xcccc) + 4 * __popc(chosen & 0xf0f0) + 8 * __popc(chosen & 0xff00);
    fields[AREA] = __popc(chosen);
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      fields[COORDINATES + axis] = fields[AREA] * strip.at[axis] + all_steps * strip.steps[axis];
      fields[STARTS + axis] = ~(strip.at[axis] + (__ffs(chosen) - 1) * strip.steps[axis]);
      fields[ENDS + axis] = strip.at[axis] + (31 - __clz(chosen)) * strip.steps[axis] + 1;
    }
    if (!job.value_type.size) return;
#pragma unroll
    for (int k = 0; k < STEPS; ++k)
      if (chosen >> k & 1) fields[LEAST] = max(fields[LEAST], ~strip.keys[k]), fields[GREATEST] = max(fields[GREATEST], strip.keys[k]);
  });
}

KERNEL(BLOCK, 2) gather_sums(Job job, Patches patches, u64 first_block) {
  using namespace total;
  const Strip strip(job, patches, patch_of(first_block));
  const auto numbers = strip.numbers(job.value_type);
  gather<PLACES, DEVIATIONS - PLACES>(job, strip, [&](u32 region, u32 chosen, u64* fields) {
    const Scale scale(job, region);
    f64 sum = 0, by_steps = 0;
    u32 extremes[2] = {};
#pragma unroll
    for (int k = 0; k < STEPS; ++k) {
      const f64 value = chosen >> k & 1 ? numbers.part[k] * scale.factor : 0;
      sum += value, by_steps += value * k;
      extremes[0] |= u32(strip.keys[k] == scale.keys[0]) << k, extremes[1] |= u32(strip.keys[k] == scale.keys[1]) << k;
    }
    const u64 first = (strip.at[0] * job.labels.height + strip.at[1]) * job.labels.width + strip.at[2];
#pragma unroll
    for (int end = 0; end < 2; ++end)
      if (extremes[end] & chosen) fields[end] = ~(first + (__ffs(extremes[end] & chosen) - 1) * (strip.steps[1] * job.labels.width + strip.steps[2]));
    scale.fix(sum, fields + 2);
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) scale.fix((sum * strip.at[axis] + by_steps * strip.steps[axis]) * job.shrinks[axis], fields + 4 + 2 * axis);
  });
}

KERNEL(BLOCK, 2) gather_deviations(Job job, Patches patches, u64 first_block) {
  const Strip strip(job, patches, patch_of(first_block));
  const auto numbers = strip.numbers(job.value_type);
  gather<total::DEVIATIONS, 2>(job, strip, [&](u32 region, u32 chosen, u64* fields) {
    const Scale scale(job, region);
    const f64 mean = scale.mean(job, region);
    f64 sum = 0;
#pragma unroll
    for (int k = 0; k < STEPS; ++k) {
      const f64 deviation = chosen >> k & 1 ? (numbers.part[k] * scale.factor - mean) * scale.spread : 0;
      sum += deviation * deviation;
    }
    scale.fix(sum, fields);
  });
}

// The bin of a value that lies within the edges.
static __device__ __noinline__ u32 bin_between(const f64* edges, u32 bins, f64 number) {
  if (!(number >= edges[0] && number <= edges[bins])) return NONE;
  u32 bin = 0;
  for (u32 step = 1u << (31 - __clz(bins)); step; step /= 2)
    if (bin + step < bins && edges[bin + step] <= number) bin += step;
  return bin;
}

KERNEL(BLOCK, 2) gather_bins(Job job, Patches patches, u64 first_block) {
  Strip strip(job, patches, patch_of(first_block));
#pragma unroll
  for (int k = 0; k < STEPS; ++k) {
    u32& entry = strip.entries[k];
    if (entry == NONE) continue;
    u32 bin;
    if (job.middles) {
      const u64 key = strip.keys[k] >> job.shift, *prefixes = job.middles[entry].prefixes;
      bin = key >> DIGIT_BITS == prefixes[0] ? key % DIGITS : key >> DIGIT_BITS == prefixes[1] ? DIGITS + key % DIGITS : NONE;
    } else {
      bin = bin_between(job.edges, job.bins, job.value_type.number_of(strip.keys[k]));
    }
    entry = bin == NONE ? NONE : entry * job.bins + bin;
  }
  gather<total::AREA, 1>(job, strip, [](u32, u32 chosen, u64* count) { *count = __popc(chosen); });
}

KERNEL(BLOCK) merge_copies(Job job, u32 first_field, u32 end_field, u64 first_block) {
  const u32 index = first_block * BLOCK + thread_in_grid(), entries = job.entries(), field = first_field + index / entries, entry = index % entries;
  if (field >= end_field) return;
  u64 all = 0;
#pragma unroll 8
  for (u32 copy = 0; copy < job.copies; ++copy) all = total::merged(field, all, job.at(field, entry, copy));
  job.at(field, entry) = all;
}

KERNEL(BLOCK) finish(Job job, u64 first_block) {
  const u64 region = first_block * BLOCK + thread_in_grid();
  if (region >= job.regions) return;
  const auto put = [&](u64 field, auto value) { job.results[field * job.regions + region] = bit_cast<u64>(value); };
  const u64 area = job.at(total::AREA, region);
  put(result::AREAS, area);
#pragma unroll 1
  for (int axis = 0; axis < 3; ++axis) {
    put(result::STARTS + job.columns[axis], area ? ~job.at(total::STARTS + axis, region) : 0);
    put(result::ENDS + job.columns[axis], job.at(total::ENDS + axis, region));
    put(result::CENTROIDS + job.columns[axis], f64(job.at(total::COORDINATES + axis, region)) / area);
  }
  if (!job.value_type.size) return;
  const Scale scale(job, region);
  const f64 sum = scale.sum(job, total::SUMS, region), no_number = __longlong_as_double(0x7ff8ll << 48), ends = scale.least + scale.greatest;
  const bool is_finite = area && isfinite(scale.least) && isfinite(scale.greatest);
  const f64 variance = scale.sum(job, total::DEVIATIONS, region) / scale.area / scale.spread / scale.factor / scale.spread / scale.factor;
  put(result::SUMS, is_finite ? sum / scale.factor : area ? ends : 0);
  put(result::MEANS, is_finite ? scale.mean(job, region) / scale.factor : area ? ends : no_number);
  put(result::VARIANCES, is_finite ? variance : no_number);
#pragma unroll 1
  for (int axis = 0; axis < 3; ++axis)
    put(result::CENTRES + job.columns[axis], is_finite ? scale.sum(job, total::SUMS + 2 + 2 * axis, region) / job.shrinks[axis] / sum : no_number);
#pragma unroll
  for (int end = 0; end < 2; ++end) {
    put(result::EXTREMES + end, area ? job.value_type.bits_of(scale.keys[end]) : 0);
    u64 index = area ? ~job.at(total::PLACES + end, region) : 0;
    put(result::PLACES + 3 * end + job.columns[2], split_index(index, job.labels.width));
    put(result::PLACES + 3 * end + job.columns[1], split_index(index, job.labels.height));
    put(result::PLACES + 3 * end + job.columns[0], index);
  }
}

// Adds a digit to each middle key, and after the last writes the medians.
KERNEL(BLOCK) pick_digits(Job job, u64 first_block) {
  const u64 region = first_block * BLOCK + thread_in_grid();
  if (region >= job.regions) return;
  Middles middles = job.middles[region];
  const u64* counts = job.table + region * job.bins;
  u64 all = 0;
  for (u32 digit = 0; digit < DIGITS; ++digit) all += counts[digit];
  if (job.shift + DIGIT_BITS == 8 * job.value_type.size) middles.ranks[0] = (max(all, 1ull) - 1) / 2, middles.ranks[1] = all / 2;
  const bool have_parted = middles.prefixes[0] != middles.prefixes[1];
#pragma unroll
  for (int side = 0; side < 2; ++side) {
    const u64* own = counts + (side && have_parted ? DIGITS : 0);
    u32 digit = 0;
    for (; digit + 1 < DIGITS && middles.ranks[side] >= own[digit]; ++digit) middles.ranks[side] -= own[digit];
    middles.prefixes[side] = middles.prefixes[side] << DIGIT_BITS | digit;
  }
  job.middles[region] = middles;
  if (job.shift > 0) return;
  const f64 low = job.value_type.number_of(middles.prefixes[0]), high = job.value_type.number_of(middles.prefixes[1]);
  const f64 median = isfinite(low + high) ? (low + high) / 2 : low / 2 + high / 2;
  job.results[region] = all ? __double_as_longlong(median) : 0x7ff8ll << 48;
}
