//! Allocations whose size a file or a flag decides, so that running out is an error.

use std::fmt;
use std::io::{self, Write};

use anyhow::{Error, Result};
use bytemuck::Zeroable;
use indicatif::HumanBytes;
use warpline::ErrorKind;

/// A vector of as many zeros as an array of this shape has elements.
pub fn zeroed<T: Zeroable>(shape: &[usize]) -> Result<Vec<T>> {
    let len = shape.iter().try_fold(1_usize, |len, &side| len.checked_mul(side));
    len.and_then(|len| bytemuck::try_zeroed_vec(len).ok()).ok_or_else(|| shortage::<T>(shape))
}

/// Makes room for this many more elements.
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    vector.try_reserve(more).map_err(|_| shortage::<T>(&[vector.len().saturating_add(more)]))
}

pub fn push<T>(vector: &mut Vec<T>, element: T) -> Result<()> {
    reserve(vector, 1)?;
    vector.push(element);
    Ok(())
}

pub fn collect<T>(elements: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, elements.len())?;
    vector.extend(elements);
    Ok(vector)
}

/// Bytes gathered in memory. Writing to a plain vector would abort where this fails.
#[derive(Default)]
pub struct Buffer(pub Vec<u8>);

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        reserve(&mut self.0, bytes.len()).map_err(io::Error::other)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Checks that this many bytes are to be had, ahead of a codec that would abort without them.
pub fn ensure_available(shape: &[usize]) -> Result<()> {
    // `black_box` stops the optimiser from removing an allocation that nothing reads.
    std::hint::black_box(zeroed::<u8>(shape)?);
    Ok(())
}

fn shortage<T>(shape: &[usize]) -> Error {
    let elements: f64 = shape.iter().map(|&side| side as f64).product();
    let bytes = elements * size_of::<T>() as f64;
    Shortage(bytes as u64).into()
}

/// Whether the cause is a lack of memory, here or in the library.
pub fn ran_out(error: &Error) -> bool {
    let in_library = |error: &warpline::Error| error.kind() == ErrorKind::OutOfMemory;
    error.is::<Shortage>() || error.downcast_ref().is_some_and(in_library)
}

/// The bytes that were wanted.
#[derive(Debug)]
pub struct Shortage(pub u64);

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "not enough memory for {}", HumanBytes(self.0))
    }
}

impl std::error::Error for Shortage {}
