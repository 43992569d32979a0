//! A port of this PyCUDA program, which projects a slice at several angles. Only its texture
//! reference has changed, into a parameter.
//!
//! ```python
//! module = SourceModule(CODE)
//! texture = module.get_texref("slice")
//! drv.matrix_to_texref(density, texture, order="C")
//! texture.set_filter_mode(drv.filter_mode.LINEAR)
//! drv.memcpy_htod(module.get_global("centre")[0], np.float32(side / 2))
//! module.get_function("project")(drv.Out(rays), drv.In(angles), block=(side, 1, 1), grid=(views, 1))
//! rays = gpuarray.to_gpu(rays)
//! ElementwiseKernel("float *ray, float mu", "ray[i] = expf(-mu * ray[i])")(rays, 0.1)
//! darkest = ReductionKernel(np.float32, "1", "fminf(a,b)", "x[i]", "float *x")
//! print(darkest(rays, range=slice(0, side)).get())
//! ```

use std::f32::consts::PI;

use warpline::kernel::{
    AddressMode, IndexedElementwise, IndexedReduction, Launch, Module, Out, ReadOnly, Texture,
    TextureOptions, host_in, host_in_out, host_out,
};
use warpline::ndarray::{Array2, Axis, Ix2, s};
use warpline::{Device, Result};

const CODE: &str = "
__constant__ float centre;

__global__ void project(float *rays, float *angles, cudaTextureObject_t slice) {
    const uint ray = threadIdx.x, view = blockIdx.x;
    float c = cos(angles[view]), s = sin(angles[view]), u = ray + 0.5f - centre, sum = 0;
    for (float v = 0.5f - centre; v < centre; v++)
        sum += tex2D<float>(slice, centre + u * c - v * s, centre + u * s + v * c);
    rays[view * blockDim.x + ray] = sum;
}";

const SIDE: usize = 32;

#[test]
#[ignore = "needs a GPU"]
fn every_view_of_a_bar_sees_its_whole_mass() -> Result<()> {
    let device = Device::cuda(0)?;
    let module = Module::compile(&device, CODE)?;
    let project = module.kernel::<(Out<f32>, ReadOnly<f32>, Texture<f32, Ix2>)>("project")?;
    module.global::<f32>("centre")?.write(&device, &[SIDE as f32 / 2.0])?;

    let mut density = Array2::<f32>::zeros((SIDE, SIDE));
    density.slice_mut(s![10..22, 14..18]).fill(1.0);
    let slice = TextureOptions::new()
        .linear_filter(true)
        .address_mode(AddressMode::Border)
        .build(&device.upload(&density)?)?;
    let (angles, mut rays) = ([0.0, PI / 5.0, PI / 2.0], Array2::zeros((3, SIDE)));
    let arguments = (host_out(&mut rays), host_in(&angles), &slice);
    // SAFETY: each block has one angle and one row, and only `rays` is written.
    unsafe { project.launch(&device, &Launch::new(angles.len(), SIDE), arguments) }?;
    assert_eq!(rays.row(0), density.sum_axis(Axis(0)));
    assert!(rays.sum_axis(Axis(1)).iter().all(|mass| (mass - 48.0).abs() < 0.3), "{rays}");

    let body = "ray[i] = expf(-mu * ray[i])";
    let absorb = IndexedElementwise::<(Out<f32>, f32)>::new(&device, "float *ray, float mu", body)?;
    let darkest = IndexedReduction::<(ReadOnly<f32>,), f32>::new(
        &device,
        "float *x",
        "x[i]",
        "fminf(a,b)",
        "1",
    )?;
    // SAFETY: each `i` has its own element.
    unsafe { absorb.run((host_in_out(&mut rays), 0.1)) }?;
    for (view, depth) in [(0, 12.0_f32), (2, 4.0)] {
        let row = view * SIDE..(view + 1) * SIDE;
        // SAFETY: the row is within the array, which is only read.
        let least = unsafe { darkest.run_over(&device, row, (host_in(&rays),)) }?;
        assert!((least - (-0.1 * depth).exp()).abs() < 1e-3, "{least} in view {view}");
    }
    Ok(())
}
