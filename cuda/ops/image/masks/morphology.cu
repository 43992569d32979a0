// Binary morphology on packed bits; src/ops/image/masks/morphology explains the spans, and has the structs
// of the same names. A thread takes one word. The bits of even a large image stay in L2, so a step is bound
// by its launch and its instructions.
#include "ops/image/masks/bits.cuh"

constexpr u32 TILE_LINES = 64, TILE_COLUMNS = 16, TILE = TILE_LINES * TILE_COLUMNS;

struct Span {
  Step step;
  u32 length, flip;
};

struct Pass {
  const u32* source;
  u32* target;
  const u32* area;
  const Span* spans;
  Packing packing;
  u32 span_count, flip, border;

  DEVICE u32 free_bits(u32 index, u32 column) const { return area ? area[index] : packing.present_in(column); }
};

struct Tiles {
  u32 down, across, halo_lines, steps;
};

// What a step makes of a word, of which only the `free` bits change. `word_at` gives the word that is so
// many columns along the line that a step leads to.
template <class WordAt>
DEVICE u32 stepped(const Pass& pass, u32 word, u32 free, WordAt word_at) {
  u32 passed = ALL_LANES;
#pragma unroll 2
  for (u32 k = 0; k < pass.span_count; ++k) {
    const Span span = pass.spans[k];
    const Step& step = span.step;
    const u32 shift = step.bits & 31, end = shift + span.length - 1;
    const auto part = [&](i32 right) { return word_at(step, (step.bits >> 5) + right) ^ span.flip; };
    u32 low = part(0);
    if (end > 0) {
      const u32 middle = part(1);
      u32 high = __funnelshift_r(middle, end > WARP ? part(2) : 0, shift);
      low = __funnelshift_r(low, middle, shift);
      for (u32 covered = 1; covered < span.length; covered *= 2) {
        const u32 more = min(covered, span.length - covered);
        low &= __funnelshift_r(low, high, more), high &= high >> more;
      }
    }
    passed &= (low & step.valid) | ((pass.border ^ span.flip) & ~step.valid);
  }
  return ((passed ^ pass.flip) & free) | (word & ~free);
}

KERNEL(BLOCK) one_step(Pass pass, u64 first_block) {
  const u32 index = first_block * BLOCK + thread_in_grid();
  if (index >= pass.packing.count) return;
  const Place place(pass.packing, index);
  const u32* own = pass.source + index;
  pass.target[index] = stepped(pass, *own, pass.free_bits(index, place.at[2]), [&](const Step& step, i32 columns) {
    return place.reaches(step, columns) ? __ldg(own + place.offset(step, columns)) : pass.border;
  });
}

// A block takes a tile of one plane. Wrong bits creep in from the tile's edges, but only through the halo.
KERNEL(TILE) several_steps(Pass pass, Tiles tiles, u64 first_block) {
  __shared__ u32 words[2][TILE];
  const u32 block = first_block + blockIdx.x, lines = pass.packing.lengths[1], columns = pass.packing.lengths[2];
  const u32 core_lines = TILE_LINES - 2 * tiles.halo_lines, core_columns = TILE_COLUMNS - 2;
  const u32 y = threadIdx.x / TILE_COLUMNS - tiles.halo_lines, x = threadIdx.x % TILE_COLUMNS - 1;
  const u32 line = block / tiles.across % tiles.down * core_lines + y, column = block % tiles.across * core_columns + x;
  const u32 index = (block / tiles.across / tiles.down * lines + line) * columns + column;
  const bool exists = line < lines && column < columns;
  const u32 free = exists ? pass.free_bits(index, column) : 0;
  u32 word = exists ? pass.source[index] : pass.border;
#pragma unroll 1
  for (u32 done = 0; done < tiles.steps; ++done) {
    u32* now = words[done % 2];
    now[threadIdx.x] = word;
    __syncthreads();
    if (free) word = stepped(pass, word, free, [&](const Step& step, i32 right) { return now[(threadIdx.x + step.lines * TILE_COLUMNS + right) % TILE]; });
  }
  if (exists && y < core_lines && x < core_columns) pass.target[index] = word;
}
