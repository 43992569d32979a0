//! NumPy's .npy files, versions 1 to 3.
//!
//! The crates for this format parse its header with a general Python parser that builds C code,
//! and so cannot be checked for another system. The header has only three plain fields.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use warpline::ndarray::{ArrayD, ArrayViewD, CowArray, IxDyn, ShapeBuilder};
use warpline::num_complex::Complex;

use super::scalar::{Native, Scalar, Stored};
use crate::memory;

pub const MAGIC: &[u8] = b"\x93NUMPY";

const CUT_HEADER: &str = "the file is truncated inside its .npy header";
const BAD_HEADER: &str = "the .npy header is damaged";
const NATIVE_ORDER: char = if cfg!(target_endian = "big") { '>' } else { '<' };

/// An array that still lies in its file's bytes.
pub struct Array<'a> {
    pub shape: Vec<usize>,
    pub fortran_order: bool,
    /// Exactly as many as the shape has.
    pub values: Stored<'a>,
}

impl<'a> Array<'a> {
    /// Borrows the file's bytes where it can.
    pub fn to_native<T: Native>(&self) -> Result<CowArray<'a, T, IxDyn>> {
        self.shaped(self.values.to_native()?)
    }

    fn shaped<T: Clone>(&self, values: Cow<'a, [T]>) -> Result<CowArray<'a, T, IxDyn>> {
        let shape = IxDyn(&self.shape).set_f(self.fortran_order);
        match values {
            Cow::Borrowed(values) => ArrayViewD::from_shape(shape, values).map(Into::into),
            Cow::Owned(values) => ArrayD::from_shape_vec(shape, values).map(Into::into),
        }
        .ok()
        .with_context(|| format!("the shape {:?} is too large", self.shape))
    }
}

/// An array that may be complex.
pub struct Numbers<'a> {
    /// If complex, it has two values for each element.
    pub parts: Array<'a>,
    pub is_complex: bool,
}

impl<'a> Numbers<'a> {
    pub fn shape(&self) -> &[usize] {
        &self.parts.shape
    }

    pub fn is_single_precision(&self) -> bool {
        self.parts.values.scalar == Scalar::F32
    }

    pub fn to_complex<T: Native>(&self) -> Result<CowArray<'a, Complex<T>, IxDyn>> {
        self.parts.shaped(match self.parts.values.to_native::<T>()? {
            Cow::Borrowed(parts) if self.is_complex => bytemuck::cast_slice(parts).into(),
            parts => {
                let mut values: Vec<Complex<T>> = memory::zeroed(&self.parts.shape)?;
                if self.is_complex {
                    values.copy_from_slice(bytemuck::cast_slice(&parts));
                } else {
                    values.iter_mut().zip(&*parts).for_each(|(value, &re)| value.re = re);
                }
                values.into()
            }
        })
    }
}

pub fn parse(bytes: &[u8]) -> Result<Array<'_>> {
    let Numbers { parts, is_complex } = parse_numbers(bytes)?;
    ensure!(!is_complex, "the array is complex, where real numbers are needed");
    Ok(parts)
}

pub fn parse_numbers(bytes: &[u8]) -> Result<Numbers<'_>> {
    let (header, data) = split_header(bytes)?;
    let header = String::from_utf8_lossy(header);
    let (scalar, is_complex, swapped) = parse_type(field(&header, "descr").context(BAD_HEADER)?)?;
    let fortran_order = field(&header, "fortran_order").and_then(parse_bool).context(BAD_HEADER)?;
    let shape = field(&header, "shape").and_then(parse_shape).context(BAD_HEADER)?;

    let element_size = scalar.size() << u8::from(is_complex);
    let size = shape.iter().try_fold(element_size, |size, &side| size.checked_mul(side));
    let bytes = size.and_then(|size| data.get(..size)).with_context(|| {
        let held = data.len();
        format!("the file is truncated: {held} bytes of data are too few for the shape {shape:?}")
    })?;
    // The data bounds no side of an empty array. This is NumPy's own limit, and keeps strides in range.
    let span = shape.iter().fold(element_size, |span, &side| span.saturating_mul(side.max(1)));
    ensure!(isize::try_from(span).is_ok(), "the shape {shape:?} is too large");
    let values = Stored { scalar, swapped, bytes };
    Ok(Numbers { parts: Array { shape, fortran_order, values }, is_complex })
}

/// What follows the first array of a .npy, as `numpy.save` leaves when it is called again.
pub fn after_first_array(bytes: &[u8]) -> Option<&[u8]> {
    let (data, first) = (split_header(bytes).ok()?.1, parse_numbers(bytes).ok()?.parts);
    Some(&data[first.values.bytes.len()..])
}

/// The one ASCII word that a file holds, whether as bytes or as UTF-32.
pub fn parse_word(bytes: &[u8]) -> Result<String> {
    let (_, data) = split_header(bytes)?;
    Ok(data.iter().filter(|&&byte| byte != 0).take(32).map(|&byte| char::from(byte)).collect())
}

fn split_header(bytes: &[u8]) -> Result<(&[u8], &[u8])> {
    let (length, rest) = match bytes.strip_prefix(MAGIC).context("not a .npy file")? {
        &[1, _, a, b, ref rest @ ..] => (u32::from_le_bytes([a, b, 0, 0]), rest),
        &[2 | 3, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]), rest),
        [] | [1..=3, ..] => bail!(CUT_HEADER),
        [version, ..] => bail!(".npy version {version} is not supported; 1 to 3 are"),
    };
    rest.split_at_checked(length as usize).context(CUT_HEADER)
}

/// What follows a key in the header's Python dictionary.
fn field<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    let (_, rest) =
        ['\'', '"'].iter().find_map(|quote| header.split_once(&format!("{quote}{key}{quote}")))?;
    Some(rest.trim_start().strip_prefix(':')?.trim_start())
}

/// The type of a value or of its parts, whether it is complex, and whether its bytes are swapped.
fn parse_type(text: &str) -> Result<(Scalar, bool, bool)> {
    ensure!(!text.starts_with('['), "the array holds records, not plain numbers");
    let quotes = ['\'', '"'];
    let (name, _) =
        text.strip_prefix(quotes).and_then(|text| text.split_once(quotes)).context(BAD_HEADER)?;
    let code = name.strip_prefix(['<', '>', '|', '=']).unwrap_or(name);
    let is_complex = matches!(code, "c8" | "c16");
    let (kind, size) = (code.chars().next(), code.get(1..).and_then(|size| size.parse().ok()));
    let part =
        kind.zip(size).map(|(kind, size)| if is_complex { ('f', size / 2) } else { (kind, size) });
    let scalar = part.and_then(|(kind, size)| Scalar::of_kind(kind, size)).with_context(|| {
        format!("the type '{name}' is not bool, or a number with parts of up to 64 bits")
    })?;
    let foreign = name.starts_with(['<', '>']) && !name.starts_with(NATIVE_ORDER);
    Ok((scalar, is_complex, foreign && scalar.size() > 1))
}

fn parse_bool(text: &str) -> Option<bool> {
    text.split([',', '}']).next()?.trim_end().to_ascii_lowercase().parse().ok()
}

fn parse_shape(text: &str) -> Option<Vec<usize>> {
    let (sides, _) = text.strip_prefix('(')?.split_once(')')?;
    sides
        .trim()
        .split_terminator(',')
        // Python 2 wrote long integers as `3L`.
        .map(|side| side.trim().trim_end_matches('L').parse().ok())
        .collect()
}

/// A type that can be written to a .npy.
pub trait Element: Pod {
    /// NumPy's letter for this kind of number.
    const KIND: char;
}

macro_rules! elements {
    ($($kind:literal: $($type:ident)*),*) => {$($(
        impl Element for $type {
            const KIND: char = $kind;
        }
    )*)*};
}

elements!('u': u16 u32, 'f': f32 f64);

impl<T: Pod> Element for Complex<T> {
    const KIND: char = 'c';
}

/// Writes a whole array, given in C order.
pub fn write<T: Element>(out: &mut impl Write, shape: &[usize], values: &[T]) -> Result<()> {
    write_header(out, (T::KIND, size_of::<T>()), shape)?;
    Ok(out.write_all(bytemuck::cast_slice(values))?)
}

/// Writes what comes before values of this kind and size.
pub fn write_header(
    out: &mut impl Write,
    (kind, size): (char, usize),
    shape: &[usize],
) -> Result<()> {
    let sides = match shape {
        // Without its comma, this would not be a tuple.
        [length] => format!("{length},"),
        _ => shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
    };
    let descr = format!("{NATIVE_ORDER}{kind}{size}");
    let fields = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({sides})}}");
    // Padding puts the data on a 64-byte boundary, where readers can map it.
    let preamble = MAGIC.len() + 4;
    let length = (preamble + fields.len() + 1).next_multiple_of(64) - preamble;
    out.write_all(MAGIC)?;
    out.write_all(&[1, 0])?;
    out.write_all(&u16::try_from(length)?.to_le_bytes())?;
    writeln!(out, "{fields:width$}", width = length - 1)?;
    Ok(())
}
