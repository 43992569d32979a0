// Filters one axis of any array, with any weights or a short box. A thread computes one run of outputs
// straight from memory, and neighbouring threads go along the densest axis. The cache serves the
// samples that runs share.
#include "ops/image/filter/line.cuh"

// `LINE_RUN` in src/ops/image/filter/lines.rs.
constexpr int RUN = 16;

template <class Op, class Cell>
DEVICE void filter_line(const Pass& pass, const Numbers<Cell>& numbers, u32 place, const Cell* taps, u64 index) {
  // A long weighted sum has cells of `f64` whatever its samples.
  constexpr int NARROWEST = Op::IS_WEIGHTED ? 1 : NARROWEST_FOR<Cell>;
  const Extent along = extent_along(pass, place);
  const Part part(pass, place, u64(along.length + RUN - 1) / RUN, index);
  if (!part.exists) return;
  const i64 first = part.number * RUN;
  u8* to = part.line_in(pass.target) + first * along.target_stride;
  const Line<Op, Cell, NARROWEST> line{pass, numbers, part.line_in(pass.source), first + along.offset, along.source_length, along.source_stride};
  Cell results[RUN];
  filter_run<Op>(results, line, along.size, [&](int at) { return Op::IS_WEIGHTED ? __ldg(taps + at) : 0; });
  write_run<Op, NARROWEST, sizeof(Cell)>(pass, results, numbers, min(i64(RUN), along.length - first), to, along.target_stride);
}

#define LINES(name, Op, Cell)                                                                     \
  KERNEL(BLOCK, sizeof(Cell) == 4 ? 3 : 2)                                                        \
  name##_##Cell(Pass pass, Numbers<Cell> numbers, u32 place, const Cell* taps, u64 first_block) { \
    filter_line<Op>(pass, numbers, place, taps, first_block * BLOCK + thread_in_grid());          \
  }

LINES(weighted, Weighted, f32)
LINES(weighted, Weighted, f64)
LINES(mean, Mean, f32)
LINES(mean, Mean, f64)
LINES(least, Least, f32)
LINES(least, Least, f64)
