# RUN: %pytest %s
# SHARDS: 2
"""Work on constants is done once, and each weight is stored once, in one layout."""

import concurrent.futures
import contextlib
import ctypes
import gc
import pickle
import platform
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import tir_mlir
from tir_mlir import _core, graph, ops
from tir_mlir.error import CheckError

RNG = np.random.default_rng(0)


def whole(*shape, dtype="f"):
    """Sums of their products are exact in any order."""
    return RNG.integers(-3, 4, shape).astype(dtype)


@contextlib.contextmanager
def holds_at_most(size):
    """NumPy allocates all copies of weights."""
    tracemalloc.start()
    try:
        yield
        gc.collect()
        domain = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        held = sum(x.size for x in tracemalloc.take_snapshot().filter_traces([domain]).traces)
    finally:
        tracemalloc.stop()
    assert 0 < held <= size


@pytest.mark.parametrize(
    ("columns", "dtype"),
    [(3, "f"), (20, "f"), (125, "f"), (257, "f"), (61, "d"), (70, "e"), (75, "int32")],
)
def test_one_layout_serves_all_rows(columns, dtype):
    w, bias = whole(columns, 131, dtype=dtype), whole(columns, dtype=dtype)
    layer = graph(lambda x: ops.linear(x, w, bias), frozen=True)
    for rows in (13, 1, *range(2, 13)):
        x = whole(rows, 131, dtype=dtype)
        np.testing.assert_array_equal(layer(x), x @ w.T + bias, strict=True)


W, STACK, SCALES = whole(256, 256), whole(2, 256, 256), whole(256, 1)
NARROW, BF16 = whole(256, 256, dtype="int8"), whole(256, 256, dtype=ml_dtypes.bfloat16)
# Each has the arrays that it reads, and what NumPy makes of it.
READERS = {
    "matmul": (lambda x: x @ W, [W], None),
    "on the left": (lambda x: W @ x.T, [W], None),
    "NumPy's transpose": (lambda x: x @ W.T, [W], None),
    "both ways": (lambda x: x @ W + x @ W.T, [W], None),
    "our transpose": (lambda x: x @ ops.transpose(W, 0, 1), [W], lambda x: x @ W.T),
    "NumPy's slices": (lambda x: x @ STACK[0] + x @ STACK[1].T, [STACK], None),
    "our slice": (
        lambda x: ops.linear(x, ops.slice(W, 0, 64, 200)),
        [W],
        lambda x: x @ W[64:200].T,
    ),
    "a batch": (lambda x: x @ STACK, [STACK], None),
    "a sum of products": (lambda x: ops.sum(x[:, None] * W, -1), [W], lambda x: x @ W.T),
    "a broadcast": (lambda x: x[:, :, None] + SCALES, [SCALES], None),
    "int8": (
        lambda x: ops.linear(x, ops.mul(NARROW, SCALES)),
        [NARROW, SCALES],
        lambda x: x @ (NARROW * SCALES).T,
    ),
    "bfloat16": (
        lambda x: ops.linear(x, ops.cast(BF16, "float32")),
        [BF16],
        lambda x: x @ BF16.astype("f").T,
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_a_weight_is_stored_once(name):
    function, weights, reference = READERS[name]
    frozen, kept = graph(function, frozen=True), []
    with holds_at_most(1.15 * sum(each.nbytes for each in weights) + 4096):
        for rows in (7, 1, 9):
            kept += [frozen.prepare(whole(rows, 256))] if rows == 7 else []
            x = whole(rows, 256)
            np.testing.assert_array_equal(frozen(x), (reference or function)(x))
        del x


def test_snapshots_of_a_live_graph_share_their_weights():
    w = whole(256, 200)
    live = graph(lambda x: x @ w)
    with holds_at_most(1.15 * w.nbytes):
        kept = [live.prepare(whole(rows, 256)) for rows in (1, 4, 8)]
    assert len(kept) == 3


@pytest.mark.parametrize("starts_plain", [False, True])
def test_a_tied_embedding(starts_plain):
    table = whole(1003, 64)

    @graph(frozen=True)
    def model(tokens, has_head):
        rows = ops.embedding(tokens, table)
        return ops.linear(rows, table) if has_head else rows

    with holds_at_most(1.15 * table.nbytes):
        for has_head in (not starts_plain, starts_plain) * 2:
            for tokens in ([1002], [0, 9, 1002, 1000]):
                wanted = table[tokens] @ table.T if has_head else table[tokens]
                np.testing.assert_array_equal(model(np.array(tokens), has_head), wanted)
        del wanted
    with pytest.raises(CheckError, match="the index 1003"):
        model(np.array([1003]), True)
    # The lookup reads the panels, and does not unpack the table.
    assert model.prepare(np.array([3, 4]), True).workspace_bytes < table.nbytes / 8


def test_a_later_version_reads_a_weight_another_way():
    w, x = whole(200, 200), whole(5, 200)
    model = graph(lambda x, flips: ops.linear(x, w) if flips else x @ w, frozen=True)
    with holds_at_most(1.15 * w.nbytes):
        for rows in (5, 1):
            for flips in (False, True):
                np.testing.assert_array_equal(
                    model(x[:rows], flips), x[:rows] @ (w.T if flips else w)
                )


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it names an x86 CPU")
@pytest.mark.parametrize("order", [1, -1])
def test_cpus_with_other_vectors_share_the_panels(order):
    w, x = whole(150, 200), whole(7, 200)
    model = graph(lambda x: ops.linear(x, w), frozen=True)
    with holds_at_most(1.15 * w.nbytes):
        for target in ["llvm", "llvm -mcpu=x86-64"][::order]:
            with tir_mlir.target.Target(target):
                for rows in (7, 1):
                    np.testing.assert_array_equal(model(x[:rows]), x[:rows] @ w.T)


def test_equal_weights_have_their_own_layouts():
    first = whole(64, 64)
    second, x = first.copy(), whole(3, 64)
    model = graph(lambda x: ops.linear(x @ first, second), frozen=True)
    for rows in (3, 2):
        np.testing.assert_array_equal(model(x[:rows]), x[:rows] @ first @ second.T)


@pytest.mark.parametrize(("filters", "groups"), [(24, 1), (70, 1), (32, 2), (6, 6)])
@pytest.mark.parametrize("window", [1, 3])
def test_convolutions(filters, groups, window):
    w, x = whole(filters, 6 // groups, window, window), whole(2, 6, 9, 17)
    # As PyTorch's `channels_last` has it in memory.
    w = w.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2) if filters == 70 else w
    frozen = graph(lambda x: ops.conv2d(x, w, padding="same", groups=groups), frozen=True)
    np.testing.assert_array_equal(frozen(x), ops.conv2d(x, w, padding="same", groups=groups))


class Stacked:
    def __init__(self):
        self.weights = whole(3, 70, 30).transpose(0, 2, 1)

    @graph(frozen=True)
    def apply(self, x):
        return x @ self.weights[1] + float(self.weights.sum())


def test_a_snapshot_is_restored_from_panels():
    net, x = Stacked(), whole(4, 30)
    wanted = net.apply(x)
    net.weights += 1
    for call in (net.apply, pickle.loads(pickle.dumps(net.apply))):
        np.testing.assert_array_equal(call(x[:1]), wanted[:1])


def create_folding():
    w, left, right, variance = whole(70, 40), whole(70, 2), whole(2, 40), whole(70) ** 2 + 1

    def layer(x):
        return ops.relu(ops.linear(x, ops.matmul(left, right) + w) / ops.sqrt(variance))

    return layer, lambda x: np.maximum(x @ (left @ right + w).T / np.sqrt(variance), 0)


@pytest.mark.parametrize("target", ["llvm", "cuda-emu"])
def test_work_on_constants_is_done_once(target):
    layer, reference = create_folding()
    frozen = graph(layer, frozen=True, target=target)
    for rows in (5, 1):
        x = whole(rows, 40)
        np.testing.assert_allclose(frozen(x), reference(x), rtol=1e-6)
    assert "sqrt" not in frozen.get_source("reproducer", x)
    assert "sqrt" in graph(layer, target=target).get_source("reproducer", x)
    first, second = (version.state.folded for version in frozen._specializer._versions)
    assert len(first) == 2
    assert list(map(id, first)) == list(map(id, second))


@pytest.mark.parametrize("rows", [1, 5])
def test_a_module_has_the_kernels_that_run(rows, compilations):
    layer, _ = create_folding()
    prepared = graph(layer).prepare(whole(rows, 40))
    run = tir_mlir.IRModule.from_mlir(compilations[-1])
    kernels, more = (set(_core.isolate_kernels(x._bytecode)) for x in (run, prepared.module()))
    assert kernels
    assert kernels <= more
    assert "T.prim_func" in prepared.module().script()


# A function that keeps its signature holds its own state.
OWN_STATE = """
func.func @main(%x: tensor<?x?xf32>, %w: tensor<512x4096xf32> {tir.constant},
                %y: tensor<?x4096xf32>) -> tensor<?x4096xf32> {
  %r = linalg.matmul ins(%x, %w : tensor<?x?xf32>, tensor<512x4096xf32>)
                     outs(%y : tensor<?x4096xf32>) -> tensor<?x4096xf32>
  return %r : tensor<?x4096xf32>
}"""


def get_allocated_bytes():
    class Counts(ctypes.Structure):
        _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]

    count = ctypes.CDLL(None).mallinfo2
    count.restype = Counts
    counts = count()
    # Mapped, and in use on the heap.
    return counts.field4 + counts.field7


@pytest.mark.parametrize("is_library", [False, True])
def test_state_that_the_code_holds(is_library, tmp_path):
    x, w, y = whole(7, 512), whole(512, 4096), whole(7, 4096)
    built = tir_mlir.build(tir_mlir.IRModule.from_mlir(OWN_STATE))
    if is_library:
        built.export_library(tmp_path / "libmodel.so")
        built = tir_mlir.runtime.load_module(tmp_path / "libmodel.so")
    # A call that fails frees what it has allocated, but not the state.
    with pytest.raises(CheckError):
        built(whole(7, 3), w, y)
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        for result in pool.map(built, [x] * 3, [w] * 3, [y] * 3):
            np.testing.assert_array_equal(result, x @ w + y)
    # With the promise broken, it shows that the weight is not packed again.
    np.testing.assert_array_equal(built(x, w * 0, y), x @ w + y)
    before = get_allocated_bytes()
    del built
    gc.collect()
    assert before - get_allocated_bytes() >= w.nbytes
