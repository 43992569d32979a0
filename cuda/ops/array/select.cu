// Packs the elements that a mask selects, or their indices. Bound by memory.
//
// `mark_selected` turns the mask into bits, and counts each warp's. The running sums of those counts say
// where each warp's output starts, and how long the whole is. In `select`, a warp lists its set bits in
// shared memory. Then the lanes take turns along the list, so their stores are adjacent, and stretches
// with nothing selected are never read.
#include "block/shuffle.cuh"
#include "layout/walk.cuh"

// Elements for one thread; `SHARE` in src/ops/array/select/cuda.rs.
constexpr int SHARE = 32;

// `Marks` in src/ops/array/select/cuda.rs.
struct Marks {
  u32* bits;        // a word for each thread
  u32* counts;      // one for each warp
  const u64* ends;  // their running sums
  u64 first_block;

  DEVICE u64 thread() const { return first_block * BLOCK + thread_in_grid(); }
};

// `Job` in src/ops/array/select/cuda.rs.
struct Job {
  u64 out;
  i64 out_byte_stride;
  u32 unit, units;  // an element is so many units of so many bytes; with no unit, its index is written
};

// A bit for each byte that is not zero.
DEVICE u32 bits_of(u32 bytes) { return ((((bytes & 0x7f7f7f7f) + 0x7f7f7f7f) | bytes) & 0x80808080) * 0x00204081 >> 28; }

DEVICE u32 selected_from(const Walk<1>& mask, u64 first) {
  u32 bits = 0;
  if (mask.axes == 1 && mask.inner[0].byte_strides[0] == 1 && mask.start[0] % VECTOR == 0 && first + SHARE <= mask.count) {
    const auto words = load((const Pack<u32, SHARE / 4>*)(mask.start[0] + first));
#pragma unroll
    for (int at = 0; at < SHARE / 4; ++at) bits |= bits_of(words.part[at]) << 4 * at;
    return bits;
  }
#pragma unroll 1
  for (int at = 0; at < SHARE && first + at < mask.count; ++at) {
    u64 address[1];
    mask.locate(first + at, address);
    bits |= u32(*(const u8*)address[0] != 0) << at;
  }
  return bits;
}

KERNEL(BLOCK) mark_selected(Walk<1> mask, Marks marks) {
  const u32 bits = marks.bits[marks.thread()] = selected_from(mask, marks.thread() * SHARE);
  const u32 count = group_total<Plus>(u32(__popc(bits)), WARP);
  if (threadIdx.x % WARP == 0) marks.counts[marks.thread() / WARP] = count;
}

// For evenly spaced elements of one unit. Each lane has several loads in flight.
template <class Unit>
DEVICE void gather(const u16* list, int start, u32 count, u64 from, i64 from_stride, u64 to, i64 to_stride) {
  constexpr int LOADS = sizeof(Unit) <= 8 ? 8 : 4;
#pragma unroll 1
  for (int first = start; first < int(count); first += LOADS * WARP) {
    Unit units[LOADS] = {};
#pragma unroll
    for (int k = 0; k < LOADS; ++k)
      if (u32(first + k * WARP) < count) units[k] = *(const Unit*)(from + list[first + k * WARP] * from_stride);
#pragma unroll
    for (int k = 0; k < LOADS; ++k)
      if (u32(first + k * WARP) < count) *(Unit*)(to + (first + k * WARP) * to_stride) = units[k];
  }
}

template <class Unit>
DEVICE void select_units(const Walk<1>& values, const Job& job, const Marks& marks) {
  __shared__ u16 lists[BLOCK / WARP][WARP * SHARE];
  u16* list = lists[threadIdx.x / WARP];
  const u32 lane = threadIdx.x % WARP;
  const u64 warp = marks.thread() / WARP, first = warp * WARP * SHARE;
  const u64 before = warp ? marks.ends[warp - 1] : 0, to = job.out + before * job.out_byte_stride;

  u32 bits = marks.bits[marks.thread()];
  // The values then arrive while the list is made.
  const i64 stride = values.inner[0].byte_strides[0];
  if (bits && job.unit && values.axes == 1) prefetch((const void*)(values.start[0] + (first + lane * SHARE) * stride));
  u32 end = group_scan<Plus>(u32(__popc(bits)), WARP);
  const u32 count = of_lane(end, WARP - 1);
  while (bits) {
    const u32 last = 31 - __clz(bits);
    list[--end] = lane * SHARE + last, bits ^= 1u << last;
  }
  __syncwarp();

  // Some lanes miss the first turn, so that the later turns store whole sectors.
  const int start = int(lane) - int(before % WARP);
  if (job.unit == 0) {
    for (int at = start; at < int(count); at += WARP)
      if (at >= 0) *(u64*)(to + at * job.out_byte_stride) = first + list[at];
  } else if (values.axes == 1 && job.units == 1) {
    gather<Unit>(list, start, count, values.start[0] + first * stride, stride, to, job.out_byte_stride);
  } else {
#pragma unroll 1
    for (u32 at = lane; at < count; at += WARP) {
      u64 from[1];
      values.locate(first + list[at], from);
#pragma unroll 1
      for (u32 part = 0; part < job.units; ++part) ((Unit*)(to + at * job.out_byte_stride))[part] = ((const Unit*)from[0])[part];
    }
  }
}

#define SELECT(width, Unit, BLOCKS) \
  KERNEL(BLOCK, BLOCKS) select_##width(Walk<1> values, Job job, Marks marks) { select_units<Unit>(values, job, marks); }
SELECT(1, u8, 8) SELECT(2, u16, 6) SELECT(4, u32, 6) SELECT(8, u64, 4) SELECT(16, uint4, 4)
