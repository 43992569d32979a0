// `<limits>`.
#ifndef WARPLINE_NUMERIC_LIMITS
#define WARPLINE_NUMERIC_LIMITS
#include <type_traits>
extern "C++" {
namespace std {

// The parentheses keep users' `min` and `max` macros out.
template <class _T, bool = is_integral_v<_T>>
struct __limits {
  static constexpr bool is_specialized = false, is_integer = false, is_signed = false;
  static constexpr bool has_infinity = false, has_quiet_NaN = false;
};

template <class _T>
struct __limits<_T, true> {
  static constexpr bool is_specialized = true, is_integer = true, is_exact = true, is_iec559 = false;
  static constexpr bool is_signed = is_signed_v<_T>, has_infinity = false, has_quiet_NaN = false;
  static constexpr int radix = 2, digits = is_same_v<_T, bool> ? 1 : 8 * sizeof(_T) - is_signed;
  static constexpr int digits10 = digits * 30103 / 100000;
  static constexpr _T(max)() { return _T(~0ull >> (64 - digits)); }
  static constexpr _T(min)() { return is_signed ? _T(~(~0ull >> (64 - digits))) : _T(0); }
  static constexpr _T lowest() { return (min)(); }
  static constexpr _T epsilon() { return 0; }
  static constexpr _T infinity() { return 0; }
  static constexpr _T quiet_NaN() { return 0; }
};

#define WARPLINE_FLOAT_LIMITS(T, DIGITS, DIGITS10, EXPONENT, LEAST, MOST, EPSILON)                        \
  template <>                                                                                             \
  struct __limits<T> {                                                                                    \
    static constexpr bool is_specialized = true, is_integer = false, is_exact = false, is_iec559 = true; \
    static constexpr bool is_signed = true, has_infinity = true, has_quiet_NaN = true;                    \
    static constexpr int radix = 2, digits = DIGITS, digits10 = DIGITS10;                                 \
    static constexpr int min_exponent = 3 - EXPONENT, max_exponent = EXPONENT;                            \
    static constexpr T(min)() { return LEAST; }                                                           \
    static constexpr T(max)() { return MOST; }                                                            \
    static constexpr T lowest() { return -MOST; }                                                         \
    static constexpr T epsilon() { return EPSILON; }                                                      \
    static constexpr T denorm_min() { return LEAST * EPSILON; }                                           \
    static constexpr T infinity() { return __INFINITY__; }                                                \
    static constexpr T quiet_NaN() { return __NAN__; }                                                    \
  };
WARPLINE_FLOAT_LIMITS(float, 24, 6, 128, 0x1p-126f, 0x1.fffffep127f, 0x1p-23f)
WARPLINE_FLOAT_LIMITS(double, 53, 15, 1024, 0x1p-1022, 0x1.fffffffffffffp1023, 0x1p-52)

template <class _T> struct numeric_limits : __limits<remove_cv_t<_T>> {};

}  // namespace std
}
#endif
