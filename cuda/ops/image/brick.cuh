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
  // The cells from one row to the next, the rows of cells, and how many of them a block loads side by side.
  u32 pitch, rows, rows_together;
  u32 outputs;
};

// What a block works out once. A brick has no more rows than it has threads.
struct BrickTables {
  i64 source_rows[BLOCK], target_rows[BLOCK];
  i64 first_channel, left;
  // For each row of outputs, the cell where its first window starts.
  u16 first_cells[BLOCK];
};

struct Brick {
  // In place of a row's offset: the border's constant, or a row beyond the target.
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
        from += at * along.source_stride, is_read &= at >= 0;
        to += (first + output) * along.target_stride, is_written &= first + output < along.length;
        cell += output * step, step *= u32(bricks.sides[axis].value);
      }
      tables.source_rows[threadIdx.x] = is_read ? from : NO_ROW;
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
      const u8* top = pass.source.start + x * pass.source.column_stride + channel * pass.source.channel_stride;
      const u32 readable = x < 0 ? 0 : bricks.rows;
      with_sample<NARROWEST, WIDEST>(pass.source_bytes, [&](auto zero) {
        using T = decltype(zero);
#pragma unroll 1
        for (; row < bricks.rows; row += BATCH * bricks.rows_together) {
          T samples[BATCH];
#pragma unroll
          for (u32 k = 0, at = row; k < BATCH; ++k, at += bricks.rows_together) {
            const i64 offset = at < readable ? tables.source_rows[at] : NO_ROW;
            samples[k] = i32(offset >> 32) == i32(NO_ROW >> 32) ? pass.constant<T>() : __ldg((const T*)(top + offset));
          }
#pragma unroll
          for (u32 k = 0, at = row; k < BATCH; ++k, at += bricks.rows_together)
            if (at < bricks.rows) cells[at * bricks.pitch + column] = convert(samples[k]);
        }
      });
    }
    __syncthreads();
  }

  // The cell where an output's window starts. Outputs are numbered row by row.
  DEVICE u32 first_cell(u32 output) const {
    const u32 column = take_digit(output, bricks.output_columns);
    return tables.first_cells[output] + column;
  }

  // Gives `write` a zero of the sample type and the address of an output, unless that lies beyond the target.
  template <int NARROWEST, int WIDEST, class Write>
  DEVICE void store(u32 output, Write write) const {
    u32 pixel = take_digit(output, bricks.output_columns);
    const i64 channel = tables.first_channel + take_digit(pixel, bricks.lengths[CHANNELS]), x = tables.left + pixel;
    const i64 offset = tables.target_rows[output];
    if (offset == NO_ROW || x >= pass.target.width || channel >= pass.target.channels) return;
    u8* to = pass.target.start + offset + x * pass.target.column_stride + channel * pass.target.channel_stride;
    with_sample<NARROWEST, WIDEST>(pass.target_bytes, [&](auto zero) { write(zero, (decltype(zero)*)to); });
  }

  // The same two for the keys of the pass's order. Those of 32 bits serve every narrower sample too.
  template <class Key>
  DEVICE void load_keys(Key* keys) const {
    load<sizeof(Key) == 8 ? 8 : 1, sizeof(Key)>(keys, [&](auto sample) { return pass.order.key(sample); });
  }

  template <class Key>
  DEVICE void store_key(u32 output, Key key) const {
    store<sizeof(Key) == 8 ? 8 : 1, sizeof(Key)>(output, [&](auto zero, auto* to) { *to = pass.order.sample<decltype(zero)>(key); });
  }

 private:
  DEVICE i64 corner(u64& block, int axis) const { return next_index(block, bricks.counts[axis]) * u32(bricks.lengths[axis].value); }
};
