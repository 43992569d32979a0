// Resizes with windows of any length, as in strong shrinking. Bound by memory. A block takes ROWS rows
// of the target. Each thread resamples one source column down into shared memory, and then one target
// column across. A tile whose source is wider than the block goes through it in chunks.
#include "ops/image/resize/job.cuh"

// `LONG_ROWS` in src/ops/image/resize/cuda.rs.
constexpr int ROWS = 16;

// Rows whose loads are in flight together.
constexpr int BATCH = 8;

// `LongTiles` in the same file. A tile is `span` pixels wide, and `reciprocal` divides by the channels.
struct Tiles {
  u64 across;
  u32 span, reciprocal;
};

// The part of the table for a tile's rows. Read from device memory, it would delay each load of a sample.
struct Rows {
  Pack<i64, BATCH> offsets[ROWS / BATCH];
  Pack<f32, ROWS> weights[BLOCK / ROWS];
};

// Resamples BATCH target rows of one source column. `to_alpha` leads from a colour to its alpha.
template <bool BY_ALPHA, class T, class Sum>
DEVICE void resample_down(const Job<T>& job, const Rows& rows, const T* column, i64 to_alpha, i64 top, int first, Sum (&sums)[BATCH]) {
  const auto offsets = load(rows.offsets + first / BATCH);
  const T* from[BATCH];
#pragma unroll
  for (int row = 0; row < BATCH; ++row) from[row] = (const T*)((const u8*)column + offsets.part[row]), sums[row] = -0.0f;
#pragma unroll 1
  for (u32 k = 0; k < job.down.taps; ++k) {
    using Weights = const Pack<f32, BATCH>;
    const auto weights = k < BLOCK / ROWS ? load((Weights*)(rows.weights[k].part + first))
                                          : load((Weights*)(job.down.weights + k * job.down.pitch + top + first));
    T samples[BATCH] = {}, alphas[BATCH] = {};
#pragma unroll
    for (int row = 0; row < BATCH; from[row++] += job.source.row_stride) {
      if (weights.part[row] != 0) samples[row] = __ldg(from[row]);
      if (BY_ALPHA && weights.part[row] != 0) alphas[row] = __ldg(from[row] + to_alpha);
    }
    const bool is_colour = BY_ALPHA && (threadIdx.x + 1) % job.source.channels;
#pragma unroll
    for (int row = 0; row < BATCH; ++row) sums[row] += Sum(weights.part[row]) * (is_colour ? f32(samples[row]) * alphas[row] : samples[row]);
  }
}

// `Sum` is `f64` for windows so long that an `f32` would drift.
template <bool BY_ALPHA, class Sum, class T>
DEVICE void resize(const Job<T>& job, Tiles tiles, u64 block) {
  __shared__ f32 cells[ROWS][BLOCK];
  __shared__ Rows rows;
  const u32 channels = job.source.channels, pixel = threadIdx.x * tiles.reciprocal >> 16, channel = threadIdx.x - pixel * channels;
  const i64 left = split_index(block, tiles.across) * tiles.span, top = block * ROWS;
  const u32 width = min(i64(tiles.span), job.target.width - left);
  const int height = min(i64(ROWS), job.target.height - top);
  const i64 x = left + min(pixel, width - 1), first = job.across.starts[left];
  const int start = job.across.starts[x] - first;
  const int columns = min(job.across.starts[left + width - 1] + job.across.taps, job.source.width) - first;
  const T* source = job.source.column(first, channel);

  const u32 tap = threadIdx.x / ROWS, row = threadIdx.x % ROWS;
  if (tap < job.down.taps) rows.weights[tap].part[row] = job.down.weights[tap * job.down.pitch + top + row];
  if (tap == 0) rows.offsets[row / BATCH].part[row % BATCH] = job.down.starts[top + row] * job.source.row_stride * i64(sizeof(T));

  Sum sums[ROWS];
#pragma unroll
  for (int row = 0; row < ROWS; ++row) sums[row] = -0.0f;
  const int chunk = BLOCK * tiles.reciprocal >> 16, half = chunk / 2;
#pragma unroll 1
  for (int done = 0; done < columns; done += chunk) {
    // The taps that this chunk serves. Their weights are asked for well before they are needed.
    const int count = min(chunk, columns - done), skipped = max(done - start, 0);
    const int taps = pixel < width ? min(done + count - start, int(job.across.taps)) - skipped : 0;
    const auto weight = [&](int k) { return k < taps ? __ldg(job.across.weights + x + (skipped + k) * job.across.pitch) : 0; };
    f32 ahead[3] = {weight(0), weight(1), weight(2)};
    __syncthreads();

    // A narrow chunk leaves the block's second half free to take the second batch of rows.
    const bool is_shared = count <= half, is_second = is_shared && pixel >= half;
    const int column = pixel - is_second * half;
#pragma unroll 1
    for (int row = is_second * BATCH; row < (column < count ? ROWS : 0); row += BATCH << is_shared) {
      const i64 to_alpha = (channels - 1 - channel) * job.source.channel_stride;
      Sum values[BATCH];
      resample_down<BY_ALPHA>(job, rows, source + (done + column) * job.source.column_stride, to_alpha, top, row, values);
#pragma unroll
      for (int k = 0; k < BATCH; ++k) cells[row + k][column * channels + channel] = values[k];
    }
    __syncthreads();

    const f32* from = &cells[0][0] + (start + skipped - done) * int(channels) + channel;
#pragma unroll 1
    for (int k = 0; k < taps; ++k, from += channels) {
      const f32 factor = ahead[0];
      ahead[0] = ahead[1], ahead[1] = ahead[2], ahead[2] = weight(k + 3);
      if (factor == 0) continue;
#pragma unroll
      for (int row = 0; row < ROWS; ++row) sums[row] += Sum(factor) * from[row * BLOCK];
    }
  }

  T* to = job.target.column(x, channel) + top * job.target.row_stride;
  const int written = pixel < width ? height : 0;
#pragma unroll
  for (int row = 0; row < ROWS; ++row, to += job.target.row_stride) {
    f32 value = sums[row];
    if (BY_ALPHA) {
      const f32 alpha = __shfl_sync(ALL_LANES, value, threadIdx.x | (channels - 1));
      // Only rounding can take the mean of finite colours beyond the greatest number.
      const f32 colour = value / (alpha * job.gain), greatest = 0x1.fffffep127f;
      if (channel + 1 < channels) value = alpha == 0 ? 0 : isinf(colour) && !isinf(value) ? copysignf(greatest, colour) : colour;
    }
    if (row < written) *to = clamped_sample<T>(value, job.gain);
  }
}

#define RESIZE(name, BY_ALPHA, Sum, T)                                                                               \
  KERNEL(BLOCK, BY_ALPHA || sizeof(Sum) == 8 ? 2 : 3) name##_##T(Job<T> job, Tiles tiles, u64 first_block) { \
    resize<BY_ALPHA, Sum>(job, tiles, first_block + blockIdx.x);                                                     \
  }
#define KERNELS(T)                                                      \
  RESIZE(resize, false, f32, T) RESIZE(resize_by_alpha, true, f32, T) \
  RESIZE(resize_in_f64, false, f64, T) RESIZE(resize_in_f64_by_alpha, true, f64, T)

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
