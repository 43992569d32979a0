//! Points in a queue, for timing and for ordering one queue after another.

use std::fmt;
use std::time::{Duration, Instant};

use super::{Backend, Device};
use crate::driver;
use crate::error::{Result, during, error};

/// A point in a device's queue, from [`Device::record_event`].
///
/// ```
/// let device = warpline::Device::best();
/// let mut array = device.zeros::<f32, _>(1 << 20)?;
/// let start = device.record_event()?;
/// array.fill(1.0)?;
/// let took = device.record_event()?.elapsed_since(&start)?;
/// println!("the fill took {took:?} on {device}");
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Event {
    device: Device,
    mark: Mark,
}

enum Mark {
    Cpu(Instant),
    Cuda(driver::Event),
}

impl Device {
    /// Marks the present end of this queue.
    pub fn record_event(&self) -> Result<Event> {
        let mark = match self.backend() {
            Backend::Cpu(_) => Mark::Cpu(Instant::now()),
            Backend::Cuda(stream) => {
                Mark::Cuda(during("record_event", || driver::Event::record(stream))?)
            }
        };
        Ok(Event { device: self.clone(), mark })
    }

    /// Holds back this queue's later work until an event of any device is done. A GPU does so
    /// without blocking the caller.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        during("wait_for", || match (self.backend(), &event.mark) {
            (_, Mark::Cpu(_)) => Ok(()),
            (Backend::Cpu(_), Mark::Cuda(event)) => event.synchronize(),
            (Backend::Cuda(stream), Mark::Cuda(event)) => event.hold(stream),
        })
    }
}

impl Event {
    /// Waits for the work that was enqueued before this event.
    pub fn synchronize(&self) -> Result<()> {
        match &self.mark {
            Mark::Cpu(_) => Ok(()),
            Mark::Cuda(event) => during("synchronize", || event.synchronize()),
        }
    }

    /// Whether the work before this event has finished, without waiting for it.
    pub fn is_done(&self) -> Result<bool> {
        match &self.mark {
            Mark::Cpu(_) => Ok(true),
            Mark::Cuda(event) => during("is_done", || event.is_done()),
        }
    }

    /// The time from `earlier` to this event by the device's own clock, or zero if `earlier` came
    /// later. It waits for both.
    ///
    /// # Errors
    /// If the two are not of one processor. They may be of two of its queues.
    pub fn elapsed_since(&self, earlier: &Self) -> Result<Duration> {
        during("elapsed_since", || match (&self.mark, &earlier.mark) {
            (Mark::Cpu(end), Mark::Cpu(start)) => Ok(end.saturating_duration_since(*start)),
            (Mark::Cuda(end), Mark::Cuda(start)) if end.same_gpu(start) => end.elapsed_since(start),
            _ => Err(error!(
                DeviceMismatch,
                "{} and {} have separate clocks; record both events on one",
                earlier.device,
                self.device
            )),
        })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.device).finish_non_exhaustive()
    }
}
