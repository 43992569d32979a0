// Moves entries between plain arrays and a pass, when a matrix is built or taken apart. A thread takes
// a row, which has at most 256 entries.
#include "ops/linalg/sparse_job.cuh"

// Calls `visit` with the number of each entry of a row, padding included, and its place in the pass.
template <class T, class Index, class Visit>
DEVICE void for_places(const Job<T, Index>& job, u32 row, Visit visit) {
  const u32 first = job.starts ? job.starts[row] : row, step = job.starts ? 1 : job.rows;
  const u32 pairs = job.starts ? job.starts[row + 1] - first : job.pairs;
#pragma unroll 1
  for (u32 entry = 0; entry < 2 * pairs; ++entry) visit(entry, 2 * (first + u64(entry / 2) * step) + entry % 2);
}

// Each range has a row's first entry and its length.
template <class T, class Index>
DEVICE void pack_rows(const Job<T, Index>& job, const uint2* ranges, const u32* columns, const T* values) {
  const u32 row = thread_in_grid();
  if (row >= job.rows) return;
  const uint2 range = ranges[row];
  for_places(job, row, [&](u32 entry, u64 place) {
    ((Index*)job.indices)[place] = entry < range.y ? columns[range.x + entry] : job.dense_rows;
    ((T*)job.values)[place] = entry < range.y ? values[range.x + entry] : 0;
  });
}

template <class T, class Index>
DEVICE void unpack_rows(const Job<T, Index>& job, u32* rows, u32* columns, T* values) {
  const u32 row = thread_in_grid();
  if (row >= job.rows) return;
  const u32 target = job.targets ? job.targets[row] : row;
  for_places(job, row, [&](u32, u64 place) {
    rows[place] = target, columns[place] = ((const Index*)job.indices)[place], values[place] = ((const T*)job.values)[place];
  });
}

#define ENTRIES(T, Index)                                                                                          \
  KERNEL(BLOCK) pack_##T##_##Index(Job<T, Index> job, const uint2* ranges, const u32* columns, const T* values) {  \
    pack_rows(job, ranges, columns, values);                                                                       \
  }                                                                                                                \
  KERNEL(BLOCK) unpack_##T##_##Index(Job<T, Index> job, u32* rows, u32* columns, T* values) {                      \
    unpack_rows(job, rows, columns, values);                                                                       \
  }
ENTRIES(f32, u16) ENTRIES(f32, u32) ENTRIES(f64, u16) ENTRIES(f64, u32)
