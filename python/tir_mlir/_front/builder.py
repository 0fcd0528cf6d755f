"""Statements and functions as MLIR text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .. import _core
from .._source import Location
from ..ir._function import PrimFunc
from . import dtypes, expr
from .expr import Buffer, Kind, Load, PrimExpr, Region, Var
from .values import Emitter, locate, memref_type


def _annotate(annotations: Mapping[str, object] | None) -> str:
    return f" {{tir.annotations = {dtypes.attribute(annotations)}}}" if annotations else ""


@dataclass
class Block:
    """A block that is open. Its signature grows while its body is built."""

    outer_lines: list[str]
    outer_values: dict[int, str]
    iterators: list[str] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    annotations: dict[str, object] = field(default_factory=dict)
    has_init: bool = False


class Builder(Emitter):
    """Builds one function. `place` says where the next statement comes from."""

    def __init__(self, place: Location) -> None:
        super().__init__(place)
        self.origin = place
        self.parameters: list[tuple[Var | Buffer, Location]] = []
        self.attributes: dict[str, object] = {}
        self.annotations: dict[str, object] = {}
        # The parameters that hold the same values in every call.
        self.constants: set[int] = set()

    def get_type(self, parameter: Buffer) -> str:
        return memref_type(parameter)

    def add_parameter(self, parameter: Var | Buffer) -> None:
        self.parameters.append((parameter, self.place))
        argument = self.define(parameter, f"%argument{len(self.parameters)}")
        if isinstance(parameter, Buffer):
            self.size_parameters.update(map(id, parameter.shape))
        if isinstance(parameter, Var) and parameter.kind == Kind.INDEX:
            type_ = dtypes.MLIR_TYPES[parameter.dtype]
            self.define(parameter, self.share(f"arith.index_cast {argument} : {type_} to index"))

    def match(self, position: int, buffer: Buffer) -> None:
        """Make `buffer` the parameter at `position`, in place of a stand-in."""
        self.parameters[position] = (buffer, self.place)
        self.size_parameters.update(map(id, buffer.shape))
        self.define(buffer, f"%argument{position + 1}")

    @contextmanager
    def _region(self) -> Iterator[list[str]]:
        values = self.values
        self.values = dict(values)
        try:
            with self.into([]):
                yield self.lines
        finally:
            self.values = values

    def _close(self, head: str, body: list[str], place: Location, tail: str = "") -> None:
        self.lines += [f"{head} {{", *body, f"}}{tail} {locate(place)}"]

    def _add(self, text: str) -> None:
        self.lines.append(f"{text} {locate(self.place)}")

    @contextmanager
    def loop(
        self,
        variable: Var,
        extent: PrimExpr,
        kind: str = "",
        annotations: Mapping[str, object] | None = None,
    ) -> Iterator[None]:
        self.begin_statement()
        place, count, tail = self.place, self.index(extent), _annotate(annotations)
        with self._region() as body:
            name = f"{self.define(variable)} named {dtypes.quote(variable.name)}"
            yield
        self._close(f"tir.for {kind} {name} in {count}", body, place, tail)

    @contextmanager
    def block(self, name: str) -> Iterator[Block]:
        place, block = self.place, Block(self.lines, self.values)
        with self._region() as body:
            yield block
        head = f"tir.block {dtypes.quote(name)} ({', '.join(block.iterators)})"
        if block.conditions:
            head += f" where ({', '.join(block.conditions)})"
        self._close(head, body, place, _annotate(block.annotations))

    @contextmanager
    def _outside(self, block: Block) -> Iterator[None]:
        """Compute just before `block`, where its iterators stand for their bindings."""
        values, self.values = self.values, block.outer_values
        try:
            with self.into(block.outer_lines):
                yield
        finally:
            self.values = values

    def iterator(
        self, block: Block, variable: Var, is_reduce: bool, extent: PrimExpr, binding: PrimExpr
    ) -> None:
        with self._outside(block):
            domain = f"{self.index(extent)} = {self.index(binding)}"
        name = f"{self.define(variable)} named {dtypes.quote(variable.name)}"
        block.iterators.append(f"{'reduce' if is_reduce else 'spatial'} {name} in {domain}")

    def where(self, block: Block, condition: PrimExpr) -> None:
        with self._outside(block):
            block.conditions += self.conditions(condition) or [
                f"{self.index(expr.cast(condition, 'index'))} == 1"
            ]

    def declare(self, verb: str, regions: Sequence[Region]) -> None:
        """Say what the open block "reads" or "writes", for `checkDeclaredRegions`."""
        self.begin_statement()
        cast, mark = "builtin.unrealized_conversion_cast", f"to none {{tir.{verb}}}"
        self.emit(f"{cast} {mark}")
        for region in regions:
            operands = [self.look_up(region.buffer)]
            for span in region.spans:
                is_known = all(side is not None and side.kind != Kind.DATA for side in span)
                for side, far in zip(span, (0, 2**62), strict=True):
                    operands.append(self.size_value(expr.convert(side if is_known else far)))
            types = ", ".join([memref_type(region.buffer), *["index"] * (len(operands) - 1)])
            self.emit(f"{cast} {', '.join(operands)} : {types} {mark}")

    @contextmanager
    def init(self, block: Block) -> Iterator[None]:
        if block.has_init:
            raise self.error("a block has at most one T.init")
        place, block.has_init = self.place, True
        with self._region() as body:
            yield
        self._close("tir.init", body, place)

    @contextmanager
    def branch(self, condition: PrimExpr) -> Iterator[None]:
        self.begin_statement()
        place, conditions = self.place, self.conditions(condition, wraps=True)
        head = (
            f"tir.if ({', '.join(conditions)})" if conditions else f"scf.if {self.value(condition)}"
        )
        with self._region() as body:
            yield
        self._close(head, body, place)

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other arm of the branch that has just ended."""
        end = self.lines.pop()
        with self._region() as body:
            yield
        self.lines += ["} else {", *body, end]

    def store(self, element: Load, value: object) -> None:
        self.begin_statement()
        stored = self.value(expr.cast(value, element.dtype))
        self._add(f"tir.store {stored}, {self.subscripts(element)}")

    def let(self, name: str, value: PrimExpr) -> PrimExpr:
        """What `name` stands for from here on."""
        is_small = value.size <= 32 and not value.may_fail
        if isinstance(value, Var | expr.Const) or (value.kind != Kind.DATA and is_small):
            return value
        self.begin_statement()
        is_index, count = value.kind == Kind.INDEX, len(self.lines)
        result = self.index_value(value) if is_index else self.value(value)
        if len(self.lines) > count:
            text, _, place = self.lines[-1].rpartition(" loc(")
            self.lines[-1] = f"{text} loc({dtypes.quote(name)}({place})"
        variable = Var(name, value.dtype, Kind.INDEX if is_index else Kind.DATA)
        self.define(variable, result)
        self.named_indices.add(id(variable))
        if not is_index and len(self.lines) > count:
            self.definitions[id(variable)] = self.lines, len(self.lines) - 1
        return variable

    def allocate(self, buffer: Buffer) -> None:
        self.begin_statement()
        sizes = [self.size_value(size) for size in buffer.shape if not isinstance(size, int)]
        listed = f"({', '.join(sizes)})" if sizes else ""
        scope = "" if buffer.scope == "global" else buffer.scope
        mark = "{tir.unsigned}" if dtypes.is_unsigned(buffer.dtype) else ""
        head = f"tir.alloc_buffer {dtypes.quote(buffer.name)} {scope} {listed} {mark}"
        self.define(buffer, self.emit(f"{head} : {memref_type(buffer)}"))

    def check(self, condition: PrimExpr, message: str, values: Sequence[PrimExpr] = ()) -> None:
        self.begin_statement()
        self.emit_check(condition, message, values)

    def constrain(self, condition: PrimExpr, message: str) -> None:
        self.begin_statement()
        self.emit(f"shape.cstr_require {self.value(condition)}, {dtypes.quote(message)}")

    def assume(self, condition: PrimExpr) -> None:
        self.begin_statement()
        self._add(f"tir.assume {self.value(condition)}")

    def _tie_sizes(self, buffers: Sequence[tuple[Buffer, Location]]) -> list[str]:
        """Define each size by the first buffer that has it, and constrain the others."""
        sources: dict[int, tuple[Buffer, int]] = {}
        for buffer, _ in buffers:
            for dim, size in enumerate(buffer.shape):
                if isinstance(size, Var) and id(size) not in self.values:
                    sources.setdefault(id(size), (buffer, dim))

        constraints: list[str] = []
        with self.into(constraints):
            for buffer, self.place in buffers:
                if all(
                    isinstance(size, int) or sources.get(id(size)) == (buffer, dim)
                    for dim, size in enumerate(buffer.shape)
                ):
                    continue
                type_ = f"tensor<{len(buffer.shape)}xindex>"
                sizes = ", ".join(self.size_value(expr.convert(size)) for size in buffer.shape)
                wanted = self.emit(f"tensor.from_elements {sizes} : {type_}")
                source = f"{self.look_up(buffer)} : {self.get_type(buffer)}"
                actual = self.emit(f"shape.shape_of {source} -> {type_}")
                message = dtypes.quote(f"parameter {buffer.name} has the wrong shape")
                self.emit(
                    f"shape.cstr_eq {actual}, {wanted} {{error = {message}}} : {type_}, {type_}"
                )

        with self.into(self.preamble):
            for number, (size, place) in enumerate(self.sizes.values()):
                if id(size) not in sources:
                    raise self.error(
                        f"nothing gives {size!r} its value: it must be a parameter, a whole "
                        "size of a parameter's buffer, or an axis that is reduced over",
                        place,
                    )
                buffer, dim = sources[id(size)]
                position = self.share(f"arith.constant {dim} : index")
                type_ = self.get_type(buffer)
                source = f"{self.look_up(buffer)}, {position} : {type_}"
                self._add(f"%size{number} = {type_.partition('<')[0]}.dim {source}")
        return constraints

    def _describe(self, position: int) -> str:
        parameter, place = self.parameters[position]
        attributes: dict[str, object] = {"tir.name": parameter.name}
        if isinstance(parameter, Var):
            type_ = dtypes.MLIR_TYPES[parameter.dtype]
        else:
            type_ = self.get_type(parameter)
            names = [size.name if isinstance(size, Var) else "" for size in parameter.shape]
            attributes |= {"tir.size_names": names} if any(names) else {}
        listed = dtypes.attribute(attributes)
        if dtypes.is_unsigned(parameter.dtype):
            listed = listed.removesuffix("}") + ", tir.unsigned}"
        if id(parameter) in self.constants:
            listed = listed.removesuffix("}") + ", tir.constant}"
        return f"%argument{position + 1}: {type_} {listed} {locate(place)}"

    def finish(self, name: str, is_private: bool = False) -> PrimFunc:
        text = self.finish_text(name, is_private)
        return PrimFunc(_core.read(text.encode(), "<generated>", True), name)

    def finish_text(self, name: str, is_private: bool = False) -> str:
        constraints = self._tie_sizes(
            [(p, at) for p, at in self.parameters if isinstance(p, Buffer)]
        )
        attributes = {"tir.attrs": self.attributes, "tir.annotations": self.annotations}
        parameters = ", ".join(map(self._describe, range(len(self.parameters))))
        text = [
            f"func.func {'private' * is_private} @{dtypes.quote(name)}({parameters})",
            f"attributes {dtypes.attribute({k: v for k, v in attributes.items() if v})} {{",
            *self.preamble,
            *constraints,
            *self.lines,
            f"return {locate(self.origin)}",
            f"}} {locate(self.origin)}",
        ]
        return "\n".join(text)
