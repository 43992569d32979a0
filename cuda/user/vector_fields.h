// Gives a short `warpline::Array` the fields of `float3` and its like. NVRTC 11 has no anonymous
// structs, so they cannot share a union with `values`, and only a source that names them gets this.
#define WARPLINE_VECTOR(N, ...)                                                             \
  template <class T>                                                                        \
  struct Array<T, N> {                                                                      \
    T __VA_ARGS__;                                                                          \
    __device__ T& operator[](size_t index) { return ((T*)this)[index]; }                    \
    __device__ const T& operator[](size_t index) const { return ((const T*)this)[index]; } \
  };
namespace warpline {
WARPLINE_VECTOR(1, x)
WARPLINE_VECTOR(2, x, y)
WARPLINE_VECTOR(3, x, y, z)
WARPLINE_VECTOR(4, x, y, z, w)
}
