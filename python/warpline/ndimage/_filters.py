"""Filters over a window."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _native
from .._call import (
    Call,
    SupportsDLPack,
    axis_index,
    expect_image,
    expect_numbers,
    lacking,
    lengths,
    on_host,
    refuse,
)
from ._output import source_and_result

T = TypeVar("T")
Ints = int | Sequence[int]
Modes = str | Sequence[str]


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
    _expect_zero("order", order)
    refuse(radius=radius)
    if truncate != 4.0:
        lacking(f"truncate={truncate}", "the weights reach 4 sigmas")
    call = Call(input, device)
    sigmas = _per_axis("sigma", sigma, 0.0, axes, call.first.ndim)
    source, result = source_and_result(call, output, call.first.shape)
    expect_numbers(source)
    _native.gaussian(source, result.array, sigmas, _border(mode, cval))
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
    _expect_zero("origin", origin)
    call = Call(input, device)
    expect_image(call.first)
    sizes = _window(size, footprint, axes, call.first.ndim)
    side = sizes[0]
    if side and (sizes != (side, side, 1)[: len(sizes)] or side % 2 == 0 or side > 31):
        lacking(f"size={sizes}", "use an odd square of up to 31 on the first two axes")
    source, result = source_and_result(call, output, call.first.shape)
    _native.median(source, result.array, side, _border(mode, cval, source.dtype))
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
    """`scipy.ndimage.convolve` of an image, with weights of up to 63×63 on its first two axes.

    Unlike in SciPy, a weight of zero does not keep out a NaN or an infinity.
    """
    call = Call(input, device)
    expect_image(call.first)
    taps = _centred(on_host(weights), origin, _axes(axes, call.first.ndim))
    source, result = source_and_result(call, output, call.first.shape)
    expect_numbers(source)
    is_float = source.dtype.startswith("float")
    sums = result.array if is_float else call.scratch(source.shape, "float32")
    _native.convolve(source, sums, taps.ravel().tolist(), taps.shape[1], _border(mode, cval))
    if not is_float:
        _native.convert(sums, result.array)
    return result.finish()


def _centred(weights: Any, origin: Ints, axes: list[int]) -> Any:
    """The weights as a matrix, padded with zeros so that their origin is its middle."""
    if weights.ndim != len(axes) or weights.size == 0:
        raise ValueError(f"the weights have shape {weights.shape}, but need {len(axes)} axes")
    padding = []
    for side, shift in zip(weights.shape, _per_axis("origin", origin, 0, None, len(axes))):
        before = side // 2 + shift
        after = side - 1 - before
        if min(before, after) < 0:
            raise ValueError(f"origin is {origin}, which lies outside the weights")
        padding.append((max(after - before, 0), max(before - after, 0)))
    if any(map(any, padding)):
        weights = np.pad(weights, padding)
    rows, columns, channels = _per_axis("weights", weights.shape, 1, axes, 3)
    if channels != 1 or max(rows, columns) > 63:
        lacking(f"weights of shape {weights.shape}", "use up to 63×63 on the first two axes")
    return weights.transpose(np.argsort(axes)).reshape(rows, columns)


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
    _expect_zero("origin", origin)
    sizes = _window(size, footprint, axes, call.first.ndim)
    source, result = source_and_result(call, output, call.first.shape)
    if kind == "uniform":
        expect_numbers(source)
    _native.filter(source, result.array, kind, sizes, _border(mode, cval, source.dtype))
    return result.finish()


def _window(size: Ints | None, footprint: Any, axes: Ints | None, ndim: int) -> tuple[int, ...]:
    if (size is None) == (footprint is None):
        raise ValueError("give either a size or a footprint")
    if size is None:
        footprint = on_host(footprint)
        if not footprint.all():
            lacking("a footprint with holes", "use a rectangle")
        size = footprint.shape
    return lengths("size", _per_axis("size", size, 1, axes, ndim))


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


def _border(mode: Modes, cval: float, dtype: str | None = None) -> tuple[str, float]:
    modes = {mode} if isinstance(mode, str) else set(mode)
    if len(modes) != 1:
        lacking(f"mode={mode!r}", "use one mode for every axis")
    if dtype == "bool" and cval not in (0, 1):
        raise ValueError(f"cval is {cval}, which no bool can hold")
    return modes.pop(), cval


def _expect_zero(name: str, values: Ints) -> None:
    is_zero = values == 0 if isinstance(values, int) else not np.any(values)
    if not is_zero:
        lacking(f"{name}={values}", "use 0")


def _is_sequence(value: object) -> bool:
    # np.iterable finds out about a number by catching an exception, which is slow.
    return not isinstance(value, (int, float)) and np.iterable(value)
