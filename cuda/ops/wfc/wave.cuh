// The tiles still possible in each cell and the trail of removals, as in src/ops/wfc/wave.rs, with
// the look-ups of tables.rs and neighbours.rs. The whole warp calls methods that take the trail's end.
#pragma once
#include "ops/wfc/job.cuh"

constexpr u32 WORD = 64;

template <bool ONE_WORD>
struct Wave {
  static constexpr u32 GROUP = ONE_WORD ? 8 : 4, SUBSETS = 1 << GROUP;

  const Job& job;
  u64* sets;
  // An entry of the trail is the place of a word in `sets`, and the tiles ruled out of it.
  u32* trail_places;
  u64* trail_tiles;

  DEVICE u32 words() const { return ONE_WORD ? 1 : job.words; }
  DEVICE u32 cell_in_trail(u32 entry) const { return trail_places[entry] / words(); }

  // Calls `visit` with rows whose subsets make up the cell's set, and returns its number of tiles.
  template <class Visit>
  DEVICE u32 for_rows(u32 cell, Visit visit) const {
    if constexpr (ONE_WORD) {
      const u64 bits = sets[cell];
#pragma unroll
      for (u32 group = 0; group < WORD / GROUP; ++group) {
        const u32 subset = u32(bits >> group * GROUP) % SUBSETS;
        if (subset) visit(group * SUBSETS + subset);
      }
      return __popcll(bits);
    } else {
      u32 count = 0;
#pragma unroll 1
      for (u32 word = 0; word < words(); ++word) {
        const u64 bits = sets[cell * words() + word];
        if (!bits) continue;
        count += __popcll(bits);
#pragma unroll
        for (u32 group = 0; group < WORD / GROUP; ++group) {
          const u32 subset = u32(bits >> group * GROUP) % SUBSETS;
          if (subset) visit((word * (WORD / GROUP) + group) * SUBSETS + subset);
        }
      }
      return count;
    }
  }

  DEVICE void reset(u32 cell) const {
#pragma unroll 1
    for (u32 place = cell * words(); place < (cell + 1) * words(); ++place) sets[place] = __ldg(&job.start[place]);
  }

  // Of a decided cell.
  DEVICE u32 tile_in(u32 cell) const {
    u32 word = 0;
    while (word + 1 < words() && !sets[cell * words() + word]) ++word;
    return word * WORD + __ffsll(sets[cell * words() + word]) - 1;
  }

  // The whole warp finds the tile at which the running sum of weights passes `target`, which is
  // below the set's weight. A lane weighs two tiles.
  DEVICE u32 tile_at(u32 cell, u32 target) const {
    const u32 lane = threadIdx.x;
#pragma unroll 1
    for (u32 word = 0;; ++word) {
      const u32 tile = word * WORD + 2 * lane, pair = u32(sets[cell * words() + word] >> 2 * lane) % 4;
      const u32* rows = job.weights + tile / GROUP * SUBSETS;
      const u32 second = pair & 2 ? __ldg(&rows[2 << tile % GROUP]) : 0;
      u32 sum = pair ? __ldg(&rows[pair << tile % GROUP]) : 0;
#pragma unroll
      for (int apart = 1; apart < WARP; apart *= 2) {
        const u32 before = __shfl_up_sync(ALL_LANES, sum, apart);
        if (lane >= apart) sum += before;
      }
      const u32 passed = __popc(__ballot_sync(ALL_LANES, sum - second <= target)) + __popc(__ballot_sync(ALL_LANES, sum <= target));
      if (ONE_WORD || passed < WORD) return word * WORD + passed;
      target -= __shfl_sync(ALL_LANES, sum, WARP - 1);
    }
  }

  DEVICE void push(u32& end, bool has_entry, u32 place, u64 tiles) const {
    const u32 lanes = __ballot_sync(ALL_LANES, has_entry);
    const u32 entry = end + __popc(lanes & ((1u << threadIdx.x) - 1));
    if (has_entry) trail_places[entry] = place, trail_tiles[entry] = tiles;
    end += __popc(lanes);
    __syncwarp();
  }

  // Leaves the cell only this tile if it `is_kept`, and else only the others.
  DEVICE void decide(u32& end, u32 cell, u32 tile, bool is_kept) const {
    const u32 word = threadIdx.x, place = cell * words() + word;
    const u64 bit = u64(word == tile / WORD) << tile % WORD;
    u64 tiles = 0;
    __syncwarp();
    if (word < words()) {
      const u64 set = sets[place];
      tiles = set & (is_kept ? ~bit : bit);
      sets[place] = set ^ tiles;
    }
    push(end, tiles, place, tiles);
  }

  // Propagates from the next few entries, with a lane for each word of each of their neighbours.
  // It is false if one of their cells is empty.
  DEVICE bool propagate(u32& next, u32& end, u32 my_entry, u32 my_part, u32 entries) const {
    const u32 width = job.sides * words(), entry = next + my_entry;
    next = min(end, next + entries);
    bool is_busy = entry < next;
    const u32 cell = is_busy ? cell_in_trail(entry) : 0;
    if (!ONE_WORD && entry + 1 < end) is_busy &= cell_in_trail(entry + 1) != cell;
#pragma unroll 1
    for (u32 first = 0; first < (ONE_WORD ? 1 : width); first += WARP) {
      const u32 part = first + my_part;
      u32 neighbour = job.cells, count = 1;
      u64 support = 0, tiles = 0;
      if (is_busy && (ONE_WORD || part < width)) {
        neighbour = cell + __ldg(&job.steps[__ldg(&job.borders[cell]) * SIDES + part / words()]);
        count = for_rows(cell, [&](u32 row) { support |= __ldg(&job.supports[row * width + part]); });
      }
      if (__any_sync(ALL_LANES, count == 0)) return false;
      const u32 place = neighbour * words() + part % words();
      if (neighbour < job.cells) tiles = atomicAnd(&sets[place], support) & ~support;
      push(end, tiles, place, tiles);
    }
    return true;
  }
};
