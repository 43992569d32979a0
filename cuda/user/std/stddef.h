#pragma once
// NVRTC 13 takes only the first as a constant, and 11 only the second as a template's argument.
#if !defined(offsetof) && __CUDACC_VER_MAJOR__ >= 12
#define offsetof(Struct, field) ((size_t)__INTADDR__(&((Struct*)0)->field))
#elif !defined(offsetof)
#define offsetof(Struct, field) ((size_t)&((Struct*)0)->field)
#endif

namespace std {
using ::size_t, ::ptrdiff_t;
}
