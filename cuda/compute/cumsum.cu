// Running sums. Their batches are short, because each result of an integer takes 64 bits.
#include "compute/reduce_kernels.cuh"
#include "compute/scan.cuh"

template <class T, int V, bool ACROSS>
DEVICE void cumsum(const Sites<3>& sites, const Chunks<3>& plan, const Goal& goal, const LookBack& look_back) {
  using Out = If<Kind<T>::IS_INTEGER, u64, T>;
  scan_sites<V, reducer::Adding<Few<T>, Wide<T>>, T, Out, AnyForm, AlignedForm<2>, ACROSS ? 1 : 2, ACROSS>(sites, plan, goal, look_back, false);
}

#define CUMSUM(T)                                                                              \
  KERNEL(BLOCK, 4) cumsum_##T(Sites<3> sites, Chunks<3> plan, Goal goal, LookBack look_back) { \
    if (plan.is_across) cumsum<T, ACROSS_VECTOR<T>, true>(sites, plan, goal, look_back);       \
    else cumsum<T, VECTOR_OF<T>, false>(sites, plan, goal, look_back);                         \
  }
FOR_NUMBERS(CUMSUM)
