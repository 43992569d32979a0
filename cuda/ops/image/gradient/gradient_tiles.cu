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
  int count, pitch;
};

template <class T>
DEVICE void stage(const Job<T>& job, const Side& dense, const Side& sparse, T* tile) {
  const int lanes = min(dense.count, BLOCK), step = BLOCK / lanes, first = threadIdx.x / lanes;
  if (first >= step) return;
  // The lines from `low` to `high` are within the image, and so evenly spaced.
  const int low = max(i64(0), -sparse.first), high = max(i64(low), min(i64(sparse.count), sparse.span.length - sparse.first));
  const i64 from_step = step * sparse.stride;
  for (int a = threadIdx.x % lanes; a < dense.count; a += lanes) {
    const i64 along = dense.span.source(dense.first + a);
    const T *const line = job.image.start + along * dense.stride, *from = line + (sparse.first + low + first) * sparse.stride;
    T* const to = tile + a * dense.pitch;
    for (int b = low + first; b < high; b += DEPTH * step) {
      T pixels[DEPTH];
#pragma unroll
      for (int k = 0; k < DEPTH; ++k, from += from_step)
        pixels[k] = along >= 0 && k * step < high - b ? __ldg(from) : bit_cast<T>(job.fill);
#pragma unroll
      for (int k = 0; k < DEPTH; ++k)
        if (k * step < high - b) to[(b + k * step) * sparse.pitch] = pixels[k];
    }
    for (int beyond = first; beyond < sparse.count - (high - low); beyond += step) {
      const int b = beyond < low ? beyond : beyond + high - low;
      const i64 across = sparse.span.source(sparse.first + b);
      to[b * sparse.pitch] = (along | across) < 0 ? bit_cast<T>(job.fill) : __ldg(line + across * sparse.stride);
    }
  }
}

// Every `step`th difference down a column of the tile, between pixels that are `gap` elements apart.
template <class T, class Out>
DEVICE void subtract(const T* from, int gap, int pitch, Out* to, i64 stride, int rows, int step, Extremes<Out>& range) {
  const bool stores = to;
  stride *= step, pitch *= step;
#pragma unroll 8
  for (int left = (rows + step - 1) / step; left > 0; --left, from += pitch, to += stride) {
    const Out value = Out(from[0]) - Out(from[gap]);
    if (stores) *to = value;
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

    const Side vertical{job.y, y - back, job.image.row_stride, rows + LAG, pitch};
    const Side horizontal{job.x, x - back, job.image.column_stride, columns + LAG, 1};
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
