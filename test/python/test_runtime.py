# RUN: %pytest %s
import ctypes
import gc
import subprocess
import sys
import threading
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from samples import add, mm_relu, parse, whole

import tir_mlir as tvm
from tir_mlir._front import dtypes
from tir_mlir.error import CheckError
from tir_mlir.script import tir as T

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
A, B = whole(4, 3), whole(4, 3, seed=1)


@pytest.fixture(scope="module")
def function():
    result = tvm.compile(tvm.IRModule({"add": add}), target="llvm")["add"]
    gc.collect()
    return result


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldDLPack(OnlyDLPack):
    def __dlpack__(self):
        return self.array.__dlpack__()


class OnAnotherDevice(OldDLPack):
    def __dlpack__(self):
        capsule = super().__dlpack__()
        address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
            ("PyCapsule_GetPointer", ctypes.pythonapi)
        )(capsule, b"dltensor")
        ctypes.c_int32.from_address(address + 8).value = 2
        return capsule


@pytest.mark.parametrize(
    "wrap", [np.asarray, memoryview, tvm.nd.from_dlpack, OnlyDLPack, OldDLPack]
)
def test_arrays_are_not_copied(function, wrap):
    c = np.zeros_like(A)
    function(wrap(A), wrap(B), wrap(c))
    np.testing.assert_array_equal(c, A + B)


def test_nd(function):
    c = tvm.nd.empty((4, 3), "float32", tvm.cpu())
    function(tvm.nd.array(A), tvm.runtime.tensor(A.T.copy().T), c)
    assert (c.shape, c.dtype, str(c)) == ((4, 3), "float32", str(2 * A))
    tvm.testing.assert_allclose(np.from_dlpack(c), c.numpy())
    with pytest.raises(ValueError, match="not supported"):
        tvm.nd.array(A, tvm.device("metal"))


@pytest.mark.parametrize(
    "values",
    [[1.0, None], ["a"], {}, np.ones(2, "longdouble"), np.ones(2, "clongdouble")],
    ids=repr,
)
def test_nd_holds_only_what_kernels_take(values):
    array = np.asarray(values)
    for make in (
        lambda: tvm.nd.array(values),
        lambda: tvm.nd.empty((100,), array.dtype),
        lambda: tvm.nd.from_dlpack(array),
    ):
        with pytest.raises(TypeError, match="is not supported"):
            make()


def test_nd_names_types_as_te_does():
    for dtype in ("float", "int", T.bfloat16, np.int8, np.dtype(">f8")):
        assert tvm.nd.empty((1,), dtype).dtype == tvm.te.placeholder((1,), dtype).dtype
    assert tvm.nd.array(np.array([1, 2], ">i4")).numpy().tolist() == [1, 2]


@pytest.mark.parametrize("wrap", [OnlyDLPack, OldDLPack])
def test_bfloat16_goes_by_dlpack(wrap):
    first = tvm.nd.array(np.array([1.5, -2], ml_dtypes.bfloat16))
    second = tvm.nd.from_dlpack(wrap(first))
    np.asarray(first)[0] = 3
    assert (second.dtype, second.numpy().tolist()) == ("bfloat16", [3, -2])


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: np.zeros((3, 4), "f"), ValueError, r"needs the shape \(4, 3\), and got \(3, 4\)"),
        (lambda: np.zeros(12, "f"), ValueError, r"needs the shape .* got \(12,\)"),
        (lambda: np.zeros((4, 3)), TypeError, "needs an array of float32, and got one of float64"),
        (lambda: np.zeros((4, 3), ">f4"), TypeError, "needs .* another type or byte order"),
        (lambda: np.zeros((4, 3), "M8[s]"), ValueError, "cannot use this array"),
        (lambda: np.zeros((3, 4), "f").T, ValueError, "needs a C-contiguous array"),
        (lambda: OnlyDLPack(np.zeros((4, 6), "f")[:, ::2]), ValueError, "needs a C-contiguous"),
        (lambda: np.zeros(49, "b")[1:].view("f").reshape(4, 3), ValueError, "needs .* aligned"),
        (lambda: read_only(A.copy()), ValueError, "is written, and got a read-only array"),
        (lambda: OnlyDLPack(read_only(A.copy())), ValueError, "is written, and got a read-only"),
        (lambda: OnAnotherDevice(A.copy()), ValueError, "needs an array on the CPU"),
        (lambda: B, ValueError, "is written, and overlaps parameter B"),
        (lambda: A.tolist(), TypeError, "needs an array, and got list"),
        (lambda: None, TypeError, "needs an array, and got NoneType"),
    ],
)
def test_wrong_array(function, make, error, message):
    with pytest.raises(error, match=f"parameter C {message}"):
        function(read_only(A.copy()), B, make())


def test_wrong_count_and_sizes(function):
    with pytest.raises(TypeError, match=r"add\(A, B, C\) takes 3 argument"):
        function(A)
    with pytest.raises(CheckError, match=r"parameter B .* \[4, 3\] and \[3, 3\]\n +B = T.match"):
        tvm.build(mm_relu)(A, B, np.zeros_like(A))


def test_scalars():
    built = tvm.build(
        parse(
            'n: T.int8, x: T.float16, yes: T.bool, Y: T.Buffer(1, "bfloat16")',
            "Y[0] = T.Select(yes, x * n, 0)",
        )
    )
    y = np.zeros(1, ml_dtypes.bfloat16)
    built(np.int64(-3), 0.5, np.True_, y)
    assert y[0] == -1.5
    held = tvm.nd.empty((1,), "bfloat16")
    built(2, 3, True, held)
    assert held.numpy()[0] == 6
    with pytest.raises(ValueError, match="parameter n got a number outside the range of int8"):
        built(128, 0, True, y)
    with pytest.raises(TypeError, match="parameter n needs a scalar of int8, and got float"):
        built(1.5, 0, True, y)


@pytest.mark.parametrize("loop", ["range", "T.vectorized", "T.parallel"])
@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("X[X[i]]", r"read of X\[-2147483648\] is out of bounds"),
        ("X[i + n]", r"read of X\[\d+\] is out of bounds"),
        ("1 // (X[i] - X[0])", "cannot divide 1 by 0"),
    ],
)
def test_a_program_cannot_crash_the_interpreter(value, message, loop):
    program = parse(
        'X: T.Buffer(2, "int32"), n: T.int64, Y: T.Buffer(2, "int32")',
        f"for i in {loop}(1, 2):\n    Y[i] = {value}",
    )
    x = np.int32([-(2**31) if "//" in value else -1, -(2**31)])
    with pytest.raises(CheckError, match=message):
        tvm.build(program)(x, 2**40, np.zeros_like(x))


def test_what_is_proved_is_not_checked():
    sch = tvm.tir.Schedule(mm_relu)
    i, j, k = sch.get_loops("Y")
    (i0, i1), (j0, j1) = sch.split(i, [None, 4]), sch.split(j, [None, 16])
    sch.reorder(i0, j0, k, i1, j1)
    sch.cache_read("Y", 1, "local", at=j0)
    sch.fuse(i0, j0)
    assert "out of bounds" not in tvm.build(sch.mod).get_source()
    assert "out of bounds" in tvm.build(sch.mod, sanitize=True).get_source("ll")


def test_a_call_releases_the_gil():
    """The kernel ends only if another thread runs Python meanwhile."""
    waits = tvm.IRModule.from_mlir("""func.func @wait(%flags: memref<2xi32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      scf.while : () -> () {
        %old = memref.atomic_rmw assign %one, %flags[%c0] : (i32, memref<2xi32>) -> i32
        %seen = memref.atomic_rmw addi %zero, %flags[%c1] : (i32, memref<2xi32>) -> i32
        %again = arith.cmpi eq, %seen, %zero : i32
        scf.condition(%again)
      } do { scf.yield }
      return
    }""")
    flags = np.zeros(2, np.int32)
    thread = threading.Thread(target=tvm.build(waits), args=[flags], daemon=True)
    thread.start()
    while not flags[0]:
        thread.join(0.001)
    flags[1] = 1
    thread.join(60)
    assert not thread.is_alive()


def test_from_mlir_takes_what_tir_run_takes():
    built = tvm.build(tvm.IRModule.from_mlir(EXAMPLES / "broadcast_add.mlir"))
    a = read_only(A.copy())
    np.testing.assert_array_equal(built["add"](a, a[:1]), A + A[:1])
    with pytest.raises(CheckError, match=r"\[4, 3\] and \[2, 3\]"):
        built(A, A[:2])
    text = "".join((EXAMPLES / f"mm_relu.{n}.mlir").read_text() for n in ("dynamic", "tutorial"))
    assert 'T.block("Y_update")' in tvm.IRModule.from_mlir(text).script()
    joined = tvm.IRModule(
        {"stretched": tvm.IRModule.from_mlir(EXAMPLES / "broadcast_add.mlir")["add"]}
    )
    np.testing.assert_array_equal(tvm.build(joined)["stretched"](A, B), A + B)


def test_module():
    built = tvm.build(add.with_attr("global_symbol", "plus"), "llvm -mcpu=x86-64")
    assert built["plus"] is built["main"]
    assert "addps" in built.get_source("asm")
    result = built.time_evaluator("plus", tvm.cpu(), number=5, repeat=3)(A, B, A.copy())
    assert len(result.results) == 3
    assert 0 < result.min <= result.mean <= result.max
    with pytest.raises(ValueError, match="the target 'metal' is not supported"):
        tvm.build(add, target="metal")
    with pytest.raises(tvm.TVMError, match="unknown CPU 'z80'"):
        tvm.build(add, {"kind": "llvm", "mcpu": "z80"})


def test_bfloat16_is_loaded_when_it_is_needed():
    program = """
import sys, numpy as np, tir_mlir
assert tir_mlir.ops.relu(np.ones(3, "float32")).sum() == 3 and "ml_dtypes" not in sys.modules
print(tir_mlir.nd.empty((2,), "bfloat16").numpy().dtype)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "bfloat16\n"
    assert dtypes.limits("bfloat16")[1] == float(ml_dtypes.finfo(ml_dtypes.bfloat16).max)


def test_large_results_are_the_callers_own():
    text = """func.func @main(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>, tensor<?xf32>) {
      %y = arith.negf %x : tensor<?xf32>
      return %y, %y, %x : tensor<?xf32>, tensor<?xf32>, tensor<?xf32>
    }"""
    x = np.ones(100_000, np.float32)
    module = tvm.build(tvm.IRModule.from_mlir(text))
    results = [*module(x), *module(x)]
    del module
    gc.collect()
    for number, result in enumerate(results):
        result *= number
    for result, expected in zip([x, *results], [1, 0, -1, 2, -3, -4, 5], strict=True):
        assert (result == expected).all()
