//! The least and greatest of many values; the host's side of cuda/block/extremes.cuh.

use crate::Real;

/// Values are compared by their integer keys, which vectorises and is the same on every device.
#[derive(Clone, Copy)]
pub(crate) struct Extremes<T: Real> {
    least: T::Key,
    greatest: T::Key,
}

impl<T: Real> Default for Extremes<T> {
    fn default() -> Self {
        Self { least: T::GREATEST_KEY, greatest: T::LEAST_KEY }
    }
}

impl<T: Real> Extremes<T> {
    /// From the pair of words that a kernel's `publish` wrote.
    pub fn published(inverted_least: u64, greatest: u64) -> Self {
        Self { least: T::key_of_rank(!inverted_least), greatest: T::key_of_rank(greatest) }
    }

    /// The inverse of [`published`](Self::published).
    pub fn ranks(self) -> [u64; 2] {
        [!T::from_key(self.least).rank(), T::from_key(self.greatest).rank()]
    }

    #[inline(always)]
    #[must_use]
    pub fn with(self, value: T) -> Self {
        self.merge(Self { least: value.key(), greatest: value.key() })
    }

    #[inline(always)]
    #[must_use]
    pub fn merge(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    /// The least and the greatest, or nothing if there were no values. A NaN sorts beyond an
    /// infinity, so if there was one it is at an end; it then takes both.
    pub fn range(self) -> Option<(T, T)> {
        let ends = [self.least, self.greatest].map(T::from_key);
        let ends = T::nan_among(ends).map_or(ends, |nan| [nan; 2]);
        (self.least <= self.greatest).then_some(ends.into())
    }
}
