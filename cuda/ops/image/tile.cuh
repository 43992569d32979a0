// The tiles in which a block reads the windows of an image of any shape and layout.
//
// Each thread loads one column of samples into shared memory. The first `span` threads compute that
// column of the target, and the others only bring the halo. A sample's neighbours along the row lie
// `channels` apart. A thin image would leave most of such a tile empty, so it is folded:
//
// - A narrow image is cut across into strips of ROWS rows, which lie side by side in the tile.
// - A flat image is cut along into segments of `span` samples, which lie one below the other.
#pragma once
#include "block/shuffle.cuh"
#include "ops/image/image.cuh"

// Cells in a row of a tile. An odd number spreads a column over all banks.
constexpr int TILE_PITCH = BLOCK + 1;

// `Tiling` in src/ops/image/cuda.rs.
struct Tiling {
  u32 across, span;
  u32 strips, strip_width;
  u32 segments, segment_rows, segment_pixels;
  u32 is_flat, loads_by_columns;
};

template <int ROWS>
struct Tile {
  const Tiling& tiling;
  // The thread's first output, and the tile's first column.
  i64 y, x;
  u32 channel;
  u64 first_sample;
  // Of the target, for this thread to compute in its first segment.
  int rows;

  template <class Out>
  DEVICE Tile(const Image<Out>& target, const Tiling& tiling) : tiling(tiling) {
    u32 strip = 0, within = threadIdx.x;
    if (tiling.strips > 1) strip = within / tiling.strip_width, within %= tiling.strip_width;
    first_sample = u64(blockIdx.x % tiling.across) * (tiling.span * tiling.segments);
    u64 pixel = first_sample + within;
    channel = split_index(pixel, target.channels);
    x = pixel, y = (i64(blockIdx.x / tiling.across) * tiling.strips + strip) * ROWS;
    const bool computes = strip < tiling.strips && within < tiling.span && x < target.width && y < target.height;
    rows = computes ? min(i64(ROWS), target.height - y) : 0;
  }

  // Loads the samples from where the thread's first window starts.
  template <int MOST, class Cell, class T, class Out, class Convert>
  DEVICE void load(Cell (&cells)[MOST][TILE_PITCH], const Window<T, Out>& window, int count, Convert convert) const {
    const T* column = window.column(x, channel);
    const i64 first = y + window.top;
    if (!(tiling.is_flat | tiling.loads_by_columns) && first >= 0 && first + count <= window.source.height) {
      if (!column) {
#pragma unroll 1
        for (int row = 0; row < count; ++row) cells[row][threadIdx.x] = convert(window.constant());
        return;
      }
      column += first * window.source.row_stride;
      T samples[MOST];
#pragma unroll
      for (int row = 0; row < MOST; ++row, column += window.source.row_stride)
        if (row < ROWS || row < count) samples[row] = __ldg(column);
#pragma unroll
      for (int row = 0; row < MOST; ++row)
        if (row < ROWS || row < count) cells[row][threadIdx.x] = convert(samples[row]);
    } else if (tiling.strips == 1 && (tiling.segments == 1 || lies_within_rows(window))) {
      load_by_offsets(cells, window, column, convert);
    } else {
#pragma unroll 1
      for (u32 row = 0; row < tiling.segments * tiling.segment_rows; ++row) {
        const u32 segment = row / tiling.segment_rows, down = row % tiling.segment_rows;
        if (down == 0) column = window.column(x + segment * tiling.segment_pixels, channel);
        cells[row][threadIdx.x] = convert(window.sample(column, y + down));
      }
    }
  }

  template <class Out>
  DEVICE Out* first_output(const Image<Out>& target) const {
    return target.column(x, channel) + y * target.row_stride;
  }

  // The thread's outputs one by one, for kernels that do not walk down a column.
  template <class Out>
  struct Outputs {
    const Tiling& tiling;
    const Image<Out>& target;
    // The outputs that are left, and the current one with the row of the tile where its window starts.
    int left, rows, down, row;
    Out* out;

    DEVICE void advance() {
      --left, ++row, out += target.row_stride;
      if (++down < rows) return;
      down = 0, row += tiling.segment_rows - rows;
      out += tiling.segment_pixels * target.column_stride - rows * target.row_stride;
    }
  };

  template <class Out>
  DEVICE Outputs<Out> outputs(const Image<Out>& target) const {
    const u32 pixels = min(target.width - x, i64(tiling.segments * tiling.segment_pixels));
    const int segments = (pixels + tiling.segment_pixels - 1) / tiling.segment_pixels;
    return {tiling, target, segments * rows, rows, 0, 0, first_output(target)};
  }

 private:
  // Whether no segment meets the left or right edge. It is the same for the whole block.
  template <class T, class Out>
  DEVICE bool lies_within_rows(const Window<T, Out>& window) const {
    const i64 first = first_sample + window.left * window.source.channels;
    return first >= 0 && first + (tiling.segments - 1) * tiling.span + BLOCK <= window.source.width * window.source.channels;
  }

  // Each lane knows where one row of the tile is, and one column. It keeps one of the two and gets
  // the other from each lane in turn, so that a warp's loads run along whichever is dense in memory.
  template <int MOST, class Cell, class T, class Out, class Convert>
  DEVICE void load_by_offsets(Cell (&cells)[MOST][TILE_PITCH], const Window<T, Out>& window, const T* column, Convert convert) const {
    static_assert(MOST <= WARP);
    constexpr int BATCH = 8;
    const u32 lane = threadIdx.x % WARP, count = tiling.segments * tiling.segment_rows;
    const i64 row = resolve(window.rule, y + window.top + lane % tiling.segment_rows, window.source.height);
    const i64 right = lane / tiling.segment_rows * tiling.segment_pixels;
    const u64 offset = (row * window.source.row_stride + right * window.source.column_stride) * sizeof(T);
    const bool has_row = row >= 0 && lane < count, by_columns = tiling.loads_by_columns;

    const u64 kept = by_columns ? offset : u64(column), passed = by_columns ? u64(column) : offset;
    u32 to_read = __ballot_sync(ALL_LANES, by_columns ? column != nullptr : has_row);
    if (by_columns ? !has_row : !column) to_read = 0;
    const int turns = by_columns ? WARP : count, written = by_columns && lane >= count ? 0 : turns;
    const int step = by_columns ? 1 : TILE_PITCH;
    Cell* to = &cells[0][0] + (by_columns ? lane * TILE_PITCH + threadIdx.x - lane : threadIdx.x);
#pragma unroll 1
    for (int first = 0; first < turns; first += BATCH, to_read >>= BATCH) {
      T samples[BATCH];
#pragma unroll
      for (int k = 0; k < BATCH; ++k) {
        const T* from = (const T*)(kept + of_lane(passed, first + k));
        samples[k] = to_read >> k & 1 ? __ldg(from) : window.constant();
      }
#pragma unroll
      for (int k = 0; k < BATCH; ++k, to += step)
        if (first + k < written) *to = convert(samples[k]);
    }
  }
};
