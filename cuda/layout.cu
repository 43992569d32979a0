// Strided copy and fill, by the width of the unit moved. Bound by memory; a thread per unit.
#include "walk.cuh"

template <class Unit>
DEVICE void copy(const Walk<2>& walk) {
  for (u64 index = thread_in_grid(); index < walk.count; index += threads_in_grid()) {
    u64 address[2];
    walk.locate(index, address);
    *(Unit*)address[0] = *(const Unit*)address[1];
  }
}

template <class Unit>
DEVICE void fill(const Walk<1>& walk, Unit value) {
  for (u64 index = thread_in_grid(); index < walk.count; index += threads_in_grid()) {
    u64 address[1];
    walk.locate(index, address);
    *(Unit*)address[0] = value;
  }
}

#define KERNELS(width, Unit)                                     \
  KERNEL(BLOCK) copy_##width(Walk<2> walk) { copy<Unit>(walk); } \
  KERNEL(BLOCK) fill_##width(Walk<1> walk, Unit value) { fill(walk, value); }

KERNELS(1, u8)
KERNELS(2, u16)
KERNELS(4, u32)
KERNELS(8, u64)
KERNELS(16, uint4)
