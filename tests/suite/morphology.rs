use ndarray::{Array3, Axis, Zip, array, s};
use proptest::prelude::*;
use warpline::{Connectivity, Device, ErrorKind, Morphology, Structure};

use crate::masks::*;
use crate::support::*;

cases![
    steps_agree_with_the_definition,
    several_steps_cross_the_tiles_of_a_large_image,
    long_structures_span_several_words,
    floods_agree_with_repeated_steps,
    a_winding_hole_is_filled,
    a_hit_or_miss_tests_both_structures,
    each_frame_is_alone,
    a_cycle_ends,
    any_layout_and_type_is_a_mask,
    bad_arguments_are_errors,
];

type Mask = Array3<u8>;

/// One erosion, or else one dilation, within the area.
fn step(
    mask: &Mask,
    erodes: bool,
    offsets: &[[isize; 3]],
    border: bool,
    area: Option<&Mask>,
) -> Mask {
    let sign = if erodes { 1 } else { -1 };
    Array3::from_shape_fn(mask.dim(), |at @ (z, y, x)| {
        let mut neighbours = offsets.iter().map(|by| {
            let moved = |at: usize, by: isize| at.wrapping_add_signed(sign * by);
            mask.get((moved(z, by[0]), moved(y, by[1]), moved(x, by[2])))
                .map_or(border, |&it| it != 0)
        });
        match area {
            Some(area) if area[at] == 0 => mask[at],
            _ => u8::from(neighbours.all(|is_set| is_set == erodes) == erodes),
        }
    })
}

fn until_stable(mut mask: Mask, step: impl Fn(&Mask) -> Mask) -> Mask {
    loop {
        let next = step(&mask);
        if next == mask {
            return mask;
        }
        mask = next;
    }
}

fn run(device: &Device, operation: &Morphology, mask: &Mask, area: Option<&Mask>) -> Result<Mask> {
    let mask = device.upload(mask)?;
    let result = match area {
        Some(area) => operation.run_within(&mask, &device.upload(area)?)?,
        None => operation.run(&mask)?,
    };
    Ok(result.to_host()?)
}

/// Each with its stages, which are true for an erosion.
fn operations() -> [(Morphology, &'static [bool]); 4] {
    [
        (Morphology::erosion(), &[true]),
        (Morphology::dilation(), &[false]),
        (Morphology::opening(), &[true, false]),
        (Morphology::closing(), &[false, true]),
    ]
}

/// The density of set elements at which the first stage leaves a mixture.
fn density_for(erodes: bool, neighbours: usize) -> f64 {
    let kept = 0.6_f64.powf(1.0 / neighbours.max(1) as f64);
    if erodes { kept } else { 1.0 - kept }
}

fn check(
    device: &Device,
    (shape, entries, origin): ((usize, usize, usize), &Array3<bool>, [isize; 3]),
    (kind, times, border, has_area): (usize, usize, bool, bool),
    seed: u64,
) -> Result<()> {
    let ((operation, stages), offsets) = (operations()[kind].clone(), offsets_of(entries, origin));
    let mask = noise(shape, density_for(stages[0], offsets.len() * times * times), seed);
    let area = has_area.then(|| noise(shape, 0.8, !seed));
    let structure = Structure::new(entries).origin(origin);
    let operation = operation.structure(structure).iterations(times).border_value(border);
    let all = stages.iter().flat_map(|&erodes| std::iter::repeat_n(erodes, times));
    let want =
        all.fold(mask.clone(), |mask, erodes| step(&mask, erodes, &offsets, border, area.as_ref()));
    assert_same_bits(&run(device, &operation, &mask, area.as_ref())?, &want);
    Ok(())
}

/// Many of the structures are larger than their masks.
fn steps_agree_with_the_definition(device: &Device) -> Result<()> {
    let shapes = (1..5_usize, 1..12_usize, prop_oneof![1..18_usize, 30..70_usize]);
    let options = (0..4_usize, 0..3_usize, any::<bool>(), any::<bool>());
    let inputs = (shapes, (1..4_usize, 1..5_usize, 1..7_usize), options, any::<u64>());
    property(inputs, |(shape, size, options, seed)| {
        let (entries, mut random) =
            (noise(size, 0.5, seed / 2).mapv(|it| it > 0), fastrand::Rng::with_seed(seed));
        let origin =
            <[usize; 3]>::from(size).map(|it| random.usize(..it) as isize - it as isize / 2);
        check(device, (shape, &entries, origin), options, seed)
    })
}

fn several_steps_cross_the_tiles_of_a_large_image(device: &Device) -> Result<()> {
    let entries = array![[[false, true, true, false, false], [true, true, false, false, true]]];
    check(device, ((1, 70, 470), &entries, [0; 3]), (1, 3, false, true), 1)?;
    check(device, ((2, 33, 100), &entries, [0, 0, 2]), (0, 9, true, false), 2)?;
    check(device, ((40, 41, 3), &entries.permuted_axes([1, 2, 0]), [0; 3]), (1, 4, false, false), 3)
}

fn long_structures_span_several_words(device: &Device) -> Result<()> {
    for (length, origin) in [(31, 0), (32, -16), (33, 3), (75, 30), (400, 0)] {
        let entries = Array3::from_elem((1, 1, length), true);
        check(
            device,
            ((1, 6, 150), &entries, [0, 0, origin]),
            (length % 2, 1, length % 2 == 0, false),
            4,
        )?;
    }
    Ok(())
}

fn floods_agree_with_repeated_steps(device: &Device) -> Result<()> {
    let shapes = (1..4_usize, 1..9_usize, prop_oneof![1..18_usize, 30..40_usize]);
    let options = (any::<bool>(), any::<bool>(), prop::bool::weighted(0.8));
    property((shapes, options, any::<u64>()), |(shape, (erodes, border, is_symmetric), seed)| {
        let reach = 1 + usize::from(seed.is_multiple_of(3));
        let mut entries = noise((3, 3, 2 * reach + 1), 0.15, seed / 2);
        entries[[1, 1, reach]] = 1;
        if is_symmetric {
            entries = &entries + &entries.slice(s![..;-1, ..;-1, ..;-1]);
        }
        let entries = entries.mapv(|it| it > 0);
        let (structure, offsets) = (Structure::new(&entries), offsets_of(&entries, [0; 3]));
        let (mask, area) =
            (noise(shape, if erodes { 0.97 } else { 0.03 }, seed), noise(shape, 0.5, !seed));
        let operation = operations()[usize::from(!erodes)].0.clone().structure(structure.clone());
        let within = (seed % 5 > 0).then_some(&area);
        let got = run(device, &operation.until_stable().border_value(border), &mask, within)?;
        assert_same_bits(
            &got,
            &until_stable(mask, |it| step(it, erodes, &offsets, border, within)),
        );

        let background = 1 - &area;
        let outside = until_stable(Mask::zeros(area.dim()), |it| {
            step(it, false, &offsets, true, Some(&background))
        });
        assert_same_bits(
            &run(device, &Morphology::fill_holes().structure(structure), &area, None)?,
            &(1 - outside),
        );
        Ok(())
    })
}

fn a_winding_hole_is_filled(device: &Device) -> Result<()> {
    const SIDE: usize = 203;
    let is_path = |y: usize, x: usize| {
        (1..SIDE - 1).contains(&y)
            && (1..SIDE - 1).contains(&x)
            && (y % 2 == 1 || x == [1, SIDE - 2][y / 2 % 2])
    };
    let mut walls = ndarray::Array2::from_shape_fn((SIDE, SIDE), |(y, x)| u8::from(!is_path(y, x)));
    assert_eq!(Morphology::fill_holes().run(&device.upload(&walls)?)?.min()?, 1);
    walls[[SIDE - 1, 100]] = 0;
    assert_eq!(Morphology::fill_holes().run(&device.upload(&walls)?)?.to_host()?, walls);
    Ok(())
}

fn a_hit_or_miss_tests_both_structures(device: &Device) -> Result<()> {
    let (hits, misses) = (array![[[true, true], [false, true]]], array![[[true, false, false]]]);
    let operation = Morphology::hit_or_miss(Structure::new(&hits), Structure::new(&misses));
    for shape in [(1, 20, 45), (3, 9, 5)] {
        let mask = noise(shape, 0.6, 5);
        let hit = step(&mask, true, &offsets_of(&hits, [0; 3]), false, None);
        let missed = step(&(1 - &mask), true, &offsets_of(&misses, [0; 3]), true, None);
        assert_same_bits(
            &run(device, &operation, &mask, None)?,
            &Zip::from(&hit).and(&missed).map_collect(|a, b| a & b),
        );
    }
    Ok(())
}

fn each_frame_is_alone(device: &Device) -> Result<()> {
    let offsets = offsets_of(&entries_of(Connectivity::Full), [0; 3]);
    for (shape, axes) in stacks() {
        let stack = Stack::new(shape, axes);
        let (mask, area) = (stack.noise(0.05, 6), stack.noise(0.4, 7));
        let dilation = Morphology::dilation().structure(Connectivity::Full).axes(stack.axes());
        let (seeds, within) = (device.upload(&mask)?, device.upload(&area)?);
        let grown = stack.frames(&dilation.run(&seeds)?.to_host()?);
        let flooded =
            stack.frames(&dilation.until_stable().run_within(&seeds, &within)?.to_host()?);
        for (at, (mask, area)) in
            stack.frames(&mask).into_iter().zip(stack.frames(&area)).enumerate()
        {
            assert_same_bits(&grown[at], &step(&mask, false, &offsets, false, None));
            assert_same_bits(
                &flooded[at],
                &until_stable(mask, |it| step(it, false, &offsets, false, Some(&area))),
            );
        }
    }
    Ok(())
}

fn a_cycle_ends(device: &Device) -> Result<()> {
    let swap = Morphology::dilation().structure(Structure::new(&array![true, false, true]));
    let mask = device.upload_slice(&[1_u8, 0])?;
    assert_eq!(swap.clone().iterations(usize::MAX).run(&mask)?.to_vec()?, [0, 1]);
    assert_eq!(Morphology::dilation().iterations(usize::MAX).run(&mask)?.to_vec()?, [1, 1]);
    assert_error(swap.until_stable().run(&mask), ErrorKind::InvalidArgument, &["never", "stable"]);
    Ok(())
}

fn any_layout_and_type_is_a_mask(device: &Device) -> Result<()> {
    let offsets = offsets_of(&entries_of(Connectivity::Face), [0; 3]);
    property(
        (1..40_usize, prop_oneof![Just(64), 1..70_usize], [placements(), placements()]),
        |(height, width, at)| {
            let mask = noise((1, height, width), 0.1, 8);
            let values = mask.index_axis(Axis(0), 0);
            let mut out = Placed::output(device, (height, width), at[1])?;
            if height % 2 == 0 {
                let floats = Placed::new(device, &values.mapv(|it| -f32::from(it)), at[0])?;
                Morphology::dilation().run_into(&floats.view(), &mut out.view_mut())?;
            } else {
                let bytes = Placed::new(
                    device,
                    &(&values * (6 * height as u8 + 122 / height as u8)),
                    at[0],
                )?;
                Morphology::dilation().run_into(&bytes.view(), &mut out.view_mut())?;
            }
            assert_same_bits(
                &out.read()?.insert_axis(Axis(0)),
                &step(&mask, false, &offsets, false, None),
            );
            Ok(())
        },
    )
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    use ErrorKind::*;
    let (mask, line) = (device.zeros::<u8, _>((4, 5))?, Structure::new(&array![true, true]));
    assert_error(
        Morphology::erosion().structure(line).run(&mask),
        ShapeMismatch,
        &["[2]", "2 axes"],
    );
    let outside = Structure::from(Connectivity::Face).origin([0, 2]);
    assert_error(Morphology::erosion().structure(outside).run(&mask), InvalidArgument, &["[0, 2]"]);
    assert_error(
        Morphology::erosion().run_within(&mask, &mask.t()),
        ShapeMismatch,
        &["area", "[5, 4]"],
    );
    assert_error(
        Morphology::fill_holes().iterations(2).run(&mask),
        InvalidArgument,
        &["iterations"],
    );
    assert_eq!(Morphology::fill_holes().run(&mask.slice(s![..0, ..])?)?.dim(), (0, 5));
    Ok(())
}
