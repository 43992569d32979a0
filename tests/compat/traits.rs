//! The traits that callers rely on. A new private field can take one away with no other sign.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use warpline::kernel::{
    Elementwise, Global, In, Kernel, Launch, Module, Out, Reduction, Scan, Source,
};
use warpline::ndarray::{Ix1, Ix2, IxDyn};
use warpline::num_complex::Complex;
use warpline::wfc::{Outcome, Report, Solution, Solutions, Solver, TileSet, Wfc};
use warpline::{
    Banding, Border, BoxCount, BoxCounts, Convolve, ConvolveMode, Device, DeviceArray, DeviceInfo,
    DeviceKind, Engine, Error, ErrorKind, Event, Fft, Gradient, GradientRanges, Gradients,
    Interpolation, Mandelbrot, Matmul, Median, MemoryStats, Pinned, Pipeline, Preference, Random,
    Rotate, SparseMatrix, Twist, TwistAxis, View, ViewMut,
};

/// Fails to compile unless each type meets the bounds, and is `Send`, `Sync` and `Debug`.
macro_rules! assert_traits {
    ([$($bounds:tt)*] for $($type:ty),+ $(,)?) => {
        const _: () = {
            const fn check<T: Send + Sync + Debug + $($bounds)*>() {}
            $(check::<$type>();)+
        };
    };
}

assert_traits!([Clone + Eq + Display + 'static] for Device);
assert_traits!([Clone + std::error::Error + 'static] for Error);

assert_traits!(['static] for
    DeviceArray<u8, Ix2>, DeviceArray<Complex<f64>, IxDyn>, Pinned<f32, Ix1>, SparseMatrix<f32>,
    Gradients<i16>, GradientRanges<i16>, Solution<Ix2>, Solutions<Ix2>, Solver<Ix2>,
    Event, Pipeline,
);
assert_traits!([Sized] for View<'_, f32, Ix2>, ViewMut<'_, f32, Ix2>);

assert_traits!([Clone + 'static] for
    BoxCount, Convolve, Fft, Gradient, Mandelbrot, Matmul, Median, Random, Rotate, Twist,
    Wfc<Ix2>, TileSet, Banding, Border,
    BoxCounts, DeviceInfo, MemoryStats, Report,
);
assert_traits!([Copy + Eq + Hash + 'static] for
    ConvolveMode, DeviceKind, Engine, ErrorKind, Interpolation, Outcome, Preference, TwistAxis,
);

assert_traits!([Clone + 'static] for Launch, Source);
assert_traits!(['static] for
    Module, Global<f32>, Kernel<(Out<f32>, In<f32>, u32)>,
    Elementwise<(Out<f32>, In<f32>)>, Reduction<(In<f32>,), f32>, Scan<i32>,
);
