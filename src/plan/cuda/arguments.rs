//! A generated kernel's one parameter: a struct of all that can change without changing its source.

use std::fmt::{Display, Write};

use smallvec::SmallVec;

use crate::dtype::{DType, Scalar};
use crate::layout::Divisor;
use crate::plan::program::Buffer;

/// CUDA's limit on a kernel's parameters, on all but recent cards.
pub(super) const MOST_BYTES: usize = 4096;

/// What is known only at a launch.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Late {
    /// That many bytes into a buffer.
    Address(Buffer, i64),
    Scalar(u32),
    /// That many bytes into the scratch for the totals of chunks.
    Totals(usize),
    Counters,
    FirstBlock,
    /// 1, or -1 where the last block goes first.
    BlockStep,
    /// How many a stencil takes.
    Steps,
}

/// The values of those.
#[derive(Clone, Copy, Default)]
pub(in crate::plan) struct Launch<'a> {
    pub addresses: &'a [u64],
    pub scalars: &'a [Scalar],
    pub totals: u64,
    pub counters: u64,
    pub first_block: usize,
    pub block_step: i64,
    pub steps: usize,
}

#[derive(Default)]
pub(super) struct Arguments {
    /// The struct's members, in CUDA C.
    pub fields: String,
    bytes: Vec<u8>,
    /// Each with its place in the bytes, and its size.
    late: Vec<(Late, usize, usize)>,
    /// Whether indices are `i64`s, and not `i32`s.
    pub is_wide: bool,
}

impl Arguments {
    pub fn new(is_wide: bool) -> Self {
        Self { is_wide, ..Self::default() }
    }

    /// Lays a member out as C does, and gives the expression for it.
    fn push(&mut self, type_name: impl Display, alignment: usize, bytes: &[u8]) -> String {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(bytes);
        _ = writeln!(self.fields, "  {type_name} at{offset};");
        format!("a.at{offset}")
    }

    pub fn index(&mut self, value: i64) -> String {
        match self.is_wide {
            true => self.push("I", 8, &value.to_ne_bytes()),
            false => self.push("I", 4, &(value as i32).to_ne_bytes()),
        }
    }

    pub fn count(&mut self, value: u64) -> String {
        self.push("u64", 8, &value.to_ne_bytes())
    }

    pub fn divisor(&mut self, value: i64) -> String {
        self.push("Divisor", 8, bytemuck::bytes_of(&Divisor::new(value as usize)))
    }

    /// A pointer, or an `i64`.
    pub fn late(&mut self, type_name: impl Display, late: Late) -> String {
        self.push_late(type_name, late, [8, 8])
    }

    pub fn scalar(&mut self, number: u32, element: DType) -> String {
        let size = element.size();
        self.push_late(
            element,
            Late::Scalar(number),
            [size, if element.is_complex() { size / 2 } else { size }],
        )
    }

    fn push_late(
        &mut self,
        type_name: impl Display,
        late: Late,
        [size, alignment]: [usize; 2],
    ) -> String {
        if let Some((_, offset, _)) = self.late.iter().find(|known| known.0 == late) {
            return format!("a.at{offset}");
        }
        let name = self.push(type_name, alignment, &[0; 16][..size]);
        self.late.push((late, self.bytes.len() - size, size));
        name
    }

    /// The struct is aligned to 16 bytes.
    pub fn size(&self) -> usize {
        self.bytes.len().next_multiple_of(16)
    }

    pub fn bytes(&self, launch: &Launch<'_>) -> SmallVec<[u8; 1024]> {
        let mut bytes = SmallVec::from_slice(&self.bytes);
        bytes.resize(self.size(), 0);
        for &(late, offset, size) in &self.late {
            let word = match late {
                Late::Scalar(number) => {
                    bytes[offset..][..size]
                        .copy_from_slice(&launch.scalars[number as usize].bytes[..size]);
                    continue;
                }
                Late::Address(buffer, bytes) => {
                    launch.addresses[buffer as usize].wrapping_add_signed(bytes)
                }
                Late::Totals(bytes) => launch.totals + bytes as u64,
                Late::Counters => launch.counters,
                Late::FirstBlock => launch.first_block as u64,
                Late::Steps => launch.steps as u64,
                Late::BlockStep => launch.block_step as u64,
            };
            bytes[offset..][..8].copy_from_slice(&word.to_ne_bytes());
        }
        bytes
    }
}
