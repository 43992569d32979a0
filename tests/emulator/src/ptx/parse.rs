//! From text to [`syntax`](super::syntax).

use super::syntax::{
    Function, Instruction, Module, Operand, Space, Statement, Variable, size_of_type,
};
use crate::status::{Result, at, ensure, failure};

pub fn parse(text: &str) -> Result<Module> {
    let mut parser = Parser { tokens: tokens(text), next: 0 };
    parser.module().map_err(|failure| at(format_args!("line {}", parser.line()), failure))
}

/// Words and single marks, each with its line.
fn tokens(text: &str) -> Vec<(&str, usize)> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "_$%.".contains(letter);
    let mut tokens = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        let mut rest = line.split("//").next().unwrap_or_default().trim();
        // These end with their line, and mean nothing to the result.
        if [".pragma", ".loc\t", ".loc ", ".file"].iter().any(|word| rest.starts_with(word)) {
            continue;
        }
        while let Some(first) = rest.chars().next() {
            let length = rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len());
            let (token, after) = rest.split_at(length.max(first.len_utf8()));
            tokens.push((token, number));
            rest = after.trim_start();
        }
    }
    tokens
}

struct Parser<'a> {
    tokens: Vec<(&'a str, usize)>,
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

    fn module(&mut self) -> Result<Module> {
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
                ".target" => module.target = number(self.word()?.trim_start_matches("sm_")),
                ".address_size" => self.expect("64")?,
                ".visible" | ".extern" | ".weak" => {}
                kind @ (".entry" | ".func") => {
                    let function = self.function(kind == ".entry")?;
                    module.functions.extend(function.map(|it| (it.name.clone(), it)));
                }
                other => return Err(failure!(InvalidPtx, "the emulator lacks {other}")),
            }
        }
        Ok(module)
    }

    fn starts_variable(&self) -> bool {
        self.peek().strip_prefix('.').and_then(Space::named).is_some()
    }

    fn variable(&mut self) -> Result<Variable> {
        let space = self.word()?.strip_prefix('.').and_then(Space::named);
        let space = space.ok_or_else(|| failure!(InvalidPtx, "expected a variable"))?;
        let alignment = if self.takes(".align") { self.number()? as usize } else { 1 };
        let size = self.word()?.strip_prefix('.').and_then(size_of_type);
        let size = size.ok_or_else(|| failure!(InvalidPtx, "expected a type"))?;
        let (name, mut bytes) = (self.word()?.to_owned(), size);
        while self.takes("[") {
            bytes *= self.list("]", Self::number)?.first().map_or(0, |&length| length as usize);
        }
        let values = match self.takes("=") {
            true if self.takes("{") => self.list("}", Self::number)?,
            true => vec![self.number()?],
            false => Vec::new(),
        };
        let initial =
            values.iter().flat_map(|it| it.to_le_bytes().into_iter().take(size)).collect();
        Ok(Variable { name, space, alignment: alignment.max(size), bytes, initial })
    }

    /// Nothing for a declaration with no body.
    fn function(&mut self, is_kernel: bool) -> Result<Option<Function>> {
        let variables = |parser: &mut Self| match parser.takes("(") {
            true => parser.list(")", Self::variable),
            false => Ok(Vec::new()),
        };
        let (results, name, parameters) = (variables(self)?, self.word()?.into(), variables(self)?);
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

    fn scope(&mut self) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        while !self.takes("}") {
            if self.takes("{") {
                body.push(Statement::Scope(self.scope()?));
            } else if self.takes(".reg") {
                self.word()?;
                body.extend(
                    self.list(";", Self::registers)?.concat().into_iter().map(Statement::Register),
                );
            } else if self.starts_variable() {
                body.push(Statement::Variable(self.variable()?));
                self.expect(";")?;
            } else {
                body.push(self.instruction_or_label()?);
            }
        }
        Ok(body)
    }

    /// `%r<3>` stands for `%r0` to `%r2`.
    fn registers(&mut self) -> Result<Vec<String>> {
        let name = self.word()?;
        if !self.takes("<") {
            return Ok(vec![name.into()]);
        }
        let count = self.number()?;
        self.expect(">")?;
        Ok((0..count).map(|number| format!("{name}{number}")).collect())
    }

    fn instruction_or_label(&mut self) -> Result<Statement> {
        let (line, mut guard) = (self.line(), None);
        if self.takes("@") {
            let wanted = !self.takes("!");
            guard = Some((self.word()?.into(), wanted));
        }
        let opcode = self.word()?.to_owned();
        if self.takes(":") {
            return Ok(Statement::Label(opcode));
        }
        let operands = self.list(";", Self::operand)?;
        Ok(Statement::Instruction(Instruction { line, guard, opcode, operands }))
    }

    fn operand(&mut self) -> Result<Operand> {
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
        } else if self.peek().starts_with(|letter: char| letter.is_ascii_digit() || letter == '-') {
            return self.number().map(Operand::Number);
        }
        let name = Operand::Name(self.word()?.into());
        Ok(if self.takes("|") { Operand::List(vec![name, self.operand()?]) } else { name })
    }
}
