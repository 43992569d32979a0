// The C forms of Rust types that C lacks. This is compiled inside `namespace warpline`.
#include "complex.cuh"

// `[T; N]`, which unlike a C array can be passed and returned.
template <class T, size_t N>
struct Array {
  T values[N];
  DEVICE T& operator[](size_t index) { return values[index]; }
  DEVICE const T& operator[](size_t index) const { return values[index]; }
};

// `Whole<T>`.
template <class T>
struct Whole {
  const T* data;
  i64 size;
  DEVICE const T& operator[](i64 index) const { return data[index]; }
};
