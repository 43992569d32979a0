use ndarray::{Array, Array2, IxDyn, Zip, s};
use proptest::prelude::*;
use warpline::kernel::{Elementwise, In, Out, Reduction, Scan, Source, Whole};
use warpline::num_complex::Complex;
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![
    elementwise_agrees_with_a_loop,
    elementwise_takes_structs_tables_and_a_preamble,
    inputs_broadcast,
    wrong_operands_leave_the_output_alone,
    a_reduction_keeps_the_order,
    a_reduction_of_a_bare_range_gives_pi,
    a_scan_keeps_the_order,
    scans_of_narrow_and_odd_elements,
    float_folds_are_accurate_and_repeat_with_little_scratch,
    empty_arrays,
    many_axes,
    huge_arrays,
];

warpline::c_struct! {
    /// The map x -> ax + b. Composing such maps is associative, and does not commute.
    #[derive(Debug, PartialEq)]
    struct Affine { scale: u32, shift: u32 }
    #[derive(Debug, PartialEq)]
    struct Pixel { rgb: [u8; 3] }
}

const COMPOSE: &str = "{a.scale * b.scale, a.shift * b.scale + b.shift}";
const IDENTITY: Affine = Affine { scale: 1, shift: 0 };

fn compose(a: Affine, b: Affine) -> Affine {
    let shift = a.shift.wrapping_mul(b.scale).wrapping_add(b.shift);
    Affine { scale: a.scale.wrapping_mul(b.scale), shift }
}

fn shapes() -> impl Strategy<Value = (usize, usize)> {
    prop_oneof![(1..5_usize, 1..70_usize), (1..40_usize, 900..1100_usize)]
}

fn elementwise_agrees_with_a_loop(device: &Device) -> Result<()> {
    type Mixed = (Out<i32>, Out<u8>, In<i16>, i32, In<u8>);
    let body = "sum += k * x + i - n; if (y & 1) odd = y";
    // SAFETY: the snippet touches only its own elements.
    let kernel = unsafe { Elementwise::<Mixed>::new(device, "sum, odd, x, k, y", body) }?;
    let all_alike = placements().prop_map(|at| [at; 4]);
    let layouts = prop_oneof![all_alike, prop::array::uniform4(placements())];
    property((shapes(), layouts, any::<u64>()), |(shape, at, seed)| {
        let (mut sum, mut odd) = (uniform(shape, (-9e3, 9e3), seed), random_bits(shape, 1));
        let (x, y) = (random_bits::<i16, _>(shape, seed), random_bits::<u8, _>(shape, 2));
        let mut outputs = (Placed::new(device, &sum, at[0])?, Placed::new(device, &odd, at[1])?);
        let inputs = (Placed::new(device, &x, at[2])?, Placed::new(device, &y, at[3])?);
        kernel.run((
            &mut outputs.0.view_mut(),
            &mut outputs.1.view_mut(),
            &inputs.0.view(),
            -3,
            &inputs.1.view(),
        ))?;

        for (i, (sum, &x)) in sum.iter_mut().zip(&x).enumerate() {
            *sum += -3 * i32::from(x) + i as i32 - y.len() as i32;
        }
        odd.zip_mut_with(&y, |odd, &y| *odd = if y & 1 == 1 { y } else { *odd });
        assert_eq!((outputs.0.read()?, outputs.1.read()?), (sum, odd));
        Ok(())
    })
}

fn elementwise_takes_structs_tables_and_a_preamble(device: &Device) -> Result<()> {
    type Painting = (Out<Pixel>, Out<Complex<f64>>, Whole<Pixel>, [u8; 2], Complex<f64>);
    let preamble = Source::new("__device__ int wrap(int k, int n) { return k * STEP % n; }");
    let body = "p = palette[wrap(i, palette.size)]; p.rgb[2] += lift[1]; z = conj(w) * w * i / 5";
    // SAFETY: the index is wrapped into the palette.
    let kernel = unsafe {
        Elementwise::<Painting>::with_preamble(
            device,
            preamble.define("STEP", 3),
            "p, z, palette, lift, w",
            body,
        )
    }?;
    let (colours, len) = (uniform::<u8, _>((7, 3), (0.0, 200.0), 1), 1021);
    let colour =
        |k: usize, lift| Pixel { rgb: [colours[[k, 0]], colours[[k, 1]], colours[[k, 2]] + lift] };
    let palette = device.upload(&Array::from_shape_fn(7, |k| colour(k, 0)))?;
    let (mut pixels, mut z) = (device.zeros(len)?, device.zeros(len)?);
    kernel.run((&mut pixels, &mut z, &palette, [0, 9], Complex::new(3.0, 4.0)))?;
    assert_eq!(pixels.to_host()?, Array::from_shape_fn(len, |i| colour(i * 3 % 7, 9)));
    assert_eq!(z.to_host()?, Array::from_shape_fn(len, |i| Complex::from(5.0 * i as f64)));

    let flipped =
        kernel.run((&mut pixels, &mut z, &palette.slice(s![..;-1])?, [0; 2], Complex::ONE));
    assert_error(flipped, ErrorKind::InvalidArgument, &["`palette`", "contiguous"]);
    Ok(())
}

fn copying(device: &Device) -> Result<Elementwise<(Out<i64>, In<u8>)>> {
    // SAFETY: the snippet touches only its own elements.
    Ok(unsafe { Elementwise::new(device, "to, from", "to = from + 1000 * i") }?)
}

fn summing(device: &Device) -> Result<Reduction<(In<u8>,), i64>> {
    // SAFETY: as in `copying`.
    Ok(unsafe { Reduction::new(device, "x", "x * (i % 3 + 1)", "a + b", "0") }?)
}

fn running_sums<T: warpline::kernel::CType>(device: &Device) -> Result<Scan<T>> {
    // SAFETY: the snippets touch no memory.
    Ok(unsafe { Scan::new(device, "a + b", "0") }?)
}

fn inputs_broadcast(device: &Device) -> Result<()> {
    let (row, column) = (random_bits::<u8, _>(1001, 1), random_bits::<u8, _>((7, 1), 2));
    let (x, y, mut out) = (device.upload(&row)?, device.upload(&column)?, device.zeros((7, 1001))?);
    copying(device)?.run((&mut out, &x))?;
    assert_eq!(
        out.to_host()?,
        Array2::from_shape_fn((7, 1001), |(y, x)| i64::from(row[x]) + 1000 * (1001 * y + x) as i64)
    );

    // SAFETY: the snippets touch only their own elements.
    let dot = unsafe {
        Reduction::<(In<u8>, In<u8>), u64>::new(device, "x, y", "x * y + n", "a + b", "0")
    }?;
    let sums = [row.mapv(u64::from).sum(), column.mapv(u64::from).sum()];
    assert_eq!(dot.run((&x, &y))?, sums[0] * sums[1] + 7007 * 7007);
    assert_error(dot.run((&x, &y.t())), ErrorKind::ShapeMismatch, &["`y`", "[1001]", "[1, 7]"]);
    Ok(())
}

fn wrong_operands_leave_the_output_alone(device: &Device) -> Result<()> {
    let (copy, sum, sums) = (copying(device)?, summing(device)?, running_sums(device)?);
    let (mut out, longer) = (device.full(4, 7)?, device.zeros(5)?);
    let elsewhere = device.new_stream()?.zeros(4)?;
    assert_error(
        copy.run((&mut out, &longer)),
        ErrorKind::ShapeMismatch,
        &["`from`", "[5]", "[4]"],
    );
    assert_error(copy.run((&mut out, &elsewhere)), ErrorKind::DeviceMismatch, &["`from`"]);
    assert_error(sum.run_into((&longer,), &mut out), ErrorKind::ShapeMismatch, &["[4]"]);
    assert_error(sum.run_over(device, 4, (&longer,)), ErrorKind::ShapeMismatch, &["`x`"]);
    assert_error(sum.run((&Device::cpu().zeros(1)?,)), ErrorKind::Unsupported, &["CPU"]);
    assert_error(sums.run_into(&device.zeros(5)?, &mut out), ErrorKind::ShapeMismatch, &["[5]"]);
    assert_eq!(out.to_vec()?, [7; 4]);
    Ok(())
}

/// Odd scales never lose what came before.
fn maps(shape: (usize, usize), seed: u64) -> Array2<Affine> {
    random_bits::<Affine, _>(shape, seed).mapv(|map| Affine { scale: map.scale | 1, ..map })
}

fn a_reduction_keeps_the_order(device: &Device) -> Result<()> {
    // SAFETY: the snippets touch only their own elements.
    let kernel = unsafe {
        Reduction::<(In<u32>, u32), Affine>::new(
            device,
            "x, k",
            "{x | 1, k * unsigned(i)}",
            COMPOSE,
            "{1, 0}",
        )
    }?;
    let check = |(shape, at, seed)| {
        let host = random_bits::<u32, _>(shape, seed);
        let each = host.iter().zip(0..).map(|(x, i)| Affine { scale: x | 1, shift: 5 * i });
        let (want, placed) = (each.fold(IDENTITY, compose), Placed::new(device, &host, at)?);
        assert_eq!(kernel.run((&placed.view(), 5))?, want);
        let mut results = device.full(3, IDENTITY)?;
        kernel.run_into((&placed.view(), 5), &mut results.slice_mut(s![1])?)?;
        assert_eq!(results.to_vec()?, [IDENTITY, want, IDENTITY]);
        Ok(())
    };
    // This many elements give each warp several rounds.
    check(((4099, 4201), Placement::Flipped, 1))?;
    property((shapes(), placements(), any::<u64>()), check)
}

fn a_reduction_of_a_bare_range_gives_pi(device: &Device) -> Result<()> {
    let map = "4 / (1 + ((i + 0.5) / n) * ((i + 0.5) / n)) / n";
    // SAFETY: the snippets touch no memory.
    let pi = unsafe { Reduction::<(), f64>::new(device, "", map, "a + b", "0") }?;
    for (steps, want) in
        [(0, 0.0), (1, 3.2), (10, 3.142425985001098), (3_000_001, std::f64::consts::PI)]
    {
        assert!((pi.run_over(device, steps, ())? - want).abs() < 1e-13, "{steps} steps");
    }
    assert_error(pi.run(()), ErrorKind::InvalidArgument, &["run_over"]);
    assert_error(pi.run_over(device, usize::MAX, ()), ErrorKind::InvalidArgument, &["count"]);
    Ok(())
}

fn naive_scan<T: Copy>(values: &Array2<T>, neutral: T, combine: fn(T, T) -> T) -> [Array2<T>; 2] {
    let (mut inclusive, mut exclusive, mut total) = (values.clone(), values.clone(), neutral);
    for (with, without) in inclusive.iter_mut().zip(&mut exclusive) {
        (*without, total) = (total, combine(total, *with));
        *with = total;
    }
    [inclusive, exclusive]
}

fn a_scan_keeps_the_order(device: &Device) -> Result<()> {
    // SAFETY: the snippets touch no memory.
    let make = || unsafe { Scan::<Affine>::new(device, COMPOSE, "{1, 0}") };
    let scans = [make()?, make()?.exclusive(true)];
    let check = |(shape, [from, to], seed): (_, [Placement; 2], _)| {
        let host = maps(shape, seed);
        for (scan, want) in scans.iter().zip(naive_scan(&host, IDENTITY, compose)) {
            let (mut input, mut output) =
                (Placed::new(device, &host, from)?, Placed::output(device, shape, to)?);
            scan.run_into(&input.view(), &mut output.view_mut())?;
            scan.run_in_place(&mut input.view_mut())?;
            assert_same_bits(&output.read()?, &want);
            assert_same_bits(&input.read()?, &want);
        }
        Ok(())
    };
    // This many elements take three levels.
    check(((2_100_000, 1), [Placement::Flipped, Placement::Plain], 1))?;
    property((shapes(), prop::array::uniform2(placements()), any::<u64>()), check)
}

fn scans_of_narrow_and_odd_elements(device: &Device) -> Result<()> {
    // SAFETY: the snippets touch no memory.
    let last_set = unsafe { Scan::<Pixel>::new(device, "b.rgb[0] > 250 ? b : a", "{}") }?;
    let sums = running_sums::<u8>(device)?;
    for len in [1, 15, 16_384, 70_001] {
        let bytes = random_bits((1, len), 1);
        let [want, _] = naive_scan(&bytes, 0, u8::wrapping_add);
        assert_eq!(sums.run(&device.upload(&bytes)?)?.to_host()?, want);
        let unset = Pixel { rgb: [0; 3] };
        let pixels =
            random_bits((1, len), 2).mapv(|it: Pixel| if it.rgb[0] > 250 { it } else { unset });
        let [want, _] = naive_scan(&pixels, unset, |a, b| if b.rgb[0] > 250 { b } else { a });
        assert_eq!(last_set.run(&device.upload(&pixels)?)?.to_host()?, want);
    }
    Ok(())
}

fn float_folds_are_accurate_and_repeat_with_little_scratch(device: &Device) -> Result<()> {
    // SAFETY: the snippets touch only their own elements.
    let sum = unsafe { Reduction::<(In<f32>,), f32>::new(device, "x", "x", "a + b", "0") }?;
    let (sums, host) =
        (running_sums::<f32>(device)?, uniform::<f32, _>((1, 20_000_000), (0.0, 1.0), 1));
    let [want, _] = naive_scan(&host.mapv(f64::from), 0.0, |a, b| a + b);
    let (array, mut output) = (device.upload(&host)?, device.zeros(host.dim())?);
    let before = device.memory_stats().peak();
    let mut run = || -> Result<_> {
        sums.run_into(&array, &mut output)?;
        Ok((sum.run((&array,))?, output.to_host()?))
    };
    let (total, totals) = run()?;
    assert!((f64::from(total) / want[[0, host.len() - 1]] - 1.0).abs() < 1e-6);
    assert!(
        Zip::from(&totals)
            .and(&want)
            .all(|&got, want| (f64::from(got) - want).abs() <= 1e-6 * want)
    );
    let allocations = device.memory_stats().allocations();
    for _ in 0..3 {
        assert!(run()? == (total, totals.clone()));
    }
    assert_eq!(device.memory_stats().allocations(), allocations);
    assert!(device.memory_stats().peak() - before < host.len() * 4 / 100);
    Ok(())
}

fn empty_arrays(device: &Device) -> Result<()> {
    let (copy, sum, sums) = (copying(device)?, summing(device)?, running_sums(device)?);
    for shape in [&[0][..], &[0, 5], &[5, 0]] {
        let (from, mut to) = (device.zeros(shape)?, device.zeros(shape)?);
        copy.run((&mut to, &from))?;
        assert_eq!((sum.run((&from.t(),))?, sums.run(&to)?.shape()), (0, shape));
    }
    Ok(())
}

fn many_axes(device: &Device) -> Result<()> {
    let (shape, part) = (IxDyn(&[3; 8]), [ndarray::SliceInfoElem::from(1..); 8]);
    let host = random_bits::<u8, _>(shape.clone(), 1);
    let from = device.upload(&host)?.slice_move(&part[..])?;
    let mut to = device.zeros(shape)?.slice_move(&part[..])?;
    let values = Vec::from_iter(host.slice(&part[..]).iter().map(|&x| i64::from(x)).zip(0..));
    assert_eq!(summing(device)?.run((&from,))?, values.iter().map(|(x, i)| x * (i % 3 + 1)).sum());

    copying(device)?.run((&mut to, &from))?;
    running_sums(device)?.run_in_place(&mut to)?;
    let total = |end| values[..=end].iter().map(|(x, i)| x + 1000 * i).sum::<i64>();
    assert_eq!(to.to_vec()?, Vec::from_iter((0..values.len()).map(total)));
    Ok(())
}

fn huge_arrays(device: &Device) -> Result<()> {
    let len = (1 << 32) + 5;
    // SAFETY: the snippet touches only its own element.
    let mark = unsafe { Elementwise::<(Out<u8>,)>::new(device, "x", "x = i == 0 || i == n - 1") }?;
    let mut array = device.full(len, 9)?;
    mark.run((&mut array,))?;
    assert_eq!(summing(device)?.run((&array,))?, 1 + 3);
    running_sums(device)?.run_in_place(&mut array)?;
    assert_eq!(array.slice(s![-2..])?.to_vec()?, [1, 2]);
    Ok(())
}
