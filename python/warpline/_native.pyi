from collections.abc import Sequence
from typing import Self, TypeAlias, final

__all__ = [
    "Array",
    "Binary",
    "Sparse",
    "add_python_folders",
    "affine",
    "argsort",
    "bincount",
    "box_counts",
    "box_filter",
    "combine",
    "convert",
    "copy",
    "correlate",
    "devices",
    "distance",
    "gaussian",
    "gradients",
    "histogram",
    "label",
    "measure",
    "min_max",
    "quantiles",
    "rank",
    "remap",
    "resize",
    "rotate",
    "rotated_size",
    "separable",
    "shift",
    "slices",
    "sort",
    "spline",
    "stream",
    "trim",
    "twist",
    "warp_each",
    "zoom",
]

_Place: TypeAlias = tuple[Sequence[int], Sequence[int], Sequence[str], float]
_Mode: TypeAlias = tuple[str, float]
_Sampling: TypeAlias = tuple[Sequence[int] | None, int, bool, str, float]

@final
class Array:
    def __new__(
        cls, capsule: object, stream: int | None = None, is_awaited: bool = False
    ) -> Self: ...
    @staticmethod
    def zeros(shape: Sequence[int], dtype: str, ordinal: int | None) -> Array: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def dtype(self) -> str: ...
    @property
    def ordinal(self) -> int | None: ...
    def parts(self) -> list[Array]: ...
    def overlaps(self, other: Array) -> bool: ...
    def synchronize(self) -> None: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object: ...

_Entries: TypeAlias = tuple[Sequence[int], bytes, Sequence[int]]

@final
class Binary:
    def __new__(
        cls,
        kind: str,
        structures: Sequence[_Entries],
        axes: Sequence[int],
        iterations: int | None,
        border_value: bool,
    ) -> Self: ...
    def run(self, mask: Array, area: Array | None, out: Array) -> None: ...

@final
class Sparse:
    def __new__(
        cls, shape: tuple[int, int], row_starts: Array, indices: Array, values: Array
    ) -> Self: ...
    def multiply(self, dense: Array, out: Array) -> None: ...

def devices() -> list[tuple[str, str, int, int]]: ...
def stream(ordinal: int) -> int | None: ...
def add_python_folders(folders: Sequence[str]) -> None: ...
def trim() -> None: ...
def copy(source: Array, out: Array) -> None: ...
def convert(source: Array, out: Array) -> None: ...
def min_max(array: Array) -> tuple[float, float]: ...
def sort(array: Array, out: Array, axis: int | None) -> None: ...
def argsort(array: Array, out: Array, axis: int | None) -> None: ...
def quantiles(array: Array, out: Array, qs: Sequence[float], axes: Sequence[int]) -> None: ...
def bincount(array: Array, out: Array) -> None: ...
def histogram(array: Array, out: Array, edges: bytes) -> None: ...
def twist(
    points: Array,
    outputs: tuple[Array, Array | None],
    weights: Array | None,
    angle: float | Array,
    envelope: float,
    axis: str,
) -> None: ...
def gradients(
    image: Array,
    axes: Sequence[int],
    ends: Array | None,
    dx: Array,
    dy: Array,
    dz: Array | None = None,
) -> list[tuple[float, float]]: ...
def box_counts(masks: Array, axes: Sequence[int], out: Array) -> None: ...
def resize(
    image: Array, out: Array, size: tuple[int, ...], axes: Sequence[int], resampling: str
) -> None: ...
def rotated_size(size: tuple[int, ...], degrees: float, expand: bool) -> tuple[int, int]: ...
def rotate(image: Array, out: Array, sampling: _Sampling, degrees: float, expand: bool) -> None: ...
def warp_each(
    image: Array, out: Array, sampling: _Sampling, each: Array, lengths: Sequence[int]
) -> None: ...
def affine(
    image: Array, out: Array, sampling: _Sampling, matrix: Sequence[float], lengths: Sequence[int]
) -> None: ...
def spline(input: Array, out: Array, orders: Sequence[int], mode: str) -> None: ...
def shift(image: Array, out: Array, sampling: _Sampling, distances: Sequence[float]) -> None: ...
def zoom(
    image: Array, out: Array, sampling: _Sampling, lengths: Sequence[int], grid_mode: bool
) -> None: ...
def remap(image: Array, out: Array, sampling: _Sampling, coordinates: Array) -> None: ...
def label(mask: Array, out: Array, entries: _Entries) -> int: ...
def distance(
    mask: Array, out: Array, indices: Array | None, metric: str, sampling: Sequence[float]
) -> None: ...
def measure(
    image: Array | None,
    labels: Array | None,
    chosen: tuple[int | Array, int] | None,
    shapes: Sequence[Sequence[int]],
    wanted: Sequence[str],
    edges: Sequence[float],
) -> list[bytes]: ...
def slices(starts: bytes, ends: bytes, axes: int) -> list[tuple[slice, ...] | None]: ...
def gaussian(
    input: Array,
    out: Array,
    bells: tuple[Sequence[float], Sequence[int], Sequence[int]],
    place: _Place,
) -> None: ...
def box_filter(
    input: Array, out: Array, kind: str, sizes: Sequence[int], place: _Place
) -> None: ...
def separable(
    input: Array, out: Array, weights: Sequence[Sequence[float]], place: _Place
) -> None: ...
def correlate(input: Array, out: Array, weights: Array, turned: bool, place: _Place) -> None: ...
def rank(
    input: Array,
    out: Array,
    window: tuple[Sequence[int], bytes, Sequence[float] | None],
    rank: int | None,
    place: _Place,
) -> None: ...
def combine(name: str, a: Array, b: Array, out: Array) -> None: ...
