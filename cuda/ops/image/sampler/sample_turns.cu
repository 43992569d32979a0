// The sampler for rotations. A slanted row of reads would touch a cache line for every few pixels, and
// be bound by that. So a block copies the square of the source that holds its tile into shared memory,
// fill included, and interpolates from there.
#include "ops/image/sampler/pixel.cuh"

// The side of a tile and the threads of a block; `TURN_SIDE` and `TURN_THREADS` in src/ops/image/sampler/cuda.rs.
constexpr int SIDE = 32, THREADS = 128;

// The side of a square that holds a tile's source at any angle.
constexpr int SQUARE = 48;

// Words in a row of the square. An odd number spreads a column over all banks.
constexpr int PITCH = SQUARE + 1;

// Bits after the point of a position in the square.
constexpr int FRACTION = 23;

// Keeps rounding from taking a position outside the square.
constexpr f64 MARGIN = 1.0 / 1024;

// Where a tile and its square lie. An `f32` would be too coarse for positions in the whole image.
template <class T>
struct Tile {
  // The offsets of the square's first pixel in the source, and of the tile's in the target.
  i64 from, to;
  // The position of the tile's first pixel in the square, and the turn.
  f64 x, y, cos, sin;
  // From one row of the tile to the next, in fixed point.
  i32 step_x, step_y;
  // The columns and rows of the square that the source has, and how many the tile has in the target.
  i32 first_column, first_row, columns, rows, width, height;
  bool is_outside, is_inside, is_nearest;

  static DEVICE Tile of(const Job<T>& job, const Plan& plan, u64 block) {
    const Image<const T>& source = job.source;
    const i64 x = next_index(block, plan.across) * SIDE, y = next_index(block, plan.down) * SIDE;
    const Matrix matrix = job.matrix_of(block);
    const f64 cos = matrix.at[1][1], sin = matrix.at[1][2], y0 = matrix.at[1][3], x0 = matrix.at[2][3];
    // A weight of zero would still let a neighbour's NaN in.
    const bool is_nearest = job.order == 0 || (sin * cos == 0 && x0 == floor(x0) && y0 == floor(y0));
    const f64 half = is_nearest ? 0.5 : 0;
    const f64 from_x = x0 + half + x * cos - y * sin, from_y = y0 + half + x * sin + y * cos;
    const auto corner = [](f64 from, f64 a, f64 b) { return floor(from + (SIDE - 1) * (fmin(a, 0.0) + fmin(b, 0.0)) - MARGIN); };
    const f64 square_x = corner(from_x, cos, -sin), square_y = corner(from_y, sin, cos);
    const i64 left = square_x, top = square_y;
    const auto within = [](i64 at, i64 side) { return i32(min(max(at, i64(0)), side)); };
    const i32 first_column = within(-left, SQUARE), first_row = within(-top, SQUARE);
    const i32 columns = within(source.width - left, SQUARE) - first_column, rows = within(source.height - top, SQUARE) - first_row;
    const bool is_outside = isnan(sin) || columns <= 0 || rows <= 0;
    return {source.frame_offset(block) + left * source.column_stride + top * source.row_stride,
            job.target.frame_offset(block) + x * job.target.column_stride + y * job.target.row_stride,
            from_x - square_x, from_y - square_y, cos, sin,
            __double2int_rn(-sin * (1 << FRACTION)), __double2int_rn(cos * (1 << FRACTION)),
            first_column, first_row, columns, rows, within(job.target.width - x, SIDE), within(job.target.height - y, SIDE),
            is_outside, !is_outside && left >= 2 && left + SQUARE + 2 <= source.width && rows == SQUARE, is_nearest};
  }
};

// Each word of the pixels has a plane of its own.
template <class P>
struct Square {
  u32 words[P::WORDS][SQUARE * PITCH];

  DEVICE void put(u32 at, const P& pixel) {
#pragma unroll
    for (int k = 0; k < P::WORDS; ++k) words[k][at] = pixel.word[k];
  }

  DEVICE P get(u32 at) const {
    P pixel;
#pragma unroll
    for (int k = 0; k < P::WORDS; ++k) pixel.word[k] = words[k][at];
    return pixel;
  }
};

#if __CUDA_ARCH__ >= 800
// `__dp2a_lo`, or `__dp2a_hi` if HIGH. NVRTC 11 declares those but does not define them.
template <bool HIGH>
DEVICE u32 dp2a(u32 weights, u32 bytes, u32 addend) {
  u32 sum;
  if (HIGH) asm volatile("dp2a.hi.u32.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(weights), "r"(bytes), "r"(addend));
  else asm volatile("dp2a.lo.u32.u32 %0, %1, %2, %3;" : "=r"(sum) : "r"(weights), "r"(bytes), "r"(addend));
  return sum;
}
#endif

// As `blend`, at a position in the square.
template <class T, int CHANNELS>
DEVICE Pixel<T, CHANNELS> blend_at(const Pixel<T, CHANNELS> (&corners)[4], u32 x, u32 y, bool by_alpha) {
#if __CUDA_ARCH__ >= 800
  // `dp2a` multiplies two bytes by two weights of 16 bits, so bytes need not be unpacked. The four
  // weights sum to 65535, and rounding the product up keeps each from going below zero. Before it is
  // rounded, a result is within 0.02 of the exact one.
  if (sizeof(T) == 1 && !by_alpha) {
    const u32 right = x >> (FRACTION - 16) & 0xffff, down = y >> (FRACTION - 16) & 0xffff;
    const u32 both = (right * down + 0xffff) >> 16;
    const u32 lower = both * 0xffff + down, upper = right * 0xffff + 0xffff - lower;
    u32 pairs[2];
#pragma unroll
    for (int pair = 0; 2 * pair < CHANNELS; ++pair) {
      const u32 selector = pair ? 0x7362 : 0x5140;
      const u32 above = __byte_perm(corners[0].word[0], corners[1].word[0], selector);
      const u32 below = __byte_perm(corners[2].word[0], corners[3].word[0], selector);
      const u32 even = dp2a<false>(upper, above, dp2a<false>(lower, below, 0x8080u));
      const u32 odd = dp2a<true>(upper, above, dp2a<true>(lower, below, 0x8080u));
      pairs[pair] = __byte_perm(even, 2 * pair + 1 < CHANNELS ? odd : 0, 0x7762);
    }
    return {CHANNELS > 2 ? __byte_perm(pairs[0], pairs[1], 0x5410) : pairs[0]};
  }
#endif
  const auto fraction = [](u32 position) { return __uint_as_float(position % (1 << FRACTION)) * 0x1p126f; };
  return blend(corners, fraction(x), fraction(y), by_alpha);
}

template <class T, int CHANNELS>
DEVICE void rotate(const Job<T>& job, const Plan& plan, u64 block) {
  using P = Pixel<T, CHANNELS>;
  constexpr int LOAD_COLUMNS = 16, LOAD_ROWS = THREADS / LOAD_COLUMNS, EACH = SIDE * SIDE / THREADS;
  constexpr int ACROSS = SQUARE / LOAD_COLUMNS, DOWN = SQUARE / LOAD_ROWS, BATCH = P::WORDS == 1 ? DOWN : 2;
  __shared__ Square<P> square;
  const Image<const T>& source = job.source;
  const P fill = bit_cast<P>(job.fill);

  __shared__ Tile<T> tile;
  if (threadIdx.x == 0) tile = Tile<T>::of(job, plan, block);
  __syncthreads();
  const bool is_outside = tile.is_outside;

  // `read` takes the start of this thread's part of a row of the square, that row, and a column from there.
  const u32 column = threadIdx.x % LOAD_COLUMNS, row = threadIdx.x / LOAD_COLUMNS;
  const T* const corner = source.start + tile.from + row * source.row_stride + column * source.column_stride;
  const auto copy = [&](auto read) {
    const T* from = corner;
    u32 to = row * PITCH + column;
#pragma unroll 1
    for (int done = 0; done < DOWN; done += BATCH) {
      P pixels[BATCH][ACROSS];
#pragma unroll
      for (int i = 0; i < BATCH; ++i, from += LOAD_ROWS * source.row_stride)
#pragma unroll
        for (int j = 0; j < ACROSS; ++j) pixels[i][j] = read(from, row + (done + i) * LOAD_ROWS, j * LOAD_COLUMNS);
#pragma unroll
      for (int i = 0; i < BATCH; ++i, to += LOAD_ROWS * PITCH)
#pragma unroll
        for (int j = 0; j < ACROSS; ++j) square.put(to + j * LOAD_COLUMNS, pixels[i][j]);
    }
  };
  const u32 first_row = tile.first_row, first_column = tile.first_column, rows_within = tile.rows, columns_within = tile.columns;
  const auto has = [&](u32 y, u32 x) { return y - first_row < rows_within && x - first_column < columns_within; };
  if (tile.is_inside && plan.source_is_packed) {
    const u32 skew = u64(corner) % 4;
    copy([&](const T* from, u32, int x) { return P::read(from, x, skew); });
  } else if (!is_outside && plan.source_is_packed) {
    // A pixel of three bytes is read as two words, which could reach beyond the row.
    copy([&](const T* from, u32 y, int x) {
      return !has(y, column + x) ? fill : CHANNELS % 2 ? P::gather(from + x * CHANNELS, 1) : P::read(from, x, 0);
    });
  } else if (!is_outside) {
#pragma unroll 1
    for (u32 at = threadIdx.x; at < SQUARE * SQUARE; at += THREADS) {
      const u32 y = at / SQUARE, x = at % SQUARE;
      const T* from = source.start + tile.from + y * source.row_stride + x * source.column_stride;
      square.put(y * PITCH + x, has(y, x) ? P::gather(from, source.channel_stride) : fill);
    }
  }
  __syncthreads();

  const int lane = threadIdx.x % SIDE, first = threadIdx.x / SIDE * EACH;
  const int rows = lane < tile.width ? min(EACH, tile.height - first) : 0;
  T* out = job.target.start + tile.to + lane * job.target.column_stride + first * job.target.row_stride;
  u32 at_x = __double2int_rn((tile.x + lane * tile.cos - first * tile.sin) * (1 << FRACTION));
  u32 at_y = __double2int_rn((tile.y + lane * tile.sin + first * tile.cos) * (1 << FRACTION));
  const i32 step_x = tile.step_x, step_y = tile.step_y;
  const bool is_nearest = tile.is_nearest;
  const auto bilinear = [&](u32 at, bool by_alpha) {
    const P corners[4] = {square.get(at), square.get(at + 1), square.get(at + PITCH), square.get(at + PITCH + 1)};
    return blend_at(corners, at_x, at_y, by_alpha);
  };
  const auto index = [&] { return (at_y >> FRACTION) * PITCH + (at_x >> FRACTION); };
  const auto advance = [&] { at_x += step_x, at_y += step_y, out += job.target.row_stride; };

  const bool is_plain = !is_nearest && !job.weights_by_alpha && plan.target_is_packed;
  if (__all_sync(ALL_LANES, rows == EACH) && !is_outside && is_plain) {
    constexpr int UNROLLED = P::WORDS == 1 ? 4 : 1;
    if (sizeof(T) * CHANNELS == 3 && (u64(job.target.start + tile.to) | job.target.row_stride) % 4 == 0) {
#pragma unroll UNROLLED
      for (int k = 0; k < EACH; ++k, advance()) bilinear(index(), false).write_as_words(out, lane);
    } else {
#pragma unroll UNROLLED
      for (int k = 0; k < EACH; ++k, advance()) bilinear(index(), false).write(out, 1, true);
    }
  } else {
#pragma unroll 1
    for (int k = 0; k < rows; ++k, advance()) {
      const P pixel = is_outside ? fill : is_nearest ? square.get(index()) : bilinear(index(), job.weights_by_alpha);
      pixel.write(out, job.target.channel_stride, plan.target_is_packed);
    }
  }
}

#define ROTATE(T, CHANNELS)                                         \
  KERNEL(THREADS, sizeof(T) * CHANNELS <= 4 ? 12 : 4)               \
  rotate_##CHANNELS##_##T(Job<T> job, Plan plan, u64 first_block) { \
    rotate<T, CHANNELS>(job, plan, first_block + blockIdx.x);       \
  }
#define KERNELS(T) ROTATE(T, 1) ROTATE(T, 2) ROTATE(T, 3) ROTATE(T, 4)

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
