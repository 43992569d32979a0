//! Applies a Rust function to every lane of a warp.
//!
//! A slot holds 64 bits for each lane. A value is read from the low bits, whatever is above them.

use std::array;

use super::instruction::Resolved;
use crate::machine::{Action, Slot};

pub trait Scalar: Copy {
    fn from_slot(bits: u64) -> Self;
    /// Signed integers are extended by their sign.
    fn to_slot(self) -> u64;
}

macro_rules! scalars {
    ($($type:ty: $from:expr, $to:expr;)*) => {$(
        impl Scalar for $type {
            fn from_slot(bits: u64) -> Self {
                $from(bits)
            }

            fn to_slot(self) -> u64 {
                $to(self)
            }
        }
    )*};
    ($($type:ty)*) => {
        scalars!($($type: |bits| bits as $type, |value| value as u64;)*);
    };
}

scalars!(u8 u16 u32 u64 i8 i16 i32 i64);
scalars! {
    bool: |bits: u64| bits & 1 == 1, u64::from;
    f32: |bits| f32::from_bits(bits as u32), |value: f32| value.to_bits().into();
    f64: f64::from_bits, f64::to_bits;
}

/// Evaluates `$body` with `$T` as the Rust type of a PTX type, or gives `None`.
macro_rules! with_type {
    ($name:expr, integer $T:ident => $body:expr) => {
        with_type!($name, $T => $body; "u8" | "b8" => u8, "u16" | "b16" => u16, "u32" | "b32" => u32,
            "u64" | "b64" => u64, "s8" => i8, "s16" => i16, "s32" => i32, "s64" => i64)
    };
    ($name:expr, float $T:ident => $body:expr) => {
        with_type!($name, $T => $body; "f32" => f32, "f64" => f64)
    };
    ($name:expr, $T:ident => $body:expr; $($pattern:pat => $type:ty),*) => {
        match $name {
            $($pattern => {
                type $T = $type;
                $body
            })*
            _ => None,
        }
    };
}
pub(super) use with_type;

/// Sets the slots `to` from the slots `from`, lane by lane.
pub fn lanewise<const TO: usize, const FROM: usize>(
    to: [Slot; TO],
    from: [Slot; FROM],
    function: impl Fn([u64; FROM]) -> [u64; TO] + Send + Sync + 'static,
) -> Action {
    Action::compute(move |slots, active| {
        let inputs = from.map(|slot| &slots[slot]);
        let mut outputs = [[0; _]; TO];
        for lane in 0..crate::machine::WARP {
            let results = function(array::from_fn(|input| inputs[input][lane]));
            for output in 0..TO {
                outputs[output][lane] = results[output];
            }
        }
        for output in 0..TO {
            slots.write(to[output], active, &outputs[output]);
        }
    })
}

macro_rules! arities {
    ($($name:ident($($value:ident: $T:ident),*);)*) => {
        impl Resolved<'_> {$(
            /// An instruction with one result and these operands.
            pub fn $name<R: Scalar, $($T: Scalar),*>(
                &self,
                function: impl Fn($($T),*) -> R + Send + Sync + 'static,
            ) -> Option<Action> {
                let [to, $($value),*] = self.slots()?;
                Some(lanewise([to], [$($value),*], move |[$($value),*]| {
                    [function($($T::from_slot($value)),*).to_slot()]
                }))
            }
        )*}
    };
}

arities! {
    unary(a: A);
    binary(a: A, b: B);
    ternary(a: A, b: B, c: C);
    quaternary(a: A, b: B, c: C, d: D);
}
