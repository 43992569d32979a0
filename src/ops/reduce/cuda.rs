use super::pass::{Pass, Steps};
use super::reducers::{Method, Program};
use crate::Result;
use crate::driver::{BLOCK, Grid, Stream};
use crate::layout::{Walk, for_kernel_walks};

/// A team is part of a warp, or a whole block.
const WARP: usize = 32;

/// The least and the most elements of one thread's line. Fewer are not worth their totals, and more
/// would cost accuracy.
const SHARE: (usize, usize) = (32, 4096);

/// Shares that keep any card busy to the end of a pass.
const SHARES: usize = 1 << 20;

/// The threads that share a chunk, and its length.
pub(super) fn team_and_chunk(
    program: &Program,
    lines: &Walk<3>,
    steps: &Steps,
    is_across: bool,
) -> (usize, usize) {
    let length = steps.length as usize;
    let team = match (length / SHARE.0).next_power_of_two() {
        _ if is_across => 1,
        BLOCK.. if program.method != Method::Scan => BLOCK,
        fitting => (2 * fitting).min(length.next_power_of_two() / 4).clamp(1, WARP),
    };
    // Lines side by side have a total for each share, so there they are fewer.
    let shares = if is_across { SHARES / 2 } else { SHARES };
    let share = (lines.len() * length / shares).next_power_of_two().clamp(SHARE.0, SHARE.1);
    (team, team * share)
}

/// How many neighbouring lines a thread can add as one vector; see `add_across` in cuda/reduce.cuh.
fn lines_in_vector(program: &Program, pass: &Pass) -> Option<usize> {
    let (size, (neighbours, [apart, ..])) = (pass.lines.unit, pass.lines.inner_axis());
    let vector = (16 / size).min(4);
    let alignment = pass.lines.row_alignment(0) as i64 | pass.steps.byte_strides[0];
    let fits = pass.is_across
        && program.method == Method::Add
        && apart == size as isize
        && neighbours.is_multiple_of(vector)
        && alignment % (vector * size) as i64 == 0;
    fits.then_some(vector)
}

/// # Safety
/// The pass is of arrays on this queue that have the program's types, and may write its results.
pub(super) unsafe fn run(stream: &Stream, program: &Program, pass: &Pass) -> Result<()> {
    let Pass { mut lines, mut steps, .. } = pass.clone();
    if let Some(vector) = lines_in_vector(program, pass) {
        steps.line_byte_stride = lines.inner_axis().1[2] as i64;
        lines.step_inner_axis_by(vector);
    }
    let name = [program.family, "_", program.element].concat();
    for_kernel_walks(&lines, |lines, _| {
        let threads = (lines.len() * steps.chunks as usize) << steps.team_log2;
        // SAFETY: the kernel touches only the lines' elements and their totals.
        unsafe {
            stream.launch(program.module, &name, Grid::of(threads.div_ceil(BLOCK)), [lines, &steps])
        }
    })
}
