// One pass of box counting: the occupied boxes of sides 1, 2, 4 and 8, and a mask 16 times smaller
// each way for the next pass. Bound by reading the mask once. A thread turns a 16x16 box into bits.
#include "pack.cuh"

// `BOX` and `LEVELS` in src/ops/box_count/pass.rs.
constexpr int BOX = 16, LEVELS = 4;

// Loads are aligned, so a box takes its last bits from the next lane. The last lane has no box;
// `BOXES_PER_WARP` in src/ops/box_count/cuda.rs.
constexpr int BOXES_PER_WARP = WARP - 1;

// `Pass` in src/ops/box_count/pass.rs.
template <class T>
struct Pass {
  Plane<const T> mask;
  i64 height, width;
  u64 significant;  // the bits of which any makes a value occupied
  u8* coarse;
};

// A bit for each of the 16 values at an aligned address.
template <class T>
DEVICE u32 occupied(const T* values, T significant) {
  u32 bits = 0;
  if constexpr (sizeof(T) == 1) {
    const uint4 vector = __ldg((const uint4*)values);
    // The top bit of each byte that is not zero. The product gathers eight of them in its top byte.
    const auto flags = [](u32 word) { return ((word & 0x7f7f7f7f) + 0x7f7f7f7f | word) & 0x80808080; };
    const auto eight = [&](u32 low, u32 high) { return (flags(low) >> 4 | flags(high)) * 0x204081; };
    bits = __byte_perm(eight(vector.x, vector.y), eight(vector.z, vector.w), 0x73) & 0xffff;
  } else {
    const Pack<T, BOX> pack = load((const Pack<T, BOX>*)values);
#pragma unroll
    for (int k = 0; k < BOX; ++k) bits |= u32((pack.part[k] & significant) != 0) << k;
  }
  return bits;
}

template <class T>
DEVICE void count_boxes(const Pass<T>& pass, u64 across, u64* counts) {
  constexpr int UNROLLED = sizeof(T) == 1 ? BOX / 2 : 1;
  __shared__ u32 of_block[LEVELS];
  if (threadIdx.x < LEVELS) of_block[threadIdx.x] = 0;
  __syncthreads();

  const u32 lane = threadIdx.x % WARP;
  u64 box_y = thread_in_grid() / WARP;
  const i64 box_x = split_index(box_y, across) * BOXES_PER_WARP + lane, x = box_x * BOX, y = box_y * BOX;
  const T* corner = pass.mask.row(y) + x * pass.mask.column_stride;
  const bool has_vectors = pass.mask.column_stride == 1;
  // How many values before the box a row's loads start. It is the same in every lane.
  const auto early = [&](int row) -> u32 {
    return has_vectors ? (u32(u64(corner)) + row * u32(pass.mask.row_stride * sizeof(T))) % VECTOR / sizeof(T) : 0;
  };

  // Word k has row 2k in its low half, and the next row in its high half.
  u32 words[BOX / 2] = {};
  if (has_vectors && (x > 0 || early(0) + early(1) == 0) && x + BOX <= pass.width && y + BOX <= pass.height) {
#pragma unroll UNROLLED
    for (int k = 0; k < BOX / 2; ++k) {
      const auto row = [&](int at) { return occupied(corner + at * pass.mask.row_stride - early(at), T(pass.significant)); };
      const u32 word = __byte_perm(row(2 * k), row(2 * k + 1), 0x5410);
#pragma unroll
      for (int older = 0; older + 1 < BOX / 2; ++older) words[older] = words[older + 1];
      words[BOX / 2 - 1] = word;
    }
  } else if (y < pass.height && x - BOX < pass.width) {
#pragma unroll 1
    for (int bit = 0; bit < BOX; ++bit) {
#pragma unroll
      for (int row = 0; row < BOX; ++row) {
        const i64 column = x + bit - early(row);
        const bool has = u64(column) < u64(pass.width) && y + row < pass.height;
        const T value = has ? __ldg(&pass.mask.at(y + row, column)) : 0;
        words[row / 2] |= u32((value & T(pass.significant)) != 0) << (row % 2 * BOX + bit);
      }
    }
  }

  u32 found[LEVELS] = {}, lines[BOX / 2];
#pragma unroll
  for (int k = 0; k < BOX / 2; ++k) {
    const u32 next = __shfl_down_sync(ALL_LANES, words[k], 1);
    const u32 upper = __byte_perm(words[k], next, 0x5410) >> early(2 * k);
    const u32 lower = __byte_perm(words[k], next, 0x7632) >> early(2 * k + 1);
    found[0] += __popc(__byte_perm(upper, lower, 0x5410));
    lines[k] = upper | lower;
  }
  // Each line is a row of boxes, of which each gathers in its first bit.
#pragma unroll
  for (int level = 1; level < LEVELS; ++level) {
#pragma unroll
    for (int k = 0; k < BOX / 2; ++k) {
      if (k >= BOX >> level) continue;
      if (level > 1) lines[k] = lines[2 * k % (BOX / 2)] | lines[2 * k % (BOX / 2) + 1];
      lines[k] |= lines[k] >> (1 << (level - 1));
      found[level] += __popc(lines[k] & 0xffff / ((1 << (1 << level)) - 1));
    }
  }

  const bool has_box = lane < BOXES_PER_WARP && x < pass.width && y < pass.height;
  if (has_box) pass.coarse[box_y * ((pass.width + BOX - 1) / BOX) + box_x] = found[0] > 0;
#pragma unroll
  for (int level = 0; level < LEVELS; level += 2) {
    u32 both = has_box ? found[level] | found[level + 1] << 16 : 0;
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2) both += __shfl_xor_sync(ALL_LANES, both, distance);
    if (lane < 2) atomicAdd(&of_block[level + lane], lane ? both >> 16 : both & 0xffff);
  }
  __syncthreads();
  if (threadIdx.x < LEVELS) atomicAdd(counts + threadIdx.x, u64(of_block[threadIdx.x]));
}

#ifndef BOX_BLOCKS
#define BOX_BLOCKS 3
#endif
#define COUNT(BYTES, T) \
  KERNEL(BLOCK, BOX_BLOCKS) count_boxes_##BYTES(Pass<T> pass, u64 across, u64* counts) { count_boxes(pass, across, counts); }

COUNT(1, u8)
COUNT(2, u16)
COUNT(4, u32)
COUNT(8, u64)
