//! Arithmetic, comparisons and casts.

use ndarray::{Array2, Ix2, Zip, array, s};
use proptest::prelude::*;
use warpline::{CastTo, Device, ErrorKind, Real, View, ViewMut};

use crate::numbers::{Value, Wide, assert_value, awkward_values, c32, c64, values, widened};
use crate::support::*;

cases![
    agrees<u8>,
    agrees<u16>,
    agrees<u32>,
    agrees<u64>,
    agrees<i8>,
    agrees<i16>,
    agrees<i32>,
    agrees<i64>,
    agrees<f32>,
    agrees<f64>,
    agrees<c32>,
    agrees<c64>,
    orders<u8>,
    orders<u16>,
    orders<u32>,
    orders<u64>,
    orders<i8>,
    orders<i16>,
    orders<i32>,
    orders<i64>,
    orders<f32>,
    orders<f64>,
    casts<u8>,
    casts<u16>,
    casts<u32>,
    casts<u64>,
    casts<i8>,
    casts<i16>,
    casts<i32>,
    casts<i64>,
    casts<f32>,
    casts<f64>,
    complex_casts_and_parts,
    operators_take_scalars_on_either_side,
    in_place_forms_follow_the_layout,
    many_axes_broadcast,
    operands_are_read_in_place,
    misfits_leave_the_output_alone,
    long_and_thin,
    huge_arrays,
];

type Inputs = ((usize, usize), [u8; 3], [Placement; 4], u64);

fn inputs() -> impl Strategy<Value = Inputs> {
    let columns = prop_oneof![0..40_usize, Just(64), Just(1021)];
    let placements = [placements(), placements(), placements(), placements()];
    ((0..5_usize, columns), [0..1_u8, 0..6, 0..6], placements, any::<u64>())
}

/// Three operands that broadcast to one shape.
struct Trial<'a, T> {
    device: &'a Device,
    shape: (usize, usize),
    wide: [Array2<Wide>; 3],
    placed: Vec<Placed<T>>,
    output: Placement,
}

type Call<'a, T, O> =
    &'a dyn Fn([&View<'_, T, Ix2>; 3], &mut ViewMut<'_, O, Ix2>) -> warpline::Result<()>;

impl<'a, T: Value> Trial<'a, T> {
    fn new(device: &'a Device, (shape, repeats, placements, seed): Inputs) -> Result<Self> {
        let hosts = [0, 1, 2].map(|at| {
            let own = [(1, shape.1), (shape.0, 1), (1, 1)]
                .get(usize::from(repeats[at]).wrapping_sub(3))
                .copied();
            awkward_values::<T, _>(own.unwrap_or(shape), seed ^ at as u64)
        });
        let placed = (0..3).map(|at| Placed::new(device, &hosts[at], placements[at]));
        Ok(Self {
            device,
            shape,
            placed: placed.collect::<Result<_>>()?,
            wide: hosts.map(|host| widened(&host.broadcast(shape).unwrap())),
            output: placements[3],
        })
    }

    /// `error` is in tolerances of the result's magnitude.
    fn check<O: Value>(
        &self,
        name: &str,
        call: Call<'_, T, O>,
        oracle: &dyn Fn([Wide; 3]) -> Wide,
        error: f64,
    ) -> Result<()> {
        let mut out = Placed::output(self.device, self.shape, self.output)?;
        call([0, 1, 2].map(|at| self.placed[at].view()).each_ref(), &mut out.view_mut())?;
        let [a, b, c] = &self.wide;
        Zip::from(&out.read()?).and(a).and(b).and(c).for_each(|&got, &a, &b, &c| {
            let want = oracle([a, b, c]);
            let error = error * tolerance::<O::Part>() * (1.0 + want.complex().norm());
            assert_value(name, got, want, if error.is_nan() { 0.0 } else { error });
        });
        Ok(())
    }
}

/// An oracle from a formula for each kind of number.
fn by_kind(
    of_integers: fn(i128, i128, i128) -> i128,
    of_floats: fn(f64, f64, f64) -> f64,
    of_complex: fn(c64, c64, c64) -> c64,
) -> impl Fn([Wide; 3]) -> Wide {
    move |operands| match operands {
        [Wide::Integer(a), Wide::Integer(b), Wide::Integer(c)] => {
            Wide::Integer(of_integers(a, b, c))
        }
        [Wide::Float(a), Wide::Float(b), Wide::Float(c)] => Wide::Float(of_floats(a, b, c)),
        [a, b, c] => Wide::Complex(of_complex(a.complex(), b.complex(), c.complex())),
    }
}

fn mask(holds: bool) -> Wide {
    Wide::Integer(holds.into())
}

fn integer_power(base: i128, exponent: i128, _: i128) -> i128 {
    if exponent < 0 {
        return if base.abs() == 1 { base.pow(u32::from(exponent % 2 != 0)) } else { 0 };
    }
    let high =
        base.wrapping_pow(1 << 16).wrapping_pow(1 << 16).wrapping_pow((exponent >> 32) as u32);
    high.wrapping_mul(base.wrapping_pow(exponent as u32))
}

fn agrees<T: Value<Part: Value>>(device: &Device) -> Result<()> {
    // Real results are rounded once, and so are exact.
    let error = f64::from(size_of::<T>() > size_of::<T::Part>());
    property(inputs(), |inputs| {
        let trial = Trial::<T>::new(device, inputs)?;
        let add = by_kind(|a, b, _| a + b, |a, b, _| a + b, |a, b, _| a + b);
        trial.check("add", &|[a, b, _], out| a.add_into(b, out), &add, 0.0)?;
        let sub = by_kind(|a, b, _| a - b, |a, b, _| a - b, |a, b, _| a - b);
        trial.check("sub", &|[a, b, _], out| a.sub_into(b, out), &sub, 0.0)?;
        let mul = by_kind(|a, b, _| a.wrapping_mul(b), |a, b, _| a * b, |a, b, _| a * b);
        trial.check("mul", &|[a, b, _], out| a.mul_into(b, out), &mul, error)?;
        let div =
            by_kind(|a, b, _| a.checked_div(b).unwrap_or(0), |a, b, _| a / b, |a, b, _| a / b);
        let loose = |operands| match div(operands) {
            Wide::Complex(z) if !z.is_finite() => Wide::Complex(c64::new(f64::INFINITY, 0.0)),
            quotient => quotient,
        };
        trial.check("div", &|[a, b, _], out| a.div_into(b, out), &loose, error)?;
        let mul_add =
            by_kind(|a, b, c| a.wrapping_mul(b).wrapping_add(c), f64::mul_add, |a, b, c| a * b + c);
        trial.check("mul_add", &|[a, b, c], out| a.mul_add_into(b, c, out), &mul_add, error)?;
        let pow = by_kind(
            integer_power,
            |a, b, _| a.powf(b),
            |a, b, _| match a == c64::ZERO {
                true if b != c64::ZERO => (if b.re > 0.0 { 0.0 } else { f64::INFINITY }).into(),
                _ => a.powc(b),
            },
        );
        trial.check("pow", &|[a, b, _], out| a.pow_into(b, out), &pow, 1.0)?;
        let neg = by_kind(|a, _, _| -a, |a, _, _| -a, |a, _, _| -a);
        trial.check("neg", &|[a, ..], out| a.neg_into(out), &neg, 0.0)?;
        let abs = by_kind(|a, _, _| a.abs(), |a, _, _| a.abs(), |a, _, _| a.norm().into());
        trial.check("abs", &|[a, ..], out| a.abs_into(out), &abs, error)?;
        let conj = by_kind(|a, _, _| a, |a, _, _| a, |a, _, _| a.conj());
        trial.check("conj", &|[a, ..], out| a.conj_into(out), &conj, 0.0)?;

        trial.check(
            "==",
            &|[a, b, _], out| a.equal_into(b, out),
            &|[a, b, _]| mask(a == b),
            0.0,
        )?;
        trial.check(
            "!=",
            &|[a, b, _], out| a.not_equal_into(b, out),
            &|[a, b, _]| mask(a != b),
            0.0,
        )?;
        let and = |[a, b, _]: [Wide; 3]| mask(!a.is_zero() && !b.is_zero());
        trial.check("and", &|[a, b, _], out| a.logical_and_into(b, out), &and, 0.0)?;
        let or = |[a, b, _]: [Wide; 3]| mask(!a.is_zero() || !b.is_zero());
        trial.check("or", &|[a, b, _], out| a.logical_or_into(b, out), &or, 0.0)?;
        let choose = |[a, b, c]: [Wide; 3]| if a.is_zero() { b } else { c };
        trial.check(
            "if_else",
            &|[a, b, c], out| a.logical_not()?.if_else_into(b, c, out),
            &choose,
            0.0,
        )
    })
}

fn orders<T: Value + Real>(device: &Device) -> Result<()> {
    use std::cmp::Ordering::{self, Equal, Greater, Less};
    let order = |a: Wide, b: Wide| T::narrowed(a).partial_cmp(&T::narrowed(b));
    let is = |wanted: &'static [Ordering]| {
        move |[a, b, _]: [Wide; 3]| mask(order(a, b).is_some_and(|found| wanted.contains(&found)))
    };
    let pick = |wanted, a, b| match order(a, b) {
        None => Wide::Float(f64::NAN),
        Some(found) if found == wanted => a,
        Some(_) => b,
    };
    property(inputs(), |inputs| {
        let trial = Trial::<T>::new(device, inputs)?;
        trial.check("<", &|[a, b, _], out| a.less_into(b, out), &is(&[Less]), 0.0)?;
        trial.check("<=", &|[a, b, _], out| a.less_equal_into(b, out), &is(&[Less, Equal]), 0.0)?;
        trial.check(">", &|[a, b, _], out| a.greater_into(b, out), &is(&[Greater]), 0.0)?;
        trial.check(
            ">=",
            &|[a, b, _], out| a.greater_equal_into(b, out),
            &is(&[Greater, Equal]),
            0.0,
        )?;
        trial.check(
            "minimum",
            &|[a, b, _], out| a.minimum_into(b, out),
            &|[a, b, _]| pick(Less, a, b),
            0.0,
        )?;
        trial.check(
            "maximum",
            &|[a, b, _], out| a.maximum_into(b, out),
            &|[a, b, _]| pick(Greater, a, b),
            0.0,
        )?;
        let clamp = |[a, b, c]: [Wide; 3]| pick(Less, pick(Greater, a, b), c);
        trial.check("clamp", &|[a, b, c], out| a.clamp_into(b, c, out), &clamp, 0.0)?;
        let fmod = by_kind(|a, b, _| a.checked_rem(b).unwrap_or(0), |a, b, _| a % b, |a, _, _| a);
        trial.check("fmod", &|[a, b, _], out| a.fmod_into(b, out), &fmod, 0.0)
    })
}

fn cast<T: Value + CastTo<U>, U: Value>(device: &Device, host: &Array2<T>) -> Result<()> {
    for placement in [Placement::Plain, Placement::Cropped(1)] {
        let got = Placed::new(device, host, placement)?.view().cast::<U>()?.to_host()?;
        Zip::from(&got)
            .and(host)
            .for_each(|&got, value| assert_value("cast", got, value.widened(), 0.0));
    }
    Ok(())
}

fn casts<T: Value + Real>(device: &Device) -> Result<()> {
    let mut host = awkward_values::<T, _>((9, 131), 1);
    for (index, value) in host.row_mut(0).iter_mut().enumerate() {
        *value = T::narrowed(Wide::Float((-1.5_f64).powi(index as i32)));
    }
    macro_rules! to {
        ($($type:ty)*) => { $(cast::<T, $type>(device, &host)?;)* };
    }
    to!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64 c32 c64);
    Ok(())
}

fn complex_casts_and_parts(device: &Device) -> Result<()> {
    let host = values::<c64, _>((5, 7), 1);
    cast::<c64, c32>(device, &host)?;
    cast::<c32, c64>(device, &values((5, 7), 2))?;
    let mut z = device.upload(&host)?;
    assert_eq!(z.t().real().to_host()?, host.t().mapv(|z| z.re));
    z.imag_mut().neg_in_place()?;
    assert_eq!(z.to_host()?, host.mapv(|z| z.conj()));
    assert_eq!(device.full(1, c32::I)?.pow(c32::from(2.0))?.to_vec()?, [-c32::ONE]);
    let large = device.full(1, c64::new(1e300, 1e300))?;
    assert_eq!((&large / large.view())?.to_vec()?, [c64::ONE]);
    Ok(())
}

fn operators_take_scalars_on_either_side(device: &Device) -> Result<()> {
    let a = device.upload(&array![[1_i16, 2, 3], [4, 6, 12]])?;
    assert_eq!((12 / &a)?.to_vec()?, [12, 6, 4, 3, 2, 1]);
    assert_eq!((1 - (&a / 2)?)?.to_vec()?, [1, 0, 0, -1, -2, -5]);
    assert_eq!((-((&a * a.slice(s![0, ..])?)? + 1)?)?.to_vec()?, [-2, -5, -10, -5, -13, -37]);
    assert_eq!(a.clamp(2, 5)?.mul_add(10, &a)?.to_vec()?, [21, 22, 33, 44, 56, 62]);
    assert_eq!(a.less(3)?.if_else(0.5, -1.0)?.to_vec()?, [0.5, 0.5, -1.0, -1.0, -1.0, -1.0]);
    let z = (c64::I * device.full(2, c64::new(1.0, 2.0))?)?;
    assert_eq!((z - c64::ONE)?.to_vec()?, [c64::new(-3.0, 1.0); 2]);
    let (x, mut mean) = (a.cast::<f64>()?, device.zeros(())?);
    x.slice(s![0, ..])?.mean_into(&mut mean)?;
    assert_eq!((&x - &mean)?.to_vec()?, [-1.0, 0.0, 1.0, 2.0, 4.0, 10.0]);
    Ok(())
}

fn in_place_forms_follow_the_layout(device: &Device) -> Result<()> {
    property((1..70_usize, 1..300_usize, placements(), placements()), |(rows, columns, p, q)| {
        let (a, b) = (values::<i32, _>((rows, columns), 1), values::<i32, _>((1, columns), 2));
        let (mut on_a, on_b) = (Placed::new(device, &a, p)?, Placed::new(device, &b, q)?);
        on_a.view_mut().sub_in_place(on_b.view())?;
        on_a.view_mut().mul_add_in_place(3, on_b.view())?;
        let want = Zip::from(&a)
            .and_broadcast(&b)
            .map_collect(|a, &b| a.wrapping_sub(b).wrapping_mul(3).wrapping_add(b));
        assert_eq!(on_a.read()?, want);
        Ok(())
    })
}

fn many_axes_broadcast(device: &Device) -> Result<()> {
    let a = uniform::<i32, _>(vec![2, 1, 3, 1, 2, 1, 2, 1, 5], (0.0, 99.0), 1);
    let b = uniform::<i32, _>(vec![3, 1, 2, 1, 2, 1, 2, 5], (0.0, 99.0), 2);
    assert_eq!((device.upload(&a)? * device.upload(&b)?)?.to_host()?, a * b);
    Ok(())
}

fn operands_are_read_in_place(device: &Device) -> Result<()> {
    let (a, row) = (device.ones::<f32, _>((300, 300))?, device.ones::<f32, _>(600)?);
    let mut out = device.zeros((300, 300))?;
    let before = device.memory_stats().allocations();
    a.t().add_into(row.slice(s![..;-2])?, &mut out)?;
    assert_eq!(device.memory_stats().allocations(), before);
    assert_eq!(out.min_max()?, (2.0, 2.0));
    Ok(())
}

fn misfits_leave_the_output_alone(device: &Device) -> Result<()> {
    let (a, b) = (device.ones::<u8, _>((2, 3))?, device.ones::<u8, _>(2)?);
    let (mut out, elsewhere) = (device.full((3, 2), 7_u8)?, a.to_device(&device.new_stream()?)?);
    assert_error(&a + &b, ErrorKind::ShapeMismatch, &["add", "[2, 3]", "[2]"]);
    assert_error(a.add_into(1, &mut out), ErrorKind::ShapeMismatch, &["[3, 2]", "[2, 3]"]);
    assert_error(out.mul_in_place(elsewhere.t()), ErrorKind::DeviceMismatch, &["mul", "stream"]);
    assert_error(
        out.slice_mut(s![0, ..])?.add_in_place(a.t()),
        ErrorKind::ShapeMismatch,
        &["[3, 2]", "[2]"],
    );
    assert_eq!(out.min_max()?, (7, 7));
    let (one, side) = (device.ones::<u8, _>(1)?, 1 << (usize::BITS / 2));
    assert_error(
        one.broadcast((side, 1))? + one.broadcast(side)?,
        ErrorKind::OutOfMemory,
        &["bytes"],
    );
    Ok(())
}

fn long_and_thin(device: &Device) -> Result<()> {
    let column = device.arange(0_i32, 2_100_000, 1)?.insert_axis(ndarray::Axis(1))?;
    let table = (&column + device.upload_slice(&[0, 1])?)?;
    assert_eq!((table.t().try_clone()?.sum()?, table.max()?), (2_100_000 * 2_100_000, 2_100_000));
    Ok(())
}

fn huge_arrays(device: &Device) -> Result<()> {
    let mut a = device.full((1 << 32) + 5, 2_u8)?;
    a.slice_mut(s![-1])?.fill(5)?;
    a.mul_in_place(3)?;
    assert_eq!(a.flip(ndarray::Axis(0))?.equal(15)?.argmax()?, 0);
    assert_eq!((a.sum()?, a.argmax()?), (6 * ((1 << 32) + 4) + 15, (1 << 32) + 4));
    assert_eq!(a.take(ndarray::Axis(0), &device.upload_slice(&[(1_u64 << 32) + 4])?)?.max()?, 15);
    Ok(())
}
