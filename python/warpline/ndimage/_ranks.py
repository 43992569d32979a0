"""Filters that choose one sample of each window."""

import math
import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._call import ArgumentError, Call, SupportsDLPack, fetched, lacking, lengths, on_host
from ._arguments import (
    Ints,
    Modes,
    checked_axes,
    checked_mode,
    checked_origins,
    constant,
    laid_over,
    mirrored,
    per_axis,
)
from ._filters import box, line_size
from ._output import Work, transformed

_LARGEST_FOOTPRINT = 2**24


def minimum_filter(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.minimum_filter`. A NaN wins."""
    call = Call(input, device)
    work = Window(call, size, footprint, None, mode, origin, axes).extreme("minimum")
    return transformed(call, output, work, cval=constant(mode, cval), blends=False)


def minimum_filter1d(
    input: SupportsDLPack,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.minimum_filter1d`."""
    size, mode = line_size(size, origin), checked_mode(mode)
    return minimum_filter(input, size, None, output, mode, cval, origin, axes=[axis], device=device)


def maximum_filter(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.maximum_filter`. A NaN wins."""
    call = Call(input, device)
    work = Window(call, size, footprint, None, mode, origin, axes).extreme("maximum")
    return transformed(call, output, work, cval=constant(mode, cval), blends=False)


def maximum_filter1d(
    input: SupportsDLPack,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.maximum_filter1d`."""
    size, mode = line_size(size, origin), checked_mode(mode)
    return maximum_filter(input, size, None, output, mode, cval, origin, axes=[axis], device=device)


def median_filter(
    input: SupportsDLPack,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.median_filter`. NaN sorts last."""
    window = Window(Call(input, device), size, footprint, None, mode, origin, axes)
    return window.ranked(lambda count: count // 2, output, cval)


def rank_filter(
    input: SupportsDLPack,
    rank: int,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.rank_filter`."""
    index = operator.index(rank)
    window = Window(Call(input, device), size, footprint, None, mode, origin, axes)
    return window.ranked(lambda count: index + count if index < 0 else index, output, cval)


def percentile_filter(
    input: SupportsDLPack,
    percentile: float,
    size: Ints | None = None,
    footprint: Any = None,
    output: Any = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.percentile_filter`."""
    share = percentile + 100 if percentile < 0 else percentile
    if not 0 <= share <= 100:
        raise ArgumentError(f"invalid percentile: {percentile} is not from -100 to 100")
    window = Window(Call(input, device), size, footprint, None, mode, origin, axes)
    return window.ranked(lambda count: min(int(count * share / 100), count - 1), output, cval)


class Window:
    """SciPy's arguments for a window: a size, a footprint, or the heights of a `structure`."""

    def __init__(
        self,
        call: Call,
        size: Any,
        footprint: Any,
        structure: Any,
        mode: Modes,
        origin: Ints,
        axes: Ints | None,
    ) -> None:
        if call.first.dtype.startswith("complex"):
            raise TypeError(f"Complex type not supported: {call.first.dtype} has no order")
        if size is not None and footprint is not None:
            warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=3)
        self.call, self.mode, self.origin = call, mode, origin
        self.axes = checked_axes(axes, call.first.ndim)
        self.heights = None if structure is None else on_host(structure)
        # A box has none.
        self.footprint: NDArray[np.bool_] | None = None
        if footprint is not None:
            mask = np.asarray(fetched(footprint) != 0)
            if not mask.any():
                raise ArgumentError("All-zero footprint is not supported: no element is set")
            size, self.footprint = mask.shape, None if mask.all() else mask
        elif self.heights is not None:
            size = self.heights.shape
        elif size is None:
            raise ArgumentError("no footprint provided: give a size, a footprint or a structure")
        else:
            size = map(int, per_axis("size", size, len(self.axes)))
        self.shape = lengths("size", size)
        if self.heights is not None and self.heights.shape != self.shape:
            raise ArgumentError(
                f"structure has shape {self.heights.shape}, but the footprint has {self.shape}"
            )

    def extreme(self, kind: str, *, turned: bool = False) -> Work:
        """The minimum, less any heights, or the maximum. That of a dilation is `turned`."""
        footprint, heights, origin = self.footprint, self.heights, self.origin
        if turned:
            footprint = None if footprint is None else np.flip(footprint)
            heights = None if heights is None else np.flip(heights)
            origin = mirrored(origin, self.shape)
        if footprint is None and heights is None:
            return box(kind, self.axes, self.shape, self.mode, origin)
        if kind == "maximum":
            return self._by_rank(None, footprint, heights, origin)
        return self._by_rank(0, footprint, None if heights is None else -heights, origin)

    def ranked(self, rank_among: Callable[[int], int], output: Any, cval: complex) -> Any:
        """The filtered array. `rank_among` gives the rank among that many samples."""
        axes, origins = self._laid_over(self.origin)
        count = math.prod(self.shape) if self.footprint is None else int(self.footprint.sum())
        rank = rank_among(count)
        if not 0 <= rank < count:
            raise ArgumentError(f"rank not within filter footprint size: {rank} of {count}")
        if self.footprint is None and rank in (0, count - 1):
            work = box("maximum" if rank else "minimum", axes, self.shape, self.mode, origins)
        else:
            work = self._by_rank(rank, self.footprint, None, self.origin)
        return transformed(self.call, output, work, cval=constant(self.mode, cval), blends=False)

    def _laid_over(self, origin: Ints) -> tuple[list[int], list[int]]:
        return laid_over("footprint", self.shape, origin, self.axes, self.call.first.ndim)

    def _by_rank(self, rank: int | None, footprint: Any, heights: Any, origin: Ints) -> Work:
        axes, origins = self._laid_over(origin)
        origins, modes = checked_origins(origins, self.shape), [checked_mode(self.mode)]
        if math.prod(self.shape) > _LARGEST_FOOTPRINT:
            lacking(f"a footprint of size {self.shape}", "use up to 2**24 elements")
        mask = b"\1" * math.prod(self.shape) if footprint is None else footprint.tobytes()
        window = self.shape, mask, None if heights is None else heights.ravel().tolist()
        return lambda source, out, cval: _native.rank(
            source, out, window, rank, (axes, origins, modes, cval)
        )
