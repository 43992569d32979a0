// One pass of box counting: the occupied boxes of sides 1, 2, 4 and 8, and a mask 16 times smaller
// each way for the next pass. Bound by reading the mask once. A thread turns a 16x16 box into bits.
#include "early_start.cuh"
#include "ops/image/image.cuh"

// `BOX` and `LEVELS` in src/ops/image/box_count/pass.rs.
constexpr int BOX = 16, LEVELS = 4;

// `Pass` in src/ops/image/box_count/pass.rs.
template <class T>
struct Pass {
  Image<const T> mask;
  Image<u64> counts;
  u64 significant;  // the bits of which any makes a value occupied
  u8* coarse;
};

// `Plan` in src/ops/image/box_count/cuda.rs.
struct Plan {
  // Loads are aligned, so a box may take its last bits from the next lane. The last lane of a warp,
  // and that of a row, then has none.
  u64 boxes_per_warp, lanes_across, has_vectors;
  // Null, unless one frame's counts go to the host.
  u64* slot;           // zeros on the card: the counts, then a count of finished blocks
  u64* result_buffer;  // for the counts, in host memory
};

// In its low half, a bit for each of the 16 values at an aligned address.
template <class T>
DEVICE u32 occupied(const T* values, T significant, bool is_present) {
  u32 bits = 0;
  if constexpr (sizeof(T) == 1) {
    const uint4 vector = is_present ? __ldg((const uint4*)values) : uint4{};
    // The top bit of each byte that is not zero. The product gathers eight of them in its top byte.
    const auto flags = [](u32 word) { return ((word & 0x7f7f7f7f) + 0x7f7f7f7f | word) & 0x80808080; };
    const auto eight = [&](u32 low, u32 high) { return (flags(low) >> 4 | flags(high)) * 0x204081; };
    bits = __byte_perm(eight(vector.x, vector.y), eight(vector.z, vector.w), 0x73);
  } else if (is_present) {
    const Pack<T, BOX> pack = load((const Pack<T, BOX>*)values);
#pragma unroll
    for (int k = 0; k < BOX; ++k) bits |= u32((pack.part[k] & significant) != 0) << k;
  }
  return bits;
}

// The last block to finish posts the sums to the host.
DEVICE void deliver(const u32 (&of_block)[LEVELS], const Plan& plan) {
  if (threadIdx.x >= WARP) return;
  if (threadIdx.x < LEVELS) atomicAdd(plan.slot + threadIdx.x, u64(of_block[threadIdx.x]));
  __threadfence();
  __syncwarp();
  const u32 finished = threadIdx.x == 0 ? atomicAdd((u32*)(plan.slot + LEVELS), 1) + 1 : 0;
  if (__shfl_sync(ALL_LANES, finished, 0) < gridDim.x || threadIdx.x >= LEVELS) return;
  __threadfence();
  plan.result_buffer[threadIdx.x] = *(const volatile u64*)(plan.slot + threadIdx.x);
}

// The first of a warp's lanes in each frame adds up those that follow it there.
DEVICE void add_to_frame(const u32 (&found)[LEVELS], u64* counts, u32 frame) {
  const u32 lane = threadIdx.x % WARP;
  u32 pairs[2] = {found[0] | found[1] << 16, found[2] | found[3] << 16};
#pragma unroll
  for (int distance = 1; distance < WARP; distance *= 2) {
    const bool is_same = __shfl_down_sync(ALL_LANES, frame, distance) == frame && lane + distance < WARP;
    for (u32& pair : pairs) {
      const u32 later = __shfl_down_sync(ALL_LANES, pair, distance);
      pair += is_same ? later : 0;
    }
  }
  if ((__shfl_up_sync(ALL_LANES, frame, 1) == frame && lane > 0) || !counts) return;
#pragma unroll
  for (int level = 0; level < LEVELS; ++level) atomicAdd(counts + level, u64(pairs[level / 2] >> level % 2 * 16 & 0xffff));
}

template <class T>
DEVICE void count_boxes(const Pass<T>& pass, const Plan& plan) {
  constexpr int UNROLLED = sizeof(T) == 1 ? BOX / 2 : 1;
  __shared__ u32 of_block[LEVELS];
  if (threadIdx.x < LEVELS) of_block[threadIdx.x] = 0;
  __syncthreads();
  wait_for_earlier_kernels();

  // The first and the last row of boxes have the slow corners, so both go first.
  const u32 lane = threadIdx.x % WARP;
  const i64 last_y = (pass.mask.height - 1) / BOX;
  u64 frame = thread_in_grid() / WARP * plan.boxes_per_warp + lane;
  const i64 box_x = split_index(frame, plan.lanes_across), turn = next_index(frame, last_y + 1);
  const i64 box_y = turn == 0 ? last_y : turn - 1;
  const i64 x = box_x * BOX, y = box_y * BOX, stride = pass.mask.row_stride;
  const bool has_frame = frame < pass.mask.frame_count();
  const int rows = has_frame ? min(i64(BOX), pass.mask.height - y) : 0, columns = min(i64(BOX), pass.mask.width - x);
  const T* corner = pass.mask.frame(frame).row(y) + x * pass.mask.column_stride;
  const bool has_vectors = plan.has_vectors;
  // How many values before the box a row's loads start. It is the same for the boxes beside it.
  const u32 offset = has_vectors ? u64(corner) / sizeof(T) : 0, step = has_vectors ? stride : 0;
  const auto early = [&](int row) { return (offset + row * step) % u32(VECTOR / sizeof(T)); };

  // Loads may overhang the end of a row only where other rows of the mask lie beyond it.
  const bool is_within_rows = (x > 0 || early(0) + early(1) == 0) && columns == BOX;
  const bool is_between_rows = box_y > 0 && box_y < last_y && abs(stride) >= 2 * BOX;
  // Word k has row 2k in its low half, and the next row in its high half.
  u32 words[BOX / 2] = {};
  if (columns > -BOX && has_vectors && (is_within_rows || is_between_rows)) {
    const T* from = corner;
    const auto bits_of = [&](int row) {
      const u32 bits = occupied(from - early(row), T(pass.significant), row < rows);
      return from += stride, bits;
    };
#pragma unroll UNROLLED
    for (int k = 0; k < BOX / 2; ++k) {
#pragma unroll
      for (int older = 0; older + 1 < BOX / 2; ++older) words[older] = words[older + 1];
      const u32 upper = bits_of(2 * k);
      words[BOX / 2 - 1] = __byte_perm(upper, bits_of(2 * k + 1), 0x5410);
    }
  } else if (columns > -BOX) {
#pragma unroll 1
    for (int bit = 0; bit < (has_vectors ? BOX : columns); ++bit) {
#pragma unroll
      for (int row = 0; row < BOX; ++row) {
        const int column = bit - early(row);
        const bool has = row < rows && column < columns && (x > 0 || column >= 0);
        const T value = has ? __ldg(corner + row * stride + column * pass.mask.column_stride) : 0;
        words[row / 2] |= u32((value & T(pass.significant)) != 0) << (row % 2 * BOX + bit);
      }
    }
  }

  const bool has_box = lane < plan.boxes_per_warp && columns > 0 && rows > 0;
  const u32 kept = has_box ? ((1 << columns) - 1) * 0x10001u : 0;
  u32 found[LEVELS] = {}, lines[BOX / 2];
#pragma unroll
  for (int k = 0; k < BOX / 2; ++k) {
    const u32 next = __shfl_down_sync(ALL_LANES, words[k], 1);
    const u32 upper = __byte_perm(words[k], next, 0x5410) >> early(2 * k);
    const u32 lower = __byte_perm(words[k], next, 0x7632) >> early(2 * k + 1);
    const u32 both = __byte_perm(upper, lower, 0x5410) & kept;
    found[0] += __popc(both);
    lines[k] = both | both >> BOX;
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

  if (has_box) pass.coarse[(frame * (last_y + 1) + box_y) * ((pass.mask.width + BOX - 1) / BOX) + box_x] = found[0] > 0;
  if (!plan.slot) return add_to_frame(found, has_frame ? pass.counts.frame(frame).start : nullptr, frame);
#pragma unroll
  for (int level = 0; level < LEVELS; level += 2) {
    u32 both = found[level] | found[level + 1] << 16;
#pragma unroll
    for (int distance = WARP / 2; distance > 0; distance /= 2) both += __shfl_xor_sync(ALL_LANES, both, distance);
    if (lane < 2) atomicAdd(&of_block[level + lane], lane ? both >> 16 : both & 0xffff);
  }
  __syncthreads();
  deliver(of_block, plan);
}

#define COUNT(BYTES, T) \
  KERNEL(BLOCK, 4) count_boxes_##BYTES(Pass<T> pass, Plan plan) { count_boxes(pass, plan); }

COUNT(1, u8)
COUNT(2, u16)
COUNT(4, u32)
COUNT(8, u64)
