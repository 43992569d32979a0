"""Connected regions, binary morphology and distances."""

import operator
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._call import ArgumentError, Call, Result, SupportsDLPack, expect_axes, fetched, lacking
from ._arguments import Ints, checked_axes, per_axis
from ._output import is_array, result_for

Mask: TypeAlias = NDArray[np.bool_]


def generate_binary_structure(rank: int, connectivity: int, *, device: str | None = None) -> Mask:
    """`scipy.ndimage.generate_binary_structure`. It is a NumPy array, whatever the `device`."""
    steps = reduce(np.add.outer, [(1, 0, 1)] * rank, np.zeros((), int))
    return np.asarray(steps <= max(connectivity, 1))


def iterate_structure(
    structure: Any, iterations: int, origin: Ints | None = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.iterate_structure`. It is a NumPy array, whatever the `device`."""
    entries = fetched(structure)
    if iterations < 2:
        return entries.copy()
    more = iterations - 1
    margins = [(more * (length // 2), more * ((length - 1) // 2)) for length in entries.shape]
    grown = binary_dilation(np.pad(entries != 0, margins), entries, more)
    if origin is None:
        return grown
    return grown, [iterations * by for by in per_axis("origin", origin, entries.ndim)]


def _mask_call(input: SupportsDLPack, device: str | None) -> Call:
    call = Call(input, device, only_truth=True)
    if call.first.dtype.startswith("complex"):
        raise TypeError(f"Complex type not supported, but the input is {call.first.dtype}")
    return call


def _entries(structure: Any, rank: int) -> Mask:
    entries = (
        generate_binary_structure(rank, 1)
        if structure is None
        else np.asarray(fetched(structure) != 0)
    )
    if entries.ndim != rank:
        raise ArgumentError(
            f"structure has shape {entries.shape}, but needs {rank} axes: "
            "structure and input must have equal rank"
        )
    if entries.size == 0:
        raise ArgumentError(f"structure must not be empty, but has shape {entries.shape}")
    return entries


def label(
    input: SupportsDLPack, structure: Any = None, output: Any = None, *, device: str | None = None
) -> Any:
    """`scipy.ndimage.label`: the labels, and their count.

    `structure` joins elements along the last three axes at most. As in SciPy, only the count is
    returned where `output` is an array.
    """
    call = _mask_call(input, device)
    entries = _entries(structure, call.first.ndim)
    if entries.shape != (3,) * entries.ndim:
        raise ValueError(f"structure dimensions must be equal to 3, not {entries.shape}")
    while entries.ndim > 3:
        if entries[::2].any():
            lacking("a structure that joins along more than the last 3 axes", "label each frame")
        entries = entries[1]
    result = result_for(call, output, call.first.shape, "int32")
    dtype = result.array.dtype
    if dtype != "int32":
        result.work_in("uint32")
    shape = entries.shape or (1,)
    count = _native.label(call.first, result.array, (shape, entries.tobytes(), [0] * len(shape)))
    if count > _greatest_whole(dtype):
        raise ArgumentError(f"insufficient bit-depth: {dtype} cannot number {count} regions")
    labels = result.finish()
    return count if labels is output else (labels, count)


def _greatest_whole(dtype: str) -> int:
    if dtype.startswith(("float", "complex")):
        return 1 << int(np.finfo(dtype).nmant + 1)
    return 1 if dtype == "bool" else int(np.iinfo(dtype).max)


def _binary(
    kind: str,
    call: Call,
    structures: list[tuple[Any, Ints]],
    output: Any,
    axes: Any,
    iterations: int = 1,
    mask: Any = None,
    border_value: int = 0,
) -> Any:
    """Each of the `structures` comes with its origin."""
    source, count = call.first, operator.index(iterations)
    named = checked_axes(axes, source.ndim)
    checked = []
    for structure, origin in structures:
        origins = per_axis("origin", origin, len(named))
        # SciPy takes a structure's axes in rising order, and so too the origins of all axes.
        if len(named) < source.ndim:
            origins = [by for _, by in sorted(zip(named, origins))]
        checked.append((_entries(structure, len(named)), origins))
    # An axis along which nothing reaches is carried, like those that are not named.
    used = [at for at in range(len(named)) if any(it.shape[at] > 1 or by[at] for it, by in checked)]
    if len(used) > 3:
        lacking(f"a structure of {len(used)} axes", "name at most 3 axes")
    operation = _native.Binary(
        kind,
        [
            ([it.shape[at] for at in used] or [1], it.tobytes(), [by[at] for at in used] or [0])
            for it, by in checked
        ],
        [sorted(named)[at] for at in used] or [source.ndim],
        min(count, 2**63) if count > 0 else None,
        bool(border_value),
    )
    area = None if mask is None else call.read(mask)
    if area is not None and area.shape != source.shape:
        raise ArgumentError(
            f"mask and input must have equal sizes, not {area.shape} and {source.shape}"
        )
    given = output if is_array(output) else None
    result = result_for(call, given, source.shape, "bool", area or source)
    if result.array.dtype.startswith("complex"):
        raise TypeError(f"Complex output type not supported, but it is {result.array.dtype}")
    if not result.array.dtype.endswith("int8"):
        result.work_in("bool")
    operation.run(source, area, result.array)
    return result.finish()


def binary_erosion(
    input: SupportsDLPack,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.binary_erosion`. `brute_force` changes nothing, here or in its siblings."""
    call, structures = _mask_call(input, device), [(structure, origin)]
    return _binary("erosion", call, structures, output, axes, iterations, mask, border_value)


def binary_dilation(
    input: SupportsDLPack,
    structure: Any = None,
    iterations: int = 1,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Ints = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.binary_dilation`."""
    call, structures = _mask_call(input, device), [(structure, origin)]
    return _binary("dilation", call, structures, output, axes, iterations, mask, border_value)


def binary_opening(
    input: SupportsDLPack,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Ints = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.binary_opening`."""
    call, structures = _mask_call(input, device), [(structure, origin)]
    return _binary("opening", call, structures, output, axes, iterations, mask, border_value)


def binary_closing(
    input: SupportsDLPack,
    structure: Any = None,
    iterations: int = 1,
    output: Any = None,
    origin: Ints = 0,
    mask: Any = None,
    border_value: int = 0,
    brute_force: bool = False,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.binary_closing`."""
    call, structures = _mask_call(input, device), [(structure, origin)]
    return _binary("closing", call, structures, output, axes, iterations, mask, border_value)


def binary_hit_or_miss(
    input: SupportsDLPack,
    structure1: Any = None,
    structure2: Any = None,
    output: Any = None,
    origin1: Ints = 0,
    origin2: Ints | None = None,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.binary_hit_or_miss`. As there, it returns nothing if `output` is an array."""
    call = _mask_call(input, device)
    if structure2 is None:
        structure2 = ~_entries(structure1, len(checked_axes(axes, call.first.ndim)))
    structures = [(structure1, origin1), (structure2, origin1 if origin2 is None else origin2)]
    found = _binary("hit_or_miss", call, structures, output, axes)
    return None if found is output else found


def binary_propagation(
    input: SupportsDLPack,
    structure: Any = None,
    mask: Any = None,
    output: Any = None,
    border_value: int = 0,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.binary_propagation`."""
    call, structures = _mask_call(input, device), [(structure, origin)]
    return _binary("dilation", call, structures, output, axes, 0, mask, border_value)


def binary_fill_holes(
    input: SupportsDLPack,
    structure: Any = None,
    output: Any = None,
    origin: Ints = 0,
    *,
    axes: Ints | None = None,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.binary_fill_holes`. As there, it returns nothing if `output` is an array."""
    filled = _binary(
        "fill_holes", _mask_call(input, device), [(structure, origin)], output, axes, 0
    )
    return None if filled is output else filled


def distance_transform_edt(
    input: SupportsDLPack,
    sampling: Any = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.distance_transform_edt` in up to three axes.

    Where the input has no zero, the distances are infinite and the indices are -1.
    """
    call = _mask_call(input, device)
    if call.first.ndim:
        expect_axes(call.first, 3)
    spacings = per_axis("sampling", 1 if sampling is None else sampling, call.first.ndim or 1)
    outputs = [(return_distances, distances), (return_indices, indices)]
    return _distances(call, "euclidean", [abs(float(it)) for it in spacings], outputs)


def distance_transform_cdt(
    input: SupportsDLPack,
    metric: Any = "chessboard",
    return_distances: bool = True,
    return_indices: bool = False,
    distances: Any = None,
    indices: Any = None,
    *,
    device: str | None = None,
) -> Any:
    """`scipy.ndimage.distance_transform_cdt` in one to three axes.

    A `metric` that is an array joins either faces alone or all neighbours.
    """
    call = _mask_call(input, device)
    expect_axes(call.first, 3)
    if not isinstance(metric, str):
        entries, faces = (
            _entries(metric, call.first.ndim).copy(),
            generate_binary_structure(call.first.ndim, 1),
        )
        if entries.shape != faces.shape:
            raise ValueError(f"metric sizes must be equal to 3, not {entries.shape}")
        entries[(1,) * entries.ndim] = True
        if not entries.all() and (entries != faces).any():
            lacking("this metric", "join either faces alone or all neighbours")
        metric = "chessboard" if entries.all() else "taxicab"
    if metric not in ("chessboard", "taxicab", "cityblock", "manhattan"):
        raise ValueError(f"invalid metric provided: {metric!r}")
    outputs = [(return_distances, distances), (return_indices, indices)]
    return _distances(call, metric if metric == "chessboard" else "taxicab", [], outputs)


def _distances(
    call: Call, metric: str, spacings: list[float], outputs: list[tuple[bool, Any]]
) -> Any:
    """`outputs` says whether the distances and the indices are wanted, and in which arrays."""
    if not any(is_wanted for is_wanted, _ in outputs):
        raise ArgumentError("at least one of return_distances/return_indices must be True")
    shape = call.first.shape or (1,)
    kinds = [
        ("distances", shape, "float64" if metric == "euclidean" else "int32"),
        ("indices", (len(shape), *shape), "int32"),
    ]
    results: dict[str, Result] = {}
    for (name, size, dtype), (is_wanted, given) in zip(kinds, outputs):
        if given is not None and not is_wanted:
            raise ArgumentError(f"return_{name} must be True if {name} is supplied")
        if is_wanted:
            results[name] = result_for(
                call, given, size, dtype, *(it.array for it in results.values())
            )
            if results[name].array.dtype != dtype:
                raise ArgumentError(
                    f"{name} array must be {dtype}, not {results[name].array.dtype}"
                )
    out = results["distances"].array if "distances" in results else call.scratch(*kinds[0][1:])
    nearest = results["indices"].array if "indices" in results else None
    _native.distance(call.first, out, nearest, metric, spacings)
    finished = [result.finish() for result in results.values()]
    new = tuple(it for it in finished if not any(it is given for _, given in outputs))
    return new if len(new) == 2 else new[0] if new else None
