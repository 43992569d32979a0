//! The functions that a kernel calls in the driver: `printf`, and that of a failed `assert`.

use std::ffi::{CString, c_int};
use std::io::Write;

use super::{Mask, State, lanes_of};
use crate::status::{Code, Result};

/// A lane's view of memory.
struct Reader<'a, 'b>(&'a mut State<'b>, usize);

impl Reader<'_, '_> {
    fn byte(&mut self, address: u64) -> Result<&mut u8> {
        // SAFETY: `pointer_to` has checked the bounds, and the launch keeps the memory.
        self.0.pointer_to(self.1, address).map(|byte| unsafe { &mut *byte })
    }

    fn number(&mut self, address: u64, bytes: u64) -> Result<u64> {
        (0..bytes).rev().try_fold(0, |all, at| Ok(all << 8 | u64::from(*self.byte(address + at)?)))
    }

    /// The next of the arguments that are packed from `at` on, each aligned to its size.
    fn next(&mut self, at: &mut u64, bytes: u64) -> Result<u64> {
        *at = at.next_multiple_of(bytes) + bytes;
        self.number(*at - bytes, bytes)
    }

    fn text(&mut self, address: u64, most: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < most
            && let byte @ 1.. = *self.byte(address + text.len() as u64)?
        {
            text.push(byte);
        }
        Ok(text)
    }

    /// The text that a parameter of the call points to.
    fn text_behind(&mut self, parameter: u64) -> Result<Vec<u8>> {
        let address = self.number(parameter, 8)?;
        self.text(address, usize::MAX)
    }

    /// Gives the text, and how many arguments it took.
    fn format(&mut self, mut rest: &[u8], mut arguments: u64) -> Result<(Vec<u8>, u8)> {
        let (mut text, mut count) = (Vec::new(), 0_u8);
        while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
            text.extend(&rest[..start]);
            rest = &rest[start..];
            let is_modifier = |byte: &&u8| b"-+ #.*0123456789hlzjt".contains(byte);
            let modifiers = &rest[1..][..rest[1..].iter().take_while(is_modifier).count()];
            let Some(&letter) = rest.get(1 + modifiers.len()) else { break };
            let (whole, after) = rest.split_at(modifiers.len() + 2);
            rest = after;
            let mut field = String::from("%");
            for &modifier in modifiers.iter().filter(|it| !b"lzjt".contains(it)) {
                match modifier {
                    b'*' => field += &(self.next(&mut arguments, 4)? as i32).to_string(),
                    _ => field.push(modifier.into()),
                }
            }
            let is_long = modifiers.iter().any(|it| b"lzjt".contains(it));
            let value = match letter {
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'c' if !is_long || letter == b'c' => {
                    Value::Int(self.next(&mut arguments, 4)? as c_int)
                }
                b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'p' => {
                    field = field.replace('h', "") + if letter == b'p' { "" } else { "ll" };
                    Value::Long(self.next(&mut arguments, 8)?)
                }
                b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G' => {
                    Value::Double(f64::from_bits(self.next(&mut arguments, 8)?))
                }
                b's' => {
                    let precision = field.split_once('.').and_then(|it| it.1.parse().ok());
                    let bytes = match self.next(&mut arguments, 8)? {
                        0 => b"(null)".to_vec(),
                        address => self.text(address, precision.unwrap_or(usize::MAX))?,
                    };
                    Value::Text(CString::new(bytes).expect("it ends before its NUL"))
                }
                _ => {
                    text.extend(if letter == b'%' { b"%" } else { whole });
                    continue;
                }
            };
            field.push(letter.into());
            text.extend(value.formatted(&field));
            count = count.saturating_add(1);
        }
        text.extend(rest);
        Ok((text, count))
    }
}

enum Value {
    Int(c_int),
    Long(u64),
    Double(f64),
    Text(CString),
}

impl Value {
    /// `field` is one conversion, which takes one value of this type.
    fn formatted(&self, field: &str) -> Vec<u8> {
        let field = CString::new(field).expect("it has no NUL");
        let print = |text: &mut [u8]| {
            let (to, room, field) = (text.as_mut_ptr().cast(), text.len(), field.as_ptr());
            // SAFETY: the room is as stated, and the field takes just this value.
            let length = unsafe {
                match self {
                    Self::Int(value) => libc::snprintf(to, room, field, *value),
                    Self::Long(value) => libc::snprintf(to, room, field, *value),
                    Self::Double(value) => libc::snprintf(to, room, field, *value),
                    Self::Text(value) => libc::snprintf(to, room, field, value.as_ptr()),
                }
            };
            length.max(0) as usize
        };
        let mut text = vec![0; print(&mut []) + 1];
        print(&mut text);
        text.pop();
        text
    }
}

/// The addresses are those of the call's result, its format and its arguments.
pub fn printf(state: &mut State<'_>, active: Mask, [result, format, list]: [u64; 3]) -> Result {
    for lane in lanes_of(active) {
        let mut reader = Reader(state, lane);
        let (format, arguments) = (reader.text_behind(format)?, reader.number(list, 8)?);
        let (text, count) = reader.format(&format, arguments)?;
        let mut output = std::io::stdout().lock();
        // A card too prints whether or not anything listens.
        let _ = output.write_all(&text).and_then(|()| output.flush());
        state.set_result(lane, result, count.into())?;
    }
    Ok(())
}

/// The address is that of the call's first parameter.
pub fn failed_assertion(state: &mut State<'_>, active: Mask, condition: u64) -> Result {
    let lane = active.trailing_zeros() as usize;
    let condition = Reader(state, lane).text_behind(condition)?;
    let text = format!("fails the assertion `{}`", String::from_utf8_lossy(&condition));
    Err(state.fault(Code::Assert, lane, text))
}

impl State<'_> {
    fn set_result(&mut self, lane: usize, address: u64, value: u32) -> Result {
        let (to, local) = (self.pointer_to(lane, address)?, &self.regions[super::windows::LOCAL]);
        // SAFETY: a call's result has four bytes of local memory, and the map is as long as that.
        unsafe {
            to.cast::<u32>().write_unaligned(value);
            if !local.written.is_null() {
                local.written.offset(to.offset_from(local.data)).write_bytes(!0, 4);
            }
        }
        Ok(())
    }
}
