// The job of a kernel in which each output comes from a window of the input.
#pragma once
#include "numbers.cuh"
#include "ops/image/image.cuh"

// The axes of a stack, the densest first. DEEP and OUTER are its two axes of frames.
constexpr int CHANNELS = 0, ACROSS = 1, DOWN = 2, DEEP = 3, OUTER = 4, AXES = 5;

template <class T>
DEVICE i64 length_of(const Image<T>& image, int axis) {
  return axis == CHANNELS ? image.channels : axis == ACROSS ? image.width : axis == DOWN ? image.height : image.frames[axis == DEEP];
}

template <class T>
DEVICE i64 stride_of(const Image<T>& image, int axis) {
  return axis == CHANNELS ? image.channel_stride
         : axis == ACROSS ? image.column_stride
         : axis == DOWN   ? image.row_stride
                          : image.frame_strides[axis == DEEP];
}

// How the bits of a sample are read; `Order` in src/ops/image/order.rs. Kernels know only a sample's
// width, and this has the rest of its type.
struct Order {
  u64 flip, magnitude, rotation;

  template <class T> using Key = If<sizeof(T) == 8, u64, u32>;

  template <class Bits>
  DEVICE Bits flipped_if_negative(Bits bits) const {
    return bits ^ (Bits(If<sizeof(Bits) == 8, i64, i32>(bits) >> (8 * sizeof(Bits) - 1)) & Bits(magnitude));
  }

  // A number that sorts as the sample does.
  template <class T>
  DEVICE Key<T> key(T sample) const {
    if constexpr (sizeof(T) < 4) return sample ^ u32(flip);
    else return (flipped_if_negative(bit_cast<Key<T>>(sample)) ^ Key<T>(flip)) + Key<T>(rotation);
  }

  template <class T>
  DEVICE T sample(Key<T> key) const {
    if constexpr (sizeof(T) < 4) return key ^ u32(flip);
    else return bit_cast<T>(flipped_if_negative((key - Key<T>(rotation)) ^ Key<T>(flip)));
  }

  // The value of a float or of a short integer. Put into the mantissa of 2^23, an integer needs no
  // conversion, which has an eighth of the rate of an addition.
  template <class Cell, class T>
  DEVICE Cell number(T sample) const {
    const u32 zero = 0x4b000000 | u32(flip);
    if constexpr (sizeof(T) < 4) return __uint_as_float(sample ^ zero) - __uint_as_float(zero);
    else return sample;
  }
};

// One axis of a window's job. The window of output i starts at source sample i + offset.
struct Extent {
  i64 source_stride, target_stride;
  i64 source_length, length;
  i64 offset, size;
};

// `Window` in src/ops/image/window.rs.
template <class T, class Out>
struct Window {
  Image<const T> source;
  Image<Out> target;
  i64 offsets[AXES], sizes[AXES];
  Order order;
  Rule rule;
  u32 source_bytes, target_bytes, target_sign;
  u64 constant_bits;

  template <class Sample = T>
  DEVICE Sample constant() const { return bit_cast<Sample>(constant_bits); }

  DEVICE Extent axis(int at) const {
    return {stride_of(source, at), stride_of(target, at), length_of(source, at), length_of(target, at), offsets[at], sizes[at]};
  }

  // The sample of the target's type that is nearest to a sum.
  template <class Sample, class Cell>
  DEVICE Sample nearest(Cell sum) const {
    if constexpr (sizeof(Sample) >= 4) return sum;
    else return min(max(sizeof(Cell) == 4 ? __float2int_rn(sum) : __double2int_rn(sum), -i32(target_sign)), i32(Sample(-1) - target_sign));
  }
};

// For kernels that learn the width of a sample as they run. Its strides count bytes.
using Pass = Window<u8, u8>;
