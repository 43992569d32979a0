use anyhow::{Result, ensure};
use warpline::Real;

use crate::support::{Bench, Clock, GIB, random};

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    measure(bench, "i16", |random| random.i16(-9000..9000), (-9001, 9001))?;
    measure(bench, "f32", fastrand::Rng::f32, (-1.0, 2.0))
}

fn measure<T: Real>(
    bench: &mut Bench<'_>,
    case: &str,
    draw: impl Fn(&mut fastrand::Rng) -> T + Sync,
    planted: (T, T),
) -> Result<()> {
    bench.measure(("min_max", case), GIB, Clock::Device, |device| {
        let len = GIB / size_of::<T>();
        let mut host = random(len, &draw);
        (host[len / 3], host[len - 1]) = planted;
        let array = device.upload(&host)?;
        ensure!(array.min_max()? == planted);
        Ok(Box::new(move || Ok(array.min_max().map(drop)?)))
    })
}
