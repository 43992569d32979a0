//! Samples of any real type as unsigned keys, so that one loop or kernel serves each width.

use bytemuck::{Pod, Zeroable};

use crate::Real;
use crate::dtype::DType;

/// How the bits of a sample become a key; `Order` in cuda/ops/image/window.cuh. The default leaves
/// them as they are.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(in crate::ops) struct Order {
    /// The bits that are inverted in every sample, and those that are in a negative one too.
    pub flip: u64,
    magnitude: u64,
    /// IEEE 754's total order has NaNs at both ends. Adding this wraps them all to one.
    rotation: u64,
}

impl Order {
    /// Rising, with NaN last.
    pub fn rising(dtype: DType) -> Self {
        let order = Self::for_least(dtype);
        Self { rotation: order.rotation.wrapping_neg(), ..order }
    }

    /// Rising, with NaN first.
    pub fn for_least(dtype: DType) -> Self {
        let sign = 1 << (8 * dtype.size() - 1);
        match dtype {
            DType::F32 => Self { flip: sign, magnitude: sign - 1, rotation: (1 << 23) - 1 },
            DType::F64 => Self { flip: sign, magnitude: sign - 1, rotation: (1 << 52) - 1 },
            _ => Self { flip: if dtype.is_unsigned() { 0 } else { sign }, ..Self::default() },
        }
    }

    /// Falling, with NaN first.
    pub fn for_greatest(dtype: DType) -> Self {
        let order = Self::for_least(dtype);
        Self { flip: order.flip ^ (u64::MAX >> (64 - 8 * dtype.size())), ..order }
    }
}

pub(super) trait Key: Real + Ord + Default {
    const GREATEST: Self;
    fn key_in(self, order: Order) -> Self;
    fn sample_in(self, order: Order) -> Self;
}

macro_rules! keys {
    ($($type:ident)*) => {$(
        impl Key for $type {
            const GREATEST: Self = Self::MAX;

            #[inline(always)]
            fn key_in(self, Order { flip, magnitude, rotation }: Order) -> Self {
                if Self::BITS < 32 {
                    return self ^ flip as Self;
                }
                let sign = (self.cast_signed() >> (Self::BITS - 1)).cast_unsigned();
                (self ^ (sign & magnitude as Self) ^ flip as Self).wrapping_add(rotation as Self)
            }

            #[inline(always)]
            fn sample_in(self, order: Order) -> Self {
                if Self::BITS < 32 {
                    return self.key_in(order);
                }
                let bits = self.wrapping_sub(order.rotation as Self) ^ order.flip as Self;
                bits.key_in(Order { flip: 0, rotation: 0, ..order })
            }
        }
    )*};
}

keys!(u8 u16 u32 u64);

/// Calls a function that is generic over a [`Key`] of that many bytes, and over how many of them
/// fill four vectors.
macro_rules! by_key {
    ($bytes:expr, $function:ident($($argument:expr),*)) => {
        match $bytes {
            1 => $function::<u8, 128>($($argument),*),
            2 => $function::<u16, 64>($($argument),*),
            4 => $function::<u32, 32>($($argument),*),
            _ => $function::<u64, 16>($($argument),*),
        }
    };
}

pub(super) use by_key;

crate::driver::mirrored! {
    "ops/image/window.cuh" { Order { flip, magnitude, rotation } }
}
