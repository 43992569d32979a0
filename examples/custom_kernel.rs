//! Runs a kernel from a file of your own, with an include, a define and a struct.
//!
//! `cargo run --release --example custom_kernel -- [KERNEL_FILE]`

use std::path::Path;

use anyhow::{Result, ensure};
use warpline::Device;
use warpline::kernel::{Launch, Module, Out, Source};

warpline::c_struct! {
    /// Checked, field by field, against kernels/particle.h.
    #[derive(Debug, PartialEq)]
    struct Particle { height: f32, speed: f32, bounces: u32 }
}

fn main() -> Result<()> {
    // The example runs from any folder, and from a copy on a machine with no checkout.
    let ours =
        [env!("CARGO_MANIFEST_DIR"), "."].map(|it| Path::new(it).join("examples/kernels/fall.cu"));
    let ours = ours.iter().find(|it| it.exists()).unwrap_or(&ours[1]);
    let file = std::env::args_os().nth(1).unwrap_or(ours.into());
    let device = Device::best();
    if let Some(reason) = device.fallback_reason() {
        println!("CUDA C needs a GPU, and there is none: {reason}");
        println!("To run it with no GPU, see docs/emulator.md.");
        return Ok(());
    }
    let start = [0.0, 10.0, 20.0].map(|height| Particle { height, speed: 0.0, bounces: 0 });

    let module = Module::compile(&device, Source::from_file(file)?.define("GRAVITY", "10.0f"))?;
    let fall = module.kernel::<(Out<Particle>, f32, usize)>("fall")?;
    let mut particles = device.upload_slice(&start)?;
    // SAFETY: the kernel touches only the first `count` particles, each from one thread.
    unsafe { fall.launch(&device, &Launch::elements(3), (&mut particles, 0.5, 3)) }?;
    let end = particles.to_vec()?;

    end.iter().for_each(|particle| println!("{particle:?}"));
    ensure!(end[0] == Particle { height: 2.5, speed: 5.0, bounces: 1 }, "the first did not bounce");
    Ok(())
}
