// The bricks in which a block reads windows of up to three axes, from a stack of any shape and layout.
//
// A brick is a box of outputs along all five axes, so small frames share one. Its samples and their halo
// are the cells, which lie in shared memory as rows. A row has the channels and the columns, and
// the rows run through the other three axes.
#pragma once
#include "layout/divisor.cuh"
#include "ops/image/window.cuh"

// `Bricks` in src/ops/image/brick/cuda.rs.
struct Bricks {
  // Along each axis: the bricks, and the outputs and the cells of one.
  u64 counts[AXES];
  Divisor lengths[AXES], sides[AXES];
  // The cells and the outputs in a row.
  Divisor columns, output_columns;
  // The cells from one row to the next, and the outputs in all.
  u32 pitch, outputs;
  // The rows of cells and of outputs, and how many of each a block takes side by side.
  u32 rows, rows_together, output_rows, output_rows_together;
};

// What a block works out once. A brick has no more rows than it has threads.
struct BrickTables {
  i64 source_rows[BLOCK], target_rows[BLOCK];
  i64 first_channel, left;
  // For each row of outputs, the cell where its first window starts.
  u16 first_cells[BLOCK];
  bool is_constant[BLOCK];
};

struct Brick {
  // In place of a row's offset: a row beyond the target.
  static constexpr i64 NO_ROW = -0x7fffffffffffffff - 1;
  const Pass& pass;
  const Bricks& bricks;
  BrickTables& tables;

  DEVICE Brick(const Pass& pass, const Bricks& bricks, BrickTables& tables, u64 block) : pass(pass), bricks(bricks), tables(tables) {
    if (threadIdx.x < bricks.rows) {
      const i64 first_channel = corner(block, CHANNELS), left = corner(block, ACROSS);
      if (threadIdx.x == 0) tables.first_channel = first_channel, tables.left = left;
      u32 row = threadIdx.x, output_row = threadIdx.x, cell = 0, step = bricks.pitch;
      i64 from = 0, to = 0;
      bool is_read = true, is_written = true;
#pragma unroll
      for (int axis = DOWN; axis < AXES; ++axis) {
        const Extent along = pass.axis(axis);
        const i64 first = corner(block, axis), at = resolve(pass.rule, first + along.offset + take_digit(row, bricks.sides[axis]), along.source_length);
        const u32 output = take_digit(output_row, bricks.lengths[axis]);
        from += max(at, i64(0)) * along.source_stride, is_read &= at >= 0;
        to += (first + output) * along.target_stride, is_written &= first + output < along.length;
        cell += output * step, step *= u32(bricks.sides[axis].value);
      }
      tables.source_rows[threadIdx.x] = from, tables.is_constant[threadIdx.x] = !is_read;
      tables.target_rows[threadIdx.x] = is_written ? to : NO_ROW;
      tables.first_cells[threadIdx.x] = cell;
    }
    __syncthreads();
  }

  // Fills the cells from samples of NARROWEST to WIDEST bytes. A thread keeps to one column.
  template <int NARROWEST, int WIDEST, class Cell, class Convert>
  DEVICE void load(Cell* cells, Convert convert) const {
    constexpr int BATCH = 8;
#pragma unroll 1
    for (u32 task = threadIdx.x; task < u32(bricks.columns.value) * bricks.rows_together; task += BLOCK) {
      u32 row = task;
      const u32 column = take_digit(row, bricks.columns);
      u32 pixel = column;
      const i64 channel = min(tables.first_channel + take_digit(pixel, bricks.lengths[CHANNELS]), pass.source.channels - 1);
      const i64 x = resolve(pass.rule, tables.left + pass.offsets[ACROSS] + pixel, pass.source.width);
      const u8* top = pass.source.start + max(x, i64(0)) * pass.source.column_stride + channel * pass.source.channel_stride;
      const u32 step = bricks.rows_together * bricks.pitch;
      Cell constant;
      with_sample<NARROWEST, WIDEST>(pass.source_bytes, [&](auto zero) {
        using T = decltype(zero);
        constant = convert(pass.constant<T>());
        const i64* offset = tables.source_rows + row;
        Cell* to = cells + row * bricks.pitch + column;
#pragma unroll 1
        for (int left = bricks.rows - row; left > 0; left -= BATCH * bricks.rows_together) {
          T samples[BATCH];
#pragma unroll
          for (int k = 0; k < BATCH; ++k, offset += bricks.rows_together)
            if (int(k * bricks.rows_together) < left) samples[k] = __ldg((const T*)(top + *offset));
#pragma unroll
          for (int k = 0; k < BATCH; ++k, to += step)
            if (int(k * bricks.rows_together) < left) *to = convert(samples[k]);
        }
      });
#pragma unroll 2
      for (; pass.rule == Rule::CONSTANT && row < bricks.rows; row += bricks.rows_together)
        if (x < 0 || tables.is_constant[row]) cells[row * bricks.pitch + column] = constant;
    }
    __syncthreads();
  }

  // The cell where an output's window starts. Outputs are numbered row by row.
  DEVICE u32 first_cell(u32 output) const {
    const u32 column = take_digit(output, bricks.output_columns);
    return tables.first_cells[output] + column;
  }

  // Gives `write` a zero of the sample type, the address of each output within the target, and its
  // result. The rows of the results are `pitch` apart.
  template <int NARROWEST, int WIDEST, class Result, class Write>
  DEVICE void store(const Result* results, u32 pitch, Write write) const {
    __syncthreads();
#pragma unroll 1
    for (u32 task = threadIdx.x; task < u32(bricks.output_columns.value) * bricks.output_rows_together; task += BLOCK) {
      u32 row = task;
      const u32 column = take_digit(row, bricks.output_columns);
      u32 pixel = column;
      const i64 channel = tables.first_channel + take_digit(pixel, bricks.lengths[CHANNELS]), x = tables.left + pixel;
      if (x >= pass.target.width || channel >= pass.target.channels) continue;
      u8* top = pass.target.start + x * pass.target.column_stride + channel * pass.target.channel_stride;
      with_sample<NARROWEST, WIDEST>(pass.target_bytes, [&](auto zero) {
#pragma unroll 4
        for (; row < bricks.output_rows; row += bricks.output_rows_together) {
          const i64 offset = tables.target_rows[row];
          const Result result = results[row * pitch + column];
          if (i32(offset >> 32) != i32(NO_ROW >> 32)) write(zero, (decltype(zero)*)(top + offset), result);
        }
      });
    }
  }

  // The same two for the keys of the pass's order. Those of 32 bits serve every narrower sample too.
  template <class Key>
  DEVICE void load_keys(Key* keys) const {
    load<sizeof(Key) == 8 ? 8 : 1, sizeof(Key)>(keys, [&](auto sample) { return pass.order.key(sample); });
  }

  template <class Key>
  DEVICE void store_keys(const Key* keys) const {
    store<sizeof(Key) == 8 ? 8 : 1, sizeof(Key)>(keys, bricks.output_columns.value,
                                                 [&](auto zero, auto* to, Key key) { *to = pass.order.sample<decltype(zero)>(key); });
  }

 private:
  DEVICE i64 corner(u64& block, int axis) const { return next_index(block, bricks.counts[axis]) * u32(bricks.lengths[axis].value); }
};
