// What nvcc's host headers declare in every source, beside the contents of `std`. A source is given
// only the lines that define a name which it lacks.
typedef unsigned char uchar, u_char;
typedef unsigned short ushort, u_short;
typedef unsigned int uint, u_int;
typedef unsigned long ulong, u_long;
typedef long long ssize_t;
#define CHAR_MIN (char(-1) < 0 ? -128 : 0)
#define CHAR_MAX (char(-1) < 0 ? 127 : 255)
#define RAND_MAX 2147483647
#define MAXFLOAT 0x1.fffffep127f
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_10_EXP 38
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_10_EXP 308
#include <stddef.h>  // offsetof
