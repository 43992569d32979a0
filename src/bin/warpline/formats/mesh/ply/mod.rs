//! Stanford PLY files, in text and in both binary byte orders.
//!
//! The crates for this format decode every value and encode it afresh. Here the vertices are found
//! where they lie, and all else is copied.

mod body;
mod header;

use std::io::{self, Write};
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};

use self::body::Body;
use self::header::{Element, Encoding, Header};
use super::splice::Splicer;
use super::{Vector, is_unchanged};
use crate::formats::Scalar;
use crate::formats::text::{Cursor, quoted};
use crate::memory;

const POSITION: [&str; 3] = ["x", "y", "z"];
const NORMALS: [[&str; 3]; 2] = [["nx", "ny", "nz"], ["normal_x", "normal_y", "normal_z"]];

pub struct Ply<'a> {
    vertices: Element<'a>,
    /// At the first vertex.
    body: Body<'a>,
    /// What each property of a vertex is.
    roles: Vec<Role>,
    pub positions: Vec<Vector>,
    /// One for each position, or none.
    pub normals: Vec<Vector>,
}

/// With the axis, where there is one.
#[derive(Clone, Copy)]
enum Role {
    Position(usize),
    Normal(usize),
    Other,
}

pub fn recognises(bytes: &[u8]) -> bool {
    let mut cursor = Cursor::new(bytes);
    cursor.skip_space();
    cursor.word().is_some_and(|word| word.eq_ignore_ascii_case(b"ply"))
}

impl<'a> Ply<'a> {
    /// `note` hears of anything that is copied although it may belong to the shape.
    pub fn parse(bytes: &'a [u8], note: &dyn Fn(&str)) -> Result<Self> {
        let Header { encoding, elements, end } = Header::parse(bytes)?;
        let mut body = Body { cursor: Cursor { text: bytes, at: end }, encoding };
        let (mut ply, mut with_normals) = (None, None);
        for element in elements {
            if element.name == b"vertex" {
                ensure!(ply.is_none(), "the PLY header has two vertex elements");
                ply = Some(Self::read_vertices(element, &mut body)?);
            } else {
                body.walk(&element, |_, _, _| Ok(()))?;
                if NORMALS.iter().any(|names| column_of(&element, names[0]).is_some()) {
                    with_normals = Some(element.name);
                }
            }
        }
        let ply = ply.context("the PLY header has no vertex element")?;

        if let Some(name) = with_normals {
            note(&format!("the normals of {} were left as they are", quoted(name)));
        }
        body.cursor.skip_space();
        if !body.cursor.is_at_end() {
            let extra = body.cursor.rest().len();
            note(&format!("{extra} bytes that the header does not describe were left as they are"));
        }
        Ok(ply)
    }

    fn read_vertices(vertices: Element<'a>, body: &mut Body<'a>) -> Result<Self> {
        let mut roles = memory::collect(vertices.properties.iter().map(|_| Role::Other))?;
        assign(&mut roles, &vertices, POSITION, Role::Position)?;
        let is_present = |name: &&str| column_of(&vertices, name).is_some();
        let normal = NORMALS.into_iter().find(|names| names.iter().any(is_present));
        if let Some(names) = normal {
            assign(&mut roles, &vertices, names, Role::Normal)?;
        }

        body.ensure_room_for(&vertices)?;
        let mut positions = memory::zeroed::<Vector>(&[vertices.rows])?;
        let mut normals = memory::zeroed::<Vector>(&[normal.map_or(0, |_| vertices.rows)])?;
        let start = *body;
        body.walk(&vertices, |row, column, span| {
            let number = match roles[column] {
                Role::Position(axis) => &mut positions[row][axis],
                Role::Normal(axis) => &mut normals[row][axis],
                Role::Other => return Ok(()),
            };
            *number = start.value(span, vertices.properties[column].scalar)?;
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
            let (old, new) = match self.roles[column] {
                Role::Position(axis) => (self.positions[row][axis], positions[row][axis]),
                Role::Normal(axis) => (self.normals[row][axis], normals[row][axis]),
                Role::Other => return Ok(()),
            };
            if self.vertices.properties[column].scalar == Scalar::F32 {
                self.replace(&mut out, span, old as f32, new as f32)?;
            } else {
                self.replace(&mut out, span, old, new)?;
            }
            Ok(())
        })?;
        Ok(out.finish()?)
    }

    fn replace<T: zmij::Float + bytemuck::Pod + Into<f64>>(
        &self,
        out: &mut Splicer<'_, impl Write>,
        span: Range<usize>,
        old: T,
        mut new: T,
    ) -> io::Result<()> {
        if is_unchanged(old.into(), new.into()) {
            return Ok(());
        }
        let Encoding::Binary { swapped } = self.body.encoding else {
            return out.replace(span, zmij::Buffer::new().format(new));
        };
        let bytes = bytemuck::bytes_of_mut(&mut new);
        if swapped {
            bytes.reverse();
        }
        out.replace(span, bytes)
    }
}

fn column_of(element: &Element<'_>, name: &str) -> Option<usize> {
    let named = |property: &header::Property<'_>| property.name == name.as_bytes();
    element.properties.iter().position(named)
}

/// Gives the properties with these names their role.
fn assign(
    roles: &mut [Role],
    vertices: &Element<'_>,
    names: [&str; 3],
    role: fn(usize) -> Role,
) -> Result<()> {
    for (axis, name) in names.into_iter().enumerate() {
        let Some(column) = column_of(vertices, name) else {
            bail!("the vertices have no property {name}");
        };
        let property = &vertices.properties[column];
        ensure!(
            property.scalar.is_float() && property.length.is_none(),
            "the vertices' property {name} must be a float or a double"
        );
        roles[column] = role(axis);
    }
    Ok(())
}
