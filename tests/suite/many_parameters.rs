//! Kernels and snippets with as many parameters as a signature can have.

use ndarray::{Array1, Ix1, s};
use warpline::kernel::{
    Elementwise, In, IndexedElementwise, IndexedReduction, Launch, Module, Out, Reduction,
};
use warpline::{Device, DeviceArray, ErrorKind, View};

use crate::support::*;

cases![plain_kernels_and_indexed_snippets_take_64, snippets_walk_64_arrays_of_any_layouts];

const LEN: usize = 3001;

/// Calls the macro with the numbers from 1 to 63.
macro_rules! with_63 {
    ($then:ident $($first:tt)*) => {
        $then!([$($first)*] 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28
            29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58
            59 60 61 62 63)
    };
}

/// A first type, and then the second once for each number.
macro_rules! signature {
    ([$first:ty, $rest:ty] $($number:tt)*) => { ($first, $(<[$rest; $number] as IntoIterator>::Item),*) };
}

/// A first argument, and then what the function gives for each number.
macro_rules! arguments {
    ([$first:expr, $rest:expr] $($number:tt)*) => { ($first, $($rest($number)),*) };
}

fn list(separator: &str, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((1..64).map(item)).join(separator)
}

fn plain_kernels_and_indexed_snippets_take_64(device: &Device) -> Result<()> {
    type Values = with_63!(signature Out<i64>, i32);
    let parameters = format!("long long* y, {}", list(", ", |k| format!("int x{k}")));
    // The weights tell the parameters apart.
    let sum = list(" + ", |k| format!("{k} * x{k}"));
    let (value, mut y) = (|k: i32| k * k, device.zeros::<i64, _>(2)?);
    let want = (1..64_i64).map(|k| k.pow(3)).sum::<i64>();

    let module =
        Module::compile(device, format!("__global__ void k({parameters}) {{ *y = {sum}; }}"))?;
    let wrong = module.kernel::<with_63!(signature Out<i64>, f32)>("k");
    assert_error(wrong, ErrorKind::TypeMismatch, &["parameter 2 "]);
    let add = IndexedElementwise::<Values>::new(device, &parameters, &format!("y[i] += {sum}"))?;
    let term = format!("y[i] + {sum}");
    let total = IndexedReduction::<Values, i64>::new(device, &parameters, &term, "a + b", "0")?;
    // SAFETY: each thread touches one element of `y`.
    unsafe {
        let kernel = module.kernel::<Values>("k")?;
        kernel.launch(device, &Launch::new(1, 1), with_63!(arguments &mut y, value))?;
        add.run(with_63!(arguments &mut y, value))?;
        assert_eq!(total.run(with_63!(arguments &mut y, value))?, 5 * want);
    }
    assert_eq!(y.to_vec()?, [2 * want, want]);
    Ok(())
}

/// Aligned, off by one, stepped or repeated.
fn part(array: &DeviceArray<i16, Ix1>, kind: usize) -> warpline::Result<View<'_, i16, Ix1>> {
    array.slice([s![..LEN], s![1..=LEN], s![..;2], s![..1]][kind])
}

fn snippets_walk_64_arrays_of_any_layouts(device: &Device) -> Result<()> {
    type Arrays = with_63!(signature Out<i32>, In<i16>);
    let names = format!("y, {}", list(", ", |k| format!("x{k}")));
    let sum = list(" + ", |k| format!("{k} * x{k}")) + " + int(i)";
    // SAFETY: the snippets touch only their own elements.
    let (map, total) = unsafe {
        let total =
            Reduction::<Arrays, i64>::new(device, &names, &format!("y + {sum}"), "a + b", "0")?;
        (Elementwise::<Arrays>::new(device, &names, &format!("y = {sum}"))?, total)
    };
    let upload = |seed| device.upload(&random_bits::<i16, _>(2 * LEN, seed));
    let arrays = (0..64).map(upload).collect::<Result<Vec<_>, _>>()?;
    let layouts: [fn(usize) -> usize; 4] =
        [|_| 0, |k| k % 4, |k| usize::from(k == 32), |k| 2 * usize::from(k == 63)];
    for kind_of in layouts {
        let views = (0..64).map(|k| part(&arrays[k], kind_of(k))).collect::<Result<Vec<_>, _>>()?;
        let mut want = Array1::from_iter(0..LEN as i32);
        for (k, view) in views.iter().enumerate() {
            want += &view.to_host()?.mapv(|x| k as i32 * i32::from(x));
        }
        let (view, mut y) = (|k: usize| &views[k], device.zeros(LEN)?);
        map.run(with_63!(arguments &mut y, view))?;
        assert_eq!(y.to_host()?, want);
        assert_eq!(total.run(with_63!(arguments &mut y, view))?, 2 * want.mapv(i64::from).sum());
    }
    Ok(())
}
