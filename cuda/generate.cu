// Values that depend only on their row-major index: ramps and random numbers. A thread makes the
// values of one counter; src/ops/generate/recipes.rs has the same formulas.
#include "pack.cuh"
#include "philox.cuh"
#include "walk.cuh"

// `Job` in src/ops/generate/mod.rs.
struct Job {
  u64 seed, draw, first, step;
  u32 is_random, is_packed;
};

template <class T, int V>
DEVICE void write(const Walk<1>& walk, const Job& job, const Pack<T, V>& values) {
  const u64 first = thread_in_grid() * V;
  if (job.is_packed && first + V <= walk.count) return store((Pack<T, V>*)walk.start[0] + thread_in_grid(), values);
#pragma unroll
  for (int v = 0; v < V; ++v) {
    u64 address[1];
    walk.locate(first + v, address);
    if (first + v < walk.count) *(T*)address[0] = values.part[v];
  }
}

// A random one is `first` plus the top of 128 random bits times `step`.
template <class T>
DEVICE void integers(const Walk<1>& walk, const Job& job) {
  u64 offset = thread_in_grid() * job.step;
  if (job.is_random) {
    const Pack<u64, 2> bits = philox(job.seed, job.draw, thread_in_grid());
    const u64 middle = bits.part[1] * job.step, carry = middle + __umul64hi(bits.part[0], job.step) < middle;
    offset = job.step == 0 ? bits.part[1] : __umul64hi(bits.part[1], job.step) + carry;
  }
  write<T, 1>(walk, job, {T(job.first + offset)});
}

template <class T>
DEVICE void ramp(const Walk<1>& walk, const Job& job) {
  const f64 offset = __dmul_rn(thread_in_grid(), bit_cast<f64>(job.step));
  write<T, 1>(walk, job, {T(__dadd_rn(bit_cast<f64>(job.first), offset))});
}

template <class T, bool NORMAL>
DEVICE void floats(const Walk<1>& walk, const Job& job) {
  constexpr int V = VECTOR / sizeof(T);
  const Pack<u64, 2> bits = philox(job.seed, job.draw, thread_in_grid());
  Pack<T, V> values;
#pragma unroll
  for (int v = 0; v < V; ++v) {
    if constexpr (V == 4) values.part[v] = T(u32(bits.part[v / 2] >> v % 2 * 32) >> 8) * 0x1p-24f;
    else values.part[v] = T(bits.part[v] >> 11) * 0x1p-53;
  }
#pragma unroll
  for (int v = 0; v < V && NORMAL; v += 2) {
    const T radius = sqrt(-2 * log(1 - values.part[v]));
    T sine, cosine;
    if constexpr (V == 4) sincospif(2 * values.part[v + 1], &sine, &cosine);
    else sincospi(2 * values.part[v + 1], &sine, &cosine);
    values.part[v] = radius * cosine, values.part[v + 1] = radius * sine;
  }
  write(walk, job, values);
}

#define GENERATOR(name, ...) KERNEL(BLOCK) name(Walk<1> walk, Job job) { __VA_ARGS__(walk, job); }
GENERATOR(integers_1, integers<u8>)
GENERATOR(integers_2, integers<u16>)
GENERATOR(integers_4, integers<u32>)
GENERATOR(integers_8, integers<u64>)
GENERATOR(ramp_4, ramp<f32>)
GENERATOR(ramp_8, ramp<f64>)
GENERATOR(uniform_4, floats<f32, false>)
GENERATOR(uniform_8, floats<f64, false>)
GENERATOR(normal_4, floats<f32, true>)
GENERATOR(normal_8, floats<f64, true>)
