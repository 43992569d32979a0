// The scan: running totals within each chunk, after those of the chunks; src/compute/scan.rs.
//
// Bound by memory. The walk's arrays are the input, the output, and the running totals of the
// chunks. A group is at most a warp, and R is a reducer as in reduce.cuh.
#pragma once
#include "compute/reduce.cuh"

template <int V, class R, class In, class Out, class General, class Fast, int Size, bool Across>
DEVICE void scan_sites(const Sites<3>& sites, const Chunks<3>& plan, const Goal& goal, bool is_exclusive) {
  using Part = typename R::Part;
  using Total = typename R::Total;
  const Share<3, Across> share(sites, plan, true);
  Total carries[Across ? V : 1];
  const Site<3, V, General> origin(sites, share.first_site);
#pragma unroll
  for (int line = 0; line < (Across ? V : 1); ++line) {
    const u64 before = origin.address[2] + line * sites.walk.inner[0].byte_strides[2] + (share.chunk - 1) * goal.chunk_byte_stride;
    carries[line] = share.exists && share.chunk > 0 && line < origin.count ? *(const Total*)before : R::widened(R::neutral());
  }

  share.template sweep<V, General, Fast, Size, !Across>([&](auto batch) {
    Pack<In, V> packs[decltype(batch)::SIZE] = {};
#pragma unroll
    for (int k = 0; k < decltype(batch)::SIZE; ++k)
      if (batch.exists) packs[k] = batch.site(k).template read<0, In>();

    // Adding the large carry last rounds it once for each result.
    Part in_batch = R::neutral();
#pragma unroll
    for (int k = 0; k < decltype(batch)::SIZE; ++k) {
      const auto site = batch.site(k);
      Part running = R::neutral();
      if constexpr (!Across) {
#pragma unroll
        for (int v = 0; v < V; ++v)
          if (batch.exists && v < site.count) running = v == 0 ? Part(packs[k].part[v]) : R::merge(running, Part(packs[k].part[v]));
        // The first lane has none before it, so it fetches the group's total instead.
        const u32 first = threadIdx.x - share.lane;
        const Part previous = of_lane(group_scan<R>(running, share.lanes), first + ((share.lane - 1) & (share.lanes - 1)));
        running = share.lane == 0 ? in_batch : R::merge(in_batch, previous);
        in_batch = R::merge(in_batch, of_lane(previous, first));
      }
      Pack<Out, V> results;
#pragma unroll
      for (int v = 0; v < V; ++v) {
        if constexpr (Across) {
          results.part[v] = Out(carries[v] = R::merge(carries[v], R::widened(Part(packs[k].part[v]))));
        } else if (batch.exists && v < site.count) {
          const Part next = R::merge(running, Part(packs[k].part[v]));
          results.part[v] = Out(R::merge(carries[0], R::widened(is_exclusive ? running : next)));
          running = next;
        }
      }
      if (batch.exists) site.template write<1>(results);
    }
    if constexpr (!Across) carries[0] = R::merge(carries[0], R::widened(in_batch));
  });
}
