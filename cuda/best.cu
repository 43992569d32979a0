// The least or the greatest of each line, and its place.
#include "extremes.cuh"
#include "reduce.cuh"

// `Best` in src/ops/reduce/reducers.rs. The greater rank wins, and of equals the lesser place.
template <class Rank>
struct Ranked {
  Rank rank;
  u64 place;
  Ranked() = default;
  DEVICE Ranked(Rank rank, u64 place) : rank(rank), place(place) {}
  template <class Narrow>
  DEVICE explicit Ranked(Ranked<Narrow> other) : rank(other.rank), place(other.place) {}
};

using Best = Ranked<u64>;

DEVICE void finish(Best best, u64 to, const Steps& steps) {
  if (steps.finish == TOTAL) *(Best*)to = best;
  else if (steps.finish == PLACE) *(u64*)to = best.place;
  else if (steps.value_size == 1) *(u8*)to = *(const u8*)best.place;
  else if (steps.value_size == 2) *(u16*)to = *(const u16*)best.place;
  else if (steps.value_size == 4) *(u32*)to = *(const u32*)best.place;
  else *(u64*)to = *(const u64*)best.place;
}

template <class T, class Rank>
struct Choosing {
  using Input = T;
  using Part = Ranked<Rank>;
  using Total = Best;
  enum { INPUTS = 1, ZERO_IS_NEUTRAL = false };
  static DEVICE Part neutral() { return {0, ~0ull}; }
  static DEVICE Part term(Best best, Best, u64, const Steps&) { return best; }

  template <class U>
  static DEVICE U merge(U a, U b) {
    const bool keeps = a.rank > b.rank | (a.rank == b.rank & a.place < b.place);
    return {keeps ? a.rank : b.rank, keeps ? a.place : b.place};
  }
};

template <class T, class Rank = typename Ordering<T>::Rank>
struct Seeking : Choosing<T, Rank> {
  static DEVICE Ranked<Rank> term(T a, T, u64 place, const Steps& steps) {
    if (steps.merges_zeros && a == 0) a = 0;
    const Rank rank = Ordering<T>::key(Ordering<T>::bits(a)) ^ Extremes<T>::BIAS;
    return {a != a ? ~Rank(0) : steps.seeks_least ? ~rank : rank, place};
  }
};

#define BEST(T) REDUCTION(best_##T, Seeking<T>)
FOR_REALS(BEST)
REDUCTION(best_of_best, Choosing<Best, u64>)
