# RUN: %pytest %s
"""A `tir.*` attribute that claims a proof changes nothing when it is false."""

import numpy as np
import pytest

import tir_mlir as tvm


def build(text):
    return tvm.build(tvm.IRModule.from_mlir(text))


def test_read_only():
    function = build("""func.func @main(%X: memref<4xi32> {tir.read_only}, %x: i32) {
      tir.store %x, %X[0] : memref<4xi32>
      return
    }""")
    with pytest.raises(ValueError, match="is written, and got a read-only array"):
        function(np.frombuffer(bytes(16), "int32"), 1)


def test_noalias():
    function = build("""
    func.func private @reread(%A: memref<1xi32>, %B: memref<1xi32>) -> i32
        attributes {tir.noalias = array<i64: 1, 6>} {
      %one = arith.constant 1 : i32
      %two = arith.constant 2 : i32
      tir.store %one, %A[0] : memref<1xi32>
      tir.store %two, %B[0] : memref<1xi32>
      %a = tir.load %A[0] : memref<1xi32>
      return %a : i32
    }
    func.func @main(%X: memref<1xi32>) -> i32 {
      %r = call @reread(%X, %X) : (memref<1xi32>, memref<1xi32>) -> i32
      return %r : i32
    }""")
    assert function(np.zeros(1, "int32")) == 2


def test_relay():
    function = build("""func.func @main(%ok: i1, %x: i64) {
      tir.check %ok, "it is {}" (%x : i64) {tir.relay}
      return
    }""")
    with pytest.raises(tvm.error.CheckError, match="it is 0"):
        function(False, 0)
