// Rotation. A slanted row of reads would touch a cache line for every few pixels, and be bound by
// that. So a block copies the square of the source that holds its tile into shared memory, fill
// included, and interpolates from there.
#include "ops/image/image.cuh"
#include "pack.cuh"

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
  u32 fill[4];
  u32 is_nearest, weights_by_alpha;
};

// `Plan` in src/ops/image/rotate/cuda.rs.
struct Plan {
  f64 least_x, least_y;
  i32 step_x, step_y;
  u32 across;
  u16 source_is_packed, target_is_packed;
};

// An integer's bits, read as a float, are a subnormal: its value times 2^-149. With weights that
// sum to 2^126, adding one leaves the rounded result in the low bits. That needs no conversions,
// which are several times slower than multiplies.
template <class T, int CHANNELS>
struct Pixel {
  static constexpr int WORDS = (CHANNELS * sizeof(T) + 3) / 4, PER_WORD = 4 / sizeof(T);
  static constexpr f32 WHOLE_WEIGHT = sizeof(T) == 4 ? 1.0f : 0x1p126f;
  using Packed = Pack<T, CHANNELS>;
  u32 word[WORDS];

  DEVICE f32 level(int channel) const {
    const u32 selector = sizeof(T) == 1 ? 0x4440 + channel : channel % 2 ? 0x4432 : 0x4410;
    const u32 bits = word[channel / PER_WORD];
    return __uint_as_float(sizeof(T) == 4 || CHANNELS == 1 ? bits : __byte_perm(bits, 0, selector));
  }

  // Channels must be set in order.
  DEVICE void set(int channel, u32 bits) {
    const int place = channel % PER_WORD;
    const u32 selector = sizeof(T) == 2 ? 0x5410 : place == 1 ? 0x3240 : place == 2 ? 0x3410 : 0x4210;
    word[channel / PER_WORD] = place ? __byte_perm(word[channel / PER_WORD], bits, selector) : bits;
  }

  DEVICE void set_level(int channel, f32 level) { set(channel, __float_as_uint(sizeof(T) == 4 ? level : level + 1)); }

  static DEVICE Pixel gather(const T* first, i64 stride) {
    Pixel pixel;
#pragma unroll
    for (int channel = 0; channel < CHANNELS; ++channel)
      pixel.set(channel, __ldg((const Word<sizeof(T)>*)(first + channel * stride)));
    return pixel;
  }

  // The pixel `offset` on, a multiple of 4, in a packed row that has two more on either side.
  // `first` lies `skew` bytes into a word.
  static DEVICE Pixel read(const T* first, int offset, u32 skew) {
    if constexpr (sizeof(Packed) == 3) {
      const u32* words = (const u32*)(first - skew) + offset * 3 / 4;
      return {__funnelshift_r(__ldg(words), __ldg(words + 1), 8 * skew)};
    } else if constexpr (CHANNELS % 2) {
      return gather(first + offset * CHANNELS, 1);
    } else {
      return bit_cast<Pixel>(load((const Packed*)first + offset));
    }
  }

  // The lanes of a warp write adjacent pixels of three bytes as words, from an aligned start.
  DEVICE void write_as_words(T* first, u32 lane) const {
    const u32 next = __shfl_down_sync(ALL_LANES, word[0], 1), skipped = lane % 4;
    if (skipped < 3) *(u32*)(first + skipped) = __byte_perm(word[0], next, 0x654210 >> 4 * skipped);
  }

  DEVICE void write(T* first, i64 stride, bool is_packed) const {
    const Packed packed = bit_cast<Packed>(*this);
    if (is_packed) return store((Packed*)first, packed);
#pragma unroll
    for (int channel = 0; channel < CHANNELS; ++channel) first[channel * stride] = packed.part[channel];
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

template <class T, int CHANNELS>
DEVICE Pixel<T, CHANNELS> blend(const Pixel<T, CHANNELS> (&corners)[4], f32 right, f32 down, bool by_alpha) {
  constexpr f32 WHOLE = Pixel<T, CHANNELS>::WHOLE_WEIGHT;
  const f32 lower = down * WHOLE, upper = WHOLE - lower;
  f32 weights[4] = {upper - upper * right, upper * right, lower - lower * right, lower * right};
  const auto mix = [&](int channel) {
    f32 sum = weights[0] * corners[0].level(channel);
#pragma unroll
    for (int k = 1; k < 4; ++k) sum += weights[k] * corners[k].level(channel);
    return sum;
  };
  const f32 last = mix(CHANNELS - 1);
  if (CHANNELS % 2 == 0 && by_alpha && last != 0) {
#pragma unroll
    for (int k = 0; k < 4; ++k) weights[k] = __fdividef(weights[k] * corners[k].level(CHANNELS - 1), last) * WHOLE;
  }
  Pixel<T, CHANNELS> pixel;
#pragma unroll
  for (int channel = 0; channel < CHANNELS; ++channel) pixel.set_level(channel, channel + 1 < CHANNELS ? mix(channel) : last);
  return pixel;
}

template <class T, int CHANNELS>
DEVICE void rotate(const Job<T>& job, const Plan& plan) {
  using P = Pixel<T, CHANNELS>;
  constexpr int LOAD_COLUMNS = 16, LOAD_ROWS = THREADS / LOAD_COLUMNS, EACH = SIDE * SIDE / THREADS;
  constexpr int ACROSS = SQUARE / LOAD_COLUMNS, DOWN = SQUARE / LOAD_ROWS, BATCH = P::WORDS == 1 ? DOWN : 2;
  __shared__ Square<P> square;
  const Image<const T>& source = job.source;
  const P fill = bit_cast<P>(job.fill);

  const u32 tile_x = blockIdx.x % plan.across, tile_y = blockIdx.x / plan.across;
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
  const auto fraction = [](u32 position) { return __uint_as_float(position % (1 << FRACTION)) * 0x1p126f; };
  const auto bilinear = [&](u32 at, bool by_alpha) {
    const P corners[4] = {square.get(at), square.get(at + 1), square.get(at + PITCH), square.get(at + PITCH + 1)};
    return blend(corners, fraction(at_x), fraction(at_y), by_alpha);
  };
  const auto index = [&] { return (at_y >> FRACTION) * PITCH + (at_x >> FRACTION); };
  const auto advance = [&] { at_x += plan.step_x, at_y += plan.step_y, out += job.target.row_stride; };

  if (__all_sync(ALL_LANES, rows == EACH) && !is_outside && !job.is_nearest && !job.weights_by_alpha && plan.target_is_packed) {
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
      const P pixel = is_outside ? fill : job.is_nearest ? square.get(index()) : bilinear(index(), job.weights_by_alpha);
      pixel.write(out, job.target.channel_stride, plan.target_is_packed);
    }
  }
}

#define ROTATE(T, CHANNELS) \
  KERNEL(THREADS, sizeof(T) * CHANNELS <= 4 ? 12 : 4) rotate_##CHANNELS##_##T(Job<T> job, Plan plan) { rotate<T, CHANNELS>(job, plan); }
#define KERNELS(T) ROTATE(T, 1) ROTATE(T, 2) ROTATE(T, 3) ROTATE(T, 4)

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
