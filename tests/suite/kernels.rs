use ndarray::s;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use warpline::kernel::{In, Kernel, Launch, Module, Out, Source};
use warpline::{Device, ErrorKind};

use crate::process::{emulator_with, is_child, rerun};
use crate::support::*;

cases![
    a_kernel_runs_on_any_stream_and_outlives_its_module,
    grids_and_blocks_have_three_axes,
    templates_are_compiled_when_asked_for,
    flags_of_precision_reach_only_their_own_module,
    globals_are_read_and_written,
    globals_are_ordered_across_streams,
    structs_cross_by_value_and_in_arrays,
    ptx_is_checked_by_size,
    a_fatbin_gives_the_best_image_for_the_card,
    launches_beyond_a_limit_are_refused,
    wrong_arrays_are_refused,
    resources_and_occupancy_can_be_read,
    attributes_are_read_by_name,
    a_fault_names_its_kernel_and_loses_the_context,
];

pub mod without_gpu {
    use warpline::kernel::{Elementwise, Reduction, Scan};

    use super::*;

    cases![cuda_c_is_unsupported];

    fn cuda_c_is_unsupported(device: &Device) -> Result<()> {
        let refused = |outcome| assert_error(outcome, ErrorKind::Unsupported, &["CPU"]);
        refused(Module::compile(device, SCALE).map(drop));
        refused(Module::load(device, PTX).map(drop));
        refused(device.info().attribute("WARP_SIZE").map(drop));
        // SAFETY: the snippets touch only their own elements.
        unsafe {
            refused(Elementwise::<(Out<u8>,)>::new(device, "x", "x = 1").map(drop));
            refused(Reduction::<(), u8>::new(device, "", "1", "a + b", "0").map(drop));
            refused(Scan::<u8>::new(device, "a + b", "0").map(drop));
        }
        Ok(())
    }
}

const SCALE: &str = "__global__ void scale(float* y, const float* x, float a, size_t n) {
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i];
}";

type Scale = (Out<f32>, In<f32>, f32, usize);

fn scale(device: &Device) -> Result<Kernel<Scale>> {
    Ok(Module::compile(device, SCALE)?.kernel("scale")?)
}

fn a_kernel_runs_on_any_stream_and_outlives_its_module(device: &Device) -> Result<()> {
    let other = device.new_stream()?;
    for len in [0, 1, 1021, 2_100_000] {
        let host = uniform::<f32, _>(len + 3, (-1.0, 1.0), 1);
        let (x, mut y) = (other.upload(&host)?, other.zeros(len)?);
        let arguments = (&mut y, &x.slice(s![3..])?, 20.0, len);
        // SAFETY: both arrays have `len` elements.
        unsafe { scale(device)?.launch(&other, &Launch::elements(len), arguments) }?;
        assert_same_bits(&y.to_host()?, &host.slice(s![3..]).mapv(|x| 20.0 * x));
    }
    Ok(())
}

fn grids_and_blocks_have_three_axes(device: &Device) -> Result<()> {
    let code = "__global__ void sides(uint3* out, bool of_grid) {
        if (!(blockIdx.x | blockIdx.y | blockIdx.z | threadIdx.x | threadIdx.y | threadIdx.z))
            *out = of_grid ? gridDim : blockDim;
    }";
    let kernel = Module::compile(device, code)?.kernel::<(Out<[u32; 3]>, bool)>("sides")?;
    let sides = |launch, of_grid| -> Result<_> {
        let mut out = device.zeros(1)?;
        // SAFETY: one thread writes the one element.
        unsafe { kernel.launch(device, &launch, (&mut out, of_grid)) }?;
        Ok(out.to_vec()?[0])
    };
    assert_eq!(sides(Launch::new((2, 3, 4), 5), true)?, [2, 3, 4]);
    assert_eq!(sides(Launch::new(2, [5, 6, 7]), false)?, [5, 6, 7]);
    assert_eq!(sides(Launch::covering((65, 32), (32, 32)), true)?, [3, 1, 1]);
    assert_eq!(sides(Launch::new((1, 0), 1), true)?, [0; 3]);
    Ok(())
}

fn templates_are_compiled_when_asked_for(device: &Device) -> Result<()> {
    let source = Source::new(
        "__device__ int base = 100;
         template <class T, int N> __global__ void set(T* x) { *x = N < 0 ? base : N; }",
    );
    let run = |module: &Module, name| -> warpline::Result<_> {
        let (kernel, mut x) = (module.kernel::<(Out<i16>,)>(name)?, device.zeros(1)?);
        // SAFETY: one thread writes the one element.
        unsafe { kernel.launch(device, &Launch::new(1, 1), (&mut x,)) }?;
        x.max()
    };
    let module = Module::compile(device, &source)?;
    assert_eq!([run(&module, "set<short, 7>")?, run(&module, "set<short,7>")?], [7, 7]);
    assert_error(run(&module, "set<short, -1>"), ErrorKind::NotFound, &["`base`", "instantiate"]);
    assert_error(run(&module, "set<int, 7>"), ErrorKind::TypeMismatch, &["`int*`", "`Out<i16>`"]);

    let module = Module::compile(device, source.instantiate("set<short, -1>"))?;
    module.global("base")?.write(device, &[5_i32])?;
    assert_eq!(run(&module, "set<short, -1>")?, 5);
    Ok(())
}

fn flags_of_precision_reach_only_their_own_module(device: &Device) -> Result<()> {
    let source =
        Source::new("__global__ void root(float* x) { x[threadIdx.x] = sqrtf(threadIdx.x); }");
    let roots = |source: Source| -> Result<Vec<f32>> {
        let kernel = Module::compile(device, source)?.kernel::<(Out<f32>,)>("root")?;
        let mut roots = device.zeros(1024)?;
        // SAFETY: there is an element for each thread.
        unsafe { kernel.launch(device, &Launch::new(1, 1024), (&mut roots,)) }?;
        Ok(roots.to_vec()?)
    };
    roots(source.clone().flag("--prec-sqrt=false"))?;
    assert_eq!(roots(source)?, Vec::from_iter((0..1024_u16).map(|x| f32::from(x).sqrt())));
    Ok(())
}

fn globals_are_read_and_written(device: &Device) -> Result<()> {
    let code = "namespace filter { __constant__ float taps[2][2] = {{1, 2}, {3, 4}}; }
        __device__ double total;
        extern \"C\" { __device__ extern const int fixed = 9; }
        __global__ void sum() { for (auto& row : filter::taps) total += row[0] + row[1]; }";
    let module = Module::compile(device, code)?;
    let (taps, total) = (module.global::<f32>("filter::taps")?, module.global::<f64>("total")?);
    taps.write(device, &[10.0, 20.0, 30.0])?;
    taps.write(device, &[])?;
    // SAFETY: one thread touches only the module's variables.
    unsafe { module.kernel::<()>("sum")?.launch(device, &Launch::new(1, 1), ()) }?;
    assert_eq!((taps.count(), total.read(device)?), (4, vec![64.0]));

    assert_error(taps.write(device, &[0.0; 5]), ErrorKind::ShapeMismatch, &["4 values, not 5"]);
    assert_error(taps.read(&Device::cpu()), ErrorKind::Unsupported, &["filter::taps"]);
    assert_error(module.global::<f32>("total"), ErrorKind::TypeMismatch, &["`double`", "`f32`"]);
    assert_error(module.global::<f32>("sum_"), ErrorKind::NotFound, &["`sum_`"]);
    let fixed = module.global::<i32>("fixed")?;
    assert_error(fixed.write(device, &[1]), ErrorKind::TypeMismatch, &["const"]);
    drop(module);
    assert_eq!((taps.read(device)?, fixed.read(device)?), (vec![10.0, 20.0, 30.0, 4.0], vec![9]));
    Ok(())
}

fn globals_are_ordered_across_streams(device: &Device) -> Result<()> {
    let code = "__device__ volatile int level;
        __global__ void watch(int* total) { for (int k = 0; k < 100000; ++k) *total += level; }";
    let (module, other) = (Module::compile(device, code)?, device.new_stream()?);
    let (level, watch) = (module.global::<i32>("level")?, module.kernel::<(Out<i32>,)>("watch")?);
    let mut total = other.zeros(1)?;
    for value in [1, 10, 100] {
        level.write(device, &[value])?;
        // SAFETY: one thread writes the one element.
        unsafe { watch.launch(&other, &Launch::new(1, 1), (&mut total,)) }?;
    }
    level.write(device, &[1000])?;
    device.synchronize()?;
    assert_eq!((total.to_vec()?, level.read(&other)?), (vec![11_100_000], vec![1000]));
    Ok(())
}

warpline::c_struct! {
    #[derive(Debug, PartialEq)]
    struct Pixel { r: u8, g: u8, b: u8 }
    #[derive(Debug, PartialEq)]
    struct Sprite { at: [[f32; 2]; 2], tint: Pixel, layer: i8 }
}

fn structs_cross_by_value_and_in_arrays(device: &Device) -> Result<()> {
    let code = "__global__ void paint(Sprite* out, char layer, Pixel first, const Pixel* rest) {
        int i = threadIdx.x;
        out[i].at[1][0] = i, out[i].layer = layer, out[i].tint = i ? rest[i - 1] : first;
    }";
    let module = Module::compile(device, Source::new(code).declare::<Sprite>())?;
    let paint = module.kernel::<(Out<Sprite>, i8, Pixel, In<Pixel>)>("paint")?;
    let pixels = [0, 10, 20].map(|r| Pixel { r, g: r + 1, b: r + 2 });
    let (rest, mut out) = (device.upload_slice(&pixels)?.slice_move(s![1..])?, device.zeros(3)?);
    // SAFETY: there are three sprites and two further pixels.
    unsafe { paint.launch(device, &Launch::new(1, 3), (&mut out, -4, pixels[0], &rest)) }?;
    let sprite = |i: usize| Sprite { at: [[0.0; 2], [i as f32, 0.0]], tint: pixels[i], layer: -4 };
    assert_eq!(out.to_vec()?, [0, 1, 2].map(sprite));
    Ok(())
}

const PTX: &str = "// Stores its second parameter.
.version 6.0
.target sm_35
.address_size 64
.visible .global .align 4 .u32 answer = 42;
.visible .entry _Z5storePii(.param .u64 to, .param .u32 value) {
    .reg .b64 %address;
    .reg .b32 %word;
    ld.param.u64 %address, [to];
    ld.param.u32 %word, [value];
    st.u32 [%address], %word;
    ret;
}";

fn ptx_is_checked_by_size(device: &Device) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("déjà compilé.ptx");
    std::fs::write(&file, format!("\u{feff}{}", PTX.replace('\n', "\r\n")))?;
    let (module, mut out) = (Module::load_file(device, &file)?, device.zeros(1)?);
    let store = module.kernel::<(Out<i32>, i32)>("store")?;
    // SAFETY: one thread writes the one element.
    unsafe { store.launch(device, &Launch::new(1, 1), (&mut out, -8)) }?;
    assert_eq!((out.max()?, module.global::<u32>("answer")?.read(device)?), (-8, vec![42]));

    let mismatch = |outcome, words| assert_error(outcome, ErrorKind::TypeMismatch, &[words]);
    mismatch(module.kernel::<(Out<i32>, f64)>("store").map(drop), "2 is 4 bytes");
    mismatch(module.kernel::<(Out<i32>,)>("_Z5storePii").map(drop), "missing in Rust");
    mismatch(module.global::<f64>("answer").map(drop), "4 bytes");
    assert_error(module.kernel::<()>("load"), ErrorKind::NotFound, &["has store"]);
    assert_error(Module::load(device, SCALE), ErrorKind::InvalidArgument, &["neither"]);
    assert_error(
        Module::load(device, PTX.replace("st.u32", "sx")),
        ErrorKind::Driver,
        &["line 11"],
    );
    assert_error(Module::load_file(device, folder.path()), ErrorKind::Io, &["load"]);
    Ok(())
}

/// A fatbin of PTX for these architectures, each with its own `answer`, compressed as a flag says.
fn fatbin(architectures: &[u32], compression: u64) -> Vec<u8> {
    let mut images = Vec::new();
    for architecture in architectures {
        let text = PTX.replace("42", &architecture.to_string()) + "\0";
        let mut payload = match compression {
            0x2000 => lz4_flex::compress(text.as_bytes()),
            0x8000 => compress_to_vec(text.as_bytes(), CompressionLevel::Fastest),
            _ => text.clone().into(),
        };
        let [compressed, size] = [payload.len(), text.len()].map(|it| it as u64);
        payload.resize(payload.len().next_multiple_of(8), 0);
        let (padded, architecture) = (payload.len() as u64, u64::from(*architecture) << 32);
        let header =
            [64 << 32 | 0x0101_0001, padded, compressed, architecture, 0, compression, 0, size];
        images.extend([bytemuck::bytes_of(&header), &payload].concat());
    }
    [bytemuck::bytes_of(&[0x0010_0001_ba55_ed50, images.len() as u64]), &images].concat()
}

fn a_fatbin_gives_the_best_image_for_the_card(device: &Device) -> Result<()> {
    for compression in [0, 0x2000, 0x8000] {
        let code = fatbin(&[30, 35, 990], compression);
        let module = Module::load(device, &code)?;
        assert_eq!(module.global::<u32>("answer")?.read(device)?, [35]);
        assert_error(module.kernel::<()>("store"), ErrorKind::TypeMismatch, &["8 bytes"]);
        for len in (4..code.len()).step_by(29) {
            assert_error(Module::load(device, &code[..len]), ErrorKind::InvalidArgument, &["cut"]);
        }
    }
    assert_error(Module::load(device, fatbin(&[990], 0)), ErrorKind::Unsupported, &["-arch=sm_"]);
    Ok(())
}

const BOUNDED: &str = "__global__ void __launch_bounds__(96) bounded(int* out, int last) {
    __shared__ volatile int own[100];
    extern __shared__ volatile int added[];
    if (threadIdx.x == 0 && blockIdx.x == 0) own[last % 100] = added[last] = blockDim.x, *out = own[last % 100];
}";

fn launches_beyond_a_limit_are_refused(device: &Device) -> Result<()> {
    let kernel = Module::compile(device, BOUNDED)?.kernel::<(Out<i32>, i32)>("bounded")?;
    let mut out = device.zeros(1)?;
    // SAFETY: the one launch that runs has 10,000 words of shared memory.
    let mut launch = |grid: Launch| unsafe { kernel.launch(device, &grid, (&mut out, 9999)) };
    for (grid, words) in [
        (Launch::new(1, 0), "block's x is 0"),
        (Launch::new(1, (1, 1, 65)), "z is 65, outside 1 to 64"),
        (Launch::new(1, (64, 32)), "2048 threads, above the card's limit of 1024"),
        (Launch::new(1, 97), "limit of 96"),
        (Launch::new((1, 65_536), 1), "y is 65536, above the limit of 65535"),
        (Launch::new((1 << 32) + 1, 1), "limit of 2147483647"),
        (Launch::elements(usize::MAX), "limit of 2147483647"),
        (Launch::elements(1).shared_memory(1 << 32), "kernel's own 400"),
    ] {
        assert_error(launch(grid), ErrorKind::InvalidArgument, &["launch `bounded`", words]);
    }
    launch(Launch::elements(1000).shared_memory(40_000))?;
    assert_eq!(out.max()?, 96);
    Ok(())
}

fn wrong_arrays_are_refused(device: &Device) -> Result<()> {
    let (kernel, grid, other) = (scale(device)?, Launch::elements(2), device.new_stream()?);
    let (x, elsewhere, mut y) = (device.full(4, 1.0)?, other.zeros(2)?, device.zeros(2)?);
    // SAFETY: every array has two elements.
    unsafe {
        let stepped = kernel.launch(device, &grid, (&mut y, &x.slice(s![..;2])?, 1.0, 2));
        assert_error(stepped, ErrorKind::InvalidArgument, &["argument 2", "contiguous"]);
        let apart = kernel.launch(device, &grid, (&mut y, &elsewhere, 1.0, 2));
        assert_error(apart, ErrorKind::DeviceMismatch, &[&format!("argument 2 is on {other:?}")]);
        let on_cpu = kernel.launch(&Device::cpu(), &grid, (&mut y, &x, 1.0, 2));
        assert_error(on_cpu, ErrorKind::Unsupported, &["CPU"]);
    }
    assert_eq!(y.to_vec()?, [0.0; 2]);
    Ok(())
}

fn resources_and_occupancy_can_be_read(device: &Device) -> Result<()> {
    let kernel = Module::compile(device, BOUNDED)?.kernel::<(Out<i32>, i32)>("bounded")?;
    assert!((1..=32).contains(&kernel.registers()));
    assert_eq!(
        (kernel.shared_memory(), kernel.local_memory(), kernel.max_threads_per_block()),
        (400, 0, 96)
    );
    let occupancy = |bytes| kernel.occupancy(&Launch::new(1, 96).shared_memory(bytes));
    assert!(0.0 < occupancy(40_000)? && occupancy(40_000)? < occupancy(0)?);
    assert_eq!(scale(device)?.occupancy(&Launch::elements(1))?, 1.0);
    Ok(())
}

fn attributes_are_read_by_name(device: &Device) -> Result<()> {
    let info = device.info();
    assert_eq!(info.attribute("MULTIPROCESSOR_COUNT")? as usize, info.compute_units());
    assert_eq!(info.attribute("CU_DEVICE_ATTRIBUTE_WARP_SIZE")?, 32);
    assert_eq!(info.attribute("shared_memory_per_block")?, 48 << 10);
    assert!(info.attributes().contains(&("MAX_BLOCK_DIM_Z", 64)) && info.attributes().len() > 100);
    assert_error(info.attribute("WARP"), ErrorKind::NotFound, &["WARP", "attributes"]);
    Ok(())
}

/// A fault ends all GPU work of a process, so the case runs itself again in another.
fn a_fault_names_its_kernel_and_loses_the_context(device: &Device) -> Result<()> {
    if !is_child() {
        for waits in ["0", "1"] {
            let late = emulator_with("late-faults");
            let variables = [("WARPLINE_SYNC_LAUNCHES", waits), ("WARPLINE_EMULATOR", &late)];
            let errors = String::from_utf8(rerun(&variables)?.stderr)?;
            assert_eq!(errors.lines().count(), 1, "the drops were not quiet: {errors}");
        }
        return Ok(());
    }
    let module = Module::compile(device, "__global__ void doomed() { __trap(); }")?;
    let (array, _event) = (device.zeros::<u8, _>(1 << 20)?, device.record_event()?);
    let (doomed, _pinned) =
        (module.kernel::<()>("doomed")?, warpline::Pinned::<u8, _>::zeros(device, 9)?);
    // SAFETY: it touches no memory.
    let launched = unsafe { doomed.launch(device, &Launch::new(1, 1), ()) };
    let lost =
        |outcome, words| assert_error(outcome, ErrorKind::ContextLost, &["context is lost", words]);
    match std::env::var("WARPLINE_SYNC_LAUNCHES")?.as_str() {
        "1" => lost(launched, "the kernel `doomed` faulted"),
        _ => lost(launched.and_then(|()| device.synchronize()), "WARPLINE_SYNC_LAUNCHES"),
    }
    lost(array.to_vec().map(drop), "download");
    lost(array.max().map(drop), "max");
    lost(device.zeros::<u8, _>(1 << 24).map(drop), "zeros");
    lost(device.new_stream().map(drop), "new_stream");
    Ok(())
}
