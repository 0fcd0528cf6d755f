# RUN: %pytest %s
"""Generated programs keep their form and their results through TVMScript and MLIR text.

Set TIR_EXAMPLES for more of them, with other seeds.
"""

import contextlib
import os

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from samples import parse, round_trips, whole

import tir_mlir as tvm

LONGER = int(os.environ.get("TIR_EXAMPLES", "0"))
PARAMETERS = (
    'x: T.handle, k: T.int32, N: T.Buffer((6,), "int32"), y: T.handle, M: T.Buffer(6, "int32")'
)
HEADER = [
    "n = T.int64()",
    "X = T.match_buffer(x, (n, 6))",
    "Y = T.match_buffer(y, (n + 1, 6))",
    'S = T.alloc_buffer((6,), "float32", scope="local")',
    "for z in range(6):",
    "    S[z] = z",
]


class Writer:
    """Draws the text of a program, in which every subscript is in bounds."""

    def __init__(self, draw):
        self.draw, self.count = draw, 0
        self.indices, self.integers, self.floats = ["k"], [], []

    def pick(self, options):
        return self.draw(st.sampled_from(options))

    def fill(self, depth, leaves, templates):
        """A template, in which I, J, F and B stand for an index, an int, a float and a bool."""
        text = self.pick(leaves + templates if depth else leaves)
        makers = {"I": self.index, "J": self.integer, "F": self.real, "B": self.flag}
        pieces = text.split("$")
        return pieces[0] + "".join(makers[p[0]](max(depth - 1, 0)) + p[1:] for p in pieces[1:])

    def index(self, depth=2):
        forms = ["($I + $I)", "($I - $I)", "($I * 3)", "($I // 2)", "($I % 3)", "($I * $I)"]
        forms += ["T.min($I, $I)", "T.ceildiv($I, 4)"]
        return self.fill(depth, [*self.indices, *self.indices, "n", "1", "T.int64(2)"], forms)

    def integer(self, depth=2):
        forms = ["N[$I % 6]", "M[$J % 6]", "($J + $J)", "($J * $I)", "($J // 3)", "($J % -4)"]
        forms += ["T.max($J, $J)", "(-$J)", "($J & 5)", 'T.Cast("int8", $J)', "T.Select($B, $J, 7)"]
        return self.fill(depth, [*self.integers, "N[1]", "k"], forms)

    def real(self, depth=2):
        forms = ["X[$I % n, $I % 6]", "S[$I % 6]", "($F + $F)", "($F - $J)", "($F * $I)", "(-$F)"]
        forms += ["T.max($F, 0)", "T.abs($F)", "T.if_then_else($B, $F, $F)", "T.float64($F)"]
        return self.fill(depth, [*self.floats, "S[2]", "T.float32(-0.5)"], forms)

    def flag(self, depth=2):
        forms = ["($B and $B)", "($B or $B)", "(not $B)"]
        return self.fill(
            depth, ["($I < $I)", "($I >= $I)", "($I == $I)", "($J != $J)", "($F > 0)"], forms
        )

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    @contextlib.contextmanager
    def scope(self):
        saved = [list(names) for names in (self.indices, self.integers, self.floats)]
        yield
        self.indices, self.integers, self.floats = saved

    def body(self, depth):
        with self.scope():
            lines = [x for _ in range(self.pick([1, 2])) for x in self.statement(depth)]
            lines.append(self.store())
        return [f"    {line}" for line in lines]

    def store(self):
        forms = ["Y[$I % n, $I % 6] = $F", "Y[n, $I % 6] += $F", "M[$I % 6] = $J", "S[$I % 6] = $F"]
        return self.fill(2, [self.pick(forms)], [])

    def statement(self, depth):
        kind = self.pick(["store", "let"] + ["loop", "block", "block", "if"] * (depth > 0))
        if kind == "store":
            return [self.store()]
        if kind == "let":
            names, make = self.pick([(self.integers, self.integer), (self.floats, self.real)])
            line = f"{self.name('t')} = {make()}"
            names.append(line.split()[0])
            return [line]
        if kind == "if":
            other = ["else:", *self.body(0)] if self.pick([False, True]) else []
            return [f"if {self.flag(1)}:", *self.body(depth - 1), *other]
        with self.scope():
            i, j = self.name("i"), self.name("j")
            if kind == "loop":
                head = f"for {i} in {self.pick(['range(n)', 'range(1, k)', 'T.unroll(2)'])}:"
                self.indices.append(i)
                return [head, *self.body(depth - 1)]
            self.indices += [i, j]
            lines = [f'v{i}, v{j} = T.axis.remap("SR", [{i}, {j}])']
            lines += [f"T.where({self.flag(1)})"] * self.pick([0, 0, 1])
            self.indices[-2:] = [f"v{i}", f"v{j}"]
            lines += ["with T.init():", f"    {self.store()}"] * self.pick([0, 1])
            return [
                f"for {i}, {j} in T.grid({self.pick(['n', '5'])}, {self.pick(['k', '3'])}):",
                f'    with T.block("{i}"):',
                *(f"        {line}" for line in lines),
                *(f"    {line}" for line in self.body(depth - 1)),
            ]


@st.composite
def programs(draw):
    writer = Writer(draw)
    return "\n".join(HEADER + writer.statement(2) + writer.statement(2))


def apply_steps(function, steps):
    sch = tvm.tir.Schedule(function)
    for kind, number in steps:
        with contextlib.suppress(tvm.tir.ScheduleError):
            block = f"i{number}"
            loops = sch.get_loops(block)[-2:]
            outer, inner = loops[0], loops[-1]
            if kind == "split":
                sch.split(inner, [None, 2])
            elif kind == "fuse":
                sch.fuse(outer, inner)
            elif kind == "decompose":
                sch.decompose_reduction(block, inner)
            else:
                getattr(sch, kind)(block, 0, "shared", at=outer)
    return sch.mod


def run(program):
    y, m = np.zeros((4, 6), np.float32), np.zeros(6, np.int32)
    tvm.build(program)(whole(3, 6), 4, whole(6, dtype="int32"), y, m)
    return y, m


STEPS = st.tuples(
    st.sampled_from(["split", "fuse", "decompose", "cache_read", "cache_write"]),
    st.sampled_from([1, 1, 1, 2, 3, 4]),
)


@settings(
    max_examples=LONGER or 100,
    derandomize=not LONGER,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(programs(), st.lists(STEPS, max_size=3))
def test_round_trip(text, steps):
    function = parse(PARAMETERS, text)
    wanted = run(function)
    for copy in round_trips(apply_steps(function, steps)):
        np.testing.assert_equal(run(copy), wanted)
