// The long formulas of real numbers: division, powers and the maths functions. Each element makes a
// call, so that a formula is compiled once and not for every element of a vector.
#include "compute/formula_kernels.cuh"

#define OF_ONE(name, ...) case code_of(#name): return formula::name(a);
#define OF_TWO(name) case code_of(#name): return formula::name(a, b);

template <class T>
__device__ __noinline__ T of_reals(u32 code, T a, T b) {
  if constexpr (Kind<T>::IS_INTEGER) switch (code) { OF_TWO(div) OF_TWO(fmod) OF_TWO(pow) }
  else switch (code) { OF_TWO(fmod) OF_TWO(pow) OF_TWO(atan2) OF_TWO(hypot) FLOAT_FUNCTIONS(OF_ONE) INEXACT_FUNCTIONS(OF_ONE) }
  return a;
}

template <class T, int V>
DEVICE void functions(const Site<4, V, AnyForm>& site, const Operation& operation) {
  using Promoted = If<sizeof(T) == 8 || !Kind<T>::IS_INTEGER, T, If<Kind<T>::IS_SIGNED, i32, u32>>;
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  Pack<T, V> out;
  if (!Kind<T>::IS_INTEGER && operation.formula == code_of("div")) {
    EACH(formula::div(a.part[v], b.part[v]));
  } else {
    EACH(of_reals<Promoted>(operation.formula, a.part[v], b.part[v]));
  }
  site.template write<0>(out);
}

#define FUNCTIONS(T) FORMULAS(functions, T, VECTOR_OF<T>)
FOR_REALS(FUNCTIONS)
