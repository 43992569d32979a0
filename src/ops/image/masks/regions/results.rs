//! The results of [`Regions`](super::Regions), as views of one table.

use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::{Ix1, Ix2, s};

use super::job::result;
use crate::{DeviceArray, Element, Real, View};

/// A row for each field, and a column for each region.
#[derive(Clone, Debug)]
pub(super) struct Table {
    fields: Arc<DeviceArray<u64, Ix2>>,
    /// The axes that were measured along.
    rank: usize,
}

impl Table {
    pub fn new(fields: DeviceArray<u64, Ix2>, rank: usize) -> Self {
        Self { fields: Arc::new(fields), rank }
    }

    /// A narrower value lies in the first bytes of its entry.
    fn numbers<T: Element>(&self, field: usize) -> View<'_, T, Ix1> {
        let step = (size_of::<u64>() / size_of::<T>()) as isize;
        let numbers = self.fields.view_as().and_then(|all| all.slice_move(s![field, ..;step]));
        numbers.expect("the table is row-major, and has this field")
    }

    fn places<T: Element>(&self, field: usize) -> View<'_, T, Ix2> {
        let places =
            self.fields.view_as().and_then(|all| all.slice_move(s![field..field + self.rank, ..]));
        places.expect("the table has these fields").reversed_axes()
    }
}

/// Where each region lies. A place has a column for each axis that was measured along.
#[derive(Clone, Debug)]
pub struct RegionShapes(Table);

impl RegionShapes {
    pub(super) fn new(table: &Table) -> Self {
        Self(table.clone())
    }

    /// The count of its elements.
    pub fn areas(&self) -> View<'_, u64, Ix1> {
        self.0.numbers(result::AREAS)
    }

    /// The first indices of its bounding box. An absent region has an empty box at 0.
    pub fn starts(&self) -> View<'_, u64, Ix2> {
        self.0.places(result::STARTS)
    }

    /// The indices just past its bounding box.
    pub fn ends(&self) -> View<'_, u64, Ix2> {
        self.0.places(result::ENDS)
    }

    /// The mean of its elements' indices, or NaN.
    pub fn centroids(&self) -> View<'_, f64, Ix2> {
        self.0.places(result::CENTROIDS)
    }
}

/// The statistics of an image in each region. They repeat bit for bit on one device.
///
/// An absent region has NaN for each quotient, and 0 for the rest. Among extremes a NaN counts as the
/// greatest value, as it does in a sort.
#[derive(Clone, Debug)]
pub struct RegionValues<T>(Table, PhantomData<T>);

impl<T: Real> RegionValues<T> {
    pub(super) fn new(table: Table) -> Self {
        Self(table, PhantomData)
    }

    /// The sum of its values.
    pub fn sums(&self) -> View<'_, f64, Ix1> {
        self.0.numbers(result::SUMS)
    }

    /// Their mean.
    pub fn means(&self) -> View<'_, f64, Ix1> {
        self.0.numbers(result::MEANS)
    }

    /// The mean of their squared deviations.
    pub fn variances(&self) -> View<'_, f64, Ix1> {
        self.0.numbers(result::VARIANCES)
    }

    /// Its least value.
    pub fn minima(&self) -> View<'_, T, Ix1> {
        self.0.numbers(result::EXTREMES)
    }

    /// Its greatest value.
    pub fn maxima(&self) -> View<'_, T, Ix1> {
        self.0.numbers(result::EXTREMES + 1)
    }

    /// The place of the first of its least values.
    pub fn minimum_positions(&self) -> View<'_, u64, Ix2> {
        self.0.places(result::PLACES)
    }

    /// The place of the first of its greatest values.
    pub fn maximum_positions(&self) -> View<'_, u64, Ix2> {
        self.0.places(result::PLACES + 3)
    }

    /// The mean of its elements' indices, weighted by their values.
    #[doc(alias = "center_of_mass")]
    pub fn centres_of_mass(&self) -> View<'_, f64, Ix2> {
        self.0.places(result::CENTRES)
    }
}
