"""Ranges, sorting and counting, under NumPy's signatures."""

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._call import ArrayT, Call, SupportsDLPack, axis_index, lacking, lengths, on_host, refuse
from ._native import Array


def min_max(a: SupportsDLPack, *, device: str | None = None) -> tuple[float, float]:
    """The least and greatest element as Python numbers, in one pass. A NaN makes both NaN."""
    return _native.min_max(Call(a, device).first)


def sort(
    a: ArrayT,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    device: str | None = None,
) -> ArrayT:
    """`numpy.sort`. It is always stable, which satisfies every `kind`."""
    call = Call(a, device)
    ordered: ArrayT = _sorted(_native.sort, call, call.first.dtype, axis, kind, order)
    return ordered


def argsort(
    a: SupportsDLPack,
    axis: int | None = -1,
    kind: str | None = None,
    order: None = None,
    *,
    stable: bool | None = None,
    device: str | None = None,
) -> Any:
    """`numpy.argsort`, as int64. It is always stable, which satisfies every `kind`."""
    return _sorted(_native.argsort, Call(a, device), "int64", axis, kind, order)


def _sorted(
    work: Callable[[Array, Array, int | None], None],
    call: Call,
    dtype: str,
    axis: int | None,
    kind: str | None,
    order: None,
) -> Any:
    refuse(order=order)
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable"):
        raise ValueError(f"kind is {kind!r}, which is not one of NumPy's sorts")
    shape = call.first.shape
    if axis is None:
        shape = (math.prod(shape),)
    else:
        axis = axis_index(axis, len(shape))
    result = call.new(shape, dtype)
    work(call.first, result.array, axis)
    return result.finish()


def quantile(
    a: SupportsDLPack,
    q: Any,
    axis: int | Sequence[int] | None = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: None = None,
    device: str | None = None,
) -> Any:
    """`numpy.quantile`, by the linear rule. It never overwrites its input.

    A result of no axes is a NumPy scalar. It is float32 for float32, and else float64.
    """
    refuse(out=out, weights=weights)
    if method != "linear":
        lacking(f"method={method!r}", "use 'linear'")
    call, shares = Call(a, device), on_host(q)
    source = call.first
    named = range(source.ndim) if axis is None else np.atleast_1d(axis).tolist()
    axes = [axis_index(it, source.ndim) for it in named]
    lengths_kept = [1 if at in axes else n for at, n in enumerate(source.shape)]
    others = [n for at, n in enumerate(source.shape) if at not in axes]
    shape = (*shares.shape, *(lengths_kept if keepdims else others))
    dtype = "float32" if source.dtype == "float32" else "float64"
    if not shape:
        value = call.scratch((1,), dtype)
        _native.quantiles(source, value, [shares.item()], axes)
        return np.dtype(dtype).type(_native.min_max(value)[0])
    result = call.new(shape, dtype)
    _native.quantiles(source, result.array, shares.ravel().tolist(), axes)
    return result.finish()


def median(
    a: SupportsDLPack,
    axis: int | Sequence[int] | None = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
    *,
    device: str | None = None,
) -> Any:
    """`numpy.median`, which is the `quantile` of one half."""
    return quantile(a, 0.5, axis, out, keepdims=keepdims, device=device)


def bincount(
    x: SupportsDLPack, /, weights: None = None, minlength: int = 0, *, device: str | None = None
) -> Any:
    """`numpy.bincount`, as int64."""
    refuse(weights=weights)
    call, [length] = Call(x, device), lengths("minlength", [minlength])
    values = call.first
    if values.ndim != 1:
        raise ValueError(f"x has shape {values.shape}, but must have one axis")
    if values.dtype.startswith("float"):
        raise TypeError(f"x has dtype {values.dtype}, but must hold integers")
    if values.shape != (0,):
        length = max(length, int(_native.min_max(values)[1]) + 1)
    result = call.new((length,), "int64")
    _native.bincount(values, result.array)
    return result.finish()


def histogram(
    a: SupportsDLPack,
    bins: int = 10,
    range: tuple[float, float] | None = None,
    density: bool | None = None,
    weights: None = None,
    *,
    device: str | None = None,
) -> tuple[Any, Any]:
    """`numpy.histogram` with a number of equal bins: the int64 counts, and the edges."""
    refuse(density=density or None, weights=weights)
    if not isinstance(bins, numbers.Integral):
        lacking(f"bins of type {type(bins).__name__}", "pass a number of equal bins")
    call = Call(a, device)
    values = call.first
    edges = _edges(values, bins, range)
    counts = call.new((len(edges) - 1,), "int64")
    # NumPy compares in the type of its edges. The kernel does in float64, unless it counts float32.
    if (values.dtype == "float32") != (edges.dtype == "float32"):
        values = call.converted(values, edges.dtype.name)
    _native.histogram(values, counts.array, edges.astype("float64").tobytes())
    return counts.finish(), call.returned(edges)


def _edges(values: Array, bins: int, span: Any) -> NDArray[Any]:
    """NumPy's own edges. It computes them in the type of the ends that it has."""
    sample = np.empty(0, "uint8" if values.dtype == "bool" else values.dtype)
    if span is not None:
        span = [end if isinstance(end, np.generic) else float(end) for end in span]
    elif 0 not in values.shape:
        sample = np.array(_native.min_max(values), sample.dtype)
    return np.histogram_bin_edges(sample, bins, span)
