"""Gradients and box counts, of an image or of each in a stack."""

from collections.abc import Sequence
from typing import Any, NamedTuple, overload

from . import _native
from ._call import Call, SupportsDLPack, axis_index
from ._native import Array


class Gradients(NamedTuple):
    """Dx and Dy, and the least and greatest value of each."""

    dx: Any
    dy: Any
    dx_range: tuple[Any, Any]
    dy_range: tuple[Any, Any]


class VolumeGradients(NamedTuple):
    """As `Gradients`, with Dz."""

    dx: Any
    dy: Any
    dz: Any
    dx_range: tuple[Any, Any]
    dy_range: tuple[Any, Any]
    dz_range: tuple[Any, Any]


_DIFFERENCES = {"bool": "int16", "uint8": "int16", "uint16": "int32", "int16": "int32"}


def _named(array: Array, axes: Sequence[int] | None, counts: Sequence[int]) -> list[int]:
    if axes is None and array.ndim not in (2, 3):
        raise ValueError(f"shape {array.shape} is neither H×W nor H×W×C: name its `axes`")
    named = [axis_index(axis, array.ndim) for axis in ((0, 1) if axes is None else axes)]
    if len(set(named)) != len(named) or len(named) not in counts:
        raise ValueError(f"axes is {axes}, but needs {' or '.join(map(str, counts))} that differ")
    return named


def _carried(array: Array, axes: list[int]) -> tuple[int, ...]:
    return tuple(length for axis, length in enumerate(array.shape) if axis not in axes)


@overload
def gradients(
    image: SupportsDLPack, *, axes: tuple[int, int] | None = None, device: str | None = None
) -> Gradients: ...
@overload
def gradients(
    image: SupportsDLPack, *, axes: tuple[int, int, int], device: str | None = None
) -> VolumeGradients: ...
def gradients(
    image: SupportsDLPack, *, axes: Sequence[int] | None = None, device: str | None = None
) -> Gradients | VolumeGradients:
    """The full convolutions of an H×W image with [-1, 0, 1], and their ranges, in one pass.

    `dx` is H×(W+2), with `dx[y, x] = image[y, x-2] - image[y, x]`, and `dy` is (H+2)×W. uint8 gives
    int16, uint16 and int16 give int32, and a float gives its own type.

    `axes` are those of y and x, or of z, y and x. If the array has no others, each range is two
    numbers, which it waits for. Else it is two arrays, with a value for each frame and channel.
    """
    call = Call(image, device)
    shape, named = call.first.shape, _named(call.first, axes, (2, 3))
    dtype = _DIFFERENCES.get(call.first.dtype, call.first.dtype)
    carried = _carried(call.first, named)
    results = [
        call.new((*shape[:axis], shape[axis] + 2, *shape[axis + 1 :]), dtype)
        for axis in reversed(named)
    ]
    ends = call.new((2 * len(named), *carried), dtype) if carried else None
    outputs = [result.array for result in results]
    ranges = _native.gradients(call.first, named, ends.array if ends else None, *outputs)
    if ends:
        values = ends.finish()
        ranges = [(values[2 * at], values[2 * at + 1]) for at in range(len(named))]
    elif dtype.startswith("int"):
        ranges = [(int(least), int(greatest)) for least, greatest in ranges]
    fields: list[Any] = [*(result.finish() for result in results), *ranges]
    return Gradients(*fields) if len(named) == 2 else VolumeGradients(*fields)


def box_counts(
    mask: SupportsDLPack, *, axes: tuple[int, int] | None = None, device: str | None = None
) -> Any:
    """How many boxes of side 1, 2, 4 and so on hold a pixel that is not zero.

    The sides go up to half of the mask's shorter one, along the result's last axis. `axes` are
    those of the rows and the columns, and the result has all the others.
    """
    call = Call(mask, device, only_truth=True)
    named = _named(call.first, axes, (2,))
    sides = max(min(call.first.shape[axis] for axis in named).bit_length() - 1, 0)
    result = call.new((*_carried(call.first, named), sides), "int64")
    _native.box_counts(call.first, named, result.array)
    return result.finish()
