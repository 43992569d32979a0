// Twists points, and their normals, about an axis. Bound by memory: each is read and written once.
#include "ops/twist/turn.cuh"

// Moves a block's values between global and shared memory, as vectors if there are all CAPACITY.
template <int CAPACITY, class T>
DEVICE void move_tile(T* to, const T* from, u32 count) {
  constexpr int VECTORS = CAPACITY * sizeof(T) / VECTOR, ROUNDS = (VECTORS + BLOCK - 1) / BLOCK;
  if (count == CAPACITY) {
    uint4 held[ROUNDS];
#pragma unroll
    for (int k = 0; k < ROUNDS; ++k)
      if (k * BLOCK + threadIdx.x < VECTORS) held[k] = ((const uint4*)from)[k * BLOCK + threadIdx.x];
#pragma unroll
    for (int k = 0; k < ROUNDS; ++k)
      if (k * BLOCK + threadIdx.x < VECTORS) ((uint4*)to)[k * BLOCK + threadIdx.x] = held[k];
  } else {
#pragma unroll 1
    for (u32 at = threadIdx.x; at < count; at += BLOCK) to[at] = from[at];
  }
}

// For contiguous, aligned arrays. Rows of three do not fill vectors, so each block takes a tile
// through shared memory.
template <class T, int WIDTH, bool NORMALS>
DEVICE void tiled(const Job<T>& job) {
  constexpr int TILE = BLOCK * 8 / sizeof(T);  // `tile` in src/ops/twist/cuda.rs
  __shared__ __align__(VECTOR) T points[TILE * WIDTH], normals[NORMALS ? TILE * WIDTH : 1];
  const u64 first = u64(blockIdx.x) * TILE;
  const u32 count = min(u64(TILE), job.count - first);
  move_tile<TILE * WIDTH>(points, job.points.start + first * WIDTH, count * WIDTH);
  if (NORMALS) move_tile<TILE * WIDTH>(normals, job.normals.start + first * WIDTH, count * WIDTH);
  __syncthreads();
#pragma unroll 1
  for (u32 at = threadIdx.x; at < count; at += BLOCK) {
    T *point = points + at * WIDTH, *normal = normals + at * WIDTH;
    const Coordinates<T> p = read(point, 1, job.axis);
    const Turn<T> turn(job, first + at, p.y);
    write(point, 1, job.axis, turn.point(p));
    if (NORMALS) write(normal, 1, job.axis, turn.normal(read(normal, 1, job.axis), p));
  }
  __syncthreads();
  move_tile<TILE * WIDTH>(job.new_points.start + first * WIDTH, points, count * WIDTH);
  if (NORMALS) move_tile<TILE * WIDTH>(job.new_normals.start + first * WIDTH, normals, count * WIDTH);
}

// For any strides: a thread per point.
template <class T>
DEVICE void strided(const Job<T>& job) {
  const u64 at = thread_in_grid();
  if (at >= job.count) return;
  const Coordinates<T> p = read(job.points.row(at), job.points.column_stride, job.axis);
  const Turn<T> turn(job, at, p.y);
  write(job.new_points.row(at), job.new_points.column_stride, job.axis, turn.point(p));
  if (job.width == 4) job.new_points.at(at, 3) = job.points.at(at, 3);
  if (!job.normals.start) return;
  const Coordinates<T> n = read(job.normals.row(at), job.normals.column_stride, job.axis);
  write(job.new_normals.row(at), job.new_normals.column_stride, job.axis, turn.normal(n, p));
  if (job.normal_width == 4) job.new_normals.at(at, 3) = job.normals.at(at, 3);
}

// For contiguous, aligned N x 4 f32 points without normals: a vector per thread.
KERNEL(BLOCK) vectors_f32(Job<f32> job) {
  const u64 at = thread_in_grid();
  if (at >= job.count) return;
  const float4 v = ((const float4*)job.points.start)[at];
  const u32 axis = job.axis;
  using P = Coordinates<f32>;
  P p = axis == 0 ? P{v.z, v.x, v.y} : axis == 1 ? P{v.x, v.y, v.z} : P{v.y, v.z, v.x};
  p = Turn<f32>(job, at, p.y).point(p);
  p = axis == 0 ? P{p.y, p.z, p.x} : axis == 1 ? p : P{p.z, p.x, p.y};
  ((float4*)job.new_points.start)[at] = make_float4(p.x, p.y, p.z, v.w);
}

// Named for the type, then the widths of the points and the normals.
#define TILED(T, WIDTH, NORMAL_WIDTH) \
  KERNEL(BLOCK) tiled_##T##_##WIDTH##_##NORMAL_WIDTH(Job<T> job) { tiled<T, WIDTH, NORMAL_WIDTH != 0>(job); }

TILED(f32, 3, 0)
TILED(f32, 3, 3)
TILED(f32, 4, 4)
TILED(f64, 3, 0)
TILED(f64, 3, 3)
TILED(f64, 4, 0)
TILED(f64, 4, 4)

KERNEL(BLOCK) strided_f32(Job<f32> job) { strided(job); }
KERNEL(BLOCK) strided_f64(Job<f64> job) { strided(job); }
