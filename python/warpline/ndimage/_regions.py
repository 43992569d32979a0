"""Connected regions."""

from typing import Any

import numpy as np

from .. import _native
from .._call import Call, SupportsDLPack, expect_axes, lacking, on_host
from ._output import result_for


def label(
    input: SupportsDLPack, structure: Any = None, output: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.label` in one to three axes: the int32 labels, and their count.

    `structure` joins either faces alone or all neighbours. As in SciPy, only the count is returned
    where `output` is an array.
    """
    call = Call(input, device, only_truth=True)
    expect_axes(call.first, 3)
    diagonals = structure is not None and _joins_diagonals(structure, call.first.ndim)
    result = result_for(call, output, call.first.shape, "int32")
    if result.array.dtype not in ("int32", "uint32"):
        lacking(f"output of dtype {result.array.dtype}", "use int32 or uint32")
    count = _native.label(call.first, result.array, diagonals)
    if count >= 2**31 and result.array.dtype == "int32":
        raise ValueError(f"int32 cannot number {count} regions; ask for an output of uint32")
    labels = result.finish()
    return count if labels is output else (labels, count)


def _joins_diagonals(structure: Any, ndim: int) -> bool:
    joined = on_host(structure) != 0
    if joined.shape != (3,) * ndim:
        raise ValueError(f"structure has shape {joined.shape}, but needs {(3,) * ndim}")
    joined[(1,) * ndim] = True
    faces = np.abs(np.indices(joined.shape) - 1).sum(axis=0) <= 1
    if not joined.all() and not np.array_equal(joined, faces):
        lacking("this structure", "join either faces alone or all neighbours")
    return bool(joined.all())
