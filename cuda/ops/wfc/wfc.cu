// Wave function collapse, with a warp for each seed. It takes the turns of src/ops/wfc/search.rs,
// which explains them and the constants.
//
// A solve is a chain of dependent loads, so latency bounds it and only other solves hide that. Every
// phase goes in passes of a warp's width, and a launch stops after a given number, in any phase.
#include "compute/philox.cuh"
#include "ops/wfc/ranking.cuh"
#include "ops/wfc/wave.cuh"

// In a block.
constexpr int SOLVES = 4;

constexpr u64 PATIENCE = 16;
constexpr u32 RADIUS = 3;
constexpr u64 TIES = 0, TILES = 1;

template <bool ONE_WORD>
struct Search : State {
  const Job& job;
  const u32 number, lane;
  Wave<ONE_WORD> wave;
  Ranking ranking;
  // Each lane's own: one of the current 32 draws, and its share of a pass of propagation.
  u32 random, my_entry, my_part;
  i32 fuel;

  DEVICE Search(const Job& job, u32 number)
      : State(job.states[number]), job(job), number(number), lane(threadIdx.x),
        wave{job, job.sets + u64(number) * (job.cells * job.words), job.trail_places + u64(number) * job.trail_length,
             job.trail_tiles + u64(number) * job.trail_length},
        fuel(job.fuel) {
    const u64 salt = philox(job.seeds[number], TIES, 0).part[0];
    ranking = {job.keys + u64(number) * job.key_count, job.cells, {u32(salt), u32(salt >> 32)}};
    my_entry = lane / (job.sides * job.words), my_part = lane % (job.sides * job.words);
    if (draws % WARP) refill_random();
  }

  DEVICE void run() {
    const u32 entries = max(1u, WARP / (job.sides * job.words));
    __syncwarp();
    while (phase < SOLVED && fuel > 0) {
      if (phase == OBSERVE) observe();
      if (phase == PROPAGATE) propagate(entries);
      if (phase == RANK) rank_changes();
      else if (phase == UNDO) undo();
      else if (phase == REOPEN) reopen();
      else if (phase == RESTART) restart();
      else if (phase == WRITE) write();
    }
    if (lane == 0) job.states[number] = *this;
  }

  DEVICE void enter(Phase next, u32 from) { phase = next, cursor = from; }

  // Has a lane call `work` for each number from the cursor to `last`. It is false if fuel ran out.
  template <class Work>
  DEVICE bool sweep(u32 last, Work work) {
#pragma unroll 1
    for (; cursor < last && fuel > 0; cursor += WARP, --fuel) work(cursor + lane, cursor + lane < last);
    __syncwarp();
    return cursor >= last;
  }

  DEVICE void rank(u32 cell) const {
    u32 weight = 0;
    const u32 count = wave.for_rows(cell, [&](u32 row) { weight += __ldg(&job.weights[row]); });
    ranking.update(cell, weight, count <= 1);
  }

  DEVICE void restart() {
    const auto reset = [&](u32 cell, bool exists) {
      if (exists) wave.reset(cell), rank(cell);
    };
    if (!sweep(job.cells, reset)) return;
    is_repairing = false, tries = depth = end = 0;
    phase = OBSERVE;
  }

  DEVICE void refill_random() {
    const Pack<u64, 2> bits = philox(job.seeds[number], TILES, (draws / WARP * WARP + lane) / 4);
    random = (lane & 2 ? bits.part[1] : bits.part[0]) >> lane % 2 * 32;
  }

  DEVICE Choice& choice_at(u32 level) const { return job.choices[u64(number) * job.depth + level]; }

  DEVICE void observe() {
    u64 key;
    do {
      if (--fuel < 0) return;
      key = ranking.tighten(choice.cell);
      if (key == DECIDED) return finish(SOLVED);
      choice.cell = ranking.cell_of(key);
    } while (ranking.keys[choice.cell] != key);

    if (draws % WARP == 0) refill_random();
    const u32 target = __umulhi(__shfl_sync(ALL_LANES, random, draws++ % WARP), key >> 32);
    choice.tile = wave.tile_at(choice.cell, target);
    is_repairing |= depth == job.depth;
    if (is_repairing) end = 0;
    choice.mark = end;
    if (!is_repairing) {
      if (lane == 0) choice_at(depth) = choice;
      ++depth;
    }
    wave.decide(end, choice.cell, choice.tile, true);
    enter(PROPAGATE, choice.mark);
  }

  DEVICE void propagate(u32 entries) {
    for (; cursor < end; --fuel) {
      if (fuel <= 0) return;
      if (!wave.propagate(cursor, end, my_entry, my_part, entries)) return backtrack();
    }
    enter(RANK, choice.mark);
  }

  DEVICE void rank_changes() {
    const auto rank_entry = [&](u32 entry, bool exists) {
      if (exists) rank(wave.cell_in_trail(entry));
    };
    if (sweep(end, rank_entry)) phase = OBSERVE;
  }

  DEVICE void backtrack() {
    if (!is_repairing && depth == 0) return finish(UNSATISFIABLE);
    if (backtracks == job.budget) return finish(OUT_OF_BUDGET);
    ++backtracks, ++tries;
    is_repairing |= tries > PATIENCE << min(restarts, 32u);
    if (!is_repairing) choice = choice_at(--depth);
    enter(UNDO, choice.mark);
  }

  // A cell's last entry ranks it with all its tiles back.
  DEVICE void undo() {
    const auto restore = [&](u32 entry, bool exists) {
      if (exists) atomicOr(&wave.sets[wave.trail_places[entry]], wave.trail_tiles[entry]);
      __syncwarp();
      if (exists) rank(wave.cell_in_trail(entry));
      __syncwarp();
    };
    if (!sweep(end, restore)) return;
    if (is_repairing) return repair();
    end = choice.mark;
    wave.decide(end, choice.cell, choice.tile, false);
    enter(PROPAGATE, choice.mark);
  }

  DEVICE void repair() {
    const Lattice& lattice = job.lattice;
    const Place place = lattice.place_of(choice.cell);
    u32 repairs = 0;
    if (lane == 0) repairs = ++job.repairs[u64(number) * job.districts + lattice.district_of(place)];
    const u32 rung = __clz(__brev(__shfl_sync(ALL_LANES, repairs, 0)));
    radius = RADIUS + rung * rung / (lattice.lengths[2] > 1 ? 6 : 3);
    const Place centre = lattice.outwards(place, radius, job.exits);
    choice.cell = lattice.cell_at(centre), choice.mark = end = 0;
    const bool is_covered = lattice.around(centre, radius).cells() == job.cells;
    if (is_covered) restarts = min(restarts + 1, 32u);
    enter(is_covered ? RESTART : REOPEN, 0);
  }

  // Resets the patch, and has propagation visit it and the cells that touch it.
  DEVICE void reopen() {
    const Lattice& lattice = job.lattice;
    const Place centre = lattice.place_of(choice.cell);
    const Patch patch = lattice.around(centre, radius + 1);
    const auto visit = [&](u32 index, bool exists) {
      const Place place = lattice.place_in(patch, index);
      const u32 cell = lattice.cell_at(place);
      if (exists && lattice.distance(centre, place) <= radius) wave.reset(cell);
      wave.push(end, exists, cell * wave.words(), 0);
    };
    if (sweep(patch.cells(), visit)) enter(PROPAGATE, 0);
  }

  DEVICE void finish(Phase how) { outcome = how, enter(WRITE, 0); }

  DEVICE void write() {
    const auto write_cell = [&](u32 cell, bool exists) {
      if (exists) job.grids[u64(number) * job.cells + cell] = outcome == SOLVED ? wave.tile_in(cell) : NO_TILE;
    };
    if (sweep(job.cells, write_cell)) phase = outcome;
  }
};

template <bool ONE_WORD>
DEVICE void solve(const Job& job) {
  const u32 number = blockIdx.x * SOLVES + threadIdx.y;
  if (number < job.solves) Search<ONE_WORD>(job, number).run();
}

KERNEL(SOLVES * WARP, 8) one_word(Job job) { solve<true>(job); }
KERNEL(SOLVES * WARP, 8) many_words(Job job) { solve<false>(job); }
