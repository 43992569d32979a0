// The mean or the least of a long window along one axis, in a time that does not grow with it. Bound
// by memory.
//
// The line is cut into chunks, from where its first window starts. A window is the end of one chunk,
// some whole ones, a part of the next that is the same for all windows which start in one chunk, and
// a few more samples. One kernel totals the chunks and their parts. A shorter filter of those totals
// gives the whole ones, and a second kernel adds the ends. Nothing is subtracted, so a value touches
// only its own windows.
#include "block/shuffle.cuh"
#include "ops/image/filter/line.cuh"

// The outputs of a thread, and the lanes that share a chunk where the line is the densest axis. These are
// also in src/ops/image/filter/lines.rs.
constexpr int PER_THREAD = 16, DENSE_LANES = 8, DENSE_RUN = 4;

// `Chunks` in the same file. Each array has the pass's shape, with chunks for samples.
template <class Cell>
struct Chunks {
  Image<Cell> totals;
  // From a chunk's total to that of its part, and to that of the whole chunks after it.
  i64 to_part, to_middle;
};

// A group of LANES lanes takes some chunks in turn, and each lane takes RUN samples of each.
template <class Op, class Cell, int LANES, int RUN>
struct Group {
  static constexpr int LENGTH = LANES * RUN, TURNS = PER_THREAD / RUN;
  const u32 lane = threadIdx.x % LANES;

  // The total of the values of the lanes before this one, or after it.
  DEVICE Cell total_beside(Cell value, bool is_after) const {
    const auto beside = [&](Cell own, u32 distance) {
      const Cell other = shuffled(own, [&](u32 word) {
        return is_after ? __shfl_down_sync(ALL_LANES, word, distance) : __shfl_up_sync(ALL_LANES, word, distance);
      });
      return (is_after ? lane + distance < LANES : lane >= distance) ? other : Op::template identity<Cell>();
    };
#pragma unroll
    for (u32 distance = 1; distance < LANES; distance *= 2) value = Op::merge(value, beside(value, distance));
    return LANES == 1 ? Op::template identity<Cell>() : beside(value, 1);
  }

  DEVICE void total_chunks(const Pass& pass, const Numbers<Cell>& numbers, u32 place, const Chunks<Cell>& chunks, u64 thread) const {
    const Extent along = extent_along(pass, place);
    const i64 count = length_of(chunks.totals, place), stride = stride_of(chunks.totals, place);
    const Part part(pass, place, u64(count + TURNS - 1) / TURNS, thread / LANES);
    const i64 first = part.number * TURNS;
    const Line<Op, Cell> line{pass, numbers, part.line_in(pass.source), first * LENGTH + lane * RUN + along.offset, along.source_length, along.source_stride};
    Cell samples[PER_THREAD];
    line.template read<PER_THREAD, RUN, LENGTH>(samples, 0);
    Cell* to = part.line_in(chunks.totals) + first * stride;
    const int in_part = u32(along.size) % LENGTH - lane * RUN;
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn, to += stride) {
      Cell all = Op::template identity<Cell>(), some = all;
#pragma unroll
      for (int k = 0; k < RUN; ++k) {
        all = Op::merge(all, samples[turn * RUN + k]);
        if (k < in_part) some = all;
      }
      all = group_total<Op>(all, LANES), some = group_total<Op>(some, LANES);
      if (lane == 0 && part.exists && first + turn < count) to[0] = all, to[chunks.to_part] = some;
    }
  }

  DEVICE void add_ends(const Pass& pass, const Numbers<Cell>& numbers, u32 place, const Chunks<Cell>& chunks, u64 thread) const {
    const Extent along = extent_along(pass, place);
    const Part part(pass, place, u64(along.length + LANES * PER_THREAD - 1) / (LANES * PER_THREAD), thread / LANES);
    const i64 first = part.number * LANES * PER_THREAD + lane * RUN, stride = stride_of(chunks.totals, place);
    const Line<Op, Cell> line{pass, numbers, part.line_in(pass.source), first + along.offset, along.source_length, along.source_stride};
    const Cell* totals = part.line_in(chunks.totals) + part.number * TURNS * stride;
    u8* to = part.line_in(pass.target) + first * along.target_stride;
    const int outputs = part.exists ? min(along.length - first, i64(LANES * PER_THREAD)) : 0;
    Cell middles[TURNS], heads[PER_THREAD], tails[PER_THREAD];
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn, totals += stride)
      middles[turn] = turn * LENGTH < outputs ? Op::merge(totals[chunks.to_middle], totals[chunks.to_part + u32(along.size) / LENGTH * stride]) : 0;
    line.template read<PER_THREAD, RUN, LENGTH>(heads, 0);
    line.template read<PER_THREAD, RUN, LENGTH>(tails, along.size);
#pragma unroll
    for (int turn = 0; turn < TURNS; ++turn, to += LENGTH * along.target_stride) {
      Cell *head = heads + turn * RUN, *tail = tails + turn * RUN, results[RUN];
#pragma unroll
      for (int k = 1; k < RUN; ++k) head[RUN - 1 - k] = Op::merge(head[RUN - 1 - k], head[RUN - k]), tail[k] = Op::merge(tail[k - 1], tail[k]);
      const Cell common = Op::merge(middles[turn], Op::merge(total_beside(head[0], true), total_beside(tail[RUN - 1], false)));
#pragma unroll
      for (int k = 0; k < RUN; ++k) results[k] = Op::merge(head[k], k > 0 ? Op::merge(common, tail[k - 1]) : common);
      write_run<Op, NARROWEST_FOR<Cell>, sizeof(Cell)>(pass, results, numbers, outputs - turn * LENGTH, to, along.target_stride);
    }
  }
};

#define STAGE(name, stage, Op, Cell)                                                                             \
  KERNEL(BLOCK, sizeof(Cell) == 4 ? 3 : 2)                                                                       \
  name##_##Cell##_##stage(Pass pass, Numbers<Cell> numbers, u32 place, Chunks<Cell> chunks, u64 first_block) {   \
    const u64 thread = first_block * BLOCK + thread_in_grid();                                                   \
    if (place == ACROSS) Group<Op, Cell, DENSE_LANES, DENSE_RUN>().stage(pass, numbers, ACROSS, chunks, thread); \
    else Group<Op, Cell, 1, PER_THREAD>().stage(pass, numbers, DOWN, chunks, thread);                            \
  }
#define STAGES(name, Op, Cell) STAGE(name, total_chunks, Op, Cell) STAGE(name, add_ends, Op, Cell)

STAGES(mean, Mean, f32)
STAGES(mean, Mean, f64)
STAGES(least, Least, f32)
STAGES(least, Least, f64)
