// The C forms of Rust types that C lacks. This is compiled inside `namespace warpline`.
#include "complex.cuh"

#define WARPLINE_INDEXING                                         \
  DEVICE T& operator[](size_t index) { return values[index]; } \
  DEVICE const T& operator[](size_t index) const { return values[index]; }

// `[T; N]`, which unlike a C array can be passed and returned.
template <class T, size_t N, bool IS_OF_STRUCTS = __is_class(T)>
struct Array {
  T values[N];
  WARPLINE_INDEXING
};

// A short one of numbers also has the fields of `float3` and its like.
#define WARPLINE_VECTOR(N, ...)  \
  template <class T>             \
  struct Array<T, N, false> {    \
    union {                      \
      T values[N];               \
      struct { T __VA_ARGS__; }; \
    };                           \
    WARPLINE_INDEXING            \
  };
WARPLINE_VECTOR(2, x, y)
WARPLINE_VECTOR(3, x, y, z)
WARPLINE_VECTOR(4, x, y, z, w)

// `Whole<T>`.
template <class T>
struct Whole {
  const T* data;
  i64 size;
  DEVICE const T& operator[](i64 index) const { return data[index]; }
};
