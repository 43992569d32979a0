"""SciPy's `mode` and `cval` arguments."""

import numpy as np

from .._call import lacking
from .._native import Array


def border(source: Array, mode: str, cval: float) -> tuple[str, float]:
    """The pair as the operations take it, once the source's type is known to hold the constant."""
    if not isinstance(mode, str):
        raise ValueError(f"mode is {mode!r}, but this function takes one name for all axes")
    if not mode.endswith("constant"):
        return mode, 0.0
    if cval != 0 and not _holds(source.dtype, cval):
        lacking(f"cval={cval} for dtype {source.dtype}", "use a value of that type, or floats")
    return mode, cval


def _holds(dtype: str, value: float) -> bool:
    if np.iscomplexobj(value):
        return False
    if dtype.startswith("float"):
        return not float(np.finfo(dtype).max) < abs(value) < np.inf
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return least <= value <= most and value == int(value)
