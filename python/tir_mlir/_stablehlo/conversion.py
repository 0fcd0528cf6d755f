"""The steps from StableHLO to linalg. jaxlib's pass comes last, and takes all that is left."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from jaxlib.mlir import ir

from ..error import DiagnosticError
from . import (
    algebra,
    arithmetic,
    checks,
    composites,
    control,
    convolutions,
    indexing,
    movement,
    ordering,
    reading,
    reductions,
    stages,
    windows,
)
from . import builder as b
from .builder import Op, Value
from .sizes import Sizes

# They give their operands back. On one device, a sharding says nothing.
_HINTS = {
    "@LayoutConstraint",
    "@Sharding",
    "@annotate_device_placement",
    "@xla.sdy.FuncResultSharding",
    "sdy.propagation_barrier",
    "sdy.reshard",
    "sdy.sharding_constraint",
    "sdy.sharding_group",
    "stablehlo.optimization_barrier",
}
# The ops of CHLO that are not expanded, with the custom calls that older exports have for them.
_WHOLE = {"chlo.erf": "mhlo.erf", "chlo.top_k": "mhlo.topk"}
_CONTROL = {
    "stablehlo.case": control.convert_case,
    "stablehlo.if": control.convert_if,
    "stablehlo.while": control.convert_while,
}
# Each returns the op's results, or None to leave it to jaxlib.
_CONVERTERS: dict[str, Callable[[Op, Sizes], Sequence[Value] | None]] = {
    "@AllocateBuffer": arithmetic.convert_allocation,
    "@ApproxTopK": ordering.convert_approximate_top_k,
    "@mhlo.erf": arithmetic.convert_erf,
    "@mhlo.topk": ordering.convert_top_k,
    "@shape_assertion": checks.convert_assertion,
    "@stablehlo.dynamic_approx_top_k": ordering.convert_approximate_top_k,
    "@stablehlo.dynamic_reduce_window": windows.convert_dynamic_reduce_window,
    "@stablehlo.dynamic_top_k": ordering.convert_top_k,
    "stablehlo.concatenate": movement.convert_concatenate,
    "stablehlo.constant": arithmetic.convert_constant,
    "stablehlo.convolution": convolutions.convert_convolution,
    "stablehlo.dot_general": arithmetic.convert_dot,
    "stablehlo.dynamic_broadcast_in_dim": movement.convert_broadcast,
    "stablehlo.dynamic_conv": convolutions.convert_convolution,
    "stablehlo.dynamic_gather": indexing.convert_gather,
    "stablehlo.dynamic_iota": movement.convert_iota,
    "stablehlo.dynamic_pad": movement.convert_pad,
    "stablehlo.dynamic_reshape": movement.convert_reshape,
    "stablehlo.dynamic_slice": indexing.convert_slice,
    "stablehlo.dynamic_update_slice": indexing.convert_update_slice,
    "stablehlo.gather": indexing.convert_gather,
    "stablehlo.get_dimension_size": movement.convert_size,
    "stablehlo.pad": movement.convert_pad,
    "stablehlo.real_dynamic_slice": movement.convert_real_dynamic_slice,
    "stablehlo.reduce": reductions.convert_reduce,
    "stablehlo.reduce_window": windows.convert_reduce_window,
    "stablehlo.reshape": movement.convert_reshape,
    "stablehlo.reverse": movement.convert_reverse,
    "stablehlo.scatter": indexing.convert_scatter,
    "stablehlo.select_and_scatter": windows.convert_select_and_scatter,
    "stablehlo.sort": ordering.convert_sort,
    "stablehlo.transpose": arithmetic.convert_transposed_dot,
}
_FOREIGN = ("chlo.", "mhlo.", "sdy.", "stablehlo.", "vhlo.")


def to_linalg(program: object) -> str:
    """A module in upstream's dialects and ours. It is text, since jaxlib's bytecode is too new."""
    with reading.make_context():
        try:
            return _convert(reading.read(program))
        except ir.MLIRError as error:
            lines = [
                checks.find_line(ir.Location.from_attr(each.location.attr)).render(
                    "error", each.message
                )
                for each in error.error_diagnostics
            ]
            raise DiagnosticError("\n".join(lines) or str(error)) from None


def _convert(module: Op) -> str:
    is_from_jax = "jax.uses_shape_polymorphism" in module.attributes
    _inline_calls(module)
    _check_types(module)
    _keep_chlo_whole(module)
    reading.run_passes(
        module, "func.func(chlo-legalize-to-stablehlo,stablehlo-legalize-deprecated-ops),cse"
    )
    # From the inside out, and from the start: a loop may be counted by what an earlier one gives.
    for op in list(b.walk(module, inner_first=True)):
        if op.name in _CONTROL:
            with ir.InsertionPoint(op), op.location:
                _replace(op, _CONTROL[op.name](op))
            op.erase()
    algebra.rewrite(module)
    reading.run_passes(module, "cse")
    _convert_ops(module, is_from_jax)
    _drop_metadata(module)
    reading.run_passes(module, "cse,func.func(stablehlo-legalize-to-linalg)")
    for op in b.walk(module):
        if op.name.startswith(_FOREIGN):
            raise checks.refuse(op)
    composites.make_regions_scalar(module)
    text: str = module.get_asm(enable_debug_info=True)
    return text


def _replace(op: Op, values: Sequence[Value]) -> None:
    for result, value in zip(op.results, values, strict=False):
        result.replace_all_uses_with(b.conform(value, result.type))


def _get_functions(module: Op) -> list[Op]:
    ops = [op.operation for op in module.regions[0].blocks[0].operations]
    return [op for op in ops if op.name == "func.func"]


def _inline_calls(module: Op) -> None:
    """JAX makes a function of each `jnp` call. Nothing would be fused or raised across those."""
    symbols = ir.SymbolTable(module)
    done: dict[str, bool] = {}

    def flatten(function: Op) -> None:
        done[function.attributes["sym_name"].value] = False
        for op in list(b.walk(function)):
            name = checks.get_name(op)
            key = {"func.call": "callee", "stablehlo.composite": "decomposition"}.get(op.name)
            if name not in _HINTS and (not key or name in _WHOLE):
                continue
            values = list(op.operands)
            with ir.InsertionPoint(op), op.location:
                if key:
                    target = op.attributes[key].value
                    callee = symbols[target].operation
                    if not callee.regions[0].blocks or done.get(target) is False:
                        raise checks.refuse(op, f"@{target} has no body, or calls itself")
                    if target not in done:
                        flatten(callee)
                    values = b.inline(callee, values, caller=op.location)
                _replace(op, values)
            op.erase()
        done[function.attributes["sym_name"].value] = True

    for function in _get_functions(module):
        if function.attributes["sym_name"].value not in done:
            flatten(function)
    reading.run_passes(module, "symbol-dce,cse")


def _check_types(module: Op) -> None:
    """Converters take every value for a ranked tensor."""
    for op in b.walk(module, inner_first=True):
        for value in [*op.operands, *op.results] if op.name.startswith(_FOREIGN) else ():
            if not isinstance(value.type, ir.RankedTensorType):
                raise checks.refuse(op, checks.advise(f"{checks.get_name(op)} {value.type}"))


def _keep_chlo_whole(module: Op) -> None:
    """Turns those of CHLO's ops that have a converter into custom calls, which are not expanded."""
    for op in list(b.walk(module)):
        if target := _WHOLE.get(checks.get_name(op)):
            with ir.InsertionPoint(op), op.location:
                types = [result.type for result in op.results]
                call = b.create(
                    "stablehlo.custom_call", op.operands, types, call_target_name=target
                )
                _replace(op, call.results)
            op.erase()


def _convert_ops(module: Op, is_from_jax: bool) -> None:
    ops = list(b.walk(module))
    sizes = Sizes(ops, is_from_jax)
    replaced = []
    # The first that fails is the one to name.
    for op in ops:
        if op.name == "stablehlo.custom_call" and checks.get_name(op) not in _CONVERTERS:
            raise checks.refuse(op)
    # From the last op back, so that a converter sees its operands as they were written.
    for op in reversed(ops):
        if not op.name.startswith(_FOREIGN):
            continue
        converter = _CONVERTERS.get(checks.get_name(op))
        is_empty = bool(op.results) and all(_is_empty(result) for result in op.results)
        if not converter and not is_empty:
            continue
        with ir.InsertionPoint(op), op.location:
            try:
                values = _make_empty(op) if is_empty or not converter else converter(op, sizes)
            except b.Unsupported as error:
                raise checks.refuse(op, str(error)) from None
            if values is not None:
                _replace(op, values)
                replaced.append(op)
    for op in replaced:
        op.erase()


def _is_empty(tensor: Value) -> bool:
    return bool(tensor.type.has_static_shape) and 0 in b.get_shape(tensor)


def _make_empty(op: Op) -> list[Value]:
    return [stages.empty(b.get_shape(result), b.get_element_type(result)) for result in op.results]


def _drop_metadata(module: Op) -> None:
    """Removes what our MLIR could not parse, and the functions that only custom calls named."""
    functions = _get_functions(module)
    has_main = any(function.attributes["sym_name"].value == "main" for function in functions)
    for op in [view.operation for view in module.regions[0].blocks[0].operations]:
        if op.name == "sdy.mesh" or (
            op in functions and has_main and op.attributes["sym_name"].value != "main"
        ):
            op.erase()
    for op in [module, *b.walk(module)]:
        for name in list(op.attributes):
            if name in ("arg_attrs", "res_attrs") or ("." in name and not name.startswith("tir.")):
                del op.attributes[name]
