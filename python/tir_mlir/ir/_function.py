"""A function of tir."""

from collections.abc import Mapping
from typing import Any

from .. import _core
from .._front import dtypes
from ._printable import Printable


class PrimFunc(Printable):
    """An immutable function, as `T.prim_func` and `te.create_prim_func` make it."""

    _function: str
    # Whether `I.ir_module` takes that name, and not the one that the class binds it to.
    _keeps_name = False

    def __init__(self, _bytecode: bytes, _function: str, /) -> None:
        if not isinstance(_bytecode, bytes):
            raise TypeError("make a PrimFunc with T.prim_func or te.create_prim_func")
        self._bytecode, self._function = _bytecode, _function

    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of what `T.func_attr` and `with_attr` have set."""
        return _core.get_attributes(self._bytecode, self._function)

    def with_attr(
        self, attr_key_or_dict: str | Mapping[str, object], attr_value: object = None
    ) -> "PrimFunc":
        """A copy with one more attribute, or with several."""
        given = attr_key_or_dict
        return self._with(
            self.attrs | ({given: attr_value} if isinstance(given, str) else dict(given))
        )

    def with_attrs(self, attr_map: Mapping[str, object]) -> "PrimFunc":
        return self.with_attr(attr_map)

    def without_attr(self, attr_key: str) -> "PrimFunc":
        return self._with({key: value for key, value in self.attrs.items() if key != attr_key})

    def _with(self, attributes: Mapping[str, object]) -> "PrimFunc":
        text = dtypes.attribute(attributes)
        return PrimFunc(_core.set_attributes(self._bytecode, self._function, text), self._function)

    def __call__(self, *arguments: object) -> None:
        raise TypeError(
            "a PrimFunc cannot be called: compile it with tir_mlir.build, or share code between "
            "functions with T.macro"
        )
