//! Sums, means, dot products, extremes and truth, over everything or along an axis; running sums.

mod cpu;
mod cuda;
mod methods;
mod pass;
mod reducers;

use bytemuck::Zeroable;
use ndarray::{Axis, Dimension, Ix0};

use self::pass::{Finish, Steps};
use self::reducers::Reducer;
use crate::error::{Result, during, ensure};
use crate::layout::{Layout, dimension};
use crate::{Device, DeviceArray, Element, Number, Real, Storage, StorageMut};

/// A reduction of borrowed arrays, which gives `O`s.
struct Job<'a, O> {
    name: &'static str,
    device: &'a Device,
    input: &'a Layout,
    second: Second<'a>,
    reducer: Reducer,
    finish: Finish,
    counts: bool,
    seeks_least: bool,
    output: std::marker::PhantomData<O>,
}

/// The second array of a pass.
enum Second<'a> {
    /// The input again, whose addresses are the places of its values.
    Same,
    /// One whose addresses are the input's indices.
    Indices,
    Array(&'a Device, &'a Layout),
}

impl<T: Number, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    fn job<O>(&self, name: &'static str, reducer: Reducer, finish: Finish) -> Job<'_, O> {
        Job {
            name,
            device: self.device(),
            input: self.layout(),
            second: Second::Same,
            reducer,
            finish,
            counts: false,
            seeks_least: false,
            output: std::marker::PhantomData,
        }
    }

    fn summing(&self) -> Job<'_, T::Sum> {
        self.job("sum", reducers::sum::<T>(), narrowed_or::<T::Sum>(Finish::Total))
    }

    fn averaging(&self) -> Job<'_, T::Mean> {
        let finish = narrowed_or::<T::Mean>(Finish::Divided);
        Job { counts: true, ..self.job("mean", reducers::mean::<T>(), finish) }
    }

    fn multiplying<'a>(&'a self, other: &'a DeviceArray<T, D, impl Storage>) -> Job<'a, T::Sum> {
        let second = Second::Array(other.device(), other.layout());
        Job {
            second,
            ..self.job("dot", reducers::dot::<T>(), narrowed_or::<T::Sum>(Finish::Total))
        }
    }

    fn finding_any(&self) -> Job<'_, u8> {
        self.job("any", reducers::count::<T>(), Finish::Any)
    }

    fn finding_all(&self) -> Job<'_, u8> {
        Job { counts: true, ..self.job("all", reducers::count::<T>(), Finish::All) }
    }

    fn counting(&self) -> Job<'_, u64> {
        self.job("count_nonzero", reducers::count::<T>(), Finish::Total)
    }

    fn scan_into(&self, axis: Axis, out: &Layout) -> Result<()> {
        let programs = [&reducers::cumsum::<T>(), &reducers::cumsum::<T::Wide>()];
        let arrays = ([self.layout(), out], self.layout().expect_axis(axis)?);
        // SAFETY: callers pass an exclusive borrow of sums with this shape and device.
        unsafe { pass::scan_axis(self.device(), &reducers::sum::<T>(), programs, arrays) }
    }
}

impl<T: Real, D: Dimension, S: Storage> DeviceArray<T, D, S> {
    fn seeking_value(&self, name: &'static str, seeks_least: bool) -> Job<'_, T> {
        Job { seeks_least, ..self.job(name, reducers::best::<T>(), Finish::Value) }
    }

    fn seeking_index(&self, name: &'static str, seeks_least: bool) -> Job<'_, u64> {
        let job = self.job(name, reducers::best::<T>(), Finish::Place);
        Job { seeks_least, second: Second::Indices, ..job }
    }
}

/// Writes the dot product of each pair of lines along `axis`.
///
/// # Safety
/// The inputs are `T`s of one shape, and `out` has it without the axis. All are on `device`, and
/// `out` is of sums that may be written.
pub(super) unsafe fn dot_lines<T: Number>(
    device: &Device,
    inputs: [&Layout; 2],
    axis: usize,
    out: &Layout,
) -> Result<()> {
    let goal =
        Steps { finish: narrowed_or::<T::Sum>(Finish::Total) as u32, count: 1, ..Steps::zeroed() };
    // SAFETY: the caller vouches for the arrays.
    unsafe { pass::reduce_axis(device, &reducers::dot::<T>(), goal, (inputs, axis), out) }
}

fn narrowed_or<O: Number>(wide: Finish) -> Finish {
    if size_of::<O>() < size_of::<O::Wide>() { Finish::Narrowed } else { wide }
}

impl<O: Element> Job<'_, O> {
    /// The result for everything, on the host.
    fn value(self) -> Result<O> {
        let mut out = during(self.name, || self.device.unwritten(Ix0()))?;
        self.write_to(None, &mut out)?;
        Ok(out.to_host()?.into_scalar())
    }

    fn along<E: Dimension>(self, axis: Axis) -> Result<DeviceArray<O, E>> {
        let mut out = during(self.name, || {
            let shape = self.input.without_axis(self.input.expect_axis(axis)?).shape;
            self.device.unwritten(dimension::<E>(&shape))
        })?;
        self.write_to(Some(axis), &mut out)?;
        Ok(out)
    }

    fn write_to(
        self,
        axis: Option<Axis>,
        out: &mut DeviceArray<O, impl Dimension, impl StorageMut>,
    ) -> Result<()> {
        during(self.name, || {
            let (device, input, shape) = (self.device, self.input, &self.input.shape[..]);
            let axis = axis.map(|axis| input.expect_axis(axis)).transpose()?;
            let left = axis.map(|axis| input.without_axis(axis).shape).unwrap_or_default();
            out.expect("the output", device, &left)?;
            let (second, out) = (self.second(axis)?, out.layout());

            let count = axis.map_or(input.len(), |axis| shape[axis]);
            let is_choice = matches!(self.finish, Finish::Place | Finish::Value);
            let is_mean = self.counts && !matches!(self.finish, Finish::All);
            ensure!(
                count > 0 || !(is_choice || is_mean),
                Empty,
                "shape {shape:?} has no elements{}",
                axis.map(|axis| format!(" along axis {axis}")).unwrap_or_default()
            );
            let goal = Steps {
                finish: self.finish as u32,
                count: if self.counts { count as u64 } else { 1 },
                value_size: size_of::<O>() as u32,
                seeks_least: self.seeks_least.into(),
                merges_zeros: matches!(self.finish, Finish::Place).into(),
                ..Steps::zeroed()
            };
            let (reducer, inputs) = (&self.reducer, [input, &second]);
            // SAFETY: shapes and devices agree, the job's maker matched the types, and the output
            // is borrowed exclusively.
            unsafe {
                match axis {
                    Some(axis) => pass::reduce_axis(device, reducer, goal, (inputs, axis), out),
                    None => pass::reduce_all(device, reducer, goal, inputs, out),
                }
            }
        })
    }

    fn second(&self, axis: Option<usize>) -> Result<Layout> {
        let shape = &self.input.shape;
        match self.second {
            Second::Same => Ok(self.input.clone()),
            Second::Array(device, layout) => {
                self.device.expect_same("the other array", device)?;
                layout.expect_shape("the other array", shape).map(|()| layout.clone())
            }
            Second::Indices => {
                let mut indices = Layout::row_major(0, 1, shape);
                if let Some(axis) = axis {
                    indices.strides.fill(0);
                    indices.strides[axis] = 1;
                }
                Ok(indices)
            }
        }
    }
}
