use super::pass::Pass;
use super::reducers::Program;
use crate::Result;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::for_kernel_walks;

/// A team is part of a warp, or a whole block.
pub(super) const WARP_TEAM: usize = 32;
pub(super) const BLOCK_TEAM: usize = BLOCK;

/// The least and the most elements of one thread. Fewer are not worth their totals, and more would
/// cost accuracy.
const SHARE: (usize, usize) = (32, 4096);

/// Threads that keep any card busy to the end of a pass.
fn threads() -> usize {
    1 << std::env::var("K_REDUCE").ok().and_then(|v| v.parse().ok()).unwrap_or(20) //K
}

/// The threads that share a chunk, and its length.
pub(super) fn team_and_chunk(
    lines: usize,
    length: usize,
    is_across: bool,
    most_team: usize,
) -> (usize, usize) {
    let team = match (length / SHARE.0).next_power_of_two() {
        _ if is_across => 1,
        BLOCK_TEAM.. => most_team,
        fitting => (2 * fitting).min(length.next_power_of_two() / 4).clamp(1, WARP_TEAM),
    };
    let share = (lines * length / threads()).next_power_of_two().clamp(SHARE.0, SHARE.1);
    (team, team * share)
}

/// # Safety
/// The pass is of arrays on this queue that have the program's types, and may write its results.
pub(super) unsafe fn run(stream: &Stream, program: &Program, pass: &Pass) -> Result<()> {
    let (name, steps) = ([program.family, "_", program.element].concat(), &pass.steps);
    for_kernel_walks(&pass.lines, |lines, _| {
        let threads = (lines.len() * steps.chunks as usize) << steps.team_log2;
        // SAFETY: the kernel touches only the lines' elements and their totals.
        unsafe {
            stream.launch(program.module, &name, Grid::of(threads.div_ceil(BLOCK)), [lines, steps])
        }
    })
}
