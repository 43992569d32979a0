// The formulas that make a mask, and the one that follows a mask.
#include "map.cuh"

template <class T>
DEVICE void compare(const Map& job) {
  constexpr int V = VECTOR_OF<T>;
  const Site<V> site(job);
  const Pack<T, V> x = site.template read<1, T>(), y = site.template read<2, T>();
  const T *a = x.part, *b = y.part, zero = 0;
  Pack<u8, V> out;
  if (job.code == AND || job.code == OR) {
    EACH((a[v] != zero) + (b[v] != zero) > (job.code == AND));
  } else if constexpr (Kind<T>::IS_COMPLEX) {
    EACH((a[v] == b[v]) == (job.code == EQUAL));
  } else {
    const bool if_less = job.code == LESS || job.code == LESS_EQUAL;
    const bool if_greater = job.code == GREATER || job.code == GREATER_EQUAL;
    const bool if_equal = job.code != LESS && job.code != GREATER, inverts = job.code == NOT_EQUAL;
    EACH(((if_less & (a[v] < b[v])) | (if_greater & (a[v] > b[v])) | (if_equal & (a[v] == b[v]))) != inverts);
  }
  site.write(out);
}

template <class T>
DEVICE void if_else(const Map& job) {
  constexpr int V = VECTOR_OF<T>;
  const Site<V> site(job);
  const Pack<u8, V> mask = site.template read<1, u8>();
  const Pack<T, V> a = site.template read<2, T>(), b = site.template read<3, T>();
  Pack<T, V> out;
  EACH(mask.part[v] ? T(a.part[v]) : T(b.part[v]));
  site.write(out);
}

#define COMPARE(T) KERNEL(BLOCK) compare_##T(Map job) { compare<T>(job); }
FOR_NUMBERS(COMPARE)

// Elements that are only moved go by an unsigned type of their width.
#define IF_ELSE(T) KERNEL(BLOCK) if_else_##T(Map job) { if_else<T>(job); }
IF_ELSE(u8) IF_ELSE(u16) IF_ELSE(u32) IF_ELSE(u64) IF_ELSE(c32) IF_ELSE(c64)
