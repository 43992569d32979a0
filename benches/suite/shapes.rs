//! The usual operations on awkward shapes and strides.

use anyhow::{Result, ensure};
use ndarray::{Array1, Array2, ArrayRef2, Axis, Ix2, s};
use warpline::{Convolve, Device, DeviceArray, Gradient, Median, Storage, concatenate};

use crate::gradients;
use crate::support::{Bench, Call, Clock, random};

const SIDE: usize = 8192;
const MANY: usize = SIDE * SIDE;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.is_gpu() {
        return Ok(());
    }
    strided_gradients(bench)?;
    thin_windows(bench)?;
    moves(bench)
}

fn strided_gradients(bench: &mut Bench<'_>) -> Result<()> {
    let pixel = |random: &mut fastrand::Rng| random.u8(..);
    bench.measure(("shapes", "gradients_transposed"), 5 * MANY, Clock::Device, |device| {
        let host = random((SIDE, SIDE), pixel);
        gradients_of(device.upload(&host)?.permuted_axes((1, 0))?, &host.t())
    })?;
    // The other two channels share its sectors, so they are read too.
    bench.measure(("shapes", "gradients_channel"), 7 * MANY, Clock::Device, |device| {
        let host = random((SIDE, SIDE, 3), pixel);
        let rgb = device.upload(&host)?;
        let (mut dx, mut dy) =
            checked_gradients(&rgb.slice(s![.., .., 1])?, &host.slice(s![.., .., 1]))?;
        Ok(Box::new(move || {
            Ok(Gradient::new().run_into(&rgb.slice(s![.., .., 1])?, &mut dx, &mut dy).map(drop)?)
        }))
    })?;
    bench.measure(("shapes", "gradients_narrow"), 5 * MANY, Clock::Device, |device| {
        let host = random((MANY / 64, 64), pixel);
        gradients_of(device.upload(&host)?, &host)
    })
}

fn gradients_of(image: DeviceArray<u8, Ix2>, host: &ArrayRef2<u8>) -> Result<Call<'static>> {
    let (mut dx, mut dy) = checked_gradients(&image, host)?;
    Ok(Box::new(move || Ok(Gradient::new().run_into(&image, &mut dx, &mut dy).map(drop)?)))
}

fn checked_gradients(
    image: &DeviceArray<u8, Ix2, impl Storage>,
    host: &ArrayRef2<u8>,
) -> Result<(DeviceArray<i16, Ix2>, DeviceArray<i16, Ix2>)> {
    let ((dx, dy), rows) =
        (Gradient::new().run(image)?.into_arrays(), s![..;gradients::CHECKED_STEP, ..]);
    gradients::check(host, &dx.slice(rows)?.to_host()?, &dy.slice(rows)?.to_host()?)?;
    Ok((dx, dy))
}

fn thin_windows(bench: &mut Bench<'_>) -> Result<()> {
    for (case, shape) in [("narrow", (MANY / 3, 3)), ("flat", (1, MANY))] {
        bench.measure(
            ("shapes", &format!("convolve_{case}")),
            8 * MANY,
            Clock::Device,
            |device| {
                let convolve = Convolve::new(&random((5, 5), fastrand::Rng::f64));
                let (image, mut sums) = checked_filter(device, shape, |image| convolve.run(image))?;
                Ok(Box::new(move || Ok(convolve.run_into(&image, &mut sums)?)))
            },
        )?;
        bench.measure(
            ("shapes", &format!("median_{case}")),
            8 * MANY,
            Clock::Device,
            |device| {
                let median = Median::new(5);
                let (image, mut smooth) = checked_filter(device, shape, |image| median.run(image))?;
                Ok(Box::new(move || Ok(median.run_into(&image, &mut smooth)?)))
            },
        )?;
    }
    Ok(())
}

type Image = DeviceArray<f32, Ix2>;

/// A random image and its result, whose last corner is checked against the CPU's.
fn checked_filter(
    device: &Device,
    shape: (usize, usize),
    filter: impl Fn(&Image) -> warpline::Result<Image>,
) -> Result<(Image, Image)> {
    let corner = |side: usize| s![-(side.min(shape.0) as isize).., -(side.min(shape.1) as isize)..];
    let host = random(shape, fastrand::Rng::f32);
    let image = device.upload(&host)?;
    let result = filter(&image)?;
    let want = filter(&Device::cpu().upload(&host.slice(corner(2000)))?)?;
    let error: Array2<f32> =
        result.slice(corner(1000))?.to_host()? - want.slice(corner(1000))?.to_host()?;
    ensure!(error.iter().all(|error| error.abs() < 1e-4), "the result differs from the CPU's");
    Ok((image, result))
}

fn moves(bench: &mut Bench<'_>) -> Result<()> {
    let (square, rows) = (|| random((SIDE, SIDE), fastrand::Rng::f32), s![..;997, ..]);
    bench.measure(("shapes", "scale_transposed"), 8 * MANY, Clock::Device, |device| {
        let host = square();
        let array = device.upload(&host)?;
        ensure!((&array.t() * 2.0)?.slice(rows)?.to_host()? == &host.t().slice(rows) * 2.0);
        Ok(Box::new(move || Ok((&array.t() * 2.0).map(drop)?)))
    })?;
    bench.measure(("shapes", "upload_transposed"), 4 * MANY, Clock::Wall, |device| {
        let host = square();
        let mut array = device.upload(&host.t())?;
        ensure!(array.slice(rows)?.to_host()? == host.t().slice(rows));
        Ok(Box::new(move || Ok(array.copy_from_host(&host.t())?)))
    })?;
    bench.measure(("shapes", "put"), 12 * MANY, Clock::Device, |device| {
        let host = random(MANY, fastrand::Rng::f32);
        let (values, mut array) = (device.upload(&host)?, device.zeros(MANY)?);
        let indices = device.upload(&Array1::from_iter(0..MANY as u32))?;
        array.put(Axis(0), &indices, &values)?;
        ensure!(array.to_host()? == host);
        Ok(Box::new(move || Ok(array.put(Axis(0), &indices, &values)?)))
    })?;
    let (count, len) = (10_000, 100);
    bench.measure(("shapes", "concatenate_many"), 8 * count * len, Clock::Wall, |device| {
        let host = random((count, len), fastrand::Rng::f32);
        let parts = host.rows().into_iter().map(|part| device.upload(&part));
        let parts = parts.collect::<Result<Vec<_>, _>>()?;
        ensure!(concatenate(Axis(0), &parts)?.to_vec()?.iter().eq(&host));
        Ok(Box::new(move || Ok(concatenate(Axis(0), &parts).map(drop)?)))
    })
}
