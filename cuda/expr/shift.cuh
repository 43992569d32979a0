// The coordinates that a shifted operand is read at; `Shift` in src/compute/shift.rs.
#pragma once
#include "compute/border.cuh"
#include "numbers.cuh"
#include "pack.cuh"

// The host has reduced the distance so that one fold brings any coordinate back within the length.
template <Rule RULE, class C>
DEVICE C folded(C at, C length) {
  if (RULE == Rule::NEAREST || RULE == Rule::CONSTANT) return min(max(at, C(0)), length - 1);
  if (RULE == Rule::WRAP) return at < 0 ? at + length : at >= length ? at - length : at;
  constexpr C REPEATS_EDGE = RULE == Rule::REFLECT;
  return at < 0 ? -REPEATS_EDGE - at : at >= length ? 2 * length - 2 + REPEATS_EDGE - at : at;
}

// The elements of a site, moved along one axis. Most sites are in the INTERIOR of every shift, and
// there all their elements move alike.
template <Rule RULE, bool INTERIOR, class C, int V>
struct Shifted {
  Pack<C, V> at, moved;
  Pack<bool, V> is_inside;

  DEVICE Shifted(const Pack<C, V>& from, C distance, C length) {
#pragma unroll
    for (int v = 0; v < V; ++v) {
      const C wanted = from.part[v] + distance;
      at.part[v] = INTERIOR ? wanted : folded<RULE>(wanted, length);
      moved.part[v] = INTERIOR ? distance : at.part[v] - from.part[v];
      is_inside.part[v] = INTERIOR || at.part[v] == wanted;
    }
  }

  // Whether the coordinates of an INTERIOR one, which rise or fall evenly, lie within the length.
  DEVICE bool fits(C length) const {
    using Unsigned = If<sizeof(C) == 4, u32, u64>;
    return (Unsigned(at.part[0]) < Unsigned(length)) & (Unsigned(at.part[V - 1]) < Unsigned(length));
  }
};

template <class T, int V>
DEVICE Pack<T, V> bordered(const Pack<bool, V>& is_inside, Pack<T, V> values, T constant) {
#pragma unroll
  for (int v = 0; v < V; ++v) values.part[v] = is_inside.part[v] ? values.part[v] : constant;
  return values;
}

template <int V, class Offset>
DEVICE Pack<u64, V> offset_by(Pack<u64, V> indices, Offset offset) {
#pragma unroll
  for (int v = 0; v < V; ++v) indices.part[v] += offset(v);
  return indices;
}

template <bool VALUE>
struct Flag {
  static constexpr bool IS_SET = VALUE;
};
