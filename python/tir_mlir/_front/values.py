"""Expressions as MLIR ops. lib/Export/TVMScript prints each form back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from .._source import Location
from ..error import DiagnosticError
from . import dtypes
from .expr import (
    BITWISE,
    COMPARISONS,
    DIVISIONS,
    Buffer,
    Checked,
    Const,
    Kind,
    Load,
    PrimExpr,
    Var,
    as_int,
)

# The op for integers, and that for floats. What is not here is the math op of its own name.
OPS = {
    "add": ("arith.addi", "arith.addf"),
    "sub": ("arith.subi", "arith.subf"),
    "mul": ("arith.muli", "arith.mulf"),
    "min": ("arith.minsi", "arith.minimumf"),
    "max": ("arith.maxsi", "arith.maximumf"),
    "abs": ("math.absi", "math.absf"),
    "div": ("", "arith.divf"),
    "neg": ("", "arith.negf"),
    "pow": ("", "math.powf"),
    "fmod": ("", "arith.remf"),
    "fmax": ("", "arith.maxnumf"),
    "fmin": ("", "arith.minnumf"),
    "floordiv": ("arith.floordivsi", ""),
    "ceildiv": ("arith.ceildivsi", ""),
    "truncdiv": ("arith.divsi", ""),
    "truncmod": ("arith.remsi", ""),
    "bitand": ("arith.andi", ""),
    "bitor": ("arith.ori", ""),
    "bitxor": ("arith.xori", ""),
    "shl": ("arith.shli", ""),
    "shr": ("arith.shrsi", ""),
}
# Those that differ for unsigned integers.
UNSIGNED_OPS = {
    "min": "arith.minui",
    "max": "arith.maxui",
    "floordiv": "arith.divui",
    "truncdiv": "arith.divui",
    "ceildiv": "arith.ceildivui",
    "floormod": "arith.remui",
    "truncmod": "arith.remui",
    "shr": "arith.shrui",
}
INDEX_SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "indexdiv": "floordiv", "indexmod": "mod"}
DIVISION_SYMBOLS = {"floordiv": "floordiv", "floormod": "mod", "ceildiv": "ceildiv"}
RELATIONS = {"eq": "==", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
# Parts of one index expression. Larger ones are computed in pieces.
MAX_INDEX_SIZE = 200
# Constants from here on are kept apart in a value, since tir would multiply them out.
LARGE = 2**32


def memref_type(buffer: Buffer) -> str:
    sizes = "".join(f"{size if isinstance(size, int) else '?'}x" for size in buffer.shape)
    return f"memref<{sizes}{dtypes.MLIR_TYPES[buffer.dtype]}>"


def _sign(dtype: str) -> str:
    """The letter in the names of the ops that read the integer type `dtype`."""
    return "u" if dtype == "bool" or dtypes.is_unsigned(dtype) else "s"


def locate(place: Location) -> str:
    return f"loc({dtypes.quote(place.file)}:{place.line}:{place.column})"


def magnitude(expr: PrimExpr, of_variable: Callable[[PrimExpr], int]) -> int:
    """A bound on the absolute value of the integer `expr`, from those of its unknowns."""
    if isinstance(expr, Const):
        return abs(int(expr.value))
    if isinstance(expr, Var) or expr.kind == Kind.DATA:
        return of_variable(expr)
    operands = expr.operands[1:] if expr.op in ("select", "if") else expr.operands
    sides = [magnitude(operand, of_variable) for operand in operands]
    if expr.op in ("add", "sub", "mul"):
        return sides[0] * sides[1] if expr.op == "mul" else sum(sides)
    if expr.op in DIVISIONS:
        return sides[expr.op.endswith("mod")]
    return max(sides) if expr.op not in BITWISE else of_variable(Var("", "int64", Kind.DATA))


class Emitter:
    """Appends the ops of expressions to `lines`."""

    def __init__(self, place: Location) -> None:
        self.place = place
        # What the function starts with, so that nothing stands between its loops.
        self.preamble: list[str] = []
        self.lines: list[str] = []
        # The value of each variable and buffer that is in scope.
        self.values: dict[int, str] = {}
        # Variables that were used and never defined. Each must turn out to be a size.
        self.sizes: dict[int, tuple[Var, Location]] = {}
        # The scalar parameters that are also the size of a buffer.
        self.size_parameters: set[int] = set()
        # The variables that name an index which is computed, and may be anything.
        self.named_indices: set[int] = set()
        # For a variable that names data, the line that computes it.
        self.definitions: dict[int, tuple[list[str], int]] = {}
        self._defined: list[object] = []
        self._known: set[int] = set()
        self._shared: dict[str, str] = {}
        self._computed: dict[tuple[int, bool], str] = {}
        self._count = 0

    def error(self, text: str, place: Location | None = None) -> DiagnosticError:
        return DiagnosticError((place or self.place).render("error", text))

    def fresh(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def define(self, subject: Var | Buffer, value: str | None = None) -> str:
        # Kept alive, or its id could come back as another's.
        self._defined.append(subject)
        self._known.add(id(subject))
        self.values[id(subject)] = value or self.fresh()
        return self.values[id(subject)]

    def look_up(self, subject: Var | Buffer) -> str:
        if id(subject) in self.values:
            return self.values[id(subject)]
        is_new = id(subject) not in self._known
        if is_new and isinstance(subject, Var) and dtypes.is_unsigned(subject.dtype):
            raise self.error(f"{subject!r} is no parameter, and a size cannot be a {subject.dtype}")
        if not is_new or isinstance(subject, Buffer) or subject.kind != Kind.INDEX:
            raise self.error(f"{subject.name} is not defined at this point of the function")
        self.sizes.setdefault(id(subject), (subject, self.place))
        return f"%size{list(self.sizes).index(id(subject))}"

    @contextmanager
    def into(self, lines: list[str]) -> Iterator[None]:
        """Append to `lines` for a while. What is computed there is not used afterwards."""
        outer, computed = self.lines, self._computed
        self.lines, self._computed = lines, {}
        try:
            yield
        finally:
            self.lines, self._computed = outer, computed

    def begin_statement(self) -> None:
        self._computed = {}

    def emit(self, text: str, place: Location | None = None) -> str:
        name = self.fresh()
        self.lines.append(f"{name} = {text} {locate(place or self.place)}")
        return name

    def emit_check(self, condition: PrimExpr, message: str, values: Sequence[PrimExpr]) -> None:
        text = f"tir.check {self.value(condition)}, {dtypes.quote(message)}"
        if values:
            # A message reads each integer as signed.
            values = [v.astype("int64") if dtypes.is_unsigned(v.dtype) else v for v in values]
            shown = [self.index_value(v) if v.kind == Kind.INDEX else self.value(v) for v in values]
            types = [
                "index" if v.kind == Kind.INDEX else dtypes.MLIR_TYPES[v.dtype] for v in values
            ]
            text += f" ({', '.join(shown)} : {', '.join(types)})"
        self.lines.append(f"{text} {locate(self.place)}")

    def share(self, text: str) -> str:
        """The value of an op that needs nothing but parameters."""
        if text not in self._shared:
            with self.into(self.preamble):
                self._shared[text] = self.emit(text)
        return self._shared[text]

    def _is_positive_where_used(self, divisor: PrimExpr) -> bool:
        """Whether tir's division, which takes a divisor below 1 for 1, serves."""
        number = as_int(divisor)
        if number is not None:
            return number > 0
        if divisor.op in ("mul", "add", *DIVISION_SYMBOLS):
            return all(map(self._is_positive_where_used, divisor.operands))
        return isinstance(divisor, Var) and (
            id(divisor) not in self._known or id(divisor) in self.size_parameters
        )

    def index(self, expr: PrimExpr, wraps: bool = False) -> str:
        """`expr` as an index expression of tir: an ideal integer, unless it `wraps`.

        Then the parts that could overflow, and are divided, become values of their own.
        """
        if isinstance(expr, Const) and abs(expr.value) < (LARGE if wraps else 2**63):
            return f"({expr.value})"
        if expr.kind == Kind.DATA or expr.size > MAX_INDEX_SIZE:
            return self.index_value(expr)
        return self._index_of_parts(expr, wraps) or self.index_value(expr)

    def _wrapped(self, expr: PrimExpr) -> str:
        """`expr` as an index expression whose ideal value is the one that wraps."""
        return self.index(expr, True) if self._fits(expr) else self.index_value(expr)

    def _fits(self, expr: PrimExpr) -> bool:
        """Whether `expr` stays far from overflow for any values of its variables."""

        def of_variable(variable: PrimExpr) -> int:
            if variable.kind != Kind.INDEX and id(variable) not in self.size_parameters:
                return 1 << (dtypes.bits(variable.dtype) - (not dtypes.is_unsigned(variable.dtype)))
            return 2**63 if id(variable) in self.named_indices else 2**48

        return expr.size <= MAX_INDEX_SIZE and magnitude(expr, of_variable) < 2**60

    def _index_of_parts(self, expr: PrimExpr, wraps: bool) -> str | None:
        if expr.op == "cast":
            return self.index(expr.operands[0], wraps)
        symbol = INDEX_SYMBOLS.get(expr.op)
        if expr.op in DIVISION_SYMBOLS and self._is_positive_where_used(expr.operands[1]):
            symbol = DIVISION_SYMBOLS[expr.op]
        # Tir's ceildiv adds to its dividend.
        if not symbol or (wraps and symbol == "ceildiv" and not self._fits(expr.operands[0])):
            return None
        if wraps and expr.op in DIVISIONS:
            parts = [self._wrapped(operand) for operand in expr.operands]
        elif wraps and expr.size <= MAX_INDEX_SIZE and magnitude(expr, lambda _: 1) >= LARGE:
            parts = [self.index_value(operand) for operand in expr.operands]
        else:
            parts = [self.index(operand, wraps) for operand in expr.operands]
        return "(" + f" {symbol} ".join(parts) + ")"

    def conditions(self, expr: PrimExpr, wraps: bool = False) -> list[str] | None:
        """`expr` as conditions of tir, if it compares indices and nothing else."""
        parts, pending = [], [expr]
        while pending:
            part = pending.pop()
            if part.op == "bitand":
                pending += reversed(part.operands)
            elif part.op in RELATIONS and max(x.kind for x in part.operands) == Kind.INDEX:
                parts.append(part)
            else:
                return None
        side = self._wrapped if wraps else self.index
        return [f" {RELATIONS[p.op]} ".join(map(side, p.operands)) for p in parts]

    def size_value(self, expr: PrimExpr) -> str:
        """`expr` as an `index` that has the same terms as an extent would."""
        parts = None
        if expr.kind != Kind.DATA and expr.size <= MAX_INDEX_SIZE:
            parts = self._index_of_parts(expr, wraps=False)
        return self.emit(f"tir.index {parts}") if parts else self.index_value(expr)

    def index_value(self, expr: PrimExpr) -> str:
        """`expr` as a value of the type `index`."""
        return self._compute(expr, as_index=True)

    def value(self, expr: PrimExpr) -> str:
        """`expr` as a value of its dtype."""
        return self._compute(expr, as_index=False)

    def subscripts(self, element: Load) -> str:
        indices = ", ".join(map(self.index, element.operands))
        return f"{self.look_up(element.buffer)}[{indices}] : {memref_type(element.buffer)}"

    def load(self, element: Load) -> str:
        return self.emit(f"tir.load {self.subscripts(element)}")

    def _compute(self, expr: PrimExpr, as_index: bool) -> str:
        key = (id(expr), as_index)
        if key in self._computed:
            return self._computed[key]
        self._defined.append(expr)
        # A long sum leans to the left. Its start comes first, to keep this recursion shallow.
        spine = [expr]
        while spine[-1].op in OPS and (spine[-1].kind == Kind.DATA) != as_index:
            spine.append(spine[-1].operands[0])
        for part in reversed(spine[64:-1:64]):
            self._compute(part, as_index)

        outer, self.place = self.place, expr.location or self.place
        try:
            result = self._compute_index(expr) if as_index else self._compute_typed(expr)
        finally:
            self.place = outer
        # Integers that hold no data are cheap, and sharing them would give them a name in print.
        if expr.kind == Kind.DATA or expr.size > 32:
            self._computed[key] = result
        return result

    def _to_index(self, expr: PrimExpr) -> str:
        if expr.kind == Kind.INDEX:
            return self.index_value(expr)
        if dtypes.is_float(expr.dtype):
            raise self.error(f"a {expr.dtype} cannot be an index")
        op = "index_castui" if _sign(expr.dtype) == "u" else "index_cast"
        text = f"arith.{op} {self.value(expr)} : {dtypes.MLIR_TYPES[expr.dtype]} to index"
        is_parameter = isinstance(expr, Var) and (
            expr.kind == Kind.PLAIN or self.look_up(expr).startswith("%argument")
        )
        if id(expr) not in self.definitions:
            return self.share(text) if is_parameter else self.emit(text)
        # One cast, beside the definition: the analyses would take two for different values.
        if text not in self._shared:
            lines, position = self.definitions[id(expr)]
            with self.into([]):
                self._shared[text] = self.emit(text)
                lines[position] += f"\n{self.lines[0]}"
        return self._shared[text]

    def _compute_index(self, expr: PrimExpr) -> str:
        if isinstance(expr, Const):
            return self.share(f"arith.constant {expr.value} : index")
        if isinstance(expr, Var):
            return self.look_up(expr) if expr.kind == Kind.INDEX else self._to_index(expr)
        if expr.kind == Kind.DATA:
            return self._to_index(expr)
        if expr.op == "to_index":
            (source,) = expr.operands
            is_number = isinstance(source, Const) and source.kind == Kind.PLAIN
            return self.index_value(source) if is_number else self._to_index(source)
        parts = self._index_of_parts(expr, wraps=True)
        return self.emit(f"tir.index {parts}") if parts else self._operate(expr, "index")

    def _compute_typed(self, expr: PrimExpr) -> str:
        type_ = dtypes.MLIR_TYPES[expr.dtype]
        if expr.kind == Kind.INDEX:
            return self.emit(f"arith.index_cast {self.index_value(expr)} : index to {type_}")
        if isinstance(expr, Const):
            return self.share(f"arith.constant {dtypes.literal(expr.value, expr.dtype)}")
        if isinstance(expr, Var):
            return self.look_up(expr)
        if isinstance(expr, Load):
            return self.load(expr)
        if isinstance(expr, Checked):
            result, condition, *shown = expr.operands
            self.emit_check(condition, expr.message, shown)
            return self.value(result)
        if expr.op == "cast":
            return self._cast(expr.operands[0], expr.dtype)
        if expr.op == "bitcast":
            source = dtypes.MLIR_TYPES[expr.operands[0].dtype]
            return self.emit(f"arith.bitcast {self.value(expr.operands[0])} : {source} to {type_}")
        if expr.op in COMPARISONS or expr.op == "isnan":
            return self._compare(expr)
        return self._operate(expr, type_)

    def _cast(self, source: PrimExpr, dtype: str) -> str:
        to, from_ = dtypes.MLIR_TYPES[dtype], source.dtype
        if source.kind == Kind.INDEX:
            from_ = dtype if dtypes.is_integer(dtype) else "int64"
            type_ = dtypes.MLIR_TYPES[from_]
            value = self.emit(f"arith.index_cast {self.index_value(source)} : index to {type_}")
        else:
            value = self.value(source)
        if dtypes.MLIR_TYPES[from_] == to:
            return value
        if (
            dtypes.is_float(from_)
            and dtypes.is_float(dtype)
            and dtypes.bits(from_) == dtypes.bits(dtype)
        ):
            value = self.emit(f"arith.extf {value} : {dtypes.MLIR_TYPES[from_]} to f32")
            from_ = "float32"
        sign, widens = _sign(from_), dtypes.bits(dtype) > dtypes.bits(from_)
        if dtypes.is_float(from_) and dtypes.is_float(dtype):
            op = "extf" if widens else "truncf"
        elif dtypes.is_float(from_):
            op = f"fpto{_sign(dtype)}i"
        else:
            op = f"{sign}itofp" if dtypes.is_float(dtype) else f"ext{sign}i" if widens else "trunci"
        return self.emit(f"arith.{op} {value} : {dtypes.MLIR_TYPES[from_]} to {to}")

    def _compare(self, expr: PrimExpr) -> str:
        as_index = max(operand.kind for operand in expr.operands) == Kind.INDEX
        dtype = expr.operands[0].dtype
        values = [self._compute(operand, as_index) for operand in expr.operands]
        if expr.op == "isnan":
            op = "cmpf uno"
        elif dtypes.is_float(dtype):
            op = "cmpf une" if expr.op == "ne" else f"cmpf o{expr.op}"
        else:
            op = f"cmpi {expr.op}" if expr.op in ("eq", "ne") else f"cmpi {_sign(dtype)}{expr.op}"
        type_ = "index" if as_index else dtypes.MLIR_TYPES[dtype]
        return self.emit(f"arith.{op}, {values[0]}, {values[-1]} : {type_}")

    def _operate(self, expr: PrimExpr, type_: str) -> str:
        def get(operand: PrimExpr) -> str:
            return self._compute(operand, type_ == "index")

        if expr.op == "select":
            flag, *sides = expr.operands
            listed = ", ".join([self.value(flag), *map(get, sides)])
            return self.emit(f"arith.select {listed} : {type_}")
        if expr.op == "if":
            condition, arms = self.value(expr.operands[0]), []
            for side in expr.operands[1:]:
                with self.into([]):
                    result = get(side)
                    arms.append("\n".join([*self.lines, f"scf.yield {result} : {type_}"]))
            return self.emit(
                f"scf.if {condition} -> {type_} {{\n{arms[0]}\n}} else {{\n{arms[1]}\n}}"
            )
        values = [get(operand) for operand in expr.operands]
        if dtypes.is_unsigned(expr.dtype) and expr.op in UNSIGNED_OPS:
            return self.emit(f"{UNSIGNED_OPS[expr.op]} {', '.join(values)} : {type_}")
        if expr.op == "floormod":
            a, b = values
            quotient = self.emit(f"arith.floordivsi {a}, {b} : {type_}")
            product = self.emit(f"arith.muli {quotient}, {b} : {type_}")
            return self.emit(f"arith.subi {a}, {product} : {type_}")
        name = OPS[expr.op][dtypes.is_float(expr.dtype)] if expr.op in OPS else f"math.{expr.op}"
        return self.emit(f"{name} {', '.join(values)} : {type_}")
