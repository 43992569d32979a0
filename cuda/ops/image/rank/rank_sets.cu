// Any rank of a large footprint. Bound by shared memory.
//
// A block sorts all the cells of a brick once. A set of cells is then a row of bits in that order,
// and the sample of rank n is the set's nth bit. For each place along each axis the block makes the set
// of the cells before it. A box is the intersection of their differences, and a footprint is a union of
// boxes. So the time depends on the share of a brick that is halo, and hardly on the type.
#include "ops/image/brick.cuh"
#include "ops/image/rank/sort.cuh"

// These are also in src/ops/image/rank/cuda.rs.
constexpr int SET_WORDS = 6880, MOST_BOXES = 256;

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
  __shared__ __align__(VECTOR) Key keys[MOST_SORTED];
  __shared__ __align__(VECTOR) u32 sets[SET_WORDS];
  __shared__ BrickTables tables;
  const Brick brick(pass, bricks, tables, block);
  brick.load_keys(keys);
  const u32 count = bricks.rows * bricks.pitch;
  u32 tags[PER_THREAD];
  sort_keys(keys, count, pass.source_bytes == 1, *(Buckets<Key>*)sets, tags);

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
  const u32 axis = threadIdx.x / (MOST_SORTED / 32), word = threadIdx.x % (MOST_SORTED / 32);
  if (axis < 2 + has_planes && word * 32 < count) {
    u32 earlier = 0;
#pragma unroll 4
    for (u32 set = boxes.first_sets[axis]; set < boxes.first_sets[axis + 1]; ++set) sets[set * boxes.pitch + word] = earlier |= sets[set * boxes.pitch + word];
  }
  __syncthreads();

  // The results wait in registers until the sets are spent. They move down, as registers have no index.
  Key results[PER_THREAD] = {};
  u32 output = threadIdx.x;
#pragma unroll 1
  for (; output < bricks.outputs; output += BLOCK) {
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
#pragma unroll
    for (int k = PER_THREAD - 1; k > 0; --k) results[k] = results[k - 1];
    results[0] = keys[place + nth_bit(bits, rank)];
  }
  __syncthreads();
#pragma unroll
  for (const Key result : results)
    if (output >= BLOCK) keys[output -= BLOCK] = result;
  brick.store_keys(keys);
}

KERNEL(BLOCK, 4) by_sets_4(Pass pass, Bricks bricks, Boxes boxes, u64 first_block) {
  rank_by_sets<u32>(pass, bricks, boxes, first_block + blockIdx.x);
}

KERNEL(BLOCK, 4) by_sets_8(Pass pass, Bricks bricks, Boxes boxes, u64 first_block) {
  rank_by_sets<u64>(pass, bricks, boxes, first_block + blockIdx.x);
}
