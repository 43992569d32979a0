// Dx, Dy and both ranges of an image of any strides and any size. A 32x32 block stages a tile in
// shared memory, reading along whichever axis is denser, and then stores along x. It has its
// multiprocessor to itself, so it hides latency by loading its next tile while it stores this one.
#include "numbers.cuh"
#include "ops/image/gradient/job.cuh"

constexpr int THREADS = WARP * WARP;

// The pixels that a thread loads for a tile; `depth` in src/ops/image/gradient/cuda.rs.
template <class T>
constexpr int DEPTH = sizeof(T) < 4 ? 16 : 32 / sizeof(T);

// The bits of a pixel. Whole words hold them in registers, so that nothing waits to pack them.
template <class T> using Stored = If<sizeof(T) == 8, u64, Word<sizeof(T)>>;
template <class T> using Held = If<sizeof(T) == 8, u64, u32>;

// One axis of the image, as a tile is read.
struct Side {
  Span span;
  i64 stride;
  u32 threads, pitch;
};

// `Tiles` in the same file. With its halo, a tile has a pixel for each thread along the dense axis,
// and DEPTH for each along the sparse one.
struct Tiles {
  Side dense, sparse;
  u64 count, across;
  u32 rows, columns;  // positions; at most THREADS columns
  u32 reads_down;
  u32 run;            // the rows that a thread walks down
};

// A thread's pixels, from this one on.
template <class T>
DEVICE void fetch(const Job<T>& job, const Tiles& tiles, i64 along, i64 across, Held<T> (&pixels)[DEPTH<T>]) {
  const Side& sparse = tiles.sparse;
  along = tiles.dense.span.source(along);
  const auto line = (const Stored<T>*)job.image.start + along * tiles.dense.stride;
  const bool is_inside = across >= 0 && across + (DEPTH<T> - 1) * sparse.threads < sparse.span.length;
  if (is_inside) {
    const auto* from = line + across * sparse.stride;
#pragma unroll
    for (int k = 0; k < DEPTH<T>; ++k, from += sparse.threads * sparse.stride) pixels[k] = along < 0 ? Held<T>(job.fill) : __ldg(from);
  } else {
#pragma unroll
    for (int k = 0; k < DEPTH<T>; ++k, across += sparse.threads) {
      const i64 at = sparse.span.source(across);
      pixels[k] = (along | at) < 0 ? Held<T>(job.fill) : __ldg(line + at * sparse.stride);
    }
  }
}

// Dx and Dy at `count` positions down a column, from result row `y` and column `x` on. `corner` is the
// first position's pixel that lies furthest up and left. Each pixel of Dy is read once.
template <bool CENTRED, class T, class Out>
DEVICE void walk(const Job<T>& job, const T* corner, int pitch, i64 y, i64 x, int count, bool has_dx, bool has_dy, Extremes<Out> (&ranges)[2]) {
  if (count <= 0) return;
  // Differences of bytes stay as wide as a register, which spares a shift for each comparison.
  using Wide = decltype(Out() - Out());
  constexpr int BACK = LAG - CENTRED, SHIFT = 8 * (sizeof(Wide) - sizeof(Out));
  const bool has[2] = {has_dx, has_dy}, stores = job.stores;
  Extremes<Wide> found[2];
  Out *dx = job.dx.row(y) + x * job.dx.column_stride, *dy = job.dy.row(y) + x * job.dy.column_stride;
  Wide above = corner[BACK], middle = corner[pitch + BACK];
  const T* row = corner + BACK * pitch;
#pragma unroll 4
  for (int k = 0; k < count; ++k, row += pitch, dx += job.dx.row_stride, dy += job.dy.row_stride) {
    const Wide left = row[0], right = row[LAG], below = CENTRED ? row[pitch + BACK] : right;
    const Wide across = CENTRED ? right - left : left - right, down = CENTRED ? below - above : above - below;
    above = middle, middle = below;
    if (stores && has_dx) *dx = across;
    if (stores && has_dy) *dy = down;
    found[0].add(across), found[1].add(down);
  }
#pragma unroll
  for (int k = 0; k < 2; ++k) {
    if (!has[k]) continue;
    ranges[k].least = min(ranges[k].least, found[k].least * (1 << SHIFT));
    ranges[k].greatest = max(ranges[k].greatest, found[k].greatest * (1 << SHIFT));
  }
}

template <bool CENTRED, class T>
DEVICE void by_tile(const Job<T>& stack, const FrameBlocks& blocks, const Tiles& tiles) {
  const Job<T> job = blocks.own(stack);
  // A tile that is read down has a spare word in each row, so that a column lies in all banks.
  __shared__ Stored<T> tile[THREADS * (DEPTH<T> + (4 + sizeof(T) - 1) / sizeof(T))];
  Extremes<typename Job<T>::Out> ranges[2];
  const int along = thread_in_block() % tiles.dense.threads, across = thread_in_block() / tiles.dense.threads;
  const int first = thread_in_block() / tiles.columns * tiles.run, column = thread_in_block() % tiles.columns;
  const int pitch = tiles.reads_down ? tiles.dense.pitch : tiles.sparse.pitch;
  const bool loads = across < tiles.sparse.threads;

  Held<T> pixels[DEPTH<T>];
  i64 top = -1, left = 0;
  for (u64 next = blocks.block();; next += blocks.per_frame.value) {
    if (top >= 0 && loads) {
      auto* to = tile + along * tiles.dense.pitch + across * tiles.sparse.pitch;
#pragma unroll
      for (int k = 0; k < DEPTH<T>; ++k, to += tiles.sparse.threads * tiles.sparse.pitch) *to = pixels[k];
    }
    __syncthreads();

    u64 down = next;
    const i64 next_left = split_index(down, tiles.across) * tiles.columns, next_top = down * tiles.rows;
    if (next < tiles.count && loads) {
      const i64 y = job.y.first + next_top - (LAG - CENTRED), x = job.x.first + next_left - (LAG - CENTRED);
      fetch(job, tiles, (tiles.reads_down ? y : x) + along, (tiles.reads_down ? x : y) + across, pixels);
    }

    if (top >= 0 && left + column < job.x.count) {
      // The rows below the image have no Dx, and the columns beyond it no Dy.
      const int end = min(i64(min(first + tiles.run, tiles.rows)), job.y.count - top);
      const int dx_end = min(i64(end), job.y.length - job.y.first - top);
      const bool has_dy = job.wants(1) && job.x.first + left + column < job.x.length;
#pragma unroll 1
      for (int has_dx = 1; has_dx >= (dx_end == end); --has_dx) {
        const int row = has_dx ? first : max(first, dx_end), count = (has_dx ? dx_end : end) - row;
        walk<CENTRED>(job, (const T*)tile + row * pitch + column, pitch, top + row, left + column, count, has_dx && job.wants(0), has_dy, ranges);
      }
    }
    if (next >= tiles.count) break;
    top = next_top, left = next_left;
    __syncthreads();
  }
  blocks.publish(ranges, stack);
}

#define KERNELS(T) \
  KERNEL(THREADS, 1) full_##T(Job<T> job, FrameBlocks blocks, Tiles tiles) { by_tile<false>(job, blocks, tiles); } \
  KERNEL(THREADS, 1) centred_##T(Job<T> job, FrameBlocks blocks, Tiles tiles) { by_tile<true>(job, blocks, tiles); }

KERNELS(u8)
KERNELS(u16)
KERNELS(i16)
KERNELS(f32)
KERNELS(f64)
