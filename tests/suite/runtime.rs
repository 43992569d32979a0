//! How a process with warpline in it waits, exits, forks and meets its limits.

use std::sync::{Arc, Barrier};
use std::thread;

use ndarray::Array1;
use warpline::num_complex::Complex32;
use warpline::{Device, Fft};

use crate::process::{is_child, rerun};
use crate::support::*;

cases![
    wait_for_holds_a_queue_behind_a_busy_one,
    an_upload_has_read_its_source_when_it_returns,
    main_can_return_while_other_threads_work,
];

fn wait_for_holds_a_queue_behind_a_busy_one(device: &Device) -> Result<()> {
    let (other, mut array) = (device.new_stream()?, device.zeros::<u32, _>(1 << 22)?);
    let (last, mut seen) = (array.raw_address() + 4 * ((1 << 22) - 1), other.zeros(1)?);
    device.synchronize()?;
    for round in 0..=100 {
        array.fill(0x0101_0101 * round)?;
    }
    other.wait_for(&device.record_event()?)?;
    // SAFETY: the array outlives the view, and the wait orders the read after its writes.
    seen.copy_from(&unsafe { other.view_raw::<u32, _>(last, 1) }?)?;
    assert_eq!(seen.to_vec()?, [0x0101_0101 * 100]);
    Ok(())
}

fn an_upload_has_read_its_source_when_it_returns(device: &Device) -> Result<()> {
    let mut arrays = Vec::new();
    for (len, value) in [1, 999, 200_000, 1_000_000].repeat(12).into_iter().zip(1_u8..) {
        let mut source = Array1::from_elem(len, value);
        arrays.push((device.upload(&source)?, value));
        source.fill(0);
    }
    for (array, value) in arrays {
        assert!(array.to_vec()?.iter().all(|&element| element == value));
    }
    Ok(())
}

fn main_can_return_while_other_threads_work(device: &Device) -> Result<()> {
    if !is_child() {
        for _ in 0..3 {
            let errors = String::from_utf8(rerun(&[])?.stderr)?;
            assert!(!errors.contains("panicked"), "{errors}");
        }
        return Ok(());
    }
    let jobs: [fn(&Device) -> Result<()>; 3] = [
        |device| Ok(device.upload_slice(&vec![1_u8; 3 << 20]).map(drop)?),
        |device| {
            Ok(device
                .ones::<f32, _>((64, 64))?
                .matmul(&device.ones::<f32, _>((64, 9))?)
                .map(drop)?)
        },
        |device| Ok(Fft::new().forward(&device.ones::<Complex32, _>(1000)?).map(drop)?),
    ];
    let under_way = Arc::new(Barrier::new(jobs.len() + 1));
    for job in jobs {
        let (stream, under_way) = (device.new_stream()?, under_way.clone());
        thread::spawn(move || {
            let first = job(&stream).and_then(|()| Ok(stream.synchronize()?));
            under_way.wait();
            first.unwrap();
            loop {
                job(&stream).unwrap();
            }
        });
    }
    under_way.wait();
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub mod on_cpu {
    crate::support::cases![];
}

#[cfg(target_os = "linux")]
pub mod on_cpu {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use ndarray::{Array2, Ix2};
    use warpline::{DeviceArray, ErrorKind, Filter, Resampling, Resize, SparseMatrix};

    use super::*;
    use crate::emulated::failures;
    use crate::process::isolated;
    use crate::rules;

    cases![
        children_and_grandchildren_get_threads,
        no_operation_of_a_child_uses_the_global_pool,
        a_limit_on_the_process_gives_errors,
        products_and_factorisations_meet_any_limit,
        long_windows_and_many_quantiles_do_not_abort,
    ];

    /// Says whether `work` succeeded in a child of this process.
    fn succeeds_in_a_child(work: impl FnOnce() -> Result<()>) -> bool {
        let mut status = -1;
        // SAFETY: no other thread holds a lock, and the child ends without returning.
        unsafe {
            match libc::fork() {
                0 => {
                    // A hang ends in a signal.
                    libc::alarm(300);
                    let outcome = catch_unwind(AssertUnwindSafe(|| work().unwrap()));
                    libc::_exit(outcome.is_err().into())
                }
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        status == 0
    }

    fn children_and_grandchildren_get_threads(device: &Device) -> Result<()> {
        isolated(&[("RAYON_NUM_THREADS", "2")], || {
            let add_up = || {
                assert_eq!(device.ones::<u32, _>(1 << 22)?.sum()?, 1 << 22);
                Ok(())
            };
            add_up()?;
            assert!(succeeds_in_a_child(|| {
                add_up()?;
                assert!(succeeds_in_a_child(add_up));
                rayon::ThreadPoolBuilder::new().build()?.install(add_up)
            }));
            Ok(())
        })
    }

    /// The global pool is spoilt here, so that even a job too small to wait for it would panic.
    fn no_operation_of_a_child_uses_the_global_pool(device: &Device) -> Result<()> {
        isolated(&[], || {
            let refuse = |_| Err(std::io::Error::other("no threads"));
            assert!(rayon::ThreadPoolBuilder::new().spawn_handler(refuse).build_global().is_err());
            assert!(succeeds_in_a_child(|| {
                let inputs = rules::Inputs::new(device)?;
                rules::JOBS
                    .iter()
                    .try_for_each(|job| rules::result_of(job.1, &inputs).map(drop))?;
                // The others are of users' CUDA C.
                let on_cpu = failures::JOBS
                    .iter()
                    .filter(|job| !["snippet", "texture and host array"].contains(&job.0));
                on_cpu.map(|job| job.1(device)).try_for_each(|result| result.map(drop))?;
                let square = device.ones::<f32, _>((300, 300))?;
                square.matmul(&square)?.cast::<u8>()?.reshape(300 * 300)?.bincount(256)?;
                SparseMatrix::from_fixed_width(
                    device,
                    999,
                    &Array2::from_shape_fn((2, 999), |at| at.1),
                    &Array2::<f32>::ones((2, 999)),
                )?;
                Fft::new().forward(&device.ones::<Complex32, _>((300, 300))?)?;
                Ok(())
            }));
            Ok(())
        })
    }

    /// Leaves the process that many more MiB of address space.
    fn limit_address_space(device: &Device, mib: u64) -> Result<()> {
        // The pool's threads take their share of the address space first.
        rayon::broadcast(|_| drop(std::hint::black_box(vec![0_u8])));
        device.trim();
        // What is mapped by now differs: a driver that has loaded takes gigabytes.
        let pages = std::fs::read_to_string("/proc/self/statm")?;
        let mapped = 4096 * pages.split(' ').next().unwrap().parse::<u64>()?;
        let bytes = mapped + (mib << 20);
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer is to a local.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
        assert!(device.free_memory()? < bytes.min(1 << 30) as usize);
        Ok(())
    }

    fn long_windows_and_many_quantiles_do_not_abort(device: &Device) -> Result<()> {
        isolated(&[("RAYON_NUM_THREADS", "2")], || {
            let (line, shares) = (device.ones::<u8, _>(1 << 23)?, vec![0.5; 12_000_000]);
            let flat = device.full((4, 4_000_000), 7_u8)?;
            limit_address_space(device, 60)?;
            let (size, sigma) = ([1 << 23], [f64::from(1 << 20)]);
            for filter in
                [Filter::uniform(size), Filter::uniform([1 << 24]), Filter::gaussian(sigma)]
            {
                assert_error(filter.run(&line), ErrorKind::OutOfMemory, &["filter", "host memory"]);
            }
            assert_error(line.quantiles(&shares), ErrorKind::OutOfMemory, &["quantile"]);
            let wide = Resize::new((1, 4_000_000)).resampling(Resampling::Lanczos);
            let wide = wide.run(&flat.slice(ndarray::s![.., ..10])?);
            assert_error(wide, ErrorKind::OutOfMemory, &["resize"]);
            // The weights are all that this needs.
            let pixel = Resize::new((1, 1)).resampling(Resampling::Box).run(&flat)?;
            assert_eq!(pixel.to_vec()?, [7]);
            Ok(())
        })
    }

    fn a_limit_on_the_process_gives_errors(device: &Device) -> Result<()> {
        isolated(&[("RAYON_NUM_THREADS", "2")], || {
            limit_address_space(device, 200)?;
            let transform = |length: usize| {
                device.trim();
                Fft::new().forward(&device.ones::<Complex32, _>(length)?).map(drop)
            };
            transform(10_007)?;
            // Prime lengths have the largest tables. Whichever of these fit, none may abort.
            for length in [524_309, 786_433, 1_048_583, 1_572_869, 2_097_169, 3_145_739] {
                let outcome = transform(length).map_err(|error| error.kind());
                assert!(matches!(outcome, Ok(()) | Err(ErrorKind::OutOfMemory)));
            }
            assert_error(transform(5_000_011), ErrorKind::OutOfMemory, &["host memory"]);
            Ok(())
        })
    }

    fn products_and_factorisations_meet_any_limit(device: &Device) -> Result<()> {
        type Job = fn(&DeviceArray<f64, Ix2>) -> warpline::Result<()>;
        const JOBS: &[Job] = &[
            |a| a.matmul(&a.t()).map(drop),
            #[cfg(feature = "linalg")]
            |a| a.inv().map(drop),
            #[cfg(feature = "linalg")]
            |a| a.qr().map(drop),
            #[cfg(feature = "linalg")]
            |a| a.eigh().map(drop),
        ];
        // Else glibc would serve these from the address space that it sets aside for each thread.
        let heap = [("MALLOC_ARENA_MAX", "1"), ("MALLOC_MMAP_THRESHOLD_", "65536")];
        isolated(&[("RAYON_NUM_THREADS", "2"), heap[0], heap[1]], || {
            let a = device.upload(&uniform((400, 400), (-1.0, 1.0), 1))?;
            for job in JOBS {
                let mut refusals = 0;
                while refusals < 60 {
                    limit_address_space(device, 2 + refusals)?;
                    match job(&a) {
                        Ok(()) => break,
                        refusal => assert_error(refusal, ErrorKind::OutOfMemory, &["host memory"]),
                    }
                    refusals += 1;
                }
                assert!((1..60).contains(&refusals));
            }
            Ok(())
        })
    }
}
