// What lies beyond the edge of an array.
#pragma once
#include "common.cuh"

// `Rule` in src/compute/border.rs.
enum class Rule : u32 { NEAREST, REFLECT, MIRROR, WRAP, CONSTANT };
