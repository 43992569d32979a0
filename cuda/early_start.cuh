// From Hopper on, a kernel can be launched while the one before it still drains, which hides about
// a microsecond of the gap between them; `Stream::launch_early` in src/driver/queue/launch.rs.
#pragma once
#include "common.cuh"

// The assembler may move a read-only load above the wait, since it takes that memory for unchanging
// from the launch on. So such a kernel's loads are coherent ones. Include this header first.
#if __CUDA_ARCH__ >= 900
#define __ldg __ldca
#endif

// Every thread of such a kernel calls this before it touches global memory.
DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
