# RUN: %pytest %s
"""Complex numbers as arguments and results, and arithmetic on them."""

import ctypes
import subprocess

import numpy as np
import pytest
import stock
from harness import EMULATED, Failed, run, tool
from libraries import Library, compile_to

import tir_mlir

PARTS = {"f32": np.complex64, "f64": np.complex128}
BOTH_WIDTHS = pytest.mark.parametrize("part", PARTS)
ON_BOTH = pytest.mark.parametrize("flags", [["--check"], EMULATED], ids=["cpu", "emulator"])


def numbers(part, *shape, seed=0):
    pairs = np.random.default_rng([seed, *shape]).uniform(-2, 2, (2, *shape))
    return (pairs[0] + 1j * pairs[1]).astype(PARTS[part])


def spell(text, part):
    return text.replace("!c", f"complex<{part}>").replace("!f", part)


def build(text, part):
    return tir_mlir.build(tir_mlir.IRModule.from_mlir(spell(text, part)))["main"]


def assert_close(actual, expected, scale=1):
    tolerance = 40 * scale * np.finfo(actual.dtype).eps
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


UNARY = {
    "neg": np.negative, "conj": np.conj, "exp": np.exp, "expm1": np.expm1, "log": np.log,
    "log1p": np.log1p, "sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x), "sin": np.sin,
    "cos": np.cos, "tan": np.tan, "tanh": np.tanh, "sign": lambda x: x / abs(x),
}  # fmt: skip
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power}
REAL = {"abs": np.abs, "angle": np.angle, "re": np.real, "im": np.imag}


@ON_BOTH
@BOTH_WIDTHS
def test_arithmetic(part, flags):
    lines, types = [], []
    for name in [*UNARY, *BINARY, *REAL]:
        types.append("tensor<3x13x!f>" if name in REAL else "!t")
        lines.append(f"""%e{name} = tensor.empty() : {types[-1]}
          %{name} = linalg.generic {{indexing_maps = [#m, #m, #m],
              iterator_types = ["parallel", "parallel"]}}
              ins(%x, %y : !t, !t) outs(%e{name} : {types[-1]}) {{
          ^bb0(%a: !c, %b: !c, %old: {"!f" if name in REAL else "!c"}):
            %r = complex.{name} %a{", %b" if name in BINARY else ""} : !c
            linalg.yield %r : {"!f" if name in REAL else "!c"}
          }} -> {types[-1]}""")
    text = f"""#m = affine_map<(i, j) -> (i, j)>
    !t = tensor<3x13x!c>
    func.func @main(%x: !t, %y: !t) -> ({", ".join(types)}) {{
      {" ".join(lines)}
      return {", ".join(f"%{name}" for name in [*UNARY, *BINARY, *REAL])} : {", ".join(types)}
    }}"""
    x, y = numbers(part, 3, 13), numbers(part, 3, 13, seed=1)
    results = iter(run(spell(text, part), [x, y], flags=flags, outputs=len(types)))
    x, y = x.astype(complex), y.astype(complex)
    for name, reference in (UNARY | BINARY | REAL).items():
        assert_close(next(results), reference(x, y) if name in BINARY else reference(x))


LAYERS = """
!m = tensor<?x?x!c>
func.func @main(%a: !m, %b: tensor<?x37x!c>, %z: !c) -> (tensor<37x?x!c>, tensor<?x!c>, !c) {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %a, %c0 : !m
  %zero = complex.constant [0.0 : !f, 0.0 : !f] : !c
  %e = tensor.empty(%rows) : tensor<?x37x!c>
  %start = linalg.fill ins(%z : !c) outs(%e : tensor<?x37x!c>) -> tensor<?x37x!c>
  %p = linalg.matmul ins(%a, %b : !m, tensor<?x37x!c>) outs(%start : tensor<?x37x!c>)
      -> tensor<?x37x!c>
  %et = tensor.empty(%rows) : tensor<37x?x!c>
  %t = linalg.transpose ins(%p : tensor<?x37x!c>) outs(%et : tensor<37x?x!c>) permutation = [1, 0]
  %padded = tensor.pad %p low[0, 2] high[0, 3] {
  ^bb0(%i: index, %j: index):
    tensor.yield %z : !c
  } : tensor<?x37x!c> to tensor<?x42x!c>
  %es = tensor.empty(%rows) : tensor<?x!c>
  %zeros = linalg.fill ins(%zero : !c) outs(%es : tensor<?x!c>) -> tensor<?x!c>
  %s = linalg.reduce { complex.add } ins(%padded : tensor<?x42x!c>) outs(%zeros : tensor<?x!c>)
      dimensions = [1]
  %known = arith.constant dense<[(1.0, 2.0), (3.0, -4.0)]> : tensor<2x!c>
  %first = tensor.extract %known[%c0] : tensor<2x!c>
  %w = complex.mul %first, %z : !c
  return %t, %s, %w : tensor<37x?x!c>, tensor<?x!c>, !c
}"""


@ON_BOTH
@BOTH_WIDTHS
def test_products_sums_and_moves(part, flags):
    a, b, z = numbers(part, 11, 23), numbers(part, 23, 37), PARTS[part](0.5 - 3j)
    t, s, w = run(spell(LAYERS, part), [a, b, z], flags=flags, outputs=3)
    assert_close(t, (a @ b + z).T, 10)
    assert_close(s, (a @ b + z).sum(1) + 5 * z, 100)
    assert w == (1 + 2j) * z and w.dtype == z.dtype


def test_it_reaches_the_kernels():
    flags = ["--tir-prepare-pipeline", "--tir-auto-schedule", "--remarks-filter=tir-.*"]
    remarks = tool("tir-opt", *flags, stdin=spell(LAYERS, "f32")).stderr
    assert "has the contraction rule" in remarks and "has the row rule" in remarks
    assert "stays scalar" not in remarks and "outside any kernel" not in remarks


SCALE = """!v = memref<?x!c, strided<[?], offset: ?>>
func.func @main(%x: !v, %z: !c) -> !c {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%x : !v) {
  ^bb0(%a: !c):
    %p = complex.mul %a, %z : !c
    %same = complex.eq %a, %z : !c
    %r = arith.select %same, %a, %p : !c
    linalg.yield %r : !c
  }
  %n = complex.conj %z : !c
  return %n : !c
}"""


@BOTH_WIDTHS
def test_from_python(part, tmp_path):
    torch = pytest.importorskip("torch")
    path = compile_to(tmp_path / "libscale.so", spell(SCALE, part))
    for function in (build(SCALE, part), tir_mlir.runtime.load_module(path)["main"]):
        for wrap in (np.asarray, torch.from_numpy, tir_mlir.runtime.from_dlpack):
            actual = numbers(part, 43)
            actual[3] = 2j
            expected = actual.copy()
            expected[1::2] *= np.where(expected[1::2] == 2j, 1, 2j)
            result = function(wrap(actual[1::2]), 2j)
            assert result == -2j and result.dtype == actual.dtype
            np.testing.assert_array_equal(actual, expected)
    with pytest.raises(ValueError, match="it is a conjugated view"):
        function(torch.from_numpy(actual).conj(), 1)
    with pytest.raises(TypeError, match=r"arg1 needs a scalar of complex\d+, and got str"):
        function(actual, "1")
    with pytest.raises(TypeError, match=r"needs an array of complex\d+, and got one of float"):
        function(actual.real, 1)


def test_from_c(tmp_path):
    library = Library(
        tmp_path, spell(SCALE, "f32"), "--header", tmp_path / "kernel.h", prefix="scale"
    )
    header = (tmp_path / "kernel.h").read_text()
    assert "/* arg0: ? x complex<f32>, strides [?], written */" in header
    assert "const float * /* arg1: complex<f32>, as its two parts */" in header
    source = """#include "kernel.h"
    #include <complex.h>
    int test(void) {
      float complex x[4] = {1, 2, 3 * I, 4}, z = 1 + 2 * I, result;
      int64_t size = 2, stride = 2;
      DLTensor view = {x, {kDLCPU, 0}, 1, {kDLComplex, 64, 1}, &size, &stride, 0};
      if (scale_main(&view, (float *)&z, (float *)&result) || !scale_main(&view, 0, (float *)x))
        return 0;
      return x[0] == z && x[1] == 2 && x[2] == 3 * I * z && x[3] == 4 && result == 1 - 2 * I;
    }"""
    command = [stock.LLVM / "clang", "-shared", "-fPIC", "-xc", "-", "-xnone"]
    command += [next(tmp_path.glob("*.so")), "-o", "test.bin"]
    subprocess.run(command, input=source, text=True, cwd=tmp_path, check=True)
    assert ctypes.CDLL(tmp_path / "test.bin").test() == 1
    with pytest.raises(Failed, match="needs elements of complex64, and has float32"):
        library("main", np.ones(2, np.float32), None, None)


def test_npy_files_in_either_byte_order():
    text = "func.func @main(%a: tensor<*x!c>) -> tensor<*x!c> { return %a : tensor<*x!c> }"
    x = numbers("f64", 3, 2)
    np.testing.assert_array_equal(run(spell(text, "f64"), [x.astype(">c16").T])[0], x.T)


def test_bitcast():
    text = """func.func @main(%z: !c) -> (i64, !c) {
      %bits = complex.bitcast %z : !c to i64
      %again = complex.bitcast %bits : i64 to !c
      return %bits, %again : i64, !c
    }"""
    z = np.complex64(1.5 - 2j)
    assert build(text, "f32")(z) == (z.view(np.int64), z)


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        ("tensor<4xi4>", "the element types are index, i1, i8, .*; pass one of those"),
        ("f8E4M3FN", "the element types are .*complex<f32>"),
        ("memref<4xcomplex<f16>>", "the element types are"),
        ("tensor<4xf32, 1>", "pass a tensor with no encoding"),
        ("memref<4xf32, 1>", "pass a memref with no memory space"),
        ("memref<4xf32, affine_map<(i) -> (i floordiv 2)>>", "its layout has no strides"),
        ("vector<4xf32>", "pass a tensor, a memref, a scalar, a shape or a size"),
    ],
)
def test_types_that_cannot_be_passed(kind, advice):
    with pytest.raises(Failed, match=f"cannot pass .* entry point: {advice}"):
        run(f"func.func @main(%x: {kind}) {{ return }}")


def test_a_message_cannot_show_one():
    text = """func.func @main(%z: complex<f32>, %ok: i1) {
      tir.check %ok, "{}" (%z : complex<f32>)
      return
    }"""
    assert "cannot show a complex number; show its two parts" in tool("tir-opt", stdin=text).stderr


def test_tvmscript_has_none():
    text = """func.func @main() {
      %t = tir.alloc_buffer "t" : memref<4xcomplex<f32>>
      return
    }"""
    done = tool("tir-translate", "--tir-to-tvmscript", stdin=text)
    assert done.returncode == 1 and "holds complex numbers, which TVMScript lacks" in done.stderr
