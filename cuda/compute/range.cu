// The least and the greatest element.
#include "compute/reduce_kernels.cuh"

#define RANGE_OF(T) REDUCTION(range_##T, T, NONE, reducer::range<T>)
FOR_REALS(RANGE_OF)
REDUCTION(range_pair, Pair<u64>, NONE, reducer::Ranging<u64>)
