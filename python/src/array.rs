//! An array of any element type, in our memory or in another library's.

use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

use dlpark::ffi::{DLDevice, DLDeviceType, DLManagedTensor};
use dlpark::metadata::Dynamic;
use dlpark::python::{ImportedDlpack, from_dlpack};
use dlpark::{DlpackFlags, Managed};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpline::ndarray::{Dimension, Ix1, IxDyn};
use warpline::{Device, DeviceArray, Element, View, ViewMut};

use crate::card::{self, CallersContext};
use crate::dtype::Dtype;
use crate::error::{Result, invalid};
use crate::loans::{self, Lent};

/// DLPack's names for CUDA's legacy default stream, and for no ordering at all.
const LEGACY_STREAM: isize = 1;
const NO_STREAM: isize = -1;

/// What keeps an array's elements alive.
pub enum Memory {
    Theirs { _tensor: ImportedDlpack },
    Ours { bytes: DeviceArray<u8, Ix1> },
}

#[pyclass(frozen, module = "warpline._native")]
pub struct Array {
    pub memory: Arc<Memory>,
    pub device: Device,
    /// The `CUstream` that its library works in, where we know it.
    pub stream: Option<usize>,
    /// Whether a call waits for its work on this array, so as not to hold it afterwards.
    pub is_awaited: bool,
    address: u64,
    dtype: Dtype,
    shape: Vec<usize>,
    strides: Vec<isize>,
    is_writable: bool,
}

#[pymethods]
impl Array {
    /// Takes over a DLPack capsule, whose elements are ready in `stream`, or else in ours.
    #[new]
    #[pyo3(signature = (capsule, stream=None, is_awaited=false))]
    fn new(capsule: &Bound<'_, PyAny>, stream: Option<usize>, is_awaited: bool) -> Result<Self> {
        let imported = from_dlpack(capsule.as_borrowed(), None, None)?;
        let tensor = imported.validate().map_err(invalid)?;
        let DLDevice { device_type, device_id } = tensor.device();
        let ordinal = match device_type {
            DLDeviceType::CPU | DLDeviceType::CUDAHOST => None,
            DLDeviceType::CUDA | DLDeviceType::CUDAMANAGED => Some(device_id as usize),
            other => return Err(invalid(format!("DLPack's device type {} is not CUDA", other.0))),
        };
        let dtype = Dtype::of(tensor.dtype())?;
        // A producer that divides byte strides as unsigned numbers loses their sign. This restores it.
        let size = dtype.size() as isize;
        let signed = |&stride: &i64| (stride as isize).wrapping_mul(size) / size;
        Ok(Self {
            device: card::open(ordinal)?,
            stream,
            is_awaited,
            address: (tensor.data_ptr().expose_provenance() as u64)
                .wrapping_add(tensor.byte_offset()),
            dtype,
            shape: tensor.shape().iter().map(|&length| length as usize).collect(),
            strides: tensor.strides_or_compact().map_err(invalid)?.iter().map(signed).collect(),
            is_writable: !imported.flags().contains(DlpackFlags::READ_ONLY),
            memory: Arc::new(Memory::Theirs { _tensor: imported }),
        })
    }

    /// A new array of ours, on that card or else the CPU.
    #[staticmethod]
    fn zeros(
        py: Python<'_>,
        shape: Vec<usize>,
        dtype: &str,
        ordinal: Option<usize>,
    ) -> Result<Self> {
        let dtype = Dtype::named(dtype)?;
        if ordinal.is_some() {
            loans::settle(py);
        }
        py.detach(|| {
            let _context = ordinal.and_then(|_| CallersContext::save());
            let device = card::open(ordinal)?;
            let count = shape.iter().fold(dtype.size(), |bytes, &it| bytes.saturating_mul(it));
            let bytes = device.zeros::<u8, _>(count)?;
            let address = bytes.raw_address();
            let row = |axis: usize| shape[axis + 1..].iter().product::<usize>() as isize;
            let strides = (0..shape.len()).map(row).collect();
            let memory = Arc::new(Memory::Ours { bytes });
            Ok(Self {
                memory,
                device,
                stream: None,
                is_awaited: false,
                address,
                dtype,
                shape,
                strides,
                is_writable: true,
            })
        })
    }

    #[getter(shape)]
    fn shape_as_tuple<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// NumPy's name for its element type.
    #[getter]
    pub fn dtype(&self) -> &'static str {
        self.dtype.name
    }

    /// The number of its card, or `None` in host memory.
    #[getter]
    pub fn ordinal(&self) -> Option<usize> {
        self.device.raw_stream().and_then(|_| self.device.info().ordinal())
    }

    /// Views of its real and imaginary parts, or of itself alone if it is real.
    fn parts(&self) -> Result<Vec<Self>> {
        let (dtype, count) = match self.dtype() {
            "complex64" => (Dtype::named("float32")?, 2),
            "complex128" => (Dtype::named("float64")?, 2),
            _ => (self.dtype, 1),
        };
        let part = |index: isize| Self {
            address: self.address + index as u64 * dtype.size() as u64,
            dtype,
            strides: self.strides.iter().map(|stride| stride.wrapping_mul(count)).collect(),
            memory: self.memory.clone(),
            device: self.device.clone(),
            shape: self.shape.clone(),
            ..*self
        };
        Ok((0..count).map(part).collect())
    }

    /// Whether the two may share an element.
    pub fn overlaps(&self, other: &Self) -> bool {
        let (own, theirs) = (self.bytes(), other.bytes());
        self.device == other.device && own.start.max(theirs.start) < own.end.min(theirs.end)
    }

    /// Waits for our work on it.
    fn synchronize(&self, py: Python<'_>) -> Result<()> {
        let _context = self.ordinal().and_then(|_| CallersContext::save());
        Ok(py.detach(|| self.device.synchronize())?)
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        self.dl_device().into()
    }

    /// It gives the unversioned capsule, which every consumer takes whatever its `max_version`.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__(
        &self,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> Result<Managed<DLManagedTensor>> {
        let _ = max_version;
        if copy == Some(true) || dl_device.is_some_and(|it| it != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err("warpline does not copy what it exports").into());
        }
        let stream = stream.unwrap_or(LEGACY_STREAM);
        if self.ordinal().is_some() && stream != NO_STREAM {
            let _context = CallersContext::save();
            // SAFETY: by the protocol, it is the consumer's stream on this card.
            unsafe { self.device.hold_raw_stream(with_exposed_provenance_mut(stream as usize)) }?;
        }
        if let (Memory::Ours { bytes }, Some(_)) = (&*self.memory, self.ordinal()) {
            // DLPack does not say which streams have work left on an array that comes back.
            bytes.free_on_drop();
        }
        let lent = Box::new(Lent { device: self.device.clone(), memory: self.memory.clone() });
        let metadata = Dynamic::new(&self.shape[..], &self.strides[..]);
        let mut tensor = metadata.initialize_as(lent).map_err(invalid)?;
        tensor.set_data(with_exposed_provenance_mut(self.address as usize));
        tensor.set_dtype(self.dtype.code).set_device(self.dl_device());
        // SAFETY: the fields are this array's, whose memory the tensor keeps alive.
        Ok(unsafe { tensor.finish() })
    }
}

impl Array {
    /// Its elements as any type of their size.
    pub fn view<T: Element, D: Dimension>(&self) -> Result<View<'_, T, D>> {
        self.expect_size_of::<T>()?;
        // SAFETY: its producer vouches for the layout, and `run` keeps the memory until our work ends.
        let view =
            unsafe { self.device.view_raw_strided(self.address, self.dim(), &self.strides) }?;
        Ok(view.into_dimensionality()?)
    }

    /// A writable [`view`](Self::view), which shares no element with the operation's `inputs`.
    pub fn output<T: Element, D: Dimension>(&self, inputs: &[&Self]) -> Result<ViewMut<'_, T, D>> {
        self.expect_size_of::<T>()?;
        if !self.is_writable {
            return Err(invalid("the output is read-only"));
        }
        if inputs.iter().any(|input| input.overlaps(self)) {
            return Err(invalid("the output overlaps an input"));
        }
        // SAFETY: as in `view`. As with NumPy, Python's other threads must leave an output alone.
        let view =
            unsafe { self.device.view_raw_strided_mut(self.address, self.dim(), &self.strides) }?;
        Ok(view.into_dimensionality()?)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.device, self.address) == (&other.device, other.address)
            && (&self.shape, &self.strides) == (&other.shape, &other.strides)
    }

    fn dim(&self) -> IxDyn {
        IxDyn(&self.shape)
    }

    fn expect_size_of<T>(&self) -> Result<()> {
        match self.dtype.size() == size_of::<T>() {
            true => Ok(()),
            false => {
                Err(invalid(format!("{} is not {}", self.dtype(), std::any::type_name::<T>())))
            }
        }
    }

    /// The addresses from its lowest byte to its highest.
    fn bytes(&self) -> Range<i128> {
        if self.shape.contains(&0) {
            return 0..0;
        }
        let (start, size) = (i128::from(self.address), self.dtype.size() as i128);
        self.shape.iter().zip(&self.strides).fold(
            start..start + size,
            |bytes, (&length, &stride)| {
                let reach = (length as i128 - 1) * stride as i128 * size;
                bytes.start + reach.min(0)..bytes.end + reach.max(0)
            },
        )
    }

    fn dl_device(&self) -> DLDevice {
        self.ordinal().map_or(DLDevice::CPU, |ordinal| DLDevice::cuda(ordinal as i32))
    }
}
