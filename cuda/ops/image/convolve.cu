// Convolution with one piece of a filter. Bound by memory for small pieces, and by multiplies for
// large ones. A thread sums a column of outputs, so that a sample that it reads serves
// a whole column of taps.
#include "ops/image/image.cuh"

// The longest side of a piece; `PIECE` in src/ops/image/convolve/cuda.rs.
constexpr int PIECE = 9;

// The rows of a block hold this many bytes of each column; `COLUMN_BYTES` in the same file.
constexpr int COLUMN_BYTES = 96;

template <class T>
struct Taps {
  T column[PIECE][PIECE];
};

// `Piece` in src/ops/image/convolve/cuda.rs.
struct Piece {
  int height, width;
  u32 is_added;
};

template <class T, class Out>
DEVICE void convolve(const Window<T, Out>& window, Tiling tiling, const Taps<Out>& taps, Piece piece) {
  constexpr int ROWS = COLUMN_BYTES / sizeof(Out);
  __shared__ Out samples[ROWS + PIECE - 1][BLOCK];
  const Tile<ROWS> tile(window.target, tiling);
  tile.load(samples, window, ROWS + piece.height - 1, [](T sample) { return Out(sample); });
  __syncthreads();
  if (tile.rows == 0) return;

  Out* out = tile.first_output(window.target);
  const i64 stride = window.target.row_stride;
#pragma unroll 4
  for (int y = 0; piece.is_added && y < tile.rows; ++y) prefetch(out + y * stride);

  Out sums[ROWS] = {}, column[ROWS + PIECE - 1];
  const Out* from = &samples[0][threadIdx.x];
#pragma unroll 1
  for (int j = 0; j < piece.width; ++j, from += window.source.channels) {
#pragma unroll
    for (int y = 0; y < ROWS - 1; ++y) column[y] = from[y * BLOCK];
#pragma unroll
    for (int i = 0; i < PIECE; ++i) {
      if (i > 0 && i == piece.height) break;
      column[ROWS - 1 + i] = from[(ROWS - 1 + i) * BLOCK];
#pragma unroll
      for (int y = 0; y < ROWS; ++y) sums[y] += taps.column[j][i] * column[y + i];
    }
  }

  if (piece.is_added) {
    const Out* earlier = out;
#pragma unroll
    for (int y = 0; y < ROWS; ++y, earlier += stride) column[y] = y < tile.rows ? *earlier : 0;
#pragma unroll
    for (int y = 0; y < ROWS; ++y) sums[y] += column[y];
  }
#pragma unroll
  for (int y = 0; y < ROWS; ++y, out += stride)
    if (y < tile.rows) *out = sums[y];
}

#define CONVOLVE(T, Out)                                                                             \
  KERNEL(BLOCK, 3) convolve_##T(Window<T, Out> window, Tiling tiling, Taps<Out> taps, Piece piece) { \
    convolve(window, tiling, taps, piece);                                                           \
  }

CONVOLVE(u8, f32)
CONVOLVE(u16, f32)
CONVOLVE(f32, f32)
CONVOLVE(f64, f64)
