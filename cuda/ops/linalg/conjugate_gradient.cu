// The vector work of one step of conjugate gradient, in three launches. Bound by memory.
//
// The scalars stay on the card, so the host enqueues many steps without a wait. Once the iteration has
// stopped, the steps that are left do nothing.
#include "block/shuffle.cuh"
#include "early_start.cuh"

// `MOST_BLOCKS` in src/ops/linalg/conjugate_gradient/cuda.rs.
constexpr u32 MOST_BLOCKS = 1024;

// The reads that a thread has in flight; `LOADS` in src/ops/linalg/conjugate_gradient/cuda.rs.
constexpr int LOADS = 4;

// `Stop` in src/ops/linalg/conjugate_gradient/cuda.rs.
enum Stop : u32 { RUNNING, SMALL_ENOUGH, NOT_POSITIVE };

// `State` in src/ops/linalg/conjugate_gradient/cuda.rs.
struct State {
  f64 rz, goal, alpha, beta;
  u64 steps;
  u32 stop, finished_blocks;
};

// `Job` in src/ops/linalg/conjugate_gradient/cuda.rs. q is the matrix times p, and z is r times the
// weights, if there are any.
template <class T>
struct Job {
  T *x, *r, *p;
  const T *q, *weights;
  State* state;
  volatile f64* of_block;  // two for each
  u64 length;

  DEVICE T weight(u32 at) const { return weights ? weights[at] : 1; }
};

struct Sums {
  f64 first, second;
  DEVICE Sums operator+(Sums other) const { return {first + other.first, second + other.second}; }
};

// Gives `use` each of this thread's indices and what `read` found there, with several reads in flight.
template <class Read, class Use>
DEVICE void for_elements(u32 length, Read read, Use use) {
#pragma unroll 1
  for (u32 first = blockIdx.x * LOADS * BLOCK + threadIdx.x; first < length; first += gridDim.x * LOADS * BLOCK) {
    decltype(read(0)) found[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) found[k] = read(first + k * BLOCK < length ? first + k * BLOCK : first);
#pragma unroll
    for (int k = 0; k < LOADS; ++k)
      if (first + k * BLOCK < length) use(first + k * BLOCK, found[k]);
  }
}

// Adds up every thread's sums, in a fixed order. Says whether this thread has the total: one does, in
// the block that finishes last. By then no other block reads the state.
template <class T>
DEVICE bool gathers_total(const Job<T>& job, Sums& sums) {
  __shared__ bool is_last;
  sums = block_total<Plus>(group_total<Plus>(sums, WARP));
  if (threadIdx.x == 0) {
    job.of_block[2 * blockIdx.x] = sums.first, job.of_block[2 * blockIdx.x + 1] = sums.second;
    __threadfence();
    is_last = atomicInc(&job.state->finished_blocks, gridDim.x - 1) == gridDim.x - 1;
    if (is_last) __threadfence();
  }
  __syncthreads();
  if (!is_last) return false;
  sums = {};
#pragma unroll
  for (u32 first = 0; first < MOST_BLOCKS; first += BLOCK) {
    const u32 block = min(first + threadIdx.x, gridDim.x - 1);
    const Sums own{job.of_block[2 * block], job.of_block[2 * block + 1]};
    if (first + threadIdx.x < gridDim.x) sums = sums + own;
  }
  sums = block_total<Plus>(group_total<Plus>(sums, WARP));
  return threadIdx.x == 0;
}

// How far to go along p. An alpha of zero tells the last launch that there is no step.
template <class T>
DEVICE void find_length(const Job<T>& job) {
  wait_for_earlier_kernels();
  State& state = *job.state;
  if (state.stop != RUNNING) {
    if (thread_in_grid() == 0) state.alpha = 0;
    return;
  }
  Sums sums{};
  for_elements(job.length, [&](u32 at) { return f64(job.p[at]) * job.q[at]; }, [&](u32, f64 term) { sums.first += term; });
  if (!gathers_total(job, sums)) return;
  const bool is_positive = sums.first > 0 && isfinite(sums.first);
  state.alpha = is_positive ? state.rz / sums.first : 0;
  state.stop = is_positive ? RUNNING : NOT_POSITIVE;
}

template <class T>
DEVICE void update_residual(const Job<T>& job) {
  wait_for_earlier_kernels();
  State& state = *job.state;
  const T alpha = state.alpha;
  if (state.stop != RUNNING) return;
  Sums sums{};
  struct Found { T r, q, weight; };
  const auto read = [&](u32 at) { return Found{job.r[at], job.q[at], job.weight(at)}; };
  for_elements(job.length, read, [&](u32 at, Found found) {
    const T r = job.r[at] = found.r - alpha * found.q;
    sums = sums + Sums{f64(r) * r, f64(r) * (r * found.weight)};
  });
  if (!gathers_total(job, sums)) return;
  state.beta = sums.second / state.rz, state.rz = sums.second, ++state.steps;
  state.stop = sums.first <= state.goal ? SMALL_ENOUGH : RUNNING;
}

// The solution moves here and not with the residual, which spares a read of p.
template <class T>
DEVICE void take_step(const Job<T>& job) {
  wait_for_earlier_kernels();
  const T alpha = job.state->alpha, beta = job.state->beta;
  if (job.state->alpha == 0) return;
  struct Found { T x, p, r, weight; };
  const auto read = [&](u32 at) { return Found{job.x[at], job.p[at], job.r[at], job.weight(at)}; };
  for_elements(job.length, read, [&](u32 at, Found found) {
    job.x[at] = found.x + alpha * found.p;
    job.p[at] = found.r * found.weight + beta * found.p;
  });
}

#define STEPS(T)                                                      \
  KERNEL(BLOCK, 4) length_##T(Job<T> job) { find_length(job); }       \
  KERNEL(BLOCK, 4) residual_##T(Job<T> job) { update_residual(job); } \
  KERNEL(BLOCK, 4) step_##T(Job<T> job) { take_step(job); }
STEPS(f32) STEPS(f64)
