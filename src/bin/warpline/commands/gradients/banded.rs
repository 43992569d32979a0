//! Gradients of an image of any size, band by band.
//!
//! The pipeline takes a host array. Where the rows have to be converted or generated first, it is
//! given one slab of them after another, and cuts each into bands.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use warpline::{Gradient, Gradients, Pipeline};

use super::image::{Image, Level};
use super::output::LAG;
use super::range::{self, Range};
use super::row_file::RowFile;
use super::{Batch, Outcome};
use crate::timings::{Phase, Stopwatch};

/// Enough for several bands, so that they can overlap.
const SLAB_BYTES_PER_DEVICE: usize = 64 << 20;

pub fn compute<T: Level>(
    batch: &Batch<'_>,
    image: &Image<'_>,
    stopwatch: &mut Stopwatch<'_>,
) -> Result<Outcome> {
    let size = image.size();
    let files: Vec<RowFile<'_, T::Difference>> = stopwatch.time(Phase::Write, || {
        batch.outputs.iter().map(|output| RowFile::create(output, size)).collect()
    })?;
    let mut pipeline = Pipeline::new(batch.devices.iter().cloned());
    if let Some(limit) = batch.memory_limit {
        pipeline = pipeline.memory_limit(limit);
    }
    let (meter, bands) = (batch.console.meter()?, Arc::new(AtomicUsize::new(0)));
    let writing = Mutex::new(Duration::ZERO);
    let mut ranges = None;

    let slab_height = slab_height(batch, image);
    for start in (0..size.height).step_by(slab_height) {
        let end = size.height.min(start + slab_height);
        let top = start.saturating_sub(LAG);
        let slab = stopwatch.time(Phase::Read, || image.rows::<T>(top..end))?;
        // Only the last slab ends at the image's border, below which Dy goes on.
        let result_end = if end == size.height { end + LAG } else { end };
        let gradient = Gradient::new().rows(start - top..result_end - top);

        let (meter, bands) = (meter.clone(), Arc::clone(&bands));
        pipeline = pipeline.on_progress(move |progress| {
            bands.fetch_add(1, Ordering::Relaxed);
            let share = progress.bands_done() as f64 / progress.bands() as f64;
            meter((start as f64 + share * (end - start) as f64) / size.height as f64);
        });
        let write_band = |first_row: usize, band: &Gradients<T::Difference>| {
            for file in &files {
                let values = file.direction().of(band).to_vec()?;
                // One write at a time, so that their times add up to time on the clock.
                let mut writing = writing.lock().unwrap_or_else(PoisonError::into_inner);
                let began = Instant::now();
                file.write_rows(top + first_row, &values)?;
                *writing += began.elapsed();
            }
            anyhow::Ok(())
        };
        let found = stopwatch.time(Phase::Run, || match files[..] {
            [] => Ok(pipeline.gradient_ranges(&gradient, &slab)?),
            _ => pipeline.gradients_by_band(&gradient, &slab, write_band),
        })?;
        let (dx, dy) = (found.dx()?, found.dy()?);
        ranges = Some(ranges.map_or((dx, dy), |(all_dx, all_dy)| {
            (range::union(all_dx, dx), range::union(all_dy, dy))
        }));
    }
    drop(pipeline);
    stopwatch.note_streaming(writing.into_inner().unwrap_or_else(PoisonError::into_inner));

    let files = stopwatch
        .time(Phase::Write, || files.into_iter().map(|file| file.finish(&batch.notes)).collect())?;
    let (dx, dy) = ranges.context("the image has no rows")?;
    let bands = bands.load(Ordering::Relaxed);
    Ok(Outcome { size, bands, dx: Range::new(dx), dy: Range::new(dy), files })
}

/// How many rows to make at a time, not counting the two above them.
fn slab_height(batch: &Batch<'_>, image: &Image<'_>) -> usize {
    let size = image.size();
    let preferred = SLAB_BYTES_PER_DEVICE.saturating_mul(batch.devices.len());
    let room = batch.memory_limit.map_or(preferred, |limit| limit.min(preferred));
    room.checked_div(size.width.saturating_mul(image.bytes_made_per_pixel()))
        .map_or(size.height, |rows| rows.saturating_sub(LAG).max(1))
}
