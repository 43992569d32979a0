pub mod components;
pub mod formulas;
pub mod graphs;
pub mod loops;
pub mod pairs;
pub mod plans;
pub mod stages;

use ndarray::{Array, Array2, Axis, RemoveAxis, s};
use warpline::{Border, Device, DeviceKind, Engine, ErrorKind, Expr, Fused, Random};

use crate::process::isolated;
use crate::support::*;

cases![
    shifts_follow_their_borders,
    indices_and_random_numbers_take_no_memory,
    long_lines_are_reduced_without_being_stored,
    one_pass_gives_several_results,
    updates_are_in_place,
    mismatches_are_errors_that_write_nothing,
    long_expressions_are_split,
    a_loop_compiles_once,
    there_is_no_need_of_nvrtc,
    empty_arrays_and_many_axes,
    huge_expressions,
];

const BORDERS: [Border; 5] =
    [Border::Nearest, Border::Reflect, Border::Mirror, Border::Wrap, Border::Constant(7.0)];

/// Each engine that the device has.
fn engines(device: &Device) -> Vec<Engine> {
    let all = [Engine::Cpu, Engine::Nvrtc, Engine::BuiltIn].into_iter();
    all.filter(|&engine| Fused::new().require(engine).engine(device).is_ok()).collect()
}

/// The oracle lists one period of the line, as the documentation draws it.
fn shifted<T: Number, D: RemoveAxis>(
    array: &Array<T, D>,
    axis: Axis,
    by: isize,
    border: Border,
) -> Array<T, D> {
    let mut result = array.clone();
    for (mut to, from) in result.lanes_mut(axis).into_iter().zip(array.lanes(axis)) {
        let (line, last) = (from.to_vec(), from.len() as i128 - 1);
        let back = || line.iter().rev().copied();
        let period: Vec<T> = match border {
            Border::Reflect => line.iter().copied().chain(back()).collect(),
            Border::Mirror => line
                .iter()
                .copied()
                .chain(back().skip(1).take(line.len().saturating_sub(2)))
                .collect(),
            _ => line.clone(),
        };
        for (value, at) in to.iter_mut().zip(-(by as i128)..) {
            *value = match border {
                Border::Constant(constant) if !(0..=last).contains(&at) => T::of(constant),
                Border::Nearest => line[at.clamp(0, last) as usize],
                _ => period[at.rem_euclid(period.len() as i128) as usize],
            };
        }
    }
    result
}

fn shifts_follow_their_borders(device: &Device) -> Result<()> {
    for (shape, axis) in [((1, 5), 0), ((2, 5), 0), ((3, 37), 1), ((2, 9000), 1)] {
        let (host, axis) = (random_bits::<u8, _>(shape, 1), Axis(axis));
        let (array, mut out) = (device.upload(&host)?, device.zeros(shape)?);
        for border in BORDERS {
            for by in [1, -1, 0, 2, -3, 36, -37, 38, -75, 4500, isize::MIN, isize::MAX] {
                for engine in engines(device) {
                    let pass = Fused::new().require(engine);
                    pass.store(&array.lazy().shift(axis, by, border), &mut out).run()?;
                    assert_eq!(
                        out.to_host()?,
                        shifted(&host, axis, by, border),
                        "{border:?} by {by}"
                    );
                }
            }
        }
    }
    Ok(())
}

fn indices_and_random_numbers_take_no_memory(device: &Device) -> Result<()> {
    let (shape, mut lazy, mut eager) = ((301, 44), Random::new(5), Random::new(5));
    let (uniform, normal) =
        (lazy.lazy_uniform::<f64, _>(device, shape), lazy.lazy_normal::<f32, _>(device, shape));
    let (dice, row) =
        (lazy.lazy_integers(device, 44, -3_i16..=6), Expr::index(device, shape, Axis(0)));
    assert_eq!(device.memory_stats().peak(), 0);

    assert_eq!(uniform.eval()?.to_host()?, eager.uniform::<f64, _>(device, shape)?.to_host()?);
    let normals = eager.normal::<f32, _>(device, shape)?.to_host()?;
    // NVRTC's logarithm may differ in its last bit from that of the nvcc that built the kernels.
    let is_near = |a: Array2<f32>, b: &Array2<f32>| (a - b).iter().all(|error| error.abs() < 1e-5);
    assert!(is_near(normal.eval()?.to_host()?, &normals));
    let throws = eager.integers(device, 44, -3_i16..=6)?.to_host()?;
    for engine in engines(device) {
        let pass = Fused::new().require(engine);
        let (mut moved, mut sums) =
            (device.zeros((44, 301))?.reversed_axes(), device.zeros(shape)?);
        let total = dice.cast::<i64>() + row.shift(Axis(0), -1, Border::Wrap);
        pass.store(&normal.shift(Axis(1), 1, Border::Mirror), &mut moved)
            .store(&total, &mut sums)
            .run()?;
        assert!(is_near(moved.to_host()?, &shifted(&normals, Axis(1), 1, Border::Mirror)));
        assert_eq!(
            sums.to_host()?,
            Array2::from_shape_fn(shape, |(y, x)| (y as i64 + 1) % 301 + i64::from(throws[x]))
        );
    }
    assert_eq!(
        lazy.uniform::<f32, _>(device, 9)?.to_vec()?,
        eager.uniform::<f32, _>(device, 9)?.to_vec()?
    );
    Ok(())
}

fn long_lines_are_reduced_without_being_stored(device: &Device) -> Result<()> {
    let (a, b) = (
        uniform::<i32, _>((40_001, 1), (-900.0, 900.0), 1),
        uniform::<i32, _>(21, (-900.0, 900.0), 2),
    );
    let (x, y, want) =
        (device.upload(&a)?, device.upload(&b)?, (&a - &b).mapv(|it| i64::from(it.abs())));
    let (distance, before) = ((x.lazy() - &y).abs(), device.memory_stats().peak());
    assert_eq!(distance.sum()?, want.sum());
    assert_eq!(distance.sum_axis(Axis(0))?.to_host()?, want.sum_axis(Axis(0)));
    let (least, greatest) = naive_range(&want).unwrap();
    assert_eq!(distance.min_max()?, (least as i32, greatest as i32));
    assert_eq!(distance.argmax()?, want.iter().position(|&it| it == greatest).unwrap());
    let nearest = want.map_axis(Axis(1), |row| {
        row.iter().position(|it| Some(it) == row.iter().min()).unwrap() as u64
    });
    assert_eq!(distance.argmin_axis(Axis(1))?.to_host()?, nearest);
    assert!(device.memory_stats().peak() - before < want.len() * size_of::<i32>() / 4);

    let halves = distance.cast::<f32>() * 0.5;
    let mean = halves.mean()?;
    assert!((f64::from(mean) * 2.0 * want.len() as f64 / want.sum() as f64 - 1.0).abs() < 1e-6);
    assert_eq!(halves.mean()?.to_bits(), mean.to_bits());
    Ok(())
}

fn one_pass_gives_several_results(device: &Device) -> Result<()> {
    for shape in [(3, 5), (300, 401)] {
        let host = uniform::<i16, _>(shape, (-99.0, 99.0), 1);
        let (array, want) = (device.upload(&host)?, host.mapv(|it| it * it - 50));
        for engine in engines(device) {
            let pass = Fused::new().require(engine);
            let values = array.lazy() * &array - 50;
            let (mut stored, mut mask) = (device.zeros(shape)?, device.zeros(shape)?);
            let (mut sum, mut max, mut argmin, mut all) =
                (device.zeros(())?, device.zeros(())?, device.zeros(())?, device.zeros(())?);
            let pass =
                pass.sum(&values, &mut sum).store(&values, &mut stored).max(&values, &mut max);
            pass.store(&values.less(0), &mut mask)
                .argmin(&values, &mut argmin)
                .all(&values, &mut all)
                .run()?;
            assert_eq!(
                (stored.to_host()?, mask.to_host()?),
                (want.clone(), want.mapv(|it| u8::from(it < 0)))
            );
            let (least, greatest) = naive_range(&want).unwrap();
            assert_eq!(
                (sum.to_vec()?, max.to_vec()?),
                (vec![want.mapv(i64::from).sum()], vec![greatest])
            );
            let first = want.iter().position(|&it| it == least).unwrap() as u64;
            assert_eq!((argmin.to_vec()?, all.to_vec()?), (vec![first], vec![1]));
        }
    }
    let (ones, mut outs) = (device.ones::<u8, _>(3)?, device.zeros::<u8, _>((40, 3))?);
    let mut rows: Vec<_> = (0..40).map(|_| device.zeros::<u8, _>(3)).collect::<Result<_, _>>()?;
    rows.iter_mut()
        .zip(0..)
        .fold(Fused::new(), |pass, (row, k)| pass.store(&(ones.lazy() * k), row))
        .run()?;
    warpline::stack_into(Axis(0), &rows, &mut outs)?;
    assert_eq!(outs.to_host()?, Array2::from_shape_fn((40, 3), |(row, _)| row as u8));
    Ok(Fused::new().run()?)
}

fn updates_are_in_place(device: &Device) -> Result<()> {
    let (host, row) =
        (uniform::<i32, _>((9, 3001), (-99.0, 99.0), 1), uniform::<i32, _>(3001, (0.0, 9.0), 2));
    let other = device.upload(&row)?;
    for placement in [Placement::Plain, Placement::Stepped] {
        let mut array = Placed::new(device, &host, placement)?;
        let before = device.memory_stats().allocations();
        array.view_mut().update(|x| &x * &x + other.lazy().shift(Axis(0), 1, Border::Wrap) - x)?;
        array.view_mut().update(|x| x)?;
        assert_eq!(device.memory_stats().allocations(), before);
        let want = &host * &host + shifted(&row, Axis(0), 1, Border::Wrap) - &host;
        assert_eq!(array.read()?, want);
        array.view_mut().update(|x| (x + 1).shift(Axis(1), 1, Border::Wrap))?;
        let want = shifted(&(want + 1), Axis(1), 1, Border::Wrap);
        assert_eq!(array.read()?, want);
    }
    Ok(())
}

fn mismatches_are_errors_that_write_nothing(device: &Device) -> Result<()> {
    use ErrorKind::*;
    let (grid, row) = (device.ones::<u8, _>((2, 3))?, device.ones::<u8, _>(4)?);
    let (elsewhere, mut out) = (device.new_stream()?.ones::<u8, _>(3)?, device.full((2, 3), 9)?);
    let (x, mut other_out) = (grid.lazy(), device.zeros(4)?);
    assert_error(
        ((&x + &row) * 2).abs().eval_into(&mut out),
        ShapeMismatch,
        &["add", "[2, 3]", "[4]"],
    );
    assert_error(
        (&x * &elsewhere).eval_into(&mut out),
        DeviceMismatch,
        &["mul", "[2, 3]", "[3]", "stream"],
    );
    assert_error(row.lazy().eval_into(&mut out), ShapeMismatch, &["the output", "[2, 3]", "[4]"]);
    assert_error(
        elsewhere.lazy().eval_into(&mut out.slice_mut(s![0, ..])?),
        DeviceMismatch,
        &["the output"],
    );
    let two_shapes = Fused::new().store(&x, &mut out).store(&x, &mut other_out).run();
    assert_error(two_shapes, ShapeMismatch, &["[2, 3]", "[4]"]);
    assert_error(out.slice_mut(s![..1, ..])?.update(|it| it + &x), ShapeMismatch, &["[1, 3]"]);
    assert_error(x.shift(Axis(2), 1, Border::Wrap).sum(), InvalidArgument, &["shift", "axis 2"]);
    assert_error(x.shift(Axis(0), 1, Border::Keep).eval(), InvalidArgument, &["Keep"]);
    assert_error(
        x.shift(Axis(0), 1, Border::Constant(-1.0)).eval(),
        InvalidArgument,
        &["-1", "u8"],
    );
    assert_error((&x + 1).max_axis(Axis(2)), InvalidArgument, &["max", "axis 2"]);
    assert_error(Expr::index(device, (1 << 40, 1 << 40), Axis(0)).sum(), OutOfMemory, &["bytes"]);
    assert_error(
        Random::new(1).lazy_integers(device, 3, 5_u8..5).eval(),
        InvalidArgument,
        &["empty"],
    );
    assert_error(
        Fused::new().require(Engine::Cufft).store(&x, &mut out).run(),
        Unsupported,
        &["cuFFT"],
    );
    assert_eq!(out.to_vec()?, [9; 6]);
    Ok(())
}

fn long_expressions_are_split(device: &Device) -> Result<()> {
    let host = random_bits::<u32, _>(300, 1);
    let array = device.upload(&host)?;
    let check = |lazy: &Expr<'_, u32, _>, want: &Array<u32, _>| -> Result<()> {
        for engine in engines(device) {
            let pass = Fused::new().require(engine);
            let (mut out, mut max) = (device.zeros(300)?, device.zeros(())?);
            pass.store(lazy, &mut out).max(lazy, &mut max).run()?;
            assert_eq!((&out.to_host()?, max.to_vec()?.first()), (want, want.iter().max()));
        }
        Ok(())
    };
    // Far deeper than the stack, and growing on the right.
    let chain = (0..20_000).fold(array.lazy(), |sum, k| (array.lazy() ^ k) + sum);
    check(&chain, &host.mapv(|x| (0..20_000).fold(x, |sum, k| (x ^ k).wrapping_add(sum))))?;
    // As a tree it would have 3^30 leaves.
    let (mut lazy, mut want) = (array.lazy(), host.clone());
    for _ in 0..30 {
        lazy = lazy.shift(Axis(0), 1, Border::Reflect)
            ^ lazy.shift(Axis(0), -1, Border::Reflect)
            ^ (&lazy >> 1);
        want = shifted(&want, Axis(0), 1, Border::Reflect)
            ^ shifted(&want, Axis(0), -1, Border::Reflect)
            ^ (want >> 1);
    }
    check(&lazy, &want)?;
    assert!(device.memory_stats().peak() < 64 * array.len() * size_of::<u32>());

    let many: Vec<_> = (0..100).map(|k| device.full(300, k)).collect::<Result<_, _>>()?;
    check(&many.iter().fold(array.lazy(), |sum, it| sum + it), &host.mapv(|x| x.wrapping_add(4950)))
}

fn a_loop_compiles_once(device: &Device) -> Result<()> {
    // Other cases would add to the card's time of compiling.
    isolated(&[], || {
        let step = |k: usize| -> Result<_> {
            let array = device.full((8 + k, 16 * k), k as f32)?;
            let value =
                (array.lazy().shift(Axis(1), k as isize, Border::Wrap) * k as f32).eval()?;
            assert_eq!(value.to_vec()?, vec![(k * k) as f32; value.len()]);
            Ok(device.compile_time())
        };
        let first = step(2)?;
        assert_eq!([step(3)?, step(4)?, step(9)?], [first; 3]);
        assert_eq!(first.is_zero(), device.info().kind() == DeviceKind::Cpu);
        Ok(())
    })
}

fn there_is_no_need_of_nvrtc(device: &Device) -> Result<()> {
    let uses_nvrtc = matches!(device.info().kernels()?, warpline::KernelSource::Nvrtc(_));
    let is_gpu = device.info().kind() == DeviceKind::Cuda;
    // A build with no kernels of its own has no GPU without NVRTC.
    isolated(if uses_nvrtc { &[] } else { &[("WARPLINE_NVRTC", "absent")] }, || {
        let engine = [Engine::Cpu, if uses_nvrtc { Engine::Nvrtc } else { Engine::BuiltIn }];
        assert_eq!(Fused::new().engine(device)?, engine[usize::from(is_gpu)]);
        assert_eq!(Fused::new().require(Engine::Nvrtc).engine(device).is_ok(), uses_nvrtc);
        let mut array = device.upload_slice(&[1, 2, 3])?;
        array.update(|x| &x * &x + Expr::index(device, 3, Axis(0)).cast::<i32>())?;
        assert_eq!((array.lazy().shift(Axis(0), 1, Border::Nearest) - 1).sum()?, 4);
        Ok(())
    })
}

fn empty_arrays_and_many_axes(device: &Device) -> Result<()> {
    let empty = device.zeros::<f32, _>((0, 5))?;
    let x = empty.lazy().shift(Axis(0), 1, Border::Wrap).shift(Axis(1), 1, Border::Wrap) + 1.0;
    assert_eq!(
        (x.eval()?.dim(), x.sum()?, x.sum_axis(Axis(0))?.to_vec()?),
        ((0, 5), 0.0, vec![0.0; 5])
    );
    assert_error(x.max(), ErrorKind::Empty, &["[0, 5]"]);
    assert_eq!((device.full((), 2.0_f32)?.lazy() * 3.0).eval()?.to_vec()?, [6.0]);

    let (host, part) =
        (random_bits::<u8, _>(vec![3; 7], 1), [ndarray::SliceInfoElem::from(1..); 7]);
    let (array, want) = (device.upload(&host)?, host.slice(&part[..]).to_owned());
    let moved = array.slice(&part[..])?.into_lazy().shift(Axis(1), 1, Border::Nearest);
    let want = shifted(&want, Axis(1), 1, Border::Nearest);
    assert_eq!(moved.eval()?.to_host()?, want);
    assert_eq!(moved.sum_axis(Axis(3))?.to_host()?, want.mapv(u64::from).sum_axis(Axis(3)));
    Ok(())
}

fn huge_expressions(device: &Device) -> Result<()> {
    let len = (1 << 32) + 5;
    let mut array = device.zeros::<u8, _>(len)?;
    Expr::index(device, len, Axis(0)).greater(len as i64 - 3).eval_into(&mut array)?;
    let moved = array.lazy().shift(Axis(0), 1, Border::Wrap);
    assert_eq!((moved.sum()?, moved.argmax()?, (moved * &array).argmax()?), (2, 0, len - 1));
    Ok(())
}
