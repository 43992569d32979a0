// Counter-based random bits, as in src/compute/philox.rs.
#pragma once
#include "pack.cuh"

// Philox4x32-10, of Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
DEVICE Pack<u64, 2> philox(u64 seed, u64 draw, u64 counter) {
  u32 a = counter, b = counter >> 32, c = draw, d = draw >> 32, key[2] = {u32(seed), u32(seed >> 32)};
#pragma unroll
  for (int round = 0; round < 10; ++round, key[0] += 0x9e3779b9, key[1] += 0xbb67ae85) {
    const u64 left = u64(a) * 0xd2511f53, right = u64(c) * 0xcd9e8d57;
    a = right >> 32 ^ b ^ key[0], b = right;
    c = left >> 32 ^ d ^ key[1], d = left;
  }
  return {u64(b) << 32 | a, u64(d) << 32 | c};
}
