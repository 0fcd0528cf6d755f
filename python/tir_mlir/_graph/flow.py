"""Which arrays a function computes with by itself, as in `w * 2` or `float(w[0])`.

NumPy tells nobody of that, so this follows the arrays through the bytecode that ran. It errs
towards finding too many, which only costs time.
"""

import dis
import functools
import re
import types
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from .reach import REFLECTIVE, Reach, is_library
from .recorder import OTHER, TRACED, Notes, Recorder, Taint

_NOTHING: Taint = frozenset()
_A_VALUE: Taint = frozenset([(TRACED, 0)])
_SOMETHING: Taint = frozenset([(OTHER, 0)])


def _assign(**roles: str) -> dict[str, str]:
    return {name: role for role, names in roles.items() for name in names.split()}


# What reads no elements. It measures an array; passes it on, or a view or a copy of it; pairs it
# with something in a tuple; or takes it out of a container.
_BUILTINS = _assign(
    measures="len isinstance type id hasattr callable",
    passes="list tuple dict reversed iter",
    pairs="zip enumerate",
    takes="next",
)
_METHODS = _assign(
    measures="shape ndim dtype size device nbytes strides requires_grad is_cuda dim numel stride",
    passes="""values keys reshape transpose view t swapaxes squeeze unsqueeze ravel flatten permute
    expand detach contiguous chunk split unbind narrow to float astype cpu numpy
    asarray ascontiguousarray from_numpy""",
    pairs="items",
    takes="get",
)
# Attributes of an array that are arrays.
_OF_ARRAYS = "T", "mT", "data", "real", "flat", "base"

_VARIABLE = re.compile(r"(LOAD|STORE)_(FAST|DEREF|GLOBAL|NAME|CLOSURE)")
_ENDS = re.compile(r"JUMP_(FORWARD|BACKWARD)|RETURN_(VALUE|CONST)|RAISE|RERAISE")
_TESTS = re.compile(r".*IF_(TRUE|FALSE)|TO_BOOL|UNARY_NOT")
_COMPUTES = re.compile(r"BINARY_|COMPARE_|UNARY_|FORMAT_|CONVERT_|MATCH_")


class _Named(frozenset[tuple[int, int]]):
    """A string that is a constant, or a function with a role. Any operation on it loses that."""

    text = role = ""
    is_method = False


def _name(taint: Taint, text: str = "", role: str = "", is_method: bool = False) -> Taint:
    named = _Named(taint)
    named.text, named.role, named.is_method = text, role, is_method
    return named


def _join(taints: Iterable[Taint]) -> Taint:
    return _NOTHING.union(*taints)


def _get_arrays(taint: Taint) -> set[int]:
    return {address for address, _ in taint if address not in (TRACED, OTHER)}


def _get_bare(taint: Taint) -> set[int]:
    """The arrays that it may be itself, and not only hold."""
    return _get_arrays(frozenset(each for each in taint if each[1] == 0))


@functools.lru_cache(1024)
def _get_instructions(code: types.CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


class Flow:
    """The sets hold addresses in arrays."""

    def __init__(self, recorder: Recorder, reach: Reach) -> None:
        # Python may have seen their elements.
        self.read = _get_arrays(recorder.escaped)
        # It has cut or reshaped them, which gives a view, or else a copy or a NumPy scalar.
        self.cut: set[int] = set()
        # It has seen their shapes or types.
        self.measured: set[int] = set()
        # Whether it has put one into an attribute.
        self.stores = False
        self.get_taint: Callable[[object], Taint] = recorder.get_taint
        # What attributes and items hold, by their names alone.
        self.members: dict[object, Taint] = defaultdict(frozenset)
        for node in reach.nodes.values():
            fields = getattr(type(node.subject), "_fields", ())
            for (how, key), child in node.children.items():
                if how == "item" and isinstance(node.subject, tuple) and fields:
                    key = fields[key]
                if isinstance(key, str) and how != "global":
                    self.members[key] |= self.get_taint(child)
        machines = [_Machine(self, notes) for notes in recorder.notes.values()]
        self.has_grown = True
        while self.has_grown:
            self.has_grown = False
            for machine in machines:
                machine.run()
        # A copy in an attribute would pass for an array of the user's.
        self.read |= self.cut if self.stores else set()

    def add(self, table: dict[object, Taint], key: object, taint: Taint) -> None:
        if not taint <= table[key]:
            table[key] |= taint
            self.has_grown = True


class _Machine:
    """Runs one piece of code on taints. An instruction that it does not know passes them on."""

    def __init__(self, flow: Flow, notes: Notes) -> None:
        self._flow, self._notes = flow, notes
        self._space: Mapping[str, object] = notes.routine.space
        self._variables: dict[object, Taint] = defaultdict(frozenset, notes.variables.items())
        self._stack: list[Taint] = []
        # By the target of a jump and the distance from the top, what lies on the stack.
        self._joins: dict[object, Taint] = defaultdict(frozenset)
        self._depths: dict[int, int] = {}

    def _pop(self, count: int) -> list[Taint]:
        return [self._stack.pop() if self._stack else _NOTHING for _ in range(count)][::-1]

    def run(self) -> None:
        code = self._notes.routine.code
        steps = _get_instructions(code)
        self._stack, owed, start = [], 0, 0
        for step, end in zip(
            steps, [*(x.offset for x in steps[1:]), len(code.co_code)], strict=True
        ):
            if step.offset in self._depths:
                held = self._pop(self._depths[step.offset])
                for at, taint in enumerate(held):
                    other = self._joins[step.offset, len(held) - at]
                    self._stack.append(taint if other <= taint else taint | other)
            effect = dis.stack_effect(step.opcode, step.arg, jump=False)
            # Python 3.11 makes a call with two instructions.
            if step.opname == "PRECALL":
                owed = effect
                continue
            # During a call, a frame's position may be in the caches after the instruction.
            self._step(step, effect + owed, range(start, end))
            owed, start = 0, end
            if _ENDS.match(step.opname):
                self._stack = []

    def _step(self, step: dis.Instruction, effect: int, offsets: range) -> None:
        flow, name, stack = self._flow, step.opname, self._stack
        seen = [self._notes.results[at] for at in offsets if at in self._notes.results]
        returned = _join(seen)
        if _TESTS.match(name) and stack:
            flow.read |= _get_bare(stack[-1])
        if step.opcode in dis.hasjrel:
            self._jump(step, effect, returned)
        elif _VARIABLE.match(name):
            self._move_variables(step, effect)
        elif name in ("LOAD_CONST", "LOAD_SMALL_INT"):
            stack.append(_name(_SOMETHING, step.argval if type(step.argval) is str else ""))
        elif name in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            count = 3 if name == "LOAD_SUPER_ATTR" else 1
            pushed = count + effect
            found = self._get_attribute(_join(self._pop(count)), step.argval, pushed == 2)
            stack += [_NOTHING] * (pushed - 1) + [found | returned if returned else found]
        elif name == "STORE_ATTR":
            value = self._pop(2)[0]
            flow.add(flow.members, step.argval, value)
            flow.stores |= bool(_get_arrays(value))
        elif name in ("STORE_SUBSCR", "STORE_SLICE"):
            value, target, *keys = self._pop(-effect)
            flow.read |= _get_bare(target) | _get_arrays(_join([value, *keys]))
        elif name in ("COPY", "SWAP"):
            held = self._pop(step.argval)
            stack += [*held, held[0]] if name == "COPY" else [held[-1], *held[1:-1], held[0]]
        elif name in ("LIST_APPEND", "SET_ADD", "MAP_ADD"):
            added, (target, *rest) = self._pop(-effect), self._pop(step.argval)
            stack += [_join([target, *added]), *rest]
        elif name.startswith("UNPACK_"):
            stack += [self._take(self._pop(1)[0]) | returned] * (effect + 1)
        elif name.startswith(("POP_", "END_FOR", "DELETE_")):
            self._pop(-effect)
        elif effect > 0:
            stack += [returned] * effect
        elif name.startswith("CALL") and "INTRINSIC" not in name:
            is_followed = bool(seen) and self._notes.blind.isdisjoint(offsets)
            stack.append(self._call(self._pop(1 - effect), is_followed) | returned)
        else:
            result = self._operate(step, self._pop(1 - effect))
            stack.append(result | returned if returned else result)

    def _jump(self, step: dis.Instruction, effect: int, returned: Taint) -> None:
        before = self._stack
        taken = dis.stack_effect(step.opcode, step.arg, jump=True)
        there = before[: max(len(before) + taken, 0)] + [_NOTHING] * taken
        self._depths.setdefault(step.argval, len(there))
        for at, taint in enumerate(there):
            self._flow.add(self._joins, (step.argval, len(there) - at), taint)
        if step.opname == "FOR_ITER" and before:
            before.append(self._take(before[-1]) | returned)
        else:
            self._pop(-effect)

    def _move_variables(self, step: dis.Instruction, effect: int) -> None:
        names = step.argval if isinstance(step.argval, tuple) else [step.argval]
        for (move, kind), name in zip(_VARIABLE.findall(step.opname), names, strict=False):
            if move == "STORE":
                # Another function may read a global or a cell.
                table = self._variables if kind == "FAST" else self._flow.members
                self._flow.add(table, name if kind == "FAST" else (kind, name), self._pop(1)[0])
                continue
            taint = self._variables[name] | self._flow.members.get((kind, name), _NOTHING)
            if kind in ("GLOBAL", "NAME"):
                self._stack += [_NOTHING] * (effect - 1)
                if name in REFLECTIVE:
                    taint = _name(taint, role="reflects")
                elif name in self._space:
                    taint |= self._flow.get_taint(self._space[name])
                elif name in _BUILTINS:
                    taint = _name(taint, role=_BUILTINS[name])
            self._stack.append(taint)

    def _get_everything(self) -> Taint:
        if is_library(self._space.get("__name__")):
            return _NOTHING
        held = map(self._flow.get_taint, list(self._space.values()))
        is_open = "globals" in self._notes.routine.code.co_names
        return _join([*self._flow.members.values(), *(held if is_open else ())])

    def _get_attribute(self, owner: Taint, name: str, is_method: bool) -> Taint:
        members, role = self._flow.members, _METHODS.get(name, "")
        if name == "__dict__":
            return self._get_everything()
        if name in REFLECTIVE:
            return _name(owner, role="reflects")
        own = members.get(name, _NOTHING)
        if role == "measures":
            self._flow.measured |= _get_bare(owner)
            return own
        if name in members and name not in _OF_ARRAYS and not (is_method and _get_bare(owner)):
            owner = _NOTHING
        return _name(owner | own, role=role, is_method=True) if is_method and role else owner | own

    def _take(self, taint: Taint) -> Taint:
        """An item of it."""
        self._flow.cut |= _get_bare(taint)
        return frozenset((address, max(depth - 1, 0)) for address, depth in taint)

    def _call(self, operands: list[Taint], is_followed: bool) -> Taint:
        flow, given = self._flow, _join(operands)
        role = "".join(getattr(each, "role", "") for each in operands[:2])
        if any(getattr(each, "is_method", False) for each in operands[:2]):
            # It may just have the name of an array's method.
            role = "" if is_followed or _A_VALUE in operands[:2] else role
        if role == "measures":
            flow.measured |= _get_bare(given)
            return _NOTHING
        if role == "reflects":
            text = getattr(operands[3], "text", "") if len(operands) > 3 else ""
            return given | (flow.members.get(text, _NOTHING) if text else self._get_everything())
        if role:
            flow.cut |= _get_bare(given)
            # An argument may be a size that was taken from an array.
            flow.read |= _get_bare(_join(operands[2:])) if _get_bare(_join(operands[:2])) else set()
            if role == "pairs":
                return frozenset((address, depth + 1) for address, depth in given)
            return self._select(given, operands[2:]) if role == "takes" else given
        return _NOTHING if is_followed else self._compute(operands)

    def _select(self, container: Taint, keys: list[Taint]) -> Taint:
        text = getattr(keys[0], "text", "") if keys else ""
        if text not in self._flow.members:
            return self._take(container)
        # So `options["heads"]` is no array, though `options` holds some.
        held = _get_arrays(self._flow.members[text]) | {TRACED, OTHER}
        return self._take(frozenset(each for each in container if each[0] in held))

    def _compute(self, operands: list[Taint]) -> Taint:
        """With a traced value among its operands, it is captured. Nothing else takes one."""
        if _A_VALUE in operands:
            return _A_VALUE
        given = _join(operands)
        self._flow.read |= _get_arrays(given)
        return _SOMETHING if _get_arrays(given) else given - _A_VALUE

    def _operate(self, step: dis.Instruction, operands: list[Taint]) -> Taint:
        name = step.opname
        if name in ("BINARY_SUBSCR", "BINARY_SLICE") or step.argrepr == "[]":
            self._flow.read |= _get_arrays(_join(operands[1:]))
            return self._select(operands[0], operands[1:])
        if name == "CONTAINS_OP":
            self._flow.read |= _get_bare(_join(operands))
        if name in ("IS_OP", "CONTAINS_OP", "TO_BOOL", "UNARY_NOT", "MAKE_FUNCTION"):
            return _NOTHING
        if _COMPUTES.match(name):
            return self._compute(operands)
        if name in ("LIST_EXTEND", "CALL_INTRINSIC_1"):
            self._flow.cut |= _get_bare(operands[-1])
        return operands[0] if len(operands) == 1 else _join(operands)
