//! Lines, words and numbers of text files, in any encoding that extends ASCII.

use std::borrow::Cow;
use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result};

pub const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A position in a text whose lines end in LF, CRLF or CR.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// At the start, after any byte order mark.
    pub fn new(text: &'a [u8]) -> Self {
        let mut cursor = Self { text, at: 0 };
        cursor.skip(BYTE_ORDER_MARK);
        cursor
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    pub fn is_at_end(&self) -> bool {
        self.at == self.text.len()
    }

    pub fn skip(&mut self, prefix: &[u8]) {
        if self.rest().starts_with(prefix) {
            self.at += prefix.len();
        }
    }

    /// Moves over the bytes that are `wanted`, and says where they are.
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> Range<usize> {
        let (start, rest) = (self.at, self.rest());
        self.at += rest.iter().position(|&byte| !wanted(byte)).unwrap_or(rest.len());
        start..self.at
    }

    /// Moves to the next word or to the end of this line.
    pub fn skip_blanks(&mut self) {
        self.take_while(|byte| is_space(byte) && !is_line_end(byte));
    }

    /// Moves to the next word, on whichever line.
    pub fn skip_space(&mut self) {
        self.take_while(is_space);
    }

    /// The next word of this line.
    pub fn word(&mut self) -> Option<&'a [u8]> {
        self.skip_blanks();
        Some(&self.text[self.take_while(|byte| !is_space(byte))]).filter(|word| !word.is_empty())
    }

    /// What is left of this line, without its ending.
    pub fn rest_of_line(&self) -> &'a [u8] {
        let rest = self.rest();
        &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())]
    }

    /// Moves to the start of the next line, and returns the ending of this one.
    pub fn next_line(&mut self) -> &'a [u8] {
        self.at += self.rest_of_line().len();
        let start = self.at;
        self.skip(b"\r");
        self.skip(b"\n");
        &self.text[start..self.at]
    }

    /// Names this line for an error. It counts from the top, so that reading need not.
    pub fn line(&self) -> String {
        let ends_line = |&at: &usize| !self.text[at..].starts_with(b"\r\n");
        let before = memchr::memchr2_iter(b'\n', b'\r', &self.text[..self.at]).filter(ends_line);
        format!("line {}", before.count() + 1)
    }
}

/// Control characters count, as old programs end or pad a file with Ctrl-Z or NUL.
pub fn is_space(byte: u8) -> bool {
    byte <= b' '
}

/// Whether a file has a zero byte near its start that is not padding at its end.
pub fn looks_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(1024).skip_while(|&&byte| byte != 0).any(|&byte| byte != 0)
}

pub fn is_line_end(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

pub fn parse<T: FromStr>(word: &[u8]) -> Option<T> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// A real number, whose exponent may follow Fortran's D.
pub fn parse_real(word: &[u8]) -> Result<f64> {
    parse(word)
        .or_else(|| parse_windows_special(word))
        .or_else(|| parse::<String>(word)?.replacen(['d', 'D'], "e", 1).parse().ok())
        .with_context(|| format!("{} is not a number", quoted(word)))
}

/// NaN and infinity as Microsoft's C prints them: `-nan(ind)`, and formerly `1.#QNAN0` or `1.#INF`.
pub fn parse_windows_special(word: &[u8]) -> Option<f64> {
    let unsigned = word.strip_prefix(b"-").or(word.strip_prefix(b"+")).unwrap_or(word);
    if unsigned.starts_with(b"1.#INF") {
        return Some(if word[0] == b'-' { -f64::INFINITY } else { f64::INFINITY });
    }
    let starts = ["nan(", "NAN(", "1.#IND", "1.#QN", "1.#SN"];
    starts.iter().any(|start| unsigned.starts_with(start.as_bytes())).then_some(f64::NAN)
}

/// A word as an error shows it: short, however long it is in a damaged file.
pub fn quoted(word: impl AsRef<[u8]>) -> String {
    format!("'{}'", shortened(word.as_ref(), 40))
}

pub fn shortened(text: &[u8], longest: usize) -> String {
    let more = if text.len() > longest { "..." } else { "" };
    format!("{}{more}", String::from_utf8_lossy(&text[..text.len().min(longest)]))
}
