// The median filter. Bound by comparisons, so both methods share work between neighbours.
#include "ops/image/network.cuh"
#include "ops/image/tile.cuh"

// Target rows of a block; `ROWS` in src/ops/image/median/cuda.rs.
constexpr int ROWS = 24;

constexpr int LARGEST = 31;

// Keys sort as their samples do, with every NaN last.
template <class T>
struct Order {
  static DEVICE u32 key(T sample) { return sample; }
  static DEVICE T sample(u32 key) { return key; }
};

// IEEE 754's total order starts with the negative NaNs. Subtracting their number wraps them to its end.
template <>
struct Order<f32> {
  static constexpr u32 NANS = 0x7fffff, SIGN = 0x80000000;
  static DEVICE u32 key(f32 sample) { return (__float_as_uint(sample) ^ (__float_as_int(sample) >> 31 | SIGN)) - NANS; }
  static DEVICE f32 sample(u32 key) { return __uint_as_float((key + NANS) ^ (~(i32(key + NANS) >> 31) | SIGN)); }
};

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
  const auto row = [&](int y) { return sort<Key, SIZE>(keys + y * TILE_PITCH, step); };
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

template <int SIZE>
DEVICE void by_network(const Window<u8, u8>& window, const Tiling& tiling, int bytes) {
  __shared__ u32 keys[ROWS + SIZE - 1][TILE_PITCH];
  const Tile<ROWS> tile(window.target, tiling);
  u8* out;
  with_sample(bytes, [&](auto zero) {
    using T = decltype(zero);
    const auto typed = bit_cast<Window<T, T>>(window);
    tile.load(keys, typed, ROWS + SIZE - 1, [](T sample) { return Order<T>::key(sample); });
    out = (u8*)tile.first_output(typed.target);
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
    auto outputs = tile.outputs(window.target);
    const u8* first = outputs.out;
#pragma unroll 1
    for (; outputs.left > 0; outputs.advance()) {
      const auto row = [&](int y) { return sort<u32, SIZE>(column + (outputs.row + y) * TILE_PITCH, step); };
      Run<u32, 2 * SIZE> pairs[SIZE / 2];
#pragma unroll
      for (int k = 0; k < SIZE / 2; ++k) pairs[k] = merge(row(2 * k), row(2 * k + 1));
      const u32 key = select<SIZE * SIZE / 2>(merge_all(pairs), row(SIZE - 1));
      with_sample(bytes, [&](auto zero) {
        using T = decltype(zero);
        ((T*)out)[outputs.out - first] = Order<T>::sample(key);
      });
    }
    return;
  }
  const auto walk = [&](int bytes) {
    walk_down<u32, SIZE, ROWS>(column, step, tile.rows, [&](int y, u32 upper, u32 lower) {
      with_sample(bytes, [&](auto zero) {
        using T = decltype(zero);
        *(T*)out = Order<T>::sample(upper);
        if (y + 1 < tile.rows) *(T*)(out + row_bytes) = Order<T>::sample(lower);
      });
      out += 2 * row_bytes;
    });
  };
  // The smallest network is short enough to notice a branch on the type.
  if (SIZE == 3 && bytes == 4) walk(4);
  else walk(bytes);
}

// Finds the median's bits from the top down, by counting the candidates whose next bit is clear.
// One word holds a bit of a whole row of the window, so the work grows with its side, not its area.
// A block takes ROWS x 32 pixels of one channel, and a warp one row of them at a time.
template <class T>
DEVICE void by_bits(const Window<T, T>& window, u32 across, int size) {
  constexpr int BITS = 8 * sizeof(T);
  const int warps = blockDim.x / WARP;
  __shared__ uint2 clear[BITS][ROWS + LARGEST + 1];
  const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, channels = window.source.channels;
  const u32 channel = blockIdx.x % channels, tile = blockIdx.x / channels;
  const i64 x = i64(tile % across) * WARP + lane, y = i64(tile / across) * ROWS;
  const int rows = min(i64(ROWS), window.target.height - y);

  const T *left = window.column(x, channel), *right = window.column(x + WARP, channel);
#pragma unroll 1
  for (int row = warp; row < rows + size - 1; row += warps) {
    const u32 low = ~Order<T>::key(window.sample(left, y + row)), high = ~Order<T>::key(window.sample(right, y + row));
#pragma unroll 4
    for (int bit = 0; bit < BITS; ++bit) {
      const uint2 word = {__ballot_sync(ALL_LANES, low >> bit & 1), __ballot_sync(ALL_LANES, high >> bit & 1)};
      if (lane == 0) clear[bit][row] = word;
    }
  }
  __syncthreads();

#pragma unroll 1
  for (int row = warp; row < rows; row += warps) {
    u32 candidates[LARGEST], chosen[LARGEST], key = 0, other_half = 0;
#pragma unroll
    for (int k = 0; k < LARGEST; ++k) candidates[k] = chosen[k] = (1u << size) - 1;
    int rank = size * size / 2;
#pragma unroll 1
    for (int bit = BITS - 1; bit >= 0; --bit) {
      int count = 0;
#pragma unroll
      for (int k = 0; k < LARGEST; ++k) {
        if (k >= 9 && k % 2 && k == size) break;
        const uint2 word = clear[bit][row + k];
        candidates[k] &= chosen[k] ^ other_half;
        chosen[k] = __funnelshift_r(word.x, word.y, lane) & candidates[k];
        count += __popc(chosen[k]);
      }
      const bool is_set = rank >= count;
      rank -= is_set ? count : 0, other_half = is_set ? ~0u : 0, key = 2 * key + is_set;
    }
    if (x < window.target.width)
      window.target.column(x, channel)[(y + row) * window.target.row_stride] = Order<T>::sample(key);
  }
}

#define BY_NETWORK(SIZE, BLOCKS)                                                             \
  KERNEL(BLOCK, BLOCKS) by_network_##SIZE(Window<u8, u8> window, Tiling tiling, int bytes) { \
    by_network<SIZE>(window, tiling, bytes);                                                 \
  }
#define BY_BITS(BYTES, T) \
  KERNEL(BLOCK) by_bits_##BYTES(Window<T, T> window, u32 across, int size) { by_bits(window, across, size); }

BY_NETWORK(3, 6)
BY_NETWORK(5, 4)
BY_NETWORK(7, 2)
BY_BITS(1, u8)
BY_BITS(2, u16)
BY_BITS(4, f32)
