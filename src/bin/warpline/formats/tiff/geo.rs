//! GeoTIFF's tags, which tie pixels to places on Earth, and GDAL's.

use anyhow::Result;
use roxmltree::Document;
use tiff::tags::{Tag, Type};

use super::description::edited;
use super::fields::Fields;
use crate::formats::contents::Change;
use crate::formats::layout::Layout;
use crate::notes::Note;

const SCALE: Tag = Tag::ModelPixelScaleTag;
const TIE_POINTS: Tag = Tag::ModelTiepointTag;
const MATRIX: Tag = Tag::ModelTransformationTag;
const GDAL_METADATA: Tag = Tag::Unknown(42112);
/// The rational polynomials of a satellite's camera.
const CAMERA_MODEL: Tag = Tag::Unknown(50844);
/// The key and the value which say that whole coordinates are pixels' centres, and not their corners.
const PIXEL_IS_POINT: [f64; 4] = [1025.0, 0.0, 1.0, 2.0];

impl Fields {
    pub fn is_map(&self) -> bool {
        let tags = [SCALE, TIE_POINTS, MATRIX, CAMERA_MODEL, Tag::GeoKeyDirectoryTag];
        tags.into_iter().chain([Tag::GdalNodata]).any(|tag| self.has(tag))
    }
}

/// A turn about the centre of an input's page, which becomes the centre of the result's.
struct Turn {
    sin: f64,
    cos: f64,
    /// The x and y of the input's, and of the result's.
    centres: [[f64; 2]; 2],
}

impl Turn {
    /// Where a point of the result lies in the input.
    fn source_of(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let Self { sin, cos, centres: [old, new] } = *self;
        let (x, y) = (x - new[0], y - new[1]);
        [old[0] + x * cos - y * sin, old[1] + x * sin + y * cos]
    }

    fn undone(&self) -> Self {
        Self { sin: -self.sin, cos: self.cos, centres: [self.centres[1], self.centres[0]] }
    }
}

/// Keeps each pixel of the result at its place. `layouts` are the input's and the result's.
pub fn update(
    fields: &mut Fields,
    change: Change,
    layouts: [Layout; 2],
    note: &Note<'_>,
) -> Result<()> {
    if let Some(text) = fields.text(GDAL_METADATA).and_then(|it| without_stale_items(it, change)) {
        fields.set_text(GDAL_METADATA, text);
    }
    let [old, new] = layouts.map(|it| [it.width, it.height]);
    if (old == new && change.degrees % 360.0 == 0.0) || !fields.is_map() {
        return Ok(());
    }
    if fields.has(CAMERA_MODEL) {
        note.omit("its camera model does not hold for the result, and was left out")?;
        fields.remove(CAMERA_MODEL);
    }

    let keys = fields.numbers(Tag::GeoKeyDirectoryTag);
    let inset = if keys.as_chunks().0.contains(&PIXEL_IS_POINT) { 0.5 } else { 0.0 };
    let (sin, cos) = (change.degrees % 360.0).to_radians().sin_cos();
    let [sin, cos] =
        [sin, cos].map(|it| if change.new_width().is_some() { it.round() } else { it });
    let centres = [old, new].map(|sides| sides.map(|side| side as f64 / 2.0 - inset));
    let turn = Turn { sin, cos, centres };

    let [scale, mut ties, mut matrix] = [SCALE, TIE_POINTS, MATRIX].map(|tag| fields.numbers(tag));
    [TIE_POINTS, MATRIX].into_iter().for_each(|tag| fields.remove(tag));
    let [left, top] = turn.source_of([0.0, 0.0]);
    if let (&[wide, high, ref deep @ ..], &[i, j, k, x, y, z]) = (&scale[..], &ties[..]) {
        if (sin, cos) == (0.0, 1.0) {
            fields.set(TIE_POINTS, Type::DOUBLE, &[i, j, k, x + left * wide, y - top * high, z]);
            return Ok(());
        }
        // Only a matrix can say that north is not up.
        let deep = deep.first().copied().unwrap_or(0.0);
        let rows = [
            [wide, 0.0, 0.0, x - i * wide],
            [0.0, -high, 0.0, y + j * high],
            [0.0, 0.0, deep, z - k * deep],
            [0.0, 0.0, 0.0, 1.0],
        ];
        (matrix, ties) = (rows.concat(), Vec::new());
    }
    if (sin, cos) != (0.0, 1.0) {
        fields.remove(SCALE);
    }
    if matrix.len() == 16 {
        for row in matrix.as_chunks_mut().0 {
            let [x, y, z, offset] = *row;
            *row = [x * cos + y * sin, y * cos - x * sin, z, offset + x * left + y * top];
        }
        fields.set(MATRIX, Type::DOUBLE, &matrix);
    }
    if !ties.is_empty() && ties.len().is_multiple_of(6) {
        for [i, j, ..] in ties.as_chunks_mut::<6>().0 {
            [*i, *j] = turn.undone().source_of([*i, *j]);
        }
        fields.set(TIE_POINTS, Type::DOUBLE, &ties);
    }
    Ok(())
}

/// GDAL trusts the statistics that it finds, and would add an offset to differences too.
fn without_stale_items(xml: &[u8], change: Change) -> Option<Vec<u8>> {
    let document = Document::parse(str::from_utf8(xml).ok()?).ok()?;
    let stale = document.root_element().children().filter(|item| {
        item.attribute("name").is_some_and(|name| name.starts_with("STATISTICS_"))
            || (change.gives_differences && item.attribute("role") == Some("offset"))
    });
    edited(xml, stale.map(|item| (item.range(), String::new())).collect())
}
