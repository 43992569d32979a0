#!/usr/bin/env python3
"""The median filter of an H×W image in a .npy file, which may be larger than any worker's memory.

Every worker must see both files at these paths.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.distributed import Client
from numpy.typing import NDArray

import warpline


def read_band(path: Path, block_info: Any = None) -> NDArray[Any]:
    place = tuple(slice(*span) for span in block_info[None]["array-location"])
    return np.array(np.load(path, mmap_mode="r")[place])


def write_band(band: NDArray[Any], path: Path, block_info: Any = None) -> NDArray[Any]:
    # Machines that share a page of a mapped file would overwrite each other's part of it.
    header = np.load(path, mmap_mode="r").offset
    with path.open("r+b") as file:
        file.seek(header + block_info[0]["array-location"][0][0] * band[0].nbytes)
        file.write(band.tobytes())
    return np.empty((1, 1))


def filter_file(source: Path, target: Path, size: int, rows: int, device: str) -> None:
    """Runs on the current Dask client. `target` appears only once it is whole."""
    whole = np.load(source, mmap_mode="r")
    if whole.ndim != 2:
        raise ValueError(f"{source} has shape {whole.shape}, but must have two axes")
    dtype = whole.dtype.newbyteorder("=")
    meta = np.empty((0, 0), dtype)
    chunks = da.core.normalize_chunks((rows, -1), whole.shape)
    image = da.map_blocks(partial(read_band, source.resolve()), chunks=chunks, meta=meta)
    median = partial(warpline.ndimage.median_filter, size=size, device=device)
    # With no padding from Dask, the image's own edges get the filter's border.
    smooth = image.map_overlap(median, depth={0: size // 2}, boundary="none", meta=meta)
    with tempfile.TemporaryDirectory(dir=target.resolve().parent) as folder:
        draft = Path(folder, target.name)
        np.lib.format.open_memmap(draft, "w+", dtype, whole.shape)
        smooth.map_blocks(partial(write_band, path=draft), chunks=(1, 1), meta=meta).compute()
        os.replace(draft, target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--size", type=int, default=5, help="the window's side")
    parser.add_argument("--rows", type=int, default=1024, help="the rows of each task")
    parser.add_argument("--device", default="cpu", help="where each worker filters: cpu or cuda")
    parser.add_argument("--scheduler", help="a cluster's address (default: two local workers)")
    options = parser.parse_args()
    local = {"n_workers": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(options.scheduler) if options.scheduler else Client(**local):
        filter_file(options.source, options.target, options.size, options.rows, options.device)


if __name__ == "__main__":
    main()
