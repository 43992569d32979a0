// The formulas that make a mask, and those that only move elements: by a mask, and from addresses.
#include "compute/formula_kernels.cuh"

template <class T, int V>
DEVICE void masks(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  site.template write<0>(formula::apply<formula::MASKS>(operation.formula, a, b, b));
}

template <class T, int V>
DEVICE void if_else(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<u8, V> mask = operation.input<0, u8>(site);
  const Pack<T, V> a = operation.input<1, T>(site), b = operation.input<2, T>(site);
  Pack<T, V> out;
  EACH(formula::if_else(mask.part[v], a.part[v], b.part[v]));
  site.template write<0>(out);
}

template <class T, int V>
DEVICE void fetch(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<u64, V> addresses = operation.input<0, u64>(site);
  Pack<T, V> out;
  EACH(v < site.count ? *(const T*)addresses.part[v] : T(0));
  site.template write<0>(out);
}

#define MASKS(T) FORMULAS(masks, T, VECTOR_OF<T>)
FOR_NUMBERS(MASKS)

// Elements that are only moved go by an unsigned type of their width.
#define MOVES(T) FORMULAS(if_else, T, VECTOR_OF<T>) FORMULAS(fetch, T, VECTOR_OF<T>)
MOVES(u8) MOVES(u16) MOVES(u32) MOVES(u64) MOVES(c32) MOVES(c64)
