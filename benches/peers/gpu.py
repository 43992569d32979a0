#!/usr/bin/env python3
"""Times what a user would pick instead of this crate, on the standard workloads.

Needs an NVIDIA GPU with CuPy and PyTorch.

Device figures are medians of CUDA-event timings over random data that is already on the
card. "host" figures are wall-clock medians from pageable NumPy arrays to NumPy arrays.
"""

import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TypeAlias

import cupy as cp
import cupyx
import cupyx.scipy.ndimage as cndi
import cupyx.scipy.sparse as csparse
import numpy as np
import torch
import torch.nn.functional as F
from harness import Timer, Work, is_wanted, main, record

# Either library's array: the workloads are written once for both.
Array: TypeAlias = cp.ndarray | torch.Tensor

# As in benches/suite/support.rs.
CACHES_PER_ROTATION = 8

warnings.filterwarnings("ignore", message="Sparse")


def device_ms(fn: Work, reps: int = 15) -> float:
    for _ in range(3):
        fn()
    times: list[float] = []
    for _ in range(reps):
        start, stop = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        fn()
        stop.record()
        stop.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, stop))
    return statistics.median(times)


def wall_ms(fn: Work, reps: int = 7) -> float:
    times: list[float] = []
    for _ in range(reps + 2):
        cp.cuda.Device().synchronize()
        start = time.perf_counter()
        fn()
        cp.cuda.Device().synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[2:])


def row(
    work: str, peer: str, fn: Work, nbytes: int | None = None, timer: Timer = device_ms
) -> None:
    record(work, peer, fn, timer, nbytes)


def rotation(nbytes: int) -> range:
    """The sets of buffers that work of this size takes turns with, so as not to run from the L2."""
    cache = cp.cuda.Device().attributes["L2CacheSize"]
    return range(1 if nbytes > cache else -(-CACHES_PER_ROTATION * cache // nbytes))


def rotating_row(
    work: str, peer: str, fn: Callable[[Array], object], inputs: Sequence[Array], nbytes: int
) -> None:
    """Times a call on each input. The results are held meanwhile, so each has its own memory."""
    row(work, peer, lambda: [fn(a) for a in inputs], nbytes, lambda f: device_ms(f) / len(inputs))


def free_memory() -> None:
    torch.cuda.empty_cache()
    cp.get_default_memory_pool().free_all_blocks()


def random_u8(*shape: int) -> torch.Tensor:
    return torch.randint(0, 256, shape, dtype=torch.uint8, device="cuda")


def ceilings() -> None:
    n = 1 << 30
    src, dst = random_u8(n), random_u8(n)
    row("copy 1 GiB (read + write)", "device to device", lambda: dst.copy_(src), 2 * n)
    if not is_wanted("upload 256 MiB", "download 256 MiB"):
        return
    n = 1 << 28
    card, pageable = random_u8(n), random_u8(n).cpu()
    pinned = pageable.pin_memory()
    for name, host in (("pageable", pageable), ("pinned", pinned)):
        row("upload 256 MiB", name, lambda: card.copy_(host), n, wall_ms)
        row("download 256 MiB", name, lambda: host.copy_(card), n, wall_ms)
    row("download 256 MiB", "new NumPy array", lambda: cp.asarray(card).get(), n, wall_ms)


def gradients() -> None:
    def eager(xp_pad: Callable[[Array, int], Array], image: Array) -> tuple[Array, ...]:
        wide, tall = xp_pad(image, 1), xp_pad(image, 0)
        dx, dy = wide[:, :-2] - wide[:, 2:], tall[:-2] - tall[2:]
        return dx, dy, dx.min(), dx.max(), dy.min(), dy.max()

    def torch_pad(image: torch.Tensor, axis: int) -> torch.Tensor:
        return F.pad(image.to(torch.int16), (2, 2) if axis else (0, 0, 2, 2))

    def cupy_pad(image: cp.ndarray, axis: int) -> cp.ndarray:
        return cp.pad(image.astype(cp.int16), ((0, 0), (2, 2)) if axis else ((2, 2), (0, 0)))

    per_pixel = cp.RawKernel(
        r"""extern "C" __global__ void step(const unsigned char* src, short* dst,
                                            int h, int w, int down, int right) {
              int col = blockIdx.x * 32 + threadIdx.x, line = blockIdx.y * 32 + threadIdx.y;
              if (col >= w + right || line >= h + down) return;
              int behind = col >= right && line >= down ? src[(line - down) * w + col - right] : 0;
              int here = col < w && line < h ? src[line * w + col] : 0;
              dst[line * (w + right) + col] = behind - here;
            }""",
        "step",
    )

    def plain(image: cp.ndarray) -> tuple[cp.ndarray, ...]:
        h, w = image.shape
        out = []
        for down, right in ((0, 2), (2, 0)):
            dst = cp.empty((h + down, w + right), cp.int16)
            grid = (-(-dst.shape[1] // 32), -(-dst.shape[0] // 32))
            per_pixel(grid, (32, 32), (image, dst, *map(np.int32, (h, w, down, right))))
            out.append(dst)
        return (*out, *(f(d) for d in out for f in (cp.min, cp.max)))

    compiled = torch.compile(lambda image: eager(torch_pad, image), dynamic=False)
    for h, w in ((16384, 16384), (16381, 16383), (2160, 3840)):
        work, nbytes = f"gradients+minmax {h}x{w}", 5 * h * w
        images = [random_u8(h, w) for _ in rotation(nbytes)]
        views = [cp.asarray(image) for image in images]
        rotating_row(work, "plain kernels + CuPy", plain, views, nbytes)
        rotating_row(work, "CuPy", lambda view: eager(cupy_pad, view), views, nbytes)
        rotating_row(work, "PyTorch", lambda image: eager(torch_pad, image), images, nbytes)
        rotating_row(work, "torch.compile", compiled, images, nbytes)
        if not is_wanted(f"host {work}", f"host reused {work}"):
            continue
        view = views[0]
        host = view.get()
        row(
            f"host {work}",
            "plain kernels + CuPy",
            lambda: [a.get() for a in plain(cp.asarray(host))],
            nbytes,
            wall_ms,
        )
        kept = [a.get() for a in plain(view)]
        row(
            f"host reused {work}",
            "plain kernels + CuPy",
            lambda: [a.get(out=k) for a, k in zip(plain(cp.asarray(host)), kept)],
            nbytes,
            wall_ms,
        )


def reductions() -> None:
    for dtype, n in ((torch.int16, 1 << 29), (torch.float32, 1 << 28)):
        data = (torch.randn(n, device="cuda") * 1000).to(dtype)
        view, work = cp.asarray(data), f"minmax 1 GiB {str(dtype)[6:]}"
        row(work, "CuPy min, max", lambda: (view.min(), view.max()), 1 << 30)
        row(work, "torch.aminmax", lambda: torch.aminmax(data), 1 << 30)
    row("sum 1 GiB float32", "CuPy (CUB)", view.sum, 1 << 30)
    row("sum 1 GiB float32", "PyTorch", data.sum, 1 << 30)
    row("scan 1 GiB float32", "CuPy (CUB)", view.cumsum, 2 << 30)
    row("scan 1 GiB float32", "PyTorch", lambda: data.cumsum(0), 2 << 30)
    other = torch.randn_like(data)
    other_view = cp.asarray(other)
    row("a + b 1 GiB float32", "CuPy", lambda: view + other_view, 3 << 30)
    row("a + b 1 GiB float32", "PyTorch", lambda: data + other, 3 << 30)


def twist() -> None:
    def eager(xp: ModuleType, p: Array) -> Array:
        turn = 0.7 * p[:, 1]
        c, s = xp.cos(turn), xp.sin(turn)
        return xp.stack([p[:, 0] * c - p[:, 2] * s, p[:, 1], p[:, 0] * s + p[:, 2] * c, p[:, 3]], 1)

    compiled = torch.compile(lambda p: eager(torch, p), dynamic=False)
    for n in (960_002, 64_000_000):
        work = f"twist {n} x 4"
        points = [torch.randn(n, 4, device="cuda") for _ in rotation(32 * n)]
        views = [cp.asarray(p) for p in points]
        rotating_row(work, "CuPy", lambda view: eager(cp, view), views, 32 * n)
        rotating_row(work, "torch.compile", compiled, points, 32 * n)
    host = views[0][:960_002].get()
    row("host twist 960002 x 4", "CuPy", lambda: eager(cp, cp.asarray(host)).get(), timer=wall_ms)
    row("host twist 960002 x 4", "NumPy", lambda: eager(np, host), timer=wall_ms)


def sparse() -> None:
    n, width, middle, layers = 6_000_000, 6, 3000, 6
    values = torch.rand(n, width, device="cuda")
    indices = torch.randint(0, middle, (n, width), dtype=torch.int32, device="cuda")
    dense = torch.rand(middle, layers, device="cuda")
    starts = torch.arange(0, n * width + 1, width, dtype=torch.int32, device="cuda")
    work, nbytes = "sparse 6M x 6 . 3000 x 6", n * 4 * (2 * width + layers)
    parts = tuple(cp.asarray(t.reshape(-1)) for t in (values, indices, starts))
    matrix, right = csparse.csr_matrix(parts, shape=(n, middle), copy=True), cp.asarray(dense)
    matrix.sum_duplicates()
    row(work, "CuPy (cuSPARSE)", lambda: matrix @ right, nbytes)
    csr = torch.sparse_csr_tensor(starts, indices.reshape(-1), values.reshape(-1), (n, middle))
    row(work, "PyTorch (cuSPARSE)", lambda: csr @ dense, nbytes)
    compiled = torch.compile(lambda v, i, d: (v[:, :, None] * d[i]).sum(1), dynamic=False)
    row(work, "torch.compile", lambda: compiled(values, indices, dense), nbytes)
    host = right.get()
    kept = np.ones((n, layers), np.float32)
    row(
        f"host reused {work}",
        "CuPy (cuSPARSE)",
        lambda: (matrix @ cp.asarray(host)).get(out=kept),
        timer=wall_ms,
    )


def sparse_shapes() -> None:
    """The headline product with one thing changed; benches/suite/sparse.rs draws the same."""
    n = 6_000_000
    six = torch.full((n,), 6, device="cuda")
    power_law = (1 - torch.rand(n, device="cuda")).pow(-1 / 1.2).clamp(max=3000).long()
    cases = [(f"l{layers}", six, 3000, layers) for layers in (1, 4, 7, 10, 64)]
    cases += [("q100000", six, 100_000, 6), ("coherent", six, 3000, 6)]
    cases += [("power_law", power_law, 3000, 6), ("power_law_l1", power_law, 3000, 1)]
    for case, lengths, middle, layers in cases:
        if not is_wanted(f"sparse {case}"):
            continue
        starts = F.pad(lengths.cumsum(0), (1, 0)).int()
        values = torch.rand(int(starts[-1]), device="cuda")
        indices = torch.randint(0, middle, values.shape, dtype=torch.int32, device="cuda")
        if case == "coherent":
            rows, slots = torch.arange(n, device="cuda")[:, None], torch.arange(6, device="cuda")
            indices = indices[(rows + slots) // 4 * 6 + slots].reshape(-1)
        dense = torch.rand(middle, layers, device="cuda").squeeze(1)
        parts = tuple(cp.asarray(t) for t in (values, indices, starts))
        matrix, right = csparse.csr_matrix(parts, shape=(n, middle), copy=True), cp.asarray(dense)
        matrix.sum_duplicates()
        row(f"sparse {case}", "CuPy (cuSPARSE)", lambda: matrix @ right)
        csr = torch.sparse_csr_tensor(starts, indices, values, (n, middle))
        row(f"sparse {case}", "PyTorch (cuSPARSE)", lambda: csr @ dense)


def images() -> None:
    side = 8192
    for dtype in (cp.uint8, cp.float32):
        image = cp.asarray(random_u8(side, side)).astype(dtype)
        for size in (3, 5, 7):
            row(
                f"median {size}x{size} {side}^2 {image.dtype}",
                "CuPy",
                lambda: cndi.median_filter(image, size, mode="nearest"),
                2 * image.nbytes,
                lambda fn: device_ms(fn, 3),
            )
        row(
            f"rotate 30 bilinear {side}^2 {image.dtype}",
            "CuPy",
            lambda: cndi.rotate(image, 30, reshape=False, order=1),
            2 * image.nbytes,
        )

    def boxes(mask: torch.Tensor) -> list[torch.Tensor]:
        counts = [mask.sum()]
        while mask.shape[0] > 1:
            mask = mask[::2, ::2] | mask[1::2, ::2] | mask[::2, 1::2] | mask[1::2, 1::2]
            counts.append(mask.sum())
        return counts

    taps = cp.random.random((5, 5), dtype=cp.float32)
    row(
        f"convolve 5x5 {side}^2 float32",
        "CuPy",
        lambda: cndi.convolve(image, taps, mode="constant"),
        2 * image.nbytes,
    )
    planes, weights = torch.as_tensor(image)[None, None], torch.as_tensor(taps)[None, None]
    row(
        f"convolve 5x5 {side}^2 float32",
        "PyTorch",
        lambda: F.conv2d(planes, weights, padding=2),
        2 * image.nbytes,
    )
    mask = random_u8(16384, 16384) > 250
    row("box counts 16384^2", "PyTorch", lambda: boxes(mask), mask.numel())


def arithmetic() -> None:
    escape = cp.ElementwiseKernel(
        "int32 w, int32 limit",
        "uint32 steps",
        """double re = -2.0 + 3.0 * (i % w) / w, im = -1.5 + 3.0 * (i / w) / w, x = 0, y = 0;
           int n = 0;
           for (; n < limit && x * x + y * y <= 4.0; ++n) {
             double t = x * x - y * y + re; y = 2 * x * y + im; x = t;
           }
           steps = n;""",
        "escape",
    )
    steps = cp.empty((8192, 8192), cp.uint32)
    row("mandelbrot 8192^2 1000 f64", "CuPy ElementwiseKernel", lambda: escape(8192, 1000, steps))
    n = 10**9

    def pi() -> torch.Tensor:
        x = (torch.arange(n, device="cuda", dtype=torch.float64) + 0.5) / n
        return 4 * (1 / (1 + x * x)).sum() / n

    row("pi 1e9 f64", "torch.compile", torch.compile(pi))
    a, b = torch.randn(2, 8192, 8192, device="cuda")
    row("matmul 8192^3 float32", "cuBLAS", lambda: a @ b, timer=lambda fn: device_ms(fn, 5))
    z = torch.randn(4096, 4096, dtype=torch.complex128, device="cuda")
    row("fft axis 1 4096^2 complex128", "cuFFT", lambda: torch.fft.fft(z), 2 * z.numel() * 16)


def axes() -> None:
    side = 16384
    a, out = torch.rand(2, side, side, device="cuda")
    row("transposed copy 16384^2", "PyTorch", lambda: out.copy_(a.T), 2 << 30)
    for name, shape in (("row", (1, side)), ("column", (side, 1))):
        b = torch.rand(shape, device="cuda")
        row(f"add a {name} to 16384^2", "PyTorch", lambda: torch.add(a, b, out=out), 2 << 30)
    for axis in (0, 1):
        row(f"sum 16384^2 along axis {axis}", "PyTorch", lambda: a.sum(axis), 1 << 30)


def overhead() -> None:
    small = torch.randn(1024, device="cuda")
    view = cp.asarray(small)

    def thousand(call: Work) -> None:
        for _ in range(1000):
            call()

    for peer, a in (("CuPy", view), ("PyTorch", small)):
        row("1000 x (a + a), 1024 floats", peer, lambda: thousand(lambda: a + a), timer=wall_ms)
        row(
            "1000 x max to host, 1024 floats",
            peer,
            lambda: thousand(lambda: float(a.max())),
            timer=wall_ms,
        )


GROUPS = [
    ceilings,
    gradients,
    reductions,
    twist,
    sparse,
    sparse_shapes,
    images,
    arithmetic,
    axes,
    overhead,
]

if __name__ == "__main__":
    print(
        torch.cuda.get_device_name(),
        "CuPy",
        cupyx.get_runtime_info().cupy_version,
        "PyTorch",
        torch.__version__,
    )
    main(__doc__, GROUPS, free_memory)
