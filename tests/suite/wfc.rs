mod oracle;

use std::collections::HashSet;

use ndarray::{ArrayD, Axis, IxDyn, array, indices};
use proptest::prelude::*;
use warpline::wfc::{NO_TILE, Outcome, Report, Solver, TileSet, Wfc};
use warpline::{Device, ErrorKind};

use self::oracle::Rules;
use crate::support::*;

cases![
    worked_example,
    edge_labels_give_their_pairs,
    a_hundred_seeds_are_legal_varied_and_as_on_the_cpu,
    any_number_of_tiles,
    any_shape_wrapping_or_not,
    tiny_grids_agree_with_brute_force,
    a_long_search_proves_that_there_is_no_grid,
    hard_sets_are_repaired_within_the_default_budget,
    one_choice_can_decide_a_thousand_tiles,
    fixed_cells_outlast_repairs,
    faults_are_mended_inside_a_fixed_rim,
    the_budget_only_decides_when_to_give_up,
    weights_set_the_shares,
    steps_go_from_fixed_point_to_fixed_point,
    steps_end_as_a_run_does,
    long_and_thin,
    more_seeds_than_run_at_once,
    outputs_may_be_any_view,
    empty_grids_and_no_seeds,
    memory_is_in_proportion_and_none_is_new_once_warm,
    bad_tile_sets_are_errors,
    bad_grids_are_errors,
];

fn seeds(count: u64) -> Vec<u64> {
    (0..count).map(|seed| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
}

/// Solves, and checks that each grid is legal or else blank, and that all is as on the CPU.
fn solve(
    device: &Device,
    rules: &Rules,
    wfc: &Wfc<IxDyn>,
    periodic: bool,
    seeds: &[u64],
) -> Result<(ArrayD<u16>, Vec<Report>)> {
    let wfc = wfc.clone().periodic(periodic);
    let (got, want) = (wfc.run_many(device, seeds)?, wfc.run_many(&Device::cpu(), seeds)?);
    let grids = got.grids().to_host()?;
    for (grid, report) in grids.outer_iter().zip(got.reports()) {
        if report.is_solved() {
            rules.assert_obeyed(&grid, periodic);
        } else {
            assert!(grid.iter().all(|&tile| tile == NO_TILE));
        }
    }
    assert_eq!(got.reports(), want.reports());
    assert_same_bits(&grids, &want.grids().to_host()?);
    Ok((grids, got.reports().to_vec()))
}

/// [`solve`], where every seed must succeed. It gives the grids and their backtracks.
fn solve_all(
    device: &Device,
    rules: &Rules,
    shape: &[usize],
    periodic: bool,
    count: u64,
) -> Result<(ArrayD<u16>, u64)> {
    let (grids, reports) =
        solve(device, rules, &Wfc::new(&rules.tile_set(), shape), periodic, &seeds(count))?;
    assert!(
        reports.iter().all(Report::is_solved),
        "{} tiles, {shape:?}: {reports:?}",
        rules.tiles()
    );
    Ok((grids, reports.iter().map(Report::backtracks).sum()))
}

fn worked_example(device: &Device) -> Result<()> {
    // Along x the tiles count up modulo 3, and down y they count down.
    let edges = [[0, 1, 1, 0], [1, 2, 2, 1], [2, 0, 0, 2]];
    let wfc = Wfc::new(&TileSet::from_edges(&edges)?, (2, 4)).fix((1, 2), 0);
    let grid = wfc.run(device, 5)?.into_grid().unwrap();
    assert_eq!(grid.to_host()?, array![[2, 0, 1, 2], [1, 2, 0, 1]]);

    let chequers = Rules::colours(2, 2).tile_set();
    let torus = Wfc::new(&chequers, (3, 3)).periodic(true).run(device, 5)?;
    assert_eq!(
        (torus.report().outcome(), torus.report().backtracks()),
        (Outcome::Unsatisfiable, 1)
    );
    assert!(torus.grid().is_none());
    Ok(())
}

fn edge_labels_give_their_pairs(_: &Device) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for (axes, count) in [(1, 5), (2, 64), (3, 70)] {
        let labels = |_| (0..2 * axes).map(|_| random.usize(..3)).collect();
        let edges: Vec<Vec<usize>> = (0..count).map(labels).collect();
        let (tiles, rules) = (TileSet::from_edges(&edges)?, Rules::of_edges(&edges));
        assert_eq!((tiles.axis_count(), tiles.tile_count()), (axes, count));
        for (axis, a, b) in indices((axes + 1, count + 1, count + 1)) {
            let is_allowed = axis < axes && a.max(b) < count && rules.allowed[axis][a][b];
            assert_eq!(tiles.allows(axis, a, b), is_allowed);
        }
    }
    Ok(())
}

fn a_hundred_seeds_are_legal_varied_and_as_on_the_cpu(device: &Device) -> Result<()> {
    let rules = Rules::dominoes(2).repeated(40);
    let (grids, backtracks) = solve_all(device, &rules, &[40, 47], false, 100)?;
    assert!(backtracks > 100, "only {backtracks} backtracks");
    assert_eq!(grids.outer_iter().collect::<HashSet<_>>().len(), 100);

    let alone = Wfc::new(&rules.tile_set(), &[40, 47][..]).run(device, seeds(100)[77])?;
    assert_eq!(alone.grid().unwrap().to_host()?, grids.index_axis(Axis(0), 77));
    Ok(())
}

fn any_number_of_tiles(device: &Device) -> Result<()> {
    for count in [1, 2, 9, 31, 32, 33, 63, 64, 65, 127, 128, 129, 400, 1023, 1024] {
        let rules = Rules::pipes(2, &[0, 2]).repeated(count);
        let (grids, _) = solve_all(device, &rules, &[9, 11], false, 3)?;
        assert!(grids.iter().any(|&tile| usize::from(tile) >= count * 3 / 4));
    }
    for count in [33, 64, 65, 200, 1024] {
        solve_all(device, &Rules::dominoes(3).repeated(count), &[2, 4, 5], true, 2)?;
        solve_all(device, &Rules::random(2, count, 0.5, 3), &[6, 7], true, 2)?;
    }
    Ok(())
}

fn any_shape_wrapping_or_not(device: &Device) -> Result<()> {
    let side = prop_oneof![1..3_usize, 1..12_usize];
    let inputs = (prop::collection::vec(side, 1..=3), any::<bool>(), 20..90_usize, any::<bool>());
    property(inputs, |(shape, periodic, count, has_spare_axes)| {
        let axes = if has_spare_axes { 3 } else { shape.len() };
        solve_all(device, &Rules::pipes(axes, &[0, 2]).repeated(count), &shape, periodic, 2)
            .map(drop)
    })
}

fn tiny_grids_agree_with_brute_force(device: &Device) -> Result<()> {
    let shapes: [&[usize]; 9] =
        [&[1], &[2], &[5], &[1, 1], &[2, 1], &[2, 3], &[3, 3], &[2, 2, 2], &[1, 3, 2]];
    let (mut random, mut seen) = (fastrand::Rng::with_seed(2), HashSet::new());
    for seed in 0..1000 {
        let (shape, periodic) = (shapes[random.usize(..shapes.len())], random.bool());
        let rules = Rules::random(shape.len(), random.usize(2..9), 0.2 + 0.35 * random.f64(), seed);
        let cells: Vec<IxDyn> = indices(shape).into_iter().collect();
        let fix = |_| (random.usize(..cells.len()), random.usize(..rules.tiles()));
        let fixed: Vec<_> = (0..(seed % 4).saturating_sub(1)).map(fix).collect();
        let wfc = Wfc::new(&rules.tile_set(), shape);
        let wfc = fixed.iter().fold(wfc, |wfc, &(cell, tile)| wfc.fix(cells[cell].clone(), tile));

        let (_, reports) = solve(device, &rules, &wfc, periodic, &[seed])?;
        let exists = rules.has_solution(shape, periodic, &fixed);
        let want = if exists { Outcome::Solved } else { Outcome::Unsatisfiable };
        assert_eq!(reports[0].outcome(), want, "{rules:?} on {shape:?} with {fixed:?}");
        seen.insert((exists, reports[0].backtracks() > 0));
    }
    assert_eq!(seen.len(), 4, "each outcome is due with and without backtracking");
    Ok(())
}

fn a_long_search_proves_that_there_is_no_grid(device: &Device) -> Result<()> {
    // Dominoes cannot cover an odd number of cells, but propagation cannot count.
    for (rules, shape) in [(Rules::dominoes(2), [5, 5]), (Rules::dominoes(2).repeated(6), [3, 3])] {
        let wfc = Wfc::new(&rules.tile_set(), &shape[..]).budget(1 << 20);
        for report in solve(device, &rules, &wfc, true, &seeds(2))?.1 {
            assert_eq!(report.outcome(), Outcome::Unsatisfiable);
            assert!(report.backtracks() > 50, "{report:?} came before any restart");
        }
    }
    Ok(())
}

fn hard_sets_are_repaired_within_the_default_budget(device: &Device) -> Result<()> {
    let cases: [(Rules, &[usize], bool); 6] = [
        (Rules::dominoes(2), &[90, 70], false),
        (Rules::dominoes(2), &[36, 30], true),
        (Rules::dominoes(2).repeated(72), &[40, 50], false),
        (Rules::colours(2, 3), &[60, 60], false),
        (Rules::colours(2, 3), &[12, 150], true),
        (Rules::colours(3, 3), &[12, 14, 16], false),
    ];
    for (rules, shape, periodic) in cases {
        let (_, backtracks) = solve_all(device, &rules, shape, periodic, 4)?;
        assert!(backtracks > 0, "{shape:?} was not hard");
    }
    Ok(())
}

fn one_choice_can_decide_a_thousand_tiles(device: &Device) -> Result<()> {
    let edges: Vec<_> = indices((32, 32))
        .into_iter()
        .map(|(y, x)| vec![x, (x + 1) % 32, y, (y + 1) % 32])
        .collect();
    let (_, backtracks) = solve_all(device, &Rules::of_edges(&edges), &[32, 32], true, 2)?;
    assert_eq!(backtracks, 0);
    Ok(())
}

fn fixed_cells_outlast_repairs(device: &Device) -> Result<()> {
    let rules = Rules::dominoes(2);
    let fixed: Vec<_> =
        indices((5, 5)).into_iter().map(|(y, x)| ([9 * y + 2, 9 * x + 3], (x + y) % 4)).collect();
    let wfc = Wfc::new(&rules.tile_set(), &[70, 70][..]);
    let wfc = fixed.iter().fold(wfc, |wfc, (index, tile)| wfc.fix(&index[..], *tile));
    let (grids, reports) = solve(device, &rules, &wfc, false, &seeds(8))?;
    assert!(reports.iter().any(|report| report.backtracks() > 16));
    for grid in grids.outer_iter() {
        assert!(fixed.iter().all(|(index, tile)| usize::from(grid[*index]) == *tile));
    }

    let (_, reports) = solve(device, &rules, &wfc.fix(&[2, 3][..], 1), false, &seeds(2))?;
    assert!(reports.iter().all(|report| report.outcome() == Outcome::Unsatisfiable));
    Ok(())
}

fn faults_are_mended_inside_a_fixed_rim(device: &Device) -> Result<()> {
    let rules = Rules::colours(2, 3);
    // With all of the rim fixed a fault cannot leave, and with part of it there is one way out.
    for open_columns in [0, 1] {
        let is_fixed = |&(y, x): &_| (y % 39 == 0 || x % 39 == 0) && x < 40 - open_columns;
        let rim = indices((40, 40)).into_iter().filter(is_fixed);
        let wfc = Wfc::new(&rules.tile_set(), &[40, 40][..]);
        let wfc = rim.fold(wfc, |wfc, (y, x)| wfc.fix(&[y, x][..], (x + y) % 2));
        let (_, reports) = solve(device, &rules, &wfc, false, &seeds(6))?;
        assert!(reports.iter().all(Report::is_solved), "{reports:?}");
        assert!(reports.iter().any(|report| report.backtracks() > 16));
    }
    Ok(())
}

fn the_budget_only_decides_when_to_give_up(device: &Device) -> Result<()> {
    let (rules, seeds) = (Rules::dominoes(2), seeds(24));
    let wfc = Wfc::new(&rules.tile_set(), &[24, 24][..]);
    let (all_grids, needs) = solve(device, &rules, &wfc, false, &seeds)?;
    let mut outcomes = HashSet::new();
    for budget in [0, needs[0].backtracks().saturating_sub(1), needs[0].backtracks(), u64::MAX] {
        let (grids, reports) = solve(device, &rules, &wfc.clone().budget(budget), false, &seeds)?;
        for (seed, (report, need)) in reports.iter().zip(&needs).enumerate() {
            if need.backtracks() <= budget {
                assert_eq!(report, need);
                assert_eq!(grids.index_axis(Axis(0), seed), all_grids.index_axis(Axis(0), seed));
            } else {
                assert_eq!((report.outcome(), report.backtracks()), (Outcome::OutOfBudget, budget));
            }
            outcomes.insert(report.outcome());
        }
    }
    assert_eq!(outcomes.len(), 2);
    Ok(())
}

fn weights_set_the_shares(device: &Device) -> Result<()> {
    for count in [3, 64, 130] {
        let mut rules = Rules::new(2, count, |_, _, _| true);
        rules.weights.fill(1e-300);
        let shares = [(0, 0.7), (count / 2, 0.25), (count - 1, 0.05)];
        shares.iter().for_each(|&(tile, share)| rules.weights[tile] = share * 1e300);
        let (grids, _) = solve_all(device, &rules, &[50, 50], false, 8)?;
        for (tile, share) in shares {
            let found = grids.iter().filter(|&&it| usize::from(it) == tile).count();
            assert!(
                (found as f64 / grids.len() as f64 - share).abs() < 0.01,
                "{found} of tile {tile}"
            );
        }
    }

    // The lightest tiles still weigh something, so either can be drawn when no other fits.
    let mut rules = Rules::new(1, 3, |_, a, b| a > 0 && b > 0);
    rules.weights = vec![f64::MAX, f64::MIN_POSITIVE, 1.0];
    let (grids, _) = solve_all(device, &rules, &[64], false, 1)?;
    assert_eq!(grids.iter().copied().collect::<HashSet<_>>(), HashSet::from([1, 2]));
    Ok(())
}

fn all_candidates(solver: &Solver<IxDyn>, shape: &[usize]) -> Result<Vec<Vec<usize>>> {
    indices(shape).into_iter().map(|index| Ok(solver.candidates(index)?)).collect()
}

fn steps_go_from_fixed_point_to_fixed_point(_: &Device) -> Result<()> {
    for (count, shape, periodic) in [(28, [7, 6], false), (70, [2, 9], true)] {
        let mut rules = Rules::pipes(2, &[0, 2, 4]).repeated(count);
        // Powers of two are quantised exactly, so sums that are equal here are equal there.
        rules.weights = (0..count).map(|tile| f64::from(1 << (tile % 5))).collect();
        let wfc = Wfc::new(&rules.tile_set(), &shape[..]).periodic(periodic);
        let mut solver = wfc.fix(&[0, 1][..], 3).start(4)?;
        let mut sets = vec![Vec::from_iter(0..count); shape[0] * shape[1]];
        sets[1] = vec![3];
        sets = rules.fixed_point(&shape, periodic, sets);
        assert_eq!(all_candidates(&solver, &shape)?, sets);

        let weight =
            |set: &Vec<usize>| set.iter().map(|&tile| rules.weights[tile] as u32).sum::<u32>();
        while solver.step()?.is_none() {
            let after = all_candidates(&solver, &shape)?;
            let least = sets.iter().filter(|set| set.len() > 1).map(weight).min();
            let mut observable = (0..sets.len())
                .filter(|&cell| Some(weight(&sets[cell])) == least && after[cell].len() == 1);
            let is_explained = observable.any(|cell| {
                let mut observed = sets.clone();
                observed[cell].clone_from(&after[cell]);
                rules.fixed_point(&shape, periodic, observed) == after
            });
            assert!(is_explained, "no cell of least weight leads from {sets:?} to {after:?}");
            sets = after;

            for ((set, &count), &tile) in sets.iter().zip(&solver.counts()?).zip(&solver.grid()?) {
                assert_eq!(usize::from(count), set.len());
                assert_eq!(tile, if count == 1 { set[0] as u16 } else { NO_TILE });
            }
        }
        assert!(sets.iter().all(|set| set.len() == 1));
    }
    Ok(())
}

fn steps_end_as_a_run_does(device: &Device) -> Result<()> {
    let tiles = Rules::dominoes(2).tile_set();
    let (open, odd) = (Wfc::new(&tiles, (30, 30)), Wfc::new(&tiles, (3, 3)).periodic(true));
    let refuted = open.clone().fix((0, 0), 0).fix((0, 0), 1);
    for wfc in [open, odd.clone().budget(2), odd, refuted] {
        let (mut solver, solution) = (wfc.start(9)?, wfc.run(device, 9)?);
        while solver.step()?.is_none() {
            assert!(solver.counts()?.iter().all(|&count| count > 0));
        }
        assert_eq!(solver.step()?.as_ref(), Some(solution.report()));
        match solution.grid() {
            Some(grid) => assert_eq!(solver.grid()?, grid.to_host()?),
            None => assert!(solver.grid()?.iter().any(|&tile| tile == NO_TILE)),
        }
    }
    Ok(())
}

fn long_and_thin(device: &Device) -> Result<()> {
    // One choice decides every cell, which takes a GPU many launches.
    for shape in [[40_000, 1], [1, 40_000]] {
        solve_all(device, &Rules::colours(2, 2), &shape, false, 1)?;
    }
    solve_all(device, &Rules::colours(1, 3), &[33_000], true, 1).map(drop)
}

fn more_seeds_than_run_at_once(device: &Device) -> Result<()> {
    solve_all(device, &Rules::colours(2, 3), &[2, 3], false, 20_001).map(drop)
}

fn outputs_may_be_any_view(device: &Device) -> Result<()> {
    let tiles = Rules::colours(2, 4).tile_set();
    let (map, rows) = (Wfc::new(&tiles, (5, 7)), Wfc::new(&tiles, 7));
    let want_map = map.run(device, 1)?.into_grid().unwrap().to_host()?;
    let want_rows = rows.run_many(device, &seeds(5))?.into_grids().to_host()?;
    use Placement::*;
    for placement in [Plain, RowsIn(1), Cropped(3), Transposed, Flipped, Stepped] {
        let mut out = Placed::output(device, (5, 7), placement)?;
        assert!(map.run_into(1, &mut out.view_mut())?.is_solved());
        assert_eq!(out.read()?, want_map);
        assert_eq!(rows.run_many_into(&seeds(5), &mut out.view_mut())?.len(), 5);
        assert_eq!(out.read()?, want_rows);
    }
    Ok(())
}

fn empty_grids_and_no_seeds(device: &Device) -> Result<()> {
    let tiles = Rules::new(2, 2, |_, _, _| false).tile_set();
    for shape in [&[0][..], &[0, 5], &[5, 0], &[1 << 40, 0]] {
        let wfc = Wfc::new(&tiles, shape).periodic(true);
        assert_eq!(wfc.run(device, 0)?.grid().unwrap().shape(), shape);
        assert!(wfc.start(0)?.step()?.unwrap().is_solved());
    }
    let none = Wfc::new(&Rules::colours(2, 3).tile_set(), (4, 5)).run_many(device, &[])?;
    assert_eq!((none.grids().dim(), none.reports().len()), ((0, 4, 5), 0));
    Ok(())
}

fn memory_is_in_proportion_and_none_is_new_once_warm(device: &Device) -> Result<()> {
    let rules = Rules::dominoes(2).repeated(40);
    let (wfc, seeds) = (Wfc::new(&rules.tile_set(), (40, 40)), seeds(6));
    let mut grids = device.zeros((6, 40, 40))?;
    let reports = wfc.run_many_into(&seeds, &mut grids)?;
    let (warm, want) = (device.memory_stats(), grids.to_host()?);
    assert_eq!(wfc.run_many_into(&seeds, &mut grids)?, reports);
    assert_eq!(device.memory_stats().allocations(), warm.allocations());

    // There is room for one solve at a time, with 16 bytes for each tile of each cell.
    device.trim();
    device.set_memory_limit(Some(16 * 40 * 40 * 40 + warm.in_use()));
    grids.fill(0)?;
    assert_eq!(wfc.run_many_into(&seeds, &mut grids)?, reports);
    assert_eq!(grids.to_host()?, want);
    Ok(())
}

fn bad_tile_sets_are_errors(_: &Device) -> Result<()> {
    let refused = |outcome, words: &[&str]| {
        assert_error::<TileSet>(outcome, ErrorKind::InvalidArgument, words)
    };
    refused(TileSet::from_edges(&[[0; 4]; 0]), &["tile set", "0 tiles", "1024"]);
    refused(TileSet::from_edges(&[[0; 4]; 1025]), &["1025 tiles"]);
    refused(TileSet::from_edges(&[[0; 3]]), &["tile 0", "3 edge labels", "2, 4 or 6"]);
    refused(TileSet::from_edges(&[vec![0; 4], vec![0; 6]]), &["tile 1", "6 edge labels", "has 4"]);
    refused(TileSet::from_pairs(usize::MAX, &[[(0, 0)]]), &[&usize::MAX.to_string()]);
    refused(TileSet::from_pairs(2, &[[(0, 0)]; 0]), &["0 lists"]);
    refused(TileSet::from_pairs(2, &[[(0, 0)]; 4]), &["4 lists"]);
    refused(TileSet::from_pairs(2, &[[(0, 0)], [(1, 2)]]), &["(1, 2) along y", "0..2"]);

    let tiles = Rules::colours(2, 2).tile_set();
    refused(tiles.clone().with_weights(&[1.0]), &["1 weights", "2 tiles"]);
    for weight in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        refused(
            tiles.clone().with_weights(&[1.0, weight]),
            &["tile 1", &format!("weight {weight}")],
        );
    }
    Ok(())
}

fn bad_grids_are_errors(device: &Device) -> Result<()> {
    use ErrorKind::{InvalidArgument, OutOfMemory, ShapeMismatch};
    let tiles = Rules::colours(2, 3).tile_set();
    let grid = |shape: &[usize]| Wfc::new(&tiles, shape);
    let refusals: [(_, _, &[&str]); 8] = [
        (grid(&[]), ShapeMismatch, &["wfc", "0 axes"]),
        (grid(&[2, 2, 2]), ShapeMismatch, &["[2, 2, 2]", "rules for 2"]),
        (grid(&[4, 5]).fix(&[4, 0][..], 0), InvalidArgument, &["[4, 0]", "[4, 5]"]),
        (grid(&[4, 5]).fix(&[1][..], 0), InvalidArgument, &["[1]", "[4, 5]"]),
        (grid(&[4, 5]).fix(&[1, 2][..], 3), InvalidArgument, &["[1, 2]", "tile 3", "0..3"]),
        (grid(&[usize::MAX, 2]), OutOfMemory, &["bytes"]),
        (grid(&[1 << 20, 1 << 19]), OutOfMemory, &["549755813888 cells"]),
        (grid(&[46_341, 46_341]), OutOfMemory, &["2147488281 cells", "limit"]),
    ];
    for (wfc, kind, words) in refusals {
        assert_error(wfc.run(device, 0), kind, words);
        assert_error(wfc.run_many(device, &[0]), kind, words);
        assert_error(wfc.start(0), kind, words);
    }
    assert_error(grid(&[4, 5]).start(0)?.candidates(&[0, 5][..]), InvalidArgument, &["[0, 5]"]);

    let mut out = device.full(&[5, 4][..], 7)?;
    assert_error(grid(&[4, 5]).run_into(0, &mut out), ShapeMismatch, &["[5, 4]", "[4, 5]"]);
    assert_error(grid(&[4]).run_many_into(&[0, 1], &mut out), ShapeMismatch, &["[5, 4]", "[2, 4]"]);
    assert_eq!(out.to_vec()?, [7; 20]);
    Ok(())
}
