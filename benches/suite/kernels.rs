//! Users' own kernels.

use std::ptr;

use anyhow::{Context, Result, ensure};
use cudarc::driver::sys;
use ndarray::{Ix1, s};
use warpline::DeviceArray;
use warpline::kernel::{
    Elementwise, In, IndexedElementwise, Launch, Module, Out, ReadOnly, Reduction, Scan,
};

use crate::support::{Bench, Clock, GIB, expect_sum, random};

const LEN: usize = GIB / 4;

const COUNTER: &str = "__global__ void count(int* total, const int* step, int times, float) {
    if (threadIdx.x == 0) *total += *step * times;
}";

type Counter = (Out<i32>, In<i32>, i32, f32);

pub fn run(bench: &mut Bench<'_>) -> Result<()> {
    if !bench.is_gpu() {
        return Ok(());
    }
    if let Err(reason) = warpline::diagnostics::nvrtc() {
        eprintln!("users' kernels are skipped: {reason}");
        return Ok(());
    }
    snippets(bench)?;
    overheads(bench)
}

fn snippets(bench: &mut Bench<'_>) -> Result<()> {
    let values = || random(LEN, fastrand::Rng::f32);
    bench.measure(("elementwise", "add_f32"), 3 * GIB, Clock::Device, |device| {
        // SAFETY: the snippet touches only its own elements.
        let add = unsafe {
            Elementwise::<(Out<f32>, In<f32>, In<f32>)>::new(device, "z, x, y", "z = x + y")
        }?;
        let (x, y) = (values(), random(LEN, |random| -random.f32() / 3.0));
        let (on_x, on_y, mut z) = (device.upload(&x)?, device.upload(&y)?, device.zeros(LEN)?);
        add.run((&mut z, &on_x, &on_y))?;
        ensure!(z.to_host()? == x + y);
        Ok(Box::new(move || Ok(add.run((&mut z, &on_x, &on_y))?)))
    })?;
    bench.measure(("elementwise", "indexed_add_f32"), 3 * GIB, Clock::Device, |device| {
        type Add = (Out<f32>, ReadOnly<f32>, ReadOnly<f32>);
        let (parameters, body) = ("float *z, float *x, float *y", "z[i] = x[i] + y[i]");
        let (add, host) = (IndexedElementwise::<Add>::new(device, parameters, body)?, values());
        let (x, y, mut z) = (device.upload(&host)?, device.full(LEN, 1.0)?, device.zeros(LEN)?);
        // SAFETY: the arrays have one length, and only `z` is written.
        let run = move |z: &mut DeviceArray<f32, Ix1>| unsafe { add.run((z, &x, &y)) };
        run(&mut z)?;
        ensure!(z.to_host()? == host + 1.0);
        Ok(Box::new(move || Ok(run(&mut z)?)))
    })?;
    bench.measure(("reduction", "sum_f32"), GIB, Clock::Device, |device| {
        // SAFETY: as above.
        let sum = unsafe { Reduction::<(In<f32>,), f32>::new(device, "x", "x", "a + b", "0") }?;
        let host = values();
        let (array, mut total) = (device.upload(&host)?, device.zeros(1)?);
        sum.run_into((&array,), &mut total)?;
        expect_sum(total.max()?, &host)?;
        Ok(Box::new(move || Ok(sum.run_into((&array,), &mut total)?)))
    })?;
    bench.measure(("scan", "sum_f32"), 2 * GIB, Clock::Device, |device| {
        // SAFETY: the snippets touch no memory.
        let (scan, host) = (unsafe { Scan::<f32>::new(device, "a + b", "0") }?, values());
        let array = device.upload(&host)?;
        let mut totals = scan.run(&array)?;
        expect_sum(totals.slice(s![-1])?.max()?, &host)?;
        Ok(Box::new(move || Ok(scan.run_into(&array, &mut totals)?)))
    })?;
    bench.measure(("reduction", "pi"), 0, Clock::Device, |device| {
        let (steps, step) = (1_000_000_000, 1e-9);
        let height = "__device__ double height(double x) { return 4 / (1 + x * x); }";
        // SAFETY: as above.
        let heights = unsafe {
            Reduction::<(f64,), f64>::with_preamble(
                device,
                height,
                "step",
                "height((i + 0.5) * step)",
                "a + b",
                "0",
            )
        }?;
        ensure!(
            (heights.run_over(device, steps, (step,))? * step - std::f64::consts::PI).abs() < 1e-12
        );
        let device = device.clone();
        Ok(Box::new(move || Ok(heights.run_over(&device, steps, (step,)).map(drop)?)))
    })
}

fn overheads(bench: &mut Bench<'_>) -> Result<()> {
    bench.measure(("module", "cached"), COUNTER.len(), Clock::Wall, |device| {
        let device = device.clone();
        let load =
            move || Ok(Module::compile(&device, COUNTER)?.kernel::<Counter>("count").map(drop)?);
        load()?;
        Ok(Box::new(load))
    })?;
    bench.measure(("module", "kernel_again_1000"), 0, Clock::Wall, |device| {
        let module = Module::compile(device, COUNTER)?;
        let look_up = move |_| Ok(module.kernel::<Counter>("count").map(drop)?);
        look_up(0)?;
        Ok(Box::new(move || (0..1000).try_for_each(&look_up)))
    })?;
    for case in ["checked", "bare"] {
        bench.measure(("launch_1000", case), 8000, Clock::Wall, |device| {
            let kernel = Module::compile(device, COUNTER)?.kernel::<Counter>("count")?;
            let (mut total, step, device) = (device.zeros(1)?, device.full(1, 1)?, device.clone());
            let stream = device.raw_stream().context("no stream")?.cast();
            let address = total.raw_address();
            // SAFETY: one thread touches one element of each array, and the arguments match.
            let mut launch = move |device: &warpline::Device| unsafe {
                if case == "checked" {
                    return Ok(kernel.launch(
                        device,
                        &Launch::elements(32),
                        (&mut total, &step, 2, 0.0),
                    )?);
                }
                let mut values = [address, step.raw_address(), 2, 0];
                let mut arguments = values.each_mut().map(|value| ptr::from_mut(value).cast());
                let (function, arguments) = (kernel.raw_function().cast(), arguments.as_mut_ptr());
                let status = sys::cuLaunchKernel(
                    function,
                    1,
                    1,
                    1,
                    256,
                    1,
                    1,
                    0,
                    stream,
                    arguments,
                    ptr::null_mut(),
                );
                anyhow::Ok(status.result()?)
            };
            launch(&device)?;
            // SAFETY: `launch` keeps the array alive, and is not called meanwhile.
            ensure!(unsafe { device.view_raw::<i32, _>(address, 1) }?.max()? == 2);
            Ok(Box::new(move || (0..1000).try_for_each(|_| launch(&device))))
        })?;
    }
    Ok(())
}
