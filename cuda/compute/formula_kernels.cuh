// What the embedded kernels of the formulas share; src/compute/formula.rs launches them.
//
// Their arrays are the output and up to three inputs. One kernel serves many formulas by a uniform
// switch, which keeps the build short.
#pragma once
#include "compute/formulas.cuh"
#include "compute/site.cuh"

// The number of a formula or of a type is a hash of its name; `code_of` in src/compute/formula.rs.
constexpr __device__ u32 code_of(const char* name) {
  u32 hash = 0x811c9dc5;
  while (*name) hash = (hash ^ *name++) * 0x01000193;
  return hash;
}

// `Operation` in src/compute/formula.rs.
struct Operation {
  u64 scalars[3][2];
  u32 formula, output_type;
  u32 inputs, scalar_mask;  // bit K says that input K is among the scalars

  template <int K, class T>
  DEVICE T scalar() const {
    const u64 words[2] = {scalars[K][0], scalars[K][1]};
    return bit_cast<T>(words);
  }

  template <int K, class T, int V>
  DEVICE Pack<T, V> input(const Site<4, V, AnyForm>& site) const {
    if (!(scalar_mask >> K & 1)) return site.template read<K + 1, T>();
    Pack<T, V> pack;
#pragma unroll
    for (T& value : pack.part) value = scalar<K, T>();
    return pack;
  }
};

// Sets each element of the pack `out` to an expression in `v`.
#define EACH(expression) _Pragma("unroll") for (int v = 0; v < V; ++v) out.part[v] = (expression)

namespace formula {

// Applies the formula of that code, among those of a family that have three operands or that have
// fewer. One that the table lacks is a trap, never a wrong result.
template <Family FAMILY, bool IS_TERNARY = false, class T, int V>
DEVICE Pack<Result<T, FAMILY>, V> apply(u32 code, const Pack<T, V>& a, const Pack<T, V>& b, const Pack<T, V>& c) {
  Pack<Result<T, FAMILY>, V> out{};
#define ARGUMENTS_1 a.part[v]
#define ARGUMENTS_2 a.part[v], b.part[v]
#define ARGUMENTS_3 a.part[v], b.part[v], c.part[v]
#define FORMULA(name, operands, types, family, ...)                                    \
  case code_of(#name):                                                                 \
    if constexpr (types<T> && (family) == FAMILY && (operands == 3) == IS_TERNARY) {   \
      EACH(formula::name(ARGUMENTS_##operands));                                       \
      return out;                                                                      \
    }                                                                                  \
    break;
  switch (code) {
#include "compute/formula_table.cuh"
  }
#undef FORMULA
  __trap();
  return out;
}

// A long formula is called for each element, so that it is compiled once and not for each of a vector.
template <class T>
__device__ __noinline__ T call(u32 code, T a, T b) {
  return apply<FUNCTIONS, false, T, 1>(code, {a}, {b}, {b}).part[0];
}

}  // namespace formula

// The blocks that a multiprocessor should hold, which bounds the registers.
#ifndef BLOCKS
#define BLOCKS(T) 4
#endif

// The kernel `<family>_<T>`, whose functor is the function template `family`.
#define FORMULAS(family, T, V)                                                                      \
  KERNEL(BLOCK, BLOCKS(T)) family##_##T(Sites<4> sites, Operation operation) {                      \
    map_sites<V, AnyForm>(sites, [&](const Site<4, V, AnyForm>& site) { family<T>(site, operation); }); \
  }
