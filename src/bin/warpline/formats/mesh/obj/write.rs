//! Writing an OBJ back with new positions and normals.

use std::io::Write;

use anyhow::Result;
use rayon::prelude::*;

use super::normals::{Split, Use};
use super::syntax::{Corner, Counts, Kind, Statement, for_each_statement};
use super::{Obj, Part, in_order};
use crate::formats::mesh::points::Vector;
use crate::formats::splice::{Splicer, is_unchanged};
use crate::formats::text::Cursor;
use crate::memory::Buffer;

type Output<'a, 'b> = Splicer<'a, &'b mut Buffer>;

impl Obj<'_> {
    /// `normals` are in the order of [`Self::normals_of_uses`].
    pub fn write(
        &self,
        out: &mut impl Write,
        positions: &[Vector],
        normals: &[Vector],
    ) -> Result<()> {
        let normals = Split::new(&self.uses, &self.normals, normals)?;
        let line_ending = Cursor::new(self.text).next_line();
        let edit = Edit { obj: self, positions, normals, line_ending };
        // A few parts at a time, so that the output is never in memory whole.
        let mut buffers = Vec::new();
        buffers.resize_with(8 * rayon::current_num_threads(), Buffer::default);
        for parts in self.parts.chunks(buffers.len()) {
            let jobs = parts.par_iter().zip(&mut buffers);
            in_order(jobs.map(|(part, buffer)| edit.copy(part, buffer)))?;
            for Buffer(bytes) in &mut buffers {
                out.write_all(bytes)?;
                bytes.clear();
            }
        }
        Ok(())
    }
}

struct Edit<'a> {
    obj: &'a Obj<'a>,
    positions: &'a [Vector],
    normals: Split<'a>,
    /// For the lines that are added.
    line_ending: &'a [u8],
}

impl Edit<'_> {
    fn copy(&self, part: &Part, buffer: &mut Buffer) -> Result<()> {
        let Obj { text, total, .. } = *self.obj;
        let mut out = Splicer::new(&text[..part.span.end], part.span.start, buffer);
        let mut seen = part.before;
        for_each_statement(text, &part.span, |statement| {
            match statement.kind()? {
                Kind::Vertex => {
                    let (old, new) = (&self.obj.positions, self.positions);
                    replace_vector(statement, old[seen.vertices], new[seen.vertices], &mut out)?;
                    seen.vertices += 1;
                }
                Kind::Normal => {
                    self.replace_normal(statement, seen.normals, &mut out)?;
                    seen.normals += 1;
                }
                Kind::Element if self.normals.renumbers() => {
                    statement.for_each_corner(seen, total, |corner| {
                        self.renumber(corner, seen, &mut out)
                    })?
                }
                Kind::Element | Kind::Other => {}
            }
            Ok(())
        })?;
        Ok(out.finish()?)
    }

    /// Added normals go just above the old one, so that each is still defined before it is used.
    fn replace_normal(
        &self,
        statement: &mut Statement<'_, '_>,
        normal: usize,
        out: &mut Output<'_, '_>,
    ) -> Result<()> {
        let run = self.normals.run(normal);
        let (added, last) = (&run[..run.len() - 1], run[run.len() - 1]);
        let mut insert = |bytes: &[u8]| out.replace(statement.start..statement.start, bytes);
        for vector in added {
            insert(b"vn")?;
            for &number in vector {
                insert(b" ")?;
                insert(zmij::Buffer::new().format(number).as_bytes())?;
            }
            insert(self.line_ending)?;
        }
        replace_vector(statement, self.obj.normals[normal], last, out)
    }

    /// An index keeps its sign.
    fn renumber(&self, corner: Corner, seen: Counts, out: &mut Output<'_, '_>) -> Result<()> {
        let Some(normal) = corner.normal else { return Ok(()) };
        let index = self.normals.index_of(Use { normal: normal.index, vertex: corner.vertex })?;
        let mut digits = normal.span;
        let (old, new) = if self.obj.text[digits.start] == b'-' {
            digits.start += 1;
            (seen.normals - normal.index as usize, self.normals.count_for(seen.normals) - index)
        } else {
            (normal.index as usize + 1, index + 1)
        };
        if new != old {
            out.replace(digits, itoa::Buffer::new().format(new))?;
        }
        Ok(())
    }
}

fn replace_vector(
    statement: &mut Statement<'_, '_>,
    old: Vector,
    new: Vector,
    out: &mut Output<'_, '_>,
) -> Result<()> {
    for (old, new) in old.into_iter().zip(new) {
        let span = statement.coordinate()?;
        if !is_unchanged(old, new) {
            out.replace(span, zmij::Buffer::new().format(new))?;
        }
    }
    Ok(())
}
