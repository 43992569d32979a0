//! A module's variables.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::{CType, stream_on};
use crate::error::{Result, during, ensure};
use crate::{Device, driver, host};

/// A `__constant__` or `__device__` variable, from [`Module::global`](super::Module::global).
///
/// It is read and written as a row of `T`s, in the order of the queue that is given. Once several
/// streams have used its module, a read or a write waits for all of them, so that it follows
/// their earlier kernels and comes before their later ones.
///
/// ```no_run
/// # let device = warpline::Device::cuda(0)?;
/// let module = warpline::kernel::Module::compile(&device, "__constant__ float taps[3];")?;
/// module.global::<f32>("taps")?.write(&device, &[0.25, 0.5, 0.25])?;
/// # Ok::<(), warpline::Error>(())
/// ```
pub struct Global<T> {
    module: Arc<driver::Module>,
    name: String,
    address: u64,
    count: usize,
    is_const: bool,
    marker: PhantomData<T>,
}

impl<T: CType> Global<T> {
    pub(super) fn new(
        module: Arc<driver::Module>,
        symbol: &str,
        name: &str,
        is_const: bool,
    ) -> Result<Self> {
        let ((address, bytes), size) = (module.variable(symbol)?, size_of::<T>());
        ensure!(
            size > 0 && bytes.is_multiple_of(size),
            TypeMismatch,
            "its {bytes} bytes do not divide into `{}`s of {size}",
            T::description()
        );
        Ok(Self {
            module,
            name: name.into(),
            address,
            count: bytes / size,
            is_const,
            marker: PhantomData,
        })
    }

    /// How many `T`s it holds.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Sets its first values, and leaves the rest.
    ///
    /// # Errors
    /// If there are too many, or the variable is `const`.
    pub fn write(&self, on: &Device, values: &[T]) -> Result<()> {
        during(&format!("write `{}`", self.name), || {
            let (stream, count) = (stream_on(self.module.gpu, on)?, self.count);
            ensure!(!self.is_const, TypeMismatch, "kernels would not see it; take `const` off it");
            ensure!(
                values.len() <= count,
                ShapeMismatch,
                "it holds {count} values, not {}",
                values.len()
            );
            // SAFETY: the variable has room, and its module is unloaded only after a wait.
            let write = || unsafe { stream.write(self.address, bytemuck::cast_slice(values)) };
            self.module.order.access(stream.gpu, stream.raw(), write)
        })
    }

    /// All its values. It waits for the queue.
    pub fn read(&self, on: &Device) -> Result<Vec<T>> {
        during(&format!("read `{}`", self.name), || {
            let (stream, mut values) =
                (stream_on(self.module.gpu, on)?, host::zeroed_vec(self.count)?);
            // SAFETY: the variable is that long, and its module is loaded.
            let read =
                || unsafe { stream.read(bytemuck::cast_slice_mut(&mut values), self.address) };
            self.module.order.access(stream.gpu, stream.raw(), read)?;
            Ok(values)
        })
    }
}

impl<T> fmt::Debug for Global<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Global").field("name", &self.name).field("count", &self.count).finish()
    }
}
