// Ramps and random numbers. Their first input is an array of indices.
#include "compute/formula_kernels.cuh"
#include "compute/random.cuh"

template <class T, int V>
DEVICE void generate(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<u64, V> indices = site.template indices<1>();
  // In a loop the key is in memory, and is the same for every element.
  const pair first = operation.scalar_mask & 2 ? operation.scalar<1, pair>() : *(const pair*)site.address[2];
  Pack<T, V> out;
  if (operation.formula == code_of("ramp")) out = formula::ramp<T>(indices, first);
  else if constexpr (Kind<T>::IS_INTEGER) out = formula::integers<T>(indices, first, operation.scalar<2, pair>());
  else if (operation.formula == code_of("uniform")) out = formula::uniform<T>(indices, first);
  else if (operation.formula == code_of("normal")) out = formula::normal<T>(indices, first);
  else __trap();
  site.template write<0>(out);
}

// Signed integers go by the unsigned ones.
#define GENERATE(T) FORMULAS(generate, T, VECTOR_OF<T>)
GENERATE(u8) GENERATE(u16) GENERATE(u32) GENERATE(u64) GENERATE(f32) GENERATE(f64)
