//! What the cases of the image operations share.

use std::fmt::Debug;

use ndarray::{Array3, ArrayRef3, Ix3, s};
use proptest::prelude::*;
use warpline::{Device, Element, View, ViewMut};

use crate::support::*;

pub type Shape = (usize, usize, usize);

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
        2 => (0.0, 65_536.0),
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
