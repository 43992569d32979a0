// Merges values into the elements that their indices name, by atomics on a table of 64-bit integers.
// Unlike sums of floats, those give one result in any order. Bound by the rate of atomics.
//
// The least and the greatest are the greatest of keys. Floats are summed in fixed point: a first pass
// finds the largest magnitude for each element, and a second adds two words of each value below that.
// If the words hold every value exactly at the scale of the largest of all, the first pass is left out.
#include "block/extremes.cuh"
#include "block/hot_bins.cuh"
#include "ops/array/scatter.cuh"

// `THREADS` in src/ops/array/scatter/atomic.rs.
constexpr int THREADS = 512;

// `Table` in src/ops/array/scatter/atomic.rs.
struct Table {
  u64* cells;  // by column, word and index; they start as zeros
  u64* range;  // of floats: the bits of the largest magnitude, and those of the least but zero, inverted
  u64 chunk_length, first_block;
  i64 target_stride;
  Merge merge;
  u32 count, words;
  u32 word_bits, finds_scales;
};

// The words of a sum of floats.
enum { HIGH, LOW, SCALE };

// The exponent of a power of two that exceeds the magnitude whose bits, as a double, these are.
DEVICE int exponent_above(u64 scale) { return int(scale >> 52) - 1022; }

DEVICE bool is_infinite(u64 scale) { return scale >> 52 == 0x7ff; }

// A scale that suits every element, or else 0.
template <class T>
DEVICE u64 common_scale(const Table& table) {
  if (Kind<T>::IS_INTEGER || table.merge.how != ADD) return 0;
  const u64 largest = table.range[0], least = ~table.range[1];
  const int bits = exponent_above(largest) - exponent_above(least) + (sizeof(T) == 4 ? 24 : 53);
  return !is_infinite(largest) && bits <= 2 * int(table.word_bits) ? largest : 0;
}

// Gives the column of this block's chunk, and the position of that chunk's first value.
DEVICE u64 locate_chunk(const Walk<2>& walk, const Table& table, u64 (&line)[2], u64& first) {
  u64 chunk = table.first_block + blockIdx.x;
  const u64 column = split_index(chunk, walk.count);
  walk.locate(column, line);
  first = chunk * table.chunk_length;
  return column;
}

template <class T>
DEVICE void merge_range(const Walk<2>& walk, const Source& source, const Table& table) {
  constexpr int LOADS = 16;
  u64 line[2], first, ends[2] = {};
  locate_chunk(walk, table, line, first);
  const u32 length = min(table.chunk_length, source.length - first);
#pragma unroll 1
  for (u32 done = threadIdx.x; done < length; done += LOADS * THREADS) {
    T values[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) values[k] = source.value<T>(line[1], first + min(done + k * THREADS, length - 1));
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      const u64 bits = bit_cast<u64>(f64(values[k])) << 1 >> 1;
      ends[0] = max(ends[0], bits), ends[1] = max(ends[1], bits ? ~bits : 0);
    }
  }
#pragma unroll
  for (int end = 0; end < 2; ++end) {
    const u64 most = warp_max(ends[end]);
    if (threadIdx.x % WARP == 0 && most > *(volatile u64*)(table.range + end)) atomicMax(table.range + end, most);
  }
}

// A block takes one chunk of one column.
template <class T>
DEVICE void merge_chunk(const Walk<2>& walk, const Source& source, const Table& table) {
  constexpr int LOADS = 4;
  const u64 common = common_scale<T>(table);
  if (common && table.finds_scales) return;
  __shared__ u64 totals[PLACES];
  __shared__ u32 bins[PLACES];
  for (u32 at = threadIdx.x; at < PLACES; at += THREADS) bins[at] = NO_BIN, totals[at] = 0;
  __syncthreads();
  u64 line[2], first;
  const u64 column = locate_chunk(walk, table, line, first);
  u64* const cells = table.cells + column * table.words * table.count;
  const bool adds = table.merge.how == ADD && !table.finds_scales;
  const auto to_table = [&](u32 bin, u64 total) {
    if (adds) atomicAdd(cells + bin, total);
    else if (total > *(volatile u64*)(cells + bin)) atomicMax(cells + bin, total);
  };

  // A thread merges its own values for as long as they have one bin.
  struct Run {
    u64 total;
    u32 bin;
    bool is_repeated;
  } runs[2] = {};
  const auto end_run = [&](const Run& run) {
    if (run.total == 0) return;
    const u32 place = place_of_bin(bins, run.bin, run.is_repeated);
    if (place == PLACES) return to_table(run.bin, run.total);
    if (!adds) return void(atomicMax(totals + place, run.total));
    // Shared memory adds only 32 bits at once.
    u32* const halves = (u32*)(totals + place);
    const u32 low = run.total, carry = atomicAdd(halves, low) + low < low;
    atomicAdd(halves + 1, u32(run.total >> 32) + carry);
  };
  const auto merge = [&](Run& run, u32 bin, u64 term) {
    if (bin == run.bin) return void(run = {adds ? run.total + term : max(run.total, term), bin, true});
    end_run(run);
    run = {term, bin, false};
  };

  const u32 length = min(table.chunk_length, source.length - first);
#pragma unroll 1
  for (u32 done = threadIdx.x; done < length; done += LOADS * THREADS) {
    u32 indices[LOADS];
    T values[LOADS];
    u64 scales[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      const u64 at = first + min(done + k * THREADS, length - 1);
      indices[k] = source.index(at), values[k] = source.value<T>(line[1], at);
    }
#pragma unroll
    for (int k = 0; k < LOADS; ++k) scales[k] = adds && !Kind<T>::IS_INTEGER && !common ? cells[SCALE * table.count + indices[k]] : common;
#pragma unroll
    for (int k = 0; k < LOADS; ++k) {
      if (done + k * THREADS >= length) break;
      const T value = values[k];
      u64 term = table.merge.how != ADD ? table.merge.rank(value) : Kind<T>::IS_INTEGER ? u64(value) : bit_cast<u64>(fabs(f64(value))), low = 0;
      if (adds && !Kind<T>::IS_INTEGER) {
        const f64 scaled = scalbn(f64(value), table.word_bits - exponent_above(scales[k])), whole = rint(scaled);
        term = i64(whole), low = i64(rint((scaled - whole) * f64(1ull << table.word_bits)));
        // Beside an infinity the words count those of each sign, and a NaN counts as both.
        if (is_infinite(scales[k])) term = !isfinite(f64(value)) && !(f64(value) < 0), low = !isfinite(f64(value)) && !(f64(value) > 0);
      }
      merge(runs[0], table.finds_scales * SCALE * table.count + indices[k], term);
      if (low) merge(runs[1], LOW * table.count + indices[k], low);
    }
  }
  end_run(runs[0]), end_run(runs[1]);
  __syncthreads();
  for (u32 at = threadIdx.x; at < PLACES; at += THREADS)
    if (totals[at]) to_table(bins[at], totals[at]);
}

// A thread merges the table's words into one element of the target.
template <class T>
DEVICE void merge_table(const Walk<2>& walk, const Table& table) {
  u64 column = thread_in_grid(), line[2];
  const u64 index = split_index(column, table.count);
  if (column >= walk.count) return;
  walk.locate(column, line);
  T& target = *(T*)(line[0] + index * table.target_stride);
  const u64* const cells = table.cells + column * table.words * table.count + index;
  const u64 word = cells[0];
  if (table.merge.how != ADD) {
    if (word > table.merge.rank(target)) target = table.merge.value<T>(word);
  } else if constexpr (Kind<T>::IS_INTEGER) {
    target += word;
  } else {
    const u64 low = cells[LOW * table.count], scale = max(cells[SCALE * table.count], common_scale<T>(table));
    if (!word && !low) return;
    const f64 infinity = bit_cast<f64>(0x7ffull << 52), scaled = f64(i64(word)) + f64(i64(low)) / f64(1ull << table.word_bits);
    target += is_infinite(scale) ? (word ? infinity : 0) - (low ? infinity : 0) : scalbn(scaled, exponent_above(scale) - table.word_bits);
  }
}

#define SCATTER_ATOMIC(T)                                                                                                    \
  KERNEL(THREADS, 2) merge_chunks_##T(Walk<2> walk, Source source, Table table) { merge_chunk<T>(walk, source, table); } \
  KERNEL(BLOCK) merge_table_##T(Walk<2> walk, Table table) { merge_table<T>(walk, table); }
FOR_KEYS(SCATTER_ATOMIC)

KERNEL(THREADS) merge_range_f32(Walk<2> walk, Source source, Table table) { merge_range<f32>(walk, source, table); }
KERNEL(THREADS) merge_range_f64(Walk<2> walk, Source source, Table table) { merge_range<f64>(walk, source, table); }
