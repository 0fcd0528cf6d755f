"""One random schedule on one random program, and what must hold of it."""

import copy
import random
import re
import warnings
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
from extreme_programs import ExtremeIntegers, FloatMaps, UnsignedMaps
from random_programs import Program
from steps import GPU_MOVES, PRIMITIVES, Drawer, get_names

import tir_mlir as tvm
from tir_mlir.tir import IndexMap, Schedule, ScheduleError

# Each kind of program has this many seeds, in this order.
SEEDS = 10**9
KINDS = {"plain": Program, "extreme": ExtremeIntegers, "maps": FloatMaps, "unsigned": UnsignedMaps}


def get_seeds(kind, count, first=0):
    start = list(KINDS).index(kind) * SEEDS + first
    return range(start, start + count)


class WrongResult(AssertionError):
    """The outputs differ from NumPy's, or the sanitizer stopped the call."""


@dataclass
class Trial:
    seed: int
    program: Program
    steps: list = field(default_factory=list)
    target: str = "llvm"

    def __str__(self):
        lines = [
            f"# seed {self.seed}, sizes {self.program.sizes}, scalars {self.program.scalars()}",
            self.program.text(),
        ]
        return "\n".join(lines + self.steps)

    def start(self):
        return Schedule(tvm.script.from_source(self.program.text()), seed=self.seed)

    def smaller(self):
        """Trials with one step, one stage or one read less."""
        for i in reversed(range(len(self.steps))):
            yield replace(self, steps=self.steps[:i] + self.steps[i + 1 :])
        if len(self.program.stages) > 1:
            program = copy.deepcopy(self.program)
            program.stages.pop()
            program.stages[-1].target.role = "output"
            yield replace(self, program=program)
        for i, stage in enumerate(self.program.stages):
            if len(stage.reads) > 1:
                program = copy.deepcopy(self.program)
                program.stages[i].reads.pop()
                yield replace(self, program=program)


def draw(seed, announce, target="llvm"):
    """Schedule a program at random. `announce` gets the trial before each step is tried.

    Returns the trial with the accepted steps, the schedule, and a count by (primitive, accepted).
    """
    rng = random.Random(seed)
    program = list(KINDS.values())[seed // SEEDS](rng)
    trial, counts = Trial(seed, program, target=target), Counter()
    announce(trial)
    sch = trial.start()
    bare = [s for s in trial.program.stages if not s.has_block]
    bare_loops = [[f"{s.name}_{k}" for k in range(len(s.iterators))] for s in bare]
    # A few primitives at a time, so that one often meets what another has just made.
    chosen = rng.sample(PRIMITIVES, rng.choice([3, 6, 12, len(PRIMITIVES)]))
    # Selections and guarded inits are rare, and rfactor has rules for them.
    if any(stage.index or (stage.where and stage.init) for stage in trial.program.stages):
        chosen += ["rfactor"] * len(chosen)
    if target != "llvm":
        chosen = chosen[:6] + GPU_MOVES
    text = sch.mod.mlir()
    length = rng.choice([3, 6, 12])
    for _ in range(length * 2):
        primitive = rng.choice(chosen)
        if counts.total() == length:
            break
        try:
            steps = Drawer(rng, sch, bare_loops).draw(primitive)
        except (IndexError, ValueError):
            continue
        for step in steps:
            announce(replace(trial, steps=[*trial.steps, step]))
            is_accepted = attempt(sch, step)
            before, text = text, sch.mod.mlir()
            assert is_accepted or text == before, "a refusal changed the program"
            # A step that samples has drawn, even if its second half is refused.
            trial.steps += [step] if is_accepted or primitive.startswith("sample") else []
        counts[primitive, is_accepted] += 1
    announce(trial)
    return trial, sch, counts


def attempt(sch, step):
    try:
        eval(step, get_names(sch))
    except (ScheduleError, IndexError):
        return False
    return True


def replay(trial):
    """The schedule, which has taken the steps that it accepts."""
    sch = trial.start()
    trial.steps = [step for step in trial.steps if attempt(sch, step) or "sample" in step]
    return sch


def get_layouts(trial, sch, inputs):
    """For each argument: its shape under the schedule, and where each of its elements is."""
    places = {name: list(np.indices(array.shape)) for name, array in inputs.items()}
    shapes = {name: array.shape for name, array in inputs.items()}
    declared = dict(re.findall(r"(B\d+): T.Buffer\(\s*(\(.*?\))", sch.mod.script()))
    for step in trial.steps:
        found = re.fullmatch(r'sch.transform_layout\("\w+", "(\w+)", (.*), \w+\)', step)
        if found and (name := found[1]) in places:
            places[name] = IndexMap.from_func(eval(found[2])).map_indices(places[name])
            shapes[name] = eval(declared[name])
    return {name: (shapes[name], tuple(places[name])) for name in inputs}


def run_backwards(module):
    """`module` with each loop that claims independent iterations reversed, or None if it has none.

    This shows a race on every run. Threads that reduce rely on their init, and are left.
    """
    text = module.mlir()
    kinds = 'parallel|bound "' + ("[bv]" if "tir.init" in text else "") + r'[\w.]+"'
    pattern = rf'tir\.for (?:{kinds}) %(\w+)(?: named "\w+")? in (.*) \{{'
    backwards = r"tir.for %\1.back in \2 { %\1 = tir.index (\2) - 1 - %\1.back"
    changed = re.sub(pattern, backwards, re.sub(r" \{tir.annotations = .*\}", "", text))
    return tvm.IRModule.from_mlir(changed) if re.search(pattern, text) else None


def have_same_bits(first, second):
    """But for those of a NaN."""
    if np.issubdtype(first.dtype, np.integer):
        return np.array_equal(first, second)
    with np.errstate(invalid="ignore"):
        first, second = (np.asarray(each, np.float64) for each in (first, second))
    return np.array_equal(first, second, equal_nan=True) and np.all(
        (np.signbit(first) == np.signbit(second)) | np.isnan(first)
    )


def check_result(trial, sch):
    program, module = trial.program, sch.mod
    inputs = program.make_inputs()
    wanted, layouts = program.evaluate(inputs), get_layouts(trial, sch, inputs)
    versions = [(module, True)]
    if trial.target == "llvm" and wanted is not None and (backwards := run_backwards(module)):
        versions.append((backwards, True))
    if trial.seed % 4 == 0 or "tensorize" in str(trial):
        versions.append((module, False))
    # The default rules, on whatever the steps have left alone.
    if trial.seed % 5 == 0:
        versions.append((tvm.auto_schedule(module, trial.target).mod, trial.seed % 2 == 0))
    for version, sanitize in versions:
        arrays = {name: np.zeros(shape, program.dtype) for name, (shape, _) in layouts.items()}
        for name, (_, places) in layouts.items():
            arrays[name][places] = inputs[name]
        try:
            # Some bound loops must run in order on a GPU, and the compiler says so.
            with warnings.catch_warnings(action="ignore"):
                built = tvm.build(version, trial.target, sanitize=sanitize)
            built(*arrays.values(), *program.scalars())
        except tvm.TVMError as error:
            if wanted is None and "error: bad data" in str(error):
                continue
            if trial.target != "llvm" and "threads, more than the limit of" in str(error):
                continue
            # The fill of a cache may copy elements that are never set, and never used.
            if "no thread has written" in str(error) and '_fill"' in version.mlir():
                versions.append((version, False))
                continue
            if isinstance(error, tvm.error.CheckError) or "out of bounds" in str(error):
                raise WrongResult(str(error)) from None
            raise
        if wanted is None:
            raise WrongResult("a check that should fail did not")
        for name, (_, places) in layouts.items():
            if not have_same_bits(arrays[name][places], wanted[name]):
                raise WrongResult(f"{name} is\n{arrays[name][places]}\nand not\n{wanted[name]}")


def check_texts(trial, sch):
    """The trace replays as Python and as a transform script, and the result parses back."""
    again, names = trial.start(), {"tir": tvm.tir}
    both = again.mod.mlir().rstrip().removesuffix("}") + sch.trace.mlir() + "}"
    exec(str(sch.trace), names)
    names["apply_trace"](again)
    assert again.mod.mlir() == sch.mod.mlir(), "the trace gives another program"
    tvm.ir.assert_structural_equal(tvm.IRModule.from_mlir(both), sch.mod)
    parsed = tvm.script.from_source(sch.mod.script())
    if isinstance(trial.program, ExtremeIntegers):
        # Huge constants may be multiplied out in another way.
        check_result(trial, Schedule(parsed))
    else:
        tvm.ir.assert_structural_equal(parsed, sch.mod)


def check(trial, sch):
    check_result(trial, sch)
    if trial.seed % 8 == 1:
        check_texts(trial, sch)
