// Tabulates the weights of each target row and column, so that a resize uploads nothing.
#include "ops/image/resize/job.cuh"
#include "ops/image/resize/scale.cuh"

// The outputs that pad a table have no weights.
template <class Cell>
DEVICE void tabulate(const Scale& scale, const Table<Cell>& table, i64 index) {
  const Footprint footprint = Footprint::of(scale, min(index, scale.length - 1));
  table.starts[index] = footprint.start;
  const f64 part = index < scale.length ? scale.headroom / scale.parts : 0;
  f64 total = 0, to_parts = 0, given = 0;
#pragma unroll 1
  for (int is_writing = 0; is_writing < 2; ++is_writing) {
    f64 sum = 0;
#pragma unroll 1
    for (u32 k = 0; k < scale.taps; ++k) {
      sum += footprint.start + k < footprint.end ? footprint.weight(scale, footprint.start + k) : 0;
      if (!is_writing) continue;
      const f64 due = sum == total ? scale.parts : rint(sum * to_parts);
      table.weights[k * table.pitch + index] = (due - given) * part, given = due;
    }
    total = sum, to_parts = scale.parts / sum;
  }
}

#define TABULATE(Cell)                                                                                          \
  KERNEL(BLOCK) tabulate_##Cell(Scale down_scale, Scale across_scale, Table<Cell> down, Table<Cell> across) { \
    const i64 index = thread_in_grid();                                                                         \
    if (index < down.pitch) tabulate(down_scale, down, index);                                                  \
    else if (index - down.pitch < across.pitch) tabulate(across_scale, across, index - down.pitch);             \
  }

TABULATE(f32)
TABULATE(f64)
