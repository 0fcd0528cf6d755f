# RUN: %pytest %s
"""The default rules, against NumPy: what they compute, what they fuse, and their traces."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import stock
from harness import EXAMPLES, ROOT, integers, run, tool
from numpy.lib.stride_tricks import sliding_window_view

sys.path.append(str(ROOT / "tools" / "bench"))
from linalg_text import Function, attention, bias_gelu, chain, convolution, layer_norm, matmul


def opt(text, *passes):
    done = tool("tir-opt", *passes, stdin=text)
    assert done.returncode == 0, done.stderr
    return done.stdout


def schedule(text, cpu="haswell"):
    return opt(text, "--linalg-to-tir", f"--tir-set-target=cpu={cpu}", "--tir-auto-schedule")


def count_kernels(text):
    return schedule(text).count("call @")


def whole(*shape):
    return integers(*shape, dtype=np.float32)


def run_for_each_cpu(text, inputs):
    """The result under the rules for each sort of vectors. All of it runs on this machine."""
    for cpu in ["haswell", "skylake-avx512", "neoverse-n1"]:
        scheduled = schedule(text, cpu)
        assert "vectorized" in scheduled
        yield run(scheduled, inputs, flags=["--cpu=native", "--threads=3"])[0]


def softmax(x, axis=-1):
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 300, 517), (2, 3, 5), (67, 131, 53), (700, 90, 9), (19, 5003, 70), (261, 3301, 50)],
)
def test_matmul(m, k, n):
    a, b = whole(m, k), whole(k, n)
    for result in run_for_each_cpu(matmul((m, k), (k, n)), [a, b]):
        np.testing.assert_array_equal(result, a @ b)


@pytest.mark.parametrize(
    ("m", "k", "n"), [(67, 31, 149), (1, 1, 1), (5, 0, 7), (0, 3, 4), (6, 2, 0)]
)
def test_dynamic_matmul(m, k, n):
    a, b = whole(m, k), whole(k, n)
    np.testing.assert_array_equal(run(matmul([None] * 2, [None] * 2), [a, b])[0], a @ b)


@pytest.mark.parametrize(
    "equation", ["ki,kj->ij", "ik,jk->ij", "ki,jk->ji", "bik,kj->ibj", "ik,k->i"]
)
def test_transposed_operands(equation):
    sizes = {"b": 3, "i": 37, "j": 101, "k": 83}
    left, right, result = re.split(",|->", equation)
    f = Function(*([sizes[v] for v in letters] for letters in (left, right)))
    zeros = f.apply("fill", f"{f.number(0)} : f32", f.empty([sizes[v] for v in result]))
    body = "%t = arith.mulf %x0, %x1 : f32\n%z = arith.addf %y, %t : f32"
    product = f.generic(list(zip(f.arguments, (left, right), strict=True)), (zeros, result), body)
    inputs = [whole(*f.shapes[name]) for name in f.arguments]
    for actual in run_for_each_cpu(f.text(product), inputs):
        np.testing.assert_array_equal(actual, np.einsum(equation, *inputs))


def test_int8_on_memrefs():
    text = """func.func @main(%a: memref<45x70xi8>, %b: memref<70x51xi8>, %c: memref<45x51xi32>) {
      linalg.matmul ins(%a, %b : memref<45x70xi8>, memref<70x51xi8>) outs(%c : memref<45x51xi32>)
      return }"""
    a, b = integers(45, 70, dtype=np.int8) * 14, integers(70, 51, dtype=np.int8) * 14
    c = integers(45, 51)
    for result in run_for_each_cpu(text, [a, b, c]):
        np.testing.assert_array_equal(result, c + a.astype(np.int32) @ b)


@pytest.mark.parametrize("layer", [(3, 20, 22, 7, 2), (400, 50, 7, 3, 1), (33, 70, 14, 1, 2)])
def test_convolution(layer):
    channels, filters, side, window, stride = layer
    x, w = whole(1, channels, side, side), whole(filters, channels, window, window)
    padded = np.pad(x, [(0, 0)] * 2 + [(window // 2,) * 2] * 2)
    windows = sliding_window_view(padded, (window, window), (2, 3))[:, :, ::stride, ::stride]
    for result in run_for_each_cpu(convolution(*layer), [x, w]):
        np.testing.assert_array_equal(result, np.einsum("nchwij,fcij->nfhw", windows, w))
    assert count_kernels(convolution(*layer)) == 1


def test_grouped_convolution():
    f = Function((2, 3, 5, 12, 13), (3, 18, 5, 3, 2))
    x, w = (whole(*f.shapes[name]) for name in f.arguments)
    text = f.text(f.reduce("conv_2d_ngchw_gfchw", f.arguments, f.empty((2, 3, 18, 10, 12))))
    expected = np.einsum("ngchwij,gfcij->ngfhw", sliding_window_view(x, (3, 2), (3, 4)), w)
    for result in run_for_each_cpu(text, [x, w]):
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize(
    ("shape", "kept"),
    [((37, 1001), "a"), ((301, 1103), "b"), ((9, 7, 7), "a"), ((65536,), ""), ((301, 1103), "")],
)
def test_sum(shape, kept):
    f, x, letters = Function(shape), whole(*shape), "abc"[: len(shape)]
    zeros = f.apply(
        "fill", f"{f.number(0)} : f32", f.empty([shape[letters.index(v)] for v in kept])
    )
    total = f.generic([("%arg0", letters)], (zeros, kept), "%z = arith.addf %y, %x0 : f32")
    for result in run_for_each_cpu(f.text(total), [x]):
        np.testing.assert_array_equal(result, np.einsum(f"{letters}->{kept}", x))


@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize(("sizes", "axis"), [("70x301", 1), ("70x301", 0), ("?x?", 1)])
def test_softmax(kind, sizes, axis):
    t = f"{kind}<{sizes}xf32>"
    op = f"linalg.softmax dimension({axis}) ins(%x : {t}) outs(%y : {t})"
    body = (
        f"-> {t} {{ %r = {op} -> {t}\nreturn %r : {t} }}"
        if kind == "tensor"
        else f"{{ {op}\nreturn }}"
    )
    text = f"func.func @main(%x: {t}, %y: {t}) {body}"
    x = whole(70, 301) * 10
    x[3, 5], x[4, :9], x[5, 7] = np.nan, -np.inf, np.inf
    with np.errstate(invalid="ignore"):
        expected = softmax(x.astype(np.float64), axis)
    for result in run_for_each_cpu(text, [x, x]):
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-37)
    assert count_kernels(text) == 1


def test_layer_norm():
    x, scale, bias = whole(33, 777), whole(777), whole(777)[::-1]
    normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    for result in run_for_each_cpu(layer_norm(33, 777), [x, scale, bias]):
        np.testing.assert_allclose(result, normal * scale + bias, atol=1e-4)
    assert count_kernels(layer_norm(33, 777)) == 1


def test_attention():
    q, k, v = np.random.default_rng(0).standard_normal((3, 3, 149, 24), np.float32)
    for result in run_for_each_cpu(attention(3, 149, 24), [q, k, v]):
        np.testing.assert_allclose(result, softmax(q @ k.mT / 24**0.5) @ v, atol=1e-5)
    assert count_kernels(attention(3, 149, 24)) == 1


def get_largest_temporary(text):
    passes = ["--tir-place-buffers", "--tir-compact-buffers"]
    shapes = re.findall(r"alloc_buffer.*memref<([\dx]+)xf32>", opt(schedule(text), *passes))
    return max((np.prod([int(size) for size in shape.split("x")]) for shape in shapes), default=0)


def test_producers_and_epilogues_make_no_pass_over_memory():
    f = Function((500, 400), (400, 600), (600,))
    a, b = (f.map("math.absf", name) for name in f.arguments[:2])
    product = f.reduce("matmul", [a, b], f.empty((500, 600)))
    text = f.text(f.map("arith.maximumf", f.map("arith.subf", product, "%arg2"), f.number(0)))
    a, b, bias = whole(500, 400), whole(400, 600), whole(600) * 1000
    np.testing.assert_array_equal(run(text, [a, b, bias])[0], np.maximum(abs(a) @ abs(b) - bias, 0))
    assert count_kernels(text) == 1
    assert get_largest_temporary(text) < 500 * 400 / 2
    assert get_largest_temporary(bias_gelu(100, 300)) == 0


def test_equal_kernels_are_made_once_and_dead_temporaries_are_freed():
    text = chain(40, (128, 128))
    scheduled = schedule(text)
    assert (scheduled.count("tir.kernel"), scheduled.count("call @")) == (1, 10)
    main = opt(scheduled, "--tir-allocate-buffers").partition("func.func @main")[2]
    steps = [1 if op == "alloc" else -1 for op in re.findall(r"memref\.(alloc|dealloc)\b", main)]
    assert np.cumsum(steps).max() == 2


def test_constants_are_packed_once(tmp_path):
    w, x = whole(90, 70), whole(50, 70)
    f = Function(x.shape)
    weights = f.emit(f"arith.constant dense<{w.tolist()}> : tensor<90x70xf32>", w.shape)
    transposed = f.generic([(weights, "ab")], (f.empty((70, 90)), "ba"), "%z = math.absf %x0 : f32")
    text = f.text(f.reduce("matmul", ["%arg0", transposed], f.empty((50, 90))))
    np.testing.assert_array_equal(run(text, [x])[0], x @ abs(w.T))
    done = tool("tir-run", "-", "--profile", "--json", stdin=text)
    assert [kernel["name"] for kernel in json.loads(done.stdout)["kernels"]] == ["main_matmul"]
    kernel = opt(schedule(text), "--tir-hoist-constants").partition("@main_matmul(")[2]
    assert "memref<90x70xf32>" not in kernel.partition("return")[0].partition("\n")[2]


PRODUCT = "linalg.matmul ins({}, %b : !t, !t) outs({} : !t) -> !t"
CONTROL_FLOW = {
    "calls": (
        """%x = call @layer(%a, %b) : (!t, !t) -> !t
        %r = call @layer(%x, %b) : (!t, !t) -> !t""",
        lambda a, b: (b + a @ b) @ b + b,
    ),
    "a carried operand": (
        f"""%r = scf.for %u = %c0 to %c2 step %c1 iter_args(%p = %a) -> !t {{
          %m = {PRODUCT.format("%p", "%b")}
          scf.yield %m : !t }}""",
        lambda a, b: (b + a @ b) @ b + b,
    ),
    "a carried sum": (
        f"""%r = scf.for %u = %c0 to %c2 step %c1 iter_args(%p = %a) -> !t {{
          %m = {PRODUCT.format("%a", "%p")}
          scf.yield %m : !t }}""",
        lambda a, b: a + 2 * a @ b,
    ),
    "a branch": (
        f"""%first = tensor.extract %a[%c0, %c0] : !t
        %is = arith.cmpf oeq, %first, %first : f32
        %x = scf.if %is -> !t {{ scf.yield %a : !t }} else {{ scf.yield %b : !t }}
        %r = {PRODUCT.format("%x", "%b")}""",
        lambda a, b: b + a @ b,
    ),
    "a global that can change": (
        f"""%g = memref.get_global @g : memref<40x40xf32>
        bufferization.materialize_in_destination %a in writable %g : (!t, memref<40x40xf32>) -> ()
        %x = bufferization.to_tensor %g restrict : memref<40x40xf32> to !t
        %r = {PRODUCT.format("%x", "%b")}""",
        lambda a, b: b + a @ b,
    ),
}


@pytest.mark.parametrize("name", CONTROL_FLOW)
def test_products_are_scheduled_wherever_their_operands_come_from(name):
    body, answer = CONTROL_FLOW[name]
    text = f"""!t = tensor<40x40xf32>
      memref.global "private" @g : memref<40x40xf32> = uninitialized
      func.func private @layer(%a: !t, %b: !t) -> !t {{
        %r = {PRODUCT.format("%a", "%b")}
        return %r : !t }}
      func.func @main(%a: !t, %b: !t) -> !t {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        {body}
        return %r : !t }}"""
    products = [part for part in schedule(text).split("func.func") if "arith.mulf" in part]
    assert products
    assert all("vectorized" in part for part in products)
    a, b = whole(40, 40), whole(40, 40).T.copy()
    np.testing.assert_array_equal(run(text, [a, b])[0], answer(a, b))


def test_work_on_a_global_that_can_change_is_not_constant():
    text = """memref.global "private" @g : memref<f32> = dense<1.0>
    !m = memref<8x8xf32>
    func.func @main(%a: !m, %c: !m) {
      %five = arith.constant 5.0 : f32
      %g = memref.get_global @g : memref<f32>
      memref.store %five, %g[] : memref<f32>
      %t = memref.alloc() : !m
      linalg.map outs(%t : !m) (%old: f32) {
        %again = memref.get_global @g : memref<f32>
        %x = memref.load %again[] : memref<f32>
        %y = math.exp %x : f32
        linalg.yield %y : f32
      }
      linalg.matmul ins(%a, %t : !m, !m) outs(%c : !m)
      linalg.matmul ins(%t, %a : !m, !m) outs(%c : !m)
      return
    }"""
    a, t = whole(8, 8), np.full((8, 8), np.exp(5))
    np.testing.assert_allclose(run(text, [a])[0], a @ t + t @ a, atol=0.01)


def test_a_buffer_in_another_memory_space():
    text = """func.func @main(%x: f32) -> f32 {
      %b = memref.alloc() : memref<f32, 1>
      linalg.fill ins(%x : f32) outs(%b : memref<f32, 1>)
      %y = memref.load %b[] : memref<f32, 1>
      memref.dealloc %b : memref<f32, 1>
      return %y : f32 }"""
    assert run(text, [np.float32(3)])[0] == 3


def test_overlapping_memrefs_keep_the_meaning_of_plain_loops(tmp_path):
    text = """func.func @work(%a: memref<99xf32>, %b: memref<99xf32>)
        attributes {llvm.emit_c_interface} {
      linalg.add ins(%a, %a : memref<99xf32>, memref<99xf32>) outs(%b : memref<99xf32>)
      return }"""
    library = stock.link(opt(text, "--tir-to-llvm-pipeline"), tmp_path, "-O2")
    for shift in (0, 1, 99):
        actual, expected = np.ones((2, 200), np.float32)
        stock.call(library, [actual[:99], actual[shift:][:99]])
        for i in range(99):
            expected[i + shift] = 2 * expected[i]
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "text",
    [attention(2, 70, 16), convolution(8, 24, 14, 3, 1), chain(8, (33, 33)), layer_norm(9, 300)],
)
def test_trace_replays(text, tmp_path):
    trace = tmp_path / "trace.mlir"
    scheduled = opt(text, "--linalg-to-tir", f"--tir-auto-schedule=trace={trace}")
    assert "sample_categorical" in trace.read_text()
    assert opt(text, "--linalg-to-tir", f"--tir-apply-schedule=schedule={trace}") == scheduled


def test_only_marked_functions_are_scheduled_unasked():
    def count(*flags, text=None):
        done = tool("tir-run", "-", "--check", "--profile", "--json", *flags, stdin=text)
        return len(json.loads(done.stdout)["kernels"])

    text = (EXAMPLES / "mm_relu.mlir").read_text()
    assert (count(text=text), count("--auto-schedule", text=text)) == (0, 1)
    own = """module attributes {transform.with_named_sequence} {
      transform.named_sequence @__transform_main(%root: !transform.any_op) {
        %block = transform.tir.get_block "matmul" in %root
        %i, %j, %k = transform.tir.get_loops %block
        transform.tir.reorder %k, %j
        transform.yield } }"""
    text = matmul((9, 9), (9, 9))
    assert (count(text=text), count(text=text + own)) == (1, 0)


@pytest.mark.parametrize("is_fresh", [False, True])
def test_exported_model_matches_pytorch(is_fresh, tmp_path):
    folder = EXAMPLES / "exported"
    if is_fresh:
        if not importlib.util.find_spec("torch_mlir"):
            pytest.skip("torch-mlir is not installed")
        subprocess.run([sys.executable, folder / "export.py", folder := tmp_path], check=True)
    (scores,) = run((folder / "model.mlir").read_text(), [np.load(folder / "image.npy")])
    np.testing.assert_allclose(scores, np.load(folder / "scores.npy"), atol=1e-5)


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="qemu-user is not installed")
def test_matmul_on_emulated_aarch64(tmp_path):
    a, b = whole(37, 41), whole(41, 53)
    text = matmul(a.shape, b.shape).replace("@main", "@work")
    lowered = opt(text, "--tir-to-llvm-pipeline=cpu=neoverse-n1")
    translate = [stock.LLVM / "mlir-translate", "--mlir-to-llvmir", "-o", tmp_path / "work.ll"]
    subprocess.run(translate, input=lowered, text=True, check=True)
    (tmp_path / "main.c").write_text("""#include <stdio.h>
      float a[37 * 41], b[41 * 53];
      int _tir_call_work(long *slots, char *message);
      int main(void) {
        long slots[21] = {(long)a, (long)a, 0, 37, 41, 41, 1, (long)b, (long)b, 0, 41, 53, 53, 1};
        char message[1024];
        return !fread(a, sizeof a, 1, stdin) || !fread(b, sizeof b, 1, stdin) ||
               _tir_call_work(slots, message) || !fwrite((void *)slots[15], 37 * 53 * 4, 1, stdout);
      }""")
    clang = [stock.LLVM / "clang", "--target=aarch64-linux-gnu", "-O2", "work.ll"]
    subprocess.run([*clang, "-S"], cwd=tmp_path, check=True)
    assert re.search(r"fmla\s+v\d+\.4s", (tmp_path / "work.s").read_text())
    subprocess.run([*clang, "main.c", "-static", "-fuse-ld=lld"], cwd=tmp_path, check=True)
    result = subprocess.check_output(
        ["qemu-aarch64", tmp_path / "a.out"], input=a.tobytes() + b.tobytes()
    )
    np.testing.assert_array_equal(np.frombuffer(result, np.float32).reshape(37, 53), a @ b)
    refused = tool("tir-run", "-", "--cpu=neoverse-n1", stdin=text)
    assert "is for aarch64-unknown-linux-gnu, and cannot run on this machine" in refused.stderr
