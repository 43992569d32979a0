//! The gradients of one image, with a band of its rows on each rank's own device.
//!
//! ```sh
//! mpiexec -n 4 warpline-mpi IMAGE HEIGHT WIDTH DX DY
//! ```
//!
//! IMAGE holds rows of `u8` with no header, and DX and DY get rows of `i16`. Every rank must see them.

use std::fs::{File, OpenOptions};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::{env, panic};

use anyhow::{Context, Result, anyhow, bail, ensure};
use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use warpline::{Device, Gradient, bytemuck};

/// A row of Dy depends on the image's row two above it, and Dy has that many more rows.
const HALO: usize = 2;

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let world = universe.world();
    let outcome = panic::catch_unwind(|| run(&SimpleCommunicator::world()));
    if let Err(error) = outcome.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
        eprintln!("rank {}: {error:#}", world.rank());
        // A rank that merely returned would leave the others waiting for its messages.
        world.abort(1);
    }
}

fn run(world: &SimpleCommunicator) -> Result<()> {
    let [image, height, width, dx, dy] = &Vec::from_iter(env::args().skip(1))[..] else {
        bail!("usage: warpline-mpi IMAGE HEIGHT WIDTH DX DY");
    };
    let height = height.parse::<u32>().context("HEIGHT")? as usize;
    let width = width.parse::<u32>().context("WIDTH")? as usize;
    let (rank, ranks) = (world.rank() as usize, world.size() as usize);
    ensure!(height >= HALO * ranks, "{ranks} ranks need at least {} rows", HALO * ranks);
    let rows = height * rank / ranks..height * (rank + 1) / ranks;

    let device = device_of(world)?;
    let band = with_halo(world, read_rows(image.as_ref(), &rows, width)?, width);
    let band = device.upload_slice(&band)?.into_shape((HALO + rows.len(), width))?;
    // Only the last band's lower edge is the image's.
    let end = HALO + rows.len() + if rank + 1 == ranks { HALO } else { 0 };
    let edges = Gradient::new().rows(HALO..end).run(&band)?;

    // Negating the least values lets one maximum reduce all four.
    let ((dx_least, dx_greatest), (dy_least, dy_greatest)) = (edges.dx_range()?, edges.dy_range()?);
    let (own, mut all) = ([-dx_least, dx_greatest, -dy_least, dy_greatest], [0_i16; 4]);
    world.all_reduce_into(&own[..], &mut all[..], SystemOperation::max());

    if rank == 0 {
        for path in [dx, dy] {
            File::create_new(path).with_context(|| format!("cannot create {path}"))?;
        }
    }
    world.barrier();
    write_at(dx.as_ref(), rows.start * (width + HALO), &edges.dx().to_vec()?)?;
    write_at(dy.as_ref(), rows.start * width, &edges.dy().to_vec()?)?;
    world.barrier();
    if rank == 0 {
        println!("dx {} {}\ndy {} {}", -all[0], all[1], -all[2], all[3]);
    }
    Ok(())
}

/// The ranks of one machine take its cards in turn, or else its CPU.
fn device_of(world: &SimpleCommunicator) -> Result<Device> {
    let local_rank = world.split_shared(0).rank() as usize;
    let cards = Vec::from_iter(Device::list().iter().filter_map(|info| info.ordinal()));
    let device = match cards.len() {
        0 => Device::cpu(),
        count => Device::cuda(cards[local_rank % count])?,
    };
    println!("rank {} uses {device}", world.rank());
    Ok(device)
}

/// Puts the last rows of the band above before this one's. Above the first band are zeros.
fn with_halo(world: &SimpleCommunicator, own: Vec<u8>, width: usize) -> Vec<u8> {
    let (rank, mut band) = (world.rank(), vec![0; HALO * width]);
    mpi::request::scope(|scope| {
        let last_rows = &own[own.len() - HALO * width..];
        let below = (rank + 1 < world.size()).then(|| world.process_at_rank(rank + 1));
        let sending = below.map(|below| below.immediate_send(scope, last_rows));
        if rank > 0 {
            world.process_at_rank(rank - 1).receive_into(&mut band[..]);
        }
        sending.map(|request| request.wait());
    });
    band.extend(own);
    band
}

fn read_rows(path: &Path, rows: &Range<usize>, width: usize) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        ensure!(file.metadata()?.len() >= (rows.end * width) as u64, "the file is too short");
        let mut pixels = vec![0; rows.len() * width];
        file.read_exact_at(&mut pixels, (rows.start * width) as u64)?;
        Ok(pixels)
    };
    read().with_context(|| format!("cannot read rows {rows:?} of {}", path.display()))
}

fn write_at(path: &Path, first: usize, values: &[i16]) -> Result<()> {
    let (bytes, offset) = (bytemuck::cast_slice(values), (first * size_of::<i16>()) as u64);
    let file = OpenOptions::new().write(true).open(path);
    file.and_then(|file| file.write_all_at(bytes, offset))
        .with_context(|| format!("cannot write {}", path.display()))
}
