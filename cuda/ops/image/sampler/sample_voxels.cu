// The sampler for linear blends in a volume whose border needs no folding. Bound by the L1 cache. A
// place is clamped to the volume, so no lane branches, where the general kernel takes three times the
// instructions.
#include "ops/image/sampler/strips.cuh"

// Rows whose loads are in flight together.
constexpr int BATCH = 2;

// Where the next sample has no weight it is left out, since even so it would let a NaN in.
DEVICE f32 towards(f32 a, f32 b, f32 fraction) { return fraction > 0 ? between(a, b, fraction) : a; }

// `place_of` takes an axis, and a distance from the thread's first row.
template <class Float, class PlaceOf>
DEVICE void sample(const Job<u8>& job, const Strips& strips, const Strip<i32>& strip, PlaceOf place_of) {
  const Image<const u8>& source = job.source;
  const Float lasts[3] = {Float(source.frames[1] - 1), Float(source.height - 1), Float(source.width - 1)};
  const i32 strides[3] = {i32(source.frame_strides[1]), i32(source.row_stride), i32(source.column_stride)}, phases = strips.phases;
  const u8* const first = source.start + (strip.outer * source.frame_strides[0] + strip.channel * source.channel_stride) * job.source_bytes;
  with_type<4>(job.source_type, [&](auto zero) {
    using T = decltype(zero);
    T* to = (T*)job.target.start + strip.offset_in(job.target) + strip.channel * job.target.channel_stride;
#pragma unroll 1
    for (int done = 0; done < strip.rows; done += BATCH * phases) {
      Float places[BATCH][3];
#pragma unroll
      for (int k = 0; k < BATCH * 3; ++k) places[k / 3][k % 3] = place_of(k % 3, done + k / 3 * phases < strip.rows ? done + k / 3 * phases : done);
      f32 values[BATCH];
#pragma unroll
      for (int k = 0; k < BATCH; ++k) {
        u32 corner = 0, steps[3];
        f32 fractions[3];
        bool is_filled = false;
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
          const Float given = places[k][axis], place = fmin(fmax(given, Float(0)), lasts[axis]);
          is_filled |= job.edge == Edge::FILLED ? place != given : !isfinite(given);
          const i32 whole = place;
          fractions[axis] = place - whole, corner += whole * strides[axis], steps[axis] = fractions[axis] > 0 ? strides[axis] : 0;
        }
        const auto point = [&](u32 at) -> f32 { return __ldg((const T*)first + i32(at)); };
        const auto line = [&](u32 at) { return towards(point(at), point(at + steps[2]), fractions[2]); };
        const auto plane = [&](u32 at) { return towards(line(at), line(at + steps[1]), fractions[1]); };
        const f32 value = towards(plane(corner), plane(corner + steps[0]), fractions[0]);
        values[k] = is_filled ? bit_cast<T>(job.fill) : value;
      }
#pragma unroll
      for (int k = 0; k < BATCH; ++k, to += phases * job.target.row_stride)
        if (done + k * phases < strip.rows) *to = clamped_sample<T>(values[k]);
    }
  });
}

KERNEL(BLOCK, 4) voxels_by_matrix(Job<u8> job, Strips strips, u64 first_block) {
  const Strip<i32> strip(job.target, strips, first_block + blockIdx.x);
  if (strip.rows <= 0) return;
  const Matrix matrix = job.matrix_of(strip.frame);
  f64 bases[3];
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) bases[axis] = strip.base_of(matrix.at[axis], job.half, true);
  sample<f64>(job, strips, strip, [&](int axis, int down) { return bases[axis] + __dmul_rn(matrix.at[axis][1], strip.y + down + job.half); });
}

// The maps are `f32`, and the offsets within one of their bands fit 32 bits.
KERNEL(BLOCK, 4) voxels_by_maps(Job<u8> job, Strips strips, u64 first_block) {
  const Strip<i32> strip(job.target, strips, first_block + blockIdx.x);
  const u8* maps[3];
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) maps[axis] = job.operands[axis].start + strip.offset_in(job.operands[axis]);
  sample<f32>(job, strips, strip, [&](int axis, int down) {
    const i32 stride = job.operands[axis].row_stride;
    const u8* at = maps[axis] + down * stride;
    prefetch(at + i64(stride) * i32(BATCH * strips.phases));
    return __ldg((const f32*)at);
  });
}
