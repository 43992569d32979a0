#!/usr/bin/env python3
"""Runs the benchmarks and the peers that some areas of score.py need, and then scores them.

The area "chart" is what chart.py draws. No area means every area and the chart; "everything" adds
the benchmarks and peers that have no target. Results join those already in the folder.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import chart
import score

HERE = Path(__file__).resolve().parent

# For each program, its groups and the works that they time. A program without groups has "".
PEERS = {
    "gpu.py": {
        "ceilings": r"copy 1 GiB|upload |download ",
        "gradients": r"(host )?(reused )?gradients",
        "reductions": r"(minmax|sum|scan|a \+ b) 1 GiB",
        "twist": r"(host )?twist",
        "sparse": r"(host reused )?sparse 6M",
        "sparse_shapes": r"sparse (l\d|q\d|coherent|power_law)",
        "images": r"median [357]x|rotate .*(uint8|float32)|convolve|box counts",
        "arithmetic": r"mandelbrot|pi |matmul 8192|fft",
        "axes": r"transposed copy|add a |sum 16384",
        "overhead": r"1000 x",
    },
    "jobs.py": {
        "gradients": r"gradients|ranges",
        "twist": r"twist",
        "sparse_build": r"sparse build",
        **{job: job for job in "magnitude gray_scott black_scholes monte_carlo".split()},
        **{job: job for job in "k_means poisson least_squares edges".split()},
    },
    "programs.py": {
        **{job: job for job in "heat optical_flow denoise lattice_boltzmann n_body".split()},
        **{job: job for job in "deconvolve back_projection normalise_rows cells".split()},
        "principal_components": r"principal_components",
        "small_algebra": r"(solve|eigh|matmul) 2\^20|tridiagonal",
        "large_algebra": r"large ",
        "ranking": r"top \d|unique|take_along_axis",
        "stack_gradients": r"stack gradients",
        "stack_twist": r"stack twist",
        "stack_images": r"stack (median|convolve|resize|rotate|quantile|label)",
    },
    "fields.py": {},
    "untuned.py": {job: job for job in score.UNTUNED},
    "operations.py": {
        "filters": r"gaussian|box 31|erode",
        "geometry": r"resize .*float32|remap",
        "regions": r"label",
        "ordering": r"sort|argsort|quantile|histogram|bincount|masked_|nonzero|variance|scatter_",
    },
    "npp.cu": {
        "": r"median|rotate .*(RGBA8|float32)|convolve|gaussian|box 31|erode|resize (4|.*area)"
    },
    "cub.cu": {"": r"bincount|histogram|sort|argsort|masked_|nonzero|(minmax|sum|scan) 1 GiB"},
    "cpu.py": {
        "gradients": r"cpu gradients",
        "twist": r"cpu twist",
        "sparse": r"cpu sparse",
        "images": r"cpu (median|rotate)",
        "filters": r"cpu (gaussian|box 31|erode|convolve)",
        "geometry": r"cpu (resize|remap)",
        "regions": r"cpu label",
    },
    "threaded.py": {
        name: f"cpu {name}"
        for name in "copy twist sparse black_scholes magnitude gray_scott".split()
    },
    "wfc": {"": r"cpu wfc"},
}
LIBRARIES = {"npp.cu": ["-lnppc", "-lnppif", "-lnppig", "-lnppim", "-lnppist"], "cub.cu": []}


def needs(areas: Sequence[str], existing: set[str]) -> tuple[set[str], set[str]]:
    """The benchmarks and the peers' works of these areas, for the rows that have a benchmark."""
    rows = {
        area: [(name, work) for name, (_, work, _), _ in targets]
        for area, targets in score.TARGETS.items()
    }
    rows["chart"] = [(name, work) for _, name, work in chart.JOBS]
    named = {it for area in areas or rows for row in rows[area] if row[0] in existing for it in row}
    return named & existing, named - existing


def selection(program: str, works: set[str]) -> list[str]:
    """The arguments that limit a program to these works; none if it times none of them."""
    timed = [(g, w) for g, pattern in PEERS[program].items() for w in works if re.match(pattern, w)]
    groups = [group for group in dict(timed) if group]
    return groups + [word for _, work in sorted(timed) for word in ("--work", work)]


class Runner:
    def __init__(self, folder: Path, wfc_peer: Path, is_dry: bool) -> None:
        self.folder, self.wfc_peer, self.is_dry = folder, wfc_peer, is_dry
        self.has_failed = False

    def run(self, command: Sequence[str | Path]) -> bool:
        print("==", shlex.join(map(str, command)), flush=True)
        if self.is_dry:
            return True
        start, settings = time.monotonic(), {"CRITERION_HOME": str(self.folder.resolve())}
        try:
            status = str(subprocess.run(command, env=os.environ | settings).returncode)
        except OSError as error:
            status = str(error)
        verdict = "done" if status == "0" else f"FAILED ({status})"
        print(f"== {verdict} after {time.monotonic() - start:.0f} s", flush=True)
        self.has_failed |= status != "0"
        return status == "0"

    def peer(self, program: str, arguments: list[str]) -> None:
        source, built = HERE / program, self.folder.resolve() / Path(program).stem
        command: list[str | Path] = [sys.executable, source]
        if program in LIBRARIES:
            command = [built]
            edited = max(path.stat().st_mtime for path in (source, HERE / "harness.cuh"))
            is_current = built.exists() and built.stat().st_mtime > edited
            nvcc = ["nvcc", "-O2", "-std=c++17", "-arch=native"]
            if not is_current and not self.run([*nvcc, source, "-o", built, *LIBRARIES[program]]):
                return
        elif program == "wfc":
            command = [self.wfc_peer.resolve()]
        with tempfile.TemporaryDirectory() as scratch:
            new, kept = Path(scratch, "times.json"), built.with_suffix(".json")
            self.run([*command, "--json", new, *arguments])
            if new.exists():
                texts = [path.read_text() for path in (kept, new) if path.exists()]
                rows = {(it["work"], it["peer"]): it for text in texts for it in json.loads(text)}
                kept.write_text(json.dumps(list(rows.values()), indent=1))


def list_benchmarks(bench: Path) -> set[str]:
    try:
        listing = subprocess.check_output([bench, "--bench", "--list"], text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cannot list the benchmarks: {error}")
    return set(re.findall(r"^(\S+): benchmark$", listing, re.MULTILINE))


def main() -> bool:
    known = [*score.TARGETS, "chart", "everything"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=", ".join(known))
    parser.add_argument("--folder", type=Path, default=Path("run"), help="for the results")
    parser.add_argument("--bench", type=Path, default=Path("bench"), help="the built benchmarks")
    parser.add_argument("--wfc-peer", type=Path, default=Path("wfc-peer"), help="the built wfc/")
    parser.add_argument("--skip", action="append", default=[], choices=["bench", "peers", *PEERS])
    parser.add_argument("--dry-run", action="store_true", help="only print the commands")
    options = parser.parse_intermixed_args()
    if unknown := set(options.areas) - set(known):
        parser.error(f"no area is named {', '.join(unknown)}; choose from {', '.join(known)}")

    bench, is_everything = options.bench.resolve(), "everything" in options.areas
    areas = [] if is_everything else options.areas
    benchmarks, works = needs(areas, list_benchmarks(bench))
    options.folder.mkdir(parents=True, exist_ok=True)
    runner = Runner(options.folder, options.wfc_peer, options.dry_run)
    if "bench" not in options.skip and (benchmarks or is_everything):
        only = [] if is_everything else [f"^({'|'.join(sorted(benchmarks))})$"]
        runner.run([bench, "--bench", "--noplot", *only])
    for program in PEERS:
        arguments = [] if is_everything else selection(program, works)
        if (arguments or is_everything) and {"peers", program}.isdisjoint(options.skip):
            runner.peer(program, arguments)
    scored = [area for area in areas or score.TARGETS if area in score.TARGETS]
    is_short = bool(scored) and not options.dry_run and score.main(options.folder, scored)
    return is_short or runner.has_failed


if __name__ == "__main__":
    sys.exit(main())
