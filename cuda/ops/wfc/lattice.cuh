// Which cells lie near one another, as in src/ops/wfc/lattice.rs.
#pragma once
#include "common.cuh"

constexpr int SIDES = 6;
constexpr u32 DISTRICT = 4;

// Along x, y and z.
struct Place {
  u32 at[3];
};

// The cells within a radius of a centre. On an axis that wraps, it may run past the end.
struct Patch {
  Place first;
  u32 lengths[3];
  DEVICE u32 cells() const { return lengths[0] * lengths[1] * lengths[2]; }
};

struct Lattice {
  u32 lengths[3], wrapping_axes;

  DEVICE bool wraps(u32 axis) const { return axis < wrapping_axes; }

  DEVICE Place place_of(u32 cell) const {
    const u32 row = cell / lengths[0];
    return {{cell % lengths[0], row % lengths[1], row / lengths[1]}};
  }

  DEVICE u32 cell_at(const Place& place) const {
    return (place.at[2] * lengths[1] + place.at[1]) * lengths[0] + place.at[0];
  }

  DEVICE u32 district_of(const Place& place) const {
    u32 district = 0;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis)
      district = district * ((lengths[axis] + DISTRICT - 1) / DISTRICT) + place.at[axis] / DISTRICT;
    return district;
  }

  DEVICE Place outwards(const Place& place, u32 radius, u32 exits) const {
    Place moved = place;
    u32 nearest = ~0u;
#pragma unroll
    for (int side = 0; side < SIDES; ++side) {
      const u32 at = place.at[side / 2], last = lengths[side / 2] - 1, distance = side % 2 ? last - at : at;
      if (!(exits >> side & 1) || last <= 2 * radius || distance >= nearest) continue;
      const u32 steps = min(distance, 3 * radius / 4);
      nearest = distance, moved = place;
      moved.at[side / 2] = side % 2 ? at + steps : at - steps;
    }
    return moved;
  }

  DEVICE Patch around(const Place& centre, u32 radius) const {
    Patch patch;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const u32 at = centre.at[axis], length = lengths[axis];
      u32 &first = patch.first.at[axis], &count = patch.lengths[axis];
      if (!wraps(axis)) first = at - min(at, radius), count = min(length, at + radius + 1) - first;
      else if (radius >= length / 2) first = 0, count = length;
      else first = at + (at < radius ? length : 0) - radius, count = 2 * radius + 1;
    }
    return patch;
  }

  // Where the patch's cell of that number is.
  DEVICE Place place_in(const Patch& patch, u32 number) const {
    Place place;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const u32 at = patch.first.at[axis] + number % patch.lengths[axis];
      place.at[axis] = at < lengths[axis] ? at : at - lengths[axis];
      number /= patch.lengths[axis];
    }
    return place;
  }

  // The distance along the axis on which it is greatest.
  DEVICE u32 distance(const Place& from, const Place& to) const {
    u32 greatest = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const u32 apart = abs(i32(from.at[axis] - to.at[axis]));
      greatest = max(greatest, wraps(axis) ? min(apart, lengths[axis] - apart) : apart);
    }
    return greatest;
  }
};
