//! The Gray-Scott model: two chemicals that diffuse and react on a torus, and grow into a coral.
//! The loop takes several of its steps in each pass over memory.
//!
//! `cargo run --release --example reaction [SIDE] [STEPS] [PICTURE.ppm]`

mod support;

use std::ops::ControlFlow;

use anyhow::Result;
use indicatif::ProgressBar;
use support::{argument, choose_device, timed};
use warpline::ndarray::{Axis, Ix2};
use warpline::{Border, Expr, Loop, Random};

const FEED: f32 = 0.055;
const KILL: f32 = 0.062;

fn laplacian<'a>(x: &Expr<'a, f32, Ix2>) -> Expr<'a, f32, Ix2> {
    let moved = |axis, by| x.shift(Axis(axis), by, Border::Wrap);
    moved(0, 1) + moved(0, -1) + moved(1, 1) + moved(1, -1) - 4.0 * x
}

fn step([u, v]: [Expr<'_, f32, Ix2>; 2]) -> [Expr<'_, f32, Ix2>; 2] {
    let reaction = &u * &v * &v;
    [
        &u + 0.16 * laplacian(&u) - &reaction + FEED * (1.0 - &u),
        &v + 0.08 * laplacian(&v) + &reaction - (FEED + KILL) * &v,
    ]
}

fn main() -> Result<()> {
    let (side, steps) = (argument(1, "SIDE", 256)?, argument(2, "STEPS", 6000)?);
    let (device, shape) = (choose_device(), (side, side));

    // The second chemical starts as a noisy disc.
    let [y, x] = [0, 1]
        .map(|axis| Expr::index(&device, shape, Axis(axis)).cast::<f32>() - side as f32 / 2.0);
    let seed: Expr<f32, Ix2> = y
        .hypot(x)
        .less(side as f32 / 12.0)
        .if_else(Random::new(1).lazy_uniform::<f32, _>(&device, shape), 0.0);
    let mut fields = [(1.0 - &seed).eval()?, (0.5 * seed).eval()?];

    let bar = ProgressBar::new(steps as u64);
    let simulation = Loop::new(steps).check_every(1000).on_progress(|done| {
        bar.set_position(done as u64);
        ControlFlow::Continue(())
    });
    let depth = simulation.explain(fields.each_mut(), |old, _| step(old))?.steps_per_pass();
    let compiled_before = device.compile_time();
    let (_, took) = timed(&device, || simulation.run(fields.each_mut(), |old, _| step(old)))?;
    bar.finish_and_clear();
    let compiling = device.compile_time() - compiled_before;
    println!(
        "{steps} steps, up to {depth} in a pass, in {:.3?}, after {compiling:.3?} of compiling",
        took.saturating_sub(compiling)
    );
    println!("the coral covers {:.1}%", 100.0 * fields[1].lazy().greater(0.15).mean()?);

    if let Some(path) = std::env::args_os().nth(3) {
        let (water, coral) = (
            device.upload_slice(&[8.0, 30.0, 70.0])?,
            device.upload_slice(&[255.0, 170.0, 120.0])?,
        );
        let share = (fields[1].view().insert_axis(Axis(2))?.into_lazy() / 0.35).minimum(1.0);
        let pixels = (&share * &coral + (1.0 - &share) * &water).saturating_cast::<u8>().eval()?;
        std::fs::write(
            path,
            [format!("P6 {side} {side} 255\n").into_bytes(), pixels.to_vec()?].concat(),
        )?;
    }
    Ok(())
}
