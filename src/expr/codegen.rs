//! Generates the functor of a program, for the map or the reduction of cuda/compute.
//!
//! The kernel reads all its operands, then computes each element, then writes. A step's value is
//! `v<n>`. Everything that can change without changing the kernel comes in `words`.

use std::fmt::{self, Write};

use smallvec::SmallVec;

use crate::Result;
use crate::compute::{Access, Action, Family, Form, Kernel, Program, Rule, Step};
use crate::driver::{Grid, Stream};

const NAME: &str = "expression";

/// The most steps of a functor whose values fit in 64 registers.
const SHORT: usize = 64;

pub(super) struct Generator<'a>(pub &'a Program);

impl Kernel for Generator<'_> {
    fn vector(&self) -> usize {
        let is_random = |step: &Step| step.is_generated() && step.element.is_float();
        let values = self
            .0
            .steps
            .iter()
            .filter(|it| !matches!(it.action, Action::Index { .. } | Action::Scalar(_)));
        let vector = values.map(|step| step.element.vector()).min().unwrap_or(1);
        let Program { steps, places, terms, .. } = self.0;
        let mut reads = steps.iter().filter(|it| matches!(it.action, Action::Read { .. }));
        // Where finding a site costs more than reading it, a short functor takes a longer one.
        if steps.iter().any(is_random) {
            let is_alone = reads.next().is_none() && !terms.is_empty() && steps.len() <= SHORT / 2;
            // Four floats share a counter of the generator.
            vector.max(4) * if is_alone { 4 } else { 1 }
        } else if !places.is_empty()
            && steps.len() <= SHORT
            && reads.all(|it| it.element.size() == 1)
        {
            (vector * 2).min(16)
        } else {
            vector
        }
    }

    fn cycles(&self) -> usize {
        let of_step = |step: &Step| {
            if let Action::Apply { formula, .. } = step.action { formula.cycles() } else { 16 }
        };
        self.0.steps.iter().map(of_step).sum()
    }

    unsafe fn launch(
        &self,
        stream: &Stream,
        form: Form,
        grid: Grid,
        arguments: &[&[u8]],
    ) -> Result<()> {
        let words = self.words();
        let source = || Source { program: self.0, form, words: words.len() }.to_string();
        let kernel = stream.gpu.generated(&self.key(form), NAME, source)?;
        let mut arguments = SmallVec::<[_; 4]>::from_slice(arguments);
        arguments.push(bytemuck::cast_slice(&words));
        // SAFETY: the kernel was written for this program and form, and is unloaded only after a wait.
        unsafe { stream.enqueue(kernel.function, NAME, &grid.try_into()?, &arguments) }
    }
}

impl Generator<'_> {
    /// All that the source depends on.
    fn key(&self, form: Form) -> SmallVec<[u64; 128]> {
        let Program { steps, places, stores, terms, .. } = self.0;
        let word = |bytes: [u8; 4], high: u32| {
            u64::from(high) << 32 | u64::from(u32::from_le_bytes(bytes))
        };
        let sizes = [form.arrays, form.vector, form.axes, 0].map(|size| size as u8);
        let flags = [form.is_whole, form.is_small, form.is_across, false].map(u8::from);
        let mut key =
            SmallVec::from_slice(&[form.accesses, word(sizes, u32::from_le_bytes(flags))]);
        for step in steps {
            let element = step.element as u32;
            match step.action {
                Action::Scalar(_) => key.push(word([0; 4], element)),
                Action::Read { array, place } => {
                    let side = side(self.0, form, array, place).unwrap_or(0);
                    key.push(word([1, array, place, side as u8], element))
                }
                Action::Index { array, place } => key.push(word([2, array, place, 0], element)),
                Action::Bordered { value, constant, place } => {
                    key.push(word([3, value, constant, place], element))
                }
                Action::Apply { formula, inputs: [a, b, c], .. } => {
                    key.extend([word([4, a, b, c], element), formula.code.into()])
                }
            }
        }
        key.extend(
            places.iter().map(|it| word([5, it.parent, it.coordinates, it.shift.rule as u8], 0)),
        );
        key.extend(stores.iter().map(|&(step, array)| word([6, step, array, 0], 0)));
        // The families differ in their first letters.
        key.extend(
            terms.iter().map(|(it, [a, b])| word([7, *a, *b, it.merge as u8], it.element as u32)),
        );
        key
    }

    /// The distance and the length of each place, and then the words of each step.
    fn words(&self) -> SmallVec<[u64; 64]> {
        let (program, mut words) = (self.0, SmallVec::new());
        words.extend(
            program.places.iter().flat_map(|it| [it.shift.distance as u64, it.shift.length as u64]),
        );
        for step in &program.steps {
            match step.action {
                Action::Scalar(scalar) => {
                    words.extend_from_slice(&scalar.words()[..word_count(program, step)])
                }
                Action::Read { array, place } | Action::Index { array, place } => {
                    let array = &program.arrays[usize::from(array)];
                    words.extend(
                        program.path(place).map(|(_, it)| array.byte_stride(it.axis) as u64),
                    );
                }
                _ => {}
            }
        }
        // C has no empty array.
        words.resize(words.len().max(1), 0);
        words
    }
}

/// The side, -1 or 1, of a read that is one element along the row from an aligned vector.
fn side(program: &Program, form: Form, array: u8, place: u8) -> Option<i8> {
    let layout = &program.arrays[usize::from(array)];
    let along_row =
        program.path(place).filter(|it| form.access(it.1.coordinates) != Access::Repeated);
    let elements = along_row.fold(0_i64, |sum, (_, it)| {
        sum.wrapping_add(it.shift.distance.wrapping_mul(layout.strides[it.axis] as i64))
    });
    let is_vector = form.is_whole && form.access(array) == Access::Aligned;
    (is_vector && matches!(elements, -1 | 1)).then_some(elements as i8)
}

/// A scalar has its bits, and an array its stride along the axis of each shift.
fn word_count(program: &Program, step: &Step) -> usize {
    match step.action {
        Action::Scalar(_) => step.element.size().div_ceil(8),
        Action::Read { place, .. } | Action::Index { place, .. } => program.path(place).count(),
        _ => 0,
    }
}

/// Each copy of one brings a long reduction of its argument, which is slow to compile.
fn is_trigonometric(step: &Step) -> bool {
    matches!(step.action, Action::Apply { formula, .. } if matches!(formula.name, "sin" | "cos" | "tan"))
}

struct Source<'a> {
    program: &'a Program,
    form: Form,
    words: usize,
}

impl fmt::Display for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Program { steps, places, terms, .. }, form) = (self.program, self.form);
        let headers = [
            ("compute/formulas", true),
            ("compute/site", true),
            ("compute/random", steps.iter().any(Step::is_generated)),
            ("compute/reducers", !terms.is_empty()),
            ("expr/shift", !places.is_empty()),
        ];
        for (header, _) in headers.iter().filter(|header| header.1) {
            writeln!(f, "#include \"{header}.cuh\"")?;
        }
        let (count, coordinate) = if form.is_small { ("u32", "i32") } else { ("u64", "i64") };
        writeln!(
            f,
            "constexpr int N = {}, V = {};\nusing C = {coordinate};",
            form.arrays, form.vector
        )?;
        writeln!(
            f,
            "using F = Form<{}, {}ull, {}, {count}>;",
            form.axes, form.accesses, form.is_whole
        )?;
        writeln!(f, "struct Scalars {{ u64 at[{}]; }};", self.words)?;
        if terms.is_empty() {
            // A large stencil's edges would otherwise take registers that its interior does not need.
            let reads = steps.iter().filter(|it| matches!(it.action, Action::Read { .. })).count();
            let is_bounded = !places.is_empty() && reads >= 8 && steps.len() <= SHORT;
            let blocks = if is_bounded { ", 4" } else { "" };
            writeln!(f, "KERNEL(BLOCK{blocks}) {NAME}(Sites<N> sites, Scalars words) {{")?;
            writeln!(f, "map_sites<V, F>(sites, [&](const auto& site) {{")?;
        } else {
            let reducers = (0..terms.len()).map(|index| self.reducer(index));
            let all = reducers
                .rev()
                .reduce(|rest, it| format!("reducer::Both<{it}, {rest}>"))
                .unwrap_or_default();
            // A long functor hides the latency of its loads by itself.
            let batch = match steps.len() {
                _ if steps.iter().any(is_trigonometric) => 1,
                ..=8 => 4,
                ..=20 if !steps.iter().any(Step::is_generated) => 2,
                _ => 1,
            };
            writeln!(f, "using R = {all};\nstruct Goals {{ Goal at[{}]; }};", terms.len())?;
            writeln!(
                f,
                "KERNEL(BLOCK) {NAME}(Sites<N> sites, Chunks<N> plan, Goals goals, Scalars words) {{"
            )?;
            let engine = format!("reduce_sites<V, R, F, F::Whole, {batch}, {}>", form.is_across);
            writeln!(f, "{engine}(sites, plan, goals.at, [&](const auto& site) {{")?;
        }
        if !terms.is_empty() {
            writeln!(f, "Pack<R::Part, V> terms;")?;
        }
        // With shifts the functor has two forms: a short one for the interior, and one for the edges.
        if !places.is_empty() {
            writeln!(f, "const auto run = [&](auto interior) {{")?;
            writeln!(f, "constexpr bool INTERIOR = decltype(interior)::IS_SET;")?;
            self.write_places(f)?;
        }
        self.write_reads(f)?;
        self.write_elements(f)?;
        if !places.is_empty() {
            writeln!(f, "return true;\n}};\nif (!run(Flag<true>())) run(Flag<false>());")?;
        }
        if !terms.is_empty() {
            writeln!(f, "return terms;")?;
        }
        writeln!(f, "}});\n}}")
    }
}

impl Source<'_> {
    fn reducer(&self, index: usize) -> String {
        let reducer = self.program.terms[index].0;
        format!("reducer::{}<{}>", reducer.merge.name(), reducer.element)
    }

    /// Whether the step is done among the reads, as a whole pack.
    fn is_read(&self, step: u8) -> bool {
        match self.program.steps[usize::from(step)].action {
            Action::Read { .. } | Action::Index { .. } => true,
            Action::Bordered { value, .. } => self.is_read(value),
            _ => false,
        }
    }

    /// The value of a step for element `v`.
    fn element(&self, step: u8) -> String {
        let is_pack = self.is_read(step) || self.program.steps[usize::from(step)].is_generated();
        format!("v{step}{}", if is_pack { ".part[v]" } else { "" })
    }

    fn write_places(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.program;
        writeln!(f, "bool fits = true;")?;
        for (place, number) in program.places.iter().zip(1..) {
            let from = match program
                .path(place.parent)
                .find(|(_, it)| it.coordinates == place.coordinates)
            {
                Some((earlier, _)) => format!("p{earlier}.at"),
                None => format!("site.template indices<{}, C>()", place.coordinates),
            };
            let rule = match place.shift.rule {
                Rule::Nearest | Rule::Constant => "NEAREST",
                Rule::Reflect => "REFLECT",
                Rule::Mirror => "MIRROR",
                Rule::Wrap => "WRAP",
            };
            let (distance, length) = (2 * number - 2, 2 * number - 1);
            writeln!(
                f,
                "const Shifted<Rule::{rule}, INTERIOR, C, V> p{number}({from}, words.at[{distance}], words.at[{length}]);"
            )?;
            writeln!(f, "fits &= p{number}.fits(words.at[{length}]);")?;
        }
        writeln!(f, "if (INTERIOR && !fits) return false;")
    }

    fn write_reads(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = self.program;
        let mut word = 2 * program.places.len();
        for (step, number) in program.steps.iter().zip(0_u8..) {
            let (element, words) = (step.element, word..word + word_count(program, step));
            word = words.end;
            if self.is_read(number) {
                writeln!(
                    f,
                    "const Pack<{element}, V> v{number} = {};",
                    self.read(step, words.start)
                )?;
            } else if let Action::Scalar(_) = step.action {
                let (low, high) = (words.start, words.end - 1);
                writeln!(
                    f,
                    "const {element} v{number} = bit_cast<{element}>(Pack<u64, 2>{{words.at[{low}], words.at[{high}]}});"
                )?;
            }
        }
        Ok(())
    }

    fn read(&self, step: &Step, first_word: usize) -> String {
        let offset = |place, element: &str| {
            let moves = self.program.path(place).zip(first_word..);
            moves.fold("0".to_owned(), |sum, ((number, _), word)| {
                format!("{sum} + p{number}.moved.part[{element}] * i64(words.at[{word}])")
            })
        };
        let is_along_row = |place| {
            self.program
                .path(place)
                .any(|(_, it)| self.form.access(it.coordinates) != Access::Repeated)
        };
        let element = step.element;
        match step.action {
            Action::Read { array, place } if is_along_row(place) => {
                let gather = format!(
                    "site.template gather<{array}, {element}>([&](int v) {{ return {}; }})",
                    offset(place, "v")
                );
                let Some(side) = side(self.program, self.form, array, place) else { return gather };
                // Without the moves along the row, the compiler sees that it has this vector.
                let moves = self.program.path(place).zip(first_word..);
                let rows = moves
                    .filter(|((_, it), _)| self.form.access(it.coordinates) == Access::Repeated)
                    .map(|((number, _), word)| {
                        format!(" + p{number}.moved.part[0] * i64(words.at[{word}])")
                    });
                let rows = String::from_iter(rows);
                format!(
                    "INTERIOR ? site.template read_beside<{array}, {element}, {side}>(0{rows}) : {gather}"
                )
            }
            Action::Read { array, place } => {
                format!("site.template read<{array}, {element}>({})", offset(place, "0"))
            }
            Action::Index { array, place: 0 } => format!("site.template indices<{array}>()"),
            Action::Index { array, place } => {
                format!(
                    "offset_by(site.template indices<{array}>(), [&](int v) {{ return {}; }})",
                    offset(place, "v")
                )
            }
            Action::Bordered { value, constant, place } => {
                format!("bordered(p{place}.is_inside, v{value}, v{constant})")
            }
            _ => unreachable!("only those are among the reads"),
        }
    }

    fn write_elements(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Program { steps, stores, terms, .. }, mut body) = (self.program, String::new());
        for (step, number) in steps.iter().zip(0_u8..).filter(|it| !self.is_read(it.1)) {
            let element = step.element;
            match step.action {
                Action::Apply { formula, .. } if step.is_generated() => {
                    let inputs =
                        Vec::from_iter(step.action.inputs().map(|input| format!("v{input}")))
                            .join(", ");
                    writeln!(
                        f,
                        "const Pack<{element}, V> v{number} = formula::{}<{element}>({inputs});",
                        formula.name
                    )?;
                }
                Action::Apply { formula, .. } => {
                    let inputs =
                        Vec::from_iter(step.action.inputs().map(|input| self.element(input)))
                            .join(", ");
                    let argument =
                        if formula.family == Family::Cast { element } else { formula.element };
                    writeln!(
                        body,
                        "const {element} v{number} = formula::{}<{argument}>({inputs});",
                        formula.name
                    )?;
                }
                Action::Bordered { value, constant, place } => {
                    writeln!(
                        body,
                        "const {element} v{number} = p{place}.is_inside.part[v] ? {} : v{constant};",
                        self.element(value)
                    )?;
                }
                _ => {}
            }
        }
        for &(step, array) in stores {
            writeln!(f, "Pack<{}, V> out{array};", steps[usize::from(step)].element)?;
            writeln!(body, "out{array}.part[v] = {};", self.element(step))?;
        }
        let term = |(index, (_, [a, b])): (usize, &(_, [u8; 2]))| {
            format!(
                "{}::term({}, {}, goals.at[{index}])",
                self.reducer(index),
                self.element(*a),
                self.element(*b)
            )
        };
        let all_terms =
            terms.iter().enumerate().map(term).rev().reduce(|rest, it| format!("{{{it}, {rest}}}"));
        if let Some(all) = &all_terms {
            writeln!(body, "terms.part[v] = {all};")?;
        }
        writeln!(f, "#pragma unroll\nfor (int v = 0; v < V; ++v) {{\n{body}}}")?;
        stores
            .iter()
            .try_for_each(|(_, array)| writeln!(f, "site.template write<{array}>(out{array});"))
    }
}
