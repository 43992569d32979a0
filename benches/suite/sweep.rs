use anyhow::Result;
use ndarray::{Axis, Ix2, s};
use warpline::*;
type V<'a, T> = View<'a, T, Ix2>;
fn time(d: &Device, f: &dyn Fn() -> warpline::Result<()>) -> f64 {
    if f().is_err() {
        return f64::NAN;
    }
    (0..2)
        .map(|_| {
            d.synchronize().unwrap();
            let t = std::time::Instant::now();
            f().unwrap();
            d.synchronize().unwrap();
            t.elapsed().as_secs_f64() * 1e3
        })
        .fold(1e9, f64::min)
}
pub fn run() -> Result<()> {
    let d = &Device::best();
    let side: usize = std::env::var("SIDE").map_or(8192, |it| it.parse().unwrap());
    let n = side * side;
    let f = Random::new(1).uniform::<f32, _>(d, 2 * n)?;
    let b = (&f * 255.0)?.cast::<u8>()?;
    fn views<'a, T: Element>(
        a: &'a DeviceArray<T, ndarray::Ix1>,
        side: usize,
    ) -> Result<Vec<V<'a, T>>> {
        let n = side * side;
        let p = |r: usize, c: usize| a.slice(s![..r * c])?.into_shape((r, c));
        Ok(vec![
            p(side, side)?,
            p(side, side)?.reversed_axes(),
            p(side, 2 * side)?.slice_move(s![.., ..;2])?,
            p(n / 3, 3)?,
            p(3, n / 3)?.reversed_axes(),
            p(n / 3, 3)?.reversed_axes(),
            p(1, n)?,
            p(n, 1)?,
        ])
    }
    let (fs, bs) = (views(&f, side)?, views(&b, side)?);
    println!("op plain_ms | transposed stepped narrow narrowF flat3F flat tall");
    let k = ndarray::Array2::<f32>::ones((5, 5));
    macro_rules! ops { ($($name:literal |$a:tt, $u:tt| $e:expr;)*) => {$(
        let t: Vec<f64> = fs.iter().zip(&bs).map(|($a, $u)| time(d, &|| $e.map(drop))).collect();
        println!("{:10} {:7.3} |{}", $name, t[0], String::from_iter(t[1..].iter().map(|x| format!(" {:6.1}{}", x / t[0], if x / t[0] > 4.0 { "!" } else { " " }))));
    )*}}
    ops! {
        "clone" |a, _| a.try_clone();
        "clone u8" |_, u| u.try_clone();
        "add" |a, _| a + a;
        "add u8" |_, u| u + u;
        "cast" |_, u| u.cast::<f32>();
        "greater" |a, _| a.greater(0.5);
        "stencil" |a, _| (a.lazy().shift(Axis(0), 1, Border::Wrap) + a.lazy().shift(Axis(1), 1, Border::Wrap)).eval();
        "sum" |a, _| a.sum();
        "minmax u8" |_, u| u.min_max();
        "argmax" |a, _| a.argmax();
        "sum0" |a, _| a.sum_axis(Axis(0));
        "sum1" |a, _| a.sum_axis(Axis(1));
        "argmax0" |a, _| a.argmax_axis(Axis(0));
        "argmax1" |a, _| a.argmax_axis(Axis(1));
        "cumsum" |a, _| a.cumsum();
        "cumsum0" |a, _| a.cumsum_axis(Axis(0));
        "cumsum1" |a, _| a.cumsum_axis(Axis(1));
        "select" |a, u| a.masked_select(u);
        "concat1" |a, _| concatenate(Axis(1), &[a.view(), a.view()]);
        "gradient" |_, u| Gradient::new().run(u);
        "grad same" |_, u| Gradient::new().same_size(Border::Wrap).run(u);
        "ranges" |_, u| Gradient::new().ranges(u);
        "median3" |_, u| Median::new(3).run(u);
        "median9" |_, u| Median::new(9).run(u);
        "convolve" |a, _| Convolve::new(&k).run(a);
        "rotate" |a, _| Rotate::new(30.0).run(a);
        "boxcount" |_, u| BoxCount::new().run(u);
        "to_host" |_, u| u.to_host();
    }
    Ok(())
}
