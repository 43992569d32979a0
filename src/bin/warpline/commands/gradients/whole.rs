//! Gradients of an image in one piece.

use anyhow::Result;
use warpline::{Device, Gradient};

use super::image::{Image, Level};
use super::output::Output;
use super::{Batch, Outcome, Range};
use crate::options::Size;
use crate::timings::{Phase, Stopwatch};

/// Whether all the job's arrays together leave a quarter free, of the device and of the host.
pub fn fits<T: Level>(batch: &Batch<'_>, device: &Device, image: &Image<'_>) -> Result<bool> {
    // Dx and Dy on the device, and one of them at a time on the host.
    let results = if batch.outputs.is_empty() { 0 } else { 3 * size_of::<T::Difference>() };
    let encoding = batch.outputs.iter().map(Output::encoding_bytes_per_pixel).max().unwrap_or(0);
    let bytes_per_pixel = image.bytes_made_per_pixel() + size_of::<T>() + results + encoding;
    let Size { width, height } = image.size();
    let free = device.free_memory()?.min(Device::cpu().free_memory()?);
    Ok(width.saturating_mul(height).saturating_mul(bytes_per_pixel) <= free / 4 * 3)
}

pub fn compute<T: Level>(
    batch: &Batch<'_>,
    device: &Device,
    image: &Image<'_>,
    stopwatch: &mut Stopwatch<'_>,
) -> Result<Outcome> {
    let size = image.size();
    let on_host = stopwatch.time(Phase::Read, || image.rows::<T>(0..size.height))?;
    let image = stopwatch.time(Phase::Upload, move || Ok(device.upload(&on_host)?))?;

    let mut files = Vec::new();
    let (dx, dy) = if batch.outputs.is_empty() {
        let ranges = stopwatch.time(Phase::Run, || Ok(Gradient::new().ranges(&image)?))?;
        stopwatch.time(Phase::Download, || Ok((ranges.dx()?, ranges.dy()?)))?
    } else {
        let edges = stopwatch.time(Phase::Run, move || Ok(Gradient::new().run(&image)?))?;
        for output in &batch.outputs {
            let values =
                stopwatch.time(Phase::Download, || Ok(output.direction.of(&edges).to_vec()?))?;
            let stage = || output.stage(size, &values, &batch.notes);
            files.push(stopwatch.time(Phase::Write, stage)?);
        }
        stopwatch.time(Phase::Download, || Ok((edges.dx_range()?, edges.dy_range()?)))?
    };
    Ok(Outcome { size, bands: 1, dx: Range::new(dx), dy: Range::new(dy), files })
}
