// Counts of the elements that are not zero, which decide `any` and `all`.
#include "compute/reduce_kernels.cuh"

// Signed integers go by the unsigned ones.
#define COUNT(T) REDUCTION(count_##T, T, NONE, reducer::count<T>)
COUNT(u8) COUNT(u16) COUNT(u32) COUNT(u64) COUNT(f32) COUNT(f64) COUNT(c32) COUNT(c64)
