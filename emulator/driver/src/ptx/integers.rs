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

    /// Two integers of 16 bits in each word.
    fn pairs(&self) -> Option<Action> {
        let (is_signed, floor) =
            (self.last_type() == "s16x2", if self.has("relu") { 0 } else { i32::MIN });
        let combine = match self.opcode() {
            "add" => i32::wrapping_add,
            "min" => i32::min,
            "max" => i32::max,
            _ => return None,
        };
        let half =
            move |word: u32| if is_signed { (word as i16).into() } else { (word as u16).into() };
        self.binary(move |a: u32, b: u32| {
            let at = |shift: u32| {
                (combine(half(a >> shift), half(b >> shift)).max(floor) as u32 & 0xffff) << shift
            };
            at(0) | at(16)
        })
    }

    /// Of four bytes with four, or of two halves with two of the bytes.
    fn dot_product(&self) -> Option<Action> {
        let (terms, skipped) =
            (if self.opcode() == "dp4a" { 4 } else { 2 }, if self.has("hi") { 2 } else { 0 });
        let signs = [self.target_type(), self.last_type()].map(|it| it == "s32");
        let part = |word: u32, index: u32, bits: u32, is_signed: bool| {
            let top = word << (32 - bits * (index + 1));
            if is_signed { (top as i32 >> (32 - bits)) as u32 } else { top >> (32 - bits) }
        };
        self.ternary(move |a: u32, b: u32, c: u32| {
            let product = |at| {
                part(a, at, 32 / terms, signs[0]).wrapping_mul(part(b, skipped + at, 8, signs[1]))
            };
            (0..terms).map(product).fold(c, u32::wrapping_add)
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
