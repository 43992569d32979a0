// Filters one axis of any array, with a window of any size. A thread computes one run of outputs
// straight from memory, and neighbouring threads go along the densest axis. The cache serves the
// samples that runs share.
#include "ops/image/filter/pass.cuh"

// `LINE_RUN` in src/ops/image/filter/cuda.rs.
constexpr int RUN = 16;

// No window reaches more than a line's length beyond it. So each side of the line is a copy of it,
// forwards or backwards, or of its end sample, and a place there has an address without a division.
template <class Op, class Cell>
struct Line {
  static constexpr bool IS_CHEAP = false;
  const Pass& pass;
  const Numbers<Cell>& numbers;
  // Where place zero would be, for places before the line, within it and after it.
  const u8 *before, *within, *after;
  i64 stride, outer_stride;
  // The places where the line starts and ends, and where the last window does.
  int start, end, needed;

  DEVICE Line(const Pass& pass, const Numbers<Cell>& numbers, const u8* line, const Extent& along, i64 first, int needed)
      : pass(pass), numbers(numbers), stride(along.source_stride), needed(needed) {
    const i64 length = along.source_length, gap = pass.rule == Rule::REFLECT;
    start = max(-first, i64(0)), end = min(length - first, i64(needed));
    within = line + first * stride;
    if (pass.rule == Rule::WRAP) {
      before = within + length * stride, after = within - length * stride, outer_stride = stride;
    } else if (pass.rule == Rule::REFLECT || pass.rule == Rule::MIRROR) {
      before = line - (first + gap) * stride, after = line + (2 * length - 2 + gap - first) * stride, outer_stride = -stride;
    } else {
      before = line, after = line + (length - 1) * stride, outer_stride = 0;
    }
  }

  template <int N>
  DEVICE void read(Cell* into, int first) const {
    const u8* from[N];
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const int at = min(first + k, needed - 1);
      from[k] = (at < start ? before : at < end ? within : after) + at * (at < start || at >= end ? outer_stride : stride);
    }
    Cell constant;
    with_sample<1, sizeof(Cell)>(pass.source_bytes, [&](auto zero) {
      using T = decltype(zero);
#pragma unroll
      for (int k = 0; k < N; ++k) into[k] = Op::read(__ldg((const T*)from[k]), numbers);
      constant = Op::read(T(numbers.constant), numbers);
    });
    if (pass.rule != Rule::CONSTANT) return;
#pragma unroll
    for (int k = 0; k < N; ++k)
      if (first + k < start || first + k >= end) into[k] = constant;
  }
};

// In `pass`, the axis at `place` counts runs. `along` is that axis as it really is.
template <class Op, class Cell>
DEVICE void filter_line(const Pass& pass, const Numbers<Cell>& numbers, const Extent& along, u32 place, const Cell* taps, u64 index) {
  const u8* source = pass.source;
  u8* target = pass.target;
  i64 first = 0;
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    const i64 at = next_index(index, pass.axes[axis].length);
    source += at * pass.axes[axis].source_stride, target += at * pass.axes[axis].target_stride;
    if (axis == place) first = at * RUN;
  }
  if (index > 0) return;

  const int count = min(i64(RUN), along.length - first), size = along.size;
  const Line<Op, Cell> line(pass, numbers, source, along, first + along.offset, count + size - 1);
  Cell results[RUN];
  filter_run<Op>(results, line, size, [&](int at) { return Op::IS_WEIGHTED ? __ldg(taps + at) : 0; });
  write_run<Op, 1, sizeof(Cell)>(pass, results, numbers, count, target, along.target_stride);
}

#define LINES(name, Op, Cell)                                                                                   \
  KERNEL(BLOCK, sizeof(Cell) == 4 ? 3 : 2)                                                                      \
  name##_##Cell(Pass pass, Numbers<Cell> numbers, Extent along, u32 place, const Cell* taps, u64 first_block) { \
    filter_line<Op>(pass, numbers, along, place, taps, first_block * BLOCK + thread_in_grid());                 \
  }

LINES(weighted, Weighted, f32)
LINES(weighted, Weighted, f64)
LINES(mean, Mean, f32)
LINES(mean, Mean, f64)
LINES(least, Least, f32)
LINES(least, Least, f64)
