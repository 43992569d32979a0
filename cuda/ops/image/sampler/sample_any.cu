// The sampler for one to three axes, every order and any channels. Bound by instructions, and for
// splines by the L1 cache.
#include "ops/image/sampler/strips.cuh"
#include "ops/image/sampler/taps.cuh"

// The weighted sum over the axes from AXIS on, with `gain` as a factor on the constant.
template <int AXIS, int AXES, int TAPS, class Value, class Index, class Read>
DEVICE Value blend(const Taps<TAPS, Value, Index> (&taps)[AXES], Wrapping<Index> from, Value gain, Read read) {
  if constexpr (AXIS == AXES) {
    return read(Index(from));
  } else {
    constexpr int UNROLLED = TAPS == 6 && AXES - AXIS == 3 ? 1 : TAPS;
    return taps[AXIS].template sum<UNROLLED>(gain, [&](Index at) { return blend<AXIS + 1>(taps, from + at, gain, read); });
  }
}

// The values of N rows. `first` is the first sample of this channel of this frame.
template <int N, int AXES, int TAPS, class Value, class Index>
DEVICE void find_values(const Job<u8>& job, const Taps<TAPS, Value, Index> (&rows)[N][AXES], const u8* first, Index channel, Value (&values)[N]) {
  const auto value_at = [&](const auto& taps, auto* from) {
    if constexpr (TAPS == 2 && sizeof(Value) == 8) {
      if (job.weights_by_alpha && channel + 1 < job.source.channels) {
        const i64 to_alpha = (job.source.channels - 1 - channel) * job.source.channel_stride;
        const auto alpha = [&](Index at) { return __ldg(from + to_alpha + at) * ALPHA_SCALE; };
        const f64 weight = blend<0>(taps, 0, ALPHA_SCALE, alpha), gain = isfinite(job.constant) ? job.constant * ALPHA_SCALE : 1;
        if (weight != 0) return mean_of<f64>(blend<0>(taps, 0, gain, [&](Index at) { return __ldg(from + at) * alpha(at); }), weight);
      }
    }
    return blend<0>(taps, 0, Value(1), [&](Index at) -> Value { return __ldg(from + at); });
  };
  const auto of_type = [&](auto zero) {
#pragma unroll
    for (int k = 0; k < N; ++k) values[k] = value_at(rows[k], (const decltype(zero)*)first);
  };
  if constexpr (TAPS > 2) of_type(Value());
  else with_type<sizeof(Value)>(job.source_type, of_type);
}

// The kernel's axes are the last AXES of the matrix's three. An `Index` also holds each offset within a
// frame of the source. The loads of N rows are in flight together.
template <int AXES, int TAPS, int N, class Value, class Index>
DEVICE void sample(const Job<u8>& job, const Strips& strips, u64 block) {
  constexpr int FIRST = 3 - AXES;
  const Image<const u8>& source = job.source;
  const Image<u8>& target = job.target;
  const Strip<Index> strip(target, strips, block);
  if (strip.rows <= 0) return;
  const bool has_depth = sizeof(Index) == 4 ? AXES == 3 : job.axes == 3;
  const i64 first = strip.outer * source.frame_strides[0] + (has_depth ? 0 : strip.inner * source.frame_strides[1]) + strip.channel * source.channel_stride;
  const u8* const from = source.start + first * job.source_bytes;
  i64 to = strip.offset_in(target) + strip.channel * target.channel_stride;
  const i64 lengths[3] = {source.frames[1], source.height, source.width};
  const i64 strides[3] = {source.frame_strides[1], source.row_stride, source.column_stride};

  // A place is its base plus its slope times the row. Under maps, a base holds the bits of an address.
  const bool has_maps = job.mapping == Mapping::MAPS, is_divided = !has_depth && job.mapping == Mapping::PERSPECTIVE;
  f64 bases[3], slopes[3];
  if (has_maps) {
#pragma unroll
    for (int axis = FIRST; axis < 3; ++axis) bases[axis] = bit_cast<f64>(job.operands[axis].start + strip.offset_in(job.operands[axis])), slopes[axis] = 1;
  } else {
    const Matrix matrix = job.matrix_of(strip.frame);
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) bases[axis] = strip.base_of(matrix.at[axis], job.half, has_depth), slopes[axis] = matrix.at[axis][1];
  }

  const auto is_absent = [&](int axis) { return axis == 0 ? !has_depth : axis == 1 && !has_depth && job.axes == 1; };
  // A bit for each axis whose taps must be found, and four for each row, of the axes that give the constant.
  u32 stale = 7, varying = is_divided ? 7 : 0, filled = 0;
#pragma unroll
  for (int axis = FIRST; axis < 3; ++axis) varying |= (slopes[axis] != 0) << axis, stale &= ~(is_absent(axis) << axis);
  Taps<TAPS, Value, Index> taps[N][AXES];
#pragma unroll
  for (int k = 0; k < N * AXES; ++k) taps[k / AXES][k % AXES].hold();

  const int phases = strips.phases;
  int rows = strip.rows;
#pragma unroll 1
  for (f64 row = strip.y + job.half; rows > 0; rows -= N * phases, row += N * phases, to += N * phases * target.row_stride, stale &= varying) {
    f64 places[N][3];
    if (has_maps) {
#pragma unroll
      for (int axis = FIRST; axis < 3; ++axis) {
        if (is_absent(axis)) continue;
        const u8* at = bit_cast<const u8*>(bases[axis]);
        const i64 stride = phases * job.operands[axis].row_stride;
#pragma unroll
        for (int k = 0; k < N; ++k) places[k][axis] = job.operand_at(k * phases < rows ? at + k * stride : at), prefetch(at + (N + k) * stride);
        bases[axis] = bit_cast<f64>(at + N * stride);
      }
    } else {
#pragma unroll
      for (int k = 0; k < N; ++k) {
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) places[k][axis] = bases[axis] + __dmul_rn(slopes[axis], k ? row + k * phases : row);
        if (is_divided) places[k][1] /= places[k][0], places[k][2] /= places[k][0];
      }
    }
#pragma unroll
    for (int axis = FIRST; axis < 3; ++axis) {
      if (!(stale >> axis & 1)) continue;
      filled &= ~(0x11111111 << axis);
#pragma unroll
      for (int k = 0; k < N; ++k)
        if (!taps[k][axis - FIRST].find(job, places[k][axis], lengths[axis], strides[axis])) filled |= 1 << 4 * k + axis;
    }

    Value values[N];
    if constexpr (TAPS > 1) {
      if (N > 1 || !filled) find_values(job, taps, from, strip.channel, values);
    }
    with_type<TAPS == 1 ? 8 : sizeof(Value)>(job.target_type, [&](auto zero) {
      using T = decltype(zero);
      T samples[N];
#pragma unroll
      for (int k = 0; k < N; ++k) {
        const bool is_filled = filled >> 4 * k & 7;
        Index at = 0;
#pragma unroll
        for (int axis = 0; axis < AXES; ++axis) at += taps[k][axis].offsets[0];
        if constexpr (TAPS == 1) samples[k] = is_filled ? bit_cast<T>(job.fill) : __ldg((const T*)from + at);
        else samples[k] = clamped_sample<T>(is_filled ? Value(job.constant) : values[k]);
      }
#pragma unroll
      for (int k = 0; k < N; ++k)
        if (k * phases < rows) ((T*)target.start)[to + k * phases * target.row_stride] = samples[k];
    });
  }
}

#define SAMPLE(AXES, TAPS, Value, Index, N, BLOCKS)                                                               \
  KERNEL(BLOCK, BLOCKS) sample_##AXES##_##TAPS##_##Value##_##Index(Job<u8> job, Strips strips, u64 first_block) { \
    sample<AXES, TAPS, N, Value, Index>(job, strips, first_block + blockIdx.x);                                   \
  }

SAMPLE(2, 1, f32, i32, 4, 4) SAMPLE(2, 2, f32, i32, 2, 4) SAMPLE(2, 4, f32, i32, 1, 4) SAMPLE(2, 6, f32, i32, 1, 3)
SAMPLE(3, 1, f32, i32, 4, 3) SAMPLE(3, 2, f32, i32, 2, 3) SAMPLE(3, 4, f32, i32, 1, 3) SAMPLE(3, 6, f32, i32, 1, 2)
SAMPLE(2, 2, f64, i32, 1, 3) SAMPLE(2, 4, f64, i32, 1, 3) SAMPLE(2, 6, f64, i32, 1, 2)
SAMPLE(3, 2, f64, i32, 1, 2) SAMPLE(3, 4, f64, i32, 1, 2) SAMPLE(3, 6, f64, i32, 1, 2)

// These few serve every huge array.
SAMPLE(3, 1, f32, i64, 1, 2) SAMPLE(3, 2, f64, i64, 1, 2) SAMPLE(3, 6, f32, i64, 1, 2) SAMPLE(3, 6, f64, i64, 1, 1)
