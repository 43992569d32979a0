// The sampler for one to three axes, every order and any channels. Bound by instructions, and for
// splines by the L1 cache. A thread takes one sample of several rows. Threads are numbered straight
// through the frames, so that small or thin ones leave no lane idle.
#include "ops/image/sampler/job.cuh"

// `Strips` in src/ops/image/sampler/cuda.rs. Neighbouring threads take `span` samples of `phases` rows.
// Each goes down by that many rows, `steps` times, which makes a band.
struct Strips {
  u64 span, spans, bands;
  u32 phases, steps;
};

// The samples along one axis that a place lies among. `beyond` is what the border's constant adds, in
// place of those that do not exist.
template <int TAPS, class Value, class Index>
struct Taps {
  Index offsets[TAPS];
  Value weights[TAPS], beyond;

  // The B-spline of an order is that of the order before, smeared over one more sample.
  DEVICE void weigh(u32 order, Value fraction) {
    Value scale = 1;
#pragma unroll
    for (int k = 0; k < TAPS; ++k) weights[k] = k == 0;
#pragma unroll
    for (int degree = 1; degree < TAPS; ++degree) {
      if (degree > 2 && order < degree) continue;
      weights[degree] = fraction * weights[degree - 1];
#pragma unroll
      for (int k = degree - 1; k > 0; --k) weights[k] = (fraction + (degree - k)) * weights[k - 1] + (k + 1 - fraction) * weights[k];
      weights[0] *= 1 - fraction;
      scale *= Value(1) / degree;
    }
#pragma unroll
    for (int k = 0; k < TAPS; ++k) weights[k] *= scale;
    beyond = -0.0f;
  }

  // Sets the weights and gives the first sample, which means nothing for a place beyond 2^51.
  DEVICE i64 locate(const Job<u8>& job, f64 place) {
    // Adding this leaves a number's floor in the low bits, which is faster than converting it.
    constexpr f64 ROUNDER = 0x1.8p52;
    const u32 order = TAPS <= 2 ? TAPS - 1 : job.order;
    if (order % 2 == 0) place += 0.5;
    const f64 whole = __dadd_rd(place, ROUNDER);
    weigh(order, place - (whole - ROUNDER));
    return bit_cast<u64>(whole) - bit_cast<u64>(f64(ROUNDER)) + (TAPS > 2 ? job.pad - order / 2 : 0);
  }

  // False if the result is the constant alone.
  DEVICE bool find(const Job<u8>& job, f64 place, Index length, Index stride) {
    const f64 last = length - 1;
    i64 first = locate(job, place);
    if (inside(first, max(length - (TAPS - 1), Index(0))) && (TAPS > 1 || (place >= 0 && place <= last))) {
#pragma unroll
      for (int k = 0; k < TAPS; ++k) offsets[k] = (Index(first) + k) * stride;
      return true;
    }
    if (!(place >= 0 && place <= last)) {
      if (job.edge == Edge::FILLED || !isfinite(place)) return false;
      if (job.edge == Edge::WRAPPED || fabs(place) > 0x1p50) {
        if (job.edge == Edge::WRAPPED) place = last == 0 ? 0 : fma(trunc(place / last) - (place < 0), -last, place);
        first = locate(job, fmin(fmax(place, -0x1p50), 0x1p50));
      }
    }
    if (job.rule == Rule::CONSTANT && (first + TAPS <= 0 || first >= length)) return false;
    if (job.rule == Rule::CONSTANT || job.rule == Rule::NEAREST || length == 1) {
      const Index near = min(max(first, i64(-TAPS)), i64(length));
      Value outside = 0;
#pragma unroll
      for (int k = 0; k < TAPS; ++k) {
        offsets[k] = fold(Rule::NEAREST, true, near + k, length) * stride;
        if (job.rule == Rule::CONSTANT && !inside(near + k, length)) outside += weights[k], weights[k] = 0;
      }
      if (outside != 0) beyond = outside * Value(job.constant);
      return true;
    }
    const bool is_near = first > -length && first + TAPS < 2 * length;
#pragma unroll 1
    for (int k = 0; k < TAPS; ++k) {
      // Shifting the offsets keeps them in registers, in a loop that is not unrolled.
#pragma unroll
      for (int later = 1; later < TAPS; ++later) offsets[later - 1] = offsets[later];
      offsets[TAPS - 1] = fold(job.rule, is_near, first + k, length) * stride;
    }
    return true;
  }

  // For an axis that the source does not have.
  DEVICE void hold() {
#pragma unroll
    for (int k = 0; k < TAPS; ++k) offsets[k] = 0, weights[k] = k == 0;
    beyond = -0.0f;
  }
};

// The weighted sum over the axes from AXIS on. `gain` is a factor on the constant. In a linear blend,
// a sample without weight is left out, since even so it would let a NaN in.
template <int AXIS, int AXES, int TAPS, class Value, class Index, class Read>
DEVICE Value blend(const Taps<TAPS, Value, Index> (&taps)[AXES], Wrapping<Index> from, Value gain, Read read) {
  if constexpr (AXIS == AXES) {
    return read(Index(from));
  } else {
    constexpr int UNROLLED = TAPS == 6 && AXES - AXIS == 3 ? 1 : TAPS;
    Value sum = taps[AXIS].beyond * gain;
#pragma unroll UNROLLED
    for (int k = 0; k < TAPS; ++k) {
      if (UNROLLED == 1 && taps[AXIS].weights[k] == 0) continue;
      const Value term = blend<AXIS + 1>(taps, from + taps[AXIS].offsets[k], gain, read);
      if (TAPS > 2 || taps[AXIS].weights[k] != 0) sum = fma(taps[AXIS].weights[k], term, sum);
    }
    return sum;
  }
}

// `first` is the first sample of this channel of this frame.
template <int AXES, int TAPS, class Value, class Index>
DEVICE Value value_at(const Job<u8>& job, const Taps<TAPS, Value, Index> (&taps)[AXES], const u8* first, Index channel) {
  const auto of_type = [&](auto zero) {
    using T = decltype(zero);
    const T* from = (const T*)first;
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
  if constexpr (TAPS > 2) return of_type(Value());
  else return with_type<sizeof(Value)>(job.source_type, of_type);
}

// As `next_index`, in the kernel's own type.
template <class Index>
DEVICE Index take(Index& index, Index length) {
  if (length == 1) return 0;
  const Index all = index;
  index = all < length ? 0 : Wrapping<Index>(all) / Wrapping<Index>(length);
  return all - index * length;
}

// The kernel's axes are the last AXES of the matrix's three. An `Index` holds the number of every
// thread, each side, and each offset within a frame of the source.
template <int AXES, int TAPS, class Value, class Index>
DEVICE void sample(const Job<u8>& job, const Strips& strips, u64 block) {
  constexpr int FIRST = 3 - AXES;
  const Image<const u8>& source = job.source;
  const Image<u8>& target = job.target;
  Index frame = block * BLOCK + threadIdx.x;
  Index x = take<Index>(frame, strips.span), y = take<Index>(frame, strips.phases);
  x += take<Index>(frame, strips.spans) * Index(strips.span);
  y += take<Index>(frame, strips.bands) * (strips.phases * strips.steps);
  const Index channel = take<Index>(x, target.channels);
  if (x >= Index(target.width) || y >= Index(target.height) || frame >= Index(target.frame_count())) return;

  // The depth of a volume is its inner axis of frames.
  Index outer = frame;
  const Index inner = take<Index>(outer, target.frames[1]);
  const auto offset_in = [&](const auto& image) {
    return outer * image.frame_strides[0] + inner * image.frame_strides[1] + y * image.row_stride + x * image.column_stride;
  };
  const bool has_depth = sizeof(Index) == 4 ? AXES == 3 : job.axes == 3;
  const i64 first = outer * source.frame_strides[0] + (has_depth ? 0 : inner * source.frame_strides[1]) + channel * source.channel_stride;
  const u8* const from = source.start + first * job.source_bytes;
  i64 to = offset_in(target) + channel * target.channel_stride;
  const i64 lengths[3] = {source.frames[1], source.height, source.width};
  const i64 strides[3] = {source.frame_strides[1], source.row_stride, source.column_stride};

  // A place is its base plus its slope times the row. Under maps, a base holds the bits of an address.
  const bool has_maps = job.mapping == Mapping::MAPS, is_divided = !has_depth && job.mapping == Mapping::PERSPECTIVE;
  f64 bases[3], slopes[3];
  if (has_maps) {
#pragma unroll
    for (int axis = FIRST; axis < 3; ++axis) bases[axis] = bit_cast<f64>(job.operands[axis].start + offset_in(job.operands[axis])), slopes[axis] = 1;
  } else {
    const Matrix matrix = job.matrix_of(frame);
    // Products are rounded on their own, so that a zoom breaks its ties as SciPy's does.
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const f64(&row)[4] = matrix.at[axis];
      bases[axis] = row[3] + __dmul_rn(row[2], x + job.half), slopes[axis] = row[1];
      if (has_depth) bases[axis] += __dmul_rn(row[0], inner + job.half);
    }
  }

  Taps<TAPS, Value, Index> taps[AXES];
  const auto is_absent = [&](int axis) { return axis == 0 ? !has_depth : axis == 1 && !has_depth && job.axes == 1; };
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) taps[axis].hold();
  // A bit for each axis whose taps must be found, and for each that gives the constant.
  u32 stale = 7, filled = 0, varying = is_divided ? 7 : 0;
#pragma unroll
  for (int axis = FIRST; axis < 3; ++axis) varying |= (slopes[axis] != 0) << axis, stale &= ~(is_absent(axis) << axis);
  f64 row = y + job.half;
  const f64 phases = strips.phases;
  int rows = min(Index(target.height) - y, Index(strips.steps * strips.phases));
#pragma unroll 1
  for (; rows > 0; rows -= strips.phases, row += phases, to += strips.phases * target.row_stride, stale &= varying) {
    f64 places[3];
    if (has_maps) {
#pragma unroll
      for (int axis = FIRST; axis < 3; ++axis) {
        if (is_absent(axis)) continue;
        const u8* at = bit_cast<const u8*>(bases[axis]);
        const i64 stride = strips.phases * job.operands[axis].row_stride;
        places[axis] = job.operand_at(at), bases[axis] = bit_cast<f64>(at + stride);
        prefetch(at + 2 * stride);
      }
    } else {
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) places[axis] = bases[axis] + __dmul_rn(slopes[axis], row);
      if (is_divided) places[1] /= places[0], places[2] /= places[0];
    }
#pragma unroll
    for (int axis = FIRST; axis < 3; ++axis) {
      if (!(stale >> axis & 1)) continue;
      filled &= ~(1 << axis);
      if (!taps[axis - FIRST].find(job, places[axis], lengths[axis], strides[axis])) filled |= 1 << axis;
    }

    if constexpr (TAPS == 1) {
      Index at = 0;
#pragma unroll
      for (int axis = 0; axis < AXES; ++axis) at += taps[axis].offsets[0];
      with_type(job.target_type, [&](auto zero) {
        using T = decltype(zero);
        ((T*)target.start)[to] = filled ? bit_cast<T>(job.fill) : __ldg((const T*)from + at);
      });
    } else {
      const Value value = filled ? Value(job.constant) : value_at(job, taps, from, channel);
      with_type<sizeof(Value)>(job.target_type, [&](auto zero) { ((decltype(zero)*)target.start)[to] = clamped_sample<decltype(zero)>(value); });
    }
  }
}

#define SAMPLE(AXES, TAPS, Value, Index, BLOCKS)                                                                  \
  KERNEL(BLOCK, BLOCKS) sample_##AXES##_##TAPS##_##Value##_##Index(Job<u8> job, Strips strips, u64 first_block) { \
    sample<AXES, TAPS, Value, Index>(job, strips, first_block + blockIdx.x);                                      \
  }

SAMPLE(2, 1, f32, i32, 5) SAMPLE(2, 2, f32, i32, 4) SAMPLE(2, 4, f32, i32, 4) SAMPLE(2, 6, f32, i32, 3)
SAMPLE(3, 1, f32, i32, 5) SAMPLE(3, 2, f32, i32, 4) SAMPLE(3, 4, f32, i32, 3) SAMPLE(3, 6, f32, i32, 2)
SAMPLE(2, 2, f64, i32, 3) SAMPLE(2, 4, f64, i32, 3) SAMPLE(2, 6, f64, i32, 2)
SAMPLE(3, 2, f64, i32, 3) SAMPLE(3, 4, f64, i32, 2) SAMPLE(3, 6, f64, i32, 2)

// These few serve every huge array.
SAMPLE(3, 1, f32, i64, 2) SAMPLE(3, 2, f64, i64, 2) SAMPLE(3, 6, f32, i64, 2) SAMPLE(3, 6, f64, i64, 1)
