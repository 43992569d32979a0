//! A user's tiled matrix product, beside the same loops on one thread. Under `warpline-emulate` the two
//! give the emulator's cost.

use std::hint::black_box;

use anyhow::{Result, ensure};
use ndarray::{Array2, Ix2};
use warpline::DeviceArray;
use warpline::kernel::{In, Launch, Module, Out};

use crate::support::{Bench, Clock, random};

const SIDE: usize = 256;
const TILE: usize = 16;

const SOURCE: &str = "__global__ void product(float* c, const float* a, const float* b, int n) {
    __shared__ float left[16][16], right[16][16];
    const int x = threadIdx.x, y = threadIdx.y, row = 16 * blockIdx.y + y, column = 16 * blockIdx.x + x;
    float sum = 0;
    for (int first = 0; first < n; first += 16) {
        left[y][x] = a[row * n + first + x], right[y][x] = b[(first + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}";

/// The kernel's sums, tile by tile.
fn by_loops(a: &[f32], b: &[f32]) -> Vec<f32> {
    let mut c = vec![0.0; SIDE * SIDE];
    for (down, across, step) in ndarray::indices((SIDE / TILE, SIDE / TILE, SIDE / TILE)) {
        for row in down * TILE..(down + 1) * TILE {
            for column in across * TILE..(across + 1) * TILE {
                for k in step * TILE..(step + 1) * TILE {
                    c[row * SIDE + column] += a[row * SIDE + k] * b[k * SIDE + column];
                }
            }
        }
    }
    c
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    let (id, is_gpu) = (("tiled_product", "256"), bench.is_gpu());
    if is_gpu && warpline::diagnostics::nvrtc().is_err() {
        return Ok(());
    }
    bench.measure(id, 0, Clock::Wall, |device| {
        // Small whole numbers keep every sum exact.
        let host: Array2<f32> = random((SIDE, SIDE), |random| random.u8(..9).into());
        let (want, a) = (host.dot(&host), device.upload(&host)?);
        if !is_gpu {
            let a = a.to_vec()?;
            ensure!(want.iter().eq(&by_loops(&a, &a)));
            return Ok(Box::new(move || {
                black_box(by_loops(&a, &a));
                Ok(())
            }));
        }
        let module = Module::compile(device, SOURCE)?;
        let kernel = module.kernel::<(Out<f32>, In<f32>, In<f32>, i32)>("product")?;
        let launch = Launch::covering((SIDE, SIDE), (TILE, TILE));
        let run = move |c: &mut DeviceArray<f32, Ix2>| {
            // SAFETY: the grid covers the matrices exactly.
            unsafe { kernel.launch(a.device(), &launch, (c, &a, &a, SIDE as i32)) }
        };
        let mut c = device.zeros((SIDE, SIDE))?;
        run(&mut c)?;
        ensure!(c.to_host()? == want);
        Ok(Box::new(move || Ok(run(&mut c)?)))
    })
}
