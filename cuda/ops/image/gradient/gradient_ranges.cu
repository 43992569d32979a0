// The ranges of Dx and Dy alone. With nothing to store, instructions bound this before memory does,
// so a thread walks down a strip one vector wide and widens each pixel once. Strips may overlap,
// which changes no range. A frame's last blocks take the rim around them, pixel by pixel.
#include "ops/image/gradient/job.cuh"

// `THREADS`, `DEPTH` and `Strips` in src/ops/image/gradient/cuda.rs.
constexpr int THREADS = 128;
constexpr int DEPTH = 6;  // rows or positions that a thread has in flight

struct Strips {
  i64 left;         // the first strip's column; its row is the job's first
  u64 rim;          // positions
  u32 rows;         // of all strips together
  u32 across, down; // strips
  u32 rounds;       // a strip has LAG + DEPTH * rounds rows
  u32 blocks, unused;  // of strips
};

// The extremes of the differences between widened words.
template <class T>
struct Differences {
  Extremes<typename Pixel<T>::Out> found;
  DEVICE void add(u32 a, u32 less_a, u32 b, u32 less_b) {
    found.add_words(Pixel<T>::subtract(a, less_a), Pixel<T>::subtract(b, less_b));
  }
  DEVICE Extremes<typename Pixel<T>::Out> extremes() const { return found; }
};

#if __CUDA_ARCH__ >= 900
// Hopper finds the least of three pairs of 16-bit values in one instruction.
template <>
struct Differences<u8> {
  static constexpr u32 BIAS = 0x01000100;
  u32 least = ~0u, greatest = 0;
  DEVICE void add(u32 a, u32 less_a, u32 b, u32 less_b) {
    a += BIAS - less_a, b += BIAS - less_b;
    least = __vminu2(__vminu2(a, b), least);
    greatest = __vmaxu2(__vmaxu2(a, b), greatest);
  }
  DEVICE Extremes<i16> extremes() const {
    Extremes<i16> found;
    found.add_words(Pixel<u8>::subtract(least, BIAS), Pixel<u8>::subtract(greatest, BIAS));
    return found;
  }
};
#endif

// One row of a strip, and the two pixels after it.
template <class T, bool ALIGNED>
struct StripRow : Run<T, VECTOR / sizeof(T) + LAG> {
  using Base = Run<T, VECTOR / sizeof(T) + LAG>;
  u32 shift;

  DEVICE void load(const T* pixels) {
    shift = 8 * u32(u64(pixels));
    if (!ALIGNED) return Base::load(pixels, 0, true);
    const uint4 vector = __ldg((const uint4*)pixels);
    u32* const words = this->words;
    words[0] = vector.x, words[1] = vector.y, words[2] = vector.z, words[3] = vector.w;
#pragma unroll
    for (int k = 4; k < Base::WORDS; ++k) words[k] = __ldg((const u32*)pixels + k);
  }
};

template <class T, bool ALIGNED>
struct Walker {
  using Out = typename Pixel<T>::Out;
  static constexpr int WIDE = VECTOR / sizeof(T) * sizeof(Out) / 4, SHIFT = LAG * sizeof(Out) / 4;
  Differences<T> dx, dy;
  u32 above[LAG][WIDE];

  template <int ROWS, bool HAS_ABOVE>
  DEVICE void walk(const T*& pixels, i64 stride) {
    StripRow<T, ALIGNED> rows[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r, pixels += stride) rows[r].load(pixels);
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      if (!ALIGNED) rows[r].align(rows[r].shift);
      u32 wide[WIDE + SHIFT], *const older = above[r % LAG];
#pragma unroll
      for (int k = 0; k < WIDE + SHIFT; ++k) wide[k] = Pixel<T>::widen(rows[r].words, k);
#pragma unroll
      for (int k = 0; k < WIDE; k += 2) {
        dx.add(wide[k], wide[k + SHIFT], wide[k + 1], wide[k + 1 + SHIFT]);
        if (HAS_ABOVE) dy.add(older[k], wide[k], older[k + 1], wide[k + 1]);
        older[k] = wide[k], older[k + 1] = wide[k + 1];
      }
    }
  }
};

// The positions that no strip is sure to cover: whole rows above and below, then the sides.
template <class T, class Out>
DEVICE void add_rim(const Job<T>& job, const Strips& strips, u32 block, Extremes<Out> (&ranges)[2]) {
  const i64 inner_rows = strips.rows - 2 * LAG, inner_columns = i64(strips.across) * (VECTOR / sizeof(T)) - LAG;
  const u64 in_whole_rows = (job.y.count - inner_rows) * job.x.count;
  const int back = job.back();
#pragma unroll 2
  for (int k = 0; k < DEPTH; ++k) {
    const u64 index = min((u64(block) * DEPTH + k) * THREADS + threadIdx.x, strips.rim - 1);
    const bool is_side = index >= in_whole_rows;
    u64 row = is_side ? index - in_whole_rows : index;
    i64 x = split_index(row, job.x.count - (is_side ? inner_columns : 0)), y = job.y.first + row;
    if (is_side && x >= strips.left + LAG) x += inner_columns;
    y += is_side ? LAG : row >= LAG ? inner_rows : 0;
    const auto difference = [&](Out early, Out late) -> Out { return job.is_centred ? late - early : early - late; };
    const Out dx = difference(job.pixel(y, x - back), job.pixel(y, x - back + LAG));
    const Out dy = difference(job.pixel(y - back, x), job.pixel(y - back + LAG, x));
    if (y < job.y.length) ranges[0].add(dx);
    if (x < job.x.length) ranges[1].add(dy);
  }
}

template <class T>
DEVICE Extremes<T> negated(const Extremes<T>& found) {
  Extremes<T> turned;
  turned.add(T(0) - found.value_of(found.least)), turned.add(T(0) - found.value_of(found.greatest));
  return turned;
}

template <bool ALIGNED, class T>
DEVICE void by_strip(const Job<T>& stack, const FrameBlocks& blocks, const Strips& strips) {
  const u32 block = blocks.block();
  const Job<T> job = blocks.own(stack);
  Extremes<typename Job<T>::Out> ranges[2];
  if (block >= strips.blocks) {
    add_rim(job, strips, block - strips.blocks, ranges);
  } else {
    const u32 strip = min(block * THREADS + threadIdx.x, strips.across * strips.down - 1);
    const u32 step = DEPTH * strips.rounds, top = min(strip / strips.across * step, strips.rows - step - LAG);
    const T* pixels = job.image.row(job.y.first + top) + strips.left + u64(strip % strips.across) * (VECTOR / sizeof(T));
    Walker<T, ALIGNED> walker;
    walker.template walk<LAG, false>(pixels, job.image.row_stride);
#pragma unroll 1
    for (u32 round = 0; round < strips.rounds; ++round) walker.template walk<DEPTH, true>(pixels, job.image.row_stride);
    ranges[0] = walker.dx.extremes(), ranges[1] = walker.dy.extremes();
    // A strip takes the earlier pixel less the later one.
    if (job.is_centred) ranges[0] = negated(ranges[0]), ranges[1] = negated(ranges[1]);
  }
  blocks.publish(ranges, stack);
}

#define KERNELS(T) \
  KERNEL(THREADS) aligned_##T(Job<T> job, FrameBlocks blocks, Strips strips) { by_strip<true>(job, blocks, strips); } \
  KERNEL(THREADS) unaligned_##T(Job<T> job, FrameBlocks blocks, Strips strips) { by_strip<false>(job, blocks, strips); }

KERNELS(u8)
KERNELS(u16)
KERNELS(f32)
