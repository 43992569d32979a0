// The formulas that make a mask, and the one that follows a mask.
#include "compute/formula_kernels.cuh"

template <class T, int V>
DEVICE void masks(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  Pack<u8, V> out{};
  switch (operation.formula) { BINARY(equal) BINARY(not_equal) BINARY(logical_and) BINARY(logical_or) UNARY(logical_not) }
  if constexpr (!Kind<T>::IS_COMPLEX) switch (operation.formula) { BINARY(less) BINARY(less_equal) BINARY(greater) BINARY(greater_equal) }
  if constexpr (!Kind<T>::IS_INTEGER) switch (operation.formula) { UNARY(is_nan) UNARY(is_finite) }
  site.template write<0>(out);
}

template <class T, int V>
DEVICE void if_else(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<u8, V> mask = operation.input<0, u8>(site);
  const Pack<T, V> a = operation.input<1, T>(site), b = operation.input<2, T>(site);
  Pack<T, V> out;
  EACH(formula::if_else(mask.part[v], a.part[v], b.part[v]));
  site.template write<0>(out);
}

#define MASKS(T) FORMULAS(masks, T, VECTOR_OF<T>)
FOR_NUMBERS(MASKS)

// Elements that are only moved go by an unsigned type of their width.
#define IF_ELSE(T) FORMULAS(if_else, T, VECTOR_OF<T>)
IF_ELSE(u8) IF_ELSE(u16) IF_ELSE(u32) IF_ELSE(u64) IF_ELSE(c32) IF_ELSE(c64)
