use ndarray::{Array2, Array3, ArrayRef3, array, s};
use proptest::prelude::*;
use warpline::{Border, Device, ErrorKind, Float, Interpolation, Remap, Sample, Warp};

use crate::images::*;
use crate::support::*;

cases![
    worked_examples,
    warps_agree_with_the_definition<u8>,
    warps_agree_with_the_definition<u16>,
    warps_agree_with_the_definition<f32>,
    remaps_agree_with_the_definition<f32>,
    remaps_agree_with_the_definition<f64>,
    smooth_maps_over_several_tiles,
    whole_places_copy_their_pixels,
    far_and_undefined_places,
    channels_may_lie_anywhere,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

#[derive(Clone, Copy, Debug)]
struct Sampling {
    interpolation: Interpolation,
    border: Border,
    by_alpha: bool,
    /// Only with a constant border.
    is_within_edges: bool,
}

const PLAIN: Sampling = Sampling {
    interpolation: Interpolation::Bilinear,
    border: Border::Constant(0.0),
    by_alpha: false,
    is_within_edges: false,
};

fn samplings() -> impl Strategy<Value = Sampling> {
    let interpolation =
        prop_oneof![3 => Just(Interpolation::Bilinear), 1 => Just(Interpolation::Nearest)];
    (interpolation, extending_borders(), prop::bool::weighted(0.3)).prop_map(
        |(interpolation, border, by_alpha)| Sampling { interpolation, border, by_alpha, ..PLAIN },
    )
}

impl Sampling {
    fn for_channels(self, channels: usize) -> Self {
        Self { by_alpha: self.by_alpha && channels.is_multiple_of(2), ..self }
    }

    fn value<T: Number>(
        self,
        image: &ArrayRef3<T>,
        [row, column]: [f64; 2],
        channel: usize,
    ) -> f64 {
        let ((height, width, channels), border) = (image.dim(), self.border);
        let sample = |y: f64, x: f64, channel| {
            let at = inside(border, y as isize, height).zip(inside(border, x as isize, width));
            at.map_or(constant_of(border), |(y, x)| image[[y, x, channel]].to_f64())
        };
        let is_within = |place: f64, side: usize| (0.0..=side as f64 - 1.0).contains(&place);
        if self.is_within_edges && !(is_within(row, height) && is_within(column, width)) {
            return constant_of(border);
        }
        if self.interpolation == Interpolation::Nearest {
            return sample((row + 0.5).floor(), (column + 0.5).floor(), channel);
        }
        let (mut sum, mut weights) = (0.0, 0.0);
        for (down, right) in [(0.0, 0.0), (0.0, 1.0), (1.0, 0.0), (1.0, 1.0)] {
            let (y, x) = (row.floor() + down, column.floor() + right);
            let alpha = if self.by_alpha && channel + 1 < channels {
                sample(y, x, channels - 1)
            } else {
                1.0
            };
            let weight = (1.0 - (y - row).abs()) * (1.0 - (x - column).abs()) * alpha;
            (sum, weights) = (sum + weight * sample(y, x, channel), weights + weight);
        }
        sum / weights
    }

    #[track_caller]
    fn assert_made<T: Number>(
        self,
        image: &ArrayRef3<T>,
        got: &ArrayRef3<T>,
        place: impl Fn(usize, usize) -> [f64; 2],
    ) {
        let want = Array3::from_shape_fn(got.dim(), |(y, x, channel)| {
            self.value(image, place(y, x), channel)
        });
        assert_samples(got, &want, photo_error::<T>());
    }
}

/// A photo whose last channel is far from zero, so that colours weighted by it are well defined.
fn picture<T: Number>(shape: Shape, seed: u64) -> Array3<T> {
    let mut image = photo::<T>(shape, seed);
    image.slice_mut(s![.., .., -1]).mapv_inplace(|alpha| T::of(alpha.to_f64().abs() / 2.0 + 100.0));
    image
}

fn check_warp<T: Sample + Number>(
    device: &Device,
    image: &Array3<T>,
    (matrix, size, sampling): ([[f64; 3]; 3], (usize, usize), Sampling),
    at: [Placement; 2],
) -> Result<()> {
    let sampling = sampling.for_channels(image.dim().2);
    let warp = Warp::perspective(matrix).size(size).interpolation(sampling.interpolation);
    let warp = warp
        .border(sampling.border)
        .within_edges(sampling.is_within_edges)
        .weight_by_alpha(sampling.by_alpha);
    let got = placed_result(device, image, size, at, |a, b| warp.run_into(a, b))?;
    sampling.assert_made(image, &got, |y, x| {
        let [row, column, scale] = matrix.map(|[a, b, c]| a * y as f64 + b * x as f64 + c);
        [row / scale, column / scale]
    });
    Ok(())
}

/// The results are SciPy's.
fn worked_examples(device: &Device) -> Result<()> {
    let image = device.upload(&array![[1.0_f32, 2.0, 4.0], [8.0, 16.0, 32.0]])?;
    let shear = Warp::affine([[1.0, 0.25, -0.5], [0.5, 1.0, 1.0]]);
    let results = [
        [2.0, 4.0, 4.0, 13.5, 25.0, 32.0],
        [2.0, 4.0, 4.0, 13.5, 25.0, 24.0],
        [9.0, 11.0, 2.0, 13.5, 18.75, 12.0],
        [9.0, 11.0, 1.0, 13.5, 15.625, 12.0],
        [39.5, 22.25, 77.0, 13.5, 51.0, 77.0],
    ];
    for (border, want) in BORDERS.into_iter().zip(results) {
        assert_eq!(shear.clone().border(border).run(&image)?.to_vec()?, want, "{border:?}");
    }
    Ok(())
}

fn warps_agree_with_the_definition<T: Sample + Number>(device: &Device) -> Result<()> {
    let row = || (-1.5..1.5, -1.5..1.5, -9.0..20.0).prop_map(<[f64; 3]>::from);
    let tilt = prop_oneof![
        Just([0.0, 0.0, 1.0]),
        (0.0..0.02, 0.0..0.02, 0.5..2.0).prop_map(<[f64; 3]>::from)
    ];
    let warps =
        ((row(), row(), tilt).prop_map(<[_; 3]>::from), (1..40_usize, 1..70_usize), samplings());
    let inputs = (shapes(), warps, [placements(), placements()], any::<u64>());
    property(inputs, |(shape, warp, at, seed)| {
        check_warp(device, &picture::<T>(shape, seed), warp, at)
    })
}

fn remaps_agree_with_the_definition<C: Float + Number>(device: &Device) -> Result<()> {
    let inputs = (
        shapes(),
        (1..40_usize, 1..70_usize),
        samplings(),
        [(); 4].map(|()| placements()),
        any::<u64>(),
    );
    property(inputs, |(shape, size, sampling, at, seed)| {
        let (image, sampling) = (picture::<u8>(shape, seed), sampling.for_channels(shape.2));
        let margin = if seed % 2 == 0 { 0.0 } else { 9.0 };
        let maps: [Array2<C>; 2] = [(shape.0, 1), (shape.1, 2)]
            .map(|(side, seed)| uniform(size, (-margin, side as f64 - 1.0 + margin), seed));
        let (rows, columns) =
            (Placed::new(device, &maps[0], at[2])?, Placed::new(device, &maps[1], at[3])?);
        let remap = Remap::new()
            .interpolation(sampling.interpolation)
            .border(sampling.border)
            .weight_by_alpha(sampling.by_alpha);
        let got = placed_result(device, &image, size, [at[0], at[1]], |a, b| {
            remap.run_into(a, &rows.view(), &columns.view(), b)
        })?;
        sampling.assert_made(&image, &got, |y, x| maps.each_ref().map(|map| map[[y, x]].to_f64()));
        Ok(())
    })
}

/// Most pixels lie well within the image or well outside it, where both back ends take a faster path.
fn smooth_maps_over_several_tiles(device: &Device) -> Result<()> {
    let matrix = [[0.613, 0.207, -20.1003], [-0.211, 0.709, 9.3003], [0.0, 0.0, 1.0]];
    let nearest = Sampling { interpolation: Interpolation::Nearest, ..PLAIN };
    let by_alpha = Sampling { by_alpha: true, border: Border::Constant(77.0), ..PLAIN };
    let clamped = Sampling { border: Border::Nearest, ..PLAIN };
    let bounded = Sampling { is_within_edges: true, ..by_alpha };
    for (channels, sampling) in [
        (1, PLAIN),
        (1, clamped),
        (1, bounded),
        (1, nearest),
        (2, by_alpha),
        (3, PLAIN),
        (4, by_alpha),
    ] {
        let (shape, warp, at) =
            ((70, 60, channels), (matrix, (150, 70), sampling), [Placement::Plain; 2]);
        check_warp(device, &picture::<u8>(shape, 1), warp, at)?;
        check_warp(device, &picture::<u16>(shape, 1), warp, at)?;
        check_warp(device, &picture::<f32>(shape, 1), warp, at)?;
    }
    Ok(())
}

fn whole_places_copy_their_pixels(device: &Device) -> Result<()> {
    let image = random_bits::<f32, _>((50, 41), 1)
        .mapv(|it| if it.abs() > 1e30 { f32::INFINITY } else { it });
    let transpose = Warp::affine([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]).size((41, 50));
    let got = transpose.border(Border::Constant(f64::NAN)).run(&device.upload(&image)?)?;
    assert_same_bits(&got.to_host()?, &image.t());
    Ok(())
}

fn far_and_undefined_places(device: &Device) -> Result<()> {
    let image = device.upload(&array![[1_u8, 2, 3], [4, 5, 6]])?;
    let places = array![[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e9 + 1.0, -1e300, 1e300]];
    let columns = device.upload(&places.broadcast((40, 6)).unwrap())?;
    let rows = device.zeros((40, 6))?;
    for (border, want) in [
        (Border::Constant(9.0), &[9; 6][..]),
        (Border::Nearest, &[0, 0, 0, 3, 1, 3]),
        (Border::Wrap, &[0, 0, 0, 2]),
    ] {
        for interpolation in [Interpolation::Bilinear, Interpolation::Nearest] {
            let got = Remap::new()
                .border(border)
                .interpolation(interpolation)
                .run(&image, &rows, &columns)?;
            assert!(got.to_vec()?.chunks(6).all(|row| row.starts_with(want)), "{border:?}");
        }
    }
    let horizon =
        Warp::perspective([[0.0; 3], [0.0, 0.0, 1.0], [0.0, 1.0, 0.0]]).border(Border::Nearest);
    assert_eq!(horizon.size((1, 2)).run(&image)?.to_vec()?, [0, 2]);

    let (empty, warp) = (device.zeros::<u8, _>((0, 3))?, Warp::affine([[0.0; 3]; 2]));
    assert_eq!(warp.run(&empty)?.dim(), (0, 3));
    assert_eq!(warp.size((1, 2)).border(Border::Constant(9.0)).run(&empty)?.to_vec()?, [9, 9]);
    Ok(())
}

fn channels_may_lie_anywhere(device: &Device) -> Result<()> {
    with_odd_channels(device, |host, view| {
        let got = Warp::affine([[0.5, 0.0, 0.25], [0.0, 1.5, -3.0]]).run(view)?.to_host()?;
        PLAIN.assert_made(host, &got, |y, x| [0.5 * y as f64 + 0.25, 1.5 * x as f64 - 3.0]);
        Ok(())
    })
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (image, mut output) = (device.zeros::<u8, _>((4, 5))?, device.full((4, 5), 7)?);
    let (invalid, mismatch) = (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch);
    let same = || Warp::affine([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    for (warp, kind, word) in [
        (Warp::affine([[1.0, 0.0, 0.0], [0.0, 1.0, f64::NAN]]), invalid, "NaN at [1, 2]"),
        (Warp::perspective([[1.0; 3], [1.0; 3], [f64::INFINITY; 3]]), invalid, "inf at [2, 0]"),
        (same().size((4, 0)), invalid, "[4, 0]"),
        (same().size((5, 4)), mismatch, "[5, 4]"),
        (same().border(Border::Keep), invalid, "Keep"),
        (same().border(Border::Constant(0.5)), invalid, "0.5"),
        (same().weight_by_alpha(true), mismatch, "has 1"),
    ] {
        assert_error(warp.run_into(&image, &mut output), kind, &["warp", word]);
    }
    let (map, other) = (device.zeros::<f32, _>((4, 5))?, device.zeros((5, 4))?);
    assert_error(
        Remap::new().run_into(&image, &map, &other, &mut output),
        mismatch,
        &["remap", "columns", "[5, 4]"],
    );
    assert_error(Remap::new().run_into(&image, &other, &other, &mut output), mismatch, &["output"]);
    let (empty, wrapping) = (device.zeros((0, 5))?, Remap::new().border(Border::Wrap));
    assert_error(
        wrapping.run_into(&empty, &map, &map, &mut output),
        ErrorKind::Empty,
        &["[0, 5]", "Wrap"],
    );
    let elsewhere = Device::cpu().new_stream()?.zeros::<f32, _>((4, 5))?;
    assert_error(
        Remap::new().run(&image, &elsewhere, &elsewhere),
        ErrorKind::DeviceMismatch,
        &["rows"],
    );
    assert_eq!(output.min_max()?, (7, 7));
    Ok(())
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut image = device.zeros::<u8, _>((65_537, 65_537))?;
    image.slice_mut(s![-1, -1..])?.fill(200)?;
    let moved = Warp::affine([[1.0, 0.0, 0.0], [0.0, 1.0, 0.5]]).run(&image)?;
    assert_eq!((moved.sum()?, moved.slice(s![-1, -3..])?.to_vec()?), (200, vec![0, 100, 100]));
    Ok(())
}
