//! `warpline wfc`: maps from a tile set, by wave function collapse.

mod artwork;

use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};
use clap::{Args, value_parser};
use warpline::Real;
use warpline::ndarray::{ArrayView2, IxDyn};
use warpline::wfc::{self, TileSet, Wfc};

use self::artwork::Artwork;
use super::single::{self, Job, Outcome};
use crate::console::Console;
use crate::formats::tiles::TileFile;
use crate::formats::{Format, Native, npy};
use crate::options::{Options, WrongUsage, parse_seed, parse_side};
use crate::outputs::ImageName;
use crate::timings::Phase;

/// Each map has a seed, a report and perhaps a file name on the host until all are done.
const MOST_MAPS: i64 = 1_000_000;

#[derive(Args)]
pub struct Arguments {
    /// JSON with edge labels, or the XML of mxgmn's WaveFunctionCollapse
    #[arg(value_name = "TILESET")]
    input: PathBuf,

    /// Where to write the map: tile numbers in a .npy, or a picture made of the tiles' images
    #[arg(short, value_name = "FILE", value_parser = ImageName::parser())]
    output: ImageName,

    /// The size in tiles
    #[arg(long, value_name = "WIDTHxHEIGHT[xDEPTH]")]
    size: Grid,

    /// Which map: any 64-bit integer, which gives the same one on every device
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = parse_seed)]
    #[arg(allow_negative_numbers = true)]
    seed: u64,

    /// Use only the tiles of this subset of an XML tile set, which keep their numbers
    #[arg(long, value_name = "NAME")]
    subset: Option<String>,

    /// Make opposite edges fit each other, so that copies of the map join up
    #[arg(long)]
    periodic: bool,

    /// Make up to 1000000 maps from consecutive seeds, in parallel: along a leading axis in a .npy,
    /// or as FILE-0.png onwards
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_MAPS))]
    #[arg(allow_negative_numbers = true)]
    count: Option<u32>,

    /// How often one map may backtrack [default: 10000, plus 4 for each cell]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    budget: Option<u64>,
}

/// The sides from the slowest axis to the fastest, which is the reverse of how they are typed.
#[derive(Clone)]
struct Grid(Vec<usize>);

impl FromStr for Grid {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let sides: Option<Vec<_>> = text.rsplit(['x', 'X']).map(parse_side).collect();
        sides
            .filter(|sides| matches!(sides.len(), 2 | 3))
            .map(Self)
            .ok_or("expected WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH, each at least 1, such as 32x24")
    }
}

pub fn run(arguments: &Arguments, options: &Options, console: &Console) -> Result<ExitCode> {
    let Arguments { input, output, size: Grid(sides), count, subset, .. } = arguments;
    if output.format != Format::Npy && sides.len() == 3 {
        let cure = "a map with a depth is no picture; write a .npy";
        return Err(WrongUsage(format!("{}: {cure}", output.path.display())).into());
    }
    let shape: Vec<_> = count.map(|maps| maps as usize).iter().chain(sides).copied().collect();
    single::run_about(&output.path, &arguments.output_paths(), options, console, |job| {
        let (source, note) = (job.open(input)?, job.notes.about(input));
        let TileFile { set, tiles } = job.step(input, Phase::Read, || {
            TileFile::parse(&source, input, subset.as_deref(), &note)
        })?;
        if output.format == Format::Npy {
            let mut grids = arguments.solve(job, &set)?;
            grids.iter_mut().for_each(|tile| *tile = tiles[usize::from(*tile)].number);
            job.stage(|out| npy::write(out, &shape, &grids))?;
        } else {
            let notes = job.notes;
            match job.step(input, Phase::Read, || Artwork::read(&tiles, notes))? {
                artwork if artwork.is_deep => {
                    arguments.solve_and_draw::<u16>(job, &set, artwork)?
                }
                artwork => arguments.solve_and_draw::<u8>(job, &set, artwork)?,
            }
        }
        let size = sides.iter().rev().map(usize::to_string).collect::<Vec<_>>().join("x");
        let summary = match count {
            None | Some(1) => format!("a map of {size}"),
            Some(maps) => format!("{maps} maps of {size}"),
        };
        Ok(Outcome::new(summary, vec![("shape", shape[..].into())]))
    })
}

impl Arguments {
    fn output_paths(&self) -> Vec<PathBuf> {
        let path = &self.output.path;
        let numbered = |number| {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{number}."));
            name.push(path.extension().unwrap_or_default());
            path.with_file_name(name)
        };
        match (self.output.format, self.count) {
            (Format::Picture(_), Some(maps)) => (0..maps).map(numbered).collect(),
            _ => vec![path.clone()],
        }
    }

    /// The tile numbers of one map after another.
    fn solve(&self, job: &mut Job<'_>, set: &TileSet) -> Result<Vec<u16>> {
        let (device, Grid(sides)) = (job.device, &self.size);
        let steps = 0..self.count.unwrap_or(1);
        let seeds: Vec<_> = steps.map(|step| self.seed.wrapping_add(step.into())).collect();
        let mut solver = Wfc::new(set, IxDyn(sides)).periodic(self.periodic);
        if let Some(budget) = self.budget {
            solver = solver.budget(budget);
        }
        let solutions = job.step(&self.input, Phase::Run, || {
            ensure!(sides.len() <= set.axis_count(), "the tiles have no rules for a depth");
            let solutions = solver.run_many(device, &seeds)?;
            ensure_solved(solutions.reports(), &seeds)?;
            Ok(solutions)
        })?;
        job.step(&self.output.path, Phase::Download, move || Ok(solutions.grids().to_vec()?))
    }

    fn solve_and_draw<T: Real + Native>(
        &self,
        job: &mut Job<'_>,
        set: &TileSet,
        artwork: Artwork,
    ) -> Result<()> {
        let size @ (rows, columns) = (self.size.0[0], self.size.0[1]);
        let atlas = job.step(&self.input, Phase::Read, || artwork.into_atlas::<T>())?;
        let plan = self.output.plan_picture(atlas.sides_for(size), T::SCALAR)?;
        for grid in self.solve(job, set)?.chunks_exact(rows * columns) {
            let grid = ArrayView2::from_shape(size, grid)?;
            job.stage_picture(&plan, || atlas.draw(grid))?;
        }
        Ok(())
    }
}

fn ensure_solved(reports: &[wfc::Report], seeds: &[u64]) -> Result<()> {
    let is_impossible = reports.iter().any(|it| it.outcome() == wfc::Outcome::Unsatisfiable);
    ensure!(!is_impossible, "no map of this size obeys the rules, with any seed");
    let mut unsolved = reports.iter().zip(seeds).filter(|(report, _)| !report.is_solved());
    let Some((report, seed)) = unsolved.next() else { return Ok(()) };
    let others = match unsolved.count() {
        0 => String::new(),
        others => format!(" and {others} more"),
    };
    let spent = report.backtracks();
    bail!(
        "seed {seed}{others} found no map in {spent} backtracks; try another --seed or a larger --budget"
    )
}
