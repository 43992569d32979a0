//! All that an image file holds but its samples, and how that carries over to a result.

use std::ops::Range;

use anyhow::Result;

use super::layout::Layout;
use super::metadata::Metadata;
use super::scalar::Scalar;
use crate::notes::Note;

/// Consecutive pages of one size and type.
#[derive(Clone, Copy)]
pub struct Series {
    pub layout: Layout,
    pub pages: usize,
    /// The brightest level, which a depth such as 12 bits puts below the type's greatest.
    pub white: f64,
    /// The sample that stands where nothing was measured. The type holds it.
    pub no_data: Option<f64>,
    /// Whether a TIFF has each channel whole, one after another.
    pub is_planar: bool,
    /// Whether the samples are the numbers of a map's classes, which cannot be blended.
    pub are_classes: bool,
}

impl Series {
    pub fn new(layout: Layout, pages: usize) -> Self {
        let white = if layout.depth.is_float() { 1.0 } else { layout.depth.limits().1 };
        Self { layout, pages, white, no_data: None, is_planar: false, are_classes: false }
    }

    /// The type in which it is computed. With no-data that is a float, whose NaN stands for it.
    pub fn computed(&self) -> Scalar {
        match self.layout.depth.computed() {
            Scalar::U8 | Scalar::U16 | Scalar::I16 if self.no_data.is_some() => Scalar::F32,
            scalar => scalar,
        }
    }

    /// The memory that a page takes in that type.
    pub fn computed_bytes(&self) -> usize {
        Layout { depth: self.computed(), ..self.layout }.bytes()
    }

    /// Whether the pages of `next` could be more of these.
    pub fn is_like(&self, next: &Self) -> bool {
        let key = |it: &Self| {
            (it.layout, it.white, it.no_data.map(f64::to_bits), it.is_planar, it.are_classes)
        };
        key(self) == key(next)
    }
}

#[derive(Clone)]
pub struct Contents {
    pub series: Vec<Series>,
    /// The axes that number the pages in a .npy. A single image has none.
    pub page_axes: Vec<usize>,
    /// Whether a .npy has an axis for the channels even where there is one.
    pub has_channel_axis: bool,
    pub metadata: Metadata,
}

/// Pages that go through the device together.
pub struct Part {
    pub series: usize,
    /// Counted from the series' first.
    pub pages: Range<usize>,
    /// How many of the file's pages come before.
    pub done: usize,
}

/// What an operation does to a picture. Each keeps its centre where it is.
#[derive(Clone, Copy, Default)]
pub struct Change {
    /// The turn, anticlockwise.
    pub degrees: f64,
    /// Whether the results are differences, to which a colour profile or an offset does not apply.
    pub gives_differences: bool,
}

impl Change {
    /// Which of a pixel's two sides becomes its width. There is none if the turn mixes them.
    pub fn new_width(self) -> Option<usize> {
        (self.degrees % 90.0 == 0.0).then_some(usize::from(self.degrees % 180.0 != 0.0))
    }

    /// The width and height of a pixel after the turn, if it still has them.
    pub fn pixel_size(self, sides: [f64; 2]) -> Option<[f64; 2]> {
        let first = self.new_width().or((sides[0] == sides[1]).then_some(0))?;
        Some([sides[first], sides[1 - first]])
    }
}

impl Contents {
    pub fn of_image(layout: Layout, metadata: Metadata) -> Self {
        let series = vec![Series::new(layout, 1)];
        Self { series, page_axes: Vec::new(), has_channel_axis: false, metadata }
    }

    pub fn is_stack(&self) -> bool {
        !self.page_axes.is_empty()
    }

    pub fn pages(&self) -> usize {
        self.series.iter().map(|series| series.pages).sum()
    }

    /// Whether it is a stack or has bands, so that a report has a line for each.
    pub fn has_planes(&self) -> bool {
        self.is_stack() || self.series[0].layout.are_bands
    }

    /// The size of a page, after their count if it is a stack.
    pub fn counted(&self, size: &str) -> String {
        match self.pages() {
            1 => size.into(),
            pages => format!("{pages} pages of {size}"),
        }
    }

    /// The shape of a .npy, unless the pages differ.
    pub fn shape(&self) -> Option<Vec<usize>> {
        let first @ Layout { height, width, channels, .. } = self.series[0].layout;
        let channel_axis = (self.has_channel_axis || channels > 1).then_some(channels);
        let shape = self.page_axes.iter().copied().chain([height, width]).chain(channel_axis);
        self.series.iter().all(|series| series.layout == first).then(|| shape.collect())
    }

    /// Parts of at least a page, and of up to `room` bytes where a page of each series takes `cost`.
    pub fn parts(&self, room: usize, cost: impl Fn(usize) -> usize) -> Vec<Part> {
        let (mut parts, mut before) = (Vec::new(), 0);
        for (series, &Series { pages, .. }) in self.series.iter().enumerate() {
            let step = (room / cost(series).max(1)).max(1);
            parts.extend((0..pages).step_by(step).map(|first| Part {
                series,
                pages: first..pages.min(first.saturating_add(step)),
                done: before + first,
            }));
            before += pages;
        }
        parts
    }

    /// The contents of a result, with the metadata brought up to date. `note` hears of what it loses.
    pub fn derive(
        &self,
        change: Change,
        note: &Note<'_>,
        result_of: impl Fn(&Series) -> Result<Series>,
    ) -> Result<Self> {
        let series: Vec<_> = self.series.iter().map(result_of).collect::<Result<_>>()?;
        let metadata = self.metadata.derive(change, [&self.series, &series], note)?;
        let has_channel_axis = self.has_channel_axis && !change.gives_differences;
        Ok(Self { series, page_axes: self.page_axes.clone(), has_channel_axis, metadata })
    }
}
