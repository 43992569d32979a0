"""The program named by WARPLINE_MPI_PROGRAM, on several ranks of this machine."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import warpline

HEIGHT, WIDTH = 203, 157
# It is smooth but for two pixels in different bands, so a wrong seam or reduction shows in a range.
IMAGE = np.random.default_rng(0).integers(40, 60, (HEIGHT, WIDTH), np.uint8)
IMAGE[HEIGHT // 2, 0], IMAGE[-1, 9] = 255, 200


def run(folder: Path, ranks: int, pixels: bytes) -> subprocess.CompletedProcess[str]:
    (folder / "image").write_bytes(pixels)
    program = [os.environ["WARPLINE_MPI_PROGRAM"], "image", str(HEIGHT), str(WIDTH), "dx", "dy"]
    command = ["mpiexec", "-n", str(ranks), *program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_bands_equal_one_piece(tmp_path: Path, ranks: int) -> None:
    job, whole = run(tmp_path, ranks, IMAGE.tobytes()), warpline.gradients(IMAGE)
    assert job.returncode == 0, job.stderr
    lines = job.stdout.splitlines()
    for name, values, span in [("dx", whole.dx, whole.dx_range), ("dy", whole.dy, whole.dy_range)]:
        assert (tmp_path / name).read_bytes() == values.tobytes()
        assert f"{name} {span[0]} {span[1]}" in lines
    cards = [device.id for device in warpline.devices()[:-1]] or ["cpu"]
    assert all(f"rank {rank} uses {cards[rank % len(cards)]}" in lines for rank in range(ranks))


def test_one_failing_rank_ends_the_job(tmp_path: Path) -> None:
    job = run(tmp_path, 3, IMAGE.tobytes()[:-1])
    assert job.returncode != 0
    assert os.listdir(tmp_path) == ["image"]


def test_an_existing_file_is_kept(tmp_path: Path) -> None:
    (tmp_path / "dx").write_text("precious")
    assert run(tmp_path, 2, IMAGE.tobytes()).returncode != 0
    assert (tmp_path / "dx").read_text() == "precious"
