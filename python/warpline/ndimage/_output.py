"""SciPy's `output` argument, and the types in which an operation works."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .. import _native
from .._call import SAMPLES, ArgumentError, Call, Result, expect_numbers, lacking
from .._native import Array

# Writes its second array from its first, with this constant beyond the edges.
Work = Callable[[Array, Array, float], None]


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
) -> Any:
    """The result of `work` on the call's first array, for any dtype in and out.

    A complex array goes as its two parts. `inputs` are the other arrays that `work` reads, and
    `shape` is the result's if it is not the input's.
    """
    source = call.first
    result = result_for(
        call, output, source.shape if shape is None else shape, source.dtype, *inputs
    )
    outs = result.array.parts()
    for (part, constant), out in zip(parts_with_constants(source, cval), outs):
        run_converted(call, work, part, out, constant, blends=blends)
    if len(outs) == 2 and not source.dtype.startswith("complex"):
        _native.copy(call.scratch(outs[1].shape, outs[1].dtype), outs[1])
    return result.finish()


def parts_with_constants(source: Array, cval: complex) -> list[tuple[Array, float]]:
    parts, constant = source.parts(), complex(cval)
    if len(parts) == 1 and constant.imag:
        raise ValueError(f"cval={cval} is complex, but the input is real")
    return list(zip(parts, (constant.real, constant.imag)))


def run_converted(
    call: Call, work: Work, source: Array, out: Array, cval: float, *, blends: bool
) -> None:
    """Gives `work` real arrays of one dtype that holds `cval`, and rounds only its result.

    If it `blends` values, that dtype is one of an image's samples. Otherwise it may be any.
    """
    dtype = source.dtype
    if not _holds(dtype, cval):
        dtype = float_for(dtype, out.dtype) if blends and _holds("float32", cval) else "float64"
    elif blends and (dtype != out.dtype or dtype not in SAMPLES):
        dtype = float_for(dtype, out.dtype)
    target = out if out.dtype == dtype else call.scratch(out.shape, dtype)
    work(call.converted(source, dtype), target, cval)
    if target is not out:
        _native.convert(target, out)


@cache
def float_for(*dtypes: str) -> str:
    """The narrower float, if it holds every value of these real types."""
    return np.result_type(np.float32, *dtypes).name


def _holds(dtype: str, value: float) -> bool:
    if value == 0:
        return True
    if dtype.startswith("float"):
        return not float(np.finfo(dtype).max) < abs(value) < np.inf
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return least <= value <= most and value == int(value)


def source_and_result(
    call: Call, output: Any, shape: tuple[int, ...], *inputs: Array, blends: bool
) -> tuple[Array, Result]:
    """The input and the result of an operation that keeps its type, both in one type.

    That is the output's, unless the operation `blends` values which that would round. One that only
    picks values gives the same whether they are rounded before or after.
    """
    result = result_for(call, output, shape, call.first.dtype, *inputs)
    dtype = result.array.dtype
    if dtype not in (call.first.dtype, "float32", "float64"):
        lacking(f"output of dtype {dtype}", f"use {call.first.dtype}, float32 or float64")
    if blends:
        expect_numbers(result.array)
        if dtype != call.first.dtype and not np.can_cast(call.first.dtype, dtype):
            result.work_in("float64")
    return call.converted(call.first, result.array.dtype), result
