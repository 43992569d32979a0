// The operators and functions of users' complex numbers. This is compiled inside `namespace warpline`.
#include "compute/complex_functions.cuh"
#include "numbers.cuh"
#undef SHARED
#undef FOR_INTEGERS
#undef FOR_REALS
#undef FOR_NUMBERS

// What PyCUDA, CuPy and Thrust call `complex`. It starts as zero, and converts between precisions.
template <class T>
struct StandardComplex : Complex<T> {
  using value_type = T;
  DEVICE constexpr StandardComplex(T re = 0, T im = 0) : Complex<T>(re, im) {}
  template <class U>
  DEVICE constexpr StandardComplex(Complex<U> z) : Complex<T>(T(z.re), T(z.im)) {}

  using Complex<T>::real;
  using Complex<T>::imag;
  DEVICE void real(T value) { this->re = value; }
  DEVICE void imag(T value) { this->im = value; }
};

// These have members only for the two complex classes, so that the templates below take nothing else.
template <class Z> struct Parts {};
template <class T> struct Parts<Complex<T>> { using Part = T; };
template <class T> struct Parts<StandardComplex<T>> { using Part = T; };
template <class Z> using PartOf = typename Parts<Z>::Part;
template <class Z, class = PartOf<Z>> using Same = Z;

// The result for two operands. A real one does not widen it, so `z * 2.0` keeps its precision.
template <class A, class B, bool = __is_class(A), bool = __is_class(B), class = void> struct Joined {};
template <class A, class B> struct Joined<A, B, true, false, decltype(void(PartOf<A>() * B()))> { using Type = A; };
template <class A, class B> struct Joined<A, B, false, true, decltype(void(A() * PartOf<B>()))> { using Type = B; };
template <class A, class B>
struct Joined<A, B, true, true, decltype(void(PartOf<A>() * PartOf<B>()))> {
  using Type = StandardComplex<decltype(PartOf<A>() * PartOf<B>())>;
};
template <class A, class B> using Join = typename Joined<A, B>::Type;

// An operand in the result's precision: a `Complex<T>`, or a `T` if it is real.
template <class A, class Z> using Narrowed = If<__is_class(A), Complex<PartOf<Z>>, PartOf<Z>>;

template <class T> DEVICE Complex<T> product(Complex<T> a, Complex<T> b) { return a * b; }
template <class T> DEVICE Complex<T> product(Complex<T> a, T b) { return {a.re * b, a.im * b}; }
template <class T> DEVICE Complex<T> product(T a, Complex<T> b) { return product(b, a); }
template <class T> DEVICE Complex<T> quotient(Complex<T> a, Complex<T> b) { return a / b; }
template <class T> DEVICE Complex<T> quotient(Complex<T> a, T b) { return {a.re / b, a.im / b}; }
template <class T> DEVICE Complex<T> quotient(T a, Complex<T> b) { return Complex<T>(a) / b; }

// The namespaces `pycuda` and `thrust` take this one in.
inline namespace complex_maths {

#define WARPLINE_OPERATOR(op, result)                           \
  template <class A, class B, class Z = Join<A, B>>              \
  DEVICE Z operator op(A left, B right) {                        \
    using C = Complex<PartOf<Z>>;                                \
    const auto a = Narrowed<A, Z>(left);                         \
    const auto b = Narrowed<B, Z>(right);                        \
    return C(result);                                            \
  }                                                              \
  template <class A, class B, class = Join<Same<A>, B>>          \
  DEVICE A& operator op##=(A& a, B b) { return a = A(a op b); }
WARPLINE_OPERATOR(+, C(a) + C(b))
WARPLINE_OPERATOR(-, C(a) - C(b))
WARPLINE_OPERATOR(*, product(a, b))
WARPLINE_OPERATOR(/, quotient(a, b))

template <class A, class B, class C = Complex<PartOf<Join<A, B>>>>
DEVICE bool operator==(A a, B b) { return C(a) == C(b); }
template <class A, class B, class = Join<A, B>>
DEVICE bool operator!=(A a, B b) { return !(a == b); }
template <class Z> DEVICE Same<Z> operator+(Z z) { return z; }
template <class Z> DEVICE Same<Z> operator-(Z z) { return {-z.re, -z.im}; }

template <class Z> DEVICE PartOf<Z> real(Z z) { return z.re; }
template <class Z> DEVICE PartOf<Z> imag(Z z) { return z.im; }
template <class Z> DEVICE PartOf<Z> norm(Z z) { return z.re * z.re + z.im * z.im; }
template <class Z> DEVICE PartOf<Z> abs(Z z) { return ::hypot(z.re, z.im); }
template <class Z> DEVICE PartOf<Z> arg(Z z) { return ::atan2(z.im, z.re); }
template <class Z> DEVICE Same<Z> conj(Z z) { return {z.re, -z.im}; }
template <class Z, class = Same<Z>> DEVICE bool isnan(Z z) { return ::isnan(z.re) || ::isnan(z.im); }
template <class Z, class = Same<Z>> DEVICE bool isinf(Z z) { return ::isinf(z.re) || ::isinf(z.im); }
template <class Z, class = Same<Z>> DEVICE bool isfinite(Z z) { return ::isfinite(z.re) && ::isfinite(z.im); }

template <class A, class B = A, class T = decltype(A() * B() * 1.0f)>
DEVICE StandardComplex<T> polar(A radius, B angle = 0) {
  T sine, cosine;
  ::sincos(T(angle), &sine, &cosine);
  return {T(radius) * cosine, sine == 0 ? sine : T(radius) * sine};
}

// Phase factors fill inner loops, so this stays in the argument's precision.
template <class Z> DEVICE Same<Z> exp(Z z) { return polar(::exp(z.re), z.im); }

#define WARPLINE_FUNCTION(name, result)               \
  template <class Z>                                  \
  DEVICE Same<Z> name(Z argument) {                   \
    const c64 z(argument.re, argument.im);            \
    return Complex<PartOf<Z>>(result);                \
  }
WARPLINE_FUNCTION(log, complex::ln(z))
WARPLINE_FUNCTION(log10, complex::log10(z))
WARPLINE_FUNCTION(sqrt, complex::sqrt(z))
WARPLINE_FUNCTION(sin, complex::sin(z))
WARPLINE_FUNCTION(cos, complex::cos(z))
WARPLINE_FUNCTION(tan, complex::tan(z))
WARPLINE_FUNCTION(sinh, complex::sinh(z))
WARPLINE_FUNCTION(cosh, complex::cosh(z))
WARPLINE_FUNCTION(tanh, complex::tanh(z))
WARPLINE_FUNCTION(asin, complex::asin(z))
WARPLINE_FUNCTION(acos, complex::acos(z))
WARPLINE_FUNCTION(atan, complex::atan(z))
WARPLINE_FUNCTION(asinh, complex::over_i(complex::asin(complex::times_i(z))))
WARPLINE_FUNCTION(atanh, complex::over_i(complex::atan(complex::times_i(z))))
WARPLINE_FUNCTION(acosh, ::signbit(z.im) ? complex::over_i(complex::acos(z)) : complex::times_i(complex::acos(z)))

template <class A, class B, class Z = Join<A, B>>
DEVICE Z pow(A base, B exponent) { return Complex<PartOf<Z>>(complex::pow(c64(base), c64(exponent))); }

}  // namespace complex_maths
