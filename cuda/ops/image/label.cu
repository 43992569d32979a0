// Connected regions by union-find; src/ops/image/label/job.rs explains the words, runs and nodes.
// A thread takes one word. Runs are joined within a tile in shared memory, and then across the edges
// of tiles in device memory. The roots are counted and numbered, and each element looks its number up.
#include "block/shuffle.cuh"
#include "ops/image/image.cuh"

// Marks a root's entry once it holds the region's number instead.
constexpr u32 NUMBERED = 1u << 31;

// The most runs in a word.
constexpr u32 RUNS = WARP / 2;

// Words whose loads are in flight together.
constexpr int BATCH = 8;

// `Volume` and `Job` in src/ops/image/label/job.rs.
struct Volume {
  u8* start;
  i64 plane_stride, row_stride, column_stride;
};

struct Job {
  Volume mask, labels;
  u32 *words, *parents;
  u64 value_bits, width;
  u32 height, rows, words_per_row, slots;
  u32 element_size, joins_diagonals;

  DEVICE u32 word_count() const { return rows * words_per_row; }
  DEVICE u32 elements_in(u32 column) const { return min(width - u64(column) * WARP, u64(WARP)); }

  DEVICE u8* first_element(const Volume& volume, u32 row, u32 column) const {
    return volume.start + row / height * volume.plane_stride + row % height * volume.row_stride + i64(column) * WARP * volume.column_stride;
  }
};

// `Tiles` in src/ops/image/label/cuda.rs. A tile is 2^shift words wide, and has one for each thread.
struct Tiles {
  u32 across, shift;
};

struct Tile {
  u32 top, left, shift;

  DEVICE Tile(Tiles tiles, u32 block) : top(block / tiles.across * (BLOCK >> tiles.shift)), left(block % tiles.across << tiles.shift), shift(tiles.shift) {}
  DEVICE u32 row_of(u32 thread) const { return top + (thread >> shift); }
  DEVICE u32 column_of(u32 thread) const { return left + (thread & ((1 << shift) - 1)); }
  DEVICE u32 thread_of(u32 row, u32 column) const { return ((row - top) << shift) + column - left; }
  DEVICE bool holds(u32 row, u32 column) const { return row - top < BLOCK >> shift && column - left < 1 << shift; }
};

DEVICE u32 run_starts(u32 word) { return word & ~(word << 1); }

// Which of a word's runs holds this bit.
DEVICE u32 run_at(u32 word, u32 bit) { return __popc(run_starts(word) << (WARP - 1 - bit)) - 1; }

// Other threads change the parents meanwhile. Whichever value a read sees is an ancestor.
struct DeviceForest {
  u32* parents;
  DEVICE u32* at(u32 node) const { return parents + node; }
  DEVICE u32 parent(u32 node) const { return *(volatile u32*)at(node); }
  DEVICE void shorten(u32 node, u32 ancestor) const { *(volatile u32*)at(node) = ancestor; }
};

// A gap after each word's nodes spreads them over the banks. Every access is atomic, as racecheck demands.
struct TileForest {
  u32* parents;
  DEVICE u32* at(u32 node) const { return parents + node + node / RUNS; }
  DEVICE u32 parent(u32 node) const { return atomicMin(at(node), node); }
  DEVICE void shorten(u32 node, u32 ancestor) const { atomicMin(at(node), ancestor); }
};

// It halves the path as it goes, which keeps a long snake from taking quadratic time.
template <class Forest>
DEVICE u32 root_of(const Forest& forest, u32 node) {
  for (u32 parent = forest.parent(node); parent != node;) {
    const u32 above = forest.parent(parent);
    if (above != parent) forest.shorten(node, above);
    node = parent, parent = above;
  }
  return node;
}

template <class Forest>
DEVICE void join(const Forest& forest, u32 a, u32 b) {
  while (true) {
    a = root_of(forest, a), b = root_of(forest, b);
    const u32 first = min(a, b), later = max(a, b);
    if (a == b || atomicCAS(forest.at(later), later, first) == later) return;
  }
}

// Calls `meet` with a run of this word, and the row, column and run of an earlier one that it touches.
// `word_at` gives a neighbouring word, or zero to pass it by.
template <class WordAt, class Meet>
DEVICE void for_contacts(const Job& job, u32 word, u32 row, u32 column, WordAt word_at, Meet meet) {
  const u32 y = row % job.height;
  // This row, the one above, and then three of the plane before, of which the first shares faces.
#pragma unroll 1
  for (int line = 0; line < (row < job.height ? 2 : job.joins_diagonals ? 5 : 3); ++line) {
    const int down = line == 1 || line == 3 ? -1 : line == 4;
    if (y + down >= job.height) continue;
    const u32 other_row = row + down - (line >= 2 ? job.height : 0);
    const int leftmost = line == 0 || job.joins_diagonals ? -1 : 0, rightmost = line == 0 ? -1 : -leftmost;
#pragma unroll 1
    for (int right = leftmost; right <= rightmost; ++right) {
      if (column + right >= job.words_per_row) continue;
      const u32 other = word_at(other_row, column + right);
      // The bits of this word that touch a bit straight across, to the left and to the right. A pair
      // of runs that overlap is met once, where the overlap starts.
      u32 straight = 0, leftward = 0, rightward = 0;
      if (right < 0) leftward = word & other >> (WARP - 1);
      else if (right > 0) rightward = word & other << (WARP - 1);
      else straight = run_starts(word & other);
      if (right == 0 && job.joins_diagonals)
        leftward = run_starts(word) & other << 1 & ~other, rightward = word & ~(word >> 1) & other >> 1 & ~other;
      while (straight | leftward | rightward) {
        const u32 bit = __ffs(straight ? straight : leftward ? leftward : rightward) - 1;
        const u32 other_bit = (straight ? bit : leftward ? bit - 1 : bit + 1) % WARP;
        if (straight) straight &= straight - 1;
        else if (leftward) leftward &= leftward - 1;
        else rightward &= rightward - 1;
        meet(run_at(word, bit), other_row, column + right, run_at(other, other_bit));
      }
    }
  }
}

// Each lane names the elements of its word, and the warp reads them together, word by word.
template <class T>
DEVICE u32 read_word(const Job& job, const u8* first, u32 count) {
  const u32 lane = threadIdx.x % WARP;
  const i64 offset = lane * job.mask.column_stride;
  u32 word = 0;
#pragma unroll 1
  for (u32 done = 0; done < WARP; done += 2 * BATCH) {
    T values[2 * BATCH] = {};
#pragma unroll
    for (int k = 0; k < 2 * BATCH; ++k) {
      const T* from = (const T*)(of_lane(first, done + k) + offset);
      if (lane < of_lane(count, done + k)) values[k] = __ldg(from);
    }
#pragma unroll
    for (int k = 0; k < 2 * BATCH; ++k) {
      const u32 bits = __ballot_sync(ALL_LANES, (values[k] & T(job.value_bits)) != 0);
      if (lane == done + k) word = bits;
    }
  }
  return word;
}

KERNEL(BLOCK) join_within_tiles(Job job, Tiles tiles, u64 first_block) {
  __shared__ u32 words[BLOCK], parents[BLOCK * (RUNS + 1)];
  const Tile tile(tiles, first_block + blockIdx.x);
  const u32 row = tile.row_of(threadIdx.x), column = tile.column_of(threadIdx.x), own = threadIdx.x * RUNS;
  const bool exists = row < job.rows && column < job.words_per_row;
  const u8* first = job.first_element(job.mask, row, column);
  const u32 count = exists ? job.elements_in(column) : 0, size = job.element_size;
  const u32 word = size == 1   ? read_word<u8>(job, first, count)
                   : size == 2 ? read_word<u16>(job, first, count)
                   : size == 4 ? read_word<u32>(job, first, count)
                               : read_word<u64>(job, first, count);
  const TileForest forest{parents};
  const u32 runs = __popc(run_starts(word));
  words[threadIdx.x] = word;
  for (u32 run = 0; run < runs; ++run) *forest.at(own + run) = own + run;
  __syncthreads();

  const auto word_at = [&](u32 row, u32 column) { return tile.holds(row, column) ? words[tile.thread_of(row, column)] : 0; };
  if (word)
    for_contacts(job, word, row, column, word_at, [&](u32 run, u32 row, u32 column, u32 other_run) {
      join(forest, own + run, tile.thread_of(row, column) * RUNS + other_run);
    });
  __syncthreads();

  if (!exists) return;
  const u32 index = row * job.words_per_row + column;
  job.words[index] = word;
#pragma unroll 1
  for (u32 run = 0; run < runs; ++run) {
    u32 root = own + run;
    for (u32 parent; (parent = *forest.at(root)) != root;) root = parent;
    const u32 root_index = tile.row_of(root / RUNS) * job.words_per_row + tile.column_of(root / RUNS);
    job.parents[index * job.slots + run] = root_index * job.slots + root % RUNS;
  }
}

KERNEL(BLOCK) join_across_tiles(Job job, Tiles tiles, u64 first_block) {
  const Tile tile(tiles, first_block + blockIdx.x);
  const u32 row = tile.row_of(threadIdx.x), column = tile.column_of(threadIdx.x), index = row * job.words_per_row + column;
  const u32 word = row < job.rows && column < job.words_per_row ? job.words[index] : 0;
  const auto word_at = [&](u32 row, u32 column) { return tile.holds(row, column) ? 0 : job.words[row * job.words_per_row + column]; };
  if (word)
    for_contacts(job, word, row, column, word_at, [&](u32 run, u32 row, u32 column, u32 other_run) {
      join(DeviceForest{job.parents}, index * job.slots + run, (row * job.words_per_row + column) * job.slots + other_run);
    });
}

struct Add {
  static DEVICE u32 merge(u32 a, u32 b) { return a + b; }
};

// The parents of a word's runs, loaded together. The rest are not nodes.
DEVICE Pack<u32, RUNS> parents_of(const Job& job, u32 index) {
  const u32 runs = index < job.word_count() ? __popc(run_starts(job.words[index])) : 0;
  Pack<u32, RUNS> parents;
#pragma unroll
  for (u32 run = 0; run < RUNS; ++run) parents.part[run] = run < runs ? job.parents[index * job.slots + run] : NUMBERED;
  return parents;
}

// A bit for each run of a word that is a root.
DEVICE u32 roots_among(const Pack<u32, RUNS>& parents, u32 first_node) {
  u32 roots = 0;
#pragma unroll
  for (u32 run = 0; run < RUNS; ++run) roots |= u32(parents.part[run] == first_node + run && parents.part[run] != NUMBERED) << run;
  return roots;
}

// It also shortens the paths from the roots of tiles, which are the only long ones.
KERNEL(BLOCK) count_roots(Job job, u32* counts, u64 first_block) {
  const u32 index = first_block * BLOCK + thread_in_grid();
  const DeviceForest forest{job.parents};
  const Pack<u32, RUNS> parents = parents_of(job, index);
  u32 far = 0;
#pragma unroll
  for (u32 run = 0; run < RUNS; ++run) {
    const u32 parent = parents.part[run];
    far |= u32(parent != NUMBERED && job.parents[parent] != parent) << run;
  }
  for (; far; far &= far - 1) {
    const u32 node = index * job.slots + __ffs(far) - 1;
    forest.shorten(node, root_of(forest, node));
  }
  const u32 total = block_total<Add>(group_total<Add>(u32(__popc(roots_among(parents, index * job.slots))), WARP));
  if (threadIdx.x == 0) counts[first_block + blockIdx.x] = total;
}

// `totals` is the running sum of the blocks' counts.
KERNEL(BLOCK) number_roots(Job job, const u64* totals, u64 first_block) {
  __shared__ u32 of_warp[BLOCK / WARP];
  const u32 block = first_block + blockIdx.x, index = block * BLOCK + threadIdx.x;
  u32 roots = roots_among(parents_of(job, index), index * job.slots);
  u32 number = group_scan<Add>(u32(__popc(roots)), WARP);
  if (threadIdx.x % WARP == WARP - 1) of_warp[threadIdx.x / WARP] = number;
  __syncthreads();
  number += (block ? totals[block - 1] : 0) - __popc(roots);
  for (u32 warp = 0; warp < threadIdx.x / WARP; ++warp) number += of_warp[warp];
  for (; roots; roots &= roots - 1) job.parents[index * job.slots + __ffs(roots) - 1] = NUMBERED | ++number;
}

// Each lane names its word, and the warp writes their elements together, word by word.
KERNEL(BLOCK) write_labels(Job job, u64 first_block) {
  const u32 index = first_block * BLOCK + thread_in_grid(), lane = threadIdx.x % WARP;
  const bool exists = index < job.word_count();
  const u32 row = index / job.words_per_row, column = index % job.words_per_row;
  const u32 word = exists ? job.words[index] : 0, count = exists ? job.elements_in(column) : 0;
  u8* first = job.first_element(job.labels, row, column);
  const i64 offset = lane * job.labels.column_stride;
#pragma unroll 1
  for (u32 done = 0; done < WARP; done += BATCH) {
    u32 entries[BATCH], all = 0;
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const u32 bits = of_lane(word, done + k);
      entries[k] = bits >> lane & 1 ? (index - lane + done + k) * job.slots + run_at(bits, lane) : NUMBERED;
    }
    while (!(all & NUMBERED)) {
#pragma unroll
      for (int k = 0; k < BATCH; ++k)
        if (!(entries[k] & NUMBERED)) entries[k] = __ldg(job.parents + entries[k]);
      all = NUMBERED;
#pragma unroll
      for (int k = 0; k < BATCH; ++k) all &= entries[k];
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      u32* to = (u32*)(of_lane(first, done + k) + offset);
      if (lane < of_lane(count, done + k)) *to = entries[k] & ~NUMBERED;
    }
  }
}
