// Applies a function to the elements of several arrays of one shape.
//
// Arrays that are all contiguous and start on a vector are PACKED, and are visited V neighbouring
// elements at a time. Any others go by the walk's strides, with a V of 1.
#pragma once
#include "pack.cuh"
#include "walk.cuh"

template <class T> struct Unqualified { using Type = T; enum { WRITABLE = true }; };
template <class T> struct Unqualified<const T> { using Type = T; enum { WRITABLE = false }; };

// Array number K of a walk. T is const for an input.
template <int K, class T> struct Operand;

// An output is loaded too. The compiler drops that load wherever the function only assigns.
template <class T, int V, bool PACKED>
struct Cell {
  using Value = typename Unqualified<T>::Type;
  Pack<Value, V> pack;
  u64 address;

  DEVICE explicit Cell(u64 address) : address(address) {
    if constexpr (PACKED) pack = load((const Pack<Value, V>*)address);
    else pack.part[0] = *(const Value*)address;
  }

  DEVICE T& operator[](int v) { return pack.part[v]; }

  DEVICE void write_back() const {
    if constexpr (!Unqualified<T>::WRITABLE) return;
    else if constexpr (PACKED) store((Pack<Value, V>*)address, pack);
    else *(Value*)address = pack.part[0];
  }
};

template <bool PACKED, int N, class... Operands> struct Arrays;

template <bool PACKED, int N, int... K, class... T>
struct Arrays<PACKED, N, Operand<K, T>...> {
  const Walk<N>& walk;

  // Calls `f(v, elements...)` for element `first + v`, for each v below V.
  template <int V, class F>
  DEVICE void visit(u64 first, F f) const {
    u64 address[N];
    if constexpr (PACKED) ((address[K] = walk.start[K] + first * sizeof(T)), ...);
    else walk.locate(first, address);
    apply<V>(f, Cell<T, V, PACKED>(address[K])...);
  }

  template <int V, class F, class... Cells>
  static DEVICE void apply(F f, Cells... cells) {
#pragma unroll
    for (int v = 0; v < V; ++v) f(v, cells[v]...);
    (cells.write_back(), ...);
  }
};

// Calls `f(index, elements...)` for every element. Bound by memory; a thread for each V elements.
template <int V, class A, class F>
DEVICE void for_each(const A& arrays, F f) {
  const u64 first = thread_in_grid() * V, count = arrays.walk.count;
  if (first + V <= count) {
    arrays.template visit<V>(first, [&](int v, auto&... elements) { f(first + v, elements...); });
  } else if (V > 1) {
#pragma unroll 1
    for (u64 index = first; index < count; ++index)
      arrays.template visit<1>(index, [&](int, auto&... elements) { f(index, elements...); });
  }
}

// The values of `f(index, elements...)`, as a reduction or a scan reads them.
template <class R, class A, class F>
struct Mapped {
  A arrays;
  F f;

  template <int V>
  DEVICE Pack<R, V> from(u64 first) const {
    Pack<R, V> values;
    arrays.template visit<V>(first, [&](int v, auto&... elements) { values.part[v] = f(first + v, elements...); });
    return values;
  }
};

template <class R, class A, class F>
DEVICE Mapped<R, A, F> mapped(const A& arrays, F f) {
  return {arrays, f};
}

// The first array of a walk, converted to R.
template <class R, class T, bool PACKED, int N>
DEVICE auto values_of(const Walk<N>& walk) {
  return mapped<R>(Arrays<PACKED, N, Operand<0, const T>>{walk}, [](u64, const T& value) { return R(value); });
}
