// Dx, Dy and both ranges of an image of any strides and any size. A block stages a tile in shared
// memory, reading along whichever axis is denser, and then stores along x.
#include "ops/image/gradient/job.cuh"

// `CAPACITY` and `Tiles` in src/ops/image/gradient/cuda.rs.
constexpr int CAPACITY = 8448;

struct Tiles {
  u64 count, across;
  u32 rows, columns;  // positions; at most BLOCK columns
  u32 pitch;          // an odd number of words, so that a column lies in all banks
  u32 reads_down;
};

// Loads that a thread has in flight.
constexpr int DEPTH = 8;

// One axis of the pixels that a tile needs.
struct Side {
  const Span& span;
  i64 first, stride;
  u32 count, pitch;
};

template <class T>
DEVICE void stage(const Job<T>& job, const Side& dense, const Side& sparse, T* tile) {
  const u32 lanes = min(dense.count, u32(BLOCK)), step = BLOCK / lanes;
  if (threadIdx.x >= lanes * step) return;
  for (u32 a = threadIdx.x % lanes; a < dense.count; a += lanes) {
    const i64 along = dense.span.source(dense.first + a);
    const T* const line = job.image.start + along * dense.stride;
    for (u32 b = threadIdx.x / lanes; b < sparse.count; b += DEPTH * step) {
      T pixels[DEPTH];
#pragma unroll
      for (int k = 0; k < DEPTH; ++k) {
        const i64 across = sparse.span.source(sparse.first + min(b + k * step, sparse.count - 1));
        pixels[k] = (along | across) < 0 ? bit_cast<T>(job.fill) : __ldg(line + across * sparse.stride);
      }
#pragma unroll
      for (int k = 0; k < DEPTH; ++k)
        if (b + k * step < sparse.count) tile[a * dense.pitch + (b + k * step) * sparse.pitch] = pixels[k];
    }
  }
}

// Every `step`th difference down a column of the tile, between pixels that are `gap` elements apart.
template <class T, class Out>
DEVICE void subtract(const T* from, int gap, int pitch, Out* to, i64 stride, int rows, int step, Extremes<Out>& range) {
#pragma unroll 4
  for (int row = 0; row < rows; row += step, from += step * pitch) {
    const Out value = Out(from[0]) - Out(from[gap]);
    if (to) to[row * stride] = value;
    range.add(value);
  }
}

template <class T>
DEVICE void by_tile(const Job<T>& job, const Tiles& tiles, u64* result) {
  using Out = typename Job<T>::Out;
  __shared__ T tile[CAPACITY];
  Extremes<Out> ranges[2];
  const int step = BLOCK / tiles.columns, row = threadIdx.x / tiles.columns, column = threadIdx.x % tiles.columns;
  const int back = job.back(), pitch = tiles.pitch;
  for (u64 index = blockIdx.x; index < tiles.count; index += gridDim.x) {
    u64 down = index;
    const i64 left = split_index(down, tiles.across) * tiles.columns, top = down * tiles.rows;
    const int rows = min(i64(tiles.rows), job.y.count - top), columns = min(i64(tiles.columns), job.x.count - left);
    const i64 y = job.y.first + top, x = job.x.first + left;

    const Side vertical{job.y, y - back, job.image.row_stride, u32(rows + LAG), u32(pitch)};
    const Side horizontal{job.x, x - back, job.image.column_stride, u32(columns + LAG), 1};
    if (tiles.reads_down) stage(job, vertical, horizontal, tile);
    else stage(job, horizontal, vertical, tile);
    __syncthreads();

    if (row < step && column < columns) {
      // The centred form takes the earlier pixel from the later one.
      const int minuend = job.is_centred ? 1 : -LAG, gap = job.is_centred ? -LAG : LAG;
      const T* const here = tile + (row + back) * pitch + column + back;
      const auto at = [&](const Plane<Out>& out) { return job.dy.start ? &out.at(top + row, left + column) : nullptr; };
      const int rows_in_image = min(i64(rows), job.y.length - y);
      subtract(here + minuend, gap, pitch, at(job.dx), job.dx.row_stride, rows_in_image - row, step, ranges[0]);
      if (x + column < job.x.length)
        subtract(here + minuend * pitch, gap * pitch, pitch, at(job.dy), job.dy.row_stride, rows - row, step, ranges[1]);
    }
    __syncthreads();
  }
  publish(ranges, result);
}

#define KERNELS(T) KERNEL(BLOCK) tiles_##T(Job<T> job, Tiles tiles, u64* result) { by_tile(job, tiles, result); }

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
