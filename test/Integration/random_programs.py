"""Random integer programs, each as tir text and as plain Python that says what it means."""

import itertools
import re
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Buffer:
    name: str
    shape: list  # Python expressions over the sizes.
    role: str  # "input", "output" or "temporary"


@dataclass
class Stage:
    """`target[place] = combine(target[place], sum of reads)`, over `iterators`."""

    name: str
    iterators: list  # (name, label, extent)
    reads: list  # (buffer, subscripts)
    target: Buffer = None
    place: list = field(default_factory=list)
    combine: str = "set"
    init: bool = False
    where: str = None


COMBINE = {
    "set": (lambda old, x: x, "%new = arith.addi %x, %zero : i32"),
    "add": (lambda old, x: old + x, "%new = arith.addi %old, %x : i32"),
    "max": (max, "%new = arith.maxsi %old, %x : i32"),
    # Its terms do not commute.
    "fold": (
        lambda old, x: old * 3 + x,
        "%t = arith.muli %old, %three : i32\n%new = arith.addi %t, %x : i32",
    ),
}


def wrap(value):
    return (int(value) + 2**31) % 2**32 - 2**31


def to_tir(expression):
    text = re.sub(r"\b([a-z]\w*)", r"%\1", expression.replace("%", "MOD"))
    return text.replace("//", "floordiv").replace("MOD", "mod")


class Program:
    def __init__(self, rng):
        self.rng = rng
        self.dynamic = rng.random() < 0.3
        self.sizes = {}
        self.buffers = []
        self.stages = []
        source = self.add_buffer([self.new_size() for _ in range(rng.choice([1, 2, 2]))], "input")
        count = rng.choice([1, 2, 2, 3])
        for i in range(count):
            source = self.add_stage(source, is_last=i == count - 1)

    def new_size(self):
        value = self.rng.choice([1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 13] + [0] * self.dynamic)
        if not self.dynamic or (value and self.rng.random() < 0.2):
            return str(value)
        name = f"n{len(self.sizes)}"
        self.sizes[name] = value
        return name

    def value(self, expression, **variables):
        return eval(expression, {}, self.sizes | variables)

    def add_buffer(self, shape, role):
        self.buffers.append(Buffer(f"B{len(self.buffers)}", shape, role))
        return self.buffers[-1]

    def read_dimension(self, size, iterators):
        """Add iterators that read a dimension, and return the subscripts of two reads."""

        def iterator(label, extent):
            iterators.append((f"v{len(iterators)}", label, extent))
            return iterators[-1][0]

        kinds = ["same"] * 6 + ["reduce"] * 3 + ["stride", "reverse", "repeat"]
        kind = self.rng.choice(kinds + ["stencil", "window"] * 2 * (self.value(size) >= 3))
        if kind == "stencil":
            v = iterator("spatial", f"({size} - 2)")
            return v, f"{v} + 2"
        if kind == "window":
            subscript = iterator("spatial", f"({size} - 2)") + " + " + iterator("reduce", "3")
        elif kind == "stride":
            subscript = iterator("spatial", f"(({size} + 1) // 2)") + " * 2"
        elif kind == "reverse":
            subscript = f"{size} - 1 - " + iterator("spatial", size)
        elif kind == "repeat":
            subscript = iterator("spatial", f"({size} * 2)") + " // 2"
        else:
            is_reduce = kind == "reduce" and self.value(size) > 0
            subscript = iterator("reduce" if is_reduce else "spatial", size)
        return subscript, subscript

    def add_stage(self, source, is_last):
        rng, iterators = self.rng, []
        pairs = [self.read_dimension(size, iterators) for size in source.shape]
        reads = [(source, list(taps)) for taps in dict.fromkeys(zip(*pairs, strict=True))]
        if not iterators or (len(iterators) < 3 and rng.random() < 0.4):
            iterators.append((f"v{len(iterators)}", "spatial", self.new_size()))
        if not reads or rng.random() < 0.6:
            used = rng.sample(iterators, rng.randint(1, min(2, len(iterators))))
            reads.append((self.add_buffer([i[2] for i in used], "input"), [i[0] for i in used]))
        spatial = [i for i in iterators if i[1] == "spatial"]
        rng.shuffle(spatial)
        iterators.sort(key=lambda i: (i[1] == "reduce") + rng.random() * 1.2)

        stage = Stage(f"S{len(self.stages)}", iterators, reads, place=[i[0] for i in spatial])
        self.stages.append(stage)
        role = "output" if is_last or rng.random() < 0.2 else "temporary"
        stage.target = self.add_buffer([i[2] for i in spatial], role)
        if len(spatial) < len(iterators):
            stage.combine = rng.choice(["add", "add", "max", "fold"])
            stage.init = role == "temporary" or rng.random() < 0.7
        elif role == "output":
            self.add_hazard(stage, source)
        return stage.target

    def add_hazard(self, stage, source):
        """Sometimes give a stage a dependence that its spatial labels do not show."""
        first, last = stage.place[0], stage.place[-1]
        kind = self.rng.choice(["none"] * 3 + ["scan", "skew", "collide", "guard", "clobber"])
        if kind == "scan":
            stage.where = f"{first} >= 1"
            stage.reads.append((stage.target, [f"{first} - 1", *stage.place[1:]]))
        elif kind == "skew" and first != last:
            stage.where = f"{first} >= 1"
            beside = [f"{first} - 1", *stage.place[1:-1], f"({last} + 1) // 2"]
            stage.reads.append((stage.target, beside))
        elif kind == "collide":
            stage.place[0] = f"{first} // 2"
            stage.combine = self.rng.choice(list(COMBINE))
        elif kind == "guard":
            stage.where = self.rng.choice([f"{first} <= {last}", f"{first} % 2 == 0"])
        elif kind == "clobber":
            # Writes what earlier stages read.
            victim = self.buffers[0]
            if victim.shape == stage.target.shape or victim.shape == stage.target.shape[::-1]:
                self.buffers.remove(stage.target)
                stage.place = stage.place[:: 1 if victim.shape == stage.target.shape else -1]
                stage.target, victim.role = victim, "output"

    # Meaning.

    def arguments(self):
        return [b for b in self.buffers if b.role != "temporary"]

    def make_inputs(self):
        rng = np.random.default_rng(self.rng.getrandbits(32))
        arrays = [rng.integers(-9, 10, self.shape(b), dtype=np.int32) for b in self.arguments()]
        return arrays + [np.int64(value) for value in self.sizes.values()]

    def shape(self, buffer):
        return [self.value(size) for size in buffer.shape]

    def evaluate(self, inputs):
        data = {b.name: np.zeros(self.shape(b), np.int32) for b in self.buffers}
        data |= {b.name: a.copy() for b, a in zip(self.arguments(), inputs, strict=False)}
        for stage in self.stages:
            names = [i[0] for i in stage.iterators]
            for point in itertools.product(*(range(self.value(i[2])) for i in stage.iterators)):
                self.evaluate_point(stage, data, dict(zip(names, point, strict=True)))
        return [data[b.name] for b in self.buffers if b.role == "output"]

    def evaluate_point(self, stage, data, point):
        def index(subscripts):
            return tuple(self.value(s, **point) for s in subscripts)

        if stage.where and not self.value(stage.where, **point):
            return
        target, place = data[stage.target.name], index(stage.place)
        if stage.init and all(point[i[0]] == 0 for i in stage.iterators if i[1] == "reduce"):
            target[place] = 3
        x = sum(int(data[b.name][index(s)]) * 3**k for k, (b, s) in enumerate(stage.reads))
        target[place] = wrap(COMBINE[stage.combine][0](int(target[place]), wrap(x)))

    # Text.

    def is_dynamic(self, size):
        return "n" in size

    def type(self, buffer):
        sizes = ["?" if self.is_dynamic(s) else str(self.value(s)) for s in buffer.shape]
        return "memref<" + "x".join([*sizes, "i32"]) + ">"

    def element(self, buffer, subscripts):
        return f"%{buffer.name}[{', '.join(map(to_tir, subscripts))}] : {self.type(buffer)}"

    def text(self):
        parameters = [f"%{b.name}: {self.type(b)}" for b in self.arguments()]
        parameters += [f"%given_{name}: index" for name in self.sizes]
        lines = [f"func.func @f({', '.join(parameters)}) {{"]
        lines += ["%zero = arith.constant 0 : i32", "%three = arith.constant 3 : i32"]
        first = self.buffers[0]
        for name in self.sizes:
            if name in first.shape:
                lines.append(f"%at_{name} = arith.constant {first.shape.index(name)} : index")
                lines.append(f"%{name} = memref.dim %B0, %at_{name} : {self.type(first)}")
            else:
                lines.append(f"%{name} = tir.index %given_{name}")
        for stage in self.stages:
            lines += self.stage_text(stage)
        return "\n".join([*lines, "return", "}"])

    def stage_text(self, stage):
        lines, target = [], stage.target
        if target.role == "temporary":
            dynamic = [s for s in target.shape if self.is_dynamic(s)]
            names = [f"%{target.name}_{k}" for k in range(len(dynamic))]
            lines += [f"{n} = tir.index {to_tir(s)}" for n, s in zip(names, dynamic, strict=True)]
            sizes = f"({', '.join(names)})" if names else ""
            head = f'%{target.name} = tir.alloc_buffer "{target.name}"'
            lines.append(f"{head} {sizes} : {self.type(target)}")
        lines += [f"tir.for %i{v[1:]} in {to_tir(extent)} {{" for v, _, extent in stage.iterators]
        iterators = [f"{label} %{v} in {to_tir(e)} = %i{v[1:]}" for v, label, e in stage.iterators]
        where = f"where ({to_tir(stage.where).replace('%v', '%i')})" if stage.where else ""
        lines.append(f'tir.block "{stage.name}" ({", ".join(iterators)}) {where} {{')
        place = self.element(target, stage.place)
        if stage.init:
            lines.append(f"tir.init {{ tir.store %three, {place} }}")
        if stage.combine != "set":
            lines.append(f"%old = tir.load {place}")
        total = "%zero"
        for k, read in reversed(list(enumerate(stage.reads))):
            lines.append(f"%r{k} = tir.load {self.element(*read)}")
            lines.append(f"%m{k} = arith.muli {total}, %three : i32")
            total = f"%x{k}" if k else "%x"
            lines.append(f"{total} = arith.addi %m{k}, %r{k} : i32")
        lines += [COMBINE[stage.combine][1], f"tir.store %new, {place}"]
        return lines + ["}"] * (len(stage.iterators) + 1)
