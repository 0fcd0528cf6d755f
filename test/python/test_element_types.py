# RUN: %pytest %s
"""Each row of the table of element types works on each road. A new row needs no change here."""

import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tir_mlir as tvm
from tir_mlir import ops
from tir_mlir._front import dtypes
from tir_mlir.script import tir as T

pytestmark = pytest.mark.parametrize("dtype", dtypes.TYPES)


def make_elements(dtype):
    least, greatest = dtypes.limits(dtype)
    return np.array([least, 0, 1, greatest] * 5, dtypes.to_numpy(dtype))


def assert_same(actual, wanted):
    assert (actual.dtype, actual.tobytes()) == (wanted.dtype, wanted.tobytes())


def make_reversal(dtype):
    element = dtypes.TYPES[dtype].mlir
    return f"""func.func @main(%x: tensor<20x{element}>, %s: {element})
        -> (tensor<20x{element}>, {element}) {{
      %empty = tensor.empty() : tensor<20x{element}>
      %y = linalg.generic {{iterator_types = ["parallel"],
                           indexing_maps = [affine_map<(i) -> (19 - i)>, affine_map<(i) -> (i)>]}}
          ins(%x : tensor<20x{element}>) outs(%empty : tensor<20x{element}>) {{
      ^bb0(%in: {element}, %out: {element}):
        linalg.yield %in : {element}
      }} -> tensor<20x{element}>
      return %y, %s : tensor<20x{element}>, {element}
    }}"""


def test_the_row_agrees_with_numpy(dtype):
    own, row = dtypes.to_numpy(dtype), dtypes.TYPES[dtype]
    # Not the `str` of a raw type: that of float8_e5m2 is "<f1", which NumPy cannot load.
    npy = f"V{own.itemsize}" if dtypes.is_raw(dtype) else own.str[1:]
    assert (own.name, npy, own.itemsize) == (dtype, row.npy, dtypes.count_bytes(dtype))


def test_npy_files(dtype, tmp_path):
    x = make_elements(dtype).view(dtypes.TYPES[dtype].npy)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "s.npy", x[3:4].reshape(()))
    files = ["--input=x.npy", "--input=s.npy", "--output=y.npy", "--output=t.npy"]
    command = ["tir-run", "-", "--check", *files]
    subprocess.run(command, input=make_reversal(dtype), text=True, cwd=tmp_path, check=True)
    stored = np.load(tmp_path / "x.npy")
    assert_same(np.load(tmp_path / "y.npy"), stored[::-1])
    assert_same(np.load(tmp_path / "t.npy"), stored[3])


@pytest.mark.parametrize("road", ["llvm", "cuda-emu", "library"])
def test_calls(dtype, road, tmp_path):
    module = tvm.IRModule.from_mlir(make_reversal(dtype))
    function = tvm.build(module, "cuda-emu" if road == "cuda-emu" else "llvm")
    if road == "library":
        function.export_library(tmp_path / "libk.so", header=tmp_path / "k.h")
        header = (tmp_path / "k.h").read_text()
        assert f"{dtypes.TYPES[dtype].c} /* arg1: {dtypes.TYPES[dtype].mlir} */" in header
        codes = re.findall(r"= (\d+)", re.search(r"{([^{]*)} DLDataTypeCode;", header)[1])
        assert str(dtypes.TYPES[dtype].code) in codes, "add the code to kTypes in Header.cpp"
        function = tvm.runtime.load_module(tmp_path / "libk.so")
    x = make_elements(dtype)
    y, scalar = function(x, x[3].item())
    assert_same(y, x[::-1])
    assert_same(np.asarray(scalar, x.dtype), x[3])
    other = "int8" if dtype != "int8" else "uint8"
    with pytest.raises(TypeError, match=f"needs an array of {dtype}, and got one of {other}"):
        function(np.zeros(20, other), x[3].item())


def test_tvmscript(dtype):
    greatest = dtypes.limits(dtype)[1]

    @T.prim_func
    def f(A: T.Buffer((20,), dtype), s: getattr(T, dtype)):
        B = T.alloc_buffer((20,), dtype)
        for i in range(20):
            B[i] = T.Select(A[i] < s, T.const(greatest, dtype), A[i])
        for i in range(20):
            A[i] = B[i]

    text = f.script()
    assert f'A: T.Buffer((20,), "{dtype}"), s: T.{dtype}' in text
    tvm.ir.assert_structural_equal(tvm.script.from_source(text), f)
    x = make_elements(dtype)
    wanted = np.where(x < x[2], x[3], x)
    tvm.build(f)(x, x[2].item())
    assert_same(x, wanted)


def test_operators(dtype):
    x = make_elements(dtype)
    assert_same(ops.maximum(x, x[::-1]), np.maximum(x, x[::-1]))
    assert_array_equal(ops.cast(x, "float64"), x.astype("float64"))
    assert_same(ops.cast(x[1:3].astype("float32"), dtype), x[1:3])


def test_pytorch(dtype):
    torch = pytest.importorskip("torch")
    x = make_elements(dtype)
    tensor = torch.from_dlpack(tvm.nd.array(x))
    assert tensor.dtype == getattr(torch, dtype)
    copy = ops.clone(tensor)
    assert copy.dtype == tensor.dtype
    assert_same(tvm.nd.from_dlpack(copy).numpy(), x)
