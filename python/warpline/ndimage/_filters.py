"""Filters that go along one axis after another."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native
from .._call import ArgumentError, Call, SupportsDLPack, axis_index, lacking, lengths
from .._native import Array
from ._arguments import (
    Ints,
    Modes,
    checked_axes,
    checked_mode,
    checked_modes,
    checked_origins,
    constant,
    per_axis,
)
from ._convolution import correlation, on_the_host, separable
from ._output import Work, float_for, transformed

Sigmas = float | Sequence[float]
Radii = int | Sequence[int | None] | None


def gaussian_filter(
    input: SupportsDLPack,
    sigma: Sigmas,
    order: Ints = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Radii = None,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.gaussian_filter`."""
    call = Call(input, device)
    work = _gaussian(checked_axes(axes, call.first.ndim), sigma, order, mode, truncate, radius)
    return transformed(call, output, work, cval=constant(mode, cval), widens=True)


def gaussian_filter1d(
    input: SupportsDLPack,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.gaussian_filter1d`."""
    options: dict[str, Any] = {"radius": radius, "axes": [axis], "device": device}
    return gaussian_filter(
        input, sigma, order, output, checked_mode(mode), cval, truncate, **options
    )


def gaussian_laplace(
    input: SupportsDLPack,
    sigma: Sigmas,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
    **kwargs: Any,
) -> Any:
    """`scipy.ndimage.gaussian_laplace`."""
    call = Call(input, device)
    work = _joined(call, "add", _derivatives(call, 2, sigma, mode, axes, **kwargs))
    return transformed(call, output, work, cval=constant(mode, cval), widens=True)


def gaussian_gradient_magnitude(
    input: SupportsDLPack,
    sigma: Sigmas,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
    **kwargs: Any,
) -> Any:
    """`scipy.ndimage.gaussian_gradient_magnitude`. The input is real."""
    call = Call(input, device)
    if call.first.dtype.startswith("complex"):
        lacking(f"the magnitude for dtype {call.first.dtype}", "pass each part")
    work = _joined(call, "hypot", _derivatives(call, 1, sigma, mode, axes, **kwargs))
    return transformed(call, output, work, cval=constant(mode, cval), widens=True)


def laplace(
    input: SupportsDLPack,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.laplace`."""
    call = Call(input, device)
    chosen = checked_axes(axes, call.first.ndim)
    names = per_axis("mode", mode, len(chosen))
    terms = [separable([axis], [[1, -2, 1]], name) for axis, name in zip(chosen, names)]
    work = _joined(call, "add", terms)
    if len(chosen) in (2, 3) and len(set(names)) == 1:
        work = correlation(call, _star(len(chosen)), False, chosen, [0] * len(chosen), names[0])
    return transformed(call, output, work, cval=constant(mode, cval), widens=True)


def prewitt(
    input: SupportsDLPack,
    axis: int = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.prewitt`."""
    return _slope(Call(input, device), axis, [1, 1, 1], output, mode, cval)


def sobel(
    input: SupportsDLPack,
    axis: int = -1,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.sobel`."""
    return _slope(Call(input, device), axis, [1, 2, 1], output, mode, cval)


def uniform_filter(
    input: SupportsDLPack,
    size: Ints = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.uniform_filter`. A NaN affects only the windows that hold it."""
    call = Call(input, device)
    work = box("uniform", checked_axes(axes, call.first.ndim), size, mode, origin)
    return transformed(call, output, work, cval=constant(mode, cval), widens=True)


def uniform_filter1d(
    input: SupportsDLPack,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.uniform_filter1d`."""
    options: dict[str, Any] = {"axes": [axis], "device": device}
    return uniform_filter(
        input, line_size(size, origin), output, checked_mode(mode), cval, origin, **options
    )


def line_size(size: int, origin: int) -> int:
    if size < 1:
        raise ArgumentError(f"incorrect filter size: {size} is less than 1")
    checked_origins(origin, [size])
    return size


def box(kind: str, axes: list[int], size: Any, mode: Modes, origin: Any) -> Work:
    # As in SciPy, a size of 0 or 1 leaves an axis alone, whatever its origin.
    sizes = [side or 1 for side in lengths("size", map(int, per_axis("size", size, len(axes))))]
    if 1 in sizes:
        origin = [it * (side > 1) for it, side in zip(per_axis("origin", origin, len(axes)), sizes)]
    origins = checked_origins(origin, sizes)
    modes = checked_modes(mode, len(axes))
    return lambda source, out, cval: _native.box_filter(
        source, out, kind, sizes, (axes, origins, modes, cval)
    )


def _gaussian(
    axes: list[int],
    sigma: Sigmas,
    order: Ints,
    mode: Modes,
    truncate: float = 4.0,
    radius: Radii = None,
) -> Work:
    count, modes = len(axes), checked_modes(mode, len(axes))
    sigmas = [float(it) for it in per_axis("sigma", sigma, count)]
    if not all(0 <= it < math.inf for it in sigmas) or not math.isfinite(truncate):
        raise ValueError(
            f"the sigmas are {sigmas} with truncate={truncate}, but must be finite and not negative"
        )
    radii = [
        int(truncate * width + 0.5) if it is None else it
        for width, it in zip(sigmas, per_axis("radius", radius, count))
    ]
    if not all(isinstance(it, (int, numbers.Integral)) for it in radii):
        raise ValueError(f"radius is {radius}, but must be an integer")
    bells = sigmas, lengths("order", per_axis("order", order, count)), lengths("radius", radii)
    return lambda source, out, cval: _native.gaussian(
        source, out, bells, (axes, [0] * count, modes, cval)
    )


def _derivatives(
    call: Call, order: int, sigma: Sigmas, mode: Modes, axes: Ints | None, **options: Any
) -> list[Work]:
    """That of a Gaussian along each axis. As in SciPy, each takes its own axis's mode for all."""
    chosen = checked_axes(axes, call.first.ndim)
    # SciPy's gradient smooths along every axis, whichever are named.
    smoothed = list(range(call.first.ndim)) if order == 1 else chosen
    return [
        _gaussian(smoothed, sigma, [order * (it == axis) for it in smoothed], name, **options)
        for axis, name in zip(chosen, per_axis("mode", mode, len(chosen)))
    ]


def _joined(call: Call, function: str, terms: list[Work]) -> Work:
    """Folds the terms' results in floats, by that function of NumPy's. No terms give a copy."""

    def work(source: Array, out: Array, cval: float) -> None:
        dtype = float_for(out.dtype)
        parts = [call.scratch(out.shape, dtype) for _ in range(2)]
        for number, term in enumerate(terms):
            # A single term is joined with the zeros of new scratch.
            term(source, parts[number > 0], cval)
            if number > 0 or len(terms) == 1:
                is_last = number == len(terms) - 1 and out.dtype == dtype
                total = out if is_last else call.scratch(out.shape, dtype)
                _native.combine(function, parts[0], parts[1], total)
                parts[0] = total
        if parts[0] is not out:
            _native.convert(parts[0] if terms else source, out)

    return work


def _star(count: int) -> Array:
    """The weights of the Laplacian in that many axes."""
    weights = np.zeros((3,) * count)
    for axis in range(count):
        weights[(1,) * axis + (slice(None),) + (1,) * (count - 1 - axis)] += (1, -2, 1)
    return on_the_host(weights)


def _slope(
    call: Call, axis: int, smoothing: list[float], output: Any, mode: Modes, cval: complex
) -> Any:
    ndim = call.first.ndim
    axis, names = axis_index(axis, ndim), per_axis("mode", mode, ndim)
    axes = [axis, *(it for it in range(ndim) if it != axis)]
    weights = [[-1.0, 0.0, 1.0], *[smoothing] * (ndim - 1)]
    work = separable(axes, weights, mode if isinstance(mode, str) else [names[it] for it in axes])
    return transformed(call, output, work, cval=constant(mode, cval), widens=True)
