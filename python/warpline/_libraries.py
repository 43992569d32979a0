"""How each array library lends its arrays and receives results.

CuPy and PyTorch have a current stream, and pools that are ordered by it. So our work takes a place
in that stream, and results come from those pools. Any other library gets DLPack's own handshake.
"""

import sys
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._native import Array

_CUDA_DEVICE_TYPES = (2, 13)
_NO_STREAM = -1


class Library:
    """Any library with DLPack and a `from_dlpack`, such as JAX."""

    # Whether a call waits for its work, so as to hold none of these arrays once it has returned.
    is_awaited = False

    def borrow(self, array: Any) -> Array:
        kind, ordinal = array.__dlpack_device__()
        stream = _native.stream(ordinal) if kind in _CUDA_DEVICE_TYPES else None
        try:
            capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError:  # It is older than DLPack 1.0.
            capsule = array.__dlpack__(stream=stream)
        return Array(capsule, None, self.is_awaited)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        """A new array beside `like`, or None if the library must `adopt` one of ours."""
        return None

    def adopt(self, like: Any, result: Array) -> Any:
        if hasattr(like, "__array_namespace__"):
            return like.__array_namespace__().from_dlpack(result)
        module = sys.modules[type(like).__module__.partition(".")[0]]
        if not hasattr(module, "from_dlpack"):
            raise TypeError(f"{module.__name__} has no from_dlpack, so it cannot take a result")
        return module.from_dlpack(result)

    def finish_writing(self, out: Array) -> None:
        """Makes our writes to an array of its own visible to the library."""
        out.synchronize()

    def begin_writing(self, out: Any) -> None:
        """Tells the library that the caller's array is about to change, which it may refuse."""

    def fetch(self, array: Any) -> Any:
        """A NumPy array of its values."""
        source = self.borrow(array)
        values = np.empty(source.shape, source.dtype)
        _native.copy(source, library_of(values).borrow(values))
        return values


class Jax(Library):
    # It refuses to donate a buffer that is still lent.
    is_awaited = True

    def begin_writing(self, out: Any) -> None:
        raise TypeError("a JAX array cannot be an output, because it is immutable")


class Ordered(Library):
    """One whose arrays are on the host, or whose stream waits for each of our calls."""

    def finish_writing(self, out: Array) -> None:
        pass


class NumPy(Ordered):
    def borrow(self, array: Any) -> Array:
        if array.dtype.char not in "?bBhHiIlLqQfdFD":
            _refuse_dtype(array.dtype)
        if _NUMPY_HAS_VERSIONS:
            return Array(array.__dlpack__(max_version=(1, 0)))
        return Array(array.__dlpack__())

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        return np.empty(shape, dtype)


def _refuse_dtype(dtype: np.dtype[Any]) -> NoReturn:
    if dtype.kind == "O":
        raise TypeError("expected an array of numbers, not of Python objects")
    advice = "use bool, integers, float32 or float64"
    raise NotImplementedError(f"dtype {dtype} is not implemented; {advice}")


_NUMPY_HAS_VERSIONS = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class CuPy(Ordered):
    def borrow(self, array: Any) -> Array:
        cuda, device = sys.modules["cupy"].cuda, array.device
        if device.id != cuda.runtime.getDevice():
            with device:
                return self.borrow(array)
        return Array(array.__dlpack__(stream=_NO_STREAM), cuda.get_current_stream().ptr)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)

    def fetch(self, array: Any) -> Any:
        # Ours must first order two streams, which takes longer than the copy of a matrix.
        return array.get()


class Torch(Ordered):
    def borrow(self, array: Any) -> Array:
        torch = sys.modules["torch"]
        if array.requires_grad:
            raise NotImplementedError("requires_grad is not implemented; pass tensor.detach()")
        if torch.autograd.forward_ad.unpack_dual(array).tangent is not None:
            raise NotImplementedError("a dual tensor is not implemented; pass tensor.detach()")
        if array.is_conj():
            raise NotImplementedError("a lazy conjugate is not implemented; pass resolve_conj()")
        if array.is_neg():
            raise NotImplementedError("a lazy negation is not implemented; pass resolve_neg()")
        # Tensor.__dlpack__ and current_stream() each take longer than a small kernel does.
        stream = torch._C._cuda_getCurrentRawStream(array.get_device()) if array.is_cuda else None
        return Array(torch.utils.dlpack.to_dlpack(array), stream)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> Any:
        torch = sys.modules["torch"]
        try:
            return torch.empty(shape, dtype=getattr(torch, dtype), device=like.device)
        except RuntimeError as error:
            # The CPU's allocator has no class of error of its own.
            if isinstance(error, torch.cuda.OutOfMemoryError) or not like.is_cuda:
                raise MemoryError(str(error)) from error
            raise

    def begin_writing(self, out: Any) -> None:
        # Autograd then refuses a gradient that needs the values which the tensor had.
        sys.modules["torch"].autograd.graph.increment_version(out)


_BY_PACKAGE = {"numpy": NumPy(), "cupy": CuPy(), "torch": Torch(), "jax": Jax(), "jaxlib": Jax()}
_BY_TYPE: dict[type, Library] = {}


def library_of(array: object) -> Library:
    kind = type(array)
    if kind not in _BY_TYPE:
        packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
        _BY_TYPE[kind] = next(filter(None, map(_BY_PACKAGE.get, packages)), Library())
    return _BY_TYPE[kind]


def exportable(value: Any) -> Any:
    """The value, or a NumPy copy of a list or of a host array that DLPack cannot describe."""
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack_device__"):
        return value
    if isinstance(value, np.ma.MaskedArray):
        raise NotImplementedError("a masked array is not implemented; pass its filled()")
    array = np.asarray(value)
    flags = array.flags
    if flags.aligned and array.dtype.isnative and (flags.writeable or _NUMPY_HAS_VERSIONS):
        return array
    return array.astype(array.dtype.newbyteorder("="))
