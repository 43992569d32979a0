// Lists the indices of the elements of each line that lie beyond its k-th, and then of those that equal
// it, up to k in all. Bound by memory.
//
// A warp takes a chunk of a line. A first launch counts both kinds. The running sums of those counts say
// where a second launch writes them, which reads only the chunks that have any.
#include "block/shuffle.cuh"
#include "layout/walk.cuh"
#include "ops/array/keys.cuh"

// `CHUNK` in src/ops/array/top_k/cuda.rs.
constexpr int CHUNK = 1024;

// `Listing` in src/ops/array/top_k/cuda.rs. The walk has the start of each line, whose elements are
// adjacent. The other arrays are packed.
struct Listing {
  const u64* limits;  // the key of each line's k-th
  u32* counts;        // by line, kind and chunk
  const u64* ends;    // their running sums within each line; null in the first launch
  u64* indices;
  u64 length, chunks, k, flip, seeks_least, first_block;
};

template <class T>
DEVICE void list_beyond(const Walk<1>& walk, const Listing& job) {
  constexpr int LOADS = 8;
  u64 line = (job.first_block * BLOCK + thread_in_grid()) / WARP, start[1], places[2] = {};
  const u64 chunk = split_index(line, job.chunks), entry = 2 * line * job.chunks + chunk;
  if (line >= walk.count) return;
  if (job.ends) {
    const u32 beyond = job.counts[entry], equal = job.counts[entry + job.chunks];
    places[0] = job.ends[entry] - beyond, places[1] = job.ends[entry + job.chunks] - equal;
    if (beyond == 0 && (equal == 0 || places[1] >= job.k)) return;
  }
  walk.locate(line, start);
  const T* const values = (const T*)start[0] + chunk * CHUNK;
  const u32 length = min(job.length - chunk * CHUNK, u64(CHUNK)), lane = threadIdx.x % WARP;
  const Key<T> turn = job.seeks_least ? ~Key<T>(0) : 0, limit = job.limits[line] ^ turn;
  u32 counts[2] = {};
#pragma unroll 1
  for (u32 first = lane; first - lane < length; first += LOADS * WARP) {
    T loaded[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) loaded[k] = values[min(first + k * WARP, length - 1)];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      const Key<T> key = key_of(loaded[k], job.flip) ^ turn;
      const bool is_listed = key >= limit && first + k * WARP < length, is_equal = key == limit;
      const u32 listed = __ballot_sync(ALL_LANES, is_listed);
      if (listed == 0) continue;
      const u32 equal = __ballot_sync(ALL_LANES, is_listed && is_equal), beyond = listed ^ equal;
      const u64 place = is_equal ? places[1] + counts[1] + __popc(equal & earlier_lanes()) : places[0] + counts[0] + __popc(beyond & earlier_lanes());
      if (job.ends && is_listed && place < job.k) job.indices[line * job.k + place] = chunk * CHUNK + first + k * WARP;
      counts[0] += __popc(beyond), counts[1] += __popc(equal);
    }
  }
  if (!job.ends && lane == 0) job.counts[entry] = counts[0], job.counts[entry + job.chunks] = counts[1];
}

#define LIST_BEYOND(T) KERNEL(BLOCK, 5) list_beyond_##T(Walk<1> walk, Listing job) { list_beyond<T>(walk, job); }
FOR_KEYS(LIST_BEYOND)
