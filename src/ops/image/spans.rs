//! Where the windows of an operation lie in its user's array.

use ndarray::Dimension;

use super::stack::NamedAxes;
use super::windowed::Needs;
use crate::Border;
use crate::error::{Result, ensure};
use crate::layout::{Axes, Layout};

/// The most axes along which a window that is not separable may be longer than one sample.
const MOST_AXES: usize = 3;

/// A window along one axis. That of output i starts at source sample i + offset.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub axis: usize,
    pub offset: i64,
    pub size: usize,
}

impl Span {
    pub fn is_alone(&self) -> bool {
        (self.offset, self.size) == (0, 1)
    }
}

/// The options that place a window.
#[derive(Clone, Debug, Default)]
pub(super) struct Placement {
    pub axes: NamedAxes,
    pub origins: Option<Axes<isize>>,
}

impl Placement {
    /// For a window with these sides, none of them zero. Unless they are named, its axes are the
    /// array's first, and one more may follow for the channels.
    pub fn spans(&self, shape: &[usize], sizes: &[usize]) -> Result<Axes<Span>> {
        let count = sizes.len();
        let named = self.axes.checked(shape, count..=count)?;
        ensure!(
            named.is_some() || (count..=count + 1).contains(&shape.len()),
            ShapeMismatch,
            "shape {shape:?} has neither the window's {count} axes nor one more for channels: \
             name them with `axes`"
        );
        let axes = named.unwrap_or_else(|| (0..count).collect());
        let origins = self.origins.clone().unwrap_or_else(|| Axes::from_elem(0, count));
        let fits = |(&origin, &size): (&isize, &usize)| {
            (size / 2).checked_add_signed(origin).is_some_and(|before| before < size)
        };
        ensure!(
            origins.len() == count && origins.iter().zip(sizes).all(fits),
            InvalidArgument,
            "the origins are {origins:?}, but each side of {sizes:?} needs one that lies within it"
        );
        let span = |at: usize| {
            let (size, origin) = (sizes[at], origins[at] as i64);
            Span { axis: axes[at], offset: -(size as i64 / 2) - origin, size }
        };
        Ok((0..count).map(span).collect())
    }
}

/// Whether a window that is not separable may have this shape, with that many elements at most.
pub(super) fn expect_window(name: &str, shape: &[usize], most: usize) -> Result<()> {
    ensure!(
        (1..=most).contains(&shape.iter().product()),
        InvalidArgument,
        "{name} has shape {shape:?}, but must have 1 to {most} elements"
    );
    ensure!(
        shape.iter().filter(|&&side| side > 1).count() <= MOST_AXES,
        Unsupported,
        "{name} has shape {shape:?}, but only {MOST_AXES} of its sides may be longer than 1"
    );
    Ok(())
}

/// What windows with these spans and borders need to give an output of this shape.
pub(super) fn needs<D: Dimension>(
    output: D,
    spans: impl IntoIterator<Item = (Span, Border)>,
    scratch_bytes: usize,
) -> Needs<D> {
    let mut needs = Needs { output, halo: (0, 0), wraps: false, scratch_bytes };
    if let Some((span, border)) = spans.into_iter().find(|(span, _)| span.axis == 0) {
        let above = span.offset.unsigned_abs() as usize;
        let (below, is_constant) = (span.size - 1 - above, matches!(border, Border::Constant(_)));
        // A border may mirror as many rows on one side as the window has on the other.
        needs.halo =
            if is_constant { (above, below) } else { (above.max(below), above.max(below)) };
        needs.wraps = border == Border::Wrap;
    }
    needs
}

/// The source, for a target that stands for that many of its rows from `first` on. A span along the
/// rows moves there, and with none the other rows are dropped.
pub(super) fn from_row<'a>(
    first: usize,
    [source, target]: [&Layout; 2],
    spans: impl IntoIterator<Item = &'a mut Span>,
) -> Layout {
    match spans.into_iter().find(|span| span.axis == 0) {
        Some(span) => span.offset += first as i64,
        None if source.shape.is_empty() => {}
        None => return source.narrowed(0, first, target.shape[0]),
    }
    source.clone()
}
