"""Tuned GPU and CPU kernels for the arrays that you already have.

Every function takes any array with DLPack, such as NumPy's, CuPy's, PyTorch's or JAX's, with no
copy, and gives back the same library's. It runs where the array is. With `device="cuda"` or
`device="cuda:N"`, a host array goes to that card and its result comes back.

An option that warpline lacks raises `NotImplementedError`; none is ignored.
"""

import sys

from . import _native, ndimage
from ._counting import argsort, bincount, histogram, median, min_max, quantile, sort
from ._gradients import Gradients, VolumeGradients, box_counts, gradients
from ._operations import DeviceInfo, devices, resize, trim
from ._sparse import SparseMatrix
from ._twist import twist

__all__ = [
    "DeviceInfo",
    "Gradients",
    "SparseMatrix",
    "VolumeGradients",
    "argsort",
    "bincount",
    "box_counts",
    "devices",
    "gradients",
    "histogram",
    "median",
    "min_max",
    "ndimage",
    "quantile",
    "resize",
    "sort",
    "trim",
    "twist",
]

# An environment that has not been activated is named by no variable.
_native.add_python_folders([folder for folder in sys.path if isinstance(folder, str)])
