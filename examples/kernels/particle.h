#pragma once
#include <stdint.h>

struct Particle {
  float height, speed;
  uint32_t bounces;
};
