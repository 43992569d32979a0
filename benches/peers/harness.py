"""The command line and the results that every peer written in Python shares."""

import argparse
import json
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

Work = Callable[[], object]
Timer = Callable[[Work], float]

_rows: list[dict[str, object]] = []
_chosen_works: set[str] = set()
_failures: list[str] = []


def is_wanted(*works: str) -> bool:
    """Whether any of these is to be timed, and so worth setting up."""
    return not _chosen_works or not _chosen_works.isdisjoint(works)


def record(work: str, peer: str, fn: Work, timer: Timer, nbytes: int | None = None) -> None:
    if not is_wanted(work):
        return
    try:
        ms = timer(fn)
    except Exception as error:
        print(f"{work:44} {peer:26} failed: {str(error)[:200]!r}", flush=True)
        _failures.append(work)
        return
    rate = f"{nbytes / ms / 1e6:9.0f} GB/s" if nbytes else ""
    print(f"{work:44} {peer:26} {ms:10.4f} ms {rate}", flush=True)
    _rows.append({"work": work, "peer": peer, "ms": ms, "bytes": nbytes})


def cpu_ms(fn: Work) -> float:
    times = []
    for _ in range(6):
        start = time.perf_counter()
        fn()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def cpu_row(work: str, peer: str, fn: Work) -> None:
    record(f"cpu {work}", peer, fn, cpu_ms)


def main(
    description: str | None, groups: Sequence[Callable[[], None]], tidy: Work | None = None
) -> None:
    """Runs the chosen groups, with `tidy` after each. A failure ends only its own row or group."""
    by_name = {group.__name__: group for group in groups}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(by_name))
    parser.add_argument("--work", action="append", default=[], help="time only the rows named so")
    parser.add_argument("--json", type=Path, help="the file of times for score.py")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(by_name):
        parser.error(f"no group is named {', '.join(unknown)}; choose from {', '.join(by_name)}")
    _chosen_works.update(options.work)
    for name in options.groups or by_name:
        try:
            by_name[name]()
        except Exception:
            traceback.print_exc()
            _failures.append(name)
        if options.json:
            options.json.write_text(json.dumps(_rows, indent=1))
        if tidy:
            tidy()
    sys.exit(bool(_failures))
