//! Listing and choosing devices.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex};

use super::{Backend, Device, DeviceInfo};
use crate::driver::{self, Card, Stream};
use crate::error::{Result, error};
use crate::host;
use crate::pool::lock;

/// What [`Device::prefer`] looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preference {
    /// The first usable GPU.
    Gpu,
    /// The CPU.
    Cpu,
    /// The usable device with the most [compute units](DeviceInfo::compute_units), which on a
    /// large host with a small card is the CPU. A tie goes to the first in [`Device::list`].
    MostComputeUnits,
}

impl Device {
    /// The CPU. This never loads the NVIDIA driver.
    pub fn cpu() -> Self {
        static CPU: LazyLock<Device> =
            LazyLock::new(|| Device::new(Backend::Cpu(host::new_pool()), 0));
        CPU.clone()
    }

    /// The GPU with this ordinal. Repeated calls share one queue.
    ///
    /// # Errors
    /// With no driver, a stub driver, no such card, too old a card or no kernels for it. Each
    /// message gives the cure.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Self::open_card(ordinal).map_err(|error| error.during(format_args!("cuda:{ordinal}")))
    }

    fn open_card(ordinal: usize) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());
        let mut opened = lock(&OPENED);
        if let Some(device) = opened.get(&ordinal) {
            return Ok(device.clone());
        }
        let device = Self::new(Backend::Cuda(Stream::open(ordinal)?), 0);
        opened.insert(ordinal, device.clone());
        Ok(device)
    }

    /// The first usable GPU, else the CPU with a [`fallback_reason`](Self::fallback_reason).
    ///
    /// Under `warpline-emulate` there is no fallback: the process ends with that reason.
    pub fn best() -> Self {
        let first_gpu = driver::card_count().and_then(|count| {
            (1..count).fold(Self::cuda(0), |found, next| {
                found.or_else(|reason| Self::cuda(next).map_err(|_| reason))
            })
        });
        first_gpu.unwrap_or_else(|reason| {
            if let Some(emulator) = driver::emulator() {
                emulator.refuse_fallback(&reason);
            }
            let is_emulated = std::env::var_os("WARPLINE_EMULATOR").is_some();
            assert!(!is_emulated, "the driver of warpline-emulate did not load: {reason}");
            log::info!("using the CPU: {reason}");
            Self { fallback_reason: Some(Arc::new(reason)), ..Self::cpu() }
        })
    }

    /// The device that best meets a preference; the CPU if no GPU is usable.
    ///
    /// ```
    /// use warpline::{Device, Preference};
    ///
    /// let device = Device::prefer(Preference::MostComputeUnits);
    /// assert!(device.info().compute_units() >= Device::cpu().info().compute_units());
    /// ```
    pub fn prefer(preference: Preference) -> Self {
        match preference {
            Preference::Gpu => Self::best(),
            Preference::Cpu => Self::cpu(),
            Preference::MostComputeUnits => {
                let mut all = Self::list();
                all.sort_by_key(|info| std::cmp::Reverse(info.compute_units()));
                all.iter().find_map(|info| Self::open(info).ok()).unwrap_or_else(Self::cpu)
            }
        }
    }

    /// The first usable device of [`list`](Self::list) that meets a requirement.
    ///
    /// ```
    /// let device = warpline::Device::matching(|info| info.memory() >= 1 << 28)?;
    /// assert!(device.info().memory() >= 1 << 28);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    ///
    /// # Errors
    /// If none meets it, or with the reason why the first that does is not usable.
    pub fn matching(mut requirement: impl FnMut(&DeviceInfo) -> bool) -> Result<Self> {
        let all = Self::list();
        let mut first_failure = None;
        for info in all.iter().filter(|info| requirement(info)) {
            match Self::open(info) {
                Ok(device) => return Ok(device),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        Err(first_failure.unwrap_or_else(|| {
            let names = Vec::from_iter(all.iter().map(|info| format!("{info} ({})", info.name())));
            let no_card = driver::card_count().err().map(|why| format!("; {why}"));
            let (names, no_card) = (names.join(", "), no_card.unwrap_or_default());
            error!(NoDevice, "no device meets the requirement, of {names}{no_card}")
        }))
    }

    /// Every GPU in order, usable or not, then the CPU. No card is opened.
    ///
    /// ```
    /// for info in warpline::Device::list() {
    ///     println!("{info}: {}, {} compute units", info.name(), info.compute_units());
    /// }
    /// ```
    pub fn list() -> Vec<DeviceInfo> {
        let read = |ordinal| {
            Card::read(ordinal).inspect_err(|error| log::warn!("cuda:{ordinal}: {error}"))
        };
        let cards = (0..driver::card_count().unwrap_or(0)).flat_map(read);
        cards.map(DeviceInfo::of_card).chain([DeviceInfo::of_cpu()]).collect()
    }

    /// The device that an entry of [`list`](Self::list) describes.
    pub fn open(info: &DeviceInfo) -> Result<Self> {
        info.ordinal().map_or_else(|| Ok(Self::cpu()), Self::cuda)
    }
}
