"""A tiny array library over the CUDA driver, with DLPack and a stream for each array."""

import ctypes
from ctypes import byref, c_int32, c_size_t, c_void_p
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

CUDA = 2
NON_BLOCKING = 1


@cache
def driver() -> ctypes.CDLL:
    library, context = ctypes.CDLL("libcuda.so.1"), c_void_p()
    assert library.cuInit(0) == library.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert library.cuCtxSetCurrent(context) == 0
    return library


def call(name: str, *arguments: Any) -> None:
    assert getattr(driver(), name)(*arguments) == 0, name


def created(name: str, argument: Any) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), argument)
    return handle


def tensor_in(capsule: object) -> int:
    """The address of a `DLTensor`, which starts with its data's address and its device's type."""
    signature = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))


class Floats:
    """A float32 array on the first card. Its owner's work is enqueued, and only `get` waits."""

    def __init__(self, shape: tuple[int, ...], result: Any = None) -> None:
        self.shape, self.count = shape, int(np.prod(shape))
        self.stream = created("cuStreamCreate", NON_BLOCKING)
        if result is None:
            self.address = created("cuMemAlloc_v2", c_size_t(4 * self.count))
        else:
            self.capsule = result.__dlpack__(stream=self.stream.value)
            self.address = c_void_p.from_address(tensor_in(self.capsule))

    def fill(self, value: float) -> None:
        bits = ctypes.c_uint32(int(np.float32(value).view(np.uint32)))
        call("cuMemsetD32Async", self.address, bits, c_size_t(self.count), self.stream)

    def start_get(self) -> NDArray[np.float32]:
        host = np.zeros(self.shape, np.float32)
        call(
            "cuMemcpyDtoHAsync_v2",
            c_void_p(host.ctypes.data),
            self.address,
            c_size_t(host.nbytes),
            self.stream,
        )
        return host

    def get(self) -> NDArray[np.float32]:
        host = self.start_get()
        call("cuStreamSynchronize", self.stream)
        return host

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return {"shape": self.shape, "typestr": "<f4", "data": (self.address.value, False)}

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, 0

    def __dlpack__(self, stream: int | None = None) -> object:
        if stream is not None:
            ready = created("cuEventCreate", 0)
            call("cuEventRecord", ready, self.stream)
            call("cuStreamWaitEvent", c_void_p(stream), ready, 0)
            call("cuEventDestroy_v2", ready)
        # NumPy writes the capsule, which keeps this alive. It never reads the elements.
        capsule = np.asarray(self).__dlpack__()
        c_int32.from_address(tensor_in(capsule) + 8).value = CUDA
        return capsule


def from_dlpack(result: Any) -> Floats:
    return Floats(result.shape, result)
