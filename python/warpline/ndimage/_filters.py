"""Filters over a window."""

import warnings
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _native
from .._call import (
    Call,
    SupportsDLPack,
    axis_index,
    expect_axes,
    expect_image,
    lacking,
    lengths,
    on_host,
    refuse,
)
from ._border import border
from ._output import source_and_result

T = TypeVar("T")
Ints = int | Sequence[int]
Modes = str | Sequence[str]

_MOST_AXES = 4


def gaussian_filter(
    input: SupportsDLPack,
    sigma: float | Sequence[float],
    order: Ints = 0,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    truncate: float = 4.0,
    *,
    radius: None = None,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.gaussian_filter`, for one to four axes of uint8, uint16 or floats."""
    refuse(radius=radius)
    if truncate != 4.0:
        lacking(f"truncate={truncate}", "the weights reach 4 sigmas")
    call = Call(input, device)
    expect_axes(call.first, _MOST_AXES)
    _expect_zero("order", order, axes, call.first.ndim)
    sigmas = _per_axis("sigma", sigma, 0.0, axes, call.first.ndim)
    name = _one_mode(mode, axes, call.first.ndim)
    source, result = source_and_result(call, output, call.first.shape, blends=True)
    _native.gaussian(source, result.array, sigmas, border(source, name, cval))
    return result.finish()


def uniform_filter(
    input: SupportsDLPack,
    size: Ints = 3,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.uniform_filter`. A NaN affects only the windows that hold it."""
    return _box("uniform", Call(input, device), size, None, output, mode, cval, origin, axes)


def minimum_filter(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.minimum_filter` over a rectangle. A NaN wins."""
    return _box("minimum", Call(input, device), size, footprint, output, mode, cval, origin, axes)


def maximum_filter(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.maximum_filter` over a rectangle. A NaN wins."""
    return _box("maximum", Call(input, device), size, footprint, output, mode, cval, origin, axes)


def median_filter(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.median_filter` over an odd square of up to 31, for uint8, uint16 or float32.

    Of an H×W×C image, ask for `size=(n, n, 1)` or `axes=(0, 1)`. NaN sorts last.
    """
    call = Call(input, device)
    _expect_zero("origin", origin, axes, call.first.ndim)
    expect_image(call.first)
    # SciPy lays a window that it cannot separate over the axes in rising order, however they came.
    rising = None if axes is None else sorted(_axes(axes, call.first.ndim))
    sizes = _window(size, footprint, rising, call.first.ndim)
    side = sizes[0]
    if side and (sizes != (side, side, 1)[: len(sizes)] or side % 2 == 0 or side > 31):
        lacking(f"size={sizes}", "use an odd square of up to 31 on the first two axes")
    source, result = source_and_result(call, output, call.first.shape, blends=False)
    _native.median(source, result.array, side, border(source, mode, cval))
    return result.finish()


def convolve(
    input: SupportsDLPack,
    weights: Any,
    output: Any = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.convolve` of an image, with weights of up to 63×63 on its first two axes."""
    call = Call(input, device)
    expect_image(call.first)
    ndim = call.first.ndim
    taps = _centred(on_host(weights), origin, _axes(axes, ndim), ndim)
    source, result = source_and_result(call, output, call.first.shape, blends=True)
    if not source.dtype.startswith("float"):
        result.work_in("float32")
    weights, width = taps.ravel().tolist(), taps.shape[1]
    _native.convolve(source, result.array, weights, width, border(source, mode, cval))
    return result.finish()


def _centred(weights: Any, origin: Ints, axes: list[int], ndim: int) -> Any:
    """The weights as a matrix, padded with zeros so that their origin is its middle.

    A weight of zero takes no part in a sum, so the padding lets no NaN in.
    """
    if weights.ndim != len(axes) or weights.size == 0:
        raise ValueError(f"the weights have shape {weights.shape}, but need {len(axes)} axes")
    if not np.isfinite(weights).all():
        lacking("a weight that is not finite", "use finite weights")
    # As in SciPy, the weights lie over the axes in rising order. Origins follow the order that is
    # given, but only if that leaves an axis out.
    shape = _per_axis("weights", weights.shape, 1, sorted(axes), ndim)
    origins = _per_axis("origin", origin, 0, axes if len(axes) < ndim else None, ndim)
    padding = []
    for side, shift in zip(shape, origins):
        before = side // 2 + shift
        after = side - 1 - before
        if min(before, after) < 0:
            raise ValueError(f"origin is {origin}, which lies outside the weights")
        padding.append((max(after - before, 0), max(before - after, 0)))
    weights = weights.reshape(shape)
    if any(map(any, padding)):
        weights = np.pad(weights, padding)
    if weights.shape[2:] > (1,) or max(weights.shape) > 63:
        lacking(f"weights of shape {weights.shape}", "use up to 63×63 on the first two axes")
    return weights.reshape(weights.shape[:2])


def _box(
    kind: str,
    call: Call,
    size: Ints | None,
    footprint: Any,
    output: Any,
    mode: Modes,
    cval: float,
    origin: Ints,
    axes: Ints | None,
) -> Any:
    _expect_zero("origin", origin, axes, call.first.ndim)
    expect_axes(call.first, _MOST_AXES)
    # As in SciPy, a size of 0 leaves an axis alone.
    sizes = [side or 1 for side in _window(size, footprint, axes, call.first.ndim)]
    name = _one_mode(mode, axes, call.first.ndim)
    source, result = source_and_result(call, output, call.first.shape, blends=kind == "uniform")
    _native.filter(source, result.array, kind, sizes, border(source, name, cval))
    return result.finish()


def _window(size: Ints | None, footprint: Any, axes: Ints | None, ndim: int) -> tuple[int, ...]:
    if footprint is not None:
        if size is not None:
            warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=3)
        footprint = on_host(footprint)
        if not footprint.any():
            raise ValueError("the footprint has no element that is set")
        if not footprint.all():
            lacking("a footprint with holes", "use a rectangle")
        size = footprint.shape
    if size is None:
        raise ValueError("give either a size or a footprint")
    return lengths("size", map(int, _per_axis("size", size, 1, axes, ndim)))


def _axes(axes: Any, ndim: int) -> list[int]:
    if axes is None:
        return list(range(ndim))
    chosen = [axis_index(axis, ndim) for axis in (axes if _is_sequence(axes) else [axes])]
    if len(set(chosen)) != len(chosen):
        raise ValueError(f"axes is {axes}, which repeats an axis")
    return chosen


def _per_axis(name: str, values: Any, neutral: T, axes: Ints | None, ndim: int) -> list[T]:
    """One value for each axis: those given for `axes`, and `neutral` for the others."""
    if axes is None and not _is_sequence(values):
        return [values] * ndim
    chosen = _axes(axes, ndim)
    given = list(values) if _is_sequence(values) else [values] * len(chosen)
    if len(given) != len(chosen):
        raise ValueError(f"{name} is {values}, but needs one value or {len(chosen)}")
    by_axis = dict(zip(chosen, given))
    return [by_axis.get(axis, neutral) for axis in range(ndim)]


def _one_mode(mode: Modes, axes: Ints | None, ndim: int) -> str:
    if isinstance(mode, str):
        return mode
    names: set[str] = set(filter(None, _per_axis("mode", mode, None, axes, ndim)))
    if len(names) > 1:
        lacking(f"mode={mode!r}", "use one mode for every axis")
    return next(iter(names), "reflect")


def _expect_zero(name: str, values: Ints, axes: Ints | None, ndim: int) -> None:
    if any(_per_axis(name, values, 0, axes, ndim)):
        lacking(f"{name}={values}", "use 0")


def _is_sequence(value: object) -> bool:
    # np.iterable finds out about a number by catching an exception, which is slow.
    return not isinstance(value, (int, float)) and np.iterable(value)
