"""The top-level functions against NumPy, SciPy and Pillow."""

from typing import Any

import numpy as np
import pytest
from conftest import Arrays, arrays_of, assert_close, assert_same, noise
from PIL import Image
from scipy import signal, sparse

import warpline as wl

REALS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
REALS += ["bool", "float32", "float64"]


def test_the_cpu_is_the_last_device() -> None:
    cpu = wl.devices()[-1]
    assert cpu.id == "cpu" and cpu.memory > 0 and cpu.compute_units > 0


@pytest.mark.parametrize(
    ("dtype", "wide"), [("uint8", "int16"), ("uint16", "int32"), ("float32", "float32")]
)
def test_gradients(xp: Arrays, dtype: str, wide: str) -> None:
    image, taps = noise((17, 29), dtype), np.array([[-1.0, 0, 1]])
    dx, dy = (signal.convolve2d(image, it).astype(wide) for it in (taps, taps.T))
    edges = wl.gradients(xp.put(image), device=xp.device)
    assert_same(xp.get(edges.dx), dx)
    assert_same(xp.get(edges.dy), dy)
    assert (edges.dx_range, edges.dy_range) == ((dx.min(), dx.max()), (dy.min(), dy.max()))


@pytest.mark.parametrize("axes", [(1, 2), (0, 1), (-1, 1), (0, 1, 2), (1, 2, 3)])
@pytest.mark.parametrize(("dtype", "wide"), [("int16", "int32"), ("float64", "float64")])
def test_gradients_of_stacks(xp: Arrays, dtype: str, wide: str, axes: Any) -> None:
    stack = noise((3, 5, 9, 2), dtype)
    edges = wl.gradients(xp.put(stack), axes=axes, device=xp.device)
    for at, axis in enumerate(reversed(axes)):
        padded = np.pad(np.moveaxis(stack.astype(wide), axis, 0), [(2, 2)] + [(0, 0)] * 3)
        want = np.moveaxis(padded[:-2] - padded[2:], 0, axis)
        assert_same(xp.get(edges[at]), want)
        assert_same(xp.get(edges[len(axes) + at][0]), want.min(axes))
        assert_same(xp.get(edges[len(axes) + at][1]), want.max(axes))


def test_wrong_axes_are_named() -> None:
    stack = np.zeros((2, 3, 4, 5), "u1")
    for function in (wl.gradients, wl.box_counts):
        for axes, words in [(None, "axes"), ((1, -3), "differ"), ((1, 4), "axis 4")]:
            with pytest.raises(ValueError, match=words):
                function(stack, axes=axes)


def test_box_counts(xp: Arrays) -> None:
    masks = noise((3, 16, 8), "uint8") > 240
    blocks = [masks.reshape(3, 16 // side, side, 8 // side, side) for side in (1, 2, 4)]
    want = np.stack([it.any((2, 4)).sum((1, 2)) for it in blocks], 1)
    assert (
        xp.get(wl.box_counts(xp.put(masks), axes=(1, 2), device=xp.device)).tolist()
        == want.tolist()
    )


def test_poses_and_their_boxes(xp: Arrays) -> None:
    points, angles = noise((50, 3), "float32"), np.array([0.5, -0.25, 0])
    for given in (angles.tolist(), xp.put(angles)):
        poses, boxes = map(xp.get, wl.twist(xp.put(points), given, bounds=True, device=xp.device))
        assert_close(poses, np.stack([twisted(points, it) for it in angles]), "float32")
        assert_same(boxes, np.stack([poses.min(1), poses.max(1)], 1))
    pose, box = map(xp.get, wl.twist(xp.put(points), 0.5, bounds=True, device=xp.device))
    assert_same(box, np.stack([pose.min(0), pose.max(0)]))


def test_a_sparse_matrix_times_a_stack(xp: Arrays) -> None:
    matrix, stack = sparse.random_array((7, 5), density=0.5, rng=1), noise((4, 5, 3), "float64")
    product = wl.SparseMatrix(matrix, device=xp.device) @ xp.put(stack)
    assert_close(xp.get(product), matrix.toarray() @ stack, "float64")


def twisted(points: Any, turn_per_height: Any) -> Any:
    x, y, z = points.astype(np.float64).T
    turned = (x + 1j * z) * np.exp(1j * turn_per_height * y)
    return np.column_stack([turned.real, y, turned.imag])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_twist(xp: Arrays, dtype: str) -> None:
    points, weights = noise((300, 3), dtype), noise(300, "float64")
    ours = wl.twist(xp.put(points), 2.0, envelope=0.5, weights=xp.put(weights), device=xp.device)
    assert_close(xp.get(ours), twisted(points, weights), dtype)
    ours = wl.twist(xp.put(points), 2.0, axis="z", device=xp.device)
    assert_close(xp.get(ours)[:, [1, 2, 0]], twisted(points[:, [1, 2, 0]], 2.0), dtype)


def test_twist_in_place_and_into_an_overlap(xp: Arrays) -> None:
    xp.needs_mutation()
    points = noise((300, 3))
    array = xp.put(points)
    assert wl.twist(array, 1.5, out=array, device=xp.device) is array
    assert_close(xp.get(array), twisted(points, 1.5), "float32")
    array = xp.put(points)
    wl.twist(array[:-1], 1.5, out=array[1:], device=xp.device)
    assert_close(xp.get(array)[1:], twisted(points[:-1], 1.5), "float32")


@pytest.mark.parametrize("resampling", ["nearest", "box", "bilinear", "bicubic", "lanczos"])
def test_resize(xp: Arrays, resampling: Any) -> None:
    def pillow(plane: Any, size: tuple[int, int]) -> Any:
        picture = Image.fromarray(plane.astype(np.float32))
        return np.asarray(picture.resize(size[::-1], Image.Resampling[resampling.upper()]))

    grey, photo = noise((21, 33)), noise((21, 33, 3), "uint8")
    for size in [(9, 13), (41, 37)]:
        ours = wl.resize(xp.put(grey), size, resampling, device=xp.device)
        assert_close(xp.get(ours), pillow(grey, size), "float32")
        ours = wl.resize(xp.put(photo), size, resampling, device=xp.device)
        assert_close(
            xp.get(ours), np.dstack([pillow(photo[..., c], size) for c in range(3)]), "uint8"
        )


@pytest.mark.parametrize("dtype", REALS)
def test_ordering(xp: Arrays, dtype: str) -> None:
    values = noise((7, 30), dtype)
    array = xp.put(values)
    assert wl.min_max(array, device=xp.device) == (values.min().item(), values.max().item())
    for axis in [-1, 0, None]:
        assert_same(xp.get(wl.sort(array, axis, device=xp.device)), np.sort(values, axis))
        assert_same(
            xp.get(wl.argsort(array, axis, device=xp.device)), np.argsort(values, axis, "stable")
        )


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_quantile(xp: Arrays, dtype: str) -> None:
    values, shares = noise((20, 11), dtype), [[0, 0.37], [0.5, 1]]
    ours = wl.quantile(xp.put(values), shares, keepdims=True, device=xp.device)
    np.testing.assert_allclose(xp.get(ours), np.quantile(values, shares, keepdims=True), 1e-6)
    assert ours.shape == (2, 2, 1, 1)
    median = wl.quantile(xp.put(values), 0.5, device=xp.device)
    assert type(median) is type(np.quantile(values, 0.5))
    stack = values.ravel()[:60].reshape(3, 4, 5)
    for axis, q, keepdims in ((0, 0.3, False), ((-1, 1), shares, True), ((0, 2), [[0.1]], False)):
        ours = wl.quantile(xp.put(stack), q, axis, keepdims=keepdims, device=xp.device)
        theirs = np.quantile(stack.astype("f8"), q, axis, keepdims=keepdims)
        np.testing.assert_allclose(xp.get(ours), theirs, 1e-6)
    ours = wl.median(xp.put(stack), -2, device=xp.device)
    np.testing.assert_allclose(xp.get(ours), np.median(stack.astype("f8"), -2), 1e-6)
    assert median == pytest.approx(np.median(values))


def test_bincount(xp: Arrays) -> None:
    for values in [noise(500, "uint8"), np.array([3, 0, 3]), np.zeros(0, np.int32)]:
        for minlength in [0, 300]:
            ours = wl.bincount(xp.put(values), minlength=minlength, device=xp.device)
            assert_same(xp.get(ours), np.bincount(values, minlength=minlength))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_histogram(xp: Arrays, dtype: str) -> None:
    for values in [noise((40, 9), dtype), np.ones(3, dtype), np.ones(0, dtype)]:
        for span in [None, (0, 0.75), (-3, 200)]:
            counts, edges = wl.histogram(xp.put(values), 12, span, device=xp.device)
            expected = np.histogram(values, 12, span)
            assert_same(xp.get(counts), expected[0])
            assert_same(xp.get(edges), expected[1])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
def test_sparse_products(xp: Arrays, form: Any) -> None:
    dense = noise((30, 20)) * (noise((30, 20), seed=1) > 0.6)
    matrix = wl.SparseMatrix(sparse.csr_array(dense).asformat(form), device=xp.device)
    assert (matrix.shape, matrix.T.shape) == ((30, 20), (20, 30))
    for right in [noise(20), noise((20, 5)), noise((20, 2), "float64")]:
        assert_close(xp.get(matrix @ xp.put(right)), dense @ right, right.dtype.name)
    assert_close(xp.get(matrix.T @ xp.put(noise(30))), dense.T @ noise(30), "float32")


def test_a_cupy_sparse_matrix() -> None:
    xp, dense = arrays_of("cupy-cuda"), noise((30, 20)).clip(0)
    matrix = wl.SparseMatrix(
        pytest.importorskip("cupyx.scipy.sparse").csr_matrix(sparse.csr_matrix(dense))
    )
    assert_close(xp.get(matrix @ xp.put(noise((20, 3)))), dense @ noise((20, 3)), "float32")
    assert_close(xp.get(matrix.T @ xp.put(noise(30))), dense.T @ noise(30), "float32")
