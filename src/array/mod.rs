//! Typed arrays on a device.

mod copy;
mod create;
mod join;
mod lend;
mod pinned;
mod raw;
mod reinterpret;
mod rows;
mod shape;
pub mod storage;
mod streams;
mod view;

use std::fmt;
use std::marker::PhantomData;

use ndarray::Dimension;

pub(crate) use self::copy::host_zeros;
pub use self::join::{concatenate, concatenate_into, stack, stack_into};
pub use self::pinned::Pinned;
use self::storage::{Mut, Owned, Ref, Storage};
use crate::layout::{Layout, dimension};
use crate::{Device, Element, Result};

/// An n-dimensional array in the memory of one [`Device`].
///
/// `T` is the element and `D` one of ndarray's dimensions, such as `Ix2`. `S` says whether the
/// array owns its elements or is a [`View`] or [`ViewMut`]; every operation takes all three, with
/// any strides.
///
/// ```
/// use warpline::Device;
/// use warpline::ndarray::{array, s};
///
/// let mut grid = Device::best().upload(&array![[1, 2, 3], [4, 5, 6]])?;
/// grid.slice_mut(s![.., 1])?.fill(0)?;
/// assert_eq!(grid.t().to_host()?, array![[1, 4], [0, 0], [3, 6]]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// A shared view cannot be written:
///
/// ```compile_fail,E0277
/// # let grid = warpline::Device::cpu().zeros::<i32, _>(4)?;
/// grid.view().fill(1)?;
/// # Ok::<(), warpline::Error>(())
/// ```
// The layout always lies within memory of `device` that `storage` keeps alive, aligned for `T` and
// with as many axes as `D` takes. With `StorageMut`, no two indices share an element.
pub struct DeviceArray<T, D, S = Owned> {
    layout: Layout,
    device: Device,
    storage: S,
    marker: PhantomData<(T, D)>,
}

/// A borrowed, read-only part of a [`DeviceArray`].
pub type View<'a, T, D> = DeviceArray<T, D, Ref<'a>>;

/// A borrowed, writable part of a [`DeviceArray`].
pub type ViewMut<'a, T, D> = DeviceArray<T, D, Mut<'a>>;

impl<T: Element, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The shape as a pattern, such as `(rows, columns)`.
    pub fn dim(&self) -> D::Pattern {
        self.raw_dim().into_pattern()
    }

    /// The shape as ndarray's constructors take it.
    pub fn raw_dim(&self) -> D {
        dimension(self.shape())
    }

    /// The step along each axis, in elements.
    pub fn strides(&self) -> &[isize] {
        &self.layout.strides
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.layout.shape.len()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.layout.len()
    }

    /// Whether any axis has length zero.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the elements are adjacent and in row-major order, as those of a new array are.
    pub fn is_contiguous(&self) -> bool {
        self.layout.is_contiguous()
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn erased(&self) -> (&Device, &Layout) {
        (&self.device, &self.layout)
    }

    /// Fails unless this operand, called `name`, is on that device and has that shape.
    pub(crate) fn expect(&self, name: &str, device: &Device, shape: &[usize]) -> Result<()> {
        device.expect_same(name, &self.device)?;
        self.layout.expect_shape(name, shape)
    }
}

/// Shows the element type, shape, strides and device. It never waits for the elements.
impl<T, D, S> fmt::Debug for DeviceArray<T, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeviceArray")
            .field("element", &format_args!("{}", std::any::type_name::<T>()))
            .field("shape", &self.layout.shape)
            .field("strides", &self.layout.strides)
            .field("device", &self.device)
            .finish()
    }
}

/// Shows the elements as ndarray does, which leaves out the middle of a long axis. It downloads them
/// all, and so waits for the queue. If that fails, it shows the error.
impl<T: Element + fmt::Display, D: Dimension, S: Storage> fmt::Display for DeviceArray<T, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_host() {
            Ok(values) => fmt::Display::fmt(&values, f),
            Err(error) => write!(f, "<{error}>"),
        }
    }
}
