// Solves a tridiagonal system along each line, in double precision. Bound by memory.
//
// A thread takes a chunk of a line, whose last unknown separates it from the next. `reduce` eliminates
// the others, which leaves a shorter tridiagonal system of the separators. Once that is solved in the
// same way, `substitute` solves each chunk between its separators. No rows are exchanged, so this needs
// a dominant diagonal. Where it finds none, `pivot` does the work again, with a thread for each line.
#include "layout/walk.cuh"
#include "numbers.cuh"
#include "ops/linalg/failure.cuh"

// `THREADS` and `chunk_rows` in src/ops/linalg/tridiagonal/cuda.rs.
constexpr int THREADS = 64;
template <class T>
constexpr int ROWS = sizeof(T) == 4 ? 16 : 8;

// The arrays of a walk over the lines.
enum { LOWER, DIAGONAL, UPPER, RIGHT, SOLUTION, ARRAYS };

// `Level` in src/ops/linalg/tridiagonal/cuda.rs.
struct Level {
  i64 byte_strides[ARRAYS];  // along a line
  u64 length, chunks, first_block;
  // In a system of separators, each chunk adds to the diagonal and the right-hand side of the one before.
  // Those two arrays of second terms follow the others, and each takes this many bytes.
  u64 array_bytes;
  // The next system: its lower band, diagonal, upper band and right-hand side, and the two second terms,
  // each with an element for each thread. Its solution replaces its right-hand side.
  void* separators;
  u64* first_failure;
  f64 tolerance, slack;
  u32 is_along, is_first;  // neighbouring threads take one line; this is the user's system
};

template <class T>
using Double = If<Kind<T>::IS_COMPLEX, c64, f64>;

DEVICE f64 size_of(f64 value) { return fabs(value); }
DEVICE f64 size_of(c64 value) { return fabs(value.re) + fabs(value.im); }
DEVICE f64 modulus(f64 value) { return fabs(value); }
DEVICE f64 modulus(c64 value) { return sqrt(value.re * value.re + value.im * value.im); }

// A block's chunks, in shared memory. Whichever way an array runs, a warp reads and writes it in order.
template <class T>
struct Chunks {
  static constexpr int M = ROWS<T>;
  T bands[SOLUTION][THREADS][M + 1];
  u64 starts[ARRAYS][THREADS];
  u32 rows[THREADS];

  // The chunk and the row of this thread's k-th element.
  template <bool IS_ALONG>
  static DEVICE uint2 element(int k) {
    const u32 lane = threadIdx.x % WARP;
    return IS_ALONG ? make_uint2(threadIdx.x - lane + k * (WARP / M) + lane / M, lane % M) : make_uint2(threadIdx.x, k);
  }

  DEVICE T& in_array(const Level& level, int array, uint2 at, u64 offset = 0) const {
    return *(T*)(starts[array][at.x] + at.y * level.byte_strides[array] + offset);
  }

  // Rows beyond the line are those of the identity.
  template <bool IS_ALONG>
  DEVICE void read(const Level& level) {
    T loaded[SOLUTION][M];
#pragma unroll
    for (int k = 0; k < M; ++k) {
      const uint2 at = element<IS_ALONG>(k);
      const bool exists = at.y < rows[at.x];
#pragma unroll
      for (int array = 0; array < SOLUTION; ++array) {
        loaded[array][k] = exists ? in_array(level, array, at) : T(array == DIAGONAL);
        if (sizeof(T) == sizeof(Double<T>) && array % 2 == 1 && exists && !level.is_first) loaded[array][k] += in_array(level, array, at, (array == DIAGONAL ? 3 : 2) * level.array_bytes);
      }
    }
#pragma unroll
    for (int k = 0; k < M; ++k) {
#pragma unroll
      for (int array = 0; array < SOLUTION; ++array) bands[array][element<IS_ALONG>(k).x][element<IS_ALONG>(k).y] = loaded[array][k];
    }
  }

  template <bool IS_ALONG>
  DEVICE void write(const Level& level) {
#pragma unroll
    for (int k = 0; k < M; ++k) {
      const uint2 at = element<IS_ALONG>(k);
      if (at.y < rows[at.x]) in_array(level, SOLUTION, at) = bands[RIGHT][at.x][at.y];
    }
  }

  // It gives this thread's chunk within its line.
  DEVICE u64 load(const Walk<ARRAYS>& walk, const Level& level, u64 thread) {
    u64 line = thread, chunk = thread, address[ARRAYS];
    if (level.is_along) chunk = split_index(line, level.chunks);
    else line = split_index(chunk, walk.count);
    walk.locate(min(line, walk.count - 1), address);
    const u32 own_rows = rows[threadIdx.x] = thread < walk.count * level.chunks ? min(level.length - chunk * M, u64(M)) : 0;
#pragma unroll
    for (int array = 0; array < ARRAYS; ++array) starts[array][threadIdx.x] = address[array] + chunk * M * level.byte_strides[array];
    __syncwarp();
    if (level.is_along) read<true>(level);
    else read<false>(level);
    __syncwarp();
    if (chunk == 0) bands[LOWER][threadIdx.x][0] = 0;
    if (chunk + 1 == level.chunks && own_rows) bands[UPPER][threadIdx.x][own_rows - 1] = 0;
    return chunk;
  }

  DEVICE Double<T> own(int array, int row) const { return Double<T>(bands[array][threadIdx.x][row]); }
};

template <class T, class W = Double<T>>
DEVICE void reduce(const Walk<ARRAYS>& walk, const Level& level) {
  constexpr int LAST = ROWS<T> - 1;
  __shared__ Chunks<T> chunks;
  const u64 thread = level.first_block * THREADS + thread_in_grid(), all = walk.count * level.chunks;
  const u64 chunk = chunks.load(walk, level, thread), step = level.is_along ? 1 : walk.count;
  if (thread >= all) return;
  const W above = chunk ? W(chunks.in_array(level, UPPER, make_uint2(threadIdx.x, 0), -level.byte_strides[UPPER])) : W(0);
  // Each row becomes x + lower * separator before + upper * next x = right. So does the chunk's first.
  W lower = -1, upper = 0, right = 0, first_lower = 0, first_upper = -1, first_right = 0;
#pragma unroll
  for (int row = 0; row < LAST; ++row) {
    const W below = chunks.own(LOWER, row), scale = W(1) / (chunks.own(DIAGONAL, row) - below * upper);
    lower = -below * lower * scale, upper = chunks.own(UPPER, row) * scale, right = (chunks.own(RIGHT, row) - below * right) * scale;
    first_lower -= first_upper * lower, first_right -= first_upper * right, first_upper = -first_upper * upper;
  }
  const W below = chunks.own(LOWER, LAST);
  // The first chunk has nothing to add to, so it gives the last its zeros.
  W *const own = (W*)level.separators + thread, *const before = chunk ? own - step : own + (level.chunks - 1) * step;
  own[LOWER * all] = -below * lower, before[UPPER * all] = -above * first_upper;
  own[DIAGONAL * all] = chunks.own(DIAGONAL, LAST) - below * upper, before[4 * all] = -above * first_lower;
  own[RIGHT * all] = chunks.own(RIGHT, LAST) - below * right, before[5 * all] = -above * first_right;
}

// It reports any doubt as a failure.
template <class T, class W = Double<T>>
DEVICE void substitute(const Walk<ARRAYS>& walk, const Level& level) {
  constexpr int M = ROWS<T>;
  __shared__ Chunks<T> chunks;
  const u64 thread = level.first_block * THREADS + thread_in_grid(), all = walk.count * level.chunks;
  const W* const known = (const W*)level.separators + RIGHT * all + thread;
  const bool has_separators = level.chunks > 1 && thread < all;
  const W last = has_separators ? *known : W(0);
  const u64 chunk = chunks.load(walk, level, thread);
  // The way back is too short to need double precision, and so takes fewer registers.
  T uppers[M], rights[M];
  W upper = 0, right = has_separators && chunk ? *(known - (level.is_along ? 1 : walk.count)) : W(0);
  bool is_sound = true;
#pragma unroll
  for (int row = 0; row < M; ++row) {
    const W below = chunks.own(LOWER, row), diagonal = chunks.own(DIAGONAL, row), above = chunks.own(UPPER, row);
    const W pivot = diagonal - below * upper, scale = W(1) / pivot, given = chunks.own(RIGHT, row);
    if (level.is_first) is_sound &= modulus(below) + modulus(above) <= level.slack * modulus(diagonal) & isfinite(modulus(diagonal)) & isfinite(size_of(given));
    uppers[row] = T(upper = above * scale), rights[row] = T(right = (given - below * right) * scale);
    if (row == M - 1 && has_separators) rights[row] = T(last);
    else is_sound &= size_of(pivot) > level.tolerance * size_of(diagonal);
  }
#pragma unroll
  for (int row = M - 1; row >= 0; --row) {
    if (row < M - 1) rights[row] -= uppers[row] * rights[row + 1];
    chunks.bands[RIGHT][threadIdx.x][row] = rights[row];
  }
  if (!is_sound || !isfinite(size_of(W(rights[0])))) report(level.first_failure, 0, SINGULAR);
  __syncwarp();
  if (level.is_along) chunks.template write<true>(level);
  else chunks.template write<false>(level);
}

// Elimination with partial pivoting; src/ops/linalg/tridiagonal/cpu.rs has the same. The two upper bands
// of the result, over its diagonal, take the place of the separators.
template <class T, class W = Double<T>>
DEVICE void pivot(const Walk<ARRAYS>& walk, const Level& level) {
  const u64 line = level.first_block * THREADS + thread_in_grid(), length = level.length;
  if (line >= walk.count) return;
  u64 starts[ARRAYS];
  walk.locate(line, starts);
  const auto at = [&](int array, u64 row) -> T& { return *(T*)(starts[array] + row * level.byte_strides[array]); };
  const auto kept = [&](int band, u64 row) -> T& { return ((T*)level.separators)[(2 * row + band) * walk.count + line]; };
  u32 reasons = 0;
  const auto read = [&](int array, u64 row) {
    const W value = row + (array == UPPER) < length ? W(at(array, row)) : W(0);
    reasons |= !isfinite(size_of(value)) << (array == RIGHT ? RIGHT_NOT_FINITE : NOT_FINITE);
    return value;
  };
  // What is left of the rows so far, and the next row. Each starts at the pivot's column.
  W left[4] = {read(DIAGONAL, 0), read(UPPER, 0), 0, read(RIGHT, 0)}, next[4];
  f64 cancelled = 0;
#pragma unroll
  for (int array = 0; array < SOLUTION; ++array) next[array] = read(array, 1);
#pragma unroll 1
  for (u64 row = 0; row < length; ++row) {
    // What is no more than the rounding of its own term is zero.
    if (size_of(left[0]) <= level.tolerance * cancelled) left[0] = 0;
    const bool swaps = size_of(next[0]) > size_of(left[0]);
    W top[4], other[4];
#pragma unroll
    for (int k = 0; k < 4; ++k) top[k] = swaps ? next[k] : left[k], other[k] = swaps ? left[k] : next[k], next[k] = read(k, row + 2);
    reasons |= !(size_of(top[0]) > 0) << SINGULAR;
    const W scale = W(1) / top[0];
#pragma unroll
    for (int k = 1; k < 4; ++k) top[k] *= scale;
    kept(0, row) = T(top[1]), kept(1, row) = T(top[2]), at(SOLUTION, row) = T(top[3]);
    left[0] = other[1] - other[0] * top[1], left[1] = other[2] - other[0] * top[2], left[3] = other[3] - other[0] * top[3];
    cancelled = size_of(other[0] * top[1]);
  }
  if (reasons) return report(level.first_failure, line, Reason(__ffs(reasons) - 1));
  // Loading several rows at once hides their latency.
  constexpr int BATCH = 8;
  W x[2] = {0, 0};
#pragma unroll 1
  for (i64 last = length - 1; last >= 0; last -= BATCH) {
    T loaded[BATCH][3];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const u64 row = max(last - k, 0ll);
      loaded[k][0] = kept(0, row), loaded[k][1] = kept(1, row), loaded[k][2] = at(SOLUTION, row);
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const W value = W(loaded[k][2]) - W(loaded[k][0]) * x[0] - W(loaded[k][1]) * x[1];
      x[1] = x[0], x[0] = value;
      if (k <= last) at(SOLUTION, last - k) = T(value);
    }
  }
}

// As many as a newer card has the shared memory for.
template <class T>
constexpr int BLOCKS = sizeof(T) == 4 ? 10 : sizeof(T) == 8 ? 8 : 5;

#define TRIDIAGONAL(T)                                                                             \
  KERNEL(THREADS, BLOCKS<T>) reduce_##T(Walk<ARRAYS> walk, Level level) { reduce<T>(walk, level); }         \
  KERNEL(THREADS, BLOCKS<T>) substitute_##T(Walk<ARRAYS> walk, Level level) { substitute<T>(walk, level); } \
  KERNEL(THREADS) pivot_##T(Walk<ARRAYS> walk, Level level) { pivot<T>(walk, level); }
TRIDIAGONAL(f32) TRIDIAGONAL(f64) TRIDIAGONAL(c32) TRIDIAGONAL(c64)
