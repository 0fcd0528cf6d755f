"""Small programs that several tests share. `?` in a shape is a dynamic size."""

import re


def function(buffers, *body, temporaries=None, element="i32"):
    """`func.func @f` on `buffers`, a dict of names and shapes such as {"A": "4x?"}.

    In `body`, an access takes its type from its buffer, and `%A_1` is a size of A.
    """
    temporaries = temporaries or {}
    types = {
        name: shape
        if shape.startswith("memref")
        else f"memref<{shape}{'x' * bool(shape)}{element}>"
        for name, shape in (buffers | {n: s.split(" ")[0] for n, s in temporaries.items()}).items()
    }
    text = "\n".join(body)
    zero = "0.0" if "f" in element else "0"
    lines = [f"%zero = arith.constant {zero} : {element}"]
    lines += [f"%c{i} = arith.constant {i} : index" for i in range(3)]
    for name, dim in sorted(set(re.findall(r"%([A-Z])_(\d)", text + str(temporaries)))):
        lines.append(f"%{name}_{dim} = memref.dim %{name}, %c{dim} : {types[name]}")
    for name, shape in temporaries.items():
        sizes = shape.partition(" ")[2]
        lines.append(f'%{name} = tir.alloc_buffer "{name}" {sizes} : {types[name]}')
    lines.append(re.sub(r"%([A-Z])\[[^\]]*\]", lambda m: f"{m[0]} : {types[m[1]]}", text))
    parameters = ", ".join(f"%{name}: {types[name]}" for name in buffers)
    return f"func.func @f({parameters}) {{\n" + "\n".join(lines) + "\nreturn\n}\n"


def nest(name, loops, body, reduce=(), where=""):
    """A block with one iterator `%vi` for each of `loops`, such as {"i": 4}."""
    opening = "".join(f"tir.for %{loop} in {extent} {{\n" for loop, extent in loops.items())
    iterators = ", ".join(
        f"{'reduce' if loop in reduce else 'spatial'} %v{loop} in {extent} = %{loop}"
        for loop, extent in loops.items()
    )
    where = f"where ({where})" if where else ""
    return f'{opening}tir.block "{name}" ({iterators}) {where} {{\n{body}\n}}' + "}" * len(loops)


def copy(source, target):
    return f"%x = tir.load {source}\ntir.store %x, {target}"


def combine(operator, first, second, target, element="i32"):
    return f"""%lhs = tir.load {first}
      %rhs = tir.load {second}
      %result = arith.{operator} %lhs, %rhs : {element}
      tir.store %result, {target}"""


def row_sum(rows=5, columns=7, init=True, operator="addi", element="i32"):
    """S[r] = the sum of X[r, :]."""
    body = "tir.init { tir.store %zero, %S[%vr] }\n" * init
    body += combine(operator, "%S[%vr]", "%X[%vr, %vc]", "%S[%vr]", element)
    loops = {"r": "%X_0" if rows == "?" else rows, "c": "%X_1" if columns == "?" else columns}
    buffers = {"X": f"{rows}x{columns}", "S": str(rows)}
    return function(buffers, nest("sum", loops, body, reduce="c"), element=element)


def chain(size=10):
    """Y = 2 * X in block "double", then Z = Y + X in block "add"."""
    extent, shape = ("%X_0", "? (%X_0)") if size == "?" else (size, str(size))
    return function(
        {"X": str(size), "Z": str(size)},
        nest("double", {"i": extent}, combine("addi", "%X[%vi]", "%X[%vi]", "%Y[%vi]")),
        nest("add", {"j": extent}, combine("addi", "%Y[%vj]", "%X[%vj]", "%Z[%vj]")),
        temporaries={"Y": shape},
    )


def blur():
    """T = X in block "copy", then Y[i] = T[i] + T[i + 2] in block "blur"."""
    return function(
        {"X": "13", "Y": "11"},
        nest("copy", {"i": 13}, copy("%X[%vi]", "%T[%vi]")),
        nest("blur", {"j": 11}, combine("addi", "%T[%vj]", "%T[%vj + 2]", "%Y[%vj]")),
        temporaries={"T": "13"},
    )


def skew():
    """A[i + 1, j] = A[i, j + 1], with both axes marked spatial."""
    body = copy("%A[%vi, %vj + 1]", "%A[%vi + 1, %vj]")
    return function({"A": "6x8"}, nest("skew", {"i": 5, "j": 7}, body))


def steps(text):
    """A schedule in which `@name` is the block, and `$name` the loop, of that name."""
    lines = []
    for number, line in enumerate(re.split(r"[;\n]", text)):
        for sigil, name in dict.fromkeys(re.findall(r"([@$])(\w+)", line)):
            kind = "block" if sigil == "@" else "loop"
            lines.append(f'%{kind}_{name}_{number} = tir.get_{kind} "{name}" in %root')
            line = re.sub(rf"\{sigil}{name}\b", f"%{kind}_{name}_{number}", line)
        lines.append(re.sub(r"^\s*(%[^=]*= )?(?=\w)", r"\1tir.", line))
    return "\n".join(lines)
