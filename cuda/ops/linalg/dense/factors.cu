// Checks the matrices that cuSOLVER takes and leaves, which are packed by columns, and finds determinants.
// Bound by memory.
#include "complex.cuh"
#include "ops/linalg/failure.cuh"

// `Triangle` in src/ops/linalg/dense/packed.rs.
enum Triangle : u32 { BOTH, LOWER, UPPER };

// Elements for one thread of `trim`; `SHARE` in src/ops/linalg/dense/cuda.rs.
constexpr int SHARE = 4;

// `Factors` in src/ops/linalg/dense/cuda.rs. A complex element is two parts.
struct Factors {
  void* start;
  u64* first_failure;
  u64 count;
  f64 tolerance;
  u32 rows, columns, parts, kept;
};

// Makes zeros of what lies outside the kept triangle, and reports whatever else is not finite.
template <class T>
DEVICE void trim(const Factors& job) {
#pragma unroll
  for (int k = 0; k < SHARE; ++k) {
    u64 place = (u64(blockIdx.x) * SHARE + k) * BLOCK + threadIdx.x;
    T* const parts = (T*)job.start + place * job.parts;
    const u32 row = split_index(place, job.rows), column = split_index(place, job.columns);
    if (place >= job.count) return;
    if ((job.kept == LOWER && row < column) || (job.kept == UPPER && row > column)) parts[0] = parts[job.parts - 1] = 0;
    else if (!isfinite(parts[0]) | !isfinite(parts[job.parts - 1])) report(job.first_failure, place, NOT_FINITE);
  }
}

// A warp compares one pivot of an LU factorisation with the terms that cancelled in it.
template <class T>
DEVICE void find_lost_pivot(const Factors& job) {
  u64 place = thread_in_grid() / WARP;
  const u32 row = split_index(place, job.rows);
  if (place >= job.count) return;
  const auto size = [&](u32 y, u32 x) {
    const T* parts = (const T*)job.start + ((place * job.rows + x) * job.rows + y) * job.parts;
    return fabs(parts[0]) + (job.parts == 2 ? fabs(parts[1]) : 0);
  };
  T cancelled = 0;
#pragma unroll 4
  for (u32 term = threadIdx.x % WARP; term < row; term += WARP) cancelled = fmax(cancelled, size(row, term) * size(term, row));
  if (!(size(row, row) > T(job.tolerance) * cancelled)) report(job.first_failure, place, SINGULAR);
}

// A thread finds the determinant of one LU factorisation, in doubles. It keeps the powers of two apart, so
// that the product does not overflow on the way. Rows count from 1.
template <class T>
DEVICE void multiply_pivots(const Factors& job, const u32* rows, f64* determinants) {
  const u64 place = thread_in_grid();
  if (place >= job.count) return;
  c64 product = 1;
  int exponent = 0, more;
#pragma unroll 1
  for (u32 row = 0; row < job.rows; ++row) {
    const T* parts = (const T*)job.start + ((place * job.rows + row) * job.rows + row) * job.parts;
    if (product != c64(0)) product *= c64(parts[0], job.parts == 2 ? parts[1] : 0);
    if (rows[place * job.rows + row] != row + 1) product = -product;
    frexp(fmax(fabs(product.re), fabs(product.im)), &more);
    product = {scalbn(product.re, -more), scalbn(product.im, -more)}, exponent += more;
  }
  if (job.parts == 2) determinants[2 * place + 1] = scalbn(product.im, exponent);
  determinants[place * job.parts] = scalbn(product.re, exponent);
}

#define FACTORS(T)                                                                                \
  KERNEL(BLOCK) trim_##T(Factors job) { trim<T>(job); }                                           \
  KERNEL(BLOCK) find_lost_pivot_##T(Factors job) { find_lost_pivot<T>(job); }                     \
  KERNEL(BLOCK) multiply_pivots_##T(Factors job, const u32* rows, f64* determinants) {            \
    multiply_pivots<T>(job, rows, determinants);                                                  \
  }
FACTORS(f32) FACTORS(f64)
