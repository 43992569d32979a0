//! Naming, timing and data for the benchmarks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use ndarray::{Array, IntoDimension};
use rayon::prelude::*;
use warpline::{Device, DeviceKind, Element, ErrorKind};

pub const GIB: usize = 1 << 30;

pub struct Bench<'a> {
    pub criterion: &'a mut Criterion,
    pub device: Device,
}

/// One timed call.
pub type Call<'a> = Box<dyn FnMut() -> Result<()> + 'a>;

#[derive(Clone, Copy)]
pub enum Clock {
    /// Events around the call.
    Device,
    /// The host's clock, until the queue is empty.
    Wall,
}

impl Bench<'_> {
    pub fn is_gpu(&self) -> bool {
        self.device.info().kind() == DeviceKind::Cuda
    }

    /// Measures `group/<cpu or cuda>/case`, which moves `bytes`.
    ///
    /// `prepare` makes the data, checks the result once and returns the call. It runs only if the
    /// filter selects this benchmark. It is skipped where memory is short.
    pub fn measure(
        &mut self,
        (group, case): (&str, &str),
        bytes: usize,
        clock: Clock,
        prepare: impl FnOnce(&Device) -> Result<Call<'static>>,
    ) -> Result<()> {
        let backend = if self.is_gpu() { "cuda" } else { "cpu" };
        let (device, id) = (&self.device, format!("{group}/{backend}/{case}"));
        if bytes > Device::cpu().info().memory() / 2 {
            eprintln!("{id} is skipped: the host has too little memory");
            return Ok(());
        }
        let mut group = self.criterion.benchmark_group(group);
        group.throughput(Throughput::BytesDecimal(bytes as u64)).sampling_mode(SamplingMode::Flat);
        if matches!(clock, Clock::Wall) && bytes >= GIB {
            group.sample_size(10);
        }

        let mut call = std::cell::LazyCell::new(|| prepare(device));
        // Criterion cannot abandon a benchmark, so a failure unwinds out of it, unrecorded.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            group.bench_function(BenchmarkId::new(backend, case), |bencher| {
                // Prepared here, so that its time is not taken for the warm-up's.
                let call = &mut *call;
                bencher.iter_custom(|count| {
                    let total = match call {
                        Ok(call) => (0..count).map(|_| time(device, clock, call)).sum(),
                        Err(error) => Err(std::mem::replace(error, anyhow::anyhow!("reported"))),
                    };
                    total.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
                });
            });
        }));
        drop(call);
        device.trim();
        match outcome.map_err(|panic| panic.downcast::<anyhow::Error>()) {
            Ok(()) => Ok(()),
            Err(Ok(error)) if is_out_of_memory(&error) => {
                eprintln!("{id} is skipped: {error}");
                Ok(())
            }
            Err(Ok(error)) => Err(*error).context(id),
            Err(Err(panic)) => std::panic::resume_unwind(panic),
        }
    }
}

fn is_out_of_memory(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<warpline::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::OutOfMemory)
}

fn time(device: &Device, clock: Clock, call: &mut Call<'_>) -> Result<Duration> {
    match clock {
        Clock::Device => {
            let start = device.record_event()?;
            call()?;
            Ok(device.record_event()?.elapsed_since(&start)?)
        }
        Clock::Wall => {
            let start = Instant::now();
            call()?;
            device.synchronize()?;
            Ok(start.elapsed())
        }
    }
}

/// An array of seeded random values.
pub fn random<T: Element, Sh: IntoDimension>(
    shape: Sh,
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
) -> Array<T, Sh::Dim> {
    let mut array = Array::from_elem(shape.into_dimension(), T::zeroed());
    let parts = array.as_slice_mut().unwrap_or_default().par_chunks_mut(1 << 16);
    parts.enumerate().for_each(|(seed, part)| {
        let mut random = fastrand::Rng::with_seed(seed as u64);
        part.fill_with(|| draw(&mut random));
    });
    array
}

pub fn expect_sum<'a>(got: f32, values: impl IntoIterator<Item = &'a f32>) -> Result<()> {
    let want: f64 = values.into_iter().copied().map(f64::from).sum();
    anyhow::ensure!((f64::from(got) - want).abs() < 1e-6 * want, "the sum is {got}, not {want}");
    Ok(())
}
