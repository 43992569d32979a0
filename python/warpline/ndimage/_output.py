"""SciPy's `output` argument."""

from typing import Any

import numpy as np

from .._call import Call, Result, expect_numbers, lacking
from .._native import Array


def result_for(
    call: Call, output: Any, shape: tuple[int, ...], default: str, *inputs: Array
) -> Result:
    if output is None:
        return call.new(shape, default)
    if hasattr(output, "__dlpack_device__") and not isinstance(output, type):
        return call.given(output, shape, call.first, *inputs)
    if type(output).__module__ == "torch":
        return call.new(shape, str(output).removeprefix("torch."))
    return call.new(shape, np.dtype(output).name)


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
