//! Resizing and rotating a stack.

use anyhow::{Result, ensure};
use ndarray::{Axis, s};
use warpline::{Resize, Rotate};

use crate::support::{Bench, Clock, random};

const SHAPE: (usize, usize, usize) = (1000, 256, 256);
const AXES: [Axis; 2] = [Axis(1), Axis(2)];

/// The one that is checked, against the same operation on it alone.
const FRAME: usize = 777;

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let frames_of = |side: usize| SHAPE.0 * side * side * size_of::<f32>();
    bench.measure(
        ("stack", "resize"),
        frames_of(256) + frames_of(224),
        Clock::Device,
        |device| {
            let (stack, resize) =
                (device.upload(&random(SHAPE, fastrand::Rng::f32))?, Resize::new((224, 224)));
            let alone = resize.run(&stack.slice(s![FRAME, .., ..])?)?;
            let resize = resize.axes(AXES);
            let mut resized = resize.run(&stack)?;
            ensure!(resized.slice(s![FRAME, .., ..])?.to_host()? == alone.to_host()?);
            Ok(Box::new(move || Ok(resize.run_into(&stack, &mut resized)?)))
        },
    )?;
    bench.measure(("stack", "rotate"), 2 * frames_of(256), Clock::Device, |device| {
        let degrees = Vec::from_iter((0..SHAPE.0).map(|frame| 0.3 * frame as f64));
        let (stack, angles) =
            (device.upload(&random(SHAPE, fastrand::Rng::f32))?, device.upload_slice(&degrees)?);
        let alone = Rotate::new(degrees[FRAME]).run(&stack.slice(s![FRAME, .., ..])?)?;
        let mut turned = Rotate::each_on_device(&angles).axes(AXES).run(&stack)?;
        ensure!(turned.slice(s![FRAME, .., ..])?.to_host()? == alone.to_host()?);
        Ok(Box::new(move || {
            Ok(Rotate::each_on_device(&angles).axes(AXES).run_into(&stack, &mut turned)?)
        }))
    })
}
