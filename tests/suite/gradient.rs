use ndarray::{Array2, ArrayRef2, array, s};
use proptest::prelude::*;
use warpline::{Border, Device, ErrorKind, Gradient, Real, Sample};

use crate::support::*;

cases![
    worked_example,
    agrees_with_the_definition<u8>,
    agrees_with_the_definition<u16>,
    agrees_with_the_definition<f32>,
    same_size_agrees_with_its_definition<u8>,
    same_size_agrees_with_its_definition<u16>,
    same_size_agrees_with_its_definition<f32>,
    every_alignment<u8>,
    every_alignment<u16>,
    every_alignment<f32>,
    ranges_find_a_planted_extreme<u8>,
    ranges_find_a_planted_extreme<u16>,
    ranges_find_a_planted_extreme<f32>,
    ranges_of_tall_images_miss_no_pixel<u8>,
    ranges_of_tall_images_miss_no_pixel<u16>,
    ranges_of_tall_images_miss_no_pixel<f32>,
    a_row_range_is_that_part_of_the_result,
    large_long_and_thin,
    nan_takes_both_ends,
    bad_arguments_are_errors,
    needs_little_scratch_and_none_once_warm,
    unread_ranges_outlast_later_calls,
    it_sees_all_that_the_kernel_before_it_wrote,
    huge_image_counts_its_last_pixel,
];

/// A sample whose difference test data can be made in too.
pub trait Pixel: Sample<Difference: Number> + Number {}
impl<T: Sample<Difference: Number> + Number> Pixel for T {}

/// Dx and Dy, straight from their definition.
pub fn oracle<T: Pixel>(image: &ArrayRef2<T>) -> [Array2<T::Difference>; 2] {
    let (height, width) = image.dim();
    let pixel = |y: usize, x: usize| image.get((y, x)).map_or(0.0, |value| value.to_f64());
    [(0, 2), (2, 0)].map(|(down, right)| {
        Array2::from_shape_fn((height + down, width + right), |(y, x)| {
            Number::of(pixel(y.wrapping_sub(down), x.wrapping_sub(right)) - pixel(y, x))
        })
    })
}

/// The same-size form, from an image that has been given a rim.
pub fn same_size_oracle<T: Pixel>(
    image: &ArrayRef2<T>,
    border: Border,
) -> [Array2<T::Difference>; 2] {
    let source = |at: usize, length: usize| match (border, at) {
        _ if (1..=length).contains(&at) => Some(at - 1),
        (Border::Nearest | Border::Reflect, _) => Some(at.min(length).saturating_sub(1)),
        (Border::Mirror, 0) => Some(1.min(length - 1)),
        (Border::Mirror, _) => Some(length.saturating_sub(2)),
        (Border::Wrap, _) => Some((at + length - 1) % length),
        _ => None,
    };
    let (height, width) = image.dim();
    let rimmed = |y, x| match (source(y, height).zip(source(x, width)), border) {
        (None, Border::Constant(fill)) => fill,
        (at, _) => image[at.unwrap()].to_f64(),
    };
    [(0, 1), (1, 0)].map(|(down, right)| {
        Array2::from_shape_fn(image.dim(), |(y, x)| {
            Number::of(rimmed(y + 1 + down, x + 1 + right) - rimmed(y + 1 - down, x + 1 - right))
        })
    })
}

/// Nothing stands for the full form.
pub fn forms() -> impl Strategy<Value = Option<Border>> + Clone {
    prop_oneof![Just(None), borders().prop_map(Some)]
}

fn borders() -> impl Strategy<Value = Border> + Clone {
    use Border::*;
    prop::sample::select(&[Nearest, Reflect, Mirror, Wrap, Constant(77.0)][..])
}

/// The operation of a form, and what it must give.
pub fn with_oracle<T: Pixel>(
    form: Option<Border>,
    image: &ArrayRef2<T>,
) -> (Gradient, [Array2<T::Difference>; 2]) {
    match form {
        Some(border) => (Gradient::new().same_size(border), same_size_oracle(image, border)),
        None => (Gradient::new(), oracle(image)),
    }
}

pub fn picture<T: Pixel>(shape: (usize, usize), seed: u64) -> Array2<T> {
    uniform(shape, [(0.0, 256.0), (0.0, 65_536.0), (-1e3, 1e3)][size_of::<T>() / 2], seed)
}

fn check<T: Pixel>(device: &Device, image: &Array2<T>, at: [Placement; 3]) -> Result<()> {
    check_form(device, None, image, at)
}

fn check_form<T: Pixel>(
    device: &Device,
    form: Option<Border>,
    image: &Array2<T>,
    at: [Placement; 3],
) -> Result<()> {
    let (gradient, [want_dx, want_dy]) = with_oracle(form, image);
    let image = Placed::new(device, image, at[0])?;
    let mut dx = Placed::output(device, want_dx.dim(), at[1])?;
    let mut dy = Placed::output(device, want_dy.dim(), at[2])?;
    let with_outputs = gradient.run_into(&image.view(), &mut dx.view_mut(), &mut dy.view_mut())?;
    assert_same_bits(&dx.read()?, &want_dx);
    assert_same_bits(&dy.read()?, &want_dy);
    for ranges in [with_outputs, gradient.ranges(&image.view())?] {
        assert_eq!(ranges.dx().ok(), naive_range(&want_dx));
        assert_eq!(ranges.dy().ok(), naive_range(&want_dy));
    }
    Ok(())
}

fn worked_example(device: &Device) -> Result<()> {
    let edges = Gradient::new().run(&device.upload(&array![[10_u8, 20, 40]])?)?;
    assert_eq!((edges.dx_range()?, edges.dy_range()?), ((-30, 40), (-40, 40)));
    let (dx, dy) = edges.into_arrays();
    assert_eq!(dx.to_host()?, array![[-10, -20, -30, 20, 40]]);
    assert_eq!(dy.to_host()?, array![[-10, -20, -40], [0, 0, 0], [10, 20, 40]]);
    Ok(())
}

fn agrees_with_the_definition<T: Pixel>(device: &Device) -> Result<()> {
    let widths = prop_oneof![1..5_usize, 28..70_usize, 70..2200_usize];
    let at = [placements(), placements(), placements()];
    property((1..12_usize, widths, at, any::<u64>()), |(height, width, at, seed)| {
        check(device, &picture::<T>((height, width), seed), at)
    })
}

fn same_size_agrees_with_its_definition<T: Pixel>(device: &Device) -> Result<()> {
    let shapes = prop_oneof![
        (1..5_usize, 1..5_usize),
        (1..140_usize, 1..140_usize),
        (1..7_usize, 250..1300_usize)
    ];
    let at = [placements(), placements(), placements()];
    property((shapes, borders(), at, any::<u64>()), |(shape, border, at, seed)| {
        check_form(device, Some(border), &picture::<T>(shape, seed), at)
    })?;
    for border in [Border::Wrap, Border::Constant(200.0)] {
        check_form(
            device,
            Some(border),
            &picture::<T>((200, 1100), 1),
            [Placement::Transposed; 3],
        )?;
        let at = [Placement::Transposed, Placement::Plain, Placement::Plain];
        check_form(device, Some(border), &picture::<T>((200, 1100), 1), at)?;
    }
    Ok(())
}

/// A GPU takes these in strips, and the frame around the strips apart.
fn ranges_of_tall_images_miss_no_pixel<T: Pixel>(device: &Device) -> Result<()> {
    let near_ends = |length: usize| prop_oneof![0..6_usize, 0..length, length - 20..length];
    let at =
        prop::sample::select(&[Placement::Plain, Placement::Cropped(3), Placement::Transposed][..]);
    let inputs = ([near_ends(141), near_ends(144)], forms(), at, 0..3_usize);
    property(inputs, |(place, form, at, skipped)| {
        let mut host = uniform::<T, _>((141, 144), (60.0, 90.0), 1);
        host[place] = T::of(240.0);
        host[[140 - place[0], place[1] ^ 1]] = T::of(0.0);
        let (gradient, wanted) = with_oracle(form, &host);
        let (image, rows) = (Placed::new(device, &host, at)?, skipped..wanted[1].nrows() - skipped);
        let ranges = gradient.rows(rows.clone()).ranges(&image.view())?;
        let want =
            wanted.map(|it| naive_range(it.slice(s![rows.start..rows.end.min(it.nrows()), ..])));
        assert_eq!([ranges.dx().ok(), ranges.dy().ok()], want);
        Ok(())
    })
}

fn every_alignment<T: Pixel>(device: &Device) -> Result<()> {
    for skip in 1..16 {
        let at = [skip, 16 - skip, skip / 2].map(Placement::Cropped);
        for width in [255 + skip, 1021, 968 + skip] {
            check(device, &picture::<T>((9, width), skip as u64), at)?;
        }
    }
    Ok(())
}

fn ranges_find_a_planted_extreme<T: Pixel>(device: &Device) -> Result<()> {
    let columns = prop_oneof![0..16_usize, 0..1021_usize, 1005..1021_usize];
    property((0..6_usize, columns), |(y, x)| {
        let mut image = uniform::<T, _>((6, 1021), (0.0, 30.0), 1);
        image[[y, x]] = T::of(240.0);
        check(device, &image, [Placement::Plain; 3])
    })
}

fn a_row_range_is_that_part_of_the_result(device: &Device) -> Result<()> {
    for width in [5, 177] {
        let host = picture::<u16>((4, width), 1);
        let (image, [dx, dy]) = (device.upload(&host)?, oracle(&host));
        for (start, end) in (0..6).flat_map(|start| (start + 1..=6).map(move |end| (start, end))) {
            let part = Gradient::new().rows(start..end).run(&image)?;
            let (dx, dy) =
                (dx.slice(s![start.min(4)..end.min(4), ..]), dy.slice(s![start..end, ..]));
            assert_eq!((part.dx().to_host()?.view(), part.dy().to_host()?.view()), (dx, dy));
            assert_eq!(
                (part.dx_range().ok(), part.dy_range().ok()),
                (naive_range(dx), naive_range(dy))
            );
        }
    }
    Ok(())
}

fn large_long_and_thin(device: &Device) -> Result<()> {
    for shape in [(2_100_000, 1), (1, 2_100_000), (1080, 1921), (40_000, 33)] {
        check(device, &picture::<u8>(shape, 1), [Placement::Plain; 3])?;
    }
    Ok(())
}

fn nan_takes_both_ends(device: &Device) -> Result<()> {
    let mut host = picture::<f32>((5, 300), 1);
    // Infinities two columns apart cancel in Dx alone.
    (host[[2, 100]], host[[2, 102]]) = (f32::INFINITY, f32::INFINITY);
    let ranges = Gradient::new().ranges(&device.upload(&host)?)?;
    let (least, greatest) = ranges.dx()?;
    assert!(least.is_nan() && greatest.is_nan());
    assert_eq!(ranges.dy()?, (f32::NEG_INFINITY, f32::INFINITY));
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let whole = Gradient::new();
    assert_error(whole.run(&device.zeros::<u8, _>((0, 5))?), ErrorKind::Empty, &["[0, 5]"]);
    assert_error(whole.ranges(&device.zeros::<u8, _>((5, 0))?), ErrorKind::Empty, &["[5, 0]"]);

    let image = device.full((3, 4), 1_u8)?;
    for rows in
        [Gradient::new().rows(2..6), Gradient::new().rows(5..), Gradient::new().rows(..=usize::MAX)]
    {
        assert_error(rows.run(&image), ErrorKind::InvalidArgument, &["gradient", "0..5"]);
    }

    for (border, word) in [(Border::Keep, "Keep"), (Border::Constant(-1.0), "-1")] {
        assert_error(
            Gradient::new().same_size(border).run(&image),
            ErrorKind::InvalidArgument,
            &[word],
        );
    }

    let (mut dx, other) = (device.full((3, 6), 9)?, device.new_stream()?);
    let outcome = whole.run_into(&image, &mut dx, &mut device.zeros((3, 4))?);
    assert_error(outcome, ErrorKind::ShapeMismatch, &["dy", "[3, 4]", "[5, 4]"]);
    let outcome = whole.run_into(&image, &mut dx, &mut other.zeros((5, 4))?);
    assert_error(
        outcome,
        ErrorKind::DeviceMismatch,
        &[&format!("{device:?}"), &format!("{other:?}")],
    );
    assert_eq!(dx.to_vec()?, [9; 18]);
    Ok(())
}

fn needs_little_scratch_and_none_once_warm(device: &Device) -> Result<()> {
    let image = device.full((1500, 1000), 1_u8)?;
    let (mut dx, mut dy) = Gradient::new().run(&image.t())?.into_arrays();
    let warm = device.memory_stats();
    assert!(warm.peak() <= image.len() + 2 * (dx.len() + dy.len()) + (1 << 20));
    for _ in 0..3 {
        assert_eq!(Gradient::new().run_into(&image.t(), &mut dx, &mut dy)?.dx()?, (-1, 1));
    }
    assert_eq!(device.memory_stats().allocations(), warm.allocations());
    Ok(())
}

fn unread_ranges_outlast_later_calls(device: &Device) -> Result<()> {
    let range_of = |level| Gradient::new().ranges(&device.full((1, 1), level)?);
    for round in 0..2 {
        let levels = (0..600_u16).map(|level| 2000 - round * 1000 - level);
        let all: Vec<_> = levels.clone().map(range_of).collect::<Result<_, _>>()?;
        for (level, ranges) in levels.zip(all) {
            assert_eq!(ranges.dy()?.1.to_f64(), f64::from(level));
        }
    }
    Ok(())
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut image = device.full((46_341, 46_341), 1_u8)?;
    image.slice_mut(s![-1, -1])?.fill(200)?;
    for view in [image.view(), image.t()] {
        let edges = Gradient::new().run(&view)?;
        assert_eq!((edges.dx_range()?, edges.dy_range()?), ((-199, 200), (-199, 200)));
        assert_eq!(edges.dx().slice(s![-1, -3..])?.to_vec()?, [-199, 1, 200]);
        assert_eq!(edges.dy().slice(s![-3.., -1])?.to_vec()?, [-199, 1, 200]);
    }
    Ok(())
}

/// On newer cards it is launched before the kernel that writes its image has drained.
fn it_sees_all_that_the_kernel_before_it_wrote(device: &Device) -> Result<()> {
    let (mut image, mut all) = (device.zeros::<u8, _>((200, 1024))?, Vec::new());
    for _ in 0..40 {
        image.add_in_place(1)?;
        all.push(Gradient::new().run(&image)?);
    }
    for (edges, level) in all.iter().zip(1..) {
        assert_eq!(edges.dx().count_nonzero()?, 4 * 200);
        assert_eq!(edges.dy_range()?, (-level, level));
    }
    Ok(())
}
