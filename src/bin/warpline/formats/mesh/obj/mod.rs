//! Wavefront OBJ files.
//!
//! The crates for this format renumber vertices and drop what they do not know. Here the text is
//! the model: it is cut into parts, which are read, and later copied with changes, in parallel.

mod normals;
mod syntax;
mod write;

use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use self::normals::{Use, Uses};
use self::syntax::{Counts, Kind, Statement, boundary_after, for_each_statement};
use super::points::Vector;
use crate::formats::text::{Cursor, looks_binary};
use crate::memory;
use crate::notes::Note;

const PART_BYTES: usize = 1 << 18;

pub struct Obj<'a> {
    text: &'a [u8],
    parts: Vec<Part>,
    total: Counts,
    pub positions: Vec<Vector>,
    normals: Vec<Vector>,
    uses: Uses,
}

/// A run of whole statements.
struct Part {
    span: Range<usize>,
    before: Counts,
    own: Counts,
}

/// OBJ has no signature, so this looks for text with a vertex, or for an empty scene.
pub fn recognises(bytes: &[u8]) -> bool {
    if looks_binary(bytes) {
        return false;
    }
    let (mut cursor, mut is_empty_scene) = (Cursor::new(bytes), true);
    while !cursor.is_at_end() {
        let statement = Statement::begin(&mut cursor);
        match statement.keyword {
            b"v" => return true,
            b"" | b"mtllib" | b"usemtl" | b"o" | b"g" | b"s" => {}
            _ => is_empty_scene = false,
        }
        statement.finish();
    }
    is_empty_scene
}

impl<'a> Obj<'a> {
    /// `note` hears of normals that cannot be turned.
    pub fn parse(text: &'a [u8], note: &Note<'_>) -> Result<Self> {
        let (parts, total) = survey(text)?;
        let mut positions = memory::zeroed(&[total.vertices])?;
        let mut normals = memory::zeroed(&[total.normals])?;

        let (mut positions_left, mut normals_left) = (&mut positions[..], &mut normals[..]);
        let jobs = Vec::from_iter(parts.iter().filter_map(|part| {
            let positions = positions_left.split_off_mut(..part.own.vertices)?;
            Some((part, positions, normals_left.split_off_mut(..part.own.normals)?))
        }));
        let read = |(part, positions, normals)| Part::read(part, text, total, positions, normals);
        let uses = in_order(jobs.into_par_iter().map(read))?;
        let uses = Uses::new(uses, total.normals)?;
        if total.normals > 0 && uses.all.is_empty() {
            note.say("no face uses the normals, so they were left as they are");
        }
        Ok(Self { text, parts, total, positions, normals, uses })
    }

    /// The vertex of each distinct pairing of a normal with a vertex.
    pub fn vertices_of_uses(&self) -> impl ExactSizeIterator<Item = usize> {
        self.uses.all.iter().map(|pair| pair.vertex as usize)
    }

    /// The normal of each such pairing.
    pub fn normals_of_uses(&self) -> impl ExactSizeIterator<Item = Vector> {
        self.uses.all.iter().map(|pair| self.normals[pair.normal as usize])
    }
}

/// Cuts the text into parts and counts what they define, which negative indices depend on.
fn survey(text: &[u8]) -> Result<(Vec<Part>, Counts)> {
    let (mut spans, mut start) = (Vec::new(), 0);
    while start < text.len() {
        let end = boundary_after(text, start + PART_BYTES);
        spans.push(start..end);
        start = end;
    }
    let counts = in_order(spans.par_iter().map(|span| {
        let mut counts = Counts::default();
        for_each_statement(text, span, |statement| {
            counts.vertices += usize::from(statement.keyword == b"v");
            counts.normals += usize::from(statement.keyword == b"vn");
            Ok(())
        })?;
        Ok(counts)
    }))?;
    let (mut parts, mut total) = (Vec::new(), Counts::default());
    for (span, own) in spans.into_iter().zip(counts) {
        parts.push(Part { span, before: total, own });
        total.vertices += own.vertices;
        total.normals += own.normals;
    }
    ensure!(
        u32::try_from(total.vertices.max(total.normals)).is_ok(),
        "an OBJ must have fewer than 2^32 vertices and normals"
    );
    Ok((parts, total))
}

/// Collects in parallel, but fails with the first error in the file rather than the first in time.
fn in_order<T: Send>(outcomes: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    outcomes.collect::<Vec<_>>().into_iter().collect()
}

impl Part {
    /// Fills in this part's positions and normals, and returns its uses of normals.
    fn read(
        &self,
        text: &[u8],
        total: Counts,
        positions: &mut [Vector],
        normals: &mut [Vector],
    ) -> Result<Vec<Use>> {
        let (mut seen, mut uses) = (self.before, Vec::new());
        for_each_statement(text, &self.span, |statement| {
            match statement.kind()? {
                Kind::Vertex => {
                    positions[seen.vertices - self.before.vertices] = statement.vector()?;
                    seen.vertices += 1;
                }
                Kind::Normal => {
                    normals[seen.normals - self.before.normals] = statement.vector()?;
                    seen.normals += 1;
                }
                Kind::Element => statement.for_each_corner(seen, total, |corner| {
                    let Some(normal) = corner.normal else { return Ok(()) };
                    memory::push(&mut uses, Use { normal: normal.index, vertex: corner.vertex })
                })?,
                Kind::Other => {}
            }
            Ok(())
        })?;
        Ok(uses)
    }
}
