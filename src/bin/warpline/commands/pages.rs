//! What the commands on images share: the types that they compute in, and the parts of a stack.

use std::{fmt, iter};

use anyhow::Result;
use serde_json::Value;
use warpline::ndarray::Ix4;
use warpline::{Convolvable, Device, DeviceArray, Sample};

use crate::formats::{Contents, Layout, Native};

/// Pages × rows × columns × channels.
pub type Pages<T> = DeviceArray<T, Ix4>;

pub trait Level: Native + Sample<Difference: Native> + Convolvable<Convolved: Native> {}

impl<T: Native + Sample<Difference: Native> + Convolvable<Convolved: Native>> Level for T {}

/// Evaluates an expression with `T` as the [`Level`] in which a series is computed.
macro_rules! with_level {
    ($series:expr, |$T:ident| $body:expr) => {
        with_level!(@ $series, $T, $body, U8 u8, U16 u16, I16 i16, F32 f32)
    };
    (@ $series:expr, $T:ident, $body:expr, $($scalar:ident $type:ident),*) => {
        match $series.computed() {
            $(crate::formats::Scalar::$scalar => {
                type $T = $type;
                $body
            })*
            _ => {
                type $T = f64;
                $body
            }
        }
    };
}
pub(super) use with_level;

/// The bytes that a part of a stack and its results may take.
pub fn room_for_a_part(device: &Device) -> Result<usize> {
    /// Enough to keep a device busy. More would only cost the time to fault fresh memory in.
    const ENOUGH: usize = 32 << 20;
    Ok(ENOUGH.min(device.free_memory()? / 4))
}

/// One grey image of a file, which has a result of its own: a page, or a band of one.
pub struct Plane {
    page: usize,
    channel: usize,
    pub layout: Layout,
}

/// In the order of the pages, and then of their bands.
pub fn planes(contents: &Contents) -> impl Iterator<Item = Plane> {
    let pages = contents.series.iter().flat_map(|it| iter::repeat_n(it.layout, it.pages));
    pages.enumerate().flat_map(|(page, layout)| {
        (0..layout.greys()).map(move |channel| Plane { page, channel, layout })
    })
}

impl Plane {
    /// An object that says which it is, and has these results.
    pub fn json(&self, results: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
        let place = [("page", self.page.into()), ("channel", self.channel.into())];
        Value::from_iter(place.into_iter().chain(results))
    }
}

impl fmt::Display for Plane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { page, channel, layout } = self;
        match layout.are_bands {
            true => write!(f, "page {page}, channel {channel}"),
            false => write!(f, "page {page}"),
        }
    }
}
