# RUN: %pytest %s
"""With no flag, a program stays inside its buffers or fails with a message."""

import resource

import numpy as np
import pytest
from harness import Failed, run, tool

X = np.arange(1, 13, dtype="float32")
V4, MASK = "vector<4xf32>", "vector<4xi1>"


def call(body, k, flags=()):
    """`body` has a buffer of 12 elements and a number, and defines the scalar `%r`."""
    program = f"""func.func @main(%X: memref<12xf32>, %k: index) -> f32 {{
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %zero = arith.constant 0.0 : f32
      %zeros = arith.constant dense<0.0> : {V4}
      %some = arith.constant dense<[true, false, true, false]> : {MASK}
      %steps = arith.constant dense<[0, 100, 3, 100]> : vector<4xi32>
      {body}
      return %r : f32 }}"""
    return run(program, [X, np.array(k)], flags=flags)[0]


def lanes(text):
    return f"%v = {text}\n%r = vector.reduction <add>, %v : {V4} into f32"


def then_read(text):
    return f"{text}\n%r = memref.load %X[%k] : memref<12xf32>"


def last_of(view, type_):
    return f"""%w = {view}
      %n = memref.dim %w, %c0 : {type_}
      %r = tir.load %w[%n - 1] : {type_}"""


BOTH = f"memref<12xf32>, {MASK}, {V4}"
FOUR = f"memref<12xf32>, vector<4xi32>, {MASK}, {V4}"
STRIDED = "memref<?xf32, strided<[2], offset: 1>>"
# A body, the greatest number for which it is right, and its result then.
CASES = {
    "load": (then_read(""), 11, 12),
    "marked": ("%r = tir.load %X[%k] {tir.in_bounds} : memref<12xf32>", 11, 12),
    "in a loop": (
        """tir.for %i in 4 { tir.for %j in 8 { tir.if (%i * 8 + %j < %k) {
             tir.store %zero, %X[%i * 8 + %j] : memref<12xf32> } } }
           %r = tir.load %X[11] : memref<12xf32>""",
        12,
        0,
    ),
    "transfer": (
        lanes(f"vector.transfer_read %X[%k], %zero {{in_bounds = [true]}} : memref<12xf32>, {V4}"),
        8,
        42,
    ),
    "masked load": (lanes(f"vector.maskedload %X[%k], %some, %zeros : {BOTH} into {V4}"), 9, 22),
    "expand": (lanes(f"vector.expandload %X[%k], %some, %zeros : {BOTH} into {V4}"), 10, 23),
    "gather": (lanes(f"vector.gather %X[%k][%steps], %some, %zeros : {FOUR} into {V4}"), 8, 21),
    "masked store": (then_read(f"vector.maskedstore %X[%k], %some, %zeros : {BOTH}"), 9, 0),
    "compress": (then_read(f"vector.compressstore %X[%k], %some, %zeros : {BOTH}"), 10, 0),
    "scatter": (then_read(f"vector.scatter %X[%k][%steps], %some, %zeros : {FOUR}"), 8, 0),
    "lane": (
        f"%v = vector.load %X[%c3] : memref<12xf32>, {V4}\n"
        f"%r = vector.extract %v[%k] : f32 from {V4}",
        3,
        7,
    ),
    "reinterpret": (
        last_of(
            "memref.reinterpret_cast %X to offset: [1], sizes: [%k], strides: [2]"
            f" : memref<12xf32> to {STRIDED}",
            STRIDED,
        ),
        6,
        12,
    ),
    "reshape": (
        """%shape = memref.alloca() : memref<1xindex>
           memref.store %k, %shape[%c0] : memref<1xindex>"""
        + last_of(
            "memref.reshape %X(%shape) : (memref<12xf32>, memref<1xindex>) -> memref<?xf32>",
            "memref<?xf32>",
        ),
        12,
        12,
    ),
    "expand shape": (
        """%any = memref.cast %X : memref<12xf32> to memref<?xf32>
           %w = memref.expand_shape %any [[0, 1]] output_shape [%k, 3]
                : memref<?xf32> into memref<?x3xf32>
           %r = tir.load %w[%k - 1, 2] : memref<?x3xf32>""",
        4,
        12,
    ),
    "bytes": (
        """%bytes = memref.alloca() : memref<20xi8>
           %w = memref.view %bytes[%c0][%k] : memref<20xi8> to memref<?xf32>
           tir.store %zero, %w[%k - 1] : memref<?xf32>
           %r = tir.load %w[%k - 1] : memref<?xf32>""",
        5,
        0,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_each_way_to_reach_memory(name):
    body, most, result = CASES[name]
    assert call(body, most) == result
    for wrong in [most + 1, 2**62 + 1] + [-1] * (name != "in a loop"):
        with pytest.raises(Failed, match=r"out[ -]of[ -]bounds"):
            call(body, wrong)


def test_a_transfer_pads_the_end_and_not_the_start():
    body = lanes(f"vector.transfer_read %X[%k], %zero : memref<12xf32>, {V4}")
    assert call(body, 10) == 23
    with pytest.raises(Failed, match="starts at the index -1"):
        call(body, -1)


def test_a_loop_whose_quick_test_fails_may_still_be_right():
    body = """tir.for %i in %k { tir.if (%i * %i < 100) {
                tir.store %zero, %X[%i] : memref<12xf32> } }
              %r = tir.load %X[10] : memref<12xf32>"""
    assert call(body, 50) == 11


def test_nothing_is_proved_from_a_product_that_wraps():
    body = """%small = arith.cmpi sle, %k, %c3 : index
              tir.check %small, "too large"
              %four = arith.constant 4 : index
              %count = arith.muli %k, %four : index
              tir.for %i in %count { tir.store %zero, %X[%i] : memref<12xf32> }
              %r = tir.load %X[11] : memref<12xf32>"""
    assert call(body, 3) == 0
    with pytest.raises(Failed, match=r"write to .*\[12\] is out of bounds"):
        call(body, -(2**62) + 4)


@pytest.mark.parametrize(
    ("option", "checks"), [("", True), ("trust-accesses", False), ("check-unproved=false", False)]
)
@pytest.mark.parametrize("pipeline", ["llvm", "nvvm"])
def test_the_pipelines(pipeline, option, checks):
    program = """module attributes {tir.in_bounds} {
      func.func @f(%X: memref<4xf32>, %k: index) -> f32 {
        %r = memref.load %X[%k] : memref<4xf32>
        return %r : f32 } }"""
    done = tool("tir-opt", f"--tir-to-{pipeline}-pipeline={option}", stdin=program)
    assert done.returncode == 0
    assert ("out of bounds" in done.stdout) == checks


def test_what_cannot_be_checked_is_refused():
    body = """%own = memref.alloc() : memref<4xf32>
              memref.store %zero, %own[%c0] : memref<4xf32>
              memref.dealloc %own : memref<4xf32>
              %r = memref.load %own[%c0] : memref<4xf32>"""
    with pytest.raises(Failed, match="uses a buffer that is freed"):
        call(body, 0)
    body = """%tile = gpu.subgroup_mma_load_matrix %X[%k] {leadDimension = 16 : index}
                      : memref<12xf32> -> !gpu.mma_matrix<16x16xf32, "COp">
              gpu.subgroup_mma_store_matrix %tile, %X[%c0] {leadDimension = 16 : index}
                      : !gpu.mma_matrix<16x16xf32, "COp">, memref<12xf32>
              %r = arith.constant 0.0 : f32"""
    with pytest.raises(Failed, match=r"no check that 'gpu\.subgroup_mma_load_matrix' stays"):
        call(body, 0)


def test_trusting():
    assert call(then_read(""), 4, ["--trust-accesses"]) == 5


@pytest.mark.parametrize(("sizes", "type_"), [("", "40000000"), ("%k", "?")])
def test_a_stack_buffer_larger_than_the_stack(sizes, type_):
    type_ = f"memref<{type_}xf32>"
    body = f"""%big = memref.alloca({sizes}) : {type_}
               %x = tir.load %X[3] : memref<12xf32>
               linalg.fill ins(%x : f32) outs(%big : {type_})
               %r = tir.load %big[%k - 1] : {type_}"""
    assert call(body, 40_000_000) == 4


def test_a_stack_buffer_in_a_long_loop():
    body = """tir.for %i in %k {
                %small = memref.alloca() : memref<512xf32>
                memref.store %zero, %small[%c3] : memref<512xf32>
                %x = tir.load %X[%i mod 12] : memref<12xf32>
                tir.store %x, %small[%i mod 512] : memref<512xf32>
                %y = memref.load %small[%c3] : memref<512xf32>
                tir.store %y, %X[0] : memref<12xf32> }
              %r = tir.load %X[0] : memref<12xf32>"""
    assert call(body, 512 * 3000 + 4) == 4


@pytest.mark.parametrize("shape", [(2, 3), (0, 3)])
def test_unranked_results_in_a_long_loop(shape):
    program = """!t = tensor<*xf32>
    func.func private @same(%x: !t) -> !t { return %x : !t }
    func.func @main(%x: !t, %count: index) -> index {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %total = scf.for %i = %c0 to %count step %c1 iter_args(%sum = %c0) -> index {
        %y = func.call @same(%x) : (!t) -> !t
        %rank = tensor.rank %y : !t
        %next = arith.addi %sum, %rank : index
        scf.yield %next : index }
      return %total : index }"""
    assert run(program, [np.ones(shape, "float32"), np.array(10**6)]) == [2 * 10**6]


def test_a_slice_at_an_offset_that_is_given():
    program = """func.func @main(%t: tensor<12xf32>, %k: index) -> tensor<4xf32> {
      %r = tensor.extract_slice %t[%k][4][2] : tensor<12xf32> to tensor<4xf32>
      return %r : tensor<4xf32> }"""
    assert run(program, [X, np.array(5)])[0].tolist() == X[5::2].tolist()
    for wrong in [6, -1, 2**63 - 3]:
        with pytest.raises(Failed, match="out of bounds"):
            run(program, [X, np.array(wrong)])


def test_extreme_scalars_reach_the_program():
    program = """func.func @main(%Y: memref<6xi8>, %low: index, %high: index) {
      %one = arith.constant 1 : i8
      tir.for %i in %high - %low { tir.if (%i + 9 >= %low - %high) {
        tir.store %one, %Y[%i] : memref<6xi8> } }
      return }"""
    for low, high in [(2**63 - 1, -(2**63)), (2**63 - 4, 2**63 - 1), (-(2**63), 2 - 2**63)]:
        (y,) = run(program, [np.zeros(6, "int8"), np.array(low), np.array(high)])
        assert y.sum() == max(high - low, 0)


def test_a_temporary_is_never_made_larger(tmp_path):
    program = """func.func @main(%n: index) -> i8 {
      %one = arith.constant 1 : i8
      %most = arith.constant 300000 : index
      %B = tir.alloc_buffer "B" (%n, %n) : memref<?x?xi8>
      %count = arith.minsi %n, %most : index
      tir.for %i in %count { tir.store %one, %B[%i, %i] : memref<?x?xi8> }
      %r = tir.load %B[2, 2] : memref<?x?xi8>
      return %r : i8 }"""
    np.save(size := tmp_path / "n.npy", np.array(3))

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (16 << 30, 16 << 30))

    assert "= 1" in tool("tir-run", "-", "--input", size, stdin=program, preexec_fn=limit).stdout
