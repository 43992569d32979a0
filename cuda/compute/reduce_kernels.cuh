// The embedded kernels of the built-in reducers. Their arrays are the input, a second operand, and
// the totals.
#pragma once
#include "compute/reducers.cuh"

// `BATCH` in src/compute/lines.rs.
constexpr int BATCH = 4;

// As `Lines::cut` in src/compute/lines.rs chooses it.
template <class T>
constexpr int ACROSS_VECTOR = VECTOR_OF<T> < 4 ? VECTOR_OF<T> : 4;

enum class Second { NONE, ARRAY, INDEX };

template <class R, class T, Second SECOND, int V, bool ACROSS>
DEVICE void reduce_arrays(const Sites<3>& sites, const Chunks<3>& plan, const Goal& goal) {
  constexpr int INPUTS = SECOND == Second::ARRAY ? 2 : 1;
  reduce_sites<V, R, AnyForm, AlignedForm<INPUTS>, BATCH / INPUTS, ACROSS>(sites, plan, goal, [&](const auto& site) {
    const Pack<T, V> first = site.template read<0, T>();
    const auto second = [&] {
      if constexpr (SECOND == Second::INDEX) return site.template indices<1>();
      else return SECOND == Second::ARRAY ? site.template read<1, T>() : first;
    }();
    Pack<typename R::Part, V> terms;
#pragma unroll
    for (int v = 0; v < V; ++v) terms.part[v] = R::term(first.part[v], second.part[v], goal);
    return terms;
  });
}

#define REDUCTION(name, T, SECOND, ...)                                                                     \
  KERNEL(BLOCK, 4) name(Sites<3> sites, Chunks<3> plan, Goal goal) {                                        \
    if (plan.is_across) reduce_arrays<__VA_ARGS__, T, Second::SECOND, ACROSS_VECTOR<T>, true>(sites, plan, goal); \
    else reduce_arrays<__VA_ARGS__, T, Second::SECOND, VECTOR_OF<T>, false>(sites, plan, goal);             \
  }
