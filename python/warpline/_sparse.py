"""Sparse × dense products."""

from functools import cached_property
from typing import Any

from . import _native
from ._call import Call, SupportsDLPack


class SparseMatrix:
    """A SciPy or CuPy sparse matrix of any format, for many products `matrix @ dense`.

    It is prepared at the first product, on that operand's device, and once more only for another
    device or precision. Do not change the source meanwhile. A product is float32 if both sides are,
    and else float64. `device` is where host operands are multiplied.
    """

    def __init__(self, matrix: Any, *, device: str | None = None) -> None:
        if not hasattr(matrix, "tocsr"):
            raise TypeError(f"expected a SciPy or CuPy sparse matrix, not {type(matrix).__name__}")
        if len(matrix.shape) != 2:
            raise ValueError(f"the matrix has shape {matrix.shape}, but must have two axes")
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"the matrix has dtype {matrix.dtype}, but must be real")
        self._source, self._device = matrix, device
        self._prepared: dict[tuple[int | None, str], _native.Sparse] = {}

    @property
    def shape(self) -> tuple[int, int]:
        """Its rows and columns."""
        rows, columns = self._source.shape
        return rows, columns

    @cached_property
    def T(self) -> "SparseMatrix":
        """The transpose, which is also prepared only once."""
        return SparseMatrix(self._source.T, device=self._device)

    def __matmul__(self, dense: SupportsDLPack) -> Any:
        """Its product with a dense vector or matrix."""
        call = Call(dense, self._device)
        if call.first.ndim not in (1, 2):
            raise ValueError(f"the dense side has shape {call.first.shape}, not one or two axes")
        is_single = call.first.dtype == "float32" and self._source.dtype == "float32"
        dtype = "float32" if is_single else "float64"
        result = call.new(self.shape[:1] + call.first.shape[1:], dtype)
        self._prepare(call, dtype).multiply(call.converted(call.first, dtype), result.array)
        return result.finish()

    def _prepare(self, call: Call, dtype: str) -> _native.Sparse:
        key = (call.ordinal, dtype)
        if key not in self._prepared:
            csr = self._source.tocsr()
            arrays = call.read(csr.indptr), call.read(csr.indices), call.read(csr.data, dtype)
            self._prepared[key] = _native.Sparse(self.shape, *arrays)
        return self._prepared[key]
