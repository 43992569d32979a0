// Sums and means.
#include "reduce.cuh"

#define SUM(T) REDUCTION(sum_##T, Adding<T, Few<T>, Wide<T>>)
FOR_NUMBERS(SUM)

// A mean must not wrap, so integers whose sum could are gathered as floats.
#define MEAN(T, Part) REDUCTION(mean_##T, Adding<T, Part, f64>)
MEAN(u8, i32) MEAN(u16, i32) MEAN(u32, i64) MEAN(u64, f64)
MEAN(i8, i32) MEAN(i16, i32) MEAN(i32, i64) MEAN(i64, f64)
