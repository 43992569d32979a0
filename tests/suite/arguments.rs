//! What PyCUDA's and CuPy's kernels need: their kinds of argument, and their headers.

use ndarray::{Array2, ShapeBuilder, array, s};
use warpline::kernel::{
    Elementwise, In, Launch, Module, Null, Opaque, Out, ReadOnly, Reduction, Source, Whole,
    host_in, host_in_out, host_out,
};
use warpline::num_complex::{Complex, Complex64};
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![
    one_array_is_read_twice_through_plain_pointers,
    host_arrays_of_any_layout_are_copied_around_a_launch,
    snippets_take_host_arrays,
    pointers_can_be_null,
    halves_and_generator_states_are_opaque,
    complex_functions_agree_with_num_complex,
    a_kernel_is_found_among_overloads_and_found_again,
    a_child_launch_is_said_to_need_linking,
];

const ADD: &str = "__global__ void add(float* z, float* x, float* y) {
    int i = threadIdx.x;
    if (z) z[i] += (x ? x[i] : 100) + (y ? y[i] : 1000);
}";

type Add = (Out<f32>, ReadOnly<f32>, ReadOnly<f32>);

fn one_array_is_read_twice_through_plain_pointers(device: &Device) -> Result<()> {
    let module = Module::compile(device, ADD)?;
    let strict = module.kernel::<(Out<f32>, In<f32>, In<f32>)>("add");
    assert_error(strict, ErrorKind::TypeMismatch, &["parameter 2", "ReadOnly"]);
    let (x, mut z) = (device.upload_slice(&[1.0, 2.0])?, device.zeros(2)?);
    // SAFETY: each thread has one element, and only `z` is written.
    unsafe { module.kernel::<Add>("add")?.launch(device, &Launch::new(1, 2), (&mut z, &x, &x)) }?;
    assert_eq!(z.to_vec()?, [2.0, 4.0]);
    Ok(())
}

fn host_arrays_of_any_layout_are_copied_around_a_launch(device: &Device) -> Result<()> {
    let (add, grid) = (Module::compile(device, ADD)?.kernel::<Add>("add")?, Launch::new(1, 6));
    let fortran = Array2::from_shape_fn((2, 3).f(), |(row, column)| (3 * row + column) as f32);
    let (tens, mut wide) = (vec![10.0; 6], Array2::from_elem((2, 6), 0.5));
    // SAFETY: every array has six elements, or the launch has no threads, and only `z` is written.
    unsafe {
        let stepped = host_in_out(wide.slice_mut(s![.., ..;2]));
        add.launch(device, &grid, (stepped, host_in(&fortran), host_in(&tens)))?;
        let (on_card, mut z) = (device.full(6, 1.0)?, [7.0; 6]);
        add.launch(device, &grid, (host_out(&mut z), host_in(&fortran), &on_card))?;
        assert_eq!(z, [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);

        let apart = device.new_stream()?.zeros(6)?;
        let refused = add.launch(device, &grid, (host_out(&mut z), host_in(&tens), &apart));
        assert_error(refused, ErrorKind::DeviceMismatch, &["argument 3"]);
        assert_eq!(z[5], 6.0);
        add.launch(device, &Launch::new(0, 1), (host_out(&mut z[..0]), host_in(&tens[..0]), Null))?;
    }
    assert_eq!(wide, array![[10.5, 0.5, 11.5, 0.5, 12.5, 0.5], [13.5, 0.5, 14.5, 0.5, 15.5, 0.5]]);
    Ok(())
}

fn snippets_take_host_arrays(device: &Device) -> Result<()> {
    // SAFETY: the indices below are within the table.
    let (take, sum) = unsafe {
        (
            Elementwise::<(Out<i32>, Whole<i32>, In<u8>)>::new(device, "y, t, k", "y = t[k]")?,
            Reduction::<(In<i32>,), i32>::new(device, "x", "x", "a + b", "0")?,
        )
    };
    let (mut y, mut total) = (vec![0; 2], device.zeros(1)?);
    take.run((host_out(&mut y), host_in(&[5, 6, 7]), &device.upload_slice(&[2, 0])?))?;
    sum.run_into((host_in(&y),), &mut total)?;
    assert_eq!((&y[..], sum.run((host_in(&y),))?, total.max()?), (&[7, 5][..], 12, 12));
    let null = take.run((&mut total, host_in(&y), Null));
    assert_error(null, ErrorKind::InvalidArgument, &["`k` is null"]);
    Ok(())
}

fn pointers_can_be_null(device: &Device) -> Result<()> {
    let (add, grid) = (Module::compile(device, ADD)?.kernel::<Add>("add")?, Launch::new(1, 1));
    let (x, mut z) = (device.full(1, 1.0)?, device.zeros(1)?);
    // SAFETY: the kernel tests each pointer, and only `z` is written.
    unsafe {
        add.launch(device, &grid, (Null, &x, &x))?;
        for optional in [Some(&x), None] {
            add.launch(device, &grid, (Some(&mut z), optional, Null))?;
        }
    }
    assert_eq!(z.to_vec()?, [1001.0 + 1100.0]);
    Ok(())
}

/// It needs the toolkit's headers.
fn halves_and_generator_states_are_opaque(device: &Device) -> Result<()> {
    let code = "#include <cuda_fp16.h>
        #include <curand_kernel.h>
        __global__ void seed(curandState* states) { curand_init(threadIdx.x / 2, 0, 0, states + threadIdx.x); }
        __global__ void draw(uint* out, curandState* states, const half* x, half y) {
            int i = threadIdx.x;
            out[2 * i] = curand(states + i);
            out[2 * i + 1] = __half_as_ushort(x[i]) + __half_as_ushort(y);
        }";
    type States = Out<Opaque<[u64; 6]>>;
    let (module, grid) = (Module::compile(device, code)?, Launch::new(1, 3));
    let draw = module.kernel::<(Out<u32>, States, In<Opaque<u16>>, Opaque<u16>)>("draw")?;
    let (mut states, halves) = (device.zeros(3)?, device.upload_slice(&[1, 2, 3].map(Opaque))?);
    let [mut first, mut second] = [[0; 6]; 2];
    // SAFETY: each thread has one state, one half and two results.
    unsafe {
        module.kernel::<(States,)>("seed")?.launch(device, &grid, (&mut states,))?;
        for out in [&mut first, &mut second] {
            draw.launch(device, &grid, (host_out(out), &mut states, &halves, Opaque(10)))?;
        }
    }
    assert_eq!([first[1], first[3], first[5]], [11, 12, 13]);
    assert!(first[0] == first[2] && first[0] != first[4] && first[0] != second[0], "{first:?}");
    Ok(())
}

fn complex_functions_agree_with_num_complex(device: &Device) -> Result<()> {
    type Formula = (&'static str, fn(Complex64) -> Complex64);
    const W: Complex64 = Complex::new(0.5, -2.0);
    let formulas: [Formula; 24] = [
        ("2 * z + z * 0.5f - 1 / z + (1 - z) / 4", |z| 2.5 * z - 1.0 / z + (1.0 - z) / 4.0),
        ("z * w / (w - z) + -z", |z| z * W / (W - z) - z),
        ("((copy *= w) += 1) /= 2.0", |z| (z * W + 1.0) / 2.0),
        ("C(z == z && z != w && z != 0, z._M_im)", |z| Complex::new(1.0, z.im)),
        ("C(norm(z), arg(z)) + abs(z) * conj(z)", |z| {
            Complex::new(z.norm_sqr(), z.arg()) + z.norm() * z.conj()
        }),
        ("C(z.imag(), real(z)) + zero", |z| Complex::new(z.im, z.re)),
        ("pycuda::polar(2.0, imag(z))", |z| Complex::from_polar(2.0, z.im)),
        ("pow(z, 3) + pow(z, w) + pow(2, z)", |z| z.powi(3) + z.powc(W) + z.expf(2.0)),
        ("pycuda::exp(z)", Complex::exp),
        ("thrust::sqrt(z)", Complex::sqrt),
        ("log(z)", Complex::ln),
        ("log10(z)", Complex::log10),
        ("sin(z)", Complex::sin),
        ("cos(z)", Complex::cos),
        ("tan(z)", Complex::tan),
        ("sinh(z)", Complex::sinh),
        ("cosh(z)", Complex::cosh),
        ("tanh(z)", Complex::tanh),
        ("asin(z)", Complex::asin),
        ("acos(z)", Complex::acos),
        ("atan(z)", Complex::atan),
        ("asinh(z)", Complex::asinh),
        ("acosh(z)", Complex::acosh),
        ("atanh(z)", Complex::atanh),
    ];
    let code = "#include <pycuda-complex.hpp>
        typedef pycuda::complex<double> C;
        __global__ void each(C* out, const C* in, pycuda::complex<float> w) {
            C z = in[threadIdx.x], copy = z, zero, all[] = {FORMULAS};
            out += threadIdx.x * sizeof(all) / sizeof(C);
            for (C value : all) *out++ = value;
        }";
    let source = Source::new(code).define("FORMULAS", formulas.map(|it| it.0).join(", "));
    type Each = (Out<Complex64>, In<Complex64>, Complex<f32>);
    let each = Module::compile(device, source)?.kernel::<Each>("each")?;
    let inputs =
        [(0.3, 0.7), (-1.5, 0.2), (-0.4, -2.0), (2.5, -0.1)].map(|(a, b)| Complex::new(a, b));
    let mut got = Array2::zeros((inputs.len(), formulas.len()));
    let arguments = (host_out(&mut got), host_in(&inputs), Complex::new(0.5, -2.0));
    // SAFETY: each thread has one input and one row.
    unsafe { each.launch(device, &Launch::new(1, inputs.len()), arguments) }?;
    for ((row, column), got) in got.indexed_iter() {
        let ((text, formula), z) = (formulas[column], inputs[row]);
        assert!((got - formula(z)).norm() <= 1e-11 * got.norm(), "{text} of {z} is {got}");
    }
    Ok(())
}

fn a_kernel_is_found_among_overloads_and_found_again(device: &Device) -> Result<()> {
    let code = "__device__ int twice(int x) { return 2 * x; }
        extern \"C\" __global__ void twice(int* x) { *x = twice(*x); }";
    let (module, mut x) = (Module::compile(device, code)?, [3]);
    for _ in 0..2 {
        let twice = module.kernel::<(Out<i32>,)>("twice")?;
        // SAFETY: one thread has the one element.
        unsafe { twice.launch(device, &Launch::new(1, 1), (host_in_out(&mut x),)) }?;
        assert_error(module.kernel::<(Out<f32>,)>("twice"), ErrorKind::TypeMismatch, &["`int*`"]);
    }
    assert_eq!(x, [12]);
    Ok(())
}

fn a_child_launch_is_said_to_need_linking(device: &Device) -> Result<()> {
    let code = "__global__ void child() {} __global__ void parent() { child<<<1, 1>>>(); }";
    let module = Module::compile(device, Source::new(code).flag("-rdc=true"));
    let parent = module.and_then(|module| module.kernel::<()>("parent"));
    assert_error(parent, ErrorKind::Unsupported, &["linking, which is not supported"]);
    Ok(())
}
