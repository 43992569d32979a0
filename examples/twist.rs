//! Animates a twist of a square column of 960,002 vertices. The rest pose goes to the device once,
//! and each frame changes only the angle.
//!
//! `cargo run --release --example twist -- [FRAMES]`

mod support;

use anyhow::{Result, ensure};
use support::{argument, choose_device, print_spread, timed};
use warpline::Twist;

fn main() -> Result<()> {
    let frames = argument(1, "FRAMES", 24)?;
    let device = choose_device();
    let vertices = column();
    let mut frame = vertices.clone();

    let (rest, upload) = timed(&device, || device.upload_rows(&vertices))?;
    println!("{} vertices uploaded in {upload:.3?}", vertices.len());
    let mut posed = Twist::new(0.0).run(&rest)?;

    let (mut twists, mut downloads) = (Vec::new(), Vec::new());
    for number in 1..=frames {
        let angle = 1.5 * number as f64 / frames as f64;
        twists.push(timed(&device, || Twist::new(angle).run_into(&rest, &mut posed))?.1);
        downloads.push(timed(&device, || posed.copy_to_rows(&mut frame))?.1);

        for (&[x, y, z], got) in vertices.iter().zip(&frame) {
            let (sin, cos) = (angle as f32 * y).sin_cos();
            let want = [x * cos - z * sin, y, x * sin + z * cos];
            ensure!(
                want.iter().zip(got).all(|(want, got)| (want - got).abs() < 1e-5),
                "{got:?} is not {want:?}"
            );
        }
    }
    println!("{frames} frames, each checked");
    print_spread("twist", &twists);
    print_spread("download", &downloads);
    Ok(())
}

/// 1,200 square rings of 800 vertices, and the centres of the two caps.
fn column() -> Vec<[f32; 3]> {
    let rings = (0..1200).flat_map(|ring| {
        let y = ring as f32 / 1199.0 * 8.0 - 4.0;
        let side = (0..200).map(|step| step as f32 / 100.0 - 1.0);
        side.flat_map(move |t| [[t, y, 1.0], [1.0, y, -t], [-t, y, -1.0], [-1.0, y, t]])
    });
    rings.chain([[0.0, -4.0, 0.0], [0.0, 4.0, 0.0]]).collect()
}
