//! Snippets in PyCUDA's form.

use ndarray::{Array1, s};
use warpline::kernel::{
    Elementwise, In, IndexedElementwise, IndexedReduction, Null, Out, ReadOnly, Reduction, host_in,
    host_out,
};
use warpline::num_complex::Complex;
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![
    neighbours_are_read_and_any_index_is_written,
    a_reduction_reads_neighbours_and_keeps_the_order,
    complex_snippets_paste_in,
    each_form_points_out_what_is_wrong,
];

const LENGTHS: [usize; 6] = [0, 1, 2, 255, 1021, 70_001];

fn neighbours_are_read_and_any_index_is_written(device: &Device) -> Result<()> {
    let kernel = IndexedElementwise::<(i32, ReadOnly<i32>, Out<i32>, In<i32>)>::new(
        device,
        "int a, int *x, int *z, const int *bias",
        "if (i % 7 == 3) continue;
         z[n - 1 - i] = a * x[i] - x[max(i - 1, 0)] + (bias ? *bias : 0)",
    )?;
    for len in LENGTHS {
        let x = uniform::<i32, _>(len, (-999.0, 999.0), 1);
        let (on_card, mut z) = (device.upload(&x)?, device.full(len, 5)?);
        // SAFETY: `x` and `z` have `n` elements, and each `i` writes its own.
        unsafe { kernel.run((3, &on_card, &mut z, Null)) }?;
        let at = |i: usize| if i % 7 == 3 { 5 } else { 3 * x[i] - x[i.saturating_sub(1)] };
        assert_eq!(z.to_host()?, Array1::from_iter((0..len).rev().map(at)));
    }
    let (x, mut z) = ([1, 2, 4, 8, 16], [9; 5]);
    // SAFETY: as above, for an `n` of 3.
    unsafe { kernel.run_over(device, 1..3, (1, host_in(&x), host_out(&mut z), host_in(&[100]))) }?;
    assert_eq!(z, [102, 101, 0, 0, 0]);
    Ok(())
}

fn a_reduction_reads_neighbours_and_keeps_the_order(device: &Device) -> Result<()> {
    // The count of rises, and the last value.
    let kernel = IndexedReduction::<(ReadOnly<u8>,), [i32; 2]>::new(
        device,
        "unsigned char *x",
        "{i > 0 && x[i] > x[i - 1], x[i]}",
        "{a.x + b.x, b.y < 0 ? a.y : b.y}",
        "{0, -1}",
    )?;
    let naive = |x: &[u8]| {
        [
            x.windows(2).filter(|it| it[1] > it[0]).count() as i32,
            x.last().map_or(-1, |&it| it.into()),
        ]
    };
    for len in LENGTHS {
        let x = random_bits::<u8, _>(len, 1).to_vec();
        // SAFETY: it only reads, below `n`.
        assert_eq!(unsafe { kernel.run((&device.upload_slice(&x)?,)) }?, naive(&x));
    }
    let x = random_bits::<u8, _>(100, 2).to_vec();
    // SAFETY: as above.
    assert_eq!(unsafe { kernel.run_over(device, 31..90, (host_in(&x),)) }?, naive(&x[30..90]));
    Ok(())
}

fn complex_snippets_paste_in(device: &Device) -> Result<()> {
    type Z = Complex<f32>;
    let power = IndexedReduction::<(ReadOnly<Z>,), Z>::new(
        device,
        "pycuda::complex<float> *x",
        "conj(x[i]) * x[i] * pycuda::complex<float>(0, 1)",
        "a+b",
        "0",
    )?;
    let x = device.upload_slice(&[Z::new(3.0, 4.0), Z::new(0.0, -2.0)])?;
    // SAFETY: it only reads, below `n`.
    assert_eq!(unsafe { power.run((&x,)) }?, Z::new(0.0, 29.0));

    // SAFETY: the snippet touches only its own elements.
    let own =
        unsafe { Elementwise::<(Out<Z>, In<Z>)>::new(device, "y, x", "y = exp(x) * x.real()") }?;
    let mut y = [Z::ZERO; 2];
    own.run((host_out(&mut y), &x))?;
    assert!((y[0] / Z::new(3.0, 4.0).exp() - 3.0).norm() < 1e-5 && y[1] == Z::ZERO, "{y:?}");
    Ok(())
}

fn each_form_points_out_what_is_wrong(device: &Device) -> Result<()> {
    use ErrorKind::*;
    let indexed =
        |parameters, body| IndexedElementwise::<(Out<f32>,)>::new(device, parameters, body);
    assert_error(indexed("double *z", "z[i] = 1"), TypeMismatch, &["parameter 1 is `double*`"]);
    assert_error(indexed("float *z", "\nz[i] = y"), Compile, &["body(2)"]);
    let (kernel, mut z) = (indexed("float *z", "z[i] = 1")?, device.zeros(4)?);
    // SAFETY: nothing runs.
    unsafe {
        assert_error(kernel.run((&mut z.slice_mut(s![..;2])?,)), InvalidArgument, &["contiguous"]);
        assert_error(kernel.run((Null,)), InvalidArgument, &["run_over"]);
        assert_error(
            kernel.run_over(device, 0..usize::MAX, (&mut z,)),
            InvalidArgument,
            &["overflows"],
        );

        let own = |names, body| Elementwise::<(Out<f32>,)>::new(device, names, body);
        assert_error(own("z", "z[i] = 1"), Compile, &["`z` is the element", "IndexedElementwise"]);
        assert_error(own("float *z", "z[i] = 1"), InvalidArgument, &["IndexedElementwise"]);
        let sum = Reduction::<(In<f32>,), f32>::new(device, "x", "x [i]", "a + b", "0");
        assert_error(sum, Compile, &["IndexedReduction"]);
    }
    assert_eq!(z.max()?, 0.0);
    Ok(())
}
