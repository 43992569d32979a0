// The least or greatest of 3x3 bytes, which is the commonest morphology. In tiles it would be bound by
// moving single bytes, and here it is bound by memory. A thread takes a vector of 16 from each of
// ROWS rows, and compares them two at a time.
#include "ops/image/filter/pass.cuh"

// `BYTE_ROWS` in src/ops/image/filter/cuda.rs.
constexpr int ROWS = 8;

constexpr int WORDS = VECTOR / 4;

// The least of each half of the words. Its high byte is the least high byte, whatever the low ones hold.
DEVICE u32 least_halves(u32 a, u32 b, u32 c) {
#if __CUDA_ARCH__ >= 900
  return __vminu2(__vminu2(a, b), c);
#else
  return __byte_perm(min(min(a << 16, b << 16), c << 16), min(min(a, b), c), 0x7632);
#endif
}

// The rows of the pass are packed, aligned and whole vectors long.
KERNEL(BLOCK, 2) least_3x3(Pass pass, u64 first_block) {
  const Extent across = pass.axis(ACROSS), down = pass.axis(DOWN), deep = pass.axis(DEEP), outer = pass.axis(OUTER);
  const u32 constant = pass.constant(), inversion = u32(pass.order.flip) * 0x01010101;
  u64 index = first_block * BLOCK + thread_in_grid();
  const i64 x = next_index(index, across.length / VECTOR) * VECTOR, top = next_index(index, (down.length + ROWS - 1) / ROWS) * ROWS;
  const i64 plane = next_index(index, deep.length);
  if (index >= outer.length) return;
  const u8* source = pass.source.start + plane * deep.source_stride + index * outer.source_stride;
  u8* to = pass.target.start + plane * deep.target_stride + index * outer.target_stride + top * down.target_stride + x;
  const int height = min(i64(ROWS), down.length - top);
  const i64 left = resolve(pass.rule, x - 1, across.length), right = resolve(pass.rule, x + VECTOR, across.length);
  const i64 above = resolve(pass.rule, -1, down.source_length), below = resolve(pass.rule, down.source_length, down.source_length);

  // A vector, between the words that end and start with its neighbours.
  u32 words[ROWS + 2][WORDS + 2];
#pragma unroll
  for (int row = 0; row < ROWS + 2; ++row) {
    i64 y = top + down.offset + row;
    y = y < 0 ? above : y < down.source_length ? y : below;
    const u8* from = source + y * down.source_stride;
    const u32 all = constant * 0x01010101;
    const uint4 vector = y < 0 ? uint4{all, all, all, all} : __ldg((const uint4*)(from + x));
    words[row][0] = (y | left) < 0 ? constant : __ldg(from + left);
    words[row][1] = vector.x, words[row][2] = vector.y, words[row][3] = vector.z, words[row][4] = vector.w;
    words[row][WORDS + 1] = (y | right) < 0 ? constant : __ldg(from + right);
  }

  // The least along each row, for the bytes at even and at odd places.
  u32 even[ROWS + 2][WORDS], odd[ROWS + 2][WORDS];
#pragma unroll
  for (int row = 0; row < ROWS + 2; ++row) {
    words[row][0] <<= 24;
#pragma unroll
    for (u32& word : words[row]) word ^= inversion;
#pragma unroll
    for (int k = 0; k < WORDS; ++k) {
      const u32 before = words[row][k], own = words[row][k + 1], after = words[row][k + 2];
      const u32 back_one = __byte_perm(before, own, 0x6543);
      even[row][k] = least_halves(__byte_perm(before, own, 0x5432), back_one, own);
      odd[row][k] = least_halves(back_one, own, __byte_perm(own, after, 0x4321));
    }
    if (row < 2) continue;
    Pack<u32, WORDS> vector;
#pragma unroll
    for (int k = 0; k < WORDS; ++k) {
      const auto least = [&](const auto& rows) { return least_halves(rows[row - 2][k], rows[row - 1][k], rows[row][k]); };
      vector.part[k] = __byte_perm(least(even), least(odd), 0x7351) ^ inversion;
    }
    if (row - 2 < height) store((decltype(vector)*)(to + (row - 2) * down.target_stride), vector);
  }
}
