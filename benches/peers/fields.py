#!/usr/bin/env python3
"""Times programs and loops from other fields, which have no target. Each docstring defines its job.

Data is f32 and on the card unless a job says otherwise.
"""

from types import ModuleType

# This comes before JAX, and keeps it from taking the card.
from programs import Arrays, both, noise, stepped

# isort: split
import jax
import numpy as np
import torch
from gpu import free_memory
from harness import main
from jobs import RNG, Array


def mixture() -> None:
    """The shares of 32 axis-aligned Gaussians in 2^20 points of 8, and their totals."""

    def job(xp: ModuleType, points: Array, means: Array, precisions: Array) -> Arrays:
        d = points[:, None] - means
        score = (0.5 * xp.log(precisions) - 0.5 * d * d * precisions).sum(2)
        e = xp.exp(score - xp.amax(score, 1, keepdims=True))
        shares = e / e.sum(1, keepdims=True)
        return shares, shares.sum(0)

    both("mixture", job, noise(1 << 20, 8), noise(32, 8), noise(32, 8) + 1, calls=10)


def bilateral() -> None:
    """A 5×5 bilateral filter of a 2,160×3,840×3 picture that wraps around."""

    def job(xp: ModuleType, x: Array) -> Array:
        total, weights = 0, 0
        for down, right in np.ndindex(5, 5):
            other = xp.roll(x, (down - 2, right - 2), (0, 1))
            d, apart = other - x, (down - 2) ** 2 + (right - 2) ** 2
            weight = xp.exp(-10 * (d * d).sum(2, keepdims=True) - apart / 8)
            total, weights = total + weight * other, weights + weight
        return total / weights

    both("bilateral", job, noise(2160, 3840, 3), calls=10)


def bilinear(xp: ModuleType, field: Array, y: Array, x: Array) -> Array:
    """The field is square, and wraps around."""
    side = field.shape[0]
    row, column = (
        xp.floor(it).int() if xp is torch else xp.floor(it).astype("i4") for it in (y, x)
    )
    s, t = y - xp.floor(y), x - xp.floor(x)
    above, below = (
        field[(row + dy) % side, column % side] * (1 - t)
        + field[(row + dy) % side, (column + 1) % side] * t
        for dy in (0, 1)
    )
    return above * (1 - s) + below * s


def advection() -> None:
    """Dye on a 4,096² torus, read bilinearly from up to four cells upstream."""

    def job(xp: ModuleType, dye: Array, down: Array, right: Array, places: Array) -> Array:
        return bilinear(xp, dye, places[:, None] - 4 * down, places - 4 * right)

    both("advection", job, *noise(3, 4096, 4096), np.arange(4096, dtype="f4"), calls=10)


def lennard_jones() -> None:
    """The softened forces on 2^20 atoms, from a list of 48 neighbours within 500 places of each."""

    def job(xp: ModuleType, places: Array, neighbours: Array) -> Array:
        d = places[:, None] - places[neighbours]
        inverse = 1 / ((d * d).sum(2, keepdims=True) + 0.5)
        sixth = inverse * inverse * inverse
        return (d * (sixth * (48 * sixth - 24) * inverse)).sum(1)

    near = (RNG.integers(-500, 500, (1 << 20, 48)) + np.arange(1 << 20)[:, None]) % (1 << 20)
    both("lennard_jones", job, noise(1 << 20, 3), near.astype("i4"), calls=10)


def gram() -> None:
    """XᵀX of 2^23 rows of 8."""
    both("gram", lambda _, x: x.T @ x, noise(1 << 23, 8), calls=10)


def cross_entropy() -> None:
    """The loss and its gradient for 8,192 rows of 32,000 logits."""

    def job(xp: ModuleType, x: Array, labels: Array, classes: Array) -> Arrays:
        shifted = x - xp.amax(x, 1, keepdims=True)
        log_shares = shifted - xp.log(xp.exp(shifted).sum(1, keepdims=True))
        is_right = xp.where(classes == labels[:, None], 1.0, 0.0)
        return -log_shares[classes[:8192], labels], xp.exp(log_shares) - is_right

    labels = RNG.integers(0, 32000, 8192)
    both("cross_entropy", job, noise(8192, 32000), labels, np.arange(32000), calls=10)


def put(xp: ModuleType, a: Array, part: tuple[int | slice, ...], value: Array) -> Array:
    """A copy, with a part replaced."""
    if xp is not torch:
        return a.at[part].set(value)
    a = a.clone()
    a[part] = value
    return a


def burgers() -> None:
    """1,000 Lax-Friedrichs steps of Burgers' equation on a ring of 2^24 cells."""

    def step(xp: ModuleType, state: Arrays) -> Arrays:
        left, right = xp.roll(state[0], 1), xp.roll(state[0], -1)
        return [0.5 * (left + right) - 0.1 * (right * right - left * left)]

    stepped("burgers", step, 1000, [noise(1 << 24)])


def maxwell() -> None:
    """500 steps of Yee's staggered grid, 3,001×3,001, between walls that conduct."""

    def step(xp: ModuleType, state: Arrays) -> Arrays:
        ez, hx, hy = state
        hx = hx - 0.5 * (ez[:, 1:] - ez[:, :-1])
        hy = hy + 0.5 * (ez[1:] - ez[:-1])
        curl = hy[1:, 1:-1] - hy[:-1, 1:-1] - (hx[1:-1, 1:] - hx[1:-1, :-1])
        return [put(xp, ez, np.s_[1:-1, 1:-1], ez[1:-1, 1:-1] + 0.5 * curl), hx, hy]

    stepped("maxwell", step, 500, [noise(3001, 3001), noise(3001, 3000), noise(3000, 3001)])


def seismic() -> None:
    """200 steps of the wave equation to the eighth order in space, on a 4,096² torus."""
    weights = [8 / 5, -1 / 5, 8 / 315, -1 / 560]

    def step(xp: ModuleType, state: Arrays, speed: Array) -> Arrays:
        now, before = state
        curvature = -205 / 36 * now
        for by, weight in enumerate(weights, 1):
            ring = sum(xp.roll(now, it, axis) for axis in (0, 1) for it in (by, -by))
            curvature = curvature + weight * ring
        return [2 * now - before + 0.1 * speed * curvature, now]

    stepped("seismic", step, 200, noise(2, 4096, 4096), noise(4096, 4096))


def life() -> None:
    """2,000 generations of Conway's life on a 100×100 torus of u8."""

    def step(xp: ModuleType, state: Arrays) -> Arrays:
        (alive,) = state
        rows = alive + xp.roll(alive, 1, 0) + xp.roll(alive, -1, 0)
        near = rows + xp.roll(rows, 1, 1) + xp.roll(rows, -1, 1) - alive
        lives = (near | alive) == 3
        return [lives.to(torch.uint8) if xp is torch else lives.astype("u1")]

    stepped("life", step, 2000, [RNG.integers(0, 2, (100, 100), np.uint8)])


def jacobi() -> None:
    """400 Jacobi steps for Poisson's equation in f64 at 2,048², with a fixed and a free wall."""

    def step(xp: ModuleType, state: Arrays, source: Array) -> Arrays:
        (p,) = state
        around = sum(xp.roll(p, by, axis) for axis in (0, 1) for by in (1, -1))
        p = put(xp, 0.25 * (around - source), np.s_[0, :], 0.0)
        return [put(xp, p, np.s_[:, -1], p[:, -2])]

    with jax.enable_x64(True):
        stepped("jacobi", step, 400, [RNG.random((2048, 2048))], RNG.random((2048, 2048)))


def runge_kutta() -> None:
    """100 fourth-order Runge-Kutta steps of the Allen-Cahn equation on a 4,096² torus."""

    def rate(xp: ModuleType, u: Array) -> Array:
        around = sum(xp.roll(u, by, axis) for axis in (0, 1) for by in (1, -1))
        return around - 4 * u + u - u * u * u

    def step(xp: ModuleType, state: Arrays) -> Arrays:
        (u,) = state
        a = rate(xp, u)
        b = rate(xp, u + 0.05 * a)
        c = rate(xp, u + 0.05 * b)
        d = rate(xp, u + 0.1 * c)
        return [u + 0.1 / 6 * (a + 2 * (b + c) + d)]

    stepped("runge_kutta", step, 100, [noise(4096, 4096)])


def tracers() -> None:
    """100 steps of 2^22 particles in a fixed flow on a 1,024² torus, which is read bilinearly."""

    def step(xp: ModuleType, state: Arrays, *flow: Array) -> Arrays:
        return [at + bilinear(xp, speed, *state) for at, speed in zip(state, flow, strict=True)]

    stepped("tracers", step, 100, 1024 * noise(2, 1 << 22), *noise(2, 1024, 1024))


if __name__ == "__main__":
    programs = [mixture, bilateral, advection, lennard_jones, gram, cross_entropy]
    loops = [burgers, maxwell, seismic, life, jacobi, runge_kutta, tracers]
    main(__doc__, programs + loops, free_memory)
