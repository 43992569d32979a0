mod tiles;

use anyhow::{Result, ensure};
use warpline::wfc::{Report, TileSet, Wfc};

use self::tiles::{Tile, is_legal, landscape};
use crate::support::{Bench, Clock};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let sides: &[_] = if bench.is_gpu() { &[128] } else { &[64, 128, 512] };
    for &side in sides {
        measure(bench, &format!("{side}x{side}"), &landscape(true), 1, side)?;
    }
    for count in [256, 4096] {
        measure(bench, &format!("{count}x32x32"), &landscape(true), count, 32)?;
    }
    measure(bench, "backtracking_4096x32x32", &landscape(false), 4096, 32)
}

/// Each call has new seeds, and fails unless it solves them all.
fn measure(
    bench: &mut Bench<'_>,
    case: &str,
    tiles: &[Tile],
    count: usize,
    side: usize,
) -> Result<()> {
    bench.measure(("wfc", case), count * side * side * size_of::<u16>(), Clock::Wall, |device| {
        let (edges, weights): (Vec<_>, Vec<_>) =
            tiles.iter().map(|tile| (tile.edges, f64::from(tile.weight))).unzip();
        let wfc = Wfc::new(&TileSet::from_edges(&edges)?.with_weights(&weights)?, (side, side));
        let mut seeds: Vec<u64> = (0..count as u64).collect();

        let maps = wfc.run_many(device, &seeds)?;
        expect_solved(maps.reports())?;
        let numbers: Vec<_> =
            maps.grids().to_vec()?.into_iter().map(|tile| Some(tile.into())).collect();
        ensure!(
            numbers.chunks(side * side).all(|map| is_legal(tiles, side, map)),
            "a rule is broken"
        );

        let mut grids = maps.into_grids();
        Ok(Box::new(move || {
            seeds.iter_mut().for_each(|seed| *seed += count as u64);
            expect_solved(&wfc.run_many_into(&seeds, &mut grids)?)
        }))
    })
}

fn expect_solved(reports: &[Report]) -> Result<()> {
    ensure!(reports.iter().all(Report::is_solved), "a map was not solved");
    Ok(())
}
