//! The named parameters of a snippet: their C code, and the arguments of one call.

use smallvec::SmallVec;

use crate::Device;
use crate::driver::Stream;
use crate::error::{Result, ensure};
use crate::kernel::description::{Access, Description, Form};
use crate::kernel::function::expect_plain;
use crate::kernel::signature::{MOST_PARAMETERS, Operands, Passed};
use crate::layout::{KernelWalk, Layout, with_kernel_walk};

pub(super) struct Parameters {
    names: Vec<String>,
    pub types: Vec<Description>,
}

/// The element of an array that is visited element by element, and whether it may be written.
fn walked(parameter: &Description) -> Option<(&Description, bool)> {
    match &parameter.form {
        Form::Pointer(Access::In, element) => Some((element, false)),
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
                "{name:?} is not a name; the signature gives the types"
            );
            ensure!(
                !names[..index].contains(name),
                InvalidArgument,
                "the name `{name}` stands twice"
            );
        }
        Ok(Self { names, types })
    }

    pub fn widest_element(&self) -> Option<usize> {
        self.types.iter().filter_map(walked).map(|(element, _)| element.size).max()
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

    /// Those of a kernel: the walk, `between`, and those that are passed by value.
    pub fn of_kernel(&self, between: Option<String>) -> String {
        let by_value = self.types.iter().enumerate().filter(|(_, it)| walked(it).is_none());
        let by_value = by_value.map(|(index, it)| format!("{} warpline_{index}", it.c_name()));
        let walk = format!("warpline::Walk<{MOST_PARAMETERS}> warpline_walk");
        [walk].into_iter().chain(between).chain(by_value).collect::<Vec<_>>().join(", ")
    }

    /// The walk's arrays, and a lambda that hands their elements to `warpline_snippet`.
    pub fn arrays_and_visitor(&self, packed: bool) -> String {
        let (mut operands, mut elements, mut arguments) =
            (String::new(), String::new(), String::new());
        let mut arrays = 0..;
        for (index, parameter) in self.types.iter().enumerate() {
            arguments += &format!(", warpline_{index}");
            if let Some(array) = walked(parameter) {
                let (number, element) = (arrays.next().unwrap_or(0), element_type(array));
                operands += &format!(", warpline::Operand<{number}, {element}>");
                elements += &format!(", {element}& warpline_{index}");
            }
        }
        format!(
            "warpline::Arrays<{packed}, {MOST_PARAMETERS}{operands}>{{warpline_walk}}, \
             [&](unsigned long long warpline_index{elements}) \
             {{ return warpline_snippet(warpline_index, warpline_walk.count{arguments}); }}"
        )
    }

    /// The device and the shape of the first array that is visited.
    pub fn first_array<'a>(&self, operands: &Operands<'a>) -> Option<(&'a Device, &'a [usize])> {
        self.types.iter().zip(operands).find_map(|(parameter, operand)| match *operand {
            Passed::Array(layout, device) => walked(parameter).map(|_| (device, &layout.shape[..])),
            Passed::Value(_) => None,
        })
    }

    /// Checks that all arrays are on `device`, and that those visited have `shape`.
    pub fn bind<'a>(
        &self,
        operands: &Operands<'a>,
        device: &Device,
        shape: &[usize],
    ) -> Result<Call<'a>> {
        let mut call = Call::default();
        for ((parameter, name), operand) in self.types.iter().zip(&self.names).zip(operands) {
            let name = format_args!("`{name}`");
            match (operand, walked(parameter)) {
                (&Passed::Value(bytes), _) => call.values.push(Value::Bytes(bytes)),
                (&Passed::Array(layout, its_device), None) => {
                    expect_plain(name, layout, its_device, device)?;
                    call.values.push(Value::Whole([layout.start, layout.len() as u64]));
                }
                (&Passed::Array(layout, its_device), Some((_, is_written))) => {
                    device.expect_same(name, its_device)?;
                    layout.expect_shape(name, shape)?;
                    call.written[call.arrays.len()] = is_written;
                    call.arrays.push(layout);
                }
            }
        }
        Ok(call)
    }
}

enum Value<'a> {
    Bytes(&'a [u8]),
    /// `Whole` in cuda/user/types.h.
    Whole([u64; 2]),
}

/// The checked arguments of one call.
#[derive(Default)]
pub(super) struct Call<'a> {
    pub arrays: SmallVec<[&'a Layout; MOST_PARAMETERS]>,
    written: [bool; MOST_PARAMETERS],
    values: SmallVec<[Value<'a>; MOST_PARAMETERS]>,
}

impl Call<'_> {
    /// Gives `launch` a walk over `shape`, and the arguments that are passed by value.
    ///
    /// # Safety
    /// The arrays are this queue's, and were bound to that shape.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        shape: &[usize],
        launch: impl FnOnce(&KernelWalk<MOST_PARAMETERS>, &[&[u8]]) -> Result<()>,
    ) -> Result<()> {
        let values = self.values.iter().map(|value| match value {
            Value::Bytes(bytes) => *bytes,
            Value::Whole(words) => bytemuck::bytes_of(words),
        });
        let values: SmallVec<[_; MOST_PARAMETERS]> = values.collect();
        let unused = Layout::row_major(0, 1, shape);
        let layouts =
            std::array::from_fn(|index| self.arrays.get(index).copied().unwrap_or(&unused));
        // SAFETY: the caller vouches for the arrays, and a contiguous layout is never copied.
        unsafe { with_kernel_walk(stream, layouts, self.written, |walk| launch(walk, &values)) }
    }
}
