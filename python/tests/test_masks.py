"""Labels, binary morphology, distances and measurements, against SciPy's."""

import tracemalloc
from typing import Any

import numpy as np
import pytest
from conftest import Arrays, assert_same, noise
from scipy import ndimage

from warpline import ndimage as ni

SHAPES = [(40,), (21, 34), (6, 7, 8)]


@pytest.mark.parametrize("shape", [*SHAPES, (3, 2, 5, 6, 3)])
def test_label(xp: Arrays, shape: tuple[int, ...]) -> None:
    mask, rank = noise(shape) > 0.3, min(len(shape), 3)
    half = noise((3,) * rank, seed=1) > 0.5
    in_plane = np.zeros_like(half)
    in_plane[1] = True
    for last_axes in [np.ones_like(half), half | np.flip(half), in_plane]:
        structure = np.zeros((3,) * len(shape), bool)
        structure[(1,) * (len(shape) - rank)] = last_axes
        labels, count = ni.label(xp.put(mask), structure, device=xp.device)
        expected: Any = ndimage.label(mask, structure)
        assert_same(xp.get(labels), expected[0])
        assert count == expected[1]


def test_label_into_an_array_gives_only_the_count() -> None:
    labels = np.zeros(4, np.uint8)
    assert ni.label(np.array([2.0, 0, 1, 1]), output=labels) == 2
    assert labels.tolist() == [1, 0, 2, 2]
    with pytest.raises(RuntimeError, match="256 regions"):
        ni.label(np.arange(512) % 2, output=np.uint8)


@pytest.mark.parametrize("name", ["erosion", "dilation", "opening", "closing"])
def test_binary_steps(xp: Arrays, name: str) -> None:
    ours, theirs = (getattr(module, f"binary_{name}") for module in (ni, ndimage))
    image, area = np.maximum(noise((3, 11, 2, 37)), -0.0), noise((3, 11, 2, 37), seed=1) > -0.7
    cases: list[dict[str, Any]] = [
        {"structure": [[1, 0, 1], [0, 1, 0]], "axes": (1, 3), "origin": (-1, 1)},
        {"structure": np.ones((1, 2, 1, 1)), "iterations": 2, "border_value": 1},
    ]
    for options in cases:
        got = ours(xp.put(image), mask=xp.put(area), **options, device=xp.device)
        assert_same(xp.get(got), theirs(image, mask=area, brute_force=True, **options))


@pytest.mark.parametrize("shape", SHAPES)
def test_floods_and_hits(xp: Arrays, shape: tuple[int, ...]) -> None:
    mask, seeds, on = noise(shape) > -0.2, noise(shape, seed=1) > 0.95, xp.device
    filled = ni.binary_fill_holes(xp.put(mask), device=on)
    assert_same(xp.get(filled), ndimage.binary_fill_holes(mask))
    reached = ni.binary_propagation(xp.put(seeds), mask=xp.put(mask), device=on)
    assert_same(xp.get(reached), ndimage.binary_propagation(seeds, mask=mask))
    hits = np.arange(2).reshape((1,) * (len(shape) - 1) + (2,))
    found = ni.binary_hit_or_miss(xp.put(mask), hits, device=on)
    assert_same(xp.get(found), ndimage.binary_hit_or_miss(mask, hits))


@pytest.mark.parametrize("shape", SHAPES)
def test_distances(xp: Arrays, shape: tuple[int, ...]) -> None:
    mask = noise(shape) > -0.9
    for sampling in [None, [2.5, 0.5, 1][: len(shape)]]:
        got = ni.distance_transform_edt(xp.put(mask), sampling, True, True, device=xp.device)
        expected: Any = ndimage.distance_transform_edt(mask, sampling, True, True)
        np.testing.assert_allclose(xp.get(got[0]), expected[0], rtol=1e-6)
        assert_same(xp.get(got[1]), expected[1])
    for metric in ["taxicab", "chessboard"]:
        for it in [mask, np.ones_like(mask)]:
            whole = ni.distance_transform_cdt(xp.put(it), metric, device=xp.device)
            assert_same(xp.get(whole), ndimage.distance_transform_cdt(it, metric))


NUMBERS = ["sum", "mean", "variance", "standard_deviation", "minimum", "maximum", "median"]
PLACES = ["minimum_position", "maximum_position", "center_of_mass"]


@pytest.mark.parametrize(("scale", "dtype"), [(1, "uint8"), (-(10**8), "int32"), (0.25, "float32")])
def test_measurements(xp: Arrays, scale: float, dtype: str) -> None:
    image = noise((5, 6, 7)) + 2
    labels = (scale * (noise((6, 7), "uint8", 1) % 5).astype(int)).astype(dtype)
    arrays, index = (xp.put(image), xp.put(labels)), scale * np.array([3, 0, 1, 3])
    for name in NUMBERS + PLACES:
        ours, theirs = getattr(ni, name), getattr(ndimage, name)
        got = ours(*arrays, index, device=xp.device)
        expected = theirs(image, np.broadcast_to(labels, image.shape).copy(), index)
        np.testing.assert_allclose(xp.get(got) if name in NUMBERS else got, expected, rtol=1e-5)
        for single in [scale * 2, None][: 1 if scale < 0 else 2]:
            got = ours(*arrays, single, device=xp.device)
            np.testing.assert_allclose(got, theirs(image, labels, single), rtol=1e-5)
    got = ni.histogram(arrays[0], 1, 2.5, 4, arrays[1], index, device=xp.device)
    assert_same(np.stack(got), np.stack(ndimage.histogram(image, 1, 2.5, 4, labels, index)))


def test_absent_labels() -> None:
    image, labels = np.array([3, 4, 5]), np.array([-1, 1, 1], np.int8)
    index = [255, 1, 2, 1.5, 2**40]
    assert ni.sum(image, labels, index).tolist() == [0, 9, 0, 0, 0]
    assert ni.maximum(image, labels, index).tolist() == [0, 5, 0, 0, 0]
    assert np.isnan(ni.mean(image, labels, index)).tolist() == [True, False, True, True, True]
    assert [it is None for it in ni.histogram(image, 0, 9, 3, labels, [1, 2])] == [False, True]
    assert ni.sum(image, labels, []).shape == (0,)
    with pytest.raises(ValueError, match="empty"):
        ni.minimum(image, labels, 2)


def test_a_histogram_takes_no_memory_for_the_labels_between_its_own() -> None:
    tracemalloc.start()
    counts = ni.histogram(np.array([5, 9]), 0, 4096, 4096, np.array([1, 4000]), [1, 4000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [it.argmax() for it in counts] == [5, 9] and peak < 2**22


def test_nan_and_many_axes() -> None:
    image, labels = noise((2, 3, 4, 5), "float64"), noise((2, 3, 4, 5), "uint8") % 3
    assert ni.extrema(image, labels, 1) == ndimage.extrema(image, labels, 1)
    image[1, 2, 3] = np.nan
    for name in NUMBERS:
        for index in [None, [1, 2]]:
            got, expected = (getattr(it, name)(image, labels, index) for it in (ni, ndimage))
            np.testing.assert_allclose(got, expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_find_objects(xp: Arrays, shape: tuple[int, ...]) -> None:
    labels = noise(shape, "int8")
    for most in [0, 30]:
        got = ni.find_objects(xp.put(labels), most, device=xp.device)
        assert got == ndimage.find_objects(labels, most)
    assert ni.find_objects(xp.put(0 * labels), device=xp.device) == []
