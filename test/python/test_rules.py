# RUN: %pytest %s
"""The rules of the primitives that the fuzzer's programs and steps do not break."""

import re

import pytest
from samples import parse

import tir_mlir as tvm
from tir_mlir.tir import Schedule, ScheduleError, TensorIntrin

PARAMETERS = "A: T.Buffer((4, 4)), B: T.Buffer((4, 4)), S: T.Buffer(4), N: T.Buffer(4, 'int32')"


def nest(name, kinds, *lines, loops="4, 4", bindings="i, j"):
    head = f"for i, j in T.grid({loops}):\n  with T.block('{name}'):"
    axes = [f"T.axis.{kind}(4, {b})" for kind, b in zip(kinds, bindings.split(","), strict=True)]
    return "\n    ".join([head, f"v, w = {', '.join(axes)}", *lines]) + "\n"


COPY = nest("X", "SS", "B[v, w] = A[v, w]")
START = "with T.init(): S[v] = 0"
SUM = nest("X", "SR", START, "S[v] += A[v, w]")
PICK = ["p = A[v, w] > S[v]", "n = T.Select(p, w, N[v])", "s = T.Select(p, A[v, w], S[v])"]
PICK += ["N[v] = n", "S[v] = s"]
BOTH = "with T.init(): S[v], N[v] = 0, -1"
NESTED = nest("X", "SR", "with T.block('Z'):", "  k = T.axis.R(4, w)", f"  {START}", "  S[v] += 1")
TEMPORARY = "Y = T.alloc_buffer((4, 4))\n"
VIEWED = """
func.func @f(%A: memref<4xf32>, %B: memref<4xf32>) {
  %V = memref.cast %A : memref<4xf32> to memref<?xf32>
  tir.for %i in 4 { tir.block "X" (spatial %v in 4 = %i) {
    %a = memref.load %A[%v] : memref<4xf32>
    tir.store %a, %B[%v] : memref<4xf32>
  } }
  return
}
"""
CASES = [
    (COPY, "annotate(i, '', 1)", "annotation with no name"),
    (COPY, "unannotate(i, 'x')", 'has no annotation "x"'),
    (COPY, "add_unit_loop('root')", "is the root"),
    (COPY, "bind(i, 'warp')", "expected blockIdx, threadIdx or vthread"),
    (COPY, "blockize([])", "nothing to blockize"),
    (SUM, "blockize(sch.get_child_blocks(sch.blockize(j)))", "would lose its init"),
    (COPY, "loop_partition(i, [None, None])", "of which one may be left out"),
    (COPY, "loop_partition(i, [None, 5])", "fewer iterations than the 5"),
    (COPY, "merge(i)", "at least two loops"),
    (COPY, "merge(i, j)", "not side by side"),
    (COPY + COPY.replace("X", "Z"), "merge(i, sch.get_loops('Z')[1])", "at different depths"),
    (COPY, "pad_einsum('X', [2])", "65536 for each of its 2"),
    (COPY, "reorder_block_iter_var('X', [0, 0])", "lists each of 0 to 1 once"),
    (COPY, "set_scope('X', 0, 'shared')", "no temporary; use cache_write first"),
    (TEMPORARY + COPY.replace("B[", "Y["), "storage_align('X', 0, 0, 0, 0)", "a factor from 1"),
    (COPY, "transform_layout('X', 'B', lambda i: [i])", "a map of 2 dimension(s)"),
    (SUM.replace("S[", "N["), "transform_layout('X', 'N', lambda i: [i + 1], 0.5)", "cannot pad"),
    (VIEWED, "transform_layout('X', ('read', 0), lambda i: [i + 1])", "uses it as a whole"),
    (VIEWED, "reindex('X', ('read', 0))", "through tir.load and tir.store"),
    (COPY, "tensorize('X', 'contract_4x4x4_f32')", "must hold one nest of loops"),
    (COPY, "tensorize(i, TensorIntrin(*[tile('pass')] * 2))", "description is one nest"),
    (
        nest("X", "SS", "B[v, w] = B[v, w] + 0"),
        "tensorize(j, TensorIntrin(*[tile('for k in range(4): P[k] = Q[k] + 0')] * 2))",
        "as an output and as another argument",
    ),
    (
        nest("X", "SS", "B[v, w] = T.if_then_else(N[v] > 0, A[v, w], 0)"),
        "decompose_padding('X', i)",
        "a condition and subscripts that are on its iterators",
    ),
    (
        nest("X", "SS", "S[v] = T.if_then_else(w < 1, A[v, w], 0)"),
        "decompose_padding('X', i)",
        "may write an element twice",
    ),
    (
        nest("X", "SR", START, "S[v] += A[v, w]", bindings="i, 3 - j"),
        "transform_block_layout('X', lambda a, b: [a, b])",
        "does not run its init first",
    ),
    (
        nest("X", "SR", START, "S[v] = S[v] * 2 + A[v, w]"),
        "transform_block_layout('X', lambda a, b: [a, b % 2, b // 2])",
        "its terms must keep their order",
    ),
    (nest("X", "RR", "S[0] = S[0] + S[0] + A[v, w]"), "reorder(j, i)", "reverse a dependence"),
    (nest("X", "SR", START, "S[v] *= S[v] * A[v, w]"), "rfactor(j, 0)", "not a recognised"),
    (SUM.replace("axis.R", "axis.S"), "pad_einsum('X', [1, 3])", "can pad 'w' only if"),
    (SUM + "    with T.block('Z'): S[v] += 1", "pad_einsum('X', [3, 1])", "with no block"),
    (NESTED, "rfactor(j, 0)", "is not a recognised reduction"),
    (NESTED, "transform_block_layout('X', lambda a, b: [a, b % 2, b // 2])", "keep their order"),
    (nest("X", "SR", *PICK), "rfactor(j, 0)", "selects, and needs an init"),
    (nest("X", "SR", START, *PICK), "rfactor(j, 0)", "its init must set N"),
    (
        nest("X", "SR", BOTH, *PICK).replace("p, w,", "p, 3 - w,"),
        "rfactor(sch.split(j, [2, 2])[1], 0)",
        "equal values would give another index",
    ),
    (SUM.replace("S[v] = 0", "S[v] = B[v, 0] = 0"), "rfactor(j, 0)", "only sets its results"),
    (nest("X", "SR", "S[v] += A[v, w]", START), "rfactor(j, 0)", "uses its result before its init"),
]


def tile(body):
    return parse("P: T.Buffer(4), Q: T.Buffer(4)", body)


@pytest.mark.parametrize(("program", "step", "message"), CASES, ids=[case[2] for case in CASES])
def test_rule(program, step, message):
    sch = Schedule(
        tvm.IRModule.from_mlir(program) if "func" in program else parse(PARAMETERS, program)
    )
    names = dict(zip("ij", sch.get_loops("X"), strict=False))
    with pytest.raises(ScheduleError, match=re.escape(message)):
        eval(f"sch.{step}", {"sch": sch, "TensorIntrin": TensorIntrin, "tile": tile, **names})
