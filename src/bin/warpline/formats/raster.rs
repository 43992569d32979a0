//! Pages in host memory, and the rules by which their stored numbers become an array.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use bytemuck::Pod;
use image::metadata::Orientation;
use warpline::ndarray::{Array4, ArrayView4, Axis, CowArray, Ix4, ShapeBuilder, s};

use super::layout::Layout;
use super::npy;
use super::scalar::{Native, Number, Scalar, Stored};
use crate::memory;

/// Pages × rows × columns × channels, of any layout.
pub type Block<'a, T> = CowArray<'a, T, Ix4>;

/// The axes of a [`Block`]'s rows and columns.
pub const PLANE: [Axis; 2] = [Axis(1), Axis(2)];

/// Some rows of some pages, as a file or its decoder left them.
pub struct Raster<'a> {
    bytes: Bytes<'a>,
    form: Form,
    pages: Range<usize>,
    /// Counted in the upright picture. All, if there are none.
    rows: Option<Range<usize>>,
}

enum Bytes<'a> {
    Borrowed(&'a [u8]),
    /// Words keep every type of sample aligned.
    Owned(Vec<u64>),
}

#[derive(Clone, Copy)]
struct Form {
    shape: [usize; 4],
    fortran_order: bool,
    scalar: Scalar,
    swapped: bool,
    orientation: Orientation,
    no_data: Option<f64>,
}

impl<'a> Raster<'a> {
    /// Has `fill` write the samples as native-endian bytes, in C order.
    pub fn decoded(
        shape: [usize; 4],
        scalar: Scalar,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Self> {
        let size = shape.iter().fold(scalar.size(), |size, &side| size.saturating_mul(side));
        let mut words = memory::zeroed::<u64>(&[size.div_ceil(8)])?;
        fill(&mut bytemuck::cast_slice_mut(&mut words)[..size])?;
        let form = Form::plain(shape, scalar);
        Ok(Self { bytes: Bytes::Owned(words), form, pages: 0..shape[0], rows: None })
    }

    /// These pages of an array, counted in C order.
    pub fn of_array(
        array: &npy::Array<'a>,
        page_axes: &[usize],
        Layout { height, width, channels, .. }: Layout,
        pages: Range<usize>,
    ) -> Result<Self> {
        let npy::Array { fortran_order, values: Stored { scalar, swapped, bytes }, .. } = *array;
        let all = page_axes.iter().product();
        let plain = Form::plain([all, height, width, channels], scalar);
        let form = Form { fortran_order, swapped, ..plain };
        if !fortran_order || page_axes.len() < 2 {
            return Ok(Self { bytes: Bytes::Borrowed(bytes), form, pages, rows: None });
        }
        // No stride steps through these pages in C order, so they are picked out one by one.
        let place_of = |page| {
            let digits = page_axes.iter().rev();
            digits
                .fold((0, page), |(place, rest), side| (place * side + rest % side, rest / side))
                .0
        };
        let (places, size) = (memory::collect(pages.map(place_of))?, scalar.size());
        let picked = Self::decoded([places.len(), height, width, channels], scalar, |picked| {
            for (to, from) in picked.chunks_mut(places.len() * size).zip(bytes.chunks(all * size)) {
                for (to, place) in to.chunks_mut(size).zip(&places) {
                    to.copy_from_slice(&from[place * size..][..size]);
                }
            }
            Ok(())
        })?;
        Ok(Self { form: Form { shape: picked.form.shape, ..form }, ..picked })
    }

    /// The same, to be turned upright as EXIF says.
    pub fn oriented(self, orientation: Orientation) -> Self {
        Self { form: Form { orientation, ..self.form }, ..self }
    }

    /// The same, where this sample is read as NaN.
    pub fn with_no_data(self, no_data: Option<f64>) -> Self {
        Self { form: Form { no_data, ..self.form }, ..self }
    }

    /// That of a whole, upright page.
    pub fn layout(&self) -> Layout {
        let [_, height, width, channels] = self.form.shape;
        Layout::new([height, width, channels], self.form.scalar).upright(self.form.orientation)
    }

    /// Some rows of some of these pages.
    pub fn cut(&self, pages: Range<usize>, rows: Range<usize>) -> Raster<'_> {
        let pages = self.pages.start + pages.start..self.pages.start + pages.end;
        Raster { bytes: Bytes::Borrowed(self.bytes()), form: self.form, pages, rows: Some(rows) }
    }

    /// All the samples, as they are stored.
    pub fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Borrowed(bytes) => bytes,
            Bytes::Owned(words) => {
                let size = self.form.shape.iter().product::<usize>() * self.form.scalar.size();
                &bytemuck::cast_slice(words)[..size]
            }
        }
    }

    /// The samples where they lie, if their type, byte order and alignment are those of `T`.
    pub fn borrowed<T: Native>(&self) -> Option<ArrayView4<'_, T>> {
        let Form { scalar, swapped, no_data, .. } = self.form;
        self.view().filter(|_| scalar == T::SCALAR && !swapped && no_data.is_none())
    }

    /// The samples in a type that holds them, which is a float if any may be no-data.
    pub fn samples<T: Native>(&self) -> Result<Block<'_, T>> {
        if let Some(view) = self.borrowed() {
            return Ok(view.into());
        }
        let (no_data, rounded) = (self.form.no_data, Cell::new(None));
        let samples = self.map(|number| {
            let value = f64::from_number(number);
            match number {
                _ if Some(value) == no_data => return T::from_number(Number::Float(f64::NAN)),
                Number::Integer(n) if n.unsigned_abs() > 1 << 53 && value as i128 != n => {
                    rounded.set(Some(n));
                }
                _ => {}
            }
            T::from_number(number)
        })?;
        if let Some(n) = rounded.get() {
            bail!("f64 does not hold {n} exactly; save the values as floats to round them");
        }
        Ok(samples)
    }

    /// Bytes that are zero exactly where the samples are. Those of one byte are borrowed.
    pub fn flags(&self) -> Result<Block<'_, u8>> {
        match self.view().filter(|_| self.form.scalar.size() == 1) {
            Some(view) => Ok(view.into()),
            None => self.map(|number| u8::from(f64::from_number(number) != 0.0)),
        }
    }

    fn map<'any, T>(&self, convert: impl Fn(Number) -> T) -> Result<Block<'any, T>> {
        let Form { scalar, swapped, fortran_order, .. } = self.form;
        let (shape, bytes) = match scalar.size() {
            1 => self.gathered::<1>(),
            2 => self.gathered::<2>(),
            4 => self.gathered::<4>(),
            _ => self.gathered::<8>(),
        }?;
        let values = Stored { scalar, swapped, bytes: &bytes }.map(convert)?;
        Ok(Array4::from_shape_vec(shape.set_f(fortran_order), values)?.into())
    }

    /// The shape, and the samples of this size without gaps, in the file's order of axes.
    fn gathered<const SIZE: usize>(&self) -> Result<(Ix4, Cow<'_, [u8]>)> {
        let view = self.view::<[u8; SIZE]>().context("the shape is too large")?;
        let shape = view.raw_dim();
        let view = if self.form.fortran_order { view.reversed_axes() } else { view };
        if let Some(samples) = view.to_slice() {
            return Ok((shape, samples.as_flattened().into()));
        }
        let mut samples = Vec::new();
        memory::reserve(&mut samples, view.len())?;
        view.iter().for_each(|&sample| samples.push(sample));
        Ok((shape, samples.into_flattened().into()))
    }

    fn view<E: Pod>(&self) -> Option<ArrayView4<'_, E>> {
        let Form { shape, fortran_order, orientation, .. } = self.form;
        let elements = bytemuck::try_cast_slice(self.bytes()).ok()?;
        let mut view = ArrayView4::from_shape(shape.set_f(fortran_order), elements).ok()?;
        // EXIF counts from 1 through four ways to flip, and then the same four of the transpose.
        let code = orientation.to_exif() - 1;
        if code >= 4 {
            view.swap_axes(1, 2);
        }
        for &axis in [&[][..], &[2], &[1, 2], &[1]][usize::from(code % 4)] {
            view.invert_axis(Axis(axis));
        }
        let rows = self.rows.clone().unwrap_or(0..view.dim().1);
        Some(view.slice_move(s![self.pages.clone(), rows, .., ..]))
    }
}

impl Form {
    fn plain(shape: [usize; 4], scalar: Scalar) -> Self {
        let orientation = Orientation::NoTransforms;
        Self { shape, fortran_order: false, scalar, swapped: false, orientation, no_data: None }
    }
}

/// Whether the columns are whole in memory, as in a turned photo or a Fortran array.
pub fn is_by_column<T>(block: &ArrayView4<'_, T>) -> bool {
    block.stride_of(Axis(1)).abs() < block.stride_of(Axis(2)).abs()
}
