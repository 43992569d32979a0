// Between a mask's elements and its bits. A thread takes one word.
#include "ops/image/masks/bits.cuh"

// Words whose loads are in flight together.
constexpr int BATCH = 16;

// A product with this brings one bit of each of four bytes together, or takes four bits apart.
constexpr u32 BYTES_APART = 0x00204081;

template <class T>
DEVICE u32 read_word(const Source& source, const Elements& elements) {
  u32 word = 0;
#pragma unroll 1
  for (u32 done = 0; done < WARP; done += BATCH) {
    T values[BATCH] = {};
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const T* from = (const T*)source.stack.start + elements.offset(done + k);
      if (elements.is_present(done + k)) values[k] = __ldg(from);
    }
#pragma unroll
    for (int k = 0; k < BATCH; ++k) {
      const u32 bits = __ballot_sync(ALL_LANES, (values[k] & T(source.value_bits)) != 0);
      if (threadIdx.x % WARP == done + k) word = bits;
    }
  }
  return word;
}

KERNEL(BLOCK) pack(Packing packing, Source source, u32 flip, u32 padding, u32* words, u64 first_block) {
  const Elements elements(packing, source.stack, first_block * BLOCK + thread_in_grid());
  u32 word = 0;
  if (source.value_bits == 0xff && elements.are_vectors(source.stack.start)) {
    const auto fours = load((const Pack<u32, WARP / 4>*)(source.stack.start + elements.first));
#pragma unroll
    for (int k = 0; k < WARP / 4; ++k) {
      // The sum carries into the top bit of each byte that has any other bit set.
      const u32 tops = (((fours.part[k] & 0x7f7f7f7f) + 0x7f7f7f7f) | fours.part[k]) & 0x80808080;
      word |= tops * BYTES_APART >> 28 << 4 * k;
    }
  } else {
    with_size(source.element_size, [&](auto zero) { word = read_word<decltype(zero)>(source, elements); });
  }
  if (elements.present) words[elements.index] = ((word ^ flip) & elements.present) | (padding & ~elements.present);
}

KERNEL(BLOCK) unpack(Packing packing, const u32* words, Image<u8> target, u64 first_block) {
  const Elements elements(packing, target, first_block * BLOCK + thread_in_grid());
  const u32 word = elements.present ? words[elements.index] : 0;
  if (elements.are_vectors(target.start)) {
    Pack<u32, WARP / 4> fours;
#pragma unroll
    for (int k = 0; k < WARP / 4; ++k) fours.part[k] = (word >> 4 * k & 15) * BYTES_APART & 0x01010101;
    return store((Pack<u32, WARP / 4>*)(target.start + elements.first), fours);
  }
#pragma unroll 4
  for (u32 owner = 0; owner < WARP; ++owner) {
    u8* to = target.start + elements.offset(owner);
    const u8 bit = of_lane(word, owner) >> threadIdx.x % WARP & 1;
    if (elements.is_present(owner)) *to = bit;
  }
}
