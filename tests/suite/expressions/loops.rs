//! Loops, against the same step in a loop of the test's own, bit for bit.

use std::ops::ControlFlow;

use fastrand::Rng;
use ndarray::{Array1, Array2, ArrayD, Axis, IxDyn, SliceInfoElem, s};
use warpline::{
    Border, Device, DeviceArray, Engine, ErrorKind, Expr, Fused, Loop, Random, eval_all, iterate,
    update_all,
};

use super::BORDERS;
use super::graphs::{assert_same, seeds};
use crate::support::*;

cases![
    random_stencils_equal_the_plain_loop<f32>,
    random_stencils_equal_the_plain_loop<f64>,
    random_stencils_equal_the_plain_loop<u8>,
    random_stencils_equal_the_plain_loop<i32>,
    a_staggered_grid_takes_several_steps_in_a_pass,
    steps_have_their_numbers_and_fresh_random_numbers,
    any_other_step_is_repeated_too,
    records_tests_and_progress,
    a_state_can_be_any_view,
    bad_steps_are_errors_that_write_nothing,
    a_step_can_pad_a_torus,
    cells_rest_only_where_no_later_step_would_change_them,
    an_endless_loop_stops_whole_when_its_observer_panics,
];

type Lazy<'a, T> = Expr<'a, T, IxDyn>;

pub fn fuses(device: &Device) -> Result<bool> {
    Ok(Fused::new().engine(device)? != Engine::BuiltIn)
}

/// New values of some fields, from shifts, borders, walls and a fixed array. They stay near 1.
pub fn random_step<'a, T: Number>(
    mut values: Vec<Lazy<'a, T>>,
    fixed: Lazy<'a, T>,
    mut random: Rng,
) -> Vec<Lazy<'a, T>> {
    let (fields, shape) = (values.len(), values[0].shape().unwrap().to_vec());
    let blend = |a: &Lazy<'a, T>, b: &Lazy<'a, T>| match T::of(0.5).to_f64() {
        0.0 => a * T::of(3.0) + b,
        _ => a * T::of(0.4) + b * T::of(0.6),
    };
    // Some axes only stack grids, and each other has a border that it mostly keeps to.
    let borders = Vec::from_iter(shape.iter().map(|_| BORDERS[random.usize(..6).min(5) % 5]));
    let moving =
        Vec::from_iter((0..shape.len()).filter(|&at| at + 1 == shape.len() || random.u8(..5) > 0));
    let mut reach = 0;
    for _ in 0..random.usize(3..9) {
        let (a, b) =
            (values[values.len() - 1].clone(), values[random.usize(..values.len())].clone());
        let (axis, field) =
            (moving[random.usize(..moving.len())], values[random.usize(..fields)].clone());
        let along = |part: SliceInfoElem| {
            Vec::from_iter((0..shape.len()).map(|at| if at == axis { part } else { (..).into() }))
        };
        let border = if random.u8(..8) == 0 { BORDERS[random.usize(..5)] } else { borders[axis] };
        let source = if reach < 1 && random.bool() { (reach += 1, &b).1 } else { &field };
        values.push(match random.u8(..9) {
            0 => blend(&a, &fixed),
            1 if shape[axis] > 2 => {
                let (wall, inner) = if random.bool() { (0, 1) } else { (-1, -2) };
                a.with(
                    &along(SliceInfoElem::Index(wall))[..],
                    source.slice(&along(SliceInfoElem::Index(inner))[..]),
                )
            }
            2 if shape[axis] > 2 => {
                let [left, middle, right] = [(0, Some(-2)), (1, Some(-1)), (2, None)]
                    .map(|(start, end)| along(SliceInfoElem::Slice { start, end, step: 1 }));
                a.with(&middle[..], blend(&source.slice(&left[..]), &field.slice(&right[..])))
            }
            3 => blend(
                &a,
                &field.shift(Axis(axis), 1, border).shift(Axis(moving[0]), -1, borders[moving[0]]),
            ),
            _ => blend(
                &a,
                &source.shift(Axis(axis), [-1, 1, -1, 1, 2, -2][random.usize(..6)], border),
            ),
        });
    }
    values.into_iter().rev().take(fields).collect()
}

fn random_stencils_equal_the_plain_loop<T: Number>(device: &Device) -> Result<()> {
    let small: [&[usize]; 9] = [
        &[5],
        &[3001],
        &[2, 3],
        &[64, 64],
        &[37, 131],
        &[1, 200],
        &[9, 14, 21],
        &[12, 8, 8],
        &[30, 41, 3],
    ];
    let large: [&[usize]; 5] =
        [&[700_001], &[1000, 1024], &[701, 1003], &[96, 100, 128], &[300, 40, 61]];
    let (is_emulated, mut tiled, mut all) = (seeds(device, [0, 0, 1]).end > 0, 0, 0);
    for seed in seeds(device, [18, 14, 9])
        .map(|seed| seed + 1000 * (size_of::<T>() + size_of::<T::Sum>()) as u64)
    {
        let mut random = Rng::with_seed(seed);
        let is_large = !is_emulated && seed % 3 == 0;
        let shape = if is_large {
            large[seed as usize / 3 % large.len()]
        } else {
            small[random.usize(..small.len())]
        };
        let steps = if is_large || is_emulated {
            random.usize(2..20)
        } else {
            [1, 2, 7, 33, 700][random.usize(..5)]
        };
        let mut upload =
            |shape: &[usize]| device.upload(&uniform::<T, _>(shape, (0.0, 9.0), random.u64(..)));
        let fixed = upload(&shape[seed as usize % shape.len()..])?;
        let mut state: Vec<_> =
            (0..=seed % 3 / 2).map(|_| upload(shape)).collect::<Result<_, _>>()?;
        let mut plain: Vec<_> =
            state.iter().map(DeviceArray::try_clone).collect::<Result<_, _>>()?;
        for _ in 0..steps {
            plain = eval_all(random_step(
                plain.iter().map(DeviceArray::lazy).collect(),
                fixed.lazy(),
                random.clone(),
            ))?;
        }
        let plan = Loop::new(steps).explain(Vec::from_iter(&mut state), |old, _| {
            random_step(old, fixed.lazy(), random.clone())
        })?;
        iterate(Vec::from_iter(&mut state), steps, |old| {
            random_step(old, fixed.lazy(), random.clone())
        })?;
        for (got, want) in state.iter().zip(plain) {
            assert_same(
                &got.to_host()?,
                &want.to_host()?,
                &format!("seed {seed}, {steps} steps\n{plan}"),
            );
        }
        (tiled, all) = (tiled + usize::from(plan.steps_per_pass() > 1), all + 1);
    }
    let least =
        if device.info().ordinal().is_some() { all / 4 } else { usize::from(size_of::<T>() > 1) };
    assert!(
        tiled >= least || !fuses(device)?,
        "only {tiled} of {all} took several steps in a pass"
    );
    Ok(())
}

#[expect(clippy::reversed_empty_ranges, reason = "a slice counts those from the end")]
fn a_staggered_grid_takes_several_steps_in_a_pass(device: &Device) -> Result<()> {
    type Plane<'a> = Expr<'a, f32, ndarray::Ix2>;
    fn step([ez, hx, hy]: [Plane<'_>; 3]) -> [Plane<'_>; 3] {
        let hx = hx - 0.5 * (ez.slice(s![.., 1..]) - ez.slice(s![.., ..-1]));
        let hy = hy + 0.5 * (ez.slice(s![1.., ..]) - ez.slice(s![..-1, ..]));
        let curl = hy.slice(s![1.., 1..-1])
            - hy.slice(s![..-1, 1..-1])
            - (hx.slice(s![1..-1, 1..]) - hx.slice(s![1..-1, ..-1]));
        [ez.with(s![1..-1, 1..-1], ez.slice(s![1..-1, 1..-1]) + 0.5 * curl), hx, hy]
    }
    let (rows, columns) = if device.info().ordinal().is_some() { (61, 150) } else { (500, 601) };
    let start = || {
        [(rows, columns), (rows, columns - 1), (rows - 1, columns)]
            .map(|shape| device.upload(&uniform::<f32, _>(shape, (-1.0, 1.0), 1)).unwrap())
    };
    let (mut state, mut plain) = (start(), start());
    (0..11).try_for_each(|_| update_all(plain.each_mut(), step))?;
    let plan = Loop::new(11).explain(state.each_mut(), |old, _| step(old))?;
    assert!(plan.steps_per_pass() > 1 || !fuses(device)?, "{plan}");
    device.trim();
    let before = device.memory_stats();
    iterate(state.each_mut(), 11, step)?;
    let copy = 3 * 4 * rows * columns;
    assert!(device.memory_stats().cached() < copy + copy / 4 || !fuses(device)?, "{before:?}");
    for (got, want) in state.iter().zip(&plain) {
        assert_same_bits(&got.to_host()?, &want.to_host()?);
    }
    Ok(())
}

fn steps_have_their_numbers_and_fresh_random_numbers(device: &Device) -> Result<()> {
    for (length, steps) in [
        (77, 1),
        (77, 45),
        (8, if device.info().ordinal().is_some() { 30_000 } else { 200 }),
        (400_000, 5),
    ] {
        let (length, steps) = if seeds(device, [0, 0, 1]).end > 0 {
            (length.min(3000), steps.min(60))
        } else {
            (length, steps)
        };
        let (mut state, mut plain) =
            (device.zeros::<f64, _>(length)?, device.zeros::<f64, _>(length)?);
        let (mut random, mut same) = (Random::new(3), Random::new(3));
        for number in 0..steps {
            let (push, dice) = (
                same.lazy_normal::<f64, _>(device, length),
                same.lazy_integers(device, length, 1_u8..=6),
            );
            plain.update(|x| {
                0.5 * x.shift(Axis(0), 1, Border::Wrap) + push * dice.cast::<f64>() + number as f64
            })?;
        }
        Loop::new(steps).random(&mut random).run(&mut state, |x, step| {
            let (push, dice) = (step.normal::<f64, _>(length), step.integers(length, 1_u8..=6));
            0.5 * x.shift(Axis(0), 1, Border::Wrap)
                + push * dice.cast::<f64>()
                + step.number().cast::<f64>()
        })?;
        assert_same_bits(&state.to_host()?, &plain.to_host()?);
        assert_eq!(
            random.uniform::<f32, _>(device, 3)?.to_vec()?,
            same.uniform::<f32, _>(device, 3)?.to_vec()?
        );
    }
    Ok(())
}

/// Its state has three shapes and types, and its step has stages, a gather and reductions in chunks.
fn any_other_step_is_repeated_too(device: &Device) -> Result<()> {
    type State<'a> =
        (Expr<'a, f32, ndarray::Ix2>, Expr<'a, i32, ndarray::Ix1>, Expr<'a, f64, ndarray::Ix0>);
    fn step((x, order, total): State<'_>, rate: f32) -> State<'_> {
        let mixed = &x + rate * x.take(Axis(0), &order, Border::Wrap);
        let norm = (&mixed * &mixed).mean_along(..).sqrt();
        (mixed / &norm, order * 3 + 1, total + norm.reshape(()).cast::<f64>())
    }
    let is_emulated = seeds(device, [0, 0, 1]).end > 0;
    let start = || -> Result<_> {
        let x = device.upload(&uniform::<f32, _>(
            if is_emulated { (4, 9) } else { (40, 1000) },
            (-1.0, 1.0),
            1,
        ))?;
        Ok((device.arange(0, x.dim().0 as i32, 1)?, x, device.zeros(())?))
    };
    let ((mut order, mut x, mut total), (mut plain_order, mut plain_x, mut plain_total)) =
        (start()?, start()?);
    // The later calls can replay the graph of an earlier one, unless a scalar has changed.
    for (steps, rate) in [(0, 0.5), (101, 0.5), (26, 0.5), (26, 0.5), (26, 0.25), (3, 0.25)] {
        iterate((&mut x, &mut order, &mut total), steps, |old| step(old, rate))?;
        for _ in 0..steps {
            (plain_x, plain_order, plain_total) =
                eval_all(step((plain_x.lazy(), plain_order.lazy(), plain_total.lazy()), rate))?;
        }
        assert_same_bits(&x.to_host()?, &plain_x.to_host()?);
        assert_eq!(
            (order.to_vec()?, total.to_vec()?),
            (plain_order.to_vec()?, plain_total.to_vec()?)
        );
    }
    Ok(())
}

fn records_tests_and_progress(device: &Device) -> Result<()> {
    let mut counts = device.upload_slice(&[0_i16, 100, 200])?;
    let (mut history, mut sums) =
        (device.full((3, 300), -1_i16)?.reversed_axes(), device.zeros(300)?);
    let mut reports = Vec::new();
    let observe = |done| {
        reports.push(done);
        ControlFlow::Continue(())
    };
    let taken =
        Loop::new(300).check_every(110).on_progress(observe).run(&mut counts, |old, step| {
            step.record(&old, &mut history);
            step.record(&(old.sum_along(..) + step.number()), &mut sums);
            step.stop_when(&(&old + 1).greater(110));
            old + 1
        });
    let taken = taken?;
    assert_eq!((taken, reports, counts.to_vec()?), (220, vec![110, 220], vec![220, 320, 420]));
    assert_eq!(
        history.to_host()?,
        Array2::from_shape_fn((300, 3), |(step, at)| if step < 220 {
            (step + 100 * at) as i16
        } else {
            -1
        })
    );
    assert_eq!(
        sums.to_host()?,
        Array1::from_shape_fn(300, |step| if step < 220 { 300 + 4 * step as i64 } else { 0 })
    );

    let stop_at_14 =
        |done| if done < 14 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let taken = Loop::new(usize::MAX)
        .check_every(7)
        .on_progress(stop_at_14)
        .run(&mut counts, |old, _| old - 1)?;
    assert_eq!((taken, counts.to_vec()?), (14, vec![206, 306, 406]));
    Ok(())
}

fn a_state_can_be_any_view(device: &Device) -> Result<()> {
    for (placement, steps) in
        [(Placement::Cropped(3), 5), (Placement::Transposed, 4), (Placement::RowsIn(1), 1)]
    {
        let host = random_bits::<u32, _>((7, 9), 1);
        let (mut array, mut empty) =
            (Placed::new(device, &host, placement)?, device.zeros::<f32, _>(0)?);
        iterate((&mut empty, &mut array.view_mut()), steps, |(none, x)| {
            (none, x.shift(Axis(1), 1, Border::Wrap) + 1)
        })?;
        assert_eq!(
            array.read()?,
            super::shifted(&host, Axis(1), steps as isize, Border::Wrap)
                .mapv(|it| it.wrapping_add(steps as u32))
        );
    }
    Ok(())
}

fn bad_steps_are_errors_that_write_nothing(device: &Device) -> Result<()> {
    use ErrorKind::*;
    let (mut grid, mut short) = (device.full((2, 3), 9.0_f32)?, device.zeros::<f32, _>(4)?);
    let mut elsewhere = device.new_stream()?.ones::<f32, _>((2, 3))?;
    assert_error(
        iterate(&mut grid, 0, |x| x.t()),
        ShapeMismatch,
        &["iterate", "array 0", "[3, 2]", "[2, 3]"],
    );
    assert_error(
        iterate(&mut grid, 5, |x| x.sum_along(Axis(4))),
        InvalidArgument,
        &["sum", "axis 4"],
    );
    assert_error(iterate([&mut grid, &mut elsewhere], 5, |old| old), DeviceMismatch, &["array 1"]);
    assert_error(
        iterate(Vec::<&mut DeviceArray<f32, IxDyn>>::new(), 5, |old| old),
        Empty,
        &["no arrays"],
    );
    assert_error(
        Loop::new(5).check_every(0).run(&mut grid, |x, _| x),
        InvalidArgument,
        &["check_every"],
    );
    assert_error(
        Loop::new(5).run(&mut grid, |x, step| x + step.uniform::<f32, _>(3)),
        InvalidArgument,
        &["generator"],
    );
    let stale = iterate(&mut grid, 5, |x| x + Random::new(1).lazy_uniform::<f32, _>(device, 3));
    assert_error(stale, InvalidArgument, &["every step", "Step"]);
    let recorded = Loop::new(5).run(&mut grid, |x, step| {
        step.record(&x.max_along(..), &mut short);
        x + 1.0
    });
    assert_error(recorded, ShapeMismatch, &["record", "[4]", "[5]"]);
    let swapped = Loop::new(1).run(&mut grid, |x, outer| {
        let inner = Loop::new(1).run(&mut short, |y, inner| (std::mem::swap(outer, inner), y).1);
        assert_error(inner, InvalidArgument, &["swapped"]);
        x
    });
    assert_error(swapped, InvalidArgument, &["swapped"]);
    let mut escaped = None;
    iterate(&mut grid, 0, |x| {
        assert_error(x.slice(s![1, ..]).sum(), InvalidArgument, &["only while", "sum_along"]);
        escaped.insert(x).clone()
    })?;
    let mut other = device.zeros::<f32, _>((2, 3))?;
    assert_error(
        iterate(&mut other, 2, |x| x + escaped.unwrap()),
        InvalidArgument,
        &["only while"],
    );
    assert_eq!(grid.to_host()?.into_dyn(), ArrayD::from_elem(vec![2, 3], 9.0));
    Ok(())
}

fn a_step_can_pad_a_torus(device: &Device) -> Result<()> {
    // The CPU takes several steps in a pass only if the state exceeds its caches.
    let length = if device.info().ordinal().is_some() { 5000 } else { 700_000 };
    let mut ring = device.ones::<i32, _>(length)?;
    iterate(&mut ring, 2, |u| {
        let padded = Expr::concatenate(Axis(0), &[u.clone(), Expr::full(device, 1, 7)]);
        padded.slice(s![1..]) + u.shift(Axis(0), 1, Border::Wrap)
    })?;
    assert_eq!(ring.slice(s![-3..])?.to_vec()?, [4, 10, 9]);
    assert_eq!(ring.slice(s![..2])?.to_vec()?, [10, 4]);
    Ok(())
}

fn an_endless_loop_stops_whole_when_its_observer_panics(device: &Device) -> Result<()> {
    let (mut whole, mut wide) = (device.ones::<i32, _>((20, 30))?, device.ones::<i32, _>(6)?);
    let mut stepped = wide.slice_mut(s![..;2])?;
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let endless = Loop::new(usize::MAX).check_every(3);
        let endless = endless.on_progress(|_| std::panic::resume_unwind(Box::new(())));
        endless.run((&mut whole, &mut stepped), |(a, b), _| {
            (a.max_along(Axis(0)) + a.min_along(Axis(1)), b + 1)
        })
    }));
    assert!(outcome.is_err());
    assert_eq!((whole.min_max()?, wide.to_vec()?), ((8, 8), vec![4, 1, 4, 1, 4, 1]));
    Ok(())
}

fn cells_rest_only_where_no_later_step_would_change_them(device: &Device) -> Result<()> {
    fn newton<'a>(x: &Lazy<'a, f32>, square: &Lazy<'a, f32>) -> Lazy<'a, f32> {
        // A zero changes only its sign.
        x.equal(0.0).if_else(-x, 0.5 * (x + square / x))
    }
    let mut host = uniform::<f32, _>(600, (0.0, 20.0), 1).exp2().into_dyn();
    host.slice_mut(s![..8]).fill(0.0);
    host[9] = f32::NAN;
    let squares = device.upload(&host)?;
    for kicked_at in [None, Some(25)] {
        let (mut got, mut want) = (squares.try_clone()?, squares.try_clone()?);
        Loop::new(27).run(&mut got, |x, step| {
            let new = newton(&x, &squares.lazy());
            let Some(at) = kicked_at else { return new };
            step.number().cast::<i32>().equal(at).if_else(&new * 3.0, &new)
        })?;
        for number in 0..27 {
            let factor = if Some(number) == kicked_at { 3.0 } else { 1.0 };
            want = (newton(&want.lazy(), &squares.lazy()) * factor).eval()?;
        }
        let [got, want] = [got.to_host()?, want.to_host()?]
            .map(|it| it.mapv(|it| if it.is_nan() { 1.0 } else { it }));
        assert_same_bits(&got, &want);
    }
    Ok(())
}
