// The short formulas whose result has the type of their operands.
//
// A thread has few bytes in flight, so it takes a full multiprocessor to keep memory busy. Packs of
// narrow values need too many registers for that.
#define BLOCKS(T) (sizeof(T) >= 4 ? 8 : 4)
#include "compute/formula_kernels.cuh"

template <class T, int V>
DEVICE void arithmetic(const Site<4, V, AnyForm>& site, const Operation& operation) {
  const Pack<T, V> a = operation.input<0, T>(site), b = operation.input<1, T>(site);
  Pack<T, V> out = a;
  if (operation.inputs == 3) {
    const Pack<T, V> c = operation.input<2, T>(site);
    switch (operation.formula) { TERNARY(mul_add) }
    if constexpr (!Kind<T>::IS_COMPLEX) switch (operation.formula) { TERNARY(clamp) }
  } else if constexpr (Kind<T>::IS_COMPLEX) {
    switch (operation.formula) { BINARY(add) BINARY(sub) BINARY(mul) UNARY(neg) UNARY(conj) }
  } else {
#define OF_REALS BINARY(add) BINARY(sub) BINARY(mul) UNARY(neg) UNARY(abs) UNARY(sign) BINARY(minimum) BINARY(maximum)
    if constexpr (Kind<T>::IS_INTEGER) {
      switch (operation.formula) { OF_REALS BINARY(bitwise_and) BINARY(bitwise_or) BINARY(bitwise_xor) UNARY(bitwise_not) BINARY(left_shift) BINARY(right_shift) }
    } else {
      switch (operation.formula) { OF_REALS UNARY(nan_to_num) }
    }
  }
  site.template write<0>(out);
}

#define ARITHMETIC(T) FORMULAS(arithmetic, T, VECTOR_OF<T>)
FOR_NUMBERS(ARITHMETIC)
