//! The descriptions in which ImageJ, OME and tifffile give a stack's axes.

use std::ops::Range;

use memchr::memmem;
use serde_json::{Value, json};
use tiff::tags::Tag;

use super::fields::Fields;
use super::ome;
use crate::formats::contents::{Change, Series};
use crate::formats::splice::Splicer;
use crate::formats::text::parse;

pub enum Description<'a> {
    /// Lines of `key=value`.
    ImageJ(&'a [u8]),
    Ome(&'a [u8]),
    /// tifffile's JSON, with the array's shape.
    Shaped(Value, Vec<usize>),
    Other,
}

impl<'a> Description<'a> {
    pub fn of(fields: &'a Fields) -> Self {
        let text = fields.text(Tag::ImageDescription).unwrap_or_default().trim_ascii_start();
        let shaped = || {
            let json: Value = serde_json::from_slice(text).ok()?;
            let shape = serde_json::from_value(json.get("shape")?.clone()).ok()?;
            Some(Self::Shaped(json, shape))
        };
        match text {
            [b'{', ..] => shaped().unwrap_or(Self::Other),
            [b'<', ..] if memmem::find(text, b"OME>").is_some() => Self::Ome(text),
            _ if text.starts_with(b"ImageJ=") || text.starts_with(b"SCIFIO=") => Self::ImageJ(text),
            _ => Self::Other,
        }
    }

    /// How many pages of this many samples the directory stands for, if it says so.
    pub fn pages_behind(&self, is_only_directory: bool, samples: usize) -> Option<usize> {
        match self {
            Self::ImageJ(text) if is_only_directory => imagej_count(text, "images="),
            Self::Shaped(json, shape) if json["truncated"] == true => {
                Some(product(shape) / samples)
            }
            _ => None,
        }
    }

    /// The axes that number pages with these sides, from the slowest.
    pub fn page_axes(&self, sides: [usize; 3], is_planar: bool) -> Option<Vec<usize>> {
        let long = |axes: Vec<usize>| axes.into_iter().filter(|&length| length > 1).collect();
        match self {
            Self::ImageJ(text) => {
                let counts = ["frames=", "slices=", "channels="].map(|key| imagej_count(text, key));
                Some(long(counts.into_iter().flatten().collect()))
            }
            Self::Ome(xml) => ome::page_axes(xml, sides[2]).map(long),
            Self::Shaped(_, shape) => Some(shape[..find_page(shape, sides, is_planar)?.0].into()),
            Self::Other => None,
        }
    }

    /// The text for a result of the series `own`, where it needs another.
    pub fn updated(
        self,
        stored @ [height, width, channels]: [usize; 3],
        change: Change,
        series: [&[Series]; 2],
        own: usize,
    ) -> Option<Vec<u8>> {
        let [old, new] = series.map(|all| all[own]);
        let is_resized = [height, width] != [new.layout.height, new.layout.width];
        match self {
            Self::ImageJ(text) => {
                let mut stale = Vec::new();
                if is_resized || change.degrees % 360.0 != 0.0 {
                    stale.extend(["xorigin=", "yorigin="]);
                }
                if change.gives_differences {
                    // The range to display, and the calibration of levels.
                    stale.extend(["min=", "max=", "cf=", "c0=", "c1=", "c2=", "c3=", "c4="]);
                }
                let is_stale =
                    |line: &[u8]| stale.iter().any(|key| line.starts_with(key.as_bytes()));
                let lines = text.split_inclusive(|&byte| byte == b'\n');
                Some(lines.filter(|line| !is_stale(line)).flatten().copied().collect())
            }
            Self::Ome(xml) => ome::updated(xml, change, series),
            Self::Shaped(mut json, mut shape) if is_resized || channels != new.layout.channels => {
                let object = json.as_object_mut()?;
                let Some((start, rows)) = find_page(&shape, stored, old.is_planar) else {
                    object.retain(|key, _| !matches!(key.as_str(), "shape" | "axes"));
                    return serde_json::to_vec(&json).ok();
                };
                let plane = [new.layout.height, new.layout.width];
                shape[rows..rows + 2].copy_from_slice(&plane);
                if channels != new.layout.channels {
                    let last = Some(new.layout.channels).filter(|&channels| channels > 1);
                    shape.splice(start.., plane.into_iter().chain(last));
                    if let Some(Value::String(axes)) = object.get_mut("axes") {
                        let own = if last.is_some() { "YXS" } else { "YX" };
                        *axes = axes.chars().take(start).chain(own.chars()).collect();
                    }
                }
                object["shape"] = json!(shape);
                serde_json::to_vec(&json).ok()
            }
            _ => None,
        }
    }
}

/// It saturates.
pub fn product(shape: &[usize]) -> usize {
    shape.iter().fold(1, |product, &side| product.saturating_mul(side))
}

fn imagej_count(text: &[u8], key: &str) -> Option<usize> {
    let mut lines = text.split(|&byte| byte == b'\n');
    parse(lines.find_map(|line| line.strip_prefix(key.as_bytes()))?.trim_ascii())
}

/// The first axis of a shape that belongs to a page, and the axis of its rows.
fn find_page(shape: &[usize], sides: [usize; 3], is_planar: bool) -> Option<(usize, usize)> {
    let [height, width, channels] = sides;
    let after = if is_planar { 1 } else { channels };
    let rows = (0..shape.len()).rfind(|&axis| {
        shape[axis..].starts_with(&[height, width]) && product(&shape[axis + 2..]) == after
    })?;
    Some((rows.checked_sub(is_planar.into())?, rows))
}

/// The text with these parts replaced, none of which overlap.
pub fn edited(text: &[u8], mut edits: Vec<(Range<usize>, String)>) -> Option<Vec<u8>> {
    edits.sort_by_key(|(part, _)| part.start);
    let mut edited = Vec::new();
    let mut out = Splicer::new(text, 0, &mut edited);
    edits.into_iter().try_for_each(|(part, with)| out.replace(part, with)).ok()?;
    out.finish().ok()?;
    Some(edited)
}

/// Reverses the byte order of ImageJ's labels and display ranges, which follows the file's.
///
/// The first block is a signature, and then the kind and the count of each run of further blocks.
pub fn swap_imagej(mut data: &mut [u8], sizes: &[f64]) -> Option<()> {
    let mut blocks = sizes.iter().map(|&size| data.split_off_mut(..size as usize));
    let header = blocks.next()??.as_chunks_mut::<4>().0;
    header.iter_mut().for_each(|word| word.reverse());
    for &[kind, count] in header.get(1..)?.as_chunks().0 {
        let size = match &u32::from_ne_bytes(kind).to_be_bytes() {
            b"info" | b"labl" | b"prop" => 2,
            b"rang" => 8,
            _ => 1,
        };
        for _ in 0..u32::from_ne_bytes(count) {
            blocks.next()??.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
    }
    Some(())
}
