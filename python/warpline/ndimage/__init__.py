"""Filters, geometry and regions, under the signatures and defaults of `scipy.ndimage`.

Integer results are rounded to the nearest level and clamped, once. SciPy's filters truncate after
each axis, so the two can differ by a few levels. `output` is an array, which may be the input, or a
dtype. That is the input's, float32 or float64.
"""

from ._filters import (
    convolve,
    gaussian_filter,
    maximum_filter,
    median_filter,
    minimum_filter,
    uniform_filter,
)
from ._geometry import affine_transform, map_coordinates, rotate
from ._regions import label

__all__ = [
    "affine_transform",
    "convolve",
    "gaussian_filter",
    "label",
    "map_coordinates",
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "rotate",
    "uniform_filter",
]
