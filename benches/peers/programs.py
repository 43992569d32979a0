#!/usr/bin/env python3
"""Times whole programs, stacks and small algebra. Each function's docstring defines its job.

The clock is that of jobs.py. Data is f32 and on the card unless a job says otherwise.
"""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import TypeAlias

# This comes before JAX, and keeps it from taking the card.
from jobs import RNG, Array, Function, compiled, on_card, timed

# isort: split
import cupy as cp
import cupyx.scipy.ndimage as ndi
import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from gpu import free_memory
from harness import main

Arrays: TypeAlias = Sequence[Array]

jax.config.update("jax_default_matmul_precision", "highest")


def noise(*shape: int) -> Array:
    return RNG.random(shape, np.float32)


def pad(xp: ModuleType, a: Array, mode: str) -> Array:
    """By one along both axes."""
    if xp is torch:
        return F.pad(a[None], (1, 1, 1, 1), {"edge": "replicate"}.get(mode, mode))[0]
    return xp.pad(a, 1, mode)


def stepped(work: str, step: Function, steps: int, state: Arrays, *fixed: Array) -> None:
    """`steps` times `state = step(xp, state, *fixed)`, under both compilers."""
    (_, t_state, j_state), (_, t_fixed, j_fixed) = on_card(*state), on_card(*fixed)
    once = compiled(lambda state, *fixed: step(torch, state, *fixed))

    def by_torch() -> None:
        now = t_state
        for _ in range(steps):
            now = once(now, *t_fixed)

    def loop(state: Arrays, *fixed: Array) -> Array:
        return jax.lax.fori_loop(0, steps, lambda _, it: step(jnp, it, *fixed), state, unroll=4)

    by_xla = jax.jit(loop)
    timed(work, "torch.compile", by_torch, reps=3)
    timed(work, "XLA", lambda: by_xla(j_state, *j_fixed), reps=3)


def heat() -> None:
    """120 steps of the 7-point heat equation on a 512³ torus."""

    def step(xp: ModuleType, state: Arrays) -> Arrays:
        (u,) = state
        return [
            u + 0.1 * (sum(xp.roll(u, by, axis) for axis in range(3) for by in (1, -1)) - 6 * u)
        ]

    stepped("heat", step, 120, [noise(512, 512, 512)])


def optical_flow() -> None:
    """200 Horn-Schunck steps at 1,080×1,920, given the three derivatives. Edges repeat."""

    def mean(xp: ModuleType, a: Array) -> Array:
        p = pad(xp, a, "edge")
        sides = p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:]
        return sides * (1 / 6) + (p[:-2, :-2] + p[:-2, 2:] + p[2:, :-2] + p[2:, 2:]) * (1 / 12)

    def step(xp: ModuleType, state: Arrays, ix: Array, iy: Array, it: Array) -> Arrays:
        u, v = (mean(xp, field) for field in state)
        t = (u * ix + v * iy + it) / (0.001 + ix * ix + iy * iy)
        return [u - t * ix, v - t * iy]

    stepped("optical_flow", step, 200, 0 * noise(2, 1080, 1920), *noise(3, 1080, 1920))


def denoise() -> None:
    """100 steps of Chambolle's total variation at 4,096², with a weight of 0.1."""

    def step(xp: ModuleType, state: Arrays, image: Array) -> Arrays:
        py, px = state
        out = (
            image
            - py
            - px
            + pad(xp, py, "constant")[:-2, 1:-1]
            + pad(xp, px, "constant")[1:-1, :-2]
        )
        wide = pad(xp, out, "edge")
        gy, gx = wide[2:, 1:-1] - out, wide[1:-1, 2:] - out
        norm = 1 + xp.sqrt(gy * gy + gx * gx) * 2.5
        return [(py - 0.25 * gy) / norm, (px - 0.25 * gx) / norm]

    stepped("denoise", step, 100, 0 * noise(2, 4096, 4096), noise(4096, 4096))


def lattice_boltzmann() -> None:
    """100 steps of D2Q9 on a 1,024×4,096 torus, bouncing back from a cylinder."""
    moves = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, -1), (-1, 1)]
    weights, back = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4, [0, 3, 4, 1, 2, 7, 8, 5, 6]

    def step(xp: ModuleType, state: Arrays, solid: Array) -> Arrays:
        g = [xp.roll(field, move, (0, 1)) for field, move in zip(state, moves)]
        rho = sum(g[1:], g[0])
        ux = (g[1] - g[3] + g[5] - g[6] - g[7] + g[8]) / rho
        uy = (g[2] - g[4] + g[5] + g[6] - g[7] - g[8]) / rho
        rest, cu = 1 - 1.5 * (ux * ux + uy * uy), [3 * y * uy + 3 * x * ux for y, x in moves]
        level = [w * rho * (rest + c + 0.5 * c * c) for w, c in zip(weights, cu)]
        return [xp.where(solid, g[back[i]], g[i] + 1.6 * (level[i] - g[i])) for i in range(9)]

    start = [np.full((1024, 4096), w * (1 + 0.15 * x), "f4") for w, (_, x) in zip(weights, moves)]
    solid = (np.arange(1024)[:, None] - 512) ** 2 + (np.arange(4096) - 1024) ** 2 < 128**2
    stepped("lattice_boltzmann", step, 100, start, solid)


def n_body() -> None:
    """10 steps of all-pairs gravity among 16,384 bodies, whose places and speeds are 3×N."""

    def step(xp: ModuleType, state: Arrays, mass: Array) -> Arrays:
        place, speed = state
        d = [place[k, None, :] - place[k, :, None] for k in range(3)]
        r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 1e-3
        weight = mass / (r2 * xp.sqrt(r2))
        speed = speed + 0.01 * xp.stack([(it * weight).sum(1) for it in d])
        return [place + 0.01 * speed, speed]

    stepped("n_body", step, 10, [noise(3, 16384), 0 * noise(3, 16384)], noise(16384) / 16384)


def both(work: str, job: Function, *arrays: Array, calls: int = 1) -> None:
    """`job(xp, *arrays)` under both compilers."""
    _, t, j = on_card(*arrays)
    by_torch, by_xla = compiled(lambda *it: job(torch, *it)), jax.jit(lambda *it: job(jnp, *it))
    timed(work, "torch.compile", lambda: by_torch(*t), calls)
    timed(work, "XLA", lambda: by_xla(*j), calls)


def back_projection() -> None:
    """720 filtered views of 1,024 samples, interpolated linearly and summed into 1,024²."""

    def job(xp: ModuleType, rows: Array, sin: Array, cos: Array, x: Array, view: Array) -> Array:
        t = xp.clip(sin * x[:, None] + cos * x + 512.5, 0, 1025)
        i = t.long() if xp is torch else t.astype("i4")
        return (rows[view, i] + (t - xp.floor(t)) * (rows[view, i + 1] - rows[view, i])).sum(0)

    view = np.arange(720)[:, None, None]
    angle, x = (view * (math.pi / 720)).astype("f4"), np.arange(1024, dtype="f4") - 511.5
    rows = np.pad(noise(720, 1024), ((0, 0), (1, 2)))
    both("back_projection", job, rows, np.sin(angle), np.cos(angle), x, view)


def normalise_rows() -> None:
    """(x - mean) / sqrt(variance + 1e-5) of each of 65,536 rows of 2,048."""

    def job(xp: ModuleType, x: Array) -> Array:
        centred = x - x.mean(1, keepdims=True)
        return centred / xp.sqrt((centred * centred).mean(1, keepdims=True) + 1e-5)

    both("normalise_rows", job, noise(65536, 2048), calls=10)


def deconvolve() -> None:
    """20 Richardson-Lucy steps on 128×512×512, by real FFTs. The transfer function is given."""

    def step(xp: ModuleType, state: Arrays, volume: Array, otf: Array) -> Arrays:
        blurred = xp.fft.irfftn(xp.fft.rfftn(state[0]) * otf)
        return [state[0] * xp.fft.irfftn(xp.fft.rfftn(volume / (blurred + 1e-12)) * otf.conj())]

    volume = noise(128, 512, 512) + 0.5
    psf = cp.asarray(volume - 0.5) ** 64
    stepped("deconvolve", step, 20, [0 * volume + 0.5], volume, cp.fft.rfftn(psf / psf.sum()).get())


def cells() -> None:
    """4,096² noise: blur (σ 4), threshold at 0.52, open, fill holes, label, measure, distances."""

    def job(image: Array) -> Arrays:
        mask = ndi.binary_fill_holes(ndi.binary_opening(ndi.gaussian_filter(image, 4) > 0.52))
        labels, count = ndi.label(mask)
        flat, peak = labels.ravel(), cp.zeros(int(count) + 1, "f4")
        area = cp.bincount(flat)
        centre = [cp.bincount(flat, it.ravel()) / area for it in cp.indices(image.shape, "f8")]
        cp.maximum.at(peak, flat, image.ravel())
        return area, centre, peak, ndi.distance_transform_edt(mask)

    image = cp.asarray(noise(4096, 4096))
    timed("cells", "CuPy", lambda: job(image))


def stack_gradients() -> None:
    """Dx, Dy and each frame's own four extremes, of u8 frames."""

    def job(xp: ModuleType, frames: Array) -> Arrays:
        frames = frames.short() if xp is torch else frames.astype("i2")
        wide = F.pad(frames, (2, 2)) if xp is torch else xp.pad(frames, ((0, 0), (0, 0), (2, 2)))
        tall = (
            F.pad(frames, (0, 0, 2, 2)) if xp is torch else xp.pad(frames, ((0, 0), (2, 2), (0, 0)))
        )
        dx, dy = wide[:, :, :-2] - wide[:, :, 2:], tall[:, :-2] - tall[:, 2:]
        return dx, dy, *(end(it, (1, 2)) for it in (dx, dy) for end in (xp.amin, xp.amax))

    for shape in ((128, 1080, 1920), (16384, 128, 128)):
        both(
            "stack gradients {}x{}x{}".format(*shape),
            job,
            RNG.integers(0, 200, shape, np.uint8),
            calls=10,
        )


def stack_twist() -> None:
    """2,000 poses of one mesh of 30,000×3 points, each with its own angle."""

    def job(xp: ModuleType, p: Array, angles: Array) -> Array:
        t = angles[:, None] * p[:, 1]
        c, s = xp.cos(t), xp.sin(t)
        return xp.stack([p[:, 0] * c - p[:, 2] * s, p[:, 1] + 0 * t, p[:, 0] * s + p[:, 2] * c], 2)

    both("stack twist", job, noise(30000, 3), noise(2000), calls=10)


def stack_images() -> None:
    """1,000 images of 256². Each is turned by its own angle; the mask is `image > 0.7`."""
    (c,), (t,), (j,) = on_card(noise(1000, 256, 256))
    weights, in_plane = cp.asarray(noise(1, 5, 5)), np.zeros((3, 3, 3), bool)
    in_plane[1, 1, :] = in_plane[1, :, 1] = True
    angles = torch.deg2rad(0.3 * torch.arange(1000, device="cuda"))
    turns = torch.stack(
        [angles.cos(), -angles.sin(), 0 * angles, angles.sin(), angles.cos(), 0 * angles], 1
    )

    def grid(matrices: Array) -> Array:
        return F.affine_grid(matrices.view(-1, 2, 3), (1000, 1, 256, 256), False)

    turn = compiled(lambda a, it: F.grid_sample(a[:, None], grid(it), align_corners=False))
    quantile = jax.jit(lambda a: jnp.quantile(a.reshape(1000, -1), 0.99, 1))
    mask, filters = c > 0.7, torch.as_tensor(weights)
    timed("stack median 3", "CuPy", lambda: ndi.median_filter(c, (1, 3, 3), mode="nearest"), 10)
    timed("stack convolve 5", "CuPy", lambda: ndi.convolve(c, weights, mode="constant"), 10)
    timed("stack convolve 5", "PyTorch", lambda: F.conv2d(t[:, None], filters[None], padding=2), 10)
    timed(
        "stack resize 224",
        "PyTorch",
        lambda: F.interpolate(t[:, None], 224, mode="bilinear", antialias=True),
        10,
    )
    timed("stack rotate", "torch.compile", lambda: turn(t, turns), 10)
    timed("stack quantile", "XLA", lambda: quantile(j))
    timed("stack quantile", "PyTorch", lambda: t.view(1000, -1).kthvalue(64880, 1))
    timed("stack label", "CuPy", lambda: ndi.label(mask, in_plane))


def small_algebra() -> None:
    """A million positive definite 3×3 matrices; a million 4×4 products; 8,192 tridiagonal lines
    of 8,192.
    """
    a = noise(1 << 20, 3, 3)
    c, t, j = on_card(
        a @ a.transpose(0, 2, 1) + np.eye(3, dtype="f4"), noise(1 << 20, 3, 1), noise(1 << 20, 4, 4)
    )
    for peer, xp, (a, b, m) in (("CuPy", cp, c), ("PyTorch", torch, t), ("XLA", jnp, j)):
        run = jax.jit if xp is jnp else lambda it: it
        solve, matmul = run(xp.linalg.solve), run(xp.matmul)
        timed("solve 2^20 of 3x3", peer, lambda: solve(a, b))
        timed("matmul 2^20 of 4x4", peer, lambda: matmul(m, m), 10)
    eigh = jax.jit(jnp.linalg.eigh)
    timed("eigh 2^20 of 3x3", "XLA", lambda: eigh(j[0]), reps=1)
    below, middle, above, b = (jnp.asarray(it) for it in noise(4, 8192, 8192))
    lines = jax.jit(lambda *it: jax.lax.linalg.tridiagonal_solve(*it[:3], it[3][..., None]))
    bands = below.at[:, 0].set(0), middle + 3, above.at[:, -1].set(0)
    timed("tridiagonal 8192 of 8192", "XLA", lambda: lines(*bands, b))


def large_algebra() -> None:
    """Factorisations of a positive definite matrix. The solve has 16 right-hand sides."""
    works: dict[str, Function] = {
        "solve_4096": lambda a: cp.linalg.solve(a, a[:, :16]),
        "cholesky_4096": cp.linalg.cholesky,
        "qr_4096": cp.linalg.qr,
        "eigh_2048": cp.linalg.eigh,
        "svd_1024": lambda a: cp.linalg.svd(a, full_matrices=False),
    }
    for work, factorise in works.items():
        side = int(work[-4:])
        a = cp.asarray(noise(side, side) - 0.5)
        a = a @ a.T + cp.eye(side, dtype="f4")
        timed(f"large {work}", "CuPy", lambda: factorise(a))


def ranking() -> None:
    """The greatest of each row; distinct values with their counts; rows in their sorted order."""
    values = torch.as_tensor(noise(1 << 26), device="cuda")
    rows, labels = values.view(-1, 1024), (values * 100_000).int()
    order = rows.argsort(1)
    timed("top 10 of 65536x1024", "PyTorch", lambda: rows.topk(10))
    timed("top 100 of 64x1048576", "PyTorch", lambda: values.view(64, -1).topk(100))
    timed("unique 2^26 int32", "PyTorch", lambda: labels.unique(return_counts=True))
    timed("unique 2^26 float32", "PyTorch", lambda: values.unique(return_counts=True))
    timed("take_along_axis 65536x1024", "PyTorch", lambda: rows.gather(1, order))


def principal_components() -> None:
    """Centre 1,000,000×128, and project it on the eight leading eigenvectors of its covariance."""

    def job(xp: ModuleType, x: Array) -> Array:
        centred = x - x.mean(0)
        return centred @ xp.linalg.eigh(centred.T @ centred / (len(x) - 1))[1][:, -8:]

    both("principal_components", job, noise(1_000_000, 128) * np.linspace(1, 3, 128, dtype="f4"))


if __name__ == "__main__":
    steps = [heat, optical_flow, denoise, lattice_boltzmann, n_body, deconvolve]
    others = [back_projection, normalise_rows, cells, principal_components, small_algebra]
    others += [large_algebra, ranking]
    main(__doc__, [*steps, *others, stack_gradients, stack_twist, stack_images], free_memory)
