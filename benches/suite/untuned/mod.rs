//! Programs that were written from the manual alone. On the CPU their sides are 16 times shorter.

mod programs;

use anyhow::{Result, ensure};

use self::programs::*;
use crate::support::{Bench, Clock};

/// Each with the digests that its twin in XLA prints, at full size and with `SHRINK = 16`.
const PROGRAMS: [(&str, Program, [f32; 2]); 12] = [
    ("page_rank", page_rank, [0.500191, 0.502323]),
    ("particle_in_cell", particle_in_cell, [0.125643, 0.124945]),
    ("mel_spectrogram", mel_spectrogram, [0.887296, 0.887904]),
    ("value_at_risk", value_at_risk, [0.163016, 0.163394]),
    ("ising", ising, [0.146212, 0.14913]),
    ("stereo", stereo, [15.5164, 12.2681]),
    ("motifs", motifs, [897_037.0, 3499.72]),
    ("periodogram", periodogram, [0.0900314, 0.0855557]),
    ("perceptron", perceptron, [0.0123255, 0.0129776]),
    ("ray_march", ray_march, [0.142637, 0.142149]),
    ("climate", climate, [0.0210396, 0.0214328]),
    ("lesions", lesions, [5503.41, 0.691615]),
];

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (shrink, size) = if bench.is_gpu() { (1, 0) } else { (16, 1) };
    for (name, program, digests) in PROGRAMS {
        // The twins of these two draw other random numbers.
        let error = if matches!(name, "value_at_risk" | "ising") { 0.03 } else { 1e-4 };
        bench.measure(("untuned", name), 0, Clock::InARow, |device| {
            let mut job = program(device, shrink)?;
            let (got, want) = (digest(&job()?)?, digests[size]);
            ensure!((got / want - 1.0).abs() < error, "the digest is {got}, not {want}");
            Ok(Box::new(move || Ok(job().map(drop)?)))
        })?;
    }
    Ok(())
}
