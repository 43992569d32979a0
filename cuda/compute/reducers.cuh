// The built-in reducers; src/compute/reducers.rs has the CPU's. Each makes a term from an element
// and a second operand, which most ignore. `result` gives what a goal asks of a total, and `finish`
// writes that.
#pragma once
#include "block/extremes.cuh"
#include "compute/reduce.cuh"
#include "numbers.cuh"

// `Finish` in src/compute/reducers.rs.
enum Finish : u32 { TOTAL, DIVIDED, NARROWED, ANY, ALL, INDEX, LEAST, GREATEST, RANGE, DEVIATION };

// What sums of T are gathered in. Integers wrap, whatever their sign.
template <class T>
using Wide = If<Kind<T>::IS_INTEGER, u64, If<Kind<T>::IS_COMPLEX, c64, f64>>;

// Holds the sum of a few Ts.
template <class T>
using Few = If<Kind<T>::IS_INTEGER, If<sizeof(T) <= 2, i32, u64>, T>;

template <class T>
struct Pair {
  T first, second;
};

namespace reducer {

// A function of two doubles, or of the like parts of two complex numbers.
template <class W, class Function>
DEVICE W by_parts(W a, W b, Function function) {
  if constexpr (Kind<W>::IS_COMPLEX) return {function(a.re, b.re), function(a.im, b.im)};
  else return function(a, b);
}

template <class P, class W>
struct Reducer {
  using Part = P;
  using Total = W;
  enum { COMMUTES = true };
};

template <class P, class W>
struct Adding : Reducer<P, W> {
  static DEVICE P neutral() { return 0; }
  static DEVICE W widened(P part) { return W(part); }
  template <class U> static DEVICE U merge(U a, U b) { return a + b; }
  template <class T, class S> static DEVICE P term(T a, S, const Goal&) { return P(a); }

  template <class Out>
  static DEVICE Out result(W total, const Goal& goal) {
    if constexpr (Kind<W>::IS_INTEGER) return goal.finish == ANY ? total > 0 : goal.finish == ALL ? total == goal.count : total;
    else return Out(goal.count == 1 ? total : by_parts(total, total, [&](f64 sum, f64) { return sum / goal.count; }));
  }

  static DEVICE void finish(W total, u64 to, const Goal& goal) {
    using Narrow = If<Kind<W>::IS_INTEGER, u8, If<Kind<W>::IS_COMPLEX, c32, f32>>;
    if (goal.finish == TOTAL) *(W*)to = total;
    else if (goal.finish == DIVIDED) *(W*)to = result<W>(total, goal);
    else *(Narrow*)to = result<Narrow>(total, goal);
  }
};

// Single-precision terms, of which a few may overflow where their double-precision total does not.
template <class P, class W>
struct AddingSingles : Adding<P, W> {
  static DEVICE bool is_sound(P part) { return part - part == P(0); }
};

// A sum of doubles, and the same times 2^-64, which stands in where that has overflowed on the way.
template <class W>
struct Guarded {
  W plain, scaled;
  friend DEVICE Guarded operator+(Guarded a, Guarded b) { return {a.plain + b.plain, a.scaled + b.scaled}; }
};

template <class P, class W = P>
struct AddingDoubles : Reducer<P, Guarded<W>> {
  static DEVICE P neutral() { return {}; }
  static DEVICE Guarded<W> widened(Guarded<W> total) { return total; }
  static DEVICE Guarded<W> widened(W part) { return {part, by_parts(part, part, [](f64 sum, f64) { return sum * 0x1p-64; })}; }
  static DEVICE bool is_sound(W part) { return part - part == W(0); }
  template <class U> static DEVICE U merge(U a, U b) { return a + b; }
  template <class S> static DEVICE P term(P a, S, const Goal&) { return a; }

  template <class Out>
  static DEVICE Out result(Guarded<W> total, const Goal& goal) {
    return Out(by_parts(total.plain, total.scaled, [&](f64 plain, f64 scaled) {
      const f64 sum = isfinite(plain) ? plain : scaled;
      return (goal.count == 1 ? sum : sum / goal.count) * (isfinite(plain) ? 1 : 0x1p64);
    }));
  }

  static DEVICE void finish(Guarded<W> total, u64 to, const Goal& goal) {
    if (goal.finish == TOTAL) return void(*(Guarded<W>*)to = total);
    const Goal undivided{0, 1, goal.finish};
    Adding<W, W>::finish(result<W>(total, goal), to, undivided);
  }
};

template <class T, class P, class W = Wide<T>>
using Summing = If<Kind<T>::IS_INTEGER, Adding<P, W>, If<sizeof(T) == sizeof(W), AddingDoubles<P>, AddingSingles<P, W>>>;

template <class T>
struct sum : Summing<T, Few<T>> {};

// A mean must not wrap, so integers are gathered as floats.
template <class T>
struct mean : Adding<If<sizeof(T) <= 2, i32, If<sizeof(T) == 4, i64, f64>>, f64> {};

template <class T, class P = If<sizeof(T) == 2, u64, Few<T>>>
struct dot : Summing<T, P> {
  static DEVICE P term(T a, T b, const Goal&) { return P(a) * P(b); }
};

template <class W>
struct product : Adding<W, W> {
  static DEVICE W neutral() { return 1; }
  static DEVICE W merge(W a, W b) { return a * b; }
};

template <class T>
struct count : Adding<u32, u64> {
  template <class S> static DEVICE u32 term(T a, S, const Goal&) { return a != T(0); }
};

// The inverted rank of the least value, and the rank of the greatest; see block/extremes.cuh.
template <class Rank>
struct Ranging : Reducer<Pair<Rank>, Pair<u64>> {
  static DEVICE Pair<Rank> neutral() { return {0, 0}; }
  static DEVICE Pair<Rank> term(Pair<u64> total, Pair<u64>, const Goal&) { return total; }

  static DEVICE Pair<u64> widened(Pair<Rank> part) {
    return {u64(part.first) << (64 - 8 * sizeof(Rank)), u64(part.second) << (64 - 8 * sizeof(Rank))};
  }

  template <class U>
  static DEVICE U merge(U a, U b) {
    return {max(a.first, b.first), max(a.second, b.second)};
  }

  // The least or the greatest value, in the top bits. One kernel finishes the totals of every type,
  // so the goal describes it.
  static DEVICE u64 bits_of(Pair<u64> total, bool is_greatest, const Goal& goal) {
    constexpr u64 SIGN = 1ull << 63;
    const u64 infinity = goal.value_size == 4 ? 0xff800000ull << 32 : 0xfffull << 52;
    const u64 nan = goal.value_size == 4 ? 0x7fc00000ull << 32 : 0x7ff8ull << 48;
    const bool has_nan = goal.is_float && max(total.first, total.second) > infinity;
    const u64 rank = is_greatest ? total.second : ~total.first;
    return has_nan ? nan : goal.is_float && rank < SIGN ? ~rank : goal.is_signed ? rank ^ SIGN : rank;
  }

  template <class Out>
  static DEVICE Out result(Pair<u64> total, const Goal& goal) {
    return bit_cast<Out>(bits_of(total, goal.finish == GREATEST, goal) >> (64 - 8 * sizeof(Out)));
  }

  static DEVICE void finish(Pair<u64> total, u64 to, const Goal& goal) {
    if (goal.finish == TOTAL) return void(*(Pair<u64>*)to = total);
    write(total, to, goal);
  }

  static __device__ __noinline__ void write(Pair<u64> total, u64 to, Goal goal) {
    for (u32 end = goal.finish == GREATEST; end < 1 + (goal.finish != LEAST); ++end, to += goal.value_size) {
      const u64 bits = bits_of(total, end, goal);
      if (goal.value_size == 1) *(u8*)to = bits >> 56;
      else if (goal.value_size == 2) *(u16*)to = bits >> 48;
      else if (goal.value_size == 4) *(u32*)to = bits >> 32;
      else *(u64*)to = bits;
    }
  }
};

template <class T, class Rank = typename Ordering<T>::Rank>
struct range : Ranging<Rank> {
  template <class S>
  static DEVICE Pair<Rank> term(T a, S, const Goal&) {
    return {~rank_of(a), rank_of(a)};
  }
};

template <class Rank>
struct Candidate {
  Rank rank;
  u64 index;
};

// The greater rank wins, and of equals the lesser index.
template <class Rank>
struct Choosing : Reducer<Candidate<Rank>, Candidate<u64>> {
  static DEVICE Candidate<Rank> neutral() { return {0, ~0ull}; }
  static DEVICE Candidate<u64> widened(Candidate<Rank> part) { return {part.rank, part.index}; }
  static DEVICE Candidate<Rank> term(Candidate<u64> total, Candidate<u64>, const Goal&) { return total; }

  template <class U>
  static DEVICE U merge(U a, U b) {
    const bool keeps = a.rank > b.rank | (a.rank == b.rank & a.index < b.index);
    return {keeps ? a.rank : b.rank, keeps ? a.index : b.index};
  }

  template <class Out>
  static DEVICE Out result(Candidate<u64> total, const Goal&) {
    return total.index;
  }

  static DEVICE void finish(Candidate<u64> total, u64 to, const Goal& goal) {
    if (goal.finish == TOTAL) *(Candidate<u64>*)to = total;
    else *(u64*)to = total.index;
  }
};

// For argmin and argmax, in which a NaN wins and the two zeros tie.
template <class T, class Rank = typename Ordering<T>::Rank>
struct arg : Choosing<Rank> {
  static DEVICE Candidate<Rank> term(T a, u64 index, const Goal& goal) {
    const Rank rank = rank_of(a == 0 ? T(0) : a);
    return {a != a ? ~Rank(0) : goal.seeks_least ? ~rank : rank, index};
  }
};

// Of the values so far: their number, their mean, and the sum of their squared distances from it.
// Where a double cannot hold that sum, it is replaced by minus their standard deviation.
struct Moments {
  f64 count, mean, squares;

  DEVICE f64 deviation() const { return squares < 0 ? -squares : sqrt(squares / fmax(count, 1.0)); }
};

// Of a few values: the sums of their distances from the first and of the squares, and the longest
// distance. These merge with no division, and the values are too few for the first to be far from the mean.
template <class T>
struct Distances {
  T count, origin, sum, squares, longest;
};

// Sums of squares between this and its inverse have neither overflowed nor lost digits.
template <class T>
constexpr T LARGE_SQUARES = sizeof(T) == 4 ? 0x1p100 : 0x1p900;

// Singles cannot take their moments out of a double's range.
template <class P, bool IS_SINGLE = false>
struct Spreading : Reducer<P, Moments> {
  static DEVICE P neutral() { return {}; }
  static DEVICE Moments widened(Moments part) { return part; }
  static DEVICE Moments term(Moments total, Moments, const Goal&) { return total; }

  // By the formula of Chan, Golub and LeVeque.
  static DEVICE Moments merge(Moments a, Moments b) {
    const f64 count = a.count + b.count, distance = b.mean - a.mean;
    // Most merges are of equal halves, and so skip the slow division.
    const f64 moved = distance * (a.count == b.count ? 0.5 : b.count / count);
    const f64 squares = a.squares + b.squares + a.count * moved * distance;
    const bool is_tiny = squares < 1 / LARGE_SQUARES<f64> && distance != 0;
    if (!IS_SINGLE && (is_tiny || fmin(a.squares, b.squares) < 0 || fmax(squares, fabs(distance)) > LARGE_SQUARES<f64>)) return merge_deviations(a, b);
    return {count, a.mean + moved, squares};
  }

  static __device__ __noinline__ Moments merge_deviations(Moments a, Moments b) {
    if (a.count == 0 || b.count == 0) return a.count == 0 ? b : a;
    const f64 count = a.count + b.count, first = a.count / count, second = b.count / count, half = b.mean / 2 - a.mean / 2;
    const f64 within = hypot(a.deviation() * sqrt(first), b.deviation() * sqrt(second));
    const f64 deviation = hypot(within, half * sqrt(4 * first * second));
    // `hypot` would let an infinity hide a NaN.
    return {count, a.mean + half * second + half * second, 0 * a.squares + 0 * b.squares - deviation};
  }

  template <class Out>
  static DEVICE Out result(Moments total, const Goal& goal) {
    if (!IS_SINGLE && total.squares < 0) {
      const f64 deviation = -total.squares * sqrt(total.count / goal.count);
      return goal.finish == DEVIATION ? deviation : deviation * deviation;
    }
    const f64 variance = fabs(total.squares) / goal.count;
    return goal.finish == DEVIATION ? sqrt(variance) : variance;
  }

  static DEVICE void finish(Moments total, u64 to, const Goal& goal) {
    if (goal.finish == TOTAL) return void(*(Moments*)to = total);
    write(total, to, goal);
  }

  static __device__ __noinline__ void write(Moments total, u64 to, Goal goal) {
    const f64 value = result<f64>(total, goal);
    if (goal.value_size == 4) *(f32*)to = value;
    else *(f64*)to = value;
  }
};

template <class T, class P = Distances<T>>
struct variance : Spreading<P, sizeof(T) == 4> {
  using Spreading<P, sizeof(T) == 4>::merge;

  // The compiler drops an addition of -0, which it may not do for 0.
  template <class S> static DEVICE P term(T a, S, const Goal&) { return {1, a, -0.0, -0.0, 0}; }

  // The first has values, unless neither has.
  static DEVICE P merge(P a, P b) {
    const T distance = b.origin - a.origin, moved = b.sum + b.count * distance;
    const T longest = fmax(fmax(a.longest, b.longest), b.count == 0 ? 0 : fabs(distance));
    return {a.count + b.count, a.origin, a.sum + moved, a.squares + b.squares + distance * (b.sum + moved), longest};
  }

  static DEVICE bool is_sound(P part) {
    return part.squares < LARGE_SQUARES<T> && (part.squares > 1 / LARGE_SQUARES<T> || part.longest == 0);
  }

  // An infinity has no distance from itself, and so makes the variance NaN.
  static DEVICE Moments widened(P part) {
    const f64 offset = part.sum / fmax(f64(part.count), 1.0);
    return {part.count, part.origin + offset, part.squares - offset * part.sum + 0 * part.origin};
  }
};

}  // namespace reducer
