// The short formulas whose result has the type of their operands.
//
// A thread has few bytes in flight, so it takes a full multiprocessor to keep memory busy. Packs of
// narrow values need too many registers for that.
#define BLOCKS(T) (sizeof(T) >= 4 ? 8 : 4)
#include "compute/formula_kernels.cuh"

template <class T, int V>
DEVICE void arithmetic(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  const auto out = operation.inputs == 3 ? formula::apply<formula::ARITHMETIC, true>(operation.formula, a, b, operation.input<2, T>(site))
                                         : formula::apply<formula::ARITHMETIC>(operation.formula, a, b, b);
  site.template write<0>(out);
}

#define ARITHMETIC(T) FORMULAS(arithmetic, T, VECTOR_OF<T>)
FOR_NUMBERS(ARITHMETIC)
