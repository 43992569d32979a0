"""The filters of warpline.ndimage against SciPy, where SciPy's own tests are too small to tell."""

from typing import Any

import numpy as np
import pytest
from conftest import Arrays, assert_same, noise
from every_function import FILTERS
from scipy import ndimage

import warpline as wl


def check(xp: Arrays, name: str, image: Any, *arguments: Any, **options: Any) -> None:
    ours = xp.get(getattr(wl.ndimage, name)(xp.put(image), *arguments, **options, device=xp.device))
    theirs = getattr(ndimage, name)(image, *arguments, **options)
    assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=3e-6 * max(np.abs(theirs).max(), 1))


@pytest.mark.parametrize("name", FILTERS)
def test_each_filter(xp: Arrays, name: str) -> None:
    check(xp, name, noise((13, 17)), *FILTERS[name])
    check(xp, name, noise((13, 17), "float64"), *FILTERS[name], mode="constant", cval=0.75)


def test_options_of_each_axis(xp: Arrays) -> None:
    volume, modes = noise((7, 8, 9)), ["wrap", "constant", "mirror"]
    check(xp, "gaussian_filter", volume, (1, 2, 0.7), (2, 0, 1), mode=modes, cval=2, truncate=2.5)
    check(xp, "gaussian_filter", volume, 1.5, 3, radius=(None, 2), axes=(2, 0))
    check(xp, "uniform_filter", volume, (2, 3, 4), mode=modes, origin=(-1, 1, -2))
    check(xp, "sobel", volume, 1, mode=modes, cval=-3)
    check(xp, "laplace", volume, mode=modes)
    check(xp, "laplace", volume, axes=1)
    check(xp, "gaussian_gradient_magnitude", volume, 1)
    check(xp, "gaussian_gradient_magnitude", volume, 1, axes=[1])
    check(xp, "correlate", volume, noise((2, 3, 4)), origin=(0, 1, -2))
    check(xp, "median_filter", volume, (2, 5), origin=(2, -1), axes=(2, 0))
    check(xp, "grey_opening", volume[0], None, np.tri(3, 4), noise((3, 4)), origin=(1, 0))


def test_any_number_of_axes(xp: Arrays) -> None:
    array = noise((2, 3, 4, 2, 5, 3))
    check(xp, "gaussian_filter", array, 0.6)
    check(xp, "minimum_filter", array, 2)
    check(xp, "median_filter", array, (1, 3, 3, 1, 3, 1))
    check(xp, "convolve", array, noise((3, 2)), axes=(1, 4))
    check(xp, "uniform_filter", np.array(2.5))


@pytest.mark.parametrize("dtype", ["bool", "int8", "int16", "uint32", "int64", "float64"])
def test_every_real_dtype(xp: Arrays, dtype: str) -> None:
    image = noise((9, 11), dtype)
    image = image >> 12 if dtype == "int64" else image  # SciPy works in float64.
    for name in ["median_filter", "grey_dilation"]:
        ours = getattr(wl.ndimage, name)(xp.put(image), 3, device=xp.device)
        assert_same(xp.get(ours), getattr(ndimage, name)(image, 3))
    check(xp, "gaussian_filter", image, 1, output="float32")


def test_an_integer_is_rounded_and_clamped_once(xp: Arrays) -> None:
    image = noise((9, 11), "uint8")
    for dtype in ["uint8", "int8", "int32"]:
        ours = wl.ndimage.sobel(
            xp.put(image), output=dtype, mode="constant", cval=-300, device=xp.device
        )
        exact = ndimage.sobel(image, output="float64", mode="constant", cval=-300)
        assert_same(
            xp.get(ours), exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
        )


@pytest.mark.parametrize("name", ["grey_opening", "grey_closing", "white_tophat", "black_tophat"])
def test_heights_are_clamped_only_at_the_end(xp: Arrays, name: str) -> None:
    image, heights = noise((9, 11), "uint8"), noise((3, 3), "uint8", seed=1).astype("float64")
    ours = getattr(wl.ndimage, name)(xp.put(image), structure=heights, device=xp.device)
    exact = getattr(ndimage, name)(image.astype("float64"), structure=heights)
    assert_same(xp.get(ours), exact.clip(0, 255).astype("uint8"))


def test_a_raised_bool_is_one(xp: Arrays) -> None:
    mask = xp.put(np.ones((3, 3), bool))
    ours = wl.ndimage.grey_dilation(mask, structure=np.ones((3, 3)), device=xp.device)
    assert_same(xp.get(ours).view("uint8"), np.ones((3, 3), "uint8"))


def test_complex_arrays_go_as_two_parts(xp: Arrays) -> None:
    image, weights = noise((9, 11)) + 1j * noise((9, 11), seed=1), noise((2, 3)) + 0.5j
    check(xp, "uniform_filter", image, mode="constant", cval=1 - 2j)
    check(xp, "correlate", image, weights, mode="constant", cval=1 - 2j)
    check(xp, "convolve1d", image.real, weights[0])
