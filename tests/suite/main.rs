//! Runs every case on the CPU and on CUDA, as `cpu::module::case` and `cuda::module::case`.
//!
//! With no usable GPU the CUDA cases are ignored, or fail under `WARPLINE_REQUIRE_GPU=1`. Cases
//! named `huge_*` need about 20 GiB, and run under `WARPLINE_HUGE=1`.

mod arithmetic;
mod arrays;
mod box_count;
mod convolve;
mod devices;
mod fft;
mod functions;
mod generate;
mod gradient;
mod images;
mod kernels;
mod mandelbrot;
mod matmul;
mod median;
mod memory;
mod min_max;
mod numbers;
mod pipeline;
mod raw;
mod reductions;
mod rotate;
mod shapes;
mod snippets;
mod sparse;
mod support;
mod transfers;
mod twist;
mod wfc;

use libtest_mimic::{Arguments, Trial};
use warpline::Device;

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

fn main() {
    let cases = [
        arithmetic::CASES,
        arrays::CASES,
        box_count::CASES,
        convolve::CASES,
        devices::CASES,
        fft::CASES,
        functions::CASES,
        generate::CASES,
        gradient::CASES,
        mandelbrot::CASES,
        matmul::CASES,
        median::CASES,
        memory::CASES,
        min_max::CASES,
        pipeline::CASES,
        raw::CASES,
        reductions::CASES,
        rotate::CASES,
        shapes::CASES,
        sparse::CASES,
        transfers::CASES,
        twist::CASES,
        wfc::CASES,
    ]
    .concat();
    let gpu = Device::cuda(0);
    match &gpu {
        Ok(gpu) => eprintln!("{gpu}: {}, {:?}", gpu.info().name(), gpu.info().kernels()),
        Err(reason) => eprintln!("{reason}"),
    }

    let mut trials = Vec::new();
    // Users' CUDA C runs only on a GPU.
    let on_cpu = [&cases, kernels::without_gpu::CASES].concat();
    let on_gpu = [&cases, kernels::CASES, snippets::CASES].concat();
    for (backend, device, cases) in [("cpu", Ok(Device::cpu()), on_cpu), ("cuda", gpu, on_gpu)] {
        for (path, body) in cases {
            let name = path.replacen(module_path!(), backend, 1);
            let ignored = (device.is_err() && !is_set("WARPLINE_REQUIRE_GPU"))
                || (name.contains("::huge_") && !is_set("WARPLINE_HUGE"));
            let device = device.clone();
            // A queue of its own gives each case a pool that no other disturbs.
            let run =
                move || body(&device?.new_stream()?).map_err(|error| format!("{error:?}").into());
            trials.push(Trial::test(name, run).with_ignored_flag(ignored));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
