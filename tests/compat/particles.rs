//! A port of this PyCUDA program, with its CUDA C unchanged:
//!
//! ```python
//! particle = np.dtype([("position", "f4", 3), ("velocity", "f4", 3), ("bounces", "u4")])
//! module = SourceModule(CODE)
//! cuda.memcpy_htod(module.get_global("gravity")[0], np.float32([0, -8, 0]))
//! step = module.get_function("advance")
//! particles = gpuarray.to_gpu(start)
//! for _ in range(STEPS):
//!     step(particles, drift, world, np.int32(n), block=(128, 1, 1), grid=((n + 127) // 128, 1))
//! end = particles.get()
//! ```

use warpline::kernel::{In, Kernel, Launch, Module, Out};
use warpline::{Device, ErrorKind, Result, c_struct};

const CODE: &str = "
struct Particle { float position[3]; float velocity[3]; unsigned int bounces; };
struct World { float dt; float ground; };

__constant__ float gravity[3];

__global__ void advance(Particle* particles, const float* drift, World world, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Particle p = particles[i];
    for (int axis = 0; axis < 3; ++axis) {
        p.velocity[axis] += gravity[axis] * world.dt;
        p.position[axis] += p.velocity[axis] * world.dt;
    }
    p.position[0] += drift[i] * world.dt;
    if (p.position[1] < world.ground) {
        p.position[1] = world.ground;
        p.velocity[1] = -p.velocity[1];
        ++p.bounces;
    }
    particles[i] = p;
}";

c_struct! {
    #[derive(Debug, PartialEq)]
    struct Particle { position: [f32; 3], velocity: [f32; 3], bounces: u32 }

    struct World { dt: f32, ground: f32 }
}

// Small multiples of powers of two keep every step exact, with or without fused multiply-add.
const GRAVITY: [f32; 3] = [0.0, -8.0, 0.0];
const WORLD: World = World { dt: 0.125, ground: -1.0 };
const COUNT: u16 = 1000;
const STEPS: usize = 20;

fn advance_on_host(particle: &mut Particle, drift: f32) {
    for (axis, gravity) in GRAVITY.into_iter().enumerate() {
        particle.velocity[axis] += gravity * WORLD.dt;
        particle.position[axis] += particle.velocity[axis] * WORLD.dt;
    }
    particle.position[0] += drift * WORLD.dt;
    if particle.position[1] < WORLD.ground {
        particle.position[1] = WORLD.ground;
        particle.velocity[1] = -particle.velocity[1];
        particle.bounces += 1;
    }
}

#[test]
#[ignore = "needs a GPU"]
fn fall_and_bounce() -> Result<()> {
    let device = Device::cuda(0)?;
    let module = Module::compile(&device, CODE)?;
    module.global::<f32>("gravity")?.write(&device, &GRAVITY)?;
    let advance: Kernel<(Out<Particle>, In<f32>, World, i32)> = module.kernel("advance")?;

    let drop_from =
        |height| Particle { position: [0.0, height, 0.0], velocity: [0.0, 0.0, 0.5], bounces: 0 };
    let mut expected: Vec<_> = (0..COUNT).map(|i| drop_from(f32::from(i) / 16.0)).collect();
    let host_drift: Vec<_> = (0..COUNT).map(|i| f32::from(i % 5)).collect();
    let mut particles = device.upload_slice(&expected)?;
    let drift = device.upload_slice(&host_drift)?;

    let (launch, count) = (Launch::new(particles.len().div_ceil(128), 128), i32::from(COUNT));
    for _ in 0..STEPS {
        // SAFETY: thread `i` touches only element `i`, and both arrays have `COUNT` elements.
        unsafe { advance.launch(&device, &launch, (&mut particles, &drift, WORLD, count)) }?;
        for (particle, &drift) in expected.iter_mut().zip(&host_drift) {
            advance_on_host(particle, drift);
        }
    }
    assert_eq!(particles.to_vec()?, expected);
    assert!(expected.first().unwrap().bounces > 0 && expected.last().unwrap().bounces == 0);

    let wrong = module.kernel::<(Out<World>, In<f32>, World, i32)>("advance");
    assert_eq!(wrong.unwrap_err().kind(), ErrorKind::TypeMismatch);
    Ok(())
}

#[test]
fn refused_on_the_cpu() {
    let error = Module::compile(&Device::cpu(), CODE).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}
