//! Twelve programs as a user writes them from the manual. benches/peers/untuned.py defines each.
//!
//! Make them faster by changing the library, and leave them as they are.

use std::f32::consts::TAU;

use ndarray::{Axis, Dimension, IntoDimension, Ix1, Ix2, s};
use warpline::{
    Border, Device, DeviceArray, Expr, Fft, Filter, Loop, Morphology, Random, Regions, Result,
    SparseMatrix, eval_all, iterate, update_all,
};

pub type Vector = DeviceArray<f32, Ix1>;
pub type Job = Box<dyn FnMut() -> Result<Vector>>;
type Plane<'a> = Expr<'a, f32, Ix2>;

/// Uniform numbers from a hash of their places, which the twins compute too.
pub fn noise<D: Dimension>(
    device: &Device,
    seed: u32,
    shape: impl IntoDimension<Dim = D>,
) -> Result<DeviceArray<f32, D>> {
    let shape = shape.into_dimension();
    let mut x = Expr::index(device, shape.size(), Axis(0)).cast::<u32>() + (seed << 28);
    for factor in [0x85eb_ca6b_u32, 0xc2b2_ae35, 0x85eb_ca6b] {
        x = (&x ^ (&x >> 15)) * factor;
    }
    ((x >> 8).cast::<f32>() / 16_777_216.0).eval()?.into_shape(shape)
}

fn flat<D: Dimension>(array: DeviceArray<f32, D>) -> Result<Vector> {
    let length = array.len();
    array.into_shape(length)
}

pub fn page_rank(device: &Device, shrink: usize) -> Result<Job> {
    let n = (1 << 21) / shrink / shrink;
    let (from, to) = (noise(device, 0, 16 * n)?, noise(device, 1, 16 * n)?);
    let from = (from.lazy() * n as f32).cast::<u32>().eval()?;
    let to = (to.lazy() * &to * n as f32).cast::<u32>().eval()?;
    let degrees = from.bincount(n)?;
    let shares = (1.0 / degrees.lazy().cast::<f32>().at([from.lazy()], Border::Nearest)).eval()?;
    let links = SparseMatrix::from_device_triplets((n, n), &to, &from, &shares)?;
    let device = device.clone();
    Ok(Box::new(move || {
        let mut rank = device.ones::<f32, _>(n)?;
        for _ in 0..20 {
            let given = links.matmul(&rank)?;
            let kept = 0.85 * given.lazy();
            rank = (&kept + (1.0 - kept.mean_along(..))).eval()?;
        }
        Ok(rank)
    }))
}

pub fn particle_in_cell(device: &Device, shrink: usize) -> Result<Job> {
    let (n, side) = ((1 << 23) / shrink / shrink, 512 / shrink);
    let (start, thrown) = ((noise(device, 0, (2, n))? * side as f32)?, noise(device, 1, (2, n))?);
    let wave = |length| {
        let k = Expr::index(device, length, Axis(0)).cast::<f32>();
        2.0 - 2.0 * (k * (TAU / side as f32)).cos()
    };
    let green = (1.0 / (wave(side).insert_axis(Axis(1)) + wave(side / 2 + 1) + 0.01)).eval()?;
    let (device, fft) = (device.clone(), Fft::new().axes([Axis(0), Axis(1)]));
    Ok(Box::new(move || {
        let (mut places, mut speeds) = eval_all((start.lazy(), thrown.lazy() - 0.5))?;
        for _ in 0..4 {
            let [y, x] = [0, 1].map(|axis| places.lazy().index_axis(Axis(0), axis));
            let corners = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(down, right)| {
                let [(row, s), (column, t)] = [(&y, down), (&x, right)].map(|(it, by)| {
                    let part = it - it.floor();
                    let cell = (it.floor().cast::<i32>() + by) & (side as i32 - 1);
                    (cell, if by == 1 { part } else { 1.0 - part })
                });
                (row * side as i32 + column, s * t)
            });
            let cells = Expr::concatenate(Axis(0), &corners.clone().map(|it| it.0));
            let weights = Expr::concatenate(Axis(0), &corners.clone().map(|it| it.1));
            let (cells, weights) = eval_all((cells, weights))?;
            let mut charge = device.zeros::<f32, _>(side * side)?;
            charge.scatter_add(Axis(0), &cells, &weights)?;

            let spectrum = fft.forward_real(&charge.into_shape((side, side))?)?;
            let potential = fft.inverse_real(&spectrum.lazy().scale(&green).eval()?, side)?;
            let pushes = [0, 1].map(|axis| {
                let moved = |by| potential.lazy().shift(Axis(axis), by, Border::Wrap);
                let field = (moved(1) - moved(-1)).reshape(side * side);
                let [a, b, c, d] = corners
                    .clone()
                    .map(|(cell, weight)| field.at([cell], Border::Nearest) * weight);
                a + b + c + d
            });
            let faster = speeds.lazy() + 0.01 * Expr::stack(Axis(0), &pushes);
            (places, speeds) = eval_all((places.lazy() + &faster, faster))?;
        }
        flat(speeds)
    }))
}

pub fn mel_spectrogram(device: &Device, shrink: usize) -> Result<Job> {
    let (clips, samples) = (128 / shrink, 480_000 / shrink);
    let frames = (samples - 400) / 160 + 1;
    let (sound, bank) =
        ((noise(device, 0, (clips, samples))? - 0.5)?, noise(device, 1, (201, 80))?);
    let device = device.clone();
    Ok(Box::new(move || {
        let within = Expr::index(&device, 400, Axis(0));
        let window = 0.5 - 0.5 * (within.cast::<f32>() * (TAU / 400.0)).cos();
        let at = Expr::index(&device, (frames, 1), Axis(0)) * 160 + within;
        let cut = sound.lazy().take(Axis(1), &at.reshape(frames * 400), Border::Nearest);
        let cut = (cut.reshape((clips * frames, 400)) * window).eval()?;
        let power = Fft::new().axes([Axis(1)]).forward_real(&cut)?.lazy().norm_sqr().eval()?;
        let mel = power.matmul(&bank)?;
        let level = mel.lazy().maximum(1e-10).log10().reshape((clips, frames * 80));
        flat(((level.maximum(level.max_along(Axis(1)) - 8.0) + 4.0) / 4.0).eval()?)
    }))
}

pub fn value_at_risk(device: &Device, shrink: usize) -> Result<Job> {
    let (device, mut random, paths) = (device.clone(), Random::new(1), (1 << 20) / shrink);
    Ok(Box::new(move || {
        let returns = 0.0002 + 0.01 * random.lazy_normal::<f32, _>(&device, (paths, 252));
        let growth = returns.eval()?.cumsum_axis(Axis(1))?;
        let losses = (1.0 - growth.lazy().exp()).max_axis(Axis(1))?.sort(Axis(0))?;
        let tail = losses.slice(s![paths - paths / 100..])?.into_lazy();
        Expr::concatenate(Axis(0), &[tail.slice(s![..1]), tail.mean_along(Axis(0))]).eval()
    }))
}

pub fn ising(device: &Device, shrink: usize) -> Result<Job> {
    let (device, mut random, shape) = (device.clone(), Random::new(1), [4096 / shrink; 2]);
    Ok(Box::new(move || {
        let mut spins = device.ones::<i8, _>(shape)?;
        Loop::new(100).random(&mut random).run(&mut spins, |spin, step| {
            let moved = |axis, by| spin.shift(Axis(axis), by, Border::Wrap);
            let around = moved(0, 1) + moved(0, -1) + moved(1, 1) + moved(1, -1);
            let [y, x] = [0, 1].map(|axis| Expr::index(&device, shape, Axis(axis)));
            let has_turn = ((y + x + step.number().cast::<i64>()) & 1).equal(0);
            let chance = ((&spin * around).cast::<f32>() * -0.92).exp();
            (has_turn & step.uniform::<f32, _>(shape).less(chance)).if_else(-&spin, &spin)
        })?;
        flat(spins.lazy().cast::<f32>().mean_along(..).eval()?)
    }))
}

pub fn stereo(device: &Device, shrink: usize) -> Result<Job> {
    let shape = (1080 / shrink, 1920 / shrink);
    let (left, right) = (noise(device, 0, shape)?, noise(device, 1, shape)?);
    Ok(Box::new(move || {
        let costs: Vec<_> = (0..64)
            .map(|by| (left.lazy() - right.lazy().shift(Axis(1), by, Border::Nearest)).abs())
            .collect();
        let costs = Expr::stack(Axis(0), &costs).eval()?;
        let blocks = Filter::uniform([1, 9, 9]).border(Border::Constant(0.0)).run(&costs)?;
        flat(blocks.argmin_axis(Axis(0))?.cast::<f32>()?)
    }))
}

pub fn motifs(device: &Device, shrink: usize) -> Result<Job> {
    let n = (1 << 24) / shrink / shrink;
    let bases = (noise(device, 0, n + 11)? * 4.0)?.cast::<u8>()?;
    let weights = noise(device, 1, (12, 16, 4))?;
    Ok(Box::new(move || {
        let letter = |k: usize| {
            let column = weights.lazy().index_axis(Axis(0), k);
            column.take(Axis(1), &bases.lazy().slice(s![k..k + n]), Border::Nearest)
        };
        let scores = (1..12).fold(letter(0), |sum, k| sum + letter(k));
        scores.greater(7.5).sum_axis(Axis(1))?.cast::<f32>()
    }))
}

pub fn periodogram(device: &Device, shrink: usize) -> Result<Job> {
    let (n, tried) = (8192 / shrink, (1 << 17) / shrink);
    let (times, flux) = ((noise(device, 0, n)? * 100.0)?, noise(device, 1, n)?);
    let rates = (noise(device, 2, (tried, 1))?.lazy() * 30.0 + 0.5).eval()?;
    Ok(Box::new(move || {
        let (y, phase) = (flux.lazy() - flux.lazy().mean_along(..), rates.lazy() * &times);
        let (sin, cos) = (phase.sin(), phase.cos());
        let [ys, yc, cc, cs] =
            [&sin * &y, &cos * &y, &cos * &cos, &cos * &sin].map(|it| it.sum_along(Axis(1)));
        let ss = n as f32 - &cc;
        let fit = &ss * &yc * &yc + &cc * &ys * &ys - 2.0 * &cs * &yc * &ys;
        flat((fit / (&cc * &ss - &cs * &cs)).eval()?)
    }))
}

pub fn perceptron(device: &Device, shrink: usize) -> Result<Job> {
    let n = 16_384 / shrink;
    let x = (noise(device, 0, (n, 784))? - 0.5)?;
    let labels = (noise(device, 1, (n, 1))? * 10.0)?.cast::<i64>()?;
    let (first, second) = (noise(device, 2, (784, 256))?, noise(device, 3, (256, 10))?);
    let device = device.clone();
    Ok(Box::new(move || {
        let [mut w1, mut w2] = eval_all([&first, &second].map(|it| 0.1 * (it.lazy() - 0.5)))?;
        let [mut b1, mut b2] = [device.zeros::<f32, _>((1, 256))?, device.zeros((1, 10))?];
        for _ in 0..10 {
            let hidden = (x.matmul(&w1)?.lazy() + &b1).maximum(0.0).eval()?;
            let product = hidden.matmul(&w2)?;
            let logits = product.lazy() + &b2;
            let e = (&logits - logits.max_along(Axis(1))).exp();
            let is_right = Expr::index(&device, 10, Axis(0)).equal(&labels).cast::<f32>();
            let d2 = ((&e / e.sum_along(Axis(1)) - is_right) / n as f32).eval()?;
            let d1 = hidden.lazy().greater(0.0).if_else(&d2.matmul(&w2.t())?, 0.0).eval()?;
            let (g1, g2) = (x.t().matmul(&d1)?, hidden.t().matmul(&d2)?);
            update_all([&mut w1, &mut w2, &mut b1, &mut b2], |[w1, w2, b1, b2]| {
                let [h1, h2] = [&d1, &d2].map(|it| it.lazy().sum_along(Axis(0)));
                [w1 - 0.5 * g1.lazy(), w2 - 0.5 * g2.lazy(), b1 - 0.5 * h1, b2 - 0.5 * h2]
            })?;
        }
        flat(w2)
    }))
}

/// The distance to a floor, a ring and a lattice of balls.
fn scene<'a>([x, y, z]: &[Plane<'a>; 3]) -> Plane<'a> {
    let [u, w] = [x, z].map(|it| it - 2.0 * (it * 0.5).floor() - 1.0);
    let balls = (&u * &u + (y + 0.6) * (y + 0.6) + &w * &w).sqrt() - 0.4;
    let around = (x * x + (y - 0.5) * (y - 0.5)).sqrt() - 1.0;
    let ring = (&around * &around + (z - 4.0) * (z - 4.0)).sqrt() - 0.25;
    balls.minimum(ring).minimum(y + 1.0)
}

pub fn ray_march(device: &Device, shrink: usize) -> Result<Job> {
    let (device, shape) = (device.clone(), (2160 / shrink, 3840 / shrink));
    Ok(Box::new(move || {
        let [v, u] = [(0, shape.0), (1, shape.1)].map(|(axis, length)| {
            (Expr::index(&device, shape, Axis(axis)).cast::<f32>() - length as f32 / 2.0)
                / shape.0 as f32
        });
        let length = (&u * &u + &v * &v + 1.0).sqrt();
        let rays = eval_all([u / &length, -v / &length, 1.0 / &length])?;
        let mut depth = device.zeros::<f32, _>(shape)?;
        iterate(&mut depth, 64, |t| {
            (&t + scene(&rays.each_ref().map(|it| &t * it))).minimum(20.0)
        })?;
        let [x, y, z] = rays.each_ref().map(|it| depth.lazy() * it);
        let slope = scene(&[x.clone(), &y + 0.01, z.clone()]) - scene(&[x, y, z]);
        flat(((100.0 * slope).maximum(0.1) * (-0.1 * depth.lazy()).exp()).eval()?)
    }))
}

pub fn climate(device: &Device, shrink: usize) -> Result<Job> {
    let heat = noise(device, 0, (30, 365, 128 / shrink, 256 / shrink))?;
    Ok(Box::new(move || {
        let anomaly = heat.lazy() - heat.lazy().mean_along(Axis(0));
        let spread = (&anomaly * &anomaly).mean_along(Axis(0)).sqrt();
        let year = Expr::index(heat.device(), (30, 1, 1, 1), Axis(0)).cast::<f32>() - 14.5;
        let time = [Axis(0), Axis(1)];
        let trend = (&anomaly * &year).mean_along(time) / (&year * &year).mean_along(..);
        let hot = anomaly.greater(1.5 * spread).cast::<f32>().mean_along(time);
        flat(Expr::concatenate(Axis(0), &[100.0 * trend, hot]).eval()?)
    }))
}

pub fn lesions(device: &Device, shrink: usize) -> Result<Job> {
    let shape = (256 / shrink, 512 / shrink, 512 / shrink);
    let scan = noise(device, 0, shape)?;
    let [z, y, x] =
        [0, 1, 2].map(|axis| Expr::index(device, shape, Axis(axis)) / (64 / shrink) as i64);
    let atlas = (z * 64 + y * 8 + x + 1).cast::<u32>().eval()?;
    Ok(Box::new(move || {
        let smooth = Filter::gaussian([1.5; 3]).border(Border::Constant(0.0)).run(&scan)?;
        let mask = Morphology::opening().run(&smooth.greater(0.53)?)?;
        let (_, values) = Regions::new(256).run_with(&mask.if_else(&atlas, 0)?, &scan)?;
        values.sums().cast::<f32>()
    }))
}

/// Prepares a program's data, with its sides divided by a power of two up to 16.
pub type Program = fn(&Device, usize) -> Result<Job>;

/// The mean magnitude under random weights, which a misplaced element changes.
pub fn digest(result: &Vector) -> Result<f32> {
    (result.lazy().abs() * &noise(result.device(), 9, result.len())?).mean()
}
