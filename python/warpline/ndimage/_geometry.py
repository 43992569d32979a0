"""Images sampled at other places."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _native
from .._call import (
    Call,
    SupportsDLPack,
    axis_index,
    expect_image,
    lacking,
    lengths,
    on_host,
)
from ._border import border
from ._output import source_and_result


def rotate(
    input: SupportsDLPack,
    angle: float,
    axes: tuple[int, int] = (1, 0),
    reshape: bool = True,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.rotate` of an H×W or H×W×C image of uint8, uint16 or float32.

    It needs `order` 0 or 1, which have nothing to prefilter, and `mode="grid-constant"`.
    """
    _expect_sampling(order, mode)
    if mode != "grid-constant":
        lacking(f"mode={mode!r}", "use 'grid-constant'")
    call = Call(input, device)
    expect_image(call.first)
    if sorted(axis_index(axis, call.first.ndim) for axis in axes) != [0, 1]:
        lacking(f"axes={axes}", "use the first two")
    shape, grows = call.first.shape, bool(reshape)
    shape = _native.rotated_size(shape[:2], angle, grows) + shape[2:]
    source, result = source_and_result(call, output, shape, blends=order != 0)
    _, fill = border(source, mode, cval)
    _native.rotate(source, result.array, angle, grows, order, fill)
    return result.finish()


def affine_transform(
    input: SupportsDLPack,
    matrix: Any,
    offset: float | Sequence[float] = 0.0,
    output_shape: tuple[int, ...] | None = None,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.affine_transform` of an H×W image of uint8, uint16 or float32.

    It needs `order` 0 or 1, and a `mode` other than 'constant' and 'wrap': use their 'grid-' forms.
    """
    _expect_sampling(order, mode)
    call = Call(input, device)
    _expect_plane(call)
    if output_shape is None:
        is_array = hasattr(output, "__dlpack_device__") and not isinstance(output, type)
        output_shape = output.shape if is_array else call.first.shape
    shape = lengths("output_shape", output_shape)
    if len(shape) != 2:
        raise ValueError(f"output_shape is {shape}, but must have two lengths")
    source, result = source_and_result(call, output, shape, blends=order != 0)
    rows = _two_rows(matrix, offset)
    _native.affine(source, result.array, rows, shape, order, border(source, mode, cval))
    return result.finish()


def map_coordinates(
    input: SupportsDLPack,
    coordinates: Any,
    output: Any = None,
    order: int = 3,
    mode: str = "constant",
    cval: float = 0.0,
    prefilter: bool = True,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.map_coordinates` of an H×W image, at coordinates of shape 2×N or 2×M×N.

    It takes the types, orders and modes of `affine_transform`.
    """
    _expect_sampling(order, mode)
    call = Call(input, device)
    _expect_plane(call)
    places = call.read(coordinates)
    if places.shape[:1] != (2,):
        raise ValueError(f"coordinates has shape {places.shape}, but its first axis must be 2")
    if places.ndim not in (2, 3):
        lacking(f"coordinates of shape {places.shape}", "use 2×N or 2×M×N")
    if places.dtype != "float32":
        places = call.converted(places, "float64")
    source, result = source_and_result(call, output, places.shape[1:], places, blends=order != 0)
    _native.remap(source, result.array, places, order, border(source, mode, cval))
    return result.finish()


def _two_rows(matrix: Any, offset: Any) -> list[list[float]]:
    """Any of SciPy's forms of a matrix, as 2×3. One with three columns overrides `offset`."""
    values = on_host(matrix)
    if values.shape == (2,):
        values = np.diag(values)
    if values.shape == (2, 2):
        values = np.column_stack([values, np.broadcast_to(on_host(offset), 2)])
    if values.shape not in ((2, 3), (3, 3)) or values[2:].tolist() not in ([], [[0, 0, 1]]):
        raise ValueError(f"matrix is {values.tolist()}, which is not an affine map of two axes")
    rows: list[list[float]] = values[:2].tolist()
    return rows


def _expect_sampling(order: int, mode: str) -> None:
    if order not in range(6):
        raise ValueError(f"order is {order!r}, but a spline's is from 0 to 5")
    if order > 1:
        lacking(f"order={order}", "use 0 or 1")
    if mode in ("constant", "wrap"):
        lacking(f"mode={mode!r}", f"use 'grid-{mode}', which also interpolates beyond the edge")


def _expect_plane(call: Call) -> None:
    if call.first.ndim != 2:
        lacking(f"an input of shape {call.first.shape}", "pass one H×W channel at a time")
