//! Runs every case on the CPU and on CUDA, as `cpu::module::case` and `cuda::module::case`.
//!
//! With no usable GPU the CUDA cases are ignored, or fail under `WARPLINE_REQUIRE_GPU=1`. Cases
//! named `huge_*` need about 20 GiB, and run under `WARPLINE_HUGE=1`. Those named `alone_*` fill the
//! card, and run under `WARPLINE_ALONE=1`. Those under `emulator::` run only on the emulator.
//! New arrays and scratch start poisoned, unless `WARPLINE_TEST_POISON=0`.

mod algebra;
mod arguments;
mod arithmetic;
mod arrays;
mod box_count;
mod capture;
mod convolve;
mod counting;
mod devices;
mod distance;
mod emulated;
mod everyday;
mod expressions;
mod fft;
mod filters;
mod functions;
mod generate;
mod gradient;
mod images;
mod indexed;
mod kernels;
mod label;
mod main_job_stacks;
mod mandelbrot;
mod many_parameters;
mod masks;
mod matmul;
mod means;
mod median;
mod memory;
mod min_max;
mod morphology;
mod numbers;
mod ordering;
mod patterns;
mod pipeline;
mod process;
mod raw;
mod reductions;
mod regions;
mod resize;
mod rotate;
mod rules;
mod runtime;
mod sampler;
mod scatter;
mod selection;
mod shapes;
mod shaping;
mod snippets;
mod solver;
mod sparse;
mod sparse_arrays;
mod statistics;
mod streams;
mod support;
mod textures;
mod transfers;
mod twist;
mod warp;
mod wfc;
mod windows;

use libtest_mimic::{Arguments, Trial};
use warpline::Device;

fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

fn main() {
    if std::env::var_os("WARPLINE_TEST_POISON").is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("WARPLINE_TEST_POISON", "1") };
    }
    let cases = [
        algebra::CASES,
        algebra::dense::CASES,
        arithmetic::CASES,
        arrays::CASES,
        box_count::CASES,
        convolve::CASES,
        counting::CASES,
        devices::CASES,
        distance::CASES,
        everyday::CASES,
        expressions::CASES,
        expressions::components::CASES,
        expressions::formulas::CASES,
        expressions::graphs::CASES,
        expressions::loops::CASES,
        expressions::pairs::CASES,
        expressions::plans::CASES,
        expressions::stages::CASES,
        fft::CASES,
        filters::CASES,
        functions::CASES,
        generate::CASES,
        gradient::CASES,
        label::CASES,
        main_job_stacks::CASES,
        mandelbrot::CASES,
        matmul::CASES,
        means::CASES,
        median::CASES,
        memory::CASES,
        min_max::CASES,
        morphology::CASES,
        ordering::CASES,
        pipeline::CASES,
        raw::CASES,
        reductions::CASES,
        regions::CASES,
        resize::CASES,
        rotate::CASES,
        rules::CASES,
        runtime::CASES,
        sampler::CASES,
        scatter::CASES,
        selection::CASES,
        shapes::CASES,
        shaping::CASES,
        solver::CASES,
        sparse::CASES,
        sparse_arrays::CASES,
        statistics::CASES,
        streams::CASES,
        transfers::CASES,
        twist::CASES,
        warp::CASES,
        wfc::CASES,
        windows::CASES,
    ]
    .concat();
    let gpu = Device::cuda(0);
    match &gpu {
        Ok(gpu) => eprintln!("{gpu}: {}, {:?}", gpu.info().name(), gpu.info().kernels()),
        Err(reason) => eprintln!("{reason}"),
    }

    let (lacks_gpu, is_emulated) = (
        gpu.is_err() && !is_set("WARPLINE_REQUIRE_GPU") && !is_set("WARPLINE_EMULATOR"),
        gpu.as_ref().is_ok_and(emulated::is_emulator),
    );
    // Users' CUDA C runs only on a GPU.
    let on_cpu = [&cases, kernels::without_gpu::CASES, runtime::on_cpu::CASES].concat();
    let on_gpu = [&cases, kernels::CASES, memory::on_gpu::CASES, snippets::CASES].concat();
    let on_gpu =
        [&on_gpu, arguments::CASES, capture::CASES, indexed::CASES, textures::CASES].concat();
    let on_gpu = [&on_gpu, many_parameters::CASES].concat();
    let on_emulator = [
        emulated::bugs::CASES,
        emulated::cards::CASES,
        emulated::checks::CASES,
        emulated::failures::CASES,
        emulated::language::CASES,
        emulated::launches::CASES,
    ];
    let groups = [
        ("cpu", Ok(Device::cpu()), on_cpu, false),
        ("cuda", gpu.clone(), on_gpu, lacks_gpu),
        ("emulator", gpu, on_emulator.concat(), !is_emulated),
    ];

    let mut trials = Vec::new();
    for (backend, device, cases, cannot_run) in groups {
        for (path, body) in cases {
            let name = path.replacen(module_path!(), backend, 1).replace("::emulated", "");
            let is_ignored = cannot_run
                || (name.contains("::huge_") && !is_set("WARPLINE_HUGE"))
                || (name.contains("::alone_") && !is_set("WARPLINE_ALONE"));
            let (device, case) = (device.clone(), name.clone());
            let run = move || {
                process::CASE.set(case);
                // A queue of its own gives each case a pool that no other disturbs.
                body(&device?.new_stream()?).map_err(|error| format!("{error:?}").into())
            };
            trials.push(Trial::test(name, run).with_ignored_flag(is_ignored));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
