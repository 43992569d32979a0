//! Two cards, a card that drives a display, and one that is nearly full.

use std::collections::BTreeSet;

use ndarray::{Array2, Axis, s};
use warpline::{
    Banding, Border, Convolve, Device, ErrorKind, Expr, Gradient, Mandelbrot, Median, Pinned,
    Pipeline, SparseMatrix,
};

use super::control::launches;
use super::with_settings;
use crate::support::*;
use crate::{gradient, memory};

cases![
    arrays_cross_between_two_cards,
    a_pipeline_shares_two_cards,
    long_work_is_split_under_a_watchdog,
    an_expression_is_one_launch,
    cached_memory_gives_way_on_a_full_card,
    cached_memory_gives_way_before_a_driver_spills,
    an_integrated_card_has_what_the_host_has,
    a_pipeline_fits_a_nearly_full_card,
];

fn arrays_cross_between_two_cards(first: &Device) -> Result<()> {
    with_settings("cards=2", || {
        let (second, host) = (Device::cuda(1)?, random_bits::<u16, _>((70, 333), 1));
        let mut there = (&first.upload(&host)? + 1)?.t().to_device(&second)?;
        assert_error(
            &there + &first.zeros::<u16, _>((333, 70))?,
            ErrorKind::DeviceMismatch,
            &["cuda:1"],
        );
        there.slice_mut(s![.., 0])?.fill(5)?;
        let mut want = host.t().mapv(|value| value.wrapping_add(1));
        want.column_mut(0).fill(5);
        assert_eq!(there.to_device(first)?.to_host()?, want);

        let (mut pinned, mut back) = (Pinned::zeros(first, (333, 70))?, first.zeros((333, 70))?);
        (&there * 2)?.copy_to_pinned(&mut pinned)?;
        back.copy_from_pinned(&pinned)?;
        assert_eq!(back.to_host()?, want.mapv(|value| value.wrapping_mul(2)));
        Ok(())
    })
}

fn a_pipeline_shares_two_cards(first: &Device) -> Result<()> {
    with_settings("cards=2", || {
        let mut pipeline = Pipeline::new([first.clone(), Device::cuda(1)?]).memory_limit(400 << 10);
        let image = random_bits::<u8, _>((900, 701), 1);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(6).build()?;
        let edges = pool.install(|| pipeline.gradients(&Gradient::new(), &image))?;
        assert_eq!([edges.dx(), edges.dy()], gradient::oracle(&image).each_ref());

        // No band ends before each card has one.
        let (seen, both) = (std::sync::Mutex::new(BTreeSet::new()), std::sync::OnceLock::new());
        let peaks = pool.install(|| {
            pipeline.run(&Banding::new(), &image, |band| {
                let mut seen = seen.lock().unwrap();
                seen.insert(band.device().to_string());
                if seen.len() == 2 {
                    both.get_or_init(|| ());
                }
                drop(seen);
                both.wait();
                band.input().max()
            })
        })?;
        assert_eq!(peaks.iter().max(), image.iter().max());
        Ok(())
    })
}

/// Each job would outlast the watchdog in one launch.
fn long_work_is_split_under_a_watchdog(device: &Device) -> Result<()> {
    type Job = fn(&Device) -> warpline::Result<Array2<f64>>;
    let jobs: [Job; 10] = [
        |on| on.upload(&uniform::<f64, _>((900, 900), (1e9, 1e10), 1))?.sin()?.sign()?.to_host(),
        |on| {
            let index = Expr::index(on, (2000, 2001), Axis(1));
            (&index * &index / 7).fmod(1001).mean_axis(Axis(1))?.insert_axis(Axis(0))?.to_host()
        },
        |on| {
            let values = on.upload(&uniform::<f64, _>((900, 1001), (-1.0, 1.0), 1))?;
            let mask = on.upload(&(random_bits::<u8, _>(values.dim(), 2) % 2))?;
            values.masked_select(&mask)?.insert_axis(Axis(0))?.to_host()
        },
        |on| {
            let mut cells = on.upload(&random_bits::<u32, _>((700, 900), 1))?;
            warpline::iterate(&mut cells, 16, |x| x.shift(Axis(0), 1, Border::Wrap) ^ (&x * 3))?;
            cells.cast::<f64>()?.to_host()
        },
        |on| Mandelbrot::new().limit(300).run(on, (200, 170))?.cast::<f64>()?.to_host(),
        |on| {
            // This one orbit takes over 300,000 updates to escape.
            let near_the_cusp = Mandelbrot::new().origin(0.25 + 1e-10, 0.0).limit(u32::MAX);
            near_the_cusp.run(on, (1, 1))?.cast::<f64>()?.to_host()
        },
        |on| {
            let matrix =
                on.upload(&uniform::<i8, _>((500, 1500), (-9.0, 9.0), 1))?.cast::<f64>()?;
            matrix.matmul(&matrix.t())?.to_host()
        },
        |on| {
            let image = on.upload(&random_bits::<u8, _>((500, 900), 1))?;
            Median::new(15).border(Border::Wrap).run(&image)?.cast::<f64>()?.to_host()
        },
        |on| {
            let image = on.upload(&random_bits::<u8, _>((1500, 2100), 1))?;
            Convolve::new(&Array2::<f32>::ones((9, 9))).run(&image)?.cast::<f64>()?.to_host()
        },
        |on| {
            let columns = Array2::from_shape_fn((300, 200), |(row, k)| (row + 7 * k) % 1500);
            let matrix = SparseMatrix::from_fixed_width(
                on,
                1500,
                &columns,
                &Array2::<f64>::ones((300, 200)),
            )?;
            let dense =
                on.upload(&uniform::<i8, _>((1500, 1501), (-9.0, 9.0), 1))?.cast::<f64>()?;
            matrix.matmul(&dense)?.to_host()
        },
    ];
    with_settings("watchdog unchecked", || {
        for job in jobs {
            let before = launches();
            assert_eq!(job(device)?, job(&Device::cpu())?);
            assert!(launches() > before + 4);
        }
        Ok(())
    })
}

fn an_expression_is_one_launch(device: &Device) -> Result<()> {
    with_settings("", || {
        let array = device.ones::<f32, _>((50, 60))?;
        let (x, before) = (array.lazy(), launches());
        let around = x.shift(Axis(0), 1, Border::Wrap) + x.shift(Axis(1), -1, Border::Wrap);
        assert_eq!((around.exp() * 0.0 + &x).sum()?, 3000.0);
        assert_eq!(launches(), before + 1);
        Ok(())
    })
}

fn cached_memory_gives_way_on_a_full_card(device: &Device) -> Result<()> {
    with_settings("free=80", || memory::alone_cached_memory_gives_way(device))
}

fn cached_memory_gives_way_before_a_driver_spills(device: &Device) -> Result<()> {
    with_settings("free=40 spills", || {
        let other = device.new_stream()?;
        let cached = || [device, &other].map(|it| it.memory_stats().cached() >> 20);
        drop((device.zeros::<u8, _>(10 << 20)?, other.zeros::<u8, _>(12 << 20)?));
        let _fits = device.zeros::<u8, _>(5 << 20)?;
        assert_eq!(cached(), [10, 12]);
        let _needs_room = device.zeros::<u8, _>(25 << 20)?;
        assert_eq!(cached(), [0, 0]);
        Ok(device.zeros::<u8, _>(25 << 20).map(drop)?)
    })
}

fn an_integrated_card_has_what_the_host_has(device: &Device) -> Result<()> {
    with_settings("integrated", || {
        assert!(device.free_memory()? > 100 << 20);
        assert_error(device.zeros::<u8, _>(1 << 40), ErrorKind::OutOfMemory, &["with the host"]);
        let edges = Pipeline::new([device.clone()])
            .gradients(&Gradient::new(), &Array2::<u8>::ones((9, 9)));
        Ok(edges.map(drop)?)
    })
}

fn a_pipeline_fits_a_nearly_full_card(device: &Device) -> Result<()> {
    with_settings("free=4", || {
        let image = random_bits::<u8, _>((1100, 1000), 1);
        let whole = Gradient::new().run(&device.upload(&image)?);
        assert_error(whole, ErrorKind::OutOfMemory, &["cuda:0", "free"]);
        let edges = Pipeline::new([device.clone()]).gradients(&Gradient::new(), &image)?;
        assert_eq!([edges.dx(), edges.dy()], gradient::oracle(&image).each_ref());
        Ok(())
    })
}
