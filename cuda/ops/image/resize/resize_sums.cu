// One pass of a resize that shrinks so much that its target has too few pixels to occupy a card. Bound by
// memory. It resamples down the columns, and cuts each window into parts, which a later pass adds up. The
// weights are found as they are needed, so each sum goes with the sum of its weights until the last pass.
// All strides count bytes.
#include "ops/image/image.cuh"
#include "ops/image/resize/scale.cuh"
#include "ops/image/samples.cuh"

// The samples of a row that a thread takes, for which it finds each weight once; `SAMPLES` in
// src/ops/image/resize/sums.rs.
constexpr int SAMPLES = 8;

// `Pass` in the same file, which explains it.
struct Pass {
  Image<const u8> source;
  Image<u8> target;
  Scale scale;
  u64 groups, parts;
  DType type;
  u32 lanes, is_first, is_last, weights_by_alpha, padding;
};

KERNEL(BLOCK, 2) resize_sums(Pass pass, u64 first_block) {
  const Image<const u8>& source = pass.source;
  const Image<u8>& target = pass.target;
  u64 frame = (first_block + blockIdx.x) * BLOCK + threadIdx.x;
  const u32 lane = next_index(frame, pass.lanes);
  const u64 group = next_index(frame, pass.groups), part = next_index(frame, pass.parts), y = next_index(frame, pass.scale.length);
  const u64 samples = frame < target.frame_count() ? target.width * target.channels : 0;

  // Beyond the last sample it reads that one again.
  const auto offset_of = [&](const auto& image, int k) {
    u64 x = min(group + k * pass.groups, samples - 1);
    const u64 channel = next_index(x, image.channels);
    return x * image.column_stride + channel * image.channel_stride;
  };
  // With alpha, `groups` is a multiple of the channels, so that a thread keeps to one.
  const u32 later_channels = pass.weights_by_alpha ? source.channels - 1 - group % u32(source.channels) : 0;
  i64 offsets[SAMPLES];
  f64 sums[SAMPLES], weights[SAMPLES];
#pragma unroll
  for (int k = 0; k < SAMPLES; ++k) offsets[k] = offset_of(source, k), sums[k] = -0.0, weights[k] = 0;

  const Footprint footprint = Footprint::of(pass.scale, y);
  const u8* const top = source.frame(frame).start;
#pragma unroll 1
  for (i64 row = footprint.start + part * pass.lanes + lane; samples && row < footprint.end; row += pass.parts * pass.lanes) {
    // Scaled so that no sum of finite samples overflows.
    const f64 weight = footprint.weight(pass.scale, row) * (0.25 * pass.scale.reciprocal);
    if (weight == 0) continue;
    const u8* from = top + row * source.row_stride;
    Pack<f64, 2> terms[SAMPLES];
    if (pass.is_first) {
      with_type(pass.type, [&](auto zero) {
        using T = decltype(zero);
#pragma unroll
        for (int k = 0; k < SAMPLES; ++k) terms[k] = {f64(__ldg((const T*)(from + offsets[k]))), 1};
        if (!later_channels) return;
#pragma unroll
        for (int k = 0; k < SAMPLES; ++k) {
          const bool exists = group + k * pass.groups < samples;
          const f64 alpha = exists ? __ldg((const T*)(from + offsets[k] + later_channels * source.channel_stride)) * ALPHA_SCALE : 0;
          terms[k] = {terms[k].part[0] * alpha, alpha};
        }
      });
    } else {
#pragma unroll
      for (int k = 0; k < SAMPLES; ++k) terms[k] = load((const Pack<f64, 2>*)(from + offsets[k]));
    }
#pragma unroll
    for (int k = 0; k < SAMPLES; ++k) sums[k] = fma(weight, terms[k].part[0], sums[k]), weights[k] = fma(weight, terms[k].part[1], weights[k]);
  }

#pragma unroll 1
  for (u32 apart = 1; apart < pass.lanes; apart *= 2) {
#pragma unroll
    for (int k = 0; k < SAMPLES; ++k) sums[k] += __shfl_xor_sync(ALL_LANES, sums[k], apart), weights[k] += __shfl_xor_sync(ALL_LANES, weights[k], apart);
  }
  u8* const line = target.frame(frame).start + (y * pass.parts + part) * target.row_stride;
#pragma unroll
  for (int k = 0; k < SAMPLES; ++k) {
    if (lane || group + k * pass.groups >= samples) return;
    u8* to = line + offset_of(target, k);
    if (!pass.is_last) {
      store((Pack<f64, 2>*)to, {sums[k], weights[k]});
      continue;
    }
    const f64 mean = weights[k] == 0 ? 0 : mean_of<f64>(sums[k], weights[k]);
    with_type(pass.type, [&](auto zero) {
      using T = decltype(zero);
      *(T*)to = clamped_sample<T>(mean_of<T>(mean, 1.0));
    });
  }
}
