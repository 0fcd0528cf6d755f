"""Random programs on the values at which arithmetic stops being that of school."""

import re

import ml_dtypes
import numpy as np
from random_programs import Program, Stage

LEAST, MOST = -(2**63), 2**63 - 1
LIMITS = [LEAST, LEAST + 1, LEAST + 5, -(2**62), -(2**31), -1, 2, 2**32 + 1, 2**62, MOST - 3, MOST]
FACTORS = [6364136223846793005, -7046029254386353131, 2654435761, 2**62, 2**63 - 1, 10**18]


def wrap(number, bits=64):
    return (int(number) + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


class ExtremeIntegers(Program):
    """With hashes, comparisons with huge scalars, and extents from those and from data."""

    def __init__(self, rng):
        self.numbers = {}
        super().__init__(rng)
        for stage in self.stages:
            if not stage.index and not stage.check:
                for add in rng.sample([self.add_hash, self.add_limit, self.add_empty_loop], 2):
                    add(stage)

    def new_number(self, value):
        self.numbers[name := f"s{len(self.numbers)}"] = value
        return name

    def read_dimension(self, size, stage, is_plain):
        if stage.target.role != "output" or self.rng.random() < 0.7:
            return super().read_dimension(size, stage, is_plain)
        rows, row = self.new_size(), f"v{len(stage.iterators)}"
        counts, step = self.add_buffer([rows], "input", f"{size} + 1"), f"v{int(row[1:]) + 1}"
        stage.iterators += [(row, "spatial", rows), (step, "reduce", f"({counts.name}[{row}] - 1)")]
        return step, step

    def draw_hash(self, stage):
        rng, (first, *_), (last, *_) = self.rng, stage.iterators[0], stage.iterators[-1]
        factor = rng.choice(FACTORS)
        factor = rng.choice([self.new_number(factor), f"K({factor})"])
        shapes = ["{0} * {2} + 1", "({0} + {1}) * {2}", "{0} * {2} * {2} - {1}", "{2} + {0} * 10"]
        return f"wrap({rng.choice(shapes).format(first, last, factor)})"

    def add_hash(self, stage):
        uses = ["{} % 10", "{} // 7 % 5", "{} % 4", "max({}, 3) % 9", "Select({} < 0, 1, 2)", "{}"]
        stage.reads.append(f"narrow({self.rng.choice(uses).format(self.draw_hash(stage))})")

    def add_limit(self, stage):
        rng, (variable, *_) = self.rng, self.rng.choice(stage.iterators)
        limit = rng.choice(LIMITS)
        limit = rng.choice([self.new_number(limit)] * 2 + [f"K({limit})"])
        sides = [
            variable,
            f"{variable} + 2",
            f"wrap({variable} {rng.choice('+-')} {limit})",
            self.draw_hash(stage),
        ]
        other = rng.choice([limit] * 3 + [f"wrap({limit} - {variable})", "3", "0"])
        test = (
            f"{rng.choice([variable, *sides])} {rng.choice(['<', '<=', '>', '>=', '=='])} {other}"
        )
        if stage.target.role == "output":
            stage.guard = test
        else:
            stage.inside = " and ".join(filter(None, [stage.inside, test]))

    def add_empty_loop(self, stage):
        """Repeats an update a few times, or not at all, by numbers that are far from 0."""
        if stage.target.role != "output" or stage.combine != "add" or len(stage.iterators) > 3:
            return
        spans = [
            (MOST, -5),
            (MOST, LEAST),
            (MOST - 3, MOST),
            (LEAST, LEAST + 2),
            (0, LEAST),
            (0, 3),
        ]
        begin, end = self.rng.choice(spans)
        extent = f"({self.new_number(end)} - {self.new_number(begin)})" if begin else None
        stage.iterators.append(
            (f"v{len(stage.iterators)}", "reduce", extent or self.new_number(end))
        )

    def get_names(self):
        own = {"K": int, "wrap": wrap, "narrow": lambda number: np.int32(wrap(number, 32))}
        return super().get_names() | self.numbers | own

    def text(self):
        text = super().text().replace("wrap(", "(").replace("K(", "T.int64(")
        text = text.replace("narrow(", 'T.Cast("int32", ')
        return text.replace("):\n", "".join(f", {s}: T.int64" for s in self.numbers) + "):\n", 1)

    def scalars(self):
        return [*super().scalars(), *self.numbers.values()]


class FloatMaps(Program):
    """Maps of `+ - * /`, `sqrt` and comparisons, whose every bit is fixed; and sums of zeros."""

    TYPES = ("float32",) * 4 + ("float64", "float16", "bfloat16")

    def __init__(self, rng):
        self.dtype = rng.choice(self.TYPES)
        self.is_sum = rng.random() < 0.15
        super().__init__(rng)

    def new_size(self):
        size = super().new_size()
        return str(self.rng.choice([16, 19, 33])) if self.rng.random() < 0.15 else size

    def draw_term(self, reads, depth):
        rng = self.rng
        if depth == 0:
            return rng.choice([*reads * 4, f"K({rng.choice([0.1, -3.7, 1e4, -0.0, 1.0])})"])
        shapes = ["({} * {} + {})", "({} - {} * {})", "({} * {} - {})", "({} + {})", "({} * {})"]
        shapes += ["({} / {})", "sqrt({})", "(-{})"]
        shapes.append(f"Select({{}} {rng.choice(['<', '<=', '==', '!=', '>'])} {{}}, {{}}, {{}})")
        parts = (self.draw_term(reads, rng.randrange(depth)) for _ in range(4))
        return rng.choice(shapes).format(*parts)

    def add_contraction(self, source, role):
        return self.add_stage(source, role)

    def add_stage(self, source, role):
        rng = self.rng
        iterators = [(f"v{k}", "spatial", size) for k, size in enumerate(source.shape)]
        place = [name for name, *_ in iterators]
        stage = Stage(f"S{len(self.stages)}", iterators, [f"{source.name}[{', '.join(place)}]"])
        self.stages.append(stage)
        if self.is_sum:
            count = rng.choice(["2", "5", "8"])
            terms = self.add_buffer([*source.shape, count], "input")
            iterators.append(("k", "reduce", count))
            stage.reads, stage.combine = [f"{terms.name}[{', '.join(place)}, k]"], "add"
            stage.init = "K(-0.0)" if role == "temporary" else None
            stage.target, stage.place = self.add_buffer(source.shape, role), place
            return stage.target
        for name, _, size in rng.sample(iterators * 2, 2):
            stage.reads.append(f"{self.add_buffer([size], 'input').name}[{name}]")
        order = rng.sample(iterators, len(iterators))
        stage.target = self.add_buffer([size for *_, size in order], role)
        stage.place = [name for name, *_ in order]
        stage.reads = [self.draw_term(stage.reads, 3)]
        # An update in place looks like the step of a reduction, and is none.
        if role == "output" and rng.random() < 0.4:
            stage.reads, stage.combine = [f"{stage.reads[0]} * K(1.7)"], "add"
        return stage.target

    def make_inputs(self):
        rng, info, arrays = np.random.default_rng(self.data_seed), ml_dtypes.finfo(self.dtype), {}
        odd = [0.0, -0.0, np.inf, -np.inf, np.nan, float(info.max), float(info.smallest_subnormal)]
        for buffer in self.arguments():
            shape = self.shape(buffer)
            if self.is_sum:
                values = rng.choice([-0.0] * 20 + [0.0, 1.0, -1.0], shape)
            else:
                plain = rng.standard_normal(shape) * 10.0 ** rng.integers(-2, 3, shape)
                values = np.where(rng.random(shape) < 0.1, rng.choice(odd, shape), plain)
            arrays[buffer.name] = values.astype(self.dtype)
        return arrays

    def get_names(self):
        return super().get_names() | {"K": np.dtype(self.dtype).type, "sqrt": np.sqrt}

    def text(self):
        return re.sub(r"\bsqrt\(", "T.sqrt(", super().text()).replace("K(", f"T.{self.dtype}(")


class UnsignedMaps(FloatMaps):
    """Maps and reductions of unsigned integers, on values from both ends of their range."""

    TYPES = ("uint8", "uint16", "uint32", "uint64")

    def draw_term(self, reads, depth):
        rng, most = self.rng, int(np.iinfo(self.dtype).max)
        if depth == 0:
            return rng.choice([*reads * 4, f"K({rng.choice([1, 7, most // 2 + 1, most])})"])
        shapes = [f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "&", "|", "^", "<<", ">>")]
        shapes += [
            "({} // ({} | K(1)))",
            "({} % ({} | K(1)))",
            "max({}, {})",
            "min({}, {})",
            "(~{})",
        ]
        shapes.append(f"Select({{}} {rng.choice(['<', '<=', '==', '>'])} {{}}, {{}}, {{}})")
        parts = (self.draw_term(reads, rng.randrange(depth)) for _ in range(4))
        return rng.choice(shapes).format(*parts)

    def add_stage(self, source, role):
        target, stage = super().add_stage(source, role), self.stages[-1]
        stage.reads = [read.replace("K(1.7)", "K(3)") for read in stage.reads]
        if self.is_sum:
            stage.combine = self.rng.choice(["add", "max", "min", "product"])
            stage.init = stage.init and "K(201)"
        return target

    def make_inputs(self):
        rng, most = np.random.default_rng(self.data_seed), int(np.iinfo(self.dtype).max)
        edges = np.array([0, 1, 3, 8, most // 2, most // 2 + 1, most], self.dtype)
        arrays = {}
        for buffer in self.arguments():
            shape = self.shape(buffer)
            plain = rng.integers(0, most, shape, self.dtype)
            arrays[buffer.name] = np.where(rng.random(shape) < 0.4, rng.choice(edges, shape), plain)
        return arrays
