//! Arrays joined into one.

use ndarray::{Axis, Dimension};

use super::storage::{Storage, StorageMut};
use super::{DeviceArray, View};
use crate::Element;
use crate::error::{Result, during, ensure, error};
use crate::layout::{self, Axes, dimension};

/// Joins arrays end to end along `axis`. To mix arrays and views, pass a view of each.
///
/// ```
/// use warpline::{Device, ndarray::Axis};
///
/// let (a, b) = (Device::best().upload_slice(&[1, 2])?, Device::best().upload_slice(&[3])?);
/// assert_eq!(warpline::concatenate(Axis(0), &[a.view(), b.view()])?.to_vec()?, [1, 2, 3]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// If there are none, or they differ in device or along another axis.
pub fn concatenate<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
) -> Result<DeviceArray<T, D>> {
    during("concatenate", || joined(axis, arrays))
}

/// [`concatenate`], into an array or view of yours.
pub fn concatenate_into<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
    out: &mut DeviceArray<T, D, impl StorageMut>,
) -> Result<()> {
    during("concatenate", || join_into(axis, arrays, out))
}

/// Joins arrays of one shape along a new axis.
///
/// ```
/// use warpline::{Device, ndarray::Axis};
///
/// let (x, y) = (Device::best().upload_slice(&[1, 2])?, Device::best().upload_slice(&[7, 8])?);
/// assert_eq!(warpline::stack(Axis(1), &[x, y])?.to_vec()?, [1, 7, 2, 8]);
/// # Ok::<(), warpline::Error>(())
/// ```
///
/// # Errors
/// If there are none, or they differ in device or shape.
pub fn stack<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
) -> Result<DeviceArray<T, D::Larger>> {
    during("stack", || joined(axis, &with_new_axis(axis, arrays)?))
}

/// [`stack`], into an array or view of yours.
pub fn stack_into<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
    out: &mut DeviceArray<T, D::Larger, impl StorageMut>,
) -> Result<()> {
    during("stack", || join_into(axis, &with_new_axis(axis, arrays)?, out))
}

fn with_new_axis<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
) -> Result<Vec<View<'_, T, D::Larger>>> {
    let views = arrays.iter().enumerate().map(|(index, array)| {
        array.layout.expect_shape(format_args!("array {index}"), arrays[0].shape())?;
        array.view().insert_axis(axis)
    });
    views.collect()
}

fn joined_shape<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
) -> Result<Axes<usize>> {
    let first = arrays.first().ok_or_else(|| error!(Empty, "there are no arrays to join"))?;
    let (axis, mut shape) = (first.layout.expect_axis(axis)?, first.layout.shape.clone());
    for (index, array) in arrays.iter().enumerate().skip(1) {
        first.device.expect_same(format_args!("array {index}"), &array.device)?;
        ensure!(
            array.ndim() == first.ndim()
                && (0..shape.len()).all(|at| at == axis || array.shape()[at] == shape[at]),
            ShapeMismatch,
            "array {index} has shape {:?}, but may differ from {:?} only along axis {axis}",
            array.shape(),
            first.shape()
        );
        shape[axis] = shape[axis].saturating_add(array.shape()[axis]);
    }
    Ok(shape)
}

fn joined<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
) -> Result<DeviceArray<T, D>> {
    let shape = joined_shape(axis, arrays)?;
    let out: DeviceArray<T, D> = arrays[0].device.unwritten(dimension::<D>(&shape))?;
    // SAFETY: the output is new, and has the joined shape.
    unsafe { layout::join(&out.device, &out.layout, axis.0, arrays.iter().map(|it| &it.layout)) }?;
    Ok(out)
}

fn join_into<T: Element, D: Dimension>(
    axis: Axis,
    arrays: &[DeviceArray<T, D, impl Storage>],
    out: &mut DeviceArray<T, D, impl StorageMut>,
) -> Result<()> {
    let shape = joined_shape(axis, arrays)?;
    out.expect("the output", &arrays[0].device, &shape)?;
    // SAFETY: the output has the joined shape and their device, and is borrowed exclusively.
    unsafe { layout::join(&out.device, &out.layout, axis.0, arrays.iter().map(|it| &it.layout)) }
}
