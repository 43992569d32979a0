//! Instructions that move bits between a lane's registers.

use std::array;

use super::instruction::Resolved;
use super::lanes::lanewise;
use crate::machine::Action;

impl Resolved<'_> {
    pub fn data_movement(&self) -> Option<Action> {
        let lengths = Vec::from_iter(self.operands.iter().map(Vec::len));
        match (self.opcode(), &lengths[..]) {
            _ if self.size() > Some(8) => None,
            ("selp", _) => self.ternary(|a: u64, b: u64, is_a: bool| if is_a { a } else { b }),
            ("prmt", _) if self.word(1) == "b32" => self.ternary(permuted),
            // Every space has its own addresses among the generic ones.
            ("mov" | "cvta", [1, 1]) => self.unary(|a: u64| a),
            ("mov", [1, 2]) => {
                let half = 4 * self.size()?;
                self.binary(move |low: u64, high: u64| high << half | low & ((1 << half) - 1))
            }
            ("mov", [1, 4]) => {
                let bits = 2 * self.size()?;
                self.quaternary(move |a: u64, b: u64, c: u64, d: u64| {
                    [d, c, b, a]
                        .into_iter()
                        .fold(0, |all, part| all << bits | part & ((1 << bits) - 1))
                })
            }
            ("mov", [2, 1]) => self.unpack::<2>(),
            ("mov", [4, 1]) => self.unpack::<4>(),
            _ => None,
        }
    }

    fn unpack<const N: usize>(&self) -> Option<Action> {
        let (to, bits) = (self.operands[0][..].try_into().ok()?, 8 * self.size()? / N);
        Some(lanewise::<N, 1>(to, [self.operands[1][0]], move |[all]| {
            array::from_fn(|part| all >> (part * bits))
        }))
    }
}

/// Each nibble of the selector picks one of eight bytes, or with its top bit that byte's sign.
fn permuted(low: u32, high: u32, selector: u32) -> u32 {
    let bytes = u64::from(high) << 32 | u64::from(low);
    u32::from_le_bytes(array::from_fn(|index| {
        let nibble = selector >> (4 * index);
        let byte = (bytes >> (8 * (nibble & 7))) as u8;
        if nibble & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 }
    }))
}
