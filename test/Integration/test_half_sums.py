# RUN: %pytest %s
"""Imported reductions of f16 and bf16 are kept in f32, and rounded once."""

import json

import ml_dtypes
import numpy as np
import pytest
from harness import run, run_on_gpus, tool
from numpy.lib.stride_tricks import sliding_window_view

TYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}
pytestmark = pytest.mark.parametrize("element", TYPES)


def draw(element, *shapes):
    """Their sums and products are exact in f32 in any order, and far from exact in `element`."""
    rng = np.random.default_rng(1)
    return [(rng.integers(1, 128, shape) / 16).astype(TYPES[element]) for shape in shapes]


def spell(shape, element, container="tensor", is_dynamic=False):
    return f"{container}<{''.join('?x' if is_dynamic else f'{n}x' for n in shape)}{element}>"


def run_everywhere(program, inputs):
    for (actual,) in [run(program, inputs), *run_on_gpus(program, inputs)]:
        yield actual.view(inputs[0].dtype)


def expect(program, inputs, exact):
    expected = exact.astype(np.float32).astype(inputs[0].dtype).astype(np.float32)
    for actual in run_everywhere(program, inputs):
        np.testing.assert_array_equal(actual.astype(np.float32), expected)


def generic(maps, kinds, arguments, body):
    maps = ", ".join(f"affine_map<(i, j) -> ({each})>" for each in maps)
    return (
        f"generic {{indexing_maps = [{maps}], iterator_types = {kinds}}}".replace("'", '"'),
        f"{{ ^bb0({arguments}): {body} }}",
    )


def along_rows(body):
    return generic(["i, j", "i"], ["parallel", "reduction"], "%x: !e, %s: !e", body)


def windows(x, size):
    return sliding_window_view(x, (size, size), (2, 3))


# The text before and after the operands; their shapes; and what is added to the last.
OPS = {
    "matmul": (("matmul", ""), [(37, 301), (301, 45), (37, 45)], np.matmul),
    "batch": (("batch_matmul", ""), [(2, 9, 150), (2, 150, 20), (2, 9, 20)], np.matmul),
    "matvec": (("matvec", ""), [(7, 500), (500,), (7,)], np.matmul),
    "dot": (("dot", ""), [(700,), (700,), ()], np.matmul),
    "convolution": (
        ("conv_2d_nchw_fchw", ""),
        [(1, 20, 9, 11), (18, 20, 3, 3), (1, 18, 7, 9)],
        lambda x, w: np.einsum("nchwij,fcij->nfhw", windows(x, 3), w),
    ),
    "pooling": (
        ("pooling_nchw_sum", ""),
        [(1, 3, 14, 30), (11, 11), (1, 3, 4, 20)],
        lambda x, _: windows(x, 11).sum((4, 5)),
    ),
    "columns": (
        ("reduce { arith.addf }", "dimensions = [0]"),
        [(900, 21), (21,)],
        lambda x: x.sum(0),
    ),
    "squares": (
        along_rows("%p = arith.mulf %x, %x : !e %t = arith.addf %p, %s : !e linalg.yield %t : !e"),
        [(5, 900), (5,)],
        lambda x: (x * x).sum(1),
    ),
    "fma": (
        along_rows("%t = math.fma %x, %x, %s : !e linalg.yield %t : !e"),
        [(5, 900), (5,)],
        lambda x: (x * x).sum(1),
    ),
    "extended by hand": (
        along_rows("""%a = arith.extf %x : !e to f32  %b = arith.extf %s : !e to f32
          %c = arith.addf %a, %b : f32  %t = arith.truncf %c : f32 to !e  linalg.yield %t : !e"""),
        [(5, 900), (5,)],
        lambda x: x.sum(1),
    ),
    "under a branch": (
        along_rows("""%two = arith.constant 2.0 : !e  %large = arith.cmpf ogt, %x, %two : !e
          %t = scf.if %large -> !e { %u = arith.addf %s, %x : !e  scf.yield %u : !e }
          else { scf.yield %s : !e }
          linalg.yield %t : !e"""),
        [(3, 900), (3,)],
        lambda x: (x * (x > 2)).sum(1),
    ),
}


def write_program(name, element, container="tensor", is_dynamic=False, is_filled=False):
    (head, tail), shapes, _ = OPS[name]
    *types, out = (spell(shape, element, container, is_dynamic) for shape in shapes)
    names = [f"%in{n}" for n in range(len(types))]
    parameters = "".join(f"{a}: {t}, " for a, t in zip(names, types, strict=True))
    is_tensor = container == "tensor"
    arrow = f"-> {out}" * is_tensor
    fill = f"""%three = arith.constant 3.0 : !e
      {"%filled =" * is_tensor} linalg.fill ins(%three : !e) outs(%out : {out}) {arrow}"""
    start = "%filled" if is_filled and is_tensor else "%out"
    return f"""!e = {element}
    func.func @main({parameters}%out: {out}) {arrow} {{ {fill * is_filled}
      {"%r =" * is_tensor} linalg.{head} ins({", ".join(names)} : {", ".join(types)})
          outs({start} : {out}) {tail} {arrow * ("reduce {" not in head)}
      return {f"%r : {out}" * is_tensor} }}"""


def check(name, element, **form):
    inputs = draw(element, *OPS[name][1])
    *operands, start = (each.astype(np.float64) for each in inputs)
    exact = OPS[name][2](*operands) + (3 if form.get("is_filled") else start)
    expect(write_program(name, element, **form), inputs, np.asarray(exact))


@pytest.mark.parametrize("name", OPS)
def test_each_kind_of_sum(name, element):
    check(name, element)


@pytest.mark.parametrize(
    ("container", "is_dynamic", "is_filled"),
    [("tensor", True, True), ("memref", False, True), ("memref", True, False)],
)
def test_each_form_of_operands(container, is_dynamic, is_filled, element):
    check("matmul", element, container=container, is_dynamic=is_dynamic, is_filled=is_filled)


def test_a_term_rounds_as_it_is_written_and_a_maximum_beside_it_stays(element):
    head, tail = generic(
        ["i, j", "i", "i"],
        ["parallel", "reduction"],
        "%x: !e, %s: !e, %m: !e",
        """%c = arith.constant 1024.0 : !e  %y = arith.addf %x, %c : !e  %z = arith.subf %y, %c : !e
        %t = arith.addf %s, %z : !e  %n = arith.maximumf %m, %x : !e
        linalg.yield %t, %n : !e, !e""",
    )
    program = f"""!e = {element} !a = tensor<4x600x!e> !r = tensor<4x!e>
    func.func @main(%a: !a, %b: !r) -> !r {{
      %r:2 = linalg.{head} ins(%a : !a) outs(%b, %b : !r, !r) {tail} -> (!r, !r)
      %d = arith.maximumf %r#0, %r#1 : !r
      return %d : !r }}"""
    a, b = draw(element, (4, 600), (4,))
    big = TYPES[element](1024)
    expect(program, [a, b], (a + big - big).astype(np.float64).sum(1) + b.astype(np.float64))


def test_softmax(element):
    t = spell((3, 5000), element)
    program = f"""func.func @main(%x: {t}) -> {t} {{
      %r = linalg.softmax dimension(1) ins(%x : {t}) outs(%x : {t}) -> {t}
      return %r : {t} }}"""
    (x,) = draw(element, (3, 5000))
    powers = np.exp(x.astype(np.float64) / 4)
    half_a_unit = float(ml_dtypes.finfo(x.dtype).eps) / 2
    for actual in run_everywhere(program, [x / x.dtype.type(4)]):
        exact = powers / powers.sum(1, keepdims=True)
        np.testing.assert_allclose(actual.astype(np.float64), exact, 1.01 * half_a_unit, 2**-25)


@pytest.mark.parametrize("container", ["tensor", "memref"])
def test_a_matmul_is_one_launch_on_the_tensor_cores(container, element):
    program = write_program("matmul", element, container, is_filled=True)
    done = tool("tir-run", "-", "--target=cuda-emu", "--profile", "--json", stdin=program)
    assert len(json.loads(done.stdout)["kernels"]) == 1
    ptx = tool("tir-compile", "-", "--target=cuda", "--emit=ptx", "-o", "-", stdin=program).stdout
    assert f"mma.sync.aligned.m16n8k16.row.col.f32.{element}.{element}.f32" in ptx


def test_a_cpu_converts_whole_vectors(element):
    t = spell((96, 96), element)
    program = f"""func.func @main(%a: {t}, %b: {t}, %c: {t}) -> {t} {{
      %r = linalg.matmul ins(%a, %b : {t}, {t}) outs(%c : {t}) -> {t}
      return %r : {t} }}"""
    flags = ["--triple=x86_64-unknown-linux-gnu", "--cpu=haswell", "--emit=asm", "-o", "-"]
    code = tool("tir-compile", "-", *flags, stdin=program).stdout
    (innermost,) = {part for part in code.split("\n.LBB") if part.count("vfmadd") >= 8}
    assert "vbroadcastss" in innermost
    # Only the packed operand is converted there, and nothing is rounded lane by lane.
    assert innermost.count("vcvtph2ps") + innermost.count("vpslld") < innermost.count("vfmadd") / 3
    assert "vucomiss" not in code
