//! The statements of an OBJ file, and their words.

use std::ops::Range;

use anyhow::{Context, Result, bail};

use crate::formats::text::{self, BYTE_ORDER_MARK, Cursor, is_line_end, is_space, quoted};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Vertex,
    Normal,
    /// A face, or anything else that lists corners.
    Element,
    Other,
}

/// How many vertices and normals there are, in a file or before a place in it.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub vertices: usize,
    pub normals: usize,
}

/// One corner of an element. Its indices count from 0.
pub struct Corner {
    pub vertex: u32,
    pub normal: Option<Reference>,
}

pub struct Reference {
    pub index: u32,
    /// Where the index is written.
    pub span: Range<usize>,
}

/// One line, with those that a backslash joins to it.
pub struct Statement<'a, 'c> {
    pub start: usize,
    pub keyword: &'a [u8],
    cursor: &'c mut Cursor<'a>,
}

/// Visits each statement in a part of the text. Errors gain the number of their line.
pub fn for_each_statement(
    text: &[u8],
    part: &Range<usize>,
    mut visit: impl FnMut(&mut Statement<'_, '_>) -> Result<()>,
) -> Result<()> {
    let mut cursor = Cursor { text: &text[..part.end], at: part.start };
    while !cursor.is_at_end() {
        let mut statement = Statement::begin(&mut cursor);
        visit(&mut statement).with_context(|| statement.cursor.line())?;
        statement.finish();
    }
    Ok(())
}

/// The first statement boundary after `at`, found without reading from the top.
pub fn boundary_after(text: &[u8], at: usize) -> usize {
    let mut cursor = Cursor { text, at: at.min(text.len()) };
    // This line is entered midway, so whether it is continued is unknown.
    cursor.next_line();
    loop {
        let may_continue = cursor.rest_of_line().contains(&b'\\');
        cursor.next_line();
        if !may_continue {
            return cursor.at;
        }
    }
}

impl<'a, 'c> Statement<'a, 'c> {
    pub fn begin(cursor: &'c mut Cursor<'a>) -> Self {
        // Files that were joined have a mark at each seam.
        cursor.skip(BYTE_ORDER_MARK);
        let mut statement = Self { start: cursor.at, keyword: b"", cursor };
        if let Some(span) = statement.word() {
            statement.keyword = &statement.cursor.text[span];
        }
        statement
    }

    /// Moves the cursor to the next statement.
    pub fn finish(mut self) {
        if memchr::memchr(b'\\', self.cursor.rest_of_line()).is_some() {
            while self.word().is_some() {}
        }
        self.cursor.next_line();
    }

    pub fn kind(&self) -> Result<Kind> {
        Ok(match self.keyword {
            b"v" => Kind::Vertex,
            b"vn" => Kind::Normal,
            b"f" | b"fo" | b"l" | b"p" | b"surf" => Kind::Element,
            // Passing over a vertex that is merely mistyped would leave it untwisted.
            [b'v', next, ..] | [b'v', b'n', next, ..] if !next.is_ascii_alphabetic() => {
                bail!("{} is not a keyword; a space must follow v or vn", quoted(self.keyword))
            }
            _ => Kind::Other,
        })
    }

    /// Where the next word is. A comment ends the statement, even if a backslash ends the comment.
    fn word(&mut self) -> Option<Range<usize>> {
        loop {
            self.cursor.skip_blanks();
            let mut span = self.cursor.take_while(|byte| !is_space(byte) && byte != b'#');
            if span.is_empty() {
                return None;
            }
            if self.cursor.rest().starts_with(b"#") {
                // The sign in `1.#INF` starts no comment.
                let mut ahead = Cursor { at: span.start, ..*self.cursor };
                if ahead.word().and_then(text::parse_windows_special).is_some() {
                    (span.end, self.cursor.at) = (ahead.at, ahead.at);
                }
            }
            if self.cursor.text[span.end - 1] == b'\\' {
                self.cursor.skip_blanks();
                if self.cursor.rest().first().is_none_or(|&byte| is_line_end(byte)) {
                    self.cursor.next_line();
                    span.end -= 1;
                }
            }
            if !span.is_empty() {
                return Some(span);
            }
        }
    }

    /// Where the next of a vertex's or a normal's three numbers is.
    pub fn coordinate(&mut self) -> Result<Range<usize>> {
        self.word().with_context(|| format!("{} needs three numbers", quoted(self.keyword)))
    }

    pub fn vector(&mut self) -> Result<[f64; 3]> {
        let mut next = || text::parse_real(&self.cursor.text[self.coordinate()?]);
        Ok([next()?, next()?, next()?])
    }

    /// Visits the corners of an element that comes after `seen` of the file's `total`.
    pub fn for_each_corner(
        &mut self,
        seen: Counts,
        total: Counts,
        mut visit: impl FnMut(Corner) -> Result<()>,
    ) -> Result<()> {
        if self.keyword == b"surf" {
            const PARAMETER_BOUNDS: usize = 4;
            for _ in 0..PARAMETER_BOUNDS {
                self.word();
            }
        }
        while let Some(span) = self.word() {
            let mut indices = self.cursor.text[span.clone()].splitn(3, |&byte| byte == b'/');
            let vertex = indices.next().unwrap_or_default();
            let vertex = resolve("vertex", vertex, seen.vertices, total.vertices)?;
            // Some exporters name normals although they write none.
            let normal = match indices.nth(1).filter(|_| total.normals > 0) {
                None | Some([]) => None,
                Some(digits) => Some(Reference {
                    index: resolve("normal", digits, seen.normals, total.normals)?,
                    span: span.end - digits.len()..span.end,
                }),
            };
            visit(Corner { vertex, normal })?;
        }
        Ok(())
    }
}

/// A positive index counts from the top of the file, a negative one back from its own line.
fn resolve(what: &str, word: &[u8], seen: usize, total: usize) -> Result<u32> {
    let index = match word {
        [b'-', digits @ ..] => parse_ordinal(digits).and_then(|back| seen.checked_sub(back)),
        [b'+', digits @ ..] | digits => {
            parse_ordinal(digits).filter(|&n| n <= total).map(|n| n - 1)
        }
    };
    index.and_then(|index| index.try_into().ok()).with_context(|| {
        let (count, place) = if word.starts_with(b"-") {
            (seen, "before this line")
        } else {
            (total, "in the file")
        };
        format!("the {what} index {} is not one of the {count} {place}", quoted(word))
    })
}

/// A whole number from 1. Indices are most of a file, and `str::parse` would first check for UTF-8.
fn parse_ordinal(digits: &[u8]) -> Option<usize> {
    let append = |number: usize, &digit: &u8| {
        number.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)? as usize)
    };
    digits.iter().try_fold(0, append).filter(|&number| number > 0)
}
