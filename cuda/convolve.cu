// Convolution with any filter. Bound by memory for small filters, and by multiplies for large ones.
// A thread sums a column of outputs, so that a sample that it reads serves a whole column of taps.
#include "image.cuh"

// Target rows of a block; `ROWS` in src/ops/convolve/cuda.rs.
constexpr int ROWS = 16;

// The filter is taken in square pieces of this side; `PIECE` in src/ops/convolve/cuda.rs. That
// bounds the halo, and summing each piece apart bounds the rounding.
constexpr int PIECE = 9;

// `taps` is the filter turned by half a turn, column after column.
template <class T, class Out>
DEVICE void convolve(const Window<T, Out>& window, Tiling tiling, const Out* taps, int height, int width) {
  __shared__ Out samples[ROWS + PIECE - 1][BLOCK];
  const Tile<ROWS> tile(window.target, tiling);
  const int step = window.source.channels;
  Out total[ROWS] = {};
#pragma unroll 1
  for (int down = 0, right = 0;;) {
    const int rows = min(PIECE, height - down), columns = min(PIECE, width - right);
    tile.load(samples, window, ROWS + rows - 1, down, right, [](T sample) { return Out(sample); });
    __syncthreads();

    Out sums[ROWS] = {};
#pragma unroll 1
    for (int j = 0; j < columns && tile.rows > 0; ++j) {
      Out column[ROWS + PIECE - 1];
#pragma unroll
      for (int y = 0; y < ROWS - 1; ++y) column[y] = samples[y][threadIdx.x + j * step];
#pragma unroll
      for (int i = 0; i < PIECE; ++i) {
        if (i == rows) break;
        const Out tap = __ldg(taps + (right + j) * height + down + i);
        column[ROWS - 1 + i] = samples[ROWS - 1 + i][threadIdx.x + j * step];
#pragma unroll
        for (int y = 0; y < ROWS; ++y) sums[y] += tap * column[y + i];
      }
    }
#pragma unroll
    for (int y = 0; y < ROWS; ++y) total[y] += sums[y];

    if ((right += PIECE) >= width) right = 0, down += PIECE;
    if (down >= height) break;
    __syncthreads();
  }

  Out* out = tile.first_output(window.target);
#pragma unroll
  for (int y = 0; y < ROWS; ++y, out += window.target.row_stride)
    if (y < tile.rows) *out = total[y];
}

#define CONVOLVE(T, Out)                                                                                          \
  KERNEL(BLOCK) convolve_##T(Window<T, Out> window, Tiling tiling, const Out* taps, int height, int width) { \
    convolve(window, tiling, taps, height, width);                                                                \
  }

CONVOLVE(u8, f32)
CONVOLVE(u16, f32)
CONVOLVE(f32, f32)
CONVOLVE(f64, f64)
