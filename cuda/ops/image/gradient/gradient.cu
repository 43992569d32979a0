// Dx, Dy and both ranges in one pass. Bound by memory: four fifths of a u8 image's traffic is
// stores, so the work is cut to suit them. In a 32x32 block each warp takes a segment of one row
// and stores whole aligned vectors; its loads are aligned words, shifted into place.
#include "early_start.cuh"
#include "ops/image/gradient/job.cuh"

// Vectors that each lane stores for a segment; `STEPS` in src/ops/image/gradient/cuda.rs.
constexpr int STEPS = 4;

constexpr int CACHE_LINE = 128;

// Pixels at each end of a row that are left to single loads, so that no word reaches outside it.
constexpr int MARGIN = 6;

// `Plan` in src/ops/image/gradient/cuda.rs.
struct Plan {
  u32 per_row, per_block;  // segments
  u32 halves;              // 1 if a segment's Dx and Dy go to different warps, else 0
};

// One row of Dx (ACROSS) or of Dy. Dx has the same pixels `behind` as `here`, and its x is that of
// the second pixel of a difference.
template <class T, bool CENTRED, bool ACROSS>
struct Row {
  using Out = typename Pixel<T>::Out;
  static constexpr int PER_VECTOR = VECTOR / sizeof(Out), SHIFT = ACROSS ? LAG : 0;

  const Job<T>& job;
  const T *behind, *here;
  bool has_behind, has_here;
  Out* out;
  bool stores;
  int width;

  DEVICE u32 fill() const { return CENTRED ? job.fill : 0; }
  DEVICE int head() const { return MARGIN + values_to_boundary(out + MARGIN, VECTOR); }
  DEVICE u32 vectors() const { return u32(width - MARGIN - head()) / PER_VECTOR; }

  DEVICE void do_segment(u32 segment, Extremes<Out>& range) const {
    constexpr int STEP = WARP * PER_VECTOR, SHIFT_WORDS = SHIFT * sizeof(Out) / 4;
    // Starting early makes every store of the warp cover whole cache lines.
    const int early = u32(u64(out + head())) % CACHE_LINE / VECTOR;
    const int first = held(segment * (STEPS * WARP) + threadIdx.x - early);
    const int x = head() + first * PER_VECTOR;

    uint4* const to = held((uint4*)(out + x));
    const u32 count = held(vectors());
    const u32 shifts[2] = {held(8 * u32(u64(behind + x - SHIFT))), ACROSS ? 0 : held(8 * u32(u64(here + x)))};

    Run<T, PER_VECTOR + SHIFT> a[STEPS], b[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const bool inside = u32(first + step * WARP) < count;
      a[step].load(behind + x - SHIFT, step * STEP, inside && has_behind, fill());
      if (!ACROSS) b[step].load(here + x, step * STEP, inside && has_here, fill());
    }
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (u32(first + step * WARP) >= count) continue;
      a[step].align(shifts[0]);
      if (!ACROSS) b[step].align(shifts[1]);
      u32 words[4];
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const u32 first = Pixel<T>::widen(a[step].words, k);
        const u32 second = Pixel<T>::widen((ACROSS ? a : b)[step].words, k + SHIFT_WORDS);
        words[k] = CENTRED ? Pixel<T>::subtract(second, first) : Pixel<T>::subtract(first, second);
      }
      const uint4 vector = make_uint4(words[0], words[1], words[2], words[3]);
      // Streaming stores leave the cache to the pixels, which are read again.
      if (stores) __stcs(to + step * WARP, vector);
      range.add_vector(vector);
    }
  }

  // Half of the warp takes what comes before the first vector, and half what follows the last.
  DEVICE void do_ends(Extremes<Out>& range) const {
    const bool left = threadIdx.x < WARP / 2;
    const int x = threadIdx.x % (WARP / 2) + (left ? 0 : head() + vectors() * PER_VECTOR);
    constexpr int TRIMMED = CENTRED && ACROSS;
    if (x < TRIMMED || x >= (left ? head() : width + SHIFT - TRIMMED)) return;
    const auto pixel = [&](const T* row, bool present, int at) -> Out {
      if (CENTRED) at = job.x.source(at);
      return present && u32(at) < u32(width) ? __ldg(row + at) : bit_cast<T>(fill());
    };
    const Out a = pixel(behind, has_behind, x - SHIFT), b = pixel(here, has_here, x);
    const Out value = CENTRED ? b - a : a - b;
    if (stores) out[x] = value;
    range.add(value);
  }
};

// For whole rows of at least 32 adjacent pixels of one channel, in fewer than 2^30 segments a frame.
template <bool CENTRED, class T>
DEVICE void by_segment(const Job<T>& stack, const FrameBlocks& blocks, Plan plan) {
  wait_for_earlier_kernels();
  const u32 block = blocks.block();
  const Job<T> job = blocks.own(stack);
  Extremes<typename Job<T>::Out> ranges[2];
  const u32 end = min(u32(job.y.count) * plan.per_row, (block + 1) * plan.per_block);
  const bool stores = job.stores;
  const u32 first = block * plan.per_block;
  // The pixels of the warps' later segments set out for L2 now, so that those need not wait for memory.
  for (u32 at = first + (WARP >> plan.halves) + threadIdx.y; at < end; at += WARP) {
    constexpr int PER_LANE = STEPS * VECTOR / sizeof(typename Job<T>::Out);
    const int y = int(job.y.first) + at / plan.per_row, x = (at % plan.per_row * WARP + threadIdx.x) * PER_LANE;
    if (y < int(job.y.length) && x < int(job.x.length)) prefetch(job.image.row(y) + x);
  }
  for (u32 part = threadIdx.y; first + (part >> plan.halves) < end; part += WARP) {
    const u32 at = first + (part >> plan.halves);
    // Dy is the larger half, so a warp takes each in turn.
    const bool is_odd = (part ^ part / WARP) % 2;
    const bool does_dx = job.wants(0) && (!plan.halves || is_odd), does_dy = job.wants(1) && (!plan.halves || !is_odd);
    const int row = at / plan.per_row, y = int(job.y.first) + row, width = job.x.length;
    const u32 segment = at % plan.per_row;
    const bool in_image = y < int(job.y.length);
    const T* here = job.image.row(y);
    const int above = CENTRED ? job.y.source(y - 1) : y - LAG, below = CENTRED ? job.y.source(y + 1) : y;
    const Row<T, CENTRED, true> dx{job, here, here, true, true, job.dx.row(row) - CENTRED, stores, width};
    const Row<T, CENTRED, false> dy{job, job.image.row(above), job.image.row(below), above >= 0,
                                    CENTRED ? below >= 0 : in_image, job.dy.row(row), stores, width};
    if (in_image && does_dx) dx.do_segment(segment, ranges[0]);
    if (does_dy) dy.do_segment(segment, ranges[1]);
    if (segment + 1 == plan.per_row) {
      if (in_image && does_dx) dx.do_ends(ranges[0]);
      if (does_dy) dy.do_ends(ranges[1]);
    }
  }
  blocks.publish(ranges, stack);
}

#define KERNELS(T) \
  KERNEL(WARP * WARP, 1) full_##T(Job<T> job, FrameBlocks blocks, Plan plan) { by_segment<false>(job, blocks, plan); } \
  KERNEL(WARP * WARP, 1) centred_##T(Job<T> job, FrameBlocks blocks, Plan plan) { by_segment<true>(job, blocks, plan); }

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
