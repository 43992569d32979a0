// Sums and means.
#include "compute/reduce_kernels.cuh"

#define SUM(T) REDUCTION(sum_##T, T, NONE, reducer::sum<T>)
FOR_NUMBERS(SUM)

#define MEAN(T) REDUCTION(mean_##T, T, NONE, reducer::mean<T>)
FOR_INTEGERS(MEAN)
