use ndarray::Array2;
use warpline::num_complex::Complex32;
use warpline::{Device, DeviceKind, ErrorKind, Fft, Gradient, Pipeline};

use crate::process::{emulator_with, heap_bytes, isolated};
use crate::support::*;

cases![
    freed_memory_is_reused_and_zeroed,
    new_and_reused_blocks_start_poisoned,
    impossible_sizes_are_errors,
    the_limit_holds_and_the_next_call_works,
    a_hopeless_request_spares_other_queues,
    statistics_follow_arrays,
    a_hundred_thousand_arrays_leak_nothing,
    dropped_streams_give_their_memory_back,
    growing_arrays_do_not_pile_up,
];

pub mod on_gpu {
    use super::*;

    cases![alone_cached_memory_gives_way];
}

const MIB: usize = 1 << 20;

fn freed_memory_is_reused_and_zeroed(device: &Device) -> Result<()> {
    drop(device.full(10_000, 5_u8)?);
    assert_eq!(device.zeros::<u8, _>(9_500)?.to_vec()?, [0; 9_500]);
    assert_eq!(device.memory_stats().allocations(), 1);
    Ok(())
}

/// The pool rounds a block up, and nothing writes the rest of it.
fn new_and_reused_blocks_start_poisoned(device: &Device) -> Result<()> {
    isolated(
        &[("WARPLINE_TEST_POISON", "1"), ("WARPLINE_EMULATOR", &emulator_with("unchecked"))],
        || {
            for _ in 0..2 {
                let array = device.zeros::<f32, _>(1)?;
                // SAFETY: the array outlives the view, and its block has at least 256 bytes.
                let block =
                    unsafe { device.view_raw::<f32, _>(array.raw_address(), 64) }?.to_vec()?;
                assert!(
                    block[0] == 0.0 && block[1..].iter().all(|value| value.is_nan()),
                    "{block:?}"
                );
                drop(array);
                drop(device.full(64, 77_f32)?);
            }
            assert_eq!(device.memory_stats().allocations(), 1);
            Ok(())
        },
    )
}

fn impossible_sizes_are_errors(device: &Device) -> Result<()> {
    let kind = ErrorKind::OutOfMemory;
    assert_error(
        device.zeros::<f32, _>((1 << 32, 1 << 32)),
        kind,
        &["4294967296", "7.379e19 bytes"],
    );
    assert_error(device.zeros::<u8, _>((0, usize::MAX)), kind, &["bytes"]);
    assert_error(device.zeros::<u8, _>(isize::MAX as usize), kind, &["8.0 EiB"]);
    assert_error(device.zeros::<u8, _>(1 << 40), kind, &["1099511627776", "1.0 TiB", "free"]);
    let one = ndarray::arr0(1_u8);
    assert_error(device.upload(&one.broadcast(1 << 40).unwrap()), kind, &["upload", "1.0 TiB"]);
    assert_eq!(device.full(3, 1_u8)?.to_vec()?, [1; 3]);
    Ok(())
}

fn the_limit_holds_and_the_next_call_works(device: &Device) -> Result<()> {
    device.set_memory_limit(Some(4 * MIB));
    assert_eq!(device.memory_limit(), Some(4 * MIB));
    let held = device.zeros::<u8, _>(3 * MIB)?;
    assert_error(
        device.zeros::<u8, _>(2 * MIB),
        ErrorKind::OutOfMemory,
        &["2.0 MiB", "1.0 MiB", "4.0 MiB"],
    );
    drop(held);
    assert_eq!(device.full(2 * MIB, 1_u8)?.max()?, 1);
    assert!(device.memory_stats().peak() <= 4 * MIB);
    device.set_memory_limit(None);
    assert_eq!(device.zeros::<u8, _>(5 * MIB)?.len(), 5 * MIB);
    Ok(())
}

fn a_hopeless_request_spares_other_queues(device: &Device) -> Result<()> {
    let other = device.new_stream()?;
    drop(other.zeros::<u8, _>(MIB)?);
    assert_error(device.zeros::<u8, _>(1 << 40), ErrorKind::OutOfMemory, &["1.0 TiB"]);
    device.set_memory_limit(Some(MIB));
    assert_error(device.zeros::<u8, _>(2 * MIB), ErrorKind::OutOfMemory, &["limit"]);
    assert_eq!(other.memory_stats().cached(), MIB);
    Ok(())
}

fn statistics_follow_arrays(device: &Device) -> Result<()> {
    let figures = || {
        let stats = device.memory_stats();
        [stats.in_use(), stats.cached(), stats.peak()].map(|bytes| bytes / MIB)
    };
    let (small, large) = (device.zeros::<u8, _>(MIB)?, device.zeros::<u32, _>(MIB)?);
    assert_eq!(figures(), [5, 0, 5]);
    drop(large);
    assert_eq!(figures(), [1, 4, 5]);
    device.trim();
    drop(small);
    assert_eq!(figures(), [0, 1, 5]);
    Ok(())
}

/// The pool's statistics cannot show a block that it has lost, but the CPU's allocator can.
fn leaks_nothing(device: &Device, body: impl FnOnce() -> Result<()>) -> Result<()> {
    if device.info().kind() != DeviceKind::Cpu {
        return body();
    }
    isolated(&[], || {
        let before = heap_bytes();
        body()?;
        assert!(heap_bytes() < before + MIB / 4, "{before} became {}", heap_bytes());
        Ok(())
    })
}

fn a_hundred_thousand_arrays_leak_nothing(device: &Device) -> Result<()> {
    leaks_nothing(device, || {
        let (mut random, mut live) = (fastrand::Rng::with_seed(1), Vec::new());
        for _ in 0..100_000 {
            live.push(device.zeros::<u8, _>(random.usize(..20_000))?);
            if live.len() > 16 {
                live.swap_remove(random.usize(..16));
            }
        }
        drop(live);
        let stats = device.memory_stats();
        assert!(
            stats.in_use() == 0 && stats.peak() < 4 * MIB && stats.allocations() < 500,
            "{stats:?}"
        );
        device.trim();
        assert_eq!(device.memory_stats().cached(), 0);
        Ok(())
    })
}

fn dropped_streams_give_their_memory_back(device: &Device) -> Result<()> {
    // Together these are more than the card holds. The CPU would have to write all of it.
    let bytes = if device.info().ordinal().is_some() { device.info().memory() / 64 } else { MIB };
    leaks_nothing(device, || {
        for round in 0..80_u8 {
            // The emulator then needs no memory for the rest.
            let mut array = device.new_stream()?.zeros(bytes)?;
            array.slice_mut(ndarray::s![-1..])?.fill(round)?;
            assert_eq!(array.slice(ndarray::s![-1..])?.to_vec()?, [round]);
        }
        Ok(())
    })
}

fn growing_arrays_do_not_pile_up(device: &Device) -> Result<()> {
    for mib in [40, 48, 56, 64, 76, 88, 100, 116] {
        drop(device.zeros::<u8, _>(mib * MIB)?);
        assert!(device.memory_stats().peak() <= (2 * mib + 256) * MIB);
    }
    Ok(())
}

/// Each job starts with all the card's memory in a queue's cache.
pub fn alone_cached_memory_gives_way(device: &Device) -> Result<()> {
    let jobs: [fn(&Device) -> Result<()>; 4] = [
        |device| {
            Ok((0..200).map(|_| device.new_stream()).collect::<Result<Vec<_>, _>>().map(drop)?)
        },
        |device| Ok(Fft::new().forward(&device.ones::<Complex32, _>(1000)?).map(drop)?),
        |device| {
            Ok(device.ones::<f32, _>((9, 9))?.matmul(&device.ones::<f32, _>((9, 9))?).map(drop)?)
        },
        |device| {
            let image = Array2::<u8>::ones((1000, 1000));
            Ok(Pipeline::new([device.clone()]).gradients(&Gradient::new(), &image).map(drop)?)
        },
    ];
    for job in jobs {
        let (hoarder, mut arrays) = (device.new_stream()?, Vec::new());
        // These blocks serve the job's own arrays, which so leave the caches full.
        for bytes in [8000, 8000, 324, 324, 324] {
            arrays.push(hoarder.zeros::<u8, _>(bytes)?);
        }
        for bytes in [1024 * MIB, 32 * MIB, MIB, MIB / 32] {
            arrays.extend(std::iter::from_fn(|| hoarder.zeros::<u8, _>(bytes).ok()));
        }
        drop(arrays);
        job(&hoarder)?;
    }
    Ok(())
}
