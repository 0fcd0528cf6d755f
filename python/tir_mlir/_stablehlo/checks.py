"""What a program asserts, and what we cannot take."""

from __future__ import annotations

import re
from typing import Any

from jaxlib.mlir import ir

from .. import _source
from ..error import DiagnosticError
from . import builder as b
from .builder import Op, Value
from .sizes import Sizes, to_value

_ALONE = "only programs for one device compile; export one without `pmap` or `shard_map`"
_OUTSIDE = "leave that step in JAX, and pass its result as an argument"
_HOST = "compiled code cannot call Python; remove `jax.debug` calls and callbacks"
# By a part of the op's name. The first that matches counts.
_ADVICE = {
    "callback|infeed|outfeed|send|recv|token|after_all": _HOST,
    "\\.all_|collective|reduce_scatter|_id$|manual_computation|SPMD": _ALONE,
    "lapack|blas|solve|cholesky": f"there is no linear algebra library here; {_OUTSIDE}",
    "fft": f"there is no FFT here; {_OUTSIDE}",
    "tuple": "pass the parts of a tuple one by one",
    "rng": "use a key of JAX's default generator, Threefry",
}


def convert_assertion(op: Op, sizes: Sizes) -> list[Value]:
    """`shape.cstr_require` would not show the sizes. It becomes the same check."""
    condition, *values = op.operands
    text = op.attributes["error_message"].value.partition(" Please see ")[0]
    pieces = re.split(r"\{(\d+)\}", text)
    shown = [to_value(sizes.get_elements(values[int(number)])[0]) for number in pieces[1::2]]
    message = "{}".join(piece.replace("{", "{{") for piece in pieces[::2])
    b.create("tir.check", [_to_flag(condition, sizes), shown], message=message)
    return []


def _to_flag(condition: Value, sizes: Sizes) -> Value:
    """A comparison of sizes is done on indices, so that the prover learns from it."""
    test = b.get_maker(condition, "stablehlo.compare")
    predicate = {"EQ": "eq", "GE": "sge"}.get(b.get_direction(test)) if test else None
    if not test or not predicate or str(test.operands[0].type.element_type) not in ("i32", "i64"):
        return b.extract(condition)
    return b.compare(predicate, *(to_value(sizes.get_elements(x)[0]) for x in test.operands))


def get_name(op: Op) -> str:
    """A custom call and a composite op go by what they stand for."""
    if op.name == "stablehlo.custom_call":
        return f"@{op.attributes['call_target_name'].value}"
    return str(op.attributes["name"].value if op.name == "stablehlo.composite" else op.name)


def advise(name: str) -> str:
    found = (advice for pattern, advice in _ADVICE.items() if re.search(pattern, name))
    return next(found, f"nothing converts it to linalg; {_OUTSIDE}")


def find_line(location: ir.Location) -> _source.Location:
    """The innermost line of a location."""
    if isinstance(location, ir.FileLineColLoc):
        return _source.Location(location.filename, location.start_line, location.start_col)
    if isinstance(location, ir.NameLoc):
        return find_line(location.child_loc)
    parts: list[Any] = []
    if isinstance(location, ir.CallSiteLoc):
        parts += [location.callee, location.caller]
    elif isinstance(location, ir.FusedLoc):
        parts += location.locations
    return next((line for line in map(find_line, parts) if line.line), _source.Location())


def refuse(op: Op, reason: str = "") -> DiagnosticError:
    name = get_name(op)
    what = f"the custom call {name}" if name.startswith("@") else f"'{name}'"
    text = f"cannot compile {what}: {reason or advise(name)}"
    return DiagnosticError(find_line(op.location).render("error", text))
