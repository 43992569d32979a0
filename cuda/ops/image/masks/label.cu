// Connected regions by union-find; src/ops/image/masks/label/forest.rs explains the runs and nodes.
// A thread takes one word. Runs are joined within a tile in shared memory, and then across the edges
// of tiles in device memory. The roots are counted and numbered, and each element looks its number up.
#include "ops/image/masks/bits.cuh"

// Marks a root's entry once it holds the region's number, or a flood has reached it.
constexpr u32 NUMBERED = 1u << 31;

// The number of an element among its 3×3×3 neighbours, and the count of those that play a part.
constexpr int CENTRE = 13, NEIGHBOURS = 18;

// The most runs in a word, where the structure joins the elements of a row. Else there are twice as many.
constexpr u32 RUNS = WARP / 2;

// Words whose loads are in flight together.
constexpr int BATCH = 8;

// `Contact` and `Forest` in src/ops/image/masks/label/forest.rs.
struct Contact {
  u32 apart, bridges, parallels;
};

struct Forest {
  const u32* words;
  u32* parents;
  Packing packing;
  u32 slots, continuing, touching, needed;
  Contact contacts[CENTRE];
  Step steps[NEIGHBOURS];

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

// Other threads change the parents meanwhile. Whichever value a read sees is in the same region.
struct DeviceTrees {
  u32* parents;
  u32 last[2] = {NUMBERED, NUMBERED};

  DEVICE u32* at(u32 node) const { return parents + node; }
  DEVICE u32 parent(u32 node) const { return *(volatile u32*)at(node); }

  // Takes two nodes to the roots of their tiles, and says whether those still need joining. Most contacts
  // along an edge are between the same two.
  DEVICE bool are_apart(u32& a, u32& b) {
    a = *at(a), b = *at(b);
    if (a == b || (a == last[0] && b == last[1])) return false;
    last[0] = a, last[1] = b;
    return true;
  }
};

// A gap after each word's nodes spreads them over the banks. Every access is atomic, as racecheck demands.
struct TileTrees {
  u32* parents;
  DEVICE u32* at(u32 node) const { return parents + node + node / RUNS; }
  DEVICE u32 parent(u32 node) const { return atomicMin(at(node), node); }
  DEVICE bool are_apart(u32, u32) const { return true; }
};

// Rem's algorithm. Of two nodes, the one with the later parent takes the other's parent and moves up, until
// they have the same. It seldom reads a root, for which the threads in a large region would all queue.
template <class Trees>
struct Joining {
  const Trees& trees;
  u32 a = 0, b = 0, above_a = 0, above_b = 0;

  DEVICE void start(u32 one, u32 other) { a = one, b = other, above_a = trees.parent(a), above_b = trees.parent(b); }
  DEVICE bool is_done() const { return above_a == above_b; }
  DEVICE void step() {
    if (above_a < above_b) {
      const u32 node = a;
      a = b, b = node, above_b = above_a;
    }
    const u32 old = atomicMin(trees.at(a), above_b);
    above_a = old == a || old == above_b ? above_b : trees.parent(old), a = old;
  }
};

// Whether two of the 3×3×3 neighbours are at most one element apart along each axis.
DEVICE constexpr bool are_near(int a, int b) {
  for (int weight = 1; weight <= 9; weight *= 3)
    if (a / weight % 3 - b / weight % 3 == 2 || b / weight % 3 - a / weight % 3 == 2) return false;
  return true;
}

// For each earlier neighbour, the bits of the word at `own` that must be joined to it.
DEVICE Pack<u32, CENTRE> contacts_of(const Forest& forest, const u32* own, const Place& place) {
  u32 near[NEIGHBOURS] = {};
#pragma unroll
  for (int neighbour = 0; neighbour < NEIGHBOURS; ++neighbour) {
    if (neighbour == CENTRE || !(forest.needed >> neighbour & 1)) continue;
    const Step& step = forest.steps[neighbour];
    const auto word = [&](i32 columns) { return place.reaches(step, columns) ? own[place.offset(step, columns)] : 0; };
    near[neighbour] = __funnelshift_r(word(step.bits >> 5), step.bits ? word((step.bits >> 5) + 1) : 0, step.bits) & step.valid;
  }
  Pack<u32, CENTRE> contacts{};
#pragma unroll
  for (int neighbour = 0; neighbour < CENTRE; ++neighbour) {
    if (!(forest.touching >> neighbour & 1)) continue;
    const Contact& contact = forest.contacts[neighbour];
    u32 bits = *own & contact.apart & near[neighbour];
#pragma unroll
    for (int via = 0; via < NEIGHBOURS; ++via) {
      if (are_near(via, neighbour) && contact.bridges >> via & 1) bits &= ~near[via];
      // Only the neighbours to the left and above can be parallels.
      const int alongside = via + neighbour - CENTRE;
      if ((via == CENTRE - 1 || via == CENTRE - 3) && alongside >= 0 && contact.parallels >> via & 1) bits &= ~(near[via] & near[alongside]);
    }
    contacts.part[neighbour] = bits;
  }
  return contacts;
}

// Joins the runs of the word at `own` to those of earlier words. It asks `wanted` whether to take a word, by
// a step and the columns along its line. `node_of` gives the node of a word's offset and a run.
template <class Trees, class Wanted, class NodeOf>
DEVICE void join_to_earlier(const Forest& forest, Trees trees, const u32* own, const Place& place, Wanted wanted, NodeOf node_of) {
  const auto contacts = contacts_of(forest, own, place);
  const u32 word = *own;
#pragma unroll 1
  for (u32 left = forest.touching; left;) {
    const int neighbour = 31 - __clz(left);
    left ^= 1 << neighbour;
    u32 bits = 0;
#pragma unroll
    for (int k = 0; k < CENTRE; ++k) bits = k == neighbour ? contacts.part[k] : bits;
    const Step step = forest.steps[neighbour];
    const u32 in_low_word = ALL_LANES >> (step.bits & 31);
    bits &= (wanted(step, step.bits >> 5) ? in_low_word : 0) | (wanted(step, (step.bits >> 5) + 1) ? ~in_low_word : 0);
    // One loop starts joins and takes their steps, so that no lane waits for another's long join.
    for (Joining<Trees> joining{trees}; bits || !joining.is_done();) {
      if (joining.is_done()) {
        const i32 bit = __ffs(bits) - 1, to = bit + step.bits, offset = place.offset(step, to >> 5);
        u32 a = node_of(0, forest.run_at(word, bit)), b = node_of(offset, forest.run_at(own[offset], to & 31));
        if (trees.are_apart(a, b)) joining.start(a, b);
        bits &= bits - 1;
      }
      if (!joining.is_done()) joining.step();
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
    join_to_earlier(forest, trees, words + threadIdx.x, in_tile(Place(forest.packing, tile.index), tiles), [](const Step&, i32) { return true; },
                    [&](i32 offset, u32 run) { return ((threadIdx.x + offset) << tiles.node_shift) + run; });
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
  join_to_earlier(forest, DeviceTrees{forest.parents}, forest.words + tile.index, place, [&](const Step& step, i32 columns) { return !inner.reaches(step, columns); },
                  [&](i32 offset, u32 run) { return (tile.index + offset) * forest.slots + run; });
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

DEVICE u32 block_count(const Packing& packing) { return (packing.count + BLOCK - 1) / BLOCK; }

// It halves the path as it goes, which keeps a long snake from taking quadratic time. The roots are settled,
// so a stale parent from L1 is an ancestor too, and the threads of a large region need not queue for L2.
// Only the stores are volatile, to mark the race as meant.
DEVICE u32 root_of(u32* parents, u32 node) {
  for (u32 parent = parents[node]; parent != node;) {
    const u32 above = parents[parent];
    if (above != parent) *(volatile u32*)(parents + node) = above;
    node = parent, parent = above;
  }
  return node;
}

// It also shortens the paths from the roots of tiles, which are the only long ones. `roots` gets each
// block's count, and after those the count in the last volume that starts in each.
KERNEL(BLOCK) count_roots(Forest forest, u32* roots, u64 first_block) {
  const u32 block = first_block + blockIdx.x, index = block * BLOCK + threadIdx.x, words = forest.packing.volume_words();
  u32 count = 0, far = runs_where(forest, index, [&](u32 node, u32 parent) {
    count += parent == node;
    return forest.parents[parent] != parent;
  });
  for (; far; far &= far - 1) {
    const u32 node = index * forest.slots + __ffs(far) - 1;
    *(volatile u32*)(forest.parents + node) = root_of(forest.parents, node);
  }
  const bool is_in_last = index >= (block * BLOCK + BLOCK - 1) / words * words;
  const u32 both = block_total<Plus>(group_total<Plus>(count | (is_in_last ? count << 16 : 0), WARP));
  if (threadIdx.x == 0) roots[block] = both & 0xffff, roots[block_count(forest.packing) + block] = both >> 16;
}

// `totals` is the running sum of the blocks' counts. `counts` may be null.
KERNEL(BLOCK) number_roots(Forest forest, const u64* totals, const u32* roots, Image<u32> counts, u64 first_block) {
  __shared__ u32 of_warp[BLOCK / WARP], before[BLOCK];
  const u32 block = first_block + blockIdx.x, index = block * BLOCK + threadIdx.x, words = forest.packing.volume_words();
  u32 own = runs_where(forest, index, [](u32 node, u32 parent) { return parent == node; });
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
