#pragma once
#ifndef offsetof
#define offsetof(Struct, field) ((size_t)__INTADDR__(&((Struct*)0)->field))
#endif

namespace std {
using ::size_t, ::ptrdiff_t;
}
