// What the host gives wave function collapse, and what a solve keeps between launches.
#pragma once
#include "ops/wfc/lattice.cuh"

constexpr u32 NO_TILE = 0xffff;

// What a solve does next. src/ops/wfc/cuda.rs knows the numbers of the first and the last three.
enum Phase : u32 { RESTART, OBSERVE, PROPAGATE, RANK, UNDO, REOPEN, WRITE, SOLVED, UNSATISFIABLE, OUT_OF_BUDGET };

struct Choice {
  u32 cell, tile;
  u32 mark;  // The length of the trail before it.
};

// `State` in src/ops/wfc/cuda.rs. Every lane holds a copy.
struct State {
  u64 backtracks;
  Phase phase;
  u32 cursor;  // How far the phase has come.
  u64 draws, tries;
  Choice choice;  // The last one made or taken back. While reopening, its cell is the centre.
  u32 end;        // Of the trail.
  u32 depth, restarts, radius;
  u32 is_repairing;  // As opposed to searching exhaustively.
  Phase outcome;
};

// `Job` in src/ops/wfc/cuda.rs.
struct Job {
  const u64* supports;
  const u32 *weights, *steps;
  const u8* borders;
  const u64 *start, *seeds;
  // Each of these has a part for every solve.
  u16* grids;
  State* states;
  u32* repairs;
  u64 *keys, *sets;
  Choice* choices;
  u32* trail_places;
  u64* trail_tiles;

  u64 budget;
  Lattice lattice;
  u32 cells, tiles, words, sides, key_count, trail_length, districts, depth, solves, fuel;
  u64 exits;
};
