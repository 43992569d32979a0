// Sums of products.
#include "reduce.cuh"

#define DOT(T) REDUCTION(dot_##T, Adding<T, If<sizeof(T) == 2, u64, Few<T>>, Wide<T>, 2>)
FOR_NUMBERS(DOT)
