"""Filters, geometry and regions, under the signatures and defaults of `scipy.ndimage`.

Integer results are rounded to the nearest level and clamped, once. SciPy's filters truncate after
each axis, so the two can differ by a few levels. `output` is an array, which may be the input, or a
dtype.
"""

from ._filters import (
    convolve,
    gaussian_filter,
    maximum_filter,
    median_filter,
    minimum_filter,
    uniform_filter,
)
from ._geometry import affine_transform, map_coordinates, rotate, shift, zoom
from ._lacking import (
    distance_transform_bf,
    fourier_ellipsoid,
    fourier_gaussian,
    fourier_shift,
    fourier_uniform,
    generic_filter,
    generic_filter1d,
    generic_gradient_magnitude,
    generic_laplace,
    geometric_transform,
    labeled_comprehension,
    vectorized_filter,
    watershed_ift,
)
from ._regions import label

__all__ = [
    "affine_transform",
    "convolve",
    "distance_transform_bf",
    "fourier_ellipsoid",
    "fourier_gaussian",
    "fourier_shift",
    "fourier_uniform",
    "gaussian_filter",
    "generic_filter",
    "generic_filter1d",
    "generic_gradient_magnitude",
    "generic_laplace",
    "geometric_transform",
    "label",
    "labeled_comprehension",
    "map_coordinates",
    "maximum_filter",
    "median_filter",
    "minimum_filter",
    "rotate",
    "shift",
    "uniform_filter",
    "zoom",
    "vectorized_filter",
    "watershed_ift",
]
