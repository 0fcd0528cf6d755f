# RUN: %pytest %s
# REQUIRES: cuda-gpu
"""Python on a real GPU. test_driver.py has what a stand-in can show."""

import numpy as np
import pytest

import tir_mlir as tvm
from tir_mlir import te

pytestmark = pytest.mark.skipif(not tvm.cuda(0).exist, reason="there is no CUDA GPU")


@pytest.fixture(scope="module")
def product():
    a, b = te.placeholder((300, 200), name="A"), te.placeholder((200, 100), name="B")
    k = te.reduce_axis((0, 200), name="k")
    c = te.compute((300, 100), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")
    return tvm.build(tvm.auto_schedule(te.create_prim_func([a, b, c]), "cuda").mod, "cuda")


def get_inputs():
    rng = np.random.default_rng(0)
    return [rng.integers(-9, 9, s).astype("f") for s in [(300, 200), (200, 100), (300, 100)]]


def test_own_arrays(product):
    inputs = get_inputs()
    arrays = [tvm.nd.array(each, tvm.cuda(0)) for each in inputs]
    assert product.time_evaluator("main", tvm.cuda(0))(*arrays).mean > 0
    np.testing.assert_array_equal(arrays[2].numpy(), inputs[0] @ inputs[1])


def test_pytorch_on_a_stream_of_its_own(product):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        a, b, c = (torch.from_numpy(each).cuda() for each in get_inputs())
        product(a, b, c)
        assert torch.equal(c, a @ b)
        assert torch.from_dlpack(tvm.nd.from_dlpack(c)).data_ptr() == c.data_ptr()
