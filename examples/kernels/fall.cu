#include "particle.h"

// Lets each particle fall for one step, and bounce off the ground.
__global__ void fall(Particle* particles, float seconds, size_t count) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= count) return;
  Particle& p = particles[i];
  p.speed -= GRAVITY * seconds;
  p.height += p.speed * seconds;
  if (p.height < 0) p = {-p.height, -p.speed, p.bounces + 1};
}
