//! Compresses nvcc's output, which would otherwise be most of a program.

use std::fs;
use std::path::Path;

use miniz_oxide::deflate::compress_to_vec;

use crate::Result;

const ENTRY: &str = ".visible .entry ";

/// A build script is not optimised, and higher levels take far longer for 4% less.
const LEVEL: u8 = 6;

/// Compresses each kernel of some PTX apart, so that a program unpacks only those that it launches.
/// Gives the name and the compressed length of each piece; what all kernels share has no name.
pub fn ptx(file: &Path) -> Result<Vec<(String, usize)>> {
    let text = fs::read_to_string(file)?;
    let (mut packed, mut listed) = (Vec::new(), Vec::new());
    for (kernel, piece) in pieces(&text).ok_or("nvcc's PTX has a kernel with no end")? {
        let piece = compress_to_vec(piece.as_bytes(), LEVEL);
        listed.push((kernel.to_owned(), piece.len()));
        packed.extend(piece);
    }
    fs::write(file.with_added_extension("deflate"), packed)?;
    Ok(listed)
}

pub fn cubin(file: &Path) -> Result<()> {
    let packed = compress_to_vec(&fs::read(file)?, LEVEL);
    Ok(fs::write(file.with_added_extension("deflate"), packed)?)
}

/// Each kernel with its name, and the variables and functions that lie between them.
fn pieces(mut text: &str) -> Option<Vec<(&str, &str)>> {
    let mut pieces = Vec::new();
    while let Some(start) = text.find(ENTRY) {
        let (shared, rest) = text.split_at(start);
        let mut depth = 0;
        let end = rest.bytes().position(|byte| {
            depth += i32::from(byte == b'{') - i32::from(byte == b'}');
            byte == b'}' && depth == 0
        })?;
        pieces.extend([("", shared), (rest[ENTRY.len()..].split('(').next()?, &rest[..=end])]);
        text = &rest[end + 1..];
    }
    pieces.push(("", text));
    pieces.retain(|(_, piece)| !piece.is_empty());
    Some(pieces)
}
