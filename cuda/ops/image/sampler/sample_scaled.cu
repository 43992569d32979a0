// The sampler for zooms and shifts, where each axis has places of its own. Bound by memory. A thread
// takes one sample of a band of rows. It blends the band's source rows across and in depth into its own
// column of shared memory, and then goes down that. Threads are numbered straight through the frames.
#include "ops/image/sampler/taps.cuh"

// The bytes of a thread's column, and the most rows of a band; as in src/ops/image/sampler/cuda.rs.
constexpr int COLUMN_BYTES = 128, BAND_ROWS = 64;

// `Bands` in the same file: the blocks across a band, and its rows.
struct Bands {
  u32 across, height;
};

// A row of the band. `first` is its first cell, or negative if it is the constant.
template <int TAPS, class Value>
struct Row {
  Pack<Value, TAPS> weights;
  int first;
};

template <int TAPS, class Value>
DEVICE void sample(const Job<u8>& job, Bands bands, u64 block) {
  constexpr int CELLS = COLUMN_BYTES / sizeof(Value), BATCH = TAPS == 4 ? 4 : 8;
  __shared__ Value cells[CELLS][BLOCK];
  __shared__ Row<TAPS, Value> rows[BAND_ROWS];
  __shared__ i32 row_offsets[CELLS];
  __shared__ bool is_constant[CELLS];
  const Image<const u8>& source = job.source;
  const Image<u8>& target = job.target;
  const auto place_of = [&](int axis, i32 index) { return job.matrix.at[axis][3] + __dmul_rn(job.matrix.at[axis][axis], index + job.half); };

  i32 outer = split_index(block, bands.across) * BLOCK + threadIdx.x;
  const i32 channel = next_index(outer, target.channels), x = next_index(outer, target.width), inner = next_index(outer, target.frames[1]);
  const i32 top = block * bands.height, height = min(i32(bands.height), i32(target.height) - top);
  Taps<TAPS, Value, i32> deep, down, across;
  const i64 first = down.locate(job, place_of(1, top));
  const int count = down.locate(job, place_of(1, top + height - 1)) - first + TAPS;
  if (threadIdx.x < height) {
    const f64 place = place_of(1, top + threadIdx.x);
    const bool is_filled = job.edge == Edge::FILLED && !(place >= 0 && place <= source.height - 1);
    const int own = down.locate(job, place) - first;
    rows[threadIdx.x] = {bit_cast<Pack<Value, TAPS>>(down.weights), is_filled ? -1 : own};
  } else if (const u32 cell = threadIdx.x - BAND_ROWS; cell < CELLS) {
    const i64 row = resolve(job.rule, first + min(cell, count - 1), source.height);
    row_offsets[cell] = max(row, i64(0)) * source.row_stride, is_constant[cell] = row < 0;
  }
  deep.hold(), across.hold();
  const bool has_depth = job.axes == 3;
  const bool is_found = across.find(job, place_of(2, x), source.width, source.column_stride) &&
                        (!has_depth || deep.find(job, place_of(0, inner), source.frames[1], source.frame_strides[1]));
  __syncthreads();
  if (outer >= target.frames[0]) return;

  // Samples that are only copied go through the cells as their bits.
  const Value constant = TAPS == 1 ? bit_cast<Value>(job.fill) : Value(job.constant);
  const i64 offset = outer * source.frame_strides[0] + (has_depth ? 0 : inner * source.frame_strides[1]) + channel * source.channel_stride;
  const u8* const from = source.start + offset * job.source_bytes;
  const auto fill_cells = [&](auto zero) {
    using T = decltype(zero);
    const auto read = [&](i32 at) { return __ldg((const T*)from + at); };
#pragma unroll 1
    for (int done = 0; done < count; done += BATCH) {
      Value sums[BATCH];
#pragma unroll
      for (int k = 0; k < BATCH; ++k) sums[k] = deep.beyond;
#pragma unroll
      for (int z = 0; z < TAPS; ++z) {
        if (z > 0 && !has_depth) break;
#pragma unroll
        for (int k = 0; k < BATCH; ++k) {
          const u32 row = row_offsets[done + k] + deep.offsets[z];
          if constexpr (TAPS == 1) sums[k] = bit_cast<Value>(Pack<T, sizeof(Value) / sizeof(T)>{read(row + across.offsets[0])});
          else sums[k] = deep.add(z, across.sum(Value(1), [&](i32 at) -> Value { return read(row + at); }), sums[k]);
        }
      }
#pragma unroll
      for (int k = 0; k < BATCH; ++k) cells[done + k][threadIdx.x] = is_constant[done + k] ? constant : sums[k];
    }
  };
  if constexpr (TAPS > 2 || sizeof(Value) == 8) fill_cells(Value());
  else with_type<4>(job.source_type, fill_cells);

  with_type<sizeof(Value)>(job.target_type, [&](auto zero) {
    using T = decltype(zero);
    T* to = (T*)target.start + outer * target.frame_strides[0] + inner * target.frame_strides[1] + top * target.row_stride +
            x * target.column_stride + channel * target.channel_stride;
#pragma unroll 4
    for (int y = 0; y < height; ++y, to += target.row_stride) {
      const Row<TAPS, Value> row = rows[y];
      const Value* column = &cells[max(row.first, 0)][threadIdx.x];
      Value value = TAPS == 1 ? column[0] : -0.0f;
#pragma unroll
      for (int k = 0; k < TAPS && TAPS > 1; ++k) down.weights[k] = row.weights.part[k], value = down.add(k, column[k * BLOCK], value);
      if (row.first < 0 || !is_found) value = constant;
      *to = TAPS == 1 ? bit_cast<T>(value) : clamped_sample<T>(value);
    }
  });
}

#define SCALE(TAPS, Value)                                                                                    \
  KERNEL(BLOCK, sizeof(Value) == 4 ? 4 : 2) scale_##TAPS##_##Value(Job<u8> job, Bands bands, u64 first_block) { \
    sample<TAPS, Value>(job, bands, first_block + blockIdx.x);                                                \
  }

SCALE(1, f32) SCALE(2, f32) SCALE(4, f32)
SCALE(1, f64) SCALE(2, f64) SCALE(4, f64)
