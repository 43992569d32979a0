// Gives bins a place in a block's shared memory, where there are too many for each to have one. Atomics
// on one address of global memory take turns, so a bin that takes 1% of all values would set the pace.
#pragma once
#include "common.cuh"

// `PLACES` in src/ops/array/counting/cuda.rs. A bin's place goes to the first that asks. One that finds
// it taken, and yet comes twice in a row, is likely to be frequent, and may have a spare place.
constexpr u32 OWN_PLACES = 3967, SPARE_PLACES = 127, PLACES = OWN_PLACES + SPARE_PLACES;

constexpr u32 NO_BIN = ~0u;

// `bins` has the bin of each place, and starts as NO_BIN. It gives PLACES if this bin gets none.
DEVICE u32 place_of_bin(u32* bins, u32 bin, bool is_repeated) {
  const u32 own = bin % OWN_PLACES, holder = atomicCAS(bins + own, NO_BIN, bin);
  if (holder == bin || holder == NO_BIN) return own;
  const u32 spare = OWN_PLACES + bin % SPARE_PLACES, other = atomicCAS(bins + spare, NO_BIN, is_repeated ? bin : NO_BIN);
  return other == bin || (other == NO_BIN && is_repeated) ? spare : PLACES;
}
