"""SciPy's `axes` and `mode`, and its arguments that have a value for each axis.

The messages contain SciPy's own words, which callers and its tests look for.
"""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._call import ArgumentError

Ints = int | Sequence[int]
Modes = str | Sequence[str]

_MODES = ("reflect", "constant", "nearest", "mirror", "wrap")
_MODES_OF_GRIDS = ("grid-mirror", "grid-constant", "grid-wrap")


def is_sequence(value: object) -> bool:
    # np.iterable finds out about a number by catching an exception, which is slow.
    return value is not None and not isinstance(value, (int, float, str)) and np.iterable(value)


def checked_axes(axes: Any, ndim: int) -> list[int]:
    """The axes in the order given, counted from the first. None stands for all."""
    if axes is None:
        return list(range(ndim))
    chosen = [operator.index(axis) for axis in (axes if is_sequence(axes) else [axes])]
    for axis in chosen:
        if not -ndim <= axis < ndim:
            raise np.exceptions.AxisError(f"axis {axis} is out of range for {ndim} axes")
    chosen = [axis % ndim for axis in chosen]
    if len(set(chosen)) != len(chosen):
        raise ValueError(f"axes must be unique, but {axes} repeats an axis")
    return chosen


def per_axis(name: str, values: Any, count: int) -> list[Any]:
    """One value for each of that many axes, from as many or from a single one."""
    if isinstance(values, (int, float, str)) or not is_sequence(values):
        return [values] * count
    given: list[Any] = values.tolist() if hasattr(values, "tolist") else list(values)
    if len(given) != count:
        raise ArgumentError(
            f"{name} is {values}, but needs one value or {count}: "
            "a sequence argument must have length equal to input rank"
        )
    return given


def checked_mode(mode: object) -> str:
    if not isinstance(mode, str):
        raise ArgumentError(f"mode is {mode!r}, but this function takes one name for all axes")
    if mode not in _MODES and mode not in _MODES_OF_GRIDS:
        raise ArgumentError(f"mode is {mode!r}, but must be one of {_MODES + _MODES_OF_GRIDS}")
    return mode


def checked_modes(mode: Modes, count: int) -> list[str]:
    """One name for all of that many axes, or one for each."""
    if isinstance(mode, str):
        return [checked_mode(mode)]
    return [checked_mode(name) for name in per_axis("mode", mode, count)] or ["reflect"]


def constant(mode: Modes, cval: complex) -> complex:
    """The constant, or zero where no mode uses it."""
    return cval if "constant" in (mode if isinstance(mode, str) else " ".join(mode)) else 0.0


def checked_origins(origin: Any, sizes: Sequence[int]) -> list[int]:
    if type(origin) is int and origin == 0:
        return [0] * len(sizes)
    origins = [operator.index(it) for it in per_axis("origin", origin, len(sizes))]
    for shift, size in zip(origins, sizes):
        if not 0 <= size // 2 + shift < size:
            raise ValueError(f"invalid origin: {shift} lies outside a window of {size}")
    return origins


def mirrored(origin: Any, sizes: Sequence[int]) -> list[int]:
    """The origins of a window that has been turned by half a turn."""
    return [size % 2 - 1 - it for it, size in zip(per_axis("origin", origin, len(sizes)), sizes)]


def laid_over(
    name: str, shape: Sequence[int], origin: Any, axes: list[int], ndim: int
) -> tuple[list[int], list[int]]:
    """The axes and the origins of a window that is not separable.

    As in SciPy, it lies over the axes in rising order. Origins follow the order that is given, but
    only if that leaves an axis out.
    """
    if len(shape) != len(axes) or 0 in shape:
        raise ArgumentError(
            f"{name}.ndim ({len(shape)}) must match len(axes) ({len(axes)}), "
            f"with no side of size 0, but the shape is {tuple(shape)}"
        )
    origins = per_axis("origin", origin, len(axes))
    if len(axes) < ndim:
        origins = [shift for _, shift in sorted(zip(axes, origins))]
    return sorted(axes), origins
