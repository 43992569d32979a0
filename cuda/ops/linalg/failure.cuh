// Which system of a stack has no result, and why; `Failure` in src/ops/linalg/failure.rs.
#pragma once
#include "common.cuh"

enum Reason : u32 { NOT_FINITE, RIGHT_NOT_FINITE, SINGULAR };

// The word starts as zero, and keeps the first failure. Reading it first spares most atomics.
DEVICE void report(u64* first_failure, u64 place, Reason reason) {
  const u64 code = ~(place * 8 + reason);
  if (code > *(volatile u64*)first_failure) atomicMax(first_failure, code);
}
