//! A port of this PyCUDA program, with its CUDA C and its snippets unchanged:
//!
//! ```python
//! module = SourceModule(CODE)
//! wave = np.empty(n, np.complex64)
//! module.get_function("chirp")(drv.Out(wave), drv.In(time), drv.In(time), np.intp(0), block=(n, 1, 1))
//! turns = ElementwiseKernel("float *turn, pycuda::complex<float> *w", TURN)
//! highest = ReductionKernel(np.float32, "0", "fmaxf(a,b)", "fabs(x[i])", "float *x")
//! turn = gpuarray.zeros(n - 1, np.float32)
//! turns(turn, gpuarray.to_gpu(wave))
//! print(highest(turn).get(), pycuda.autoinit.device.get_attribute(drv.device_attribute.WARP_SIZE))
//! ```

use std::f32::consts::PI;

use warpline::kernel::{
    AddressMode, IndexedElementwise, IndexedReduction, Launch, Module, Null, Opaque, Out, ReadOnly,
    Texture, TextureOptions, host_in, host_out,
};
use warpline::ndarray::Ix2;
use warpline::num_complex::Complex32;
use warpline::{Device, Result};

const CODE: &str = "
#include <pycuda-complex.hpp>
typedef pycuda::complex<float> cmplx;

__global__ void chirp(cmplx *wave, float *time, float *rate, float *gain) {
    const uint i = threadIdx.x;
    cmplx phase;
    phase += cmplx(0, M_PI) * time[i] * rate[i];
    wave[i] = exp(phase) * (gain ? pow(gain[i], 2.0) : 1.0);
}";

const TURN: &str = "turn[i] = arg(w[i + 1] * conj(w[i]))";

type Chirp = (Out<Complex32>, ReadOnly<f32>, ReadOnly<f32>, ReadOnly<f32>);

#[test]
#[ignore = "needs a GPU"]
fn the_fastest_turn_of_a_chirp() -> Result<()> {
    let device = Device::cuda(0)?;
    let chirp = Module::compile(&device, CODE)?.kernel::<Chirp>("chirp")?;
    let time = Vec::from_iter((0..64_u8).map(|k| f32::from(k) / 16.0));
    let mut wave = vec![Complex32::ZERO; 64];
    let arguments = (host_out(&mut wave), host_in(&time), host_in(&time), Null);
    // SAFETY: each thread has one element of each array, and writes only to `wave`.
    unsafe { chirp.launch(&device, &Launch::new(1, 64), arguments) }?;

    let parameters = "float *turn, pycuda::complex<float> *w";
    let turns =
        IndexedElementwise::<(Out<f32>, ReadOnly<Complex32>)>::new(&device, parameters, TURN)?;
    let highest = IndexedReduction::<(ReadOnly<f32>,), f32>::new(
        &device,
        "float *x",
        "fabs(x[i])",
        "fmaxf(a,b)",
        "0",
    )?;
    let mut turn = device.zeros(63)?;
    // SAFETY: `wave` is one longer than `turn`, and only `turn` is written.
    let fastest = unsafe {
        turns.run((&mut turn, &device.upload_slice(&wave)?))?;
        highest.run((&turn,))?
    };
    assert!((fastest - PI * (time[63].powi(2) - time[62].powi(2))).abs() < 1e-4, "{fastest}");
    assert_eq!(device.info().attribute("WARP_SIZE")?, 32);
    Ok(())
}

/// What a port keeps in a struct can cross threads.
const _: () = {
    const fn check<T: Send + Sync + std::fmt::Debug + 'static>() {}
    check::<(IndexedElementwise<Chirp>, IndexedReduction<Chirp, f32>)>();
    check::<(Texture<f32, Ix2>, TextureOptions, AddressMode, Opaque<u16>)>();
};
