"""Random integer programs: as TVMScript, and as plain Python on NumPy that says what they mean."""

import re
import textwrap
from dataclasses import dataclass, field

import numpy as np


@dataclass(eq=False)
class Buffer:
    name: str
    shape: list  # Python expressions over the sizes.
    role: str  # "input", "output" or "temporary"
    below: str = None  # For indices: what they are all less than.


@dataclass(eq=False)
class Stage:
    """`target[place] = combine(target[place], term)`, over `iterators`."""

    name: str
    iterators: list  # (name, label, extent)
    reads: list  # Elements, as text.
    target: Buffer = None
    place: list = field(default_factory=list)
    combine: str = "set"
    multiplies: bool = False
    # The term is 7 unless this holds.
    inside: str = None
    init: str = None
    where: str = None
    # As `where`, in a branch of the body.
    guard: str = None
    # For a selection: where the position of the best term goes.
    index: Buffer = None
    has_block: bool = True
    # Whether its outermost loop is that of the stage before.
    shares_loop: bool = False
    # What it asserts of each point.
    check: str = None
    # How its first iterator is bound: "plain", "twice", "understated" or "bypassed".
    binding: str = "plain"

    def term(self):
        if self.multiplies:
            return " * ".join(self.reads)
        return " + ".join(f"{read} * {3**k}" if k else read for k, read in enumerate(self.reads))

    def element(self, buffer=None):
        return f"{(buffer or self.target).name}[{', '.join(self.place) or '()'}]"

    def position(self):
        total = "0"
        for name, label, extent in self.iterators:
            if label == "reduce":
                total = name if total == "0" else f"({total}) * {extent} + {name}"
        return total


COMBINE = {
    "set": "{x}",
    "add": "{old} + ({x})",
    "max": "max({old}, {x})",
    "min": "min({old}, {x})",
    "product": "{old} * ({x})",
    # Their terms do not commute.
    "twice": "{old} + {old} + ({x})",
    "fold": "{old} * 3 + ({x})",
}
# When a selection keeps what it has.
KEEPS = {"first": "{old} >= {x}", "last": "{old} > {x}"}


class Program:
    dtype = "int32"

    def __init__(self, rng):
        self.rng = rng
        self.dynamic = rng.random() < 0.25
        self.sizes, self.buffers, self.stages = {}, [], []
        self.data_seed = rng.getrandbits(32)
        source = self.add_buffer([self.new_size() for _ in range(rng.choice([1, 2, 2]))], "input")
        count = rng.choice([1, 2, 2, 3, 3])
        for i in range(count):
            role = "output" if i == count - 1 or rng.random() < 0.15 else "temporary"
            can_contract = len(source.shape) == 2 and self.value(source.shape[1]) > 0
            add = self.add_contraction if can_contract and rng.random() < 0.2 else self.add_stage
            source = add(source, role)

    def new_size(self):
        value = self.rng.choice([1, 2, 3, 4, 4, 5, 6, 6, 7, 8, 9] + [0] * self.dynamic)
        if not self.dynamic or self.rng.random() < 0.2:
            return str(value)
        name = f"n{len(self.sizes)}"
        self.sizes[name] = value
        return name

    def value(self, expression):
        return eval(expression, {}, self.sizes)

    def add_buffer(self, shape, role, below=None):
        self.buffers.append(Buffer(f"B{len(self.buffers)}", shape, role, below))
        return self.buffers[-1]

    def add_contraction(self, source, role):
        (m, k), n = source.shape, self.new_size()
        other = self.add_buffer([k, n], "input")
        iterators = [("v0", "spatial", m), ("v1", "spatial", n), ("v2", "reduce", k)]
        reads = [f"{source.name}[v0, v2]", f"{other.name}[v2, v1]"]
        stage = Stage(f"S{len(self.stages)}", iterators, reads, self.add_buffer([m, n], role))
        stage.place, stage.combine, stage.multiplies = ["v0", "v1"], "add", True
        stage.init = "0" if role == "temporary" or self.rng.random() < 0.5 else None
        if role == "output" and self.rng.random() < 0.4:
            self.spoil_contraction(stage, m, n, k)
        self.stages.append(stage)
        return stage.target

    def spoil_contraction(self, stage, m, n, k):
        """Make it differ a little from a product of matrices."""
        kind = self.rng.choice(["reverse", "max", "guard", "in place", "sum", "extra"])
        if kind == "reverse":
            stage.reads[1] = stage.reads[1].replace("v2", f"{k} - 1 - v2")
        elif kind == "max":
            stage.combine = "max"
        elif kind == "guard":
            stage.where = "v0 <= v1"
        elif kind == "in place" and self.value(k) <= self.value(m) and not self.dynamic:
            stage.reads[1] = f"{stage.target.name}[v2, v1]"
        elif kind == "sum":
            stage.multiplies = False
        else:
            stage.reads[1] = f"{self.add_buffer([n], 'input').name}[v1]"
            stage.multiplies = False

    def read_dimension(self, size, stage, is_plain):
        """Add iterators that read a dimension, and return the subscripts of two reads."""

        def iterator(label, extent):
            stage.iterators.append((f"v{len(stage.iterators)}", label, extent))
            return stage.iterators[-1][0]

        kinds = ["same"] * 6 + ["reduce"] * 4 + ["stride", "reverse", "repeat", "pad", "prefix"]
        kinds += ["stencil", "window"] * (self.value(size) >= 3)
        kinds += ["gather", self.rng.choice(["checked", "triangle"])] * (self.value(size) > 0)
        kind = "same" if is_plain else self.rng.choice(kinds)
        if kind == "stencil":
            v = iterator("spatial", f"({size} - 2)")
            return v, f"{v} + 2"
        if kind == "window":
            subscript = iterator("spatial", f"({size} - 2)") + " + " + iterator("reduce", "3")
        elif kind == "stride":
            subscript = iterator("spatial", f"(({size} + 1) // 2)") + " * 2"
        elif kind == "prefix":
            subscript = iterator("spatial", f"({size} // 2)")
        elif kind == "reverse":
            subscript = f"{size} - 1 - " + iterator("spatial", size)
        elif kind == "repeat":
            subscript = iterator("spatial", f"({size} * 2)") + " // 2"
        elif kind == "pad":
            v = iterator("spatial", f"({size} + 2)")
            stage.inside = " and ".join(filter(None, [stage.inside, f"1 <= {v} and {v} <= {size}"]))
            subscript = f"{v} - 1"
        elif kind == "triangle":
            last = iterator("spatial", size)
            subscript = iterator("reduce", f"{last} + 1")
        elif kind == "checked":
            count = self.new_size()
            indices, v = (
                self.add_buffer([count], "input", f"{size} + 1"),
                iterator("spatial", count),
            )
            stage.reads.append(f"{self.add_validation(indices, size).name}[{v}]")
            subscript = f"{indices.name}[{count} - 1 - {v}]"
        elif kind == "gather":
            count = self.new_size()
            indices = self.add_buffer([count], "input", below=size)
            subscript = f"{indices.name}[{iterator('spatial', count)}]"
        else:
            # An empty reduction would leave a temporary undefined.
            reduces = kind == "reduce" and (self.value(size) > 0 or stage.target.role == "output")
            subscript = iterator("reduce" if reduces else "spatial", size)
        return subscript, subscript

    def add_validation(self, indices, size):
        """A stage that fails the call if an index is too large. Returns its copy of them."""
        read, copy = f"{indices.name}[v0]", self.add_buffer(indices.shape, "temporary")
        stage = Stage(f"V{len(self.stages)}", [("v0", "spatial", indices.shape[0])], [read], copy)
        stage.place, stage.check = ["v0"], f"{read} < {size}"
        self.stages.append(stage)
        return copy

    def add_stage(self, source, role):
        rng, is_plain = self.rng, self.rng.random() < 0.3
        stage = Stage(f"S{len(self.stages)}", [], [], self.add_buffer([], role))
        iterators = stage.iterators
        pairs = [self.read_dimension(size, stage, is_plain) for size in source.shape]
        for taps in dict.fromkeys(zip(*pairs, strict=True)) or [["()"]]:
            stage.reads.insert(0, f"{source.name}[{', '.join(taps)}]")
        is_triangle = any("v" in extent for *_, extent in iterators)
        if not iterators or (len(iterators) < 3 and not is_plain and rng.random() < 0.3):
            iterators.append((f"v{len(iterators)}", "spatial", self.new_size()))
        twins = [b for b in self.buffers if b.shape == source.shape and b.below is None]
        twins = [b for b in twins if b not in (source, stage.target)]
        if twins and source.shape and rng.random() < 0.5:
            stage.reads.append(stage.reads[0].replace(source.name, rng.choice(twins).name, 1))
        elif rng.random() < 0.5 and not is_triangle:
            used = rng.sample(iterators, rng.randint(1, min(2, len(iterators))))
            other = self.add_buffer([i[2] for i in used], "input")
            stage.reads.append(f"{other.name}[{', '.join(i[0] for i in used)}]")
        stage.multiplies = rng.random() < 0.3

        spatial = [i for i in iterators if i[1] == "spatial"]
        if rng.random() < 0.4 and not is_triangle:
            rng.shuffle(spatial)
            iterators.sort(key=lambda i: (i[1] == "reduce") + rng.random() * 1.4)
        stage.place, stage.target.shape = [i[0] for i in spatial], [i[2] for i in spatial]
        if len(spatial) < len(iterators):
            self.add_reduction(stage)
        if spatial and stage.combine not in KEEPS:
            self.add_hazard(stage) if role == "output" else self.add_recurrence(stage)
        if rng.random() < 0.04 and not stage.inside:
            stage.check = f"{stage.reads[0]} % 16 != 9"
        if rng.random() < 0.15:
            stage.binding = rng.choice(["twice", "twice", "bypassed", "understated"])
        stage.has_block = stage.init is not None or rng.random() < 0.93
        self.stages.append(stage)
        if role == "temporary" and rng.random() < 0.12:
            self.add_second_writer(stage)
        elif is_plain and len(self.stages) > 1 and stage.target.role == "output":
            self.share_loop(*self.stages[-2:])
        return stage.target

    def add_reduction(self, stage):
        rng = self.rng
        stage.combine = rng.choice(["add"] * 4 + ["max", "min", "product", "fold", "twice", *KEEPS])
        if stage.combine in KEEPS and any("v" in extent for *_, extent in stage.iterators):
            stage.combine = "add"
        if stage.combine in KEEPS:
            stage.init = rng.choice(["-99", "2"])
            stage.index = self.add_buffer(stage.target.shape, "output")
            # Few values, so that some are equal.
            stage.reads, stage.multiplies = [f"({stage.term()}) % 3"], False
        elif stage.target.role == "temporary" or rng.random() < 0.7:
            stage.init = "3"
            if rng.random() < 0.3:
                stage.init = stage.element(self.add_buffer(stage.target.shape, "input"))
        elif rng.random() < 0.5:
            stage.iterators[:] = [(name, "spatial", size) for name, _, size in stage.iterators]

    def add_recurrence(self, stage):
        """Sometimes make a stage read its own row before, leaving nothing undefined."""
        first, *others = stage.place
        if self.rng.random() < 0.15:
            stage.inside = " and ".join(filter(None, [stage.inside, f"{first} >= 1"]))
            stage.reads.append(f"{stage.target.name}[{', '.join([f'{first} - 1', *others])}]")

    def add_hazard(self, stage):
        """Sometimes give a stage a dependence that its labels do not show."""
        first, last, name = stage.place[0], stage.place[-1], stage.target.name
        kinds = ["scan", "skew", "collide", "guard", "clobber", "update", "scatter", "mirror"]
        kind = self.rng.choice(["none"] * 5 + kinds + ["clobber", "mislabel", "late"])
        if kind == "scan":
            stage.where = f"{first} >= 1"
            stage.reads.append(f"{name}[{', '.join([f'{first} - 1', *stage.place[1:]])}]")
        elif kind == "skew" and first != last:
            stage.where = f"{first} >= 1"
            beside = [f"{first} - 1", *stage.place[1:-1], f"({last} + 1) // 2"]
            stage.reads.append(f"{name}[{', '.join(beside)}]")
        elif kind == "mirror":
            across = f"{stage.target.shape[0]} - 1 - {first}"
            stage.reads.append(f"{name}[{', '.join([across, *stage.place[1:]])}]")
        elif kind in ("collide", "scatter"):
            size = stage.target.shape[0]
            indices = kind == "scatter" and self.add_buffer([size], "input", below=size)
            stage.place[0] = f"{indices.name}[{first}]" if indices else f"{first} // 2"
            stage.combine = self.rng.choice(list(COMBINE))
        elif kind == "guard":
            stage.where = self.rng.choice([f"{first} <= {last}", f"{first} % 2 == 0"])
        elif kind == "none":
            self.add_recurrence(stage)
        elif kind == "late":
            stage.where = f"{stage.iterators[-1][0]} >= 1"
        elif kind == "update" and stage.combine == "set":
            stage.combine = self.rng.choice(["add", "fold"])
        elif kind == "mislabel":
            stage.iterators[:] = [
                (v, "reduce" if v == last else label, size) for v, label, size in stage.iterators
            ]
        elif kind == "clobber":
            # Writes what earlier stages read.
            victim = self.buffers[0]
            if victim.shape in (stage.target.shape, stage.target.shape[::-1]):
                stage.place = stage.place[:: 1 if victim.shape == stage.target.shape else -1]
                stage.target.role, stage.target, victim.role = "input", victim, "output"

    def add_second_writer(self, first):
        """A stage that changes a temporary in place, or the input that it came from."""
        target = self.rng.choice([first.target, self.buffers[0]])
        if not target.shape:
            return
        iterators = [(f"v{k}", "spatial", size) for k, size in enumerate(target.shape)]
        stage = Stage(f"S{len(self.stages)}", iterators, ["5"], target, [i[0] for i in iterators])
        stage.combine = self.rng.choice(["fold", "set"])
        stage.where = self.rng.choice([None, "v0 >= 1"])
        target.role = "output" if target.role == "input" else target.role
        self.stages.append(stage)

    def share_loop(self, before, stage):
        """Start the consumer while its producer runs, where all that it then reads is defined."""
        is_aligned = before.place[:1] == [before.iterators[0][0]] and stage.iterators[0][0] == "v0"
        is_same = before.iterators[0][2] == stage.iterators[0][2] and not before.shares_loop
        feeds = stage.reads[0].startswith(f"{before.target.name}[")
        feeds = feeds and "twice" not in (before.binding, stage.binding) and not before.check
        stage.shares_loop = is_aligned and is_same and feeds and self.rng.random() < 0.5

    # Meaning.

    def arguments(self):
        return [b for b in self.buffers if b.role != "temporary"]

    def make_inputs(self):
        rng, arrays = np.random.default_rng(self.data_seed), {}
        for buffer in self.arguments():
            span = (0, max(self.value(buffer.below), 1)) if buffer.below else (-9, 10)
            arrays[buffer.name] = rng.integers(*span, self.shape(buffer), dtype=np.int32)
        return arrays

    def shape(self, buffer):
        return [self.value(size) for size in buffer.shape]

    def get_names(self):
        return self.sizes | {"Select": lambda test, first, second: first if test else second}

    def evaluate(self, inputs):
        """The arguments after a call, or None if it fails a check."""
        data = {b.name: np.zeros(self.shape(b), self.dtype) for b in self.buffers}
        names = data | {name: np.array(array) for name, array in inputs.items()} | self.get_names()
        for group in self.groups():
            steps = [(stage, compile(self.python(stage), "<stage>", "exec")) for stage in group]
            repeats = 2 if group[0].binding == "twice" else 1
            for outer in range(self.value(group[0].iterators[0][2]) * repeats):
                for stage, code in steps:
                    names[stage.iterators[0][0]] = outer // repeats
                    try:
                        with np.errstate(all="ignore"):
                            exec(code, names)
                    except AssertionError:
                        return None
        return {name: names[name] for name in inputs}

    def groups(self):
        groups = []
        for stage in self.stages:
            if not (stage.shares_loop and groups):
                groups.append([])
            groups[-1].append(stage)
        return groups

    def python(self, stage):
        lines = self.update(stage, "({term}) if {inside} else 7")
        if stage.init:
            starts = [f"{i[0]} == 0" for i in stage.iterators if i[1] == "reduce"]
            lines = [f"if {' and '.join(starts) or True}:", *indent(self.start(stage)), *lines]
        lines = [f"if {stage.where or True}:", *indent(lines)]
        for v, _, extent in reversed(stage.iterators[1:]):
            lines = [f"for {v} in range({extent}):", *indent(lines)]
        return "\n".join(lines)

    def start(self, stage):
        index = [f"{stage.element(stage.index)} = -1"] if stage.index else []
        return [f"{stage.element()} = {stage.init}", *index]

    def update(self, stage, padded):
        old, term = stage.element(), stage.term()
        term = f"({padded.format(term=term, inside=stage.inside)})" if stage.inside else term
        checks = [f'assert {stage.check}, "bad data"'] if stage.check else []
        if not stage.index:
            lines = [*checks, f"{old} = {COMBINE[stage.combine].format(old=old, x=term)}"]
            return [f"if {stage.guard}:", *indent(lines)] if stage.guard else lines
        keeps, index = KEEPS[stage.combine].format(old=old, x=term), stage.element(stage.index)
        return [
            *checks,
            f"at = Select({keeps}, {index}, {stage.position()})",
            f"best = Select({keeps}, {old}, {term})",
            f"{index} = at",
            f"{old} = best",
        ]

    # Text.

    def text(self):
        given = [name for name in self.sizes if name not in self.buffers[0].shape]
        parameters = [f"{b.name.lower()}: T.handle" for b in self.arguments()]
        lines = [f"{name} = T.int32()" for name in self.sizes if name not in given]
        for buffer in self.buffers:
            sizes = (str(self.value(s)) if "n" not in s else s for s in buffer.shape)
            make = f"match_buffer({buffer.name.lower()}, " * (buffer.role != "temporary")
            shape = "".join(f"{size}, " for size in sizes)
            lines.append(
                f'{buffer.name} = T.{make or "sblock_alloc_buffer("}({shape}), "{self.dtype}")'
            )
        for group in self.groups():
            extent = group[0].iterators[0][2] + " * 2" * (group[0].binding == "twice")
            lines.append(f"for {group[0].name}_0 in range({extent}):")
            for stage in group:
                lines += indent(self.stage_text(stage, group[0].name))
        head = f"def main({', '.join(parameters + [f'{name}: T.int32' for name in given])}):"
        return "\n".join(["@T.prim_func", head, *indent(lines), ""])

    def scalars(self):
        return [value for name, value in self.sizes.items() if name not in self.buffers[0].shape]

    def stage_text(self, stage, owner):
        loops = {
            v: f"{stage.name if k else owner}_{k}" for k, (v, *_) in enumerate(stage.iterators)
        }

        first, _, size = stage.iterators[0]
        bindings = loops | {first: f"({loops[first]} // 2)"} if stage.binding == "twice" else loops
        extents = {v: extent for v, _, extent in stage.iterators}
        if stage.binding == "understated" and "n" in size:
            extents[first] = f"{size} - 1"

        def on_loops(text):
            return re.sub(r"\bv\d\b", lambda found: bindings[found[0]], text)

        lines = self.update(stage, "T.if_then_else({inside}, {term}, 7)")
        lines = [re.sub(r"\b(max|min|Select)\(", r"T.\1(", line) for line in lines]
        if stage.has_block:
            head = [
                f"{v} = T.axis.{label}({on_loops(extents[v])}, {bindings[v]})"
                for v, label, _ in stage.iterators
            ]
            if stage.binding == "bypassed":
                lines = [re.sub(rf"\b{first}\b(?!.*\b{first}\b)", loops[first], x) for x in lines]
            head += [f"T.where({on_loops(stage.where)})"] if stage.where else []
            head += ["with T.init():", *indent(self.start(stage))] if stage.init else []
            lines = [f'with T.sblock("{stage.name}"):', *indent(head + lines)]
        else:
            lines = [f"if {stage.where}:", *indent(lines)] if stage.where else lines
            lines = [on_loops(line) for line in lines]
        for v, _, extent in reversed(stage.iterators[1:]):
            lines = [f"for {loops[v]} in range({on_loops(extent)}):", *indent(lines)]
        return lines


def indent(lines):
    return [textwrap.indent(line, "    ") for line in lines]
