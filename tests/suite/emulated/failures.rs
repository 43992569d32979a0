//! Fails each allocation, and each call of the driver, that the main operations make.

use ndarray::{Array2, Axis, Ix2, s};
use warpline::kernel::{Elementwise, In, Out, Reduction, Texture, TextureOptions, host_out};
use warpline::{
    Device, ErrorKind, Gradient, Median, Pinned, Pipeline, Result, SparseMatrix, Twist,
};

use super::control::{fail_allocation, fail_call, held};
use super::with_settings;
use crate::rules;
use crate::support::{self, cases, random_bits, uniform};

cases![any_allocation_can_fail, any_scratch_can_fail, any_call_can_fail];

/// It gives the bytes of its result.
pub type Job = fn(&Device) -> Result<Vec<u8>>;

fn bytes<T: bytemuck::Pod>(values: impl IntoIterator<Item = T>) -> Result<Vec<u8>> {
    Ok(bytemuck::cast_slice(&Vec::from_iter(values)).to_vec())
}

fn image() -> Array2<u8> {
    random_bits((90, 70), 1)
}

fn floats(shape: (usize, usize)) -> Array2<f32> {
    uniform(shape, (-1.0, 1.0), 1)
}

pub const JOBS: [(&str, Job); 14] = [
    ("counting", |on| {
        let (levels, mut sums) =
            (on.upload(&image())?.into_shape(90 * 70)?, on.zeros::<u64, _>(256)?);
        sums.scatter_add(Axis(0), &levels, &levels.argsort(Axis(0))?)?;
        bytes(sums.to_vec()?.into_iter().chain(levels.bincount(256)?.nonzero()?.to_vec()?))
    }),
    ("expression", |on| {
        let x = on.upload(&floats((190, 190)))?;
        let long = (0..70).fold(x.lazy(), |sum, _| (sum + x.t()) * 0.5);
        bytes([(x.lazy() * x.t()).sum()?, long.eval()?.max()?])
    }),
    ("gradients", |on| {
        let edges = Gradient::new().run(&on.upload(&image().t())?.t())?;
        bytes(edges.dy().to_vec()?.into_iter().chain([edges.dx_range()?.0, edges.dx().max()?]))
    }),
    ("twist", |on| bytes(Twist::new(0.7).run(&on.upload(&floats((99, 3)))?)?.to_vec()?)),
    ("sparse", |on| {
        let columns = Array2::from_shape_fn((50, 3), |(row, k)| (row + k) % 9);
        let matrix = SparseMatrix::from_fixed_width(on, 9, &columns, &floats((50, 3)))?;
        bytes(matrix.matmul(&on.upload(&floats((6, 9)))?.t())?.to_vec()?)
    }),
    ("arithmetic", |on| {
        let x = on.upload(&floats((300, 300)))?;
        bytes([(&x * &x.t())?.sum()?, x.matmul(&x.slice(s![.., ..2])?)?.max()?])
    }),
    ("median", |on| Median::new(3).run(&on.upload(&image())?)?.to_vec()),
    ("staged transfers", |on| on.upload_slice(&vec![7; 5 << 20])?.to_vec()),
    ("pinned transfers", |on| {
        let (mut pinned, mut array) = (Pinned::zeros(on, (70, 90))?, on.zeros((90, 70))?);
        on.upload(&image())?.t().copy_to_pinned(&mut pinned)?;
        array.view_mut().reversed_axes().copy_from_pinned(&pinned)?;
        array.to_vec()
    }),
    ("another stream", |on| on.upload(&image())?.to_device(&on.new_stream()?)?.to_vec()),
    ("a loan to another stream", |on| {
        on.upload(&image())?.read_on(&on.new_stream()?, |it| it.to_vec())
    }),
    ("texture and host array", |on| {
        let (body, mut row) = ("y = tex2D<unsigned char>(t, i, 3)", vec![0; 70]);
        // SAFETY: the snippet touches only its own element.
        let read = unsafe { Elementwise::<(Out<u8>, Texture<u8, Ix2>)>::new(on, "y, t", body) }?;
        let texture = TextureOptions::new().build(&on.upload(&image())?.t())?;
        read.run((host_out(&mut row), &texture)).map(|()| row)
    }),
    ("pipeline", |on| {
        let mut pipeline = Pipeline::new([on.clone()]).memory_limit(150 << 10);
        bytes(pipeline.gradients(&Gradient::new(), &image())?.dx().iter().copied())
    }),
    ("snippet", |on| {
        // SAFETY: the snippets touch only their own elements.
        let sum = unsafe { Reduction::<(In<u8>,), u32>::new(on, "x", "x", "a + b", "0") }?;
        bytes([sum.run((&on.upload(&image())?,))?])
    }),
];

fn sweep(device: &Device, fail: fn(usize) -> bool, kind: ErrorKind) -> support::Result<()> {
    // Staging starts once a card has moved this much.
    device.new_stream()?.zeros::<u8, _>(65 << 20)?.to_vec()?;
    for (name, job) in JOBS {
        // The first run leaves what a card keeps for good: modules, and pinned buffers.
        let want = job(&device.new_stream()?)?;
        let before = held();
        for number in 1.. {
            let stream = device.new_stream()?;
            fail(number);
            let outcome = job(&stream);
            if !fail(usize::MAX) {
                assert!(outcome? == want && number > 1, "{name}");
                break;
            }
            match outcome {
                Err(error) => assert_eq!(error.kind(), kind, "{name}, at {number}: {error}"),
                // Some calls only save time, such as those that keep a wait from spinning.
                Ok(result) => assert!(result == want, "{name}, at {number}"),
            }
            assert!(job(&stream)? == want, "{name}, after {number}");
            drop(stream);
            assert_eq!(held(), before, "{name}, at {number}");
        }
    }
    Ok(())
}

fn on_one_thread(body: impl FnOnce() -> support::Result<()> + Send) -> support::Result<()> {
    // A pipeline's lanes then make their calls in the same order in every run.
    with_settings("", || rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(body))
}

fn any_allocation_can_fail(device: &Device) -> support::Result<()> {
    on_one_thread(|| sweep(device, fail_allocation, ErrorKind::OutOfMemory))
}

/// The jobs of rules.rs. Their inputs are made once, and emptying the pool has each run allocate anew.
fn any_scratch_can_fail(device: &Device) -> support::Result<()> {
    on_one_thread(|| {
        let inputs = rules::Inputs::new(device)?;
        for &(name, job) in rules::JOBS {
            let want = rules::result_of(job, &inputs)?;
            device.trim();
            let before = held();
            for number in 1.. {
                let mut outputs = rules::Outputs::new(device)?;
                fail_allocation(number);
                let outcome = job(&inputs, &mut outputs);
                let has_failed = fail_allocation(usize::MAX);
                match outcome {
                    Err(error) => {
                        assert!(has_failed, "{name}, at {number}: {error}");
                        assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{name}: {error}");
                        assert!(rules::result_of(job, &inputs)? == want, "{name}, after {number}");
                    }
                    Ok(()) => assert!(outputs.bytes()? == want, "{name}, at {number}"),
                }
                drop(outputs);
                device.trim();
                assert_eq!(held(), before, "{name}, at {number}");
                if !has_failed {
                    break;
                }
            }
        }
        Ok(())
    })
}

fn any_call_can_fail(device: &Device) -> support::Result<()> {
    on_one_thread(|| sweep(device, fail_call, ErrorKind::Driver))
}
