//! The steps of the simulations that benches/peers/programs.py defines, as a user writes them.

use std::array;

use anyhow::{Result, ensure};
use ndarray::{Array, Array2, Axis, Dimension, IntoDimension, Ix2, Ix3};
use warpline::{Border, Device, DeviceArray, Expr};

use crate::support::random;

pub type Field = DeviceArray<f32, Ix2>;
pub type Lazy<'a, D = Ix2> = Expr<'a, f32, D>;

/// The rows and the columns that each of D2Q9's populations moves by, its weight and its opposite.
pub const POPULATIONS: [([isize; 2], f32, usize); 9] = [
    ([0, 0], 4.0 / 9.0, 0),
    ([0, 1], 1.0 / 9.0, 3),
    ([1, 0], 1.0 / 9.0, 4),
    ([0, -1], 1.0 / 9.0, 1),
    ([-1, 0], 1.0 / 9.0, 2),
    ([1, 1], 1.0 / 36.0, 7),
    ([1, -1], 1.0 / 36.0, 8),
    ([-1, -1], 1.0 / 36.0, 5),
    ([-1, 1], 1.0 / 36.0, 6),
];

/// Arrays of uniform numbers, which differ from each other, on the host and on the device.
#[expect(clippy::type_complexity, reason = "it is two lists")]
pub fn noise<D: Dimension, const N: usize>(
    device: &Device,
    shape: impl IntoDimension<Dim = D>,
) -> Result<([Array<f32, D>; N], [DeviceArray<f32, D>; N])> {
    let shape = shape.into_dimension();
    let all = random((N, shape.size()), fastrand::Rng::f32);
    let hosts: [_; N] = array::from_fn(|at| {
        all.row(at).to_owned().into_shape_with_order(shape.clone()).expect("it has as many")
    });
    let arrays = hosts.iter().map(|host| device.upload(host)).collect::<Result<Vec<_>, _>>()?;
    Ok((hosts, arrays.try_into().expect("there is one for each")))
}

pub fn expect_near(got: f32, want: f64, error: f64) -> Result<()> {
    ensure!(
        (f64::from(got) - want).abs() <= error * want.abs().max(1.0),
        "the result is {got}, not {want}"
    );
    Ok(())
}

/// The four corners of a grid, and some places within.
pub fn probes((rows, columns): (usize, usize)) -> impl Iterator<Item = (usize, usize)> {
    [0, 1, rows / 2, rows - 1]
        .into_iter()
        .flat_map(move |y| [0, 5, columns / 4, columns - 1].map(|x| (y, x)))
}

pub fn wrapped(field: &Array2<f32>, (y, x): (usize, usize), [down, right]: [isize; 2]) -> f64 {
    let moved = |at: usize, by: isize, length: usize| {
        (at as isize + by).rem_euclid(length as isize) as usize
    };
    field[[moved(y, down, field.nrows()), moved(x, right, field.ncols())]].into()
}

pub fn laplacian<
    'a,
    D: Dimension + ndarray::DimMax<D, Output = D> + ndarray::DimMax<ndarray::Ix0, Output = D>,
>(
    x: &Lazy<'a, D>,
    axes: usize,
) -> Lazy<'a, D> {
    let around = (0..axes).flat_map(|axis| [1, -1].map(|by| x.shift(Axis(axis), by, Border::Wrap)));
    around.reduce(|sum, it| sum + it).expect("there is an axis") - 2.0 * axes as f32 * x
}

/// The field wraps around.
pub fn bilinear<
    'a,
    D: Dimension + ndarray::DimMax<D, Output = D> + ndarray::DimMax<ndarray::Ix0, Output = D>,
>(
    field: &'a Field,
    place: [&Lazy<'a, D>; 2],
) -> Lazy<'a, D> {
    let ([row, column], [s, t]) =
        (place.map(|it| it.floor().cast::<i32>()), place.map(|it| it - it.floor()));
    let at = |dy: i32, dx: i32| field.lazy().at([&row + dy, &column + dx], Border::Wrap);
    let [above, below] = [0, 1].map(|dy| at(dy, 0) * (1.0 - &t) + at(dy, 1) * &t);
    above * (1.0 - &s) + below * s
}

pub fn gray_scott([u, v]: [Lazy<'_>; 2]) -> [Lazy<'_>; 2] {
    let r = &u * &v * &v;
    [
        &u + 0.16 * laplacian(&u, 2) - &r + 0.035 * (1.0 - &u),
        &v + 0.08 * laplacian(&v, 2) + &r - 0.1 * &v,
    ]
}

pub fn check_gray_scott([u, v]: &[Array2<f32>; 2], next_v: &Array2<f32>) -> Result<()> {
    probes(v.dim()).try_for_each(|at| {
        let around: f64 =
            [[1, 0], [-1, 0], [0, 1], [0, -1]].iter().map(|&by| wrapped(v, at, by)).sum();
        let (u, v) = (f64::from(u[at]), f64::from(v[at]));
        expect_near(next_v[at], v + 0.08 * (around - 4.0 * v) + u * v * v - 0.1 * v, 1e-6)
    })
}

pub fn optical_flow<'a>(flow: [Lazy<'a>; 2], [ix, iy, it]: &'a [Field; 3]) -> [Lazy<'a>; 2] {
    let [u, v] = flow.map(|field| {
        let moved = |x: &Lazy<'a>, axis, by| x.shift(Axis(axis), by, Border::Nearest);
        let [above, below] = [1, -1].map(|by| moved(&field, 0, by));
        let sides = &above + &below + moved(&field, 1, 1) + moved(&field, 1, -1);
        let corners =
            moved(&above, 1, 1) + moved(&above, 1, -1) + moved(&below, 1, 1) + moved(&below, 1, -1);
        sides * (1.0 / 6.0) + corners * (1.0 / 12.0)
    });
    let t = (&u * ix + &v * iy + it) / (0.001 + ix.lazy() * ix + iy.lazy() * iy);
    [u - &t * ix, v - t * iy]
}

pub fn check_optical_flow(
    [u, v, ix, iy, it]: &[Array2<f32>; 5],
    next_u: &Array2<f32>,
) -> Result<()> {
    probes(u.dim()).try_for_each(|at @ (y, x)| {
        let [u, v] = [u, v].map(|field| {
            let near =
                |at: usize, by: usize, length: usize| (at + by).saturating_sub(1).min(length - 1);
            let weighted = |k: usize| {
                [1.0, 2.0, 1.0, 2.0, 0.0, 2.0, 1.0, 2.0, 1.0][k] / 12.0
                    * f64::from(field[[near(y, k / 3, u.nrows()), near(x, k % 3, u.ncols())]])
            };
            (0..9).map(weighted).sum::<f64>()
        });
        let [ix, iy, it] = [ix, iy, it].map(|field| f64::from(field[at]));
        expect_near(next_u[at], u - ix * (u * ix + v * iy + it) / (0.001 + ix * ix + iy * iy), 1e-5)
    })
}

pub fn lattice_boltzmann<'a>(
    fields: [Lazy<'a>; 9],
    solid: &'a DeviceArray<u8, Ix2>,
) -> [Lazy<'a>; 9] {
    let g: [_; 9] = array::from_fn(|i| {
        let [y, x] = POPULATIONS[i].0;
        fields[i].shift(Axis(0), y, Border::Wrap).shift(Axis(1), x, Border::Wrap)
    });
    let rho = g[1..].iter().fold(g[0].clone(), |sum, it| sum + it);
    let ux = (&g[1] - &g[3] + &g[5] - &g[6] - &g[7] + &g[8]) / &rho;
    let uy = (&g[2] - &g[4] + &g[5] + &g[6] - &g[7] - &g[8]) / &rho;
    let (rest, solid) = (1.0 - 1.5 * (&ux * &ux + &uy * &uy), solid.lazy());
    array::from_fn(|i| {
        let ([y, x], weight, back) = POPULATIONS[i];
        let c = 3.0 * y as f32 * &uy + 3.0 * x as f32 * &ux;
        let level = weight * &rho * (&rest + &c + 0.5 * &c * &c);
        solid.if_else(&g[back], &g[i] + 1.6 * (level - &g[i]))
    })
}

/// The populations of an even flow with a little noise, on the host and on the device, and the cylinder.
#[expect(clippy::type_complexity, reason = "it is three lists")]
pub fn channel(
    device: &Device,
    shape: (usize, usize),
) -> Result<([Array2<f32>; 9], [Field; 9], DeviceArray<u8, Ix2>)> {
    let (mut hosts, mut fields) = noise::<Ix2, 9>(device, shape)?;
    for ((host, field), ([_, x], weight, _)) in hosts.iter_mut().zip(&mut fields).zip(POPULATIONS) {
        host.mapv_inplace(|it| weight * (1.0 + 0.15 * x as f32 + 0.01 * it));
        field.copy_from_host(host)?;
    }
    let is_solid = |(y, x): (usize, usize)| {
        (y.abs_diff(shape.0 / 2).pow(2) + x.abs_diff(shape.1 / 4).pow(2) < (shape.0 / 8).pow(2))
            .into()
    };
    Ok((hosts, fields, device.upload(&Array2::from_shape_fn(shape, is_solid))?))
}

/// Collisions and bounces keep the mass that has streamed into a cell.
pub fn check_lattice_boltzmann(before: &[Array2<f32>; 9], after: &[Field; 9]) -> Result<()> {
    let after = after.iter().map(Field::to_host).collect::<Result<Vec<_>, _>>()?;
    probes(before[0].dim()).try_for_each(|at| {
        let streamed = before
            .iter()
            .zip(POPULATIONS)
            .map(|(field, (by, ..))| wrapped(field, at, by.map(|it| -it)));
        expect_near(after.iter().map(|field| field[at]).sum(), streamed.sum(), 1e-6)
    })
}

/// Places and speeds are 3×N.
pub fn n_body<'a>(
    [place, speed]: [Lazy<'a>; 2],
    mass: &'a DeviceArray<f32, ndarray::Ix1>,
) -> [Lazy<'a>; 2] {
    let d: Lazy<'a, Ix3> = place.insert_axis(Axis(1)) - place.insert_axis(Axis(2));
    let r2 = (&d * &d).sum_along(Axis(0)) + 1e-3;
    let weight = mass.lazy() / (&r2 * r2.sqrt());
    let speed = speed + 0.01 * (d * weight).sum_along(Axis(2)).index_axis(Axis(2), 0);
    [place + 0.01 * &speed, speed]
}
