"""The operations that NumPy and SciPy have no name for."""

from typing import Any, Literal, NamedTuple

from . import _native
from ._call import SAMPLES, ArrayT, Call, SupportsDLPack, axis_index, lengths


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


class Gradients(NamedTuple):
    """Dx and Dy, and the least and greatest value of each."""

    dx: Any
    dy: Any
    dx_range: tuple[float, float]
    dy_range: tuple[float, float]


_DIFFERENCES = {"bool": "int16", "uint8": "int16", "uint16": "int32"}


def gradients(image: SupportsDLPack, *, device: str | None = None) -> Gradients:
    """The full convolutions of an H×W image with [-1, 0, 1], and their ranges, in one pass.

    `dx` is H×(W+2), with `dx[y, x] = image[y, x-2] - image[y, x]`, and `dy` is (H+2)×W. uint8 gives
    int16, uint16 gives int32, and float32 gives float32. It waits for the ranges.
    """
    call = Call(image, device)
    if call.first.ndim != 2:
        raise ValueError(f"the image has shape {call.first.shape}, but must have two axes")
    (height, width), dtype = call.first.shape, _DIFFERENCES.get(call.first.dtype, "float32")
    dx, dy = call.new((height, width + 2), dtype), call.new((height + 2, width), dtype)
    across, down = _native.gradients(call.first, dx.array, dy.array)
    if dtype != "float32":
        across, down = (int(across[0]), int(across[1])), (int(down[0]), int(down[1]))
    return Gradients(dx.finish(), dy.finish(), across, down)


def twist(
    points: ArrayT,
    angle: float,
    *,
    envelope: float = 1.0,
    axis: Literal["x", "y", "z"] = "y",
    weights: SupportsDLPack | None = None,
    out: ArrayT | None = None,
    device: str | None = None,
) -> ArrayT:
    """Turns N×3 or N×4 points of float32 or float64 about an axis, by their height along it.

    With `t = angle * envelope * weight * y`, a point becomes
    `(x cos t - z sin t, y, x sin t + z cos t)`. So `angle` is in radians for each unit of height.
    `weights` has one value for each point, and `out` may be `points`.
    """
    call = Call(points, device)
    source = call.first
    floats = source.dtype if source.dtype.startswith("float") else None
    per_point = None if weights is None else call.read(weights, floats)
    if out is None:
        result = call.new(source.shape, source.dtype)
    else:
        inputs = [] if out is points else [source]
        result = call.given(out, source.shape, *inputs, *([per_point] if per_point else []))
        if result.array.dtype != source.dtype:
            raise TypeError(f"out has dtype {result.array.dtype}, but needs {source.dtype}")
    _native.twist(source, result.array, per_point, angle, envelope, axis)
    twisted: ArrayT = result.finish()
    return twisted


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
