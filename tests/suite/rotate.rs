use ndarray::{Array3, ArrayRef3, Axis, array, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Interpolation, Real, Rotate};

use crate::gradient::Pixel;
use crate::images::*;
use crate::support::*;

cases![
    worked_examples,
    agrees_with_the_definition<u8>,
    agrees_with_the_definition<u16>,
    agrees_with_the_definition<f32>,
    quarter_turns_copy_bits,
    nearest_copies_the_nearest_pixel,
    hidden_colour_never_bleeds_in,
    channels_may_lie_anywhere,
    empty_long_and_thin,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

#[derive(Clone, Copy, Debug, Default)]
struct Turn {
    degrees: f64,
    expands: bool,
    fill: f64,
    by_alpha: bool,
}

impl Turn {
    fn by(degrees: f64) -> Self {
        Self { degrees, ..Self::default() }
    }

    fn operation(self) -> Rotate {
        Rotate::new(self.degrees)
            .expand(self.expands)
            .fill(self.fill)
            .weight_by_alpha(self.by_alpha)
    }

    /// The source row and column of a target pixel.
    fn source(self, from: Shape, to: Shape, (y, x): (usize, usize)) -> (f64, f64) {
        let centre = |length: usize| (length as f64 - 1.0) / 2.0;
        let (sin, cos) = self.degrees.to_radians().sin_cos();
        let (y, x) = (y as f64 - centre(to.0), x as f64 - centre(to.1));
        (centre(from.0) + x * sin + y * cos, centre(from.1) + x * cos - y * sin)
    }

    fn sample<T: Real>(self, image: &ArrayRef3<T>, y: f64, x: f64, channel: usize) -> f64 {
        let at = (y as isize as usize, x as isize as usize, channel);
        image.get(at).map_or(self.fill, |sample| sample.to_f64())
    }

    /// Colours that are weighted by an alpha of almost nothing mean little, and are not compared.
    fn assert_made<T: Real>(self, image: &ArrayRef3<T>, got: &ArrayRef3<T>) {
        let last = image.dim().2 - 1;
        let largest = image.iter().map(|it| it.to_f64().abs()).fold(self.fill.abs(), f64::max);
        // Newer cards weigh bytes in fixed point.
        let rounding = [0.52, 0.5, 0.0][size_of::<T>() / 2];
        for ((y, x, channel), sample) in got.indexed_iter() {
            let (row, column) = self.source(image.dim(), got.dim(), (y, x));
            let is_weighted = self.by_alpha && channel < last;
            let (mut sum, mut weights) = (0.0, 0.0);
            for (down, right) in [(0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)] {
                let (y, x) = (row.floor() + down, column.floor() + right);
                let alpha =
                    if is_weighted { self.sample(image, y, x, last) / largest } else { 1.0 };
                let weight = (1.0 - (y - row).abs()) * (1.0 - (x - column).abs()) * alpha;
                sum += weight * self.sample(image, y, x, channel);
                weights += weight;
            }
            let (got, want) = (sample.to_f64(), sum / weights);
            let is_near = (got - want).abs() <= rounding + 4e-6 * largest / weights;
            assert!(is_near || weights < 1e-3, "{got} at {:?}, not {want}", (y, x, channel));
        }
    }
}

fn check<T: Pixel>(
    device: &Device,
    image: &Array3<T>,
    turn: Turn,
    at: [Placement; 2],
) -> Result<()> {
    let rotate = turn.operation();
    let size = rotate.output_size((image.dim().0, image.dim().1))?;
    turn.assert_made(image, &placed_result(device, image, size, at, |a, b| rotate.run_into(a, b))?);
    Ok(())
}

fn worked_examples(device: &Device) -> Result<()> {
    let image = device.upload(&array![[1_u8, 2, 3], [4, 5, 6]])?;
    let upright = Rotate::new(90.0).expand(true).run(&image)?;
    assert_eq!(upright.to_host()?, array![[3, 6], [2, 5], [1, 4]]);
    // As `scipy.ndimage.rotate` gives them.
    assert_eq!(Rotate::new(-17.5).expand(true).output_size((300, 451))?, (422, 520));
    let image = device.upload(&array![[10_u8, 20, 30], [40, 50, 60]])?;
    assert_eq!(
        Rotate::new(30.0).fill(99.0).run(&image)?.to_host()?,
        array![[51, 25, 53], [32, 45, 75]]
    );
    Ok(())
}

fn agrees_with_the_definition<T: Pixel>(device: &Device) -> Result<()> {
    let angles = prop_oneof![3 => -400.0..400.0, 1 => (-8..8).prop_map(|it| 45.0 * f64::from(it))];
    let turns = (angles, any::<[bool; 3]>());
    // Only these have tiles that lie wholly inside.
    let shapes = prop_oneof![shapes(), (100..140_usize, 100..140_usize, 1..=4_usize)];
    let inputs = (shapes, turns, [placements(), placements()], any::<u64>());
    property(inputs, |(shape, (degrees, [expands, is_filled, by_alpha]), at, seed)| {
        let (fill, by_alpha) = (if is_filled { 99.0 } else { 0.0 }, by_alpha && shape.2 % 2 == 0);
        let mut image = photo::<T>(shape, seed);
        if by_alpha {
            image.mapv_inplace(|sample| T::of(sample.to_f64().abs()));
        }
        check(device, &image, Turn { degrees, expands, fill, by_alpha }, at)
    })?;
    (1..=4).try_for_each(|channels| {
        check(device, &photo::<T>((130, 141, channels), 1), Turn::by(30.0), [Placement::Plain; 2])
    })
}

fn quarter_turns_copy_bits(device: &Device) -> Result<()> {
    for (shape, expands) in [((131, 100, 2), true), ((97, 97, 1), false)] {
        // These include NaNs, infinities and subnormals.
        let host = random_bits::<f32, _>(shape, 1);
        let (image, mut want) = (device.upload(&host)?, host);
        for quarters in -4..6 {
            let rotate = Rotate::new(90.0 * f64::from(quarters)).expand(expands).fill(9.0);
            assert_same_bits(&rotate.run(&image)?.to_host()?, &want);
            want.swap_axes(0, 1);
            want.invert_axis(Axis(0));
        }
    }
    let image = device.upload(&array![[1_u8, 2, 3, 4], [5, 6, 7, 8]])?;
    assert_eq!(Rotate::new(90.0).run(&image)?.to_host()?, array![[0, 3, 7, 0], [0, 2, 6, 0]]);
    Ok(())
}

fn nearest_copies_the_nearest_pixel(device: &Device) -> Result<()> {
    let (host, turn) = (photo::<u16>((120, 131, 3), 1), Turn { fill: 7.0, ..Turn::by(23.0) });
    let rotate = turn.operation().interpolation(Interpolation::Nearest);
    for ((y, x, channel), got) in rotate.run(&device.upload(&host)?)?.to_host()?.indexed_iter() {
        let (row, column) = turn.source(host.dim(), host.dim(), (y, x));
        let is_tie = [row, column].iter().any(|at| (at - at.round()).abs() > 0.49999);
        let want = turn.sample(&host, row.round(), column.round(), channel);
        assert!(is_tie || f64::from(*got) == want, "{got} at {:?}, not {want}", (y, x));
    }
    Ok(())
}

fn hidden_colour_never_bleeds_in(device: &Device) -> Result<()> {
    let is_shown = |y: usize, x: usize| (y / 7 + x / 5) % 2;
    let host = Array3::from_shape_fn((120, 130, 4), |(y, x, channel)| {
        [[255_u8, 0, 0, 0], [20, 200, 250, 255]][is_shown(y, x)][channel]
    });
    let got = Rotate::new(30.0).weight_by_alpha(true).run(&device.upload(&host)?)?.to_host()?;
    let visible = Vec::from_iter(got.lanes(Axis(2)).into_iter().filter(|pixel| pixel[3] > 0));
    assert!(visible.len() > 5000);
    assert!(visible.iter().all(|pixel| pixel.slice(s![..3]) == array![20, 200, 250]));
    Ok(())
}

fn channels_may_lie_anywhere(device: &Device) -> Result<()> {
    with_odd_channels(device, |host, image| {
        Turn::by(-8.0).assert_made(host, &Rotate::new(-8.0).run(image)?.to_host()?);
        Ok(())
    })
}

fn empty_long_and_thin(device: &Device) -> Result<()> {
    for shape in [(0, 5), (5, 0)] {
        let turned = Rotate::new(30.0).expand(true).run(&device.zeros::<u8, _>(shape)?)?;
        assert_eq!(turned.dim(), shape);
    }
    for shape in [(2_100_000, 1, 1), (1, 2_100_000, 1)] {
        check(device, &photo::<u8>(shape, 1), Turn::by(180.000_01), [Placement::Plain; 2])?;
    }
    check(device, &photo::<u16>((60, 16_384, 1), 1), Turn::by(0.02), [Placement::Plain; 2])
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (image, mut output) = (device.zeros::<u8, _>((3, 4))?, device.full((3, 4), 9_u8)?);
    let mut run = |rotate: Rotate| rotate.run_into(&image, &mut output);
    for degrees in [f64::NAN, f64::INFINITY] {
        assert_error(run(Rotate::new(degrees)), ErrorKind::InvalidArgument, &["rotate", "angle"]);
    }
    let rotate = Rotate::new(90.0);
    assert_error(
        run(rotate.clone().fill(256.0)),
        ErrorKind::InvalidArgument,
        &["fill", "256", "u8"],
    );
    assert_error(run(rotate.clone().weight_by_alpha(true)), ErrorKind::ShapeMismatch, &["alpha"]);
    assert_error(run(rotate.clone().expand(true)), ErrorKind::ShapeMismatch, &["[3, 4]", "[4, 3]"]);
    let elsewhere = device.new_stream()?.zeros((3, 4))?;
    assert_error(rotate.run_into(&elsewhere, &mut output), ErrorKind::DeviceMismatch, &[]);
    assert_eq!(output.to_vec()?, [9; 12]);
    let line = device.zeros::<f32, _>((1, 2_100_000))?;
    assert_error(Rotate::new(45.0).expand(true).run(&line), ErrorKind::OutOfMemory, &["TiB"]);
    assert_warm_runs_allocate_nothing(device, || rotate.run_into(&image, &mut output))
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut image = device.full((65_600, 65_500), 1_u8)?;
    image.slice_mut(s![-1, -1])?.fill(200)?;
    image.slice_mut(s![0, 0])?.fill(100)?;
    for image in [image.view(), image.view().into_shape((1, image.len()))?] {
        let turned = Rotate::new(180.0).run(&image)?;
        assert_eq!(turned.slice(s![0, ..2])?.to_vec()?, [200, 1]);
        assert_eq!(turned.slice(s![-1, -2..])?.to_vec()?, [1, 100]);
    }
    Ok(())
}
