// The vocabulary of every kernel. No system header is included, so that NVRTC needs none.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

#define DEVICE __device__ __forceinline__

// The threads of a block, and how many blocks a multiprocessor should have the registers for. Code for a
// card that keeps under 2,048 threads resident, such as a T4, asks for no more blocks than fit.
#ifdef RESIDENT_THREADS
DEVICE constexpr int threads_of(int threads, int = 0) { return threads; }
DEVICE constexpr int blocks_of(int threads, int blocks = 0) { return blocks * threads > RESIDENT_THREADS ? RESIDENT_THREADS / threads : blocks; }
#define KERNEL_BOUNDS(...) __launch_bounds__(threads_of(__VA_ARGS__), blocks_of(__VA_ARGS__))
#else
#define KERNEL_BOUNDS(...) __launch_bounds__(__VA_ARGS__)
#endif

// As a template, a kernel is compiled only if NVRTC is asked for it by name.
#ifdef KERNELS_ON_REQUEST
#define KERNEL(...) template <int> __global__ void KERNEL_BOUNDS(__VA_ARGS__)
#else
#define KERNEL(...) extern "C" __global__ void KERNEL_BOUNDS(__VA_ARGS__)
#endif

constexpr int WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

// The widest load or store, in bytes.
constexpr int VECTOR = 16;

// Threads in a block of a one-dimensional kernel; `BLOCK` in src/driver/queue/launch.rs.
constexpr int BLOCK = 256;

DEVICE u32 thread_in_block() { return threadIdx.y * blockDim.x + threadIdx.x; }
DEVICE u32 threads_in_block() { return blockDim.y * blockDim.x; }
DEVICE u64 thread_in_grid() { return u64(blockIdx.x) * threads_in_block() + thread_in_block(); }
DEVICE u64 threads_in_grid() { return u64(gridDim.x) * threads_in_block(); }

// Values of T between `address` and the next multiple of `bytes`.
template <class T>
DEVICE u32 values_to_boundary(const T* address, u32 bytes) {
  return (0u - u32(u64(address))) % bytes / sizeof(T);
}

// Asks for the line at `address` in L2. The address need not be valid.
DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// Keeps a value in a register, which the compiler would otherwise work out again at every use.
DEVICE u32 held(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

template <class T>
DEVICE T* held(T* address) {
  return (T*)(u64(held(u32(u64(address) >> 32))) << 32 | held(u32(u64(address))));
}

// Divides `index` by `length` and returns the remainder. 64-bit division is five times slower.
DEVICE u64 split_index(u64& index, u64 length) {
  const u64 quotient = (index | length) >> 32 ? index / length : u32(index) / u32(length);
  const u64 remainder = index - quotient * length;
  index = quotient;
  return remainder;
}

// A strided two-axis array; `Plane` in src/layout/plane.rs. Strides count elements.
template <class T>
struct Plane {
  T* start;
  i64 row_stride, column_stride;
  DEVICE T* row(i64 y) const { return start + y * row_stride; }
  DEVICE T& at(i64 y, i64 x) const { return row(y)[x * column_stride]; }
};
