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
    if not is_sequence(values):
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
