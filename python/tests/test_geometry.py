"""The geometric functions against SciPy, on arrays of every library and on stacks."""

from typing import Any

import numpy as np
import pytest
from conftest import Arrays, assert_close, assert_same, noise
from scipy import ndimage
from test_ndimage import MODES, check

import warpline as wl
from warpline import ndimage as ni

ORDERS = [0, 1, 3, 4]
MATRIX = np.array([[0.913, 0.317, -2.113], [-0.219, 1.131, 1.371], [0, 0, 1]])


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_types(xp: Arrays, order: int, dtype: str) -> None:
    check(xp, "rotate", noise((13, 21), dtype), 31.7, order=order, cval=1)
    check(xp, "rotate", noise((13, 21, 3), dtype), -107.3, (0, 1), False, order=order)
    check(xp, "rotate", noise((2, 7, 3, 8), dtype), 12, (-1, 1), order=order, mode="mirror")
    check(xp, "zoom", noise((6, 7, 3), dtype), (1.7, 0.6, 1), order=order, mode="mirror")


@pytest.mark.parametrize("mode", [*MODES, "grid-constant", "grid-wrap"])
@pytest.mark.parametrize("order", ORDERS)
def test_modes(xp: Arrays, order: int, mode: str) -> None:
    image, volume = noise((13, 16)), noise((12, 13, 14))
    options: dict[str, Any] = {"order": order, "mode": mode, "cval": 0.5}
    check(xp, "affine_transform", image, MATRIX, **options)
    check(xp, "affine_transform", image, MATRIX[:2, :2], (1.313, -3.107), (7, 20), **options)
    check(xp, "affine_transform", volume, MATRIX / 3, 0.211, (3, 4, 5), **options)
    check(xp, "affine_transform", image[0], [0.713], -1.1, **options)
    check(xp, "shift", image, (2.3, -4.1), **options)
    for places in [9 * noise((2, 3, 2, 6, 5), "float64") + 7, 9 * noise((2, 9)) + 7]:
        ours = ni.map_coordinates(xp.put(image), xp.put(places), **options, device=xp.device)
        assert_close(xp.get(ours), ndimage.map_coordinates(image, places, **options), "float32")


@pytest.mark.parametrize("grid_mode", [False, True])
def test_a_zoom_breaks_ties_as_scipys_does(xp: Arrays, grid_mode: bool) -> None:
    labels = np.arange(22 * 34 * 7, dtype=np.int32).reshape(22, 34, 7)
    options: dict[str, Any] = {"order": 0, "mode": "nearest", "grid_mode": grid_mode}
    for factor in [1.5, 0.5, 0.7, 2.5]:
        ours = ni.zoom(xp.put(labels), factor, **options, device=xp.device)
        assert_same(xp.get(ours), ndimage.zoom(labels, factor, **options))


def test_each_frame_has_its_own_places(xp: Arrays) -> None:
    stack, angles = noise((3, 9, 10)), np.array([10.0, -75.5, 200.0], np.float32)
    matrices, maps = MATRIX[:2] + noise((3, 2, 3), "float64") / 9, 4 * noise((2, 3, 5, 6)) + 4
    options: dict[str, Any] = {"order": max(ORDERS), "mode": "mirror"}
    on: dict[str, Any] = {**options, "axes": (1, 2), "device": xp.device}
    turned = xp.get(ni.rotate(xp.put(stack), xp.put(angles), reshape=False, **on))
    warped = xp.get(ni.affine_transform(xp.put(stack), xp.put(matrices), **on))
    remapped = xp.get(ni.map_coordinates(xp.put(stack), xp.put(maps), **on))
    resized = xp.get(wl.resize(xp.put(stack), (4, 13), axes=(1, 2), device=xp.device))
    for index, frame in enumerate(stack):
        angle, places = float(angles[index]), maps[:, index]
        alone = ndimage.rotate(frame, angle, reshape=False, **options)
        assert_close(turned[index], alone, "float32")
        alone = ndimage.affine_transform(frame, matrices[index], **options)
        assert_close(warped[index], alone, "float32")
        assert_close(remapped[index], ndimage.map_coordinates(frame, places, **options), "float32")
        assert_close(resized[index], wl.resize(frame, (4, 13)), "float32")


@pytest.mark.parametrize("mode", [*MODES, "grid-constant", "grid-wrap"])
def test_spline_coefficients(xp: Arrays, mode: str) -> None:
    image = noise((33, 34), "float64")
    for order in range(2, 6):
        check(xp, "spline_filter", image, order, mode=mode)
        check(xp, "spline_filter1d", image, order, 0, mode=mode)
        check(xp, "shift", image, (0.3, 0), order=order, mode=mode, prefilter=False)


def test_an_output_may_have_another_byte_order() -> None:
    image = noise((5, 6)).astype(np.dtype("f4").newbyteorder())
    expected = ndimage.shift(image, 0.4)
    assert ni.shift(image, 0.4, output=image) is image
    assert_close(image.astype("f4"), expected, "float32")


def test_a_wrong_count_of_angles_names_both() -> None:
    with pytest.raises(ValueError, match="2 angles for 3 frames"):
        ni.rotate(noise((3, 4, 4)), [1, 2], (1, 2), reshape=False, order=1)


def test_each_frames_matrix_must_be_affine() -> None:
    stack = noise((2, 4, 4))
    ours = ni.affine_transform(stack, np.stack([MATRIX] * 2), axes=(1, 2))
    assert_close(ours[1], ndimage.affine_transform(stack[1], MATRIX), "float32")
    with pytest.raises(ValueError, match="not affine"):
        ni.affine_transform(stack, np.ones((2, 3, 3)), axes=(1, 2))
