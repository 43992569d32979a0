//! Every benchmark, on the CPU and on the first GPU if there is one. docs/performance.md has the
//! method, and benches/peers times the same work in other libraries.

mod algebra;
mod arrays;
mod counting;
mod fields;
mod filters;
mod first_call;
mod geometry;
mod gradients;
mod host;
mod images;
mod jobs;
mod kernels;
mod loops;
mod masks;
mod min_max;
mod programs;
mod shapes;
mod solving;
mod sparse;
mod steps;
mod support;
mod tiled_product;
mod transfers;
mod twist;
mod untuned;
mod wfc;

use std::time::Duration;

use anyhow::Result;
use criterion::Criterion;
use warpline::Device;

use crate::support::Bench;

fn main() -> Result<()> {
    if std::env::args_os().any(|argument| argument == first_call::ARGUMENT) {
        return first_call::program();
    }
    let mut criterion = Criterion::default()
        .sample_size(20)
        .nresamples(2000)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(600))
        .configure_from_args();
    let gpu = Device::cuda(0).inspect_err(|reason| eprintln!("CPU benchmarks only: {reason}"));
    for device in gpu.into_iter().chain([Device::cpu()]) {
        eprintln!("{device}: {}", device.info().name());
        let mut bench = Bench { criterion: &mut criterion, device };
        gradients::run(&mut bench)?;
        min_max::run(&mut bench)?;
        twist::run(&mut bench)?;
        sparse::run(&mut bench)?;
        arrays::run(&mut bench)?;
        counting::run(&mut bench)?;
        algebra::run(&mut bench)?;
        solving::run(&mut bench)?;
        jobs::run(&mut bench)?;
        programs::run(&mut bench)?;
        loops::run(&mut bench)?;
        fields::run(&mut bench)?;
        untuned::run(&mut bench)?;
        images::run(&mut bench)?;
        filters::run(&mut bench)?;
        geometry::run(&mut bench)?;
        masks::run(&mut bench)?;
        shapes::run(&mut bench)?;
        kernels::run(&mut bench)?;
        tiled_product::run(&mut bench)?;
        transfers::run(&mut bench)?;
        host::run(&mut bench)?;
        wfc::run(&mut bench)?;
        first_call::run(&mut bench)?;
    }
    criterion.final_summary();
    Ok(())
}
