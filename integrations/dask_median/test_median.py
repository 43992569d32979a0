"""The Dask example on loopback. Run this where there is no other network, as .ci/integrations does:
Dask finds its own address by a route to a public one.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask
import median
import numpy as np
import pytest
from dask.distributed import Client, KilledWorker, LocalCluster
from scipy import ndimage

import warpline

WORKER_BYTES = 256 << 20
# A worker that outgrows its memory is killed. It neither spills to disk nor waits for room.
SETTINGS = {f"distributed.worker.memory.{it}": False for it in ("target", "spill", "pause")} | {
    "distributed.scheduler.allowed-failures": 1
}


@pytest.fixture(scope="module")
def client() -> Iterator[Any]:
    with (
        dask.config.set(SETTINGS),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=WORKER_BYTES,
            host="127.0.0.1",
            dashboard_address=None,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def saved_noise(path: Path, shape: tuple[int, int]) -> Any:
    image = np.random.default_rng(0).random(shape, np.float32)
    np.save(path, image)
    return image


def test_an_image_larger_than_a_worker_equals_one_piece(client: Any, tmp_path: Path) -> None:
    image = saved_noise(tmp_path / "in.npy", (8300, 8200))
    assert image.nbytes > WORKER_BYTES
    median.filter_file(tmp_path / "in.npy", tmp_path / "out.npy", 3, 64, "cpu")
    assert np.array_equal(np.load(tmp_path / "out.npy"), warpline.ndimage.median_filter(image, 3))


def test_the_command_with_a_last_band_shorter_than_the_halo(tmp_path: Path) -> None:
    image = saved_noise(tmp_path / "in.npy", (41, 30))
    command = [sys.executable, median.__file__, "in.npy", "out.npy", "--size=7", "--rows=10"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=300)
    assert np.array_equal(np.load(tmp_path / "out.npy"), ndimage.median_filter(image, 7))


def test_a_workers_error_ends_the_job(client: Any, tmp_path: Path) -> None:
    np.save(tmp_path / "in.npy", np.ones((40, 30), np.float16))
    with pytest.raises(NotImplementedError, match="float16"):
        median.filter_file(tmp_path / "in.npy", tmp_path / "out.npy", 3, 10, "cpu")
    assert os.listdir(tmp_path) == ["in.npy"]


def test_a_task_that_kills_its_worker_ends_the_job(
    client: Any, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    saved_noise(tmp_path / "in.npy", (10, 30))
    monkeypatch.setattr(warpline.ndimage, "median_filter", lambda band, size, device: os._exit(1))
    with pytest.raises(KilledWorker):
        median.filter_file(tmp_path / "in.npy", tmp_path / "out.npy", 3, 10, "cpu")
    assert os.listdir(tmp_path) == ["in.npy"]
