// A binary search for each value. Bound by the latency of its loads; a thread for each value.
#include "layout/walk.cuh"
#include "ops/array/keys.cuh"

// `Sorted` in src/ops/array/search.rs.
struct Sorted {
  u64 start, length;
  i64 byte_stride;
  u64 flip, seeks_right, first_block;
};

// The walk's arrays are the values and their places.
template <class T>
DEVICE void search_sorted(const Walk<2>& walk, const Sorted& sorted) {
  const u64 position = sorted.first_block * BLOCK + thread_in_grid();
  if (position >= walk.count) return;
  u64 address[2], low = 0;
  walk.locate(position, address);
  const Key<T> key = key_of(*(const T*)address[0], sorted.flip);
  for (u64 high = sorted.length; low < high;) {
    const u64 middle = (low + high) / 2;
    const Key<T> found = key_of(*(const T*)(sorted.start + middle * sorted.byte_stride), sorted.flip);
    if (sorted.seeks_right ? found <= key : found < key) low = middle + 1;
    else high = middle;
  }
  *(u64*)address[1] = low;
}

#define SEARCH(T) KERNEL(BLOCK) search_##T(Walk<2> walk, Sorted sorted) { search_sorted<T>(walk, sorted); }
FOR_KEYS(SEARCH)
