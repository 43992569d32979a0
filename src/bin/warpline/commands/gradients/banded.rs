//! Gradients of a grey page of any size, band by band.
//!
//! The pipeline takes a host array. Where the rows have to be converted or generated first, it is
//! given one slab of them after another, and cuts each into bands.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use warpline::ndarray::s;
use warpline::{Gradients, Pipeline};

use super::range::{self, Range, Ranges};
use super::work::{Slab, Work};
use crate::commands::pages::Level;
use crate::formats::{Stored, into_grey};
use crate::timings::Phase;

impl Work<'_, '_> {
    /// The `slabs` make up one page.
    pub fn streamed<T: Level>(&mut self, slabs: impl Iterator<Item = Slab>) -> Result<Ranges> {
        let Self { batch, sinks, series, part, .. } = *self;
        let mut pipeline = Pipeline::new(batch.devices.iter().cloned());
        if let Some(limit) = batch.memory_limit {
            pipeline = pipeline.memory_limit(limit);
        }
        let (meter, bands) = (batch.console.meter()?, Arc::new(AtomicUsize::new(0)));
        let writing = Mutex::new(Duration::ZERO);
        let mut ranges = [Range::EMPTY; 2];

        for slab in slabs {
            let (meter, bands, shares) = (meter.clone(), Arc::clone(&bands), self.shares_of(&slab));
            pipeline = pipeline.on_progress(move |progress| {
                bands.fetch_add(1, Ordering::Relaxed);
                let share = progress.bands_done() as f64 / progress.bands() as f64;
                meter(shares.start + share * (shares.end - shares.start));
            });

            let (stopwatch, layout) = (&mut *self.stopwatch, series.layout);
            let raster = stopwatch.time(Phase::Read, || self.image.cut(&slab))?;
            let grey = stopwatch.time(Phase::Read, || into_grey(raster.samples::<T>()?, layout))?;
            let (grey, gradient) = (grey.slice(s![0, .., .., 0]), slab.gradient(layout.height));
            let write_band = |first_row: usize, band: &Gradients<T::Difference>| {
                let place =
                    [part.series, part.pages.start + slab.pages.start, slab.top() + first_row];
                for sink in sinks {
                    let values = sink.direction().of(band).to_vec()?;
                    // One write at a time, so that their times add up to time on the clock.
                    let mut writing = writing.lock().unwrap_or_else(PoisonError::into_inner);
                    let began = Instant::now();
                    sink.write(place, Stored::of(&values))?;
                    *writing += began.elapsed();
                }
                anyhow::Ok(())
            };
            let found = stopwatch.time(Phase::Run, || match sinks {
                [] => Ok(pipeline.gradient_ranges(&gradient, &grey)?),
                _ => pipeline.gradients_by_band(&gradient, &grey, write_band),
            })?;
            ranges = range::union(ranges, [found.dx()?, found.dy()?].map(Range::of));
        }
        drop(pipeline);
        self.stopwatch.note_streaming(writing.into_inner().unwrap_or_else(PoisonError::into_inner));
        self.bands += bands.load(Ordering::Relaxed);
        Ok(ranges)
    }
}
