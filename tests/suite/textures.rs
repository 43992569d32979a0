use ndarray::{Array, Array1, Axis, Dimension, Ix1, Ix2, IxDyn, array, s};
use warpline::kernel::{
    AddressMode, CType, Elementwise, In, Launch, Module, Out, Texture, TextureOptions,
};
use warpline::num_complex::Complex;
use warpline::{Device, ErrorKind};

use crate::support::*;

cases![
    sampling_agrees_with_a_loop,
    every_texel_type_reads_back,
    long_arrays_are_fetched_and_updated,
    snippets_read_textures,
    bad_textures_are_refused,
];

const SAMPLE: &str = "template <class T, int AXES>
__global__ void sample(T* out, cudaTextureObject_t t, const float3* at, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float3 p = at[i];
    if constexpr (AXES == 0) out[i] = tex1Dfetch<T>(t, int(p.x));
    if constexpr (AXES == 1) out[i] = tex1D<T>(t, p.x);
    if constexpr (AXES == 2) out[i] = tex2D<T>(t, p.x, p.y);
    if constexpr (AXES == 3) out[i] = tex3D<T>(t, p.x, p.y, p.z);
}";

/// Reads at each x, y and z. `instance` has the template's arguments.
fn sample<R: CType, T: CType, D: Dimension + 'static>(
    (device, module): (&Device, &Module),
    instance: &str,
    texture: &Texture<T, D>,
    points: &[[f32; 3]],
) -> Result<Vec<R>> {
    let name = format!("sample<{instance}>");
    let kernel = module.kernel::<(Out<R>, Texture<T, D>, In<[f32; 3]>, i32)>(&name)?;
    let (count, mut out) = (points.len(), device.zeros(points.len())?);
    let arguments = (&mut out, texture, &device.upload_slice(points)?, count as i32);
    // SAFETY: both arrays have `count` elements.
    unsafe { kernel.launch(device, &Launch::elements(count), arguments) }?;
    Ok(out.to_vec()?)
}

/// `at` counts elements along each of the array's axes.
fn naive_sample(
    values: &Array<f32, IxDyn>,
    at: &[f32],
    modes: &[AddressMode],
    filters: bool,
) -> f32 {
    let mut total = 0.0;
    for corner in 0..if filters { 1 << at.len() } else { 1 } {
        let (mut index, mut weight) = (Vec::new(), 1.0);
        for (axis, &length) in values.shape().iter().enumerate() {
            let (x, length) = (if filters { at[axis] - 0.5 } else { at[axis] }, length as isize);
            let k = x.floor() as isize + (corner >> axis & 1);
            weight *= if filters { 1.0 - (x - k as f32).abs() } else { 1.0 };
            let (turns, within) = (k.div_euclid(length), k.rem_euclid(length));
            index.push(match modes[axis] {
                AddressMode::Clamp => k.clamp(0, length - 1),
                AddressMode::Mirror if turns % 2 != 0 => length - 1 - within,
                AddressMode::Border if turns != 0 => length,
                _ => within,
            } as usize);
        }
        total += weight * values.get(&index[..]).unwrap_or(&0.0);
    }
    total
}

fn sampling_agrees_with_a_loop(device: &Device) -> Result<()> {
    use AddressMode::*;
    let (module, mut random) = (Module::compile(device, SAMPLE)?, fastrand::Rng::with_seed(1));
    for shape in [&[37][..], &[5, 13], &[3, 7, 11], &[1, 1]] {
        let (axes, values) = (shape.len(), uniform::<f32, _>(shape, (0.0, 1.0), 1));
        // The source is not row-major.
        let array = device.upload(&values.t())?.reversed_axes();
        for case in 0..12 {
            let (filters, is_normalised) = (case % 2 == 1, case >= 4);
            let choices = &[Clamp, Border, Wrap, Mirror][..if is_normalised { 4 } else { 2 }];
            let modes =
                Vec::from_iter((0..axes).map(|it| choices[(case / 2 + it) % choices.len()]));
            let options = TextureOptions::new().address_mode(modes[0]);
            let options =
                (1..axes).fold(options, |all, it| all.address_mode_along(Axis(it), modes[it]));
            let options = options.linear_filter(filters).normalised_coordinates(is_normalised);
            // Odd eighths are far from the edges of texels, where rounding would decide.
            let mut along = |&length: &usize| {
                random.i32(-8 * length as i32..12 * length as i32) as f32 / 4.0 + 0.125
            };
            let places =
                Vec::from_iter((0..200).map(|_| Vec::from_iter(shape.iter().map(&mut along))));
            let point = |at: &Vec<f32>| {
                let scaled =
                    |axis: usize| at[axis] / if is_normalised { shape[axis] as f32 } else { 1.0 };
                [1, 2, 3].map(|back| axes.checked_sub(back).map_or(0.0, scaled))
            };
            let (points, instance) =
                (Vec::from_iter(places.iter().map(point)), format!("float, {axes}"));
            let got: Vec<f32> =
                sample((device, &module), &instance, &options.build(&array)?, &points)?;
            for (at, got) in places.iter().zip(got) {
                let want = naive_sample(&values, at, &modes, filters);
                let tolerance = if filters { 0.02 } else { 0.0 };
                assert!(
                    (got - want).abs() <= tolerance,
                    "{options:?} at {at:?}: {got}, not {want}"
                );
            }
        }
    }
    Ok(())
}

fn every_texel_type_reads_back(device: &Device) -> Result<()> {
    fn reads_back<T: CType + std::fmt::Debug>(
        on: (&Device, &Module),
        name: &str,
        values: Array<T, Ix2>,
    ) -> Result<()> {
        let texture = TextureOptions::new().build(&on.0.upload(&values)?)?;
        let centres =
            values.indexed_iter().map(|((y, x), _)| [x as f32 + 0.5, y as f32 + 0.5, 0.0]);
        let got: Vec<T> = sample(on, &format!("{name}, 2"), &texture, &Vec::from_iter(centres))?;
        assert_same_bits(&Array::from_shape_vec(values.dim(), got)?, &values);
        Ok(())
    }
    let (on, shape) = ((device, &Module::compile(device, SAMPLE)?), (3, 5));
    reads_back::<[u8; 4]>(on, "uchar4", random_bits(shape, 1))?;
    reads_back::<i8>(on, "signed char", random_bits(shape, 2))?;
    reads_back::<u16>(on, "unsigned short", random_bits(shape, 3))?;
    reads_back::<[i16; 2]>(on, "short2", random_bits(shape, 4))?;
    reads_back::<u32>(on, "unsigned", random_bits(shape, 5))?;
    reads_back::<[i32; 4]>(on, "int4", random_bits(shape, 6))?;
    reads_back(on, "float2", uniform(shape, (1.0, 9.0), 7).mapv(|it: f32| Complex::new(it, -it)))?;

    let options = TextureOptions::new().normalised_values(true).linear_filter(true);
    let ramp = options.build(&device.upload_slice(&[0_u8, 255, 51])?)?;
    let got: Vec<f32> =
        sample(on, "float, 1", &ramp, &[0.5, 1.0, 1.5, 2.5].map(|x| [x, 0.0, 0.0]))?;
    assert!(
        got.iter().zip([0.0, 0.5, 1.0, 0.2]).all(|(got, want)| (got - want).abs() < 0.01),
        "{got:?}"
    );
    Ok(())
}

fn long_arrays_are_fetched_and_updated(device: &Device) -> Result<()> {
    let (on, values) = ((device, &Module::compile(device, SAMPLE)?), Array1::from_iter(0..300_000));
    let array = device.upload(&values)?;
    assert_error(
        TextureOptions::new().build(&array),
        ErrorKind::InvalidArgument,
        &["TEXTURE1D_WIDTH"],
    );
    let mut texture = TextureOptions::new().build_for_fetch(&array)?;
    drop(array);
    let points = [0.0, 7.0, 299_999.0].map(|x| [x, 0.0, 0.0]);
    assert_eq!(sample::<i32, i32, _>(on, "int, 0", &texture, &points)?, [0, 7, 299_999]);
    texture.copy_from(&device.upload(&values)?.slice(s![..;-1])?)?;
    assert_eq!(sample::<i32, _, _>(on, "int, 0", &texture, &points)?, [299_999, 299_992, 0]);
    assert_error(texture.copy_from(&device.zeros(3)?), ErrorKind::ShapeMismatch, &["[300000]"]);
    Ok(())
}

fn snippets_read_textures(device: &Device) -> Result<()> {
    type Lookup = (Out<f32>, Texture<f32, Ix1>);
    // SAFETY: the snippet touches only its own element, and a texture has no out of bounds.
    let lookup =
        unsafe { Elementwise::<Lookup>::new(device, "y, t", "y = tex1D<float>(t, i + 1)") }?;
    let (table, mut y) = (device.upload_slice(&[0.0, 2.0, 6.0])?, device.zeros(3)?);
    // The texture is dropped before anything has waited for the kernel.
    lookup.run((&mut y, &TextureOptions::new().linear_filter(true).build(&table)?))?;
    assert_eq!(y.to_vec()?, [1.0, 4.0, 6.0]);
    let elsewhere = TextureOptions::new().build(&table.to_device(&device.new_stream()?)?)?;
    assert_error(lookup.run((&mut y, &elsewhere)), ErrorKind::DeviceMismatch, &["`t` is on"]);
    Ok(())
}

fn bad_textures_are_refused(device: &Device) -> Result<()> {
    use ErrorKind::*;
    let (plain, floats) = (TextureOptions::new, device.upload(&array![1.0_f32, 2.0])?);
    assert_error(plain().build(&device.zeros::<f64, _>(2)?), Unsupported, &["`f64`"]);
    assert_error(plain().build(&device.zeros::<[u8; 3], _>(2)?), Unsupported, &["`[u8; 3]`"]);
    assert_error(plain().build(&Device::cpu().zeros::<u8, _>(2)?), Unsupported, &["CPU"]);
    assert_error(plain().build(&device.zeros::<u8, _>((2, 0))?), Empty, &["[2, 0]"]);
    assert_error(plain().build(&device.zeros::<u8, _>([1; 4])?), ShapeMismatch, &["4 axes"]);
    let refused = |outcome, words| assert_error(outcome, InvalidArgument, &[words]);
    refused(plain().address_mode(AddressMode::Wrap).build(&floats), "normalised_coordinates");
    refused(plain().address_mode_along(Axis(1), AddressMode::Border).build(&floats), "no axis 1");
    refused(plain().normalised_values(true).build(&floats), "not `f32`");
    refused(plain().linear_filter(true).build_for_fetch(&floats), "tex1Dfetch");
    let bytes = device.zeros::<u8, _>(2)?;
    assert_error(
        plain().linear_filter(true).build(&bytes),
        InvalidArgument,
        &["normalised_values"],
    );

    let module = Module::compile(device, SAMPLE)?;
    let elsewhere = plain().build(&floats.to_device(&device.new_stream()?)?)?;
    let launched = sample::<f32, _, _>((device, &module), "float, 1", &elsewhere, &[[0.0; 3]]);
    assert!(launched.unwrap_err().to_string().contains("argument 2 is on"));
    Ok(())
}
