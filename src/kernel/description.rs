//! What a Rust type is in C's terms, and how C spells and declares it.

use std::fmt::{self, Write};

/// A class of C types; `Kind` in cuda/user/probe.h.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Absent,
    Void,
    Float,
    Signed,
    Unsigned,
    /// A plain `char` or an enum, whose sign is not the programmer's choice.
    Integer,
    Bool,
    Pointer,
    Array,
    Struct,
    Other,
}

impl Kind {
    pub fn numbered(number: usize) -> Self {
        use Kind::*;
        let kinds = [Absent, Void, Float, Signed, Unsigned, Integer, Bool, Pointer, Array, Struct];
        kinds.get(number).copied().unwrap_or(Other)
    }
}

/// Public only for `c_struct!`.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub(super) size: usize,
    pub(super) form: Form,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Scalar {
        kind: Kind,
        name: &'static str,
    },
    Complex(Box<Description>),
    Array(Box<Description>, usize),
    Struct {
        name: &'static str,
        alignment: usize,
        fields: Vec<Field>,
    },
    Pointer(Access, Box<Description>),
    /// Any type of the same size.
    Opaque(Box<Description>),
    Texture(Box<Description>),
}

/// The marker that stands for an array in a signature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Access {
    In,
    Out,
    ReadOnly,
    Whole,
}

/// Public only for `c_struct!`.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub(super) name: &'static str,
    pub(super) offset: usize,
    pub(super) description: Description,
}

impl Field {
    /// The size of the field that a function gives.
    pub const fn size<S, T: super::CType>(_: fn(S) -> T) -> usize {
        size_of::<T>()
    }

    /// The function is never called: it names the field's type.
    pub fn new<S, F: super::CType>(name: &'static str, offset: usize, _: fn(S) -> F) -> Self {
        Self { name: name.trim_start_matches("r#"), offset, description: F::description() }
    }
}

impl Description {
    /// Of the struct `S`.
    pub fn of_struct<S>(name: &'static str, mut fields: Vec<Field>) -> Self {
        fields.sort_by_key(|field| field.offset);
        Self::new::<S>(Form::Struct { name, alignment: align_of::<S>(), fields })
    }

    pub(super) fn new<T>(form: Form) -> Self {
        Self { size: size_of::<T>(), form }
    }

    /// The type in C, as a parameter or a template's argument.
    pub(super) fn c_name(&self) -> String {
        match &self.form {
            Form::Scalar { kind: Kind::Bool, .. } => "bool".into(),
            Form::Scalar { kind: Kind::Float, .. } if self.size == 4 => "float".into(),
            Form::Scalar { kind: Kind::Float, .. } => "double".into(),
            Form::Scalar { kind, .. } => {
                let sign = if *kind == Kind::Signed { "signed" } else { "unsigned" };
                let width = ["char", "short", "int", "long long"][self.size.ilog2() as usize];
                format!("{sign} {width}")
            }
            Form::Complex(part) => format!("warpline::Complex<{}>", part.c_name()),
            Form::Array(element, len) => format!("warpline::Array<{}, {len}>", element.c_name()),
            Form::Struct { name, .. } => (*name).into(),
            Form::Pointer(Access::In, element) => format!("const {}*", element.c_name()),
            Form::Pointer(Access::Out | Access::ReadOnly, element) => {
                format!("{}*", element.c_name())
            }
            Form::Opaque(bits) => bits.c_name(),
            Form::Texture(_) => "cudaTextureObject_t".into(),
            Form::Pointer(Access::Whole, element) => {
                format!("warpline::Whole<{}>", element.c_name())
            }
        }
    }

    pub(super) fn struct_name(&self) -> Option<&'static str> {
        match self.form {
            Form::Struct { name, .. } => Some(name),
            _ => None,
        }
    }

    /// The structs that the types are made of, each once and after those that it holds.
    pub(super) fn structs_in(types: &[Self]) -> Vec<&Self> {
        let mut structs = Vec::new();
        types.iter().for_each(|it| it.list_structs(&mut structs));
        structs
    }

    fn list_structs<'a>(&'a self, structs: &mut Vec<&'a Self>) {
        match &self.form {
            Form::Array(inner, _) | Form::Pointer(_, inner) | Form::Opaque(inner) => {
                inner.list_structs(structs);
            }
            Form::Struct { fields, .. } if !structs.contains(&self) => {
                fields.iter().for_each(|field| field.description.list_structs(structs));
                structs.push(self);
            }
            _ => {}
        }
    }

    /// Appends its declaration, if it is a struct.
    pub(super) fn declare(&self, code: &mut String) -> fmt::Result {
        let Form::Struct { name, alignment, fields } = &self.form else { return Ok(()) };
        writeln!(code, "struct alignas({alignment}) {name} {{")?;
        for field in fields {
            writeln!(code, "  {};", field.description.declarator(field.name))?;
        }
        let mut same = format!("sizeof({name}) == {}", self.size);
        for Field { name: field, offset, .. } in fields {
            write!(same, " && __INTADDR__(&(({name}*)0)->{field}) == {offset}")?;
        }
        writeln!(code, "}};\nstatic_assert({same}, \"C cannot lay out {name} as Rust does\");")
    }

    fn declarator(&self, name: &str) -> String {
        match &self.form {
            Form::Array(element, len) => element.declarator(&format!("{name}[{len}]")),
            _ => format!("{} {name}", self.c_name()),
        }
    }
}

/// The type in Rust.
impl Description {
    pub(super) fn has_opaque_part(&self) -> bool {
        match &self.form {
            Form::Array(element, _) => element.has_opaque_part(),
            Form::Struct { fields, .. } => fields.iter().any(|it| it.description.has_opaque_part()),
            form => matches!(form, Form::Opaque(_)),
        }
    }
}

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.form {
            Form::Scalar { name, .. } | Form::Struct { name, .. } => f.write_str(name),
            Form::Complex(part) => write!(f, "Complex<{part}>"),
            Form::Array(element, len) => write!(f, "[{element}; {len}]"),
            Form::Pointer(access, element) => write!(f, "{access:?}<{element}>"),
            Form::Opaque(bits) => write!(f, "Opaque<{bits}>"),
            Form::Texture(texel) => write!(f, "Texture<{texel}, _>"),
        }
    }
}
