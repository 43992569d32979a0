//! Each crate, set up with the same tiles on a square grid that does not wrap.

use std::collections::HashMap;
use std::num::NonZeroU32;

use direction::{CardinalDirection, CardinalDirectionTable};
use ghx_proc_gen::generator::builder::GeneratorBuilder;
use ghx_proc_gen::generator::model::ModelCollection;
use ghx_proc_gen::generator::rules::RulesBuilder;
use ghx_proc_gen::generator::socket::{SocketCollection, SocketsCartesian2D};
use ghx_proc_gen::generator::{Generator, RngMode};
use ghx_proc_gen::ghx_grid::cartesian::coordinates::Cartesian2D;
use ghx_proc_gen::ghx_grid::cartesian::grid::CartesianGrid;
use rand::SeedableRng;
use rand::rngs::SmallRng;
use wfc::wrap::WrapNone;
use wfc::{Context, GlobalStats, PatternDescription, PatternTable, RunBorrow, Size, Wave};

use crate::tiles::Tile;

pub trait Solver: Send {
    const NAME: &str;

    fn new(tiles: &[Tile], side: usize, seed: u64) -> Self;

    /// Solves a new map, and says how many tries that took.
    fn solve(&mut self) -> usize;

    /// The last map's tile numbers, row by row.
    fn grid(&self) -> Vec<Option<usize>>;
}

/// The crate `wfc`. With unequal weights it can report success while a few cells are undecided,
/// and has no way to go on from there. Such a map counts as solved, in its favour.
pub struct Gridbugs {
    rules: GlobalStats,
    context: Context,
    wave: Wave,
    random: SmallRng,
}

impl Solver for Gridbugs {
    const NAME: &str = "wfc";

    fn new(tiles: &[Tile], side: usize, seed: u64) -> Self {
        let describe = |tile: &Tile| {
            let mut allowed = CardinalDirectionTable::<Vec<_>>::default();
            for (number, other) in (0..).zip(tiles) {
                let fits = [
                    (CardinalDirection::West, other.fits(0, tile)),
                    (CardinalDirection::East, tile.fits(0, other)),
                    (CardinalDirection::North, other.fits(1, tile)),
                    (CardinalDirection::South, tile.fits(1, other)),
                ];
                for (direction, fits) in fits {
                    allowed[direction].extend(fits.then_some(number));
                }
            }
            PatternDescription::new(NonZeroU32::new(tile.weight), allowed)
        };
        Self {
            rules: GlobalStats::new(PatternTable::from_vec(tiles.iter().map(describe).collect())),
            context: Context::new(),
            wave: Wave::new(Size::new(side as u32, side as u32)),
            random: SmallRng::seed_from_u64(seed),
        }
    }

    fn solve(&mut self) -> usize {
        let Self { rules, context, wave, random } = self;
        let mut run = RunBorrow::new_wrap(context, wave, rules, WrapNone, random);
        1 + (0..).take_while(|_| run.collapse(random).is_err()).count()
    }

    fn grid(&self) -> Vec<Option<usize>> {
        let cells = self.wave.grid().iter();
        cells.map(|cell| cell.chosen_pattern_id().ok().map(|tile| tile as usize)).collect()
    }
}

/// The crate `ghx_proc_gen`, with its default heuristics.
pub struct Ghx(Generator<Cartesian2D, CartesianGrid<Cartesian2D>>);

impl Solver for Ghx {
    const NAME: &str = "ghx_proc_gen";

    fn new(tiles: &[Tile], side: usize, seed: u64) -> Self {
        let (mut sockets, mut models) = (SocketCollection::new(), ModelCollection::new());
        let mut by_label = HashMap::new();
        for tile in tiles {
            let [x_neg, x_pos, y_neg, y_pos] = tile.edges.map(|label| {
                *by_label.entry(label).or_insert_with(|| {
                    let socket = sockets.create();
                    sockets.add_connection(socket, [socket]);
                    socket
                })
            });
            let model = models.create(SocketsCartesian2D::Simple { x_pos, x_neg, y_pos, y_neg });
            model.with_weight(tile.weight as f32);
        }
        let rules = RulesBuilder::new_cartesian_2d(models, sockets).build().expect("it has tiles");
        let generator = GeneratorBuilder::new()
            .with_rules(rules)
            .with_grid(CartesianGrid::new_cartesian_2d(side as u32, side as u32, false, false))
            .with_rng(RngMode::Seeded(seed))
            .with_max_retry_count(u32::MAX - 1);
        Self(generator.build().expect("no cell is fixed"))
    }

    fn solve(&mut self) -> usize {
        self.0.generate().expect("it tries until it succeeds").try_count as usize
    }

    fn grid(&self) -> Vec<Option<usize>> {
        let grid = self.0.to_grid_data().expect("it is solved");
        grid.iter().map(|instance| Some(instance.model_index)).collect()
    }
}
