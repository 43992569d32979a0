// C++ computes in `double` where a function's arguments are integers or of mixed types. NVRTC has
// only the `float` and `double` overloads, between which such a call is ambiguous.
namespace warpline_overloads {

template <class T> struct Number {};
#define WARPLINE_NUMBER(T) template <> struct Number<T> { using Wide = double; };
#define WARPLINE_SIGNS(T) WARPLINE_NUMBER(signed T) WARPLINE_NUMBER(unsigned T)
WARPLINE_NUMBER(bool) WARPLINE_NUMBER(char) WARPLINE_NUMBER(float) WARPLINE_NUMBER(double)
WARPLINE_SIGNS(char) WARPLINE_SIGNS(short) WARPLINE_SIGNS(int) WARPLINE_SIGNS(long) WARPLINE_SIGNS(long long)

template <class A, class B = A, class = typename Number<B>::Wide> using Wide = typename Number<A>::Wide;

template <class A, class B, class = Wide<A, B>> struct Mixed { using Common = decltype(A() + B()); };
template <class A> struct Mixed<A, A> {};

}  // namespace warpline_overloads

#define WARPLINE_UNARY(f)                                \
  template <class A, class = warpline_overloads::Wide<A>> \
  __device__ inline auto f(A x) -> decltype(f(0.0)) { return f(double(x)); }
WARPLINE_UNARY(sqrt) WARPLINE_UNARY(rsqrt) WARPLINE_UNARY(cbrt) WARPLINE_UNARY(fabs)
WARPLINE_UNARY(exp) WARPLINE_UNARY(exp2) WARPLINE_UNARY(exp10) WARPLINE_UNARY(expm1)
WARPLINE_UNARY(log) WARPLINE_UNARY(log2) WARPLINE_UNARY(log10) WARPLINE_UNARY(log1p) WARPLINE_UNARY(logb)
WARPLINE_UNARY(sin) WARPLINE_UNARY(cos) WARPLINE_UNARY(tan)
WARPLINE_UNARY(asin) WARPLINE_UNARY(acos) WARPLINE_UNARY(atan)
WARPLINE_UNARY(sinh) WARPLINE_UNARY(cosh) WARPLINE_UNARY(tanh)
WARPLINE_UNARY(asinh) WARPLINE_UNARY(acosh) WARPLINE_UNARY(atanh)
WARPLINE_UNARY(erf) WARPLINE_UNARY(erfc) WARPLINE_UNARY(lgamma) WARPLINE_UNARY(tgamma)
WARPLINE_UNARY(floor) WARPLINE_UNARY(ceil) WARPLINE_UNARY(round) WARPLINE_UNARY(trunc)
WARPLINE_UNARY(rint) WARPLINE_UNARY(nearbyint) WARPLINE_UNARY(lrint) WARPLINE_UNARY(lround)
WARPLINE_UNARY(llrint) WARPLINE_UNARY(llround) WARPLINE_UNARY(ilogb)
WARPLINE_UNARY(isnan) WARPLINE_UNARY(isinf) WARPLINE_UNARY(isfinite) WARPLINE_UNARY(signbit)

#define WARPLINE_BINARY(f)     \
  template <class A, class B> \
  __device__ inline warpline_overloads::Wide<A, B> f(A a, B b) { return f(double(a), double(b)); }
WARPLINE_BINARY(pow) WARPLINE_BINARY(atan2) WARPLINE_BINARY(hypot) WARPLINE_BINARY(copysign)
WARPLINE_BINARY(fmin) WARPLINE_BINARY(fmax) WARPLINE_BINARY(fdim) WARPLINE_BINARY(nextafter)
WARPLINE_BINARY(fmod) WARPLINE_BINARY(remainder)

template <class A, class B, class C, class = warpline_overloads::Wide<C>>
__device__ inline warpline_overloads::Wide<A, B> fma(A a, B b, C c) { return fma(double(a), double(b), double(c)); }

template <class A>
__device__ inline warpline_overloads::Wide<A> ldexp(A x, int exponent) { return ldexp(double(x), exponent); }

// A snippet's `i` is wider than PyCUDA's, so `max(i, 3)` needs these.
#define WARPLINE_EXTREME(f)                                                                  \
  template <class A, class B, class C = typename warpline_overloads::Mixed<A, B>::Common> \
  __device__ inline C f(A a, B b) { return f(C(a), C(b)); }
WARPLINE_EXTREME(min) WARPLINE_EXTREME(max)
