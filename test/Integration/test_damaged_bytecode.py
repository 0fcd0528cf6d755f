# RUN: %pytest %s
"""Bytecode with a flipped bit is read, or refused with a message."""

import random
import subprocess

import pytest
from harness import BIN, tool
from programs import chain, row_sum

import tir_mlir as tvm


@pytest.fixture(scope="module")
def sound():
    command = [BIN / "tir-opt", "--emit-bytecode"]
    return subprocess.check_output(command, input=chain().encode())


def test_flipped_bits(sound, tmp_path):
    bits = list(range(32, 8 * len(sound)))
    random.Random(0).shuffle(bits)
    beyond_upstream = []
    for bit in bits:
        data = bytearray(sound)
        data[bit // 8] ^= 1 << bit % 8
        try:
            tvm.IRModule.from_mlir(bytes(data)).mlir()
        except tvm.error.DiagnosticError as error:
            assert "error" in str(error)
            if "is damaged" in str(error):
                beyond_upstream.append(data)
        if len(beyond_upstream) == 3:
            break

    assert beyond_upstream
    path = tmp_path / "damaged.mlirbc"
    for data, (name, *flags) in zip(
        beyond_upstream,
        [["tir-opt"], ["tir-run"], ["tir-translate", "--tir-to-tvmscript"]],
        strict=True,
    ):
        path.write_bytes(data)
        done = tool(name, path, *flags)
        assert done.returncode == 1
        assert f"error: cannot read the bytecode in '{path}': " in done.stderr


def test_a_flag_that_is_neither_true_nor_false():
    text = row_sum()
    sound = subprocess.check_output([BIN / "tir-opt", "--emit-bytecode"], input=text.encode())
    # The block's two flags, spatial and reduce: their count, their bytes' count, and the bytes.
    assert sound.count(b"\x05\x05\x00\x01") == 1
    damaged = sound.replace(b"\x05\x05\x00\x01", b"\x05\x05\x00\x41")
    with pytest.raises(tvm.error.DiagnosticError, match="a flag that is neither true nor false"):
        tvm.IRModule.from_mlir(damaged)


def test_weights_in_resources_are_kept(tmp_path):
    text = """func.func @f() -> tensor<2xi32> {
      %x = arith.constant dense_resource<blob> : tensor<2xi32>
      return %x : tensor<2xi32>
    }
    {-# dialect_resources: { builtin: { blob: "0x040000000700000009000000" } } #-}"""
    tool("tir-opt", "--emit-bytecode", "-o", tmp_path / "f.mlirbc", stdin=text)
    assert "0x040000000700000009000000" in tool("tir-opt", tmp_path / "f.mlirbc").stdout
    assert list(tvm.build(tvm.IRModule.from_mlir(tmp_path / "f.mlirbc"))()) == [7, 9]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        # As if an op's attributes had changed between the releases.
        (
            lambda x: x.replace(b"MLIR22", b"MLIR24")[:-9],
            "it was written by MLIR 24, which is newer",
        ),
        (
            lambda x: x[:4] + b"\x13" + x[5:],
            "it is in version 9 of the format, from an MLIR that is newer",
        ),
    ],
)
def test_bytecode_of_a_newer_mlir(sound, tmp_path, change, reason):
    path = tmp_path / "newer.mlirbc"
    path.write_bytes(change(sound))
    message = f"{reason} than the MLIR 22 of tir-mlir; have its writer save it as text"
    for name, *flags in (
        ["tir-opt"],
        ["tir-run"],
        ["tir-compile", "-o", tmp_path / "a.so"],
        ["tir-translate", "--tir-to-tvmscript"],
    ):
        assert message in tool(name, path, *flags).stderr
    with pytest.raises(tvm.error.DiagnosticError, match=message):
        tvm.IRModule.from_mlir(path)
