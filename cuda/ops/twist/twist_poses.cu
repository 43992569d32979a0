// Many poses of one mesh, and the box around each. Bound by storing them: a warp keeps a tile of points
// in registers while it goes through the angles, and writes each pose through shared memory.
//
// A group of lanes takes a tile. It is the whole warp unless the mesh is tiny, and then the warp's
// groups take different poses.
#include "block/extremes.cuh"
#include "ops/twist/turn.cuh"

// The points of a tile for each lane; `points_each` in src/ops/twist/cuda.rs.
template <class T>
constexpr int EACH = VECTOR / sizeof(T);

// `Poses` in src/ops/twist/job.rs. Angles and ranges that start at null are absent.
template <class T>
struct Poses {
  Plane<const T> angles;
  u64 count;
  i64 point_stride, normal_stride;
  u64* ranges;
};

// `Shares` in src/ops/twist/cuda.rs.
struct Shares {
  u64 across;  // warps along the mesh
  u32 lanes_log2, tiles, poses;  // of a group
  u32 unused;
};

// A row of a mesh. Its fourth column, if it has one, passes through.
template <class T>
struct Point {
  Coordinates<T> place;
  T fourth;
};

template <class T>
DEVICE Point<T> read_row(Plane<const T> mesh, u64 row, u32 width, u32 axis) {
  return {read(mesh.row(row), mesh.column_stride, axis), width == 4 ? mesh.at(row, 3) : 0};
}

// Writes a group's tile of points or normals. A WIDTH other than zero promises packed rows of that many.
template <class T, int WIDTH>
struct Writer {
  T* staged;
  u32 lane, lanes, axis;

  // `rows` of them, from `to` on. `value(k)` is a lane's k-th.
  template <class Value>
  DEVICE void write_tile(Plane<T> to, u32 width, u32 rows, Value value) const {
    width = WIDTH ? WIDTH : width;
#pragma unroll
    for (int k = 0; k < EACH<T>; ++k) {
      const Point<T> point = value(k);
      write(staged + (k * lanes + lane) * width, 1, axis, point.place);
      if (width == 4) staged[(k * lanes + lane) * 4 + 3] = point.fourth;
    }
    __syncwarp();
    const bool is_packed = WIDTH || (to.column_stride == 1 && to.row_stride == width);
    T* const own = to.start + lane;
    if (is_packed && rows == lanes * EACH<T> && u64(to.start) % VECTOR == 0) {
#pragma unroll
      for (int k = 0; k < 4; ++k)
        if (k < width) ((uint4*)to.start + lane)[k * lanes] = ((const uint4*)staged + lane)[k * lanes];
    } else if (WIDTH) {
#pragma unroll
      for (int k = 0; k < WIDTH * EACH<T>; ++k)
        if (k * lanes + lane < rows * WIDTH) own[k * lanes] = staged[k * lanes + lane];
    } else {
#pragma unroll 2
      for (u32 at = lane; at < rows * width; at += lanes) {
        const u32 row = width == 4 ? at / 4 : at / 3;
        (is_packed ? to.start[at] : to.at(row, at - row * width)) = staged[at];
      }
    }
    __syncwarp();
  }
};

template <class T>
DEVICE Plane<T> from_row(Plane<T> plane, i64 offset, u64 row) {
  return {plane.row(row) + offset, plane.row_stride, plane.column_stride};
}

template <class T>
DEVICE void widen(u64* ranges, Extremes<T> (&box)[3], u32 axis, u32 lane, u32 lanes) {
  typename Extremes<T>::Rank ranks[6];
#pragma unroll
  for (int n = 0; n < 6; ++n) ranks[n] = box[n / 2].rank(n % 2);
#pragma unroll 1
  for (u32 distance = 1; distance < lanes; distance *= 2) {
#pragma unroll
    for (auto& rank : ranks) rank = max(rank, __shfl_xor_sync(ALL_LANES, rank, distance));
  }
  // A lane for each word makes one request of the six.
#pragma unroll 1
  for (u32 word = lane; ranges && word < 6; word += lanes) {
    auto rank = ranks[0];
#pragma unroll
    for (int n = 1; n < 6; ++n) rank = word == n ? ranks[n] : rank;
    Extremes<T>::merge_into(ranges + (axis + 2 + word / 2) % 3 * 2 + word % 2, rank);
  }
}

// With a WIDTH, a group is a warp, and there are no normals.
template <int WIDTH, class T>
DEVICE void pose(const Job<T>& job, const Poses<T>& poses, const Shares& shares, u64 first_block) {
  __shared__ __align__(VECTOR) T staged[BLOCK * EACH<T> * 4];
  const u32 lanes_log2 = WIDTH ? 5 : shares.lanes_log2, width = WIDTH ? WIDTH : job.width;
  const u32 lanes = 1 << lanes_log2, lane = threadIdx.x & lanes - 1, tile_rows = lanes * EACH<T>;
  const Writer<T, WIDTH> writer{staged + (threadIdx.x - lane) * EACH<T> * 4, lane, lanes, u32(job.axis)};
  u64 down = (first_block + blockIdx.x) * (BLOCK / WARP) + threadIdx.x / WARP;
  const u64 first_row = split_index(down, shares.across) * shares.tiles * tile_rows;
  const u32 groups = WARP >> lanes_log2;
  u64 pose = down * groups * shares.poses + (threadIdx.x % WARP >> lanes_log2);
  if (down * groups * shares.poses >= poses.count) return;

  const auto angle_of = [&](u64 pose) { return __ldg(poses.angles.row(min(pose, poses.count - 1))); };
  T angle = poses.angles.start ? angle_of(pose) : 0;
  Point<T> points[EACH<T>];
  T weights[EACH<T>];
#pragma unroll 1
  for (u32 turn = 0; turn < shares.poses; ++turn, pose += groups) {
    // A group with no pose stays for the warp's barriers and shuffles.
    const bool has_pose = pose < poses.count;
    const T rate = poses.angles.start ? T(job.rate * f64(angle)) : T(job.rate);
    // The next one is on its way while this pose is made.
    if (poses.angles.start) angle = angle_of(pose + groups);
    Extremes<T> box[3];
#pragma unroll 1
    for (u64 tile = 0, first = first_row; tile < shares.tiles && first < job.count; ++tile, first += tile_rows) {
      const u32 rows = min(u64(tile_rows), job.count - first);
      // Lanes beyond the mesh repeat its last point, which changes no box.
      const auto row_of = [&](int k) { return first + min(k * lanes + lane, rows - 1); };
      if (turn == 0 || shares.tiles > 1) {
#pragma unroll
        for (int k = 0; k < EACH<T>; ++k) {
          points[k] = read_row(job.points, row_of(k), width, job.axis), weights[k] = job.weight(row_of(k));
        }
      }
      const auto turn_of = [&](int k) { return Turn<T>(rate * weights[k], points[k].place.y); };
      Coordinates<T> posed[EACH<T>];
#pragma unroll
      for (int k = 0; k < EACH<T>; ++k) posed[k] = turn_of(k).point(points[k].place);
      if (poses.ranges) {
#pragma unroll
        for (const auto& it : posed) box[0].add(it.x), box[1].add(it.y), box[2].add(it.z);
      }
      const u32 written = has_pose ? rows : 0;
      const auto point = [&](int k) { return Point<T>{posed[k], points[k].fourth}; };
      writer.write_tile(from_row(job.new_points, pose * poses.point_stride, first), width, written, point);
      if (WIDTH || !job.normals.start) continue;
      writer.write_tile(from_row(job.new_normals, pose * poses.normal_stride, first), job.normal_width, written, [&](int k) {
        const Point<T> normal = read_row(job.normals, row_of(k), job.normal_width, job.axis);
        return Point<T>{turn_of(k).normal(normal.place, points[k].place), normal.fourth};
      });
    }
    if (poses.ranges) widen(has_pose ? poses.ranges + 6 * pose : nullptr, box, job.axis, lane, lanes);
  }
}

#define POSES(T, WIDTH)                                                                          \
  KERNEL(BLOCK, WIDTH ? 4 : 2)                                                                   \
  poses_##T##_##WIDTH(Job<T> job, Poses<T> poses, Shares shares, u64 first_block) { pose<WIDTH>(job, poses, shares, first_block); }

POSES(f32, 3) POSES(f32, 4) POSES(f32, 0) POSES(f64, 0)
