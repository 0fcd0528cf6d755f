"""A tour of the package. It runs in an empty folder, and fails if anything is amiss."""

import numpy as np

import tir_mlir as tvm
from tir_mlir import ops, te
from tir_mlir.script import ir as I
from tir_mlir.script import tir as T

x = np.arange(40, dtype="float32").reshape(5, 8)


@I.ir_module
class Module:
    @T.prim_func
    def sums(a: T.handle, s: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n, 8), "float32")
        S = T.match_buffer(s, (n,), "float32")
        for i, k in T.grid(n, 8):
            with T.block("S"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    S[vi] = T.float32(0)
                S[vi] += A[vi, vk]


def check_sums(built):
    sums = tvm.nd.empty((5,), "float32", tvm.cpu())
    built["sums"](tvm.nd.array(x), sums)
    np.testing.assert_array_equal(sums.numpy(), x.sum(1))


def refuses(error, function, *arguments):
    try:
        function(*arguments)
    except error:
        return True
    return False


sch = tvm.tir.Schedule(Module, seed=1)
sch.work_on("sums")
rows, terms = sch.get_loops(sch.get_block("S"))
assert refuses(tvm.tir.ScheduleError, sch.parallel, terms)
outer, inner = sch.split(terms, factors=sch.sample_perfect_tile(terms, n=2))
sch.unroll(inner)
sch.parallel(rows)
again = tvm.tir.Schedule(Module)
sch.trace.apply_to_schedule(again)
tvm.ir.assert_structural_equal(again.mod, tvm.script.from_source(sch.mod.script()))
tvm.ir.assert_structural_equal(again.mod, tvm.IRModule.from_mlir(sch.mod.mlir()))

built = tvm.build(sch.mod, target="llvm")
check_sums(built)
assert refuses(tvm.error.CheckError, built["sums"], x, np.empty(4, "float32"))
built.export_library("libsums.so")
check_sums(tvm.runtime.load_module("libsums.so"))

A = te.placeholder((5, 8), "float32", name="A")
double = te.create_prim_func([A, te.compute(A.shape, lambda i, j: A[i, j] * 2, name="B")])
tuned = tvm.tune(double, target="llvm", trials=1, database="tuning.jsonl", executor=None)
for mod, target in [(tuned.mod, "llvm"), (tvm.auto_schedule(double, "cuda-emu").mod, "cuda-emu")]:
    y = np.zeros_like(x)
    tvm.build(mod, target=target)(x, y)
    np.testing.assert_array_equal(y, x * 2)


@tvm.graph
def layer(a):
    return ops.relu(ops.matmul(a, x.T) - 500).sum(dim=1)


for run in (layer, layer.prepare(x)):
    np.testing.assert_array_equal(run(x), np.maximum(x @ x.T - 500, 0).sum(1))
