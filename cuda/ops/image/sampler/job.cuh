// What the sampler's kernels share: the job, and the matrix of each frame.
#pragma once
#include "ops/image/image.cuh"
#include "ops/image/samples.cuh"

// These are explained in src/ops/image/sampler/job.rs.
enum class Mapping : u32 { AFFINE, SCALING, TURN, PERSPECTIVE, MAPS };
enum class Edge : u32 { EXTENDED, FILLED, WRAPPED };

// Its rows give the source's depth (or a perspective's divisor), row and column. Its columns are the
// factors on the target's depth, row and column, and a constant.
struct Matrix {
  f64 at[3][4];
};

DEVICE f32 between(f32 a, f32 b, f32 fraction) { return fma(fraction, b, (1 - fraction) * a); }

// The same operations as `sin_cos` in that file, so that an angle gives the same bits on either side.
DEVICE void sin_cos(f64 degrees, f64& sin, f64& cos) {
  degrees = fmod(degrees, 360.0);
  const f64 quarters = rint(degrees * (1.0 / 90));
  const f64 x = fma(quarters, -90.0, degrees) * (3.141592653589793 / 180), square = x * x;
  f64 odd = 1, even = 1;
#pragma unroll
  for (int n = 16; n > 0; n -= 2) {
    odd = fma(square * (-1.0 / (n * (n + 1))), odd, 1.0);
    even = fma(square * (-1.0 / (n * (n - 1))), even, 1.0);
  }
  odd *= x;
  const int quadrant = quarters;
  sin = quadrant & 1 ? even : odd, cos = quadrant & 1 ? -odd : even;
  if (quadrant & 2) sin = -sin, cos = -cos;
}

template <class T>
struct Job {
  Image<const T> source;
  Image<T> target;
  Image<const u8> operands[3];
  Matrix matrix;
  f64 half, constant;
  i64 pad;
  u32 fill[4];
  DType source_type, target_type, operand_type;
  Rule rule;
  Edge edge;
  Mapping mapping;
  u32 axes, order, weights_by_alpha, is_per_frame, is_transposed, source_bytes;

  DEVICE f64 operand_at(const u8* address) const {
    return operand_type == DType::F32 ? __ldg((const f32*)address) : __ldg((const f64*)address);
  }

  DEVICE Matrix matrix_of(u64 frame) const {
    Matrix it = matrix;
    if (is_per_frame) {
      const Image<const u8> given = operands[0].frame(frame);
      it = mapping == Mapping::TURN ? turn(operand_at(given.start)) : read(given);
    }
#pragma unroll
    for (int row = 0; row < 3; ++row) {
      const f64 down = it.at[row][1], across = it.at[row][2];
      if (is_transposed) it.at[row][1] = across, it.at[row][2] = down;
    }
    return it;
  }

  DEVICE Matrix turn(f64 degrees) const {
    f64 sin, cos;
    sin_cos(degrees, sin, cos);
    const auto centre = [](i64 length) { return (length - 1) * 0.5; };
    const f64 y = centre(is_transposed ? target.width : target.height), x = centre(is_transposed ? target.height : target.width);
    return {{{},
             {0, cos, sin, fma(-y, cos, fma(-x, sin, centre(source.height)))},
             {0, -sin, cos, fma(y, sin, fma(-x, cos, centre(source.width)))}}};
  }

  // A user's matrix has a row for each axis, and then perhaps the divisor's.
  DEVICE Matrix read(const Image<const u8>& given) const {
    const int unused = 3 - axes;
    Matrix it;
#pragma unroll
    for (int k = 0; k < 12; ++k) {
      const int row = k < 4 && mapping == Mapping::PERSPECTIVE ? 2 : k / 4 - unused, column = k % 4 - unused;
      it.at[k / 4][k % 4] = (row | column) < 0 ? 0 : operand_at(given.start + row * given.row_stride + column * given.column_stride);
    }
    return it;
  }
};
