//! From text to [`syntax`](super::syntax).

use super::Sources;
use super::syntax::{
    Function, Instruction, Module, Operand, Space, Statement, Variable, size_of_type,
};
use crate::status::{Result, at, ensure, failure};

pub fn parse(text: &str) -> Result<Module<'_>> {
    let mut sources = Sources::default();
    let mut parser = Parser { tokens: tokens(text, &mut sources), next: 0 };
    let module = parser.module();
    let module = module.map_err(|it| at(format_args!("line {} of the PTX", parser.line()), it))?;
    Ok(Module { sources: sources.into(), ..module })
}

/// A word or a single mark, with its line, and its location in the CUDA C.
type Token<'a> = (&'a str, usize, Option<usize>);

fn tokens<'a>(text: &'a str, sources: &mut Sources) -> Vec<Token<'a>> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_$%.".contains(letter);
    let (mut tokens, mut location, mut is_in_comment) = (Vec::new(), None, false);
    for (line, number) in text.lines().zip(1..) {
        let mut rest = line.trim();
        // These end with their line.
        match rest.split_once([' ', '\t']) {
            Some((".loc", place)) => location = sources.add_location(place).or(location),
            Some((".file", file)) => sources.add_file(file),
            Some((".pragma", _)) => {}
            _ => {
                while let Some(first) =
                    rest.chars().next().filter(|_| is_in_comment || !rest.starts_with("//"))
                {
                    if is_in_comment || rest.starts_with("/*") {
                        let after = rest.split_once("*/").map(|it| it.1.trim_start());
                        (is_in_comment, rest) = (after.is_none(), after.unwrap_or_default());
                        continue;
                    }
                    let end = |from: usize| {
                        rest[from..].find(|it| !is_in_word(it)).map_or(rest.len(), |at| from + at)
                    };
                    let mut length = end(0);
                    // As in `ld.global.L1::no_allocate.f32`.
                    while rest[length..].starts_with("::") {
                        length = end(length + 2);
                    }
                    let (token, after) = rest.split_at(length.max(first.len_utf8()));
                    location = location.filter(|_| ![".entry", ".func"].contains(&token));
                    tokens.push((token, number, location));
                    rest = after.trim_start();
                }
            }
        }
    }
    tokens
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &'a str {
        self.tokens.get(self.next).map_or("", |token| token.0)
    }

    fn line(&self) -> usize {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(0, |token| token.1)
    }

    fn word(&mut self) -> Result<&'a str> {
        let word = self.peek();
        ensure!(!word.is_empty(), InvalidPtx, "the text ends early");
        self.next += 1;
        Ok(word)
    }

    fn takes(&mut self, token: &str) -> bool {
        let is_next = self.peek() == token;
        self.next += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, token: &str) -> Result {
        ensure!(self.takes(token), InvalidPtx, "expected {token}, not {}", self.peek());
        Ok(())
    }

    /// Items between commas, up to and including `end`.
    fn list<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.takes(end) {
            items.push(item(self)?);
            self.takes(",");
        }
        Ok(items)
    }

    fn number(&mut self) -> Result<u64> {
        let (is_negative, word) = (self.takes("-"), self.word()?.trim_end_matches('U'));
        let value = match word.split_at_checked(2) {
            Some(("0x" | "0X" | "0f" | "0F" | "0d" | "0D", bits)) => u64::from_str_radix(bits, 16),
            _ => word.parse(),
        };
        let value = value.map_err(|_| failure!(InvalidPtx, "{word} is not a number"))?;
        Ok(if is_negative { value.wrapping_neg() } else { value })
    }

    fn module(&mut self) -> Result<Module<'a>> {
        let mut module = Module::default();
        while !self.peek().is_empty() {
            if self.starts_variable() {
                module.variables.push(self.variable()?);
                self.expect(";")?;
                continue;
            }
            let number = |digits: &str| digits.parse().unwrap_or(u32::MAX);
            match self.word()? {
                ".version" => {
                    let (major, minor) = self.word()?.split_once('.').unwrap_or_default();
                    module.version = (number(major), number(minor));
                }
                ".target" => {
                    module.target = number(self.word()?.trim_matches(|it: char| !it.is_numeric()));
                    while self.takes(",") {
                        self.word()?;
                    }
                }
                // It is for debuggers.
                ".section" => while self.word()? != "}" {},
                ".address_size" => self.expect("64")?,
                ".visible" | ".extern" | ".weak" | ".common" => {}
                kind @ (".entry" | ".func") => {
                    let function = self.function(kind == ".entry")?;
                    module.functions.extend(function.map(|it| (it.name, it)));
                }
                other => return Err(failure!(InvalidPtx, "the emulator lacks {other}")),
            }
        }
        Ok(module)
    }

    fn starts_variable(&self) -> bool {
        self.peek().strip_prefix('.').and_then(Space::named).is_some()
    }

    fn variable(&mut self) -> Result<Variable<'a>> {
        let space = self.word()?.strip_prefix('.').and_then(Space::named);
        let space = space.ok_or_else(|| failure!(InvalidPtx, "expected a variable"))?;
        ensure!(self.peek() != ".attribute", InvalidPtx, "the emulator lacks managed memory");
        ensure!(!self.peek().ends_with("ref"), InvalidPtx, "the emulator lacks {}", self.peek());
        let alignment = if self.takes(".align") { self.number()? as usize } else { 1 };
        let size = self.word()?.strip_prefix('.').and_then(size_of_type);
        let size = size.ok_or_else(|| failure!(InvalidPtx, "expected a type"))?;
        // What a pointer is promised to point to.
        while self.peek().starts_with('.') {
            if self.word()?.ends_with(".align") {
                self.number()?;
            }
        }
        let (name, mut bytes) = (self.word()?, size);
        while self.takes("[") {
            bytes *= self.list("]", Self::number)?.first().map_or(0, |&length| length as usize);
        }
        let initial = match self.takes("=") {
            true if self.takes("{") => self.list("}", Self::initial_value)?,
            true => vec![self.initial_value()?],
            false => Vec::new(),
        };
        Ok(Variable {
            name,
            space,
            alignment: alignment.max(size),
            bytes,
            element_size: size,
            initial,
        })
    }

    fn starts_number(&self) -> bool {
        self.peek().starts_with(|letter: char| letter.is_ascii_digit() || letter == '-')
    }

    /// As in `7`, `name` or `generic(name)+4`.
    fn initial_value(&mut self) -> Result<(Option<&'a str>, u64)> {
        if self.starts_number() {
            let number = self.number()?;
            ensure!(
                self.peek() != "(",
                InvalidPtx,
                "the emulator lacks pointers in packed constants"
            );
            return Ok((None, number));
        }
        let mut name = self.word()?;
        if self.takes("(") {
            name = self.word()?;
            self.expect(")")?;
        }
        Ok((Some(name), if self.takes("+") { self.number()? } else { 0 }))
    }

    /// Nothing for a declaration with no body.
    fn function(&mut self, is_kernel: bool) -> Result<Option<Function<'a>>> {
        let variables = |parser: &mut Self| match parser.takes("(") {
            true => parser.list(")", Self::variable),
            false => Ok(Vec::new()),
        };
        let (results, name, parameters) = (variables(self)?, self.word()?, variables(self)?);
        let mut most_threads = None;
        while self.peek().starts_with('.') {
            let (directive, mut product) = (self.word()?, 1);
            while self.peek().starts_with(|letter: char| letter.is_ascii_digit()) {
                product *= self.number()? as usize;
                self.takes(",");
            }
            most_threads = most_threads.or((directive == ".maxntid").then_some(product));
        }
        if self.takes(";") {
            return Ok(None);
        }
        self.expect("{")?;
        Ok(Some(Function {
            name,
            is_kernel,
            results,
            parameters,
            most_threads,
            body: self.scope()?,
        }))
    }

    fn scope(&mut self) -> Result<Vec<Statement<'a>>> {
        let mut body = Vec::new();
        while !self.takes("}") {
            if self.takes(";") {
            } else if self.takes("{") {
                body.push(Statement::Scope(self.scope()?));
            } else if self.peek().starts_with(".reg") {
                // The type is not needed, and may be joined to the directive.
                while self.peek().starts_with('.') {
                    self.next += 1;
                }
                body.extend(self.list(";", Self::registers)?);
            } else if self.starts_variable() {
                body.push(Statement::Variable(self.variable()?));
                self.expect(";")?;
            } else {
                body.push(self.instruction_or_label()?);
            }
        }
        Ok(body)
    }

    fn registers(&mut self) -> Result<Statement<'a>> {
        let name = self.word()?;
        if !self.takes("<") {
            return Ok(Statement::Register(name));
        }
        let count = self.number()?;
        self.expect(">").map(|()| Statement::Registers(name, count))
    }

    fn instruction_or_label(&mut self) -> Result<Statement<'a>> {
        let (line, mut guard) = (self.line(), None);
        let location = self.tokens.get(self.next).and_then(|token| token.2);
        if self.takes("@") {
            let wanted = !self.takes("!");
            guard = Some((self.word()?, wanted));
        }
        let opcode = self.word()?;
        if !self.takes(":") {
            let operands = self.list(";", Self::operand)?;
            return Ok(Statement::Instruction(Instruction {
                line,
                location,
                guard,
                opcode,
                operands,
            }));
        } else if self.takes(".branchtargets") {
            return Ok(Statement::Targets(opcode, self.list(";", Self::word)?));
        } else if self.takes(".callprototype") {
            while self.word()? != ";" {}
        }
        Ok(Statement::Label(opcode))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        if self.takes("{") {
            return self.list("}", Self::operand).map(Operand::List);
        } else if self.takes("(") {
            return self.list(")", Self::operand).map(Operand::List);
        } else if self.takes("[") {
            let mut base = self.operand()?;
            // A texture, and coordinates in it.
            if self.takes(",") {
                base = Operand::List(vec![base, self.operand()?]);
            }
            let offset = if self.takes("+") { self.number()? } else { 0 };
            return self.expect("]").map(|()| Operand::Address(base.into(), offset));
        } else if self.starts_number() {
            return self.number().map(Operand::Number);
        } else if self.takes("!") {
            return self.word().map(Operand::Not);
        }
        let name = Operand::Name(self.word()?);
        Ok(if self.takes("|") { Operand::List(vec![name, self.operand()?]) } else { name })
    }
}
