// NVRTC has most of this built in, so the toolkit's own may be absent.
#if __has_include_next(<cuda_runtime.h>)
#include_next <cuda_runtime.h>
#endif
