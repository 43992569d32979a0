"""Forked children, and interpreters whose environment has not been activated."""

import multiprocessing
import os
import subprocess
import sysconfig
import venv
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import needs_card, noise
from every_function import CALLS, LEFT_OUT

import warpline as wl

# Large enough that the work is shared among threads.
IMAGE = noise((512, 512), "uint8")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def on_the_cpu(name: str) -> Any:
    return CALLS[name](IMAGE)


def test_every_function_is_listed() -> None:
    others = {"DeviceInfo", "Gradients", "VolumeGradients", "ndimage"}
    listed = {name.removeprefix("ndimage.") for name in CALLS}
    assert listed == {*wl.__all__, *wl.ndimage.__all__} - {*others, *LEFT_OUT}


@pytest.mark.parametrize("name", CALLS)
def test_a_forked_child_gives_what_its_parent_gave(name: str) -> None:
    expected = on_the_cpu(name)
    with multiprocessing.get_context("fork").Pool(1) as children:
        np.testing.assert_equal(children.apply_async(on_the_cpu, [name]).get(120), expected)


def test_plain_child_of_a_parent_that_used_a_card_can_use_the_cpu() -> None:
    needs_card()
    expected = [on_the_cpu(name) for name in CALLS]
    wl.sort(IMAGE[0], device="cuda")
    with multiprocessing.get_context("fork").Pool(1) as children:
        np.testing.assert_equal(children.map_async(on_the_cpu, CALLS).get(120), expected)


def test_plain_interpreter_finds_the_nvrtc_of_its_own_environment(tmp_path: Path) -> None:
    needs_card()
    nvrtc = Path(os.environ.get("WARPLINE_NVRTC", ""))
    if not any(nvrtc.glob("libnvrtc.so*")):
        pytest.skip("WARPLINE_NVRTC must name the folder of an NVRTC")
    venv.create(tmp_path, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(tmp_path)}))
    for module in (wl, np):
        folder = Path(module.__path__[0])
        for part in folder.parent.glob(f"{folder.name}*"):
            (packages / part.name).symlink_to(part)
    (packages / "nvidia/cuda_nvrtc").mkdir(parents=True)
    (packages / "nvidia/cuda_nvrtc/lib").symlink_to(nvrtc.resolve())

    # The driver stays on the loader's path, but not an NVRTC that lies beside it.
    (driver := tmp_path / "driver").mkdir()
    for library in os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep):
        for file in Path(library).glob("libcuda.so*"):
            if not (driver / file.name).exists():
                (driver / file.name).symlink_to(file.resolve())
    kept = ("WARPLINE_EMULATOR", "WARPLINE_CACHE_DIR", "CUDA_VISIBLE_DEVICES")
    settings = {name: value for name, value in os.environ.items() if name.startswith(kept)}
    script = "import warpline; print(warpline.sort([2, 1], device='cuda'))"
    command = [str(tmp_path / "bin/python"), "-c", script]
    settings["LD_LIBRARY_PATH"] = str(driver)
    run = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert run.stdout == "[1 2]\n", run.stderr
