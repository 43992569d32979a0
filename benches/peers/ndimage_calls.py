#!/usr/bin/env python3
"""Times the calls of `scipy.ndimage` that public code makes most, in warpline's Python package.

    ndimage_calls.py [--cpu] [FUNCTION...]

The peer is CuPy's ndimage on CuPy arrays; with --cpu it is SciPy's, on arrays an eighth to a
quarter the size. Calls are whole, warm and synchronised. It exits 1 unless the targets of the last
line are met.
"""

import statistics
import sys
import time
import warnings
from importlib import import_module
from types import ModuleType

import numpy as np
import warpline.ndimage

IS_CPU = "--cpu" in sys.argv
xp = import_module("numpy" if IS_CPU else "cupy")
peer = import_module("scipy.ndimage" if IS_CPU else "cupyx.scipy.ndimage")
SIDE = {2: 2048, 3: 128} if IS_CPU else {2: 4096, 3: 256}
LEAST, MEDIAN = (2, 8) if IS_CPU else (1.2, 5)

# The numbers of axes, and the call. What is not named has SciPy's default, such as order=3.
CALLS = [
    ("23", "gaussian_filter(f32, 2)"),
    ("23", "gaussian_filter(f64, 2)"),
    ("3", "gaussian_filter(i16, 2)"),
    ("2", "gaussian_filter(f32, 10, mode='constant')"),
    ("23", "gaussian_filter1d(f32, 2, axis=0)"),
    ("2", "gaussian_gradient_magnitude(f32, 2)"),
    ("23", "uniform_filter(f32, 7)"),
    ("23", "sobel(f32, 0)"),
    ("23", "convolve(f32, weights)"),
    ("23", "median_filter(f32, 3)"),
    ("2", "median_filter(f64, 3)"),
    ("2", "median_filter(f32, (1, 21))"),
    ("2", "median_filter(f32, (1, 51))"),
    ("2", "percentile_filter(f32, 20, 7)"),
    ("23", "maximum_filter(f32, 3)"),
    ("2", "maximum_filter(f32, footprint=disk)"),
    ("23", "grey_dilation(labels, size=3)"),
    ("23", "binary_dilation(mask)"),
    ("23", "binary_dilation(mask, iterations=5, brute_force=True)"),
    ("2", "binary_dilation(mask, disk)"),
    ("23", "binary_opening(mask)"),
    ("23", "binary_fill_holes(mask)"),
    ("23", "distance_transform_edt(mask)"),
    ("2", "distance_transform_edt(mask, return_indices=True)"),
    ("3", "distance_transform_edt(mask, sampling=(2.5, 0.7, 0.7))"),
    ("23", "label(mask)"),
    ("23", "find_objects(labels)"),
    ("23", "sum_labels(f32, labels, index)"),
    ("2", "center_of_mass(f32, labels, index)"),
    ("2", "maximum(f32, labels, index)"),
    ("23", "zoom(f32, 1.5, order=0)"),
    ("23", "zoom(f32, 1.5, order=1)"),
    ("23", "zoom(f32, 1.5)"),
    ("23", "shift(f32, 2.3, mode='nearest')"),
    ("23", "rotate(f32, 17, reshape=False, order=1)"),
    ("2", "rotate(f32, 17, reshape=False)"),
    ("23", "map_coordinates(f32, places, order=1, mode='nearest')"),
    ("23", "map_coordinates(f32, places)"),
    ("3", "affine_transform(f32, turn, order=1, mode='nearest')"),
    ("3", "affine_transform(f32, turn)"),
]


def inputs(axes: int) -> dict[str, object]:
    """A textured image, a mask of its blobs, and their labels."""
    shape, rng = (SIDE[axes],) * axes, np.random.default_rng(0)
    noise = xp.asarray(rng.random(shape, np.float32))
    smooth = peer.gaussian_filter(noise, 6 if axes == 2 else 3)
    smooth = (smooth - smooth.mean()) / smooth.std()
    mask = smooth > (0.7 if axes == 2 else 1.2)
    labels, count = peer.label(mask)
    f32, turn, (y, x) = 1000 + 150 * smooth + 100 * noise, np.eye(axes), np.ogrid[-5:6, -5:6]
    turn[-2:, -2:] = [[0.98, -0.17], [0.17, 0.98]]
    return {
        **{"f32": f32, "f64": f32.astype("f8"), "i16": f32.astype("i2"), "mask": mask},
        **{"labels": labels, "index": xp.arange(1, int(count) + 1), "turn": xp.asarray(turn)},
        "places": xp.indices(shape, dtype="f4") + 3 * smooth,
        "disk": xp.asarray(x * x + y * y <= 25),
        "weights": xp.asarray(rng.random((3,) * axes, np.float32)),
    }


def milliseconds(module: ModuleType, call: str, names: dict[str, object]) -> float:
    run = eval(f"lambda: module.{call}", {"module": module, **names})
    times: list[float] = []
    while len(times) < 2 or (len(times) < 16 and sum(times[1:]) < 0.15):
        start = time.perf_counter()
        run()
        if not IS_CPU:
            xp.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def main() -> bool:
    warnings.simplefilter("ignore")
    chosen, ratios = {it for it in sys.argv[1:] if it != "--cpu"}, []
    for axes in SIDE:
        names = inputs(axes)
        for call in (it for where, it in CALLS if str(axes) in where):
            if chosen and call.partition("(")[0] not in chosen:
                continue
            theirs = milliseconds(peer, call, names)
            try:
                ours = milliseconds(warpline.ndimage, call, names)
            except (AttributeError, NotImplementedError):
                ours = float("inf")
            ratios.append(theirs / ours)
            times = f"peer {theirs:8.3f} ms, warpline {ours:7.3f}"
            print(f"{axes}-D {call:58} {times} {ratios[-1]:7.2f} x", flush=True)
    least, median = min(ratios), statistics.median(ratios)
    print(
        f"{sum(map(bool, ratios))} of {len(ratios)} calls run; "
        f"the least gain is {least:.2f} (target {LEAST}) "
        f"and the median {median:.2f} (target {MEDIAN})"
    )
    return least < LEAST or median < MEDIAN


if __name__ == "__main__":
    sys.exit(main())
