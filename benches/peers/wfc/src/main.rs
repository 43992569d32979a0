//! Times the crates `wfc` and `ghx_proc_gen` on the work of benches/suite/wfc.rs: medians, with
//! buffers reused, every core for a batch, and new tries until a map is solved.
//!
//! `cargo run --release -- [--json FILE] [--work NAME]...`

mod solvers;
#[path = "../../../suite/wfc/tiles.rs"]
mod tiles;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::solvers::{Ghx, Gridbugs, Solver};
use crate::tiles::{is_legal, landscape};

/// A row is repeated until it has taken this long.
const TIME: Duration = Duration::from_secs(1);

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (mut json, mut chosen) = (None, Vec::new());
    for option in arguments.chunks(2) {
        match option {
            [flag, path] if flag == "--json" => json = Some(path),
            [flag, work] if flag == "--work" => chosen.push(work),
            _ => {
                eprintln!("Usage: wfc-peer [--json FILE] [--work NAME]...");
                return ExitCode::from(2);
            }
        }
    }
    let mut rows = Vec::new();
    for (work, count, side) in [("cpu wfc 128x128", 1, 128), ("cpu wfc 4096x32x32", 4096, 32)] {
        if chosen.is_empty() || chosen.iter().any(|&it| it == work) {
            rows.extend([row::<Gridbugs>(work, count, side), row::<Ghx>(work, count, side)]);
        }
    }
    if let Some(path) = json
        && let Err(error) = std::fs::write(path, format!("[\n{}\n]\n", rows.join(",\n")))
    {
        eprintln!("{path}: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// Times `count` maps of that side, and gives the JSON for score.py.
fn row<S: Solver>(work: &str, count: usize, side: usize) -> String {
    let (tiles, peer) = (landscape(true), S::NAME);
    let threads = rayon::current_num_threads().min(count);
    let mut solvers: Vec<S> = (0..threads).map(|seed| S::new(&tiles, side, seed as u64)).collect();
    solvers[0].solve();
    let grid = solvers[0].grid();
    assert!(is_legal(&tiles, side, &grid), "{peer} broke a rule");
    let undecided = grid.iter().filter(|tile| tile.is_none()).count();

    let (mut times, mut tries) = (Vec::new(), 0);
    while times.iter().sum::<Duration>() < TIME {
        let start = Instant::now();
        let shares = solvers.par_iter_mut().enumerate().map(|(thread, solver)| {
            (thread..count).step_by(threads).map(|_| solver.solve()).sum::<usize>()
        });
        tries += shares.sum::<usize>();
        times.push(start.elapsed());
    }
    times.sort();
    let ms = 1e3 * times[times.len() / 2].as_secs_f64();
    let tries_per_map = tries as f64 / (count * times.len()) as f64;
    println!(
        "{work:20} {peer:14} {ms:10.2} ms {tries_per_map:6.2} tries a map, {undecided} cells undecided"
    );
    format!(r#" {{"work": "{work}", "peer": "{peer}", "ms": {ms}}}"#)
}
