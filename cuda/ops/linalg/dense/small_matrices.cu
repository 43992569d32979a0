// Solves, inverts and diagonalises stacks of small real matrices. A thread keeps one in its registers.
// src/ops/linalg/dense/small/cpu.rs has the same methods.
#include "layout/walk.cuh"
#include "ops/linalg/failure.cuh"

// `THREADS` in src/ops/linalg/dense/small/cuda.rs.
constexpr int THREADS = 128;

// `Small` in src/ops/linalg/dense/small/cuda.rs. The walk has the start of each matrix and of its
// right-hand side. The results are packed by rows.
struct Small {
  i64 a_strides[2], b_strides[2];  // in bytes
  u64 outs[2];
  u64* first_failure;
  u64 first_block;
  u64 columns;  // of a solution; none for a determinant
  f64 tolerance;
  u32 side;
  u16 is_single, has_b;

  DEVICE f64 read(u64 address) const { return is_single ? *(const f32*)address : *(const f64*)address; }

  DEVICE void write(u64 index, f64 value) const {
    if (is_single) ((f32*)outs[0])[index] = value;
    else ((f64*)outs[0])[index] = value;
  }
};

template <class T>
DEVICE void swap_if(bool condition, T& a, T& b) {
  const T first = a;
  a = condition ? b : a, b = condition ? first : b;
}

// Gaussian elimination with partial pivoting. It works in f64, so that a matrix of singles is called
// singular only if it is. One whose side is below N is padded with the identity.
template <int N>
DEVICE void eliminate(const Walk<2>& walk, const Small& job) {
  const u64 place = job.first_block * THREADS + thread_in_grid();
  if (place >= walk.count) return;
  u64 starts[2];
  walk.locate(place, starts);
  f64 a[N][N], product = 1;
  u32 order[N];
  int exponent = 0;
  bool is_finite = true, is_regular = true;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    order[i] = i;
#pragma unroll
    for (int j = 0; j < N; ++j) a[i][j] = max(i, j) < job.side ? job.read(starts[0] + i * job.a_strides[0] + j * job.a_strides[1]) : i == j;
  }
#pragma unroll
  for (int at = 0; at < N * N; ++at) is_finite &= isfinite(a[at / N][at % N]);
  if (!is_finite) return report(job.first_failure, place, NOT_FINITE);

#pragma unroll
  for (int k = 0; k < N; ++k) {
    // What is no more than the rounding of its own terms is zero.
#pragma unroll
    for (int i = k; i < N; ++i) {
#pragma unroll
      for (int j = 0; j < k; ++j) a[i][k] = fabs(a[i][k]) <= job.tolerance * fabs(a[i][j] * a[j][k]) ? 0 : a[i][k];
    }
#pragma unroll
    for (int i = k + 1; i < N; ++i) {
      const bool is_larger = fabs(a[i][k]) > fabs(a[k][k]);
#pragma unroll
      for (int j = 0; j < N; ++j) swap_if(is_larger, a[k][j], a[i][j]);
      swap_if(is_larger, order[k], order[i]);
      product = is_larger ? -product : product;
    }
    is_regular &= fabs(a[k][k]) > 0;
    // A determinant keeps its powers of two apart, so that it does not overflow on the way.
    int power = 0;
    if (job.columns == 0) product *= frexp(a[k][k], &power), exponent += power;
    // The diagonal keeps the pivots' reciprocals.
    a[k][k] = a[k][k] == 0 ? 0 : 1 / a[k][k];
#pragma unroll
    for (int i = k + 1; i < N; ++i) {
      a[i][k] *= a[k][k];
#pragma unroll
      for (int j = k + 1; j < N; ++j) a[i][j] -= a[i][k] * a[k][j];
    }
  }
  if (job.columns == 0) return job.write(place, scalbn(product, exponent));

#pragma unroll 1
  for (u64 column = 0; column < job.columns; ++column, starts[1] += job.b_strides[1]) {
    f64 x[N];
#pragma unroll
    for (int i = 0; i < N; ++i) x[i] = job.has_b && order[i] < job.side ? job.read(starts[1] + order[i] * job.b_strides[0]) : !job.has_b && order[i] == column;
#pragma unroll
    for (int i = 0; i < N; ++i) {
      is_finite &= isfinite(x[i]);
#pragma unroll
      for (int j = 0; j < i; ++j) x[i] -= a[i][j] * x[j];
    }
#pragma unroll
    for (int i = N - 1; i >= 0; --i) {
#pragma unroll
      for (int j = i + 1; j < N; ++j) x[i] -= a[i][j] * x[j];
      x[i] *= a[i][i];
      if (i < job.side) job.write((place * job.side + i) * job.columns + column, x[i]);
    }
  }
  if (!is_finite | !is_regular) report(job.first_failure, place, is_finite ? SINGULAR : RIGHT_NOT_FINITE);
}

#define ELIMINATE(N) \
  KERNEL(THREADS) eliminate_##N(Walk<2> walk, Small job) { eliminate<N>(walk, job); }
ELIMINATE(2) ELIMINATE(3) ELIMINATE(4) ELIMINATE(6) ELIMINATE(8)

// `SWEEPS` in src/ops/linalg/dense/small/mod.rs.
constexpr int SWEEPS = 12;

// Jacobi's rotations, which unlike the roots of the cubic stay accurate where eigenvalues repeat.
template <class T, int N>
DEVICE void diagonalise(const Walk<2>& walk, const Small& job) {
  const u64 place = job.first_block * THREADS + thread_in_grid();
  if (place >= walk.count) return;
  u64 starts[2];
  walk.locate(place, starts);
  T a[N][N], v[N][N];
  bool is_finite = true;
#pragma unroll
  for (int at = 0; at < N * N; ++at) {
    const int i = at / N, j = at % N;
    v[i][j] = i == j;
    if (j <= i) a[j][i] = a[i][j] = *(const T*)(starts[0] + i * job.a_strides[0] + j * job.a_strides[1]), is_finite &= isfinite(a[i][j]);
  }
  if (!is_finite) return report(job.first_failure, place, NOT_FINITE);

  bool has_turned = true;
#pragma unroll 1
  for (int sweep = 0; has_turned && sweep < SWEEPS; ++sweep) {
    has_turned = false;
#pragma unroll
    for (int at = 0; at < N * N; ++at) {
      const int p = at / N, q = at % N;
      if (q <= p || fabs(a[p][q]) <= T(job.tolerance) * fmax(fabs(a[p][p]), fabs(a[q][q]))) continue;
      has_turned = true;
      const T cot = (a[q][q] / 2 - a[p][p] / 2) / a[p][q], tan = copysign(T(1), cot) / (fabs(cot) + sqrt(cot * cot + 1));
      const T cos = rsqrt(tan * tan + 1), sin = tan * cos;
      const auto turn = [&](T& x, T& y) {
        const T first = x;
        x = cos * x - sin * y, y = sin * first + cos * y;
      };
      a[p][p] -= tan * a[p][q], a[q][q] += tan * a[p][q], a[p][q] = a[q][p] = 0;
#pragma unroll
      for (int r = 0; r < N; ++r) {
        turn(v[r][p], v[r][q]);
        if (r != p && r != q) turn(a[r][p], a[r][q]), a[p][r] = a[r][p], a[q][r] = a[r][q];
      }
    }
  }
#pragma unroll
  for (int at = 0; at < N * N; ++at) {
    const int p = at / N, q = at % N;
    const bool is_less = q > p && a[q][q] < a[p][p];
    swap_if(is_less, a[p][p], a[q][q]);
#pragma unroll
    for (int r = 0; r < N; ++r) swap_if(is_less, v[r][p], v[r][q]);
  }
#pragma unroll
  for (int at = 0; at < N * N; ++at) {
    if (at < N) ((T*)job.outs[0])[place * N + at] = a[at][at];
    if (job.outs[1]) ((T*)job.outs[1])[place * N * N + at] = v[at / N][at % N];
  }
}

#define DIAGONALISE(T, N) \
  KERNEL(THREADS) diagonalise_##T##_##N(Walk<2> walk, Small job) { diagonalise<T, N>(walk, job); }
DIAGONALISE(f32, 2) DIAGONALISE(f32, 3) DIAGONALISE(f64, 2) DIAGONALISE(f64, 3)
