// Connected regions by union-find; src/ops/image/masks/label/forest.rs explains the runs and nodes.
// A thread takes one word. Runs are joined within a tile in shared memory, and then across the edges
// of tiles in device memory. The roots are counted and numbered, and each element looks its number up.
#include "ops/image/masks/bits.cuh"

// Marks a root's entry once it holds the region's number, or a flood has reached it.
constexpr u32 NUMBERED = 1u << 31;

// The number of an element among its 3×3×3 neighbours.
constexpr u32 CENTRE = 13;

// The most runs in a word, where the structure joins the elements of a row. Else there are twice as many.
constexpr u32 RUNS = WARP / 2;

// Words whose loads are in flight together.
constexpr int BATCH = 8;

// `Contact` and `Forest` in src/ops/image/masks/label/forest.rs.
struct Contact {
  u32 neighbour, apart, bridges, parallels;
};

struct Forest {
  const u32* words;
  u32* parents;
  Packing packing;
  u32 slots, continuing, contact_count;
  Contact contacts[CENTRE];
  Step steps[2 * CENTRE + 1];

  DEVICE u32 run_starts(u32 word) const { return word & ~(word << 1 & continuing); }
  DEVICE u32 runs_of(u32 word) const { return __popc(run_starts(word)); }
  DEVICE u32 word_at(u32 index) const { return index < packing.count ? words[index] : 0; }

  // Which of a word's runs holds this bit.
  DEVICE u32 run_at(u32 word, u32 bit) const { return __popc(run_starts(word) << (WARP - 1 - bit)) - 1; }
};

// `Tiles` in src/ops/image/masks/label/cuda.rs. A tile has a word for each thread.
struct Tiles {
  u32 lengths[3], shifts[3], counts[3], node_shift;

  DEVICE u32 within(u32 thread, int axis) const {
    if (axis < 2) thread >>= shifts[2];
    if (axis < 1) thread >>= shifts[1];
    return axis ? thread & ((1 << shifts[axis]) - 1) : thread;
  }

  // From the index of a tile's first word to that of this thread's.
  DEVICE u32 offset_of(u32 thread) const { return (within(thread, 0) * lengths[1] + within(thread, 1)) * lengths[2] + within(thread, 2); }
};

// A thread's word in its block's tile.
struct Tile {
  u32 first, index;
  bool exists = true;

  DEVICE Tile(const Tiles& tiles, u32 block) {
    u32 corner[3];
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      corner[axis] = (axis ? block % tiles.counts[axis] : block) << tiles.shifts[axis], block /= tiles.counts[axis];
      exists &= corner[axis] + tiles.within(threadIdx.x, axis) < tiles.lengths[axis];
    }
    first = (corner[0] * tiles.lengths[1] + corner[1]) * tiles.lengths[2] + corner[2];
    index = first + tiles.offset_of(threadIdx.x);
  }
};

// This thread's place in the part of its volume that the tile holds.
DEVICE Place in_tile(Place place, const Tiles& tiles) {
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const u32 at = tiles.within(threadIdx.x, axis), rest = min(place.lengths[axis] - place.at[axis], (1 << tiles.shifts[axis]) - at);
    place.at[axis] = min(place.at[axis], at), place.lengths[axis] = place.at[axis] + rest;
  }
  place.pitches[0] = 1 << (tiles.shifts[1] + tiles.shifts[2]), place.pitches[1] = 1 << tiles.shifts[2];
  return place;
}

// Other threads change the parents meanwhile. Whichever value a read sees is an ancestor.
struct DeviceTrees {
  u32* parents;
  DEVICE u32* at(u32 node) const { return parents + node; }
  DEVICE u32 parent(u32 node) const { return *(volatile u32*)at(node); }
  DEVICE void shorten(u32 node, u32 ancestor) const { *(volatile u32*)at(node) = ancestor; }
};

// A gap after each word's nodes spreads them over the banks. Every access is atomic, as racecheck demands.
struct TileTrees {
  u32* parents;
  DEVICE u32* at(u32 node) const { return parents + node + node / RUNS; }
  DEVICE u32 parent(u32 node) const { return atomicMin(at(node), node); }
  DEVICE void shorten(u32 node, u32 ancestor) const { atomicMin(at(node), ancestor); }
};

// It halves the path as it goes, which keeps a long snake from taking quadratic time.
template <class Trees>
DEVICE u32 root_of(const Trees& trees, u32 node) {
  for (u32 parent = trees.parent(node); parent != node;) {
    const u32 above = trees.parent(parent);
    if (above != parent) trees.shorten(node, above);
    node = parent, parent = above;
  }
  return node;
}

template <class Trees>
DEVICE void join(const Trees& trees, u32 a, u32 b) {
  while (true) {
    a = root_of(trees, a), b = root_of(trees, b);
    const u32 first = min(a, b), later = max(a, b);
    if (a == b || atomicCAS(trees.at(later), later, first) == later) return;
  }
}

// Calls `meet` with a run of the word at `own`, the offset of an earlier word, and a run there that it
// must be joined to. It asks `wanted` whether to look at a word, by a step and the columns along its line.
template <class Wanted, class Meet>
DEVICE void for_contacts(const Forest& forest, const u32* own, const Place& place, Wanted wanted, Meet meet) {
  const auto touching = [&](u32 neighbour) {
    const Step step = forest.steps[neighbour];
    const auto word = [&](i32 columns) { return place.reaches(step, columns) ? own[place.offset(step, columns)] : 0; };
    return __funnelshift_r(word(step.bits >> 5), step.bits ? word((step.bits >> 5) + 1) : 0, step.bits) & step.valid;
  };
  const u32 word = *own;
#pragma unroll 1
  for (u32 k = 0; k < forest.contact_count; ++k) {
    const Contact contact = forest.contacts[k];
    const Step step = forest.steps[contact.neighbour];
    const u32 in_low_word = ALL_LANES >> (step.bits & 31);
    u32 bits = word & contact.apart & ((wanted(step, step.bits >> 5) ? in_low_word : 0) | (wanted(step, (step.bits >> 5) + 1) ? ~in_low_word : 0));
    if (bits) bits &= touching(contact.neighbour);
#pragma unroll 1
    for (u32 others = contact.bridges | contact.parallels; others && bits; others &= others - 1) {
      const u32 other = __ffs(others) - 1;
      bits &= ~(touching(other) & (contact.bridges >> other & 1 ? ALL_LANES : touching(other + contact.neighbour - CENTRE)));
    }
    for (; bits; bits &= bits - 1) {
      const i32 bit = __ffs(bits) - 1, to = bit + step.bits, offset = place.offset(step, to >> 5);
      meet(forest.run_at(word, bit), offset, forest.run_at(own[offset], to & 31));
    }
  }
}

KERNEL(BLOCK) join_within_tiles(Forest forest, Tiles tiles, u64 first_block) {
  __shared__ u32 words[BLOCK], parents[BLOCK * (RUNS + 1)];
  const Tile tile(tiles, first_block + blockIdx.x);
  const TileTrees trees{parents};
  const u32 word = tile.exists ? forest.words[tile.index] : 0, runs = forest.runs_of(word), own = threadIdx.x << tiles.node_shift;
  words[threadIdx.x] = word;
  for (u32 run = 0; run < runs; ++run) *trees.at(own + run) = own + run;
  __syncthreads();

  if (word)
    for_contacts(forest, words + threadIdx.x, in_tile(Place(forest.packing, tile.index), tiles), [](const Step&, i32) { return true; },
                 [&](u32 run, i32 offset, u32 other_run) { join(trees, own + run, ((threadIdx.x + offset) << tiles.node_shift) + other_run); });
  __syncthreads();

#pragma unroll 1
  for (u32 run = 0; run < runs; ++run) {
    u32 root = own + run;
    for (u32 parent; (parent = *trees.at(root)) != root;) root = parent;
    const u32 owner = root >> tiles.node_shift;
    forest.parents[tile.index * forest.slots + run] = (tile.first + tiles.offset_of(owner)) * forest.slots + root - (owner << tiles.node_shift);
  }
}

KERNEL(BLOCK) join_across_tiles(Forest forest, Tiles tiles, u64 first_block) {
  const Tile tile(tiles, first_block + blockIdx.x);
  if (!tile.exists || !forest.words[tile.index]) return;
  const Place place(forest.packing, tile.index), inner = in_tile(place, tiles);
  for_contacts(forest, forest.words + tile.index, place, [&](const Step& step, i32 columns) { return !inner.reaches(step, columns); },
               [&](u32 run, i32 offset, u32 other_run) {
                 join(DeviceTrees{forest.parents}, tile.index * forest.slots + run, (tile.index + offset) * forest.slots + other_run);
               });
}

// A bit for each run of a word whose node and parent pass the test. The parents are loaded together.
template <class Test>
DEVICE u32 runs_where(const Forest& forest, u32 index, Test test) {
  const u32 runs = forest.runs_of(forest.word_at(index));
  u32 found = 0;
#pragma unroll 1
  for (u32 done = 0; done < runs; done += BATCH) {
    const u32 first = index * forest.slots + done;
    u32 parents[BATCH];
#pragma unroll
    for (int k = 0; k < BATCH; ++k) parents[k] = done + k < runs ? forest.parents[first + k] : 0;
#pragma unroll
    for (int k = 0; k < BATCH; ++k) found |= u32(done + k < runs && test(first + k, parents[k])) << (done + k);
  }
  return found;
}

DEVICE u32 roots_of(const Forest& forest, u32 index) {
  return runs_where(forest, index, [](u32 node, u32 parent) { return parent == node; });
}

DEVICE u32 block_count(const Packing& packing) { return (packing.count + BLOCK - 1) / BLOCK; }

// It also shortens the paths from the roots of tiles, which are the only long ones. `roots` gets each
// block's count, and after those the count in the last volume that starts in each.
KERNEL(BLOCK) count_roots(Forest forest, u32* roots, u64 first_block) {
  const u32 block = first_block + blockIdx.x, index = block * BLOCK + threadIdx.x, words = forest.packing.volume_words();
  const DeviceTrees trees{forest.parents};
  const u32 count = __popc(roots_of(forest, index));
  for (u32 far = runs_where(forest, index, [&](u32, u32 parent) { return forest.parents[parent] != parent; }); far; far &= far - 1) {
    const u32 node = index * forest.slots + __ffs(far) - 1;
    trees.shorten(node, root_of(trees, node));
  }
  const bool is_in_last = index >= (block * BLOCK + BLOCK - 1) / words * words;
  const u32 both = block_total<Plus>(group_total<Plus>(count | (is_in_last ? count << 16 : 0), WARP));
  if (threadIdx.x == 0) roots[block] = both & 0xffff, roots[block_count(forest.packing) + block] = both >> 16;
}

// `totals` is the running sum of the blocks' counts. `counts` may be null.
KERNEL(BLOCK) number_roots(Forest forest, const u64* totals, const u32* roots, Image<u32> counts, u64 first_block) {
  __shared__ u32 of_warp[BLOCK / WARP], before[BLOCK];
  const u32 block = first_block + blockIdx.x, index = block * BLOCK + threadIdx.x, words = forest.packing.volume_words();
  u32 own = roots_of(forest, index);
  u32 number = before[threadIdx.x] = block_sum_before(__popc(own), of_warp);
  __syncthreads();
  if (index >= forest.packing.count) return;
  const u32 volume = index / words, start = volume * words, its_block = start / BLOCK;
  if (its_block == block) number -= before[start % BLOCK];
  else number += totals[block - 1] - totals[its_block] + roots[block_count(forest.packing) + its_block];
  for (; own; own &= own - 1) forest.parents[index * forest.slots + __ffs(own) - 1] = NUMBERED | ++number;
  if (counts.start && index == start + words - 1) counts.start[offset_in(counts, volume, 0, 0, 0)] = number;
}

KERNEL(BLOCK) write_labels(Forest forest, Image<u32> labels, u64 first_block) {
  const Elements elements(forest.packing, labels, first_block * BLOCK + thread_in_grid());
  const u32 word = elements.present ? forest.words[elements.index] : 0, first_node = elements.index * forest.slots, lane = threadIdx.x % WARP;
#pragma unroll 1
  for (u32 done = 0; done < WARP; done += BATCH) {
    u32 entries[BATCH], all = 0;
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const u32 bits = of_lane(word, done + k), node = of_lane(first_node, done + k) + forest.run_at(bits, lane);
      entries[k] = bits >> lane & 1 ? node : NUMBERED;
    }
    while (!(all & NUMBERED)) {
#pragma unroll
      for (int k = 0; k < BATCH; ++k)
        if (!(entries[k] & NUMBERED)) entries[k] = __ldg(forest.parents + entries[k]);
      all = NUMBERED;
#pragma unroll
      for (int k = 0; k < BATCH; ++k) all &= entries[k];
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      u32* to = labels.start + elements.offset(done + k);
      if (elements.is_present(done + k)) *to = entries[k] & ~NUMBERED;
    }
  }
}

// Calls `visit` with the bits of each run of a word that has any of `wanted`, and with its root, or
// NUMBERED if that is marked.
template <class Visit>
DEVICE void for_roots(const Forest& forest, u32 index, u32 wanted, Visit visit) {
  const u32 word = forest.words[index];
  for (u32 starts = forest.run_starts(word), node = index * forest.slots; starts; ++node) {
    const u32 from_own = starts | -starts;
    starts &= starts - 1;
    const u32 run = word & from_own & ~(starts | -starts);
    if (!(run & wanted)) continue;
    u32 root = node;
    for (u32 parent; root != NUMBERED && (parent = forest.parents[root]) != root;) root = parent;
    visit(run, root);
  }
}

// These two flood the regions in which `state`, after `flip`, has a bit set.
KERNEL(BLOCK) mark_seeded(Forest forest, const u32* state, u32 flip, u64 first_block) {
  const u32 index = first_block * BLOCK + thread_in_grid();
  if (index >= forest.packing.count) return;
  for_roots(forest, index, state[index] ^ flip, [&](u32, u32 root) {
    if (root != NUMBERED) forest.parents[root] = NUMBERED;
  });
}

KERNEL(BLOCK) flood_marked(Forest forest, u32* state, u32 flip, u64 first_block) {
  const u32 index = first_block * BLOCK + thread_in_grid();
  if (index >= forest.packing.count) return;
  u32 reached = state[index] ^ flip;
  for_roots(forest, index, ~reached, [&](u32 run, u32 root) { reached |= root == NUMBERED ? run : 0; });
  state[index] = reached ^ flip;
}
