//! The data of a PLY file, as a sequence of values in either encoding.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::header::{Element, Encoding, Property};
use crate::formats::scalar::{Native, Scalar, Stored};
use crate::formats::source::TRUNCATED;
use crate::formats::text::{self, Cursor, quoted};

const UNKNOWN_SIZE: &str = "the size of a value is not known";

#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub cursor: Cursor<'a>,
    pub encoding: Encoding,
}

impl Body<'_> {
    /// Refuses an element whose rows could not fit in the rest of the file.
    pub fn ensure_room_for(&self, element: &Element<'_>) -> Result<()> {
        let least_size = |property: &Property<'_>| match self.encoding {
            Encoding::Ascii => "0 ".len(),
            Encoding::Binary { .. } => property.length.or(property.scalar).map_or(0, Scalar::size),
        };
        let row: usize = element.properties.iter().map(least_size).sum();
        let (rows, left) = (element.rows, self.cursor.rest().len());
        // Text may lack its last line ending.
        let room = left + usize::from(self.encoding == Encoding::Ascii);
        ensure!(
            rows.saturating_mul(row) <= room,
            "{TRUNCATED}: {left} bytes are too few for {rows} rows of {}",
            quoted(element.name)
        );
        Ok(())
    }

    /// Moves over an element. `visit` gets the row, column and place of each value outside a list.
    pub fn walk(
        &mut self,
        element: &Element<'_>,
        mut visit: impl FnMut(usize, usize, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        self.ensure_room_for(element)?;
        if element.properties.is_empty() {
            return Ok(());
        }
        for row in 0..element.rows {
            self.walk_row(element, |column, span| visit(row, column, span)).with_context(|| {
                let place = format!("{} {} of {}", quoted(element.name), row + 1, element.rows);
                match self.encoding {
                    Encoding::Ascii => format!("{}, {place}", self.cursor.line()),
                    Encoding::Binary { .. } => place,
                }
            })?;
        }
        Ok(())
    }

    fn walk_row(
        &mut self,
        element: &Element<'_>,
        mut visit: impl FnMut(usize, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        for (column, property) in element.properties.iter().enumerate() {
            match property.length {
                None => visit(column, self.advance(property.scalar)?)?,
                Some(length) => self.skip_list(length, property.scalar)?,
            }
        }
        // A value too many or too few would otherwise shift every later one unnoticed.
        if self.encoding == Encoding::Ascii && self.cursor.word().is_some() {
            bail!("the values do not match the header's properties");
        }
        Ok(())
    }

    fn skip_list(&mut self, length: Scalar, item: Option<Scalar>) -> Result<()> {
        let span = self.advance(Some(length))?;
        let length = self.value(span, Some(length))?;
        let items = length as usize;
        ensure!(items as f64 == length, "a list cannot have the length {length}");
        (0..items).try_for_each(|_| self.advance(item).map(drop))
    }

    /// Moves over one value, and says where it is.
    fn advance(&mut self, scalar: Option<Scalar>) -> Result<Range<usize>> {
        let size = match self.encoding {
            Encoding::Ascii => {
                self.cursor.skip_space();
                self.cursor.word().context(TRUNCATED)?.len()
            }
            Encoding::Binary { .. } => {
                let size = scalar.context(UNKNOWN_SIZE)?.size();
                ensure!(size <= self.cursor.rest().len(), TRUNCATED);
                self.cursor.at += size;
                size
            }
        };
        Ok(self.cursor.at - size..self.cursor.at)
    }

    pub fn value(&self, span: Range<usize>, scalar: Option<Scalar>) -> Result<f64> {
        let bytes = &self.cursor.text[span];
        let Encoding::Binary { swapped } = self.encoding else { return text::parse_real(bytes) };
        let (scalar, mut value) = (scalar.context(UNKNOWN_SIZE)?, 0.0);
        Stored { scalar, swapped, bytes }.for_each(|number| value = f64::from_number(number));
        Ok(value)
    }
}
