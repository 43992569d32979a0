#!/usr/bin/env python3
"""Holds criterion's medians against the peers' times from the same machine.

Usage: score.py DIR [AREA ...]

DIR holds criterion's output (CRITERION_HOME=DIR) and the JSON files that gpu.py, npp, cpu.py and
wfc-peer wrote. Each line is a reference time over warpline's time, so higher is better. An area
such as "main" selects its CUDA rows, and "main-cpu" its CPU rows; "wfc" has both. Exits 1 if a row
is short or missing.
"""

import json
import sys
from pathlib import Path

GIB, PIXELS = 1 << 30, 16384**2
SPARSE_SHAPES = "l1 l4 l7 l10 l64 q100000 coherent power_law power_law_l1".split()


# What a benchmark is held against: a label, the peers' name for the work, and a factor on its time.
Reference = tuple[str, str, float]


def copy(nbytes: int) -> Reference:
    return "copy bandwidth", "copy 1 GiB (read + write)", nbytes / (2 * GIB)


def link(nbytes: int, way: str = "download") -> Reference:
    return "pinned link", f"{way} 256 MiB", nbytes / (1 << 28)


def best(work: str) -> Reference:
    return "fastest peer", work, 1


def own(benchmark: str, factor: float = 1) -> Reference:
    return benchmark, benchmark, factor


TARGETS: dict[str, list[tuple[str, Reference, float]]] = {
    "main": [
        ("gradients/cuda/16384x16384", copy(5 * PIXELS), 0.85),
        ("gradients/cuda/16381x16383", copy(5 * 16381 * 16383), 0.85),
        ("gradients/cuda/2160x3840", best("gradients+minmax 2160x3840"), 6),
        ("min_max/cuda/i16", copy(GIB), 0.98),
        ("min_max/cuda/f32", copy(GIB), 0.98),
    ],
    "main-cpu": [("gradients/cpu/8192x8192", best("cpu gradients+minmax 8192^2"), 3)],
    "twist-sparse": [
        ("twist/cuda/64000000x4", copy(32 * 64_000_000), 0.95),
        ("twist/cuda/64000000x3", copy(24 * 64_000_000), 0.92),
        ("twist/cuda/960002x4", best("twist 960002 x 4"), 5),
        ("sparse/cuda/6000000x6", copy(72 * 6_000_000), 0.85),
        *((f"sparse/cuda/{case}", best(f"sparse {case}"), 1) for case in SPARSE_SHAPES),
    ],
    "twist-sparse-cpu": [
        ("twist/cpu/960002x4", best("cpu twist 960002 x 4"), 6),
        ("sparse/cpu/6000000x6", best("cpu sparse 6M x 6 . 3000 x 6"), 3),
    ],
    "host": [
        ("upload/cuda/ordinary", link(GIB, "upload"), 0.65),
        ("download/cuda/ordinary", link(GIB), 0.6),
        ("download/cuda/new", link(GIB), 0.22),
        ("download/cuda/pinned", link(GIB), 0.97),
        ("host_gradients/cuda/reused", best("host reused gradients+minmax 16384x16384"), 3),
        ("host_gradients/cuda/new", best("host gradients+minmax 16384x16384"), 4.5),
        ("host_twist/cuda/960002x4", best("host twist 960002 x 4"), 3),
        ("host_sparse/cuda/reused", best("host reused sparse 6M x 6 . 3000 x 6"), 2.5),
    ],
    "kernels": [
        ("elementwise/cuda/add_f32", copy(3 * GIB), 0.97),
        ("reduction/cuda/sum_f32", copy(GIB), 0.98),
        ("scan/cuda/sum_f32", copy(2 * GIB), 0.6),
        ("reduction/cuda/pi", best("pi 1e9 f64"), 1),
    ],
    "arrays": [
        ("add/cuda/f32", copy(3 * GIB), 0.97),
        ("sum/cuda/f32", copy(GIB), 0.98),
        ("small_calls/cuda/add", best("1000 x (a + a), 1024 floats"), 1.6),
        ("small_calls/cuda/max_to_host", best("1000 x max to host, 1024 floats"), 1.6),
        ("matmul/cuda/cublas", best("matmul 8192^3 float32"), 0.97),
        ("matmul/cuda/built_in", best("matmul 8192^3 float32"), 0.6),
        ("fft/cuda/4096x4096", best("fft axis 1 4096^2 complex128"), 0.95),
        ("copy/cuda/transposed", best("transposed copy 16384^2"), 1),
        *((f"add/cuda/broadcast_{b}", best(f"add a {b} to 16384^2"), 1) for b in ("row", "column")),
        *((f"sum/cuda/axis_{n}", best(f"sum 16384^2 along axis {n}"), 1) for n in (0, 1)),
    ],
    "images": [
        *(
            (f"median/cuda/{ours}_{n}", best(f"median {n}x{n} 8192^2 {theirs}"), 3)
            for ours, theirs in (("u8", "uint8"), ("f32", "float32"))
            for n in (3, 5, 7)
        ),
        ("median/cuda/u8_15", best("median 15x15 8192^2 uint8"), 8),
        ("rotate/cuda/rgba8", best("rotate 30 bilinear 8192^2 RGBA8"), 1.3),
        ("rotate/cuda/f32", best("rotate 30 bilinear 8192^2 float32"), 1.3),
        ("convolve/cuda/f32_5", best("convolve 5x5 8192^2 float32"), 5),
        ("box_count/cuda/16384x16384", copy(PIXELS), 0.7),
        ("mandelbrot/cuda/8192x8192", best("mandelbrot 8192^2 1000 f64"), 5),
    ],
    "images-cpu": [
        *(
            (f"median/cpu/u8_{n}", best(f"cpu median {n}x{n} 4096^2 uint8"), ratio)
            for n, ratio in ((3, 1), (5, 1), (7, 4))
        ),
        ("rotate/cpu/rgba8", best("cpu rotate 30 bilinear 4096^2 RGBA8"), 1),
    ],
    "wfc": [
        ("wfc/cpu/128x128", best("cpu wfc 128x128"), 1),
        ("wfc/cpu/512x512", own("wfc/cpu/64x64", (512 / 64) ** 2), 0.5),
        ("wfc/cpu/4096x32x32", best("cpu wfc 4096x32x32"), 1),
        ("wfc/cuda/4096x32x32", own("wfc/cpu/4096x32x32"), 5),
    ],
}


def read_peers(folder: Path) -> dict[str, float]:
    """The milliseconds of the fastest peer at each work."""
    peers: dict[str, float] = {}
    for path in folder.glob("*.json"):
        for row in json.loads(path.read_text()):
            peers[row["work"]] = min(row["ms"], peers.get(row["work"], row["ms"]))
    return peers


def read_ours(folder: Path) -> dict[str, float]:
    """The median milliseconds of each benchmark."""
    ours: dict[str, float] = {}
    for path in folder.glob("**/new/benchmark.json"):
        estimates = json.loads(path.with_name("estimates.json").read_text())
        ours[json.loads(path.read_text())["full_id"]] = estimates["median"]["point_estimate"] / 1e6
    return ours


def main(folder: Path, areas: list[str]) -> bool:
    ours = read_ours(folder)
    references = read_peers(folder) | ours
    rows = [row for area in areas or TARGETS for row in TARGETS[area]]
    met = 0
    for name, (label, work, scale), target in rows:
        if name not in ours or work not in references:
            print(f"{name:32} missing: {'its benchmark' if name not in ours else work}")
            continue
        ratio = references[work] * scale / ours[name]
        met += ratio >= target
        verdict = "" if ratio >= target else "  SHORT"
        print(
            f"{name:32} {ours[name]:9.4f} ms {ratio:6.2f} x {label:14} (target {target}){verdict}"
        )
    print(f"{met} of {len(rows)} speed targets met")
    return met < len(rows)


if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(TARGETS):
        sys.exit(f"{__doc__}\nAreas: {', '.join(TARGETS)}")
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
