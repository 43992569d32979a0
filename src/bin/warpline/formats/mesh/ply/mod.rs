//! Stanford PLY files, in text and in both binary byte orders.
//!
//! The crates for this format decode every value and encode it afresh. Here the vertices are found
//! where they lie, and all else is copied.

mod body;
mod header;

use std::io::{self, Write};
use std::ops::Range;

use anyhow::{Context, Error, Result, ensure};

use self::body::Body;
use self::header::{Element, Encoding, Header, Property};
use super::points::Vector;
use crate::formats::scalar::Scalar;
use crate::formats::splice::{Splicer, is_unchanged};
use crate::formats::text::{Cursor, quoted};
use crate::memory;
use crate::notes::Note;

const POSITION: [&str; 3] = ["x", "y", "z"];
const NORMALS: [[&str; 3]; 2] = [["nx", "ny", "nz"], ["normal_x", "normal_y", "normal_z"]];

pub struct Ply<'a> {
    vertices: Element<'a>,
    /// At the first vertex.
    body: Body<'a>,
    /// For each property of a vertex, its place among the six numbers of a position and a normal.
    roles: Vec<Option<usize>>,
    pub positions: Vec<Vector>,
    /// One for each position, or none.
    pub normals: Vec<Vector>,
}

pub fn recognises(bytes: &[u8]) -> bool {
    let mut cursor = Cursor::new(bytes);
    cursor.skip_space();
    cursor.word().is_some_and(|word| word.eq_ignore_ascii_case(b"ply"))
}

impl<'a> Ply<'a> {
    /// `note` hears of anything that is copied although it may belong to the shape.
    pub fn parse(bytes: &'a [u8], note: &Note<'_>) -> Result<Self> {
        let header = Header::parse(bytes)?;
        let doubt = header.doubt.clone();
        Self::read(header, bytes, note)
            .map_err(|error| doubt.into_iter().fold(error, Error::context))
    }

    fn read(header: Header<'a>, text: &'a [u8], note: &Note<'_>) -> Result<Self> {
        let Header { encoding, elements, end, doubt } = header;
        let mut body = Body { cursor: Cursor { text, at: end }, encoding };
        let mut ply = None;
        for element in elements {
            let name = quoted(element.name);
            if element.name == b"vertex" {
                ensure!(ply.is_none(), "the PLY header has two vertex elements");
                ply = Some(Self::read_vertices(element, &mut body)?);
                continue;
            }
            if NORMALS.iter().any(|names| column_of(&element, names[0]).is_some()) {
                note.say(&format!("the normals of {name} were left as they are"));
            }
            let is_opaque = element.properties.iter().any(|property| property.scalar.is_none());
            if is_opaque && encoding != Encoding::Ascii && ply.is_some() {
                note.say(&format!("{name} has an unknown type, so the rest was copied unchecked"));
                body.cursor.at = text.len();
                break;
            }
            body.walk(&element, |_, _, _| Ok(()))?;
        }
        let ply = ply.context("the PLY header has no vertex element")?;

        body.cursor.skip_space();
        if let extra @ 1.. = body.cursor.rest().len() {
            // A mistyped property would have shifted every value after it.
            ensure!(doubt.is_none(), "{extra} bytes follow what the rest of the header describes");
            note.say(&format!(
                "{extra} bytes that the header does not describe were left as they are"
            ));
        }
        Ok(ply)
    }

    fn read_vertices(vertices: Element<'a>, body: &mut Body<'a>) -> Result<Self> {
        let is_present = |name: &&str| column_of(&vertices, name).is_some();
        let normal = NORMALS.into_iter().find(|names| names.iter().any(is_present));
        let mut roles = memory::collect(vertices.properties.iter().map(|_| None))?;
        for (role, name) in POSITION.into_iter().chain(normal.into_iter().flatten()).enumerate() {
            let column = column_of(&vertices, name);
            let column = column.with_context(|| format!("the vertices have no property {name}"))?;
            let Property { scalar, length, .. } = vertices.properties[column];
            let is_real = matches!((scalar, length), (Some(Scalar::F32 | Scalar::F64), None));
            ensure!(is_real, "the vertices' property {name} must be a float or a double");
            roles[column] = Some(role);
        }

        body.ensure_room_for(&vertices)?;
        let mut positions = memory::zeroed::<Vector>(&[vertices.rows])?;
        let mut normals = memory::zeroed::<Vector>(&[normal.map_or(0, |_| vertices.rows)])?;
        let start = *body;
        body.walk(&vertices, |row, column, span| {
            let Some(role) = roles[column] else { return Ok(()) };
            let value = start.value(span, vertices.properties[column].scalar)?;
            [&mut positions, &mut normals][role / 3][row][role % 3] = value;
            Ok(())
        })?;
        Ok(Self { vertices, body: start, roles, positions, normals })
    }

    /// Writes the file back with these in place of its own.
    pub fn write(
        &self,
        out: &mut impl Write,
        positions: &[Vector],
        normals: &[Vector],
    ) -> Result<()> {
        let mut body = self.body;
        let mut out = Splicer::new(body.cursor.text, 0, out);
        body.walk(&self.vertices, |row, column, span| {
            let Some(role) = self.roles[column] else { return Ok(()) };
            let is_single = self.vertices.properties[column].scalar == Some(Scalar::F32);
            let [old, new] = [[&self.positions[..], &self.normals], [positions, normals]]
                .map(|vectors| vectors[role / 3][row][role % 3])
                .map(|number| if is_single { f64::from(number as f32) } else { number });
            Ok(match self.body.encoding {
                _ if is_unchanged(old, new) => Ok(()),
                encoding if is_single => replace(&mut out, span, encoding, new as f32),
                encoding => replace(&mut out, span, encoding, new),
            }?)
        })?;
        Ok(out.finish()?)
    }
}

fn replace(
    out: &mut Splicer<'_, impl Write>,
    span: Range<usize>,
    encoding: Encoding,
    mut number: impl zmij::Float + bytemuck::Pod,
) -> io::Result<()> {
    if encoding == (Encoding::Binary { swapped: true }) {
        bytemuck::bytes_of_mut(&mut number).reverse();
    }
    match encoding {
        Encoding::Ascii => out.replace(span, zmij::Buffer::new().format(number)),
        Encoding::Binary { .. } => out.replace(span, bytemuck::bytes_of(&number)),
    }
}

fn column_of(element: &Element<'_>, name: &str) -> Option<usize> {
    element.properties.iter().position(|property| property.name == name.as_bytes())
}
