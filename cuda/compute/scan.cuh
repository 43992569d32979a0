// The scan; src/compute/scan.rs. Bound by memory. R is a reducer as in reduce.cuh.
//
// A group of lanes takes a short line whole. A long line is cut into chunks. A block totals one chunk,
// and then scans an earlier one, whose own total and those before it have been published by then. So
// blocks seldom wait. That chunk is still in L2, so memory is read once.
//
// Across, a thread takes a chunk, and the walk's third array has the running totals of the chunks.
#pragma once
#include "block/look_back.cuh"
#include "compute/reduce.cuh"

// The sites that a lane has of a long line's chunk; `SCAN_SITES` in src/compute/lines.rs.
constexpr int SCAN_SITES = 8;

template <int V, class R, class In, class Out, class General, class Fast, int Size, bool Across>
DEVICE void scan_sites(const Sites<3>& sites, const Chunks<3>& plan, const Goal& goal, const LookBack& look_back, bool is_exclusive) {
  using Part = typename R::Part;
  using Total = typename R::Total;
  const bool looks_back = !Across && look_back.words;
  u64 thread = sites.thread();
  if constexpr (!Across) if (looks_back) {
    const u64 number = look_back.take_number();
    const Share<3, Across> ahead(sites, plan, number * BLOCK + threadIdx.x, true);
    // All of a lane's loads are in flight at once, unless they would take too many registers.
    constexpr int Loads = Size > 1 && V * sizeof(Part) <= 2 * VECTOR ? SCAN_SITES : Size;
    Total totals[1];
    total_share<V, R, General, AlignedForm<1>, Loads>(ahead, totals, [&](const auto& site) {
      const Pack<In, V> values = site.template read<0, In>();
      Pack<Part, V> parts;
#pragma unroll
      for (int v = 0; v < V; ++v) parts.part[v] = Part(values.part[v]);
      return parts;
    });
    if (ahead.exists) look_back.publish<R>(ahead.line, ahead.chunk, totals[0], R::widened(R::neutral()));
    if (number < look_back.lead) return;
    thread = (number - look_back.lead) * BLOCK + threadIdx.x;
  }

  const Share<3, Across> share(sites, plan, thread, true);
  Total carries[Across ? V : 1] = {R::widened(R::neutral())};
  if constexpr (Across) {
    const Site<3, V, General> origin(sites, share.first_site);
#pragma unroll
    for (int line = 0; line < V; ++line) {
      const u64 before = origin.address[2] + line * sites.walk.inner[0].byte_strides[2] + (share.chunk - 1) * goal.chunk_byte_stride;
      carries[line] = share.exists && share.chunk > 0 && line < origin.count ? *(const Total*)before : R::widened(R::neutral());
    }
  } else if (looks_back) {
    carries[0] = look_back.total_before_warp<R>(share.line, share.chunk, R::widened(R::neutral()));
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
