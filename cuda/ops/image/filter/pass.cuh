// One pass of a separable filter, and the two ways in which a thread computes a run of neighbouring
// outputs along an axis. Both keep the run in registers, so that a sample is read about once.
#pragma once
#include "ops/image/window.cuh"

// The largest window of a pass along two axes; `LARGEST_FUSED` in src/ops/image/filter/cuda.rs.
constexpr int LARGEST_FUSED = 129;

template <class Cell>
struct Taps {
  Cell down[LARGEST_FUSED], across[LARGEST_FUSED];
};

// `Numbers` in src/ops/image/filter/cuda.rs, which explains how sums of floats use them.
template <class Cell>
struct Numbers {
  Cell headroom, column_total, scale, rest_of_scale;
};

// Samples are read this many at a time, beyond the first of each window.
constexpr int CHUNK = 8;

// The operations. `read` makes a cell of a sample, `written` a sample of a cell, and `repeated` gives
// the result for a column of a window that holds one cell throughout.
struct Weighted {
  static constexpr bool IS_WEIGHTED = true, IS_SUM = true;
  template <class T, class Cell> static DEVICE Cell read(T sample, const Pass& pass, const Numbers<Cell>&) { return pass.order.number<Cell>(sample); }

  template <class T, class Cell>
  static DEVICE T written(Cell cell, const Pass& pass, const Numbers<Cell>& numbers) {
    return pass.nearest<T>(sizeof(T) < 4 ? cell : saturating_product(cell, numbers.scale));
  }

  template <class Cell> static DEVICE Cell repeated(Cell cell, const Numbers<Cell>& numbers) { return cell * numbers.column_total; }
};

struct Mean {
  static constexpr bool IS_WEIGHTED = false, IS_SUM = true;

  template <class T, class Cell>
  static DEVICE Cell read(T sample, const Pass& pass, const Numbers<Cell>& numbers) {
    return sizeof(T) < 4 ? pass.order.number<Cell>(sample) : sample * numbers.headroom;
  }

  template <class T, class Cell>
  static DEVICE T written(Cell cell, const Pass& pass, const Numbers<Cell>& numbers) {
    return pass.nearest<T>(sizeof(T) < 4 ? cell * numbers.scale : fma(cell, numbers.scale, cell * numbers.rest_of_scale));
  }

  template <class Cell> static DEVICE Cell repeated(Cell cell, const Numbers<Cell>& numbers) { return cell * numbers.column_total; }
  template <class Cell> static DEVICE Cell identity() { return -0.0f; }
  template <class Cell> static DEVICE Cell merge(Cell a, Cell b) { return a + b; }
};

// A cell holds the bits of a key. The pass's order puts NaN first, and is reversed for the greatest.
struct Least {
  static constexpr bool IS_WEIGHTED = false, IS_SUM = false;
  template <class Cell> static DEVICE Order::Key<Cell> key(Cell cell) { return bit_cast<Order::Key<Cell>>(cell); }
  template <class T, class Cell> static DEVICE Cell read(T sample, const Pass& pass, const Numbers<Cell>&) { return bit_cast<Cell>(pass.order.key(sample)); }
  template <class T, class Cell> static DEVICE T written(Cell cell, const Pass& pass, const Numbers<Cell>&) { return pass.order.sample<T>(key(cell)); }
  template <class Cell> static DEVICE Cell repeated(Cell cell, const Numbers<Cell>&) { return cell; }
  template <class Cell> static DEVICE Cell identity() { return bit_cast<Cell>(~u64(0)); }
  template <class Cell> static DEVICE Cell merge(Cell a, Cell b) { return bit_cast<Cell>(min(key(a), key(b))); }
};

// The bytes of the narrowest samples that go with these cells, unless a kernel says otherwise.
template <class Cell>
constexpr int NARROWEST_FOR = sizeof(Cell) == 8 ? 8 : 1;

// Applies each tap to the whole run, over samples that slide through registers. The window has at
// most LARGEST samples. `sum_of_constant` in src/ops/image/filter/cuda.rs rounds in the same order.
template <class Op, int LARGEST, class Cell, int RUN, class Line, class Tap>
DEVICE void slide(Cell (&results)[RUN], const Line& line, int size, Tap tap) {
  Cell samples[RUN + CHUNK];
  line.template read<RUN>(samples, 0);
  line.template read<CHUNK>(samples + RUN, RUN);
#pragma unroll
  for (int k = 0; k < RUN; ++k) results[k] = Op::IS_WEIGHTED ? tap(0) * samples[k] : samples[k];

  int done = 0;
  const auto apply = [&](int step) {
    const Cell weight = tap(done + step);
#pragma unroll
    for (int k = 0; k < RUN; ++k) {
      if constexpr (Op::IS_WEIGHTED) results[k] = fma(weight, samples[k + step], results[k]);
      else results[k] = Op::merge(results[k], samples[k + step]);
    }
  };
#pragma unroll 1
  while (LARGEST > CHUNK && size - done > CHUNK) {
#pragma unroll
    for (int step = 1; step <= CHUNK; ++step) apply(step);
    done += CHUNK;
    if (done + 1 == size) return;
#pragma unroll
    for (int k = 0; k < RUN; ++k) samples[k] = samples[k + CHUNK];
    if (Line::IS_CHEAP) line.template read<RUN>(samples, done);
    line.template read<CHUNK>(samples + RUN, RUN + done);
  }
#pragma unroll
  for (int step = 1; step < CHUNK; ++step) {
    if (done + step == size) return;
    apply(step);
  }
}

// After van Herk: a window is a suffix of the group's first samples, a middle that all its windows
// hold, and a prefix of what follows. Nothing is subtracted, so a value touches only its own windows.
// A window is at least as long as the group.
template <class Op, int GROUP, class Cell, class Line>
DEVICE void merge_group(Cell* results, const Line& line, int first, int size) {
  Cell head[GROUP], tail[GROUP - 1], common = Op::template identity<Cell>();
  line.template read<GROUP>(head, first);
  line.template read<GROUP - 1>(tail, first + size);
#pragma unroll 1
  for (int done = GROUP; done < size; done += CHUNK) {
    Cell middle[CHUNK];
    line.template read<CHUNK>(middle, first + done);
#pragma unroll
    for (int k = 0; k < CHUNK; ++k)
      if (done + k < size) common = Op::merge(common, middle[k]);
  }
#pragma unroll
  for (int k = GROUP - 2; k >= 0; --k) head[k] = Op::merge(head[k], head[k + 1]);
#pragma unroll
  for (int k = 0; k < GROUP; ++k) {
    if (k > 0) common = Op::merge(common, tail[k - 1]);
    results[k] = Op::merge(head[k], common);
  }
}

// `line.read<N>(into, first)` gives N samples, counting from where the first window starts. It is
// asked for up to CHUNK more than the windows hold, which may have any value. Where it `IS_CHEAP`,
// reading samples again costs less than moving them between registers.
template <class Op, class Cell, int RUN, class Line, class Tap>
DEVICE void filter_run(Cell (&results)[RUN], const Line& line, int size, Tap tap) {
  // Groups read each sample again, which costs more than sliding a short window does.
  constexpr int LONGEST_SLIDE = RUN > 2 * CHUNK ? 2 * CHUNK : RUN - 1;
  if constexpr (Op::IS_WEIGHTED) {
    slide<Op, 1 << 30>(results, line, size, tap);
  } else if (size <= LONGEST_SLIDE) {
    slide<Op, LONGEST_SLIDE>(results, line, size, tap);
  } else if (LONGEST_SLIDE + 1 < RUN && size < RUN) {
#pragma unroll
    for (int first = 0; first < RUN; first += CHUNK) merge_group<Op, CHUNK>(results + first, line, first, size);
  } else {
    merge_group<Op, RUN>(results, line, 0, size);
  }
}

// Writes the first `count` results. The target's samples have from NARROWEST to WIDEST bytes.
template <class Op, int NARROWEST, int WIDEST, class Cell, int RUN>
DEVICE void write_run(const Pass& pass, const Cell (&results)[RUN], const Numbers<Cell>& numbers, int count, u8* to, i64 stride) {
  with_sample<NARROWEST, WIDEST>(pass.target_bytes, [&](auto zero) {
    using T = decltype(zero);
#pragma unroll
    for (int k = 0; k < RUN; ++k, to += stride)
      if (k < count) *(T*)to = Op::template written<T>(results[k], pass, numbers);
  });
}
