//! Wave function collapse: fills a grid with tiles so that every two neighbours fit.
//!
//! A [`TileSet`] holds the rules and the weights. A [`Wfc`] adds the grid, and solves it for one
//! seed or for many. A [`Solver`] goes through one solve step by step.
//!
//! ```
//! use warpline::Device;
//! use warpline::wfc::{TileSet, Wfc};
//!
//! // A blank, two straight pipes and four bends, by their -x, +x, -y and +y edges.
//! let pipes = TileSet::from_edges(&[b"    ", b"--  ", b"  --", b"- - ", b"-  -", b" -- ", b" - -"])?;
//! let solution = Wfc::new(&pipes, (20, 30)).run(&Device::cpu(), 7)?;
//! let grid = solution.grid().expect("pipes can be laid").to_host()?;
//! assert!(pipes.allows(0, grid[[0, 0]].into(), grid[[0, 1]].into()));
//! # Ok::<(), warpline::Error>(())
//! ```
//!
//! A seed gives the same grid on every device. Another release may give another grid, report or
//! default budget, so store the grids that you need to keep.
//!
//! One solve is a chain of small steps, which the CPU runs faster than any GPU; a GPU wins when it
//! has many hundreds of seeds to solve at once.

mod cpu;
mod cuda;
mod lattice;
mod neighbours;
mod problem;
mod ranking;
mod report;
mod search;
mod solutions;
mod solver;
mod tables;
mod tiles;
mod wave;

use ndarray::{Dimension, IntoDimension};

use self::lattice::Lattice;
use self::problem::Problem;
pub use self::report::{NO_TILE, Outcome, Report};
pub use self::solutions::{Solution, Solutions};
pub use self::solver::Solver;
pub use self::tiles::TileSet;
use crate::device::Backend;
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, Scratch};
use crate::{Device, DeviceArray, StorageMut};

/// The parts of the default budget.
const BASE_BUDGET: u64 = 10_000;
const BUDGET_PER_CELL: u64 = 4;

/// Cells are numbered in 32 bits, with room to spare for sums of two coordinates.
const MAX_CELLS: usize = 1 << 30;

/// A grid of 1 to 3 axes, to fill from a [`TileSet`].
///
/// The solver first rules out every tile that cannot fit. Then it takes the undecided cell whose
/// remaining tiles weigh least, with ties broken by the seed, draws one of them by weight, rules
/// out what no longer fits, and so on.
///
/// When a cell is left with no tile, it backtracks. Early in a solve it takes back its last choice,
/// which is how it proves that a grid has no solution. Later it reopens the cells around that
/// choice, and a wider patch if the trouble stays, up to the whole grid.
///
/// ```
/// use warpline::Device;
/// use warpline::wfc::{Outcome, TileSet, Wfc};
///
/// let (device, unlike) = (Device::best(), [(0, 1), (1, 0)]);
/// let chequers = TileSet::from_pairs(2, &[unlike, unlike])?;
/// let board = Wfc::new(&chequers, (2, 3)).fix((0, 0), 1).run(&device, 0)?;
/// assert_eq!(board.grid().unwrap().to_vec()?, [1, 0, 1, 0, 1, 0]);
///
/// let torus = Wfc::new(&chequers, (3, 3)).periodic(true).run(&device, 0)?;
/// assert_eq!(torus.report().outcome(), Outcome::Unsatisfiable);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Wfc<D> {
    tiles: TileSet,
    shape: D,
    is_periodic: bool,
    fixed: Vec<(D, usize)>,
    budget: Option<u64>,
}

impl<D: Dimension> Wfc<D> {
    /// A grid of W, H×W or D×H×W cells. Rules for axes that it lacks are ignored.
    pub fn new(tiles: &TileSet, shape: impl IntoDimension<Dim = D>) -> Self {
        let (tiles, shape) = (tiles.clone(), shape.into_dimension());
        Self { tiles, shape, is_periodic: false, fixed: Vec::new(), budget: None }
    }

    /// Whether every axis wraps around, so that copies of the grid fit side by side. By default
    /// none does, and any tile may lie at a border.
    pub fn periodic(mut self, is_periodic: bool) -> Self {
        self.is_periodic = is_periodic;
        self
    }

    /// Puts a tile in the cell at `index` beforehand. Two tiles in one cell are unsatisfiable.
    pub fn fix(mut self, index: impl IntoDimension<Dim = D>, tile: usize) -> Self {
        self.fixed.push((index.into_dimension(), tile));
        self
    }

    /// How often one solve may backtrack. The default is 10,000, and 4 more for each cell.
    ///
    /// The budget only decides when to give up: a larger one never changes a grid that was found.
    pub fn budget(mut self, backtracks: u64) -> Self {
        self.budget = Some(backtracks);
        self
    }

    /// Solves it for one seed, and waits for the outcome.
    ///
    /// # Errors
    /// If the shape has no axis, more axes than the tile set or over 2³⁰ cells, a fixed cell or its
    /// tile does not exist, or memory is short. On a GPU, cells × (tiles + 1) must be below 2³¹. To
    /// find no grid is an [`Outcome`], not an error.
    pub fn run(&self, device: &Device, seed: u64) -> Result<Solution<D>> {
        during("wfc", || {
            let (problem, mut grid) = (self.problem()?, device.unwritten(self.shape.clone())?);
            let report = dispatch(&problem, &[seed], &mut grid)?.remove(0);
            Ok(Solution::new(grid, report))
        })
    }

    /// [`run`](Self::run), into an array or view of yours, on its device. Once warm it allocates no
    /// device memory. Unless it is solved, the whole grid becomes [`NO_TILE`].
    ///
    /// ```
    /// use warpline::wfc::{TileSet, Wfc};
    /// use warpline::{Device, ndarray::s};
    ///
    /// let cycle = TileSet::from_edges(&[[0, 1], [1, 2], [2, 0]])?;
    /// let mut rows = Device::best().zeros((2, 4))?;
    /// let report = Wfc::new(&cycle, 4).fix(0, 2).run_into(0, &mut rows.slice_mut(s![1, ..])?)?;
    /// assert!(report.is_solved());
    /// assert_eq!(rows.to_vec()?, [0, 0, 0, 0, 2, 0, 1, 2]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `run`, or if the grid has the wrong shape, and is then not written.
    pub fn run_into(
        &self,
        seed: u64,
        grid: &mut DeviceArray<u16, D, impl StorageMut>,
    ) -> Result<Report> {
        during("wfc", || {
            grid.layout().expect_shape("the grid", self.shape.slice())?;
            Ok(dispatch(&self.problem()?, &[seed], grid)?.remove(0))
        })
    }

    /// Solves it for each seed, in parallel, and waits for the outcomes. Each is what
    /// [`run`](Self::run) gives for that seed.
    ///
    /// ```
    /// use warpline::Device;
    /// use warpline::wfc::{TileSet, Wfc};
    ///
    /// let tiles = TileSet::from_edges(&[[0, 0, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0]])?;
    /// let seeds: Vec<u64> = (0..100).collect();
    /// let maps = Wfc::new(&tiles, (8, 16)).run_many(&Device::best(), &seeds)?;
    /// assert!(maps.reports().iter().all(|report| report.is_solved()));
    /// assert_eq!(maps.grids().dim(), (100, 8, 16));
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `run`.
    pub fn run_many(&self, device: &Device, seeds: &[u64]) -> Result<Solutions<D::Larger>> {
        during("wfc", || {
            let (problem, mut grids) =
                (self.problem()?, device.unwritten(self.stacked_shape(seeds))?);
            let reports = dispatch(&problem, seeds, &mut grids)?;
            Ok(Solutions::new(grids, reports))
        })
    }

    /// [`run_many`](Self::run_many), into an array or view of yours with a leading axis for the
    /// seeds. Once warm it allocates no device memory.
    ///
    /// # Errors
    /// As for [`run_into`](Self::run_into).
    pub fn run_many_into(
        &self,
        seeds: &[u64],
        grids: &mut DeviceArray<u16, D::Larger, impl StorageMut>,
    ) -> Result<Vec<Report>> {
        during("wfc", || {
            grids.layout().expect_shape("the array of grids", self.stacked_shape(seeds).slice())?;
            dispatch(&self.problem()?, seeds, grids)
        })
    }

    /// Begins a solve on the CPU that you step through. It ends as [`run`](Self::run) does.
    ///
    /// # Errors
    /// As for `run`.
    pub fn start(&self, seed: u64) -> Result<Solver<D>> {
        during("wfc", || Solver::new(self.problem()?, self.shape.clone(), seed))
    }

    fn stacked_shape(&self, seeds: &[u64]) -> D::Larger {
        crate::layout::dimension(&[&[seeds.len()], self.shape.slice()].concat())
    }

    fn problem(&self) -> Result<Problem> {
        let (shape, axes) = (self.shape.slice(), self.tiles.axis_count());
        ensure!(
            (1..=axes).contains(&shape.len()),
            ShapeMismatch,
            "the shape {shape:?} has {} axes, but the tile set has rules for {axes}; \
             give at least one axis, and no more than that",
            shape.len()
        );
        let cells = Layout::new::<u16>(shape)?.len();
        ensure!(
            cells <= MAX_CELLS,
            OutOfMemory,
            "the shape {shape:?} has {cells} cells, over the limit of {MAX_CELLS}; solve it in parts"
        );
        let count = self.tiles.tile_count();
        let fixed = self.fixed.iter().map(|(index, tile)| {
            ensure!(
                *tile < count,
                InvalidArgument,
                "the cell {:?} is fixed to the unknown tile {tile}; the tiles are 0..{count}",
                index.slice()
            );
            Ok((cell_at(index.slice(), shape)?, *tile))
        });
        let fixed = fixed.collect::<Result<Vec<_>>>()?;
        let budget = self.budget.unwrap_or(BASE_BUDGET + BUDGET_PER_CELL * cells as u64);
        let lattice = Lattice::new(shape, self.is_periodic);
        Problem::new(self.tiles.tables.clone(), lattice, &fixed, budget)
    }
}

/// `grids` has the problem's shape, once for each seed.
fn dispatch(
    problem: &Problem,
    seeds: &[u64],
    grids: &mut DeviceArray<u16, impl Dimension, impl StorageMut>,
) -> Result<Vec<Report>> {
    if problem.is_refuted || grids.is_empty() {
        grids.fill(NO_TILE)?;
        let outcome = if problem.is_refuted { Outcome::Unsatisfiable } else { Outcome::Solved };
        return Report::repeated(outcome, seeds.len());
    }
    let (device, layout) = grids.erased();
    let packed = Scratch::for_output(device, layout, layout.is_contiguous())?;
    // SAFETY: the array is borrowed exclusively, and `packed` is it or a new one of its shape.
    unsafe {
        let reports = match device.backend() {
            Backend::Cpu(_) => cpu::run(problem, seeds, packed.layout.start)?,
            Backend::Cuda(stream) => {
                cuda::run(device, stream, problem, seeds, packed.layout.start)?
            }
        };
        packed.deliver(device, layout)?;
        Ok(reports)
    }
}

/// The row-major number of a cell.
fn cell_at(index: &[usize], shape: &[usize]) -> Result<usize> {
    let pairs = index.iter().zip(shape);
    ensure!(
        index.len() == shape.len() && pairs.clone().all(|(at, length)| at < length),
        InvalidArgument,
        "the cell {index:?} is not in the grid, whose shape is {shape:?}"
    );
    Ok(pairs.fold(0, |cell, (at, length)| cell * length + at))
}
