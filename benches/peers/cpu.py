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


def filters() -> None:
    image, grey = RNG.random((4096, 4096), np.float32), RNG.integers(0, 256, (4096, 4096), np.uint8)
    out, out8 = image.copy(), grey.copy()
    for source, to, sigma in ((image, out, 1), (image, out, 2), (image, out, 8), (grey, out8, 2)):
        work, size = f"gaussian {sigma} 4096^2 {source.dtype}", (8 * sigma + 1,) * 2
        cpu_row(work, "OpenCV", lambda: cv2.GaussianBlur(source, size, sigma, dst=to))
    cpu_row("box 31 4096^2 float32", "OpenCV", lambda: cv2.blur(image, (31, 31), dst=out))
    for side in (3, 31):
        square = np.ones((side, side), np.uint8)
        cpu_row(f"erode {side} 4096^2 uint8", "OpenCV", lambda: cv2.erode(grey, square, dst=out8))
    taps = RNG.random((5, 5), np.float32)
    cpu_row("convolve 5x5 4096^2 float32", "OpenCV", lambda: cv2.filter2D(image, -1, taps, dst=out))


def geometry() -> None:
    """INTER_AREA is the only one of OpenCV's filters that widens as the image shrinks."""
    image, small = RNG.random((4096, 4096), np.float32), RNG.random((2048, 2048), np.float32)
    rgb = RNG.integers(0, 256, (4096, 4096, 3), np.uint8)
    for work, source, side, method in (
        ("4096^2 to 1500^2 antialiased float32", image, 1500, cv2.INTER_AREA),
        ("4096^2 to 1500^2 area RGB8", rgb, 1500, cv2.INTER_AREA),
        ("2048^2 to 4096^2 bilinear float32", small, 4096, cv2.INTER_LINEAR),
        ("2048^2 to 4096^2 bicubic float32", small, 4096, cv2.INTER_CUBIC),
    ):
        to = cv2.resize(source, (side, side))
        cpu_row(
            f"resize {work}",
            "OpenCV",
            lambda: cv2.resize(source, (side, side), dst=to, interpolation=method),
        )

    y, x = np.indices(image.shape, np.float32) - 2047.5
    rows, columns, out = 0.87 * y + 0.5 * x + 2047.5, 0.87 * x - 0.5 * y + 2047.5, image.copy()
    work = "remap bilinear 4096^2 float32"
    cpu_row(work, "OpenCV", lambda: cv2.remap(image, columns, rows, cv2.INTER_LINEAR, dst=out))


def regions() -> None:
    noise, labels = RNG.random((4096, 4096), np.float32), np.ones((4096, 4096), np.int32)
    for name, field in (("blobs", cv2.GaussianBlur(noise, (33, 33), 4)), ("noise", noise)):
        mask = (field > 0.5).astype(np.uint8)
        cpu_row(f"label {name} 4096^2", "OpenCV", lambda: cv2.connectedComponents(mask, labels, 4))


if __name__ == "__main__":
    print("OpenCV", cv2.__version__, "threads", cv2.getNumThreads())
    main(__doc__, [gradients, twist, sparse, images, filters, geometry, regions])
