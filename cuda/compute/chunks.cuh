// How threads share the lines of a reduction or a scan; src/compute/lines.rs.
//
// A line is a sequence of positions, each a site. It is cut into chunks, and a group of lanes or a
// whole block takes each. Where lines lie side by side in memory, the work goes "across": a site
// holds one element each of V lines, and a single thread takes the chunk. Either way a warp's loads
// are adjacent.
#pragma once
#include "block/shuffle.cuh"
#include "compute/site.cuh"

template <int N>
struct Chunks {
  u64 lines, positions, chunk_length, chunks;
  u64 even_positions;  // the first so many of a line are whole sites, `position_strides` apart
  u32 group_log2, is_across;
  i64 position_strides[N];
};

// The sites that a lane has in flight at once.
template <int Size, class SiteAt>
struct Batch {
  static constexpr int SIZE = Size;
  bool exists;
  SiteAt site;
};

template <int Size, class SiteAt>
DEVICE Batch<Size, SiteAt> batch_of(bool exists, SiteAt site) {
  return {exists, site};
}

// One lane's share of a chunk. The lanes of a block take turns along it, which suits memory best. To
// keep the order of the terms, each warp takes one stretch instead.
template <int N, bool Across>
struct Share {
  const Sites<N>& sites;
  const Chunks<N>& plan;
  u64 line, chunk, first_site;
  u32 lanes, lane;
  int length, even_length;
  bool exists;

  DEVICE Share(const Sites<N>& sites, const Chunks<N>& plan, u64 thread, bool keeps_order) : sites(sites), plan(plan) {
    const u32 group = Across ? 1 : 1 << plan.group_log2;
    lanes = keeps_order ? min(group, u32(WARP)) : group, lane = threadIdx.x & (lanes - 1);
    chunk = thread >> (Across ? 0 : plan.group_log2);
    line = split_index(chunk, plan.lines);
    exists = chunk < plan.chunks;
    const u32 stretch = group > lanes ? plan.chunk_length / (BLOCK / WARP) : plan.chunk_length;
    const u64 start = chunk * plan.chunk_length + (group > lanes ? threadIdx.x / WARP * stretch : 0);
    const auto before = [&](u64 end) { return exists && start < end ? min(u64(stretch), end - start) : 0; };
    length = before(plan.positions), even_length = before(plan.even_positions);
    first_site = Across ? line + start * plan.lines : line * plan.positions + start;
  }

  // Calls `body` with each of its batches, in order. Those that fit the form Fast have Size sites,
  // and the rest have one. With InStep, all the lanes of a warp make every call.
  template <int V, class General, class Fast, int Size, bool InStep, class Body>
  DEVICE void sweep(Body body) const {
    int done = 0;
    if constexpr (Size > 1) {
      const Site<N, V, General> first(sites, first_site);
      const int end = sites.template fit<Fast>() ? even_length - Size * int(lanes) : -1;
#pragma unroll 1
      for (; InStep ? __all_sync(ALL_LANES, done <= end) : done <= end; done += Size * lanes)
        body(batch_of<Size>(true, [&](int k) { return Site<N, V, Fast>(first, plan.position_strides, done + k * lanes + lane); }));
    }
#pragma unroll 1
    for (done += lane; InStep ? __any_sync(ALL_LANES, done < length) : done < length; done += lanes)
      body(batch_of<1>(!InStep || done < length, [&](int) { return Site<N, V, General>(sites, first_site + done * (Across ? plan.lines : 1)); }));
  }
};
