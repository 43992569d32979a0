// The index of the least or of the greatest element.
#include "compute/reduce_kernels.cuh"

#define ARG(T) REDUCTION(arg_##T, T, INDEX, reducer::arg<T>)
FOR_REALS(ARG)
REDUCTION(arg_of_totals_u64, reducer::Candidate<u64>, NONE, reducer::Choosing<u64>)
