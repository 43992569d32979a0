#!/usr/bin/env python3
"""Times calls of the installed package: on tiny arrays, and beside CuPy's median on a GPU."""

import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import warpline as wl


def seconds_per_call(work: Callable[[], object], wait: Callable[[], object], calls: int) -> float:
    def batch() -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        wait()
        return (time.perf_counter() - start) / calls

    batch()
    return statistics.median(batch() for _ in range(7))


def time_tiny_calls(name: str, put: Callable[[Any], Any], wait: Callable[[], object]) -> None:
    """The whole time of a call, which bounds what Python adds to it."""
    points, image = put(np.ones((8, 3), np.float32)), put(np.ones((8, 8), np.uint8))
    for work in (partial(wl.twist, points, 1.0), partial(wl.ndimage.median_filter, image, 3)):
        seconds = seconds_per_call(work, wait, 500)
        print(f"{name}, tiny {work.func.__name__}: {1e6 * seconds:.1f} µs")


def main() -> None:
    time_tiny_calls("NumPy", np.asarray, lambda: None)
    if len(wl.devices()) == 1:
        return
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        time_tiny_calls("PyTorch", lambda a: torch.from_numpy(a).cuda(), torch.cuda.synchronize)
    if importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        wait = cupy.cuda.Device().synchronize
        time_tiny_calls("CuPy", cupy.asarray, wait)
        image = cupy.asarray(np.random.default_rng(0).integers(0, 256, (8192, 8192), np.uint8))
        for module in (importlib.import_module("cupyx.scipy.ndimage"), wl.ndimage):
            seconds = seconds_per_call(partial(module.median_filter, image, 7), wait, 3)
            print(f"{module.__name__}, 7×7 median of 8,192² uint8: {1e3 * seconds:.2f} ms")


if __name__ == "__main__":
    main()
