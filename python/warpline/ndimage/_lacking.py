"""The functions that are left out. They raise `NotImplementedError`, so a caller can fall back."""

from collections.abc import Callable
from typing import NoReturn

from .._call import lacking


def _left_out(name: str, instead: str) -> Callable[..., NoReturn]:
    def function(*arguments: object, **options: object) -> NoReturn:
        lacking(name, instead)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Raises `NotImplementedError`; {instead}."
    return function


_CALLS_BACK = "use SciPy's, which can call back into Python"
_SCIPY = "use SciPy's"

distance_transform_bf = _left_out("distance_transform_bf", "use distance_transform_edt or _cdt")
fourier_ellipsoid = _left_out("fourier_ellipsoid", _SCIPY)
fourier_gaussian = _left_out("fourier_gaussian", _SCIPY)
fourier_shift = _left_out("fourier_shift", _SCIPY)
fourier_uniform = _left_out("fourier_uniform", _SCIPY)
generic_filter = _left_out("generic_filter", _CALLS_BACK)
generic_filter1d = _left_out("generic_filter1d", _CALLS_BACK)
generic_gradient_magnitude = _left_out("generic_gradient_magnitude", _CALLS_BACK)
generic_laplace = _left_out("generic_laplace", _CALLS_BACK)
geometric_transform = _left_out("geometric_transform", _CALLS_BACK)
labeled_comprehension = _left_out("labeled_comprehension", _CALLS_BACK)
value_indices = _left_out("value_indices", _SCIPY)
vectorized_filter = _left_out("vectorized_filter", _CALLS_BACK)
watershed_ift = _left_out("watershed_ift", _SCIPY)
