// The short formulas whose result has the type of their operands.
#include "map.cuh"

template <class T> DEVICE T lesser(T a, T b) { return a < b || a != a ? a : b; }
template <class T> DEVICE T greater(T a, T b) { return a > b || a != a ? a : b; }

template <class T>
DEVICE void arithmetic(const Map& job) {
  constexpr int V = VECTOR_OF<T>;
  using W = Wrapping<T>;
  const Site<V> site(job);
  const Pack<T, V> x = site.template read<1, T>(), y = site.template read<2, T>();
  const T *a = x.part, *b = y.part;
  Pack<T, V> out = x;
  if (job.code == ADD) {
    EACH(W(a[v]) + W(b[v]));
  } else if (job.code == SUB) {
    EACH(W(a[v]) - W(b[v]));
  } else if (job.code == MUL) {
    EACH(W(a[v]) * W(b[v]));
  } else if (job.code == NEG) {
    if constexpr (Kind<T>::IS_INTEGER) EACH(0 - W(a[v]));
    else EACH(-a[v]);
  } else if (job.code == MUL_ADD || job.code == CLAMP) {
    const Pack<T, V> z = site.template read<3, T>();
    const T* c = z.part;
    if constexpr (Kind<T>::IS_COMPLEX) EACH(a[v] * b[v] + c[v]);
    else if (job.code == CLAMP) EACH(lesser(greater(a[v], b[v]), c[v]));
    else if constexpr (Kind<T>::IS_INTEGER) EACH(W(a[v]) * W(b[v]) + W(c[v]));
    else EACH(fma(a[v], b[v], c[v]));
  } else if constexpr (Kind<T>::IS_COMPLEX) {
    if (job.code == CONJ) EACH(conj(a[v]));
  } else if (job.code == MINIMUM) {
    EACH(lesser(a[v], b[v]));
  } else if (job.code == MAXIMUM) {
    EACH(greater(a[v], b[v]));
  } else if (job.code == ABS) {
    if constexpr (Kind<T>::IS_INTEGER) EACH(is_negative(a[v]) ? 0 - W(a[v]) : W(a[v]));
    else EACH(fabs(a[v]));
  }
  site.write(out);
}

#define ARITHMETIC(T) KERNEL(BLOCK, 4) arithmetic_##T(Map job) { arithmetic<T>(job); }
FOR_NUMBERS(ARITHMETIC)
