// Whole pixels in registers, and the values between them.
#pragma once
#include "ops/image/sampler/job.cuh"

// `Plan` in src/ops/image/sampler/cuda.rs: the tiles of a frame, and whether pixels can move as words.
struct Plan {
  u64 across, down;
  u32 source_is_packed, target_is_packed;
};

// An integer's bits, read as a float, are a subnormal: its value times 2^-149. With weights that
// sum to 2^126, adding one leaves the rounded result in the low bits. That needs no conversions,
// which are several times slower than multiplies.
template <class T, int CHANNELS>
struct Pixel {
  static constexpr int WORDS = (CHANNELS * sizeof(T) + 3) / 4, PER_WORD = 4 / sizeof(T);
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

// Floats are blended along one axis at a time. Four weights would not add up to 1 once they were
// rounded, so ones would not give 1, and the greatest numbers would overflow.
template <int CHANNELS>
DEVICE Pixel<f32, CHANNELS> blend(const Pixel<f32, CHANNELS> (&corners)[4], f32 right, f32 down, bool by_alpha) {
  // The fraction along the upper row, along the lower, and between the two.
  f32 fractions[3] = {right, right, down};
  Pixel<f32, CHANNELS> pixel;
#pragma unroll
  for (int channel = CHANNELS - 1; channel >= 0; --channel) {
    const auto level = [&](int corner) { return corners[corner].level(channel); };
    const f32 upper = between(level(0), level(1), fractions[0]), lower = between(level(2), level(3), fractions[1]);
    const f32 both = between(upper, lower, fractions[2]);
    pixel.set_level(channel, both);
    if (CHANNELS % 2 || channel + 1 < CHANNELS || !by_alpha || both == 0) continue;
    // For the colours, each fraction becomes the second side's share of the alpha.
    if (upper != 0) fractions[0] = right * level(1) / upper;
    if (lower != 0) fractions[1] = right * level(3) / lower;
    fractions[2] = down * lower / both;
  }
  return pixel;
}

// The corners go row by row. `right` and `down` are fractions of a pixel from the first.
template <class T, int CHANNELS>
DEVICE Pixel<T, CHANNELS> blend(const Pixel<T, CHANNELS> (&corners)[4], f32 right, f32 down, bool by_alpha) {
  constexpr f32 WHOLE = 0x1p126f;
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
