// The weights of a resize along one axis.
#pragma once
#include "common.cuh"

// `Method` and `Scale` in src/ops/image/resize/scale.rs, which explains them.
enum class Method : u32 { NEAREST, BOX, BILINEAR, BICUBIC, LANCZOS };

struct Scale {
  i64 source_length, length;
  f64 step, support, reciprocal, parts, headroom;
  Method method;
  u32 taps;
};

// The source samples of one output.
struct Footprint {
  f64 centre;
  i64 start, end;

  // No fused multiply-add may move its edges.
  static DEVICE Footprint of(const Scale& scale, i64 output) {
    const f64 centre = __dmul_rn(output + 0.5, scale.step);
    if (scale.method == Method::NEAREST) {
      const i64 nearest = min(i64(centre), scale.source_length - 1);
      return {centre, nearest, nearest + 1};
    }
    const i64 start = max(i64(centre - scale.support + 0.5), i64(0));
    return {centre, start, min(min(i64(centre + scale.support + 0.5), scale.source_length), start + scale.taps)};
  }

  // It is at most 1, and those of a footprint do not add up to anything in particular.
  DEVICE f64 weight(const Scale& scale, i64 at) const {
    f64 x = (at - centre + 0.5) * scale.reciprocal;
    if (scale.method == Method::NEAREST) return 1;
    if (scale.method == Method::BOX) return x > -0.5 && x <= 0.5;
    x = fabs(x);
    if (scale.method == Method::BILINEAR) return x < 1 ? 1 - x : 0;
    if (scale.method == Method::BICUBIC) return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
    constexpr f64 PI = 3.141592653589793;
    return x == 0 ? 1 : x < 3 ? 3 * sinpi(x) * sinpi(x / 3) / (PI * PI * x * x) : 0;
  }
};
