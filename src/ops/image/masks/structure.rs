//! Which elements are an element's neighbours.

use ndarray::{ArrayD, ArrayRef, Dimension};

use super::volumes::VolumeAxes;
use crate::error::{Result, ensure};

/// Which elements touch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Connectivity {
    /// Those that share a face: 4 neighbours in an image, and 6 in a volume.
    #[default]
    Face,
    /// Also those that share an edge or a corner: 8 neighbours in an image, and 26 in a volume.
    Full,
}

/// A structuring element: the neighbours of an element, as the true entries of a small array that
/// is centred on it. A [`Connectivity`] converts to one, which includes the centre.
///
/// ```
/// use warpline::{Device, Label, Structure, ndarray::array};
///
/// let mask = Device::best().upload(&array![[1_u8, 1], [1, 0]])?;
/// let by_rows = Label::new().structure(Structure::new(&array![[true, true, true]]));
/// assert_eq!(by_rows.run(&mask)?.0.to_host()?, array![[1, 1], [2, 0]]);
/// # Ok::<(), warpline::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
#[doc(alias = "footprint")]
pub struct Structure {
    /// With none, they are those of the connectivity, in as many axes as the work has.
    entries: Option<ArrayD<bool>>,
    connectivity: Connectivity,
    origin: Option<Vec<isize>>,
}

impl From<Connectivity> for Structure {
    fn from(connectivity: Connectivity) -> Self {
        Self { connectivity, ..Self::default() }
    }
}

/// The planes, rows and columns from an element to a neighbour.
pub(super) type Offset = [isize; 3];

impl Structure {
    /// It has an axis for each that the operation works along. Its centre is at half of each length.
    pub fn new<D: Dimension>(entries: &ArrayRef<bool, D>) -> Self {
        Self { entries: Some(entries.to_owned().into_dyn()), ..Self::default() }
    }

    /// Moves the centre by this many entries along each axis, as SciPy's `origin` does.
    pub fn origin(self, origin: impl IntoIterator<Item = isize>) -> Self {
        Self { origin: Some(origin.into_iter().collect()), ..self }
    }

    /// Those of the true entries, in rising order.
    pub(super) fn offsets(&self, axes: &VolumeAxes) -> Result<Vec<Offset>> {
        let rank = axes.named.len();
        let shape = self.entries.as_ref().map_or(&[3; 3][..rank], |entries| entries.shape());
        let origin = self.origin.as_deref().unwrap_or(&[0; 3][..rank]);
        ensure!(
            shape.len() == rank && !shape.contains(&0),
            ShapeMismatch,
            "the structure has shape {shape:?}, but needs {rank} axes that are not empty"
        );
        let centre = |axis: usize| (shape[axis] / 2).wrapping_add_signed(origin[axis]);
        ensure!(
            origin.len() == rank && (0..rank).all(|axis| centre(axis) < shape[axis]),
            InvalidArgument,
            "the origin is {origin:?}, which is not within a structure of shape {shape:?}"
        );
        let holds = |index: &[usize]| match &self.entries {
            Some(entries) => entries[index],
            None if self.connectivity == Connectivity::Full => true,
            None => index.iter().filter(|&&at| at != 1).count() <= 1,
        };
        let held = ndarray::indices(shape).into_iter().filter(|index| holds(index.slice()));
        let mut offsets = Vec::from_iter(
            held.map(|index| axes.spread(|axis| index[axis] as isize - centre(axis) as isize, 0)),
        );
        offsets.sort_unstable();
        Ok(offsets)
    }
}

/// Whether these rising offsets reach one element at most, and the same in opposite directions.
pub(super) fn is_adjacency(offsets: &[Offset]) -> bool {
    let is_mirrored = |(a, b): (&Offset, &Offset)| *a == b.map(|by| -by);
    offsets.as_flattened().iter().all(|by| by.abs() <= 1)
        && offsets.iter().zip(offsets.iter().rev()).all(is_mirrored)
}
