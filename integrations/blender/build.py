#!/usr/bin/env python3
"""Builds the Blender extension's zip, for this machine's platform."""

import argparse
import json
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def platform_of(wheel: Path) -> str:
    """Blender's name for the platform in a wheel's name."""
    tag = wheel.stem.rpartition("-")[2]
    system = "windows" if tag.startswith("win") else "macos" if "macos" in tag else "linux"
    return f"{system}-{'arm64' if tag.endswith(('arm64', 'aarch64')) else 'x64'}"


def pack(wheel: Path, output: Path) -> None:
    manifest = HERE / "extension/blender_manifest.toml"
    lists = {"wheels": [f"./wheels/{wheel.name}"], "platforms": [platform_of(wheel)]}
    additions = "".join(f"{name} = {json.dumps(values)}\n" for name, values in lists.items())
    output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(manifest.name, manifest.read_text() + additions)
        archive.write(wheel, f"wheels/{wheel.name}")
        for source in sorted(manifest.parent.glob("*.py")):
            archive.write(source, source.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path, help="warpline's wheel (default: build it)")
    parser.add_argument("-o", "--output", type=Path, default=Path("dist/warpline_twist.zip"))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.wheel is None:
            pip = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder]
            subprocess.run([*pip, str(HERE.parent.parent / "python")], check=True)
        pack(options.wheel or next(Path(folder).glob("*.whl")), options.output)
    print(options.output)


if __name__ == "__main__":
    main()
