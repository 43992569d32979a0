//! The named parameters of a snippet: their C code, and the arguments of one call.

use smallvec::SmallVec;

use super::vector_for;
use crate::compute::Arrays;
use crate::error::{Result, ensure, error};
use crate::kernel::description::{Access, Description, Form};
use crate::kernel::function::expect_plain;
use crate::kernel::signature::{INLINE_PARAMETERS, Operands, Passed};
use crate::layout::{Axes, Layout, common_shape};
use crate::{Device, Error, ErrorKind};

const INDEXED: &str = "IndexedElementwise and IndexedReduction take PyCUDA's form";

/// The most bytes that a thread's vectors take together. It loads them all at once, into registers.
const SITE_BYTES: usize = 256;

pub(super) struct Parameters {
    names: Vec<String>,
    pub types: Vec<Description>,
}

/// The element of an array that is visited element by element, and whether it may be written.
fn walked(parameter: &Description) -> Option<(&Description, bool)> {
    match &parameter.form {
        Form::Pointer(Access::In | Access::ReadOnly, element) => Some((element, false)),
        Form::Pointer(Access::Out, element) => Some((element, true)),
        _ => None,
    }
}

fn element_type((element, is_written): (&Description, bool)) -> String {
    format!("{}{}", if is_written { "" } else { "const " }, element.c_name())
}

impl Parameters {
    pub fn new(names: &str, types: Vec<Description>) -> Result<Self> {
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        let names: Vec<_> = names.map(str::to_owned).collect();
        ensure!(
            names.len() == types.len(),
            InvalidArgument,
            "the signature has {} parameters, but there are {} names: {names:?}",
            types.len(),
            names.len()
        );
        for (index, name) in names.iter().enumerate() {
            let is_word = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
            ensure!(
                is_word,
                InvalidArgument,
                "{name:?} is not a name; the signature gives the types. {INDEXED}"
            );
            ensure!(
                !names[..index].contains(name),
                InvalidArgument,
                "the name `{name}` stands twice"
            );
        }
        Ok(Self { names, types })
    }

    /// Adds the cure to the errors of a snippet that indexes an element.
    pub fn explained(&self, error: Error, snippet: &str) -> Error {
        let is_indexed = |name: &str| {
            snippet.match_indices(name).any(|(at, _)| {
                !snippet[..at].ends_with(|it: char| it.is_alphanumeric() || "_.".contains(it))
                    && snippet[at + name.len()..].trim_start().starts_with('[')
            })
        };
        let indexed = self.types.iter().zip(&self.names).find(|(parameter, name)| {
            walked(parameter).is_some_and(|it| !matches!(it.0.form, Form::Array(..)))
                && is_indexed(name)
        });
        match indexed {
            Some((_, name)) if error.kind() == ErrorKind::Compile => error!(
                Compile,
                "`{name}` is the element itself, so write it without an index. {INDEXED}, as in \
                 `{name}[i]`.\n{error}"
            ),
            _ => error,
        }
    }

    /// The neighbouring elements that a thread takes of each array, if there is one.
    pub fn vector(&self) -> Option<usize> {
        let sizes = || self.types.iter().filter_map(walked).map(|(element, _)| element.size);
        let widest = sizes().max()?;
        let fitting = (SITE_BYTES / sizes().sum::<usize>().max(1)).max(1);
        Some(vector_for(widest).min(1 << fitting.ilog2()))
    }

    /// Those of the function that holds the snippet.
    pub fn of_snippet(&self) -> String {
        // The user's own names come first.
        let implicit = ["i", "n"].map(|name| match self.names.iter().any(|own| own == name) {
            true => "long long".to_owned(),
            false => format!("const long long {name}"),
        });
        let own =
            self.types.iter().zip(&self.names).map(|(parameter, name)| match walked(parameter) {
                Some(array) => format!("{}& {name}", element_type(array)),
                None => format!("const {}& {name}", parameter.c_name()),
            });
        implicit.into_iter().chain(own).collect::<Vec<_>>().join(", ")
    }

    /// Of a walk: those that are visited, and the row-major indices.
    pub fn arrays(&self) -> usize {
        self.types.iter().filter_map(walked).count() + 1
    }

    /// The count of elements and those that a kernel takes by value, each after a comma.
    pub fn of_kernel(&self) -> String {
        let by_value = self.types.iter().enumerate().filter(|(_, it)| walked(it).is_none());
        let by_value = by_value.map(|(index, it)| format!(", {} warpline_{index}", it.c_name()));
        [", unsigned long long warpline_count".to_owned()].into_iter().chain(by_value).collect()
    }

    /// The type of the walk's arrays, and a lambda that hands their elements to `warpline_snippet`.
    pub fn arrays_and_visitor(&self) -> [String; 2] {
        let (mut operands, mut elements, mut arguments) =
            (Vec::new(), String::new(), String::new());
        for (index, parameter) in self.types.iter().enumerate() {
            arguments += &format!(", warpline_{index}");
            if let Some(element) = walked(parameter).map(element_type) {
                operands.push(format!("warpline::Operand<{}, {element}>", operands.len()));
                elements += &format!(", {element}& warpline_{index}");
            }
        }
        let visitor = format!(
            "[&](unsigned long long warpline_index{elements}) \
             {{ return warpline_snippet(warpline_index, warpline_count{arguments}); }}"
        );
        [format!("warpline::Arrays<{}>", operands.join(", ")), visitor]
    }

    /// The device and the shape of the first output, or with none, those that the inputs share.
    pub fn extent<'a>(&self, operands: &Operands<'a>) -> Result<Option<(&'a Device, Axes<usize>)>> {
        let mut extent = None;
        for ((parameter, name), operand) in self.types.iter().zip(&self.names).zip(operands) {
            if let (Some((_, is_written)), &Passed::Array(layout, device)) =
                (walked(parameter), operand)
            {
                if is_written {
                    return Ok(Some((device, layout.shape.clone())));
                }
                let (_, shape) = extent.get_or_insert((device, Axes::new()));
                *shape = common_shape(shape, &layout.shape)
                    .map_err(|error| error.during(format_args!("`{name}`")))?;
            }
        }
        Ok(extent)
    }

    /// Checks that all arrays are on `device`, that outputs have `shape`, and that inputs broadcast to it.
    pub fn bind<'a>(
        &self,
        operands: &Operands<'a>,
        device: &Device,
        shape: &[usize],
    ) -> Result<Call<'a>> {
        let (mut arrays, mut values) = (Arrays::new(), SmallVec::new());
        for ((parameter, name), operand) in self.types.iter().zip(&self.names).zip(operands) {
            let name = format_args!("`{name}`");
            match (operand, walked(parameter)) {
                (&Passed::Value(bytes), _) => values.push(Value::Bytes(bytes)),
                (&Passed::Texture(bytes, its_device), _) => {
                    device.expect_same(name, its_device)?;
                    values.push(Value::Bytes(bytes));
                }
                (Passed::Null, _) => {
                    return Err(error!(InvalidArgument, "{name} is null, but needs elements"));
                }
                (Passed::Host(_), _) => unreachable!("with_device_copies has replaced it"),
                (&Passed::Array(layout, its_device), None) => {
                    expect_plain(name, layout, its_device, device)?;
                    values.push(Value::Whole([layout.start, layout.len() as u64]));
                }
                (&Passed::Array(layout, its_device), Some((_, is_written))) => {
                    device.expect_same(name, its_device)?;
                    if is_written {
                        layout.expect_shape(name, shape)?;
                    }
                    arrays.push(layout.broadcast(shape).map_err(|error| error.during(name))?);
                }
            }
        }
        arrays.push(Layout::of_indices(shape, None));
        Ok(Call { count: arrays[0].len() as u64, arrays, values })
    }
}

enum Value<'a> {
    Bytes(&'a [u8]),
    /// `Whole` in cuda/user/types.h.
    Whole([u64; 2]),
}

/// The checked arguments of one call.
pub(super) struct Call<'a> {
    pub arrays: Arrays,
    count: u64,
    values: SmallVec<[Value<'a>; INLINE_PARAMETERS]>,
}

impl Call<'_> {
    /// The count of elements, and the arguments that are passed by value.
    pub fn values(&self) -> SmallVec<[&[u8]; INLINE_PARAMETERS]> {
        let values = self.values.iter().map(|value| match value {
            Value::Bytes(bytes) => *bytes,
            Value::Whole(words) => bytemuck::bytes_of(words),
        });
        [bytemuck::bytes_of(&self.count)].into_iter().chain(values).collect()
    }
}
