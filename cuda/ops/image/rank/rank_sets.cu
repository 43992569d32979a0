// Any rank of a large footprint. Bound by shared memory.
//
// A block sorts all the cells of a brick once. A set of cells is then a row of bits in that order,
// and the sample of rank n is the set's nth bit. For each place along each axis the block makes the set
// of the cells before it. A box is the intersection of their differences, and a footprint is a union of
// boxes. So the time depends on the share of a brick that is halo, and hardly on the type.
#include "block/shuffle.cuh"
#include "ops/image/brick.cuh"

// These are also in src/ops/image/rank/cuda.rs.
constexpr int MOST_CELLS = 2048, SET_WORDS = 6880, MOST_BOXES = 256;

constexpr int PER_THREAD = MOST_CELLS / BLOCK;

// `Boxes` in the same file. A brick has one channel, and its two axes of frames count as one.
struct Boxes {
  u32 count, rank;
  // The words from one set to the next. An odd number of vectors spreads neighbouring sets over all banks.
  u32 pitch;
  // The number of each axis's first set, and then the count of them all.
  u32 first_sets[4];
  // Along each axis, where a box starts and ends within the window.
  u16 ends[MOST_BOXES][3][2];
};

// What the sort works in, before the sets take its place.
template <class Key>
struct Buckets {
  Key samples[BLOCK], splitters[BLOCK];
  u32 starts[2 * BLOCK + 4], ties[MOST_CELLS + BLOCK], tags[MOST_CELLS], of_warp[BLOCK / WARP];
};

// Where a key belongs, if all before `first` are less and all from `end` on greater. Equal keys take
// the places after it in any order.
template <class Key>
DEVICE u32 place_among(const Key* keys, u32 first, u32 end, Key key, u32* ties) {
  u32 place = first &= ~3;
#pragma unroll 2
  for (; first < end; first += 4) {
    const auto four = load((const Pack<Key, 4>*)(keys + first));
#pragma unroll
    for (const Key other : four.part) place += other < key;
  }
  return place + atomicAdd(ties + place, 1);
}

// A sample sort. Each splitter has a bucket for its equals and one for the keys below it, and the
// keys of a bucket count one another. Each of the thread's `tags` gets a place above its cell's number.
template <class Key>
DEVICE void sort_cells(Key* keys, u32 count, bool are_bytes, Buckets<Key>& buckets, u32 (&tags)[PER_THREAD]) {
  const u32 thread = threadIdx.x;
  // Samples at even steps could all be alike in a periodic image.
  const Key sample = keys[(thread * count + (thread * 0x9e3779b9 >> 8) % count) / BLOCK];
  buckets.samples[thread] = sample;
  buckets.starts[thread] = buckets.starts[BLOCK + thread] = buckets.ties[MOST_CELLS + thread] = 0;
  Key own[PER_THREAD];
#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK) own[k] = keys[min(at, count - 1)], buckets.ties[at] = 0;
  __syncthreads();
  if (!are_bytes) buckets.splitters[place_among(buckets.samples, 0, BLOCK, sample, buckets.ties + MOST_CELLS)] = sample;
  __syncthreads();

  u32 within[PER_THREAD];
#pragma unroll
  for (u32 k = 0; k < PER_THREAD; ++k) {
    u32 below = 0;
    if (!are_bytes) {
#pragma unroll
      for (u32 half = BLOCK / 2; half > 0; half /= 2) below += buckets.splitters[below + half - 1] < own[k] ? half : 0;
    }
    tags[k] = are_bytes ? 2 * u32(own[k]) + 1 : 2 * below + (below < BLOCK - 1 && buckets.splitters[below] == own[k]);
  }
#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK)
    if (at < count) within[k] = atomicAdd(buckets.starts + tags[k], 1);
  __syncthreads();
  const u32 lesser = buckets.starts[2 * thread], before = block_sum_before(lesser + buckets.starts[2 * thread + 1], buckets.of_warp);
  buckets.starts[2 * thread] = before, buckets.starts[2 * thread + 1] = before + lesser;
  __syncthreads();
#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK) {
    const u32 to = at < count ? buckets.starts[tags[k]] + within[k] : at;
    keys[to] = at < count ? own[k] : ~Key(0), buckets.tags[to] = tags[k] << 16 | at;
  }
  __syncthreads();

#pragma unroll
  for (u32 k = 0, at = thread; k < PER_THREAD; ++k, at += BLOCK) {
    const u32 tag = buckets.tags[at], bucket = tag >> 16;
    own[k] = keys[at];
    const bool is_placed = at >= count || bucket % 2;
    const u32 place = is_placed ? at : place_among(keys, buckets.starts[bucket], buckets.starts[bucket + 1], own[k], buckets.ties);
    tags[k] = place << 16 | (tag & 0xffff);
  }
  __syncthreads();
#pragma unroll
  for (u32 k = 0; k < PER_THREAD; ++k) keys[tags[k] >> 16] = own[k];
}

// The number of the bit that has `rank` set ones below it.
DEVICE u32 nth_bit(u32 word, u32 rank) {
  u32 bit = 0;
#pragma unroll
  for (u32 half = 16; half > 0; half /= 2) {
    const u32 below = __popc(word >> bit & ((1u << half) - 1));
    if (rank >= below) rank -= below, bit += half;
  }
  return bit;
}

using Four = Pack<u32, 4>;

// The sets between which a box lies along each axis.
struct Box {
  const Four* ends[3][2];

  DEVICE Box(const u32* sets, const Boxes& boxes, u32 number, const u32 (&corner)[3]) {
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
#pragma unroll
      for (int end = 0; end < 2; ++end)
        ends[axis][end] = (const Four*)(sets + (boxes.first_sets[axis] + corner[axis] + boxes.ends[number][axis][end]) * boxes.pitch);
    }
  }

  DEVICE Four members(u32 at, bool has_planes) const {
    Four all = {~0u, ~0u, ~0u, ~0u};
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      if (axis == 2 && !has_planes) break;
      const Four first = load(ends[axis][0] + at), end = load(ends[axis][1] + at);
#pragma unroll
      for (int k = 0; k < 4; ++k) all.part[k] &= first.part[k] ^ end.part[k];
    }
    return all;
  }
};

template <class Key>
DEVICE void rank_by_sets(const Pass& pass, const Bricks& bricks, const Boxes& boxes, u64 block) {
  static_assert(sizeof(Buckets<Key>) <= 4 * SET_WORDS);
  __shared__ __align__(VECTOR) Key keys[MOST_CELLS];
  __shared__ __align__(VECTOR) u32 sets[SET_WORDS];
  __shared__ BrickTables tables;
  const Brick brick(pass, bricks, tables, block);
  brick.load_keys(keys);
  const u32 count = bricks.rows * bricks.pitch;
  u32 tags[PER_THREAD];
  sort_cells(keys, count, pass.source_bytes == 1, *(Buckets<Key>*)sets, tags);

  const bool has_planes = bricks.rows > u32(bricks.sides[DOWN].value);
  for (u32 at = 4 * threadIdx.x; at < boxes.first_sets[3] * boxes.pitch; at += 4 * BLOCK) store((Four*)(sets + at), Four{});
  __syncthreads();
#pragma unroll
  for (const u32 tag : tags) {
    u32 cell = tag & 0xffff;
    if (cell >= count) continue;
    const auto mark = [&](int axis, u32 at) { atomicOr(sets + (boxes.first_sets[axis] + at + 1) * boxes.pitch + (tag >> 21), 1u << (tag >> 16) % 32); };
    mark(0, take_digit(cell, bricks.sides[ACROSS]));
    mark(1, take_digit(cell, bricks.sides[DOWN]));
    if (has_planes) mark(2, cell);
  }
  __syncthreads();
  const u32 axis = threadIdx.x / (MOST_CELLS / 32), word = threadIdx.x % (MOST_CELLS / 32);
  if (axis < 2 + has_planes && word * 32 < count) {
    u32 earlier = 0;
#pragma unroll 4
    for (u32 set = boxes.first_sets[axis]; set < boxes.first_sets[axis + 1]; ++set) sets[set * boxes.pitch + word] = earlier |= sets[set * boxes.pitch + word];
  }
  __syncthreads();

#pragma unroll 1
  for (u32 output = threadIdx.x; output < bricks.outputs; output += BLOCK) {
    u32 cell = brick.first_cell(output), corner[3], rank = boxes.rank, at = 0;
    corner[0] = take_digit(cell, bricks.sides[ACROSS]), corner[1] = take_digit(cell, bricks.sides[DOWN]), corner[2] = cell;
    const Box first(sets, boxes, 0, corner);
    Four members, counts;
#pragma unroll 1
    for (;; ++at) {
      members = first.members(at, has_planes);
#pragma unroll 1
      for (u32 number = 1; number < boxes.count; ++number) {
        const Four more = Box(sets, boxes, number, corner).members(at, has_planes);
#pragma unroll
        for (int k = 0; k < 4; ++k) members.part[k] |= more.part[k];
      }
      u32 total = 0;
#pragma unroll
      for (int k = 0; k < 4; ++k) total += counts.part[k] = __popc(members.part[k]);
      if (rank < total) break;
      rank -= total;
    }
    u32 place = 128 * at, bits = members.part[0];
#pragma unroll
    for (int k = 0; k < 3; ++k) {
      if (rank < counts.part[k]) break;
      rank -= counts.part[k], place += 32, bits = members.part[k + 1];
    }
    brick.store_key(output, keys[place + nth_bit(bits, rank)]);
  }
}

KERNEL(BLOCK, 4) by_sets_4(Pass pass, Bricks bricks, Boxes boxes, u64 first_block) {
  rank_by_sets<u32>(pass, bricks, boxes, first_block + blockIdx.x);
}

KERNEL(BLOCK, 4) by_sets_8(Pass pass, Bricks bricks, Boxes boxes, u64 first_block) {
  rank_by_sets<u64>(pass, bricks, boxes, first_block + blockIdx.x);
}
