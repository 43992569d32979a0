//! Between the samples of an image's rows and the cells that are weighted.

use crate::compute::Rule;
use crate::dtype::{DType, with_type};
use crate::ops::image::cpu::saturated;
use crate::ops::image::sampler::{ALPHA_SCALE, rounded};
use crate::ops::image::{Image, Window};
use crate::{Float, Real, host};

/// The most samples of a later row that are asked for in the cache.
const PREFETCHED: usize = 1024;

/// An image that is either read or written.
#[derive(Clone, Copy)]
pub(super) struct Port<Cell> {
    pub image: Image,
    bytes: usize,
    weights_by_alpha: bool,
    /// The factor on what is written.
    gain: Cell,
    transfer: unsafe fn(&Self, (usize, usize), &mut [Cell]),
}

impl<Cell: Float> Port<Cell> {
    pub fn reading(image: Image, dtype: DType, weights_by_alpha: bool) -> Self {
        let transfer = with_type!(dtype, |T: Sample| Self::read::<T>);
        Self { image, bytes: dtype.size(), weights_by_alpha, gain: Cell::nearest(1.0), transfer }
    }

    pub fn writing(image: Image, dtype: DType, weights_by_alpha: bool, gain: f32) -> Self {
        let (transfer, gain) = (with_type!(dtype, |T: Sample| Self::write::<T>), gain.into());
        Self { image, bytes: dtype.size(), weights_by_alpha, gain: Cell::nearest(gain), transfer }
    }

    pub fn frame(self, index: usize) -> Self {
        Self { image: self.image.frame(index, self.bytes), ..self }
    }

    /// Fills or writes cells from this row and pixel on. Writing spoils them.
    ///
    /// # Safety
    /// Those pixels lie within the image. If they are written, nothing else uses them meanwhile.
    #[inline(always)]
    pub unsafe fn transfer(&self, first: (usize, usize), cells: &mut [Cell]) {
        // SAFETY: the caller vouches for the pixels, and the function is that for their type.
        unsafe { (self.transfer)(self, first, cells) }
    }

    /// [`transfer`](Self::transfer) for each `length` cells, a row further down each time.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn transfer_rows(&self, (y, x): (usize, usize), length: usize, cells: &mut [Cell]) {
        let Image { height, width, row_stride, column_stride, .. } = self.image;
        // SAFETY: the caller vouches for the pixels, and whole rows are joined only where they adjoin.
        unsafe {
            if length == self.image.samples_per_row() && row_stride == width * column_stride {
                let image = Image { height: 1, width: height * width, ..self.image };
                return Self { image, ..*self }.transfer((0, y * width as usize), cells);
            }
            (y..).zip(cells.chunks_mut(length)).for_each(|(y, row)| self.transfer((y, x), row));
        }
    }

    /// # Safety
    /// As for [`transfer`](Self::transfer), with samples of this type.
    unsafe fn read<T: Real>(&self, (y, x): (usize, usize), cells: &mut [Cell]) {
        let window = Window::between(self.image, self.image, (0, 0), Rule::Nearest, T::zeroed());
        let (channels, length) = (self.image.channels as usize, cells.len());
        let end = x + length.min(PREFETCHED) / channels;
        self.image.prefetch::<T>(y as i64 + 2, x as i64..end as i64);
        host::vectorised(
            #[inline(always)]
            // SAFETY: the caller vouches for the source.
            || unsafe {
                window.read_tile((y, x * channels), (1, length), (cells, length), T::converted)
            },
        );
        self.for_colours(cells, |colour, alpha| colour * alpha);
    }

    /// # Safety
    /// As for [`read`](Self::read).
    unsafe fn write<T: Real>(&self, (y, x): (usize, usize), cells: &mut [Cell]) {
        let (image, gain) = (&self.image, self.gain);
        self.for_colours(cells, |colour, alpha| match alpha == Cell::zeroed() {
            true => alpha,
            false => saturated(colour / (alpha * gain), colour),
        });
        let narrowed = |cell: Cell| match (cell * gain).to_f64() {
            level if level.is_finite() => level.clamp(f32::MIN.into(), f32::MAX.into()),
            level => level,
        };
        host::vectorised(
            #[inline(always)]
            // SAFETY: the caller vouches for the pixels.
            || unsafe {
                let first = (y, x * image.channels as usize);
                if size_of::<T>() == 4 && size_of::<Cell>() == 8 {
                    image.write_row(first, cells, |it| rounded::<T>(narrowed(it)));
                } else if size_of::<T>() >= 4 && gain != Cell::nearest(1.0) {
                    image.write_row(first, cells, |it| rounded::<T>(saturated(it * gain, it)));
                } else {
                    image.write_row(first, cells, rounded::<T>);
                }
            },
        );
    }

    /// Changes each colour by its alpha, if colours are weighted by it.
    fn for_colours(&self, cells: &mut [Cell], change: impl Fn(Cell, Cell) -> Cell) {
        if !self.weights_by_alpha {
            return;
        }
        let scale = Cell::nearest(if self.bytes == 8 { ALPHA_SCALE } else { 1.0 });
        let pixels = cells.chunks_exact_mut(self.image.channels as usize);
        for (alpha, colours) in pixels.filter_map(<[_]>::split_last_mut) {
            colours.iter_mut().for_each(|colour| *colour = change(*colour, *alpha * scale));
        }
    }
}
