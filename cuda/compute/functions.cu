// The long formulas of real numbers: division, powers and the maths functions.
#include "compute/formula_kernels.cuh"

template <class T, int V>
DEVICE void functions(const Site<4, V, AnyForm>& site, const Operation& operation) {
  using Promoted = If<sizeof(T) == 8 || !Kind<T>::IS_INTEGER, T, If<Kind<T>::IS_SIGNED, i32, u32>>;
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  Pack<T, V> out;
  if (!Kind<T>::IS_INTEGER && operation.formula == code_of("div")) {
    EACH(formula::div(a.part[v], b.part[v]));
  } else {
    EACH(formula::call<Promoted>(operation.formula, a.part[v], b.part[v]));
  }
  site.template write<0>(out);
}

#define FUNCTIONS(T) FORMULAS(functions, T, VECTOR_OF<T>)
FOR_REALS(FUNCTIONS)
