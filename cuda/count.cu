// Counts of the elements that are not zero, which decide `any` and `all`.
#include "reduce.cuh"

template <class T>
struct Counting : Adding<T, u32, u64> {
  static DEVICE u32 term(T a, T, u64, const Steps&) { return a != T(0); }
};

// Signed integers go by the unsigned ones.
#define COUNT(T) REDUCTION(count_##T, Counting<T>)
COUNT(u8) COUNT(u16) COUNT(u32) COUNT(u64) COUNT(f32) COUNT(f64) COUNT(c32) COUNT(c64)
