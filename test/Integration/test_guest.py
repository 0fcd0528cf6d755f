# RUN: %pytest %s
"""Foreign ops and nested modules in the tools; and chosen functions, finished by stock MLIR."""

import resource

import numpy as np
import pytest
import stock
from harness import Failed, integers, run, tool

import tir_mlir

TWO = """!t = tensor<37xf32>
func.func @theirs(%a: !t) -> !t {
  %r = "acme.op"(%a) : (!t) -> !t
  return %r : !t
}
func.func @ours(%a: !t) -> !t {
  %r = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
  return %r : !t
}
"""
X = integers(37, dtype=np.float32)


def test_an_entry_beside_a_foreign_function():
    np.testing.assert_array_equal(run(TWO, [X], flags=["--entry=ours"])[0], X + X)
    with pytest.raises(Failed, match=r"program.mlir:3:8: error: cannot compile 'acme.op'"):
        run(TWO, [X], flags=["--entry=theirs"])


def test_functions_in_a_nested_module():
    alias, functions = TWO.split("\n", 1)
    text = f"{alias}\nmodule {{ module @inner {{ {functions} }} }}"
    steps = '%i = tir.get_loop "d0" in %root\ntir.unroll %i'
    np.testing.assert_array_equal(run(text, [X], steps, ["--entry=ours"])[0], X + X)


def test_a_dialect_that_cannot_be_parsed():
    text = "func.func @main(%a: tensor<f32>) { %r = stablehlo.abs %a : tensor<f32>\nreturn }"
    with pytest.raises(Failed, match=r"(?s)program.mlir:1:41: error: .*IRModule.from_stablehlo"):
        run(text)


def test_a_tensor_op_that_has_no_buffers():
    text = """func.func @main(%a: tensor<4xf32>) -> tensor<2xf64> {
      %r = builtin.unrealized_conversion_cast %a : tensor<4xf32> to tensor<2xf64>
      return %r : tensor<2xf64>
    }"""
    with pytest.raises(Failed, match=r"2:12: error: cannot compile 'builtin.unrealized.*' on tens"):
        run(text)


def test_a_foreign_op_that_gives_back_its_operand():
    """Its result must not change when the operand's tensor is updated."""
    text = """!t = tensor<37xf32>
    func.func @main(%a: !t) -> !t {
      %twice = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
      %same = "acme.same"(%twice) : (!t) -> !t
      %c0 = arith.constant 0 : index
      %one = arith.constant 1.0 : f32
      %changed = tensor.insert %one into %twice[%c0] : !t
      %r = linalg.sub ins(%same, %changed : !t, !t) outs(%a : !t) -> !t
      return %r : !t
    }"""
    flags = ["--allow-unregistered-dialect", "--tir-prepare-pipeline"]
    imported = tool("tir-opt", *flags, stdin=text).stdout
    (result,) = run(imported.replace('"acme.same"', '"tensor.cast"'), [X])
    np.testing.assert_array_equal(result, [2 * X[0] - 1] + [0] * 36)


BRANCH = """%exp = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  %r = scf.if %flag -> !t {
    %same = "acme.same"(%exp) : (!t) -> !t
    scf.yield %same : !t
  } else {
    %twice = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
    scf.yield %twice : !t
  }"""
RETURN = """%exp = linalg.exp ins(%a : !t) outs(%a : !t) -> !t
  %r = "acme.same"(%exp) : (!t) -> !t"""
CALL = """%same = "acme.same"(%a) : (!t) -> !t
  %twice = call @twice(%same) : (!t) -> !t
  %r = arith.negf %twice : !t"""


@pytest.mark.parametrize("body", [BRANCH, CALL, RETURN], ids=["branch", "call", "return"])
def test_a_second_import_frees_all(body):
    text = f"""!t = tensor<65536xf32>
    func.func private @twice(%a: !t) -> !t {{
      %r = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
      return %r : !t
    }}
    func.func @main(%a: !t, %flag: i1) -> !t {{ {body}
      return %r : !t
    }}"""
    flags = ["--allow-unregistered-dialect", "--tir-prepare-pipeline"]
    imported = tool("tir-opt", *flags, stdin=text).stdout.replace('"acme.same"', '"math.absf"')
    main = tir_mlir.build(tir_mlir.IRModule.from_mlir(imported))["main"]
    x = np.ones(65536, np.float32)
    np.testing.assert_allclose(main(x, True), -2 if body == CALL else np.e, rtol=1e-6)
    peaks = []
    for _ in range(2):
        for call in range(1000):
            main(x, bool(call % 2))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    assert peaks[1] - peaks[0] < 32 << 10  # KiB, where a leak would be 128 MiB or more


def test_vectors_and_memory_that_the_cpu_lacks():
    scalable = """func.func @main(%a: memref<8xf32>, %x: f32, %i: index) {
      %all = vector.broadcast %x : f32 to vector<[4]xf32>
      vector.store %all, %a[%i] : memref<8xf32>, vector<[4]xf32>
      return
    }"""
    done = tool("tir-opt", "--tir-to-llvm-pipeline=cpu=haswell", stdin=scalable)
    assert "2:14: error: 'vector<[4]xf32>' is scalable, which needs a CPU with SVE" in done.stderr
    shared = (
        "func.func @main() {\n%a = memref.alloc() : memref<8xf32, #gpu.address_space<workgroup>>"
    )
    with pytest.raises(Failed, match=r"2:6: error: 'memref\.alloc' needs a GPU"):
        run(shared + "\nreturn }", outputs=0)


def test_functions_lowered_in_two_runs(tmp_path):
    text = """!t = tensor<37xf32>
    func.func @first(%a: !t) -> !t {
      %r = linalg.add ins(%a, %a : !t, !t) outs(%a : !t) -> !t
      return %r : !t
    }
    func.func @work(%a: !t) -> !t {
      %twice = call @first(%a) : (!t) -> !t
      %r = linalg.mul ins(%a, %twice : !t, !t) outs(%a : !t) -> !t
      return %r : !t
    }"""
    half = tool("tir-opt", "--tir-to-llvm-pipeline=functions=first", stdin=text).stdout
    done = tool("tir-opt", "--llvm-request-c-wrappers", "--tir-to-llvm-pipeline", stdin=half)
    assert not done.stderr
    (actual,) = stock.call(stock.link(done.stdout, tmp_path), [X], [1])
    np.testing.assert_array_equal(actual, 2 * X * X)


def test_stock_mlir_finishes_the_chosen_functions():
    text = """!t = tensor<?x?xf32>
    func.func @chosen(%a: !t, %b: !t, %c: !t) -> !t {
      %product = linalg.matmul ins(%a, %b : !t, !t) outs(%c : !t) -> !t
      %r = linalg.softmax dimension(1) ins(%product : !t) outs(%c : !t) -> !t
      return %r : !t
    }
    func.func @main(%a: !t, %b: !t, %c: !t) -> !t {
      %before = linalg.negf ins(%a : !t) outs(%a : !t) -> !t
      %r = call @chosen(%before, %b, %c) : (!t, !t, !t) -> !t
      %after = linalg.add ins(%r, %c : !t, !t) outs(%c : !t) -> !t
      return %after : !t
    }"""
    lowered = tool("tir-opt", "--tir-to-scf-pipeline=functions=chosen", stdin=text).stdout
    assert "tir" not in lowered
    assert all(op in lowered for op in ("linalg.negf", "linalg.add", "vector.fma", "omp.parallel"))
    shapes = (13, 7), (7, 37), (13, 37)
    a, b, c = (integers(*shape, dtype=np.float32, seed=1) / 8 for shape in shapes)
    (actual,) = stock.run(lowered, [a, b, c], [2], np.float32)
    powers = np.exp((scores := c - a @ b) - scores.max(1, keepdims=True))
    np.testing.assert_allclose(actual, powers / powers.sum(1, keepdims=True) + c, atol=1e-5)
