// Resizes with longer windows, as in most shrinking, and of narrow images. Bound by memory. A band is
// ROWS rows of a frame of the target. Each thread resamples one source column of a band down into shared
// memory, and then one target column across. A tile whose source is wider than the block goes through it
// in chunks, and narrow bands lie side by side in one.
#include "ops/image/resize/job.cuh"

// `LONG_ROWS` in src/ops/image/resize/cuda.rs.
constexpr int ROWS = 16;

// Rows whose loads are in flight together.
constexpr int BATCH = 8;

// `LongTiles` in the same file. A tile is `span` pixels of one band, or else several whole bands
// `together`. It has a group of `channels`, by which `reciprocal` divides.
struct Tiles {
  u64 groups, across, down;
  u32 span, together, channels, reciprocal;
};

// The part of the table for a tile's only band. Read from device memory, it would delay each load of a sample.
template <class Cell>
struct Rows {
  Pack<i64, BATCH> offsets[ROWS / BATCH];
  Pack<Cell, ROWS> weights[BLOCK / ROWS];
};

// Resamples BATCH target rows of one source column. `to_alpha` leads from a colour to its alpha.
template <bool BY_ALPHA, bool IS_ALONE, class T, class Cell>
DEVICE void resample_down(const Job<T, Cell>& job, const Rows<Cell>& rows, const T* column, i64 to_alpha, i64 top, int first, Cell (&sums)[BATCH]) {
  const auto offsets = load(IS_ALONE ? rows.offsets + first / BATCH : (const Pack<i64, BATCH>*)(job.down.starts + top + first));
  const T* from[BATCH];
#pragma unroll
  for (int row = 0; row < BATCH; ++row) {
    from[row] = IS_ALONE ? (const T*)((const u8*)column + offsets.part[row]) : column + offsets.part[row] * job.source.row_stride;
    sums[row] = -0.0f;
    // Few rows of a small frame are in flight together, so those of the next taps are asked for now.
    if (!IS_ALONE) prefetch(from[row] + job.source.row_stride), prefetch(from[row] + 2 * job.source.row_stride);
  }
#pragma unroll 1
  for (u32 k = 0; k < job.down.taps; ++k) {
    using Weights = const Pack<Cell, BATCH>;
    const auto weights = IS_ALONE && k < BLOCK / ROWS ? load((Weights*)(rows.weights[k].part + first))
                                                      : load((Weights*)(job.down.weights + k * job.down.pitch + top + first));
    T samples[BATCH] = {}, alphas[BATCH] = {};
#pragma unroll
    for (int row = 0; row < BATCH; from[row++] += job.source.row_stride) {
      if (weights.part[row] != 0) samples[row] = __ldg(from[row]);
      if (BY_ALPHA && weights.part[row] != 0) alphas[row] = __ldg(from[row] + to_alpha);
    }
    const bool is_colour = BY_ALPHA && (threadIdx.x + 1) % job.source.channels;
    constexpr Cell SCALE = sizeof(T) == 8 ? ALPHA_SCALE : 1;
#pragma unroll
    for (int row = 0; row < BATCH; ++row) sums[row] += weights.part[row] * (is_colour ? samples[row] * (alphas[row] * SCALE) : samples[row]);
  }
}

template <bool BY_ALPHA, bool IS_ALONE, class T, class Cell>
DEVICE void resize(const Job<T, Cell>& job, Tiles tiles, u64 block) {
  __shared__ Cell cells[ROWS][BLOCK];
  __shared__ Rows<Cell> rows;
  const u32 channels = tiles.channels, pixel = threadIdx.x * tiles.reciprocal >> 16, channel = threadIdx.x - pixel * channels;
  const i64 own_channel = next_index(block, tiles.groups) * channels + channel;
  const i64 left = next_index(block, tiles.across) * tiles.span;
  const u32 bands = IS_ALONE ? 1 : min(u64(tiles.together), tiles.down * job.target.frame_count() - block * tiles.together);
  const u32 width = IS_ALONE ? min(i64(tiles.span), job.target.width - left) : bands * job.target.width;
  const i64 first = IS_ALONE ? job.across.starts[left] : 0;
  const int columns = IS_ALONE ? min(job.across.starts[left + width - 1] + job.across.taps, job.source.width) - first : bands * job.source.width;

  // Where a column of the tile lies, among bands of that many.
  struct Place {
    u64 frame;
    i64 top;
    u32 band, x;
  };
  u64 frame = block;
  const i64 top = IS_ALONE ? next_index(frame, tiles.down) * ROWS : 0;
  const auto place_of = [&](u32 column, u32 each) -> Place {
    if (IS_ALONE) return {frame, top, 0, column};
    u64 index = block * tiles.together + column / each;
    const i64 top = next_index(index, tiles.down) * ROWS;
    return {index, top, column / each, column % each};
  };
  const Place own = place_of(min(pixel, width - 1), job.target.width);
  const i64 x = left + own.x;
  const int start = own.band * job.source.width + job.across.starts[x] - first;
  const T* source = job.source.frame(IS_ALONE ? frame : 0).column(first, 0) + min(own_channel, job.source.channels - 1) * job.source.channel_stride;

  if (IS_ALONE) {
    const u32 tap = threadIdx.x / ROWS, row = threadIdx.x % ROWS;
    if (tap < job.down.taps) rows.weights[tap].part[row] = job.down.weights[tap * job.down.pitch + top + row];
    if (tap == 0) rows.offsets[row / BATCH].part[row % BATCH] = job.down.starts[top + row] * job.source.row_stride * i64(sizeof(T));
  }

  Cell sums[ROWS];
#pragma unroll
  for (int row = 0; row < ROWS; ++row) sums[row] = -0.0f;
  const int chunk = BLOCK * tiles.reciprocal >> 16, half = chunk / 2;
#pragma unroll 1
  for (int done = 0; done < columns; done += chunk) {
    // The taps that this chunk serves. Their weights are asked for well before they are needed.
    const int count = min(chunk, columns - done), skipped = max(done - start, 0);
    const int taps = pixel < width ? min(done + count - start, int(job.across.taps)) - skipped : 0;
    const auto weight = [&](int k) { return k < taps ? __ldg(job.across.weights + x + (skipped + k) * job.across.pitch) : 0; };
    Cell ahead[3] = {weight(0), weight(1), weight(2)};
    __syncthreads();

    // A narrow chunk leaves the block's second half free to take the second batch of rows.
    const bool is_shared = count <= half, is_second = is_shared && pixel >= half;
    const int column = pixel - is_second * half;
    const Place from = place_of(done + column, job.source.width);
    const T* line = source + (IS_ALONE ? 0 : job.source.frame_offset(from.frame)) + from.x * job.source.column_stride;
#pragma unroll 1
    for (int row = is_second * BATCH; row < (column < count ? ROWS : 0); row += BATCH << is_shared) {
      const i64 to_alpha = (channels - 1 - channel) * job.source.channel_stride;
      Cell values[BATCH] = {};
      if (from.top + row < job.target.height) resample_down<BY_ALPHA, IS_ALONE>(job, rows, line, to_alpha, from.top, row, values);
#pragma unroll
      for (int k = 0; k < BATCH; ++k) cells[row + k][column * channels + channel] = values[k];
    }
    __syncthreads();

    const Cell* cell = &cells[0][0] + (start + skipped - done) * int(channels) + channel;
#pragma unroll 1
    for (int k = 0; k < taps; ++k, cell += channels) {
      const Cell factor = ahead[0];
      ahead[0] = ahead[1], ahead[1] = ahead[2], ahead[2] = weight(k + 3);
      if (factor == 0) continue;
#pragma unroll
      for (int row = 0; row < ROWS; ++row) sums[row] += factor * cell[row * BLOCK];
    }
  }

  T* to = job.target.frame(own.frame).column(x, 0) + own_channel * job.target.channel_stride + own.top * job.target.row_stride;
  const int written = pixel < width && own_channel < job.target.channels ? min(i64(ROWS), job.target.height - own.top) : 0;
#pragma unroll
  for (int row = 0; row < ROWS; ++row, to += job.target.row_stride) {
    if (!IS_ALONE && row >= job.target.height) break;
    T sample = job.sample_of(sums[row]);
    if (BY_ALPHA) {
      const Cell alpha = __shfl_sync(ALL_LANES, sums[row], threadIdx.x | (channels - 1)) * Cell(sizeof(T) == 8 ? ALPHA_SCALE : 1);
      if (channel + 1 < channels) sample = alpha == 0 ? 0 : clamped_sample<T>(mean_of<T>(sums[row], alpha));
    }
    if (row < written) *to = sample;
  }
}

#define RESIZE(name, BY_ALPHA, IS_ALONE, T, Cell)                                                                       \
  KERNEL(BLOCK, BY_ALPHA || sizeof(Cell) == 8 ? 2 : 3) name##_##T(Job<T, Cell> job, Tiles tiles, u64 first_block) { \
    resize<BY_ALPHA, IS_ALONE>(job, tiles, first_block + blockIdx.x);                                                   \
  }

// A product of two `f32`s could overflow, so colours that are weighted by alpha are summed in `f64`.
#define KERNELS(T, Cell, AlphaCell)                                                               \
  RESIZE(resize_wide, false, true, T, Cell) RESIZE(resize_narrow, false, false, T, Cell) \
  RESIZE(resize_wide_by_alpha, true, true, T, AlphaCell) RESIZE(resize_narrow_by_alpha, true, false, T, AlphaCell)

KERNELS(u8, f32, f32)
KERNELS(u16, f32, f32)
KERNELS(i16, f32, f32)
KERNELS(f32, f32, f64)
KERNELS(f64, f64, f64)
