use std::collections::HashSet;

use ndarray::{Array2, ArrayRef2, s};
use proptest::prelude::*;
use warpline::{BoxCount, Device};

use crate::support::*;

cases![
    worked_examples,
    agrees_with_the_definition<u8>,
    agrees_with_the_definition<i16>,
    agrees_with_the_definition<f32>,
    agrees_with_the_definition<u64>,
    every_alignment,
    any_bit_counts_but_the_sign_of_a_zero,
    several_passes,
    too_thin_for_a_dimension,
    huge_mask_counts_its_last_pixel,
];

pub fn oracle<T: Number>(mask: &ArrayRef2<T>) -> (Vec<usize>, Vec<usize>) {
    let occupied = Vec::from_iter(mask.indexed_iter().filter(|(_, value)| value.to_f64() != 0.0));
    let sides =
        (0..32).map(|level| 1 << level).filter(|side| 2 * side <= mask.nrows().min(mask.ncols()));
    let count = |side| {
        let boxes = occupied.iter().map(|((y, x), _)| (y / side, x / side));
        (side, HashSet::<_>::from_iter(boxes).len())
    };
    sides.map(count).unzip()
}

/// One pixel in `rarity` holds random bits.
fn scattered<T: Number>(shape: (usize, usize), rarity: u32, seed: u64) -> Array2<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    random_bits(shape, seed).mapv(|bits| if random.u32(..rarity) == 0 { bits } else { T::zeroed() })
}

fn check<T: Number>(device: &Device, mask: &Array2<T>, at: Placement) -> Result<()> {
    let boxes = BoxCount::new().run(&Placed::new(device, mask, at)?.view())?;
    assert_eq!((boxes.sides().to_vec(), boxes.counts().to_vec()), oracle(mask));
    Ok(())
}

fn worked_examples(device: &Device) -> Result<()> {
    let count = |is_occupied: fn(usize, usize) -> bool| {
        let mask = Array2::from_shape_fn((256, 256), |(y, x)| u8::from(is_occupied(y, x)));
        BoxCount::new().run(&device.upload(&mask)?)
    };
    assert_eq!(count(|_, _| true)?.dimension(), Some(2.0));
    assert_eq!(count(|y, x| (y, x) == (200, 7))?.dimension(), Some(0.0));
    assert_eq!(count(|_, _| false)?.dimension(), None);
    let sierpinski = count(|y, x| x & y == 0)?;
    assert_eq!(sierpinski.counts(), [6561, 2187, 729, 243, 81, 27, 9, 3]);
    assert!((sierpinski.dimension().unwrap() - 3_f64.log2()).abs() < 1e-12);
    Ok(())
}

fn agrees_with_the_definition<T: Number>(device: &Device) -> Result<()> {
    let widths = prop_oneof![1..70_usize, 470..530_usize, 980..1100_usize];
    let inputs = (1..70_usize, widths, 1..10_u32, placements(), any::<u64>());
    property(inputs, |(height, width, rarity, at, seed)| {
        check(device, &scattered::<T>((height, width), 1 << rarity, seed), at)
    })
}

fn every_alignment(device: &Device) -> Result<()> {
    for (skip, width) in (0..16).flat_map(|skip| [(skip, 1021), (skip, 1007)]) {
        check(device, &scattered::<u8>((49, width), 9, 1), Placement::Cropped(skip))?;
    }
    Ok(())
}

fn any_bit_counts_but_the_sign_of_a_zero(device: &Device) -> Result<()> {
    fn occupied<T: Number>(device: &Device, value: T) -> Result<bool> {
        Ok(BoxCount::new().run(&device.full((40, 48), value)?)?.counts()[0] == 40 * 48)
    }
    assert!(
        occupied(device, i8::MIN)? && occupied(device, i16::MIN)? && occupied(device, i32::MIN)?
    );
    assert!(
        occupied(device, i64::MIN)? && occupied(device, f32::NAN)? && occupied(device, 1e-320)?
    );
    assert!(!occupied(device, -0.0_f32)? && !occupied(device, -0.0_f64)?);
    Ok(())
}

fn several_passes(device: &Device) -> Result<()> {
    for shape in [(1100, 1025), (20, 60_000), (70_000, 33), (600, 700)] {
        check(device, &scattered::<u8>(shape, 3000, 1), Placement::Plain)?;
    }
    Ok(())
}

fn too_thin_for_a_dimension(device: &Device) -> Result<()> {
    for (shape, counts) in [
        ((0, 5), &[][..]),
        ((5, 0), &[]),
        ((2_100_000, 1), &[]),
        ((2_100_000, 2), &[4_200_000]),
        ((3, 2_100_000), &[6_300_000]),
    ] {
        let boxes = BoxCount::new().run(&device.full(shape, 1_u8)?)?;
        assert_eq!((boxes.counts(), boxes.dimension()), (counts, None));
    }
    Ok(())
}

fn huge_mask_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut mask = device.full((65_600, 65_537), 1_u8)?;
    let boxes = BoxCount::new().run(&mask)?;
    let all = |side: &usize| 65_600_usize.div_ceil(*side) * 65_537_usize.div_ceil(*side);
    assert_eq!(boxes.counts(), Vec::from_iter(boxes.sides().iter().map(all)));
    mask.fill(0)?;
    mask.slice_mut(s![-1, -1])?.fill(1)?;
    assert_eq!(BoxCount::new().run(&mask)?.counts(), [1; 16]);
    Ok(())
}
