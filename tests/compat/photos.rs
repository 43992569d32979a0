//! A batch of photos through a median filter and gradients.

use std::thread;

use warpline::ndarray::{Array2, Array3, s};
use warpline::{
    Border, Device, DeviceArray, ErrorKind, Gradient, Gradients, Median, Pipeline, Result, Sample,
    Storage, ndarray::Ix2,
};

const HEIGHT: usize = 48;
const WIDTH: usize = 64;
const LEVELS: [u8; 4] = [40, 90, 150, 220];

/// Black on the left and `level` on the right.
fn clean(level: u8) -> Array2<u8> {
    Array2::from_shape_fn((HEIGHT, WIDTH), |(_, x)| if x < WIDTH / 2 { 0 } else { level })
}

/// The specks are apart, and clear of the step, so that a median removes them exactly.
fn speckled(level: u8) -> Array2<u8> {
    let mut photo = clean(level);
    photo.slice_mut(s![4..;8, 4..;8]).fill(255);
    photo
}

fn edges_of<T: Sample>(
    image: &DeviceArray<T, Ix2, impl Storage>,
) -> Result<Gradients<T::Difference>> {
    Gradient::new().run(&Median::new(3).run(image)?)
}

#[test]
fn one_at_a_time() -> Result<()> {
    let device = Device::best();
    for level in LEVELS {
        let edges = edges_of(&device.upload(&speckled(level))?)?;
        let step = i16::from(level);
        assert_eq!(edges.dx_range()?, (-step, step));
        assert_eq!(edges.dy_range()?, (-step, step));

        let (dx, dy) = edges.into_arrays();
        assert_eq!((dx.dim(), dy.dim()), ((HEIGHT, WIDTH + 2), (HEIGHT + 2, WIDTH)));
        assert_eq!(dx.slice(s![0, WIDTH / 2 - 1..WIDTH / 2 + 3])?.to_vec()?, [0, -step, -step, 0]);
        assert_eq!(dy.slice(s![2..HEIGHT, ..])?.count_nonzero()?, 0);
    }
    Ok(())
}

#[test]
fn into_the_same_arrays() -> Result<()> {
    // A stream has its own pool, so other tests do not move its count of allocations.
    let device = Device::best().new_stream()?;
    let median = Median::new(5).border(Border::Reflect);
    let (mut image, mut smooth) = (device.zeros((HEIGHT, WIDTH))?, device.zeros((HEIGHT, WIDTH))?);
    let mut dx = device.zeros((HEIGHT, WIDTH + 2))?;
    let mut dy = device.zeros((HEIGHT + 2, WIDTH))?;

    let mut allocations = Vec::new();
    for level in LEVELS {
        image.copy_from_host(&speckled(level))?;
        median.run_into(&image, &mut smooth)?;
        let ranges = Gradient::new().run_into(&smooth, &mut dx, &mut dy)?;
        assert_eq!(smooth.to_host()?, clean(level));
        assert_eq!(ranges.dx()?, dx.min_max()?);
        assert_eq!(ranges.dy()?, (-i16::from(level), i16::from(level)));
        allocations.push(device.memory_stats().allocations());
    }
    assert_eq!(allocations.first(), allocations.last());
    Ok(())
}

#[test]
fn in_colour() -> Result<()> {
    let planes = LEVELS.map(speckled);
    let photo = Array3::from_shape_fn((HEIGHT, WIDTH, 3), |(y, x, c)| planes[c][[y, x]]);
    let smooth = Median::new(3).run(&Device::best().upload(&photo)?)?;
    for (channel, &level) in LEVELS[..3].iter().enumerate() {
        let ranges = Gradient::new().ranges(&smooth.slice(s![.., .., channel])?)?;
        assert_eq!(ranges.dx()?.1, i16::from(level));
    }
    Ok(())
}

#[test]
fn on_threads_that_share_a_device() -> Result<()> {
    let device = &Device::best();
    let results = thread::scope(|scope| {
        LEVELS
            .map(|level| scope.spawn(move || edges_of(&device.upload(&speckled(level))?)))
            .map(|worker| worker.join().unwrap())
    });
    for (edges, level) in results.into_iter().zip(LEVELS) {
        assert_eq!(edges?.dx().max()?, i16::from(level));
    }
    Ok(())
}

#[test]
fn streamed_from_the_host() -> Result<()> {
    let mut pipeline = Pipeline::new([Device::best()]).memory_limit(16 << 20);
    for level in LEVELS {
        let smooth = pipeline.apply(&Median::new(3), &speckled(level))?;
        assert_eq!(smooth, clean(level));
        let edges = pipeline.gradients(&Gradient::new(), &smooth)?;
        assert_eq!(edges.dx()[[0, WIDTH / 2]], -i16::from(level));
    }
    Ok(())
}

#[test]
fn past_a_bad_photo() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let device = Device::best();
    let mut peaks = Vec::new();
    for photo in [speckled(40), Array2::zeros((0, WIDTH)), speckled(90)] {
        match edges_of(&device.upload(&photo)?) {
            Ok(edges) => peaks.push(edges.dx_range()?.1),
            Err(error) if error.kind() == ErrorKind::Empty => continue,
            Err(error) => return Err(error.into()),
        }
    }
    assert_eq!(peaks, [40, 90]);
    Ok(())
}
