// Tabulates the weights of each target row and column, so that a resize uploads nothing.
#include "ops/image/resize/job.cuh"

// `Method` and `Scale` in src/ops/image/resize/scale.rs, which explains them.
enum class Method : u32 { NEAREST, BOX, BILINEAR, BICUBIC, LANCZOS };

struct Scale {
  i64 source_length, length;
  f64 step, support, reciprocal, parts, headroom;
  Method method;
  u32 taps;
};

DEVICE f64 weight_at(Method method, f64 x) {
  if (method == Method::BOX) return x > -0.5 && x <= 0.5;
  x = fabs(x);
  if (method == Method::BILINEAR) return x < 1 ? 1 - x : 0;
  if (method == Method::BICUBIC) return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
  constexpr f64 PI = 3.141592653589793;
  return x == 0 ? 1 : x < 3 ? 3 * sinpi(x) * sinpi(x / 3) / (PI * PI * x * x) : 0;
}

DEVICE void tabulate(const Scale& scale, const Table& table, i64 index) {
  // The outputs that pad a table repeat the last. No fused multiply-add may move a window's edge.
  const f64 centre = __dmul_rn(min(index, scale.length - 1) + 0.5, scale.step);
  if (scale.method == Method::NEAREST) {
    table.starts[index] = min(i64(centre), scale.source_length - 1), table.weights[index] = 1;
    return;
  }
  const i64 start = max(i64(centre - scale.support + 0.5), i64(0));
  const i64 end = min(i64(centre + scale.support + 0.5), scale.source_length);
  table.starts[index] = start;
  const f64 part = scale.headroom / scale.parts;
  f64 to_parts = 0, given = 0;
#pragma unroll 1
  for (int is_writing = 0; is_writing < 2; ++is_writing) {
    f64 sum = 0;
#pragma unroll 1
    for (u32 k = 0; k < scale.taps; ++k) {
      sum += start + k < end ? weight_at(scale.method, (start + k - centre + 0.5) * scale.reciprocal) : 0;
      if (!is_writing) continue;
      const f64 due = rint(sum * to_parts);
      table.weights[k * table.pitch + index] = (due - given) * part, given = due;
    }
    to_parts = scale.parts / sum;
  }
}

KERNEL(BLOCK) tabulate_weights(Scale down_scale, Scale across_scale, Table down, Table across) {
  const i64 index = thread_in_grid();
  if (index < down.pitch) tabulate(down_scale, down, index);
  else if (index - down.pitch < across.pitch) tabulate(across_scale, across, index - down.pitch);
}
