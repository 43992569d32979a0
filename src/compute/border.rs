//! What lies beyond the edge of an array.

use bytemuck::NoUninit;

use crate::Real;
use crate::error::{Result, ensure};

/// What a window or a shift finds beyond the edge of an array. All but `Keep` are SciPy's modes.
///
/// Each variant shows the row `a b c d` with three more samples on either side.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Border {
    /// `a a a | a b c d | d d d`
    #[default]
    Nearest,
    /// `c b a | a b c d | d c b`
    Reflect,
    /// `d c b | a b c d | c b a`
    Mirror,
    /// `b c d | a b c d | a b c`
    Wrap,
    /// `k k k | a b c d | k k k`, in every channel. The sample type must hold the value.
    Constant(f64),
    /// Pixels whose window does not fit in the image are copied as they are.
    Keep,
}

impl Border {
    /// Its constant as a sample, or zero if it has none.
    pub(crate) fn checked_constant<T: Real>(self) -> Result<T> {
        level("the border's constant", if let Self::Constant(value) = self { value } else { 0.0 })
    }
}

/// The sample that a user's number stands for. An integer type must hold it exactly.
pub(crate) fn level<T: Real>(name: &str, value: f64) -> Result<T> {
    let sample = T::of_complex(value.into());
    let fits = match sample.whole() {
        Some(_) => sample.to_f64() == value,
        None => sample.to_f64().is_finite() == value.is_finite(),
    };
    ensure!(fits, InvalidArgument, "{name} is {value:?}, which no {} sample can hold", T::NAME);
    Ok(sample)
}

/// `Rule` in cuda/compute/border.cuh.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, NoUninit)]
#[repr(u32)]
pub(crate) enum Rule {
    Nearest,
    Reflect,
    Mirror,
    Wrap,
    Constant,
}

impl Rule {
    pub fn of(border: Border) -> Self {
        match border {
            Border::Nearest | Border::Keep => Self::Nearest,
            Border::Reflect => Self::Reflect,
            Border::Mirror => Self::Mirror,
            Border::Wrap => Self::Wrap,
            Border::Constant(_) => Self::Constant,
        }
    }

    /// After how many places the elements repeat, if they do. It is at least 1.
    #[inline(always)]
    pub fn period(self, length: i64) -> Option<i64> {
        match self {
            Self::Nearest | Self::Constant => None,
            Self::Reflect => Some((2 * length).max(1)),
            Self::Mirror => Some((2 * length - 2).max(1)),
            Self::Wrap => Some(length.max(1)),
        }
    }

    /// The index within `length` that stands for `at`, unless the constant does.
    #[inline(always)]
    pub fn resolve(self, at: i64, length: i64) -> Option<i64> {
        let folded = |period: i64, last: i64| {
            let phase = at.rem_euclid(period.max(1));
            if phase < length { phase } else { last - phase }
        };
        Some(match self {
            _ if (0..length).contains(&at) => at,
            Self::Constant => return None,
            Self::Nearest => at.clamp(0, length - 1),
            Self::Reflect => folded(2 * length, 2 * length - 1),
            Self::Mirror => folded(2 * length - 2, 2 * length - 2),
            Self::Wrap => at.rem_euclid(length),
        })
    }
}

crate::driver::mirrored! {
    "compute/border.cuh" {
        Rule::Nearest as "Rule::NEAREST", Rule::Reflect as "Rule::REFLECT",
        Rule::Mirror as "Rule::MIRROR", Rule::Wrap as "Rule::WRAP",
        Rule::Constant as "Rule::CONSTANT",
    }
}
