// What the kernels that merge values by index share.
//
// Each kernel's walk goes over the "columns", which are all the axes but the indexed one. Its arrays
// are the start of the target's line, and of the values'.
#pragma once
#include "layout/walk.cuh"
#include "ops/array/keys.cuh"

// `Source` in src/ops/array/scatter/cuda.rs.
struct Source {
  u64 indices, length, index_size;
  i64 index_stride, value_stride;  // in bytes

  // A negative index comes out as one above the greatest of its type.
  template <class Position>
  DEVICE u64 index(Position at) const {
    const u64 address = indices + at * index_stride;
    if (index_size >= 4) return index_size == 4 ? *(const u32*)address : *(const u64*)address;
    return index_size == 1 ? *(const u8*)address : *(const u16*)address;
  }

  template <class T, class Position>
  DEVICE T value(u64 line, Position at) const {
    return *(const T*)(line + at * value_stride);
  }
};

// `Merge` in src/ops/array/scatter/mod.rs.
enum How : u64 { ADD, LEAST, GREATEST };

// `KernelMerge` in src/ops/array/scatter/cuda.rs.
struct Merge {
  How how;
  u64 flip;

  // Of two values the one of greater rank stays. NaN has the greatest.
  template <class T>
  DEVICE u64 rank(T value) const {
    return value != value ? ~0ull : key_of(value, flip) ^ turn<T>();
  }

  template <class T>
  DEVICE T value(u64 rank) const {
    return rank == ~0ull && !Kind<T>::IS_INTEGER ? bit_cast<T>(rank) : element_of<T>(rank ^ turn<T>(), flip);
  }

  template <class T>
  DEVICE T of(T a, T b) const {
    return how == ADD ? a + b : rank(b) > rank(a) ? b : a;
  }

  template <class T>
  DEVICE u64 turn() const {
    return how == LEAST ? ~0ull >> (64 - 8 * sizeof(T)) : 0;
  }
};
