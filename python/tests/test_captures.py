"""No call ends another library's capture of a CUDA graph."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import plain_cuda
import pytest
from conftest import Arrays, arrays_of, assert_same, noise
from every_function import CALLS

import warpline as wl

IMAGE = noise((64, 64), "uint8")


@contextmanager
def counting_graph(xp: Arrays, mode: str) -> Iterator[None]:
    """Captures an increment on each side of the body, and then checks that the graph does both."""
    count = xp.put(np.zeros(4, np.float32))
    count += 1
    if xp.name == "torch-cuda":
        torch = pytest.importorskip("torch")
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), capture_error_mode=mode):
            count += 1
            yield
            count += 1
        graph.replay()
    else:
        cuda = pytest.importorskip("cupy").cuda
        cuda.get_current_stream().synchronize()
        code = getattr(cuda.runtime, "streamCaptureMode" + mode.title().replace("_", ""))
        with cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture(code)
            try:
                count += 1
                yield
                count += 1
            finally:
                graph = stream.end_capture()
            graph.launch(stream)
            stream.synchronize()
    assert xp.get(count).tolist() == [3] * 4


def what_earlier_calls_left_to_do(library: str, mode: str) -> None:
    xp = arrays_of(library)
    lent = wl.twist(plain_cuda.Floats((256, 3)), 0)
    for call in CALLS.values():
        call(xp.put(IMAGE))
    wl.argsort(xp.put(noise(1 << 24)))
    with counting_graph(xp, mode):
        del lent
        # This gives the inputs, the result and the scratch their time to go back.
        time.sleep(0.5)


def calls_on_any_thread(library: str, mode: str) -> None:
    def call_all() -> list[Any]:
        return [call(IMAGE, device="cuda") for call in CALLS.values()]

    with counting_graph(arrays_of(library), mode), ThreadPoolExecutor(1) as other:
        results = other.submit(call_all).result(), call_all()
    for result in results:
        np.testing.assert_equal(result, call_all())


def a_refused_call_on_its_stream(library: str, mode: str) -> None:
    xp = arrays_of(library)
    points = xp.put(noise((5, 3)))
    with counting_graph(xp, mode), pytest.raises(RuntimeError, match="captur"):
        wl.twist(points, 1, out=points)
    assert_same(xp.get(points), noise((5, 3)))


@pytest.fixture(scope="module")
def without_jax() -> Iterator[Executor]:
    """JAX queries its streams every few seconds, which ends any capture in the global mode."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield process


@pytest.mark.parametrize("mode", ["global", "thread_local", "relaxed"])
@pytest.mark.parametrize("library", ["cupy-cuda", "torch-cuda"])
@pytest.mark.parametrize(
    "case", [what_earlier_calls_left_to_do, calls_on_any_thread, a_refused_call_on_its_stream]
)
def test_a_capture_survives(
    without_jax: Executor, case: Callable[[str, str], None], library: str, mode: str
) -> None:
    # A skip cannot come back from the other process.
    arrays_of(library)
    without_jax.submit(case, library, mode).result()
