// What the gradient's kernels share.
#pragma once
#include "block/extremes.cuh"
#include "layout/divisor.cuh"
#include "ops/image/image.cuh"

// The two pixels of a difference are this far apart.
constexpr int LAG = 2;

// How pixels become differences. `widen` gives word k of the pixels, in the layout of the output.
template <class T> struct Pixel;

template <> struct Pixel<u8> {
  using Out = i16;
  static DEVICE u32 widen(const u32* words, int k) { return __byte_perm(words[k / 2], 0, k % 2 ? 0x4342 : 0x4140); }
  // The set bit keeps the low difference from borrowing from the high one.
  static DEVICE u32 subtract(u32 a, u32 b) { return (a + 0x8000 - b) ^ 0x8000; }
};

template <> struct Pixel<u16> {
  using Out = i32;
  static DEVICE u32 widen(const u32* words, int k) { return k % 2 ? words[k / 2] >> 16 : words[k / 2] & 0xffff; }
  static DEVICE u32 subtract(u32 a, u32 b) { return a - b; }
};

template <> struct Pixel<i16> : Pixel<u16> {
  static DEVICE u32 widen(const u32* words, int k) { return k % 2 ? i32(words[k / 2]) >> 16 : i16(words[k / 2]); }
};

template <> struct Pixel<f64> {
  using Out = f64;
};

template <> struct Pixel<f32> {
  using Out = f32;
  static DEVICE u32 widen(const u32* words, int k) { return words[k]; }
  static DEVICE u32 subtract(u32 a, u32 b) { return __float_as_uint(__uint_as_float(a) - __uint_as_float(b)); }
};

// `Span` in src/ops/image/gradient/job.rs: the positions to compute along one axis.
struct Span {
  i64 first, count;
  i64 length;         // of the image
  i64 before, after;  // the pixels that stand for those beyond its ends, or -1 for the fill
  template <class I>
  DEVICE I source(I at) const { return at < 0 ? I(before) : at >= I(length) ? I(after) : at; }
};

// `UNWANTED` in the same file.
constexpr u32 UNWANTED = ~0u;

// `Job` in the same file.
template <class T>
struct Job {
  using Out = typename Pixel<T>::Out;
  Image<const T> image;
  Image<Out> dx, dy;
  Image<u64> ranges;
  Span y, x;
  u64 fill;  // such pixels, repeated
  u32 dx_range, dy_range;
  u32 is_centred, stores;

  // How far before a position the first pixel of its difference is.
  DEVICE int back() const { return LAG - is_centred; }

  DEVICE bool wants(bool is_dy) const { return (is_dy ? dy_range : dx_range) != UNWANTED; }

  // Where the range of a frame's Dx or Dy goes, or null.
  DEVICE u64* range(u64 frame, u32 channel, bool is_dy) const {
    return wants(is_dy) ? ranges.frame(frame).column(0, channel) + (is_dy ? dy_range : dx_range) : nullptr;
  }

  DEVICE T pixel(i64 row, i64 column) const {
    row = y.source(row), column = x.source(column);
    return (row | column) < 0 ? bit_cast<T>(fill) : __ldg(image.column(column, 0) + row * image.row_stride);
  }
};

// `FrameBlocks` in the same file, for a kernel in which each frame has blocks of its own.
struct FrameBlocks {
  Divisor per_frame, inner_frames;

  DEVICE u32 frame() const { return quotient(blockIdx.x, per_frame); }
  DEVICE u32 block() const { return blockIdx.x - frame() * u32(per_frame.value); }

  // The job of this block's frame. With no division, its pointers can stay in uniform registers.
  template <class T>
  DEVICE Job<T> own(Job<T> job) const {
    u32 outer = frame();
    const u32 inner = take_digit(outer, inner_frames);
    const auto advance = [&](auto& image) { image.start += outer * image.frame_strides[0] + inner * image.frame_strides[1]; };
    advance(job.image), advance(job.dx), advance(job.dy);
    return job;
  }

  template <class T>
  DEVICE void publish(const Extremes<typename Job<T>::Out> (&ranges)[2], const Job<T>& job) const {
    ::publish(ranges, [&](bool is_dy) { return job.range(frame(), 0, is_dy); });
  }
};

// COUNT pixels from any address. Load several runs before aligning the first, so that their
// loads are in flight together.
template <class T, int COUNT>
struct Run {
  static constexpr int WORDS = (COUNT * sizeof(T) + 3) / 4, SPARE = sizeof(T) < 4;
  u32 words[WORDS + SPARE];

  static DEVICE const u32* word_of(const T* pixels) { return (const u32*)(u64(pixels) & ~3ull); }

  // It reads a word more even where the pixels start with one.
  DEVICE void load(const T* pixels, int offset, bool present, u64 otherwise = 0) {
    load(word_of(pixels) + offset * int(sizeof(T)) / 4, true, present, otherwise);
  }

  DEVICE void load(const u32* aligned, bool has_spare, bool present, u64 otherwise) {
#pragma unroll
    for (int k = 0; k < WORDS + SPARE; ++k) {
      const bool loads = present && (k < WORDS || has_spare);
      words[k] = loads ? __ldg(aligned + k) : u32(otherwise >> (sizeof(T) == 8 ? k % 2 * 32 : 0));
    }
  }

  DEVICE void align(u32 shift) {
#pragma unroll
    for (int k = 0; k < SPARE * WORDS; ++k) words[k] = __funnelshift_r(words[k], words[k + 1], shift);
  }
};
