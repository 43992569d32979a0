//! Every operation on windows, along any axes of stacks and volumes, for every type.

use ndarray::{Array, Array2, ArrayD, Axis, Dimension, IxDyn, array};
use proptest::prelude::*;
use warpline::{
    Border, Convolvable, Convolve, Device, DeviceArray, ErrorKind, Filter, Median, Pipeline, Rank,
    Windowed,
};

use crate::images::*;
use crate::support::*;

cases![
    ranks_agree_with_sorting,
    ranks_of_every_kind_of_footprint,
    nan_sorts_last_but_wins_as_an_extreme,
    the_widest_integers_stay_exact,
    convolutions_agree_with_the_definition,
    stacks_of_images,
    separable_filters_agree_with_the_definition,
    long_boxes,
    stacks_need_no_scratch,
    bad_footprints_are_errors,
];

/// An array, and where a window lies in it.
#[derive(Clone, Debug)]
struct Scene {
    shape: Vec<usize>,
    axes: Vec<usize>,
    sides: Vec<usize>,
    origins: Vec<isize>,
    border: Border,
    /// The array's axes, from the outermost in memory.
    order: Vec<usize>,
    seed: u64,
}

fn scenes(longest: usize) -> impl Strategy<Value = Scene> {
    (extending_borders(), any::<u64>()).prop_map(move |(border, seed)| {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..=5);
        let most = [300, 36, 11, 6, 4][count - 1];
        let shape = Vec::from_iter((0..count).map(|_| random.usize(1..=most)));
        let (mut axes, mut order) = (Vec::from_iter(0..count), Vec::from_iter(0..count));
        random.shuffle(&mut axes);
        axes.truncate(random.usize(1..=3));
        if random.bool() {
            random.shuffle(&mut order);
        }
        let longest = [3 * longest, longest, longest / 2 + 1][axes.len() - 1];
        let sides = Vec::from_iter(axes.iter().map(|_| random.usize(1..=longest)));
        let origins =
            sides.iter().map(|&it| random.usize(..it) as isize - it as isize / 2).collect();
        Scene { shape, axes, sides, origins, border, order, seed }
    })
}

impl Scene {
    fn new(shape: &[usize], axes: &[usize], sides: &[usize], seed: usize) -> Self {
        let (origins, order) = (vec![0; axes.len()], (0..shape.len()).collect());
        let (shape, axes, sides) = (shape.into(), axes.into(), sides.into());
        Self { shape, axes, sides, origins, border: BORDERS[seed % 5], order, seed: seed as u64 }
    }

    fn axes(&self) -> impl Iterator<Item = Axis> {
        self.axes.iter().copied().map(Axis)
    }

    /// Whole numbers that the type holds, with some ties.
    fn input(&self, kind: &Kind) -> ArrayD<f64> {
        uniform::<f64, _>(&self.shape[..], kind.range, self.seed).mapv(f64::round)
    }

    /// Each window's samples, in the row-major order of its places.
    fn oracle(&self, input: &ArrayD<f64>, fold: &dyn Fn(&mut [f64]) -> f64) -> ArrayD<f64> {
        let (samples, constant) = (input.as_slice().unwrap(), constant_of(self.border));
        let mut result = ArrayD::zeros(input.raw_dim());
        for (own, (index, result)) in result.indexed_iter_mut().enumerate() {
            let mut places = vec![Some(own as isize)];
            for ((&axis, &side), origin) in self.axes.iter().zip(&self.sides).zip(&self.origins) {
                let (at, stride) = (index[axis] as isize, input.strides()[axis]);
                let first = at - side as isize / 2 - origin;
                let line = (first..first + side as isize)
                    .map(|it| inside(self.border, it, self.shape[axis]));
                let line = Vec::from_iter(line.map(|it| Some((it? as isize - at) * stride)));
                places =
                    places.iter().flat_map(|a| line.iter().map(|b| Some((*a)? + (*b)?))).collect();
            }
            *result = fold(&mut Vec::from_iter(
                places.iter().map(|it| it.map_or(constant, |it| samples[it as usize])),
            ));
        }
        result
    }

    fn upload<T: Number>(
        &self,
        device: &Device,
        input: &ArrayD<f64>,
    ) -> Result<DeviceArray<T, IxDyn>> {
        let mut back = Vec::from_iter(0..self.order.len());
        back.sort_by_key(|&place| self.order[place]);
        Ok(device.upload(&input.mapv(T::of).permuted_axes(&self.order[..]))?.permuted_axes(back)?)
    }
}

enum Operation {
    Rank(Rank),
    Median(Median),
    Filter(Filter),
    FilterToFloats(Filter),
    Convolve(Convolve),
}

type Run = fn(&Device, &Scene, &Operation, &ArrayD<f64>) -> Result<ArrayD<f64>>;

/// A type of sample. Those that can be convolved come first.
struct Kind {
    run: Run,
    /// What the type makes of a result.
    kept: fn(f64) -> f64,
    range: (f64, f64),
}

const KINDS: [Kind; 9] = [
    Kind { run: run_sample::<u8>, kept: |it| it.clamp(0.0, 255.0), range: (0.0, 255.0) },
    Kind { run: run_sample::<u16>, kept: |it| it.clamp(0.0, 65_535.0), range: (0.0, 65_535.0) },
    Kind {
        run: run_sample::<i16>,
        kept: |it| it.clamp(-32_768.0, 32_767.0),
        range: (-32_768.0, 32_767.0),
    },
    Kind { run: run_sample::<f32>, kept: |it| it, range: (-2e3, 2e3) },
    Kind { run: run_sample::<f64>, kept: |it| it, range: (-2e3, 2e3) },
    Kind { run: run::<i8>, kept: |it| it.clamp(-128.0, 127.0), range: (-128.0, 127.0) },
    Kind {
        run: run::<i32>,
        kept: |it| it.clamp(i32::MIN.into(), i32::MAX.into()),
        range: (-2e9, 2e9),
    },
    Kind { run: run::<u32>, kept: |it| it.clamp(0.0, u32::MAX.into()), range: (0.0, 4e9) },
    Kind { run: run::<i64>, kept: |it| it, range: (-1e11, 1e11) },
];

fn run<T: Number>(
    device: &Device,
    scene: &Scene,
    operation: &Operation,
    input: &ArrayD<f64>,
) -> Result<ArrayD<f64>> {
    let input = scene.upload::<T>(device, input)?;
    let mut output = if scene.seed.is_multiple_of(3) {
        device.zeros(input.raw_dim())?
    } else {
        scene.upload::<T>(device, &ArrayD::zeros(input.raw_dim()))?
    };
    match operation {
        Operation::Rank(rank) => rank.run_into(&input, &mut output)?,
        Operation::Median(median) => median.run_into(&input, &mut output)?,
        Operation::Filter(filter) => filter.run_into(&input, &mut output)?,
        Operation::FilterToFloats(filter) => {
            return Ok(filter.run_as::<f32, _, _>(&input)?.to_host()?.mapv(f64::from));
        }
        Operation::Convolve(_) => anyhow::bail!("this type cannot be convolved"),
    }
    Ok(output.to_host()?.mapv(T::to_f64))
}

fn run_sample<T: Number + Convolvable>(
    device: &Device,
    scene: &Scene,
    operation: &Operation,
    input: &ArrayD<f64>,
) -> Result<ArrayD<f64>> {
    let Operation::Convolve(convolve) = operation else {
        return run::<T>(device, scene, operation, input);
    };
    Ok(convolve.run(&scene.upload::<T>(device, input)?)?.to_host()?.mapv(warpline::Real::to_f64))
}

/// It streams `f32`s in bands of a few rows.
fn streamed(
    device: &Device,
    operation: &impl Windowed<f32, IxDyn, Output = f32>,
    input: &ArrayD<f64>,
) -> Result<ArrayD<f64>> {
    let mut pipeline = Pipeline::new([device.clone()]).memory_limit(96 << 10);
    Ok(pipeline.apply(operation, &input.mapv(|it| it as f32))?.mapv(f64::from))
}

#[track_caller]
fn assert_within(got: &ArrayD<f64>, want: &ArrayD<f64>, error: f64, scene: &Scene) {
    assert_eq!(got.shape(), want.shape());
    for ((index, got), want) in got.indexed_iter().zip(want) {
        assert!(
            (got - want).abs() <= error,
            "{:?} is {got}, not {want}, in {scene:?}",
            index.slice()
        );
    }
}

/// Half a level for an integer, and the tolerance of a sum with terms of this size in all.
fn error_of(kind: usize, magnitude: f64) -> f64 {
    match kind {
        3 => 1e-5 * magnitude,
        4 => 1e-12 * magnitude,
        0..=5 => 0.5 + 1e-5 * magnitude,
        _ => 0.5 + 1e-12 * magnitude,
    }
}

/// Without a rank, it is the greatest of the samples plus some heights.
fn check_rank(
    device: &Device,
    scene: &Scene,
    kind: usize,
    footprint: &ArrayD<bool>,
    rank: Option<usize>,
) -> Result<()> {
    let heights = uniform::<f64, _>(footprint.raw_dim(), (-9.0, 9.0), 1)
        .mapv(|it| if rank.is_some() { 0.0 } else { it.round() });
    let filter = rank
        .map_or_else(|| Rank::maximum(footprint).heights(&heights), |it| Rank::nth(it, footprint));
    let filter = filter.axes(scene.axes()).origins(&scene.origins).border(scene.border);
    let (input, kind) = (scene.input(&KINDS[kind]), &KINDS[kind]);
    let places = Vec::from_iter(
        (0..).zip(footprint.iter().zip(&heights)).filter(|it| *it.1.0).map(|it| (it.0, *it.1.1)),
    );
    let want = scene.oracle(&input, &|window| {
        let mut chosen =
            Vec::from_iter(places.iter().map(|&(at, height): &(usize, f64)| window[at] + height));
        (kind.kept)(
            *chosen.select_nth_unstable_by(rank.unwrap_or(places.len() - 1), f64::total_cmp).1,
        )
    });
    assert_within(&(kind.run)(device, scene, &Operation::Rank(filter), &input)?, &want, 0.0, scene);
    Ok(())
}

fn ranks_agree_with_sorting(device: &Device) -> Result<()> {
    property((scenes(6), 0..KINDS.len(), 0..6_usize), |(scene, kind, choice)| {
        let share = if scene.seed.is_multiple_of(2) { 1.0 } else { 0.6 };
        let mut footprint =
            uniform::<f64, _>(&scene.sides[..], (0.0, 1.0), scene.seed).mapv(|it| it < share);
        *footprint.last_mut().unwrap() = true;
        let count = footprint.iter().filter(|&&it| it).count();
        let ranks =
            [None, Some(0), Some(count - 1), Some(count / 2), Some(scene.seed as usize % count)];
        check_rank(device, &scene, kind, &footprint, ranks[choice.min(4)])
    })
}

/// Those on either side of where a back end changes its method, on several bricks.
fn ranks_of_every_kind_of_footprint(device: &Device) -> Result<()> {
    let full = |sides: &[usize]| ArrayD::from_elem(sides, true);
    let ball = |side: usize, axes: usize| {
        let squares =
            |at: IxDyn| at.slice().iter().map(|it| it.abs_diff(side / 2).pow(2)).sum::<usize>();
        ArrayD::from_shape_fn(vec![side; axes], |at| squares(at) <= (side / 2).pow(2))
    };
    let cases: [(&[usize], _, usize, usize); _] = [
        (&[9, 300], full(&[1, 21]), 10, 3),
        (&[5, 90, 3], full(&[1, 51]), 25, 2),
        (&[11, 10, 35], full(&[3, 3, 3]), 13, 3),
        (&[35, 70], full(&[3, 3]), 4, 4),
        (&[20, 40], full(&[7, 7]), 9, 6),
        (&[12, 30], full(&[8, 8]), 60, 0),
        (&[35, 36], full(&[9, 9]), 40, 8),
        (&[12, 13, 14], full(&[5, 4, 5]), 3, 1),
        (&[20, 21, 2], ball(17, 2), 90, 5),
        (&[7, 8, 9], ball(7, 3), 61, 3),
        (&[700], full(&[201]), 100, 7),
        (&[4, 6], full(&[47, 46]), 1000, 3),
        (&[3, 60], ball(47, 2), 1600, 4),
        (&[2, 3, 2], full(&[40, 41, 5]), 4000, 0),
        (&[3, 3], full(&[900, 1]), 333, 0),
        (&[40, 70], ball(11, 2), 0, 3),
        (&[9, 12], ball(75, 2), 0, 4),
        (&[4, 5, 6], ball(17, 3), 0, 2),
    ];
    for (number, (shape, footprint, rank, kind)) in cases.into_iter().enumerate() {
        let scene = Scene::new(shape, &[0, 1, 2][..footprint.ndim()], footprint.shape(), number);
        check_rank(device, &scene, kind, &footprint, Some(rank))?;
    }
    Ok(())
}

fn nan_sorts_last_but_wins_as_an_extreme(device: &Device) -> Result<()> {
    let line =
        device.upload_slice(&[1.0, -f64::NAN, 3.0, f64::NEG_INFINITY, f64::NAN, 2.0, 5.0])?;
    let run = |rank: Rank| anyhow::Ok(format!("{:?}", rank.run(&line)?.to_vec()?));
    let three = &array![true, true, true];
    assert_eq!(run(Rank::median(three))?, "[1.0, 3.0, 3.0, 3.0, 2.0, 5.0, 5.0]");
    let apart = &array![true, false, true];
    assert_eq!(run(Rank::minimum(apart))?, "[NaN, 1.0, NaN, NaN, -inf, NaN, 2.0]");
    assert_eq!(run(Rank::maximum(apart))?, "[NaN, 3.0, NaN, NaN, 2.0, NaN, 5.0]");
    let raised = Rank::minimum(apart).heights(&array![1.0, f64::NAN, 0.0]);
    assert_eq!(run(raised)?, "[NaN, 2.0, NaN, NaN, -inf, NaN, 3.0]");
    Ok(())
}

fn the_widest_integers_stay_exact(device: &Device) -> Result<()> {
    let [a, b, c] = [2, 0, 1].map(|it| u64::MAX - it);
    let line = device.upload(&array![[a, b, c, 0]])?;
    assert_eq!(Median::new(3).run(&line)?.to_vec()?, [a, c, c, 0]);
    assert_eq!(Filter::maximum([1, 2]).run(&line)?.to_vec()?, [a, b, b, c]);
    Ok(())
}

fn check_convolution(device: &Device, scene: &Scene, kind: usize) -> Result<()> {
    let weights = uniform::<f64, _>(&scene.sides[..], (-1.0, 1.0), scene.seed);
    let (is_on_device, is_correlation) =
        (scene.seed.is_multiple_of(2), scene.seed.is_multiple_of(3));
    let convolve = if is_on_device {
        Convolve::on_device(&device.upload(&weights.t())?.t())?
    } else {
        Convolve::new(&weights)
    };
    let convolve = convolve
        .correlation(is_correlation)
        .axes(scene.axes())
        .origins(&scene.origins)
        .border(scene.border);
    let (input, mut taps) = (scene.input(&KINDS[kind]), Vec::from_iter(weights));
    if !is_correlation {
        taps.reverse();
    }
    let want = scene.oracle(&input, &|window| window.iter().zip(&taps).map(|(a, b)| a * b).sum());
    let got = (KINDS[kind].run)(device, scene, &Operation::Convolve(convolve), &input)?;
    assert_within(
        &got,
        &want,
        error_of(kind.max(3), KINDS[kind].range.1 * taps.len() as f64 / 4.0),
        scene,
    );
    Ok(())
}

fn convolutions_agree_with_the_definition(device: &Device) -> Result<()> {
    property((scenes(6), 0..5_usize), |(scene, kind)| check_convolution(device, &scene, kind))?;
    check_convolution(device, &Scene::new(&[5, 6, 7], &[0, 1, 2], &[10, 11, 4], 2), 3)
}

/// Frames that share a tile or just overflow one, many channels, and axes that cannot merge.
fn stacks_of_images(device: &Device) -> Result<()> {
    let cases: [(&[usize], [usize; 2]); _] = [
        (&[70, 8, 8], [1, 2]),
        (&[3, 26, 64], [1, 2]),
        (&[2, 5, 256], [1, 2]),
        (&[2, 2, 700], [1, 2]),
        (&[7, 9, 10, 3], [1, 2]),
        (&[9, 11, 7], [0, 1]),
        (&[6, 7, 70], [0, 1]),
        (&[2, 6, 3, 5, 2, 2], [3, 1]),
        (&[0, 4, 4], [1, 2]),
        (&[4, 4, 0], [0, 1]),
    ];
    for (number, (shape, axes)) in cases.into_iter().enumerate() {
        let size = 3 + 2 * (number % 3);
        let (scene, kind) = (Scene::new(shape, &axes, &[size; 2], number), number % KINDS.len());
        let (median, input) =
            (Median::new(size).axes(scene.axes()).border(scene.border), scene.input(&KINDS[kind]));
        let want =
            scene.oracle(&input, &|it| *it.select_nth_unstable_by(it.len() / 2, f64::total_cmp).1);
        assert_within(
            &(KINDS[kind].run)(device, &scene, &Operation::Median(median), &input)?,
            &want,
            0.0,
            &scene,
        );
        check_convolution(device, &scene, number % 5)?;
        check_separable(device, &scene, (number + 2) % 5, number % 4)?;
    }

    // The rows of a band are frames, or the second axis of a window that starts at its output.
    for (number, axes) in [[1, 2], [2, 0], [0, 1]].into_iter().enumerate() {
        let scene =
            Scene { origins: vec![1, -1], ..Scene::new(&[90, 12, 16], &axes, &[3, 3], number + 1) };
        let (input, full) = (scene.input(&KINDS[3]), Array2::from_elem((3, 3), true));
        let (origins, border) = (&scene.origins, scene.border);
        let whole = |operation| (KINDS[3].run)(device, &scene, &operation, &input);
        let median = Median::new(5).axes(scene.axes()).border(Border::Keep);
        assert_eq!(streamed(device, &median, &input)?, whole(Operation::Median(median))?);
        let rank = Rank::nth(2, &full).axes(scene.axes()).origins(origins).border(border);
        assert_eq!(streamed(device, &rank, &input)?, whole(Operation::Rank(rank))?);
        let filter = Filter::maximum([3, 3]).axes(scene.axes()).origins(origins).border(border);
        assert_eq!(streamed(device, &filter, &input)?, whole(Operation::Filter(filter))?);
        let convolve =
            Convolve::on_device(&device.upload(&uniform::<f32, _>((3, 3), (0.0, 1.0), 1))?)?;
        let convolve = convolve.axes(scene.axes()).origins(origins).border(border);
        assert_eq!(streamed(device, &convolve, &input)?, whole(Operation::Convolve(convolve))?);
    }
    Ok(())
}

/// `choice` is for any weights, a mean, a minimum or a maximum. One seed in four gives each axis its own border.
fn check_separable(device: &Device, scene: &Scene, kind: usize, choice: usize) -> Result<()> {
    let weights = Vec::from_iter(scene.sides.iter().map(|&side| {
        uniform::<f64, _>(side, (-2.0, 2.0), scene.seed)
            .to_vec()
            .into_iter()
            .map(|it| it / side as f64)
            .collect::<Vec<_>>()
    }));
    let borders = (0..scene.axes.len())
        .map(|at| if scene.seed % 4 == 3 { BORDERS[(at + kind) % 5] } else { scene.border });
    let borders = Vec::from_iter(borders);
    let filter = match choice {
        0 => Filter::separable(&weights),
        1 => Filter::uniform(&scene.sides),
        2 => Filter::minimum(&scene.sides),
        _ => Filter::maximum(&scene.sides),
    };
    let filter = filter.axes(scene.axes()).origins(&scene.origins).borders(&borders);
    let input = scene.input(&KINDS[kind]);
    let want = borders.into_iter().enumerate().fold(input.clone(), |values, (at, border)| {
        let (axes, sides, origins) =
            (vec![scene.axes[at]], vec![scene.sides[at]], vec![scene.origins[at]]);
        Scene { axes, sides, origins, border, ..scene.clone() }.oracle(&values, &|window| {
            match choice {
                0 => window.iter().zip(&weights[at]).map(|(a, b)| a * b).sum(),
                1 => window.iter().sum::<f64>() / window.len() as f64,
                2 => window.iter().copied().fold(f64::INFINITY, f64::min),
                _ => window.iter().copied().fold(f64::NEG_INFINITY, f64::max),
            }
        })
    });
    let Kind { run, kept, range } = KINDS[kind];
    let (operation, want, error) = match scene.seed % 5 {
        4 => (Operation::FilterToFloats(filter), want, error_of(3, range.1)),
        _ => (
            Operation::Filter(filter),
            want.mapv(kept),
            if choice < 2 { error_of(kind, range.1) } else { 0.0 },
        ),
    };
    assert_within(&run(device, scene, &operation, &input)?, &want, error, scene);
    Ok(())
}

fn separable_filters_agree_with_the_definition(device: &Device) -> Result<()> {
    property((scenes(14), 0..KINDS.len(), 0..6_usize), |(scene, kind, choice)| {
        check_separable(device, &scene, kind, choice.saturating_sub(2))
    })
}

/// Along the densest axis and another: of a few chunks, of chunks of chunks, and far beyond the line.
fn long_boxes(device: &Device) -> Result<()> {
    let cases: [(&[usize], usize, usize); _] = [
        (&[3, 300], 1, 131),
        (&[90, 2], 0, 96),
        (&[70, 10], 0, 80),
        (&[40, 9], 0, 301),
        (&[2, 35, 2], 1, 201),
        (&[34], 0, 1001),
        (&[290], 0, 2200),
    ];
    for (number, (shape, axis, size)) in cases.into_iter().enumerate() {
        for (turn, choice) in [1, 1, 2 + number % 2].into_iter().enumerate() {
            let mut scene = Scene::new(shape, &[axis], &[size], number + 3 * turn);
            scene.origins[0] = [0, size as isize / 2 - 3, -20][turn];
            check_separable(device, &scene, (number + 4 * turn) % KINDS.len(), choice)?;
        }
    }
    Ok(())
}

fn stacks_need_no_scratch(device: &Device) -> Result<()> {
    let frames = device.full((40, 8, 9, 3), 1_f32)?;
    let (mut output, before) = (frames.try_clone()?, device.memory_stats().allocations());
    let (axes, full) = ([Axis(1), Axis(2)], Array::from_elem((3, 3, 3), true));
    Median::new(9).axes(axes).run_into(&frames, &mut output)?;
    Rank::median(&full).run_into(&frames, &mut output)?;
    Convolve::new(&full.mapv(u8::from)).run_into(&frames, &mut output)?;
    Filter::gaussian([2.0; 2]).axes(axes).run_into(&frames, &mut output)?;
    assert_eq!(device.memory_stats().allocations(), before);
    Ok(())
}

fn bad_footprints_are_errors(device: &Device) -> Result<()> {
    let (image, mut output) = (device.zeros::<u8, _>((4, 5))?, device.full((4, 5), 7)?);
    let (invalid, mismatch, full) =
        (ErrorKind::InvalidArgument, ErrorKind::ShapeMismatch, &Array2::from_elem((2, 3), true));
    for (rank, kind, word) in [
        (Rank::nth(6, full), invalid, "rank is 6"),
        (Rank::percentile(f64::NAN, full), invalid, "NaN"),
        (Rank::median(&array![[false]]), invalid, "no element"),
        (Rank::median(&array![[true]].broadcast((1 << 20, 1 << 20)).unwrap()), invalid, "1048576"),
        (Rank::median(&Array::from_elem([2; 4], true)), ErrorKind::Unsupported, "[2, 2, 2, 2]"),
        (Rank::median(&Array::from_elem([2; 3], true)), mismatch, "[4, 5]"),
        (Rank::median(full).axes([Axis(0)]), invalid, "[0]"),
        (Rank::median(full).axes([Axis(0), Axis(2)]), invalid, "axis 2"),
        (Rank::median(full).origins([1, 0]), invalid, "[1, 0]"),
        (Rank::median(full).border(Border::Keep), invalid, "Keep"),
        (Rank::median(full).heights(&Array2::zeros((2, 3))), invalid, "minimum or a maximum"),
        (Rank::minimum(full).heights(&Array2::zeros((3, 2))), mismatch, "[3, 2]"),
        (Rank::minimum(full).heights(&Array2::from_elem((2, 3), f64::INFINITY)), invalid, "inf"),
    ] {
        assert_error(rank.run_into(&image, &mut output), kind, &["rank filter", word]);
    }
    assert_eq!(output.min_max()?, (7, 7));
    Ok(())
}
