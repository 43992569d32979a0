// Strided copy, fill and joining, by the width of the unit moved. Bound by memory; a thread per unit.
#include "pack.cuh"
#include "layout/walk.cuh"

template <class Unit>
DEVICE void copy(const Walk<2>& walk) {
  for (u64 index = thread_in_grid(); index < walk.count; index += threads_in_grid()) {
    u64 address[2];
    // Narrow units are bound by finding their places, which takes half as long in 32 bits.
    if (walk.count >> 32) walk.locate(index, address);
    else walk.locate(u32(index), address);
    *(Unit*)address[0] = *(const Unit*)address[1];
  }
}

template <class Unit>
DEVICE void fill(const Walk<1>& walk, Unit value) {
  for (u64 index = thread_in_grid(); index < walk.count; index += threads_in_grid()) {
    u64 address[1];
    walk.locate(index, address);
    *(Unit*)address[0] = value;
  }
}

// `TILE` and `TILE_WARPS` in src/layout/cuda.rs.
constexpr int TILE = 32, TILE_WARPS = 4;

// `Tile` in src/layout/cuda.rs: the axis along which the target is dense, then the source's.
struct Tile {
  u64 lengths[2];
  i64 byte_strides[2][2];  // of the target and the source, for each axis
};

// A block turns one tile in shared memory, so that both its loads and its stores are adjacent. The
// walk gives the tiles' corners, and its two innermost axes are those of the tile.
template <class Unit>
DEVICE void transpose(const Walk<2>& corners, const Tile& tile) {
  __shared__ Unit turned[TILE][TILE + 1];
  u64 address[2], index = blockIdx.x;
  corners.locate(index, address);
  const u32 width = min(u64(TILE), tile.lengths[0] - TILE * corners.inner[0].split(index));
  const u32 height = min(u64(TILE), tile.lengths[1] - TILE * corners.inner[1].split(index));
  const u32 lane = threadIdx.x;
  address[1] += lane * tile.byte_strides[1][1] + threadIdx.y * tile.byte_strides[0][1];
  address[0] += lane * tile.byte_strides[0][0] + threadIdx.y * tile.byte_strides[1][0];
#pragma unroll
  for (int line = 0; line < TILE; line += TILE_WARPS)
    if (lane < height && threadIdx.y + line < width)
      turned[threadIdx.y + line][lane] = *(const Unit*)(address[1] + line * tile.byte_strides[0][1]);
  __syncthreads();
#pragma unroll
  for (int line = 0; line < TILE; line += TILE_WARPS)
    if (lane < width && threadIdx.y + line < height)
      *(Unit*)(address[0] + line * tile.byte_strides[1][0]) = turned[lane][threadIdx.y + line];
}

// A contiguous array whose rows go into those of the output, and how many bytes into a row it ends.
struct Piece {
  u64 start, end;
};

struct Join {
  u64 out, units;
  const Piece* pieces;
  u64 count;
};

template <class Unit>
DEVICE void join(const Join& job) {
  u64 row = thread_in_grid();
  if (row >= job.units) return;
  const u64 offset = split_index(row, job.pieces[job.count - 1].end / sizeof(Unit)) * sizeof(Unit);
  u64 found = 0;
  for (u64 left = job.count; left > 1; left -= left / 2)
    if (job.pieces[found + left / 2 - 1].end <= offset) found += left / 2;
  const Piece piece = job.pieces[found];
  const u64 begin = found ? job.pieces[found - 1].end : 0;
  ((Unit*)job.out)[thread_in_grid()] = *(const Unit*)(piece.start + row * (piece.end - begin) + offset - begin);
}

#define KERNELS(width, Unit)                                                  \
  KERNEL(BLOCK) copy_##width(Walk<2> walk) { copy<Unit>(walk); }              \
  KERNEL(BLOCK) fill_##width(Walk<1> walk, uint4 pattern) { fill(walk, bit_cast<Unit>(pattern)); } \
  KERNEL(BLOCK) join_##width(Join job) { join<Unit>(job); }                   \
  KERNEL(BLOCK) transpose_##width(Walk<2> corners, Tile tile) { transpose<Unit>(corners, tile); }

KERNELS(1, u8)
KERNELS(2, u16)
KERNELS(4, u32)
KERNELS(8, u64)
KERNELS(16, uint4)
