//! Writes TIFFs of any pages and tags, and reads those that the command writes.

use std::io::Cursor;

use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::encoder::{Rational, TiffEncoder};
use tiff::tags::Tag;
use warpline::ndarray::{Array3, Array4, Axis};

use crate::files::encode;
use crate::support::{decode, noise};

pub const DESCRIPTION: u16 = 270;
pub const NO_DATA: u16 = 42_113;
pub const PLANAR: (u16, Field<'_>) = (284, Field::Shorts(&[2]));

#[derive(Clone, Copy)]
pub enum Field<'a> {
    Shorts(&'a [u16]),
    Doubles(&'a [f64]),
    Ratio(u32),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// The offset of a directory with these tags.
    Nested(&'a [(u16, Field<'a>)]),
    /// The offset of a page that is not in the file's chain.
    Child(&'a Page<'a>),
}

pub struct Page<'a> {
    /// NumPy's code for the type.
    pub code: &'a str,
    pub image: Array3<f64>,
    /// They replace the usual ones.
    pub tags: &'a [(u16, Field<'a>)],
}

type Encoder<'a> = TiffEncoder<&'a mut Cursor<Vec<u8>>>;

/// Pages × rows × columns × channels of whole numbers from 0 to 100.
pub fn pages_of([pages, height, width, channels]: [usize; 4]) -> Array4<f64> {
    let all = noise((pages * height, width, channels), 100).mapv(f64::from);
    all.into_shape_with_order((pages, height, width, channels)).unwrap()
}

/// A stack whose first page has these tags.
pub fn stack(code: &str, pages: &Array4<f64>, tags: &[(u16, Field<'_>)]) -> Vec<u8> {
    let page = |(at, image)| Page { code, image, tags: if at == 0 { tags } else { &[] } };
    tiff_of(&Vec::from_iter(pages.outer_iter().map(|it| it.to_owned()).enumerate().map(page)))
}

pub fn single(code: &str, image: &Array3<f64>, tags: &[(u16, Field<'_>)]) -> Vec<u8> {
    tiff_of(&[Page { code, image: image.clone(), tags }])
}

pub fn tiff_of(pages: &[Page<'_>]) -> Vec<u8> {
    let mut file = Cursor::new(Vec::new());
    let mut encoder = TiffEncoder::new(&mut file).unwrap();
    for page in pages {
        write(&mut encoder, Some(page), page.tags, true);
    }
    file.into_inner()
}

fn write(
    file: &mut Encoder<'_>,
    page: Option<&Page<'_>>,
    tags: &[(u16, Field<'_>)],
    is_chained: bool,
) -> u32 {
    let places = Vec::from_iter(tags.iter().map(|(_, field)| match field {
        Field::Nested(tags) => write(file, None, tags, false),
        Field::Child(page) => write(file, Some(page), page.tags, false),
        _ => 0,
    }));
    let mut out = if is_chained { file.image_directory() } else { file.extra_directory() }.unwrap();
    if let Some(Page { code, image, .. }) = page {
        let (height, width, channels) = image.dim();
        let is_planar = tags.iter().any(|(tag, _)| *tag == PLANAR.0);
        let planes = image.axis_chunks_iter(Axis(2), if is_planar { 1 } else { channels });
        let strips =
            Vec::from_iter(planes.map(|it| encode(&format!("<{code}"), it.iter().copied())));
        let offsets =
            Vec::from_iter(strips.iter().map(|it| out.write_data(&it[..]).unwrap() as u32));
        out.write_tag(Tag::StripOffsets, &offsets[..]).unwrap();
        out.write_tag(Tag::StripByteCounts, &vec![strips[0].len() as u32; strips.len()][..])
            .unwrap();
        let (kind, bytes) = ("uif".find(&code[..1]).unwrap(), code[1..].parse::<usize>().unwrap());
        let usual = [width, height, 8 * bytes, 1, channels, kind + 1];
        for (tag, value) in [256, 257, 258, 262, 277, 339].into_iter().zip(usual) {
            out.write_tag(Tag::from_u16_exhaustive(tag), value as u16).unwrap();
        }
    }
    for (&(tag, field), place) in tags.iter().zip(places) {
        let tag = Tag::from_u16_exhaustive(tag);
        match field {
            Field::Shorts(values) => out.write_tag(tag, values),
            Field::Doubles(values) => out.write_tag(tag, values),
            Field::Ratio(n) => out.write_tag(tag, Rational { n, d: 1 }),
            Field::Text(text) => out.write_tag(tag, text),
            Field::Bytes(bytes) => out.write_tag(tag, bytes),
            Field::Nested(_) | Field::Child(_) => out.write_tag(tag, place),
        }
        .unwrap();
    }
    out.finish_with_offsets().unwrap().offset
}

/// A TIFF that the command wrote, at one of its pages.
pub struct Written(pub Decoder<Cursor<Vec<u8>>>);

impl Written {
    pub fn new(file: Vec<u8>) -> Self {
        Self(Decoder::new(Cursor::new(file)).unwrap())
    }

    pub fn text(&mut self, tag: u16) -> String {
        self.0.get_tag_ascii_string(Tag::from_u16_exhaustive(tag)).unwrap()
    }

    /// There are none if the tag is absent.
    pub fn numbers(&mut self, tag: u16) -> Vec<f64> {
        let number = |value| match value {
            Value::Double(number) => number,
            Value::Rational(above, below) => f64::from(above) / f64::from(below),
            whole => whole.into_u64().unwrap() as f64,
        };
        match self.0.find_tag(Tag::from_u16_exhaustive(tag)).unwrap() {
            Some(Value::List(values)) => values.into_iter().map(number).collect(),
            other => other.into_iter().map(number).collect(),
        }
    }

    /// The type and the stored samples of this page and those after it.
    pub fn pages(mut self) -> Vec<(String, Array3<f64>)> {
        let mut pages = vec![self.page()];
        while self.0.more_images() {
            self.0.next_image().unwrap();
            pages.push(self.page());
        }
        pages
    }

    pub fn page(&mut self) -> (String, Array3<f64>) {
        let [width, height, bits, channels, planar, kind] = [256, 257, 258, 277, 284, 339]
            .map(|tag| self.numbers(tag).first().map_or(1, |&it| it as usize));
        let code = format!("{}{}", &"uif"[kind - 1..kind], bits / 8);
        let mut bytes = Vec::<u8>::new();
        for (start, size) in self.numbers(273).into_iter().zip(self.numbers(279)) {
            bytes.extend(&self.0.inner().get_ref()[start as usize..][..size as usize]);
        }
        let values = decode(&code, &bytes);
        let image = match planar {
            1 => Array3::from_shape_vec((height, width, channels), values).unwrap(),
            _ => Array3::from_shape_vec((channels, height, width), values)
                .unwrap()
                .permuted_axes([1, 2, 0]),
        };
        (code, image)
    }
}
