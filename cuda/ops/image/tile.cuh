// The tiles in which a block reads the windows of a stack of any shape and layout.
//
// Each frame is cut across into strips of ROWS rows. All strips lie side by side, each with its halo,
// and a block takes the next `span` columns of that one long row. So frames of any width fill it.
//
// Each thread loads one column of samples into shared memory. The first `span` threads compute that
// column of the target, and the others only bring the halo. A sample's neighbours along the row lie
// `channels` apart. A flat image would leave most rows of a tile empty, so it is cut along into
// segments of `span` samples, which lie one below the other.
#pragma once
#include "block/shuffle.cuh"
#include "layout/divisor.cuh"
#include "ops/image/window.cuh"

// Cells in a row of a tile. An odd number spreads a column over all banks.
constexpr int TILE_PITCH = BLOCK + 1;

// `Tiling` in src/ops/image/cuda.rs.
struct Tiling {
  Divisor strip_width, frames, channels;
  u32 span, segments, segment_rows, segment_pixels;
  u32 is_flat, loads_by_columns, is_long, padding;
};

template <int ROWS>
struct Tile {
  const Tiling& tiling;
  // Where the thread's first output is, and its number among the samples of that row.
  u64 frame, sample;
  i64 y, x;
  u32 channel;
  // The rows of the target that this thread computes in its first segment.
  int rows;

  template <class Out>
  DEVICE Tile(const Image<Out>& target, const Tiling& tiling, u64 block) : tiling(tiling) {
    const auto locate = [&](auto strip) {
      auto pixel = take_digit(strip, tiling.strip_width);
      sample = pixel, frame = take_digit(strip, tiling.frames), channel = take_digit(pixel, tiling.channels);
      x = pixel, y = i64(strip) * ROWS;
    };
    const u64 column = block * (tiling.span * tiling.segments) + threadIdx.x;
    if (tiling.is_long) locate(column);
    else locate(u32(column));
    rows = threadIdx.x < tiling.span && x < target.width && y < target.height ? min(i64(ROWS), target.height - y) : 0;
  }

  // Loads the samples from where the thread's first window starts. Whole strips need `count` rows.
  template <int MOST, class Cell, class T, class Out, class Convert>
  DEVICE void load(Cell (&cells)[MOST][TILE_PITCH], const Window<T, Out>& window, int count, Convert convert) const {
    const T* column = column_at(window, x);
    const i64 first = y + window.offsets[DOWN];
    const bool is_level = __all_sync(ALL_LANES, u32(y) == of_lane(u32(y), 0));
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
      return;
    }
    // Below a short frame, kernels compute results that they drop.
    const int loaded = tiling.segments * tiling.segment_rows;
#pragma unroll
    for (int row = 1; row < MOST; ++row)
      if (row >= loaded) cells[row][threadIdx.x] = 0;
    if (is_level && (tiling.segments == 1 || lies_within_rows(window))) return load_by_offsets(cells, window, column, convert);
#pragma unroll 1
    for (u32 row = 0; row < loaded; ++row) {
      const u32 segment = row / tiling.segment_rows, down = row % tiling.segment_rows;
      if (down == 0) column = column_at(window, x + segment * tiling.segment_pixels);
      const i64 at = resolve(window.rule, first + down, window.source.height);
      cells[row][threadIdx.x] = convert(column && at >= 0 ? __ldg(column + at * window.source.row_stride) : window.constant());
    }
  }

  template <class Out>
  DEVICE Out* first_output(const Image<Out>& target) const {
    return target.column(x, channel) + y * target.row_stride + target.frame_offset(frame);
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
  DEVICE Outputs<Out> outputs(const Image<Out>& target, Out* first) const {
    const u32 pixels = min(target.width - x, i64(tiling.segments * tiling.segment_pixels));
    const int segments = (pixels + tiling.segment_pixels - 1) / tiling.segment_pixels;
    return {tiling, target, segments * rows, rows, 0, 0, first};
  }

 private:
  // The top of the source column where this target column's windows start, or null for the constant.
  template <class T, class Out>
  DEVICE const T* column_at(const Window<T, Out>& window, i64 x) const {
    x = resolve(window.rule, x + window.offsets[ACROSS], window.source.width);
    return x < 0 ? nullptr : window.source.column(x, channel) + window.source.frame_offset(frame);
  }

  // Whether no segment meets the left or right edge. It is the same for the whole block.
  template <class T, class Out>
  DEVICE bool lies_within_rows(const Window<T, Out>& window) const {
    const i64 first = sample - threadIdx.x + window.offsets[ACROSS] * window.source.channels;
    return first >= 0 && first + (tiling.segments - 1) * tiling.span + BLOCK <= window.source.width * window.source.channels;
  }

  // Each lane knows where one row of the tile is, and one column. It keeps one of the two and gets
  // the other from each lane in turn, so that a warp's loads run along whichever is dense in memory.
  template <int MOST, class Cell, class T, class Out, class Convert>
  DEVICE void load_by_offsets(Cell (&cells)[MOST][TILE_PITCH], const Window<T, Out>& window, const T* column, Convert convert) const {
    static_assert(MOST <= WARP);
    // Kernels with the tallest tiles have the registers for more loads at once.
    constexpr int BATCH = MOST == WARP ? 16 : 8;
    const u32 lane = threadIdx.x % WARP, count = tiling.segments * tiling.segment_rows;
    const i64 row = resolve(window.rule, y + window.offsets[DOWN] + lane % tiling.segment_rows, window.source.height);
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
