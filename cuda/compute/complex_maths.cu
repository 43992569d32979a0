// The long formulas of complex numbers.
#include "compute/formula_kernels.cuh"

#define OF_ONE(name, ...) case code_of(#name): return formula::name(a);

__device__ __noinline__ c64 of_complex(u32 code, c64 a, c64 b) {
  switch (code) { INEXACT_FUNCTIONS(OF_ONE) }
  return code == code_of("div") ? formula::div(a, b) : formula::pow(a, b);
}

template <class T, int V>
DEVICE void functions(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  if (operation.formula == code_of("abs")) {
    Pack<decltype(T::re), V> out;
    EACH(formula::abs(a.part[v]));
    site.template write<0>(out);
  } else {
    Pack<T, V> out;
    EACH(T(of_complex(operation.formula, c64(a.part[v]), c64(b.part[v]))));
    site.template write<0>(out);
  }
}

FORMULAS(functions, c32, VECTOR_OF<c32>)
FORMULAS(functions, c64, VECTOR_OF<c64>)
