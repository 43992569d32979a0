// The long formulas of complex numbers. Both types are computed in double precision.
#include "complex_functions.cuh"
#include "map.cuh"

using namespace complex;

__device__ __noinline__ c64 of_complex(u32 code, c64 a, c64 b) {
  switch (code) {
    case DIV: return a / b;
    case POW: return pow(a, b);
    case EXP: return exp(a);
    case LN: return ln(a);
    case LOG10: return log10(a);
    case SQRT: return sqrt(a);
    case SIN: return over_i(hyperbolic(OF_SINH, times_i(a)));
    case COS: return hyperbolic(OF_COSH, times_i(a));
    case TAN: return over_i(hyperbolic(OF_TANH, times_i(a)));
    case ASIN:
    case ACOS: return asin_or_acos(code == ASIN, a);
    case ATAN: return atan(a);
    case SINH: return hyperbolic(OF_SINH, a);
    case COSH: return hyperbolic(OF_COSH, a);
    default: return hyperbolic(OF_TANH, a);
  }
}

template <class Part>
DEVICE void function(const Map& job) {
  using T = Complex<Part>;
  constexpr int V = VECTOR_OF<T>;
  const Site<V> site(job);
  const Pack<T, V> a = site.template read<1, T>(), b = site.template read<2, T>();
  if (job.code == ABS) {
    Pack<Part, V> out;
    EACH(abs(a.part[v]));
    site.write(out);
  } else {
    Pack<T, V> out;
    EACH(T(of_complex(job.code, c64(a.part[v]), c64(b.part[v]))));
    site.write(out);
  }
}

KERNEL(BLOCK) function_c32(Map job) { function<f32>(job); }
KERNEL(BLOCK) function_c64(Map job) { function<f64>(job); }
