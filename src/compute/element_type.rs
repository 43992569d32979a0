//! Element types and scalars as values, for code that is not generic.

use std::fmt;

use crate::Number;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Type {
    /// As kernels spell it, and then zeros.
    name: [u8; 4],
    size: u8,
}

impl Type {
    /// Two `u64`s.
    pub const PAIR: Self = Self { name: *b"pair", size: 16 };

    /// The three `f64`s from which a variance follows.
    pub const MOMENTS: Self = Self { name: *b"mom\0", size: 24 };

    pub const fn of<T: Number>() -> Self {
        let mut name = [0; 4];
        name.split_at_mut(T::NAME.len()).0.copy_from_slice(T::NAME.as_bytes());
        Self { name, size: size_of::<T>() as u8 }
    }

    pub fn name(&self) -> &str {
        str::from_utf8(&self.name).unwrap_or_default().trim_end_matches('\0')
    }

    /// Different for every type.
    pub fn number(self) -> u32 {
        u32::from_le_bytes(self.name)
    }

    pub const fn size(self) -> usize {
        self.size as usize
    }

    pub const fn is_complex(self) -> bool {
        self.name[0] == b'c'
    }

    pub const fn is_float(self) -> bool {
        self.name[0] == b'f'
    }

    pub const fn is_unsigned(self) -> bool {
        self.name[0] == b'u'
    }

    /// For a signed integer, the unsigned one of its width.
    pub const fn without_sign(mut self) -> Self {
        if self.name[0] == b'i' {
            self.name[0] = b'u';
        }
        self
    }

    /// Likewise for a float, where only the bits matter.
    pub const fn as_bits(mut self) -> Self {
        if self.is_float() {
            self.name[0] = b'u';
        }
        self.without_sign()
    }

    /// The elements that an embedded kernel takes at once; `VECTOR_OF` in cuda/numbers.cuh.
    pub fn vector(self) -> usize {
        (16 / self.size()).clamp(1, 8)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Scalar {
    /// The value, and then zeros.
    pub bytes: [u8; 16],
    pub element: Type,
}

impl Scalar {
    pub fn new<T: Number>(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self { bytes, element: const { Type::of::<T>() } }
    }

    pub fn pair(words: [u64; 2]) -> Self {
        Self { bytes: bytemuck::cast(words), element: Type::PAIR }
    }

    pub fn words(self) -> [u64; 2] {
        bytemuck::cast(self.bytes)
    }
}
