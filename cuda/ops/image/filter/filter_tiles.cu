// Filters two axes in one pass. Bound by memory for small windows, and by arithmetic for large ones.
//
// Each thread filters one column of a tile, halo included, straight from memory into shared memory.
// Then each takes a run along one row. The results go back through shared memory, so that a warp's
// stores are adjacent.
#include "ops/image/filter/pass.cuh"

// `Tiles` in src/ops/image/filter/cuda.rs. A row of a tile keeps its channels apart, `plane` cells each.
struct Tiles {
  u64 channel_groups, across, down;
  u32 channels, reciprocal, plane, span;
  u32 writes_along_rows, padding;

  DEVICE u32 pixel_of(u32 sample) const { return sample * reciprocal >> 16; }
  DEVICE u32 channel_of(u32 sample) const { return sample - pixel_of(sample) * channels; }
};

// What a block works out once.
template <int ROWS>
struct alignas(16) Tile {
  // The offsets of the source rows that stand for the tile's rows and its halo. Looking them up costs
  // half an instruction for each load, and makes a tile at the edge as fast as any other.
  i64 rows[ROWS];
  // Rows outside these are the border's constant.
  int start, end;
  // These wait here because the runs need every register.
  int width, height;
  i64 target_offset;
};

template <class Op, class T, class Cell, class Tile>
struct Column {
  static constexpr bool IS_CHEAP = false;
  const Pass& pass;
  const Numbers<Cell>& numbers;
  const Tile& tile;
  const u8* top;

  template <int N>
  DEVICE void read(Cell* into, int first) const {
#pragma unroll
    for (int k = 0; k < N; ++k) into[k] = Op::read(__ldg((const T*)(top + tile.rows[first + k])), pass, numbers);
    if (pass.rule != Rule::CONSTANT) return;
    const int start = tile.start - first, end = tile.end - first;
    if (start <= 0 && end >= N) return;
#pragma unroll
    for (int k = 0; k < N; ++k)
      if (k < start || k >= end) into[k] = Op::read(pass.constant<T>(), pass, numbers);
  }
};

template <class Cell>
struct Row {
  static constexpr bool IS_CHEAP = true;
  const Cell* cells;

  template <int N>
  DEVICE void read(Cell* into, int first) const {
    // Whole chunks start at a multiple of CHUNK.
    constexpr int TOGETHER = N % CHUNK ? 1 : VECTOR / sizeof(Cell);
#pragma unroll
    for (int k = 0; k < N; k += TOGETHER) {
      const auto vector = load((const Pack<Cell, TOGETHER>*)(cells + first + k));
#pragma unroll
      for (int j = 0; j < TOGETHER; ++j) into[k + j] = vector.part[j];
    }
  }
};

// Of a cell in a tile.
struct Place {
  u32 row, channel, pixel;
};

// Unlike `threadIdx`, it is read anew each time, so that what follows from it holds no register meanwhile.
DEVICE u32 fresh_thread() {
  u32 thread;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
  return thread;
}

// The source holds `T`s. So does the target, except that a sum may go between short integers and `f32`.
template <class Op, class T, class Cell>
DEVICE void filter_tile(const Pass& pass, const Numbers<Cell>& numbers, const Tiles& tiles, const Taps<Cell>& taps, u64 block) {
  // The outputs in a run, and so the rows of a tile; `rows` in src/ops/image/filter/cuda.rs.
  constexpr int RUN = sizeof(Cell) == 4 ? 24 : 16, REACH = LARGEST_FUSED + CHUNK - 1;
  constexpr int NARROWEST = Op::IS_SUM ? NARROWEST_FOR<Cell> : sizeof(T), WIDEST = Op::IS_SUM ? sizeof(Cell) : sizeof(T);
  // An odd number of vectors in a row spreads a column of them over all banks.
  constexpr int PER_VECTOR = VECTOR / sizeof(Cell), PITCH = BLOCK + PER_VECTOR;
  // The last run of a row reads beyond it, for results that are dropped.
  __shared__ __align__(VECTOR) Cell cells[RUN * PITCH + REACH];
  __shared__ Tile<RUN + REACH> tile;
  const Extent channels = pass.axis(CHANNELS), across = pass.axis(ACROSS), down = pass.axis(DOWN), deep = pass.axis(DEEP), outer = pass.axis(OUTER);
  const auto column_of = [&](u32 thread) { return cells + tiles.channel_of(thread) * tiles.plane + tiles.pixel_of(thread); };

  const i64 group = next_index(block, tiles.channel_groups), left = next_index(block, tiles.across) * tiles.span;
  const i64 top = next_index(block, tiles.down) * RUN, plane = next_index(block, deep.length);
  const int width = min(i64(tiles.span), across.length - left);
  const i64 first_row = top + down.offset;
  if (threadIdx.x < RUN + REACH) {
    const i64 row = first_row + min(i32(threadIdx.x), i32(RUN + down.size - 2));
    tile.rows[threadIdx.x] = max(resolve(pass.rule, row, down.source_length), i64(0)) * down.source_stride;
  } else if (threadIdx.x == BLOCK - 1) {
    tile.start = max(-first_row, i64(0)), tile.end = min(down.source_length - first_row, i64(RUN + REACH));
    tile.width = width, tile.height = min(i64(RUN), down.length - top);
    tile.target_offset = group * channels.target_stride + left * across.target_stride + top * down.target_stride +
                         plane * deep.target_stride + block * outer.target_stride;
  }
  const bool has_column = tiles.pixel_of(threadIdx.x) < width + across.size - 1;
  const i64 x = has_column ? resolve(pass.rule, left + across.offset + tiles.pixel_of(threadIdx.x), across.source_length) : 0;
  const u8* source = pass.source.start + (group + tiles.channel_of(threadIdx.x)) * channels.source_stride + x * across.source_stride +
                     plane * deep.source_stride + block * outer.source_stride;
  __syncthreads();

  Cell results[RUN];
  if (x < 0) {
    const Cell result = Op::repeated(Op::read(pass.constant<T>(), pass, numbers), numbers);
#pragma unroll 1
    for (int k = 0; k < RUN; ++k) column_of(threadIdx.x)[k * PITCH] = result;
  } else if (has_column) {
    const Column<Op, T, Cell, decltype(tile)> line{pass, numbers, tile, source};
    filter_run<Op>(results, line, down.size, [&](int k) { return taps.down[k]; });
    Cell* column = column_of(fresh_thread());
#pragma unroll
    for (int k = 0; k < RUN; ++k) column[k * PITCH] = results[k];
  }
  __syncthreads();

  const auto place = [&](u32 thread) { return Place{thread % RUN, tiles.channel_of(thread / RUN), tiles.pixel_of(thread / RUN) * RUN}; };
  const auto run_at = [&](Place at) { return cells + at.row * PITCH + at.channel * tiles.plane + at.pixel; };
  Place at = place(fresh_thread());
  if (at.pixel < tile.width) filter_run<Op>(results, Row<Cell>{run_at(at)}, across.size, [&](int k) { return taps.across[k]; });

  const u32 thread = fresh_thread();
  at = place(thread);
  i64 stride = across.target_stride;
  int count = at.row < tile.height ? tile.width - at.pixel : 0;
  if (!tiles.writes_along_rows) {
    __syncthreads();
    if (at.pixel < tile.width) {
#pragma unroll
      for (int k = 0; k < RUN; k += PER_VECTOR) {
        Pack<Cell, PER_VECTOR> vector;
#pragma unroll
        for (int j = 0; j < PER_VECTOR; ++j) vector.part[j] = results[k + j];
        store((decltype(vector)*)(run_at(at) + k), vector);
      }
    }
    __syncthreads();
    at = {0, tiles.channel_of(thread), tiles.pixel_of(thread)};
    if (at.pixel >= tile.width) return;
#pragma unroll
    for (int k = 0; k < RUN; ++k) results[k] = run_at(at)[k * PITCH];
    stride = down.target_stride, count = tile.height;
  }
  u8* to = pass.target.start + tile.target_offset + at.channel * channels.target_stride + at.row * down.target_stride + at.pixel * across.target_stride;
  write_run<Op, NARROWEST, WIDEST>(pass, results, numbers, count, to, stride);
}

#define TILES(name, Op, T, Cell)                                                                \
  KERNEL(BLOCK, sizeof(Cell) == 4 ? 3 : 2)                                                      \
  name##_##T(Pass pass, Numbers<Cell> numbers, Tiles tiles, Taps<Cell> taps, u64 first_block) { \
    filter_tile<Op, T>(pass, numbers, tiles, taps, first_block + blockIdx.x);                   \
  }
#define KERNELS(T, Cell) TILES(weighted, Weighted, T, Cell) TILES(mean, Mean, T, Cell) TILES(least, Least, T, Cell)

KERNELS(u8, f32)
KERNELS(u16, f32)
KERNELS(f32, f32)
KERNELS(f64, f64)
