use ndarray::{Array2, s};
use proptest::prelude::*;
use warpline::{Device, ErrorKind, Mandelbrot};

use crate::support::*;

cases![
    the_default_view,
    agrees_with_the_definition,
    shortcuts_change_no_count,
    empty_long_and_thin,
    bad_arguments_are_errors,
    huge_image_counts_its_last_pixel,
];

fn oracle(cr: f64, ci: f64, limit: u32) -> u32 {
    let (mut re, mut im) = (0.0, 0.0);
    let survives = |_: &u32| {
        (re, im) = ((re * re - im * im) + cr, (2.0 * re) * im + ci);
        re * re + im * im <= 4.0
    };
    (0..limit).take_while(survives).count() as u32
}

fn check(
    device: &Device,
    size: (usize, usize),
    [x0, y0, dx, dy]: [f64; 4],
    limit: u32,
    at: Placement,
) -> Result<()> {
    let mut counts = Placed::output(device, size, at)?;
    Mandelbrot::new().origin(x0, y0).step(dx, dy).limit(limit).run_into(&mut counts.view_mut())?;
    let count = |(y, x)| oracle(x0 + x as f64 * dx, y0 - y as f64 * dy, limit);
    assert_same_bits(&counts.read()?, &Array2::from_shape_fn(size, count));
    Ok(())
}

fn the_default_view(device: &Device) -> Result<()> {
    let counts = Mandelbrot::new().run(device, (800, 800))?.to_vec()?;
    assert_eq!(counts.iter().filter(|&&count| count == 512).count(), 107_807);
    assert_eq!(counts.iter().sum::<u32>(), 57_555_171);
    Ok(())
}

fn agrees_with_the_definition(device: &Device) -> Result<()> {
    let view = [-2.2..0.0, 0.0..1.3, 0.001..0.06, -0.01..0.06];
    let limits = prop_oneof![0..30_u32, 30..400_u32];
    property(((1..70_usize, 1..70_usize), view, limits, placements()), |(size, view, limit, at)| {
        check(device, size, view, limit, at)
    })
}

fn shortcuts_change_no_count(device: &Device) -> Result<()> {
    let tip = [-2.0 - 4e-15, 1e-8, 4.5e-16, 1e-9];
    let cusp = [0.25 - 1e-5, 1e-7, 1e-6, 1e-8];
    let neck = [-0.7501, 0.002, 1e-5, 1e-4];
    let bulb = [-0.25, 0.85, 0.01, 0.01];
    let spiral = [-0.743_644_4, 0.131_826_4, 2e-8, 2e-8];
    let overflowing = [-1e308, 1e308, 1e307, 1e308];
    [tip, cusp, neck, bulb, spiral, overflowing]
        .into_iter()
        .try_for_each(|view| check(device, (21, 40), view, 3000, Placement::Plain))
}

fn empty_long_and_thin(device: &Device) -> Result<()> {
    for size in [(0, 5), (5, 0), (2_100_000, 1), (1, 2_100_000)] {
        check(device, size, [-1.5, 1.0, 1e-6, 1e-6], 3, Placement::Plain)?;
    }
    Ok(())
}

fn bad_arguments_are_errors(device: &Device) -> Result<()> {
    let mut counts = device.full((2, 2), 9)?;
    for bad in [f64::NAN, f64::INFINITY] {
        let outcome = Mandelbrot::new().origin(0.0, bad).run_into(&mut counts);
        assert_error(outcome, ErrorKind::InvalidArgument, &["mandelbrot", "origin"]);
        let outcome = Mandelbrot::new().step(bad, 1.0).run_into(&mut counts);
        assert_error(outcome, ErrorKind::InvalidArgument, &["mandelbrot", "step"]);
    }
    assert_eq!(counts.to_vec()?, [9; 4]);
    let outcome = Mandelbrot::new().run(device, (1 << 19, 1 << 19));
    assert_error(outcome, ErrorKind::OutOfMemory, &["1.0 TiB"]);
    Ok(())
}

fn huge_image_counts_its_last_pixel(device: &Device) -> Result<()> {
    let view = Mandelbrot::new().origin(-46_340.0, 46_340.0).step(1.0, 1.0).limit(7);
    let counts = view.run(device, (46_341, 46_341))?;
    assert_eq!(counts.slice(s![-1, -4..])?.to_vec()?, [0, 7, 7, 7]);
    Ok(())
}
