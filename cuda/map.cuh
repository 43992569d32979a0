// Element-by-element kernels of up to three operands; src/ops/map/cuda.rs launches them.
//
// Bound by memory. A thread takes V neighbours in one row. It moves them as a vector in each array
// that allows it, and one by one in the others, so a strided or broadcast operand is read in place.
// One kernel serves many formulas by a uniform switch, which keeps the build short.
#pragma once
#include "numbers.cuh"
#include "pack.cuh"
#include "walk.cuh"

// `Code` in src/ops/map/formulas.rs.
enum Code : u32 {
  ADD, SUB, MUL, DIV, NEG, ABS, CONJ, MINIMUM, MAXIMUM, MUL_ADD, CLAMP, IF_ELSE,
  EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, AND, OR,
  POW, FMOD, ATAN2, FLOOR, CEIL, ROUND, ROUND_TIES_EVEN,
  EXP, LN, LOG10, SQRT, SIN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, TANH,
};

// `Job` in src/ops/map/cuda.rs. Array 0 is the output, and bit K of a mask is about array K.
struct Map {
  Walk<4> vectors;
  u64 row_length;
  i64 byte_steps[4];
  u64 scalars[4][2];
  u32 code, packed_mask, scalar_mask, unused;
};

// `vector_length` in src/ops/map/cuda.rs.
template <class T>
constexpr int VECTOR_OF = sizeof(T) == 1 ? 8 : VECTOR / sizeof(T);

// This thread's elements.
template <int V>
struct Site {
  const Map& job;
  u64 address[4];
  u32 count;

  DEVICE explicit Site(const Map& job) : job(job) {
    u64 index = u64(blockIdx.x) * BLOCK + threadIdx.x;
    const bool exists = index < job.vectors.count;
    job.vectors.locate(index, address);
    const u64 along_row = job.vectors.axes > 1 ? split_index(index, job.vectors.shape[0]) : index;
    count = exists ? min(u64(V), job.row_length - along_row * V) : 0;
  }

  template <int K, class T>
  DEVICE Pack<T, V> read() const {
    if (count == V && job.packed_mask >> K & 1) return load((const Pack<T, V>*)address[K]);
    const u64 scalar[2] = {job.scalars[K][0], job.scalars[K][1]};
    Pack<T, V> pack;
#pragma unroll
    for (T& value : pack.part) value = bit_cast<T>(scalar);
    if (job.scalar_mask >> K & 1) return pack;
#pragma unroll
    for (int v = 0; v < V; ++v)
      if (v < count) pack.part[v] = *(const T*)(address[K] + v * job.byte_steps[K]);
    return pack;
  }

  template <class T>
  DEVICE void write(const Pack<T, V>& pack) const {
    if (count == V && job.packed_mask & 1) return store((Pack<T, V>*)address[0], pack);
#pragma unroll
    for (int v = 0; v < V; ++v)
      if (v < count) *(T*)(address[0] + v * job.byte_steps[0]) = pack.part[v];
  }
};

// Sets each element of the pack `out` to an expression in `v`.
#define EACH(expression) \
  do { _Pragma("unroll") for (int v = 0; v < V; ++v) out.part[v] = (expression); } while (0)
