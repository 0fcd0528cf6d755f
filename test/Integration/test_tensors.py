# RUN: %pytest %s
"""Programs on tensors, and the three fates of a constraint."""

import numpy as np
import pytest
from harness import Failed, expect, integers, run, tool

M, V = "tensor<?x?xi32>", "tensor<?xi32>"
CONSTANTS = "\n".join(f"%c{i} = arith.constant {i} : index" for i in range(3))


def main(signature, body):
    return f"func.func @main{signature} {{\n{CONSTANTS}\n{body}\n}}\n"


MATMUL = main(
    f"(%a: {M}, %b: {M}) -> {M}",
    f"""%m = tensor.dim %a, %c0 : {M}
    %n = tensor.dim %b, %c1 : {M}
    %zero = arith.constant 0 : i32
    %empty = tensor.empty(%m, %n) : {M}
    %start = linalg.fill ins(%zero : i32) outs(%empty : {M}) -> {M}
    %c = linalg.matmul ins(%a, %b : {M}, {M}) outs(%start : {M}) -> {M}
    %twice = arith.addi %c, %c : {M}
    return %twice : {M}""",
)
CONVOLUTION = main(
    "(%x: memref<?xi32>, %w: memref<?xi32>, %y: memref<?xi32>)",
    "linalg.conv_1d ins(%x, %w : memref<?xi32>, memref<?xi32>) outs(%y : memref<?xi32>)\nreturn",
)
CAST = main(
    "(%x: tensor<*xi32>) -> tensor<?x2xi32>",
    "%r = tensor.cast %x : tensor<*xi32> to tensor<?x2xi32>\nreturn %r : tensor<?x2xi32>",
)
ADD = main(f"(%a: {V}, %b: {V}) -> {V}", f"%r = arith.addi %a, %b : {V}\nreturn %r : {V}")
FLIPPED = main(
    f"(%x: {V}, %w: {V}, %y: {V}) -> {V}",
    f"""%r = linalg.generic {{iterator_types = ["parallel", "reduction"], indexing_maps = [
        affine_map<(i, j) -> (i - j + 2)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>]}}
        ins(%x, %w : {V}, {V}) outs(%y : {V}) {{
      ^bb0(%a: i32, %b: i32, %c: i32): linalg.yield %a : i32
    }} -> {V}
    return %r : {V}""",
)


def on_two(op, result=V):
    """`op` of the vectors %a and %b, whose sizes are %m and %n."""
    sizes = f"%m = tensor.dim %a, %c0 : {V}\n%n = tensor.dim %b, %c0 : {V}"
    return main(f"(%a: {V}, %b: {V}) -> {result}", f"{sizes}\n{op}\nreturn %r : {result}")


INSERT = on_two(f"%r = tensor.insert_slice %a into %b[1] [%m] [1] : {V} into {V}")
EXPAND = on_two(
    f"%r = tensor.expand_shape %a [[0, 1]] output_shape [%n, 2] : {V} into tensor<?x2xi32>",
    "tensor<?x2xi32>",
)
RESHAPE = on_two(
    f"""%sizes = tensor.from_elements %n, %n : tensor<2xindex>
    %shape = tensor.cast %sizes : tensor<2xindex> to tensor<?xindex>
    %big = arith.cmpi sgt, %m, %c1 : index
    %r = scf.if %big -> tensor<*xi32> {{
      %square = tensor.reshape %a(%shape) : ({V}, tensor<?xindex>) -> tensor<*xi32>
      scf.yield %square : tensor<*xi32>
    }} else {{
      %same = tensor.cast %a : {V} to tensor<*xi32>
      scf.yield %same : tensor<*xi32>
    }}""",
    "tensor<*xi32>",
)
CONCAT = main(
    f"(%a: {M}, %b: {M}) -> {M}",
    f"%r = tensor.concat dim(0) %a, %b : ({M}, {M}) -> {M}\nreturn %r : {M}",
)


def test_sizes_that_fit():
    a, b = integers(4), integers(5)
    expect(INSERT, [a, b], None, [b[0], *a])
    expect(EXPAND, [a, b[:2]], None, a.reshape(2, 2))
    expect(RESHAPE, [a, b[:2]], None, a.reshape(2, 2))
    expect(FLIPPED, [b, a[:3], a[:3]], None, b[:3])
    expect(CONCAT, [a[None], a[None]], None, [a, a])


@pytest.mark.parametrize("sizes", [(3, 5, 7), (0, 2, 3), (2, 0, 3)])
def test_matmul(sizes):
    a, b = integers(*sizes[:2]), integers(*sizes[1:])
    expect(MATMUL, [a, b], None, 2 * a @ b)


def test_convolution_on_memrefs():
    x, w = integers(9), integers(3)
    expect(CONVOLUTION, [x, w, np.zeros(7, np.int32)], None, np.correlate(x, w))


@pytest.mark.parametrize(
    ("program", "shapes", "message"),
    [
        (MATMUL, [(3, 5), (4, 7)], "linalg.matmul do not fit: [3, 5], [4, 7] and [3, 7]"),
        (CONVOLUTION, [(9,), (3,), (8,)], "linalg.conv_1d do not fit: [9], [3] and [8]"),
        (ADD, [(3,), (2,)], "arith.addi do not fit: [3] and [2]"),
        (CAST, [(4, 3)], "a shape does not fit tensor<?x2xi32>: [4, 3]"),
        (CAST, [()], "a shape does not fit tensor<?x2xi32>: []"),
        (FLIPPED, [(3,), (3,), (3,)], "linalg.generic do not fit"),
        (INSERT, [(3,), (3,)], "a slice is out of bounds: [3] at [1] of [3]"),
        (EXPAND, [(8,), (3,)], "cannot be reshaped: [8] to [3, 2]"),
        (RESHAPE, [(4,), (3,)], "cannot be reshaped: [4] to [3, 3]"),
        (CONCAT, [(1, 2), (2, 3)], "tensor.concat do not fit: [1, 2] and [2, 3]"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_sizes_that_do_not_fit(program, shapes, message):
    with pytest.raises(Failed) as failure:
        run(program, [integers(*shape) for shape in shapes])
    assert message in str(failure.value)


def test_arguments_are_not_written_and_results_are_fresh():
    program = main(
        f"(%x: {V}) -> ({V}, {V}, {V}, {V})",
        f"""%nine = arith.constant 99 : i32
        %y = tensor.insert %nine into %x[%c0] : {V}
        %odd = tensor.extract_slice %x[1] [%c2] [2] : {V} to {V}
        return %y, %x, %x, %odd : {V}, {V}, {V}, {V}""",
    )
    x = integers(5)
    expect(program, [x], None, [99, *x[1:]], x, x, x[1::2])
    assert "memrefCopy" not in tool("tir-opt", "--tir-to-llvm-pipeline", stdin=program).stdout


def test_loop_of_branches():
    program = main(
        f"(%x: {V}, %n: index) -> {V}",
        f"""cf.br ^loop(%x, %c0 : {V}, index)
        ^loop(%t: {V}, %i: index):
          %done = arith.cmpi eq, %i, %n : index
          cf.cond_br %done, ^end, ^more
        ^more:
          %twice = arith.addi %t, %t : {V}
          %next = arith.addi %i, %c1 : index
          cf.br ^loop(%twice, %next : {V}, index)
        ^end:
          return %t : {V}""",
    )
    x = integers(5)
    expect(program, [x, np.int64(3)], None, 8 * x)


def test_pad_and_reshape():
    program = main(
        f"(%x: {M}) -> {V}",
        f"""%zero = arith.constant 0 : i32
        %padded = tensor.pad %x low[1, 0] high[0, 2] {{
          ^bb0(%i: index, %j: index): tensor.yield %zero : i32 }} : {M} to {M}
        %shape = shape.shape_of %padded : {M} -> tensor<2xindex>
        %count = shape.num_elements %shape : tensor<2xindex> -> index
        %flat = shape.from_extents %count : index
        %extents = shape.to_extent_tensor %flat : !shape.shape -> tensor<1xindex>
        %r = tensor.reshape %padded(%extents) : ({M}, tensor<1xindex>) -> {V}
        return %r : {V}""",
    )
    x = integers(2, 3)
    expect(program, [x], None, np.pad(x, [(1, 0), (0, 2)]).ravel())


@pytest.mark.parametrize("shape", [(), (3,), (2, 0), (2, 3, 4)])
def test_unranked_result(shape):
    program = main("(%x: tensor<*xi32>) -> tensor<*xi32>", "return %x : tensor<*xi32>")
    x = integers(*shape)
    expect(program, [x], None, x)


def test_scheduled_loops_beside_tensors():
    program = main(
        f"(%x: {V}, %y: memref<?xi32>)",
        f"""%twice = arith.addi %x, %x : {V}
        %n = tensor.dim %x, %c0 : {V}
        %T = tir.alloc_buffer "T" (%n) : memref<?xi32>
        tir.for vectorized %i in %n {{
          %v = tensor.extract %twice[%i] : {V}
          tir.store %v, %T[%i] : memref<?xi32>
        }}
        memref.copy %T, %y : memref<?xi32> to memref<?xi32>
        return""",
    )
    x = integers(21)
    expect(program, [x, np.zeros_like(x)], None, 2 * x)


def test_the_size_of_an_output_follows_from_its_checks():
    buffer = "memref<?x?xi32>"
    program = main(
        f"(%a: {buffer}, %b: {buffer}, %c: {buffer})",
        f"linalg.matmul ins(%a, %b : {buffer}, {buffer}) outs(%c : {buffer})\nreturn",
    )
    a, b = integers(3, 5), integers(5, 2)
    expect(program, [a, b], None, a @ b)


def rank_if_equal(second):
    return main(
        f"(%a: {V}, %b: {V}) -> index",
        f"""%sa = shape.shape_of %a : {V} -> tensor<1xindex>
        %sb = shape.shape_of {second} : {V} -> tensor<1xindex>
        %w = shape.cstr_eq %sa, %sb : tensor<1xindex>, tensor<1xindex>
        %r = shape.assuming %w -> index {{ shape.assuming_yield %c1 : index }}
        return %r : index""",
    )


def test_shape_checks():
    unequal = [integers(2), integers(3)]
    for flags in ([], ["--shape-checks=runtime"]):
        with pytest.raises(Failed, match=r"not equal: \[2\] and \[3\]"):
            run(rank_if_equal("%b"), unequal, flags=flags)
    with pytest.raises(Failed, match=r"not proved.*\[s0\] and \[s1\]"):
        run(rank_if_equal("%b"), [integers(2)] * 2, flags=["--shape-checks=prove"])
    assert run(rank_if_equal("%a"), unequal, flags=["--shape-checks=prove"]) == [1]
    assert run(rank_if_equal("%b"), unequal, flags=["--shape-checks=assume"]) == [1]


@pytest.mark.parametrize("checks", ["runtime", "prove", "assume"])
def test_what_is_false_is_refused(checks):
    program = main(
        "()",
        """%no = arith.constant false
        %w = shape.cstr_require %no, "rows must match"
        shape.assuming %w { vector.print %c1 : index }
        return""",
    )
    pipeline = f"--tir-to-llvm-pipeline=shape-checks={checks}"
    assert "never hold: rows must match" in tool("tir-opt", pipeline, stdin=program).stderr
    folded = program.replace('cstr_require %no, "rows must match"', "const_witness false")
    assert "this op assumes is false" in tool("tir-opt", pipeline, stdin=folded).stderr
