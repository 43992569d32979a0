// The sampler for the commonest warps and remaps, a whole pixel at a time. Bound by memory. A pixel's
// source may lie anywhere, so it is read through the cache. A warp takes 16 x 2 pixels, which meet
// fewer cache lines than a row does when the map is slanted, and each thread has the loads of several
// pixels in flight.
#include "ops/image/sampler/pixel.cuh"

// `TILE_WIDTH` and `TILE_HEIGHT` in src/ops/image/sampler/cuda.rs.
constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 128;

constexpr int ROWS_APART = BLOCK / TILE_WIDTH;

// The matrix of the block's frame, and where that starts in each array. Reading them again at each use
// leaves the registers to the pixels.
struct Frame {
  Matrix matrix;
  i64 source, target, maps[2];
};

__shared__ Frame shared_frame;

DEVICE const volatile Frame& frame() { return shared_frame; }

// A whole part that saturates, and a fraction that is NaN if the coordinate is.
template <class Whole>
struct Coordinate {
  Whole whole;
  f32 fraction;

  template <class Float>
  static DEVICE Coordinate of(Float value) {
    if constexpr (sizeof(Whole) == 8) {
      const Float whole = floor(value);
      return {Whole(fmin(fmax(whole, Float(-0x1p50)), Float(0x1p50))), f32(value - whole)};
    } else {
      const i32 whole = sizeof(Float) == 4 ? __float2int_rd(value) : __double2int_rd(value);
      return {whole, f32(value - whole)};
    }
  }

  DEVICE bool is_within(Whole last) const { return whole >= 0 && (whole < last || (whole == last && !needs_next())); }

  DEVICE void clamp(Whole last) {
    if (whole < 0 || whole >= last) whole = whole < 0 ? 0 : last, fraction = 0;
  }

  DEVICE void round() { whole += fraction >= 0.5f, fraction = 0; }

  // Where the next row or column has no weight it is not read, since even so it would let a NaN in.
  DEVICE bool needs_next() const { return fraction > 0; }
};

// The nearest pixel is chosen before a fraction is rounded, as on every other path.
template <class Whole, class T, class Float>
DEVICE Coordinate<Whole> coordinate_of(const Job<T>& job, Float value) {
  if (sizeof(Float) == 8 && job.order == 0) value = floor(value + Float(0.5));
  return Coordinate<Whole>::of(value);
}

// The source rows and columns of N pixels, ROWS_APART from each other.
template <class Whole, int N, class T>
DEVICE void locate(const Job<T>& job, i64 y, i64 x, Coordinate<Whole> (&at)[2][N]) {
  const auto look_up = [&](auto zero) {
    using Float = decltype(zero);
    Float values[2][N];
#pragma unroll
    for (int axis = 0; axis < 2; ++axis) {
      const Image<const u8>& map = job.operands[1 + axis];
      const u8* from = map.column(x, 0) + frame().maps[axis] + y * map.row_stride;
#pragma unroll
      for (int k = 0; k < N; ++k, from += ROWS_APART * map.row_stride) values[axis][k] = __ldg((const Float*)from);
      // The thread's next pixels would otherwise wait for memory twice in a row.
#pragma unroll
      for (int k = 0; k < N; ++k, from += ROWS_APART * map.row_stride) prefetch(from);
    }
#pragma unroll
    for (int k = 0; k < 2 * N; ++k) at[k / N][k % N] = coordinate_of<Whole>(job, values[k / N][k % N]);
  };
  if (job.mapping == Mapping::MAPS) return job.operand_type == DType::F32 ? look_up(f32()) : look_up(f64());
  f64 slopes[3], bases[3];
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const volatile f64* entries = frame().matrix.at[axis];
    if (axis || job.mapping == Mapping::PERSPECTIVE) slopes[axis] = entries[1], bases[axis] = entries[3] + __dmul_rn(entries[2], x);
  }
#pragma unroll
  for (int k = 0; k < N; ++k) {
    const auto product = [&](int axis) { return bases[axis] + __dmul_rn(slopes[axis], f64(y) + k * ROWS_APART); };
    f64 values[2] = {product(1), product(2)};
    if (job.mapping == Mapping::PERSPECTIVE) values[0] /= product(0), values[1] /= product(0);
    at[0][k] = coordinate_of<Whole>(job, values[0]), at[1][k] = coordinate_of<Whole>(job, values[1]);
  }
}

template <class P, class Whole>
DEVICE P value_at(const P (&corners)[4], Coordinate<Whole> row, Coordinate<Whole> column, bool by_alpha) {
  return row.needs_next() || column.needs_next() ? blend(corners, column.fraction, row.fraction, by_alpha) : corners[0];
}

template <class T, int CHANNELS>
DEVICE Pixel<T, CHANNELS> sample_anywhere(const Job<T>& job, i64 y, i64 x) {
  using P = Pixel<T, CHANNELS>;
  const Image<const T>& source = job.source;
  const P fill = bit_cast<P>(job.fill);
  Coordinate<i64> at[2][1];
  locate(job, y, x, at);
  Coordinate<i64> row = at[0][0], column = at[1][0];
  if (isnan(row.fraction + column.fraction)) return fill;
  if (job.edge == Edge::FILLED && !(row.is_within(source.height - 1) && column.is_within(source.width - 1))) return fill;
  if (job.order == 0) row.round(), column.round();
  const bool is_outside = row.whole < -1 || column.whole < -1 || row.whole >= source.height || column.whole >= source.width;
  if (job.rule == Rule::CONSTANT && is_outside) return fill;

  i64 rows[2], columns[2];
#pragma unroll
  for (int k = 0; k < 2; ++k) {
    rows[k] = resolve(job.rule, row.whole + (k && row.needs_next()), source.height);
    columns[k] = resolve(job.rule, column.whole + (k && column.needs_next()), source.width);
  }
  P corners[4];
  const i64 first = frame().source;
#pragma unroll
  for (int k = 0; k < 4; ++k) {
    const T* from = source.column(columns[k % 2], 0) + first + rows[k / 2] * source.row_stride;
    corners[k] = (rows[k / 2] | columns[k % 2]) < 0 ? fill : P::gather(from, source.channel_stride);
  }
  return value_at(corners, row, column, job.weights_by_alpha);
}

// Writes N pixels, unless they lie neither all within the source, once clamped, nor all in its constant.
// The source is packed, which here also means that the offsets in a frame fit 32 bits.
template <int N, class T, int CHANNELS>
DEVICE bool write_together(const Job<T>& job, const Plan& plan, i64 y, i64 x) {
  using P = Pixel<T, CHANNELS>;
  const u32 height = job.source.height, width = job.source.width;
  Coordinate<i32> at[2][N];
  locate(job, y, x, at);
  auto &rows = at[0], &columns = at[1];
  bool is_inside = true;
#pragma unroll
  for (int k = 0; k < N; ++k)
    is_inside &= u32(rows[k].whole) < height - 1 & u32(columns[k].whole) < width - 1 & !isnan(rows[k].fraction + columns[k].fraction);
  if (!is_inside && job.rule == Rule::NEAREST) {
    is_inside = true;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      is_inside &= fabs(rows[k].fraction) + fabs(columns[k].fraction) <= 2;
      rows[k].clamp(height - 1), columns[k].clamp(width - 1);
    }
  }

  P pixels[N];
  if (is_inside) {
    if (job.order == 0) {
#pragma unroll
      for (int k = 0; k < N; ++k) rows[k].round(), columns[k].round();
    }
    P corners[N][4];
    const T* const start = job.source.start + frame().source;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const i32 stride = job.source.row_stride, first = rows[k].whole * stride + columns[k].whole * CHANNELS;
      const i32 down = rows[k].needs_next() ? stride : 0, right = columns[k].needs_next() ? CHANNELS : 0;
#pragma unroll
      for (int corner = 0; corner < 4; ++corner) {
        const T* from = start + (first + corner / 2 * down + corner % 2 * right);
        corners[k][corner] = CHANNELS % 2 ? P::gather(from, 1) : P::read(from, 0, 0);
      }
    }
#pragma unroll
    for (int k = 0; k < N; ++k) pixels[k] = value_at(corners[k], rows[k], columns[k], job.weights_by_alpha);
  } else {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const bool has_constant = job.rule == Rule::CONSTANT || job.edge == Edge::FILLED;
      if (!has_constant || (u32(rows[k].whole) + 1 <= height && u32(columns[k].whole) + 1 <= width)) return false;
      pixels[k] = bit_cast<P>(job.fill);
    }
  }
  T* to = job.target.column(x, 0) + frame().target + y * job.target.row_stride;
#pragma unroll
  for (int k = 0; k < N; ++k, to += ROWS_APART * job.target.row_stride)
    pixels[k].write(to, job.target.channel_stride, plan.target_is_packed);
  return true;
}

template <class T, int CHANNELS>
DEVICE void warp(const Job<T>& job, const Plan& plan, u64 block) {
  constexpr int BATCH = CHANNELS == 1 ? 4 : Pixel<T, CHANNELS>::WORDS == 1 && CHANNELS != 3 ? 2 : 1;
  const u32 thread = threadIdx.x;
  const i64 x = next_index(block, plan.across) * TILE_WIDTH + thread % 16 + thread / WARP % 2 * 16;
  const i64 top = next_index(block, plan.down) * TILE_HEIGHT, end = min(top + TILE_HEIGHT, job.target.height);
  if (thread == 0) {
    shared_frame = {job.matrix_of(block), job.source.frame_offset(block), job.target.frame_offset(block),
                    {job.operands[1].frame_offset(block), job.operands[2].frame_offset(block)}};
  }
  __syncthreads();
  if (x >= job.target.width) return;
#pragma unroll 1
  for (i64 y = top + thread / 16 % 2 + thread / (2 * WARP) * 2; y < end; y += BATCH * ROWS_APART) {
    const bool is_whole = y + (BATCH - 1) * ROWS_APART < end;
    if (plan.source_is_packed && is_whole && write_together<BATCH, T, CHANNELS>(job, plan, y, x)) continue;
#pragma unroll 1
    for (i64 row = y; row < min(y + BATCH * ROWS_APART, end); row += ROWS_APART) {
      T* to = job.target.column(x, 0) + frame().target + row * job.target.row_stride;
      sample_anywhere<T, CHANNELS>(job, row, x).write(to, job.target.channel_stride, plan.target_is_packed);
    }
  }
}

#define WARP_KERNEL(T, CHANNELS)                                                   \
  KERNEL(BLOCK, 4) warp_##CHANNELS##_##T(Job<T> job, Plan plan, u64 first_block) { \
    warp<T, CHANNELS>(job, plan, first_block + blockIdx.x);                        \
  }
#define KERNELS(T) WARP_KERNEL(T, 1) WARP_KERNEL(T, 2) WARP_KERNEL(T, 3) WARP_KERNEL(T, 4)

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
