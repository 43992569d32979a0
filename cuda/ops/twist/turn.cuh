// What the twist does to one point and to its normal.
#pragma once
#include "common.cuh"

// `Job` in src/ops/twist/job.rs. Weights and normals that start at null are absent. An output may
// be its own input.
template <class T>
struct Job {
  Plane<const T> points, normals, weights;
  Plane<T> new_points, new_normals;
  u64 count;
  u32 width, normal_width;
  u64 axis;
  f64 rate;

  DEVICE T weight(u64 point) const { return weights.start ? weights.at(point, 0) : 1; }
};

// Coordinates renamed so that y is the axis of the twist.
template <class T>
struct Coordinates {
  T x, y, z;
};

DEVICE void sin_cos(f32 angle, f32& sin, f32& cos) { sincosf(angle, &sin, &cos); }
DEVICE void sin_cos(f64 angle, f64& sin, f64& cos) { sincos(angle, &sin, &cos); }

template <class T>
struct Turn {
  T rate, sin, cos;
  bool moves;

  DEVICE Turn(const Job<T>& job, u64 point, T height) : Turn(T(job.rate) * job.weight(point), height) {}

  DEVICE Turn(T rate, T height) : rate(rate) {
    const T angle = rate == 0 ? 0 : rate * height;
    moves = angle != 0;
    sin_cos(angle, sin, cos);
  }

  DEVICE Coordinates<T> point(Coordinates<T> p) const {
    return moves ? Coordinates<T>{p.x * cos - p.z * sin, p.y, p.x * sin + p.z * cos} : p;
  }

  DEVICE Coordinates<T> normal(Coordinates<T> n, Coordinates<T> p) const {
    if (rate != 0) n.y += rate * (p.z * n.x - p.x * n.z);
    n = point(n);
    // Scaling by the largest part first keeps the squares from overflowing or vanishing.
    const T largest = fmax(fabs(n.x), fmax(fabs(n.y), fabs(n.z)));
    if (largest == 0) return n;
    n = {n.x / largest, n.y / largest, n.z / largest};
    const T scale = 1 / sqrt(n.x * n.x + n.y * n.y + n.z * n.z);
    return {n.x * scale, n.y * scale, n.z * scale};
  }
};

template <class T>
DEVICE Coordinates<T> read(const T* row, i64 stride, u32 axis) {
  return {row[(axis + 2) % 3 * stride], row[axis * stride], row[(axis + 1) % 3 * stride]};
}

template <class T>
DEVICE void write(T* row, i64 stride, u32 axis, Coordinates<T> value) {
  row[(axis + 2) % 3 * stride] = value.x;
  row[axis * stride] = value.y;
  row[(axis + 1) % 3 * stride] = value.z;
}
