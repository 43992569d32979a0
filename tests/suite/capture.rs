//! Another library's CUDA graph capture outlasts whatever we do meanwhile.

use std::{ptr, thread};

use anyhow::Context;
use cudarc::driver::sys::{self, CUstreamCaptureMode::*};
use cudarc::driver::{CudaContext, CudaStream};
use warpline::kernel::{Module, TextureOptions};
use warpline::num_complex::Complex32;
use warpline::{Device, ErrorKind, Fft, Pinned};

use crate::process::isolated;
use crate::support::*;

cases![no_call_ends_a_capture, a_captured_stream_is_refused_and_stays_whole];

type Action = fn(&Device) -> warpline::Result<()>;

/// Each gets a new queue, which is dropped within the capture too.
const ACTIONS: &[(&str, Action)] = &[
    ("a reduction", |device| device.ones::<f32, _>(5000)?.sum().map(drop)),
    ("events", |device| {
        let (start, end) = (device.record_event()?, device.record_event()?);
        end.is_done().and(end.elapsed_since(&start)).map(drop)
    }),
    ("frees", |device| {
        device.zeros::<u8, _>(4 << 20)?.free_on_drop();
        drop(device.zeros::<u8, _>(100)?);
        device.trim();
        device.free_memory().map(drop)
    }),
    ("transfers", |device| device.upload_slice(&vec![1_u8; 1 << 20])?.to_vec().map(drop)),
    ("pinned memory", |device| Pinned::<u8, _>::zeros(device, 100).map(drop)),
    ("an expression", |device| (device.ones::<f32, _>(9)?.lazy() * 2.0 + 1.0).eval().map(drop)),
    ("a module", |device| {
        let variable = Module::compile(device, "__device__ int flag;")?.global::<i32>("flag")?;
        variable.write(device, &[1])?;
        variable.read(&device.new_stream()?).map(drop)
    }),
    ("a texture", |device| TextureOptions::new().build(&device.ones::<f32, _>((4, 4))?).map(drop)),
    ("a product", |device| {
        let square = device.ones::<f32, _>((64, 64))?;
        square.matmul(&square).map(drop)
    }),
    ("a transform", |device| Fft::new().forward(&device.ones::<Complex32, _>(1000)?).map(drop)),
];

fn capturing(
    stream: &CudaStream,
    mode: sys::CUstreamCaptureMode,
    meanwhile: impl FnOnce() -> warpline::Result<()>,
) -> Result<()> {
    stream.begin_capture(mode)?;
    let outcome = meanwhile();
    // SAFETY: the stream is alive, and the pointer is to a local. The empty graph is leaked.
    unsafe { sys::cuStreamEndCapture(stream.cu_stream(), &mut ptr::null_mut()) }.result()?;
    Ok(outcome?)
}

fn no_call_ends_a_capture(device: &Device) -> Result<()> {
    isolated(&[], || {
        let (theirs, mut failures) = (CudaContext::new(0)?.new_stream()?, Vec::new());
        let modes = [
            CU_STREAM_CAPTURE_MODE_GLOBAL,
            CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
            CU_STREAM_CAPTURE_MODE_RELAXED,
        ];
        for (mode, &(name, action)) in
            modes.iter().flat_map(|&mode| ACTIONS.iter().map(move |it| (mode, it)))
        {
            let act = || action(&device.new_stream()?);
            let outcome = capturing(&theirs, mode, || {
                act()?;
                thread::scope(|scope| scope.spawn(act).join().unwrap())
            });
            failures.extend(outcome.with_context(|| format!("{name} in {mode:?}")).err());
        }
        assert!(failures.is_empty(), "{failures:#?}");
        // The thread's own mode is as it was, so that its own mistakes are still caught.
        let mistake = || {
            // SAFETY: the pointer is to a local.
            let _ = unsafe { sys::cuMemAlloc_v2(&mut 0, 8) };
            Ok(())
        };
        assert!(capturing(&theirs, CU_STREAM_CAPTURE_MODE_GLOBAL, mistake).is_err());
        Ok(())
    })
}

fn a_captured_stream_is_refused_and_stays_whole(device: &Device) -> Result<()> {
    isolated(&[], || {
        let theirs = CudaContext::new(0)?.new_stream()?;
        capturing(&theirs, CU_STREAM_CAPTURE_MODE_GLOBAL, || {
            for order in [Device::wait_for_raw_stream, Device::hold_raw_stream] {
                // SAFETY: the stream is alive.
                let outcome = unsafe { order(device, theirs.cu_stream().cast()) };
                assert_error(outcome, ErrorKind::Unsupported, &["captured"]);
            }
            device.synchronize()
        })
    })
}
