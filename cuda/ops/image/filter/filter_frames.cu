// Filters short rows, and the columns too of small frames, which would be mostly halo in a tile. A block
// holds whole lines with no halo, and looks up the sample that stands for each place. Bound by
// shared memory.
#include "ops/image/brick.cuh"
#include "ops/image/filter/pass.cuh"

// The longest line, and the bytes of a brick. These are also in src/ops/image/filter/cuda.rs.
constexpr int LONGEST = 96, FRAME_BYTES = 18 * 1024;

static_assert(LONGEST + LARGEST_FUSED + 2 * CHUNK <= BLOCK);

// Where the windows start, and their sizes, across and then down. A size of zero leaves the columns alone.
struct Reach {
  int offsets[2], sizes[2];
};

template <class Cell>
struct ShortLine {
  static constexpr bool IS_CHEAP = false;
  const Cell* cells;
  // From the first cell to each place's, or -1 for the constant.
  const int* places;
  Cell constant;

  template <int N>
  DEVICE void read(Cell* into, int first) const {
#pragma unroll
    for (int k = 0; k < N; ++k) into[k] = places[first + k] < 0 ? constant : cells[places[first + k]];
  }
};

// The pass has windows of one sample, as its bricks have no halo.
template <class Op, class Cell>
DEVICE void filter_frames(const Pass& pass, const Numbers<Cell>& numbers, const Bricks& bricks, const Reach& reach, const Taps<Cell>& taps, u64 block) {
  __shared__ Cell buffers[2][FRAME_BYTES / sizeof(Cell)];
  __shared__ int places[2][BLOCK];
  __shared__ BrickTables tables;
  const auto step_of = [&](int axis) { return axis == 0 ? u32(bricks.lengths[CHANNELS].value) : bricks.pitch; };
#pragma unroll
  for (int axis = 0; axis < 2; ++axis) {
    const int length = bricks.lengths[ACROSS + axis].value;
    const bool is_needed = threadIdx.x + 1 < length + reach.sizes[axis];
    places[axis][threadIdx.x] = is_needed ? int(resolve(pass.rule, int(threadIdx.x) + reach.offsets[axis], length)) * int(step_of(axis)) : 0;
  }
  const Brick brick(pass, bricks, tables, block);
  Cell *from = buffers[0], *to = buffers[1], constant;
  brick.load<NARROWEST_FOR<Cell>, sizeof(Cell)>(from, [&](auto sample) { return Op::read(sample, pass, numbers); });
  with_sample<NARROWEST_FOR<Cell>, sizeof(Cell)>(pass.source_bytes, [&](auto zero) { constant = Op::read(pass.constant<decltype(zero)>(), pass, numbers); });

  // Neighbouring threads take neighbouring lines, which an odd pitch spreads over the banks.
#pragma unroll 1
  for (int axis = reach.sizes[1] > 0; axis >= 0; --axis) {
    const u32 length = bricks.lengths[ACROSS + axis].value, step = step_of(axis), lines = quotient(bricks.outputs, bricks.lengths[ACROSS + axis]);
#pragma unroll 1
    for (u32 task = threadIdx.x; task < lines * ((length + CHUNK - 1) / CHUNK); task += BLOCK) {
      u32 line = task % lines;
      const u32 first = task / lines * CHUNK, column = take_digit(line, axis == 0 ? bricks.lengths[CHANNELS] : bricks.columns);
      const u32 start = line * (axis == 0 ? 1 : length) * bricks.pitch + column;
      Cell results[CHUNK];
      filter_run<Op>(results, ShortLine<Cell>{from + start, places[axis] + first, constant}, reach.sizes[axis],
                     [&](int k) { return axis == 0 ? taps.across[k] : taps.down[k]; });
#pragma unroll
      for (int k = 0; k < CHUNK; ++k)
        if (first + k < length) to[start + (first + k) * step] = results[k];
    }
    __syncthreads();
    Cell* const filtered = to;
    to = from, from = filtered, constant = Op::repeated(constant, numbers);
  }

  brick.store<NARROWEST_FOR<Cell>, sizeof(Cell)>(from, bricks.pitch, [&](auto zero, auto* to, Cell result) {
    *to = Op::template written<decltype(zero)>(result, pass, numbers);
  });
}

#define FRAMES(name, Op, Cell)                                                                                    \
  KERNEL(BLOCK, sizeof(Cell) == 4 ? 4 : 2)                                                                        \
  name##_##Cell(Pass pass, Numbers<Cell> numbers, Bricks bricks, Reach reach, Taps<Cell> taps, u64 first_block) { \
    filter_frames<Op>(pass, numbers, bricks, reach, taps, first_block + blockIdx.x);                              \
  }

FRAMES(weighted, Weighted, f32)
FRAMES(weighted, Weighted, f64)
FRAMES(mean, Mean, f32)
FRAMES(mean, Mean, f64)
FRAMES(least, Least, f32)
FRAMES(least, Least, f64)
