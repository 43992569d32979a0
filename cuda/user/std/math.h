// NVRTC has the functions already.
#pragma once
#define INFINITY __INFINITY__
#define NAN __NAN__
#define HUGE_VALF INFINITY
#define HUGE_VAL ((double)INFINITY)

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476

namespace std {
using ::abs, ::fabs, ::fmin, ::fmax, ::fmod, ::remainder, ::fma, ::copysign, ::frexp, ::ldexp, ::modf;
using ::floor, ::ceil, ::round, ::trunc, ::rint, ::nearbyint, ::lround, ::nextafter;
using ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::pow, ::sqrt, ::cbrt, ::hypot;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2;
using ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh, ::erf, ::erfc, ::lgamma, ::tgamma;
using ::isnan, ::isinf, ::isfinite, ::signbit;
}
