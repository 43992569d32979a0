//! Arithmetic, logic and comparisons of integers and predicates.

use super::instruction::{CARRY, Resolved};
use super::lanes::{lanewise, with_type};
use crate::machine::Action;

/// The low `length` bits.
fn ones(length: u32) -> u64 {
    !u64::MAX.unbounded_shl(length)
}

impl Resolved<'_> {
    pub fn integer_arithmetic(&self) -> Option<Action> {
        match self.opcode() {
            "and" => self.binary(|a: u64, b: u64| a & b),
            "or" => self.binary(|a: u64, b: u64| a | b),
            "xor" => self.binary(|a: u64, b: u64| a ^ b),
            "not" => self.unary(|a: u64| !a),
            "lop3" => self.quaternary(|a: u32, b: u32, c: u32, table: u8| {
                let pick = |value: u32, row: u8| if row & 1 == 1 { value } else { !value };
                let rows = (0..8).filter(|row| table >> row & 1 == 1);
                rows.fold(0, |all, row| all | pick(a, row >> 2) & pick(b, row >> 1) & pick(c, row))
            }),
            "dp4a" | "dp2a" => self.dot_product(),
            _ if self.last_type().ends_with("16x2") => self.pairs(),
            opcode if opcode.starts_with('v') => self.video(),
            "fns" => self.ternary(|mask: u32, base: u32, offset: i32| {
                let is_set = |bit: &u32| mask.unbounded_shr(*bit) & 1 == 1;
                let found = match offset {
                    0 => Some(base).filter(is_set),
                    1.. => (base..32).filter(is_set).nth(offset as usize - 1),
                    _ => (0..=base.min(31)).rev().filter(is_set).nth(!offset as usize),
                };
                found.unwrap_or(!0)
            }),
            "bmsk" | "szext" => {
                let wraps = self.has("wrap");
                let count = move |bits: u32| if wraps { bits % 32 } else { bits.min(32) };
                match (self.opcode(), self.last_type()) {
                    ("bmsk", _) => {
                        self.binary(move |start, bits| ones(count(bits)) << count(start))
                    }
                    (_, "u32") => self.binary(move |a: u64, bits| a & ones(count(bits))),
                    _ => self.binary(move |a: i32, bits| {
                        a.unbounded_shl(32 - count(bits)).unbounded_shr(32 - count(bits))
                    }),
                }
            }
            "shf" => self.funnel_shift(),
            _ if self.uses_carry() => self.with_carry(),
            "add" if self.has("sat") => self.binary(i32::saturating_add),
            "sub" if self.has("sat") => self.binary(i32::saturating_sub),
            _ if self.has("sat") => None,
            "min" | "max" if self.has("relu") => {
                let pick = if self.opcode() == "min" { i32::min } else { i32::max };
                self.binary(move |a, b| pick(a, b).max(0))
            }
            _ => self.typed(),
        }
    }

    fn typed(&self) -> Option<Action> {
        with_type!(self.last_type(), integer T => {
            let high = |a: T, b: T| ((a as i128).wrapping_mul(b as i128) >> T::BITS) as T;
            let wide = |a: T, b: T| (a as i64).wrapping_mul(b as i64);
            match (self.opcode(), self.word(1)) {
                ("add", _) => self.binary(T::wrapping_add),
                ("sub", _) => self.binary(T::wrapping_sub),
                ("neg", _) => self.unary(T::wrapping_neg),
                ("abs", _) => self.unary(|a: T| a.abs_diff(0)),
                ("sad", _) => self.ternary(|a: T, b: T, c: T| c.wrapping_add(a.abs_diff(b) as T)),
                ("mul24", half) if T::BITS == 32 => {
                    let (low, shift) = (|a: T| a.unbounded_shl(8).unbounded_shr(8), if half == "hi" { 16 } else { 0 });
                    self.binary(move |a: T, b: T| (wide(low(a), low(b)) >> shift) as T)
                }
                ("min", _) => self.binary(T::min),
                ("max", _) => self.binary(T::max),
                ("mul", "lo") => self.binary(T::wrapping_mul),
                ("mul", "hi") => self.binary(high),
                ("mul", "wide") => self.binary(wide),
                ("mad", "lo") => self.ternary(|a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c)),
                ("mad", "hi") => self.ternary(move |a, b, c: T| high(a, b).wrapping_add(c)),
                ("mad", "wide") => self.ternary(move |a, b, c: i64| wide(a, b).wrapping_add(c)),
                ("div", _) => self.binary(|a: T, b: T| if b == 0 { !0 } else { a.wrapping_div(b) }),
                ("rem", _) => self.binary(|a: T, b: T| if b == 0 { !0 } else { a.wrapping_rem(b) }),
                ("shl", _) => self.binary(T::unbounded_shl),
                ("shr", _) => self.binary(T::unbounded_shr),
                ("popc", _) => self.unary(T::count_ones),
                ("clz", _) => self.unary(T::leading_zeros),
                ("brev", _) => self.unary(T::reverse_bits),
                ("bfind", "shiftamt") if T::MIN == 0 => {
                    self.unary(|a: T| if a == 0 { !0 } else { a.leading_zeros() })
                }
                ("bfind", _) if T::MIN == 0 => self.unary(|a: T| a.checked_ilog2().unwrap_or(!0)),
                ("bfe", _) => self.ternary(|a: T, start: u8, length: u8| {
                    let above = T::BITS.saturating_sub(u32::from(start) + u32::from(length));
                    let field = a.unbounded_shl(above).unbounded_shr(above + u32::from(start));
                    if length == 0 { 0 } else { field }
                }),
                ("bfi", _) => self.quaternary(|field: u64, into: u64, start: u8, length: u8| {
                    let place = ones(length.into()).unbounded_shl(start.into());
                    into & !place | field.unbounded_shl(start.into()) & place
                }),
                ("setp", "eq") => self.binary(|a: T, b: T| a == b),
                ("setp", "ne") => self.binary(|a: T, b: T| a != b),
                ("setp", "lt" | "lo") => self.binary(|a: T, b: T| a < b),
                ("setp", "le" | "ls") => self.binary(|a: T, b: T| a <= b),
                ("setp", "gt" | "hi") => self.binary(|a: T, b: T| a > b),
                ("setp", "ge" | "hs") => self.binary(|a: T, b: T| a >= b),
                _ => None,
            }
        })
    }

    fn funnel_shift(&self) -> Option<Action> {
        let (is_left, wraps) = (self.has("l"), self.has("wrap"));
        self.ternary(move |low: u32, high: u32, count: u32| {
            let both = u64::from(high) << 32 | u64::from(low);
            let count = if wraps { count % 32 } else { count.min(32) };
            if is_left { both << count >> 32 } else { both >> count }
        })
    }

    /// The steps of arithmetic on numbers longer than a register.
    fn with_carry(&self) -> Option<Action> {
        let (bits, slots) = (8 * self.size()? as u32, self.operands.concat());
        let (takes_carry, gives_carry) = (self.opcode().len() == 4, self.has("cc"));
        let (subtracts, multiplies) = (self.opcode().starts_with("sub"), slots.len() == 4);
        let shift = if self.has("hi") { bits } else { 0 };
        let from = [*slots.get(1)?, *slots.get(2)?, *slots.last()?, CARRY];
        Some(lanewise([slots[0], CARRY], from, move |values| {
            let [a, b, last, carry] = values.map(|value| u128::from(value & ones(bits)));
            let first = if multiplies { (a * b) >> shift & u128::from(ones(bits)) } else { a };
            let second = last + if takes_carry { carry } else { 0 };
            let result = if subtracts { first.wrapping_sub(second) } else { first + second };
            [result as u64, if gives_carry { result >> bits & 1 } else { carry } as u64]
        }))
    }
}
