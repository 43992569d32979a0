//! Sparse matrices as `scipy.sparse.save_npz` writes them.

use std::borrow::Cow;
use std::iter;

use anyhow::{Context, Result, bail, ensure};
use warpline::ndarray::Axis;

use super::entries::{Entries, Rows};
use super::zip::Archive;
use crate::formats::npy;
use crate::formats::scalar::{Native, Scalar, Stored};
use crate::memory;
use crate::notes::Note;

/// A file whose arrays have been unpacked.
pub struct Npz<'a> {
    pub shape: (usize, usize),
    /// The type of the values.
    pub scalar: Scalar,
    data: Member<'a>,
    format: String,
    /// SciPy's two arrays of indices, or one 2×N array of rows and columns.
    indices: Vec<Member<'a>>,
}

impl<'a> Npz<'a> {
    pub fn parse(bytes: &'a [u8], note: &Note<'_>) -> Result<Self> {
        let archive = Archive::open(bytes)?;
        let format = npy::parse_word(&archive.read("format")?).context("the array 'format'")?;
        let member = |name| anyhow::Ok(Member { name, file: archive.read(name)? });
        let names: &[_] = match format.as_str() {
            "csr" | "csc" => &["indptr", "indices"],
            "coo" if archive.find("coords")?.is_some() => &["coords"],
            "coo" => &["row", "col"],
            other => bail!(
                "the sparse format is '{other}'; only csr, csc and coo are supported, \
                 so save the result of .tocsr()"
            ),
        };
        let of_matrix = [names, &["format", "shape", "data", "_is_array"]].concat();
        let is_other = |file: &&String| !of_matrix.contains(&file.trim_end_matches(".npy"));
        if let Some(other) = archive.members()?.iter().find(is_other) {
            note.omit(&format!("only the matrix was read, and not {other:?}"))?;
        }
        let read_indices = || names.iter().copied().map(member).collect::<Result<_>>();
        let (indices, data) = rayon::join(read_indices, || member("data"));
        let (indices, data, shape) = (indices?, data?, parse_shape(&member("shape")?)?);
        Ok(Self { shape, scalar: data.vector()?.scalar, data, format, indices })
    }

    /// Whether `i32` holds every index, so that none need be widened.
    pub fn has_narrow_indices(&self) -> bool {
        let is_narrow =
            |it: &Member<'_>| it.array().is_ok_and(|it| it.values.scalar == Scalar::I32);
        self.indices.iter().all(is_narrow) && i32::try_from(self.shape.1).is_ok()
    }

    /// The indices are as the file has them, for `SparseMatrix` to check against the shape.
    pub fn entries<T: Native, I: Index>(&self) -> Result<Entries<'_, T, I>> {
        let values = self.data.vector()?.to_native()?;
        let (rows, columns) = match (self.format.as_str(), &self.indices[..]) {
            ("csr", [starts, columns]) => (Rows::Starts(starts.indices()?), columns.indices()?),
            ("csc", [starts, rows]) => {
                let rows = rows.indices()?;
                let columns = self.columns_of_csc(&starts.indices()?, &rows)?;
                (Rows::Indices(rows), columns.into())
            }
            (_, [rows, columns]) => (Rows::Indices(rows.indices()?), columns.indices()?),
            _ => {
                let (both, array) = (&self.indices[0], self.indices[0].array()?);
                let shape = &array.shape;
                ensure!(matches!(shape[..], [2, _]), "'coords' is not 2xN but {shape:?}");
                both.ensure_integers(array.values)?;
                let both = array.to_native::<I>()?;
                let axis = |at| memory::collect(both.index_axis(Axis(0), at).iter().copied());
                (Rows::Indices(axis(0)?.into()), axis(1)?.into())
            }
        };
        Ok(Entries { rows, columns, values })
    }

    /// The column of each entry. It checks the rows too, while their column is at hand to name.
    fn columns_of_csc<I: Index>(&self, starts: &[I], rows: &[I]) -> Result<Vec<I>> {
        let ((height, width), entries) = (self.shape, rows.len());
        ensure!(
            starts.len().checked_sub(1) == Some(width),
            "'indptr' has {} values, which is not one more than the {width} columns",
            starts.len()
        );
        let (first, last) = (starts[0].into(), starts[width].into());
        ensure!(
            first == 0 && usize::try_from(last) == Ok(entries),
            "'indptr' runs from {first} to {last}, not from 0 to the {entries} entries"
        );
        let mut columns = Vec::new();
        memory::reserve(&mut columns, entries)?;
        for (column, &end) in starts[1..].iter().enumerate() {
            let (start, end) = (columns.len(), end.into());
            let Some(rows) = usize::try_from(end).ok().and_then(|end| rows.get(start..end)) else {
                bail!("'indptr' ends column {column} at {end}, outside {start} to {entries}");
            };
            for row in rows.iter().map(|&row| row.into()) {
                ensure!(
                    usize::try_from(row).is_ok_and(|row| row < height),
                    "column {column} has the row index {row}, but there are {height} rows"
                );
            }
            let column = I::try_from(column).ok().context("there are too many columns")?;
            columns.extend(iter::repeat_n(column, rows.len()));
        }
        Ok(columns)
    }
}

/// `i32` or `i64`, the types in which SciPy keeps indices.
pub trait Index: Native + Into<i64> + TryFrom<usize> {}

impl Index for i32 {}
impl Index for i64 {}

fn parse_shape(member: &Member<'_>) -> Result<(usize, usize)> {
    let sides = member.indices::<i64>()?;
    match sides[..] {
        [rows, columns] if rows >= 0 && columns >= 0 => Ok((rows.try_into()?, columns.try_into()?)),
        [_, _] | [_] => bail!("the shape {sides:?} is not that of a matrix"),
        _ => bail!("a matrix has 2 axes, but this array has {}", sides.len()),
    }
}

/// One array of the archive.
struct Member<'a> {
    name: &'static str,
    file: Cow<'a, [u8]>,
}

impl Member<'_> {
    fn array(&self) -> Result<npy::Array<'_>> {
        npy::parse(&self.file).with_context(|| format!("the array '{}'", self.name))
    }

    fn vector(&self) -> Result<Stored<'_>> {
        let npy::Array { shape, values, .. } = self.array()?;
        ensure!(shape.len() == 1, "'{}' is not a vector: its shape is {shape:?}", self.name);
        Ok(values)
    }

    fn indices<I: Index>(&self) -> Result<Cow<'_, [I]>> {
        let values = self.vector()?;
        self.ensure_integers(values)?;
        values.to_native()
    }

    fn ensure_integers(&self, values: Stored<'_>) -> Result<()> {
        // NumPy makes an empty list an array of floats.
        let is_integral = !values.scalar.is_float() || values.bytes.is_empty();
        ensure!(is_integral, "'{}' holds floats, not integers", self.name);
        if values.scalar == Scalar::U64
            && let Some(n) = values.find_integer(|n| i64::try_from(n).is_err())
        {
            bail!("'{}' holds {n}, which is beyond any matrix", self.name);
        }
        Ok(())
    }
}
