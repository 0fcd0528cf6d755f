# RUN: %pytest %s
# SHARDS: 2
"""Random programs of shape ops, against NumPy's rules and a model of the documentation.

To run other seeds: python test_random_shapes.py FIRST COUNT
"""

import itertools
import random
import re
import sys

import numpy as np
import pytest
from harness import Failed, run, tool
from shape_model import FORMS, SHAPE, SIZE, TENSOR, Program, Value, broadcast


def draw_shape(rng, ranks=range(6)):
    return tuple(rng.choice([0, 1, 1, 1, 2, 2, 3]) for _ in range(rng.choice(ranks)))


def draw_partners(rng):
    """Shapes that can be broadcast about half of the time."""
    whole = draw_shape(rng)
    shapes = []
    for _ in range(rng.choice([2, 2, 3])):
        part = whole[rng.randint(0, len(whole)) if rng.random() < 0.5 else 0 :]
        shapes.append(tuple(rng.choice([n, n, n, 1, rng.randint(0, 3)]) for n in part))
    return shapes


def check(program, flags=()):
    if program.fails:
        with pytest.raises(Failed, match=r"program.mlir:\d+:\d+: error: "):
            run(str(program), program.inputs, flags=flags)
        return
    actual = run(str(program), program.inputs, flags=flags, outputs=len(program.results))
    assert [np.array(value).tolist() for value in program.expected] == [
        value.tolist() for value in actual
    ], str(program)


@pytest.mark.parametrize("seed", range(12))
def test_broadcast_is_numpys(seed):
    rng, program = random.Random(seed), Program()
    for _ in range(12):
        shapes = draw_partners(rng)
        type_ = rng.choice([SHAPE, TENSOR])
        operands = [program.shape(shape, rng.choice(FORMS), type_) for shape in shapes]
        program.give(program.op("is_broadcastable", operands, "i1"))
        is_error = broadcast(*shapes) is None
        program.give(program.op("broadcast", operands, SHAPE if is_error else type_))
    check(program)


@pytest.mark.parametrize("seed", range(60))
def test_constraint_is_numpys(seed):
    rng, program = random.Random(seed), Program()
    shapes = draw_partners(rng)
    operands = [program.shape(shape, rng.choice(FORMS), TENSOR) for shape in shapes]
    listed = f"{', '.join(v.name for v in operands)} : {', '.join(v.type for v in operands)}"
    program.emit(f"shape.cstr_broadcastable {listed}", "!shape.witness")
    program.give(program.index(7))
    if broadcast(*shapes) is not None:
        check(program)
        return
    with pytest.raises(Failed, match="shapes cannot be broadcast") as failure:
        run(str(program), program.inputs)
    if "can never hold" not in str(failure.value):
        assert all(str(list(shape)) in str(failure.value) for shape in shapes)


def cross(rng, program, value, other):
    """`value` or `other`, after a trip through a call or control flow."""
    type_, choice = value.type, rng.random() < 0.5
    flag = program.parameter("i1", np.bool_(choice), choice).name
    picked = (value if choice else other).expected
    a, b = value.name, other.name
    way = rng.choice(["if", "select", "for", "while", "call", "branch", "region", "assuming"])
    if way == "if":
        text = f"""scf.if {flag} -> {type_} {{ scf.yield {a} : {type_} }}
                   else {{ scf.yield {b} : {type_} }}"""
    elif way == "select":
        text = f"arith.select {flag}, {a}, {b} : {type_}"
    elif way == "for":
        zero, one = (program.index(n, "constant").name for n in (0, 1))
        text = f"""scf.for $i = {zero} to {program.index(2 * choice).name} step {one}
                   iter_args($x = {b}) -> {type_} {{ scf.yield {a} : {type_} }}"""
    elif way == "while":
        no = program.emit("arith.constant false", "i1").name
        text = f"""scf.while ($x = {b}, $go = {flag}) : ({type_}, i1) -> {type_} {{
                     scf.condition($go) $x : {type_}
                   }} do {{ ^bb0($y: {type_}): scf.yield {a}, {no} : {type_}, i1 }}"""
    elif way == "region":
        text = f"scf.execute_region -> {type_} {{ scf.yield {a} : {type_} }}"
        picked = value.expected
    elif way == "assuming":
        witness = program.emit("shape.const_witness true", "").name
        text = f"shape.assuming {witness} -> {type_} {{ shape.assuming_yield {a} : {type_} }}"
        picked = value.expected
    else:
        body = (
            f"%r = arith.select %c, %a, %b : {type_}"
            if way == "call"
            else f"cf.cond_br %c, ^end(%a : {type_}), ^end(%b : {type_})\n^end(%r: {type_}):"
        )
        name, signature = f"@f{len(program.helpers)}", f"(%c: i1, %a: {type_}, %b: {type_})"
        program.helpers.append(
            f"""func.func {rng.choice(["private", "private", ""])} {name}{signature} -> {type_} {{
                {body}
                return %r : {type_} }}"""
        )
        text = f"func.call {name}({flag}, {a}, {b}) : (i1, {type_}, {type_}) -> {type_}"
    return program.emit(text, type_, picked)


def reduce(rng, program, shape):
    """The extents in reverse, or their sum."""
    if rng.random() < 0.5:
        start = program.shape((), "constant")
        step = f"""$one = shape.from_extents $e : {SIZE}
                   $next = shape.concat $one, $acc : {SHAPE}, {SHAPE} -> {SHAPE}"""
        expected = None if shape.expected is None else shape.expected[::-1]
    else:
        start = program.size(0, "constant")
        step = f"$next = shape.add $acc, $e : {SIZE}, {SIZE} -> {SIZE}"
        expected = None if shape.expected is None else sum(shape.expected)
    text = f"""shape.reduce({shape.name}, {start.name}) : {SHAPE} -> {start.type} {{
      ^bb0($i: index, $e: {SIZE}, $acc: {start.type}):
        {step}
        shape.yield $next : {start.type} }}"""
    return program.emit(text, start.type, expected)


def draw_program(seed):
    rng, program = random.Random(seed), Program()
    forms = rng.sample(FORMS, rng.choice([1, 3, 7]))
    pool = [program.shape(shape, rng.choice(forms)) for shape in draw_partners(rng)]
    pool += [program.size(rng.randint(1, 3), rng.choice(["constant", "argument"])) for _ in "ab"]

    def pick(type_):
        values = [value for value in pool if value.type == type_]
        return rng.choice([v for v in values if v.expected is not None or rng.random() < 0.3])

    def position():
        return program.index(rng.randint(-2, 3), rng.choice(["constant", "argument"]))

    def via_tensors():
        valid = [v for v in pool if v.type == SHAPE and v.expected is not None]
        lhs, rhs = (program.op("to_extent_tensor", [rng.choice(valid)], TENSOR) for _ in "ab")
        both = program.op("concat", [lhs, rhs], TENSOR)
        return program.op("from_extent_tensor", [cross(rng, program, both, lhs)], SHAPE)

    def apply(ops, operands, result):
        return lambda: program.op(rng.choice(ops.split()), [make() for make in operands], result)

    shape, size = (lambda: pick(SHAPE)), (lambda: pick(SIZE))
    makers = [
        apply("broadcast concat meet max min", [shape, shape], SHAPE),
        apply("broadcast concat meet max min", [shape, shape], SHAPE),
        apply("head tail", [shape, position], SHAPE),
        apply("from_extents", [size, size], SHAPE),
        apply("add mul add mul div meet max min", [size, size], SIZE),
        apply("rank num_elements", [shape], SIZE),
        apply("get_extent", [shape, position], SIZE),
        apply("shape_eq is_broadcastable", [shape, shape], "i1"),
        lambda: cross(rng, program, shape(), shape()),
        lambda: cross(rng, program, size(), size()),
        lambda: reduce(rng, program, shape()),
        via_tensors,
    ]
    for _ in range(10):
        value = rng.choice(makers)()
        program.give(value)
        if program.fails:
            break
        if not isinstance(value.expected, tuple) or len(value.expected) < 16:
            pool.append(Value(value.name, value.type, value.expected))
    return program


@pytest.mark.parametrize("seed", range(60))
def test_program_means_what_the_documentation_says(seed):
    check(draw_program(seed), ["--sanitize"])


SYMBOLS, RANGE = 3, range(5)
ARITHMETIC = {
    "addi": lambda a, b: a + b,
    "muli": lambda a, b: a * b,
    "maxsi": max,
    "minsi": min,
}


def draw_constraints(seed):
    """A function's lines, and for each constraint: its line, when it runs and when it holds."""
    rng = random.Random(seed)
    lines = [f"func.func @f(%t: tensor<{'?x' * SYMBOLS}f32>) {{"]
    lines += [f"%c{i} = arith.constant {i} : index" for i in range(4)]
    lines += [f"%s{i} = tensor.dim %t, %c{i} : tensor<{'?x' * SYMBOLS}f32>" for i in range(SYMBOLS)]
    constants = [(f"%c{i}", lambda _, i=i: i) for i in (0, 1, 1, 2)]
    sizes = [(f"%s{i}", lambda at, i=i: at[i]) for i in range(SYMBOLS)] * 3
    is_plain = seed % 2 == 0
    for _ in range(0 if is_plain else 3):
        (a, f), (b, g) = rng.choice(sizes), rng.choice(sizes + constants * 2)
        name, op = rng.choice(list(ARITHMETIC.items()))
        if rng.random() < 0.3:
            (name, op), b, g = ("remsi", lambda a, b: a % b), "%c2", lambda _: 2
        lines.append(f"%e{len(lines)} = arith.{name} {a}, {b} : index")
        sizes.append((f"%e{len(lines) - 1}", lambda at, f=f, g=g, op=op: op(f(at), g(at))))

    def shape(rank):
        extents = [rng.choice(sizes + constants) for _ in range(rank)]
        listed = f"({', '.join(name for name, _ in extents)}) : ({', '.join(['index'] * rank)})"
        lines.append(f'%h{len(lines)} = "shape.from_extents"{listed} -> {SHAPE}')
        return f"%h{len(lines) - 1}", lambda at: tuple(f(at) for _, f in extents)

    def comparison():
        (a, f), (b, g) = rng.choice(sizes), rng.choice(sizes + constants)
        name, op = rng.choice([("sle", int.__le__), ("ne", int.__ne__), ("eq", int.__eq__)])
        if is_plain:
            name, op = "ne", int.__ne__
        lines.append(f"%b{len(lines)} = arith.cmpi {name}, {a}, {b} : index")
        return f"%b{len(lines) - 1}", lambda at: op(f(at), g(at))

    constraints = []
    for _ in range(6):
        runs = None
        if rng.random() < 0.25:
            flag, runs = comparison()
            lines.append(f"scf.if {flag} {{")
        kind = rng.choice(["broadcastable"] * 4 + ["eq", "require"])
        if kind == "require":
            flag, holds = comparison()
            lines.append(f'%w{len(lines)} = shape.cstr_require {flag}, "no"')
        else:
            rank = rng.randint(0, 2 if kind == "eq" else 5)
            (a, f), (b, g) = shape(rank), shape(rank if kind == "eq" else rng.randint(0, 2))
            test = tuple.__eq__ if kind == "eq" else lambda a, b: broadcast(a, b) is not None
            lines.append(f"%w{len(lines)} = shape.cstr_{kind} {a}, {b} : {SHAPE}, {SHAPE}")

            def holds(at, f=f, g=g, test=test):
                return test(f(at), g(at))

        constraints.append((len(lines), runs, holds))
        lines += ["}"] * (runs is not None)
    return "\n".join([*lines, "return }"]), constraints, is_plain


@pytest.mark.parametrize("seed", range(150))
def test_prover_keeps_each_check_that_can_fail(seed):
    text, constraints, is_plain = draw_constraints(seed)
    done = tool("tir-opt", "--tir-prove-shape-constraints=remarks", stdin=text)
    said = dict(re.findall(r"<stdin>:(\d+):\d+: (?:remark|error): (.*)", done.stderr))
    points = list(itertools.product(RANGE, repeat=SYMBOLS))

    def fails(chosen, at):
        return any((not runs or runs(at)) and not holds(at) for _, runs, holds in chosen)

    if done.returncode:
        # Whatever gets to a refused constraint fails, there or at another.
        for line, runs, _ in constraints:
            if str(line) in said:
                assert "can never hold" in said[str(line)]
                assert all(fails(constraints, at) for at in points if not runs or runs(at)), text
        return
    kept = [entry for entry in constraints if "not proved" in said[str(entry[0])]]
    assert done.stdout.count("shape.cstr_") == len(kept)
    assert all(fails(kept, at) == fails(constraints, at) for at in points), text
    if is_plain:
        # These few points show all that equalities can do, so what is kept must be able to fail.
        for entry in kept:
            assert any(fails([entry], at) for at in points), text


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for number in range(first, first + count):
        print(number, end=" ", flush=True)
        test_program_means_what_the_documentation_says(number)
        test_prover_keeps_each_check_that_can_fail(number)
        test_constraint_is_numpys(number)
