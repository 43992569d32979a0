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

// A word has two bits for each of this many arrays.
constexpr int ACCESSES_PER_WORD = 32;

template <int N>
struct Sites {
  static constexpr int WORDS = (N + ACCESSES_PER_WORD - 1) / ACCESSES_PER_WORD;
  Walk<N> walk;  // a position for each site
  u64 row_length;
  u64 accesses[WORDS];
  u64 first_thread;  // of the launch's first block; long work is cut into several launches
  i64 block_step;    // BLOCK, or -BLOCK for a map that goes backwards

  DEVICE u64 thread() const { return first_thread + i64(i32(blockIdx.x)) * i32(block_step) + threadIdx.x; }

  // Whether every array that the form F takes for aligned is so.
  template <class F>
  DEVICE bool fit() const {
    bool does_fit = true;
#pragma unroll
    for (int word = 0; word < WORDS; ++word) does_fit &= (accesses[word] & F::accesses(word)) == F::accesses(word);
    return does_fit;
  }
};

// What a kernel was compiled to assume of its sites: the number of axes, or 0 for any; the access of
// each array in the first word; that every site has V elements; a type that can count the elements; and
// how many of the first arrays are aligned, in any word. The rest are taken for strided.
template <int Axes, u64 Accesses, bool IsWhole, class Count = u64, bool IsKnown = true, int Aligned = 0>
struct Form {
  static constexpr int AXES = Axes;
  static constexpr bool IS_WHOLE = IsWhole, IS_KNOWN = IsKnown;
  using Index = Count;
  using Whole = Form<Axes, Accesses, true, Count, IsKnown, Aligned>;

  static DEVICE constexpr u64 accesses(int word) {
    const int aligned = Aligned - word * ACCESSES_PER_WORD;
    const u64 ones = aligned <= 0 ? 0 : aligned < ACCESSES_PER_WORD ? (1ull << 2 * aligned) - 1 : ~0ull;
    return ones | (word == 0 ? Accesses : 0);
  }
};

// Assumes nothing, and reads the access of each array at run time.
using AnyForm = Form<0, 0, false, u64, false>;

// The first few arrays are aligned.
template <int Arrays, int Axes = 0, bool IsWhole = true>
using AlignedForm = Form<Axes, 0, IsWhole, u64, true, Arrays>;

template <int N, int V, class F>
struct Site {
  const Sites<N>& sites;
  u64 address[N];
  u32 count;

  DEVICE Site(const Sites<N>& sites, typename F::Index index, bool is_small = false) : sites(sites) {
    const auto column = is_small ? sites.walk.template locate<F::AXES>(u32(index), address, V) : sites.walk.template locate<F::AXES>(index, address, V);
    count = F::IS_WHOLE ? V : min(u64(V), sites.row_length - column);
  }

  // The whole site that is `times` these strides from another.
  template <class Other>
  DEVICE Site(const Other& other, const i64 (&byte_strides)[N], u32 times) : sites(other.sites), count(V) {
#pragma unroll
    for (int n = 0; n < N; ++n) address[n] = other.address[n] + times * byte_strides[n];
  }

  DEVICE u32 access(int array) const {
    const int word = array / ACCESSES_PER_WORD;
    return (F::IS_KNOWN ? F::accesses(word) : sites.accesses[word]) >> 2 * (array % ACCESSES_PER_WORD) & 3;
  }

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

  // Reads a whole site of an aligned array, one element to the left (-1) or to the right (1). All
  // but one of those are in the site's own vector, which a stencil has loaded anyway.
  template <int K, class T, int SIDE>
  DEVICE Pack<T, V> read_beside(i64 offset) const {
    const Pack<T, V> own = read<K, T>(offset);
    Pack<T, V> pack;
#pragma unroll
    for (int v = 0; v < V; ++v)
      pack.part[v] = u32(v + SIDE) < V ? own.part[(v + SIDE + V) % V] : ((const T*)(address[K] + offset))[v + SIDE];
    return pack;
  }

  template <int K, class T>
  DEVICE void write(const Pack<T, V>& pack) const {
    if (count == V && access(K) == ALIGNED) return store_global(address[K], pack);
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
  // Dividing in 32 bits gets the loads under way sooner.
  const bool is_small = !F::IS_KNOWN && sites.walk.count < (1ull << 32) / V;
  if (index < typename F::Index(sites.walk.count)) functor(Site<N, V, F>(sites, index, is_small));
}
