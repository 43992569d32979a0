"""Each test that takes `xp` runs once for every array library and device on this machine."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

import warpline as wl

# New arrays and scratch start as NaNs, so that a read of stale memory shows.
os.environ.setdefault("WARPLINE_TEST_POISON", "1")
# JAX would otherwise take most of the card, and narrow 64-bit arrays.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
os.environ.setdefault("JAX_ENABLE_X64", "1")


@dataclass
class Arrays:
    """One library on one device. Every call gets `device`."""

    name: str
    put: Callable[[NDArray[Any]], Any]
    fetch: Callable[[Any], NDArray[Any]] = np.asarray
    device: str | None = None

    def get(self, result: Any) -> NDArray[Any]:
        """The values of a result, which must be this library's array, on its device."""
        like = self.put(np.zeros(1, np.uint8))
        assert type(result) is type(like)
        assert result.__dlpack_device__() == like.__dlpack_device__()
        return self.fetch(result)

    def needs_mutation(self) -> None:
        if self.name.startswith("jax"):
            pytest.skip("JAX's arrays are immutable")


def needs_card() -> None:
    if len(wl.devices()) == 1:
        if os.environ.get("WARPLINE_REQUIRE_GPU") == "1":
            pytest.fail("there is no GPU")
        pytest.skip("there is no GPU")


def arrays_of(name: str) -> Arrays:
    package, _, place = name.partition("-")
    if place == "cuda":
        needs_card()
    if package == "numpy":
        return Arrays(name, np.array, device=place)
    library = pytest.importorskip(package)
    if package == "cupy":
        return Arrays(name, library.array, library.asnumpy)
    if package == "torch":
        return Arrays(
            name, lambda a: library.from_numpy(a.copy()).to(place), lambda t: t.cpu().numpy()
        )
    return Arrays(name, lambda a: library.device_put(a, library.devices(place)[0]))


@pytest.fixture(
    params=[
        "numpy-cpu",
        "numpy-cuda",
        "cupy-cuda",
        "torch-cpu",
        "torch-cuda",
        "jax-cpu",
        "jax-cuda",
    ]
)
def xp(request: pytest.FixtureRequest) -> Arrays:
    return arrays_of(request.param)


def noise(shape: int | tuple[int, ...], dtype: str = "float32", seed: int = 0) -> NDArray[Any]:
    """Floats from -1 to 1, or integers over their whole range."""
    random = np.random.default_rng(seed)
    if dtype.startswith("float"):
        return random.uniform(-1, 1, shape).astype(dtype)
    if dtype == "bool":
        return np.asarray(random.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    return np.asarray(
        random.integers(limits.min, limits.max, shape, np.dtype(dtype), endpoint=True)
    )


def eventually(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def assert_same(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_close(actual: NDArray[Any], exact: NDArray[Any], dtype: str) -> None:
    """`exact` is in floats. Integers must be its nearest level, or either one near a tie."""
    assert (actual.dtype.name, actual.shape) == (dtype, exact.shape)
    if not dtype.startswith("float"):
        exact = exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    tolerance = {"uint8": 0.51, "float32": 3e-5, "float64": 1e-12}.get(dtype, 1.0)
    np.testing.assert_allclose(actual, exact, rtol=0, atol=tolerance)
