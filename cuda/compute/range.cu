// The least and the greatest element.
#include "compute/reduce_kernels.cuh"

#define RANGE_OF(T) REDUCTION(range_##T, T, NONE, reducer::range<T>)
FOR_REALS(RANGE_OF)
REDUCTION(range_of_totals_u64, Pair<u64>, NONE, reducer::Ranging<u64>)
