"""Sparse × dense products."""

from functools import cached_property
from typing import Any

import numpy as np

from . import _native
from ._call import Call, SupportsDLPack, lacking
from ._native import Array

# float64 holds every integer below this.
_EXACT_LIMIT = 2**53


class SparseMatrix:
    """A SciPy or CuPy sparse matrix of any format, for many products `matrix @ dense`.

    It copies the matrix. That is prepared at the first product, on that operand's device, and once
    more only for another device or precision. A product is float32 if both sides are, and else
    float64. One of integers is exact, or refused. `device` is where host operands are multiplied.
    """

    def __init__(self, matrix: Any, *, device: str | None = None) -> None:
        if not hasattr(matrix, "tocsr"):
            raise TypeError(f"expected a SciPy or CuPy sparse matrix, not {type(matrix).__name__}")
        if len(matrix.shape) != 2:
            raise ValueError(f"the matrix has shape {matrix.shape}, but must have two axes")
        if matrix.dtype.kind not in "biuf":
            lacking(f"a matrix of dtype {matrix.dtype}", "use real numbers")
        self._hold(matrix.tocsr(copy=True), device)

    def _hold(self, compressed: Any, device: str | None) -> None:
        """`compressed` is in CSR or CSC, and nothing changes it."""
        self._source, self._device = compressed, device
        self._prepared: dict[tuple[int | None, str], _native.Sparse] = {}

    @property
    def shape(self) -> tuple[int, int]:
        """Its rows and columns."""
        rows, columns = self._source.shape
        return rows, columns

    @cached_property
    def T(self) -> "SparseMatrix":
        """The transpose, which is also prepared only once."""
        transpose = SparseMatrix.__new__(SparseMatrix)
        transpose._hold(self._source.T, self._device)
        return transpose

    def __matmul__(self, dense: SupportsDLPack) -> Any:
        """Its product with a dense vector or matrix, or with each matrix of a stack."""
        call = Call(dense, self._device)
        if call.first.ndim not in (1, 2, 3):
            raise ValueError(f"the dense side has shape {call.first.shape}, not 1 to 3 axes")
        if self._source.dtype.kind != "f" and not call.first.dtype.startswith("float"):
            self._expect_exact(call.first)
        is_single = call.first.dtype == "float32" and self._source.dtype == "float32"
        dtype = "float32" if is_single else "float64"
        shape, axis = call.first.shape, max(call.first.ndim - 2, 0)
        result = call.new((*shape[:axis], self.shape[0], *shape[axis + 1 :]), dtype)
        self._prepare(call, dtype).multiply(call.converted(call.first, dtype), result.array)
        return result.finish()

    def _expect_exact(self, integers: Array) -> None:
        # Most types are narrow enough, which spares a pass over the values and a wait.
        largest = 2 ** (8 * np.dtype(integers.dtype).itemsize)
        if self._gain * largest >= _EXACT_LIMIT and 0 not in integers.shape:
            if self._gain * max(map(abs, _native.min_max(integers))) >= _EXACT_LIMIT:
                lacking("a product of integers that may reach 2**53", "convert a side to floats")

    @cached_property
    def _gain(self) -> int:
        """The greatest sum of magnitudes in a row."""
        source = self._source
        if source.nnz == 0:
            return 0
        parts = abs(source.data.astype("float64")), source.indices, source.indptr
        return int(type(source)(parts, self.shape).sum(axis=1).max())

    def _prepare(self, call: Call, dtype: str) -> _native.Sparse:
        key = (call.ordinal, dtype)
        if key not in self._prepared:
            csr = self._source.tocsr()
            arrays = call.read(csr.indptr), call.read(csr.indices), call.read(csr.data, dtype)
            self._prepared[key] = _native.Sparse(self.shape, *arrays)
        return self._prepared[key]
