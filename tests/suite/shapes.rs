//! Reshaping, joining, transposed copies and indexing.

use std::fmt::Debug;

use ndarray::{Array2, Axis, Ix2, IxDyn, array, s};
use proptest::prelude::*;
use warpline::{Device, Element, ErrorKind, Gradient, SparseMatrix, Twist};

use crate::support::*;

type Pixel = [u8; 3];
type Wide = [u64; 4];

cases![
    reshape_keeps_the_order,
    reshape_copies_only_if_it_must,
    bad_shapes_are_errors,
    permuted_copies<u8>,
    permuted_copies<u16>,
    permuted_copies<u32>,
    permuted_copies<u64>,
    permuted_copies<u128>,
    permuted_copies<Pixel>,
    operations_take_broadcast_views,
    crossing_operands_agree,
    large_transposed_transfers_agree,
    joins_agree,
    many_parts_join<u8>,
    many_parts_join<u32>,
    many_parts_join<Wide>,
    bad_joins_are_errors,
    indexing<u8>,
    indexing<i16>,
    indexing<u32>,
    indexing<u64>,
    indexing<Pixel>,
    indexing<Wide>,
    the_last_of_many_repeats_wins,
    put_needs_little_scratch,
    bad_indices_write_nothing,
];

fn reshape_keeps_the_order(device: &Device) -> Result<()> {
    property(([0..5_usize, 1..5, 1..5, 1..5], placements()), |([a, b, c, d], placement)| {
        let host = random_bits::<u16, _>((a * b, c * d), 1);
        let placed = Placed::new(device, &host, placement)?;
        for shape in [vec![a, b, c, d], vec![a, b * c, 1, d], vec![d * c, b * a], vec![host.len()]]
        {
            assert_eq!(placed.view().reshape(shape.clone())?.to_host()?, host.to_shape(shape)?);
        }
        Ok(())
    })
}

fn reshape_copies_only_if_it_must(device: &Device) -> Result<()> {
    let mut a = device.arange(0, 24, 1)?.into_shape((4, 6))?;
    assert_eq!(a.t().reshape((2, 3, 2, 2))?.raw_address(), a.raw_address());
    assert_ne!(a.t().reshape(24)?.raw_address(), a.raw_address());
    assert_error(a.t().into_shape(24), ErrorKind::InvalidArgument, &["[1, 6]", "reshape"]);
    a.slice_mut(s![.., ..;2])?.into_shape(12)?.flipped(Axis(0))?.slice_mut(s![..2])?.fill(-1)?;
    assert_eq!(a.slice(s![3, ..])?.to_vec()?, [18, 19, -1, 21, -1, 23]);
    assert_eq!(a.into_dyn().into_dimensionality::<Ix2>()?.dim(), (4, 6));
    Ok(())
}

fn bad_shapes_are_errors(device: &Device) -> Result<()> {
    use ErrorKind::{InvalidArgument, OutOfMemory, ShapeMismatch};
    let a = device.zeros::<f32, _>((2, 3))?;
    assert_error(a.reshape(5), ShapeMismatch, &["[2, 3]", "[5]"]);
    assert_error(a.reshape((usize::MAX, 2)), OutOfMemory, &["bytes"]);
    assert_error(a.broadcast((2, 6)), ShapeMismatch, &["[2, 3]", "[2, 6]"]);
    assert_error(a.broadcast(3), ShapeMismatch, &["[2, 3]", "[3]"]);
    assert_error(a.broadcast((usize::MAX, 2, 3)), OutOfMemory, &["bytes"]);
    assert_error(a.flip(Axis(2)), InvalidArgument, &["flip", "axis 2"]);
    assert_error(a.view().insert_axis(Axis(3)), InvalidArgument, &["axis 3"]);
    assert_error(a.view().permuted_axes((1, 1)), InvalidArgument, &["[1, 1]"]);
    assert_error(a.view().into_dyn().permuted_axes(IxDyn(&[0])), InvalidArgument, &["[0]"]);
    assert_error(a.into_dimensionality::<ndarray::Ix3>(), ShapeMismatch, &["3 axes"]);
    Ok(())
}

fn permuted_copies<T: Element + Debug>(device: &Device) -> Result<()> {
    let orders = Just([0, 1, 2]).prop_shuffle();
    property(
        ((1..70_usize, 1..12_usize, 1..70_usize), orders, 0..3_usize),
        |(shape, order, flipped)| {
            let mut host = random_bits::<T, _>(shape, 1);
            let a = device.upload(&host)?.flipped(Axis(flipped))?.permuted_axes(order)?;
            host.invert_axis(Axis(flipped));
            assert_same_bits(&a.try_clone()?.to_host()?, &host.permuted_axes(order));
            Ok(())
        },
    )
}

fn operations_take_broadcast_views(device: &Device) -> Result<()> {
    let sparse = SparseMatrix::from_triplets(device, (2, 40), &[0, 1], &[39, 7], &[2.0_f32, 3.0])?;
    for shape in [(1, 4), (40, 1), (1, 1)] {
        let small = device.upload(&uniform::<f32, _>(shape, (0.0, 9.0), 1))?;
        let view = small.broadcast((40, 4))?;
        let copy = view.try_clone()?;
        assert_eq!(view.to_host()?, small.to_host()?.broadcast((40, 4)).unwrap());
        assert_eq!(view.min_max()?, copy.min_max()?);
        let (got, want) = (Gradient::new().run(&view)?, Gradient::new().run(&copy)?);
        assert_eq!(
            (got.dx().to_host()?, got.dy().to_host()?),
            (want.dx().to_host()?, want.dy().to_host()?)
        );
        assert!((Twist::new(0.3).run(&view)? - Twist::new(0.3).run(&copy)?)?.abs()?.max()? < 1e-5);
        assert_eq!(sparse.matmul(&view)?.to_host()?, sparse.matmul(&copy)?.to_host()?);
        assert!((view.t().matmul(&view)? - copy.t().matmul(&copy)?)?.abs()?.max()? < 0.03);
    }
    Ok(())
}

/// These are large enough to be taken in tiles, and leave rows and columns over.
fn crossing_operands_agree(device: &Device) -> Result<()> {
    let hosts = [(531, 2, 267), (267, 2, 531)].map(|shape| random_bits::<u32, _>(shape, 1) >> 8);
    let (a, b) = (device.upload(&hosts[0])?, device.upload(&hosts[1])?);
    let want = &hosts[0] + &hosts[1].t();
    assert_eq!((&a + &b.t())?.to_host()?, want);
    let moved = (a.lazy() + &b.t()).shift(Axis(2), 1, warpline::Border::Wrap).eval()?.to_host()?;
    assert_eq!(moved.slice(s![.., .., 1..]), want.slice(s![.., .., ..-1]));
    assert_eq!(moved.slice(s![.., .., 0]), want.slice(s![.., .., -1]));

    let planes = random_bits::<u16, _>((3, 2500), 1);
    let turned =
        device.upload(&planes)?.t().lazy().shift(Axis(1), 1, warpline::Border::Wrap).eval()?;
    assert_eq!(turned.to_host()?, planes.select(Axis(0), &[2, 0, 1]).t());
    Ok(())
}

fn large_transposed_transfers_agree(device: &Device) -> Result<()> {
    let host = random_bits::<u32, _>((70, 3, 401), 1);
    for view in [host.t(), host.slice(s![..;-1, .., ..]).permuted_axes((1, 2, 0))] {
        let a = device.upload(&view)?;
        assert_eq!(a.to_host()?, view);
        let mut back = ndarray::Array3::zeros(view.t().raw_dim()).reversed_axes();
        a.copy_to_host(&mut back)?;
        assert_eq!(back, view);
    }
    Ok(())
}

fn many_parts_join<T: Element + Debug>(device: &Device) -> Result<()> {
    let lengths = prop::collection::vec(prop_oneof![0..6_usize, Just(16)], 5..40);
    property(
        (lengths, 0..4_usize, 0..2_usize, placements()),
        |(lengths, other, axis, placement)| {
            let hosts = Vec::from_iter(lengths.iter().zip(1..).map(|(&length, seed)| {
                random_bits::<T, _>(if axis == 0 { (length, other) } else { (other, length) }, seed)
            }));
            let parts =
                hosts.iter().map(|host| device.upload(host)).collect::<Result<Vec<_>, _>>()?;
            let want = ndarray::concatenate(
                Axis(axis),
                &Vec::from_iter(hosts.iter().map(|it| it.view())),
            )?;
            let mut out = Placed::output(device, want.dim(), placement)?;
            warpline::concatenate_into(Axis(axis), &parts, &mut out.view_mut())?;
            assert_same_bits(&out.read()?, &want);
            Ok(())
        },
    )
}

fn joins_agree(device: &Device) -> Result<()> {
    property(
        (0..20_usize, 0..20_usize, 0..2_usize, placements()),
        |(rows, columns, axis, placement)| {
            let hosts = [1, 2].map(|seed| random_bits::<u32, _>((rows, columns), seed));
            let (a, b) = (Placed::new(device, &hosts[0], placement)?, device.upload(&hosts[1])?);
            let (views, hosts) =
                ([a.view(), b.view(), a.view()], [0, 1, 0].map(|at| hosts[at].view()));
            let want = ndarray::concatenate(Axis(axis), &hosts)?;
            let mut out = Placed::output(device, want.dim(), placement)?;
            warpline::concatenate_into(Axis(axis), &views, &mut out.view_mut())?;
            assert_eq!(out.read()?, want);
            assert_eq!(
                warpline::stack(Axis(2 * axis), &views)?.to_host()?,
                ndarray::stack(Axis(2 * axis), &hosts)?
            );
            Ok(())
        },
    )
}

fn bad_joins_are_errors(device: &Device) -> Result<()> {
    use warpline::{concatenate, stack};
    let parts = [device.zeros::<u8, _>((2, 3))?, device.zeros((4, 3))?];
    assert_eq!(concatenate(Axis(0), &parts)?.dim(), (6, 3));
    assert_error(
        concatenate(Axis(1), &parts),
        ErrorKind::ShapeMismatch,
        &["array 1", "[4, 3]", "[2, 3]"],
    );
    assert_error(
        stack(Axis(0), &parts),
        ErrorKind::ShapeMismatch,
        &["array 1", "[4, 3]", "[2, 3]"],
    );
    assert_error(concatenate(Axis(2), &parts), ErrorKind::InvalidArgument, &["axis 2"]);
    assert_error(stack(Axis(0), &parts[..0]), ErrorKind::Empty, &["no arrays"]);
    let elsewhere = parts[0].to_device(&device.new_stream()?)?;
    assert_error(
        stack(Axis(0), &[parts[0].view(), elsewhere.view()]),
        ErrorKind::DeviceMismatch,
        &["array 1"],
    );
    Ok(())
}

fn indexing<T: Element + Debug>(device: &Device) -> Result<()> {
    let inputs = ((1..40_usize, 1..40_usize), 0..60_usize, 0..2_usize, placements(), placements());
    property(inputs, |(shape, count, axis, p, q)| {
        let (mut host, axis) = (random_bits::<T, _>(shape, 1), Axis(axis));
        let chosen = uniform::<i32, _>(count, (0.0, host.len_of(axis) as f64), 2);
        let (indices, chosen) =
            (device.upload(&chosen)?, chosen.mapv(|index| index as usize).to_vec());
        let (mut a, want) = (Placed::new(device, &host, p)?, host.select(axis, &chosen));
        let mut taken = Placed::output(device, want.dim(), q)?;
        a.view().take_into(axis, &indices, &mut taken.view_mut())?;
        assert_same_bits(&taken.read()?, &want);

        let mask = uniform::<u8, _>(shape, (0.0, 3.0), 3);
        let want = host.iter().zip(&mask).filter(|pair| *pair.1 != 0).map(|pair| *pair.0);
        let got = a.view().masked_select(&Placed::new(device, &mask, q)?.view())?;
        assert_same_bits(&got.to_host()?, &ndarray::Array1::from_iter(want));

        let values: Array2<T> = random_bits(taken.view().dim(), 4);
        a.view_mut().put(axis, &indices, &Placed::new(device, &values, q)?.view())?;
        for (position, &index) in chosen.iter().enumerate() {
            host.index_axis_mut(axis, index).assign(&values.index_axis(axis, position));
        }
        assert_same_bits(&a.read()?, &host);
        Ok(())
    })
}

fn the_last_of_many_repeats_wins(device: &Device) -> Result<()> {
    let (positions, mut a) = (device.arange(0_u32, 300_000, 1)?, device.zeros::<u32, _>(1001)?);
    a.put(Axis(0), &positions.fmod(1000)?, &positions)?;
    a.put(Axis(0), &device.upload_slice(&[0_u8, 1])?, &device.full((), 7)?)?;
    let want = [7, 7].into_iter().chain(299_002..300_000).chain([0]);
    assert_eq!(a.to_vec()?, Vec::from_iter(want));
    Ok(())
}

fn put_needs_little_scratch(device: &Device) -> Result<()> {
    let count = 5_000_000;
    let (values, mut a) =
        (device.arange(0_u32, count, 1)?, device.zeros::<u32, _>(count as usize)?);
    // The last million repeat the first.
    let mut indices = device.arange(0_u32, count, 1)?;
    indices.slice_mut(s![4_000_000..])?.sub_in_place(4_000_000)?;
    let before = device.memory_stats().peak();
    a.put(Axis(0), &indices, &values)?;
    assert!(device.memory_stats().peak() <= before + (48 << 20));
    assert_eq!(
        a.slice(s![..;999_999])?.to_vec()?,
        [4_000_000, 4_999_999, 1_999_998, 2_999_997, 3_999_996, 0]
    );
    Ok(())
}

fn bad_indices_write_nothing(device: &Device) -> Result<()> {
    let (mut a, zero) = (device.upload(&array![[1, 2], [3, 4]])?, device.zeros(1)?);
    for bad in [2, -1, (1_i64 << 32) + 1] {
        let (indices, words) =
            (device.upload_slice(&[0, bad])?, [&format!("index {bad},"), "position 1"]);
        assert_error(a.take(Axis(1), &indices), ErrorKind::InvalidArgument, &words);
        assert_error(a.put(Axis(0), &indices, &zero), ErrorKind::InvalidArgument, &words);
    }
    assert_error(
        a.take(Axis(0), &device.full(1, u64::MAX)?),
        ErrorKind::InvalidArgument,
        &["18446744073709551615"],
    );
    assert_error(a.take(Axis(2), &zero), ErrorKind::InvalidArgument, &["axis 2"]);
    assert_error(
        a.put(Axis(0), &zero, &device.zeros(3)?),
        ErrorKind::ShapeMismatch,
        &["[3]", "[1, 2]"],
    );
    assert_error(
        a.masked_select(&device.zeros((1, 2))?),
        ErrorKind::ShapeMismatch,
        &["mask", "[1, 2]"],
    );
    assert_eq!(a.to_vec()?, [1, 2, 3, 4]);
    Ok(())
}
