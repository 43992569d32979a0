// The least and greatest element of an array. Bound by reading it once.
#include "extremes.cuh"
#include "walk.cuh"

// Vectors that a thread has in flight; `LOADS` in src/ops/min_max/cuda.rs.
constexpr int LOADS = 4;

struct Result {
  u64* slot;     // zeros on the card: two words for `publish`, then a count of finished blocks
  u64* mailbox;  // two words of host memory
};

// The last block to finish posts the merged result to the host.
template <class T>
DEVICE void deliver(const Extremes<T> (&found)[1], Result result) {
  publish(found, result.slot);
  __threadfence();
  __syncthreads();
  if (threadIdx.x > 0 || atomicInc((u32*)(result.slot + 2), gridDim.x - 1) < gridDim.x - 1) return;
  __threadfence();
  const volatile u64* merged = result.slot;
  const u64 least = merged[0], greatest = merged[1];
  result.mailbox[0] = least, result.mailbox[1] = greatest;
}

// Blocks stride over tiles of BLOCK x LOADS aligned vectors; single values make up both ends.
template <class T>
DEVICE void contiguous(const T* values, u64 count, Result result) {
  constexpr int PER_VECTOR = VECTOR / sizeof(T), TILE = BLOCK * LOADS;
  const u64 head = min(count, u64(values_to_boundary(values, VECTOR)));
  const u64 vectors = (count - head) / PER_VECTOR, tail = head + vectors * PER_VECTOR;
  const uint4* body = (const uint4*)(values + head);

  Extremes<T> found[1];
  u64 at = u64(blockIdx.x) * TILE + threadIdx.x;
  for (; at + (LOADS - 1) * BLOCK < vectors; at += u64(gridDim.x) * TILE) {
    uint4 loaded[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) loaded[k] = __ldg(body + at + k * BLOCK);
#pragma unroll
    for (int k = 0; k < LOADS; ++k) found[0].add_vector(loaded[k]);
  }
#pragma unroll 1
  for (; at < vectors; at += BLOCK) found[0].add_vector(__ldg(body + at));

  const u64 thread = thread_in_grid();
  if (thread < head) found[0].add(values[thread]);
  if (tail + thread < count) found[0].add(values[tail + thread]);
  deliver(found, result);
}

template <class T>
DEVICE void strided(const Walk<1>& walk, Result result) {
  Extremes<T> found[1];
  for (u64 index = thread_in_grid(); index < walk.count; index += threads_in_grid()) {
    u64 address[1];
    walk.locate(index, address);
    found[0].add(*(const T*)address[0]);
  }
  deliver(found, result);
}

#define KERNELS(T)                                                                                               \
  KERNEL(BLOCK) contiguous_##T(const T* values, u64 count, Result result) { contiguous(values, count, result); } \
  KERNEL(BLOCK) strided_##T(Walk<1> walk, Result result) { strided<T>(walk, result); }

KERNELS(u8)
KERNELS(u16)
KERNELS(u32)
KERNELS(u64)
KERNELS(i8)
KERNELS(i16)
KERNELS(i32)
KERNELS(i64)
KERNELS(f32)
KERNELS(f64)
