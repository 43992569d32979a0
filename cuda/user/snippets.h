// Makes functors for the map, the reduction and the scan from users' snippets; src/kernel/snippet.
// This is compiled inside `namespace warpline`.
#include "compute/scan.cuh"

template <class T> struct Unqualified { using Type = T; enum { WRITABLE = true }; };
template <class T> struct Unqualified<const T> { using Type = T; enum { WRITABLE = false }; };

// Array number K of a walk. T is const for an input.
template <int K, class T> struct Operand;

// An output is loaded too. The compiler drops that load wherever the snippet only assigns.
template <int K, class T, int V, class S>
struct Cell {
  using Value = typename Unqualified<T>::Type;
  const S& site;
  Pack<Value, V> pack;

  DEVICE explicit Cell(const S& site) : site(site), pack(site.template read<K, Value>()) {}
  DEVICE T& operator[](int v) { return pack.part[v]; }

  DEVICE void write_back() const {
    if constexpr (Unqualified<T>::WRITABLE) site.template write<K>(pack);
  }
};

// The operands of a snippet. The walk's next array holds the row-major indices.
template <class... Operands> struct Arrays;

template <int... K, class... T>
struct Arrays<Operand<K, T>...> {
  // Calls `f(v, index, elements...)` for each element of a site, and for nothing past its count.
  template <int N, int V, class F, class Function>
  static DEVICE void visit(const Site<N, V, F>& site, Function f) {
    const auto& steps = site.sites.walk.inner[0].byte_strides;
    if (site.count == V) return apply<V>(Site<N, V, typename F::Whole>(site, steps, 0), 0, f);
#pragma unroll 1
    for (int v = 0; v < site.count; ++v) apply<1>(Site<N, 1, Form<0, 0, true>>(site, steps, v), v, f);
  }

  template <int V, class S, class Function>
  static DEVICE void apply(const S& site, int first, Function f) {
    const Pack<u64, V> indices = site.template indices<sizeof...(K)>();
    [&](auto... cells) {
#pragma unroll
      for (int v = 0; v < V; ++v) f(first + v, indices.part[v], cells[v]...);
      (cells.write_back(), ...);
    }(Cell<K, T, V, S>(site)...);
  }
};

// For contiguous arrays that start on a vector, or else for any. A lane has SIZE sites in flight, unless one
// site of so many arrays fills its registers.
template <bool PACKED, int N = 3> struct Packing { using General = AlignedForm<N, 1, false>; enum { SIZE = N <= 18 ? 4 : 1 }; };
template <int N> struct Packing<false, N> { using General = AnyForm; enum { SIZE = 1 }; };

template <int V, bool PACKED, class A, int N, class F>
DEVICE void for_each(const Sites<N>& sites, F f) {
  map_sites<V, typename Packing<PACKED, N>::General>(sites, [&](const auto& site) {
    A::visit(site, [&](int, u64 index, auto&... elements) { f(index, elements...); });
  });
}

// The reducer of an operator, which has `warpline_merge` and `warpline_start`.
template <class R, class Op>
struct Custom {
  using Part = R;
  using Total = R;
  enum { COMMUTES = false };
  static DEVICE R neutral() { return Op::warpline_start(); }
  static DEVICE R widened(R part) { return part; }
  static DEVICE R merge(R a, R b) { return Op::warpline_merge(a, b); }
  static DEVICE void finish(R total, u64 to, const Goal&) { *(R*)to = total; }
};

// Reduces the values of `f(index, elements...)`.
template <int V, bool PACKED, class A, class R, class Op, int N, class F>
DEVICE void reduce(const Sites<N>& sites, const Chunks<N>& plan, const Goal& goal, F f) {
  using General = typename Packing<PACKED, N>::General;
  // Of the packed form's arrays, the totals alone are not aligned.
  using Fast = AlignedForm<N - 1, 1>;
  reduce_sites<V, Custom<R, Op>, General, Fast, Packing<PACKED, N>::SIZE, false>(sites, plan, goal, [&](const auto& site) {
    Pack<R, V> terms{};
    A::visit(site, [&](int at, u64 index, auto&... elements) {
      const R term = f(index, elements...);
      // A search keeps the pack in registers, where `at` is not a constant.
#pragma unroll
      for (int v = 0; v < V; ++v)
        if (v == at) terms.part[v] = term;
    });
    return terms;
  });
}

// Reduces the first array, which holds Rs, and ignores the second.
template <int V, bool PACKED, class R, class Op>
DEVICE void values_of(const Sites<3>& sites, const Chunks<3>& plan, const Goal& goal) {
  reduce_sites<V, Custom<R, Op>, typename Packing<PACKED>::General, AlignedForm<1>, Packing<PACKED>::SIZE, false>(
      sites, plan, goal, [](const auto& site) { return site.template read<0, R>(); });
}

template <int V, bool PACKED, class R, class Op>
DEVICE void scan(const Sites<3>& sites, const Chunks<3>& plan, const Goal& goal, const LookBack& look_back, bool is_exclusive) {
  constexpr int SIZE = PACKED && sizeof(R) <= VECTOR ? SCAN_SITES : Packing<PACKED>::SIZE;
  scan_sites<V, Custom<R, Op>, R, R, typename Packing<PACKED>::General, AlignedForm<2>, SIZE, false>(
      sites, plan, goal, look_back, is_exclusive);
}
