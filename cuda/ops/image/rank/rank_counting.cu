// Any rank of a footprint that is too large for a brick. Bound by reads from the cache.
//
// A thread halves the range of keys in which its result lies, by counting the samples of its window
// on either side. The range shrinks to keys that occur, so n samples take about log2(n) rounds.
#include "ops/image/window.cuh"

// Some neighbouring samples of a row of the window; `Stretch` in src/ops/image/rank/footprint.rs.
struct Stretch {
  u32 start[3], length;
};

KERNEL(BLOCK) by_counting(Pass pass, const Stretch* stretches, u32 count, u32 rank, u64 first_block) {
  u64 index = first_block * BLOCK + thread_in_grid();
  i64 at[AXES];
  u8* to = pass.target.start;
#pragma unroll
  for (int axis = 0; axis < AXES; ++axis) {
    at[axis] = next_index(index, length_of(pass.target, axis));
    to += at[axis] * stride_of(pass.target, axis), at[axis] += pass.offsets[axis];
  }
  if (index > 0) return;
  const u8* source = pass.source.start + at[CHANNELS] * stride_of(pass.source, CHANNELS) + at[OUTER] * stride_of(pass.source, OUTER);
  const auto along = [&](int axis, u32 distance) { return resolve(pass.rule, at[axis] + distance, length_of(pass.source, axis)); };

  with_sample<1, 8>(pass.source_bytes, [&](auto zero) {
    using T = decltype(zero);
    using Key = Order::Key<T>;
    Key low = 0, high = ~Key(0) >> 8 * (sizeof(Key) - sizeof(T));
    while (low < high) {
      const Key middle = low + (high - low) / 2;
      Key below = low, above = high;
      u32 lesser = 0;
#pragma unroll 1
      for (u32 number = 0; number < count; ++number) {
        const Stretch stretch = stretches[number];
        const i64 y = along(DOWN, stretch.start[1]), z = along(DEEP, stretch.start[2]);
        const u8* row = source + y * stride_of(pass.source, DOWN) + z * stride_of(pass.source, DEEP);
#pragma unroll 2
        for (u32 k = 0; k < stretch.length; ++k) {
          const i64 x = along(ACROSS, stretch.start[0] + k);
          const Key key = pass.order.key((x | y | z) < 0 ? pass.constant<T>() : __ldg((const T*)(row + x * pass.source.column_stride)));
          if (key <= middle) ++lesser, below = max(below, key);
          else above = min(above, key);
        }
      }
      if (lesser > rank) high = below;
      else low = above;
    }
    *(T*)to = pass.order.sample<T>(low);
  });
}
