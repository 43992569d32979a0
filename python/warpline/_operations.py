"""The operations that NumPy and SciPy have no name for."""

from typing import Literal, NamedTuple

from . import _native
from ._call import SAMPLES, ArrayT, Call, axis_index, lengths


class DeviceInfo(NamedTuple):
    """A processor. Its `id` is what a `device` argument takes, and its `memory` is in bytes."""

    id: str
    name: str
    memory: int
    compute_units: int


def devices() -> list[DeviceInfo]:
    """Every NVIDIA card in order, and then the CPU."""
    return [DeviceInfo(*fields) for fields in _native.devices()]


def trim() -> None:
    """Waits for warpline's work, and frees the scratch memory that it keeps on every device."""
    _native.trim()


def resize(
    image: ArrayT,
    size: tuple[int, int],
    resampling: Literal["nearest", "box", "bilinear", "bicubic", "lanczos"] = "bilinear",
    *,
    axes: tuple[int, int] | None = None,
    device: str | None = None,
) -> ArrayT:
    """Gives an H×W or H×W×C image the size (height, width), with Pillow's filters.

    `axes` names the rows and the columns of any other array, such as a stack. The filter widens as
    the image shrinks, so fine detail does not alias. Integers are rounded and clamped once.
    """
    call, new_size = Call(image, device), lengths("size", size)
    source = call.first
    if axes is None and source.ndim not in (2, 3):
        raise ValueError(f"shape {source.shape} is neither H×W nor H×W×C, so axes must name two")
    plane = [axis_index(axis, source.ndim) for axis in ((0, 1) if axes is None else axes)]
    if len(new_size) != 2 or len(plane) != 2:
        raise ValueError(f"size is {new_size} and axes {plane}, but each must be (height, width)")
    shape = list(source.shape)
    shape[plane[0]], shape[plane[1]] = new_size
    result = call.new(tuple(shape), source.dtype)
    if resampling != "nearest" and source.dtype not in SAMPLES:
        result.work_in("float64")
        source = call.converted(source, "float64")
    _native.resize(source, result.array, new_size, plane, resampling)
    resized: ArrayT = result.finish()
    return resized
