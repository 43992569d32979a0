// Mandelbrot counts. Bound by f64 arithmetic, so the gain lies in updates that need not be made.
// A warp takes a patch of 8x4 pixels, whose counts differ less than those of a row.
// src/ops/mandelbrot/cpu.rs has the same formulas; none may be fused.
#include "common.cuh"

// The pixels of a block; `TILE_WIDTH` and `TILE_HEIGHT` in src/ops/mandelbrot/cuda.rs.
constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 32;

// Most points escape within this many updates, which are checked one by one.
constexpr u32 FIRST = 8;

// Later updates are checked this many at a time.
constexpr u32 BATCH = 8;

// `Job` in src/ops/mandelbrot/job.rs.
struct Job {
  Plane<u32> counts;
  i64 height, width;
  f64 x0, y0, dx, dy;
  u64 limit;
};

struct Orbit {
  f64 re, im, re_squared, im_squared;

  DEVICE void update(f64 cr, f64 ci) {
    im = __dadd_rn(__dmul_rn(__dadd_rn(re, re), im), ci);
    re = __dadd_rn(__dsub_rn(re_squared, im_squared), cr);
    re_squared = __dmul_rn(re, re), im_squared = __dmul_rn(im, im);
  }

  DEVICE f64 norm() const { return __dadd_rn(re_squared, im_squared); }
};

// The main cardioid and the largest bulb, less a margin far wider than any rounding.
DEVICE bool is_deep_inside(f64 cr, f64 ci) {
  const f64 shifted = cr - 0.25, height = ci * ci, q = shifted * shifted + height;
  return q * (q + shifted) < 0.25 * height - 1e-9 || (cr + 1) * (cr + 1) + height < 0.0625 - 1e-9;
}

DEVICE u32 count_of(f64 cr, f64 ci, u32 limit) {
  Orbit z = {cr, ci, __dmul_rn(cr, cr), __dmul_rn(ci, ci)};
  const f64 start = z.norm();
  if (!(start <= 4)) return 0;
  if (start < 1.5625 && is_deep_inside(cr, ci)) return limit;

  u32 count = 1;
  // Nearer to 2, rounding could bring back an orbit that has only just escaped.
  if (limit > FIRST && start < 3.9) {
#pragma unroll
    for (; count <= FIRST; ++count) {
      z.update(cr, ci);
      if (!(z.norm() <= 4)) return count;
    }
    // An orbit that meets an earlier value exactly never ends. That value moves on at powers of two.
    Orbit seen = z;
    for (u32 batches = 1; limit - count >= BATCH; ++batches, count += BATCH) {
      Orbit later = z;
#pragma unroll
      for (u32 k = 0; k < BATCH; ++k) later.update(cr, ci);
      if (!(later.norm() <= 4)) break;
      z = later;
      if (__double_as_longlong(z.re) == __double_as_longlong(seen.re) &&
          __double_as_longlong(z.im) == __double_as_longlong(seen.im))
        return limit;
      if ((batches & (batches - 1)) == 0) seen = z;
    }
  }
#pragma unroll 1
  for (; count < limit; ++count) {
    z.update(cr, ci);
    if (!(z.norm() <= 4)) return count;
  }
  return limit;
}

KERNEL(BLOCK) mandelbrot(Job job, u32 across) {
  constexpr int PASS_HEIGHT = BLOCK / TILE_WIDTH;
  const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const i64 x = i64(blockIdx.x % across) * TILE_WIDTH + warp % 4 * 8 + lane % 8;
  const i64 top = i64(blockIdx.x / across) * TILE_HEIGHT + warp / 4 * 4 + lane / 8;
  if (x >= job.width) return;
  const f64 cr = __dadd_rn(job.x0, __dmul_rn(x, job.dx));
  const int rows = min(i64(TILE_HEIGHT), job.height - top);
  u32* out = &job.counts.at(top, x);
  f64 y = top;
#pragma unroll 1
  for (int row = 0; row < rows; row += PASS_HEIGHT, y += PASS_HEIGHT, out += PASS_HEIGHT * job.counts.row_stride)
    *out = count_of(cr, __dsub_rn(job.y0, __dmul_rn(y, job.dy)), job.limit);
}

// `Stage` in src/ops/mandelbrot/cuda.rs.
struct Stage {
  u64 first_pixel, pixels;
  f64 (*orbits)[2];
  u64* is_unfinished;
  u32 updates_done, updates_due;
};

// For a card with a watchdog: a thread takes one pixel some updates further, and keeps its orbit for
// the next launch. A pixel is unfinished while its count equals the updates that have been made.
KERNEL(BLOCK) mandelbrot_stage(Job job, Stage stage) {
  if (thread_in_grid() >= stage.pixels) return;
  u64 y = stage.first_pixel + thread_in_grid();
  const u64 x = split_index(y, job.width);
  const f64 cr = __dadd_rn(job.x0, __dmul_rn(x, job.dx)), ci = __dsub_rn(job.y0, __dmul_rn(y, job.dy));
  u32 &out = job.counts.at(y, x), count = stage.updates_done;
  f64* const kept = stage.orbits[thread_in_grid()];
  if (count > 0 && out != count) return;

  const f64 re = count > 0 ? kept[0] : 0, im = count > 0 ? kept[1] : 0;
  Orbit z = {re, im, __dmul_rn(re, re), __dmul_rn(im, im)};
  if (is_deep_inside(cr, ci)) count = job.limit;
#pragma unroll 1
  while (count < stage.updates_due) {
    z.update(cr, ci);
    if (!(z.norm() <= 4)) break;
    // An orbit that meets an earlier value exactly never ends.
    count = z.re == re && z.im == im ? job.limit : count + 1;
  }
  out = count, kept[0] = z.re, kept[1] = z.im;
  if (count == stage.updates_due) *stage.is_unfinished = 1;
}
