// Formulas of an element's row-major index: ramps and random numbers; src/compute/random.rs.
//
// They take whole packs, because one counter of the generator gives several neighbouring floats.
#pragma once
#include "compute/philox.cuh"
#include "numbers.cuh"

// Two words: a seed and the number of a draw, or a first value and a step.
using pair = Pack<u64, 2>;

namespace formula {

// The Box-Muller transform of two uniforms, in place.
DEVICE void make_normal(f64& a, f64& b) {
  const f64 radius = ::sqrt(-2 * log(1 - a));
  sincospi(2 * b, &b, &a);
  a *= radius, b *= radius;
}

// The card's approximate instructions keep these within 4e-6. Its logarithm has an absolute error near 1,
// which the root would magnify, so a series stands in there. Its sines are best within half a turn of 0.
DEVICE void make_normal(f32& a, f32& b) {
  f32 radius;
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(radius) : "f"(1 - a));
  radius = a < 0x1p-5f ? a * fma(a, fma(a, fma(a, 0.5f, 2 / 3.0f), 1.0f), 2.0f) : radius * -1.38629436f;
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(radius));
  const f32 opposite = (b - 0.5f) * 6.28318531f;
  a = -radius * __cosf(opposite), b = -radius * __sinf(opposite);
}

// The floats of one counter.
template <class T, bool NORMAL, int V = VECTOR / sizeof(T)>
DEVICE Pack<T, V> floats_of(u64 counter, pair key) {
  const pair bits = philox(key.part[0], key.part[1], counter);
  Pack<T, V> values;
#pragma unroll
  for (int v = 0; v < V; ++v) {
    if constexpr (V == 4) values.part[v] = T(u32(bits.part[v / 2] >> v % 2 * 32) >> 8) * 0x1p-24f;
    else values.part[v] = T(bits.part[v] >> 11) * 0x1p-53;
  }
#pragma unroll
  for (int v = 0; v < V && NORMAL; v += 2) make_normal(values.part[v], values.part[v + 1]);
  return values;
}

template <class T, bool NORMAL, int SHARING = VECTOR / sizeof(T)>
__device__ __noinline__ T float_at(u64 index, u64 seed, u64 draw) {
  const Pack<T, SHARING> values = floats_of<T, NORMAL>(index / SHARING, {seed, draw});
  T value = values.part[0];
#pragma unroll
  for (int v = 1; v < SHARING; ++v) value = index % SHARING == v ? values.part[v] : value;
  return value;
}

template <class T, bool NORMAL, int V, int SHARING = VECTOR / sizeof(T)>
DEVICE Pack<T, V> floats(const Pack<u64, V>& indices, pair key) {
  Pack<T, V> values;
  bool is_aligned = V % SHARING == 0 && indices.part[0] % SHARING == 0;
#pragma unroll
  for (int v = 1; v < V; ++v) is_aligned &= indices.part[v] == indices.part[0] + v;
  if (is_aligned) {
#pragma unroll
    for (int first = 0; first + SHARING <= V; first += SHARING) {
      const Pack<T, SHARING> shared = floats_of<T, NORMAL>(indices.part[first] / SHARING, key);
#pragma unroll
      for (int v = 0; v < SHARING; ++v) values.part[first + v] = shared.part[v];
    }
  } else {
#pragma unroll
    for (int v = 0; v < V; ++v) values.part[v] = float_at<T, NORMAL>(indices.part[v], key.part[0], key.part[1]);
  }
  return values;
}

template <class T, int V>
DEVICE Pack<T, V> uniform(const Pack<u64, V>& indices, pair key) {
  return floats<T, false>(indices, key);
}

template <class T, int V>
DEVICE Pack<T, V> normal(const Pack<u64, V>& indices, pair key) {
  return floats<T, true>(indices, key);
}

// The top of 128 random bits times `span`, where 0 stands for 2^64.
static __device__ __noinline__ u64 integer_at(u64 index, u64 seed, u64 draw, u64 span) {
  const pair bits = philox(seed, draw, index);
  const u64 middle = bits.part[1] * span, carry = middle + __umul64hi(bits.part[0], span) < middle;
  return span == 0 ? bits.part[1] : __umul64hi(bits.part[1], span) + carry;
}

template <class T, int V>
DEVICE Pack<T, V> integers(const Pack<u64, V>& indices, pair key, pair range) {
  Pack<T, V> values;
#pragma unroll
  for (int v = 0; v < V; ++v) values.part[v] = range.part[0] + integer_at(indices.part[v], key.part[0], key.part[1], range.part[1]);
  return values;
}

// Floats are computed in double precision, from the bits of two doubles.
template <class T, int V>
DEVICE Pack<T, V> ramp(const Pack<u64, V>& indices, pair line) {
  Pack<T, V> values;
#pragma unroll
  for (int v = 0; v < V; ++v) {
    if constexpr (Kind<T>::IS_INTEGER) values.part[v] = line.part[0] + indices.part[v] * line.part[1];
    else values.part[v] = __dadd_rn(bit_cast<f64>(line.part[0]), __dmul_rn(indices.part[v], bit_cast<f64>(line.part[1])));
  }
  return values;
}

}  // namespace formula
