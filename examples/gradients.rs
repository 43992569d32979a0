//! Dx, Dy and their ranges for a random image, with the time of each phase.
//!
//! `cargo run --release --example gradients -- [ROWS [COLUMNS]]`

mod support;

use anyhow::{Result, ensure};
use support::{argument, choose_device, timed};
use warpline::{Device, Gradient};

fn main() -> Result<()> {
    let rows = argument(1, "ROWS", 4096)?;
    let columns = argument(2, "COLUMNS", rows)?;
    let device = choose_device();

    // Unlike ndarray's own constructors, this reports a size that is too large as an error.
    let mut photo = Device::cpu().zeros::<u8, _>((rows, columns))?.to_host()?;
    let mut random = fastrand::Rng::with_seed(1);
    photo.map_inplace(|pixel| *pixel = random.u8(..));

    let (image, upload) = timed(&device, || device.upload(&photo))?;
    // The first call also loads the kernels and allocates the outputs.
    let (edges, first_run) = timed(&device, || Gradient::new().run(&image))?;
    let (mut dx, mut dy) = edges.into_arrays();
    let (ranges, run) = timed(&device, || Gradient::new().run_into(&image, &mut dx, &mut dy))?;
    let ((dx_range, dy_range), read) = timed(&device, || Ok((ranges.dx()?, ranges.dy()?)))?;
    let ((dx, dy), download) = timed(&device, || Ok((dx.to_host()?, dy.to_host()?)))?;

    for (name, values, (least, greatest)) in [("Dx", dx, dx_range), ("Dy", dy, dy_range)] {
        println!("{name} {:?}: {least} to {greatest}", values.shape());
        ensure!(values.iter().min() == Some(&least) && values.iter().max() == Some(&greatest));
    }
    let phases = ["upload", "first run", "run", "read ranges", "download"];
    for (phase, time) in phases.iter().zip([upload, first_run, run, read, download]) {
        println!("{phase:12}{time:>12.3?}");
    }
    Ok(())
}
