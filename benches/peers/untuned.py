#!/usr/bin/env python3
"""Times the twins of twelve programs that were written from the manual alone.

Each docstring defines its job. Data is f32 and on the card unless a job says otherwise. Each twin
prints the digest of its result, which benches/suite/untuned holds its own result against.
"""

import math
from types import ModuleType

# This comes before JAX, and keeps it from taking the card.
from programs import Arrays

# isort: split
import jax
import jax.numpy as jnp
import numpy as np
import torch
import torch.nn.functional as F
from gpu import free_memory
from harness import Work, is_wanted, main
from jobs import Array, Function, compiled, on_card, timed

# Every side is divided by this, as in benches/suite/untuned.
SHRINK = 1


def noise(seed: int, *shape: int) -> Array:
    """Uniform numbers from a hash of their places, which the benchmarks compute too."""
    x = np.arange(math.prod(shape), dtype="u4") + np.uint32(seed << 28)
    for factor in (0x85EBCA6B, 0xC2B2AE35, 0x85EBCA6B):
        x ^= x >> 15
        x *= np.uint32(factor)
    return ((x >> 8).astype("f4") / 2**24).reshape(shape)


def report(work: str, peer: str, call: Work) -> None:
    if is_wanted(work):
        result = call()
        values = np.asarray(result.cpu() if isinstance(result, torch.Tensor) else result).ravel()
        print(f"{work} by {peer}: digest {(abs(values) * noise(9, values.size)).mean(dtype='f8')}")
        timed(work, peer, call, calls=10, reps=3)


def twins(work: str, by_torch: Function, by_xla: Function, *arrays: Array) -> None:
    """`by_torch` compiles its own parts, and `by_xla` is compiled whole."""
    (_, t, j), whole = on_card(*arrays), jax.jit(by_xla)
    report(work, "torch.compile", lambda: by_torch(*t))
    report(work, "XLA", lambda: whole(*j))


def both(work: str, job: Function, *arrays: Array) -> None:
    twins(work, compiled(lambda *it: job(torch, *it)), lambda *it: job(jnp, *it), *arrays)


def repeated(xp: ModuleType, step: Function, steps: int, unroll: int = 1) -> Function:
    """`steps` times `state = step(xp, state, *fixed)`, with `unroll` of them compiled together."""

    def several(state: Arrays, *fixed: Array) -> Arrays:
        for _ in range(unroll):
            state = step(xp, state, *fixed)
        return state

    def by_xla(state: Arrays, *fixed: Array) -> Array:
        return jax.lax.fori_loop(0, steps // unroll, lambda _, it: several(it, *fixed), state)

    def by_torch(state: Arrays, *fixed: Array) -> Arrays:
        for _ in range(steps // unroll):
            state = once(state, *fixed)
        return state

    once = compiled(several)
    return by_torch if xp is torch else by_xla


def cast(xp: ModuleType, a: Array, dtype: str) -> Array:
    return a.to(getattr(torch, dtype)) if xp is torch else a.astype(dtype)


def padded(xp: ModuleType, a: Array, axis: int, reach: int) -> Arrays:
    """The array moved by each distance up to `reach` along an axis, with zeros outside."""
    widths = [(reach, reach) if it == axis else (0, 0) for it in range(a.ndim)]
    wide = F.pad(a, [n for it in widths[::-1] for n in it]) if xp is torch else jnp.pad(a, widths)
    whole = (slice(None),) * axis
    return [wide[(*whole, slice(by, by + a.shape[axis]))] for by in range(2 * reach + 1)]


def page_rank() -> None:
    """20 rounds of PageRank on 2^21 pages with 2^25 links, which favour the first pages."""
    n = (1 << 21) // SHRINK**2
    source, target = ((it * n).astype("i4") for it in (noise(0, 16 * n), noise(1, 16 * n) ** 2))
    source, target = np.divmod(np.sort(target.astype("i8") * n + source), n)[::-1]
    shares = (1 / np.bincount(source)[source]).astype("f4")
    starts = np.searchsorted(target, np.arange(n + 1))

    def damped(given: Array) -> Array:
        return 0.85 * given + (1 - 0.85 * given.mean())

    def by_torch(starts: Array, source: Array, _: Array, shares: Array) -> Array:
        links = torch.sparse_csr_tensor(starts, source, shares, (n, n), check_invariants=False)
        rank = torch.ones(n, device=shares.device)
        for _ in range(20):
            rank = damp(links @ rank)
        return rank

    def by_xla(_: Array, source: Array, target: Array, shares: Array) -> Array:
        def step(_: ModuleType, rank: Array) -> Array:
            terms = shares * rank[source]
            return damped(jax.ops.segment_sum(terms, target, n, indices_are_sorted=True))

        return repeated(jnp, step, 20)(jnp.ones(n))

    damp, indices = compiled(damped), (it.astype("i4") for it in (starts, source, target))
    twins("page_rank", by_torch, by_xla, *indices, shares)


def particle_in_cell() -> None:
    """4 steps of 2^23 charges on a 512² torus: deposit, solve by FFT, gather and push."""
    n, side = (1 << 23) // SHRINK**2, 512 // SHRINK

    def step(xp: ModuleType, state: Arrays, green: Array) -> Arrays:
        places, speeds = state
        (row, column), (s, t) = cast(xp, xp.floor(places), "int32"), places - xp.floor(places)
        corners = [
            (((row + down) & (side - 1)) * side + ((column + right) & (side - 1)), a * b)
            for down, a in enumerate((1 - s, s))
            for right, b in enumerate((1 - t, t))
        ]
        charge = xp.zeros_like(s[: side * side])
        for cell, part in corners:
            charge = charge.index_add(0, cell, part) if xp is torch else charge.at[cell].add(part)
        potential = xp.fft.irfft2(xp.fft.rfft2(charge.reshape(side, side)) * green)
        fields = [(xp.roll(potential, 1, it) - xp.roll(potential, -1, it)).ravel() for it in (0, 1)]
        pushes = [sum(field[cell] * part for cell, part in corners) for field in fields]
        speeds = speeds + 0.01 * xp.stack(pushes)
        return places + speeds, speeds

    def job(xp: ModuleType) -> Function:
        steps = repeated(xp, step, 4)
        return lambda places, thrown, green: steps((places, thrown - 0.5), green)[1]

    wave = 2 - 2 * np.cos(np.arange(side) * (math.tau / side))
    green = (1 / (wave[:, None] + wave[: side // 2 + 1] + 0.01)).astype("f4")
    twins("particle_in_cell", job(torch), job(jnp), noise(0, 2, n) * side, noise(1, 2, n), green)


def mel_spectrogram() -> None:
    """80 log-mel bands of 128 clips of 480,000 samples, in windows of 400 every 160."""
    clips, samples = 128 // SHRINK, 480_000 // SHRINK

    def job(xp: ModuleType, sound: Array, window: Array, bank: Array) -> Array:
        if xp is torch:
            cut = sound.unfold(1, 400, 160)
        else:
            cut = sound[:, jnp.arange(0, samples - 399, 160)[:, None] + jnp.arange(400)]
        spectrum = xp.fft.rfft(cut * window)
        if xp is torch:
            power = torch.view_as_real(spectrum).square().sum(-1)
        else:
            power = spectrum.real**2 + spectrum.imag**2
        level = xp.log10(xp.clip(power @ bank, 1e-10, None))
        return (xp.maximum(level, xp.amax(level, (1, 2), keepdims=True) - 8) + 4) / 4

    window = np.hanning(401)[:400].astype("f4")
    both("mel_spectrogram", job, noise(0, clips, samples) - 0.5, window, noise(1, 201, 80))


def value_at_risk() -> None:
    """The worst loss within 252 days on 2^20 new paths: its 99th centile, and the mean beyond."""
    paths = (1 << 20) // SHRINK

    def job(xp: ModuleType, seed: Array) -> Array:
        if xp is torch:
            normals = torch.randn(paths, 252, device=seed.device)
        else:
            normals = jax.random.normal(jax.random.key(seed[0]), (paths, 252))
        losses = xp.amax(1 - xp.exp(xp.cumsum(0.0002 + 0.01 * normals, 1)), 1)
        tail = (losses.sort().values if xp is torch else losses.sort())[-(paths // 100) :]
        return xp.stack([tail[0], tail.mean()])

    both("value_at_risk", job, np.ones(1, "i4"))


def ising() -> None:
    """The magnetisation after 50 chequerboard Metropolis sweeps of a 4,096² torus of i8."""
    side = 4096 // SHRINK

    def step(xp: ModuleType, state: Arrays, places: Array) -> Arrays:
        spin, number = state
        if xp is torch:
            draw = torch.rand(side, side, device=spin.device)
        else:
            draw = jax.random.uniform(jax.random.key(number), (side, side))
        around = sum(xp.roll(spin, by, axis) for axis in (0, 1) for by in (1, -1))
        has_turn = (places[:, None] + places + number) & 1 == 0
        flips = has_turn & (draw < xp.exp(cast(xp, spin * around, "float32") * -0.92))
        return xp.where(flips, -spin, spin), number + 1

    def job(xp: ModuleType) -> Function:
        steps = repeated(xp, step, 100)
        return lambda up, at: cast(xp, steps((up, at[0] + 0), at)[0], "float32").mean()

    twins("ising", job(torch), job(jnp), np.ones((side, side), "i1"), np.arange(side, dtype="i4"))


def stereo() -> None:
    """The best of 64 disparities at 1,080×1,920, by absolute differences in blocks of 9×9."""
    shape = (1080 // SHRINK, 1920 // SHRINK)

    def job(xp: ModuleType, left: Array, right: Array, columns: Array) -> Array:
        moved = right[:, xp.clip(columns - columns[:64, None], 0, None)].swapaxes(0, 1)
        costs = abs(left - moved)
        for window in ((1, 9), (9, 1)):
            if xp is torch:
                costs = F.avg_pool2d(costs, window, 1, [it // 2 for it in window])
            else:
                costs = jax.lax.reduce_window(
                    costs, 0.0, jax.lax.add, (1, *window), (1,) * 3, "SAME"
                )
        return cast(xp, costs.argmin(0), "float32")

    both("stereo", job, noise(0, *shape), noise(1, *shape), np.arange(shape[1], dtype="i4"))


def motifs() -> None:
    """How often each of 16 weight matrices of 12 letters scores above 7.5 in 2^24 bases of u8."""
    n = (1 << 24) // SHRINK**2

    def job(xp: ModuleType, bases: Array, weights: Array) -> Array:
        scores: Array = sum(weights[k][:, cast(xp, bases[k : k + n], "int32")] for k in range(12))
        return cast(xp, (scores > 7.5).sum(1), "float32")

    both("motifs", job, (noise(0, n + 11) * 4).astype("u1"), noise(1, 12, 16, 4))


def periodogram() -> None:
    """The Lomb-Scargle power of 8,192 uneven samples at 2^17 frequencies."""
    n, tried = 8192 // SHRINK, (1 << 17) // SHRINK

    def job(xp: ModuleType, times: Array, flux: Array, rates: Array) -> Array:
        y, sin, cos = flux - flux.mean(), xp.sin(rates * times), xp.cos(rates * times)
        ys, yc, cc, cs = (it.sum(1) for it in (sin * y, cos * y, cos * cos, cos * sin))
        ss = n - cc
        return (ss * yc * yc + cc * ys * ys - 2 * cs * yc * ys) / (cc * ss - cs * cs)

    both("periodogram", job, noise(0, n) * 100, noise(1, n), noise(2, tried, 1) * 30 + 0.5)


def perceptron() -> None:
    """10 steps of gradient descent for a 784-256-10 classifier on 16,384 rows, with no TF32."""
    n = 16_384 // SHRINK

    def step(xp: ModuleType, state: Arrays, x: Array, labels: Array, classes: Array) -> Arrays:
        w1, w2, b1, b2 = state
        hidden = xp.clip(x @ w1 + b1, 0, None)
        logits = hidden @ w2 + b2
        shares = logits.softmax(1) if xp is torch else jax.nn.softmax(logits)
        d2 = (shares - cast(xp, classes == labels, "float32")) / n
        d1 = xp.where(hidden > 0, d2 @ w2.T, 0.0)
        slopes = (x.T @ d1, hidden.T @ d2, d1.sum(0), d2.sum(0))
        return tuple(it - 0.5 * slope for it, slope in zip(state, slopes, strict=True))

    def job(xp: ModuleType) -> Function:
        steps = repeated(xp, step, 10)
        return lambda *arrays: steps(arrays[:4], *arrays[4:])[1]

    state = [0.1 * (it - 0.5) for it in (noise(2, 784, 256), noise(3, 256, 10))]
    state += [np.zeros(256, "f4"), np.zeros(10, "f4")]
    data = (noise(0, n, 784) - 0.5, (noise(1, n, 1) * 10).astype("i4"), np.arange(10, dtype="i4"))
    twins("perceptron", job(torch), job(jnp), *state, *data)


def ray_march() -> None:
    """A 2,160×3,840 picture of a floor, a ring and a lattice of balls, in 64 steps a ray."""
    shape = (2160 // SHRINK, 3840 // SHRINK)

    def scene(xp: ModuleType, x: Array, y: Array, z: Array) -> Array:
        u, w = (it - 2 * xp.floor(it * 0.5) - 1 for it in (x, z))
        balls = xp.sqrt(u * u + (y + 0.6) ** 2 + w * w) - 0.4
        ring = xp.sqrt((xp.sqrt(x * x + (y - 0.5) ** 2) - 1) ** 2 + (z - 4) ** 2) - 0.25
        return xp.minimum(xp.minimum(balls, ring), y + 1)

    def step(xp: ModuleType, t: Array, *rays: Array) -> Array:
        return xp.clip(t + scene(xp, *(t * it for it in rays)), None, 20)

    def job(xp: ModuleType) -> Function:
        def aim(v: Array, u: Array) -> Arrays:
            length = xp.sqrt(u * u + v * v + 1)
            return xp.zeros_like(length), u / length, -v / length, 1 / length

        def shade(t: Array, *rays: Array) -> Array:
            x, y, z = (t * it for it in rays)
            slope = scene(xp, x, y + 0.01, z) - scene(xp, x, y, z)
            return xp.clip(100 * slope, 0.1, None) * xp.exp(-0.1 * t)

        def whole(v: Array, u: Array) -> Array:
            t, *rays = first(v, u)
            return last(steps(t, *rays), *rays)

        first, last = (compiled(it) if xp is torch else it for it in (aim, shade))
        steps = repeated(xp, step, 64, unroll=8)
        return whole

    v, u = ((np.arange(it, dtype="f4") - it / 2) / shape[0] for it in shape)
    twins("ray_march", job(torch), job(jnp), v[:, None], u)


def climate() -> None:
    """Each place's trend and share of hot days, in 30 years of 365 days on a 128×256 grid."""

    def job(xp: ModuleType, heat: Array, year: Array) -> Array:
        anomaly = heat - heat.mean(0)
        spread = xp.sqrt((anomaly * anomaly).mean(0))
        trend = (anomaly * year).mean((0, 1)) / (year * year).mean()
        return xp.stack([100 * trend, cast(xp, anomaly > 1.5 * spread, "float32").mean((0, 1))])

    year = np.arange(30, dtype="f4").reshape(30, 1, 1, 1) - 14.5
    both("climate", job, noise(0, 30, 365, 128 // SHRINK, 256 // SHRINK), year)


def lesions() -> None:
    """A 256×512×512 scan is blurred, thresholded, opened, and summed in 256 given regions."""
    shape = (256 // SHRINK, 512 // SHRINK, 512 // SHRINK)
    bell = np.exp(-(np.arange(-6, 7) ** 2) / 4.5)
    taps = (bell / bell.sum()).tolist()

    def found(xp: ModuleType, scan: Array) -> Array:
        for axis in range(3):
            scan = sum(a * b for a, b in zip(taps, padded(xp, scan, axis, 6), strict=True))
            # Otherwise XLA may compute each blur again for every tap of the next.
            scan = scan if xp is torch else jax.lax.optimization_barrier(scan)
        mask = scan > 0.53
        for join in (xp.logical_and, xp.logical_or):
            for it in [it for axis in range(3) for it in padded(xp, mask, axis, 1)[::2]]:
                mask = join(mask, it)
        return mask

    def by_torch(scan: Array, atlas: Array) -> Array:
        at = find(scan).ravel().nonzero()[:, 0]
        return torch.bincount(atlas.ravel()[at], scan.ravel()[at], 256)

    def by_xla(scan: Array, atlas: Array) -> Array:
        return jax.ops.segment_sum(
            scan.ravel(), jnp.where(found(jnp, scan), atlas, -1).ravel(), 256
        )

    find = compiled(lambda scan: found(torch, scan))
    z, y, x = (it // (64 // SHRINK) for it in np.indices(shape, "i4", sparse=True))
    twins("lesions", by_torch, by_xla, noise(0, *shape), z * 64 + y * 8 + x)


PROGRAMS = [page_rank, particle_in_cell, mel_spectrogram, value_at_risk, ising, stereo]
PROGRAMS += [motifs, periodogram, perceptron, ray_march, climate, lesions]

if __name__ == "__main__":
    main(__doc__, PROGRAMS, free_memory)
