// Moves elements to or from the positions that an array of indices gives. Bound by memory; a thread
// for each unit moved.
#include "layout/walk.cuh"

// `SKIP` in src/ops/array/index/mod.rs.
constexpr u64 SKIP = ~0ull;

// The walk's arrays are the plain one, the start of the indexed one's line, and the indices.
template <class Unit>
DEVICE void move(const Walk<3>& walk, i64 byte_stride, bool puts) {
  if (thread_in_grid() >= walk.count) return;
  u64 address[3];
  walk.locate(thread_in_grid(), address);
  const u64 index = *(const u64*)address[2], indexed = address[1] + index * byte_stride;
  if (index != SKIP) *(Unit*)(puts ? indexed : address[0]) = *(const Unit*)(puts ? address[0] : indexed);
}

#define MOVE(width, Unit) \
  KERNEL(BLOCK) move_##width(Walk<3> walk, i64 byte_stride, u32 puts) { move<Unit>(walk, byte_stride, puts); }
MOVE(1, u8) MOVE(2, u16) MOVE(4, u32) MOVE(8, u64) MOVE(16, uint4)

// These two write SKIP for each index that comes again later. The table starts as zeros, has a power
// of two of slots, and holds one more than the last position of each index.
DEVICE u64 first_slot(u64 index, u32 slots_log2) { return index * 0x9e3779b97f4a7c15 >> (64 - slots_log2); }
DEVICE u64 next_slot(u64 slot, u32 slots_log2) { return (slot + 1) & ((1ull << slots_log2) - 1); }

KERNEL(BLOCK) find_last(const u64* indices, u64 count, u64* table, u32 slots_log2) {
  const u64 position = thread_in_grid();
  if (position >= count) return;
  const u64 index = indices[position];
  for (u64 slot = first_slot(index, slots_log2);; slot = next_slot(slot, slots_log2)) {
    const u64 holder = atomicCAS(table + slot, 0, position + 1);
    if (holder == 0) return;
    if (indices[holder - 1] == index) return void(atomicMax(table + slot, position + 1));
  }
}

KERNEL(BLOCK) keep_last(const u64* indices, u64 count, const u64* table, u32 slots_log2, u64* kept) {
  const u64 position = thread_in_grid();
  if (position >= count) return;
  const u64 index = indices[position];
  u64 slot = first_slot(index, slots_log2);
  while (indices[table[slot] - 1] != index) slot = next_slot(slot, slots_log2);
  kept[position] = table[slot] == position + 1 ? index : SKIP;
}
