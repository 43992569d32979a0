// Fixed-width rows times a vector that is too long for shared memory. A thread takes a row.
//
// Bound by streaming the entries. Each is read once, so it is marked to leave L2 first, and a
// solver's vectors stay there from one product to the next.
#include "early_start.cuh"
#include "ops/linalg/sparse_job.cuh"

// Pairs of entries that a thread has in flight.
constexpr int BATCH = 3;

template <class P>
DEVICE P load_once(const P* from) {
  return bit_cast<P>(__ldcs((const Word<sizeof(P)>*)from));
}

template <class T, class Index>
DEVICE void multiply(const Job<T, Index>& job) {
  wait_for_earlier_kernels();
  const u32 row = thread_in_grid();
  if (row >= job.rows) return;
  T sum = 0;
#pragma unroll 1
  for (u32 done = 0; done < job.pairs; done += BATCH) {
    Pack<T, 2> values[BATCH];
    Pack<Index, 2> indices[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const u32 place = min(done + k, job.pairs - 1) * job.rows + row;
      values[k] = load_once(job.values + place), indices[k] = load_once(job.indices + place);
    }
#pragma unroll
    for (int at = 0; at < 2 * BATCH; ++at) {
      const u32 index = indices[at / 2].part[at % 2];
      const bool is_entry = done + at / 2 < job.pairs && index < job.dense_rows;
      sum += (is_entry ? values[at / 2].part[at % 2] : 0) * (is_entry ? job.dense.row(index)[0] : 0);
    }
  }
  job.out.row(row)[0] = sum;
}

#define TIMES_VECTOR(T, Index) KERNEL(BLOCK, 6) times_vector_##T##_##Index(Job<T, Index> job) { multiply(job); }
TIMES_VECTOR(f32, u16) TIMES_VECTOR(f32, u32) TIMES_VECTOR(f64, u16) TIMES_VECTOR(f64, u32)
