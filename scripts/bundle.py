#!/usr/bin/env python3
"""Builds everything that a GPU host without Rust needs, into one folder.

The folder gets the command, the examples, the benchmarks with their peers, check.sh, and the test
suite: once as this machine builds it, once without nvcc, and once for each --nvcc.
"""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def build(arguments: list[str], settings: dict[str, str]) -> list[tuple[str, Path]]:
    """Runs cargo, and returns the kind and the path of each executable."""
    command = ["cargo", *arguments, "--message-format=json-render-diagnostics"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=True
    )
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    return [
        (message["target"]["kind"][0], Path(message["executable"]))
        for message in messages
        if message.get("executable")
    ]


def install(executable: Path, target: Path) -> None:
    target = target.with_name(target.name + executable.suffix)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(executable, target)
    if executable.suffix != ".exe" and shutil.which("strip"):
        subprocess.run(["strip", target], check=True)


def main(folder: Path, compilers: list[Path]) -> None:
    suites = {"nvrtc": {"WARPLINE_KERNELS": "nvrtc"}}
    for number, nvcc in enumerate(compilers, 1):
        suites[f"nvcc{number}"] = {"WARPLINE_KERNELS": "embedded", "WARPLINE_NVCC": str(nvcc)}
    suites["default"] = {}
    for name, settings in suites.items():
        built = dict(build(["test", "--no-run", "--features=cli,linalg", "--test=suite"], settings))
        install(built["test"], folder / "tests" / name)

    built = dict(build(["test", "--no-run", "--features=cli,linalg", "--test=compat"], {}))
    install(built["test"], folder / "compat")

    peer = ["--manifest-path=benches/peers/wfc/Cargo.toml", "--target-dir=target/wfc-peer"]
    install(dict(build(["build", "--release", *peer], {}))["bin"], folder / "wfc-peer")
    targets = ["--features=cli,linalg", "--bins", "--examples", "--bench=suite"]
    for kind, path in build(["build", "--release", *targets], {}):
        names = {"bin": path.stem, "example": f"examples/{path.stem}", "bench": "bench"}
        install(path, folder / names[kind])
    shutil.copytree(
        ROOT / "benches/peers",
        folder / "peers",
        ignore=shutil.ignore_patterns("wfc", "__pycache__"),
        dirs_exist_ok=True,
    )
    for part in ("examples/data", "examples/kernels"):
        shutil.copytree(ROOT / part, folder / part, dirs_exist_ok=True)
    shutil.copy(ROOT / "scripts/check.sh", folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=ROOT / "bundle")
    parser.add_argument("--nvcc", type=Path, action="append", default=[], help="another nvcc")
    options = parser.parse_args()
    main(options.folder.resolve(), [nvcc.absolute() for nvcc in options.nvcc])
