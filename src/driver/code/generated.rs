//! The kernels that are generated from expressions, of which a card keeps the most recently used.

use std::num::NonZero;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::fast::RandomState;
use lru::LruCache;

use super::built_in::resident_threads_flag;
use super::embedded::HEADERS;
use super::gpu::Gpu;
use super::module::{Function, Module};
use super::nvrtc::Unit;
use crate::Result;
use crate::pool::lock;

const KEPT: NonZero<usize> = NonZero::new(512).unwrap();

pub(crate) struct Generated {
    pub function: Function,
    _module: Module,
}

pub(super) struct GeneratedKernels(Mutex<LruCache<String, Arc<Generated>, RandomState>>);

impl Default for GeneratedKernels {
    fn default() -> Self {
        Self(Mutex::new(LruCache::with_hasher(KEPT, RandomState::default())))
    }
}

impl Gpu {
    /// The kernel `name` of a source, which can include the built-in headers.
    pub fn generated(&'static self, name: &str, text: &str) -> Result<Arc<Generated>> {
        if let Some(kernel) = lock(&self.generated.0).get(text) {
            return Ok(kernel.clone());
        }
        let (started, file) = (Instant::now(), format!("{name}.cu"));
        log::trace!("{text}");
        let flags = &Vec::from_iter(resident_threads_flag(self.card.threads_per_multiprocessor));
        let unit = Unit { file: &file, text, headers: HEADERS, flags, ..Unit::default() };
        // SAFETY: the code is a compiler's whole output.
        let module =
            self.compiler()?.load(&unit, |code| unsafe { Module::load(self, code, &file) })?;
        let kernel = Arc::new(Generated { function: module.function(name)?, _module: module });
        self.built_in.add_time(started.elapsed());
        // Unloading waits for the card, so it happens after the lock is released.
        let _evicted = lock(&self.generated.0).push(text.to_owned(), kernel.clone());
        Ok(kernel)
    }
}
