//! Lines, images and volumes sampled where a matrix says.

use std::marker::PhantomData;

use ndarray::{Array2, ArrayRef2, ArrayRef3, Dimension, Ix3, aview1, aview2};

use super::sampler::{Mapping, Operands, PerFrame, Places, Sampling, sampling_options, widened};
use crate::error::{Result, during, ensure, error};
use crate::layout::Axes;
use crate::{DeviceArray, Float, Real, Storage, StorageMut, View};

/// An affine warp along one to three axes, or a perspective warp along two.
///
/// The matrix takes a pixel of the **output**, as (row, column, 1), to its place in the input, as
/// in `scipy.ndimage.affine_transform`. OpenCV's matrices go the other way, with the column first.
/// Integers round to the nearest level. Near a tie, devices may differ by one. `M` is the device
/// array of matrices, if it borrows one.
///
/// ```
/// use warpline::{Device, Warp, ndarray::array};
///
/// let image = Device::best().upload(&array![[10_u8, 20, 40]])?;
/// let moved = Warp::affine([[1.0, 0.0, 0.0], [0.0, 1.0, 0.5]]).run(&image)?;
/// assert_eq!(moved.to_vec()?, [15, 30, 20]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Warp<M = ()> {
    map: Map,
    lengths: Option<Vec<usize>>,
    sampling: Sampling,
    borrowed: PhantomData<M>,
}

#[derive(Clone, Debug)]
enum Map {
    Matrix(Array2<f64>),
    PerFrame(PerFrame),
    Shift(Vec<f64>),
    Zoom { aligns_corners: bool },
}

impl Warp {
    /// The matrix is n×(n + 1), for an affine warp along n axes of which it changes at most three, or
    /// 3×3 for a [`perspective`](Self::perspective).
    pub fn new(matrix: &ArrayRef2<f64>) -> Self {
        Self::by(Map::Matrix(matrix.to_owned()))
    }

    /// The matrix's rows give the input's row and column.
    pub fn affine(matrix: [[f64; 3]; 2]) -> Self {
        Self::new(&aview2(&matrix))
    }

    /// The matrix's first two rows give the input's row and column, once they are divided by what
    /// the third gives. Where that is zero, the result is the border's constant, or else zero.
    pub fn perspective(matrix: [[f64; 3]; 3]) -> Self {
        Self::new(&aview2(&matrix))
    }

    /// A matrix for each frame, as [`new`](Self::new) takes them. Frames count in row-major order.
    pub fn each(matrices: &ArrayRef3<f64>) -> Self {
        Self::by(Map::PerFrame(PerFrame::of_host(matrices)))
    }

    /// [`each`](Self::each), with matrices that stay on the device. A place that is not finite gives
    /// the border's constant, or else zero.
    pub fn each_on_device<F: Float>(
        matrices: &DeviceArray<F, Ix3, impl Storage>,
    ) -> Warp<View<'_, F, Ix3>> {
        Warp::by(Map::PerFrame(PerFrame::of_device(matrices)))
    }

    /// Moves the content forwards by this many pixels along each axis: `scipy.ndimage.shift`.
    pub fn shift(distances: impl AsRef<[f64]>) -> Self {
        Self::by(Map::Shift(distances.as_ref().into()))
    }

    /// Stretches each axis to this length: `scipy.ndimage.zoom`. The centres of the outermost pixels
    /// stay in place, as by SciPy's default. Unlike [`Resize`](crate::Resize), it does not filter
    /// as it shrinks.
    ///
    /// ```
    /// use warpline::{Device, Warp};
    ///
    /// let line = Device::best().upload_slice(&[0_u8, 30])?;
    /// assert_eq!(Warp::zoom([4]).run(&line)?.to_vec()?, [0, 10, 20, 30]);
    /// # Ok::<(), warpline::Error>(())
    /// ```
    pub fn zoom(lengths: impl AsRef<[usize]>) -> Self {
        Self::by(Map::Zoom { aligns_corners: true }).shape(lengths)
    }

    /// A [`zoom`](Self::zoom) in which the outer edges of the outermost pixels stay in place, as with
    /// SciPy's `grid_mode=True`.
    pub fn zoom_grid(lengths: impl AsRef<[usize]>) -> Self {
        Self::by(Map::Zoom { aligns_corners: false }).shape(lengths)
    }
}

impl<M> Warp<M> {
    fn by(map: Map) -> Self {
        Self { map, lengths: None, sampling: Sampling::default(), borrowed: PhantomData }
    }

    /// The rows and columns of the result. By default they are the image's.
    pub fn size(self, (rows, columns): (usize, usize)) -> Self {
        self.shape([rows, columns])
    }

    /// [`size`](Self::size), with a length for each axis that it works along.
    pub fn shape(self, lengths: impl AsRef<[usize]>) -> Self {
        Self { lengths: Some(lengths.as_ref().into()), ..self }
    }

    sampling_options!();

    /// The warped array.
    ///
    /// # Errors
    /// If a matrix on the host is not finite, there is not one for each frame, the size has a zero,
    /// or the axes, the border, the type or the channels do not suit the options. An empty image can
    /// only be given a size with a constant border.
    pub fn run<T: Real, D: Dimension>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
    ) -> Result<DeviceArray<T, D>> {
        let mut output = during("warp", || {
            let mut dim = image.raw_dim();
            self.plan(dim.slice_mut())?;
            image.device().unwritten(dim)
        })?;
        self.run_into(image, &mut output)?;
        Ok(output)
    }

    /// [`run`](Self::run), into an array or view of yours. It allocates no device memory once warm.
    ///
    /// # Errors
    /// As for `run`, or if the output has the wrong shape or device. It is then not written.
    pub fn run_into<T: Real, D: Dimension>(
        &self,
        image: &DeviceArray<T, D, impl Storage>,
        output: &mut DeviceArray<T, D, impl StorageMut>,
    ) -> Result<()> {
        during("warp", || {
            let mut dim = image.raw_dim();
            let (axes, places) = self.plan(dim.slice_mut())?;
            let arrays = Operands::checked(image, output, dim.slice(), &axes)?;
            // SAFETY: the image and the matrices are borrowed, and the output exclusively.
            unsafe { self.sampling.run(arrays, places) }
        })
    }

    /// The axes and the places for an input of this shape, which becomes that of the output.
    fn plan(&self, shape: &mut [usize]) -> Result<(Axes<usize>, Places<'_>)> {
        let (count, mapping) = match &self.map {
            Map::Matrix(matrix) => kind_of(matrix.shape())?,
            Map::PerFrame(matrices) => kind_of(&matrices.shape()[1..])?,
            Map::Shift(distances) => (distances.len(), Mapping::Affine),
            Map::Zoom { .. } => (self.lengths.as_ref().map_or(0, Vec::len), Mapping::Scaling),
        };
        let axes = self.sampling.checked_axes(shape, count)?;
        let from = Axes::from_iter(axes.iter().map(|&axis| shape[axis]));
        let to = self.lengths.as_deref().unwrap_or(&from);
        ensure!(
            self.lengths.is_none() || (to.len() == count && !to.contains(&0)),
            InvalidArgument,
            "the size is {to:?}, but must have {count} lengths and no zero"
        );
        axes.iter().zip(to).for_each(|(&axis, &length)| shape[axis] = length);

        let diagonal = |of_axis: &dyn Fn(usize) -> [f64; 2]| {
            Array2::from_shape_fn((count, count + 1), |(row, column)| match column {
                _ if column == row => of_axis(row)[0],
                _ if column == count => of_axis(row)[1],
                _ => 0.0,
            })
        };
        let (matrix, half) = match &self.map {
            Map::PerFrame(matrices) => {
                expect_few_axes(count)?;
                return Ok((axes, Places::PerFrame(mapping, matrices)));
            }
            Map::Matrix(matrix) => (matrix.clone(), 0.0),
            Map::Shift(distances) => (diagonal(&|axis| [1.0, -distances[axis]]), 0.0),
            Map::Zoom { aligns_corners: true } => {
                let step = |axis: usize| match to[axis] {
                    1 => 1.0,
                    length => (from[axis] as f64 - 1.0) / (length - 1) as f64,
                };
                (diagonal(&|axis| [step(axis), 0.0]), 0.0)
            }
            Map::Zoom { aligns_corners: false } => {
                (diagonal(&|axis| [from[axis] as f64 / to[axis] as f64, -0.5]), 0.5)
            }
        };
        for ((row, column), entry) in matrix.indexed_iter() {
            ensure!(
                entry.is_finite(),
                InvalidArgument,
                "the matrix has {entry} at [{row}, {column}], but must be finite"
            );
        }
        let is_divided =
            mapping == Mapping::Perspective && matrix.row(2) != aview1(&[0.0, 0.0, 1.0]);
        let mapping =
            if mapping == Mapping::Perspective && !is_divided { Mapping::Affine } else { mapping };

        // An axis that stays as it is costs less as frames or channels. Two are no slower than one.
        let mut kept = Axes::from_iter(0..count);
        for axis in (0..count).rev().filter(|_| self.sampling.keeps_whole_places()) {
            let is_own = |other| {
                let identity = f64::from(u8::from(other == axis));
                matrix[[axis, other]] == identity && matrix[[other, axis]] == identity
            };
            let is_still = from[axis] == to[axis] && matrix[[axis, count]] == -half;
            if kept.len() > 2 && is_still && (0..count).all(is_own) {
                kept.remove(axis);
            }
        }
        expect_few_axes(kept.len())?;
        // The column of constants, and a perspective's last row, come after those of the axes.
        let given = |at: usize| kept.get(at).copied().unwrap_or(count);
        let matrix = widened(kept.len(), mapping, |y, x| matrix[[given(y), given(x)]]);
        Ok((kept.iter().map(|&at| axes[at]).collect(), Places::Matrix(mapping, matrix, half)))
    }
}

fn expect_few_axes(count: usize) -> Result<()> {
    ensure!(count <= 3, Unsupported, "it would change {count} axes, but can change at most 3");
    Ok(())
}

/// The axes and the mapping of a matrix with this shape.
fn kind_of(shape: &[usize]) -> Result<(usize, Mapping)> {
    match *shape {
        [3, 3] => Ok((2, Mapping::Perspective)),
        [rows, columns] if columns == rows + 1 => Ok((rows, Mapping::Affine)),
        _ => Err(error!(ShapeMismatch, "a matrix is {shape:?}, but must be n×(n + 1) or 3×3")),
    }
}
