//! Random expressions on random views, against the same steps on arrays and in ndarray.

use ndarray::{Array2, Axis, Ix2, Zip};
use warpline::{Device, DeviceArray, Expr, Fused, Real};

use super::{BORDERS, engines, shifted};
use crate::support::*;

cases![agree_with_their_steps<i32>, agree_with_their_steps<f32>];

/// What the oracle does to one element.
trait Sample: Number + warpline::CastTo<i8> {
    fn arithmetic(self, operator: usize, other: Self) -> Self;
}

impl Sample for i32 {
    fn arithmetic(self, operator: usize, other: Self) -> Self {
        let quotient = if other == 0 { 0 } else { self.wrapping_div(other) };
        [self.wrapping_add(other), self.wrapping_sub(other), self.wrapping_mul(other), quotient]
            [operator]
    }
}

impl Sample for f32 {
    fn arithmetic(self, operator: usize, other: Self) -> Self {
        [self + other, self - other, self * other, self / other][operator]
    }
}

/// One value in three ways.
struct Value<'a, T> {
    lazy: Expr<'a, T, Ix2>,
    stepwise: DeviceArray<T, Ix2>,
    oracle: Array2<T>,
}

fn broadcast<T: Copy, const N: usize>(arrays: [&Array2<T>; N]) -> [Array2<T>; N] {
    let side = |axis| arrays.iter().map(|array| array.len_of(Axis(axis))).max().unwrap();
    arrays.map(|array| array.broadcast((side(0), side(1))).unwrap().to_owned())
}

/// Makes a value from earlier ones, so that some are used several times.
fn grow<'a, T: Sample>(
    values: &[Value<'a, T>],
    random: &mut fastrand::Rng,
) -> Result<Value<'a, T>> {
    let recent = values.len().saturating_sub(3);
    let [a, b, c] = [recent, 0, 0].map(|oldest| &values[random.usize(oldest..values.len())]);
    let (scalar, operator) = (T::of(random.i8(-9..10).into()), random.usize(..4));
    let (lazy, stepwise, oracle) = match random.u8(..9) {
        0..3 => {
            let [x, y] = broadcast([&a.oracle, &b.oracle]);
            let oracle = Zip::from(&x).and(&y).map_collect(|x, &y| x.arithmetic(operator, y));
            match operator {
                0 => (&a.lazy + &b.lazy, &a.stepwise + &b.stepwise, oracle),
                1 => (&a.lazy - &b.lazy, &a.stepwise - &b.stepwise, oracle),
                2 => (&a.lazy * &b.lazy, &a.stepwise * &b.stepwise, oracle),
                _ => (&a.lazy / &b.lazy, &a.stepwise / &b.stepwise, oracle),
            }
        }
        3 => (&a.lazy - scalar, &a.stepwise - scalar, a.oracle.mapv(|x| x.arithmetic(1, scalar))),
        4 => {
            let [x, y, z] = broadcast([&a.oracle, &b.oracle, &c.oracle]);
            let oracle = Zip::from(&x)
                .and(&y)
                .and(&z)
                .map_collect(|x, y, &z| if x < y { z } else { scalar });
            let stepwise = a.stepwise.less(&b.stepwise)?.if_else(&c.stepwise, scalar);
            (a.lazy.less(&b.lazy).if_else(&c.lazy, scalar), stepwise, oracle)
        }
        5 => {
            let oracle = a.oracle.mapv(|x| T::of((x.to_f64().round_ties_even() as i8).into()));
            (
                a.lazy.saturating_cast::<i8>().cast(),
                a.stepwise.saturating_cast::<i8>()?.cast(),
                oracle,
            )
        }
        _ => {
            let (axis, by) = (Axis(random.usize(..2)), random.isize(-4..5));
            let border = BORDERS[random.usize(..BORDERS.len())];
            let oracle = shifted(&a.oracle, axis, by, border);
            (a.lazy.shift(axis, by, border), a.stepwise.device().upload(&oracle), oracle)
        }
    };
    Ok(Value { lazy, stepwise: stepwise?, oracle })
}

/// Floats are equal bit for bit, except that devices differ in their NaNs.
#[track_caller]
fn assert_same<T: Real>(got: &Array2<T>, want: &Array2<T>) {
    let bits = |array: &Array2<T>| {
        array.mapv(|x| Some(x.to_f64()).filter(|x| !x.is_nan()).map(f64::to_bits))
    };
    assert_eq!(bits(got), bits(want));
}

fn agree_with_their_steps<T: Sample>(device: &Device) -> Result<()> {
    use Placement::*;
    let mut random = fastrand::Rng::with_seed(size_of::<T::Sum>() as u64);
    // Each new expression takes a GPU a compilation.
    for _ in 0..if device.info().ordinal().is_none() { 400 } else { 20 } {
        let (rows, columns) =
            [(1, 9), (7, 8), (33, 20), (3, 1100), (70, 3), (5, 64)][random.usize(..6)];
        let mut placement = || {
            [Plain, Plain, Plain, RowsIn(1), Cropped(3), Transposed, Flipped, Stepped]
                [random.usize(..8)]
        };
        let (at, out_at) = ([(); 4].map(|()| placement()), placement());
        let shapes = [(1, columns), (rows, 1), (rows, columns), (rows, columns)];
        let hosts = shapes.map(|shape| uniform::<T, _>(shape, (-50.0, 50.0), random.u64(..)));
        let arrays: Vec<_> = hosts
            .iter()
            .zip(at)
            .map(|(host, at)| Placed::new(device, host, at))
            .collect::<Result<_>>()?;
        let mut values = Vec::new();
        for (array, oracle) in arrays.iter().zip(hosts) {
            values.push(Value {
                lazy: array.view().into_lazy(),
                stepwise: array.view().try_clone()?,
                oracle,
            });
        }
        for _ in 0..random.usize(2..12) {
            values.push(grow(&values, &mut random)?);
        }
        let Value { lazy, stepwise, oracle } = values.pop().unwrap();
        assert_same(&stepwise.to_host()?, &oracle);
        for engine in engines(device) {
            let mut out = Placed::output(device, oracle.dim(), out_at)?;
            Fused::new().require(engine).store(&lazy, &mut out.view_mut()).run()?;
            assert_same(&out.read()?, &oracle);
        }
        let axis = Axis(random.usize(..2));
        match random.u8(..3) {
            0 => {
                assert_eq!(lazy.argmin_axis(axis)?.to_vec()?, stepwise.argmin_axis(axis)?.to_vec()?)
            }
            1 => assert_eq!(
                lazy.count_nonzero_axis(axis)?.to_vec()?,
                stepwise.count_nonzero_axis(axis)?.to_vec()?
            ),
            _ => assert_eq!(lazy.argmax()?, stepwise.argmax()?),
        }
    }
    Ok(())
}
