// CuPy has its class in the global namespace. The other functions are found by their arguments.
#include <pycuda-complex.hpp>
using thrust::complex;
using thrust::polar;
