//! The kinds of number that files hold, and how to read them from bytes.

use std::borrow::Cow;

use anyhow::Result;
use bytemuck::Pod;
use half::f16;

use crate::memory;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Scalar {
    Bool,
    #[default]
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Scalar {
    /// The type of this many bytes that NumPy's letter for a kind, such as `u`, stands for.
    pub fn of_kind(kind: char, size: usize) -> Option<Self> {
        let types: &[Self] = match kind {
            'b' => &[Self::Bool],
            'u' => &[Self::U8, Self::U16, Self::U32, Self::U64],
            'i' => &[Self::I8, Self::I16, Self::I32, Self::I64],
            'f' => &[Self::F16, Self::F32, Self::F64],
            _ => &[],
        };
        types.iter().copied().find(|scalar| scalar.size() == size)
    }

    /// NumPy's letter for its kind.
    pub fn kind(self) -> char {
        match self {
            Self::Bool => 'b',
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::F16 | Self::F32 | Self::F64 => 'f',
        }
    }

    /// The type in which images of this one are computed.
    pub fn computed(self) -> Self {
        match self {
            Self::Bool | Self::U8 => Self::U8,
            Self::U16 => Self::U16,
            Self::I8 | Self::I16 => Self::I16,
            Self::F16 | Self::F32 => Self::F32,
            _ => Self::F64,
        }
    }

    /// The type that stands for this one in a format that has only levels of 8 and 16 bits.
    pub fn levels(self) -> Self {
        if let Self::U16 | Self::I16 = self { Self::U16 } else { Self::U8 }
    }

    /// The least and the greatest value.
    pub fn limits(self) -> (f64, f64) {
        let count = 256_f64.powi(self.size() as i32);
        match self.kind() {
            'f' => (-f64::INFINITY, f64::INFINITY),
            'i' => (-count / 2.0, count / 2.0 - 1.0),
            _ => (0.0, count - 1.0),
        }
    }

    /// A float as this type rounds it, or an integer if this type has it.
    pub fn held(self, value: f64) -> Option<f64> {
        let (bytes, mut held) = (&self.bytes_of(value), value);
        Stored { scalar: self, swapped: false, bytes }.for_each(|it| held = f64::from_number(it));
        (self.is_float() || held == value).then_some(held)
    }

    /// A value as this machine holds it in this type.
    pub fn bytes_of(self, value: f64) -> Vec<u8> {
        let mut bytes = vec![0; self.size()];
        self.store(&[value], &mut bytes);
        bytes
    }

    /// Converts as `as` does, into this machine's byte order.
    pub fn store(self, values: &[f64], bytes: &mut [u8]) {
        fn each<const N: usize>(values: &[f64], bytes: &mut [u8], of: impl Fn(f64) -> [u8; N]) {
            bytes.as_chunks_mut().0.iter_mut().zip(values).for_each(|(to, &value)| *to = of(value));
        }
        match self {
            Self::Bool | Self::U8 => each(values, bytes, |it| [it as u8]),
            Self::U16 => each(values, bytes, |it| (it as u16).to_ne_bytes()),
            Self::U32 => each(values, bytes, |it| (it as u32).to_ne_bytes()),
            Self::U64 => each(values, bytes, |it| (it as u64).to_ne_bytes()),
            Self::I8 => each(values, bytes, |it| (it as i8).to_ne_bytes()),
            Self::I16 => each(values, bytes, |it| (it as i16).to_ne_bytes()),
            Self::I32 => each(values, bytes, |it| (it as i32).to_ne_bytes()),
            Self::I64 => each(values, bytes, |it| (it as i64).to_ne_bytes()),
            Self::F16 => each(values, bytes, |it| f16::from_f64(it).to_ne_bytes()),
            Self::F32 => each(values, bytes, |it| (it as f32).to_ne_bytes()),
            Self::F64 => each(values, bytes, f64::to_ne_bytes),
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        self.kind() == 'f'
    }
}

/// A run of numbers as a file stores them, at any alignment.
#[derive(Clone, Copy)]
pub struct Stored<'a> {
    pub scalar: Scalar,
    /// Whether the byte order is the opposite of this machine's.
    pub swapped: bool,
    pub bytes: &'a [u8],
}

/// Any stored number, held exactly.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// A type in which stored numbers are computed with.
pub trait Native: Pod {
    const SCALAR: Scalar;

    /// Converts as `as` does.
    fn from_number(number: Number) -> Self;
}

macro_rules! native {
    ($($type:ident is $scalar:ident),*) => {$(
        impl Native for $type {
            const SCALAR: Scalar = Scalar::$scalar;

            fn from_number(number: Number) -> Self {
                match number {
                    Number::Integer(n) => n as Self,
                    Number::Float(x) => x as Self,
                }
            }
        }
    )*};
}

native!(u8 is U8, u16 is U16, u32 is U32, i16 is I16, i32 is I32, i64 is I64);
native!(f32 is F32, f64 is F64);

impl<'a> Stored<'a> {
    pub fn of<T: Native>(values: &'a [T]) -> Self {
        Self { scalar: T::SCALAR, swapped: false, bytes: bytemuck::cast_slice(values) }
    }

    /// The numbers where they lie, if their type, byte order and alignment are those of `T`.
    pub fn to_native<T: Native>(self) -> Result<Cow<'a, [T]>> {
        if self.scalar == T::SCALAR
            && !self.swapped
            && let Ok(numbers) = bytemuck::try_cast_slice(self.bytes)
        {
            return Ok(Cow::Borrowed(numbers));
        }
        self.map(T::from_number).map(Cow::Owned)
    }

    pub fn map<T>(self, convert: impl Fn(Number) -> T) -> Result<Vec<T>> {
        let mut converted = Vec::new();
        memory::reserve(&mut converted, self.bytes.len() / self.scalar.size())?;
        self.for_each(|number| converted.push(convert(number)));
        Ok(converted)
    }

    /// The first integer that `is_wanted`.
    pub fn find_integer(&self, is_wanted: impl Fn(i128) -> bool) -> Option<i128> {
        let mut found = None;
        self.for_each(|number| match number {
            Number::Integer(n) if found.is_none() && is_wanted(n) => found = Some(n),
            _ => {}
        });
        found
    }

    /// Calls `visit` with each number in turn.
    pub fn for_each(&self, mut visit: impl FnMut(Number)) {
        use Number::{Float, Integer};
        match self.scalar {
            Scalar::Bool => self.each(|n: u8| visit(Integer((n != 0).into()))),
            Scalar::U8 => self.each(|n: u8| visit(Integer(n.into()))),
            Scalar::U16 => self.each(|n: u16| visit(Integer(n.into()))),
            Scalar::U32 => self.each(|n: u32| visit(Integer(n.into()))),
            Scalar::U64 => self.each(|n: u64| visit(Integer(n.into()))),
            Scalar::I8 => self.each(|n: i8| visit(Integer(n.into()))),
            Scalar::I16 => self.each(|n: i16| visit(Integer(n.into()))),
            Scalar::I32 => self.each(|n: i32| visit(Integer(n.into()))),
            Scalar::I64 => self.each(|n: i64| visit(Integer(n.into()))),
            Scalar::F16 => self.each(|n: f16| visit(Float(n.into()))),
            Scalar::F32 => self.each(|n: f32| visit(Float(n.into()))),
            Scalar::F64 => self.each(|n: f64| visit(Float(n))),
        }
    }

    fn each<T: Pod>(&self, mut visit: impl FnMut(T)) {
        for bytes in self.bytes.chunks_exact(size_of::<T>()) {
            let mut number: T = bytemuck::pod_read_unaligned(bytes);
            if self.swapped {
                bytemuck::bytes_of_mut(&mut number).reverse();
            }
            visit(number);
        }
    }
}

pub fn fits_f32(n: i128) -> bool {
    let magnitude = n.unsigned_abs();
    magnitude.leading_zeros() + magnitude.trailing_zeros() + f32::MANTISSA_DIGITS >= u128::BITS
}
