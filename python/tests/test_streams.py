"""The order of our work among other libraries' streams, and the life of what it uses.

The `plain` cases also run on the emulator, whose streams run nothing until they must, so that a
missing wait gives old data. The others put a long kernel on a side stream of a real GPU.
"""

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import plain_cuda
import pytest
from conftest import Arrays, arrays_of, eventually, needs_card
from plain_cuda import Floats

import warpline as wl
from warpline import _native

SHAPE = (256, 3)
LONG_CYCLES = 400_000_000


def filled(value: float) -> Floats:
    """Zeros, behind a pending fill."""
    needs_card()
    array = Floats(SHAPE)
    array.fill(0)
    array.get()
    array.fill(value)
    return array


def test_plain_work_follows_its_producer_and_precedes_its_consumer() -> None:
    assert (wl.twist(filled(3), 0).get() == 3).all()
    assert wl.min_max(filled(4)) == (4, 4)
    out = filled(1)
    assert (wl.twist(filled(5), 0, out=out).get() == 5).all()


def test_plain_work_takes_a_place_in_a_known_stream() -> None:
    source, out = filled(3), filled(1)
    arrays = [_native.Array(it.__dlpack__(), it.stream.value) for it in (source, out)]
    _native.copy(*arrays)
    source.fill(4)
    assert (source.get() == 4).all() and (out.get() == 3).all()


def test_plain_input_is_freed_after_our_work_with_no_further_call() -> None:
    source = filled(3)
    alive, stream = weakref.ref(source), source.stream
    result = wl.twist(source, 0)
    del source
    if alive() is None:
        assert plain_cuda.driver().cuStreamQuery(stream) == 0
    assert eventually(lambda: alive() is None)
    assert (result.get() == 3).all()


def test_plain_result_is_not_reused_while_its_consumer_reads_it() -> None:
    first = wl.twist(filled(3), 0)
    stream, later = first.stream, filled(4)
    host = first.start_get()
    del first
    results = [wl.twist(later, 0) for _ in range(8)]
    assert all((result.get() == 4).all() for result in results)
    plain_cuda.call("cuStreamSynchronize", stream)
    assert (host == 3).all()


def test_plain_context_stays_current_after_work_on_another_card() -> None:
    if len(wl.devices()) < 3:
        pytest.skip("it needs two cards")
    before, after = ctypes.c_void_p(), ctypes.c_void_p()
    plain_cuda.call("cuCtxGetCurrent", ctypes.byref(before))
    assert wl.sort(np.array([2, 1]), device="cuda:1").tolist() == [1, 2]
    plain_cuda.call("cuCtxGetCurrent", ctypes.byref(after))
    assert before.value == after.value


@contextmanager
def busy_side_stream(xp: Arrays) -> Iterator[Callable[[], bool]]:
    """Makes a new stream current, behind a long kernel. Gives a test of whether that still runs."""
    if xp.name == "torch-cuda":
        torch = pytest.importorskip("torch")
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(LONG_CYCLES)
            end = torch.cuda.current_stream().record_event()
            yield lambda: not end.query()
    else:
        cupy = pytest.importorskip("cupy")
        source = f"""extern "C" __global__ void spin() {{
            for (long long start = clock64(); clock64() - start < {LONG_CYCLES};) {{}}
        }}"""
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            cupy.RawKernel(source, "spin")((1,), (1,), ())
            end = stream.record()
            yield lambda: not end.done


@pytest.mark.parametrize("library", ["cupy-cuda", "torch-cuda"])
def test_work_behind_a_long_kernel_on_a_side_stream(library: str) -> None:
    xp, was_early = arrays_of(library), []
    # Loading a kernel or growing a pool may wait for the card, so the first round proves less.
    for _ in range(3):
        image, out = (xp.put(np.zeros((512, 512), np.float32)) for _ in range(2))
        with busy_side_stream(xp) as is_busy:
            image += 3
            doubled = 2 * wl.ndimage.median_filter(image, 5)
            wl.ndimage.maximum_filter(image, 3, output=out)
            out += 1
            image += 100
            was_early.append(is_busy())
            assert (xp.get(doubled) == 6).all() and (xp.get(out) == 4).all()
    assert any(was_early), "a call waited for the card"


@pytest.mark.parametrize("library", ["cupy-cuda", "torch-cuda"])
def test_an_input_outlives_work_behind_a_long_kernel(library: str) -> None:
    xp = arrays_of(library)
    for _ in range(3):
        image, other = (xp.put(np.full((512, 512), value, np.float32)) for value in (3, 4))
        with busy_side_stream(xp):
            result = wl.ndimage.median_filter(image, 5)
        # The default stream's pool would hand the image's memory straight to one of these.
        del image
        reusers = [other + 1 for _ in range(4)]
        with busy_side_stream(xp):
            assert (xp.get(result) == 3).all() and (xp.get(reusers[0]) == 5).all()
        del reusers


def test_jax_work_behind_a_long_computation() -> None:
    xp, jax = arrays_of("jax-cuda"), pytest.importorskip("jax")

    def raised(image: Any) -> Any:
        # Each product of these means leaves a constant image as it is.
        means = jax.numpy.full(image.shape, 1 / len(image), image.dtype)
        for _ in range(30):
            image = jax.numpy.matmul(means, image, precision="highest")
        return image + 1

    slowly_raised = jax.jit(raised)
    for value in range(3):
        image = xp.put(np.full((4096, 4096), value, np.float32))
        result = slowly_raised(wl.ndimage.median_filter(slowly_raised(image), 15))
        # This would take the memory of the first median, were that free too soon.
        other = wl.ndimage.median_filter(image, 3)
        np.testing.assert_allclose(xp.get(result), value + 2, atol=0.05)
        assert (xp.get(other) == value).all()
