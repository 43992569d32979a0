// Variances. Integers are converted first.
#include "compute/reduce_kernels.cuh"

REDUCTION(variance_f32, f32, NONE, reducer::variance<f32>)
REDUCTION(variance_f64, f64, NONE, reducer::variance<f64>)
REDUCTION(variance_of_totals_f64, reducer::Moments, NONE, reducer::Spreading<reducer::Moments>)
