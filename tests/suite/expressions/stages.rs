//! Loops whose steps apply stencils to stencils, or gather by their state, against a loop of the test's own.

use fastrand::Rng;
use ndarray::{Axis, IxDyn, s};
use warpline::{Border, Device, Expr};

use super::BORDERS;
use super::components::{self, check};
use super::graphs::seeds;
use super::loops::{self, fuses};
use crate::support::*;

cases![
    nested_stencils_equal_the_plain_loop<f32>,
    nested_stencils_equal_the_plain_loop<f64>,
    nested_stencils_equal_the_plain_loop<i16>,
    runge_kutta_is_one_pass,
    particles_gather_from_a_fixed_field,
];

type Lazy<'a, T> = Expr<'a, T, IxDyn>;

fn nested_stencils_equal_the_plain_loop<T: Number>(device: &Device) -> Result<()> {
    let grids: [&[usize]; 5] = [&[40, 67], &[3001], &[64, 128], &[18, 20, 33], &[131, 36]];
    let (mut tiled, mut all) = (0, 0);
    for seed in seeds(device, [10, 10, 10]).map(|seed| seed + 100 * size_of::<T>() as u64) {
        let mut random = Rng::with_seed(seed);
        let grid = grids[seed as usize % grids.len()].to_vec();
        let (mut shape, has_components) = (grid.clone(), seed % 3 == 0);
        shape.splice(..0, has_components.then_some(3));
        let fixed = device.upload(&uniform::<T, _>(&shape[..], (0.0, 9.0), 1))?;
        let shapes = &[shape, grid][..if has_components { 2 } else { random.usize(1..3) }];
        let (sizes, times) = ((shapes, random.usize(2..7), seed), random.usize(2..4));
        let is_tiled = check(device, sizes, &fixed, |old, fixed| {
            (0..times).fold(old, |old, _| match has_components {
                true => components::random_step(old, fixed.clone(), Axis(0), random.clone()),
                false => loops::random_step(old, fixed.clone(), random.clone()),
            })
        });
        (tiled, all) = (tiled + usize::from(is_tiled?), all + 1);
    }
    let is_tiling = device.info().ordinal().is_some() && fuses(device)?;
    assert!(tiled >= all / 4 || !is_tiling, "only {tiled} of {all} made one pass of a step");
    Ok(())
}

#[expect(clippy::reversed_empty_ranges, reason = "a slice counts those from the end")]
fn runge_kutta_is_one_pass(device: &Device) -> Result<()> {
    fn rate<'a>(u: &Lazy<'a, f32>, border: Option<Border>) -> Lazy<'a, f32> {
        let Some(border) = border else {
            let across = u.slice(s![2.., 1..-1]) + u.slice(s![1..-1, ..-2]);
            let inner = u.with(s![1..-1, 1..-1], across - 2.0 * u.slice(s![1..-1, 1..-1]));
            return inner.with(s![0, ..], inner.slice(s![1, ..]));
        };
        let near = |axis, by| u.shift(Axis(axis), by, border);
        near(0, 1) + near(0, -1) + near(1, 1) + near(1, -1) - 4.0 * u
    }
    let source = device.upload(&uniform::<f32, _>(&[150][..], (0.0, 1.0), 1))?;
    let borders = [Some(Border::Wrap), Some(Border::Nearest), Some(Border::Constant(1.0)), None];
    for (border, seed) in borders.into_iter().zip(0..) {
        let is_tiled = check(device, (&[vec![70, 150]], 5, seed), &source, |old, source| {
            let (u, rate) = (&old[0], |u| rate(&u, border) + &source);
            let a = rate(u.clone());
            let b = rate(u + 0.05 * &a);
            let c = rate(u + 0.05 * &b);
            let d = rate(u + 0.1 * &c);
            vec![u + (a + 2.0 * (b + c) + d) / 60.0]
        })?;
        assert_eq!(is_tiled, device.info().ordinal().is_some() && fuses(device)?, "{border:?}");
    }
    Ok(())
}

fn particles_gather_from_a_fixed_field(device: &Device) -> Result<()> {
    let count = if device.info().ordinal().is_some() { 3001 } else { 400_001 };
    let field = device.upload(&uniform::<i32, _>(&[7, 2][..], (-6.0, 6.0), 1))?;
    for (border, seed) in BORDERS.into_iter().zip(0..) {
        let is_tiled = check(device, (&[vec![count, 2]], 5, seed % 3), &field, |old, field| {
            let [row, column] = [0, 1].map(|at| old[0].index_axis(Axis(1), at));
            let push = field.take(Axis(0), &row.reshape(count), border);
            let drag = field.at([row - 1, column], border).insert_axis(Axis(1));
            vec![&old[0] + push - drag]
        })?;
        assert!(is_tiled || !fuses(device)?);
    }
    Ok(())
}
