// The arithmetic on indices in generated kernels; src/plan/cuda. Their type I is i32 where that holds
// them all, and else i64.
#pragma once
#include "block/shuffle.cuh"
#include "compute/border.cuh"
#include "layout/divisor.cuh"
#include "numbers.cuh"
