// Masks with a bit for each element; src/ops/image/masks/bits/mod.rs explains the grid of words, and
// has the structs of the same names.
#pragma once
#include "block/shuffle.cuh"
#include "ops/image/masks/volumes.cuh"

struct Packing {
  u32 lengths[3], count, row_shift, present[2];

  DEVICE u32 volume_words() const { return lengths[0] * lengths[1] * lengths[2]; }
  DEVICE u32 present_in(u32 column) const { return column + 1 == lengths[2] ? present[1] : present[0]; }
};

struct Step {
  i32 planes, lines, bits;
  u32 valid;
};

struct Source {
  Image<const u8> stack;
  u64 value_bits, element_size;
};

// A word's plane, line and column within a box of words, beyond which it sees nothing.
struct Place {
  u32 at[3], lengths[3];
  // The words from one plane to the next, and from one line to the next.
  i32 pitches[2];

  // Within its volume.
  DEVICE Place(const Packing& packing, u32 index) {
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      lengths[axis] = packing.lengths[axis];
      at[axis] = 0;
      if (lengths[axis] > 1) at[axis] = index % lengths[axis], index /= lengths[axis];
    }
    pitches[0] = lengths[1] * lengths[2], pitches[1] = lengths[2];
  }

  // These two are for the word that is so many columns along the line that the step leads to.
  DEVICE bool reaches(const Step& step, i32 columns) const {
    return (at[0] + step.planes < lengths[0]) & (at[1] + step.lines < lengths[1]) & (at[2] + columns < lengths[2]);
  }
  DEVICE i32 offset(const Step& step, i32 columns) const { return step.planes * pitches[0] + step.lines * pitches[1] + columns; }
};

// A thread's word, and the elements that it stands for. A warp takes those of one word together, with
// a lane for each bit. The words of interleaved channels go to neighbouring threads, since their elements
// share cache lines.
struct Elements {
  u32 index, present;
  // From the stack's first sample to the word's, and from there to this lane's.
  i64 first, to_lane;
  bool are_adjacent;

  template <class T>
  DEVICE Elements(const Packing& packing, const Image<T>& stack, u64 thread) {
    const bool exists = thread < packing.count;
    const u32 words = packing.volume_words(), channel = next_index(thread, stack.channels), frame = u32(thread) / words;
    const u32 volume = frame * stack.channels + channel, within = thread - frame * words;
    const Place place(packing, within);
    index = volume * words + within, present = exists ? packing.present_in(place.at[2]) : 0;
    const u32 lane = threadIdx.x % WARP, pitch = 1 << packing.row_shift;
    const i64 bit = i64(place.at[2]) * WARP;
    first = pitch == WARP ? offset_in(stack, volume, place.at[0], place.at[1], bit) : offset_in(stack, volume, place.at[1], bit >> packing.row_shift, 0);
    to_lane = (lane >> packing.row_shift) * stack.row_stride + (lane & (pitch - 1)) * stack.column_stride;
    are_adjacent = stack.column_stride == 1 && (pitch == WARP || stack.row_stride == pitch);
  }

  // Whether each lane can move the bytes of its own word as two vectors.
  DEVICE bool are_vectors(const u8* start) const {
    return __all_sync(ALL_LANES, are_adjacent && present == ALL_LANES && u64(start + first) % VECTOR == 0);
  }

  // These two are for this lane's bit of the word that another lane has.
  DEVICE bool is_present(u32 owner) const { return of_lane(present, owner) >> threadIdx.x % WARP & 1; }
  DEVICE i64 offset(u32 owner) const { return of_lane(first, owner) + to_lane; }
};
