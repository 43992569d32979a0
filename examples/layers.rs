//! Image layer decomposition: each pixel mixes 6 of 3,000 colours, and each colour has a share in 6
//! layers. The pixels' weights are prepared once; the colours' shares change five times.
//!
//! `cargo run --release --example layers -- [PIXELS]`

mod support;

use anyhow::{Result, ensure};
use support::{argument, choose_device, print_spread, timed};
use warpline::ndarray::{Array2, Zip};
use warpline::{Device, SparseMatrix};

const MIXED: usize = 6;
const COLOURS: usize = 3000;
const LAYERS: usize = 6;

fn main() -> Result<()> {
    let pixels = argument(1, "PIXELS", 6_000_000)?;
    let device = choose_device();
    let mut random = fastrand::Rng::with_seed(1);

    // Unlike ndarray's own constructors, this reports a size that is too large as an error.
    let mut weights = Device::cpu().zeros::<f32, _>((pixels, MIXED))?.to_host()?;
    weights.map_inplace(|weight| *weight = random.f32());
    let indices = weights.map(|_| random.u32(..COLOURS as u32));
    let (mixing, prepare) =
        timed(&device, || SparseMatrix::from_fixed_width(&device, COLOURS, &indices, &weights))?;
    println!("{pixels}×{MIXED} weights prepared in {prepare:.3?}");

    let mut shares = device.zeros((COLOURS, LAYERS))?;
    let mut layers = mixing.matmul(&shares)?;
    let mut result = layers.to_host()?;
    let (mut updates, mut downloads) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let new_shares = Array2::from_shape_simple_fn((COLOURS, LAYERS), || random.f32());
        let update = || {
            shares.copy_from_host(&new_shares)?;
            mixing.matmul_into(&shares, &mut layers)
        };
        updates.push(timed(&device, update)?.1);
        downloads.push(timed(&device, || layers.copy_to_host(&mut result))?.1);

        let is_right = Zip::indexed(&result).all(|(pixel, layer), got| {
            let term = |k| weights[[pixel, k]] * new_shares[[indices[[pixel, k]] as usize, layer]];
            (got - (0..MIXED).map(term).sum::<f32>()).abs() < 1e-5
        });
        ensure!(is_right, "the product differs from a plain sum");
    }
    println!("5 updates, each checked");
    print_spread("update and multiply", &updates);
    print_spread("download", &downloads);
    Ok(())
}
