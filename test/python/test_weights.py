# RUN: %pytest %s
"""A live graph follows what its function reaches, and a frozen one keeps one snapshot of that."""

import array
import collections
import concurrent.futures
import contextvars
import copy
import cProfile
import dataclasses
import functools
import gc
import math
import operator
import pickle
import sys
import types
import weakref

import numpy as np
import pytest

import tir_mlir
from tir_mlir import _core, graph, ops
from tir_mlir._graph.live import Live

RNG = np.random.default_rng(0)


def random(*shape):
    return RNG.standard_normal(shape, "f")


def assert_close(actual, wanted):
    np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)


# Each of these returns a function that multiplies by `w`, and one that puts another array there.


def in_a_closure(w):
    def put(new):
        nonlocal w
        w = new

    return lambda x: x @ w, put


def in_a_global_of_a_helper(w):
    space = {"W": w, "__name__": "net"}
    exec("def helper(x): return x @ W\ndef net(x): return helper(x)", space)
    return space["net"], functools.partial(space.__setitem__, "W")


def in_a_module(w):
    module = types.ModuleType("parameters")
    module.w = w
    return lambda x: x @ module.w, functools.partial(setattr, module, "w")


def in_nested_attributes(w):
    net = types.SimpleNamespace(layers=[types.SimpleNamespace(w=w)])
    return lambda x: x @ net.layers[0].w, lambda new: setattr(net.layers[0], "w", new)


def in_a_layer_that_is_replaced(w):
    pair = collections.namedtuple("pair", "w heads")
    layers = {"first": pair(w, 2)}
    return lambda x: x @ layers["first"].w, lambda new: layers.update(first=pair(new, 2))


def in_a_class(w):
    class Base:
        weight = w

        def apply(self, x):
            return x @ self.weight

    class Net(Base):
        def apply(self, x):
            return super().apply(x)

    return Net().apply, functools.partial(setattr, Base, "weight")


def hidden_by_the_instance(w):
    class Net:
        weight = w

        def __call__(self, x):
            return x @ self.weight

    return (net := Net()), functools.partial(setattr, net, "weight")


def in_a_slot_behind_a_property(w):
    @dataclasses.dataclass(slots=True)
    class Net:
        stored: object
        weight = property(lambda self: self.stored)

    net = Net(w)
    return lambda x: x @ net.weight, functools.partial(setattr, net, "stored")


def under_a_computed_name(w):
    net, number = types.SimpleNamespace(w1=w), 1
    return lambda x: x @ getattr(net, f"w{number}"), functools.partial(setattr, net, "w1")


def in_a_default(w):
    def function(x, w=w):
        return x @ w

    return function, lambda new: setattr(function, "__defaults__", (new,))


def in_a_partial(w):
    weights = collections.deque([w])
    function = functools.partial(lambda weights, x: x @ weights[0], weights)
    return function, functools.partial(weights.__setitem__, 0)


def in_a_user_dict(w):
    weights = collections.UserDict(w=w)
    return lambda x: x @ weights["w"], lambda new: weights.update(w=new)


def in_another_graph(w):
    inner, put = in_a_closure(w)
    inner = graph(inner)
    return lambda x: inner(x), put


PLACES = [
    in_a_closure,
    in_a_global_of_a_helper,
    in_a_module,
    in_nested_attributes,
    in_a_layer_that_is_replaced,
    in_a_class,
    hidden_by_the_instance,
    in_a_slot_behind_a_property,
    under_a_computed_name,
    in_a_default,
    in_a_partial,
    in_a_user_dict,
    in_another_graph,
]


@pytest.mark.parametrize("place", PLACES)
def test_a_call_uses_what_is_there_now(place):
    w, x = random(6, 5), random(4, 6)
    function, put = place(w)
    captured = graph(function)
    for new in (random(6, 5), random(6, 3), random(5, 6).T, w):
        for rows in (4, 3, 4):
            assert_close(captured(x[:rows]), x[:rows] @ w)
            w *= -1
        put(w := new)


@pytest.mark.parametrize("place", PLACES)
def test_all_versions_have_one_snapshot(place):
    w, x = random(6, 5), random(4, 6)
    function, put = place(w)
    frozen, live, wanted = graph(function, frozen=True), graph(function), x @ w
    frozen(x)
    prepared = live.prepare(x)
    w += 1
    for call in (frozen, prepared):
        assert_close(call(x[:3]), wanted[:3])
    put(new := random(6, 2))
    for call in (frozen, prepared, frozen.prepare(x[:1]), graph(lambda x: frozen(x))):
        for rows in (4, 1):
            assert_close(call(x[:rows]), wanted[:rows])
    for call in (function, live, live.prepare(x)):
        assert_close(call(x), x @ new)


def test_an_operator_of_the_users_is_live():
    table = {"w": random(6, 5)}

    @ops.define(samples=[])
    def project(x):
        return ops.matmul(x, table["w"])

    x, captured = random(4, 6), graph(lambda x: project(x))
    for _ in range(2):
        for _ in range(2):
            assert_close([project(x), captured(x)], [x @ table["w"]] * 2)
            table["w"] += 1
        table["w"] = random(6, 5)


class Wrapper:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return self.array


def keep(holder, array):
    holder.kept = array
    return holder.kept


def scale(a, b):
    return a * b


KEEPER = types.SimpleNamespace()
# Of `x`, a square `w`, and a dict that holds `w`.
COMPUTED = {
    "product": lambda x, w, held: x @ (w * 2),
    "product beside the array": lambda x, w, held: x @ w + x @ np.tanh(held["w"]),
    "product in a helper": lambda x, w, held: scale(x @ w, w[0]) + x @ scale(w, 2),
    "NumPy scalar": lambda x, w, held: x @ w * w[1, 2],
    "float": lambda x, w, held: x @ w * float(held["w"][1, 2]),
    "method": lambda x, w, held: x @ w / abs(w).max().item(),
    "math": lambda x, w, held: x @ w * math.exp(next(iter(held.values()))[0][0]),
    "branch": lambda x, w, held: x @ w if w[0, 0] > 0 else x,
    "loop": lambda x, w, held: x @ w + sum(float(row[0]) for row in w),
    "list": lambda x, w, held: x @ w + [each.tolist() for each in held.values()][-1][2][1],
    "copy by a subscript": lambda x, w, held: x @ w + x @ w[:, [1, 0] * 3],
    "copy by reshape": lambda x, w, held: x @ w + w.T.reshape(-1)[:6],
    "copy that is kept": lambda x, w, held: x @ w + x @ keep(KEEPER, w[[1, 0] * 3]),
    "number or value": lambda x, w, held: x @ w @ ([x, 2][1] * w),
    "wrapped": lambda x, w, held: x @ w @ np.abs(Wrapper(w)) + np.sum(Wrapper(w)),
    "joined": lambda x, w, held: x @ np.concatenate([w, held["w"]], 1),
}


@pytest.mark.parametrize("name", COMPUTED)
def test_what_python_computes_from_an_array(name):
    w, x = random(6, 6), random(4, 6)
    held, body = {"w": w}, COMPUTED[name]
    live, frozen = (graph(lambda x: body(x, w, held), frozen=each) for each in (False, True))
    first = body(x, w, held)
    for rows in (4, 4, 3, 1):
        assert_close(live(x[:rows]), body(x[:rows], w, held))
        assert_close(frozen(x[:rows]), first[:rows])
        w *= -1.5


def test_an_array_that_comes_from_a_call_into_c():
    first, second, third, x = random(3), random(3), random(3), random(3)
    cached, weak, net = functools.cache(lambda: first), weakref.ref(second), Wrapper(third)
    cached()
    for get in (cached, weak, lambda: operator.attrgetter("array")(net)):
        captured = graph(lambda x, get=get: x + get() * 2)
        for _ in range(2):
            assert_close(captured(x), x + get() * 2)
            get()[:] += 1


def test_arrays_of_other_types_are_followed():
    codes, x = np.arange(4, dtype="longdouble"), random(4)
    captured = graph(lambda x: x * codes.astype("f"))
    for _ in range(3):
        assert_close(captured(x), x * codes)
        codes += 3


def test_a_weight_that_is_not_aligned():
    memory = bytearray(17)
    w, x = np.frombuffer(memory, "f", offset=1), random(4)
    captured = graph(lambda x: x + w)
    for _ in range(3):
        w += 1
        assert_close(captured(x), x + w)


def test_a_change_in_place_costs_no_capture(compilations, monkeypatch):
    """Nor is a weight copied or hashed, whatever else the function does."""
    options = {"heads": 2, "first": random(6, 6)}
    layers = [types.SimpleNamespace(w=random(6, 6), b=each) for each in (random(12), None)]
    biases = [random(6), random(6)]

    def apply(x, w, b=None):
        y = x @ w.T / math.sqrt(w.shape[0])
        return y if b is None else y + b[::-2]

    def function(x):
        x = x @ options["first"] * float(options["heads"]) + np.arange(6, dtype="f")
        for layer, bias in zip(layers, biases, strict=True):
            x = x + bias if len(bias) > 1 else x
            x = x @ layer.w
        return x

    def with_views(x):
        return apply(apply(x, layers[0].w, layers[0].b), layers[1].w.reshape(6, 6), layers[1].b)

    monkeypatch.setattr(_core, "digest_array", None)
    runs, run = [], Live.run
    monkeypatch.setattr(Live, "run", lambda *given: runs.append(1) or run(*given))
    x, graphs = random(4, 6), {each: graph(each) for each in (function, with_views)}
    for _ in range(3):
        for plain, captured in graphs.items():
            assert_close(captured(x), plain(x))
        for weight in (options["first"], layers[0].w, layers[0].b, layers[1].w):
            weight *= 0.5
    assert len(runs) == len(compilations) == 2


def test_a_new_array_or_flag_reuses_the_code(compilations, monkeypatch):
    monkeypatch.setenv("TIR_MLIR_CACHE_BYTES", "0")
    net, x = types.SimpleNamespace(w=None, flips=False), random(4, 6)
    captured = graph(lambda x: -(x @ net.w) if net.flips else x @ net.w)
    for _ in range(5):
        net.w, net.flips = random(6, 5), not net.flips
        assert_close(captured(x), x @ net.w * (-1 if net.flips else 1))
    assert len(compilations) == 2


def test_numbers_and_types_are_followed():
    gain, w, x = 2.0, np.ones(3, "f"), random(3)
    live, frozen = (graph(lambda x: x * gain + w, frozen=each) for each in (False, True))
    assert_close([live(x), frozen(x)], [x * 2 + 1] * 2)
    gain, w = 3.0, np.zeros(3, "d")
    np.testing.assert_array_equal(live(x), x * 3 + w, strict=True)
    np.testing.assert_array_equal(frozen(x[:1]), x[:1] * 2 + np.ones(3, "f"), strict=True)


def test_what_the_function_itself_writes():
    scratch, calls = np.zeros(3, "f"), []

    @graph
    def function(x):
        calls.append(1)
        scratch[:] = len(x)
        y = x + scratch
        scratch[:] = 100
        return y + scratch

    for rows in (2, 4, 2, 4):
        count = len(calls)
        assert_close(function(np.zeros((rows, 3), "f")), np.full((rows, 3), rows + 100))
    assert len(calls) == count


def test_an_array_from_a_place_that_cannot_be_watched():
    holder = np.empty(1, object)
    holder[0], x = random(3), random(3)
    captured = graph(lambda x: x + holder[0])
    with pytest.warns(UserWarning, match="captured anew in each call"):
        for _ in range(2):
            assert_close(captured(x), x + holder[0])
            holder[0] = random(3)


def test_a_snapshot_that_cannot_be_restored_is_an_error():
    variable, x = contextvars.ContextVar("w"), random(4, 3)
    variable.set(random(3))
    live, frozen = (graph(lambda x: x + variable.get(), frozen=each) for each in (False, True))
    live(x), frozen(x), variable.set(random(3))
    assert_close(live(x), x + variable.get())
    with pytest.raises(RuntimeError, match=r"cannot go back to its snapshot: .* ContextVar"):
        frozen(x[:2])


def test_a_profiler_stays_in_place():
    with cProfile.Profile():
        before = sys.getprofile()
        graph(lambda x: x + 1)(random(3))
        assert sys.getprofile() is before


def get_kernels(module):
    return set(_core.isolate_kernels(module._bytecode))


def test_a_module_reads_its_weights_in_every_call(compilations):
    x, w, y = random(64, 128), random(96, 128), np.empty((64, 96), "f")
    live = graph(lambda x: ops.linear(x, w))
    prepared = live.prepare(x)
    for module in (live.module(x), prepared.module()):
        assert "tir.constant" not in module.mlir()
        built = tir_mlir.build(tir_mlir.auto_schedule(module).mod)
        for given in (w, w * 5):
            built(x, given, y)
            np.testing.assert_allclose(y, x @ given.T, atol=1e-3)
    # So what is tuned for the module serves the code that runs.
    compiled = tir_mlir.IRModule.from_mlir(compilations[0])
    assert get_kernels(prepared.module()) == get_kernels(compiled) != get_kernels(live.module(x))


def test_a_header_shows_a_constant(tmp_path):
    module = tir_mlir.IRModule.from_mlir("""
        func.func @f(%w: memref<4xf32> {tir.constant, tir.name = "w"},
                     %x: memref<4xf32> {tir.name = "x"}) { return }""")
    tir_mlir.build(module).export_library(tmp_path / "f.o", header=tmp_path / "f.h")
    header = (tmp_path / "f.h").read_text()
    assert "/* w: 4 x f32, constant: must hold the same elements in every call */" in header
    assert "/* x: 4 x f32 */" in header


def normalize_twice(x, mean, variance, other):
    return ops.batch_norm(x, mean, variance, training=True) + other


def test_an_updated_argument_shares_no_memory():
    x, table = random(6, 4), np.ones((4, 2), "f")
    mean, variance = table.T
    captured = graph(normalize_twice)
    for call in (captured, captured.prepare(x, mean, variance, x[0])):
        for given in [(mean, mean, x[0]), (mean, variance, mean), (mean, variance, variance[::-1])]:
            with pytest.raises(ValueError, match="is updated in place, and shares memory with"):
                call(x, *given)
        with pytest.raises(ValueError, match="variance is updated in place, and its elements"):
            call(x, mean, np.broadcast_to(x[0, :1] * 1, 4), x[0])
    with pytest.raises(ValueError, match="shares memory with an array that is closed over"):
        graph(lambda x, m, v: normalize_twice(x, m, v, mean))(x, mean, variance)
    with pytest.raises(ValueError, match="variance is updated in place, and is read-only"):
        captured(x, mean, np.frombuffer(bytes(16), "f"), x[0])
    assert (table == 1).all()
    captured(x, mean, variance, x[0])
    assert_close(mean, 0.9 + x.mean(0) / 10)


def test_a_snapshot_goes_with_its_last_user():
    w, x = random(8, 8), random(2, 8)
    live = graph(lambda x: x @ w)
    gc.disable()
    try:
        prepared = live.prepare(x)
        prepared(x[:1])
        kept = weakref.ref(prepared._version.program.weights[0].copy)
        del prepared
        assert kept() is None
    finally:
        gc.enable()


def test_an_object_with_a_graph_is_collected():
    net = Net()
    net.live(random(2, 6)), net.frozen(random(2, 6))
    kept = weakref.ref(net.w)
    del net
    gc.collect()
    assert kept() is None


class Net:
    def __init__(self):
        self.w, self.gain = random(6, 5), 2.0
        self.held = graph(self.apply)

    def apply(self, x):
        return x @ self.w * self.gain

    @graph
    def live(self, x):
        return self.apply(x)

    @graph(frozen=True)
    def frozen(self, x):
        return self.apply(x)


SHIFT = np.ones(6, "f")


@graph
def shift(x):
    return x + SHIFT


COPIERS = [lambda each: pickle.loads(pickle.dumps(each)), copy.deepcopy]


@pytest.mark.parametrize("duplicate", COPIERS)
def test_copies_of_graphs(duplicate):
    net, x = Net(), random(4, 6)
    assert duplicate(shift) is shift
    snapshots = [net.frozen, net.live.prepare(x), net.held.prepare(x[::2]), shift.prepare(x)]
    wanted = [each(x) for each in snapshots]
    net.w += 1
    net.gain, SHIFT[:] = 3.0, random(6)
    for each, result in zip(snapshots, wanted, strict=True):
        for rows in (4, 4, 3):
            assert_close(duplicate(duplicate(each))(x[:rows]), result[:rows])
    twin = duplicate(net)
    twin.w *= 2
    for each in (net.live, net.held):
        assert_close(duplicate(each)(x), net.apply(x))
    for each in (twin.live, twin.held, twin.frozen):
        assert_close(each(x), net.apply(x) * 2)
    assert_close(duplicate(graph(ops.relu, target="cuda-emu"))(x), np.maximum(x, 0))


@pytest.mark.parametrize("duplicate", [*COPIERS, copy.copy])
def test_copies_of_built_modules(duplicate, tmp_path):
    x = random(6)
    built = tir_mlir.build(graph(ops.neg).module(x)["main"], name="negate")
    built.export_library(tmp_path / "libnegate.so")
    loaded = tir_mlir.runtime.load_module(tmp_path / "libnegate.so")
    (tmp_path / "libnegate.so").unlink()
    for each in (built, loaded):
        for call in (duplicate(each), duplicate(each)["negate"], duplicate(each["negate"])):
            call(x, y := np.zeros(6, "f"))
            assert_close(y, -x)


def test_what_hangs_on_an_array():
    weight = np.ones(3, "f").view(type("Scaled", (np.ndarray,), {}))
    weight.scale = 2.0
    scaled = graph(lambda x: x * weight.scale)
    assert scaled(np.ones(3, "f"))[0] == 2
    weight.scale = 5.0
    assert scaled(np.ones(3, "f"))[0] == 5


def test_an_item_of_a_plain_buffer():
    factors = array.array("f", [2, 3])
    scaled = graph(lambda x: x * factors[1])
    assert scaled(np.ones(3, "f"))[0] == 3
    factors[1] = 7
    assert scaled(np.ones(3, "f"))[0] == 7


def test_a_weight_that_another_thread_reads():
    weight = np.ones(3, "f")

    @graph
    def doubled(x):
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            return x * pool.submit(lambda: weight * 2).result()

    assert doubled(np.ones(3, "f"))[0] == 2
    weight.fill(4)
    assert doubled(np.ones(3, "f"))[0] == 8


def test_an_object_that_changes_its_class():
    model = type("First", (), {"w": np.ones(3, "f")})()
    scaled = graph(lambda x: x * model.w)
    assert scaled(np.ones(3, "f"))[0] == 1
    model.__class__ = type("Second", (), {"w": np.full(3, 4, "f")})
    assert scaled(np.ones(3, "f"))[0] == 4


@pytest.mark.parametrize("name", ["asarray", "ascontiguousarray"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_weight_through_a_conversion(name, dtype):
    weight = np.ones(3, dtype)
    scaled = graph(eval(f"lambda x: x * np.{name}(weight, 'f')", {"np": np, "weight": weight}))
    assert scaled(np.ones(3, "f"))[0] == 1
    weight.fill(6)
    assert scaled(np.ones(3, "f"))[0] == 6


def test_a_view_from_before_an_update():
    def normalize(x, mean, variance, take):
        before = take(mean)
        return ops.batch_norm(x, mean, variance, training=True) * 0 + before

    x, mean, variance = random(6, 4) + 3, np.zeros(4, "f"), np.ones(4, "f")
    assert not graph(lambda *arrays: normalize(*arrays, ops.clone))(x, mean, variance).any()
    assert mean.all()
    seen = graph(lambda *arrays: normalize(*arrays, lambda m: m[None]))(x, mean, variance)
    assert (seen == mean).all()
