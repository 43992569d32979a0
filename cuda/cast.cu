// Casts, as Rust's `as` makes them. There is a kernel for each source, and the code names the target.
#include "map.cuh"

// `CAST_VECTOR` in src/ops/map/formulas.rs.
constexpr int V = 4;

// The card's own conversions saturate, but only to 32 and 64 bits, and not all give 0 for NaN.
template <class To, class From>
DEVICE To saturated(From value) {
  constexpr bool IS_SIGNED = Kind<To>::IS_SIGNED, IS_SINGLE = sizeof(From) == 4;
  if (value != value) return 0;
  if constexpr (sizeof(To) == 8 && IS_SIGNED) return IS_SINGLE ? __float2ll_rz(value) : __double2ll_rz(value);
  else if constexpr (sizeof(To) == 8) return IS_SINGLE ? __float2ull_rz(value) : __double2ull_rz(value);
  else if constexpr (sizeof(To) == 4 && !IS_SIGNED) return IS_SINGLE ? __float2uint_rz(value) : __double2uint_rz(value);
  else {
    constexpr i32 GREATEST = (u64(1) << (8 * sizeof(To) - IS_SIGNED)) - 1, LEAST = IS_SIGNED ? -GREATEST - 1 : 0;
    return min(max(IS_SINGLE ? __float2int_rz(value) : __double2int_rz(value), LEAST), GREATEST);
  }
}

template <class To, class From>
DEVICE void write_as(const Site<V>& site, const Pack<From, V>& from) {
  if constexpr (Kind<To>::IS_COMPLEX || !Kind<From>::IS_COMPLEX) {
    Pack<To, V> out;
    if constexpr (Kind<To>::IS_INTEGER && !Kind<From>::IS_INTEGER) EACH(saturated<To>(from.part[v]));
    else EACH(To(from.part[v]));
    site.write(out);
  }
}

#define TARGET(T) TO_##T,
enum Target : u32 { FOR_NUMBERS(TARGET) };

template <class From>
DEVICE void cast(const Map& job) {
  const Site<V> site(job);
  const Pack<From, V> from = site.read<1, From>();
#define CASE(T) case TO_##T: return write_as<T>(site, from);
  switch (job.code) { FOR_NUMBERS(CASE) }
}

#define CAST(T) KERNEL(BLOCK) cast_##T(Map job) { cast<T>(job); }
FOR_NUMBERS(CAST)
