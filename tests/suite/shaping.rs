//! pad, roll, tile, diff, the shifts of a spectrum, copy_within and view_as.

use ndarray::{Array2, Axis, array, s};
use num_complex::Complex;
use proptest::prelude::*;
use warpline::{Border, Device, ErrorKind};

use crate::support::*;

cases! {
    pads_with_every_border,
    rolls_tiles_and_differences,
    spectra_shift_as_in_numpy,
    copies_within_an_array,
    bytes_are_seen_as_another_type,
    bad_arguments_are_errors,
}

/// Walks out from the array one step at a time.
fn source(mut at: isize, length: usize, border: Border) -> Option<usize> {
    let last = length as isize - 1;
    while !(0..=last).contains(&at) {
        let (edge, outwards) = if at < 0 { (0, -1) } else { (last, 1) };
        at = match border {
            Border::Constant(_) => return None,
            Border::Wrap => at - outwards * (last + 1),
            Border::Reflect => 2 * edge + outwards - at,
            Border::Mirror if last > 0 => 2 * edge - at,
            _ => edge,
        };
    }
    Some(at as usize)
}

fn pads_with_every_border(device: &Device) -> Result<()> {
    use Border::*;
    let widths = [(0..20_usize, 0..20_usize), (0..20, 0..20)];
    property(((1..7_usize, 1..7_usize), widths, placements()), |(shape, widths, placement)| {
        let (host, [(top, bottom), (left, right)]) = (random_bits::<i16, _>(shape, 1), widths);
        let padded = (top + shape.0 + bottom, left + shape.1 + right);
        let (values, mut out) =
            (Placed::new(device, &host, placement)?, Placed::output(device, padded, placement)?);
        for border in [Nearest, Reflect, Mirror, Wrap, Constant(-7.0)] {
            let want = Array2::from_shape_fn(padded, |(y, x)| {
                let y = source(y as isize - top as isize, shape.0, border);
                y.zip(source(x as isize - left as isize, shape.1, border)).map_or(-7, |at| host[at])
            });
            values.view().pad_into(&widths, border, &mut out.view_mut())?;
            assert_eq!(out.read()?, want, "{border:?}");
        }
        Ok(())
    })?;
    assert_eq!(device.zeros::<u8, _>(0)?.pad(&[(1, 1)], Constant(4.0))?.to_vec()?, [4, 4]);
    Ok(())
}

fn rolls_tiles_and_differences(device: &Device) -> Result<()> {
    let distances = prop_oneof![8 => -20..20_isize, 1 => Just(isize::MIN), 1 => Just(isize::MAX)];
    let inputs =
        ((0..7_usize, 0..9_usize), 0..2_usize, distances, (0..4_usize, 0..4_usize), placements());
    property(inputs, |(shape, axis, by, repeats, placement)| {
        let host = random_bits::<i32, _>(shape, 1);
        let (values, length) = (Placed::new(device, &host, placement)?, host.shape()[axis]);
        let at = |mut index: [usize; 2], offset: i128| {
            index[axis] = (index[axis] as i128 + offset).rem_euclid(length as i128) as usize;
            host[index]
        };
        let rolled = Array2::from_shape_fn(shape, |index| at(index.into(), -(by as i128)));
        assert_eq!(values.view().roll(Axis(axis), by)?.to_host()?, rolled);

        let tiled = (shape.0 * repeats.0, shape.1 * repeats.1);
        let mut out = Placed::output(device, tiled, placement)?;
        values.view().tile_into(repeats, &mut out.view_mut())?;
        assert_eq!(
            out.read()?,
            Array2::from_shape_fn(tiled, |(y, x)| host[[y % shape.0, x % shape.1]])
        );

        let mut shorter = host.raw_dim();
        shorter[axis] = length.saturating_sub(1);
        let want = Array2::from_shape_fn(shorter, |it| at(it.into(), 1).wrapping_sub(host[it]));
        assert_eq!(values.view().diff(Axis(axis))?.to_host()?, want);
        Ok(())
    })
}

fn spectra_shift_as_in_numpy(device: &Device) -> Result<()> {
    let (values, both) = (device.arange(0, 6, 1)?.into_shape((2, 3))?, [Axis(0), Axis(1)]);
    let shifted = values.fftshift(both)?;
    assert_eq!(shifted.to_host()?, array![[5, 3, 4], [2, 0, 1]]);
    assert_eq!(shifted.ifftshift(both)?.to_host()?, values.to_host()?);
    assert_eq!(values.ifftshift([Axis(1)])?.to_host()?, array![[1, 2, 0], [4, 5, 3]]);
    assert_eq!(device.fftfreq(4, 0.5_f32)?.to_vec()?, [0.0, 0.5, -1.0, -0.5]);
    assert_eq!((device.fftfreq(1, 2.0)?.to_vec()?, device.fftfreq(0, 2.0)?.len()), (vec![0.0], 0));
    Ok(())
}

fn copies_within_an_array(device: &Device) -> Result<()> {
    let corners = [(0..8_usize, 0..8_usize), (0..8, 0..8)];
    let inputs = ((0..9_usize, 0..90_usize), corners, any::<bool>(), placements());
    property(inputs, |((rows, columns), [(y, x), (to_y, to_x)], flips, placement)| {
        let mut host = random_bits::<[u8; 3], _>((16, 100), 1);
        let mut values = Placed::new(device, &host, placement)?;
        let from = s![y..y + rows;if flips { -1 } else { 1 }, x..x + columns];
        let to = s![to_y..to_y + rows, to_x..to_x + columns];
        values.view_mut().copy_within(from, to)?;
        let part = host.slice(from).to_owned();
        host.slice_mut(to).assign(&part);
        assert_eq!(values.read()?, host);
        Ok(())
    })
}

fn bytes_are_seen_as_another_type(device: &Device) -> Result<()> {
    let mut values = device.arange(0.0_f32, 12.0, 1.0)?.into_shape((3, 4))?;
    let ends = values.slice(s![..;-2, ..])?;
    assert_eq!(
        ends.view_as::<[f32; 4]>()?.to_vec()?,
        [[8.0, 9.0, 10.0, 11.0], [0.0, 1.0, 2.0, 3.0]]
    );
    assert_eq!(values.t().view_as::<u32>()?.to_host()?, values.t().to_host()?.mapv(f32::to_bits));
    values.slice_mut(s![0, 1..3])?.view_as_mut::<Complex<f32>>()?.conj_in_place()?;
    assert_eq!(values.slice(s![0, ..])?.to_vec()?, [0.0, 1.0, -2.0, 3.0]);
    assert_eq!(device.full(1, Complex::new(1.0, 2.0))?.view_as::<f64>()?.to_vec()?, [1.0, 2.0]);
    assert_eq!(device.zeros::<u8, _>((0, 8))?.view_as::<u32>()?.dim(), (0, 2));

    let invalid = ErrorKind::InvalidArgument;
    assert_error(values.view_as::<[f32; 3]>(), ErrorKind::ShapeMismatch, &["view_as", "[3, 4]"]);
    assert_error(values.slice(s![.., ..3])?.view_as::<[f32; 3]>(), invalid, &["strides [4, 1]"]);
    assert_error(values.t().view_as::<u8>(), invalid, &["strides [1, 4]"]);
    assert_error(values.slice(s![.., 1..3])?.view_as::<f64>(), invalid, &["aligned"]);
    assert_error(values.view_as::<()>(), invalid, &["cannot be an element"]);
    assert_error(device.zeros::<u16, _>(())?.view_as::<u8>(), ErrorKind::ShapeMismatch, &["[]"]);
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (values, mut out) = (device.ones::<u8, _>(2)?, device.full(4, 5)?);
    let (invalid, mismatch) = (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch);
    assert_error(values.pad_into(&[(1, 1)], Border::Keep, &mut out), invalid, &["pad", "Keep"]);
    assert_error(values.pad_into(&[(1, 1)], Border::Constant(300.0), &mut out), invalid, &["300"]);
    assert_error(values.pad_into(&[(1, 0)], Border::Wrap, &mut out), mismatch, &["[3]"]);
    assert_error(values.pad(&[(1, 1); 2], Border::Wrap), invalid, &["2 pairs"]);
    assert_error(values.pad(&[(usize::MAX, 1)], Border::Wrap), ErrorKind::OutOfMemory, &[]);
    let empty = device.zeros::<u8, _>(0)?;
    assert_error(empty.pad_into(&[(2, 2)], Border::Wrap, &mut out), ErrorKind::Empty, &["Wrap"]);
    assert!(device.zeros::<u8, _>((2, 0))?.tile((3, usize::MAX))?.is_empty());
    assert_error(values.tile(usize::MAX), ErrorKind::OutOfMemory, &["tile"]);
    assert_error(values.view().into_dyn().tile(vec![1, 2]), invalid, &["2 repeats"]);
    assert_error(values.roll(Axis(1), 1), invalid, &["roll", "axis 1"]);
    assert_error(values.fftshift_into([Axis(0)], &mut out), mismatch, &["fftshift"]);
    assert_error(values.diff_into(Axis(0), &mut out), mismatch, &["diff", "[1]"]);
    assert_error(out.copy_within(s![..2], s![1..]), mismatch, &["copy_within", "[3]"]);
    assert_error(out.copy_within(s![..9], s![..]), invalid, &["9"]);
    assert_error(device.fftfreq(4, 0.0), invalid, &["spacing is 0"]);
    assert_eq!(out.to_vec()?, [5; 4]);
    Ok(())
}
