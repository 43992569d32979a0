//! Element types, by NumPy's names and by DLPack's codes.

use dlpark::ffi::{DLDataType, DLDataTypeCode};

use crate::error::{Exception, Result, not_implemented};

#[derive(Clone, Copy)]
pub struct Dtype {
    pub name: &'static str,
    pub code: DLDataType,
}

const ALL: [Dtype; 13] = [
    Dtype { name: "bool", code: DLDataType::scalar(DLDataTypeCode::BOOL, 8) },
    Dtype { name: "uint8", code: DLDataType::of::<u8>() },
    Dtype { name: "uint16", code: DLDataType::of::<u16>() },
    Dtype { name: "uint32", code: DLDataType::of::<u32>() },
    Dtype { name: "uint64", code: DLDataType::of::<u64>() },
    Dtype { name: "int8", code: DLDataType::of::<i8>() },
    Dtype { name: "int16", code: DLDataType::of::<i16>() },
    Dtype { name: "int32", code: DLDataType::of::<i32>() },
    Dtype { name: "int64", code: DLDataType::of::<i64>() },
    Dtype { name: "float32", code: DLDataType::of::<f32>() },
    Dtype { name: "float64", code: DLDataType::of::<f64>() },
    Dtype { name: "complex64", code: DLDataType::scalar(DLDataTypeCode::COMPLEX, 64) },
    Dtype { name: "complex128", code: DLDataType::scalar(DLDataTypeCode::COMPLEX, 128) },
];

impl Dtype {
    pub fn named(name: &str) -> Result<Self> {
        ALL.into_iter().find(|dtype| dtype.name == name).ok_or_else(|| unknown(name))
    }

    pub fn of(code: DLDataType) -> Result<Self> {
        ALL.into_iter().find(|dtype| dtype.code.matches(code)).ok_or_else(|| {
            let family = match code.code {
                DLDataTypeCode::FLOAT => "float",
                DLDataTypeCode::BFLOAT => "bfloat",
                DLDataTypeCode::COMPLEX => "complex",
                _ => "a type of width ",
            };
            unknown(&format!("{family}{}", code.bits))
        })
    }

    pub fn size(self) -> usize {
        self.code.element_size()
    }
}

fn unknown(name: &str) -> Exception {
    not_implemented(format!(
        "dtype {name} is not implemented; use bool, integers, float32 or float64"
    ))
}

/// Evaluates `$body` with `$T` as the element type of `$array`, if that is of the named family. A
/// `bool` is a `u8`.
macro_rules! with_type {
    (floats, $($rest:tt)*) => {
        with_type!(["float32" f32, "float64" f64], $($rest)*)
    };
    (samples, $($rest:tt)*) => {
        with_type!(["bool" u8, "uint8" u8, "uint16" u16, "int16" i16, "float32" f32, "float64" f64], $($rest)*)
    };
    (integers, $($rest:tt)*) => {
        with_type!([
            "bool" u8, "uint8" u8, "uint16" u16, "uint32" u32, "uint64" u64,
            "int8" i8, "int16" i16, "int32" i32, "int64" i64
        ], $($rest)*)
    };
    (reals, $($rest:tt)*) => {
        with_type!([
            "bool" u8, "uint8" u8, "uint16" u16, "uint32" u32, "uint64" u64,
            "int8" i8, "int16" i16, "int32" i32, "int64" i64, "float32" f32, "float64" f64
        ], $($rest)*)
    };
    (numbers, $array:expr, |$T:ident| $body:expr) => {
        match $array.dtype().starts_with("complex") {
            true => with_type!(["complex64" [f32; 2], "complex128" [f64; 2]], $array, |$T| $body),
            false => with_type!(reals, $array, |$T| $body),
        }
    };
    ([$($name:literal $type:ty),*], $array:expr, |$T:ident| $body:expr) => {
        match $array.dtype() {
            $($name => {
                type $T = $type;
                $body
            })*
            other => Err($crate::error::not_implemented(format!(
                "dtype {other} is not implemented for this operation, which takes {}",
                [$($name),*].join(", ")
            ))),
        }
    };
}

pub(crate) use with_type;
