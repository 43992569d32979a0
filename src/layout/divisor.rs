//! Division by a number that is the same for a whole launch.

use bytemuck::{Pod, Zeroable};

/// `Divisor` in cuda/layout/divisor.cuh.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Divisor {
    pub value: u64,
    factor: u32,
    shift: u32,
}

impl Divisor {
    /// Zero stands for one, since nothing is then divided.
    pub fn new(value: usize) -> Self {
        let value = value.max(1) as u64;
        let shift = value.next_power_of_two().ilog2();
        let factor = (((1_u128 << shift) - u128::from(value)) << 32) / u128::from(value) + 1;
        Self { value, factor: factor as u32, shift }
    }
}

crate::driver::mirrored! {
    "layout/divisor.cuh" { Divisor { value, factor, shift } }
}
