//! π as the area under 4 / (1 + x²) from 0 to 1, by the midpoint rule in `f64`.
//!
//! `cargo run --release --example pi -- [STEPS]`

mod support;

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use support::{argument, choose_device, timed};
use warpline::ErrorKind;
use warpline::kernel::Reduction;

const HEIGHT: &str = "__device__ double height(double x) { return 4 / (1 + x * x); }";

fn main() -> Result<()> {
    let steps = argument(1, "STEPS", 1_000_000_000)?;
    ensure!(steps > 0, "STEPS must be at least 1");
    let (device, width) = (choose_device(), 1.0 / steps as f64);

    let map = "height((i + 0.5) * width)";
    // SAFETY: the snippets touch no memory.
    let heights = unsafe {
        Reduction::<(f64,), f64>::with_preamble(&device, HEIGHT, "width", map, "a + b", "0")
    };
    let (sum, took) = match heights {
        Ok(heights) => timed(&device, || heights.run_over(&device, steps, (width,)))?,
        Err(error)
            if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::MissingLibrary) =>
        {
            println!("summing on the CPU");
            timed(&device, || Ok(heights_on_cpu(steps, width)))?
        }
        Err(error) => return Err(error.into()),
    };
    let area = sum / steps as f64;
    // A seventeenth digit would show only the order of the additions.
    let digits = format!("{area:.15}");
    let digits = digits.trim_end_matches('0');
    println!("{steps} steps give {digits} in {took:.3?}, which is {:.1e} from π", area - PI);
    ensure!((area - PI).abs() < width * width / 10.0 + 1e-12, "that is beyond the rule's error");
    Ok(())
}

/// Sums in parts, which keeps the rounding small and the same in every run.
fn heights_on_cpu(steps: usize, width: f64) -> f64 {
    let part = steps.isqrt();
    let height = |i: usize| 4.0 / (1.0 + ((i as f64 + 0.5) * width).powi(2));
    let sum_of = |first: usize| (first..steps.min(first + part)).map(height).sum();
    let parts: Vec<f64> = (0..steps).into_par_iter().step_by(part).map(sum_of).collect();
    parts.iter().sum()
}
