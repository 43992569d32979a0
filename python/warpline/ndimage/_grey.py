"""Grey morphology: erosion, dilation, and what is made of the two."""

from typing import Any

from .. import _native
from .._call import Call, SupportsDLPack
from .._native import Array
from ._arguments import Ints, Modes, constant
from ._output import Work, transformed
from ._ranks import Window


def grey_erosion(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.grey_erosion`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _erosion(window), output, cval)


def grey_dilation(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.grey_dilation`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _dilation(window), output, cval)


def grey_opening(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.grey_opening`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _opening(window), output, cval)


def grey_closing(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.grey_closing`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _closing(window), output, cval)


def morphological_gradient(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.morphological_gradient`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _difference(window, _dilation(window), _erosion(window)), output, cval)


def morphological_laplace(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.morphological_laplace`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _laplace(window), output, cval)


def white_tophat(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.white_tophat`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _difference(window, None, _opening(window)), output, cval)


def black_tophat(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    structure: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.black_tophat`."""
    window = Window(Call(input, device), size, footprint, structure, mode, origin, axes)
    return _finished(window, _difference(window, _closing(window), None), output, cval)


def _erosion(window: Window) -> Work:
    return window.extreme("minimum")


def _dilation(window: Window) -> Work:
    return window.extreme("maximum", turned=True)


def _opening(window: Window) -> Work:
    return _in_turn(window, _erosion(window), _dilation(window))


def _closing(window: Window) -> Work:
    return _in_turn(window, _dilation(window), _erosion(window))


def _laplace(window: Window) -> Work:
    rise, fall = (
        _difference(window, _dilation(window), None),
        _difference(window, None, _erosion(window)),
    )
    return _difference(window, rise, fall)


def _result(window: Window, work: Work | None, source: Array, cval: float) -> Array:
    if work is None:
        return source
    result = window.call.scratch(source.shape, source.dtype)
    work(source, result, cval)
    return result


def _in_turn(window: Window, first: Work, second: Work) -> Work:
    return lambda source, out, cval: second(_result(window, first, source, cval), out, cval)


def _difference(window: Window, first: Work | None, second: Work | None) -> Work:
    """None stands for the input itself. Integers wrap, as in NumPy."""

    def work(source: Array, out: Array, cval: float) -> None:
        a, b = (_result(window, it, source, cval) for it in (first, second))
        _native.combine("subtract", a, b, out)

    return work


def _finished(window: Window, work: Work, output: Any, cval: complex) -> Any:
    call, dtype = window.call, window.call.first.dtype

    def in_floats(source: Array, out: Array, cval: float) -> None:
        _native.convert(_result(window, work, call.converted(source, "float64"), cval), out)

    # Heights can take the steps in between beyond an integer's range.
    steps = work if window.heights is None or dtype.startswith("float") else in_floats
    # An output of another type may hold a difference or a height that the input's would not. No
    # float holds every 64-bit integer.
    blends = output is not None and dtype not in ("bool", "int64", "uint64")
    return transformed(call, output, steps, cval=constant(window.mode, cval), blends=blends)
