// The samples around a place, and their weights.
#pragma once
#include "ops/image/sampler/job.cuh"

// The samples along one axis that a place lies among. `beyond` is what the border's constant adds, in
// place of those that do not exist.
template <int TAPS, class Value, class Index>
struct Taps {
  Index offsets[TAPS];
  Value weights[TAPS], beyond;

  // The B-spline of an order is that of the order before, smeared over one more sample.
  DEVICE void weigh(u32 order, Value fraction) {
    Value scale = 1;
#pragma unroll
    for (int k = 0; k < TAPS; ++k) weights[k] = k == 0;
#pragma unroll
    for (int degree = 1; degree < TAPS; ++degree) {
      if (degree > 2 && order < degree) continue;
      weights[degree] = fraction * weights[degree - 1];
#pragma unroll
      for (int k = degree - 1; k > 0; --k) weights[k] = (fraction + (degree - k)) * weights[k - 1] + (k + 1 - fraction) * weights[k];
      weights[0] *= 1 - fraction;
      scale *= Value(1) / degree;
    }
#pragma unroll
    for (int k = 0; k < TAPS; ++k) weights[k] *= scale;
    beyond = -0.0f;
  }

  // Sets the weights and gives the first sample, which means nothing for a place beyond 2^51.
  DEVICE i64 locate(const Job<u8>& job, f64 place) {
    // Adding this leaves a number's floor in the low bits, which is faster than converting it.
    constexpr f64 ROUNDER = 0x1.8p52;
    const u32 order = TAPS <= 2 ? TAPS - 1 : job.order;
    if (order % 2 == 0) place += 0.5;
    const f64 whole = __dadd_rd(place, ROUNDER);
    weigh(order, place - (whole - ROUNDER));
    return bit_cast<u64>(whole) - bit_cast<u64>(f64(ROUNDER)) + (TAPS > 2 ? job.pad - order / 2 : 0);
  }

  // False if the result is the constant alone. The offsets then stay as they were.
  DEVICE bool find(const Job<u8>& job, f64 place, Index length, Index stride) {
    const f64 last = length - 1;
    i64 first = locate(job, place);
    if (inside(first, max(length - (TAPS - 1), Index(0))) && (TAPS > 1 || (place >= 0 && place <= last))) {
#pragma unroll
      for (int k = 0; k < TAPS; ++k) offsets[k] = (Index(first) + k) * stride;
      return true;
    }
    if (!(place >= 0 && place <= last)) {
      if (job.edge == Edge::FILLED || !isfinite(place)) return false;
      if (job.edge == Edge::WRAPPED || fabs(place) > 0x1p50) {
        if (job.edge == Edge::WRAPPED) place = last == 0 ? 0 : fma(trunc(place / last) - (place < 0), -last, place);
        first = locate(job, fmin(fmax(place, -0x1p50), 0x1p50));
      }
    }
    if (job.rule == Rule::CONSTANT && (first + TAPS <= 0 || first >= length)) return false;
    if (job.rule == Rule::CONSTANT || job.rule == Rule::NEAREST || length == 1) {
      const Index near = min(max(first, i64(-TAPS)), i64(length));
      Value outside = 0;
#pragma unroll
      for (int k = 0; k < TAPS; ++k) {
        offsets[k] = fold(Rule::NEAREST, true, near + k, length) * stride;
        if (job.rule == Rule::CONSTANT && !inside(near + k, length)) outside += weights[k], weights[k] = 0;
      }
      if (outside != 0) beyond = outside * Value(job.constant);
      return true;
    }
    const bool is_near = first > -length && first + TAPS < 2 * length;
#pragma unroll 1
    for (int k = 0; k < TAPS; ++k) {
      // Shifting the offsets keeps them in registers, in a loop that is not unrolled.
#pragma unroll
      for (int later = 1; later < TAPS; ++later) offsets[later - 1] = offsets[later];
      offsets[TAPS - 1] = fold(job.rule, is_near, first + k, length) * stride;
    }
    return true;
  }

  // For an axis that the source does not have.
  DEVICE void hold() {
#pragma unroll
    for (int k = 0; k < TAPS; ++k) offsets[k] = 0, weights[k] = k == 0;
    beyond = -0.0f;
  }

  // In a linear blend, a term without weight is left out, since even so it would let a NaN in.
  DEVICE Value add(int k, Value term, Value sum) const { return TAPS > 2 || weights[k] != 0 ? fma(weights[k], term, sum) : sum; }

  // Of the terms at the offsets. `gain` is a factor on the constant.
  template <int UNROLLED = TAPS, class Term>
  DEVICE Value sum(Value gain, Term term) const {
    Value sum = beyond * gain;
#pragma unroll UNROLLED
    for (int k = 0; k < TAPS; ++k)
      if (UNROLLED > 1 || weights[k] != 0) sum = add(k, term(offsets[k]), sum);
    return sum;
  }
};
