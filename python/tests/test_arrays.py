"""Layouts, threads, and what is refused."""

import threading
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
from conftest import Arrays, arrays_of, assert_same, noise
from scipy import ndimage, sparse

import warpline as wl
from warpline import ndimage as ni

IMAGE = noise((12, 14), "uint8")
POINTS = noise((5, 3))


def test_strided_views(xp: Arrays) -> None:
    image = noise((20, 30))
    views: list[Callable[[Any], Any]] = [lambda a: a.T, lambda a: a[3:, 1::2], lambda a: a[4:4]]
    if not xp.name.startswith("torch"):
        views.append(lambda a: a[::-1, ::-3])
    for view in views:
        ours = ni.median_filter(view(xp.put(image)), 3, device=xp.device)
        assert_same(xp.get(ours), ndimage.median_filter(view(image), 3))


def test_awkward_host_arrays() -> None:
    values = noise(6, "int32")
    record = np.zeros(6, [("flag", "u1"), ("value", "i4")])
    record["value"] = values
    read_only = np.frombuffer(values.tobytes(), np.int32)
    awkward: list[Any] = [read_only, values.astype(">i4"), record["value"], values.tolist()]
    for array in awkward:
        assert wl.sort(array).tolist() == sorted(values)
    assert_same(wl.sort(np.broadcast_to(values, (2, 6)), None), np.sort(values).repeat(2))
    assert wl.min_max(np.array(7)) == (7, 7)


def test_a_host_array_is_not_copied() -> None:
    values = np.ones((2000, 2000), np.uint8)[::-1, ::2]
    values.flags.writeable = False
    tracemalloc.start()
    assert wl.min_max(values) == (1, 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.size // 10


def test_threads_share_everything(xp: Arrays) -> None:
    image = xp.put(IMAGE)
    matrix = wl.SparseMatrix(sparse.eye_array(12), device=xp.device)

    def work(size: int) -> Any:
        return xp.get(matrix @ ni.maximum_filter(image, size, device=xp.device))

    with ThreadPoolExecutor(4) as threads:
        for size, result in enumerate(threads.map(work, range(1, 13)), 1):
            assert_same(result, ndimage.maximum_filter(IMAGE, size).astype(np.float64))


def test_a_call_releases_the_gil() -> None:
    def sees_unfinished_output() -> bool:
        image, out = np.ones((1000, 1000), np.uint8), np.zeros((1000, 1000), np.uint8)
        worker = threading.Thread(target=lambda: ni.median_filter(image, 5, output=out))
        counts = set()
        worker.start()
        while worker.is_alive():
            counts.add(sum(out[::50, 0].tolist()))
        return bool(counts - {0, 20})

    assert any(sees_unfinished_output() for _ in range(50))


LACKING: list[tuple[str, Callable[[Any], object]]] = [
    ("method", lambda a: wl.quantile(a, 0.5, method="nearest")),
    ("weights", lambda a: wl.bincount(a[0], a[0])),
    ("density", lambda a: wl.histogram(a, density=True)),
    ("bins", lambda a: wl.histogram(a, a[0])),
    ("complex", lambda a: wl.sort(a * 1j)),
    ("complex", lambda a: wl.SparseMatrix(sparse.csr_array(a * 1j))),
    ("3 of its sides", lambda a: ni.median_filter(a[None, None], 3)),
    ("footprint", lambda a: ni.median_filter(a, 2**20)),
    ("complex", lambda a: ni.gaussian_gradient_magnitude(a * 1j, 1)),
    ("finite", lambda a: ni.convolve(a, [[np.nan]])),
    ("3 axes", lambda a: ni.label(a[None, None])),
    ("4 axes", lambda a: ni.zoom(a[None, None], 2, order=1)),
    ("masked", lambda a: wl.sort(np.ma.MaskedArray(a, a > 9))),
]


@pytest.mark.parametrize(("name", "call"), LACKING)
def test_a_lacking_option_is_named(name: str, call: Callable[[Any], object]) -> None:
    with pytest.raises(NotImplementedError, match=name):
        call(IMAGE)


BAD: list[tuple[type[Exception], str, Callable[[Any], object]]] = [
    (ValueError, "sigmas", lambda a: ni.gaussian_filter(a, -1)),
    (ValueError, "size", lambda a: ni.uniform_filter(a, -1)),
    (ValueError, "size", lambda a: ni.median_filter(a, 0)),
    (ValueError, "one value or 2", lambda a: ni.uniform_filter(a, (1, 2, 3))),
    (RuntimeError, "one value or 2", lambda a: ni.grey_erosion(a, (1, 2, 3))),
    (RuntimeError, "9 of 9", lambda a: ni.rank_filter(a, 9, 3)),
    (RuntimeError, "101", lambda a: ni.percentile_filter(a, 101, 3)),
    (RuntimeError, "structure", lambda a: ni.grey_dilation(a, None, np.eye(3), np.eye(2))),
    (ValueError, "origin: 2", lambda a: ni.correlate1d(a, [1, 2, 3], origin=2)),
    (ValueError, "cval=1j", lambda a: ni.uniform_filter(a, mode="constant", cval=1j)),
    (TypeError, "complex128", lambda a: ni.maximum_filter(a * 1j, 3)),
    (ValueError, "sideways", lambda a: ni.uniform_filter(a, mode="sideways")),
    (ValueError, "one value or 3", lambda a: ni.uniform_filter(a[None], mode=["wrap"] * 5)),
    (ValueError, "one value or 1", lambda a: ni.gaussian_filter(a, 1, mode=["wrap"] * 2, axes=0)),
    (ValueError, "origin", lambda a: ni.median_filter(a, 3, origin=(0, 0, 0))),
    (ValueError, "order", lambda a: ni.gaussian_filter(a, 1, order=(0,))),
    (ValueError, "one name", lambda a: ni.convolve(a, [[1]], mode=["wrap"] * 2)),  # type: ignore[arg-type]
    (ValueError, "shape", lambda a: ni.uniform_filter(a, output=a[1:])),
    (ValueError, "read-only", lambda a: ni.uniform_filter(a, output=np.broadcast_to(a, a.shape))),
    (
        ValueError,
        "affine",
        lambda a: ni.affine_transform(a, np.ones((3, 3)), order=1, mode="mirror"),
    ),
    (ValueError, "no zero", lambda a: wl.resize(a, (0, 3))),
    (ValueError, "neither H×W", lambda a: wl.gradients(a[0])),
    (ValueError, "columns", lambda a: wl.twist(a / 2, 1)),
    (ValueError, "finite", lambda a: wl.twist(POINTS, np.nan)),
    (ValueError, "axis 2", lambda a: wl.sort(a, 2)),
    (ValueError, "-1", lambda a: wl.bincount(np.array([-1, 4]))),
    (ValueError, "outside 0 to 1", lambda a: wl.quantile(a, 2)),
    (ValueError, "gpu", lambda a: wl.min_max(a, device="gpu")),
    (ValueError, "needs 3 rows", lambda a: wl.SparseMatrix(sparse.eye_array(3)) @ a),
    (TypeError, "sparse", lambda a: wl.SparseMatrix(a)),
    (TypeError, "objects", lambda a: wl.sort(a.astype(object))),
    (TypeError, "int32", lambda a: wl.twist(POINTS, 1, out=POINTS.view(np.int32))),
    (RuntimeError, "cuda:99", lambda a: wl.min_max(a, device="cuda:99")),
]


@pytest.mark.parametrize(("kind", "words", "call"), BAD)
def test_bad_input_is_explained(
    kind: type[Exception], words: str, call: Callable[[Any], object]
) -> None:
    with pytest.raises(kind, match=words):
        call(IMAGE)


def test_running_out_of_memory(xp: Arrays) -> None:
    with pytest.raises(MemoryError):
        wl.resize(xp.put(IMAGE), (1 << 25, 1 << 25), device=xp.device)
    assert wl.min_max(xp.put(IMAGE), device=xp.device) == (IMAGE.min(), IMAGE.max())


def test_a_gpu_array_is_never_brought_to_the_host() -> None:
    points = arrays_of("cupy-cuda").put(POINTS)
    with pytest.raises(ValueError, match="cuda:0.*CPU"):
        wl.min_max(points, device="cpu")
    with pytest.raises(ValueError, match="cuda:0.*CPU"):
        wl.twist(POINTS, 1, weights=points[:, 0])


def test_a_dtype_that_is_lacking_is_named(xp: Arrays) -> None:
    with pytest.raises(NotImplementedError, match="float16"):
        ni.uniform_filter(xp.put(IMAGE.astype("float16")), device=xp.device)


def test_a_footprint_overrides_a_size() -> None:
    with pytest.warns(UserWarning, match="ignoring size"):
        ours = ni.maximum_filter(IMAGE, 5, np.ones((2, 3)))
    assert_same(ours, ndimage.maximum_filter(IMAGE, (2, 3)))


def test_a_jax_array_is_not_written() -> None:
    points = arrays_of("jax-cpu").put(POINTS)
    with pytest.raises(TypeError, match="immutable"):
        wl.twist(points, 1, out=points)
