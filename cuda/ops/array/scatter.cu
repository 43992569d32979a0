// Adds values to the elements that their indices name, in an order that repeats.
#include "block/shuffle.cuh"
#include "ops/array/scatter.cuh"

// Adding -0 changes no float, not even -0.
template <class T>
DEVICE T nothing() {
  return -T(0);
}

template <class T>
using Sum = If<Kind<T>::IS_INTEGER, Wrapping<T>, f64>;

// `Bins` in src/ops/array/scatter/cuda.rs.
struct Bins {
  void* sums;  // by column, bin and chunk
  u32* has_bad_index;
  u64 chunk_length, chunks, first_block;
  i64 target_stride;
  u32 count, copies_log2;
};

// For a short target: a block sums one chunk of one column. Each warp has sums of its own in shared
// memory, if there is room a copy for each lane. Lanes that name the same sum add up first.
template <class T>
DEVICE void sum_chunk(const Walk<2>& walk, Source source, const Bins& bins) {
  constexpr int LOADS = 4;
  extern __shared__ u64 shared[];
  T* sums = (T*)shared;
  const u32 copies = 1 << bins.copies_log2, slots = bins.count * copies, copy = threadIdx.x & (copies - 1);
  for (u32 at = threadIdx.x; at < BLOCK / WARP * slots; at += BLOCK) sums[at] = nothing<T>();
  __syncthreads();

  u64 chunk = bins.first_block + blockIdx.x, line[2];
  const u64 column = split_index(chunk, walk.count), first = chunk * bins.chunk_length;
  walk.locate(column, line);
  const u32 length = min(bins.chunk_length, source.length - first);
  source.indices += first * source.index_stride, line[1] += first * source.value_stride;
  // The lanes that share this one's copy.
  const u32 rivals = ALL_LANES / u32((1ull << copies) - 1) << copy;
  T* own = sums + threadIdx.x / WARP * slots + copy;
  bool is_bad = false;
#pragma unroll 1
  for (u32 done = 0; done < length; done += LOADS * BLOCK) {
    u64 indices[LOADS];
    T values[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      const u32 at = min(done + k * BLOCK + threadIdx.x, length - 1);
      indices[k] = source.index(at), values[k] = source.value<T>(line[1], at);
    }
    u32 peers[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      if (indices[k] >= bins.count) is_bad = true, indices[k] = 0;
      peers[k] = rivals;
    }
#pragma unroll 1
    for (u32 bit = 1; copies < WARP && bit < bins.count; bit *= 2) {
#pragma unroll
      for (int k = 0; k < LOADS; ++k) peers[k] &= agreeing_lanes(indices[k], bit);
    }
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      // A scan along each list of peers, whose links reach twice as far in each step.
      T sum = done + k * BLOCK + threadIdx.x < length ? values[k] : nothing<T>();
#pragma unroll 1
      for (int link = 31 - __clz(peers[k] & earlier_lanes()); __any_sync(ALL_LANES, link >= 0);) {
        const T earlier = of_lane(sum, link);
        const int next = of_lane(link, link);
        if (link >= 0) sum += earlier, link = next;
      }
      if (peers[k] >> threadIdx.x % WARP == 1) own[u32(indices[k]) * copies] += sum;
      __syncwarp();
    }
  }
  if (is_bad) *bins.has_bad_index = 1;
  __syncthreads();

#pragma unroll 1
  for (u32 done = 0; done < slots; done += BLOCK) {
    const u32 slot = min(done + threadIdx.x, slots - 1);
    Sum<T> sum = sums[slot];
#pragma unroll
    for (int warp = 1; warp < BLOCK / WARP; ++warp) sum += sums[warp * slots + slot];
    sum = group_total<Plus>(sum, copies);
    if (copy == 0 && done + threadIdx.x < slots) ((Sum<T>*)bins.sums)[(column * bins.count + slot / copies) * bins.chunks + chunk] = sum;
  }
}

// A warp adds the sums of the chunks to one element of the target.
template <class T>
DEVICE void add_chunks(const Walk<2>& walk, const Bins& bins) {
  u64 column = (bins.first_block * BLOCK + thread_in_grid()) / WARP, line[2];
  const Sum<T>* sums = (const Sum<T>*)bins.sums + column * bins.chunks;
  const u64 bin = split_index(column, bins.count);
  if (column >= walk.count) return;
  Sum<T> sum = nothing<T>();
#pragma unroll 4
  for (u32 chunk = threadIdx.x % WARP; chunk < u32(bins.chunks); chunk += WARP) sum += sums[chunk];
  sum = group_total<Plus>(sum, WARP);
  walk.locate(column, line);
  if (threadIdx.x % WARP == 0) *(T*)(line[0] + bin * bins.target_stride) += sum;
}

// Values for one thread; `PIECE` in src/ops/array/scatter/cuda.rs.
constexpr int PIECE = 32;

// `Runs` in src/ops/array/scatter/cuda.rs.
struct Runs {
  const u64* order;  // that sorts the indices; null if they are sorted
  u64* open_indices;  // two for each piece; null if there is one piece
  void* open_sums;    // for each of those, by column
  i64 target_stride;
  u64 first_block;
  Merge merge;
};

// For any target: a thread merges each run of equal indices in one piece of one column. The first and
// the last run may go on in other pieces, so they are left open, as the values of a shorter pass.
template <class T>
DEVICE void add_runs(const Walk<2>& walk, const Source& source, const Runs& runs) {
  u64 piece = runs.first_block * BLOCK + thread_in_grid(), line[2];
  const u64 column = split_index(piece, walk.count), first = piece * PIECE;
  if (first >= source.length) return;
  walk.locate(column, line);
  const auto leave_open = [&](u64 slot, u64 index, T sum) {
    if (column == 0) runs.open_indices[slot] = index;
    ((T*)runs.open_sums)[slot * walk.count + column] = sum;
  };
  const auto add = [&](u64 index, T sum) {
    T& target = *(T*)(line[0] + index * runs.target_stride);
    target = runs.merge.of(target, sum);
  };

  u64 index = 0;
  T sum = nothing<T>();
  bool is_open = runs.open_indices;
#pragma unroll 1
  for (u64 at = first; at < min(first + PIECE, source.length); ++at) {
    const u64 from = runs.order ? runs.order[at] : at, next = source.index(from);
    const T value = source.value<T>(line[1], from);
    if (at > first && next != index) {
      if (is_open) leave_open(2 * piece, index, sum);
      else add(index, sum);
      is_open = false;
    }
    sum = at == first || next != index ? value : runs.merge.of(sum, value), index = next;
  }
  if (is_open) leave_open(2 * piece, index, runs.merge.how == ADD ? nothing<T>() : sum);
  if (runs.open_indices) leave_open(2 * piece + 1, index, sum);
  else add(index, sum);
}

#define SCATTER(T)                                                                                                \
  KERNEL(BLOCK, 5) sum_chunks_##T(Walk<2> walk, Source source, Bins bins) { sum_chunk<T>(walk, source, bins); }   \
  KERNEL(BLOCK) add_chunks_##T(Walk<2> walk, Bins bins) { add_chunks<T>(walk, bins); }                            \
  KERNEL(BLOCK) add_runs_##T(Walk<2> walk, Source source, Runs runs) { add_runs<T>(walk, source, runs); }
FOR_KEYS(SCATTER)
