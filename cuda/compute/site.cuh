// How the map, the reduction and the scan reach their arrays; src/compute/sites.rs.
//
// A site is up to V neighbouring elements of one row, at the same place in each of N arrays. A
// thread moves them as one vector in each array that allows it, and one by one in the others. So a
// strided or broadcast array is read where it is.
#pragma once
#include "layout/walk.cuh"
#include "pack.cuh"

// How the elements of a site lie in one array.
enum Access : u32 { STRIDED, REPEATED, ADJACENT, ALIGNED };

template <int N>
struct Sites {
  Walk<N> walk;  // a position for each site
  u64 row_length;
  u64 access;        // two bits for each array
  u64 first_thread;  // not zero where long work is cut into several launches

  DEVICE u64 thread() const { return first_thread + u64(blockIdx.x) * BLOCK + threadIdx.x; }
};

// What a kernel was compiled to assume of its sites: the number of axes, or 0 for any; the access of
// each array; that every site has V elements; and a type that can count the elements.
template <int Axes, u64 Accesses, bool IsWhole, class Count = u64, bool IsKnown = true>
struct Form {
  static constexpr int AXES = Axes;
  static constexpr u64 ACCESSES = Accesses;
  static constexpr bool IS_WHOLE = IsWhole, IS_KNOWN = IsKnown;
  using Index = Count;
  using Whole = Form<Axes, Accesses, true, Count, IsKnown>;
};

// Assumes nothing, and reads the access of each array at run time.
using AnyForm = Form<0, 0, false, u64, false>;

// Whole sites, whose first few arrays are aligned.
template <int Arrays>
using AlignedForm = Form<0, (1ull << 2 * Arrays) - 1, true>;

template <int N, int V, class F>
struct Site {
  const Sites<N>& sites;
  u64 address[N];
  u32 count;

  DEVICE Site(const Sites<N>& sites, typename F::Index index) : sites(sites) {
    const auto column = sites.walk.template locate<F::AXES>(index, address, V);
    count = F::IS_WHOLE ? V : min(u64(V), sites.row_length - column);
  }

  // The whole site that is `times` these strides from another.
  template <class Other>
  DEVICE Site(const Other& other, const i64 (&byte_strides)[N], u32 times) : sites(other.sites), count(V) {
#pragma unroll
    for (int n = 0; n < N; ++n) address[n] = other.address[n] + times * byte_strides[n];
  }

  DEVICE u32 access(int array) const { return (F::IS_KNOWN ? F::ACCESSES : sites.access) >> 2 * array & 3; }

  // The bytes from one element to the next, for elements of that size.
  DEVICE i64 step(int array, int size) const {
    if (F::IS_KNOWN && access(array) != STRIDED) return access(array) == REPEATED ? 0 : size;
    return sites.walk.inner[0].byte_strides[array];
  }

  // Reads element v from `offset(v)` bytes further on. Elements past the count are zeros.
  template <int K, class T, class Offset>
  DEVICE Pack<T, V> gather(Offset offset) const {
    Pack<T, V> pack{};
#pragma unroll
    for (int v = 0; v < V; ++v)
      if (v < count) pack.part[v] = *(const T*)(address[K] + v * step(K, sizeof(T)) + offset(v));
    return pack;
  }

  // An offset must keep the alignment.
  template <int K, class T>
  DEVICE Pack<T, V> read(i64 offset = 0) const {
    if (count == V && access(K) == ALIGNED) return load((const Pack<T, V>*)(address[K] + offset));
    return gather<K, T>([&](int) { return offset; });
  }

  template <int K, class T>
  DEVICE void write(const Pack<T, V>& pack) const {
    if (count == V && access(K) == ALIGNED) return store((Pack<T, V>*)address[K], pack);
#pragma unroll
    for (int v = 0; v < V; ++v)
      if (v < count) *(T*)(address[K] + v * step(K, sizeof(T))) = pack.part[v];
  }

  // An array of indices takes no memory: it has bytes at address zero, so its addresses are its values.
  template <int K, class T = u64>
  DEVICE Pack<T, V> indices() const {
    Pack<T, V> pack;
#pragma unroll
    for (int v = 0; v < V; ++v) pack.part[v] = address[K] + v * step(K, 1);
    return pack;
  }
};

// The map: a thread calls `functor` on one site. It is bound by memory, unless the functor is long.
template <int V, class F, int N, class Functor>
DEVICE void map_sites(const Sites<N>& sites, Functor functor) {
  const typename F::Index index = sites.thread();
  if (index < typename F::Index(sites.walk.count)) functor(Site<N, V, F>(sites, index));
}
