"""The twist deformer."""

from collections.abc import Sequence
from typing import Any, Literal, overload

import numpy as np

from . import _native
from ._call import ArrayT, Call, SupportsDLPack
from ._native import Array

_Angle = float | Sequence[float] | SupportsDLPack


@overload
def twist(
    points: ArrayT,
    angle: _Angle,
    *,
    envelope: float = ...,
    axis: Literal["x", "y", "z"] = ...,
    weights: SupportsDLPack | None = ...,
    out: ArrayT | None = ...,
    bounds: Literal[False] = ...,
    device: str | None = ...,
) -> ArrayT: ...
@overload
def twist(
    points: ArrayT,
    angle: _Angle,
    *,
    envelope: float = ...,
    axis: Literal["x", "y", "z"] = ...,
    weights: SupportsDLPack | None = ...,
    out: ArrayT | None = ...,
    bounds: Literal[True],
    device: str | None = ...,
) -> tuple[ArrayT, ArrayT]: ...
def twist(
    points: SupportsDLPack,
    angle: Any,
    *,
    envelope: float = 1.0,
    axis: Literal["x", "y", "z"] = "y",
    weights: SupportsDLPack | None = None,
    out: SupportsDLPack | None = None,
    bounds: bool = False,
    device: str | None = None,
) -> Any:
    """Turns N×3 or N×4 points of float32 or float64 about an axis, by their height along it.

    With `t = angle * envelope * weight * y`, a point becomes
    `(x cos t - z sin t, y, x sin t + z cos t)`. So `angle` is in radians for each unit of height.
    `weights` has one value for each point, and `out` may be `points`.

    P angles give P poses of the points. With `bounds`, it also returns the least and the greatest
    corner of the box around each pose, as 2×3 or P×2×3 values.
    """
    call = Call(points, device)
    source = call.first
    floats = source.dtype if source.dtype.startswith("float") else None
    per_point = None if weights is None else call.read(weights, floats)
    if isinstance(angle, Sequence):
        angle = np.asarray(angle, np.float64)
    if getattr(angle, "ndim", 0) > 0:
        angle = call.read(angle, floats)
        if angle.ndim > 1:
            raise ValueError(f"angle has shape {angle.shape}, but needs one value for each pose")
    poses = angle.shape if isinstance(angle, Array) else ()
    if out is None:
        result = call.new(poses + source.shape, source.dtype)
    else:
        inputs = [None if out is points and not bounds else source, per_point, angle]
        arrays = [it for it in inputs if isinstance(it, Array)]
        result = call.given(out, poses + source.shape, *arrays)
        if result.array.dtype != source.dtype:
            raise TypeError(f"out has dtype {result.array.dtype}, but needs {source.dtype}")
    box = call.new((*poses, 2, 3), source.dtype) if bounds else None
    outputs = result.array, box.array if box else None
    _native.twist(source, outputs, per_point, angle, envelope, axis)
    return (result.finish(), box.finish()) if box else result.finish()
