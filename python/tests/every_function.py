"""One call of each public function, for the tests of what must hold for them all."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

import warpline as wl
from warpline import ndimage as ni

LINEAR: dict[str, Any] = {"order": 1, "mode": "grid-constant"}

LEFT_OUT = [name for name in ni.__all__ if getattr(ni, name).__module__.endswith("_lacking")]

MEASUREMENTS = ["center_of_mass", "extrema", "mean", "standard_deviation", "sum", "sum_labels"]
MEASUREMENTS += ["maximum", "maximum_position", "minimum", "minimum_position", "variance"]


def of_mask(name: str) -> Callable[..., Any]:
    return lambda a, **on: getattr(ni, name)(a > 128, **on)


def by_label(name: str) -> Callable[..., Any]:
    return lambda a, **on: getattr(ni, name)(a, a // 64, [1, 2], **on)


# Each takes a square image of uint8, and perhaps a `device`.
CALLS: dict[str, Callable[..., Any]] = {
    "argsort": wl.argsort,
    "bincount": lambda a, **on: wl.bincount(a.ravel(), **on),
    "box_counts": wl.box_counts,
    "devices": lambda a, **on: wl.devices()[-1].id,
    "gradients": wl.gradients,
    "histogram": wl.histogram,
    "min_max": wl.min_max,
    "median": lambda a, **on: wl.median(a, 0, **on),
    "quantile": lambda a, **on: wl.quantile(a, [0.25, 0.5], **on),
    "resize": lambda a, **on: wl.resize(a, (len(a) // 2, 2 * len(a)), **on),
    "sort": wl.sort,
    "SparseMatrix": lambda a, **on: wl.SparseMatrix(sparse.eye_array(len(a)), **on) @ a,
    "trim": lambda a, **on: wl.trim(),
    "twist": lambda a, **on: wl.twist(a.reshape(-1, 4) / 256.0, 1, weights=a.ravel()[::4], **on),
    "affine_transform": lambda a, **on: ni.affine_transform(a, [0.7, 1.1], **LINEAR, **on),
    "convolve": lambda a, **on: ni.convolve(a, np.ones((3, 3)) / 9, **on),
    "gaussian_filter": lambda a, **on: ni.gaussian_filter(a, 1, output="f4", **on),
    "label": lambda a, **on: ni.label(a > 128, **on),
    **{name: of_mask(name) for name in ni.__all__ if name.startswith("binary_")},
    **{name: of_mask(name) for name in ["distance_transform_cdt", "distance_transform_edt"]},
    **{name: by_label(name) for name in MEASUREMENTS},
    "find_objects": ni.find_objects,
    "generate_binary_structure": lambda a, **on: ni.generate_binary_structure(2, 1, **on),
    "iterate_structure": lambda a, **on: ni.iterate_structure(a[:3, :3] > 128, 2, **on),
    "ndimage.histogram": lambda a, **on: ni.histogram(a, 0, 256, 4, a // 64, **on),
    "ndimage.median": by_label("median"),
    "map_coordinates": lambda a, **on: ni.map_coordinates(a, a.reshape(2, -1), **LINEAR, **on),
    "maximum_filter": lambda a, **on: ni.maximum_filter(a, 3, **on),
    "median_filter": lambda a, **on: ni.median_filter(a, 3, **on),
    "minimum_filter": lambda a, **on: ni.minimum_filter(a, 3, **on),
    "rotate": lambda a, **on: ni.rotate(a, 10, **LINEAR, **on),
    "shift": lambda a, **on: ni.shift(a, 1.5, **LINEAR, **on),
    "spline_filter": ni.spline_filter,
    "spline_filter1d": ni.spline_filter1d,
    "zoom": lambda a, **on: ni.zoom(a, 1.5, **on),
    "uniform_filter": ni.uniform_filter,
}


def _with(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    return lambda a, **on: function(a, *arguments, **on)


# The arguments that follow the image.
FILTERS: dict[str, tuple[Any, ...]] = {
    "correlate": (np.eye(3) / 3,),
    "percentile_filter": (20, (3, 4)),
    "rank_filter": (2, None, np.eye(4)),
    **dict.fromkeys(["convolve1d", "correlate1d"], ([0.5, -0.25, 0.125, 0.25],)),
    **dict.fromkeys(["gaussian_filter1d", "gaussian_gradient_magnitude", "gaussian_laplace"], (1,)),
    **dict.fromkeys(["laplace", "prewitt", "sobel"], ()),
    **dict.fromkeys(["maximum_filter1d", "minimum_filter1d", "uniform_filter1d"], (4,)),
    **dict.fromkeys(["grey_closing", "grey_dilation", "grey_erosion", "grey_opening"], ((2, 3),)),
    **dict.fromkeys(["black_tophat", "white_tophat"], (None, np.tri(3))),
    **dict.fromkeys(["morphological_gradient", "morphological_laplace"], (3,)),
}
CALLS |= {name: _with(getattr(ni, name), *arguments) for name, arguments in FILTERS.items()}
