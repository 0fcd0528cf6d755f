# RUN: %pytest %s
"""What each primitive refuses, and what it says."""

import pytest
from harness import script, tool
from programs import blur, chain, combine, copy, function, nest, row_sum, skew, steps


def one_block(body, loops=None, **options):
    buffers = {"X": "8", "Y": "8"}
    return function(buffers, nest("B", loops or {"i": 8}, body, **options))


def stages(*nests, temporary="T"):
    return function({"X": "8", "Y": "8"}, *nests, temporaries={temporary: "8"})


PRODUCE = nest("P", {"i": 8}, copy("%X[%vi]", "%T[%vi]"))
CONSUME = nest("C", {"j": 8}, copy("%T[%vj]", "%Y[%vj]"))
CHECK = '%ok = arith.cmpi ne, %x, %zero : i32\ntir.check %ok, "zero"'
SCAN = one_block(copy("%X[%vi]", "%X[%vi + 1]"), {"i": 7})
FOLD = one_block(combine("subi", "%X[%vi * 2 + %vj]", "%Y[0]", "%Y[0]"), {"i": 4, "j": 2})
TRIANGLE = one_block(copy("%X[%vj]", "%Y[%vi]"), {"i": 8, "j": "%i"})
BARE = function(
    {"A": "6x8"},
    "tir.for %i in 5 { tir.for %j in 7 {",
    copy("%A[%i, %j + 1]", "%A[%i + 1, %j]"),
    "}}",
)
HASH = """%k = arith.constant -7046029254386353131 : index
  %h = arith.muli %vi, %k : index
  %coin = arith.cmpi sgt, %h, %c0 : index"""
WRITES_GLOBAL = 'memref.global "private" @g : memref<8xi32> = dense<0>\n' + stages(
    nest(
        "P",
        {"i": 8},
        copy("%X[%vi]", "%T[%vi]")
        + "\n%g = memref.get_global @g : memref<8xi32>\ntir.store %x, %g[%vi] : memref<8xi32>",
    ),
    CONSUME,
)
INTERLEAVED = function(
    {"X": "8", "Y": "8"},
    "scf.forall (%p) in (2) {",
    nest("B", {"i": 4}, copy("%X[%vi]", "%Y[%vi * 2 + %p]")),
    "}",
)
WRITTEN_IN_ONE_ARM = stages(
    "tir.for %i in 8 { tir.if (%i mod 2 == 0) { tir.store %zero, %T[0] }",
    "else { tir.store %zero, %T[1] }",
    copy("%T[0]", "%Y[%i]"),
    "}",
)

CASES = [
    # Look-ups and handles.
    (chain(), "get_loops @Q", 'no block is named "Q"; there are: "double", "add"'),
    (chain(), "unroll $q", 'no loop is named "q"; there are: "i", "j"'),
    (stages(PRODUCE, PRODUCE), "get_loops @P", 'the name "P" fits 2 block(s)'),
    (chain(), 'get_block "add" in %root function "g"', 'no function is named "g"; there are: "f"'),
    (row_sum(), "%r = get_loops @sum", "expected 1 result(s), but there are 2: loop 'r', loop 'c'"),
    (chain(), "%i = get_loops @add; split %i by [?, 2]; unroll %i", "but it is dead"),
    (chain(), "unroll @add", 'expected a handle to one loop, but it holds block "add"'),
    # split
    (chain(), "split $i by [?, ?]", "only one factor can be inferred"),
    (chain(), "split $i by [?, 0]", "expected a positive factor"),
    (chain(), "split $i by [3, 3]", "may have more iterations than the 9 that the factors give"),
    (chain("?"), "split $i by [100, 100]", "may have more iterations"),
    (chain(), "split $i by [?, 4294967296, 4294967296]", "product of the factors overflows"),
    (chain(), "split $i by [?" + ", 1" * 127 + "]", "deeper than the limit of 128 regions"),
    (chain(), 'bind $i to "blockIdx.x"; split $i by [?, 2]', "and cannot be split"),
    # fuse
    (row_sum(), "fuse $c, $r", "loop 'r' is not directly inside loop 'c'"),
    (row_sum(), 'bind $r to "blockIdx.x"; fuse $r, $c', "and cannot be fused"),
    (row_sum(), "decompose_reduction @sum at $c; fuse $r, $c", "are not perfectly nested"),
    (TRIANGLE, "fuse $i, $j", "its extent depends on a loop that it would be fused with"),
    (one_block("", {"i": 2**32, "j": 2**32}), "fuse $i, $j", "an index that overflows 64 bits"),
    # reorder
    (skew(), "reorder $j, $i", "writes A[1, 1] at i = 0, j = 1 and reads it at i = 1, j = 0"),
    (BARE, "reorder $j, $i", "would reverse a dependence"),
    (FOLD, "reorder $j, $i", "would reverse a dependence"),
    (TRIANGLE, "reorder $j, $i", "cannot get outside a loop that its extent depends on"),
    (row_sum(), "reorder $r, $r", "loop 'r' is listed twice"),
    (chain(), "reorder $i, $j", "are not in one nest"),
    (skew(), "split $j by [?, 1]; parallel $j_1; reorder $j_1, $i", "would reverse a dependence"),
    # compute_at
    (chain(), "compute_at @add at $i", "writes Z, which is an output"),
    (chain(), "compute_at @double at $i", "has a consumer outside loop 'i'"),
    (stages(PRODUCE, nest("C", {"j": 8}, "")), "compute_at @P at $j", "has no consumer under"),
    (stages(PRODUCE, PRODUCE.replace('"P"', '"Q"'), CONSUME), "compute_at @P at $j", "only writer"),
    (stages(CONSUME, PRODUCE), "compute_at @P at $j", "is not proved to compute all"),
    (
        stages(PRODUCE, nest("C", {"j": 8}, copy("%T[%vj]", "%X[7 - %vj]"))),
        "compute_at @P at $j",
        "its inputs are written on the way",
    ),
    (
        stages(nest("P", {"i": 8}, combine("addi", "%T[%vi]", "%X[%vi]", "%T[%vi]")), CONSUME),
        "compute_at @P at $j",
        "it reads old values of T",
    ),
    (
        stages(nest("P", {"i": 8}, copy("%X[%vi]", "%T[%vi floordiv 2]")), CONSUME),
        "compute_at @P at $j",
        "writes T[0] at vi = 0 and writes it at vi = 1",
    ),
    (
        stages(nest("P", {"i": 8}, copy("%X[%vi]", "%T[%vi]") + "\n" + CHECK), CONSUME),
        "compute_at @P at $j",
        "cannot be recomputed or skipped",
    ),
    (
        stages(nest("P", {"i": 8}, copy("%X[%i]", "%T[%vi]")), CONSUME),
        "compute_at @P at $j",
        "needs a value that does not exist in its new place",
    ),
    (
        stages(nest("outer", {}, PRODUCE), CONSUME),
        "compute_at @P at $j",
        "are not in the same parent block",
    ),
    (
        row_sum(),
        "cache_write @sum[0] local; fuse $r, $c; compute_at @sum at $ax0",
        "serves both its spatial and its reduce iterators",
    ),
    # reverse_compute_at
    (chain(), "reverse_compute_at @double at $j", "has no producer under loop 'j'"),
    (
        stages(PRODUCE, nest("C", {"j": 8}, copy("%T[%vj]", "%X[7 - %vj]"))),
        "reverse_compute_at @C at $i",
        "these accesses would change order",
    ),
    (
        stages(PRODUCE.replace("in 8", "in 4"), CONSUME),
        "reverse_compute_at @C at $i",
        "not proved to give each of its points exactly once",
    ),
    (
        stages(PRODUCE, "tir.for %twice in 2 {", CONSUME, "}"),
        "reverse_compute_at @C at $i",
        "it may run twice for one point",
    ),
    (
        stages(
            nest("P", {"i": 8}, copy("%X[%vi]", "%T[%vi]") + "\n" + CHECK),
            nest("C", {"j": 8}, combine("divsi", "%X[0]", "%T[%vj]", "%Y[%vj]")),
        ),
        "reverse_compute_at @C at $i",
        "would run ahead of a check that it may rely on",
    ),
    (
        blur(),
        "parallel $i; reverse_compute_at @blur at $i",
        "after this step, loop 'i' cannot run in parallel",
    ),
    # cache_read and cache_write
    (chain(), "cache_read @add[2] local", "has no input 2; 0 is Y, 1 is X"),
    (row_sum(), "cache_read @sum[1] local", "has no input 1; 0 is X"),
    (chain(), "cache_write @add[1] local", "has no output 1; 0 is Z"),
    (chain(), "cache_read @add[0] local at $i", "is not inside loop 'i'"),
    (chain(), "cache_write @add[0] local at $i", "is not inside loop 'i'"),
    (row_sum(init=False), "cache_read @sum[0] local at $r", "would read a stale copy of S"),
    (
        one_block(
            copy("%X[%vi]", "%Y[%vi]") + "\nmemref.copy %Y, %X : memref<8xi32> to memref<8xi32>"
        ),
        "cache_write @B[0] local",
        "cannot cache Y, which may be used by another way meanwhile",
    ),
    (
        one_block(copy("%X[%vi]", "%Y[%vj * 2 + %vi]"), {"i": 2, "j": 4}),
        "parallel $i; cache_write @B[0] local at $i",
        "after this step, loop 'i' cannot run in parallel",
    ),
    # decompose_reduction
    (chain(), "decompose_reduction @add at $j", 'block "add" has no init'),
    (row_sum(), "cache_read @sum[0] local; decompose_reduction @sum at $ax0", "is not inside"),
    (
        row_sum().replace("= %c)", "= 6 - %c)"),
        "decompose_reduction @sum at $c",
        "something there has to run first",
    ),
    # parallel, vectorize and unroll
    (row_sum(), "parallel $c", "writes S[0] at c = 0 and reads it at c = 1"),
    (row_sum(), "vectorize $c", "loop 'r' has independent iterations"),
    (SCAN, "parallel $i", 'block "B" writes X[1] at i = 0 and reads it at i = 1'),
    (BARE, "parallel $i", "loop 'i' cannot run in parallel"),
    (one_block(copy("%X[%vi]", "%Y[%vi floordiv 2]")), "parallel $i", "writes Y[0] at i = 0"),
    (chain(), 'bind $i to "blockIdx.x"; vectorize $i', "is already bound to blockIdx.x"),
    (
        one_block(f"{HASH}\nscf.if %coin {{ {copy('%X[%vi]', '%Y[0]')} }}"),
        "vectorize $i",
        "writes Y[0]",
    ),
    (WRITTEN_IN_ONE_ARM, "parallel $i", "not proved that each iteration writes T before reading"),
    (WRITES_GLOBAL, "compute_at @P at $j", "writes a view or a global that it gets itself"),
    (INTERLEAVED, "cache_write @B[0] local", "under 'scf.forall', another thread may write"),
    (chain(257), "vectorize $i", "257 lanes are more than the limit of 256"),
    (chain(), "split $i by [?, 2]; vectorize $i_1; vectorize $i_0", "is vectorized too"),
    (chain(), "split $i by [?, 2]; vectorize $i_0; parallel $i_1", "inside it is parallel"),
    (chain("?"), "unroll $i", "its extent is not constant"),
    (chain(10**9), "unroll $i", "more than the limit of 8192"),
]


@pytest.mark.parametrize(("program", "schedule", "message"), CASES, ids=[c[1][:60] for c in CASES])
def test_refusal(program, schedule, message):
    done = tool("tir-opt", "--tir-apply-schedule", stdin=program + script(steps(schedule)))
    assert done.returncode == 1
    assert done.stderr.startswith("<stdin>:"), "the message has a place"
    assert message in done.stderr
