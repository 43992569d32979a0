// What the gradient's kernels share.
#pragma once
#include "block/extremes.cuh"
#include "pack.cuh"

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
  DEVICE i64 source(i64 at) const { return at < 0 ? before : at >= length ? after : at; }
};

// `Job` in src/ops/image/gradient/job.rs. Outputs that start at null are not stored.
template <class T>
struct Job {
  using Out = typename Pixel<T>::Out;
  Plane<const T> image;
  Plane<Out> dx, dy;
  Span y, x;
  u32 fill;  // a word of such pixels
  u32 is_centred;

  // How far before a position the first pixel of its difference is.
  DEVICE int back() const { return LAG - is_centred; }

  DEVICE T pixel(i64 row, i64 column) const {
    row = y.source(row), column = x.source(column);
    return (row | column) < 0 ? bit_cast<T>(fill) : __ldg(&image.at(row, column));
  }
};

// COUNT pixels from any address. Load several windows before aligning the first, so that their
// loads are in flight together.
template <class T, int COUNT>
struct Window {
  static constexpr int WORDS = (COUNT * sizeof(T) + 3) / 4, SPARE = sizeof(T) < 4;
  u32 words[WORDS + SPARE];

  DEVICE void load(const T* pixels, int offset, bool present, u32 otherwise = 0) {
    const u32* aligned = (const u32*)(u64(pixels) & ~3ull) + offset * int(sizeof(T)) / 4;
#pragma unroll
    for (int k = 0; k < WORDS + SPARE; ++k) words[k] = present ? __ldg(aligned + k) : otherwise;
  }

  DEVICE void align(u32 shift) {
#pragma unroll
    for (int k = 0; k < SPARE * WORDS; ++k) words[k] = __funnelshift_r(words[k], words[k + 1], shift);
  }
};
