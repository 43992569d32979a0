// What kernels need to know of each `Number`.
#pragma once
#include "complex.cuh"

#define FOR_INTEGERS(M) M(u8) M(u16) M(u32) M(u64) M(i8) M(i16) M(i32) M(i64)
#define FOR_REALS(M) FOR_INTEGERS(M) M(f32) M(f64)
#define FOR_NUMBERS(M) FOR_REALS(M) M(c32) M(c64)

template <bool CONDITION, class A, class B> struct Choice { using Type = A; };
template <class A, class B> struct Choice<false, A, B> { using Type = B; };
template <bool CONDITION, class A, class B> using If = typename Choice<CONDITION, A, B>::Type;

template <class T>
struct Kind {
  enum { IS_COMPLEX = false, IS_INTEGER = T(0.5) == 0, IS_SIGNED = T(-1) < T(1) };
};

template <class T>
struct Kind<Complex<T>> {
  enum { IS_COMPLEX = true, IS_INTEGER = false, IS_SIGNED = true };
};

// The type in which T's arithmetic wraps, since signed overflow is undefined.
template <class T>
using Wrapping = If<Kind<T>::IS_INTEGER, If<sizeof(T) == 8, u64, u32>, T>;

template <class T>
DEVICE bool is_negative(T value) {
  if constexpr (Kind<T>::IS_SIGNED) return value < 0;
  else return false;
}

// The elements that an embedded kernel takes at once; `vector_of` in src/dtype.rs.
template <class T>
constexpr int VECTOR_OF = sizeof(T) == 1 ? 8 : sizeof(T) > VECTOR ? 1 : VECTOR / sizeof(T);
