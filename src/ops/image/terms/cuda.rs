//! A launch for as many terms as fit a brick and its arguments. Later ones fold in what the target holds.

use std::array;

use bytemuck::{Pod, Zeroable};

use super::{Fold, Term};
use crate::Result;
use crate::driver::embedded::TERMS;
use crate::driver::{BLOCK, Stream};
use crate::ops::image::Window;
use crate::ops::image::brick::cuda::{DOUBLING, Shape};
use crate::ops::image::cuda::Blocks;
use crate::ops::image::window::AXES;

/// These are also in cuda/ops/image/terms.cu.
pub(in crate::ops::image) const MOST_TERMS: usize = 256;
const PER_THREAD: usize = 8;
const CELL_BYTES: usize = 37 * 1024;

/// Loading and storing a sample costs about as much as this many terms.
const OVERHEAD: usize = 32;

/// `Terms` in cuda/ops/image/terms.cu.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Terms {
    filter: u64,
    values: [f64; MOST_TERMS],
    cells: [u16; MOST_TERMS],
    levels: [u8; MOST_TERMS],
    count: u32,
    step: u32,
    is_added: u32,
    padding: u32,
}

/// There is at least one term, and none has a level above 5. They may be left in another order.
///
/// # Safety
/// As for [`super::cpu::run`], on this queue. If it `is_added`, the target has been written.
pub(in crate::ops::image) unsafe fn run(
    stream: &Stream,
    window: &Window,
    fold: Fold,
    terms: &mut [Term],
    is_added: bool,
) -> Result<()> {
    let (name, axis, filter) = match fold {
        Fold::Sum { filter } => ("sum", 0, filter),
        Fold::Least { axis } => ("least", axis, 0),
        Fold::Raised => ("raised", 0, 0),
    };
    let (mut corner, mut end) = ([usize::MAX; 3], [0; 3]);
    for (term, at) in terms.iter().flat_map(|term| [0, 1, 2].map(|at| (term, at))) {
        corner[at] = corner[at].min(term.place[at]);
        end[at] = end[at].max(term.place[at] + if at == axis { 1 << term.level } else { 1 });
    }
    let sides = array::from_fn(|at| end[at] - corner[at]);
    let (part, bytes) = (window.part(corner, sides), window.target_bytes.max(4) as usize);
    let fits = |it: &Shape| it.outputs() <= PER_THREAD * BLOCK && it.cells() <= CELL_BYTES / bytes;
    // Where a sum is cut decides how it rounds, so that is left to the caller if at all possible.
    let fewest = match fold {
        Fold::Least { .. } | Fold::Raised if terms.len() > 1 => {
            BLOCK.min(window.target.lengths().iter().product())
        }
        _ => 1,
    };
    let shape = Shape::grown(&part, [1; AXES], &DOUBLING, &fits);
    let Some(shape) = shape.filter(|it| it.outputs() >= fewest && terms.len() <= MOST_TERMS) else {
        let longest = (0..3).max_by_key(|&at| sides[at]).unwrap_or(0);
        let middle = terms.len() / 2;
        terms.select_nth_unstable_by_key(middle, |term| term.place[longest]);
        let (first, second) = terms.split_at_mut(middle);
        // SAFETY: the caller vouches for the window, and the first half writes the target.
        unsafe {
            run(stream, window, fold, first, is_added)?;
            return run(stream, window, fold, second, true);
        }
    };

    terms.sort_by_key(|term| term.level);
    let step = shape.offset(array::from_fn(|at| (at == axis).into())) as u32;
    let (count, is_added) = (terms.len() as u32, is_added.into());
    let mut list = Terms { filter, count, step, is_added, ..Terms::zeroed() };
    for (at, term) in terms.iter().enumerate() {
        list.cells[at] = shape.offset(array::from_fn(|it| term.place[it] - corner[it])) as u16;
        (list.values[at], list.levels[at]) = (term.value, term.level);
    }
    let (bricks, count) = shape.bricks(&part, shape.columns());
    let blocks =
        Blocks::new(count, PER_THREAD * (terms.len() + OVERHEAD) * if bytes == 8 { 20 } else { 4 });
    // SAFETY: the caller vouches for the window, and the bricks hold every term's cells.
    unsafe {
        blocks.launch(
            stream,
            &TERMS,
            &format!("{name}_{bytes}"),
            &[&part.in_bytes(), &bricks, &list],
        )
    }
}

crate::driver::mirrored! {
    "ops/image/terms.cu" {
        Terms { filter, values, cells, levels, count, step, is_added, padding },
        MOST_TERMS, PER_THREAD, CELL_BYTES,
    }
}
