// One pass of a sparse matrix; src/ops/linalg/sparse/pass.rs describes the layout.
#pragma once
#include "pack.cuh"

// `Job` in src/ops/linalg/sparse/pass.rs.
template <class T, class Index>
struct Job {
  Plane<const T> dense;
  Plane<T> out;
  const Pack<T, 2>* values;
  const Pack<Index, 2>* indices;
  const u32 *starts, *targets;
  u64 width, frames;
  i64 dense_stride, out_stride;
  u32 rows, pairs, dense_rows, has_long_rows;
};
