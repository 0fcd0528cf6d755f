# RUN: %pytest %s
"""Each mistake shows its line, a caret and its cause."""

import pytest
from samples import parse

import tir_mlir as tvm
from tir_mlir.error import DiagnosticError
from tir_mlir.script import tir as T

IN_BLOCK = 'for i in range(4):\n    with T.block("B"):\n        v = T.axis.spatial(4, i)\n        '
# The body, the text under the caret, and the cause.
CASES = [
    ("A[0] = B[0] + nowhere", "nowhere", "nowhere is not defined"),
    ("A[0] = 1 + B[0, 1]", "B[0, 1]", "B has 1 dimension(s), and got 2 subscript(s)"),
    ("A[0.5] = 1", "A[0.5]", "expected an integer, and got a float32"),
    ("A[0] = B", "A[0]", "B is a buffer, and needs subscripts"),
    ("A[0:2] = B[0:2]", "A[0:2]", "only one element"),
    ("A[0] = n / 2", "n / 2", "`/` on integers is ambiguous"),
    ("A[0] = n // 0", "n // 0", "division by zero"),
    ("A[0] = T.int8(300)", "T.int8", "300 is outside the range of int8"),
    ('A[0] = T.Cast("int7", n)', "T.Cast", "the dtype 'int7' is not supported"),
    ("A[0] = T.call_extern(1)", "T.call_extern", "T.call_extern is not supported"),
    ("A[0] = (1 +", "(1 +", "never closed"),
    ("while n > 0:\n    pass", "while", "a while loop is not supported"),
    ("return n", "return", "`return` is not supported"),
    ("A[0] + 1", "A[0]", "is not used"),
    ("for i in [1, 2]:\n    pass", "[1, 2]", "a loop runs over range"),
    ("for i, j in T.grid(4):\n    pass", "i, j", "expected 1 name(s)"),
    ("for i in range(4):\n    pass\nA[i] = 0", "i] = 0", "i is not defined"),
    ("s = A[0]\nfor i in range(4):\n    s = s + A[i]", "s = s", "cannot change here"),
    ("s = 0\nfor i in range(4):\n    s += A[i]", "s +=", "cannot change here"),
    ("if n < 0:\n    n = 0", "n = 0", "n was defined further out"),
    ("C = A\nif n > 0:\n    C = B", "C = B", "C was defined further out"),
    ("for i in range(4):\n    if i > 2:\n        i = 2", "i = 2", "i was defined further out"),
    ("if n > 0:\n    tvm = 1\nA[0] = tvm + 1", "tvm + 1", "tvm is not defined after its"),
    ("A[0] = n ** n", "n ** n", "exponent must be a constant"),
    ("m = T.int32()\nA[m] = 0", "A[m]", "nothing gives m its value"),
    ("v = T.axis.spatial(4, n)", "v =", "T.axis must stand directly in a T.block"),
    ("with T.init():\n    pass", "with", "T.init must stand directly in a T.block"),
    ('for i in T.thread_binding(4, "warp"):\n    pass', "for", "expected blockIdx"),
    ('C = T.alloc_buffer(4, scope="wmma")', "T.alloc", "the scope 'wmma' is not supported"),
    ("C = T.alloc_buffer(4, strides=[2])", "T.alloc", "strides= is not supported"),
    ("C = T.alloc_buffer(-1)", "T.alloc", "a size cannot be -1"),
    (
        IN_BLOCK.replace("range(4)", "range(3, -1, -1)").replace("spatial", "reduce") + "pass",
        "v = T",
        "must count upward",
    ),
    (IN_BLOCK + 'w = T.axis.remap("S", [i + 1])', "w =", "takes the variables of loops"),
    (IN_BLOCK + "T.reads(A[v])\n        A[v] = B[v]", "B[v]", "reads B, which its T.reads leaves"),
    (IN_BLOCK + "T.writes(A[v])\n        A[3 - v] = 0", "A[3 - v]", ", which its T.writes leaves"),
    ('A[0] = 0; 名 = "é"; A[1] = 没有', "没有", "没有 is not defined"),
]


@pytest.mark.parametrize(("body", "place", "cause"), CASES, ids=[case[2] for case in CASES])
def test_mistake(body, place, cause):
    with pytest.raises(DiagnosticError) as failure:
        parse("A: T.Buffer(4), B: T.Buffer(4), n: T.int32", body)
    message, line, caret = str(failure.value).split("\n")[:3]
    assert cause in message
    is_wide = "名" in line
    assert line[caret.index("^") - is_wide :].startswith(place)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [("A", "A needs a type"), ("a: T.handle", "a needs a T.match_buffer"), ("*a", "with *")],
)
def test_parameters(parameters, cause):
    with pytest.raises(DiagnosticError, match=cause):
        parse(parameters, "pass")


def test_a_mistake_in_a_file_names_the_file():
    with pytest.raises(
        DiagnosticError, match=r"test_script_errors.py:\d+:20: .*\n +A\[0\] = A\[1, 2"
    ):

        @T.prim_func
        def wrong(A: T.Buffer(4)):
            A[0] = A[1, 2]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("for i in T.parallel(3):\n    A[i + 1] = A[i]", r"in parallel\n +for i in T.parallel"),
        ("for i in range(5):\n    A[i] = 0", r"writes A\[4\] at i = 4, .*\n +A\[i\] = 0\n +\^"),
    ],
)
def test_false_claims_are_refused_by_build(body, cause):
    program = parse("A: T.Buffer(4)", body)
    with pytest.raises(DiagnosticError, match=cause):
        tvm.build(program)


def test_a_macro_that_never_ends():
    text = "@T.macro\ndef again():\n    again()\n@T.prim_func\ndef f():\n    again()"
    with pytest.raises(DiagnosticError, match="never ends"):
        tvm.script.from_source(text)


def test_mlir():
    with pytest.raises(DiagnosticError, match=r"1:27: error: .*\nfunc.func @f"):
        tvm.IRModule.from_mlir("func.func @f() { return %x }")
    module = tvm.IRModule.from_mlir("func.func @f(%x: f32) -> f32 { return %x : f32 }")
    with pytest.raises(DiagnosticError, match="@f has no TVMScript form"):
        module.script()
    assert "func.func @f" in repr(module)
