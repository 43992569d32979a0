// Resizes with windows of at most TAPS samples, as in any growth and in mild shrinking. Bound by memory.
// A thread takes one column of the target, whose weights stay in registers. It resamples the tile's
// source rows across into its own column of shared memory, and then goes down that.
#include "ops/image/resize/job.cuh"

// The most rows of a tile in the source and in the target; `SOURCE_ROWS` and `TARGET_ROWS` in
// src/ops/image/resize/cuda.rs.
constexpr int SOURCE_ROWS = 32, TARGET_ROWS = 64;

// `ShortTiles` in the same file. Several narrow frames go `together`, side by side in a block.
struct Tiles {
  u64 across, down, height, together, frames;
};

// Samples without weight are left out, since even so they would let a NaN in.
template <int TAPS, class Sample>
DEVICE f32 weighted_sum(const Pack<f32, TAPS>& weights, Sample sample) {
  f32 sum = -0.0f;
#pragma unroll
  for (int k = 0; k < TAPS; ++k)
    if (weights.part[k] != 0) sum += weights.part[k] * sample(k);
  return sum;
}

template <int TAPS>
DEVICE Pack<f32, TAPS> weights_of(const Table<f32>& table, i64 index) {
  Pack<f32, TAPS> weights;
#pragma unroll
  for (int k = 0; k < TAPS; ++k) weights.part[k] = k < table.taps ? __ldg(table.weights + k * table.pitch + index) : 0;
  return weights;
}

template <int TAPS, class T>
DEVICE void resize(const Job<T>& job, Tiles tiles, u64 block) {
  constexpr int BATCH = TAPS == 2 ? 8 : 4;
  __shared__ f32 cells[SOURCE_ROWS][BLOCK];
  __shared__ Pack<f32, TAPS> row_weights[TARGET_ROWS];
  __shared__ u32 row_starts[TARGET_ROWS];
  u64 x = split_index(block, tiles.across) * BLOCK + threadIdx.x;
  const u32 channel = next_index(x, job.target.channels);
  const T* source = job.source.start;
  T* target = job.target.start;
  if (tiles.frames > 1) {
    u64 frame = block;
    block = split_index(frame, tiles.down), frame *= tiles.together;
    const u32 later = tiles.together > 1 ? u32(x) / u32(job.target.width) : 0;
    if (later < tiles.together && frame + later < tiles.frames) frame += later, x -= later * u32(job.target.width);
    source += job.source.frame_offset(frame), target += job.target.frame_offset(frame);
  }
  const bool has_column = x < job.target.width;
  x = min(x, u64(job.target.width - 1));
  const i64 top = block * tiles.height, first = job.down.starts[top], start = job.across.starts[x];
  T* to = target + x * job.target.column_stride + channel * job.target.channel_stride + top * job.target.row_stride;
  const int height = min(i64(tiles.height), job.target.height - top);
  const int source_rows = min(job.down.starts[top + height - 1] + job.down.taps, job.source.height) - first;
  const Pack<f32, TAPS> weights = weights_of<TAPS>(job.across, x);
  if (threadIdx.x < height) {
    row_weights[threadIdx.x] = weights_of<TAPS>(job.down, top + threadIdx.x);
    row_starts[threadIdx.x] = (job.down.starts[top + threadIdx.x] - first) * BLOCK;
  }

  const T* const corner = source + channel * job.source.channel_stride + first * job.source.row_stride;
  const T* from[TAPS];
#pragma unroll
  for (int k = 0; k < TAPS; ++k) from[k] = corner + min(start + k, job.source.width - 1) * job.source.column_stride;
#pragma unroll 1
  for (int done = 0; done < source_rows; done += BATCH) {
    T samples[BATCH][TAPS];
#pragma unroll
    for (int row = 0; row < BATCH; ++row) {
      // Beyond the last row it reads that one again.
      const i64 stride = done + row + 1 < source_rows ? job.source.row_stride : 0;
#pragma unroll
      for (int k = 0; k < TAPS; from[k++] += stride) samples[row][k] = __ldg(from[k]);
    }
#pragma unroll
    for (int row = 0; row < BATCH; ++row)
      cells[done + row][threadIdx.x] = weighted_sum(weights, [&](int k) { return samples[row][k]; });
  }
  __syncthreads();

  if (!has_column) return;
#pragma unroll 4
  for (int row = 0; row < height; ++row, to += job.target.row_stride) {
    const f32* column = &cells[0][threadIdx.x] + row_starts[row];
    *to = job.sample_of(weighted_sum(load(row_weights + row), [&](int k) { return column[k * BLOCK]; }));
  }
}

#define RESIZE(TAPS, T)                                                                            \
  KERNEL(BLOCK, TAPS <= 4 ? 5 : 4) resize_##TAPS##_##T(Job<T> job, Tiles tiles, u64 first_block) { \
    resize<TAPS>(job, tiles, first_block + blockIdx.x);                                            \
  }
#define KERNELS(T) RESIZE(2, T) RESIZE(4, T) RESIZE(6, T)

KERNELS(u8)
KERNELS(u16)
KERNELS(i16)
KERNELS(f32)
