// The dense matrix product, for machines without cuBLAS, and for stacks of narrow matrices.
//
// Bound by arithmetic. A block computes one square tile of the product, and each of its 16x16
// threads keeps a few squares of that in registers. Both operands pass through shared memory in
// slices of DEPTH terms, and the next slice is loaded while one is multiplied.
#include "complex.cuh"
#include "layout/walk.cuh"
#include "pack.cuh"

constexpr int DEPTH = 8, SIDE = 16;

// Tiles are taken in bands of this many rows, so that the blocks in flight share operands in L2.
constexpr u32 BAND = 8;

// `Job` in src/ops/linalg/matmul/cuda.rs. `right` is transposed, so that both run along the terms.
template <class T>
struct Job {
  Plane<const T> left, right;
  Plane<T> out;
  u64 rows, columns;
  u32 terms, adds_to_out;
};

// A thread has GROUPS vectors of V along each side; `tile_side` in src/ops/linalg/matmul/cuda.rs.
template <class T>
struct Shape {
  static constexpr int V = VECTOR / sizeof(T), GROUPS = V == 1 ? 4 : 2, OWN = GROUPS * V, TILE = SIDE * OWN;
  // The padding spreads the stores of neighbouring terms over the banks.
  static constexpr int ROW = TILE + V;
};

// Carries one operand's slices to shared memory. Neighbouring threads follow its shorter stride.
template <class T>
struct Loader {
  static constexpr int TILE = Shape<T>::TILE, ROW = Shape<T>::ROW, COUNT = TILE * DEPTH / BLOCK;
  const T* next;
  i64 step, slice_step;
  int term, term_step, place, place_step, lines;
  T held[COUNT];

  DEVICE Loader(const Plane<const T>& plane, u64 first_line, u64 all_lines) {
    const bool along_terms = abs(plane.column_stride) < abs(plane.row_stride);
    const int line = along_terms ? threadIdx.x / DEPTH : threadIdx.x % TILE, line_step = along_terms ? BLOCK / DEPTH : 0;
    term = along_terms ? threadIdx.x % DEPTH : threadIdx.x / TILE;
    term_step = along_terms ? 0 : BLOCK / TILE;
    next = &plane.at(first_line + line, term);
    step = line_step * plane.row_stride + term_step * plane.column_stride;
    slice_step = DEPTH * plane.column_stride;
    place = term * ROW + line;
    place_step = term_step * ROW + line_step;
    const int lines_left = int(min(all_lines - first_line, u64(TILE))) - line;
    lines = lines_left <= 0 ? 0 : along_terms ? (lines_left + line_step - 1) / line_step : COUNT;
  }

  DEVICE void load(int terms_left) {
    if (lines == COUNT && terms_left >= DEPTH) {
#pragma unroll
      for (int k = 0; k < COUNT; ++k) held[k] = next[k * step];
    } else {
#pragma unroll
      for (int k = 0; k < COUNT; ++k) held[k] = k < lines && term + k * term_step < terms_left ? next[k * step] : T(0);
    }
    next += slice_step;
  }

  DEVICE void store(T* slice) const {
#pragma unroll
    for (int k = 0; k < COUNT; ++k) slice[place + k * place_step] = held[k];
  }
};

template <class T>
DEVICE void multiply(const Job<T>& job) {
  constexpr int V = Shape<T>::V, GROUPS = Shape<T>::GROUPS, OWN = Shape<T>::OWN, TILE = Shape<T>::TILE, ROW = Shape<T>::ROW;
  __shared__ Pack<T, V> slices[2][2][DEPTH * ROW / V];

  const u32 tiles_down = (job.rows + TILE - 1) / TILE, tiles_across = gridDim.x / tiles_down;
  const u32 top = blockIdx.x / tiles_across / BAND * BAND, height = min(BAND, tiles_down - top);
  const u32 in_band = blockIdx.x - top * tiles_across;
  const u64 first_row = u64(top + in_band % height) * TILE, first_column = u64(in_band / height) * TILE;
  // A warp is 4x8 threads, so that each of its reads of shared memory is one transaction.
  const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const u32 y = warp / 2 * 4 + lane / 16 * 2 + lane % 2, x = warp % 2 * 8 + lane / 2 % 8;

  Loader<T> left(job.left, first_row, job.rows), right(job.right, first_column, job.columns);
  left.load(job.terms), right.load(job.terms);
  T sums[OWN][OWN] = {};
#pragma unroll 1
  for (int terms_left = job.terms, turn = 0; terms_left > 0; turn ^= 1) {
    left.store(slices[turn][0][0].part), right.store(slices[turn][1][0].part);
    __syncthreads();
    terms_left -= DEPTH;
    left.load(terms_left), right.load(terms_left);
#pragma unroll
    for (int term = 0; term < DEPTH; ++term) {
      Pack<T, V> a[GROUPS], b[GROUPS];
#pragma unroll
      for (int group = 0; group < GROUPS; ++group) {
        a[group] = load(&slices[turn][0][term * ROW / V + group * SIDE + y]);
        b[group] = load(&slices[turn][1][term * ROW / V + group * SIDE + x]);
      }
#pragma unroll
      for (int i = 0; i < OWN; ++i) {
#pragma unroll
        for (int j = 0; j < OWN; ++j) sums[i][j] += a[i / V].part[i % V] * b[j / V].part[j % V];
      }
    }
  }

#pragma unroll
  for (int i = 0; i < OWN; ++i) {
    const u64 row = first_row + (i / V * SIDE + y) * V + i % V;
#pragma unroll
    for (int j = 0; j < OWN; ++j) {
      const u64 column = first_column + (j / V * SIDE + x) * V + j % V;
      T& out = job.out.at(row, column);
      if (row < job.rows && column < job.columns) out = job.adds_to_out ? out + sums[i][j] : sums[i][j];
    }
  }
}

#define MULTIPLY(T, blocks) KERNEL(BLOCK, blocks) multiply_##T(Job<T> job) { multiply(job); }
MULTIPLY(f32, 2) MULTIPLY(f64, 2) MULTIPLY(c32, 2) MULTIPLY(c64, 1)

// `Rows` in src/ops/linalg/matmul/stack.rs. Strides count bytes.
struct Rows {
  i64 left_term_stride, right_strides[2], out_column_stride;
  u64 first_block;
  u32 terms, columns;
  u64 has_vectors;  // the rows on the right and of the product are whole, aligned vectors
};

// For stacks of small matrices, which are bound by memory. A thread computes a vector of one row. The
// walk has the start of each row on the left, of its matrix on the right, and of its product.
template <class T>
DEVICE void multiply_rows(const Walk<3>& walk, const Rows& job) {
  constexpr int V = Shape<T>::V;
  u64 row = job.first_block * BLOCK + thread_in_grid(), at[3];
  const u32 first = job.columns <= V ? 0 : V * split_index(row, (job.columns + V - 1) / V);
  if (row >= walk.count) return;
  if (walk.count >> 32) walk.locate(row, at);
  else walk.locate(u32(row), at);
  at[1] += first * job.right_strides[1], at[2] += first * job.out_column_stride;
  Pack<T, V> sums{};
  const auto add_terms = [&](const auto& read_right) {
#pragma unroll 4
    for (u32 term = 0; term < job.terms; ++term, at[0] += job.left_term_stride, at[1] += job.right_strides[0]) {
      const Pack<T, V> right = read_right();
#pragma unroll
      for (int v = 0; v < V; ++v) sums.part[v] += *(const T*)at[0] * right.part[v];
    }
  };
  if (job.has_vectors) {
    add_terms([&] { return load((const Pack<T, V>*)at[1]); });
    return store((Pack<T, V>*)at[2], sums);
  }
  add_terms([&] {
    Pack<T, V> right;
#pragma unroll
    for (int v = 0; v < V; ++v) right.part[v] = first + v < job.columns ? *(const T*)(at[1] + v * job.right_strides[1]) : T(0);
    return right;
  });
#pragma unroll
  for (int v = 0; v < V; ++v)
    if (first + v < job.columns) *(T*)(at[2] + v * job.out_column_stride) = sums.part[v];
}

#define MULTIPLY_ROWS(T) KERNEL(BLOCK) multiply_rows_##T(Walk<3> walk, Rows job) { multiply_rows<T>(walk, job); }
MULTIPLY_ROWS(f32) MULTIPLY_ROWS(f64) MULTIPLY_ROWS(c32) MULTIPLY_ROWS(c64)
