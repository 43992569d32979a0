//! What the cases of the image operations share.

use std::fmt::Debug;

use ndarray::{Array3, ArrayRef, ArrayRef3, Dimension, Ix3, s};
use proptest::prelude::*;
use warpline::{Border, Device, Element, View, ViewMut};

use crate::support::*;

pub type Shape = (usize, usize, usize);

/// All but the last extend an image.
pub const BORDERS: [Border; 6] = [
    Border::Nearest,
    Border::Reflect,
    Border::Mirror,
    Border::Wrap,
    Border::Constant(77.0),
    Border::Keep,
];

/// Folds an index back over the edges, one at a time.
pub fn inside(border: Border, mut at: isize, length: usize) -> Option<usize> {
    let last = length as isize - 1;
    while at < 0 || at > last {
        at = match (border, at < 0) {
            (Border::Constant(_) | Border::Keep, _) => return None,
            (Border::Wrap, true) => at + last + 1,
            (Border::Wrap, false) => at - last - 1,
            (Border::Reflect, true) => -1 - at,
            (Border::Reflect, false) => 2 * last + 1 - at,
            (Border::Mirror, true) if last > 0 => -at,
            (Border::Mirror, false) if last > 0 => 2 * last - at,
            _ => at.clamp(0, last),
        };
    }
    Some(at as usize)
}

pub fn extending_borders() -> impl Strategy<Value = Border> {
    prop::sample::select(&BORDERS[..5])
}

/// Its constant, or else zero.
pub fn constant_of(border: Border) -> f64 {
    if let Border::Constant(value) = border { value } else { 0.0 }
}

/// Each sample is within `error` of its exact value, before an integer is clamped and rounded. What
/// is not finite must be the same.
#[track_caller]
pub fn assert_samples<T: Number, D: Dimension>(
    got: &ArrayRef<T, D>,
    want: &ArrayRef<f64, D>,
    error: f64,
) {
    assert_eq!(got.shape(), want.shape());
    for (index, (got, &want)) in got.iter().zip(want.iter()).enumerate() {
        let is_right = match (got.to_f64(), size_of::<T>()) {
            (got, 1 | 2) => {
                let [least, greatest] = [f64::MIN, f64::MAX].map(|it| T::of(it).to_f64());
                (got - want.clamp(least, greatest)).abs() <= 0.5 + error
            }
            (got, _) => {
                (got - want).abs() <= error || got == want || (got.is_nan() && want.is_nan())
            }
        };
        assert!(is_right, "element {index} is {got}, not {want}");
    }
}

/// The error that a sum over a [`photo`] may have, with weights of about one in all.
pub fn photo_error<T>() -> f64 {
    [256e-5, 65_536e-6 * 4.0, 1e-2, 1e-9][size_of::<T>().ilog2() as usize]
}

/// Small shapes, and ones that span several tiles in one direction.
pub fn shapes() -> impl Strategy<Value = Shape> {
    prop_oneof![
        (1..12_usize, 1..12_usize, 1..=4_usize),
        (30..110_usize, 1..20_usize, 1..=4_usize),
        (1..6_usize, 60..300_usize, 1..=4_usize),
    ]
}

/// Shapes that are folded into tiles or transposed, each long enough for tiles that meet no edge.
pub const THIN_SHAPES: [Shape; 8] = [
    (1, 7001, 1),
    (3, 1201, 3),
    (6, 1400, 1),
    (9, 600, 1),
    (5001, 1, 1),
    (1900, 3, 2),
    (1800, 9, 1),
    (300, 21, 3),
];

/// Samples from all of an integer type's range, or floats of both signs.
pub fn photo<T: Number>(shape: Shape, seed: u64) -> Array3<T> {
    let range = match size_of::<T>() {
        1 => (0.0, 256.0),
        2 => (T::of(f64::MIN).to_f64(), T::of(f64::MAX).to_f64() + 1.0),
        _ => (-1e3, 1e3),
    };
    uniform(shape, range, seed)
}

/// What `work` writes, with its input and output placed like this.
pub fn placed_result<T: Element + Debug, U: Element + Debug>(
    device: &Device,
    image: &ArrayRef3<T>,
    (height, width): (usize, usize),
    at: [Placement; 2],
    work: impl FnOnce(&View<'_, T, Ix3>, &mut ViewMut<'_, U, Ix3>) -> warpline::Result<()>,
) -> Result<Array3<U>> {
    let (rows, columns, channels) = image.dim();
    let input = Placed::new(device, &image.to_shape((rows, columns * channels))?, at[0])?;
    let mut output = Placed::output(device, (height, width * channels), at[1])?;
    let shape = (height, width, channels);
    work(&input.view().into_shape(image.dim())?, &mut output.view_mut().into_shape(shape)?)?;
    Ok(output.read()?.to_shape(shape)?.into_owned())
}

/// Gives `check` the image as separate planes, and as the colours of a wider pixel in reverse.
pub fn with_odd_channels(
    device: &Device,
    check: impl Fn(&Array3<u8>, &View<'_, u8, Ix3>) -> Result<()>,
) -> Result<()> {
    let rgba = photo::<u8>((70, 130, 4), 5);
    let planes = device.upload(&rgba.view().permuted_axes([2, 0, 1]))?;
    check(&rgba, &planes.view().permuted_axes([1, 2, 0])?)?;
    let bgr = s![.., .., ..3;-1];
    check(&rgba.slice(bgr).to_owned(), &device.upload(&rgba)?.slice(bgr)?)
}

/// Checks that `work` takes no device memory after its first run.
pub fn assert_warm_runs_allocate_nothing(
    device: &Device,
    mut work: impl FnMut() -> warpline::Result<()>,
) -> Result<()> {
    work()?;
    let warm = device.memory_stats().allocations();
    (0..3).try_for_each(|_| work())?;
    assert_eq!(device.memory_stats().allocations(), warm);
    Ok(())
}
