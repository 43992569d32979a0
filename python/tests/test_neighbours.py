"""No call harms the library beside it: its gradients, its buffers or its memory."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import plain_cuda
import pytest
from conftest import arrays_of, assert_same, eventually, needs_card, noise
from every_function import CALLS, LINEAR

import warpline as wl
from warpline import _native
from warpline import ndimage as ni

IMAGE = noise((64, 64), "uint8")
MIB = 1 << 20

WRITERS: dict[str, Callable[[Any], object]] = {
    "in place": lambda x: wl.twist(x, 1, out=x),
    "through a view": lambda x: wl.twist(x[1:] + 1, 1, out=x[1:]),
    "through a copy": lambda x: ni.median_filter(x, 3, output=x),
    "rounded": lambda x: ni.convolve(x.double(), np.ones((3, 3)), output=x),
    "sampled": lambda x: ni.affine_transform(x + 1, [1, 1], output=x, **LINEAR),
    "labelled": lambda x: ni.label(x > 0, output=x.view(pytest.importorskip("torch").int32)),
}


@pytest.mark.parametrize("library", ["torch-cpu", "torch-cuda"])
@pytest.mark.parametrize("writer", WRITERS)
def test_autograd_knows_that_a_saved_tensor_was_written(library: str, writer: str) -> None:
    xp = arrays_of(library)
    saved, weight = xp.put(noise((5, 3))), xp.put(noise((5, 3))).requires_grad_()
    read, written = (saved * weight).sum(), (saved * weight).sum()
    wl.twist(saved, 1)
    read.backward()
    assert_same(xp.get(weight.grad), noise((5, 3)))
    WRITERS[writer](saved.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        written.backward()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_autograd_is_not_silently_cut() -> None:
    points, torch = arrays_of("torch-cpu").put(noise((5, 3))), pytest.importorskip("torch")
    with torch.autograd.forward_ad.dual_level(), pytest.raises(NotImplementedError, match="dual"):
        wl.sort(torch.autograd.forward_ad.make_dual(points, points))
    with pytest.raises(NotImplementedError, match="requires_grad"):
        wl.sort(points.requires_grad_())


def test_a_tensor_is_written_in_inference_mode() -> None:
    torch = pytest.importorskip("torch")
    with torch.inference_mode():
        out = torch.zeros(2, 3)
        assert wl.twist(torch.ones(2, 3), 0, out=out).tolist() == [[1, 1, 1]] * 2


@pytest.mark.parametrize("library", ["jax-cpu", "jax-cuda"])
@pytest.mark.parametrize("name", CALLS)
def test_a_jax_input_can_be_donated(library: str, name: str) -> None:
    xp, jax = arrays_of(library), pytest.importorskip("jax")
    invert = jax.jit(lambda image: ~image, donate_argnums=0)
    for _ in range(3):
        image = xp.put(IMAGE) + 0
        result = jax.block_until_ready(CALLS[name](image))
        assert_same(xp.get(invert(image)), ~IMAGE)
        assert image.is_deleted()
        np.testing.assert_equal(
            *(jax.device_get(it) for it in (result, CALLS[name](xp.put(IMAGE))))
        )


@pytest.mark.parametrize("library", ["jax-cpu", "jax-cuda"])
def test_a_jax_result_can_be_donated(library: str) -> None:
    xp, jax = arrays_of(library), pytest.importorskip("jax")
    inverse = jax.jit(lambda image: ~image, donate_argnums=0)(wl.sort(xp.put(IMAGE)))
    jax.block_until_ready(inverse)
    wl.trim()
    others = [wl.sort(xp.put(IMAGE // 2)) for _ in range(4)]
    assert_same(xp.get(inverse), ~np.sort(IMAGE))
    assert_same(xp.get(others[-1]), np.sort(IMAGE // 2))


def free_memory() -> int:
    needs_card()
    if os.environ.get("WARPLINE_ALONE") != "1":
        pytest.skip("WARPLINE_ALONE=1 must say that no other process uses the card")
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    plain_cuda.call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return free.value


def test_plain_scratch_goes_back_by_itself_or_with_trim() -> None:
    def use_scratch(size: int) -> None:
        scratch = _native.Array.zeros((size,), "uint8", 0)
        assert wl.min_max(np.array([2, 1]), device="cuda") == (1, 2)
        del scratch

    free_memory()
    use_scratch(1)
    wl.trim()
    before = free_memory()
    use_scratch(8 * MIB)
    assert free_memory() <= before - 8 * MIB
    wl.trim()
    assert free_memory() == before
    use_scratch(80 * MIB)
    assert eventually(lambda: free_memory() == before)


@pytest.mark.parametrize("library", ["numpy-cuda", "cupy-cuda", "torch-cuda"])
def test_a_large_sort_leaves_nothing_on_the_card(library: str) -> None:
    xp = arrays_of(library)
    free_memory()
    values = xp.put(np.arange(64 * MIB, dtype=np.float32))

    def sort() -> None:
        assert int(wl.argsort(values, device=xp.device)[0]) == 0

    # This loads the kernels, and grows the library's own pool to hold the result.
    sort()
    wl.trim()
    before = free_memory()
    sort()
    assert eventually(lambda: free_memory() >= before)
