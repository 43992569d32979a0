//! STL, in binary and in text.
//!
//! The crates for this format drop its header, its names and its facets' colours. Here the numbers
//! are found where they lie, and all else is copied.

use std::io::Write;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use super::points::Vector;
use crate::formats::source::TRUNCATED;
use crate::formats::splice::{Splicer, is_unchanged};
use crate::formats::text::{self, Cursor, quoted};
use crate::memory;
use crate::notes::Note;

/// The bytes of a binary file's title and count of facets.
const HEADER: usize = 84;
/// The bytes of a binary facet: twelve floats, and two bytes that some programs use for its colour.
const FACET: usize = 50;

/// Where the three numbers of a normal or a corner lie.
type Spans = [Range<usize>; 3];

struct Facet {
    /// Some writers of text leave it out.
    normal: Option<Spans>,
    corners: [Spans; 3],
}

pub struct Stl<'a> {
    bytes: &'a [u8],
    /// How many facets a binary file has.
    binary_facets: Option<usize>,
    /// Three for each facet.
    pub positions: Vec<Vector>,
}

/// Whether the bytes can only be STL. A binary file has no signature, but its size gives it away.
pub fn recognises(bytes: &[u8]) -> bool {
    let mut cursor = Cursor::new(bytes);
    cursor.skip_space();
    let start = cursor.rest().get(..5);
    start.is_some_and(|word| word.eq_ignore_ascii_case(b"solid")) || has_binary_size(bytes)
}

fn stated_facets(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(HEADER - 4..)?.first_chunk()?) as usize)
}

fn has_binary_size(bytes: &[u8]) -> bool {
    stated_facets(bytes).is_some_and(|facets| HEADER + facets * FACET == bytes.len())
}

/// A binary file's title may start with `solid` too, but its count and its floats have zero bytes.
fn is_binary(bytes: &[u8]) -> bool {
    let is_text = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    let has_count = !bytes.get(HEADER - 4..HEADER).is_some_and(|count| count.iter().all(is_text));
    has_binary_size(bytes) || (has_count && text::looks_binary(bytes))
}

impl<'a> Stl<'a> {
    /// `note` hears of bytes that are copied unread.
    pub fn parse(bytes: &'a [u8], note: &Note<'_>) -> Result<Self> {
        let binary_facets = is_binary(bytes).then(|| count_facets(bytes, note)).transpose()?;
        let stl = Self { bytes, binary_facets, positions: Vec::new() };
        let mut positions = Vec::new();
        stl.walk(|facet| {
            facet.corners.iter().try_for_each(|it| memory::push(&mut positions, stl.vector(it)?))
        })?;
        Ok(Self { positions, ..stl })
    }

    /// Writes the file back with these corners, and with the normals that they give.
    pub fn write(&self, out: &mut impl Write, positions: &[Vector]) -> Result<()> {
        let mut out = Splicer::new(self.bytes, 0, out);
        let mut triangles = positions.as_chunks::<3>().0.iter();
        self.walk(|Facet { normal, corners }| {
            let triangle = triangles.next().context("a facet has no corners")?;
            let normal = normal.map(|spans| (spans, normal_of(triangle)));
            for (spans, vector) in normal.into_iter().chain(corners.into_iter().zip(*triangle)) {
                for (span, new) in spans.into_iter().zip(vector) {
                    match self.binary_facets {
                        _ if is_unchanged(self.number(&span)?, new) => {}
                        Some(_) => out.replace(span, (new as f32).to_le_bytes())?,
                        None => out.replace(span, zmij::Buffer::new().format(new))?,
                    }
                }
            }
            Ok(())
        })?;
        Ok(out.finish()?)
    }

    fn vector(&self, [x, y, z]: &Spans) -> Result<Vector> {
        Ok([self.number(x)?, self.number(y)?, self.number(z)?])
    }

    fn number(&self, span: &Range<usize>) -> Result<f64> {
        let bytes = &self.bytes[span.clone()];
        match self.binary_facets {
            Some(_) => Ok(f32::from_le_bytes(bytes.try_into()?).into()),
            None => text::parse_real(bytes),
        }
    }

    fn walk(&self, mut visit: impl FnMut(Facet) -> Result<()>) -> Result<()> {
        let Some(facets) = self.binary_facets else {
            let mut cursor = Cursor::new(self.bytes);
            return walk_text(&mut cursor, visit).with_context(|| cursor.line());
        };
        (0..facets).try_for_each(|facet| {
            let [normal, corners @ ..] = [0, 12, 24, 36].map(|vector| {
                [0, 4, 8].map(|axis| HEADER + facet * FACET + vector + axis).map(|at| at..at + 4)
            });
            visit(Facet { normal: Some(normal), corners })
        })
    }
}

fn count_facets(bytes: &[u8], note: &Note<'_>) -> Result<usize> {
    let stated = stated_facets(bytes).context(TRUNCATED)?;
    let body = &bytes[HEADER..];
    let held = body.len() / FACET;
    ensure!(held >= stated, "{TRUNCATED}: it holds {held} of {stated} facets");
    let rest = &body[stated * FACET..];
    if rest.iter().all(|&byte| text::is_space(byte)) {
        return Ok(stated);
    }
    if rest.len().is_multiple_of(FACET) {
        // A writer that cannot seek leaves the count at zero.
        ensure!(stated == 0, "its header counts {stated} facets, but it holds {held}");
        return Ok(held);
    }
    ensure!(stated > 0, "its header counts no facets, but {} bytes follow", rest.len());
    note.say(&format!("{} bytes after the last facet were left as they are", rest.len()));
    Ok(stated)
}

/// Leaves the cursor at any fault. Words may be in any letter case, and spread over lines in any way.
fn walk_text(cursor: &mut Cursor<'_>, mut visit: impl FnMut(Facet) -> Result<()>) -> Result<()> {
    let (mut normal, mut corners, mut is_ended) = (None, Vec::new(), false);
    while let Some(word) = next_word(cursor) {
        let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
        let begins = |keyword| starts_with(word, keyword);
        // Some writers put a space after `end`.
        let ended = if is("end") { cursor.word().unwrap_or_default() } else { &word[..0] };
        let ends = |what: &str| {
            starts_with(ended, what) || (begins("end") && starts_with(&word[3..], what))
        };
        if is("vertex") {
            ensure!(corners.len() < 3, "a facet has more than three corners");
            corners.push(three_numbers(cursor)?);
        } else if is("normal") {
            ensure!(normal.is_none() && corners.is_empty(), "the facet before has no endfacet");
            normal = Some(three_numbers(cursor)?);
        } else if ends("facet") {
            let all = <&[Spans; 3]>::try_from(&corners[..]).ok();
            let all =
                all.with_context(|| format!("a facet has {} corners, not 3", corners.len()))?;
            visit(Facet { normal: normal.take(), corners: all.clone() })?;
            corners.clear();
        } else if begins("solid") || ends("solid") {
            ensure!(normal.is_none() && corners.is_empty(), "the last facet has no endfacet");
            is_ended = !begins("solid");
            skip_name(cursor);
        } else if is("facet") {
            is_ended = false;
        } else if is("color") || begins("#") {
            cursor.next_line();
        } else if !(is("outer") || is("loop") || ends("loop")) {
            let is_last = cursor.rest().iter().all(|&byte| text::is_space(byte));
            ensure!(is_ended || !is_last, TRUNCATED);
            bail!("{} is not a word of STL", quoted(word));
        }
    }
    ensure!(is_ended && corners.is_empty(), "{TRUNCATED}: it has no endsolid");
    Ok(())
}

fn starts_with(word: &[u8], keyword: &str) -> bool {
    word.get(..keyword.len()).is_some_and(|start| start.eq_ignore_ascii_case(keyword.as_bytes()))
}

fn next_word<'a>(cursor: &mut Cursor<'a>) -> Option<&'a [u8]> {
    cursor.skip_space();
    // Files that were joined together have a mark before each solid.
    cursor.skip(text::BYTE_ORDER_MARK);
    cursor.word()
}

/// A name runs to the end of its line, unless the first facet is on that line too.
fn skip_name(cursor: &mut Cursor<'_>) {
    loop {
        let mut ahead = *cursor;
        let [first, second, third] = [(); 3].map(|()| ahead.word().unwrap_or_default());
        let is_facet = starts_with(first, "facet") && starts_with(second, "normal");
        if (is_facet && text::parse_real(third).is_ok()) || cursor.word().is_none() {
            return;
        }
    }
}

fn three_numbers(cursor: &mut Cursor<'_>) -> Result<Spans> {
    let mut number = || {
        let word = next_word(cursor).filter(|_| !cursor.is_at_end()).context(TRUNCATED)?;
        text::parse_real(word)?;
        anyhow::Ok(cursor.at - word.len()..cursor.at)
    };
    Ok([number()?, number()?, number()?])
}

/// The unit normal by the right-hand rule, or zero where the triangle has no area.
fn normal_of([a, b, c]: &[Vector; 3]) -> Vector {
    let [u, v] = [b, c].map(|corner| [0, 1, 2].map(|axis| corner[axis] - a[axis]));
    let cross = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| u[i] * v[j] - u[j] * v[i]);
    let length = cross[0].hypot(cross[1]).hypot(cross[2]);
    if length.is_normal() { cross.map(|part| part / length) } else { [0.0; 3] }
}
