// What each element-by-element operation computes; src/compute/formulas.rs has the CPU's, under the
// same names. A row gives the name, the number of operands (a, b and c, of type T), the types that it
// takes, its family and its body. The file is included once for the functions, and again for the cases
// of each embedded kernel's switch.
//
// No sum or product of floats is fused with its neighbour, so an expression gives the same results
// as its steps do one by one.

#define OPERATOR(name, symbol)                                                                  \
  FORMULA(name, 2, IS_NUMBER, ARITHMETIC,                                                       \
          if constexpr (!IS_FLOAT<T>) return Wrapping<T>(a) symbol Wrapping<T>(b);              \
          else if constexpr (sizeof(T) == 4) return __f##name##_rn(a, b);                       \
          else return __d##name##_rn(a, b);)
OPERATOR(add, +)
OPERATOR(sub, -)
OPERATOR(mul, *)
#undef OPERATOR

FORMULA(neg, 1, IS_NUMBER, ARITHMETIC,
        if constexpr (IS_INTEGER<T>) return sub<T>(0, a);
        else return -a;)
FORMULA(abs, 1, IS_NUMBER, IS_COMPLEX<T> ? PARTS : ARITHMETIC,
        if constexpr (IS_COMPLEX<T>) return ::hypot(a.re, a.im);
        else if constexpr (IS_INTEGER<T>) return is_negative(a) ? neg(a) : a;
        else return fabs(a);)
FORMULA(conj, 1, IS_NUMBER, ARITHMETIC,
        if constexpr (IS_COMPLEX<T>) a.im = -a.im;
        return a;)
FORMULA(mul_add, 3, IS_NUMBER, ARITHMETIC,
        if constexpr (IS_FLOAT<T>) return fma(a, b, c);
        else return add(mul(a, b), c);)
FORMULA(div, 2, IS_NUMBER, FUNCTIONS,
        if constexpr (IS_INTEGER<T>) return b == 0 ? 0 : is_negative(b) && b == T(-1) ? neg(a) : a / b;
        else if constexpr (IS_COMPLEX<T>) return T(c64(a) / c64(b));
        else return a / b;)
FORMULA(pow, 2, IS_NUMBER, FUNCTIONS,
        if constexpr (IS_INTEGER<T>) return is_negative(b) && a != 1 && a != T(-1) ? 0 : complex::by_squaring(Wrapping<T>(a), b);
        else if constexpr (IS_COMPLEX<T>) return T(complex::pow(c64(a), c64(b)));
        else return b == 2 ? mul(a, a) : ::pow(a, b);)
FORMULA(fmod, 2, IS_REAL, FUNCTIONS,
        if constexpr (IS_INTEGER<T>) return b == 0 || (is_negative(b) && b == T(-1)) ? 0 : a % b;
        else return ::fmod(a, b);)
FORMULA(remainder, 2, IS_REAL, FUNCTIONS,
        const T rest = fmod(a, b), floored = was_rounded_up(rest, b) ? add(rest, b) : rest;
        if constexpr (IS_INTEGER<T>) return floored;
        else return ::copysign(floored, b);)
// The quotient of floats is whole but for its rounding.
FORMULA(floor_divide, 2, IS_REAL, FUNCTIONS,
        const T rest = fmod(a, b), quotient = sub<T>(div(sub(a, rest), b), was_rounded_up(rest, b));
        if constexpr (IS_INTEGER<T>) return quotient;
        else return b == 0 ? a / b : ::copysign(quotient - ::floor(quotient) > T(0.5) ? ::ceil(quotient) : ::floor(quotient), a / b);)

FORMULA(minimum, 2, IS_REAL, ARITHMETIC, return a < b || a != a ? a : b;)
FORMULA(maximum, 2, IS_REAL, ARITHMETIC, return a > b || a != a ? a : b;)
FORMULA(clamp, 3, IS_REAL, ARITHMETIC, return minimum(maximum(a, b), c);)
FORMULA(sign, 1, IS_REAL, ARITHMETIC, return a > 0 ? 1 : is_negative(a) ? T(-1) : a == 0 ? 0 : a;)
// Of two zeros, a sum is -0 only if both are.
FORMULA(greatest, 2, IS_REAL, ARITHMETIC, return IS_FLOAT<T> && a == 0 && b == 0 ? add(a, b) : maximum(a, b);)
FORMULA(least, 2, IS_REAL, ARITHMETIC,
        if constexpr (IS_INTEGER<T>) return minimum(a, b);
        else return -greatest(-a, -b);)
FORMULA(copysign, 2, IS_FLOAT, ARITHMETIC, return ::copysign(a, b);)
FORMULA(nan_to_num, 1, IS_FLOAT, ARITHMETIC,
        constexpr T LARGEST = sizeof(T) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023;
        return a != a ? 0 : clamp(a, -LARGEST, LARGEST);)

FORMULA(bitwise_and, 2, IS_INTEGER, ARITHMETIC, return a & b;)
FORMULA(bitwise_or, 2, IS_INTEGER, ARITHMETIC, return a | b;)
FORMULA(bitwise_xor, 2, IS_INTEGER, ARITHMETIC, return a ^ b;)
FORMULA(bitwise_not, 1, IS_INTEGER, ARITHMETIC, return ~a;)
FORMULA(left_shift, 2, IS_INTEGER, ARITHMETIC, return Wrapping<T>(a) << (b & (8 * sizeof(T) - 1));)
FORMULA(right_shift, 2, IS_INTEGER, ARITHMETIC, return a >> (b & (8 * sizeof(T) - 1));)

FORMULA(equal, 2, IS_NUMBER, MASKS, return a == b;)
FORMULA(not_equal, 2, IS_NUMBER, MASKS, return a != b;)
FORMULA(less, 2, IS_REAL, MASKS, return a < b;)
FORMULA(less_equal, 2, IS_REAL, MASKS, return a <= b;)
FORMULA(greater, 2, IS_REAL, MASKS, return a > b;)
FORMULA(greater_equal, 2, IS_REAL, MASKS, return a >= b;)
FORMULA(logical_and, 2, IS_NUMBER, MASKS, return (a != T(0)) & (b != T(0));)
FORMULA(logical_or, 2, IS_NUMBER, MASKS, return (a != T(0)) | (b != T(0));)
FORMULA(logical_not, 1, IS_NUMBER, MASKS, return a == T(0);)
FORMULA(is_nan, 1, IS_INEXACT, MASKS, return a != a;)
FORMULA(is_finite, 1, IS_INEXACT, MASKS, return a - a == T(0);)
FORMULA(is_infinite, 1, IS_INEXACT, MASKS,
        if constexpr (IS_COMPLEX<T>) return isinf(a.re) || isinf(a.im);
        else return isinf(a);)

FORMULA(real, 1, IS_COMPLEX, PARTS, return a.re;)
FORMULA(imag, 1, IS_COMPLEX, PARTS, return a.im;)
FORMULA(arg, 1, IS_INEXACT, IS_COMPLEX<T> ? PARTS : FUNCTIONS,
        if constexpr (IS_COMPLEX<T>) return ::atan2(a.im, a.re);
        else return ::atan2(T(0), a);)
FORMULA(norm_sqr, 1, IS_INEXACT, IS_COMPLEX<T> ? PARTS : ARITHMETIC,
        if constexpr (IS_COMPLEX<T>) return add(mul(a.re, a.re), mul(a.im, a.im));
        else return mul(a, a);)

FORMULA(atan2, 2, IS_FLOAT, FUNCTIONS, return ::atan2(a, b);)
FORMULA(hypot, 2, IS_FLOAT, FUNCTIONS, return ::hypot(a, b);)
FORMULA(erfc, 1, IS_FLOAT, FUNCTIONS,
        if constexpr (sizeof(T) == 4) return single_erfc(a);
        else return ::erfc(a);)

// Each of the rest gives its name, and C's name for it.
#define OF_FLOAT(name, in_c) FORMULA(name, 1, IS_FLOAT, FUNCTIONS, return ::in_c(a);)
OF_FLOAT(floor, floor)
OF_FLOAT(ceil, ceil)
OF_FLOAT(trunc, trunc)
OF_FLOAT(round, round)
OF_FLOAT(round_ties_even, rint)
OF_FLOAT(rsqrt, rsqrt)
OF_FLOAT(exp2, exp2)
OF_FLOAT(exp_m1, expm1)
OF_FLOAT(log2, log2)
OF_FLOAT(ln_1p, log1p)
OF_FLOAT(asinh, asinh)
OF_FLOAT(acosh, acosh)
OF_FLOAT(atanh, atanh)
OF_FLOAT(erf, erf)
#undef OF_FLOAT

// Both complex types are computed in double precision.
#define OF_INEXACT(name, in_c)                                         \
  FORMULA(name, 1, IS_INEXACT, FUNCTIONS,                              \
          if constexpr (IS_COMPLEX<T>) return T(complex::name(c64(a))); \
          else return ::in_c(a);)
OF_INEXACT(exp, exp)
OF_INEXACT(ln, log)
OF_INEXACT(log10, log10)
OF_INEXACT(sqrt, sqrt)
OF_INEXACT(sin, formula::sinusoid<false>)
OF_INEXACT(cos, formula::sinusoid<true>)
OF_INEXACT(tan, tan)
OF_INEXACT(asin, asin)
OF_INEXACT(acos, acos)
OF_INEXACT(atan, atan)
OF_INEXACT(sinh, sinh)
OF_INEXACT(cosh, cosh)
OF_INEXACT(tanh, tanh)
#undef OF_INEXACT
