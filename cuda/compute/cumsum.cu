// Running sums. Their batches are short, because each result of an integer takes 64 bits.
#include "compute/reduce_kernels.cuh"
#include "compute/scan.cuh"

template <class T, int V, bool ACROSS>
DEVICE void cumsum(const Sites<3>& sites, const Chunks<3>& plan, const Goal& goal) {
  using Out = If<Kind<T>::IS_INTEGER, u64, T>;
  scan_sites<V, reducer::sum<T>, T, Out, AnyForm, AlignedForm<2>, ACROSS ? 1 : 2, ACROSS>(sites, plan, goal, false);
}

#define CUMSUM(T)                                                             \
  KERNEL(BLOCK) cumsum_##T(Sites<3> sites, Chunks<3> plan, Goal goal) {       \
    if (plan.is_across) cumsum<T, ACROSS_VECTOR<T>, true>(sites, plan, goal); \
    else cumsum<T, VECTOR_OF<T>, false>(sites, plan, goal);                   \
  }
FOR_NUMBERS(CUMSUM)
