// Dx, Dy and their ranges for short rows, small frames and interleaved channels. Bound by its stores,
// as gradient.cu is, so it cuts a packed result into aligned vectors, whatever the rows.
//
// Those meet the rows in a pattern that repeats every few rows. A thread keeps one place in the pattern
// and walks down a band, so its columns and its channels stay the same. The few values in vectors that
// meet the end of a row are walked singly, by other warps, and so are all those of any other layout.
#include "ops/image/gradient/job.cuh"

constexpr int THREADS = WARP * WARP;

// Steps that a thread has in flight.
constexpr int BATCH = 4;

// The places of one kind; `Places` in src/ops/image/gradient/columns.rs.
struct Places {
  Divisor per_frame;
  Divisor per_row;  // values
  u32 end;          // of its warps, among a chunk's
  int margin;       // values at each end of a row, which no vector has
  int gap_start;    // the middle of a row has no single values: from this pixel on,
  int gap;          // this many
};

// `Walks` in the same file. A chunk is one band of some frames, and a group is frames that share blocks.
struct Walks {
  Places dy_vectors, dy_singles, dx_singles, dx_vectors;
  Divisor channels, per_chunk, bands;
  i64 source_step, dx_step, dy_step;  // bytes
  u32 step, band_rows;
  u32 chunk_frames, group_frames, group_blocks;
  u32 unused;
};

// The extremes of each lane of some vectors.
template <class T>
struct Lanes {
  static constexpr int COUNT = VECTOR / sizeof(T);
  Extremes<T> found[COUNT];
  DEVICE void add(uint4 vector) {
#pragma unroll
    for (int k = 0; k < COUNT; ++k) found[k].add(bit_cast<Pack<T, COUNT>>(vector).part[k]);
  }
  DEVICE Extremes<T> of(int lane) const { return found[lane]; }
};

#if __CUDA_ARCH__ >= 900
// Hopper compares pairs of 16-bit values in one instruction.
template <>
struct Lanes<i16> {
  static constexpr int COUNT = 8;
  u32 least[4] = {0x7fff7fff, 0x7fff7fff, 0x7fff7fff, 0x7fff7fff}, greatest[4] = {0x80008000, 0x80008000, 0x80008000, 0x80008000};
  DEVICE void add(uint4 vector) {
    const u32 words[4] = {vector.x, vector.y, vector.z, vector.w};
#pragma unroll
    for (int k = 0; k < 4; ++k) least[k] = __vmins2(least[k], words[k]), greatest[k] = __vmaxs2(greatest[k], words[k]);
  }
  DEVICE Extremes<i16> of(int lane) const {
    const int shift = lane % 2 ? 0 : 16;
    return {i32(least[lane / 2] << shift), i32(greatest[lane / 2] << shift)};
  }
};
#endif

template <class T, int COUNT>
DEVICE uint4 subtract(const Run<T, COUNT>& a, const Run<T, COUNT>& b) {
  if constexpr (sizeof(T) == 8) {
    const auto left = bit_cast<Pack<T, 2>>(a.words), right = bit_cast<Pack<T, 2>>(b.words);
    return bit_cast<uint4>(Pack<T, 2>{{left.part[0] - right.part[0], left.part[1] - right.part[1]}});
  } else {
    const auto word = [&](int k) { return Pixel<T>::subtract(Pixel<T>::widen(a.words, k), Pixel<T>::widen(b.words, k)); };
    return make_uint4(word(0), word(1), word(2), word(3));
  }
}

// What a walk takes at each step: a vector. A step is whole words, so a side's shift stays the same.
template <class T, bool ACROSS>
struct Vectors {
  using Out = typename Pixel<T>::Out;
  using Loaded = Run<T, Lanes<Out>::COUNT>;
  static constexpr bool MEETS_FILL = false;  // between the borders of Dy
  static constexpr bool PREFETCHES = true;
  Lanes<Out> found;

  static DEVICE const u8* first_byte(const T* pixel) { return (const u8*)Loaded::word_of(pixel); }
  static DEVICE Loaded load(const u8* from, u32 shift, bool present, u64 fill) {
    Loaded run;
    run.load((const u32*)from, shift != 0, present, fill);
    return run;
  }

  DEVICE void put(Loaded (&sides)[2], const u32 (&shifts)[2], u8* to, bool stores) {
    sides[0].align(shifts[0]), sides[1].align(shifts[1]);
    const uint4 vector = subtract(sides[0], sides[1]);
    // Streaming stores leave the cache to the pixels. Dx's sectors must stay, for its single values.
    if (stores && ACROSS) *(uint4*)to = vector;
    if (stores && !ACROSS) __stcs((uint4*)to, vector);
    found.add(vector);
  }
};

// Or a single value.
template <class T>
struct Singles {
  using Out = typename Pixel<T>::Out;
  using Loaded = Out;
  static constexpr bool MEETS_FILL = true, PREFETCHES = false;
  Extremes<Out> found;

  static DEVICE const u8* first_byte(const T* pixel) { return (const u8*)pixel; }
  static DEVICE Out load(const u8* from, u32, bool present, u64 fill) { return present ? __ldg((const T*)from) : bit_cast<T>(fill); }

  DEVICE void put(Out (&sides)[2], const u32 (&)[2], u8* to, bool stores) {
    const Out value = sides[0] - sides[1];
    if (stores) *(Out*)to = value;
    found.add(value);
  }
};

// One thread's walk down Dx (ACROSS) or Dy.
template <class T, bool ACROSS>
struct Walk {
  using Out = typename Pixel<T>::Out;
  using Rank = typename Extremes<Out>::Rank;
  static constexpr int LANES = Lanes<Out>::COUNT;

  const Job<T>& job;
  const Walks& walks;
  const Places& places;
  // For each frame of the group and each channel, the ranks of Dx and then those of Dy.
  Rank (*ranks)[4];
  u32 frame, place;  // within the group, and within the frame
  int top, end;      // rows
  const T* pixels;
  Out* values;

  DEVICE Walk(const Job<T>& job, const Walks& walks, const Places& places, Rank (*ranks)[4], u64 group, u32 chunk, u32 number)
      : job(job), walks(walks), places(places), ranks(ranks) {
    top = take_digit(chunk, walks.bands) * walks.band_rows;
    place = take_digit(number, places.per_frame), frame = chunk * walks.chunk_frames + number;
    const bool has_frame = number < walks.chunk_frames && group + frame < job.image.frame_count();
    // A thread with no frame stays for the shuffles.
    end = has_frame ? min(top + int(walks.band_rows), int(out().height)) : 0;
    pixels = job.image.frame(group + frame).start, values = out().frame(group + frame).start;
  }

  DEVICE const Image<Out>& out() const { return ACROSS ? job.dx : job.dy; }
  DEVICE int channels() const { return walks.channels.value; }
  DEVICE bool is_stored_whole(int first) const {
    return first >= places.margin && first + LANES <= int(out().width) * channels() - places.margin;
  }

  // From a position to the pixel that is subtracted from, or to the one that is subtracted.
  DEVICE int reach(bool is_subtracted) const { return is_subtracted ? -int(job.is_centred) : job.is_centred ? 1 : -LAG; }

  // From `row` down. `columns` are the tops of the two sides' columns, or null for the fill.
  template <class Each>
  DEVICE void walk(Each& each, int row, const T* const (&columns)[2], Out* first) const {
    const int step = walks.step;
    const i64 down = walks.source_step, down_out = ACROSS ? walks.dx_step : walks.dy_step;
    u8* to = (u8*)first;
    // Between them, a warp's lanes send the pixels of all its steps on their way to L2. With
    // channels that was slower.
    for (u32 ahead = threadIdx.x % 8; Each::PREFETCHES && channels() == 1 && row + int(ahead) * step < end; ahead += 8)
      prefetch((const u8*)(columns[1] + (job.y.first + row) * job.image.row_stride) + ahead * down);
    // Dy's rows that reach beyond the image are taken one at a time, and those between them together.
    const int inner_end = ACROSS ? end : min(end, int(job.y.length - job.y.first) - int(job.is_centred));
    while (row < end) {
      const u8* from[2];
      u32 shifts[2];
      bool present[2];
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const int y = ACROSS ? int(job.y.first) + row : job.y.source(int(job.y.first) + row + reach(side));
        const T* const pixel = columns[side] + y * job.image.row_stride;
        from[side] = held(Each::first_byte(pixel)), shifts[side] = held(8 * u32(u64(pixel)) % 32);
        present[side] = ACROSS ? columns[side] != nullptr : y >= 0;
      }
      const bool is_inner = ACROSS || (int(job.y.first) + row >= job.back() && row < inner_end);
      const int stop = is_inner ? inner_end : row + 1;
#pragma unroll 1
      for (; row + (BATCH - 1) * step < stop; row += BATCH * step) {
        typename Each::Loaded sides[BATCH][2];
#pragma unroll
        for (int k = 0; k < 2 * BATCH; from[k++ % 2] += down)
          sides[k / 2][k % 2] = Each::load(from[k % 2], shifts[k % 2], !Each::MEETS_FILL || present[k % 2], job.fill);
#pragma unroll
        for (int k = 0; k < BATCH; ++k, to += down_out) each.put(sides[k], shifts, to, job.stores);
      }
#pragma unroll 1
      for (; row < stop; row += step, from[0] += down, from[1] += down, to += down_out) {
        typename Each::Loaded sides[2] = {Each::load(from[0], shifts[0], present[0], job.fill), Each::load(from[1], shifts[1], present[1], job.fill)};
        each.put(sides, shifts, to, job.stores);
      }
    }
  }

  DEVICE void walk_singly() {
    int x = take_digit(place, places.per_row);
    const int row = top + place;
    const u32 channel = take_digit(x, walks.channels);
    x += x < places.gap_start ? 0 : places.gap;
    Out* const first = values + row * out().row_stride + x * out().column_stride + channel * out().channel_stride;
    if (is_stored_whole(x * channels() + int(channel) - int(u32(u64(first)) / sizeof(Out) % LANES))) end = 0;
    const auto column = [&](bool is_subtracted) {
      const int at = ACROSS ? job.x.source(int(job.x.first) + x + reach(is_subtracted)) : int(job.x.first) + x;
      return at < 0 ? nullptr : pixels + at * job.image.column_stride + channel * job.image.channel_stride;
    };
    Singles<T> singles;
    walk(singles, row, {column(false), column(true)}, first);
    note(singles.found, channel);
  }

  DEVICE void walk_vectors() {
    values += i64(top) * int(places.per_row.value);
    int row = values_to_boundary(values, VECTOR) + place * LANES;
    Out* const first = values + row;
    const int x = take_digit(row, places.per_row);
    if (!is_stored_whole(x)) end = 0;
    const auto column = [&](bool is_subtracted) { return pixels + (x + (ACROSS ? reach(is_subtracted) * channels() : 0)); };
    Vectors<T, ACROSS> vectors;
    walk(vectors, top + row, {column(false), column(true)}, first);
    note(vectors.found, x);
  }

  template <int CHANNELS>
  static DEVICE void fold_lanes(Extremes<Out> (&found)[LANES]) {
#pragma unroll
    for (int lane = CHANNELS; lane < LANES; ++lane) found[lane % CHANNELS].merge(found[lane]);
  }

  // In grey and in colour, a thread's lanes of one channel merge first.
  DEVICE void note(const Lanes<Out>& lanes, u32 column) const {
    Extremes<Out> found[LANES];
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) found[lane] = lanes.of(lane);
    if (channels() == 1) fold_lanes<1>(found);
    else if (channels() == 3) fold_lanes<3>(found);
    else if (channels() == 4) fold_lanes<4>(found);
    const int count = channels() <= 4 && channels() != 2 ? min(channels(), LANES) : LANES;
    u32 channel = take_digit(column, walks.channels);
#pragma unroll 1
    for (int left = count; left > 0; --left) {
      note(found[0], channel);
#pragma unroll
      for (int lane = 1; lane < LANES; ++lane) found[lane - 1] = found[lane];
      channel = channel + 1 == channels() ? 0 : channel + 1;
    }
  }

  // A warp's threads of one frame and channel, which lie `channels` apart, merge first.
  DEVICE void note(Extremes<Out> found, u32 channel) const {
    const u32 record = frame * channels() + channel;
#pragma unroll 1
    for (u32 distance = channels(); distance < WARP; distance *= 2) {
      const Extremes<Out> later{__shfl_down_sync(ALL_LANES, found.least, distance), __shfl_down_sync(ALL_LANES, found.greatest, distance)};
      if (__shfl_down_sync(ALL_LANES, record, distance) == record) found.merge(later);
    }
    const bool follows = __shfl_up_sync(ALL_LANES, record, channels()) == record && threadIdx.x >= channels();
    if (follows || found.least > found.greatest) return;
#pragma unroll
    for (int end = 0; end < 2; ++end) atomicMax(&ranks[record][(ACROSS ? 0 : 2) + end], found.rank(end));
  }
};

template <class T>
DEVICE void by_column(const Job<T>& job, const Walks& walks) {
  using Found = Extremes<typename Job<T>::Out>;
  __shared__ typename Found::Rank ranks[THREADS][4];
  const u32 thread = thread_in_block();
  for (auto& rank : ranks[thread]) rank = 0;
  __syncthreads();

  const u64 group = u64(blockIdx.x / walks.group_blocks) * walks.group_frames;
  const u32 frames = min(u64(walks.group_frames), job.image.frame_count() - group);
  const u32 warps = (frames + walks.chunk_frames - 1) / walks.chunk_frames * u32(walks.bands.value * walks.per_chunk.value);
  for (u32 at = blockIdx.x % walks.group_blocks * WARP + threadIdx.y; at < warps; at += walks.group_blocks * WARP) {
    u32 chunk = at;
    const u32 warp = take_digit(chunk, walks.per_chunk);
    const auto number = [&](u32 first) { return (warp - first) * WARP + threadIdx.x; };
    if (warp < walks.dy_vectors.end) Walk<T, false>(job, walks, walks.dy_vectors, ranks, group, chunk, number(0)).walk_vectors();
    else if (warp < walks.dy_singles.end) Walk<T, false>(job, walks, walks.dy_singles, ranks, group, chunk, number(walks.dy_vectors.end)).walk_singly();
    else if (warp < walks.dx_singles.end) Walk<T, true>(job, walks, walks.dx_singles, ranks, group, chunk, number(walks.dy_singles.end)).walk_singly();
    else Walk<T, true>(job, walks, walks.dx_vectors, ranks, group, chunk, number(walks.dx_singles.end)).walk_vectors();
  }
  __syncthreads();

  u32 frame = thread;
  const u32 channel = take_digit(frame, walks.channels);
#pragma unroll
  for (int word = 0; word < 4; ++word)
    if (ranks[thread][word]) Found::merge_into(job.range(group + frame, channel, word / 2) + word % 2, ranks[thread][word]);
}

#define COLUMNS(T) KERNEL(THREADS, 1) columns_##T(Job<T> job, Walks walks) { by_column(job, walks); }
COLUMNS(u8) COLUMNS(u16) COLUMNS(i16) COLUMNS(f32) COLUMNS(f64)
