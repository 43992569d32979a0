//! Matrix Market files.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use warpline::ndarray::{Array2, CowArray, IxDyn};
use warpline::num_complex::Complex;

use super::entries::{Entries, Rows};
use crate::formats::scalar::{Native, Number};
use crate::formats::source::TRUNCATED;
use crate::formats::text::{self, Cursor, quoted};
use crate::memory;

/// A file whose header has been read.
pub struct Market<'a> {
    pub shape: (usize, usize),
    pub is_complex: bool,
    layout: Layout,
    symmetry: Symmetry,
    /// How many entries the file lists.
    listed: usize,
    text: Cow<'a, str>,
    /// Just after the size line.
    body: usize,
}

/// What a line of the body holds.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    /// A row, a column and a value.
    Coordinate,
    /// A row and a column, where the value is 1.
    Pattern,
    /// A value. They run down each column in turn.
    Array,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

pub fn recognises(bytes: &[u8]) -> bool {
    after_signature(text::decode(&bytes[..bytes.len().min(4096)]).as_bytes()).is_some()
}

fn after_signature(bytes: &[u8]) -> Option<Cursor<'_>> {
    let mut cursor = Cursor::new(bytes);
    // A careless printf leaves one percent sign of the two.
    cursor.take_while(|byte| text::is_space(byte) || byte == b'%');
    cursor.word()?.eq_ignore_ascii_case(b"MatrixMarket").then_some(cursor)
}

impl<'a> Market<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        // Only text that is not UTF-8 is copied, into up to three times its size.
        memory::ensure_available(&[3, str::from_utf8(bytes).map_or(bytes.len(), |_| 0)])?;
        let text = text::decode(bytes);
        let mut cursor = after_signature(text.as_bytes()).context("not a Matrix Market file")?;
        let (layout, is_complex, symmetry) =
            parse_banner(&mut cursor).with_context(|| cursor.line())?;
        cursor.next_line();
        ensure!(find_data(&mut cursor), "the file is truncated before its size line");
        let (shape, listed) =
            parse_sizes(&mut cursor, layout, symmetry).with_context(|| cursor.line())?;

        let shortest_line = if layout == Layout::Array { "\n0" } else { "\n1 1" };
        let left = cursor.rest().len();
        let room = left / shortest_line.len();
        ensure!(listed <= room, "{TRUNCATED}: {left} bytes are too few for {listed} entries");
        Ok(Self { shape, is_complex, layout, symmetry, listed, body: cursor.at, text })
    }

    pub fn is_sparse(&self) -> bool {
        self.layout != Layout::Array
    }

    pub fn entries<T: Native>(&self) -> Result<Entries<'static, T, usize>> {
        let (mut rows, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
        self.for_each_entry(|row, column, value| {
            memory::push(&mut rows, row)?;
            memory::push(&mut columns, column)?;
            memory::push(&mut values, value.re)
        })?;
        let rows = Rows::Indices(rows.into());
        Ok(Entries { rows, columns: columns.into(), values: values.into() })
    }

    /// An array of zeros, to which `add` adds each entry.
    pub fn to_dense<'b, T: Native, U: Pod>(
        &self,
        add: impl Fn(&mut U, Complex<T>),
    ) -> Result<CowArray<'b, U, IxDyn>> {
        let zeros = memory::zeroed(&[self.shape.0, self.shape.1])?;
        let mut dense = Array2::from_shape_vec(self.shape, zeros)?;
        self.for_each_entry(|row, column, value| {
            add(&mut dense[[row, column]], value);
            Ok(())
        })?;
        Ok(dense.into_dyn().into())
    }

    /// Visits the entries that are listed, and those that symmetry implies.
    fn for_each_entry<T: Native>(
        &self,
        mut visit: impl FnMut(usize, usize, Complex<T>) -> Result<()>,
    ) -> Result<()> {
        let part = |value| T::from_number(Number::Float(value));
        let mut visit =
            |row, column, z: Complex<f64>| visit(row, column, Complex::new(part(z.re), part(z.im)));
        let (mut cursor, listed) =
            (Cursor { text: self.text.as_bytes(), at: self.body }, self.listed);
        let mut places = self.array_places();
        for found in 0..listed {
            ensure!(find_data(&mut cursor), "{TRUNCATED}: it has {found} of its {listed} entries");
            let (row, column, value) =
                self.parse_entry(&mut cursor, &mut places).with_context(|| cursor.line())?;
            visit(row, column, value)?;
            match self.symmetry {
                Symmetry::Symmetric if row != column => visit(column, row, value)?,
                Symmetry::Skew if row != column => visit(column, row, -value)?,
                Symmetry::Hermitian if row != column => visit(column, row, value.conj())?,
                _ => {}
            }
        }
        ensure!(
            !find_data(&mut cursor),
            "{}: there are more entries than the {listed} that the size line gives",
            cursor.line()
        );
        Ok(())
    }

    /// The row and column of each value of an array. With symmetry, it lists the lower triangle.
    fn array_places(&self) -> impl Iterator<Item = (usize, usize)> {
        let (rows, columns) = self.shape;
        (0..columns).flat_map(move |column| {
            let top = match self.symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric | Symmetry::Hermitian => column,
                Symmetry::Skew => column + 1,
            };
            (top..rows).map(move |row| (row, column))
        })
    }

    fn parse_entry(
        &self,
        cursor: &mut Cursor<'_>,
        array_places: &mut impl Iterator<Item = (usize, usize)>,
    ) -> Result<(usize, usize, Complex<f64>)> {
        let (row, column) = match self.layout {
            Layout::Array => array_places.next().context("the array is already full")?,
            Layout::Coordinate | Layout::Pattern => (
                parse_index(cursor, "row", self.shape.0)?,
                parse_index(cursor, "column", self.shape.1)?,
            ),
        };
        let mut number = |missing| text::parse_real(cursor.word().context(missing)?);
        let value = Complex::new(
            if self.layout == Layout::Pattern { 1.0 } else { number("the value is missing")? },
            if self.is_complex { number("the imaginary part is missing")? } else { 0.0 },
        );
        expect_line_end(*cursor)?;
        Ok((row, column, value))
    }
}

/// Also says whether the values are complex.
fn parse_banner(cursor: &mut Cursor<'_>) -> Result<(Layout, bool, Symmetry)> {
    let mut one_of = |choices: &[&'static str]| {
        let word = cursor.word().unwrap_or_default();
        let choice = choices.iter().find(|choice| word.eq_ignore_ascii_case(choice.as_bytes()));
        choice.copied().with_context(|| {
            format!("the banner has {} where {} is supported", quoted(word), choices.join(" or "))
        })
    };
    one_of(&["matrix"])?;
    let storage = one_of(&["coordinate", "array"])?;
    let field = one_of(&["real", "double", "integer", "unsigned-integer", "complex", "pattern"])?;
    let layout = match (storage, field) {
        ("array", "pattern") => bail!("an array cannot be a pattern"),
        ("array", _) => Layout::Array,
        (_, "pattern") => Layout::Pattern,
        _ => Layout::Coordinate,
    };
    let symmetry = match one_of(&["general", "symmetric", "skew-symmetric", "hermitian"])? {
        "general" => Symmetry::General,
        "skew-symmetric" => Symmetry::Skew,
        "hermitian" => Symmetry::Hermitian,
        _ => Symmetry::Symmetric,
    };
    Ok((layout, field == "complex", symmetry))
}

/// The shape, and how many entries follow.
fn parse_sizes(
    cursor: &mut Cursor<'_>,
    layout: Layout,
    symmetry: Symmetry,
) -> Result<((usize, usize), usize)> {
    let mut count = |what: &str| {
        let word = cursor.word().with_context(|| format!("the number of {what} is missing"))?;
        parse_whole(word).with_context(|| format!("{} is not a number of {what}", quoted(word)))
    };
    let (rows, columns) = (count("rows")?, count("columns")?);
    ensure!(
        symmetry == Symmetry::General || rows == columns,
        "a matrix with symmetry is square, but this one is {rows}x{columns}"
    );
    let listed = match (layout, symmetry) {
        (Layout::Coordinate | Layout::Pattern, _) => Some(count("entries")?),
        (_, Symmetry::General) => rows.checked_mul(columns),
        (_, Symmetry::Skew) => rows.checked_mul(rows.saturating_sub(1)).map(|n| n / 2),
        _ => rows.checked_mul(rows.saturating_add(1)).map(|n| n / 2),
    };
    let listed = listed.with_context(|| format!("no file holds a {rows}x{columns} array"))?;
    expect_line_end(*cursor)?;
    Ok(((rows, columns), listed))
}

/// Reads an index that counts from 1, and returns it counted from 0.
fn parse_index(cursor: &mut Cursor<'_>, what: &str, count: usize) -> Result<usize> {
    let word = cursor.word().with_context(|| format!("the {what} is missing"))?;
    let index = parse_whole(word).filter(|index| (1..=count).contains(index));
    Ok(index.with_context(|| format!("the {what} {} is not from 1 to {count}", quoted(word)))? - 1)
}

/// Programs that save a table of floats write 3 as `3.000e+00`.
fn parse_whole(word: &[u8]) -> Option<usize> {
    text::parse(word).or_else(|| {
        let real = text::parse_real(word).ok()?;
        (f64::from(real as u32) == real).then_some(real as usize)
    })
}

/// Moves over blank lines and comments, and says whether anything is left.
fn find_data(cursor: &mut Cursor<'_>) -> bool {
    loop {
        cursor.skip_space();
        if !cursor.rest().starts_with(b"%") {
            return !cursor.is_at_end();
        }
        cursor.next_line();
    }
}

fn expect_line_end(mut cursor: Cursor<'_>) -> Result<()> {
    let Some(word) = cursor.word().filter(|word| word[0] != b'%') else { return Ok(()) };
    bail!("the line should end before {}", quoted(word))
}
