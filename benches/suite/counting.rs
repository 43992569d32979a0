//! Counting, ordering and selecting. benches/peers/operations.py and cub.cu time the same work.

use anyhow::{Result, ensure};
use ndarray::{Array1, Axis};
use rayon::prelude::*;

use crate::support::{Bench, Clock, random};

const LEN: usize = 1 << 26;

fn floats() -> Array1<f32> {
    random(LEN, fastrand::Rng::f32)
}

fn counts_of(bins: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut counts = vec![0; 256];
    bins.into_iter().for_each(|bin| counts[bin] += 1);
    counts
}

/// Each line of this length, sorted.
fn sorted(values: &Array1<f32>, length: usize) -> Vec<f32> {
    let mut values = values.to_vec();
    values.par_chunks_mut(length).for_each(|line| line.par_sort_unstable_by(f32::total_cmp));
    values
}

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    counting(bench)?;
    ordering(bench)?;
    selecting(bench)
}

fn counting(bench: &mut Bench<'_>) -> Result<()> {
    for (case, levels) in [("random", 0..=255), ("flat", 7..=7)] {
        bench.measure(("bincount", case), 4 * LEN, Clock::Device, |device| {
            let host = random(4 * LEN, |random| random.u8(levels.clone()));
            let bytes = device.upload(&host)?;
            ensure!(bytes.bincount(256)?.to_vec()? == counts_of(host.iter().map(|&it| it.into())));
            Ok(Box::new(move || Ok(bytes.bincount(256).map(drop)?)))
        })?;
    }
    bench.measure(("histogram", "f32"), 4 * LEN, Clock::Device, |device| {
        let host = floats();
        let (values, want) =
            (device.upload(&host)?, counts_of(host.iter().map(|it| (it * 256.0) as usize)));
        ensure!(values.histogram(256, (0.0, 1.0))?.to_vec()? == want);
        Ok(Box::new(move || Ok(values.histogram(256, (0.0, 1.0)).map(drop)?)))
    })?;
    bench.measure(("scatter_add", "f32"), 8 * LEN, Clock::Device, |device| {
        let (places, terms) =
            (random(LEN, |random| random.i32(0..1000)), floats().slice_move(ndarray::s![..;-1]));
        let (indices, values, mut sums) =
            (device.upload(&places)?, device.upload(&terms)?, device.zeros(1000)?);
        sums.scatter_add(Axis(0), &indices, &values)?;
        let mut want = [0.0; 1000];
        places.iter().zip(&terms).for_each(|(&at, &term)| want[at as usize] += f64::from(term));
        for (got, want) in sums.to_vec()?.into_iter().zip(want) {
            ensure!((f64::from(got) - want).abs() < 1e-4 * want, "a sum is {got}, not {want}");
        }
        Ok(Box::new(move || Ok(sums.scatter_add(Axis(0), &indices, &values)?)))
    })?;
    bench.measure(("variance", "f32"), 4 * LEN, Clock::Device, |device| {
        let host = floats();
        let (values, want) = (device.upload(&host)?, host.mapv(f64::from).var(1.0));
        ensure!((f64::from(values.var(1)?) - want).abs() < 1e-5 * want);
        Ok(Box::new(move || Ok(values.var_on_device(1).map(drop)?)))
    })
}

fn ordering(bench: &mut Bench<'_>) -> Result<()> {
    for (case, length) in [("f32", LEN), ("rows", 1024)] {
        bench.measure(("sort", case), 8 * LEN, Clock::Device, |device| {
            let host = floats();
            let lines = device.upload(&host)?.into_shape((LEN / length, length))?;
            ensure!(lines.sort(Axis(1))?.to_vec()? == sorted(&host, length));
            Ok(Box::new(move || Ok(lines.sort(Axis(1)).map(drop)?)))
        })?;
    }
    bench.measure(("argsort", "f32"), 12 * LEN, Clock::Device, |device| {
        let host = floats();
        let values = device.upload(&host)?;
        let order = values.argsort(Axis(0))?.to_vec()?;
        let pair = |at: u64| (host[at as usize], at);
        ensure!(order.par_windows(2).all(|it| pair(it[0]) < pair(it[1])));
        Ok(Box::new(move || Ok(values.argsort(Axis(0)).map(drop)?)))
    })?;
    bench.measure(("quantile", "f32"), 4 * LEN, Clock::Device, |device| {
        let host = floats();
        let (values, sorted, rank) =
            (device.upload(&host)?, sorted(&host, LEN), (LEN - 1) * 9 / 10);
        ensure!((sorted[rank]..=sorted[rank + 1]).contains(&values.quantile(0.9)?));
        Ok(Box::new(move || Ok(values.quantile(0.9).map(drop)?)))
    })?;
    bench.measure(("stack", "quantile"), 4000 << 16, Clock::Device, |device| {
        let (host, within) = (random(1000 << 16, fastrand::Rng::f32), [Axis(1), Axis(2)]);
        let (frames, sorted) =
            (device.upload(&host)?.into_shape((1000, 256, 256))?, sorted(&host, 1 << 16));
        let found = frames.quantile_axes(0.99, within)?.to_vec()?;
        ensure!(
            sorted.chunks(1 << 16).zip(found).all(|(it, q)| (it[64879]..=it[64880]).contains(&q))
        );
        Ok(Box::new(move || Ok(frames.quantile_axes(0.99, within).map(drop)?)))
    })
}

fn selecting(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("masked_select", "f32"), 7 * LEN, Clock::Device, |device| {
        let host = floats();
        let values = device.upload(&host)?;
        let mask = values.greater(0.5)?;
        ensure!(
            values
                .masked_select(&mask)?
                .to_vec()?
                .into_iter()
                .eq(host.into_iter().filter(|&it| it > 0.5))
        );
        Ok(Box::new(move || Ok(values.masked_select(&mask).map(drop)?)))
    })?;
    bench.measure(("nonzero", "u8"), 5 * LEN, Clock::Device, |device| {
        let host = random(LEN, |random| random.u8(..2));
        let (mask, want) =
            (device.upload(&host)?, (0..LEN as u64).filter(|&at| host[at as usize] != 0));
        ensure!(mask.nonzero()?.to_vec()?.into_iter().eq(want));
        Ok(Box::new(move || Ok(mask.nonzero().map(drop)?)))
    })
}
