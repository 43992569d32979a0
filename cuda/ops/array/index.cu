// Moves elements to or from the positions that an array of indices gives. Bound by memory.
#include "layout/walk.cuh"

// `Indices` in src/ops/array/index/cuda.rs. A negative one counts as a great one.
struct Indices {
  u64 start, size;
  // Where indices may repeat, a hash table with one more than the last position of each; else null.
  u32* table;
  u64 slots_log2;
  // An index that is not below the length moves nothing, and is noted.
  u64 length;
  u32* has_bad_index;

  DEVICE u64 read(u64 address) const {
    if (size == 4) return *(const u32*)address;
    return size == 8 ? *(const u64*)address : size == 2 ? *(const u16*)address : *(const u8*)address;
  }

  DEVICE u64 address_of(u32 holder) const { return start + (holder - 1) * size; }

  // Neighbouring indices first try neighbouring slots, so that sorted ones coalesce.
  DEVICE u32* slot(u64 index, u32 attempt) const {
    const auto scrambled = [](u64 value) { return u32(value * 0x9e3779b97f4a7c15 >> 32); };
    const u32 at = u32(index) + scrambled(index >> slots_log2) + attempt * (scrambled(index) | 1);
    return table + (at & ((1u << slots_log2) - 1));
  }

  // A word after the table, which spares distinct indices the search.
  DEVICE u32& any_repeats() const { return table[1u << slots_log2]; }

  DEVICE bool is_last(u64 index, u64 address) const {
    if (!any_repeats()) return true;
    for (u32 attempt = 0;; ++attempt) {
      const u64 holder = address_of(*slot(index, attempt));
      if (holder == address) return true;
      if (read(holder) == index) return false;
    }
  }
};

// Indices that a thread has in flight; `DEPTH` in src/ops/array/index/cuda.rs.
constexpr int DEPTH = 4;

// Fills a table of zeros. Threads past the end enter the last index again, which changes nothing.
KERNEL(BLOCK) find_last(Indices indices, u32 count) {
  u32 own[DEPTH], holder[DEPTH];
  u64 index[DEPTH];
#pragma unroll
  for (int k = 0; k < DEPTH; ++k) {
    own[k] = min((blockIdx.x * DEPTH + k) * BLOCK + threadIdx.x + 1, count);
    index[k] = indices.read(indices.address_of(own[k]));
  }
#pragma unroll
  for (int k = 0; k < DEPTH; ++k) holder[k] = atomicCAS(indices.slot(index[k], 0), 0, own[k]);
#pragma unroll
  for (int k = 0; k < DEPTH; ++k) {
    u32 attempt = 0;
    while (holder[k] && indices.read(indices.address_of(holder[k])) != index[k])
      holder[k] = atomicCAS(indices.slot(index[k], ++attempt), 0, own[k]);
    if (!holder[k] || holder[k] == own[k]) continue;
    atomicMax(indices.slot(index[k], attempt), own[k]);
    if (!indices.any_repeats()) indices.any_repeats() = 1;
  }
}

// The walk's arrays are the plain one, the start of the indexed one's line, and the indices.
template <class Unit>
DEVICE void move(const Walk<3>& walk, const Indices& indices, i64 byte_stride, bool puts) {
  const u64 first = u64(blockIdx.x) * DEPTH * BLOCK + threadIdx.x;
  u64 addresses[DEPTH][3], index[DEPTH];
  Unit units[DEPTH];
#pragma unroll
  for (int k = 0; k < DEPTH; ++k) {
    const u64 position = min(first + k * BLOCK, walk.count - 1);
    if (walk.count >> 32) walk.locate(position, addresses[k]);
    else walk.locate(u32(position), addresses[k]);
    if (puts) units[k] = *(const Unit*)addresses[k][0];
    index[k] = indices.read(addresses[k][2]);
  }
#pragma unroll
  for (int k = 0; k < DEPTH; ++k) {
    addresses[k][1] += index[k] * byte_stride;
    if (index[k] >= indices.length) *indices.has_bad_index = 1;
    else if (!puts) units[k] = *(const Unit*)addresses[k][1];
  }
#pragma unroll
  for (int k = 0; k < DEPTH; ++k) {
    if (first + k * BLOCK >= walk.count || index[k] >= indices.length) continue;
    if (!indices.table || indices.is_last(index[k], addresses[k][2])) *(Unit*)(puts ? addresses[k][1] : addresses[k][0]) = units[k];
  }
}

#define MOVE(width, Unit)                                                                  \
  KERNEL(BLOCK) move_##width(Walk<3> walk, Indices indices, i64 byte_stride, u32 puts) { \
    move<Unit>(walk, indices, byte_stride, puts);                                          \
  }
MOVE(1, u8) MOVE(2, u16) MOVE(4, u32) MOVE(8, u64) MOVE(16, uint4)
