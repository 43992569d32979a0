"""warpline.ndimage against SciPy."""

import inspect
from typing import Any

import numpy as np
import pytest
from conftest import Arrays, assert_close, assert_same, noise
from every_function import LEFT_OUT
from scipy import ndimage

import warpline as wl

MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]


def check(xp: Arrays, name: str, image: Any, *arguments: Any, **options: Any) -> None:
    """Ours against SciPy's, which works in float64 so as not to truncate."""
    ours = getattr(wl.ndimage, name)(xp.put(image), *arguments, **options, device=xp.device)
    exact = getattr(ndimage, name)(image.astype(np.float64), *arguments, **options)
    if name in ("minimum_filter", "maximum_filter", "median_filter"):
        assert_same(xp.get(ours), exact.astype(image.dtype))
    else:
        assert_close(xp.get(ours), exact, image.dtype.name)


@pytest.mark.parametrize("name", LEFT_OUT)
def test_a_function_that_is_left_out_says_so(name: str) -> None:
    assert name in ndimage.__all__
    with pytest.raises(NotImplementedError, match=name):
        getattr(wl.ndimage, name)(noise(3), len)


@pytest.mark.parametrize("name", sorted({*wl.ndimage.__all__} - {*LEFT_OUT}))
def test_signatures_are_scipys(name: str) -> None:
    ours = ["device", "axes"] if name in ("affine_transform", "map_coordinates") else ["device"]

    def parameters(module: Any) -> list[tuple[str, Any, Any]]:
        all_of_them = inspect.signature(getattr(module, name)).parameters.values()
        return [(it.name, it.kind, it.default) for it in all_of_them if it.name not in ours]

    assert parameters(wl.ndimage) == parameters(ndimage)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
def test_filters_with_default_options(xp: Arrays, dtype: str) -> None:
    image = noise((23, 31), dtype)
    check(xp, "gaussian_filter", image, 1.5)
    check(xp, "uniform_filter", image)
    check(xp, "minimum_filter", image, (4, 3))
    check(xp, "maximum_filter", image, footprint=np.ones((2, 5)))
    check(xp, "convolve", image, noise((3, 5), "float64") / 4)
    if dtype != "float64":
        check(xp, "median_filter", image, 7)


@pytest.mark.parametrize("mode", MODES)
def test_filter_modes(xp: Arrays, mode: str) -> None:
    image, border = noise((12, 17)), {"mode": mode, "cval": 0.25}
    check(xp, "gaussian_filter", image, (2, 0.5), **border)
    check(xp, "uniform_filter", image, (4, 5), **border)
    check(xp, "maximum_filter", image, 5, **border)
    check(xp, "median_filter", image, 5, **border)
    check(xp, "convolve", image, noise((4, 2)), **border)


def test_axes_channels_and_origins(xp: Arrays) -> None:
    photo = noise((14, 11, 3))
    check(xp, "gaussian_filter", photo, (1, 2), axes=(1, -3))
    check(xp, "uniform_filter", photo, 3, axes=1)
    check(xp, "minimum_filter", noise(9), 3)
    check(xp, "median_filter", photo, (3, 3, 1))
    check(xp, "median_filter", photo, 3, axes=(0, 1))
    check(xp, "convolve", photo, noise((3, 4, 1)))
    check(xp, "convolve", photo, noise(4), axes=(1,))
    for origin in [(-2, 1), (1, -1), -1]:
        check(xp, "convolve", photo[..., 0], noise((4, 3)), origin=origin)


def test_masks_stay_masks(xp: Arrays) -> None:
    for name in ["minimum_filter", "maximum_filter", "median_filter"]:
        check(xp, name, noise((9, 8), "bool"), 3)


def test_parameters_may_be_the_librarys_arrays(xp: Arrays) -> None:
    image, weights = noise((8, 9)), noise((3, 3))
    ours = wl.ndimage.convolve(xp.put(image), xp.put(weights), device=xp.device)
    assert_close(xp.get(ours), ndimage.convolve(image, weights), "float32")


def test_output_as_a_dtype(xp: Arrays) -> None:
    image = noise((9, 8), "int8")
    ours = wl.ndimage.gaussian_filter(xp.put(image), 1, output=np.float64, device=xp.device)
    assert_close(xp.get(ours), ndimage.gaussian_filter(image, 1, output=np.float64), "float64")


def test_output_as_an_array_or_the_input(xp: Arrays) -> None:
    xp.needs_mutation()
    image = noise((19, 18), "uint8")
    source, wide = xp.put(image), xp.put(np.zeros((19, 36), np.uint8))
    wl.ndimage.median_filter(source, 5, output=wide[:, ::2], device=xp.device)
    assert wl.ndimage.median_filter(source, 5, output=source, device=xp.device) is source
    assert_same(xp.get(source), ndimage.median_filter(image, 5))
    assert_same(xp.get(wide)[:, ::2], ndimage.median_filter(image, 5))
    assert not xp.get(wide)[:, 1::2].any()
