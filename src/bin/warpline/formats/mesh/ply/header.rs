//! The text at the top of a PLY file, which describes the rest.

use anyhow::{Context, Error, Result, bail};

use crate::formats::scalar::Scalar;
use crate::formats::text::{self, Cursor, quoted};
use crate::memory;

/// `swapped` says that the byte order is the opposite of this machine's.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Ascii,
    Binary { swapped: bool },
}

pub struct Header<'a> {
    pub encoding: Encoding,
    pub elements: Vec<Element<'a>>,
    /// Where the first element's data starts.
    pub end: usize,
    /// The first word that was not understood, which is to blame if the data does not fit.
    pub doubt: Option<String>,
}

/// A table, such as that of vertices or of faces.
pub struct Element<'a> {
    pub name: &'a [u8],
    pub rows: usize,
    pub properties: Vec<Property<'a>>,
}

pub struct Property<'a> {
    pub name: &'a [u8],
    /// A type that is not known can still be passed over in text.
    pub scalar: Option<Scalar>,
    /// The type of the length, if this is a list.
    pub length: Option<Scalar>,
}

impl<'a> Header<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut cursor = Cursor::new(bytes);
        cursor.skip_space();
        let line_ending = cursor.next_line();
        let (mut encoding, mut elements, mut doubt) = (None, Vec::new(), None);
        loop {
            cursor.skip_space();
            let keyword = cursor.word().context("the file is truncated inside its PLY header")?;
            let unknown = match keyword {
                b"end_header" => break,
                b"comment" | b"obj_info" => Ok(None),
                b"format" => {
                    parse_encoding(&mut cursor).map(|it| encoding = Some(it)).and(Ok(None))
                }
                b"element" => add_element(&mut cursor, &mut elements).and(Ok(None)),
                b"property" => add_property(&mut cursor, &mut elements),
                other => Ok(Some(format!("{} is not a PLY keyword", quoted(other)))),
            };
            let unknown = unknown.with_context(|| cursor.line())?;
            doubt = doubt.or_else(|| unknown.map(|what| format!("{}: {what}", cursor.line())));
            cursor.next_line();
        }
        if cursor.next_line() == b"\r\n" && line_ending == b"\r" {
            // Where lines end in CR alone, that LF is the first byte of the data.
            cursor.at -= 1;
        }
        let encoding = encoding.context("the PLY header has no format line")?;
        Ok(Self { encoding, elements, end: cursor.at, doubt })
    }
}

fn expect_word<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [u8]> {
    cursor.word().context("the line ends too early")
}

fn parse_encoding(cursor: &mut Cursor<'_>) -> Result<Encoding> {
    Ok(match expect_word(cursor)? {
        b"ascii" => Encoding::Ascii,
        b"binary_little_endian" => Encoding::Binary { swapped: cfg!(target_endian = "big") },
        b"binary_big_endian" => Encoding::Binary { swapped: cfg!(target_endian = "little") },
        other => bail!("{} is not a PLY encoding", quoted(other)),
    })
}

fn add_element<'a>(cursor: &mut Cursor<'a>, elements: &mut Vec<Element<'a>>) -> Result<()> {
    let (name, rows) = (expect_word(cursor)?, expect_word(cursor)?);
    let rows = text::parse(rows).with_context(|| format!("{} is not a count", quoted(rows)))?;
    memory::push(elements, Element { name, rows, properties: Vec::new() })
}

/// Returns what is wrong with its type, if anything.
fn add_property<'a>(cursor: &mut Cursor<'a>, all: &mut [Element<'a>]) -> Result<Option<String>> {
    let element = all.last_mut().context("a property comes before any element")?;
    let (length, word) = match expect_word(cursor)? {
        b"list" => (Some(parse_type(expect_word(cursor)?)?), expect_word(cursor)?),
        word => (None, word),
    };
    let (scalar, name) = (parse_type(word), expect_word(cursor)?);
    let unknown = scalar.as_ref().err().map(Error::to_string);
    memory::push(&mut element.properties, Property { name, scalar: scalar.ok(), length })?;
    Ok(unknown)
}

fn parse_type(word: &[u8]) -> Result<Scalar> {
    Ok(match word.strip_suffix(b"_t").unwrap_or(word) {
        b"char" | b"int8" => Scalar::I8,
        b"uchar" | b"uint8" | b"bool" => Scalar::U8,
        b"short" | b"int16" => Scalar::I16,
        b"ushort" | b"uint16" => Scalar::U16,
        b"int" | b"int32" => Scalar::I32,
        b"uint" | b"uint32" => Scalar::U32,
        b"int64" => Scalar::I64,
        b"uint64" => Scalar::U64,
        b"half" | b"float16" => Scalar::F16,
        b"float" | b"float32" => Scalar::F32,
        b"double" | b"float64" => Scalar::F64,
        _ => bail!("{} is not a PLY type", quoted(word)),
    })
}
