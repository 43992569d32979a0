#!/usr/bin/env python3
"""Times Numba's threaded loops on the CPU workloads: the peer that uses every core, as we do."""

import math
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np
from harness import cpu_row, main
from numba import float32, njit, prange
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Loop = TypeVar("Loop", bound=Callable[..., None])

RNG = np.random.default_rng(0)


def threaded(loop: Loop) -> Loop:
    return cast(Loop, njit(parallel=True, fastmath=True)(loop))


@threaded
def copy_loop(source: Floats, out: Floats) -> None:
    for i in prange(source.size):
        out[i] = source[i]


@threaded
def twist_loop(points: Floats, out: Floats) -> None:
    for i in prange(len(points)):
        x, y, z, w = points[i, 0], points[i, 1], points[i, 2], points[i, 3]
        c, s = np.cos(float32(0.7) * y), np.sin(float32(0.7) * y)
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = x * c - z * s, y, x * s + z * c, w


@threaded
def sparse_loop(values: Floats, indices: NDArray[np.uint32], dense: Floats, out: Floats) -> None:
    for i in prange(len(values)):
        for column in range(6):
            total = float32(0)
            for k in range(6):
                total += values[i, k] * dense[indices[i, k], column]
            out[i, column] = total


@threaded
def black_scholes_loop(spot: Floats, strike: Floats, time: Floats, out: Floats) -> None:
    half, root = float32(0.5), float32(-math.sqrt(0.5))
    for i in prange(out.size):
        spread = float32(0.2) * np.sqrt(time[i])
        d = (np.log(spot[i] / strike[i]) + float32(0.07) * time[i]) / spread
        paid = strike[i] * np.exp(float32(-0.05) * time[i]) * math.erfc((d - spread) * root)
        out[i] = half * (spot[i] * math.erfc(d * root) - paid)


@threaded
def magnitude_loop(image: NDArray[np.uint8], out: Floats) -> None:
    for y in prange(1, len(image) - 1):
        for x in range(1, image.shape[1] - 1):
            dx = float32(image[y, x - 1]) - float32(image[y, x + 1])
            dy = float32(image[y - 1, x]) - float32(image[y + 1, x])
            out[y, x] = np.sqrt(dx * dx + dy * dy)


@threaded
def gray_scott_loop(u: Floats, v: Floats, next_u: Floats, next_v: Floats) -> None:
    """The fields have a rim of one cell, which repeats the far side of the torus."""
    four, side = float32(4), len(u) - 2
    for y in prange(1, side + 1):
        for x in range(1, side + 1):
            a, b = u[y, x], v[y, x]
            spread_a = u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1] - four * a
            spread_b = v[y - 1, x] + v[y + 1, x] + v[y, x - 1] + v[y, x + 1] - four * b
            feed, r = float32(0.035) * (float32(1) - a), a * b * b
            next_u[y, x] = a + float32(0.16) * spread_a - r + feed
            next_v[y, x] = b + float32(0.08) * spread_b + r - float32(0.1) * b


def copy() -> None:
    source = RNG.random(1 << 28, np.float32)
    target = source.copy()
    cpu_row("copy 1 GiB (read + write)", "Numba", lambda: copy_loop(source, target))


def twist() -> None:
    points = RNG.standard_normal((960_002, 4), np.float32)
    turned = points.copy()
    cpu_row("twist 960002 x 4", "Numba", lambda: twist_loop(points, turned))


def sparse() -> None:
    values, dense = RNG.random((6_000_000, 6), np.float32), RNG.random((3000, 6), np.float32)
    indices, layers = RNG.integers(0, 3000, values.shape, np.uint32), values.copy()
    cpu_row(
        "sparse 6M x 6 . 3000 x 6", "Numba", lambda: sparse_loop(values, indices, dense, layers)
    )


def black_scholes() -> None:
    spot, strike, time = RNG.random((3, 1 << 24), np.float32)
    options, prices = (50 + 100 * spot, 50 + 100 * strike, 0.1 + 2 * time), spot.copy()
    cpu_row("black_scholes", "Numba", lambda: black_scholes_loop(*options, prices))


def magnitude() -> None:
    image, sizes = RNG.integers(0, 256, (8192, 8192), np.uint8), np.ones((8192, 8192), np.float32)
    cpu_row("magnitude", "Numba", lambda: magnitude_loop(image, sizes))


def gray_scott() -> None:
    """100 steps of the job of jobs.py, at 4,096²."""
    start = RNG.random((2, 4098, 4098), np.float32) / 4

    def steps() -> None:
        now, then = start.copy(), np.empty_like(start)
        for _ in range(100):
            now[:, 0], now[:, -1] = now[:, -2], now[:, 1]
            now[:, :, 0], now[:, :, -1] = now[:, :, -2], now[:, :, 1]
            gray_scott_loop(now[0], now[1], then[0], then[1])
            now, then = then, now

    cpu_row("gray_scott 4096", "Numba", steps)


if __name__ == "__main__":
    main(__doc__, [copy, twist, sparse, black_scholes, magnitude, gray_scott])
