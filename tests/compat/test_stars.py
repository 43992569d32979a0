"""A Python program as users write it, from the documentation: it finds and measures stars.

It must run unchanged in every later release. Add new programs beside it, and never edit it.
"""

from typing import Any

import numpy as np
import pytest
import scipy.sparse
from numpy.typing import NDArray

import warpline as wl

# The row, the column and the brightness of each.
STARS = [(12, 20, 900), (30, 70, 2500), (50, 40, 1600)]


def exposure() -> NDArray[np.uint16]:
    """The stars on an even sky, with some hot pixels."""
    y, x = np.indices((64, 96))
    light = np.full(y.shape, 100.0)
    for row, column, peak in STARS:
        light += peak * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 8)
    light[5::13, 7::17] = 60_000
    return light.round().astype(np.uint16)


def cleaned() -> Any:
    return wl.ndimage.gaussian_filter(wl.ndimage.median_filter(exposure(), size=3), sigma=1)


def test_stars_are_found_and_ranked() -> None:
    image = cleaned()
    sky = wl.quantile(image, 0.5)
    assert (sky, wl.min_max(image)[0]) == (100, 100)

    labels, count = wl.ndimage.label(image > 3 * sky)
    assert count == len(STARS)
    areas = wl.bincount(labels.ravel())[1:]
    assert wl.argsort(areas).tolist() == [0, 2, 1]
    assert wl.sort(areas).sum() == np.count_nonzero(labels)
    counts, edges = wl.histogram(labels, bins=4, range=(0, 4))
    assert (counts[1:].tolist(), edges.tolist()) == (areas.tolist(), [0, 1, 2, 3, 4])

    peaks = (wl.ndimage.maximum_filter(image, size=5) == image) & (labels > 0)
    assert np.argwhere(peaks).tolist() == [[row, column] for row, column, _ in STARS]


def test_frames_are_aligned_and_binned() -> None:
    image = cleaned().astype(np.float32)
    moved = wl.ndimage.affine_transform(image, np.eye(2), offset=(2, 6), order=1, mode="nearest")
    assert np.unravel_index(moved.argmax(), moved.shape) == (28, 64)
    assert wl.gradients(moved).dx[28, 65] == pytest.approx(0, abs=2)

    pairs = scipy.sparse.csr_array(np.repeat(np.eye(32, dtype=np.float32), 2, axis=1) / 2)
    binned = wl.SparseMatrix(pairs) @ moved
    np.testing.assert_allclose(wl.resize(moved, (32, 96), "box"), binned, rtol=1e-5)


def test_bad_input_is_a_value_error() -> None:
    with pytest.raises(ValueError, match="1.5"):
        wl.quantile(exposure(), 1.5)
