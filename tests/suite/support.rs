//! What the cases share: random data, odd layouts, comparisons and the property runner.

use std::fmt::Debug;

pub use anyhow::Result;
use bytemuck::Pod;
use ndarray::{Array, Array2, ArrayRef, Dimension, IntoDimension, Ix2, s};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use warpline::{Device, DeviceArray, Element, ErrorKind, Real};

pub type Case = (&'static str, fn(&Device) -> Result<()>);

/// Lists a module's cases as `CASES`. A case left out is dead code, which the lints refuse.
macro_rules! cases {
    ($($name:ident $(<$type:ty>)?),* $(,)?) => {
        pub const CASES: &[$crate::support::Case] = &[$((
            concat!(module_path!(), "::", stringify!($name) $(, "_", stringify!($type))?),
            $name $(::<$type>)?,
        )),*];
    };
}
pub(crate) use cases;

/// Checks a property on seeded inputs, and shrinks the first that fails.
pub fn property<S: Strategy>(inputs: S, holds: impl Fn(S::Value) -> Result<()>) -> Result<()> {
    let config = Config {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    TestRunner::new(config)
        .run(&inputs, |input| {
            holds(input).map_err(|error| TestCaseError::fail(format!("{error:#}")))
        })
        .map_err(|error| anyhow::anyhow!("{error}"))
}

/// Elements of random bits.
pub fn random_bits<T: Pod, Sh: IntoDimension>(shape: Sh, seed: u64) -> Array<T, Sh::Dim> {
    let mut array = Array::from_elem(shape.into_dimension(), T::zeroed());
    fastrand::Rng::with_seed(seed).fill(bytemuck::cast_slice_mut(array.as_slice_mut().unwrap()));
    array
}

/// A real type that test data can be made in.
pub trait Number: Real {
    /// As Rust's `as` converts it.
    fn of(value: f64) -> Self;
}

macro_rules! numbers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            fn of(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}
numbers!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);

/// Values spread evenly from `low` to `high`.
pub fn uniform<T: Number, Sh: IntoDimension>(
    shape: Sh,
    (low, high): (f64, f64),
    seed: u64,
) -> Array<T, Sh::Dim> {
    let mut random = fastrand::Rng::with_seed(seed);
    Array::from_shape_simple_fn(shape.into_dimension(), || T::of(low + (high - low) * random.f64()))
}

/// A way to lay out a two-axis array inside a larger one.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    Plain,
    /// Contiguous, this many rows in.
    RowsIn(usize),
    /// In longer rows, this many elements in.
    Cropped(usize),
    Transposed,
    Flipped,
    Stepped,
}

pub fn placements() -> impl Strategy<Value = Placement> {
    prop_oneof![
        3 => Just(Placement::Plain),
        2 => (1..4_usize).prop_map(Placement::RowsIn),
        3 => (1..16_usize).prop_map(Placement::Cropped),
        1 => Just(Placement::Transposed),
        1 => Just(Placement::Flipped),
        1 => Just(Placement::Stepped),
    ]
}

/// An array inside a larger one of random bits, which nothing may read or change.
pub struct Placed<T> {
    whole: DeviceArray<T, Ix2>,
    before: Array2<T>,
    part: ndarray::SliceInfo<[ndarray::SliceInfoElem; 2], Ix2, Ix2>,
}

impl<T: Element + Debug> Placed<T> {
    pub fn new(device: &Device, values: &ArrayRef<T, Ix2>, placement: Placement) -> Result<Self> {
        let (rows, columns) = values.dim();
        let (shape, part) = match placement {
            Placement::Plain | Placement::Transposed => ((rows, columns), s![.., ..]),
            Placement::RowsIn(skip) => ((rows + skip + 1, columns), s![skip..skip + rows, ..]),
            Placement::Cropped(skip) => ((rows, columns + 17), s![.., skip..skip + columns]),
            Placement::Flipped => ((rows, columns), s![..;-1, ..;-1]),
            Placement::Stepped => ((2 * rows, 3 * columns), s![..;2, ..;3]),
        };
        let mut before = random_bits(shape, 99);
        before.slice_mut(part).assign(values);
        let whole = match placement {
            Placement::Transposed => device.upload(&before.t())?.reversed_axes(),
            _ => device.upload(&before)?,
        };
        Ok(Self { whole, before, part })
    }

    /// An output that holds random bits.
    pub fn output(device: &Device, shape: (usize, usize), placement: Placement) -> Result<Self> {
        Self::new(device, &random_bits(shape, 98), placement)
    }

    pub fn view(&self) -> warpline::View<'_, T, Ix2> {
        self.whole.slice(self.part).unwrap()
    }

    pub fn view_mut(&mut self) -> warpline::ViewMut<'_, T, Ix2> {
        self.whole.slice_mut(self.part).unwrap()
    }

    /// The array's values now, having checked that its surroundings are unchanged.
    pub fn read(&self) -> Result<Array2<T>> {
        let mut now = self.whole.to_host()?;
        let values = now.slice(self.part).to_owned();
        now.slice_mut(self.part).assign(&self.before.slice(self.part));
        assert_same_bits(&now, &self.before);
        Ok(values)
    }
}

#[track_caller]
pub fn assert_same_bits<T: Pod + Debug, D: Dimension>(got: &ArrayRef<T, D>, want: &ArrayRef<T, D>) {
    assert_eq!(got.shape(), want.shape());
    for (index, (got, want)) in got.iter().zip(want.iter()).enumerate() {
        assert!(
            bytemuck::bytes_of(got) == bytemuck::bytes_of(want),
            "element {index} is {got:?}, not {want:?}"
        );
    }
}

/// The oracle for every range.
pub fn naive_range<'a, T: Real>(values: impl IntoIterator<Item = &'a T>) -> Option<(T, T)> {
    values.into_iter().fold(None, |range, &value| {
        let (least, greatest) = range.unwrap_or((value, value));
        Some((
            if value < least { value } else { least },
            if value > greatest { value } else { greatest },
        ))
    })
}

#[track_caller]
pub fn assert_error<T>(outcome: warpline::Result<T>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = outcome else { panic!("succeeded, where {kind:?} was due") };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{error:?} lacks {word:?}");
    }
}

/// The relative error that a float type's results may have.
pub fn tolerance<T>() -> f64 {
    if size_of::<T>() == 4 { 1e-5 } else { 1e-12 }
}

/// Each value is within the type's tolerance times its `scale`. A NaN on either side fails.
#[track_caller]
pub fn assert_near<T: Real, D: Dimension>(
    got: &ArrayRef<T, D>,
    want: &ArrayRef<f64, D>,
    scale: &ArrayRef<f64, D>,
) {
    assert_eq!(got.shape(), want.shape());
    for (index, ((got, want), scale)) in got.iter().zip(want.iter()).zip(scale.iter()).enumerate() {
        assert!(
            (got.to_f64() - want).abs() <= tolerance::<T>() * scale,
            "element {index} is {got}, not {want}"
        );
    }
}
