// The median of a square of 3, 5 or 7. Bound by comparisons, so neighbouring windows share them.
#include "ops/image/rank/network.cuh"
#include "ops/image/tile.cuh"

// Target rows of a block; `ROWS` in src/ops/image/rank/cuda.rs.
constexpr int ROWS = 24;

// Bytes are unsigned here, which spares the fastest case an instruction for each load and store.
template <class T>
DEVICE Order order_of(const Pass& window) { return sizeof(T) == 1 ? Order{} : window.order; }

// The rows of a window but one, from its sorted pairs of rows.
template <class Key, int N, int PAIRS>
DEVICE Run<Key, N * PAIRS> merge_all(const Run<Key, N> (&pairs)[PAIRS]) {
  if constexpr (PAIRS == 1) return pairs[0];
  else if constexpr (PAIRS == 2) return merge(pairs[0], pairs[1]);
  else return merge(merge(pairs[0], pairs[1]), pairs[2]);
}

// Gives `take` the medians of the first `rows` windows below `keys`, two at a time. Those two share
// all rows but one each. Every row is sorted once, and every pair of rows merged once.
template <class Key, int SIZE, int MOST, class Take>
DEVICE void walk_down(const u32* keys, int step, int rows, Take take) {
  constexpr int PAIRS = SIZE / 2, MIDDLE = SIZE * SIZE / 2, UNROLLED = SIZE == 3 ? 4 : SIZE == 5 ? 2 : 1;
  const auto row = [&](int y) { return sort<Key, SIZE>([&](int x) { return keys[y * TILE_PITCH + x * step]; }); };
  Run<Key, SIZE> even[PAIRS + 1], odd;
  Run<Key, 2 * SIZE> pairs[PAIRS];
#pragma unroll
  for (int k = 0; k < PAIRS; ++k) {
    even[k] = row(2 * k);
    if (k > 0) pairs[k - 1] = merge(odd, even[k]);
    odd = row(2 * k + 1);
  }

#pragma unroll UNROLLED
  for (int y = 0; y < MOST; y += 2) {
    even[PAIRS] = row(y + SIZE - 1);
    pairs[PAIRS - 1] = merge(odd, even[PAIRS]);
    odd = row(y + SIZE);

    const auto common = merge_all(pairs);
    take(y, select<MIDDLE>(common, even[0]), select<MIDDLE>(common, odd));
    if (y + 2 >= rows) return;

#pragma unroll
    for (int k = 0; k < PAIRS; ++k) {
      even[k] = even[k + 1];
      if (k > 0) pairs[k - 1] = pairs[k];
    }
  }
}

// The window's strides count samples, of up to four bytes.
template <int SIZE>
DEVICE void median(const Pass& window, const Tiling& tiling, u64 block) {
  const int bytes = window.source_bytes;
  __shared__ u32 keys[ROWS + SIZE - 1][TILE_PITCH];
  const Tile<ROWS> tile(window.target, tiling, block);
  u8* out = window.target.start + (tile.first_output(window.target) - window.target.start) * bytes;
  with_sample(bytes, [&](auto zero) {
    using T = decltype(zero);
    const auto typed = bit_cast<Window<T, T>>(window);
    tile.load(keys, typed, ROWS + SIZE - 1, [&](T sample) { return order_of<T>(window).key(sample); });
  });
  const int step = window.source.channels;
  const i64 row_bytes = window.target.row_stride * bytes;
  u32* column = &keys[0][threadIdx.x];

#if __CUDA_ARCH__ >= 900
  // One instruction compares two keys of 16 bits, so the tile's lower half goes in the same words
  // as its upper half.
  if (bytes <= 2 && !tiling.is_flat) {
    constexpr int HALF = ROWS / 2;
    __syncwarp();
#pragma unroll
    for (int y = 0; y < HALF + SIZE - 1; ++y) column[y * TILE_PITCH] |= column[(y + HALF) * TILE_PITCH] << 16;
    __syncthreads();
    if (tile.rows == 0) return;
    return walk_down<TwoKeys, SIZE, HALF>(column, step, tile.rows, [&](int y, TwoKeys upper, TwoKeys lower) {
      with_sample<1, 2>(bytes, [&](auto zero) {
        using T = decltype(zero);
        const u32 flips = u32(order_of<T>(window).flip) * 0x10001;
        upper.bits ^= flips, lower.bits ^= flips;
        *(T*)out = upper.bits;
        if (y + 1 < tile.rows) *(T*)(out + row_bytes) = lower.bits;
        if (y + HALF < tile.rows) *(T*)(out + HALF * row_bytes) = upper.bits >> 16;
        if (y + HALF + 1 < tile.rows) *(T*)(out + (HALF + 1) * row_bytes) = lower.bits >> 16;
      });
      out += 2 * row_bytes;
    });
  }
#endif

  __syncthreads();
  if (tile.rows == 0) return;
  if (tiling.is_flat) {
    // Too few windows lie one below another to share their rows. As the samples are bytes here,
    // the outputs' distances from the first count samples.
    auto outputs = tile.outputs(window.target, out);
#pragma unroll 1
    for (; outputs.left > 0; outputs.advance()) {
      const auto row = [&](int y) { return sort<u32, SIZE>([&](int x) { return column[(outputs.row + y) * TILE_PITCH + x * step]; }); };
      Run<u32, 2 * SIZE> pairs[SIZE / 2];
#pragma unroll
      for (int k = 0; k < SIZE / 2; ++k) pairs[k] = merge(row(2 * k), row(2 * k + 1));
      const u32 key = select<SIZE * SIZE / 2>(merge_all(pairs), row(SIZE - 1));
      with_sample(bytes, [&](auto zero) {
        using T = decltype(zero);
        ((T*)out)[outputs.out - out] = order_of<T>(window).template sample<T>(key);
      });
    }
    return;
  }
  const auto walk = [&](int bytes) {
    walk_down<u32, SIZE, ROWS>(column, step, tile.rows, [&](int y, u32 upper, u32 lower) {
      with_sample(bytes, [&](auto zero) {
        using T = decltype(zero);
        *(T*)out = order_of<T>(window).template sample<T>(upper);
        if (y + 1 < tile.rows) *(T*)(out + row_bytes) = order_of<T>(window).template sample<T>(lower);
      });
      out += 2 * row_bytes;
    });
  };
  // The smallest network is short enough to notice a branch on the type.
  if (SIZE == 3 && bytes == 4) walk(4);
  else walk(bytes);
}

#define MEDIAN(SIZE, BLOCKS)                                                         \
  KERNEL(BLOCK, BLOCKS) median_##SIZE(Pass window, Tiling tiling, u64 first_block) { \
    median<SIZE>(window, tiling, first_block + blockIdx.x);                          \
  }

MEDIAN(3, 6)
MEDIAN(5, 4)
MEDIAN(7, 2)
