use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ndarray::{Array1, Array2, Array3, Axis, arr0, s};
use warpline::{Banding, Device, ErrorKind, Gradient, Pipeline, Twist};

use crate::gradient::{self, Pixel, picture};
use crate::support::*;
use crate::twist;

cases![
    gradients_equal_the_one_piece_ones<u8>,
    gradients_equal_the_one_piece_ones<u16>,
    gradients_equal_the_one_piece_ones<f32>,
    seams_are_not_taken_for_borders,
    a_row_range_is_streamed_too,
    twists_equal_the_one_piece_ones,
    a_twist_shared_with_the_cpu_keeps_its_tolerance,
    each_band_gets_its_rows_and_halo,
    the_limit_holds_and_progress_is_reported,
    a_held_up_device_takes_fewer_bands,
    a_job_that_fits_is_still_shared_unless_it_is_small,
    an_error_stops_the_rest_and_is_returned,
    a_panic_stops_the_rest,
    an_observer_can_use_the_cpu,
    bad_arguments_are_errors,
    runs_on_a_pool_of_one_thread,
    huge_image_streams_within_the_limit,
];

const KIB: usize = 1 << 10;

/// Two streams of one processor and the CPU stand in for several devices.
fn several(device: &Device) -> Result<Pipeline> {
    Ok(Pipeline::new([device.clone(), device.new_stream()?, Device::cpu()]))
}

fn gradients_equal_the_one_piece_ones<T: Pixel>(device: &Device) -> Result<()> {
    let inputs = (1..150_usize, 1..300_usize, 60..400_usize, 0..3, proptest::bool::ANY);
    property((inputs, gradient::forms()), |((height, width, limit, layout, is_shared), form)| {
        let whole = picture::<T>((height, width), 1);
        let image = [whole.view(), whole.t(), whole.slice(s![..;-1, ..;2])][layout as usize];
        let (gradient, [want_dx, want_dy]) = gradient::with_oracle(form, &image);
        let pipeline = if is_shared { several(device)? } else { Pipeline::new([device.clone()]) };
        let mut pipeline = pipeline.memory_limit(limit * KIB);

        let new = pipeline.gradients(&gradient, &image)?;
        assert_same_bits(new.dx(), &want_dx);
        assert_same_bits(new.dy(), &want_dy);

        let mut dx = random_bits(want_dx.t().raw_dim(), 2).reversed_axes();
        let mut dy = random_bits(want_dy.raw_dim(), 3);
        let of_reused = pipeline.gradients_into(&gradient, &image, &mut dx, &mut dy)?;
        assert_same_bits(&dx, &want_dx);
        assert_same_bits(&dy, &want_dy);

        let dy_rows = AtomicUsize::new(0);
        let of_bands =
            pipeline.gradients_by_band(&gradient, &image, |first, band| -> Result<()> {
                for (got, want) in [(band.dx(), &want_dx), (band.dy(), &want_dy)] {
                    let first = first.min(want.nrows());
                    assert_same_bits(
                        &got.to_host()?,
                        &want.slice(s![first..first + got.dim().0, ..]),
                    );
                }
                dy_rows.fetch_add(band.dy().dim().0, Relaxed);
                Ok(())
            })?;
        assert_eq!(dy_rows.into_inner(), want_dy.nrows());

        let want = (naive_range(&want_dx), naive_range(&want_dy));
        assert_eq!((new.dx_range().ok(), new.dy_range().ok()), want);
        for ranges in [of_reused, of_bands, pipeline.gradient_ranges(&gradient, &image)?] {
            assert_eq!((ranges.dx().ok(), ranges.dy().ok()), want);
        }
        Ok(())
    })
}

fn seams_are_not_taken_for_borders(device: &Device) -> Result<()> {
    // Dark at its top and bottom and bright between, so a false border would show in the range.
    let mut image = Array2::from_shape_fn((400, 1000), |(y, _)| y.min(399 - y) as f32);
    let mut pipeline = several(device)?.memory_limit(200 * KIB);
    assert_eq!(pipeline.gradient_ranges(&Gradient::new(), &image)?.dy()?, (-2.0, 2.0));
    image[[250, 3]] = f32::NAN;
    let (least, greatest) = pipeline.gradient_ranges(&Gradient::new(), &image)?.dy()?;
    assert!(least.is_nan() && greatest.is_nan());
    Ok(())
}

fn a_row_range_is_streamed_too(device: &Device) -> Result<()> {
    let image = picture::<u8>((300, 500), 4);
    let mut pipeline = Pipeline::new([device.clone()]).memory_limit(200 * KIB);
    for rows in [0..1, 1..200, 77..301, 300..302] {
        let gradient = Gradient::new().rows(rows);
        let (got, want) =
            (pipeline.gradients(&gradient, &image)?, gradient.run(&device.upload(&image)?)?);
        assert_eq!((got.dx(), got.dy()), (&want.dx().to_host()?, &want.dy().to_host()?));
        assert_eq!(
            (got.dx_range().ok(), got.dy_range()?),
            (want.dx_range().ok(), want.dy_range()?)
        );
    }
    Ok(())
}

fn twists_equal_the_one_piece_ones(device: &Device) -> Result<()> {
    property((0..20_000_usize, 3..5_usize, 50..400_usize), |(count, width, limit)| {
        let (mut points, twist) =
            (uniform::<f32, _>((count, width), (-4.0, 4.0), 5), Twist::new(0.8));
        let want = twist.run(&device.upload(&points)?)?.to_host()?;
        let mut pipeline =
            Pipeline::new([device.clone(), device.new_stream()?]).memory_limit(limit * KIB);
        assert_same_bits(&pipeline.twist(&twist, &points)?, &want);
        let mut transposed = Array2::zeros((width, count)).reversed_axes();
        pipeline.twist_into(&twist, &points, &mut transposed)?;
        assert_same_bits(&transposed, &want);
        pipeline.twist_in_place(&twist, &mut points)?;
        assert_same_bits(&points, &want);
        Ok(())
    })
}

fn a_twist_shared_with_the_cpu_keeps_its_tolerance(device: &Device) -> Result<()> {
    let points = uniform::<f32, _>((100_000, 3), (-4.0, 4.0), 6);
    let [want, _] = twist::oracle(&points, &points, &Array1::from_elem(100_000, 1.25), 1);
    let got = several(device)?.memory_limit(200 * KIB).twist(&Twist::new(1.25), &points)?;
    twist::assert_points(&got, &want, 1);
    Ok(())
}

fn each_band_gets_its_rows_and_halo(device: &Device) -> Result<()> {
    property((0..200_usize, 0..5_usize, 0..5_usize), |(height, above, below)| {
        let input = random_bits::<u32, _>((height, 100, 3), 7);
        let (banding, mut pipeline) =
            (Banding::new().halo(above, below), several(device)?.memory_limit(220 * KIB));
        let bands = pipeline.run(&banding, &input, |band| -> Result<_> {
            let rows = band.rows();
            let with_halo = rows.start.saturating_sub(above)..height.min(rows.end + below);
            assert_eq!(band.input().to_host()?, input.slice(s![with_halo, .., ..]));
            Ok(rows)
        })?;
        assert!(bands.into_iter().flatten().eq(0..height));

        let mut green = Array2::zeros((height, 100));
        pipeline.run_into(&banding, &input, &mut green, |band| {
            band.input().slice(s![band.own_rows(), .., 1])?.try_clone()
        })?;
        assert_eq!(green, input.index_axis(Axis(2), 1));
        Ok(())
    })
}

/// What a pipeline reported: the bands done, and the peak memory of each of its streams.
#[derive(Default)]
struct Record {
    counts: Vec<(usize, usize)>,
    peaks: HashMap<String, usize>,
}

fn recorded(device: &Device, limit: usize) -> (Pipeline, Arc<Mutex<Record>>) {
    let record = Arc::<Mutex<Record>>::default();
    let shared = record.clone();
    let pipeline = Pipeline::new([device.clone()]).memory_limit(limit).on_progress(move |now| {
        let mut record = shared.lock().unwrap();
        record.counts.push((now.bands_done(), now.bands()));
        record.peaks.insert(format!("{:?}", now.device()), now.device().memory_stats().peak());
    });
    (pipeline, record)
}

fn the_limit_holds_and_progress_is_reported(device: &Device) -> Result<()> {
    let (image, limit) = (picture::<u8>((2000, 1021), 8), 1024 * KIB);
    let (mut pipeline, record) = recorded(device, limit);
    pipeline.gradients_by_band(&Gradient::new(), &image, |_, _| Ok::<_, warpline::Error>(()))?;
    let record = record.lock().unwrap();
    let bands = record.counts.len();
    assert!(bands >= 10 && record.counts.iter().copied().eq((1..=bands).map(|done| (done, bands))));
    assert!((1..=limit).contains(&record.peaks.values().sum()));
    assert_eq!(device.memory_stats().peak(), 0);
    Ok(())
}

fn a_job_that_fits_is_still_shared_unless_it_is_small(device: &Device) -> Result<()> {
    let mut pipeline = Pipeline::new([device.clone(), device.new_stream()?]);
    let mut bands_of = |rows| {
        let input = Array2::<u8>::ones((rows, 64 * KIB));
        pipeline.run(&Banding::new(), &input, |band| band.input().max()).map(|bands| bands.len())
    };
    assert_eq!(bands_of(16)?, 1);
    assert!(bands_of(400)? >= 2);
    Ok(())
}

fn a_held_up_device_takes_fewer_bands(device: &Device) -> Result<()> {
    let (input, done) = (Array2::<u8>::zeros((50, 40 * KIB)), AtomicUsize::new(0));
    let mut pipeline = Pipeline::new([device.clone(), Device::cpu()]).memory_limit(140 * KIB);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build()?;
    let streams = pool.install(|| {
        pipeline.run(&Banding::new(), &input, |band| -> Result<_> {
            while band.rows().start == 0 && done.load(Relaxed) < 49 {
                std::thread::yield_now();
            }
            done.fetch_add(1, Relaxed);
            Ok(band.device().clone())
        })
    })?;
    assert_eq!(streams.len(), 50);
    assert!(!streams[1..].contains(&streams[0]));
    Ok(())
}

fn an_error_stops_the_rest_and_is_returned(device: &Device) -> Result<()> {
    let (input, started) = (Array2::<u8>::ones((1000, 20 * KIB)), AtomicUsize::new(0));
    let mut pipeline = several(device)?.memory_limit(300 * KIB);
    let outcome = pipeline.run(&Banding::new(), &input, |band| {
        started.fetch_add(1, Relaxed);
        anyhow::ensure!(band.rows().start < 5, "failed from row {}", band.rows().start);
        Ok(band.rows().start)
    });
    let first_row: usize = outcome.unwrap_err().to_string().rsplit(' ').next().unwrap().parse()?;
    // Each of at most seven streams may start one failing band.
    assert!((5..11).contains(&first_row) && started.into_inner() <= 5 + 7);

    let greatest =
        pipeline.run(&Banding::new(), &input.slice(s![..20, ..]), |band| band.input().max())?;
    assert_eq!(naive_range(&greatest), Some((1, 1)));
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let (image, gradient, banding) =
        (Array2::<u8>::ones((4, 100_000)), Gradient::new(), Banding::new());
    let mut pipeline = Pipeline::new([device.clone()]);
    let mut cramped = Pipeline::new([device.clone()]).memory_limit(100 * KIB);
    assert_error(
        cramped.gradients(&gradient, &image),
        ErrorKind::OutOfMemory,
        &["one row", "100.0 KiB", "limit"],
    );
    assert_error(
        Pipeline::new([]).gradients(&gradient, &image),
        ErrorKind::NoDevice,
        &["at least one"],
    );
    assert_error(
        pipeline.gradients(&gradient, &image.slice(s![..0, ..])),
        ErrorKind::Empty,
        &["[0, 100000]"],
    );

    let kind = ErrorKind::ShapeMismatch;
    let (mut dx, mut dy) = (Array2::zeros((4, 100_002)), Array2::zeros((5, 100_000)));
    assert_error(
        pipeline.gradients_into(&gradient, &image, &mut dx, &mut dy),
        kind,
        &["dy", "[5, 100000]", "[6, 100000]"],
    );
    assert!(dx.iter().all(|&value| value == 0));
    assert_error(
        pipeline.run(&banding, &arr0(1_u8), |band| band.input().max()),
        kind,
        &["no rows"],
    );
    let copy = |band: &warpline::Band<'_, u8, _>| band.input().try_clone();
    assert_error(
        pipeline.run_into(&banding, &image, &mut Array2::zeros((5, 1)), copy),
        kind,
        &["[5, 1]"],
    );
    assert_error(
        pipeline.run_into(&banding, &image, &mut Array2::zeros((4, 1)), copy),
        kind,
        &["[4, 1]"],
    );
    assert_error(
        pipeline.twist(&Twist::new(1.0), &Array2::<f32>::zeros((0, 2))),
        kind,
        &["[0, 2]"],
    );
    assert_error(
        pipeline.twist(&Twist::new(f64::NAN), &Array2::<f32>::zeros((0, 3))),
        ErrorKind::InvalidArgument,
        &["angle"],
    );

    let greedy =
        |band: &warpline::Band<'_, u8, _>| band.device().zeros::<u8, _>(200 * KIB).map(drop);
    assert_error(
        cramped.run(&banding, &Array3::zeros((9, 9, 9)), greedy),
        ErrorKind::OutOfMemory,
        &["limit"],
    );
    Ok(())
}

fn runs_on_a_pool_of_one_thread(device: &Device) -> Result<()> {
    let image = picture::<u16>((3000, 3000), 9);
    let want = Gradient::new().run(&device.upload(&image)?)?.dy().to_host()?;
    let (mut pipeline, pool) =
        (several(device)?, rayon::ThreadPoolBuilder::new().num_threads(1).build()?);
    assert!(pool.install(|| pipeline.gradients(&Gradient::new(), &image))?.dy() == want);
    Ok(())
}

fn huge_image_streams_within_the_limit(device: &Device) -> Result<()> {
    let (mut image, limit) = (Array2::<u8>::zeros((50_000, 50_000)), 256 << 20);
    image[[49_999, 49_999]] = 201;
    let (mut pipeline, record) = recorded(device, limit);
    let edges = pipeline.gradients(&Gradient::new(), &image)?;
    assert_eq!((edges.dx_range()?, edges.dy_range()?), ((-201, 201), (-201, 201)));
    assert_eq!((edges.dx()[[49_999, 50_001]], edges.dy()[[50_001, 49_999]]), (201, 201));
    assert!(record.lock().unwrap().peaks.values().sum::<usize>() <= limit);
    Ok(())
}

fn a_panic_stops_the_rest(device: &Device) -> Result<()> {
    let (input, calls) = (Array2::<u8>::zeros((4000, 1000)), AtomicUsize::new(0));
    let has_unwound = std::sync::OnceLock::new();
    struct Signal<'a>(&'a std::sync::OnceLock<()>);
    impl Drop for Signal<'_> {
        fn drop(&mut self) {
            self.0.get_or_init(|| ());
        }
    }
    let mut pipeline = several(device)?.memory_limit(150 * KIB);
    let bands = pipeline.run(&Banding::new(), &input, |_| anyhow::Ok(()))?.len();
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        pipeline.run(&Banding::new(), &input, |_| {
            if calls.fetch_add(1, Relaxed) == 0 {
                let _signal = Signal(&has_unwound);
                std::panic::resume_unwind(Box::new("in a band"));
            }
            // The other lanes let the panic get ahead.
            has_unwound.wait();
            std::thread::sleep(std::time::Duration::from_millis(20));
            anyhow::Ok(())
        })
    }));
    assert!(outcome.is_err() && calls.into_inner() < bands);
    Ok(())
}

fn an_observer_can_use_the_cpu(device: &Device) -> Result<()> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (record, ones) = (seen.clone(), Device::cpu().ones::<u8, _>(1 << 20)?);
    let mut pipeline = several(device)?.memory_limit(200 * KIB).on_progress(move |progress| {
        // The thread takes up any lane that is waiting for one, as it may within the sum.
        while rayon::yield_now() == Some(rayon::Yield::Executed) {}
        assert_eq!(ones.sum().unwrap(), 1 << 20);
        record.lock().unwrap().push(progress.bands_done());
    });
    let (pool, input) =
        (rayon::ThreadPoolBuilder::new().num_threads(2).build()?, Array2::<u8>::zeros((900, 1000)));
    let bands = pool.install(|| pipeline.run(&Banding::new(), &input, |_| anyhow::Ok(())))?;
    assert_eq!(*seen.lock().unwrap(), Vec::from_iter(1..=bands.len()));
    Ok(())
}
