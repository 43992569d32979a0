//! Instructions on two or four small integers in a word.

use super::instruction::Resolved;
use crate::machine::Action;

/// The integer of that many bits that is this far into a word.
fn part(word: u32, index: u32, bits: u32, is_signed: bool) -> i32 {
    let top = word << (32 - bits * (index + 1));
    if is_signed { top as i32 >> (32 - bits) } else { (top >> (32 - bits)) as i32 }
}

impl Resolved<'_> {
    /// As in `min.s16x2`.
    pub fn pairs(&self) -> Option<Action> {
        let (is_signed, floor) =
            (self.last_type() == "s16x2", if self.has("relu") { 0 } else { i32::MIN });
        let combine = operation(self.opcode())?;
        self.binary(move |a: u32, b: u32| {
            let at = |index| combine(part(a, index, 16, is_signed), part(b, index, 16, is_signed));
            (at(1).max(floor) << 16) | at(0).max(floor) & 0xffff
        })
    }

    /// Of four bytes with four, or of two halves with two of the bytes.
    pub fn dot_product(&self) -> Option<Action> {
        let (terms, skipped) =
            (if self.opcode() == "dp4a" { 4 } else { 2 }, if self.has("hi") { 2 } else { 0 });
        let signs = [self.target_type(), self.last_type()].map(|it| it == "s32");
        self.ternary(move |a: u32, b: u32, c: i32| {
            let product =
                |at| part(a, at, 32 / terms, signs[0]) * part(b, skipped + at, 8, signs[1]);
            (0..terms).map(product).fold(c, i32::wrapping_add)
        })
    }

    /// As in `vabsdiff4.u32.u32.u32.add` or `vset2.s32.s32.lt`.
    pub fn video(&self) -> Option<Action> {
        let (name, count) =
            self.opcode()[1..].split_at_checked(self.opcode().len().checked_sub(2)?)?;
        let count: u32 = count.parse().ok().filter(|count| [2, 4].contains(count))?;
        let (is_set, bits) = (name == "set", 32 / count);
        let combine = operation(if is_set { self.word(3) } else { name })?;
        // The types are of the result and the operands, but a comparison has only the last two.
        let mut types = self.words.iter().filter(|it| it.ends_with("32")).map(|&it| it == "s32");
        let signs = [!is_set && types.next()?, types.next()?, types.next()?];
        let (least, most) = match (self.has("sat"), signs[0]) {
            (false, _) => (i32::MIN, i32::MAX),
            (true, true) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            (true, false) => (0, (1 << bits) - 1),
        };
        let sums = self.has("add");
        self.ternary(move |a: u32, b: u32, c: i32| {
            let at = |at| {
                combine(part(a, at, bits, signs[1]), part(b, at, bits, signs[2])).clamp(least, most)
            };
            match sums {
                true => (0..count).map(at).fold(c, i32::wrapping_add),
                false => (0..count)
                    .rev()
                    .fold(0, |all, index| all << bits | at(index) & ((1 << bits) - 1)),
            }
        })
    }
}

fn operation(name: &str) -> Option<fn(i32, i32) -> i32> {
    Some(match name {
        "add" => |a, b| a + b,
        "sub" => |a, b| a - b,
        "min" => i32::min,
        "max" => i32::max,
        "absdiff" => |a, b| (a - b).abs(),
        "avrg" => |a, b| (a + b + i32::from(a + b >= 0)) >> 1,
        "eq" => |a, b| (a == b).into(),
        "ne" => |a, b| (a != b).into(),
        "lt" => |a, b| (a < b).into(),
        "le" => |a, b| (a <= b).into(),
        "gt" => |a, b| (a > b).into(),
        "ge" => |a, b| (a >= b).into(),
        _ => return None,
    })
}
