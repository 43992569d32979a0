// One line of a pass that has a single window, read straight from memory.
#pragma once
#include "ops/image/filter/pass.cuh"

// Which line a thread works on, and which of its parts. Neighbouring parts go along the densest axis.
struct Part {
  i64 at[AXES], number;
  bool exists;

  // The lines lie along the axis `place`, and have that many parts each.
  DEVICE Part(const Pass& pass, u32 place, u64 parts, u64 index) {
#pragma unroll
    for (int axis = 0; axis < AXES; ++axis) {
      const bool is_along = (axis == ACROSS || axis == DOWN) && axis == place;
      const i64 digit = next_index(index, is_along ? parts : length_of(pass.target, axis));
      at[axis] = is_along ? 0 : digit;
      if (is_along) number = digit;
    }
    exists = index == 0;
  }

  template <class T>
  DEVICE T* line_in(const Image<T>& image) const {
    T* start = image.start;
#pragma unroll
    for (int axis = 0; axis < AXES; ++axis) start += at[axis] * stride_of(image, axis);
    return start;
  }
};

DEVICE Extent extent_along(const Pass& pass, u32 place) { return place == ACROSS ? pass.axis(ACROSS) : pass.axis(DOWN); }

// Its samples have at least NARROWEST bytes.
template <class Op, class Cell, int NARROWEST = NARROWEST_FOR<Cell>>
struct Line {
  static constexpr bool IS_CHEAP = false;
  const Pass& pass;
  const Numbers<Cell>& numbers;
  const u8* start;
  // The place in the line from which `read` counts.
  i64 origin, length, stride;

  // They come in runs of RUN, whose starts are PITCH apart. All are asked for before any is used.
  template <int N, int RUN = N, int PITCH = N>
  DEVICE void read(Cell* into, int first) const {
    const auto distance = [](int k) { return k / RUN * PITCH + k % RUN; };
    const auto read_with = [&](auto sample_at) {
      with_sample<NARROWEST, sizeof(Cell)>(pass.source_bytes, [&](auto zero) {
        decltype(zero) samples[N];
#pragma unroll
        for (int k = 0; k < N; ++k) samples[k] = sample_at(zero, k);
#pragma unroll
        for (int k = 0; k < N; ++k) into[k] = Op::read(samples[k], pass, numbers);
      });
    };
    const i64 place = origin + first;
    // Beyond an end too, the samples mostly run forwards or backwards, or are all one.
    const int reach = distance(N - 1);
    i64 at = place, step = stride;
    bool is_even = place >= 0 && place + reach < length;
    if (!is_even && pass.rule != Rule::CONSTANT) {
      at = resolve(pass.rule, place, length);
      const i64 rise = resolve(pass.rule, place + reach, length) - at;
      is_even = rise == reach || (pass.rule == Rule::NEAREST ? rise == 0 : pass.rule != Rule::WRAP && rise == -reach);
      step = rise > 0 ? stride : rise < 0 ? -stride : 0;
    }
    if (is_even) {
      const u8* from = start + at * stride;
      return read_with([&](auto zero, int k) {
        if (k > 0) from += (distance(k) - distance(k - 1)) * step;
        return __ldg((const decltype(zero)*)from);
      });
    }
    const u8* from[N];
#pragma unroll
    for (int k = 0; k < N; ++k) {
      at = resolve(pass.rule, place + distance(k), length);
      from[k] = at < 0 ? nullptr : start + at * stride;
    }
    read_with([&](auto zero, int k) { return from[k] ? __ldg((const decltype(zero)*)from[k]) : pass.constant<decltype(zero)>(); });
  }
};
