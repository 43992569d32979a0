use std::sync::Barrier;

use ndarray::{Array1, Array2, Ix1, s};
use warpline::{Device, ErrorKind, Pinned};

use crate::support::*;

cases![
    large_arrays_make_the_round_trip,
    large_host_arrays_keep_their_order,
    a_source_may_change_once_its_upload_returns,
    pinned_arrays_make_the_round_trip,
    pinned_shapes_must_agree,
    a_pinned_array_orders_its_copies_across_streams,
    a_pinned_array_may_be_dropped_or_forgotten_mid_copy,
    everything_may_be_dropped_in_any_order,
    an_upload_on_one_stream_is_seen_on_another,
    sixteen_threads_share_a_device,
];

const MIB: usize = 1 << 20;

/// A card's first transfers go directly, so this moves enough for later ones to be staged.
fn start_staging(device: &Device) -> Result<()> {
    device.upload(&Array1::<u8>::zeros(65 * MIB))?;
    Ok(())
}

/// Enqueues a millisecond or more of work, so that the next copy is still pending when it returns.
fn keep_busy(device: &Device) -> Result<()> {
    let mut ballast = device.zeros::<u8, _>(64 * MIB)?;
    let repeats = if device.info().ordinal().is_some() { 60 } else { 0 };
    Ok((0..repeats).try_for_each(|value| ballast.fill(value))?)
}

fn large_arrays_make_the_round_trip(device: &Device) -> Result<()> {
    start_staging(device)?;
    // The last is more than the whole ring holds.
    for bytes in [2 * MIB - 1, 2 * MIB, 2 * MIB + 1, 9 * MIB + 4097, 150 * MIB + 3] {
        let host = random_bits::<u8, _>(bytes + 1, bytes as u64);
        let misaligned = host.slice(s![1..]);
        assert!(device.upload(&misaligned)?.to_vec()? == misaligned.as_slice().unwrap());
    }
    Ok(())
}

fn large_host_arrays_keep_their_order(device: &Device) -> Result<()> {
    start_staging(device)?;
    // Elements of an odd size straddle the ends of chunks.
    let host = random_bits::<[u8; 27], _>((501, 667), 1);
    let row = host.row(7);
    let views = [
        host.t(),
        host.slice(s![..;-1, ..;-1]),
        host.slice(s![.., ..;2]),
        host.slice(s![3.., 5..]),
        row.broadcast((300, 667)).unwrap(),
    ];
    for view in views {
        let array = device.upload(&view)?;
        assert!(array.to_host()? == view);

        let (rows, columns) = view.dim();
        let mut got = Array2::from_elem((columns + 1, 2 * rows), [9; 27]);
        let mut want = got.clone();
        array.copy_to_host(&mut got.slice_mut(s![1.., ..;-2]).reversed_axes())?;
        want.slice_mut(s![1.., ..;-2]).reversed_axes().assign(&view);
        assert!(got == want);
    }
    Ok(())
}

fn a_source_may_change_once_its_upload_returns(device: &Device) -> Result<()> {
    start_staging(device)?;
    for len in [1000, MIB, 8 * MIB] {
        let (mut ordinary, mut pinned) = (Array1::zeros(len), Pinned::<u8, _>::zeros(device, len)?);
        for mut source in [ordinary.view_mut(), pinned.view_mut()?] {
            source.fill(1);
            keep_busy(device)?;
            let array = device.upload(&source)?;
            source.fill(2);
            assert_eq!(array.min_max()?, (1, 1));
        }
    }
    Ok(())
}

fn pinned_arrays_make_the_round_trip(device: &Device) -> Result<()> {
    let inputs = (0..40_usize, 0..70_usize, placements(), proptest::bool::ANY);
    property(inputs, |(rows, columns, placement, is_locked)| {
        let (shape, owner) = ((rows, columns), if is_locked { device } else { &Device::cpu() });
        let values = random_bits::<u16, _>(shape, 3);
        let (mut from, mut to) = (Pinned::zeros(owner, shape)?, Pinned::zeros(owner, shape)?);
        assert_eq!(from.view()?, Array2::zeros(shape));
        from.view_mut()?.assign(&values);

        let mut array = Placed::output(device, shape, placement)?;
        array.view_mut().copy_from_pinned(&from)?;
        array.view().copy_to_pinned(&mut to)?;
        assert_eq!(to.view()?, values);
        assert_eq!(array.read()?, values);
        Ok(())
    })
}

fn pinned_shapes_must_agree(device: &Device) -> Result<()> {
    let (mut host, mut array) = (Pinned::zeros(device, (2, 3))?, device.full((3, 2), 1_u8)?);
    let (kind, shapes) = (ErrorKind::ShapeMismatch, ["[2, 3]", "[3, 2]"]);
    assert_error(array.copy_from_pinned(&host), kind, &shapes);
    assert_error(array.copy_to_pinned(&mut host), kind, &shapes);
    assert_eq!((host.view()?.sum(), array.min()?), (0, 1));
    assert_error(Pinned::<u8, _>::zeros(device, 1 << 40), ErrorKind::OutOfMemory, &["1.0 TiB"]);
    Ok(())
}

fn a_pinned_array_orders_its_copies_across_streams(device: &Device) -> Result<()> {
    let other = device.new_stream()?;
    let mut host = Pinned::<u32, _>::zeros(device, MIB)?;
    let (first, mut second) = (device.full(MIB, 1)?, other.zeros(MIB)?);
    let (third, mut fourth) = (device.full(MIB, 3)?, other.zeros(MIB)?);

    keep_busy(device)?;
    first.copy_to_pinned(&mut host)?;
    keep_busy(&other)?;
    second.copy_from_pinned(&host)?;
    third.copy_to_pinned(&mut host)?;
    fourth.copy_from_pinned(&host)?;
    host.view_mut()?.fill(4);
    assert_eq!((second.min_max()?, fourth.min_max()?), ((1, 1), (3, 3)));
    Ok(())
}

fn a_pinned_array_may_be_dropped_or_forgotten_mid_copy(device: &Device) -> Result<()> {
    let endings: [fn(Pinned<u8, Ix1>); 2] = [drop, std::mem::forget];
    for end in endings {
        let (mut array, mut source) = (device.zeros(MIB)?, Pinned::zeros(device, MIB)?);
        source.view_mut()?.fill(7);
        keep_busy(device)?;
        array.copy_from_pinned(&source)?;
        end(source);

        let mut target = Pinned::zeros(device, MIB)?;
        keep_busy(device)?;
        array.copy_to_pinned(&mut target)?;
        end(target);
        // A late copy would land in whatever took the memory next.
        let successor = Pinned::<u8, _>::zeros(device, MIB)?;
        assert_eq!(array.min_max()?, (7, 7));
        assert!(successor.view()?.iter().all(|&byte| byte == 0));
    }
    Ok(())
}

fn everything_may_be_dropped_in_any_order(device: &Device) -> Result<()> {
    const LEN: usize = 1 << 16;
    for order in 0..120 {
        let stream = device.new_stream()?;
        let mut source = Pinned::<usize, _>::zeros(&stream, LEN)?;
        source.view_mut()?.fill(order);
        let mut array = stream.zeros(LEN)?;
        array.copy_from_pinned(&source)?;
        let (copy, mut result) = (array.try_clone()?, Pinned::zeros(&stream, LEN)?);
        copy.copy_to_pinned(&mut result)?;
        let event = stream.record_event()?;

        let mut owners: Vec<Box<dyn Send>> = vec![
            Box::new(stream),
            Box::new(source),
            Box::new(array),
            Box::new(copy),
            Box::new(event),
        ];
        // The digits of `order` in the factorial base pick a permutation.
        let mut digits = order;
        for left in (1..=owners.len()).rev() {
            drop(owners.remove(digits % left));
            digits /= left;
        }
        assert!(result.view()?.iter().all(|&value| value == order));
    }
    Ok(())
}

fn an_upload_on_one_stream_is_seen_on_another(device: &Device) -> Result<()> {
    let other = device.new_stream()?;
    let mut array = device.zeros(50_000)?;
    for round in 0..1000_u32 {
        array.copy_from_host(&Array1::from_elem(50_000, round))?;
        let moved = array.to_device(&other)?;
        array.fill(u32::MAX)?;
        assert_eq!(moved.min_max()?, (round, round));
    }
    Ok(())
}

fn sixteen_threads_share_a_device(device: &Device) -> Result<()> {
    start_staging(device)?;
    let start = Barrier::new(16);
    let work = |thread: u64| -> Result<()> {
        start.wait();
        for (round, len) in [100, 300_000, 5_000, MIB + 1, 7, 20_000].into_iter().enumerate() {
            let host = random_bits::<i32, _>(len, 10 * thread + round as u64);
            let array = device.upload(&host)?.slice(s![..;-1])?.try_clone()?;
            assert_eq!(Some(array.min_max()?), naive_range(&host));
            assert!(array.to_host()? == host.slice(s![..;-1]));
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

const _: () = {
    const fn shareable<T: Send + Sync>() {}
    shareable::<(Pinned<f32, ndarray::IxDyn>, warpline::Pipeline)>();
};
