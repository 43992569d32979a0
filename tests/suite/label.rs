use ndarray::{Array2, Array3, ArrayRef3, Axis, array, s};
use proptest::prelude::*;
use warpline::{Connectivity, Device, ErrorKind, Label, Structure};

use crate::images::*;
use crate::masks::*;
use crate::support::*;

cases![
    worked_example,
    images_agree_with_a_flood_fill,
    volumes_agree_with_a_flood_fill,
    any_structure_agrees_with_a_flood_fill,
    each_frame_is_labelled_alone,
    regions_span_many_tiles,
    a_snake_is_one_region,
    whatever_is_not_zero_is_occupied,
    scratch_is_smaller_than_the_labels,
    a_stack_takes_no_more_scratch_than_one_image,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

const BOTH: [Connectivity; 2] = [Connectivity::Face, Connectivity::Full];

fn flood_fill(mask: &ArrayRef3<u8>, connectivity: Connectivity) -> (Array3<u32>, usize) {
    flood_fill_by(mask, &entries_of(connectivity))
}

fn flood_fill_by(mask: &ArrayRef3<u8>, entries: &Array3<bool>) -> (Array3<u32>, usize) {
    let steps = offsets_of(entries, [0; 3]);
    let (mut labels, mut count) = (Array3::zeros(mask.dim()), 0);
    for ((z, y, x), _) in mask.indexed_iter() {
        let mut waiting = vec![[z, y, x]];
        count += usize::from(mask[[z, y, x]] != 0 && labels[[z, y, x]] == 0);
        while let Some(at) = waiting.pop() {
            if mask.get(at).is_some_and(|&value| value != 0) && labels[at] == 0 {
                labels[at] = count as u32;
                waiting.extend(
                    steps
                        .iter()
                        .map(|step| [0, 1, 2].map(|axis| at[axis].wrapping_add_signed(step[axis]))),
                );
            }
        }
    }
    (labels, count)
}

fn check(device: &Device, mask: &ArrayRef3<u8>, connectivity: Connectivity) -> Result<usize> {
    let (labels, count) = Label::new().connectivity(connectivity).run(&device.upload(mask)?)?;
    let want = flood_fill(mask, connectivity);
    assert_same_bits(&labels.to_host()?, &want.0);
    assert_eq!(count, want.1);
    Ok(count)
}

/// The results are SciPy's.
fn worked_example(device: &Device) -> Result<()> {
    let mask = device.upload(&array![[0_u8, 1, 0, 1], [1, 0, 0, 1], [1, 0, 1, 1]])?;
    let wanted =
        [([0, 1, 0, 2, 3, 0, 0, 2, 3, 0, 2, 2], 3), ([0, 1, 0, 2, 1, 0, 0, 2, 1, 0, 2, 2], 2)];
    for (connectivity, (want, regions)) in BOTH.into_iter().zip(wanted) {
        let (labels, count) = Label::new().connectivity(connectivity).run(&mask)?;
        assert_eq!((labels.to_vec()?, count), (want.to_vec(), regions));
    }
    assert_eq!(Label::new().run(&mask.slice(s![0, ..])?)?.0.to_vec()?, [0, 1, 0, 2]);
    assert_eq!(Label::new().run(&mask.slice(s![..0, ..])?)?.1, 0);
    Ok(())
}

fn images_agree_with_a_flood_fill(device: &Device) -> Result<()> {
    let side = || prop_oneof![1..6_usize, 28..36_usize, 60..140_usize];
    let inputs = (
        side(),
        side(),
        0.0..1.1,
        prop::sample::select(&BOTH),
        [placements(), placements()],
        any::<u64>(),
    );
    property(inputs, |(height, width, density, connectivity, at, seed)| {
        let mask = noise((1, height, width), density, seed);
        let input = Placed::new(device, &mask.index_axis(Axis(0), 0), at[0])?;
        let mut output = Placed::output(device, (height, width), at[1])?;
        let count = Label::new()
            .connectivity(connectivity)
            .run_into(&input.view(), &mut output.view_mut())?;
        assert_eq!((output.read()?.insert_axis(Axis(0)), count), flood_fill(&mask, connectivity));
        Ok(())
    })
}

fn volumes_agree_with_a_flood_fill(device: &Device) -> Result<()> {
    let shapes = (1..12_usize, 1..16_usize, prop_oneof![1..6_usize, 30..70_usize]);
    property(
        (shapes, 0.0..0.5, prop::sample::select(&BOTH), any::<u64>()),
        |(shape, density, connectivity, seed)| {
            check(device, &noise(shape, density, seed), connectivity).map(drop)
        },
    )
}

fn any_structure_agrees_with_a_flood_fill(device: &Device) -> Result<()> {
    let shapes = (1..20_usize, 1..20_usize, prop_oneof![1..18_usize, 31..36_usize]);
    property((shapes, 0.05..0.6, 0.0..0.6, any::<u64>()), |(shape, density, reach, seed)| {
        let half = noise((3, 3, 3), reach, !seed);
        let entries = (&half + &half.slice(s![..;-1, ..;-1, ..;-1])).mapv(|it| it > 0);
        let (mask, label) =
            (noise(shape, density, seed), Label::new().structure(Structure::new(&entries)));
        let (labels, count) = label.run(&device.upload(&mask)?)?;
        assert_eq!((labels.to_host()?, count), flood_fill_by(&mask, &entries));
        Ok(())
    })
}

fn each_frame_is_labelled_alone(device: &Device) -> Result<()> {
    for (shape, axes) in stacks().into_iter().chain([(&[3, 700, 33][..], &[1, 2][..])]) {
        let stack = Stack::new(shape, axes);
        let (mask, label) = (stack.noise(0.45, 2), Label::new().axes(stack.axes()));
        let on_device = device.upload(&mask)?;
        let (labels, counts) = label.run_with_counts(&on_device)?;
        let (want, regions): (Vec<_>, Vec<_>) =
            stack.frames(&mask).iter().map(|frame| flood_fill(frame, BOTH[0])).unzip();
        assert_eq!(stack.frames(&labels.to_host()?), want, "{shape:?}");
        assert_eq!(counts.shape(), stack.carried());
        assert_eq!(Vec::from_iter(counts.to_vec()?.into_iter().map(|it| it as usize)), regions);
        assert_eq!(label.run(&on_device)?.1, regions.iter().sum::<usize>());
    }
    let empty = device.zeros::<u8, _>((2, 0))?;
    assert_eq!(Label::new().axes([Axis(1)]).run_with_counts(&empty)?.1.to_vec()?, [0, 0]);
    Ok(())
}

/// Each density is near that at which regions grow without bound.
fn regions_span_many_tiles(device: &Device) -> Result<()> {
    for (shape, densities) in [
        ((1, 300, 450), [0.59, 0.41]),
        ((1, 2, 9001), [0.9, 0.8]),
        ((1, 4500, 3), [0.9, 0.7]),
        ((6, 70, 140), [0.31, 0.1]),
    ] {
        for (connectivity, density) in BOTH.into_iter().zip(densities) {
            check(device, &noise(shape, density, 1), connectivity)?;
        }
    }
    let board = Array3::from_shape_fn((1, 70, 161), |(_, y, x)| ((x + y) % 2) as u8);
    assert_eq!(
        [check(device, &board, BOTH[0])?, check(device, &board, BOTH[1])?],
        [70 * 161 / 2, 1]
    );
    Ok(())
}

fn a_snake_is_one_region(device: &Device) -> Result<()> {
    const SIDE: usize = 401;
    let snake = Array2::from_shape_fn((SIDE, SIDE), |(y, x)| {
        u8::from(y % 2 == 0 || x == [SIDE - 1, 0][y / 2 % 2])
    });
    for mask in [snake.view(), snake.t()] {
        let (labels, count) = Label::new().run(&device.upload(&mask)?)?;
        assert_eq!((labels.to_host()?, count), (mask.mapv(u32::from), 1));
    }
    Ok(())
}

fn whatever_is_not_zero_is_occupied(device: &Device) -> Result<()> {
    fn labels<T: Number>(device: &Device, values: [T; 5]) -> Result<Vec<u32>> {
        Ok(Label::new().run(&device.upload_slice(&values)?)?.0.to_vec()?)
    }
    let want = [1, 0, 2, 0, 3];
    assert_eq!(labels(device, [f32::NAN, -0.0, 1e-45, 0.0, -1.0])?, want);
    assert_eq!(labels(device, [f64::NAN, -0.0, 5e-324, 0.0, -2.0])?, want);
    assert_eq!(labels(device, [i16::MIN, 0, 256, 0, 1])?, want);
    assert_eq!(labels(device, [i64::MIN, 0, 1 << 32, 0, 1])?, want);
    Ok(())
}

fn scratch_is_smaller_than_the_labels(device: &Device) -> Result<()> {
    let mask = device.upload(&noise((1, 100, 200), 0.5, 1))?;
    let mut labels = device.zeros(mask.dim())?;
    let before = device.memory_stats().in_use();
    assert_warm_runs_allocate_nothing(device, || {
        Label::new().run_into(&mask, &mut labels).map(drop)
    })?;
    assert!(device.memory_stats().peak() - before <= 4 * labels.len());
    Ok(())
}

fn a_stack_takes_no_more_scratch_than_one_image(device: &Device) -> Result<()> {
    let (mask, mut labels) = (device.full(128 * 128, 1_u8)?, device.zeros(128 * 128)?);
    let mut peak_for = |shape: Shape, axes: [usize; 2]| -> Result<usize> {
        let mut labels = labels.view_mut().into_shape(shape)?;
        Label::new().axes(axes.map(Axis)).run_into(&mask.reshape(shape)?, &mut labels)?;
        Ok(device.memory_stats().peak())
    };
    let of_image = peak_for((1, 128, 128), [1, 2])?;
    assert_eq!([peak_for((256, 8, 8), [1, 2])?, peak_for((64, 64, 4), [0, 1])?], [of_image; 2]);
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (mask, mut labels) = (device.zeros::<u8, _>((4, 5))?, device.full((5, 4), 7)?);
    assert_error(
        Label::new().run_into(&mask, &mut labels),
        ErrorKind::ShapeMismatch,
        &["label", "[5, 4]", "[4, 5]"],
    );
    assert_eq!(labels.min_max()?, (7, 7));
    assert_error(
        Label::new().run(&device.zeros::<u8, _>([2; 4])?),
        ErrorKind::ShapeMismatch,
        &["[2, 2, 2, 2]"],
    );
    assert_error(Label::new().run(&device.zeros::<u8, _>(())?), ErrorKind::ShapeMismatch, &["[]"]);
    let invalid =
        |label: Label, words| assert_error(label.run(&mask), ErrorKind::InvalidArgument, words);
    invalid(Label::new().axes([Axis(1), Axis(1)]), &["axis 1", "twice"]);
    invalid(Label::new().axes([Axis(2)]), &["axis 2"]);
    invalid(Label::new().structure(Structure::new(&array![[true, true, false]])), &["symmetric"]);
    invalid(
        Label::new().structure(Structure::new(&array![[true, true, true, true, true]])),
        &["reach"],
    );
    let (mut labels, mut counts) = (device.full((4, 5), 7)?, device.zeros(5)?);
    assert_error(
        Label::new().axes([Axis(1)]).run_with_counts_into(&mask, &mut labels, &mut counts),
        ErrorKind::ShapeMismatch,
        &["counts", "[5]", "[4]"],
    );
    Ok(())
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let mut mask = device.zeros::<u8, _>((46_341, 46_341))?;
    mask.slice_mut(s![.., 0])?.fill(1)?;
    mask.slice_mut(s![-1, -1..])?.fill(1)?;
    let (labels, count) = Label::new().run(&mask)?;
    assert_eq!(
        (count, labels.sum()?, labels.slice(s![-1, -2..])?.to_vec()?),
        (2, 46_343, vec![0, 2])
    );
    Ok(())
}
