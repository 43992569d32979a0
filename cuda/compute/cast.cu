// Casts. There is a kernel for each source type, with a switch for the target.
#include "compute/formula_kernels.cuh"

template <class To, class From, int V>
DEVICE void write_as(const Site<4, V, AnyForm>& site, const Pack<From, V>& from) {
  if constexpr (Kind<To>::IS_COMPLEX || !Kind<From>::IS_COMPLEX) {
    Pack<To, V> out;
    EACH(formula::cast<To>(from.part[v]));
    site.template write<0>(out);
  }
}

template <class T, int V>
DEVICE void cast(const Site<4, V, AnyForm>& site, const Operation& operation) {
  Pack<T, V> out = operation.input<0, T>(site);
  if constexpr (!Kind<T>::IS_COMPLEX) {
    const T low = operation.scalar<1, T>(), high = operation.scalar<2, T>();
    if (operation.formula == code_of("saturating_cast")) {
      EACH(formula::saturated(out.part[v], low, high));
    }
  }
#define TARGET(To) case code_of(#To): return write_as<To>(site, out);
  switch (operation.output_type) { FOR_NUMBERS(TARGET) }
  __trap();
}

// `CAST_VECTOR` in src/compute/formula.rs.
constexpr int CAST_VECTOR = 4;

#define CAST(T) FORMULAS(cast, T, CAST_VECTOR)
FOR_NUMBERS(CAST)
