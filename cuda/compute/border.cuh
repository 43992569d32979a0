// What lies beyond the edge of an array.
#pragma once
#include "common.cuh"

// `Rule` in src/compute/border.rs.
enum class Rule : u32 { NEAREST, REFLECT, MIRROR, WRAP, CONSTANT };

template <class J, class I>
DEVICE u8 inside(J index, I length) {
  if constexpr (sizeof(J) == 4 && sizeof(I) == 4) return u32(index) < u32(length);
  else return u64(index) < u64(length);
}

// The place that a rule other than CONSTANT takes an index to. One that `is_near` lies less than a
// length outside, and needs no division. A mirror needs a length of at least 2.
template <class J, class I>
DEVICE I fold(Rule rule, bool is_near, J index, I length) {
  using Wide = decltype(index + length);
  if (rule == Rule::NEAREST) return min(max(Wide(index), Wide(0)), Wide(length - 1));
  const I repeats_edge = rule == Rule::REFLECT;
  const I period = rule == Rule::WRAP ? length : 2 * (length - 1 + repeats_edge);
  I at = index;
  if (!is_near && !inside(index, length)) {
    at = index % period;
    at += at < 0 ? period : 0;
  }
  if (rule == Rule::WRAP) return at < 0 ? at + length : at >= length ? at - length : at;
  return at < 0 ? -repeats_edge - at : at >= length ? period - repeats_edge - at : at;
}

// Few indices lie outside, so one copy of this serves all of a kernel's loads.
template <class I>
static __device__ __noinline__ I stand_in(Rule rule, I at, I length) {
  if (rule == Rule::CONSTANT) return -1;
  return length == 1 ? 0 : fold(rule, -length < at && at < 2 * length - 1, at, length);
}

// The index within `length` that stands for `at`, or -1 for the constant.
DEVICE i64 resolve(Rule rule, i64 at, i64 length) { return inside(at, length) ? at : stand_in(rule, at, length); }
