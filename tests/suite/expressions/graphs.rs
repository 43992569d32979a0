//! Random graphs of every kind of node, on random views, against the same steps in ndarray.

use fastrand::Rng;
use ndarray::{ArrayD, Axis, Dimension, IxDyn, SliceInfoElem, Zip};
use warpline::{Border, Device, DeviceArray, Expr, Fused, Real, ViewMut};

use super::{BORDERS, engines, shifted};
use crate::support::*;

cases![
    small_graphs_agree_with_their_steps<i32>,
    small_graphs_agree_with_their_steps<f32>,
    large_graphs_agree_with_their_steps<i32>,
    large_graphs_agree_with_their_steps<f32>,
    large_graphs_agree_with_their_steps<u8>,
];

/// What the oracle does to one element.
pub trait Sample: Number + warpline::CastTo<i64> {
    fn arithmetic(self, operator: usize, other: Self) -> Self;
    fn wrapped(value: i64) -> Self;
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Sample for $type {
            fn arithmetic(self, operator: usize, other: Self) -> Self {
                let quotient = if other == 0 { 0 } else { self.wrapping_div(other) };
                [self.wrapping_add(other), self.wrapping_sub(other), self.wrapping_mul(other), quotient][operator]
            }

            fn wrapped(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}
integers!(i32 u8);

impl Sample for f32 {
    fn arithmetic(self, operator: usize, other: Self) -> Self {
        [self + other, self - other, self * other, self / other][operator]
    }

    fn wrapped(value: i64) -> Self {
        value as Self
    }
}

type Lazy<'a, T> = Expr<'a, T, IxDyn>;

/// One value in two ways, and how it was made.
#[derive(Clone)]
struct Value<'a, T> {
    lazy: Lazy<'a, T>,
    oracle: ArrayD<T>,
    story: String,
}

fn common_shape(a: &[usize], b: &[usize]) -> Option<Vec<usize>> {
    let length =
        |shape: &[usize], back: usize| shape.len().checked_sub(back).map_or(1, |at| shape[at]);
    let lengths = (1..=a.len().max(b.len())).rev().map(|back| (length(a, back), length(b, back)));
    lengths.map(|(a, b)| (a == b || a.min(b) == 1).then_some(a.max(b))).collect()
}

/// Mostly the whole of each axis, or nearly, so that results stay large.
fn random_slice(shape: &[usize], random: &mut Rng) -> Vec<SliceInfoElem> {
    let part = |&length: &usize| {
        let (last, step) = (length as isize - 1, [1, 1, 1, -1, 2, -3][random.usize(..6)]);
        match random.u8(..8) {
            0 => SliceInfoElem::Index(
                [0, last, random.isize(..=last).rem_euclid(last + 1)][random.usize(..3)],
            ),
            1..4 => SliceInfoElem::Slice {
                start: random.isize(0..3).min(last / 2),
                end: Some(last + 1 - random.isize(0..3).min(last / 2)),
                step,
            },
            _ => (..).into(),
        }
    };
    shape.iter().map(part).collect()
}

/// The place that a border takes an index to, from the line of places as the documentation draws it.
fn place(index: i64, length: usize, border: Border) -> Option<usize> {
    let (whole, last) = (length as i64, length as i64 - 1);
    let there_and_back =
        |period: i64, sum: i64| Some(index.rem_euclid(period.max(1))).map(|at| at.min(sum - at));
    let at = match border {
        Border::Nearest => Some(index.clamp(0, last)),
        Border::Wrap => Some(index.rem_euclid(whole)),
        Border::Reflect => there_and_back(2 * whole, 2 * whole - 1),
        Border::Mirror => there_and_back(2 * last, 2 * last),
        _ => (0..whole).contains(&index).then_some(index),
    };
    at.map(|at| at as usize)
}

/// Sums are of whole numbers, so that their order does not matter.
fn reduced<'a, T: Sample>(a: &Value<'a, T>, random: &mut Rng) -> Value<'a, T> {
    let (shape, kind) = (a.oracle.shape(), random.u8(..6));
    let axes = Vec::from_iter(
        (0..shape.len())
            .filter(|&at| random.u8(..3) == 0 || (at + 1 == shape.len() && random.bool()))
            .map(Axis),
    );
    let (x, along) = (&a.lazy, &axes[..]);
    let lazy = match kind {
        0 | 1 => x.saturating_cast::<i8>().cast::<f32>().sum_along(along).cast::<i64>().cast(),
        2 => x.max_along(along),
        3 => x.argmin_along(along).cast(),
        4 => x.count_nonzero_along(along).cast(),
        _ => x.all_along(along).cast(),
    };
    let chunk = Vec::from_iter(
        (0..shape.len()).map(|at| if axes.contains(&Axis(at)) { shape[at] } else { 1 }),
    );
    let results = a.oracle.exact_chunks(&chunk[..]).into_iter().map(|line| {
        let values = || line.iter().map(|it| it.to_f64());
        let (least, greatest) = naive_range(line.iter()).unwrap();
        match kind {
            0 | 1 => T::wrapped(values().map(|it| i64::from(it.round_ties_even() as i8)).sum()),
            2 => greatest,
            3 => T::wrapped(
                values().position(|it| it == least.to_f64() || it.is_nan()).unwrap() as i64
            ),
            4 => T::wrapped(values().filter(|&it| it != 0.0).count() as i64),
            _ => T::wrapped(values().all(|it| it != 0.0).into()),
        }
    });
    let left = Vec::from_iter(shape.iter().zip(&chunk).map(|(length, side)| length / side));
    Value {
        lazy,
        oracle: ArrayD::from_shape_vec(left, results.collect()).unwrap(),
        story: format!("reduction {kind} along {axes:?}"),
    }
}

/// Makes a value from earlier ones, so that some are used several times.
fn grow<'a, T: Sample>(
    device: &Device,
    values: &[Value<'a, T>],
    most: usize,
    random: &mut Rng,
) -> Option<Value<'a, T>> {
    let [first, second] =
        [values.len().saturating_sub(2), 0].map(|oldest| random.usize(oldest..values.len()));
    let (a, b) = (&values[first], &values[second]);
    let (shape, scalar, border) =
        (a.oracle.shape(), T::wrapped(random.i64(1..10)), BORDERS[random.usize(..BORDERS.len())]);
    let (axis, kind) = (Axis(random.usize(..shape.len().max(1))), random.u8(..20));
    let (lazy, oracle, story) = match kind {
        0..7 => {
            let both = common_shape(shape, b.oracle.shape())
                .filter(|it| it.iter().product::<usize>() <= most)?;
            let (pairs, operator) =
                (Zip::from(a.oracle.broadcast(both)?).and_broadcast(&b.oracle), random.usize(..5));
            let (x, y) = (&a.lazy, &b.lazy);
            let lazy = [x + y, x - y, x * y, x / y, x.less(y).if_else(x, scalar)][operator].clone();
            let oracle = pairs.map_collect(|&x, &y| {
                if operator < 4 {
                    x.arithmetic(operator, y)
                } else if x < y {
                    x
                } else {
                    scalar
                }
            });
            (lazy, oracle, format!("operator {operator}"))
        }
        7 => (&a.lazy - scalar, a.oracle.mapv(|x| x.arithmetic(1, scalar)), "less a scalar".into()),
        8..11 => {
            let Value { lazy, oracle, story } = reduced(a, random);
            (lazy, oracle, story)
        }
        _ if shape.is_empty() => return None,
        11..14 => {
            let by = [-1, 1, 1, random.isize(-5..6), random.isize(-99..99)][random.usize(..5)];
            (
                a.lazy.shift(axis, by, border),
                shifted(&a.oracle, axis, by, border),
                format!("shifted by {by} along {axis:?}, {border:?}"),
            )
        }
        14 => {
            let part = random_slice(shape, random);
            (
                a.lazy.slice(&part[..]),
                a.oracle.slice(&part[..]).to_owned(),
                format!("sliced {part:?}"),
            )
        }
        15 => {
            let (mut order, mut other) = (Vec::from_iter(0..shape.len()), shape.to_vec());
            random.shuffle(&mut order);
            random.shuffle(&mut other);
            match random.u8(..3) {
                0 => (
                    a.lazy.reshape(&other[..]),
                    a.oracle.to_shape(&other[..]).unwrap().to_owned(),
                    "reshaped".into(),
                ),
                1 => (
                    a.lazy.insert_axis(axis),
                    a.oracle.clone().insert_axis(axis),
                    "with a new axis".into(),
                ),
                _ => (
                    a.lazy.permuted_axes(&order[..]),
                    a.oracle.clone().permuted_axes(&order[..]),
                    format!("in the order {order:?}"),
                ),
            }
        }
        16 | 17 => {
            let (part, mut oracle) = (random_slice(shape, random), a.oracle.clone());
            let mut view = oracle.slice_mut(&part[..]);
            let lazy = if random.bool() && b.oracle.broadcast(view.raw_dim()).is_some() {
                view.assign(&b.oracle);
                a.lazy.with(&part[..], &b.lazy)
            } else if random.bool() {
                view.assign(&shifted(&a.oracle, axis, 1, border).slice(&part[..]));
                a.lazy.with(&part[..], a.lazy.shift(axis, 1, border).slice(&part[..]))
            } else {
                view.fill(scalar);
                a.lazy.with(&part[..], scalar)
            };
            (lazy, oracle, format!("with {part:?}"))
        }
        18 if 2 * a.oracle.len() <= most => {
            let views =
                [a.oracle.view(), a.oracle.slice_axis(axis, ndarray::Slice::new(0, None, -1))];
            let parts = [a.lazy.clone(), a.lazy.flip(axis)];
            match random.bool() {
                true => (
                    Expr::stack(axis, &parts),
                    ndarray::stack(axis, &views).unwrap(),
                    format!("stacked along {axis:?}"),
                ),
                false => (
                    Expr::concatenate(axis, &parts),
                    ndarray::concatenate(axis, &views).unwrap(),
                    format!("joined along {axis:?}"),
                ),
            }
        }
        _ => {
            // Each index is a value of the other operand, or one of its coordinates.
            let sources = Vec::from_iter((0..shape.len()).map(|at| {
                Some(random.usize(..=b.oracle.ndim()))
                    .filter(|&it| at != axis.0 && it < b.oracle.ndim())
            }));
            let index = |source: &Option<usize>| match *source {
                Some(at) => Expr::index(device, b.oracle.raw_dim(), Axis(at)).cast::<i32>(),
                None => b.lazy.saturating_cast::<i32>(),
            };
            let oracle = ArrayD::from_shape_fn(b.oracle.raw_dim(), |at| {
                let index = |source: Option<usize>| {
                    source
                        .map_or(i64::from(b.oracle[&at].to_f64().round_ties_even() as i32), |it| {
                            at[it] as i64
                        })
                };
                let places: Option<Vec<_>> = sources
                    .iter()
                    .zip(shape)
                    .map(|(&source, &length)| place(index(source), length, border))
                    .collect();
                places.map_or(T::of(7.0), |places| a.oracle[&places[..]])
            });
            (
                a.lazy.at(sources.iter().map(index), border),
                oracle,
                format!("at {sources:?}, {border:?}"),
            )
        }
    };
    let story =
        format!("{}: {first} and {second}, {story}, of shape {:?}", values.len(), oracle.shape());
    Some(Value { lazy, oracle, story })
}

/// Floats are equal bit for bit, except that devices differ in their NaNs.
#[track_caller]
pub fn assert_same<T: Real>(got: &ArrayD<T>, want: &ArrayD<T>, story: &str) {
    let bits = |x: &T| Some(x.to_f64()).filter(|x| !x.is_nan()).map(f64::to_bits);
    assert_eq!(got.shape(), want.shape(), "{story}");
    let mut differences =
        got.indexed_iter().zip(want).filter(|((_, got), want)| bits(got) != bits(want));
    if let Some(((at, got), want)) = differences.next() {
        panic!(
            "{got} for {want} at {:?}, and {} more differ\n{story}",
            at.slice(),
            differences.count()
        );
    }
}

/// An array that holds these values in a view: plain, cropped, reversed or transposed.
struct Held<T>(DeviceArray<T, IxDyn>, Vec<SliceInfoElem>);

impl<T: Sample> Held<T> {
    fn new(device: &Device, values: &ArrayD<T>, random: &mut Rng) -> Result<Self> {
        let (kind, mut shape, mut part) =
            (random.u8(..9), values.shape().to_vec(), vec![SliceInfoElem::from(..); values.ndim()]);
        if let (0..3, Some(length), Some(part)) = (kind, shape.last_mut(), part.last_mut()) {
            *part = SliceInfoElem::Slice {
                start: 1,
                end: Some(1 + *length as isize),
                step: if kind == 0 { -1 } else { 1 },
            };
            *length += 4;
        }
        let mut whole = ArrayD::from_elem(shape, T::of(99.0));
        whole.slice_mut(&part[..]).assign(values);
        Ok(Self(
            if kind == 3 {
                device.upload(&whole.t())?.reversed_axes()
            } else {
                device.upload(&whole)?
            },
            part,
        ))
    }

    fn view(&mut self) -> ViewMut<'_, T, IxDyn> {
        self.0.slice_mut(&self.1[..]).unwrap()
    }
}

fn agree<T: Sample>(device: &Device, shape: &[usize], seed: u64) -> Result<()> {
    let random = &mut Rng::with_seed(seed);
    let hosts = [true, false, false, false].map(|is_thin| {
        let shape = Vec::from_iter(
            shape.iter().map(|&length| if is_thin && random.bool() { 1 } else { length }),
        );
        uniform::<T, _>(shape, (-50.0, 50.0), random.u64(..))
    });
    let mut arrays: Vec<_> =
        hosts.iter().map(|host| Held::new(device, host, random)).collect::<Result<_>>()?;
    fn graph<'a, T: Sample>(
        device: &Device,
        leaves: Vec<Lazy<'a, T>>,
        hosts: &[ArrayD<T>],
        mut random: Rng,
    ) -> Vec<Value<'a, T>> {
        let leaf = |(lazy, oracle): (_, &ArrayD<T>)| Value {
            lazy,
            oracle: oracle.clone(),
            story: format!("{:?}", oracle.shape()),
        };
        let (mut values, count) =
            (Vec::from_iter(leaves.into_iter().zip(hosts).map(leaf)), random.usize(7..18));
        while values.len() < count {
            values.extend(grow(device, &values, 3 * hosts[1].len(), &mut random));
        }
        values
    }
    let (steps, views) = (random.fork(), Vec::from_iter(arrays.iter_mut().map(Held::view)));
    let values =
        graph(device, views.iter().map(|view| view.lazy()).collect(), &hosts, steps.clone());
    let story = Vec::from_iter(values.iter().map(|it| &it.story[..])).join("\n")
        + &format!("\nseed {seed}");
    let results = &values[values.len() - random.usize(1..4)..];
    for engine in engines(device) {
        let outputs =
            results.iter().map(|it| Held::new(device, &it.oracle.mapv(|_| T::of(1.0)), random));
        let mut outputs: Vec<_> = outputs.collect::<Result<_>>()?;
        let mut outputs = Vec::from_iter(outputs.iter_mut().map(Held::view));
        let all = results
            .iter()
            .zip(&mut outputs)
            .fold(Fused::new().require(engine), |all, (it, out)| all.store(&it.lazy, out));
        let story = format!("{story}\nby {engine}:\n{}", all.explain()?);
        all.run()?;
        for (got, want) in outputs.iter().zip(results) {
            assert_same(&got.to_host()?, &want.oracle, &story);
        }
    }

    // The last values that fit the inputs replace them.
    let fitting =
        |host: &ArrayD<T>| values.iter().rposition(|it| it.oracle.shape() == host.shape()).unwrap();
    let (thin, whole) = (fitting(&hosts[0]), fitting(&hosts[1]));
    let other = values[..whole].iter().rposition(|it| it.oracle.shape() == shape).unwrap();
    let chosen = [thin, whole, other, 3];
    let wanted = chosen.map(|at| values[at].oracle.clone());
    drop(values);
    let mut views = views;
    warpline::update_all(Vec::from_iter(&mut views), |leaves| {
        let values = graph(device, leaves, &hosts, steps);
        Vec::from(chosen.map(|at| values[at].lazy.clone()))
    })?;
    for (got, want) in views.iter().zip(&wanted) {
        assert_same(&got.to_host()?, want, &format!("{story}\nin place, {chosen:?}"));
    }
    Ok(())
}

/// Each new graph takes a GPU a compilation, and the emulator is slow.
pub fn seeds(device: &Device, [on_cpu, on_gpu, emulated]: [u64; 3]) -> std::ops::Range<u64> {
    let more = std::env::var("WARPLINE_TEST_GRAPHS").map_or(1, |times| times.parse().unwrap());
    match device.info().ordinal() {
        None => 0..more * on_cpu,
        Some(_) if device.info().name().starts_with("Emulator") => 0..more * emulated,
        Some(_) => 0..more * on_gpu,
    }
}

fn small_graphs_agree_with_their_steps<T: Sample>(device: &Device) -> Result<()> {
    let shapes: [&[usize]; 9] = [
        &[9],
        &[7, 8],
        &[33, 20],
        &[3, 1100],
        &[700, 3],
        &[24, 24],
        &[5, 6, 40],
        &[2, 3, 2, 5, 2],
        &[20, 18, 3],
    ];
    let offset = 1000 * size_of::<T::Sum>() as u64;
    seeds(device, [300, 36, 12]).try_for_each(|seed| {
        agree::<T>(device, shapes[seed as usize % shapes.len()], offset + seed)
    })
}

/// These fill the device, so that threads take tiles, and lines are cut into chunks.
fn large_graphs_agree_with_their_steps<T: Sample>(device: &Device) -> Result<()> {
    let is_real_gpu = seeds(device, [0, 1, 0]).end > 0;
    let shapes: [&[usize]; 8] = [
        &[60_001],
        &[200, 256],
        &[225, 225],
        &[30, 8, 256],
        &[130, 128, 3],
        &[3, 20_000],
        &[9, 40, 128],
        &[1500, 40],
    ];
    seeds(device, [16, 16, 3]).try_for_each(|seed| {
        let seed = seed + 100 * size_of::<T::Sum>() as u64 + 3 * size_of::<T>() as u64;
        let mut shape = shapes[seed as usize % shapes.len()].to_vec();
        let longer = usize::from(shape[0] < 10);
        shape[longer] *= if is_real_gpu { 11 } else { 1 };
        agree::<T>(device, &shape, seed)
    })
}
