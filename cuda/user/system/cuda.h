#if __has_include_next(<cuda.h>)
#include_next <cuda.h>
#elif !defined(CUDA_VERSION)
#define CUDA_VERSION (__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)
#endif
