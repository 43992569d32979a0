"""Measurements by label.

They are put in order on the host, so each call waits. With a sequence as `index`, a number for each
label comes back as an array of the input's library. The rest is in NumPy's and Python's types.
"""

import math
import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._call import Call, SupportsDLPack, fetched, lacking
from .._native import Array

_PLACES = ("starts", "ends", "minimum_positions", "maximum_positions", "centres")
_FLOATS = ("sums", "means", "variances", "medians", "centres")


class _Regions:
    """SciPy's `labels` and `index`, for the `image` that they divide."""

    def __init__(
        self, call: Call, image: Array | None, labels: Array | None, index: Any, bins: int = 0
    ) -> None:
        self.call, self.image, self.labels = call, image, labels
        self.shape = np.broadcast_shapes(*(it.shape for it in (image, labels) if it is not None))
        # Measured with at most three axes.
        self.merged = (math.prod(self.shape[:-2]), *self.shape[-2:])[-(len(self.shape) or 1) :]
        self.chosen: tuple[int | Array, int] | None = None
        # The row of each label among those measured. An absent one may have the row after them.
        self.rows, self.count = np.zeros((), np.intp), 1
        if labels is not None and index is not None:
            self._choose(fetched(index), labels.dtype, bins)
        self.is_single = self.rows.ndim == 0

    def _choose(self, index: NDArray[Any], dtype: str, bins: int) -> None:
        with np.errstate(invalid="ignore", over="ignore"):
            own = index.astype(dtype)
        is_possible = own == index
        possible = own[is_possible]
        if not dtype.startswith("float") and possible.size:
            first, last = int(possible.min()), int(possible.max())
            # A range costs memory for each label within it, and a list for each element.
            room = 4 * possible.size + max(4096, math.prod(self.shape) // 32) // (1 + bins // 32)
            if first >= 0 and last < min(first + room, 2**63):
                self.count = last - first + 1
                self.chosen = (first, self.count)
                self.rows = np.where(is_possible, own.astype(np.intp) - first, self.count)
                return
        listed = np.unique(possible)
        self.chosen, self.count = (self.call.read(listed), listed.size), listed.size
        self.rows = np.where(is_possible, np.searchsorted(listed, own), self.count)

    def measure(self, *wanted: str, edges: Any = ()) -> list[Any]:
        """Each in the shape of the index, with a last axis if it is a place or a histogram."""
        shapes = (self.shape, self.merged)
        found = _native.measure(self.image, self.labels, self.chosen, shapes, wanted, edges)
        results = []
        for name, values in zip(wanted, found):
            dtype = "float64" if name in _FLOATS else "int64"
            if name in ("minima", "maxima"):
                dtype = self.call.first.dtype
            width = [len(self.merged)] if name in _PLACES else []
            width = [len(edges) - 1] if name == "histograms" else width
            absent = np.nan if name in _FLOATS[1:] else 0
            table = np.full((self.count + 1, *width), absent, dtype)
            table[:-1] = np.frombuffer(values, dtype).reshape(self.count, *width)
            results.append(table.take(self.rows, axis=0))
        return results

    def returned(self, values: Any) -> Any:
        return values[()] if self.is_single else self.call.returned(values)

    def tuples(self, places: NDArray[Any]) -> Any:
        """One tuple of coordinates, or a list of them."""
        rows = places.reshape(-1, places.shape[-1])
        tuples = list(zip(*rows.T.tolist())) if self.shape else [()] * len(rows)
        return tuples[0] if self.is_single else tuples

    def expect_own_axes(self) -> None:
        if len(self.shape) > 3:
            lacking(f"shape {self.shape}", "pass at most 3 axes")

    def extremes(self, *wanted: str) -> list[Any]:
        """Values and positions, as SciPy returns them."""
        if not self.is_single:
            found = self.measure(*wanted)
        else:
            # For one region SciPy has NumPy's rules: it must not be empty, and NaN is both ends.
            area, greatest, *found = self.measure("areas", "maxima", *wanted)
            if area == 0:
                raise ValueError("the region is empty, and a zero-size array has no extremes")
            if greatest != greatest:
                found = self.measure(*(name.replace("min", "max") for name in wanted))
        return [
            self.tuples(self._unmerged(it)) if name in _PLACES else self.returned(it)
            for name, it in zip(wanted, found)
        ]

    def _unmerged(self, places: NDArray[Any]) -> NDArray[Any]:
        if len(self.shape) <= 3:
            return places
        outer = np.stack(np.unravel_index(places[..., 0], self.shape[:-2]), axis=-1)
        return np.concatenate([outer, places[..., 1:]], axis=-1)


def _regions(
    input: SupportsDLPack, labels: Any, index: Any, device: str | None, bins: int = 0
) -> _Regions:
    call = Call(input, device)
    return _Regions(call, call.first, None if labels is None else call.read(labels), index, bins)


def sum_labels(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.sum_labels`. Like the other sums here it is taken in float64, and repeats."""
    regions = _regions(input, labels, index, device)
    (sums,) = regions.measure("sums")
    if regions.is_single and abs(sums) < 2**63:
        sums = sums.astype(np.zeros(0, regions.call.first.dtype).sum().dtype)
    return regions.returned(sums)


def sum(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """The same as `sum_labels`."""
    return sum_labels(input, labels, index, device=device)


def mean(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.mean`."""
    regions = _regions(input, labels, index, device)
    return regions.returned(*regions.measure("means"))


def variance(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.variance`."""
    regions = _regions(input, labels, index, device)
    return regions.returned(*regions.measure("variances"))


def standard_deviation(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.standard_deviation`."""
    regions = _regions(input, labels, index, device)
    return regions.returned(np.sqrt(*regions.measure("variances")))


def median(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.median`. That of an absent label is NaN."""
    regions = _regions(input, labels, index, device)
    medians, greatest = regions.measure("medians", "maxima")
    if regions.is_single and greatest != greatest:
        medians = greatest
    return regions.returned(medians.astype("f4" if greatest.dtype == "f4" else "f8"))


def minimum(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.minimum`."""
    return _regions(input, labels, index, device).extremes("minima")[0]


def maximum(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.maximum`."""
    return _regions(input, labels, index, device).extremes("maxima")[0]


def minimum_position(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.minimum_position`. Among equal values it is always the first."""
    return _regions(input, labels, index, device).extremes("minimum_positions")[0]


def maximum_position(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.maximum_position`. Among equal values it is always the first."""
    return _regions(input, labels, index, device).extremes("maximum_positions")[0]


def extrema(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.extrema`."""
    wanted = ("minima", "maxima", "minimum_positions", "maximum_positions")
    return tuple(_regions(input, labels, index, device).extremes(*wanted))


def center_of_mass(
    input: SupportsDLPack, labels: Any = None, index: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.center_of_mass` in up to three axes."""
    regions = _regions(input, labels, index, device)
    regions.expect_own_axes()
    return regions.tuples(*regions.measure("centres"))


def histogram(
    input: SupportsDLPack,
    min: float,
    max: float,
    bins: int,
    labels: Any = None,
    index: Any = None,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.histogram`. For a sequence of labels it is a NumPy array of NumPy arrays."""
    if labels is None and index is not None:
        raise ValueError(f"index without defined labels: {index}")
    regions = _regions(input, labels, index, device, abs(operator.index(bins)))
    edges = np.linspace(float(min), float(max), bins + 1).tolist()
    areas, counts = regions.measure("areas", "histograms", edges=edges)
    if regions.is_single:
        return regions.call.returned(counts.copy()) if areas or index is None else None
    histograms = np.full(areas.shape, None, object)
    for at in zip(*areas.nonzero()):
        histograms[at] = counts[at]
    return histograms


def find_objects(input: SupportsDLPack, max_label: int = 0, *, device: str | None = None) -> Any:
    """`scipy.ndimage.find_objects` in up to three axes."""
    call = Call(input, device)
    if call.first.dtype.startswith("complex"):
        raise TypeError(f"Complex type not supported, but the input is {call.first.dtype}")
    greatest: Any = max_label if max_label >= 1 else _native.min_max(call.first)[1]
    regions = _Regions(call, None, call.first, np.arange(1, operator.index(greatest) + 1))
    regions.expect_own_axes()
    starts, ends = regions.measure("starts", "ends")
    if call.first.ndim == 0:
        return [() if end else None for end in ends.flat]
    return _native.slices(starts.tobytes(), ends.tobytes(), call.first.ndim)
