//! Loops over many small systems, with short axes of components or a series in time, against a loop of the test's own.

use std::ops::ControlFlow::Continue;

use fastrand::Rng;
use ndarray::{Array2, Array3, Axis, IxDyn, Slice, SliceInfoElem};
use warpline::{Border, Device, DeviceArray, Expr, Loop, eval_all};

use super::BORDERS;
use super::graphs::{assert_same, seeds};
use super::loops::fuses;
use crate::support::*;

cases![
    mixed_components_equal_the_plain_loop<f32>,
    mixed_components_equal_the_plain_loop<i16>,
    particles_take_several_steps_in_a_pass,
    series_are_filtered_and_recorded,
];

type Lazy<'a, T> = Expr<'a, T, IxDyn>;

/// Whether the loop ran as a stencil.
pub fn check<T: Number>(
    device: &Device,
    (shapes, steps, seed): (&[Vec<usize>], usize, u64),
    fixed: &DeviceArray<T, IxDyn>,
    step: impl for<'b> Fn(Vec<Lazy<'b, T>>, Lazy<'b, T>) -> Vec<Lazy<'b, T>>,
) -> Result<bool> {
    let start = || -> warpline::Result<Vec<_>> {
        let upload = |shape: &Vec<_>| device.upload(&uniform::<T, _>(&shape[..], (0.0, 9.0), seed));
        shapes.iter().map(upload).collect()
    };
    let (mut state, mut plain) = (start()?, start()?);
    let rows = || device.zeros::<T, _>([&[steps], &shapes[0][..]].concat());
    let (mut history, mut plain_history, is_recorded) = (rows()?, rows()?, seed % 4 == 3);
    for number in 0..steps {
        plain = eval_all(step(plain.iter().map(DeviceArray::lazy).collect(), fixed.lazy()))?;
        if is_recorded {
            plain_history.index_axis_mut(Axis(0), number)?.copy_from(&plain[0])?;
        }
    }
    let plan =
        Loop::new(steps).explain(Vec::from_iter(&mut state), |it, _| step(it, fixed.lazy()))?;
    Loop::new(steps).run(Vec::from_iter(&mut state), |old, now| {
        let new = step(old, fixed.lazy());
        if is_recorded {
            now.record(&new[0], &mut history);
        }
        new
    })?;
    state.push(history);
    plain.push(plain_history);
    for (got, want) in state.iter().zip(plain) {
        assert_same(&got.to_host()?, &want.to_host()?, &format!("seed {seed}, {shapes:?}\n{plan}"));
    }
    Ok(plan.to_string().contains("steps in a pass"))
}

/// From an array with components along `axis` and one without. The values stay within their range.
pub fn random_step<'a, T: Number>(
    state: Vec<Lazy<'a, T>>,
    fixed: Lazy<'a, T>,
    axis: Axis,
    mut random: Rng,
) -> Vec<Lazy<'a, T>> {
    let blend = |a: &Lazy<'a, T>, b: &Lazy<'a, T>| match T::of(0.5).to_f64() {
        0.0 => a * T::of(3.0) + b,
        _ => a * T::of(0.4) + b * T::of(0.6),
    };
    let (mut many, mut one) = (state[0].clone(), state[1].clone());
    let (shape, grid) = (many.shape().unwrap().to_vec(), one.shape().unwrap().to_vec());
    let (count, across, border) =
        (shape[axis.0], Axis(random.usize(..grid.len())), BORDERS[random.usize(..5)]);
    let only = |part: SliceInfoElem| {
        Vec::from_iter((0..shape.len()).map(|at| if at == axis.0 { part } else { (..).into() }))
    };
    for _ in 0..random.usize(2..5) {
        let [first, second] = [(); 2].map(|()| random.usize(..count));
        match random.u8(..8) {
            0 => many = blend(&many, &many.shift(axis, 1, BORDERS[random.usize(..5)])),
            1 => many = blend(&many.flip(axis), &fixed),
            2 => many = blend(&many, &many.max_along(axis)),
            3 => one = blend(&one, &many.min_along(axis).reshape(&grid[..])),
            4 => many = blend(&many, &one.insert_axis(axis)),
            5 => many = many.with(&only(first.into())[..], many.index_axis(axis, second)),
            6 => {
                let [head, tail] = [Slice::from(..1), Slice::from(1..)].map(|it| only(it.into()));
                many = Expr::concatenate(axis, &[many.slice(&tail[..]), many.slice(&head[..])]);
            }
            _ => {
                let streamed = |at: usize| {
                    let moved =
                        state[0].index_axis(axis, at).shift(across, at as isize % 3 - 1, border);
                    blend(&many.index_axis(axis, at), &moved)
                };
                many = Expr::stack(axis, &Vec::from_iter((0..count).map(streamed)));
            }
        }
    }
    vec![many, one]
}

fn mixed_components_equal_the_plain_loop<T: Number>(device: &Device) -> Result<()> {
    let grids: [&[usize]; 3] = match device.info().ordinal() {
        Some(_) => [&[1001], &[40, 67], &[17, 20, 33]],
        None => [&[500_001], &[700, 703], &[40, 67]],
    };
    let (mut tiled, mut all) = (0, 0);
    for seed in seeds(device, [5, 12, 9]).map(|seed| seed + 100 * size_of::<T>() as u64) {
        let mut random = Rng::with_seed(seed);
        let grid = grids[seed as usize % 3].to_vec();
        let (mut shape, axis) = (grid.clone(), Axis(random.usize(..=grid.len())));
        shape.insert(axis.0, random.usize(2..6));
        let fixed = device.upload(&uniform::<T, _>(&shape[axis.0..], (0.0, 9.0), 1))?;
        let sizes = (&[shape, grid][..], random.usize(2..9), seed);
        let is_tiled = check(device, sizes, &fixed, |old, fixed| {
            random_step(old, fixed, axis, random.clone())
        });
        (tiled, all) = (tiled + usize::from(is_tiled?), all + 1);
    }
    assert!(
        tiled >= all / 3 || !fuses(device)?,
        "only {tiled} of {all} took several steps in a pass"
    );
    Ok(())
}

fn particles_take_several_steps_in_a_pass(device: &Device) -> Result<()> {
    let count = if device.info().ordinal().is_some() { 3001 } else { 150_001 };
    for (shape, axis) in [(vec![count, 3], Axis(1)), (vec![3, count], Axis(0))] {
        let centre = device.full(&shape[axis.0..], 0.5_f32)?;
        let is_tiled = check(device, (&[shape.clone(), shape], 9, 1), &centre, |old, centre| {
            let (away, speed) = (&old[0] - centre, &old[1]);
            let speed = speed - 0.1 * &away * ((&away * &away).sum_along(axis) + 0.1).rsqrt();
            vec![&old[0] + 0.1 * (&speed - speed.mean_along(axis)), speed]
        })?;
        assert!(is_tiled || !fuses(device)?);
    }
    Ok(())
}

fn series_are_filtered_and_recorded(device: &Device) -> Result<()> {
    for (steps, count, spread, every) in [(531, 40, 0, 600), (45, 1001, 0, 7), (70, 300, 1, 70)] {
        let series = random_bits::<i16, _>((steps, count), 1);
        let (mut want, mut want_levels) =
            (Array3::<i16>::zeros((steps, count, 2)), Array2::<f64>::zeros((steps, count)));
        let mut now = Array2::<i16>::ones((count, 2));
        for step in 0..steps {
            want.index_axis_mut(Axis(0), step).assign(&now);
            now = Array2::from_shape_fn((count, 2), |(at, part)| {
                let other = now[[(at + count - spread) % count, 1 - part]];
                other.wrapping_mul(3).wrapping_add(series[[step, at]])
            });
            want_levels.row_mut(step).assign(&now.column(0).mapv(f64::from));
        }

        let (series, mut state) = (device.upload(&series)?, device.ones::<i16, _>((count, 2))?);
        let (mut history, mut levels) =
            (device.zeros(want.dim())?, device.zeros((count, steps))?.reversed_axes());
        let new_loop = || Loop::new(steps).check_every(every).on_progress(|_| Continue(()));
        macro_rules! step {
            () => {
                |old, step| {
                    let at = step.number().cast::<i64>().reshape(1);
                    let input = series.lazy().take(Axis(0), &at, Border::Nearest).t();
                    let new =
                        old.flip(Axis(1)).shift(Axis(0), spread as isize, Border::Wrap) * 3 + input;
                    step.record(&old, &mut history);
                    step.record(&new.index_axis(Axis(1), 0).cast::<f64>(), &mut levels);
                    new
                }
            };
        }
        let plan = new_loop().explain(&mut state, step!())?;
        let may_tile = device.info().ordinal().is_some() && fuses(device)?;
        assert_eq!(plan.steps_per_pass() > 1, may_tile, "{plan}");
        new_loop().run(&mut state, step!())?;
        assert_eq!(
            (state.to_host()?, history.to_host()?, levels.to_host()?),
            (now, want, want_levels)
        );
    }
    Ok(())
}
