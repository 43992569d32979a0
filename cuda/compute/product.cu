// Products. Other types are converted first.
#include "compute/reduce_kernels.cuh"

#define PRODUCT(T) REDUCTION(product_##T, T, NONE, reducer::product<T>)
PRODUCT(u64) PRODUCT(f64) PRODUCT(c64)
