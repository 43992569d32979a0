"""SciPy's `output` argument, and the types in which an operation works."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _native
from .._call import SAMPLES, ArgumentError, Call, Result
from .._native import Array

# Writes its second array from its first, with this constant beyond the edges.
Work = Callable[[Array, Array, float], None]

_WITHIN_FLOAT32 = {"bool", "uint8", "int8", "uint16", "int16", "float32"}


def is_array(output: object) -> bool:
    return hasattr(output, "__dlpack_device__") and not isinstance(output, type)


def result_for(
    call: Call, output: Any, shape: tuple[int, ...], default: str, *inputs: Array
) -> Result:
    """Where the result goes, which is complex if the `default` dtype is."""
    if output is None:
        return call.new(shape, default)
    is_complex = default.startswith("complex")
    if is_array(output):
        result = call.given(output, shape, call.first, *inputs)
    else:
        is_torch = type(output).__module__ == "torch"
        dtype = str(output).removeprefix("torch.") if is_torch else np.dtype(output).name
        if not dtype.startswith(("bool", "int", "uint", "float", "bfloat", "complex")):
            raise ArgumentError(f"output must have numeric dtype, not {dtype}")
        if is_complex and not dtype.startswith("complex") and not isinstance(output, str):
            warnings.warn("promoting specified output dtype to complex", stacklevel=4)
            dtype = np.promote_types(dtype, np.complex64).name
        result = call.new(shape, dtype)
    if is_complex and not result.array.dtype.startswith("complex"):
        raise ArgumentError(f"output must have complex dtype, not {result.array.dtype}")
    return result


def transformed(
    call: Call,
    output: Any,
    work: Work,
    *inputs: Array,
    shape: tuple[int, ...] | None = None,
    cval: complex = 0.0,
    blends: bool = True,
    widens: bool = False,
) -> Any:
    """The result of `work` on the call's first array, for any dtype in and out.

    A complex array goes as its two parts. `inputs` are the other arrays that `work` reads, and
    `shape` is the result's if it is not the input's.
    """
    source = call.first
    result = result_for(
        call, output, source.shape if shape is None else shape, source.dtype, *inputs
    )
    if isinstance(cval, float) and not result.array.dtype.startswith("complex"):
        run_converted(call, work, source, result.array, cval, blends=blends, widens=widens)
        return result.finish()
    outs = result.array.parts()
    for (part, constant), out in zip(parts_with_constants(source, cval), outs):
        run_converted(call, work, part, out, constant, blends=blends, widens=widens)
    if len(outs) == 2 and not source.dtype.startswith("complex"):
        _native.copy(call.scratch(outs[1].shape, outs[1].dtype), outs[1])
    return result.finish()


def parts_with_constants(source: Array, cval: complex) -> list[tuple[Array, float]]:
    parts, constant = source.parts(), complex(cval)
    if len(parts) == 1 and constant.imag:
        raise ValueError(f"cval={cval} is complex, but the input is real")
    return list(zip(parts, (constant.real, constant.imag)))


def run_converted(
    call: Call,
    work: Work,
    source: Array,
    out: Array,
    cval: float,
    *,
    blends: bool,
    widens: bool = False,
) -> None:
    """Gives `work` real arrays of one dtype that holds `cval`, and rounds only its result.

    If it `blends` values, that dtype is one of an image's samples. Otherwise it may be any.
    If it `widens`, it can also write float32 from the narrower samples.
    """
    dtype = source.dtype
    if not _holds(dtype, cval):
        dtype = float_for(dtype, out.dtype) if blends and _holds("float32", cval) else "float64"
    elif blends and (dtype != out.dtype or dtype not in SAMPLES):
        dtype = float_for(dtype, out.dtype)
    target = out if out.dtype == dtype else call.scratch(out.shape, dtype)
    if not (
        widens and dtype == "float32" and source.dtype in SAMPLES and _holds(source.dtype, cval)
    ):
        source = call.converted(source, dtype)
    work(source, target, cval)
    if target is not out:
        _native.convert(target, out)


def float_for(*dtypes: str) -> str:
    """The narrower float, if it holds every value of these real types."""
    return "float32" if _WITHIN_FLOAT32.issuperset(dtypes) else "float64"


def _holds(dtype: str, value: float) -> bool:
    if value == 0:
        return True
    if dtype.startswith("float"):
        return not float(np.finfo(dtype).max) < abs(value) < np.inf
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return least <= value <= most and value == int(value)
