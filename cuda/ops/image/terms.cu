// Folds a list of terms, each a sample at some place in the window: a weighted sum in up to three
// axes, or the least over any footprint. Bound by reads of shared memory, one for each term.
#include "ops/image/brick.cuh"

// These are also in src/ops/image/terms/cuda.rs.
constexpr int MOST_TERMS = 256, PER_THREAD = 8, CELL_BYTES = 37 * 1024;

// `Terms` in the same file.
struct Terms {
  // Where the weights are on the device, the values are instead their numbers there.
  const f64* filter;
  f64 values[MOST_TERMS];
  // From the start of the window.
  u16 cells[MOST_TERMS];
  // A term of level n stands for 2^n cells that lie `step` apart. The levels rise.
  u8 levels[MOST_TERMS];
  u32 count, step, is_added, padding;
};

template <class Number>
struct Sum {
  using Cell = Number;
  using Total = Number;
  static constexpr int NARROWEST = sizeof(Cell) == 8 ? 8 : 1, NARROWEST_TARGET = sizeof(Cell);
  static constexpr bool HAS_VALUES = true;
  static DEVICE Total identity() { return 0; }
  // Even a weight of zero would let a NaN or an infinity in.
  static DEVICE bool counts(Cell weight) { return weight != 0; }
  template <class T> static DEVICE Cell read(const Order& order, T sample) { return order.number<Cell>(sample); }
  static DEVICE Total with(const Order&, Total total, Cell cell, Cell weight) { return fma(weight, cell, total); }
  template <class T> static DEVICE T written(const Order&, Total total, const T* earlier) { return earlier ? total + *earlier : total; }
};

template <class Key>
struct Least {
  using Cell = Key;
  using Total = Key;
  static constexpr int NARROWEST = sizeof(Key) == 8 ? 8 : 1, NARROWEST_TARGET = NARROWEST;
  static constexpr bool HAS_VALUES = false;
  static DEVICE Total identity() { return ~Key(0); }
  static DEVICE bool counts(f64) { return true; }
  template <class T> static DEVICE Cell read(const Order& order, T sample) { return order.key(sample); }
  static DEVICE Total with(const Order&, Total total, Cell cell, Cell) { return min(total, cell); }

  template <class T>
  static DEVICE T written(const Order& order, Total total, const T* earlier) {
    return order.sample<T>(earlier ? min(total, order.key(*earlier)) : total);
  }
};

// The least of the samples plus their terms' values.
struct Raised : Least<u64> {
  using Cell = f64;
  static constexpr bool HAS_VALUES = true;
  static DEVICE Cell read(const Order&, f64 sample) { return sample; }
  static DEVICE Total with(const Order& order, Total total, Cell cell, Cell height) { return min(total, order.key(cell + height)); }
};

// Each cell becomes the least of itself and the one at this distance. A part of the cells reads
// only itself and later parts, so it can be written while those are read.
template <class Key>
DEVICE void merge_pairs(Key* cells, u32 count, u32 distance) {
#pragma unroll 1
  for (u32 part = 0; part + distance < count; part += PER_THREAD * BLOCK) {
    Key least[PER_THREAD];
#pragma unroll
    for (u32 k = 0, at = part + threadIdx.x; k < PER_THREAD; ++k, at += BLOCK)
      if (at + distance < count) least[k] = min(cells[at], cells[at + distance]);
    __syncthreads();
#pragma unroll
    for (u32 k = 0, at = part + threadIdx.x; k < PER_THREAD; ++k, at += BLOCK)
      if (at + distance < count) cells[at] = least[k];
  }
  __syncthreads();
}

template <class Op>
DEVICE void fold_terms(const Pass& pass, const Bricks& bricks, const Terms& terms, u64 block) {
  using Cell = typename Op::Cell;
  __shared__ Cell cells[CELL_BYTES / sizeof(Cell)], values[Op::HAS_VALUES ? MOST_TERMS : 1];
  __shared__ BrickTables tables;
  if (Op::HAS_VALUES && threadIdx.x < terms.count) {
    const f64 value = terms.values[threadIdx.x];
    values[threadIdx.x] = terms.filter ? terms.filter[u32(value)] : value;
  }
  const Brick brick(pass, bricks, tables, block);
  brick.load<Op::NARROWEST, sizeof(Cell)>(cells, [&](auto sample) { return Op::read(pass.order, sample); });

  const Cell* windows[PER_THREAD];
  typename Op::Total totals[PER_THREAD];
#pragma unroll
  for (u32 k = 0, output = threadIdx.x; k < PER_THREAD; ++k, output += BLOCK)
    windows[k] = cells + brick.first_cell(min(output, bricks.outputs - 1)), totals[k] = Op::identity();

#pragma unroll 2
  for (u32 term = 0, level = 0; term < terms.count; ++term) {
    if constexpr (!Op::HAS_VALUES) {
      for (; level < terms.levels[term]; ++level) merge_pairs(cells, bricks.rows * bricks.pitch, terms.step << level);
    }
    const Cell value = Op::HAS_VALUES ? values[term] : 0;
    if (!Op::counts(value)) continue;
#pragma unroll
    for (int k = 0; k < PER_THREAD; ++k) totals[k] = Op::with(pass.order, totals[k], windows[k][terms.cells[term]], value);
  }

  __syncthreads();
  auto* results = (typename Op::Total*)cells;
#pragma unroll
  for (int k = 0; k < PER_THREAD; ++k) results[k * BLOCK + threadIdx.x] = totals[k];
  brick.store<Op::NARROWEST_TARGET, sizeof(Cell)>(results, bricks.output_columns.value, [&](auto, auto* to, auto total) {
    *to = Op::written(pass.order, total, terms.is_added ? to : nullptr);
  });
}

#define TERMS(name, Op)                                                           \
  KERNEL(BLOCK, 4) name(Pass pass, Bricks bricks, Terms terms, u64 first_block) { \
    fold_terms<Op>(pass, bricks, terms, first_block + blockIdx.x);                \
  }

TERMS(sum_4, Sum<f32>)
TERMS(sum_8, Sum<f64>)
TERMS(least_4, Least<u32>)
TERMS(least_8, Least<u64>)
TERMS(raised_8, Raised)
