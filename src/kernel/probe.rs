//! Checks Rust types against C's, by asking the compiler; cuda/user/probe.h has the answers.

use std::collections::{BTreeMap, BTreeSet};

use super::Source;
use super::description::{Access, Description, Form, Kind};
use super::prelude::PROBE;
use crate::ErrorKind;
use crate::driver::{self, Compiled, Entry, UserCompiler};
use crate::error::{Result, ensure, error};

/// What the compiler says of a site.
struct Answer {
    kind: Kind,
    size: usize,
    is_const: bool,
    offset: usize,
    name: String,
}

impl Answer {
    fn from_symbol(symbol: &str) -> Option<Self> {
        let mut numbers = symbol.split("Ly").skip(1).map(|it| it.split('E').next()?.parse().ok());
        let mut next = || numbers.next().flatten();
        let text = driver::demangled(symbol);
        let name = text.split_once(">, ").and_then(|(_, rest)| rest.strip_suffix('>'));
        Some(Self {
            kind: Kind::numbered(next()?),
            size: next()?,
            is_const: next()? != 0,
            offset: next()?,
            name: name.unwrap_or(symbol).trim().to_owned(),
        })
    }
}

/// A site within another, and the Rust type that belongs there.
struct Part<'a> {
    field: Option<&'a str>,
    site: String,
    offset: usize,
    description: &'a Description,
}

/// Each way in which C may have built the type at `site`.
fn readings<'a>(site: &str, description: &'a Description) -> Vec<Vec<Part<'a>>> {
    let inner = |way, description| {
        vec![Part { field: None, site: format!("warpline_{way}<{site}>"), offset: 0, description }]
    };
    let field = |name: &'a str, offset, description| Part {
        field: Some(name),
        site: format!("warpline_field_{name}<{site}>"),
        offset,
        description,
    };
    let vector = |names: &[&'a str], part: &'a Description| {
        names.iter().enumerate().map(|(index, name)| field(name, index * part.size, part)).collect()
    };
    match &description.form {
        Form::Scalar { .. } | Form::Opaque(_) | Form::Texture(_) => vec![],
        Form::Pointer(_, element) => vec![inner("pointee", element)],
        Form::Complex(part) => {
            vec![vector(&["re", "im"], part), vector(&["x", "y"], part), inner("real", part)]
        }
        Form::Array(element, len) => {
            let axes = ["x", "y", "z", "w"].get(..*len).map(|names| vector(names, element));
            [inner("element", element)].into_iter().chain(axes).collect()
        }
        Form::Struct { fields, .. } => {
            vec![fields.iter().map(|it| field(it.name, it.offset, &it.description)).collect()]
        }
    }
}

#[derive(Default)]
struct Questions<'a> {
    sites: BTreeSet<String>,
    fields: BTreeSet<&'a str>,
}

impl<'a> Questions<'a> {
    fn add(&mut self, site: &str, description: &'a Description) {
        self.sites.insert(site.to_owned());
        for part in readings(site, description).into_iter().flatten() {
            self.fields.extend(part.field);
            self.add(&part.site, part.description);
        }
    }

    /// Also returns the PTX, with the symbol of `subject`.
    fn ask(
        self,
        compiler: &UserCompiler,
        source: &Source,
        subject: String,
        helper: &str,
    ) -> Result<(Answers, Compiled)> {
        let fields = self.fields.iter().map(|field| format!("WARPLINE_FIELD({field})\n"));
        let ours: String = [[PROBE, helper].concat()].into_iter().chain(fields).collect();
        let questions = self.sites.iter().map(|site| {
            format!("&warpline_answer<warpline_numbers_of<{site}>, {site}::warpline_type>")
        });
        let expressions: Vec<_> = [subject].into_iter().chain(questions).collect();
        let compiled = source.with_unit(&ours, &expressions, |unit| compiler.translate(unit))?;
        let answer = |(site, symbol): (String, &String)| {
            let unreadable = || error!(Compile, "NVRTC gave the unexpected symbol {symbol}");
            Ok((site, Answer::from_symbol(symbol).ok_or_else(unreadable)?))
        };
        let answers = self.sites.into_iter().zip(compiled.symbols.iter().skip(1)).map(answer);
        Ok((Answers(answers.collect::<Result<_>>()?), compiled))
    }
}

struct Answers(BTreeMap<String, Answer>);

impl Answers {
    /// The error is what to say beyond the names of the two types.
    fn compare(&self, site: &str, rust: &Description, in_memory: bool) -> Result<(), String> {
        let c = &self.0[site];
        let is_alike = match (&rust.form, c.kind) {
            (Form::Scalar { kind, .. }, _) if *kind == c.kind => true,
            (Form::Scalar { kind: Kind::Signed | Kind::Unsigned, .. }, Kind::Integer) => true,
            (Form::Scalar { kind: Kind::Unsigned, .. }, Kind::Bool | Kind::Pointer) => in_memory,
            (Form::Pointer(..), Kind::Pointer) | (Form::Array(..), Kind::Array) => true,
            (Form::Array(..) | Form::Complex(_) | Form::Struct { .. }, Kind::Struct) => true,
            (Form::Texture(_), kind) => kind == Kind::Unsigned,
            (Form::Opaque(_), _) => true,
            _ => false,
        };
        if !is_alike {
            let is_unknown = matches!((&rust.form, c.kind), (Form::Scalar { .. }, Kind::Struct));
            return Err(match is_unknown {
                true => format!("; to pass it as {} bytes, use Opaque", c.size),
                false => String::new(),
            });
        }
        if c.size != rust.size {
            return Err(format!("; C has {} bytes and Rust {}", c.size, rust.size));
        }
        let readings = readings(site, rust);
        let is_present = |part: &Part<'_>| self.0[&part.site].kind != Kind::Absent;
        let reading = readings.iter().find(|parts| parts.first().is_some_and(is_present));
        for part in reading.or(readings.first()).into_iter().flatten() {
            self.compare_part(part, rust)?;
        }
        Ok(())
    }

    fn compare_part(&self, part: &Part<'_>, whole: &Description) -> Result<(), String> {
        let (c, rust) = (&self.0[&part.site], part.description);
        match (&whole.form, c.is_const) {
            (Form::Pointer(Access::In, _), false) => {
                return Err(
                    "; the kernel may write there, so use Out, or vouch for it with ReadOnly"
                        .into(),
                );
            }
            (Form::Pointer(Access::Out, _), true) => return Err("; it is const, so use In".into()),
            (Form::Pointer(..), _) if c.kind == Kind::Void => return Ok(()),
            _ => {}
        }
        let Some(field) = part.field else { return self.compare(&part.site, rust, true) };
        match c.kind {
            Kind::Absent if field.starts_with('_') => Ok(()),
            Kind::Absent => Err(format!("; C has no field `{field}`")),
            _ if c.offset != part.offset => Err(format!(
                "; the field `{field}` is at byte {} in C, but at {} in Rust",
                c.offset, part.offset
            )),
            _ => self.compare(&part.site, rust, true).map_err(|more| {
                format!("; the field `{field}` is `{}` in C, but `{rust}` in Rust{more}", c.name)
            }),
        }
    }

    fn expect(&self, what: &str, site: &str, rust: &Description, in_memory: bool) -> Result<()> {
        let c = &self.0[site];
        ensure!(
            c.kind != Kind::Absent,
            TypeMismatch,
            "{what} is missing in C, but `{rust}` in Rust"
        );
        self.compare(site, rust, in_memory).map_err(|more| {
            error!(TypeMismatch, "{what} is `{}` in C, but `{rust}` in Rust{more}", c.name)
        })
    }
}

/// Checks a kernel's parameters, and returns the PTX with its symbol.
pub(super) fn kernel(
    compiler: &UserCompiler,
    source: &Source,
    name: &str,
    parameters: &[Description],
) -> Result<Compiled> {
    expect_no_whole(parameters)?;
    let ask = |subject: String, function: String, helper: &str| {
        let sites = Vec::from_iter(
            (0..=parameters.len()).map(|index| format!("warpline_parameter<{index}, {function}>")),
        );
        let mut questions = Questions::default();
        questions.sites.extend(sites.last().cloned());
        sites.iter().zip(parameters).for_each(|(site, parameter)| questions.add(site, parameter));
        questions.ask(compiler, source, subject, helper).map(|answers| (sites, answers))
    };
    let asked = ask(name.into(), format!("decltype({name})"), "").or_else(|error| {
        // The source's own errors come first, without those of the questions.
        let plain = source.with_unit("", &source.instances, |unit| compiler.translate(unit))?;
        let kernels = driver::entries(&plain.code)?;
        if kernels.iter().filter(|it| driver::demangled(&it.symbol) == name).count() == 1 {
            let (helper, functions) = overload_types(name, parameters);
            let pick = |it: String| ask(format!("({it}*){name}"), it, &helper).ok();
            if let Some(asked) = functions.into_iter().find_map(pick) {
                return Ok(asked);
            }
        }
        let (unknown, base) = (unknown_kernel(&kernels), base_name(name));
        // It may be an overload, or a template that these arguments do not fit.
        let is_in_source = !base.is_empty() && source.text.contains(&format!("{base}("));
        Err(match error.kind() {
            ErrorKind::Compile if is_in_source => error!(NotFound, "{unknown}\n{error}"),
            ErrorKind::Compile => unknown,
            _ => error,
        })
    });
    let (sites, (answers, compiled)) = asked?;
    let kernels = driver::entries(&compiled.code)?;
    if !kernels.iter().any(|kernel| kernel.symbol == compiled.symbols[0]) {
        return Err(unknown_kernel(&kernels));
    }
    for (index, parameter) in parameters.iter().enumerate() {
        answers.expect(&format!("parameter {}", index + 1), &sites[index], parameter, false)?;
    }
    let (extra, position) = (&answers.0[&sites[parameters.len()]], parameters.len() + 1);
    ensure!(
        extra.kind == Kind::Absent,
        TypeMismatch,
        "parameter {position} is `{}` in C, but missing in Rust",
        extra.name
    );
    Ok(compiled)
}

/// Two guesses at the type of a kernel whose name `__device__` functions share, and the code that
/// they need: the overload that returns nothing and has that many parameters, and the signature's
/// own spelling in C.
fn overload_types(name: &str, parameters: &[Description]) -> (String, [String; 2]) {
    let list = |spell: &dyn Fn(usize) -> String| {
        Vec::from_iter((0..parameters.len()).map(spell)).join(", ")
    };
    let (classes, types) = (list(&|at| format!("class P{at}")), list(&|at| format!("P{at}")));
    let helper = format!(
        "template <{classes}> warpline_function<void({types})> warpline_overload(void (*)({types}));\n"
    );
    let functions = [
        format!("decltype(warpline_overload({name}))::warpline_type"),
        format!("warpline_function<void({})>::warpline_type", list(&|at| parameters[at].c_name())),
    ];
    (if parameters.is_empty() { String::new() } else { helper }, functions)
}

fn base_name(name: &str) -> &str {
    name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(name).trim()
}

pub(super) fn expect_no_whole(parameters: &[Description]) -> Result<()> {
    let is_whole = |it: &Description| matches!(it.form, Form::Pointer(Access::Whole, _));
    ensure!(!parameters.iter().any(is_whole), TypeMismatch, "Whole is for snippets; use In");
    Ok(())
}

pub(super) fn unknown_kernel(kernels: &[Entry]) -> crate::Error {
    let names: BTreeSet<_> = kernels.iter().map(|it| driver::demangled(&it.symbol)).collect();
    let list = if names.is_empty() { "none".into() } else { Vec::from_iter(names).join(", ") };
    error!(
        NotFound,
        "no single kernel has that name; the module has {list}, and a template is named with its \
         arguments, as in `scale<float>`"
    )
}

/// Checks that a variable is one or several of `value`, and returns its symbol and its constness.
pub(super) fn variable(
    compiler: &UserCompiler,
    source: &Source,
    name: &str,
    value: &Description,
) -> Result<(String, bool)> {
    let site = format!("warpline_value<{}, decltype({name})>", value.size);
    let mut questions = Questions::default();
    questions.add(&site, value);
    let (answers, mut compiled) =
        questions.ask(compiler, source, format!("&{name}"), "").map_err(|error| {
            match error.kind() {
                ErrorKind::Compile => {
                    error!(
                        NotFound,
                        "the module has no `__device__` or `__constant__` of that name"
                    )
                }
                _ => error,
            }
        })?;
    answers.expect("a value", &site, value, true)?;
    Ok((compiled.symbols.swap_remove(0), answers.0[&site].is_const))
}
