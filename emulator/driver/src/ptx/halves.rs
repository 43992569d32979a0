//! Floats of 16 bits, alone or two in a word. They are computed in `f64`, and rounded once.

use half::{bf16, f16};

use super::floats::{Rounding, relations};
use super::instruction::Resolved;
use super::lanes::{lanewise, with_type};
use super::syntax::size_of_type;
use crate::machine::Action;

const NAN: u16 = 0x7fff;

#[derive(Clone, Copy)]
pub struct Halves {
    is_bfloat: bool,
    count: usize,
}

impl Halves {
    pub fn named(word: &str) -> Option<Self> {
        let (name, count) = word.strip_suffix("x2").map_or((word, 1), |name| (name, 2));
        ["f16", "bf16"].contains(&name).then_some(Self { is_bfloat: name == "bf16", count })
    }

    pub fn bytes(self) -> usize {
        2 * self.count
    }

    /// The value of the low 16 bits.
    fn widen(self, bits: u64) -> f64 {
        let bits = bits as u16;
        if self.is_bfloat { bf16::from_bits(bits).into() } else { f16::from_bits(bits).into() }
    }

    fn round(self, value: f64, way: Rounding) -> u16 {
        if value.is_nan() {
            return NAN;
        }
        // An inexact `f32` is made odd, so that the second rounding cannot take it for a tie.
        let mut single = value as f32;
        if f64::from(single) != value {
            let is_beyond = f64::from(single).abs() > value.abs();
            single = f32::from_bits((single.to_bits() - u32::from(is_beyond)) | 1);
        }
        let nearest = match self.is_bfloat {
            true => bf16::from_f32(single).to_bits(),
            false => f16::from_f32(single).to_bits(),
        };
        let (size, exact) = (self.widen(nearest.into()).abs(), value.abs());
        match (way, value < 0.0) {
            (Rounding::Nearest, _) => nearest,
            (Rounding::Up, false) | (Rounding::Down, true) => nearest + u16::from(size < exact),
            _ => nearest - u16::from(size > exact),
        }
    }

    /// Applies a function to each half of its operands.
    fn each<const N: usize>(self, words: [u64; N], function: impl Fn([f64; N]) -> u16) -> u64 {
        let at = |shift| u64::from(function(words.map(|word| self.widen(word >> shift)))) << shift;
        (0..self.count).fold(0, |all, half| all | at(16 * half))
    }

    pub fn add(self, a: u64, b: u64) -> u64 {
        self.each([a, b], |[a, b]| self.round(a + b, Rounding::Nearest))
    }
}

impl Resolved<'_> {
    /// Its result for an exact value.
    fn finisher(&self, halves: Halves) -> impl Fn(f64) -> u16 + Send + Sync + use<> {
        let (way, saturates, is_relu) = (self.rounding(), self.has("sat"), self.has("relu"));
        move |value| match value {
            _ if saturates => halves.round(if value > 0.0 { value.min(1.0) } else { 0.0 }, way),
            ..0.0 if is_relu => 0,
            _ => halves.round(value, way),
        }
    }

    pub fn half_arithmetic(&self, halves: Halves) -> Option<Action> {
        let (slots, finish) = (self.operands.concat(), self.finisher(halves));
        let (&to, from) = slots.split_first()?;
        let from = [*from.first()?, *from.get(1).or(from.first())?, *from.last()?];
        let function: fn([f64; 3]) -> f64 = match (self.opcode(), slots.len() - 1) {
            _ if self.has("xorsign") => return None,
            ("set" | "setp", 2) => return self.half_comparison(halves),
            ("add", 2) => |[a, b, _]| a + b,
            ("sub", 2) => |[a, b, _]| a - b,
            ("mul", 2) => |[a, b, _]| a * b,
            ("fma", 3) => |[a, b, c]| a.mul_add(b, c),
            ("neg", 1) => |[a, ..]| -a,
            ("abs", 1) => |[a, ..]| a.abs(),
            ("ex2", 1) => |[a, ..]| a.exp2(),
            ("tanh", 1) => |[a, ..]| a.tanh(),
            ("min", 2) => |[a, b, _]| if a == b && a.is_sign_negative() { a } else { b.min(a) },
            ("max", 2) => |[a, b, _]| if a == b && a.is_sign_positive() { a } else { b.max(a) },
            _ => return None,
        };
        let keeps_nans = self.has("NaN");
        Some(lanewise([to], from, move |words| {
            [halves.each(words, |values| match keeps_nans && values.iter().any(|it| it.is_nan()) {
                true => NAN,
                false => finish(function(values)),
            })]
        }))
    }

    fn half_comparison(&self, halves: Halves) -> Option<Action> {
        let [less, equal, greater, unordered] = relations(self.word(1))?;
        let truth = match Halves::named(self.target_type()) {
            Some(result) => result.round(1.0, Rounding::Nearest),
            None if self.opcode() == "setp" => 1,
            None => u16::MAX,
        };
        let fills_word = truth == u16::MAX && halves.count == 1;
        self.binary(move |a: u64, b: u64| {
            let bits =
                halves.each([a, b], |[a, b]| {
                    let order = a.partial_cmp(&b);
                    truth
                        * u16::from(order.map_or(unordered, |it| {
                            [less, equal, greater][(it as i8 + 1) as usize]
                        }))
                });
            if fills_word { bits | bits << 16 } else { bits }
        })
    }

    pub fn half_conversion(&self) -> Option<Action> {
        let (to, from, way) = (self.target_type(), self.last_type(), self.rounding());
        let (source, is_whole) = (Halves::named(from), self.word(1).ends_with('i'));
        let spare = 64 - 8 * source.map(Halves::bytes).or(size_of_type(from))?;
        let letter = from.as_bytes()[0];
        let read = move |bits: u64| {
            let value = match (source, letter, spare) {
                (Some(halves), ..) => halves.widen(bits),
                (_, b'f', 0) => f64::from_bits(bits),
                (_, b'f', _) => f32::from_bits(bits as u32).into(),
                (_, b's', _) => ((bits << spare) as i64 >> spare) as f64,
                _ => (bits << spare >> spare) as f64,
            };
            if is_whole { way.whole(value) } else { value }
        };
        match Halves::named(to).map(|halves| (halves.count, self.finisher(halves))) {
            _ if self.has("satfinite") => None,
            Some((1, finish)) => self.unary(move |a: u64| finish(read(a))),
            Some((_, finish)) => self.binary(move |high: u64, low: u64| {
                u32::from(finish(read(high))) << 16 | u32::from(finish(read(low)))
            }),
            None if to.starts_with('f') => {
                with_type!(to, float T => self.unary(move |a| read(a) as T))
            }
            None => with_type!(to, integer T => self.unary(move |a| read(a) as T)),
        }
    }
}
