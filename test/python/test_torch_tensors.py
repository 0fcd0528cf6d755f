# RUN: %pytest %s
# REQUIRES: torch
"""PyTorch's tensors mean their values, its modules are followed, and its autograd is not fooled."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd import forward_ad
from torch.testing import assert_close

import tir_mlir
from tir_mlir import graph, nd, ops

NO_GRADIENT = "has no gradient for it"


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(6, 6), nn.Linear(6, 6)])
        self.register_buffer("shift", torch.randn(6))

    def forward(self, x):
        for layer in self.layers:
            x = x @ layer.weight.t() + layer.bias
        return x + self.shift * 2 if self.training else x + self.shift


def step(net):
    net.layers[0].weight.grad = torch.ones(6, 6)
    torch.optim.SGD(net.parameters(), 0.1).step()


CHANGES = [
    lambda net: net.load_state_dict(Net().state_dict()),
    lambda net: net.load_state_dict(Net().state_dict(), assign=True),
    lambda net: net.layers[0].weight.data.mul_(2),
    lambda net: net.shift.data.add_(1),
    lambda net: setattr(net.layers[1].weight, "data", torch.randn(6, 6)),
    lambda net: setattr(net.layers[1], "bias", nn.Parameter(torch.randn(6))),
    lambda net: net.layers.append(nn.Linear(6, 6)),
    lambda net: net.layers[0].weight.data.copy_(torch.eye(6)),
    step,
    nn.Module.eval,
    lambda net: net.register_forward_hook(lambda module, given, result: result + 1),
]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_a_module_is_followed_or_frozen(mode):
    net, x = Net(), torch.randn(20, 6)
    # `len` makes each size a new version.
    live, frozen = graph(net), graph(lambda x: net(x) * (len(x) > 0), frozen=True)
    with mode(), pytest.warns(UserWarning, match="compiled 8 times"):
        first = net(x)
        for rows, change in enumerate([*CHANGES, id], 2):
            assert_close(live(x), net(x))
            assert_close(frozen(x[:rows]), first[:rows])
            change(net)
        for twin in (copy.deepcopy(live), pickle.loads(pickle.dumps(graph(Net()))).prepare(x)):
            assert twin(x).shape == x.shape


def test_a_modules_parameters_are_read_in_place(monkeypatch):
    net, x = Net().eval(), torch.randn(4, 6)
    monkeypatch.setattr(tir_mlir._core, "digest_array", None)
    live = graph(net)
    with torch.inference_mode():
        assert_close(live(x), net(x))
    # To have read it must not pin its storage.
    net.shift.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="its storage has been freed"):
        live(x)


def test_backward_through_a_result_raises():
    w, x = torch.ones(3, requires_grad=True), torch.ones(3)
    with torch.no_grad():
        calls = [lambda: ops.mul(x, w), lambda: ops.neg(w[::2])]
        for function in (lambda x: x * w, lambda x: x * (w * 2), lambda x: (x, x * w[1])):
            for each in (graph(function), graph(function).prepare(x)):
                calls.append(lambda each=each: each(x)[-1])
        prepared = graph(ops.mul).prepare(x, x)
        calls.append(lambda: prepared(x, w))
        assert not any(call().requires_grad for call in calls)
    for call in calls * 2:
        with pytest.raises(RuntimeError, match=NO_GRADIENT):
            torch.autograd.grad((w.sum() + call().sum()), w)
    assert not graph(lambda x: x * w.detach())(x).requires_grad
    assert not ops.argmax(w).requires_grad


def test_a_weight_that_comes_to_require_grad():
    w, x = torch.ones(3), torch.ones(3)
    captured = graph(lambda x: x * w)
    assert not captured(x).requires_grad
    w.requires_grad_()
    assert captured(x).requires_grad


def test_a_tangent_is_refused():
    x = torch.ones(3)
    ops.relu(x)
    with forward_ad.dual_level(), pytest.raises(TypeError, match="it has a tangent"):
        ops.relu(forward_ad.make_dual(x, x))


@pytest.fixture(scope="module", params=["built", "loaded"])
def negate(request, tmp_path_factory):
    built = tir_mlir.build(graph(ops.neg).module(torch.ones(3)))
    if request.param == "built":
        return built
    built.export_library(path := tmp_path_factory.mktemp("library") / "libnegate.so")
    return tir_mlir.runtime.load_module(path)


def test_autograd_sees_a_write(negate):
    w, x = torch.ones(3, requires_grad=True), torch.ones(3)
    for write in (
        lambda y: negate(x, y),
        lambda y: negate(x, nd.from_dlpack(y)),
        lambda y: nd.from_dlpack(y).copyfrom(x),
        lambda y: ops.batch_norm(torch.randn(4, 3), y, None, training=True),
    ):
        saved = torch.ones(3)
        loss = (w * saved).sum()
        write(saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_backward_through_a_written_tensor_raises(negate):
    w, x = torch.ones(3, requires_grad=True), torch.ones(3)
    for source, target in [(x, w + 1), (w, torch.zeros(3)), (w, torch.zeros(2, 3)[1])]:
        negate(source, target)
        assert target.tolist() == [-1] * 3
        with pytest.raises(RuntimeError, match=NO_GRADIENT):
            target.sum().backward()
    with pytest.raises(RuntimeError, match=r"is written: .*leaf Variable"):
        negate(x, w)
    assert w.tolist() == [1] * 3
    with torch.no_grad():
        negate(x, w)
    with torch.inference_mode():
        negate(w, x := torch.zeros(3))
    assert x.tolist() == [1] * 3


def shrink(size, start=0):
    tensor = torch.ones(start + 3)[start:]
    tensor.untyped_storage().resize_(size)
    return tensor


UNUSABLE = {
    "masked array": lambda: np.ma.array(np.ones(3, "f"), mask=[0, 0, 1]),
    "has been freed": lambda: shrink(0),
    "been freed": lambda: shrink(0, start=1000),
    "too small": lambda: shrink(12, start=1),
    "negated view": lambda: torch.ones(3)._neg_view(),
}


@pytest.mark.parametrize("text", UNUSABLE)
def test_bytes_that_are_not_the_values_are_refused(text, negate):
    good, bad = torch.ones(3), UNUSABLE[text]()
    prepared = graph(ops.neg).prepare(good)
    ops.neg(good)
    calls = [
        lambda: ops.neg(bad),
        lambda: prepared(bad),
        lambda: graph(lambda x: x + bad)(good),
        lambda: graph(lambda x: x + bad).prepare(good),
        lambda: negate(bad, good),
        lambda: negate(good, bad),
        lambda: nd.from_dlpack(bad),
    ]
    if text == "negated view":
        assert nd.array(bad).numpy().tolist() == [-1] * 3
    else:
        calls += [
            lambda: nd.array(bad),
            lambda: nd.empty((3,)).copyfrom(bad),
            lambda: tir_mlir.tune(prepared.module(), trials=0, database=None, inputs=[bad]),
        ]
    for call in calls:
        with pytest.raises((TypeError, ValueError), match=text):
            call()


def test_a_view_of_storage_that_is_then_freed():
    tensor = torch.ones(3000)
    view = nd.from_dlpack(tensor)
    for size, text in [(0, "has been freed"), (1 << 24, "has moved")]:
        tensor.untyped_storage().resize_(size)
        for call in (view.numpy, lambda: ops.neg(view)):
            with pytest.raises((BufferError, TypeError), match=text):
                call()


def test_tensors_with_no_memory_are_refused():
    for tensor in (torch.ones(3, device="meta"), torch.ones(3).to_sparse()):
        with pytest.raises((TypeError, ValueError), match="input is"):
            ops.neg(tensor)
    with pytest.raises(TypeError, match="input is an array that cannot be used"):
        torch.vmap(ops.neg)(torch.ones(2, 3))
