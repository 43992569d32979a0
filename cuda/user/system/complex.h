// The complex headers of PyCUDA, CuPy and Thrust, as names for the class in cuda/user/complex.h.
#ifndef WARPLINE_COMPLEX_NAMES
#define WARPLINE_COMPLEX_NAMES
extern "C++" {
namespace thrust {
template <class T> using complex = warpline::StandardComplex<T>;
using namespace warpline::complex_maths;
}
namespace pycuda {
using thrust::complex;
using namespace warpline::complex_maths;
}
}
// PyCUDA's fields.
#define _M_re re
#define _M_im im
#endif
