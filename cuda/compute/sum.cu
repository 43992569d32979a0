// Sums and means.
#include "compute/reduce_kernels.cuh"

#define SUM(T) REDUCTION(sum_##T, T, NONE, reducer::sum<T>)
FOR_NUMBERS(SUM)

#define MEAN(T) REDUCTION(mean_##T, T, NONE, reducer::mean<T>)
FOR_INTEGERS(MEAN)

#define OF_TOTALS(T) REDUCTION(sum_of_totals_##T, reducer::Guarded<T>, NONE, reducer::AddingDoubles<reducer::Guarded<T>, T>)
OF_TOTALS(f64) OF_TOTALS(c64)
