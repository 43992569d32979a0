// Sums of products.
#include "compute/reduce_kernels.cuh"

#define DOT(T) REDUCTION(dot_##T, T, ARRAY, reducer::dot<T>)
FOR_NUMBERS(DOT)
