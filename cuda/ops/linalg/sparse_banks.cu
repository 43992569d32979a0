// Reorders the entries within each fixed-width row, once, so that the rows that a half-warp gathers
// at the same time miss each other's banks of shared memory. A thread takes a group of rows.
//
// The dense side's width is not known yet. The model is three lanes of 8 bytes, as for six floats.
// It also keeps indices apart modulo 16, which is what narrower sides need.
#include "common.cuh"

// `ROW_GROUP` in src/ops/linalg/sparse/cuda.rs, and `SHORT` in plan.rs.
constexpr u32 GROUP = 16, SHORT = 16;

constexpr u32 LANES_ACROSS = 3, HALF_WARP = WARP / 2;

// A u64 counts the gathers from each of 16 pairs of banks, in four bits each.
DEVICE u32 first_bit(u32 index) { return index * LANES_ACROSS % HALF_WARP * 4; }
DEVICE u64 rotated_right(u64 counts, u32 bits) { return counts >> bits | counts << (64 - bits) % 64; }
DEVICE u64 banks_of(u32 index) { return rotated_right(0x111, (64 - first_bit(index)) % 64); }

DEVICE u32 conflicts(u64 counts, u32 index) {
  const u32 own = rotated_right(counts, first_bit(index));
  const u32 most = max(own & 15, max(own >> 4 & 15, own >> 8 & 15));
  return 4 * most * most + __popc(own & 0x777);
}

template <class T>
DEVICE void spread(T* values, u16* indices, u32 rows, u32 pairs) {
  const u32 first = thread_in_grid() * GROUP, slots = 2 * pairs;
  u64 counts[SHORT] = {};
  u32 above[SHORT], index[SHORT];
  T value[SHORT];
  for (u32 row = first; row < min(rows, first + GROUP); ++row) {
    const auto place = [&](u32 slot) { return 2 * (u64(slot / 2) * rows + row) + slot % 2; };
    // The same dense row as the lanes before is a broadcast, and free.
    const auto cost = [&](u32 slot, u32 column) {
      return row == first || column == above[slot] ? 0 : conflicts(counts[slot], column);
    };
    for (u32 slot = 0; slot < slots; ++slot) index[slot] = indices[place(slot)], value[slot] = values[place(slot)];
#pragma unroll 1
    for (u32 trial = 0; trial < 2 * slots * slots; ++trial) {
      const u32 a = trial / slots % slots, b = trial % slots, of_a = index[a], of_b = index[b];
      if (a >= b || cost(a, of_b) + cost(b, of_a) >= cost(a, of_a) + cost(b, of_b)) continue;
      const T moved = value[a];
      index[a] = of_b, value[a] = value[b];
      index[b] = of_a, value[b] = moved;
    }
    // Such a row's lanes lie in two half-warps, and the later one has met no other row.
    const bool straddles = (row - first) * LANES_ACROSS % HALF_WARP > HALF_WARP - LANES_ACROSS;
    for (u32 slot = 0; slot < slots; ++slot) {
      indices[place(slot)] = above[slot] = index[slot], values[place(slot)] = value[slot];
      counts[slot] = (straddles ? 0 : counts[slot]) + banks_of(index[slot]);
    }
  }
}

KERNEL(BLOCK) spread_f32(f32* values, u16* indices, u32 rows, u32 pairs) { spread(values, indices, rows, pairs); }
KERNEL(BLOCK) spread_f64(f64* values, u16* indices, u32 rows, u32 pairs) { spread(values, indices, rows, pairs); }
