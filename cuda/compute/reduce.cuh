// The reduction: one pass, which gives a total for each chunk; src/compute/reduce.rs.
//
// Bound by reading the input. Terms are merged in a tree that depends only on the shape and the
// strides, and nothing uses atomics, so float results repeat bit for bit.
//
// A reducer R merges a few terms as a `Part`, and widens that to a `Total`. Unless it COMMUTES, terms
// are merged in their order. It writes the totals to the last array of the walk.
#pragma once
#include "compute/chunks.cuh"

// What is to become of one output's totals; `Goal` in src/compute/reducers.rs.
struct Goal {
  i64 chunk_byte_stride;
  u64 count;
  u32 finish;
  u8 value_size, is_signed, is_float, seeks_least;
};

// Whether R has `is_sound`, which says that a part has stayed within the range of its type. The terms of
// one that has not are widened one by one.
template <class R, class = void> constexpr bool CHECKS_PARTS = false;
template <class R> constexpr bool CHECKS_PARTS<R, decltype(void(R::is_sound(R::neutral())))> = true;

template <class R>
DEVICE bool is_sound(const typename R::Part& part) {
  if constexpr (CHECKS_PARTS<R>) return R::is_sound(part);
  else return true;
}

template <class R>
__device__ __noinline__ typename R::Total with_term(typename R::Total total, typename R::Part term) {
  return R::merge(total, R::widened(term));
}

// Merges the terms of a share. `terms` gives a pack of parts for a site, and Size is the number of sites
// in a batch of the form Fast. Across, each line gets a total. Otherwise the first lane of a group, or
// of each warp of a block, gets that of its lanes.
template <int V, class R, class General, class Fast, int Size, int N, bool Across, int Lines, class Terms>
DEVICE void total_share(const Share<N, Across>& share, typename R::Total (&totals)[Lines], Terms terms) {
  using Part = typename R::Part;
  constexpr bool KeepsOrder = !R::COMMUTES && !Across;
#pragma unroll
  for (auto& total : totals) total = R::widened(R::neutral());

  share.template sweep<V, General, Fast, Size, KeepsOrder>([&](auto batch) {
    Part parts[decltype(batch)::SIZE][Lines];
#pragma unroll
    for (int k = 0; k < decltype(batch)::SIZE; ++k) {
      parts[k][0] = R::neutral();
      if (!batch.exists) continue;
      const auto site = batch.site(k);
      const Pack<Part, V> pack = terms(site);
#pragma unroll
      for (int v = 0; v < V; ++v) {
        if (Across || v == 0) parts[k][v % Lines] = pack.part[v];
        else if (v < site.count) parts[k][0] = R::merge(parts[k][0], pack.part[v]);
      }
    }
    Part merged[Lines];
    bool are_sound = true;
#pragma unroll
    for (int line = 0; line < Lines; ++line) {
#pragma unroll
      for (int k = 0; k < decltype(batch)::SIZE; ++k) {
        const Part own = KeepsOrder ? group_total<R>(parts[k][line], WARP) : parts[k][line];
        merged[line] = k == 0 ? own : R::merge(merged[line], own);
      }
      are_sound &= is_sound<R>(merged[line]);
    }
    if (are_sound) {
#pragma unroll
      for (int line = 0; line < Lines; ++line) totals[line] = R::merge(totals[line], R::widened(merged[line]));
    } else if constexpr (CHECKS_PARTS<R>) {
      // The terms are read again, so that no register keeps them for this rare case.
#pragma unroll 1
      for (int k = 0; k < decltype(batch)::SIZE; ++k) {
        const auto site = batch.site(k);
        const Pack<Part, V> pack = terms(site);
#pragma unroll
        for (int v = 0; v < V; ++v)
          if (v < site.count) totals[v % Lines] = with_term<R>(totals[v % Lines], pack.part[v]);
      }
    }
  });
  if constexpr (!Across && !KeepsOrder) totals[0] = group_total<R>(totals[0], min(share.lanes, u32(WARP)));
}

template <int V, class R, class General, class Fast, int Size, bool Across, int N, class Terms>
DEVICE void reduce_sites(const Sites<N>& sites, const Chunks<N>& plan, const Goal& goal, Terms terms) {
  constexpr int Lines = Across ? V : 1;
  const Share<N, Across> share(sites, plan, sites.thread(), !R::COMMUTES && !Across);
  typename R::Total totals[Lines];
  total_share<V, R, General, Fast, Size>(share, totals, terms);
  if constexpr (!Across) {
    if (1 << plan.group_log2 > WARP) totals[0] = block_total<R>(totals[0]);
    if (threadIdx.x & ((1 << plan.group_log2) - 1)) return;
  }
  if (!share.exists) return;
  const Site<N, V, General> origin(sites, share.first_site);
#pragma unroll
  for (int line = 0; line < Lines; ++line) {
    const u64 to = origin.address[N - 1] + line * sites.walk.inner[0].byte_strides[N - 1] + share.chunk * goal.chunk_byte_stride;
    if (line < origin.count) R::finish(totals[line], to, goal);
  }
}
