"""Filters with the caller's own weights."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._call import ArgumentError, Call, SupportsDLPack, axis_index, fetched, lacking
from .._libraries import exportable, library_of
from .._native import Array
from ._arguments import (
    Ints,
    Modes,
    checked_axes,
    checked_mode,
    checked_modes,
    checked_origins,
    constant,
    laid_over,
    mirrored,
)
from ._output import Work, parts_with_constants, result_for, run_converted, transformed


def correlate(
    input: SupportsDLPack,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.correlate`. A weight of zero keeps a NaN out."""
    return _in_all_axes(
        Call(input, device), weights, output, mode, cval, origin, axes, turned=False
    )


def correlate1d(
    input: SupportsDLPack,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.correlate1d`."""
    return _along_one_axis(
        Call(input, device), weights, axis, output, mode, cval, origin, turned=False
    )


def convolve(
    input: SupportsDLPack,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.convolve`. A weight of zero keeps a NaN out."""
    return _in_all_axes(Call(input, device), weights, output, mode, cval, origin, axes, turned=True)


def convolve1d(
    input: SupportsDLPack,
    weights: Any,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.convolve1d`."""
    return _along_one_axis(
        Call(input, device), weights, axis, output, mode, cval, origin, turned=True
    )


def separable(
    axes: list[int], weights: Sequence[Sequence[float]], mode: Modes, origin: Ints = 0
) -> Work:
    origins = checked_origins(origin, [len(it) for it in weights])
    modes = checked_modes(mode, len(axes))
    return lambda source, out, cval: _native.separable(
        source, out, weights, (axes, origins, modes, cval)
    )


def correlation(
    call: Call, weights: Array, turned: bool, axes: list[int], origin: Ints, mode: str
) -> Work:
    origins = checked_origins(mirrored(origin, weights.shape) if turned else origin, weights.shape)
    modes = [checked_mode(mode)]

    def work(source: Array, out: Array, cval: float) -> None:
        sums = out if out.dtype.startswith("float") else call.scratch(out.shape, "float32")
        _native.correlate(source, sums, weights, turned, (axes, origins, modes, cval))
        if sums is not out:
            _native.convert(sums, out)

    return work


def on_the_host(values: NDArray[Any]) -> Array:
    return library_of(values).borrow(np.array(values, np.float64))


def _in_all_axes(
    call: Call,
    weights: Any,
    output: Any,
    mode: str,
    cval: complex,
    origin: Ints,
    axes: Ints | None,
    *,
    turned: bool,
) -> Any:
    weights, ndim = exportable(weights), call.first.ndim
    rising, origins = laid_over("weights", weights.shape, origin, checked_axes(axes, ndim), ndim)
    cval = constant(checked_mode(mode), cval)
    if (
        call.ordinal is not None
        and not isinstance(weights, np.ndarray)
        and weights.__dlpack_device__()[1] == call.ordinal
    ):
        on_card = call.read(weights)
        if not on_card.dtype.startswith("complex"):
            work = correlation(call, on_card, turned, rising, origins, mode)
            return transformed(call, output, work, on_card, cval=cval, widens=True)

    def work_for(part: NDArray[Any]) -> Work:
        return correlation(call, on_the_host(part), turned, rising, origins, mode)

    return _weighted(call, fetched(weights), turned, work_for, output, cval)


def _along_one_axis(
    call: Call,
    weights: Any,
    axis: int,
    output: Any,
    mode: str,
    cval: complex,
    origin: int,
    *,
    turned: bool,
) -> Any:
    values, axes = fetched(weights), [axis_index(axis, call.first.ndim)]
    if values.ndim != 1 or values.size == 0:
        raise ArgumentError(
            f"no filter weights given: their shape is {values.shape}, not that of a line"
        )
    origins = mirrored(origin, values.shape) if turned else origin

    def work_for(part: NDArray[Any]) -> Work:
        return separable(axes, [part[:: -1 if turned else 1].astype(float).tolist()], mode, origins)

    return _weighted(call, values, turned, work_for, output, constant(checked_mode(mode), cval))


def _weighted(
    call: Call,
    weights: NDArray[Any],
    turned: bool,
    work_for: Callable[[NDArray[Any]], Work],
    output: Any,
    cval: complex,
) -> Any:
    """`work_for` takes real weights. A correlation conjugates complex ones."""
    if not np.isfinite(weights).all():
        lacking("a weight that is not finite", "use finite weights")
    if weights.dtype.kind != "c":
        return transformed(call, output, work_for(weights), cval=cval, widens=True)
    source, weights = call.first, weights if turned else weights.conj()
    parts = parts_with_constants(source, cval)
    result = result_for(call, output, source.shape, np.promote_types(source.dtype, "c8").name)
    factors = (weights.real, -weights.imag), (weights.imag, weights.real)
    for out, of_parts in zip(result.array.parts(), factors):
        terms = [out] if len(parts) == 1 else [call.scratch(out.shape, out.dtype) for _ in parts]
        for (part, value), factor, term in zip(parts, of_parts, terms):
            run_converted(call, work_for(factor), part, term, value, blends=True, widens=True)
        if len(terms) == 2:
            _native.combine("add", terms[0], terms[1], out)
    return result.finish()
