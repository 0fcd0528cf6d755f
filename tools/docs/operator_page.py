"""Prints the reference page of the operators, from their registry."""

import inspect
import itertools
import sys

from tir_mlir import ops

HEAD = """\
<!-- Generated from the operators' definitions by `tools/dev docs`. Do not edit. -->

# Operators

Each is in `tir_mlir.ops`, and works as PyTorch's function of its name, unless it says otherwise.
[The guide](../operators.md) has what they share. *Floats* and *integers* are all
[element types](types.md) of those kinds."""


def describe_types(operator: ops.Operator) -> str:
    kinds = ["floats" if "float" in x else "integers" if "int" in x else x for x in operator.dtypes]
    return ", ".join(dict.fromkeys(kinds))


def describe(operator: ops.Operator) -> str:
    signature = inspect.signature(operator)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    takes_arrays = any("Tensor" in str(each.annotation) for each in signature.parameters.values())
    types = f"\n\nFor {describe_types(operator)}." if takes_arrays else ""
    call = f"{operator.name}{inspect.Signature(parameters)}"
    return f"### {operator.name}\n\n`{call}`\n\n{inspect.getdoc(operator)}{types}"


def main() -> None:
    def get_module(operator: ops.Operator) -> str:
        return operator.__module__

    index, sections = [], []
    for module, members in itertools.groupby(
        sorted(ops.registry().values(), key=get_module), get_module
    ):
        family, operators = module.rpartition(".")[2].capitalize(), list(members)
        index.append(f"- {family}: " + ", ".join(f"[{x.name}](#{x.name})" for x in operators))
        sections += [f"## {family}", inspect.getdoc(sys.modules[module]), *map(describe, operators)]
    print(HEAD, "\n".join(index), *sections, sep="\n\n")


if __name__ == "__main__":
    main()
