"""Arrays sampled at other places."""

import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._call import ArgumentError, Call, SupportsDLPack, axis_index, lacking, lengths, on_host
from .._native import Array
from ._arguments import checked_axes, checked_mode, is_sequence, per_axis
from ._output import is_array, transformed

_REPEATING = {
    "nearest": "reflect",
    "reflect": "reflect",
    "grid-mirror": "reflect",
    "grid-wrap": "wrap",
}


def rotate(
    input: SupportsDLPack,
    angle: Any,
    axes: tuple[int, int] = (1, 0),
    reshape: bool = True,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.rotate`.

    With `reshape=False`, `angle` may have a value for each frame. The frames are the axes before
    the first of `axes`.
    """
    call = Call(input, device)
    shape, plane = list(call.first.shape), sorted(checked_axes(axes, call.first.ndim))
    if len(plane) != 2:
        raise ValueError(f"axes is {axes}, but must name the two axes of a plane")
    sampler = _Sampler(call, output, order, mode, cval, prefilter, plane)
    if is_sequence(angle):
        if reshape:
            raise ValueError("an angle for each frame needs reshape=False")
        return sampler.run(shape, _native.warp_each, _for_each_frame(call, "angle", angle, 1), ())
    (rows, columns), turn = plane, (float(angle), bool(reshape))
    shape[rows], shape[columns] = _native.rotated_size((shape[rows], shape[columns]), *turn)
    return sampler.run(shape, _native.rotate, *turn)


def affine_transform(
    input: SupportsDLPack,
    matrix: Any,
    offset: float | Sequence[float] = 0.0,
    output_shape: tuple[int, ...] | None = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    axes: Sequence[int] | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.affine_transform`, which may change up to three axes.

    With `axes` the matrix is for those alone, and the others are carried along. It may then be
    frames × n × (n + 1), for the frames before the first of the n axes.
    """
    call = Call(input, device)
    ndim = call.first.ndim
    named = None if axes is None else checked_axes(axes, ndim)
    sampler = _Sampler(call, output, order, mode, cval, prefilter, named)
    if output_shape is None:
        output_shape = output.shape if is_array(output) else call.first.shape
    shape = lengths("output_shape", output_shape)
    if not shape or (named is not None and len(shape) != ndim):
        raise ArgumentError(f"output_shape is {shape}, but the input has {ndim} axes")
    own = shape if named is None else tuple(shape[axis] for axis in named)
    if named is not None and np.ndim(matrix) == 3:
        if np.any(on_host(offset)):
            raise ValueError(f"offset is {offset}, but each frame's matrix holds its own")
        if np.shape(matrix)[1] > len(named):
            matrix = _without_last_row(on_host(matrix))
        each = _for_each_frame(call, "matrix", matrix, 3)
        return sampler.run(shape, _native.warp_each, each, own)
    count = ndim if named is None else len(named)
    values = _affine_matrix(matrix, offset, count, len(own))
    return sampler.run(shape, _native.affine, values, (1,) * (count - len(own)) + own)


def shift(
    input: SupportsDLPack,
    shift: float | Sequence[float],
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.shift`, along up to three axes."""
    call = Call(input, device)
    shape, sampler = call.first.shape, _Sampler(call, output, order, mode, cval, prefilter)
    return sampler.run(shape, _native.shift, per_axis("shift", shift, len(shape)))


def zoom(
    input: SupportsDLPack,
    zoom: float | Sequence[float],
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.zoom`, which may change up to three axes."""
    call = Call(input, device)
    sampler = _Sampler(call, output, order, mode, cval, prefilter)
    factors = [float(factor) for factor in per_axis("zoom", zoom, call.first.ndim)]
    if not all(0 <= factor < np.inf for factor in factors):
        raise ValueError(f"zoom is {zoom}, but must be finite and not negative")
    sides = [round(side * factor) for side, factor in zip(call.first.shape, factors)]
    shape = lengths("the zoomed shape", sides)
    if prefilter and shape == call.first.shape:
        sampler.order = 0
    elif grid_mode and mode in ("constant", "wrap"):
        advice = f"It is recommended to use mode = grid-{mode} instead of {mode} with grid_mode"
        warnings.warn(advice, stacklevel=2)
    return sampler.run(shape, _native.zoom, shape, bool(grid_mode))


def map_coordinates(
    input: SupportsDLPack,
    coordinates: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    axes: Sequence[int] | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.map_coordinates`, along up to three axes.

    With `axes` the coordinates are for those alone, and the others are carried along. Each map then
    has one axis for each of them, before which it may have those of the frames.
    """
    call = Call(input, device)
    named = None if axes is None else checked_axes(axes, call.first.ndim)
    sampler = _Sampler(call, output, order, mode, cval, prefilter, named)
    places, count = call.read(coordinates), call.first.ndim if named is None else len(named)
    if places.dtype.startswith("complex"):
        raise TypeError(f"coordinates has dtype {places.dtype}, but must be real")
    if places.shape[:1] != (count,) or places.ndim <= (1 if named is None else count):
        raise ArgumentError(f"coordinates has shape {places.shape}, but needs {count} maps")
    if count > 3:
        lacking(f"sampling along {count} axes", "name up to three with axes")
    shape = list(places.shape[1:] if named is None else call.first.shape)
    for axis, length in zip(named or (), places.shape[-count:]):
        shape[axis] = length
    if places.dtype != "float32":
        places = call.converted(places, "float64")
    return sampler.run(shape, _native.remap, places)


def spline_filter(
    input: SupportsDLPack,
    order: int = 3,
    output: Any = np.float64,
    mode: str = "mirror",
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.spline_filter`."""
    call = Call(input, device)
    return _coefficients(call, [_checked_order(order, 2)] * call.first.ndim, output, mode)


def spline_filter1d(
    input: SupportsDLPack,
    order: int = 3,
    axis: int = -1,
    output: Any = np.float64,
    mode: str = "mirror",
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.spline_filter1d`."""
    call = Call(input, device)
    orders = [0] * call.first.ndim
    orders[axis_index(axis, len(orders))] = _checked_order(order, 0)
    return _coefficients(call, orders, output, mode)


def _coefficients(call: Call, orders: list[int], output: Any, mode: str) -> Any:
    # On their own, SciPy's coefficients are always those of a line that repeats.
    border = _REPEATING.get(checked_mode(mode), "mirror")

    def work(source: Array, out: Array, _: float) -> None:
        _native.spline(source, out, orders, border)

    return transformed(call, output, work)


class _Sampler:
    """The arguments that all those functions have."""

    __slots__ = ("_axes", "_call", "_cval", "_mode", "_output", "_prefilter", "order")

    def __init__(
        self,
        call: Call,
        output: Any,
        order: int,
        mode: str,
        cval: complex,
        prefilter: bool,
        axes: list[int] | None = None,
    ) -> None:
        if call.first.ndim == 0:
            raise ArgumentError("the input has no axes, but its rank must be > 0")
        self._call, self._output, self._axes, self._prefilter = call, output, axes, bool(prefilter)
        self.order, self._mode = _checked_order(order, 0), checked_mode(mode)
        self._cval = cval if mode.endswith("constant") else 0.0

    def run(self, shape: Sequence[int], native: Callable[..., None], *places: Any) -> Any:
        """The result of that shape, where `native` takes `places` after the options."""

        def work(source: Array, out: Array, cval: float) -> None:
            if 0 not in shape:
                native(
                    source,
                    out,
                    (self._axes, self.order, self._prefilter, self._mode, cval),
                    *places,
                )

        arrays = places[:1] if isinstance(places[0], Array) else ()
        blends, shape = self.order > 0, tuple(shape)
        return transformed(
            self._call, self._output, work, *arrays, shape=shape, cval=self._cval, blends=blends
        )


def _checked_order(order: int, least: int) -> int:
    if not least <= operator.index(order) <= 5:
        raise ArgumentError(f"order is {order}, but a spline's is from {least} to 5")
    return order


def _for_each_frame(call: Call, name: str, values: Any, ndim: int) -> Array:
    """Values that are on a card stay there, and so are not checked."""
    if isinstance(values, (np.ndarray, Sequence)) and not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite for every frame")
    each = call.read(values, "float64")
    if each.ndim != ndim:
        raise ValueError(f"{name} has shape {each.shape}, but needs one axis of frames")
    return each


def _without_last_row(matrices: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of one homogeneous matrix, or of each of a stack."""
    rows = matrices[..., -1, :]
    if rows[..., :-1].any() or (rows[..., -1] != 1).any():
        raise ValueError(f"the matrix's last row is {rows}, so it is not affine")
    return matrices[..., :-1, :]


def _affine_matrix(matrix: Any, offset: Any, rows: int, columns: int) -> list[float]:
    """Any of SciPy's forms, as a row-major n × (n + 1). A column of offsets overrides `offset`.

    The input has `rows` axes and the output `columns`. That with fewer gains some of one element.
    """
    given = on_host(matrix)
    if given.shape == (rows + 1, rows + 1):
        given = _without_last_row(given)
    if given.shape == (rows, rows + 1):
        given, offset = given[:, :rows], given[:, rows]
    elif given.shape == (rows,):
        given = np.diag(given)
    if given.shape != (rows, columns):
        raise ArgumentError(f"the affine matrix has shape {given.shape}, not {(rows, columns)}")
    count = max(rows, columns)
    values, gained = [0.0] * ((count - rows) * (count + 1)), [0.0] * (count - columns)
    for row, constant in zip(given.tolist(), per_axis("offset", offset, rows)):
        values += [*gained, *row, constant]
    return values
