//! Tells a pipeline's observer of each finished band.

use std::sync::Mutex;

use crate::Device;
use crate::pool::lock;

pub(super) type Observer = dyn Fn(&Progress<'_>) + Send + Sync;

/// How far a call has come, for [`Pipeline::on_progress`](super::Pipeline::on_progress).
#[derive(Debug)]
pub struct Progress<'a> {
    device: &'a Device,
    bands_done: usize,
    bands: usize,
}

impl Progress<'_> {
    /// The stream that has just finished a band.
    pub fn device(&self) -> &Device {
        self.device
    }

    /// The bands that are finished, this one included.
    pub fn bands_done(&self) -> usize {
        self.bands_done
    }

    /// All the bands of this call.
    pub fn bands(&self) -> usize {
        self.bands
    }
}

/// Calls the observer one band at a time, with no lock held. An observer that uses rayon can have
/// its thread take over a lane, which would then wait for that lock for ever.
pub(super) struct Reporter<'a> {
    observer: &'a Observer,
    bands: usize,
    state: Mutex<State<'a>>,
}

#[derive(Default)]
struct State<'a> {
    /// The stream of each finished band.
    finished: Vec<&'a Device>,
    reported: usize,
    is_reporting: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(observer: &'a Observer, bands: usize) -> Self {
        Self { observer, bands, state: Mutex::default() }
    }

    /// If the observer is busy, the thread that is calling it reports this band too.
    pub fn band_done(&self, device: &'a Device) {
        let mut state = lock(&self.state);
        state.finished.push(device);
        if std::mem::replace(&mut state.is_reporting, true) {
            return;
        }
        while let Some(&device) = state.finished.get(state.reported) {
            state.reported += 1;
            let progress = Progress { device, bands_done: state.reported, bands: self.bands };
            drop(state);
            (self.observer)(&progress);
            state = lock(&self.state);
        }
        state.is_reporting = false;
    }
}
