// Rotation. A slanted row of reads would touch a cache line for every few pixels, and be bound by
// that. So a block copies the square of the source that holds its tile into shared memory, fill
// included, and interpolates from there.
#include "ops/image/sampler.cuh"

// The side of a tile and the threads of a block; `SIDE` and `THREADS` in src/ops/image/rotate/cuda.rs.
constexpr int SIDE = 32, THREADS = 128;

// The side of a square that holds a tile's source at any angle.
constexpr int SQUARE = 48;

// Words in a row of the square. An odd number spreads a column over all banks.
constexpr int PITCH = SQUARE + 1;

// Bits after the point of a position in the square.
constexpr int FRACTION = 23;

// `Job` in src/ops/image/rotate/job.rs. Target pixel (y, x) comes from (y0 + x sin + y cos, x0 + x cos - y sin).
template <class T>
struct Job {
  Image<const T> source;
  Image<T> target;
  f64 x0, y0, cos, sin;
  Sampler sampler;
};

// `Plan` in src/ops/image/rotate/cuda.rs.
struct Plan {
  f64 least_x, least_y;
  i32 step_x, step_y;
  u32 across;
  u16 source_is_packed, target_is_packed;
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
DEVICE void rotate(const Job<T>& job, const Plan& plan, u32 block) {
  using P = Pixel<T, CHANNELS>;
  constexpr int LOAD_COLUMNS = 16, LOAD_ROWS = THREADS / LOAD_COLUMNS, EACH = SIDE * SIDE / THREADS;
  constexpr int ACROSS = SQUARE / LOAD_COLUMNS, DOWN = SQUARE / LOAD_ROWS, BATCH = P::WORDS == 1 ? DOWN : 2;
  __shared__ Square<P> square;
  const Image<const T>& source = job.source;
  const P fill = bit_cast<P>(job.sampler.fill);

  const u32 tile_x = block % plan.across, tile_y = block / plan.across;
  const f64 x = f64(tile_x) * SIDE, y = f64(tile_y) * SIDE;
  const f64 from_x = job.x0 + x * job.cos - y * job.sin, from_y = job.y0 + x * job.sin + y * job.cos;
  const f64 square_x = floor(from_x + plan.least_x), square_y = floor(from_y + plan.least_y);
  const i64 left = square_x, top = square_y;
  const bool is_outside = left <= -SQUARE || top <= -SQUARE || left >= source.width || top >= source.height;
  const bool is_inside = left >= 2 && top >= 0 && left + SQUARE + 2 <= source.width && top + SQUARE <= source.height;

  if (is_inside && plan.source_is_packed) {
    const u32 column = threadIdx.x % LOAD_COLUMNS, row = threadIdx.x / LOAD_COLUMNS;
    const T* from = source.start + (top + row) * source.row_stride + (left + column) * CHANNELS;
    const u32 skew = u64(from) % 4;
    u32 to = row * PITCH + column;
#pragma unroll 1
    for (int done = 0; done < DOWN; done += BATCH) {
      P pixels[BATCH][ACROSS];
#pragma unroll
      for (int i = 0; i < BATCH; ++i, from += LOAD_ROWS * source.row_stride)
#pragma unroll
        for (int j = 0; j < ACROSS; ++j) pixels[i][j] = P::read(from, j * LOAD_COLUMNS, skew);
#pragma unroll
      for (int i = 0; i < BATCH; ++i, to += LOAD_ROWS * PITCH)
#pragma unroll
        for (int j = 0; j < ACROSS; ++j) square.put(to + j * LOAD_COLUMNS, pixels[i][j]);
    }
  } else if (!is_outside) {
#pragma unroll 1
    for (u32 at = threadIdx.x; at < SQUARE * SQUARE; at += THREADS) {
      const i64 column = left + at % SQUARE, row = top + at / SQUARE;
      const bool has = u64(column) < u64(source.width) && u64(row) < u64(source.height);
      square.put(at / SQUARE * PITCH + at % SQUARE,
                 has ? P::gather(source.column(column, 0) + row * source.row_stride, source.channel_stride) : fill);
    }
  }
  __syncthreads();

  const u32 lane = threadIdx.x % SIDE, first = threadIdx.x / SIDE * EACH;
  const i64 column = i64(tile_x) * SIDE + lane, row = i64(tile_y) * SIDE + first;
  const int rows = column < job.target.width ? min(i64(EACH), job.target.height - row) : 0;
  T* out = job.target.column(column, 0) + row * job.target.row_stride;
  u32 at_x = __double2int_rn((from_x - square_x + lane * job.cos - first * job.sin) * (1 << FRACTION));
  u32 at_y = __double2int_rn((from_y - square_y + lane * job.sin + first * job.cos) * (1 << FRACTION));
  const auto bilinear = [&](u32 at, bool by_alpha) {
    const P corners[4] = {square.get(at), square.get(at + 1), square.get(at + PITCH), square.get(at + PITCH + 1)};
    return blend_at(corners, at_x, at_y, by_alpha);
  };
  const auto index = [&] { return (at_y >> FRACTION) * PITCH + (at_x >> FRACTION); };
  const auto advance = [&] { at_x += plan.step_x, at_y += plan.step_y, out += job.target.row_stride; };

  const bool is_plain = !job.sampler.is_nearest && !job.sampler.weights_by_alpha && plan.target_is_packed;
  if (__all_sync(ALL_LANES, rows == EACH) && !is_outside && is_plain) {
    constexpr int UNROLLED = P::WORDS == 1 ? 4 : 1;
    if (sizeof(T) * CHANNELS == 3 && (u64(job.target.start) | job.target.row_stride) % 4 == 0) {
#pragma unroll UNROLLED
      for (int k = 0; k < EACH; ++k, advance()) bilinear(index(), false).write_as_words(out, lane);
    } else {
#pragma unroll UNROLLED
      for (int k = 0; k < EACH; ++k, advance()) bilinear(index(), false).write(out, 1, true);
    }
  } else {
#pragma unroll 1
    for (int k = 0; k < rows; ++k, advance()) {
      const Sampler& sampler = job.sampler;
      const P pixel = is_outside ? fill : sampler.is_nearest ? square.get(index()) : bilinear(index(), sampler.weights_by_alpha);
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
