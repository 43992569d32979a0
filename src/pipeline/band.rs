//! What a pipeline's caller says about bands, and is told about them.

use std::ops::Range;

use ndarray::{ArrayRef, Axis, Dimension};

use super::lanes::Need;
use crate::{Device, Element, Error, Result, View};

/// What your work on one band needs, for [`Pipeline::run`](super::Pipeline::run).
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Banding {
    above: usize,
    below: usize,
    work_bytes_per_row: Option<usize>,
}

impl Banding {
    /// No halo, and room for one result: like the output where there is one, else like the input.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives each band this many of the rows above it and below it, where the input has them.
    pub fn halo(self, above: usize, below: usize) -> Self {
        Self { above, below, ..self }
    }

    /// The device memory that your work holds at once for each row of its input, halo included:
    /// all its results and temporaries, but not that input. The height of a band follows from it.
    pub fn work_bytes_per_row(self, bytes: usize) -> Self {
        Self { work_bytes_per_row: Some(bytes), ..self }
    }

    pub(super) fn need(&self, input_bytes_per_row: usize, result_bytes_per_row: usize) -> Need {
        let work = self.work_bytes_per_row.unwrap_or(result_bytes_per_row);
        Need {
            bytes_per_row: input_bytes_per_row.saturating_add(work),
            halo: self.above.saturating_add(self.below),
        }
    }

    /// Brings `rows` of the input, with their halo, to the device for `work`.
    pub(super) fn with_band<T: Element, D: Dimension, R, E: From<Error>>(
        &self,
        device: &Device,
        input: &ArrayRef<T, D>,
        rows: Range<usize>,
        work: impl FnOnce(&Band<'_, T, D>) -> Result<R, E>,
    ) -> Result<R, E> {
        let first = rows.start.saturating_sub(self.above);
        let end = rows.end.saturating_add(self.below).min(input.len_of(Axis(0)));
        let with_halo = input.slice_axis(Axis(0), (first..end).into());
        device.with_input(&with_halo, |input| work(&Band { input, rows, first }))
    }
}

/// Some rows of a pipeline's input, on one of its devices.
#[derive(Debug)]
pub struct Band<'a, T, D> {
    input: View<'a, T, D>,
    rows: Range<usize>,
    /// The row of the whole input that `input` starts with.
    first: usize,
}

impl<'a, T: Element, D: Dimension> Band<'a, T, D> {
    /// The band's rows with their halo.
    pub fn input(&self) -> &View<'a, T, D> {
        &self.input
    }

    /// The stream that this band is on. Make your other arrays there.
    pub fn device(&self) -> &Device {
        self.input.device()
    }

    /// Which rows of the whole input the band stands for.
    pub fn rows(&self) -> Range<usize> {
        self.rows.clone()
    }

    /// Where those rows are within [`input`](Self::input).
    pub fn own_rows(&self) -> Range<usize> {
        self.rows.start - self.first..self.rows.end - self.first
    }
}
