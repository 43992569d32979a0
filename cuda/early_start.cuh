// From Hopper on, a kernel can be launched while the one before it still drains, which hides about
// a microsecond of the gap between them; `Stream::launch_early` in src/driver/launch.rs.
#pragma once
#include "common.cuh"

// Every thread of such a kernel calls this before it touches global memory.
DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
