//! Naming, timing and data for the benchmarks.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use cudarc::driver::{result, sys};
use ndarray::{Array, IntoDimension};
use rayon::prelude::*;
use warpline::{Device, DeviceKind, Element, ErrorKind};

pub const GIB: usize = 1 << 30;

/// A rotation moves this many times the L2's size, so that even its inputs alone exceed that.
const CACHES_PER_ROTATION: usize = 8;

pub struct Bench<'a> {
    pub criterion: &'a mut Criterion,
    pub device: Device,
}

/// One timed call.
pub type Call<'a> = Box<dyn FnMut() -> Result<()> + 'a>;

#[derive(Clone, Copy)]
pub enum Clock {
    /// Events around the call, or around a rotation of calls where one would fit the card's L2.
    Device,
    /// The host's clock, until the queue is empty.
    Wall,
    /// The same over ten calls, which hides their dispatch, as the peers of the jobs do.
    InARow,
}

impl Bench<'_> {
    pub fn is_gpu(&self) -> bool {
        self.device.info().kind() == DeviceKind::Cuda
    }

    /// The sets of buffers that the work takes turns with, so as not to run from the card's L2.
    fn rotation(&self, bytes: usize, clock: Clock) -> Result<usize> {
        let (Clock::Device, Some(card), 1..) = (clock, self.device.info().ordinal(), bytes) else {
            return Ok(1);
        };
        let attribute = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE;
        let card = result::device::get(card as i32)?;
        // SAFETY: the driver has just given this handle.
        let cache = unsafe { result::device::get_attribute(card, attribute) }? as usize;
        Ok(if bytes > cache { 1 } else { (CACHES_PER_ROTATION * cache).div_ceil(bytes) })
    }

    /// Measures `group/<cpu or cuda>/case`, which moves `bytes`.
    ///
    /// `prepare` makes the data, checks the result once and returns the call. It runs only if the
    /// filter selects this benchmark, and then once for each set of buffers in the rotation. A
    /// benchmark is skipped where memory is short.
    pub fn measure(
        &mut self,
        (group, case): (&str, &str),
        bytes: usize,
        clock: Clock,
        prepare: impl Fn(&Device) -> Result<Call<'static>>,
    ) -> Result<()> {
        let backend = if self.is_gpu() { "cuda" } else { "cpu" };
        let (device, id) = (&self.device, format!("{group}/{backend}/{case}"));
        if bytes > Device::cpu().info().memory() / 2 {
            eprintln!("{id} is skipped: the host has too little memory");
            return Ok(());
        }
        let rotation = self.rotation(bytes, clock)?;
        let mut group = self.criterion.benchmark_group(group);
        group.throughput(Throughput::BytesDecimal(bytes as u64)).sampling_mode(SamplingMode::Flat);
        if matches!(clock, Clock::Wall) && (bytes >= GIB / 4 || id.starts_with("first_call")) {
            group.sample_size(10);
        }

        let prepare_all = || (0..rotation).map(|_| prepare(device)).collect::<Result<Vec<_>>>();
        let mut calls = std::cell::LazyCell::new(prepare_all);
        // Criterion cannot abandon a benchmark, so a failure unwinds out of it, unrecorded.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            group.bench_function(BenchmarkId::new(backend, case), |bencher| {
                // Prepared here, so that its time is not taken for the warm-up's.
                let calls = &mut *calls;
                bencher.iter_custom(|count| {
                    let total = match calls {
                        Ok(calls) => (0..count).map(|_| time(device, clock, calls)).sum(),
                        Err(error) => Err(std::mem::replace(error, anyhow::anyhow!("reported"))),
                    };
                    total.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))
                });
            });
        }));
        drop(calls);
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

/// The mean time of the calls, which are enqueued one after another.
fn time(device: &Device, clock: Clock, calls: &mut [Call<'_>]) -> Result<Duration> {
    let total = match clock {
        Clock::Device => {
            let start = device.record_event()?;
            calls.iter_mut().try_for_each(|call| call())?;
            device.record_event()?.elapsed_since(&start)?
        }
        Clock::Wall => {
            let start = Instant::now();
            calls.iter_mut().try_for_each(|call| call())?;
            device.synchronize()?;
            start.elapsed()
        }
        Clock::InARow => {
            let start = Instant::now();
            (0..10).try_for_each(|_| calls.iter_mut().try_for_each(|call| call()))?;
            device.synchronize()?;
            start.elapsed() / 10
        }
    };
    Ok(total / calls.len() as u32)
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
