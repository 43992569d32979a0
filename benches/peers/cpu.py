#!/usr/bin/env python3
"""Times OpenCV, SciPy and NumPy on the CPU workloads: medians, outputs reused where they allow it.

Usage: cpu.py [--json FILE]
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import cv2
import numpy as np
import scipy.sparse

ROWS: list[dict[str, object]] = []


def row(work: str, peer: str, fn: Callable[[], object]) -> None:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        fn()
        times.append(1e3 * (time.perf_counter() - start))
    ms = statistics.median(times[1:])
    print(f"{work:32} {peer:8} {ms:10.2f} ms", flush=True)
    ROWS.append({"work": f"cpu {work}", "peer": peer, "ms": ms})


def main() -> None:
    rng = np.random.default_rng(0)
    image = rng.integers(0, 256, (8192, 8192), np.uint8)
    outputs = np.ones((2, *image.shape), np.int16)

    def gradients() -> None:
        for out, order in zip(outputs, ((1, 0), (0, 1))):
            cv2.minMaxLoc(cv2.Sobel(image, cv2.CV_16S, *order, dst=out, ksize=1))

    row("gradients+minmax 8192^2", "OpenCV", gradients)

    points = rng.standard_normal((960_002, 4), np.float32)
    twisted = points.copy()

    def twist() -> None:
        turn = 0.7 * points[:, 1]
        c, s = np.cos(turn), np.sin(turn)
        twisted[:, 0] = points[:, 0] * c - points[:, 2] * s
        twisted[:, 2] = points[:, 0] * s + points[:, 2] * c

    row("twist 960002 x 4", "NumPy", twist)

    n = 6_000_000
    parts = (
        rng.random(6 * n, np.float32),
        rng.integers(0, 3000, 6 * n, np.int32),
        np.arange(n + 1) * 6,
    )
    matrix, dense = scipy.sparse.csr_matrix(parts, (n, 3000)), rng.random((3000, 6), np.float32)
    row("sparse 6M x 6 . 3000 x 6", "SciPy", lambda: matrix @ dense)

    small = image[:4096, :4096].copy()
    smooth = small.copy()
    for size in (3, 5, 7):
        row(
            f"median {size}x{size} 4096^2 uint8",
            "OpenCV",
            lambda: cv2.medianBlur(small, size, dst=smooth),
        )

    rgba = image.reshape(4096, 4096, 4)
    turned, turn = rgba.copy(), cv2.getRotationMatrix2D((2047.5, 2047.5), 30, 1)
    row(
        "rotate 30 bilinear 4096^2 RGBA8",
        "OpenCV",
        lambda: cv2.warpAffine(rgba, turn, (4096, 4096), dst=turned),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json")
    args = parser.parse_args()
    print("OpenCV", cv2.__version__, "threads", cv2.getNumThreads())
    main()
    if args.json:
        with open(args.json, "w") as out:
            json.dump(ROWS, out, indent=1)
