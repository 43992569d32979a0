#!/usr/bin/env python3
"""Times OpenCV, SciPy and NumPy on the CPU: medians, with outputs reused where they allow it.

SciPy and NumPy use one core here; threaded.py has peers that use them all.
"""

import cv2
import numpy as np
import scipy.sparse
from harness import cpu_row, main

RNG = np.random.default_rng(0)


def gradients() -> None:
    image = RNG.integers(0, 256, (8192, 8192), np.uint8)
    outputs = np.ones((2, *image.shape), np.int16)

    def both() -> None:
        for out, order in zip(outputs, ((1, 0), (0, 1))):
            cv2.minMaxLoc(cv2.Sobel(image, cv2.CV_16S, *order, dst=out, ksize=1))

    cpu_row("gradients+minmax 8192^2", "OpenCV", both)


def twist() -> None:
    points = RNG.standard_normal((960_002, 4), np.float32)
    twisted = points.copy()

    def once() -> None:
        turn = 0.7 * points[:, 1]
        c, s = np.cos(turn), np.sin(turn)
        twisted[:, 0] = points[:, 0] * c - points[:, 2] * s
        twisted[:, 2] = points[:, 0] * s + points[:, 2] * c

    cpu_row("twist 960002 x 4", "NumPy", once)


def sparse() -> None:
    n = 6_000_000
    parts = (
        RNG.random(6 * n, np.float32),
        RNG.integers(0, 3000, 6 * n, np.int32),
        np.arange(n + 1) * 6,
    )
    matrix, dense = scipy.sparse.csr_matrix(parts, (n, 3000)), RNG.random((3000, 6), np.float32)
    cpu_row("sparse 6M x 6 . 3000 x 6", "SciPy", lambda: matrix @ dense)


def images() -> None:
    grey = RNG.integers(0, 256, (4096, 4096), np.uint8)
    smooth = grey.copy()
    for size in (3, 5, 7):
        work = f"median {size}x{size} 4096^2 uint8"
        cpu_row(work, "OpenCV", lambda: cv2.medianBlur(grey, size, dst=smooth))

    rgba = RNG.integers(0, 256, (4096, 4096, 4), np.uint8)
    turned, turn = rgba.copy(), cv2.getRotationMatrix2D((2047.5, 2047.5), 30, 1)
    work = "rotate 30 bilinear 4096^2 RGBA8"
    cpu_row(work, "OpenCV", lambda: cv2.warpAffine(rgba, turn, (4096, 4096), dst=turned))


if __name__ == "__main__":
    print("OpenCV", cv2.__version__, "threads", cv2.getNumThreads())
    main(__doc__, [gradients, twist, sparse, images])
