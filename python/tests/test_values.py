"""Inputs on which a shortcut would give another number than NumPy's or SciPy's."""

import io
from typing import Any

import numpy as np
import pytest
from conftest import Arrays, arrays_of, assert_close, assert_same, noise
from PIL import Image
from scipy import ndimage, sparse

import warpline as wl
from warpline import ndimage as ni

MASK = noise((12, 9), "bool")


def loud(xp: Arrays, mask: Any) -> Any:
    """The mask with any byte but zero for true."""
    levels = xp.put(mask * (noise(mask.shape, "uint8") | 2))
    return levels.view(xp.put(mask).dtype)


def test_a_mask_from_pillow_holds_ones() -> None:
    Image.fromarray(MASK).save(file := io.BytesIO(), "PNG")
    mask = np.asarray(Image.open(file))
    assert wl.min_max(mask) == (0, 1)
    assert wl.bincount(mask.ravel()).tolist() == [np.count_nonzero(~MASK), np.count_nonzero(MASK)]


def test_any_true_byte_is_one(xp: Arrays) -> None:
    def numbers(mask: Any) -> list[Any]:
        on: dict[str, Any] = {"device": xp.device}
        image, points = xp.put(noise((12, 9))), xp.put(noise((9, 3)))
        arrays = [
            wl.bincount(mask[0], **on),
            wl.histogram(mask, 4, **on)[0],
            wl.quantile(mask, [0.2, 0.9], **on),
            wl.argsort(mask, **on),
            wl.gradients(mask, **on).dx,
            wl.twist(points, 1, weights=mask[0], **on),
            wl.SparseMatrix(sparse.eye_array(12), **on) @ mask,
            ni.convolve(image, mask[:3, :3], **on),
            ni.uniform_filter(mask, output="f4", **on),
            ni.median_filter(mask, 3, output="f4", **on),
            ni.map_coordinates(image, mask[:2], order=1, mode="nearest", **on),
            ni.label(mask, **on)[0],
        ]
        return [wl.min_max(mask, **on), *map(xp.get, arrays)]

    np.testing.assert_equal(numbers(loud(xp, MASK)), numbers(xp.put(MASK)))


def test_any_true_byte_of_a_sparse_matrix_is_one() -> None:
    matrix = sparse.csr_array(MASK)
    matrix.data = loud(arrays_of("numpy-cpu"), matrix.data)
    assert_same(wl.SparseMatrix(matrix) @ np.ones(9), MASK @ np.ones(9))


def test_only_the_result_is_rounded(xp: Arrays) -> None:
    ramp = 50_000 + 0.001 * np.arange(40).reshape(2, 20)
    slope = ni.convolve(xp.put(ramp), [[1, 0, -1]], output="f4", device=xp.device)
    np.testing.assert_allclose(xp.get(slope)[:, 1:-1], 0.002, rtol=1e-6)
    # Neighbours cancel, and leave what float32 would have lost.
    signs = (-1) ** np.arange(20)
    for image in [ramp * signs, (2**30 * signs + 7)[None].astype("i4")]:
        for name, argument in [("uniform_filter", (1, 2)), ("gaussian_filter", (0, 3))]:
            exact = getattr(ndimage, name)(image, argument, output="f8", mode="wrap")
            ours = getattr(ni, name)(
                xp.put(image), argument, output="f4", mode="wrap", device=xp.device
            )
            np.testing.assert_allclose(xp.get(ours), exact, rtol=1e-6)
        ours = ni.median_filter(xp.put(image), 3, output="f4", device=xp.device)
        assert_same(xp.get(ours), ndimage.median_filter(image, 3, output="f4"))


CROSS = ndimage.generate_binary_structure(2, 1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_nan_reaches_only_as_far_as_the_weights(xp: Arrays, dtype: str, poison: float) -> None:
    image = noise((15, 16), dtype)
    image[7, 7] = image[0, 15] = poison
    for weights, origin in [(np.ones((2, 2)), 0), (CROSS, 0), (CROSS, 1), (np.eye(4, 6), -2)]:
        ours = ni.convolve(xp.put(image), weights, origin=origin, device=xp.device)
        assert_close(xp.get(ours), ndimage.convolve(image, weights, origin=origin), dtype)


def test_axes_in_any_order_mean_what_they_do_in_scipy(xp: Arrays) -> None:
    grey, photo = noise((9, 11)), noise((9, 11, 3))
    cases: list[tuple[str, Any, Any, dict[str, Any]]] = [
        ("convolve", grey, noise((3, 4)), {"axes": (1, 0)}),
        ("convolve", grey, noise((3, 4)), {"axes": (-1, 0), "origin": (1, -1)}),
        ("convolve", photo, noise((3, 4)), {"axes": (1, 0), "origin": (1, -1)}),
        ("convolve", photo, noise((4, 3, 1)), {"axes": (2, 0, 1)}),
        ("median_filter", photo, (3, 3, 1), {"axes": (2, 1, 0)}),
        ("maximum_filter", photo, (2, 5), {"axes": (1, 0), "mode": ["wrap", "wrap"]}),
        ("minimum_filter", photo, None, {"axes": (1, 0), "footprint": np.ones((2, 5))}),
        ("uniform_filter", photo, (3, 3, 0), {}),
        ("maximum_filter", photo, (0, 3.0, 2), {}),
        ("uniform_filter", photo, 3, {"axes": (), "mode": []}),
    ]
    for name, image, argument, options in cases:
        ours = getattr(ni, name)(xp.put(image), argument, **options, device=xp.device)
        assert_close(xp.get(ours), getattr(ndimage, name)(image, argument, **options), "float32")


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_values_on_a_histograms_edges_fall_as_in_numpy(xp: Arrays, dtype: str) -> None:
    steps = np.arange(11, dtype="f4") * np.float32(0.1) + np.float32(0.2)
    random = np.random.default_rng(0)
    ranges = np.sort(random.normal(0, 99, (4, 2)))
    ramps = [np.linspace(low, high, 71, dtype="f4") for low, high in ranges]
    for ramp in [steps, np.array([-3, -0.0, 0, 7], "f4"), *ramps]:
        values, ends = ramp.astype(dtype), ramp[[0, -1]]
        spans: list[Any] = [None, ends.tolist(), ends, ends.astype("f8"), ramp[[1, 1]]]
        for span in spans:
            if span is not None and dtype != "int16":
                values = np.append(values, np.array([np.nan, np.inf, -np.inf], dtype))
            ours = wl.histogram(xp.put(values), 10, span, device=xp.device)
            for array, expected in zip(ours, np.histogram(values, 10, span)):
                assert_same(xp.get(array), expected)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia"])
def test_a_sparse_matrix_keeps_the_values_that_it_was_made_with(xp: Arrays, form: Any) -> None:
    dense, vector = noise((6, 6)).clip(0), noise(6)
    source = sparse.csr_matrix(dense).asformat(form)
    if xp.name == "cupy-cuda" and form != "dia":
        source = getattr(pytest.importorskip("cupyx.scipy.sparse"), f"{form}_matrix")(source)
    used, unused = (wl.SparseMatrix(source, device=xp.device) for _ in range(2))
    used @ xp.put(vector)
    source.data *= 5
    for matrix in (used, unused):
        assert_close(xp.get(matrix @ xp.put(vector)), dense @ vector, "float32")
        assert_close(xp.get(matrix.T @ xp.put(vector)), dense.T @ vector, "float32")
        assert_close(xp.get(matrix @ xp.put(np.ones(6))), dense @ np.ones(6), "float64")


def test_a_product_of_integers_is_exact_or_refused(xp: Arrays) -> None:
    def product(row: list[int], column: list[int]) -> Any:
        matrix = wl.SparseMatrix(sparse.csr_array(np.array([row]).T), device=xp.device).T
        return xp.get(matrix @ xp.put(np.array(column))).item()

    assert product([2**26, -1], [2**26 + 1, 1]) == 2**52 + 2**26 - 1
    assert product([0, 0], [2**62, 1]) == 0
    for row, column in [
        ([1], [2**53 + 1]),
        ([-(2**53) - 1], [1]),
        ([2**27 + 1], [-(2**27) - 1]),
        ([1, 1, -1], [2**52 + 1, 2**52, 2**52]),
    ]:
        with pytest.raises(NotImplementedError, match=r"2\*\*53"):
            product(row, column)
