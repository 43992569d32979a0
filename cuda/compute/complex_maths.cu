// The long formulas of complex numbers, and those between complex and real numbers.
#include "compute/formula_kernels.cuh"

template <class T, int V>
DEVICE void functions(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  Pack<T, V> out;
  EACH(T(formula::call(operation.formula, c64(a.part[v]), c64(b.part[v]))));
  site.template write<0>(out);
}

template <class T, int V>
DEVICE void parts(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<T, V> a = operation.input<0, T>(site);
  if (operation.formula != code_of("scale")) return site.template write<0>(formula::apply<formula::PARTS>(operation.formula, a, a, a));
  const auto factors = operation.input<1, formula::Part<T>>(site);
  Pack<T, V> out;
  EACH(formula::scale(a.part[v], factors.part[v]));
  site.template write<0>(out);
}

#define COMPLEX(T) FORMULAS(functions, T, VECTOR_OF<T>) FORMULAS(parts, T, VECTOR_OF<T>)
COMPLEX(c32) COMPLEX(c64)
