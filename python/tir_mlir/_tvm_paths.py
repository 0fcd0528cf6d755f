"""The paths by which programs for TVM import what this package keeps elsewhere."""

import importlib.machinery
import sys
import types

from ._front import functions

# A module of TVM's: the module here that has its names, and which. A parent precedes its children.
PARTS = {
    "base": ("error", ["TVMError"]),
    "driver": ("", ["build", "compile"]),
    "driver.build_module": ("", ["build", "compile"]),
    "ir.base": ("ir", ["assert_structural_equal", "structural_equal"]),
    "ir.expr": ("tir", ["PrimExpr"]),
    "ir.module": ("ir", ["IRModule"]),
    "runtime.module": ("runtime", ["BenchmarkResult", "Module", "load_module"]),
    "script.parser": ("script", ["ir_module"]),
    "target.target": ("target", ["Target"]),
    "te.operation": (
        "te",
        ["compute", "create_prim_func", "placeholder", "reduce_axis", "size_var", "var"],
    ),
    "te.tensor": ("te", ["Tensor"]),
    "testing.utils": ("testing", ["assert_allclose"]),
    "tir.expr": ("tir", ["PrimExpr", "Var", *(x for x in functions.__all__ if not x.islower())]),
    "tir.function": ("tir", ["IndexMap", "PrimFunc", "TensorIntrin"]),
    "tir.op": ("tir", ["comm_reducer", "sum", *(x for x in functions.__all__ if x.islower())]),
    "tir.schedule.instruction": ("tir", ["Instruction"]),
    "tir.schedule.schedule": (
        "tir",
        ["BlockRV", "ExprRV", "LoopRV", "SBlockRV", "Schedule", "ScheduleError"],
    ),
    "tir.schedule.trace": ("tir", ["Trace"]),
}

# Another name of a module, and of all that are below it. Newer versions of TVM split `tir` in two.
ALIASES = {
    "runtime.ndarray": "nd",
    "s_tir": "tir",
    "script.parser.ir": "script.ir",
    "script.parser.tir": "script.tir",
    "script.parser.tirx": "script.tir",
    "script.tirx": "script.tir",
    "tirx": "tir",
}


def _qualify(path: str) -> str:
    return f"{__package__}.{path}".rstrip(".")


def _add(name: str, module: types.ModuleType) -> None:
    parent, _, child = name.rpartition(".")
    sys.modules[name] = module
    setattr(sys.modules[parent], child, module)


def install() -> None:
    """Each path gives the very objects that the package has, and never a second copy."""
    for path, (home, names) in PARTS.items():
        module = types.ModuleType(name := _qualify(path), f"A part of {_qualify(home)}.")
        module.__spec__ = importlib.machinery.ModuleSpec(name, None)
        source = sys.modules[_qualify(home)]
        vars(module).update({each: getattr(source, each) for each in names}, __all__=names)
        _add(name, module)
    for path, home in ALIASES.items():
        start = _qualify(home)
        for name in sorted(sys.modules):
            if f"{name}.".startswith(f"{start}."):
                _add(_qualify(path) + name.removeprefix(start), sys.modules[name])
