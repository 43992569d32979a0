// The long formulas of real numbers: division, powers and the maths functions. Each element makes a
// call, so that a formula is compiled once and not for every element of a vector.
#include "complex_functions.cuh"
#include "map.cuh"

template <class T>
__device__ __noinline__ T of_integers(u32 code, T a, T b) {
  const bool by_minus_one = is_negative(b) && b + 1 == 0;
  if (code == DIV) return b == 0 ? 0 : by_minus_one ? 0 - Wrapping<T>(a) : a / b;
  if (code == FMOD) return b == 0 || by_minus_one ? 0 : a % b;
  return is_negative(b) && a != 1 && a != T(-1) ? 0 : complex::by_squaring(Wrapping<T>(a), b);
}

template <class T>
__device__ __noinline__ T of_floats(u32 code, T a, T b) {
  switch (code) {
    case POW: return pow(a, b);
    case FMOD: return fmod(a, b);
    case ATAN2: return atan2(a, b);
    case FLOOR: return floor(a);
    case CEIL: return ceil(a);
    case ROUND: return round(a);
    case ROUND_TIES_EVEN: return rint(a);
    case EXP: return exp(a);
    case LN: return log(a);
    case LOG10: return log10(a);
    case SQRT: return sqrt(a);
    case SIN: return sin(a);
    case COS: return cos(a);
    case TAN: return tan(a);
    case ASIN: return asin(a);
    case ACOS: return acos(a);
    case ATAN: return atan(a);
    case SINH: return sinh(a);
    case COSH: return cosh(a);
    default: return tanh(a);
  }
}

template <class T>
DEVICE void function(const Map& job) {
  constexpr int V = VECTOR_OF<T>;
  using Promoted = If<sizeof(T) == 8, T, If<Kind<T>::IS_SIGNED, i32, u32>>;
  const Site<V> site(job);
  const Pack<T, V> a = site.template read<1, T>(), b = site.template read<2, T>();
  Pack<T, V> out;
  if constexpr (Kind<T>::IS_INTEGER) EACH(of_integers<Promoted>(job.code, a.part[v], b.part[v]));
  else if (job.code == DIV) EACH(a.part[v] / b.part[v]);
  else EACH(of_floats(job.code, a.part[v], b.part[v]));
  site.write(out);
}

#define FUNCTION(T) KERNEL(BLOCK) function_##T(Map job) { function<T>(job); }
FOR_REALS(FUNCTION)
