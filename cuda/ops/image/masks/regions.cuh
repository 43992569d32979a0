// The totals of labelled regions. src/ops/image/masks/regions/job.rs explains them, and that file and
// totals.rs beside it have everything here under the same names.
#pragma once
#include "ops/array/keys.cuh"
#include "ops/image/masks/volumes.cuh"

namespace total {
constexpr int AREA = 0, COORDINATES = 1, STARTS = 4, ENDS = 7, LEAST = 10, GREATEST = 11, PLACES = 12, SUMS = 14, DEVIATIONS = 22, FIELDS = 24;
constexpr u32 MAXIMA = (1 << SUMS) - (1 << STARTS);

DEVICE constexpr bool is_maximum(int field) { return MAXIMA >> field & 1; }
DEVICE u64 merged(int field, u64 a, u64 b) { return is_maximum(field) ? max(a, b) : a + b; }
}  // namespace total

namespace result {
constexpr int AREAS = 0, STARTS = 1, ENDS = 4, CENTROIDS = 7, SUMS = 10, MEANS = 11, VARIANCES = 12, EXTREMES = 13, PLACES = 15, CENTRES = 21;
}

constexpr u32 DIGIT_BITS = 4, DIGITS = 1 << DIGIT_BITS;
constexpr u32 NONE = ~0u;

struct Type {
  u64 flip;
  u32 size, is_float;

  // From a key to the bits of its value.
  DEVICE u64 bits_of(u64 key) const {
    if (!is_float) return key ^ flip;
    const u64 sign = 1ull << (8 * size - 1);
    return key & sign ? key ^ sign : ~key & (sign | (sign - 1));
  }

  DEVICE f64 number_of(u64 key) const {
    if (!is_float) return flip ? f64(i64(key - flip)) : f64(key);
    return size == 4 ? __uint_as_float(bits_of(key)) : __longlong_as_double(bits_of(key));
  }
};

struct Middles {
  u64 prefixes[2], ranks[2];
};

struct Job {
  Image<const u8> labels, values, numbers;
  Type label_type, value_type;
  i64 first;
  u32 count, regions;
  u64* table;
  u32 copies, fields, bins, shift;
  Middles* middles;
  const f64* edges;
  u64* results;
  f64 shrinks[3];
  u64 columns[3];

  DEVICE u64 entries() const { return regions * bins; }
  DEVICE u64& at(u32 field, u32 entry, u32 copy = 0) const { return table[(copy * fields + field) * entries() + entry]; }
};

DEVICE f64 power_of_two(i32 exponent) { return __longlong_as_double(i64(1023 + exponent) << 52); }
DEVICE f64 below_four(f64 number) { return power_of_two(min(max(1023 - i32(__double_as_longlong(number) >> 52 & 0x7ff), -1022), 1022)); }

// How a region's values become integers.
struct Scale {
  u64 keys[2];
  f64 least, greatest, area, factor, spread;
  i32 area_bits;

  DEVICE Scale(const Job& job, u32 region) : keys{~job.at(total::LEAST, region), job.at(total::GREATEST, region)} {
    least = job.value_type.number_of(keys[0]), greatest = job.value_type.number_of(keys[1]);
    area = job.at(total::AREA, region), area_bits = 64 - __clzll(job.at(total::AREA, region));
    factor = below_four(fmax(fabs(least), fabs(greatest))), spread = below_four(greatest * factor - least * factor);
  }

  DEVICE void fix(f64 sum, u64* fields) const {
    const f64 exact = sum * power_of_two(56 - area_bits), high = rint(exact);
    fields[0] = i64(high), fields[1] = i64((exact - high) * power_of_two(62 - area_bits));
  }

  DEVICE f64 sum(const Job& job, u32 field, u32 region) const {
    return (i64(job.at(field, region)) + i64(job.at(field + 1, region)) * power_of_two(area_bits - 62)) * power_of_two(area_bits - 56);
  }

  DEVICE f64 mean(const Job& job, u32 region) const { return fmin(fmax(sum(job, total::SUMS, region) / area, least * factor), greatest * factor); }
};
