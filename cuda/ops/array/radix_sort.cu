// One pass of a stable radix sort of long lines, by one byte of the keys.
//
// `count_digits` fills a table by line, digit and chunk. The running sums of that table say where each
// chunk's elements of each digit go, and `move_keys` puts them there. It orders a tile in shared
// memory first, so that elements of one digit are stored side by side. The sectors at both ends of such
// a run are only partly written, which is slow in L2, so a tile is as long as fits in the
// 48 KiB of shared memory that every card has.
#include "block/shuffle.cuh"
#include "ops/array/keys.cuh"

// One for each thread of a block.
constexpr int DIGITS = BLOCK;

// A thread's elements of a tile; `CHUNK_BYTES` in src/ops/array/sort/cuda.rs. A block takes a chunk of
// one tile, or of several where narrow keys have no indices.
template <class T>
constexpr int SHARE_OF = sizeof(T) == 8 ? 16 : 32;

// `Pass` in src/ops/array/sort/cuda.rs. All the arrays are packed.
struct Pass {
  u64 length, chunks;  // of each line
  u64 flip, first_block;
  const void* keys;
  void* moved_keys;    // or null
  const u32* indices;  // or null, for each element's own
  u32* moved_indices;  // or null
  u32* counts;
  const u64* ends;  // the running sums of the counts
  u32 index_words, moved_index_words;
  u32 shift, chunk_length;

  template <class T>
  DEVICE u32 digit(T value) const {
    if constexpr (sizeof(T) == 8) return key_of(value, flip) >> shift & (DIGITS - 1);
    else return __byte_perm(key_of(value, flip), 0, 0x4440 + shift / 8);
  }
};

struct Chunk {
  u64 first, first_in_line, entry;  // the entry is that of this thread's digit
  int length;

  DEVICE explicit Chunk(const Pass& pass) {
    u64 line = pass.first_block + blockIdx.x;
    const u64 chunk = split_index(line, pass.chunks);
    first_in_line = chunk * pass.chunk_length, first = line * pass.length + first_in_line;
    entry = (line * DIGITS + threadIdx.x) * pass.chunks + chunk;
    length = min(pass.length - first_in_line, u64(pass.chunk_length));
  }
};

template <class T>
DEVICE void count_chunk(const Pass& pass) {
  constexpr int LOADS = 16;
  __shared__ u32 counts[DIGITS];
  const Chunk chunk(pass);
  const T* keys = (const T*)pass.keys + chunk.first;
  counts[threadIdx.x] = 0;
  __syncthreads();
  int at = threadIdx.x;
#pragma unroll 1
  for (; at + (LOADS - 1) * BLOCK < chunk.length; at += LOADS * BLOCK) {
    T own[LOADS];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) own[k] = keys[at + k * BLOCK];
#pragma unroll
    for (int k = 0; k < LOADS; ++k) atomicAdd(&counts[pass.digit(own[k])], 1u);
  }
#pragma unroll 1
  for (; at < chunk.length; at += BLOCK) atomicAdd(&counts[pass.digit(keys[at])], 1u);
  __syncthreads();
  pass.counts[chunk.entry] = counts[threadIdx.x];
}

// a & b & c, for which the compiler takes two instructions here.
DEVICE u32 in_all(u32 a, u32 b, u32 c) {
#if __CUDA_ARCH__ < 500
  return a & b & c;
#else
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
#endif
}

// How many of the warp's elements so far have this digit, before this lane's. It counts them all.
DEVICE u32 rank_in_warp(u32 digit, u32* counts) {
  u32 peers = ALL_LANES;
#pragma unroll
  for (u32 bit = 1; bit < DIGITS; bit *= 4) peers = in_all(peers, agreeing_lanes(digit, bit), agreeing_lanes(digit, 2 * bit));
  const u32 rank = counts[digit] + __popc(peers & earlier_lanes());
  __syncwarp();
  if (!(peers & ~1u << threadIdx.x % WARP)) counts[digit] = rank + 1;
  __syncwarp();
  return rank;
}

template <class T, bool HAS_INDICES>
DEVICE void move_chunk(const Pass& pass) {
  constexpr int WARPS = BLOCK / WARP, SHARE = SHARE_OF<T>, TILE = BLOCK * SHARE;
  constexpr bool IS_ONE_TILE = HAS_INDICES || sizeof(T) >= 4;
  __shared__ union {
    T keys[TILE];
    u32 indices[TILE];
  } ordered;
  // First each warp's count of each digit, and then where those elements start in the ordered tile.
  __shared__ u32 of_warp[WARPS][DIGITS], warp_sums[WARPS];
  // From an element's place in the ordered tile to its place in the output.
  __shared__ u64 offsets[DIGITS];
  // The digits of the ordered tile, for its indices. By then `of_warp` is free to hold them.
  u8* const digits = (u8*)of_warp;
  static_assert(TILE <= sizeof(of_warp));

  const Chunk chunk(pass);
  u64 next = chunk.entry ? pass.ends[chunk.entry - 1] : 0;
  u32* counts = of_warp[threadIdx.x / WARP];
  const int own_first = threadIdx.x / WARP * WARP * SHARE + threadIdx.x % WARP;
  T own[SHARE];
  const auto load_tile = [&](int first) {
    const T* keys = (const T*)pass.keys + chunk.first + first + own_first;
    const int length = chunk.length - first;
    if (length >= TILE) {
#pragma unroll
      for (int k = 0; k < SHARE; ++k) own[k] = keys[k * WARP];
    } else {
      // What pads the last tile has the last digit, so it stays beyond the length.
#pragma unroll
      for (int k = 0; k < SHARE; ++k) own[k] = own_first + k * WARP < length ? keys[k * WARP] : last_value<T>(pass.flip);
    }
  };
  load_tile(0);
  // The indices then arrive while the keys are ranked.
  if (HAS_INDICES && pass.indices) prefetch(pass.indices + (chunk.first + threadIdx.x * SHARE) * pass.index_words);
#pragma unroll 1
  for (int done = 0; done < (IS_ONE_TILE ? 1 : chunk.length); done += TILE) {
    const int length = chunk.length - done;
#pragma unroll
    for (int k = 0; k < DIGITS / WARP; ++k) counts[k * WARP + threadIdx.x % WARP] = 0;
    __syncwarp();

    u32 places[SHARE];
#pragma unroll
    for (int k = 0; k < SHARE; ++k) {
      const u32 digit = pass.digit(own[k]);
      places[k] = rank_in_warp(digit, counts) * DIGITS + digit;
    }
    __syncthreads();

    u32 in_warps[WARPS], count = 0;
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) in_warps[warp] = count, count += of_warp[warp][threadIdx.x];
    const u32 start = block_sum_before(count, warp_sums);
#pragma unroll
    for (int warp = 0; warp < WARPS; ++warp) of_warp[warp][threadIdx.x] = start + in_warps[warp];
    offsets[threadIdx.x] = next - start, next += count;
    __syncthreads();

#pragma unroll
    for (int k = 0; k < SHARE; ++k) {
      places[k] = counts[places[k] % DIGITS] + places[k] / DIGITS;
      ordered.keys[places[k]] = own[k];
    }
    // The next tile is on its way while this one is stored.
    if (!IS_ONE_TILE && length > TILE) load_tile(done + TILE);
    __syncthreads();
    // The empty asm keeps the compiler from adding the thread's index again for each key.
    u64 address = __cvta_generic_to_global((T*)pass.moved_keys + threadIdx.x);
    asm("" : "+l"(address));
    T* const moved = (T*)__cvta_global_to_generic(address);
    const auto move_key = [&](int first) {
      const T key = ordered.keys[first + threadIdx.x];
      const u32 digit = pass.digit(key);
      if (HAS_INDICES) digits[first + threadIdx.x] = digit;
      if (!HAS_INDICES || pass.moved_keys) (moved + offsets[digit])[first] = key;
    };
    // Without a branch for each key, the two reads of shared memory overlap those of the next keys.
    if (length >= TILE) {
#pragma unroll
      for (int first = 0; first < TILE; first += BLOCK) move_key(first);
    } else {
#pragma unroll 1
      for (int first = 0; first + int(threadIdx.x) < length; first += BLOCK) move_key(first);
    }

    // Indices follow a word at a time. Most lines need only the low one, which the last pass widens.
#pragma unroll 1
    for (u32 word = 0; HAS_INDICES && word < pass.index_words; ++word) {
      const u32* indices = pass.indices + (chunk.first + done + own_first) * pass.index_words + word;
      u32 words[SHARE];
#pragma unroll
      for (int k = 0; k < SHARE; ++k) {
        words[k] = u32((chunk.first_in_line + done) >> 32 * word) + (word ? 0 : own_first + k * WARP);
        if (pass.indices && own_first + k * WARP < length) words[k] = indices[k * WARP * pass.index_words];
      }
      __syncthreads();
#pragma unroll
      for (int k = 0; k < SHARE; ++k) ordered.indices[places[k]] = words[k];
      __syncthreads();
#pragma unroll 8
      for (int at = threadIdx.x; at < min(length, TILE); at += BLOCK) {
        u32* to = pass.moved_indices + (offsets[digits[at]] + at) * pass.moved_index_words + word;
        if (pass.moved_index_words > pass.index_words) *(u64*)to = ordered.indices[at];
        else *to = ordered.indices[at];
      }
    }
  }
}

#define RADIX_SORT(T)                                                                            \
  KERNEL(BLOCK) count_digits_##T(Pass pass) { count_chunk<T>(pass); }                            \
  KERNEL(BLOCK, sizeof(T) == 4 ? 3 : 2) move_keys_##T(Pass pass) { move_chunk<T, false>(pass); } \
  KERNEL(BLOCK, 2) move_pairs_##T(Pass pass) { move_chunk<T, true>(pass); }
FOR_KEYS(RADIX_SORT)
