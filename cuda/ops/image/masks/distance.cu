// Distances to the nearest zero; src/ops/image/masks/distance explains the stretches, costs and winners, and
// has the structs of the same names. The first axis takes a bit for each element. Along a later one a block
// holds whole lines, so the searches that bound it stay in shared memory.
#include "ops/image/masks/bits.cuh"

enum Metric : u32 { EUCLIDEAN, TAXICAB, CHESSBOARD };

constexpr i64 ABSENT = -0x7fffffffffffffffll - 1;

// The index of a zero, where there is none.
constexpr u32 NONE = ~0u;

DEVICE u32 apart(u32 a, u32 b) { return abs(i32(a - b)); }

struct Stretch {
  u32 zeros, before, after;

  // The nearest zero to an element of this stretch, or the earlier of two.
  DEVICE u32 nearest(u32 at) const {
    const u32 lower = zeros << (31 - at % WARP), higher = zeros >> at % WARP;
    const u32 last = lower ? at + 1 - __clz(lower) : before, next = higher ? at + __ffs(higher) - 1 : after;
    return last && at + 1 - last <= next - at ? last - 1 : next;
  }
};

struct Job {
  Source mask;
  Image<u8> distances;
  Image<u32> indices;
  i64 components[3];
  Stretch* stretches;
  u16* winners;
  f64 spacings[3], scale;
  Metric metric;
  u32 distance_size;

  DEVICE u32 planes() const { return mask.stack.frames[1]; }
  DEVICE u32 rows() const { return mask.stack.height; }
  DEVICE u32 columns() const { return mask.stack.width; }
  DEVICE u64 area() const { return u64(rows()) * columns(); }
  DEVICE u64 volumes() const { return mask.stack.frames[0] * mask.stack.channels; }
  DEVICE u32 stretches_along() const { return (planes() + WARP - 1) / WARP; }

  // A cost with a further way of so many elements along an axis, at right angles.
  template <class Cost>
  DEVICE Cost extended(Cost cost, u32 elements, f64 spacing) const {
    Cost way = elements;
    if constexpr (sizeof(Cost) == 8) way *= spacing;
    return metric == CHESSBOARD ? max(cost, way) : cost + way * (metric == EUCLIDEAN ? way : 1);
  }
};

struct Level {
  Stretch* stretches;
  u64 length;
};

struct Lines {
  u64 count;
  u8* room;
  u32 axis, capacity, group_shift, along_shift;
};

// Each stretch starts with its own last and first zeros as `before` and `after`.
KERNEL(BLOCK) find_zeros(Job job, u64 first_block) {
  const u64 index = first_block * BLOCK + thread_in_grid();
  u64 volume = index;
  const u32 column = next_index(volume, job.columns()), row = next_index(volume, job.rows());
  const u32 plane = next_index(volume, job.stretches_along()) * WARP, count = min(job.planes() - plane, WARP);
  if (volume >= job.volumes()) return;
  u32 zeros = 0;
  with_size(job.mask.element_size, [&](auto zero) {
    using T = decltype(zero);
    const T* first = (const T*)job.mask.stack.start + offset_in(job.mask.stack, volume, plane, row, column);
    // Beyond the end it reads the last element again, so that the loads need no branch and overlap.
#pragma unroll 16
    for (u32 bit = 0; bit < WARP; ++bit) zeros |= u32(!(__ldg(first + min(bit, count - 1) * job.mask.stack.frame_strides[1]) & T(job.mask.value_bits))) << bit;
  });
  zeros &= ALL_LANES >> (WARP - count);
  job.stretches[index] = {zeros, zeros ? plane + WARP - __clz(zeros) : 0, zeros ? plane + __ffs(zeros) - 1 : NONE};
}

// The stretches of a level that make up this thread's of the next.
struct Group {
  Stretch* first;
  u64 index, stride;
  u32 count;

  DEVICE Group(const Job& job, Level level, Level groups, u64 first_block) : index(first_block * BLOCK + thread_in_grid()), stride(job.area()) {
    u64 volume = index;
    const u64 line = next_index(volume, stride), at = next_index(volume, groups.length) * WARP;
    first = level.stretches + (volume * level.length + at) * stride + line;
    count = volume < job.volumes() ? min(level.length - at, u64(WARP)) : 0;
  }
};

KERNEL(BLOCK) merge_stretches(Job job, Level level, Level groups, u64 first_block) {
  const Group group(job, level, groups, first_block);
  Stretch all{0, 0, NONE};
#pragma unroll 8
  for (u32 k = 0; k < group.count; ++k) {
    const Stretch& own = group.first[k * group.stride];
    all.before = max(all.before, own.before), all.after = min(all.after, own.after);
  }
  if (group.count) groups.stretches[group.index] = all;
}

// The groups are linked already, or null.
KERNEL(BLOCK) link_stretches(Job job, Level level, Level groups, u64 first_block) {
  const Group group(job, level, groups, first_block);
  if (!group.count) return;
  constexpr u32 BATCH = 8;
  const Stretch all = groups.stretches ? groups.stretches[group.index] : Stretch{0, 0, NONE};
  // The loads of a batch overlap, which they could not if stores came between them.
  const auto scan = [&](u32* field, i64 step, u32 so_far, auto merge) {
#pragma unroll 1
    for (u32 done = 0; done < group.count; done += BATCH, field += BATCH * step) {
      u32 own[BATCH];
#pragma unroll
      for (u32 k = 0; k < BATCH; ++k) own[k] = done + k < group.count ? field[k * step] : 0;
#pragma unroll
      for (u32 k = 0; k < BATCH; ++k)
        if (done + k < group.count) field[k * step] = so_far, so_far = merge(so_far, own[k]);
    }
  };
  const i64 step = group.stride * (sizeof(Stretch) / sizeof(u32));
  scan(&group.first->before, step, all.before, [](u32 a, u32 b) { return max(a, b); });
  scan(&group.first[(group.count - 1) * group.stride].after, -step, all.after, [](u32 a, u32 b) { return min(a, b); });
}

// One line along a later axis. `other` is its index along the other later axis.
struct Line {
  u64 volume;
  u32 plane, other;
  const Stretch* stretches;
  u16* winners;

  DEVICE Line(const Job& job, u32 axis, u64 index) {
    other = next_index(index, axis == 1 ? job.columns() : job.rows());
    winners = job.winners + index * job.area();
    plane = next_index(index, job.planes()), volume = index;
    stretches = job.stretches + (volume * job.stretches_along() + plane / WARP) * job.area();
  }

  // The plane and the row of the nearest zero that the earlier axes have found for an element.
  DEVICE uint2 zero_of(const Job& job, u32 axis, u32 at) const {
    const u32 row = axis == 1 ? at : job.rows() == 1 ? 0 : __ldg(winners + (other * job.columns() + at));
    const Stretch* from = stretches + (row * job.columns() + (axis == 1 ? other : at));
    return {Stretch{__ldg(&from->zeros), __ldg(&from->before), __ldg(&from->after)}.nearest(plane), row};
  }
};

template <class Cost>
struct Candidate {
  Cost cost;
  u32 at;
  static DEVICE Candidate merge(Candidate a, Candidate b) { return b.cost < a.cost || (b.cost == a.cost && b.at < a.at) ? b : a; }
};

// The cost where there is no zero. A whole one stays below 2^32 with any way added.
template <class Cost>
DEVICE Cost unreachable() {
  if constexpr (sizeof(Cost) == 4) return 1u << 31;
  else return __longlong_as_double(0x7ffll << 52);
}

template <class Cost>
struct Settling {
  const Job& job;
  const Lines& lines;
  Cost* costs;
  u16* winners;
  u32 length;
  f64 spacing;

  DEVICE Settling(const Job& job, const Lines& lines, void* room)
      : job(job), lines(lines), costs((Cost*)room), winners((u16*)(costs + lines.capacity)), length(lines.axis == 1 ? job.rows() : job.columns()),
        spacing(lines.axis == 1 ? job.spacings[1] : job.spacings[2]) {}

  // The block's lines are interleaved, and a gap after every 32 elements spreads any stride over the banks.
  DEVICE u32 slot(u32 member, u32 at) const {
    const u32 index = (at << lines.group_shift) + member;
    return index + index / WARP;
  }

  DEVICE Cost cost_from(u32 member, u32 at, u32 to) const { return job.extended(costs[slot(member, to)], apart(at, to), spacing); }

  // Calls `work` with each line of the block, its number there, and this thread's first element and stride.
  template <class Work>
  DEVICE void for_lines(u64 first_line, u32 members, Work work) const {
    const u32 along = 1 << lines.along_shift, across = BLOCK >> lines.along_shift;
    const u32 first = lines.axis == 2 ? threadIdx.x % along : threadIdx.x / across;
#pragma unroll 1
    for (u32 member = lines.axis == 2 ? threadIdx.x / along : threadIdx.x % across; member < members; member += across)
      work(Line(job, lines.axis, first_line + member), member, first, along);
  }

  DEVICE Candidate<Cost> search(u32 member, u32 at, u32 first, u32 last, u32 stride) const {
    Candidate<Cost> best{first <= last ? cost_from(member, at, first) : unreachable<Cost>(), first};
    if constexpr (sizeof(Cost) == 4) best.cost = first <= last ? best.cost : NONE;
#pragma unroll 1
    for (u32 to = first + stride; to <= last; to += stride) {
      const Cost cost = cost_from(member, at, to);
      if (cost < best.cost) best = {cost, to};
    }
    return best;
  }

  // Settles the elements that lie `gap` from the nearest settled ones.
  DEVICE void round(u32 members, u32 gap) const {
    const u32 items = (length / gap + 1) / 2 << lines.group_shift, lane = threadIdx.x % WARP;
    // A few long searches are shared among the warps.
    const u32 own = items < BLOCK / 2 ? lane * (BLOCK / WARP) + threadIdx.x / WARP : threadIdx.x;
    const f32 per_way = 1.001f / f32(spacing);
#pragma unroll 1
    for (u32 done = 0; done < items; done += BLOCK) {
      const u32 item = done + own, member = item & ((1 << lines.group_shift) - 1), at = ((item >> lines.group_shift) * 2 + 1) * gap - 1;
      const bool exists = item < items && member < members;
      const Cost cost = exists ? costs[slot(member, at)] : 0;
      u32 first = at, last = at;
      if (cost != 0) {
        first = at < gap ? 0 : winners[slot(member, at - gap)], last = at + gap < length ? winners[slot(member, at + gap)] : length - 1;
        if (last > first + 2) {
          // No winner is further than the element's own zero.
          const f32 way = f32(cost) + 1e-30f;
          const u32 reach = fminf((job.metric == EUCLIDEAN ? way * rsqrtf(way) : way) * per_way, length) + 1;
          first = min(max(first, at - min(at, reach)), last), last = max(min(last, at + reach), first);
        }
      }
      // A few long searches would hold up the other lanes, so the whole warp makes each.
      u32 owners = __ballot_sync(ALL_LANES, last > first + 16);
      if (__popc(owners) > 4) owners = __ballot_sync(ALL_LANES, last > first + 128);
#pragma unroll 1
      for (; owners; owners &= owners - 1) {
        const u32 owner = __ffs(owners) - 1;
        const auto best = search(of_lane(member, owner), of_lane(at, owner), of_lane(first, owner) + lane, of_lane(last, owner), WARP);
        const u32 winner = of_lane(group_total<Candidate<Cost>>(best, WARP).at, 0);
        if (lane == owner) first = last = winner;
      }
      if (last > first) first = search(member, at, first, last, 1).at;
      if (exists) winners[slot(member, at)] = first;
    }
  }

  DEVICE void write(const Line& line, u32 member, u32 first, u32 stride) const {
    const i64 start = offset_in(job.distances, line.volume, line.plane, line.other, 0);
    u32* indices = job.indices.start + offset_in(job.indices, line.volume, line.plane, line.other, 0);
#pragma unroll 2
    for (u32 at = first; at < length; at += stride) {
      const u32 winner = winners[slot(member, at)];
      const Cost cost = cost_from(member, at, winner);
      const bool is_found = cost < unreachable<Cost>();
      const auto distance = [&](auto value) {
        // The square root takes a slow path for zero.
        if (job.metric == EUCLIDEAN) value = cost == 0 ? 0 : sqrt(cost == 0 ? 1 : value);
        return is_found ? value * decltype(value)(job.scale) : decltype(value)(unreachable<f64>());
      };
      const i64 to = start + at * job.distances.column_stride;
      if (job.distance_size == 8) ((f64*)job.distances.start)[to] = distance(f64(cost));
      else if constexpr (sizeof(Cost) == 4) ((f32*)job.distances.start)[to] = distance(f32(cost));
      else ((f32*)job.distances.start)[to] = distance(cost);
      if (!job.indices.start) continue;
      const uint2 zero = line.zero_of(job, 2, winner);
      const u32 index[3] = {zero.x, zero.y, winner};
#pragma unroll
      for (int axis = 0; axis < 3; ++axis)
        if (job.components[axis] != ABSENT) indices[at * job.indices.column_stride + job.components[axis]] = is_found ? index[axis] : NONE;
    }
  }

  DEVICE void run(u64 block) const {
    const u64 first_line = block << lines.group_shift;
    const u32 members = min(lines.count - first_line, 1ull << lines.group_shift);
    for_lines(first_line, members, [&](const Line& line, u32 member, u32 first, u32 stride) {
#pragma unroll 4
      for (u32 at = first; at < length; at += stride) {
        const uint2 zero = line.zero_of(job, lines.axis, at);
        const Cost deep = job.extended(Cost(0), apart(zero.x, line.plane), job.spacings[0]);
        const Cost cost = job.extended(deep, lines.axis == 1 ? 0 : apart(zero.y, line.other), job.spacings[1]);
        costs[slot(member, at)] = zero.x == NONE ? unreachable<Cost>() : cost;
      }
    });
    __syncthreads();
#pragma unroll 1
    for (u32 gap = 1 << (31 - __clz(length)); gap; gap /= 2) {
      round(members, gap);
      __syncthreads();
    }
    for_lines(first_line, members, [&](const Line& line, u32 member, u32 first, u32 stride) {
      if (lines.axis == 2) return write(line, member, first, stride);
      for (u32 at = first; at < length; at += stride) line.winners[at * job.columns() + line.other] = winners[slot(member, at)];
    });
  }
};

template <class Cost>
DEVICE void settle(const Job& job, const Lines& lines, u64 first_block) {
  extern __shared__ f64 shared_room[];
  // With two calls, the compiler knows which memory each works in.
  if (lines.room) Settling<Cost>(job, lines, lines.room + u64(blockIdx.x) * lines.capacity * (sizeof(Cost) + sizeof(u16))).run(first_block + blockIdx.x);
  else Settling<Cost>(job, lines, shared_room).run(first_block + blockIdx.x);
}

KERNEL(BLOCK, 4) settle_u32(Job job, Lines lines, u64 first_block) { settle<u32>(job, lines, first_block); }
KERNEL(BLOCK, 4) settle_f64(Job job, Lines lines, u64 first_block) { settle<f64>(job, lines, first_block); }
