//! The tags that go from an input's page to the output's, as their bytes.

use anyhow::Result;
use image::metadata::Orientation;
use tiff::tags::{ByteOrder, Tag, Type, ValueBuffer};

use super::description;
use super::survey::File;
use crate::formats::metadata::set_xmp_upright;
use crate::formats::scalar::{Native, Scalar, Stored};
use crate::formats::text::parse_real;
use crate::memory;
use crate::notes::Note;

const XMP: Tag = Tag::Unknown(700);
pub const RESOLUTION: [Tag; 2] = [Tag::XResolution, Tag::YResolution];
const IMAGEJ_SIZES: Tag = Tag::Unknown(50838);
const IMAGEJ_DATA: Tag = Tag::Unknown(50839);

#[derive(Clone)]
pub enum Value {
    /// In this machine's byte order.
    Plain(Type, Vec<u8>),
    /// A directory of its own, such as EXIF's.
    Nested(Fields),
}

#[derive(Clone, Default)]
pub struct Fields(pub Vec<(u16, Value)>);

enum Fate {
    Copied,
    Nested,
    /// It says how the samples are stored, or what their range is, which a result says anew.
    Replaced,
    /// It points at other places in the file, or holds a program's own copy of the pixels.
    Lost(&'static str),
}

fn fate_of(tag: u16, kind: Type) -> Fate {
    match tag {
        254..=259 | 263..=266 | 273 | 277..=281 | 284 | 288..=293 | 317 | 322..=325 => {
            Fate::Replaced
        }
        330 | 339..=341 | 347 | 512..=521 | 529..=532 | 32995..=32998 | 50674 => Fate::Replaced,
        34665 | 34853 | 40965 => Fate::Nested,
        33628..=33631 => Fate::Lost("MetaMorph's metadata"),
        34412 => Fate::Lost("Zeiss's metadata"),
        37724 => Fate::Lost("Photoshop's layers"),
        51123 => Fate::Lost("Micro-Manager's metadata"),
        _ if matches!(kind, Type::IFD | Type::IFD8) => Fate::Lost("a private directory"),
        _ => Fate::Copied,
    }
}

impl Fields {
    /// `admit` checks a nested directory before its tags are read.
    pub fn read(
        file: File<'_, '_>,
        directory: &tiff::Directory,
        note: &Note<'_>,
        admit: &mut dyn FnMut(&tiff::Directory) -> Result<()>,
    ) -> Result<Self> {
        let mut fields = Self::read_nested(file, directory, note, admit, 0)?;
        if file.byte_order() != ByteOrder::native() {
            let sizes = fields.numbers(IMAGEJ_SIZES);
            fields.bytes_mut(IMAGEJ_DATA).and_then(|data| description::swap_imagej(data, &sizes));
        }
        Ok(fields)
    }

    fn read_nested(
        file: File<'_, '_>,
        directory: &tiff::Directory,
        note: &Note<'_>,
        admit: &mut dyn FnMut(&tiff::Directory) -> Result<()>,
        depth: usize,
    ) -> Result<Self> {
        let (mut fields, mut buffer) = (Vec::new(), ValueBuffer::empty(Type::BYTE));
        for (tag, entry) in directory.iter() {
            let mut tags = file.read_directory_tags(directory);
            let lost = match fate_of(tag.to_u16(), entry.field_type()) {
                Fate::Replaced => continue,
                Fate::Copied => {
                    tags.find_tag_buf(tag, &mut buffer)?;
                    buffer.set_byte_order(ByteOrder::native());
                    let bytes = memory::collect(buffer.as_bytes().iter().copied())?;
                    fields.push((tag.to_u16(), Value::Plain(buffer.data_type(), bytes)));
                    continue;
                }
                Fate::Nested => {
                    let place = tags.get_tag(tag).and_then(|value| value.into_ifd_pointer());
                    // EXIF holds one more directory. Editors often leave these links dangling.
                    let nested = place.and_then(|it| file.read_directory(it)).ok();
                    let nested = nested.filter(|it| depth < 2 && admit(it).is_ok());
                    let read = |it| Self::read_nested(file, &it, note, admit, depth + 1).ok();
                    if let Some(nested) = nested.and_then(read) {
                        fields.push((tag.to_u16(), Value::Nested(nested)));
                        continue;
                    }
                    "its damaged EXIF"
                }
                Fate::Lost(what) => what,
            };
            note.ensure_kept(&format!("{lost} cannot be carried over"))?;
        }
        Ok(Self(fields))
    }

    pub fn has(&self, tag: Tag) -> bool {
        self.0.iter().any(|(number, _)| *number == tag.to_u16())
    }

    pub fn get(&self, tag: Tag) -> Option<(Type, &[u8])> {
        match self.0.iter().find(|(number, _)| *number == tag.to_u16())? {
            (_, Value::Plain(kind, bytes)) => Some((*kind, bytes)),
            _ => None,
        }
    }

    fn bytes_mut(&mut self, tag: Tag) -> Option<&mut [u8]> {
        match self.0.iter_mut().find(|(number, _)| *number == tag.to_u16())? {
            (_, Value::Plain(_, bytes)) => Some(bytes),
            _ => None,
        }
    }

    /// Without the zeros that end it.
    pub fn text(&self, tag: Tag) -> Option<&[u8]> {
        self.get(tag)?.1.split(|&byte| byte == 0).next()
    }

    /// There are none if the tag is absent or holds something else.
    pub fn numbers(&self, tag: Tag) -> Vec<f64> {
        let (scalar, bytes) = match self.get(tag) {
            Some((Type::SHORT, bytes)) => (Scalar::U16, bytes),
            Some((Type::LONG | Type::RATIONAL, bytes)) => (Scalar::U32, bytes),
            Some((Type::FLOAT, bytes)) => (Scalar::F32, bytes),
            Some((Type::DOUBLE, bytes)) => (Scalar::F64, bytes),
            _ => return Vec::new(),
        };
        let numbers = Stored { scalar, swapped: false, bytes }.map(f64::from_number);
        let numbers = numbers.unwrap_or_default();
        match self.get(tag) {
            Some((Type::RATIONAL, _)) => numbers.chunks(2).map(|it| it[0] / it[1]).collect(),
            _ => numbers,
        }
    }

    pub fn remove(&mut self, tag: Tag) {
        self.0.retain(|(number, _)| *number != tag.to_u16());
    }

    pub fn set<T: bytemuck::Pod>(&mut self, tag: Tag, kind: Type, values: &[T]) {
        self.remove(tag);
        self.0.push((tag.to_u16(), Value::Plain(kind, bytemuck::cast_slice(values).into())));
    }

    pub fn set_text(&mut self, tag: Tag, text: impl AsRef<[u8]>) {
        self.set(tag, Type::ASCII, &[text.as_ref(), b"\0"].concat());
    }

    /// GDAL's value for samples that were not measured.
    pub fn no_data(&self) -> Option<f64> {
        let text = self.text(Tag::GdalNodata)?.trim_ascii();
        parse_real(text).ok()
    }

    pub fn set_no_data(&mut self, value: Option<f64>) {
        match value {
            Some(value) if value.is_nan() => self.set_text(Tag::GdalNodata, "nan"),
            Some(value) if value.abs() < 2e19 => self.set_text(Tag::GdalNodata, value.to_string()),
            Some(value) => self.set_text(Tag::GdalNodata, format!("{value:e}")),
            None => self.remove(Tag::GdalNodata),
        }
    }

    /// Records that the page has been turned upright, so that no viewer turns it again.
    pub fn set_upright(&mut self, applied: Orientation) {
        self.remove(Tag::Orientation);
        if applied != Orientation::NoTransforms {
            self.bytes_mut(XMP).into_iter().for_each(set_xmp_upright);
        }
        if applied.to_exif() > 4 {
            self.swap_resolutions();
        }
    }

    pub fn swap_resolutions(&mut self) {
        let [x, y] = RESOLUTION.map(|tag| tag.to_u16());
        for (number, _) in self.0.iter_mut().filter(|(number, _)| [x, y].contains(number)) {
            *number = x + y - *number;
        }
    }
}
