// Dx, Dy and both ranges in one pass. Bound by memory: four fifths of a u8 image's traffic is
// stores, so the work is cut to suit them. In a 32x32 block each warp takes a segment of one row
// and stores whole aligned vectors; its loads are aligned words, shifted into place.
#include "block/extremes.cuh"

// Vectors that each lane stores for a segment; `STEPS` in src/ops/image/gradient/cuda.rs.
constexpr int STEPS = 4;

constexpr int CACHE_LINE = 128;

// Pixels at each end of a row that are left to single loads, so that no word reaches outside it.
constexpr int MARGIN = 6;

// The output at (y, x) is the pixel this far before it, less the pixel there.
constexpr int LAG = 2;

// How pixels become differences. `widen` gives word k of the pixels, in the layout of the output.
template <class T> struct Pixel;

template <> struct Pixel<u8> {
  using Out = i16;
  static DEVICE u32 widen(const u32* words, int k) { return __byte_perm(words[k / 2], 0, k % 2 ? 0x4342 : 0x4140); }
  // The set bit keeps the low difference from borrowing from the high one.
  static DEVICE u32 subtract(u32 a, u32 b) { return (a + 0x8000 - b) ^ 0x8000; }
};

template <> struct Pixel<u16> {
  using Out = i32;
  static DEVICE u32 widen(const u32* words, int k) { return k % 2 ? words[k / 2] >> 16 : words[k / 2] & 0xffff; }
  static DEVICE u32 subtract(u32 a, u32 b) { return a - b; }
};

template <> struct Pixel<f32> {
  using Out = f32;
  static DEVICE u32 widen(const u32* words, int k) { return words[k]; }
  static DEVICE u32 subtract(u32 a, u32 b) { return __float_as_uint(__uint_as_float(a) - __uint_as_float(b)); }
};

// `Job` in src/ops/image/gradient/job.rs. Outputs that start at null are not stored.
template <class T>
struct Job {
  using Out = typename Pixel<T>::Out;
  Plane<const T> image;
  Plane<Out> dx, dy;
  i64 height, width;
  i64 first_row, rows;
};

// Keeps a value in a register, which the compiler would otherwise work out again at every use.
DEVICE u32 held(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}

DEVICE uint4* held(uint4* address) {
  return (uint4*)(u64(held(u32(u64(address) >> 32))) << 32 | held(u32(u64(address))));
}

// `Plan` in src/ops/image/gradient/cuda.rs.
struct Plan {
  u32 per_row, per_block;  // segments
  u32 halves;              // 1 if a segment's Dx and Dy go to different warps, else 0
};

// COUNT pixels from any address. All of a segment's windows load before the first is aligned, so
// that their loads are in flight together.
template <class T, int COUNT>
struct Window {
  static constexpr int WORDS = (COUNT * sizeof(T) + 3) / 4, SPARE = sizeof(T) < 4;
  u32 words[WORDS + SPARE];

  DEVICE void load(const T* pixels, int offset, bool present) {
    const u32* aligned = (const u32*)(u64(pixels) & ~3ull) + offset * int(sizeof(T)) / 4;
#pragma unroll
    for (int k = 0; k < WORDS + SPARE; ++k) words[k] = present ? __ldg(aligned + k) : 0;
  }

  DEVICE void align(u32 shift) {
#pragma unroll
    for (int k = 0; k < SPARE * WORDS; ++k) words[k] = __funnelshift_r(words[k], words[k + 1], shift);
  }
};

// One row of Dx (ACROSS) or of Dy. Dx has the same pixels `behind` as `here`.
template <class T, bool ACROSS>
struct Row {
  using Out = typename Pixel<T>::Out;
  static constexpr int PER_VECTOR = VECTOR / sizeof(Out), SHIFT = ACROSS ? LAG : 0;

  const T *behind, *here;
  bool has_behind, has_here;
  Out* out;
  bool stores;
  int width;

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

    Window<T, PER_VECTOR + SHIFT> a[STEPS], b[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      const bool inside = u32(first + step * WARP) < count;
      a[step].load(behind + x - SHIFT, step * STEP, inside && has_behind);
      if (!ACROSS) b[step].load(here + x, step * STEP, inside && has_here);
    }
#pragma unroll
    for (int step = 0; step < STEPS; ++step) {
      if (u32(first + step * WARP) >= count) continue;
      a[step].align(shifts[0]);
      if (!ACROSS) b[step].align(shifts[1]);
      u32 words[4];
#pragma unroll
      for (int k = 0; k < 4; ++k)
        words[k] = Pixel<T>::subtract(Pixel<T>::widen(a[step].words, k),
                                      Pixel<T>::widen((ACROSS ? a : b)[step].words, k + SHIFT_WORDS));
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
    if (x >= (left ? head() : width + SHIFT)) return;
    const Out a = has_behind && x >= SHIFT ? __ldg(behind + x - SHIFT) : 0;
    const Out b = has_here && x < width ? __ldg(here + x) : 0;
    const Out value = a - b;
    if (stores) out[x] = value;
    range.add(value);
  }
};

// For rows of at least 32 adjacent pixels, in fewer than 2^30 segments.
template <class T>
DEVICE void by_segment(const Job<T>& job, Plan plan, u64* result) {
  Extremes<typename Job<T>::Out> ranges[2];
  const u32 end = min(u32(job.rows) * plan.per_row, (blockIdx.x + 1) * plan.per_block);
  const bool stores = job.dy.start;
  const u32 first = blockIdx.x * plan.per_block;
  for (u32 part = threadIdx.y; first + (part >> plan.halves) < end; part += WARP) {
    const u32 at = first + (part >> plan.halves);
    // Dy is the larger half, so a warp takes each in turn.
    const bool is_odd = (part ^ part / WARP) % 2, does_dx = !plan.halves || is_odd, does_dy = !plan.halves || !is_odd;
    const int row = at / plan.per_row, y = int(job.first_row) + row, width = job.width;
    const u32 segment = at % plan.per_row;
    const bool in_image = y < int(job.height);
    const T* here = job.image.row(y);
    const Row<T, true> dx{here, here, true, true, job.dx.row(row), stores, width};
    const Row<T, false> dy{job.image.row(y - LAG), here, y >= LAG, in_image, job.dy.row(row), stores, width};
    if (in_image && does_dx) dx.do_segment(segment, ranges[0]);
    if (does_dy) dy.do_segment(segment, ranges[1]);
    if (segment + 1 == plan.per_row) {
      if (in_image && does_dx) dx.do_ends(ranges[0]);
      if (does_dy) dy.do_ends(ranges[1]);
    }
  }
  publish(ranges, result);
}

// For any strides and any size: a thread per position.
template <class T>
DEVICE void by_pixel(const Job<T>& job, u64* result) {
  using Out = typename Job<T>::Out;
  const auto pixel = [&](i64 y, i64 x) -> Out {
    return u64(y) < u64(job.height) && u64(x) < u64(job.width) ? job.image.at(y, x) : 0;
  };
  Extremes<Out> ranges[2];
  const u64 count = job.rows * (job.width + LAG);
  for (u64 index = thread_in_grid(); index < count; index += threads_in_grid()) {
    u64 row = index;
    const i64 x = split_index(row, job.width + LAG), y = job.first_row + row;
    const Out here = pixel(y, x), dx = pixel(y, x - LAG) - here, dy = pixel(y - LAG, x) - here;
    if (y < job.height) {
      if (job.dy.start) job.dx.at(row, x) = dx;
      ranges[0].add(dx);
    }
    if (x < job.width) {
      if (job.dy.start) job.dy.at(row, x) = dy;
      ranges[1].add(dy);
    }
  }
  publish(ranges, result);
}

#define KERNELS(T)                                                                                             \
  KERNEL(WARP * WARP, 1) by_segment_##T(Job<T> job, Plan plan, u64* result) { by_segment(job, plan, result); } \
  KERNEL(WARP * WARP) by_pixel_##T(Job<T> job, u64* result) { by_pixel(job, result); }

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
