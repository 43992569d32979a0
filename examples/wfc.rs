//! Lays out a closed network of roads and rails by wave function collapse, then many more at once.
//!
//! `cargo run --release --example wfc -- [SEED] [MAPS]`

mod support;

use anyhow::{Context, Result};
use support::{argument, choose_device, timed};
use warpline::Device;
use warpline::ndarray::indices;
use warpline::wfc::{TileSet, Wfc};

const SHAPE: (usize, usize) = (18, 64);

/// Each tile's look, what crosses its left, right, top and bottom edges, and its weight.
const TILES: [(char, &[u8; 4], f64); 19] = [
    (' ', b"....", 40.0),
    ('─', b"--..", 12.0),
    ('│', b"..--", 4.0),
    ('┌', b".-.-", 1.0),
    ('┐', b"-..-", 1.0),
    ('└', b".--.", 1.0),
    ('┘', b"-.-.", 1.0),
    ('├', b".---", 0.5),
    ('┤', b"-.--", 0.5),
    ('┬', b"--.-", 0.5),
    ('┴', b"---.", 0.5),
    ('═', b"==..", 12.0),
    ('║', b"..==", 4.0),
    ('╔', b".=.=", 0.5),
    ('╗', b"=..=", 0.5),
    ('╚', b".==.", 0.5),
    ('╝', b"=.=.", 0.5),
    ('╪', b"==--", 1.0),
    ('╫', b"--==", 1.0),
];

fn main() -> Result<()> {
    let (seed, count) = (argument(1, "SEED", 1)? as u64, argument(2, "MAPS", 1000)?);
    let tiles = TileSet::from_edges(&TILES.map(|(_, edges, _)| edges))?
        .with_weights(&TILES.map(|(_, _, weight)| weight))?;

    // A blank rim keeps every line on the map.
    let is_on_rim = |&(y, x): &_| y % (SHAPE.0 - 1) == 0 || x % (SHAPE.1 - 1) == 0;
    let rim = indices(SHAPE).into_iter().filter(is_on_rim);
    let wfc = rim.fold(Wfc::new(&tiles, SHAPE), |wfc, cell| wfc.fix(cell, 0));

    // One map is work for the CPU.
    let solution = wfc.run(&Device::cpu(), seed)?;
    let grid = solution.grid().with_context(|| format!("no map: {:?}", solution.report()))?;
    for row in grid.to_host()?.rows() {
        println!("{}", row.iter().map(|&tile| TILES[usize::from(tile)].0).collect::<String>());
    }

    let device = choose_device();
    let seeds: Vec<u64> = (0..count as u64).map(|map| seed.wrapping_add(map)).collect();
    let (maps, took) = timed(&device, || wfc.run_many(&device, &seeds))?;
    let solved = maps.reports().iter().filter(|report| report.is_solved()).count();
    println!("{solved} of {count} maps solved in {:.3?}", took - device.compile_time().min(took));
    Ok(())
}
