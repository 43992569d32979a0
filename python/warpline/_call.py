"""The operands and results of one call."""

import operator
import re
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._libraries import exportable, library_of
from ._native import Array


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, Any]: ...


ArrayT = TypeVar("ArrayT", bound=SupportsDLPack)

# The dtypes whose values the image operations blend.
SAMPLES = ("uint8", "uint16", "int16", "float32", "float64")


class ArgumentError(ValueError, RuntimeError):
    """Bad input for which SciPy raises `RuntimeError`, and this package promises `ValueError`."""


class Call:
    """The first operand settles where the work runs and whose arrays come back."""

    __slots__ = ("_home", "_library", "_like", "first", "ordinal")

    def __init__(self, first: object, device: str | None, *, only_truth: bool = False) -> None:
        """With `only_truth`, the work asks of each element of `first` only whether it is zero."""
        self._like = exportable(first)
        self._library = library_of(self._like)
        source = self._library.borrow(self._like)
        self._home = source.ordinal
        self.ordinal = self._home if device is None else _ordinal_of(device, self._home)
        source = self._brought(source)
        self.first = source if only_truth else self._as_numbers(source)

    def read(self, operand: object, dtype: str | None = None) -> Array:
        """Another operand, where the work runs, and as a real `dtype` if that is given."""
        operand = exportable(operand)
        array = self._as_numbers(self._brought(library_of(operand).borrow(operand)))
        return array if dtype is None else self.converted(array, dtype)

    def scratch(self, shape: tuple[int, ...], dtype: str) -> Array:
        return Array.zeros(shape, dtype, self.ordinal)

    def converted(self, array: Array, dtype: str) -> Array:
        if array.dtype == dtype:
            return array
        converted = self.scratch(array.shape, dtype)
        _native.convert(array, converted)
        return converted

    def new(self, shape: tuple[int, ...], dtype: str) -> "Result":
        value = self._library.empty(self._like, shape, dtype)
        if value is None:
            target = Array.zeros(shape, dtype, self._home)
        else:
            target = self._library.borrow(value)
        is_direct = self.ordinal == self._home
        return Result(self, value, target, target if is_direct else self.scratch(shape, dtype))

    def given(self, out: object, shape: tuple[int, ...], *inputs: Array) -> "Result":
        """The caller's own output. Where it overlaps `inputs`, the work goes through a copy."""
        if not hasattr(out, "__dlpack_device__"):
            raise TypeError(f"the output must be an array, not {type(out).__name__}")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ValueError("the output is read-only")
        if isinstance(out, np.ndarray) and not (out.dtype.isnative and out.flags.aligned):
            result = self.given(exportable(out), shape)
            result.stands_in_for = out
            return result
        library = library_of(out)
        target = library.borrow(out)
        if target.shape != shape:
            raise ArgumentError(f"the output has shape {target.shape}, but needs {shape}")
        self._expect_reachable(target)
        library.begin_writing(out)
        is_direct = target.ordinal == self.ordinal and not any(map(target.overlaps, inputs))
        array = target if is_direct else self.scratch(shape, target.dtype)
        return Result(self, out, target, array)

    def returned(self, values: NDArray[Any]) -> Any:
        """A few host values as an array of the caller's."""
        if isinstance(self._like, np.ndarray):
            return values
        source = library_of(values).borrow(values)
        result = self.new(source.shape, source.dtype)
        _native.copy(source, result.array)
        return result.finish()

    def adopted(self, result: Array) -> Any:
        return self._library.adopt(self._like, result)

    def _as_numbers(self, array: Array) -> Array:
        """Any byte but zero is a true bool, and Pillow's is 255. This makes each of them 1."""
        if array.dtype != "bool":
            return array
        ones = self.scratch(array.shape, "bool")
        _native.convert(array, ones)
        return ones

    def _brought(self, array: Array) -> Array:
        if array.ordinal == self.ordinal:
            return array
        self._expect_reachable(array)
        copy = self.scratch(array.shape, array.dtype)
        _native.copy(array, copy)
        return copy

    def _expect_reachable(self, array: Array) -> None:
        if array.ordinal not in (None, self.ordinal):
            place = "the CPU" if self.ordinal is None else f"cuda:{self.ordinal}"
            raise ValueError(f"an array is on cuda:{array.ordinal}, but the work is on {place}")


class Result:
    """An operation writes `array`, and `finish` then gives what the caller gets."""

    __slots__ = ("_call", "_target", "_value", "array", "stands_in_for")

    def __init__(self, call: Call, value: Any, target: Array, array: Array) -> None:
        self._call, self._value, self._target, self.array = call, value, target, array
        # The caller's output, where DLPack cannot describe that, as with another byte order.
        self.stands_in_for: NDArray[Any] | None = None

    def work_in(self, dtype: str) -> None:
        """Has the operation write this float type, which is then rounded once."""
        if self.array.dtype != dtype:
            self.array = self._call.scratch(self.array.shape, dtype)

    def finish(self) -> Any:
        array, target = self.array, self._target
        if array.dtype != target.dtype and array.ordinal == target.ordinal:
            _native.convert(array, target)
        elif array is not target:
            _native.copy(self._call.converted(array, target.dtype), target)
        if self._value is None:
            return self._call.adopted(self._target)
        library_of(self._value).finish_writing(self._target)
        if self.stands_in_for is not None:
            self.stands_in_for[...] = self._value
            return self.stands_in_for
        return self._value


def _ordinal_of(device: str, home: int | None) -> int | None:
    match = re.fullmatch(r"cpu|cuda(?::([0-9]{1,9}))?", str(device))
    if match is None:
        raise ValueError(f"device is {device!r}, but must be 'cpu', 'cuda' or 'cuda:N'")
    if match[0] == "cpu":
        return None
    return int(match[1]) if match[1] else home or 0


def on_host(parameter: object) -> NDArray[np.float64]:
    """The values of a small, real parameter, such as a filter's weights, wherever it is."""
    values = fetched(parameter)
    if values.dtype.kind == "c":
        lacking(f"a parameter of dtype {values.dtype}", "pass real numbers")
    return values.astype(np.float64)


def fetched(parameter: object) -> NDArray[Any]:
    """The same in its own dtype. It may be the caller's array, so it must not be changed."""
    parameter = exportable(parameter)
    if isinstance(parameter, np.ndarray) and parameter.dtype.kind in "biufc":
        return parameter
    values: NDArray[Any] = library_of(parameter).fetch(parameter)
    return values


def lacking(option: str, instead: str) -> NoReturn:
    raise NotImplementedError(f"{option} is not implemented; {instead}")


def refuse(**options: object) -> None:
    """Raises for the first of these options that is not None."""
    for name, value in options.items():
        if value is not None:
            lacking(name, "leave it out")


def lengths(name: str, values: Any) -> tuple[int, ...]:
    checked = tuple(map(operator.index, values))
    if checked and not 0 <= min(checked) <= max(checked) < 2**63:
        raise ValueError(f"{name} is {checked}, but each must be from 0 to 2**63 - 1")
    return checked


def axis_index(axis: int, ndim: int) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return axis % ndim


def expect_axes(array: Array, most: int) -> None:
    if not 1 <= array.ndim <= most:
        lacking(f"shape {array.shape}", f"pass 1 to {most} axes")
