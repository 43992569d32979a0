// Turns ranges that kernels have published into their least and greatest values.
#include "block/extremes.cuh"

// `Ends` in src/compute/ranges.rs.
template <class T>
struct Ends {
  u64 first, step, count;
  T *least, *greatest;
  u64 group, pitch;
};

template <class T>
DEVICE void write_ends(const u64* ranks, const Ends<T>& ends) {
  u64 index = thread_in_grid();
  if (index >= ends.count) return;
  const auto found = Extremes<T>::published(ranks + 2 * (ends.first + index * ends.step));
  const T least = found.value_of(found.least), greatest = found.value_of(found.greatest);
  const u64 within = split_index(index, ends.group), at = index * ends.pitch + within;
  // A NaN sorts beyond an infinity, so if there was one it is at an end. It then takes both.
  ends.least[at] = greatest != greatest ? greatest : least;
  ends.greatest[at] = least != least ? least : greatest;
}

#define ENDS(T) KERNEL(BLOCK) ends_##T(const u64* ranks, Ends<T> ends) { write_ends(ranks, ends); }
ENDS(i16) ENDS(i32) ENDS(f32) ENDS(f64)
