// Convolution with one piece of a filter. Bound by memory for small pieces, and by multiplies for
// large ones. A thread sums a column of outputs, so that a sample that it reads serves
// a whole column of taps.
#include "ops/image/tile.cuh"

// The longest side of a piece; `PIECE` in src/ops/image/convolve/cuda.rs.
constexpr int PIECE = 9;

// The rows of a block hold this many bytes of each column; `COLUMN_BYTES` in the same file.
constexpr int COLUMN_BYTES = 96;

// The weights of a piece. For a filter on the device, they are instead its weights' numbers there.
template <class T>
struct Taps {
  T column[PIECE][PIECE];
};

// `Piece` in src/ops/image/convolve/cuda.rs.
struct Piece {
  int height, width;
  u32 is_added, is_transposed;
  const f64* filter;
};

// Even a weight of zero would let a NaN or an infinity in. Only the kernels for a piece that HAS_ZEROS
// pay for the test.
template <bool HAS_ZEROS, class Out>
DEVICE bool counts(Out weight) { return !HAS_ZEROS || weight != 0; }

// For folded and transposed tiles. It shares no sample between outputs, but adds in the same order
// as `sum_column`, so that a result does not depend on the image's shape or layout. A step `down` or
// `right` in the filter is that many cells in the tile.
template <bool HAS_ZEROS, class Out, class Outputs>
DEVICE void sum_each_window(const Out* cells, int down, int right, Outputs outputs, const Taps<Out>& taps, Piece piece) {
  constexpr int BATCH = 3;
  while (outputs.left > 0) {
    const Out* from[BATCH];
    Out *out[BATCH], sums[BATCH] = {};
#pragma unroll
    for (int k = 0; k < BATCH; ++k, outputs.advance()) {
      from[k] = cells + (outputs.left > 0 ? outputs.row * TILE_PITCH : 0);
      out[k] = outputs.left > 0 ? outputs.out : nullptr;
    }
#pragma unroll 1
    for (int j = 0; j < piece.width; ++j) {
#pragma unroll
      for (int i = 0; i < PIECE; ++i) {
        if (i > 0 && i == piece.height) break;
        if (!counts<HAS_ZEROS>(taps.column[j][i])) continue;
#pragma unroll
        for (int k = 0; k < BATCH; ++k) sums[k] += taps.column[j][i] * from[k][j * right + i * down];
      }
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k)
      if (out[k]) *out[k] = piece.is_added ? sums[k] + *out[k] : sums[k];
  }
}

// Writes the first `rows` of ROWS outputs. A step right in the filter is `step` cells.
template <bool HAS_ZEROS, int ROWS, class Out>
DEVICE void sum_column(const Out* from, int step, Out* out, i64 stride, int rows, const Taps<Out>& taps, Piece piece) {
#pragma unroll 4
  for (int y = 0; piece.is_added && y < rows; ++y) prefetch(out + y * stride);

  Out sums[ROWS] = {}, column[ROWS + PIECE - 1];
#pragma unroll 1
  for (int j = 0; j < piece.width; ++j, from += step) {
#pragma unroll
    for (int y = 0; y < ROWS - 1; ++y) column[y] = from[y * TILE_PITCH];
#pragma unroll
    for (int i = 0; i < PIECE; ++i) {
      if (i > 0 && i == piece.height) break;
      column[ROWS - 1 + i] = from[(ROWS - 1 + i) * TILE_PITCH];
      if (!counts<HAS_ZEROS>(taps.column[j][i])) continue;
#pragma unroll
      for (int y = 0; y < ROWS; ++y) sums[y] += taps.column[j][i] * column[y + i];
    }
  }

  if (piece.is_added) {
    const Out* earlier = out;
#pragma unroll
    for (int y = 0; y < ROWS; ++y, earlier += stride) column[y] = y < rows ? *earlier : 0;
#pragma unroll
    for (int y = 0; y < ROWS; ++y) sums[y] += column[y];
  }
#pragma unroll
  for (int y = 0; y < ROWS; ++y, out += stride)
    if (y < rows) *out = sums[y];
}

template <bool HAS_ZEROS, class T, class Out>
DEVICE void convolve(const Window<T, Out>& window, const Tiling& tiling, const Taps<Out>& given, Piece piece, u64 block) {
  constexpr int ROWS = COLUMN_BYTES / sizeof(Out);
  __shared__ Out samples[ROWS + PIECE - 1][TILE_PITCH];
  __shared__ Taps<Out> taps;
  const Tile<ROWS> tile(window.target, tiling, block);
  tile.load(samples, window, ROWS + window.sizes[DOWN] - 1, [](T sample) { return Out(sample); });
  if (threadIdx.x < piece.width * PIECE) {
    const Out tap = (&given.column[0][0])[threadIdx.x];
    (&taps.column[0][0])[threadIdx.x] = piece.filter ? Out(piece.filter[u32(tap)]) : tap;
  }
  __syncthreads();
  if (tile.rows == 0) return;
  Out* out = tile.first_output(window.target);
  if (tiling.is_flat | piece.is_transposed) {
    const int along = window.source.channels;
    const int down = piece.is_transposed ? along : TILE_PITCH, right = piece.is_transposed ? TILE_PITCH : along;
    return sum_each_window<HAS_ZEROS>(&samples[0][threadIdx.x], down, right, tile.outputs(window.target, out), taps, piece);
  }

  // Small frames would leave most of a thread's sums unused.
  const i64 stride = window.target.row_stride;
  const Out* from = &samples[0][threadIdx.x];
  if (window.target.height <= ROWS / 3) sum_column<HAS_ZEROS, ROWS / 3>(from, window.source.channels, out, stride, tile.rows, taps, piece);
  else sum_column<HAS_ZEROS, ROWS>(from, window.source.channels, out, stride, tile.rows, taps, piece);
}

#define CONVOLVE(name, HAS_ZEROS, T, Out)                                                                           \
  KERNEL(BLOCK, 3) name##_##T(Window<T, Out> window, Tiling tiling, Taps<Out> taps, Piece piece, u64 first_block) { \
    convolve<HAS_ZEROS>(window, tiling, taps, piece, first_block + blockIdx.x);                                     \
  }

CONVOLVE(convolve, false, u8, f32)
CONVOLVE(convolve, false, u16, f32)
CONVOLVE(convolve, false, i16, f32)
CONVOLVE(convolve, false, f32, f32)
CONVOLVE(convolve, false, f64, f64)
CONVOLVE(convolve_with_zeros, true, f32, f32)
CONVOLVE(convolve_with_zeros, true, f64, f64)
