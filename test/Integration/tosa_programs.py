"""Writes TOSA programs, each with its inputs."""

from dataclasses import dataclass

import numpy as np

NAMES = {"b": "i1", "i": "i{}", "u": "ui{}", "f": "f{}"}
F32, I8, I16, I32, U8 = (np.dtype(x) for x in ("f4", "i1", "i2", "i4", "u1"))


def name_of(dtype):
    return dtype if isinstance(dtype, str) else NAMES[dtype.kind].format(8 * dtype.itemsize)


def array(name, *values, bits=64):
    return f"{name} = array<i{bits}: {', '.join(map(str, values))}>"


@dataclass
class Value:
    name: str
    shape: tuple
    dtype: object

    @property
    def type(self):
        if self.dtype is None:
            return f"!tosa.shape<{self.shape[0]}>"
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{name_of(self.dtype)}>"


class Net:
    """A size may be "?", and a shape "*"."""

    def __init__(self):
        self.lines, self.arguments, self.inputs, self.constants = [], [], [], []
        self.rng = np.random.default_rng(0)

    def random(self, shape, dtype):
        if dtype.kind == "f":
            return self.rng.uniform(-2, 2, shape).astype(dtype)
        if dtype.kind == "b":
            return self.rng.random(shape) < 0.5
        limits = np.iinfo(dtype)
        return self.rng.integers(max(limits.min, -9999), min(limits.max, 9999) + 1, shape, dtype)

    def given(self, data, shape=None):
        self.inputs.append(data)
        self.arguments.append(Value(f"%a{len(self.inputs)}", shape or data.shape, data.dtype))
        return self.arguments[-1]

    def input(self, *shape, dtype=F32, like=None):
        return self.given(self.random(shape, dtype), like)

    def op(self, name, operands, shape=None, dtype=0, attributes=""):
        shape = operands[0].shape if shape is None else shape
        result = Value(f"%{len(self.lines)}", shape, operands[0].dtype if dtype == 0 else dtype)
        self.lines.append(
            f"{result.name} = tosa.{name} {', '.join(x.name for x in operands)} {{{attributes}}}"
            f" : ({', '.join(x.type for x in operands)}) -> {result.type}"
        )
        return result

    def const(self, data, dtype=None, name=None):
        data = np.atleast_1d(np.asarray(data, dtype))
        result = Value(f"%{len(self.lines)}", data.shape, name or data.dtype)
        values = data.tolist() if name else f'"0x{data.tobytes().hex()}"'
        self.lines.append(
            f'{result.name} = "tosa.const"() {{values = dense<{values}> : {result.type}}}'
            f" : () -> {result.type}"
        )
        return result

    def weights(self, *shape, dtype=F32):
        data = self.random(shape, dtype)
        self.constants.append(data / dtype.type(8) if dtype.kind == "f" else data)
        return self.const(self.constants[-1])

    def shape(self, *sizes):
        result = Value(f"%{len(self.lines)}", (len(sizes),), None)
        self.lines.append(
            f"{result.name} = tosa.const_shape {{values = dense<{list(sizes)}> :"
            f" tensor<{len(sizes)}xindex>}} : () -> {result.type}"
        )
        return result

    def zero_point(self, x, value):
        return self.const(0 if x.dtype.kind == "f" else value % 256 if x.dtype == U8 else value,
                          x.dtype)  # fmt: skip

    def reshape(self, x, *shape):
        return self.op("reshape", [x, self.shape(*(-1 if s == "?" else s for s in shape))], shape)

    def transpose(self, x, *order):
        shape = tuple(x.shape[i] for i in order)
        return self.op("transpose", [x], shape, attributes=array("perms", *order, bits=32))

    def mul(self, x, y, shift=0, dtype=0):
        return self.op("mul", [x, y, self.const(shift, I8)], dtype=dtype)

    def reduce(self, kind, x, axis):
        shape = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        return self.op(f"reduce_{kind}", [x], shape, attributes=f"axis = {axis} : i32")

    def clamp(self, x, low, high):
        bounds = f"min_val = {low} : {name_of(x.dtype)}, max_val = {high} : {name_of(x.dtype)}"
        return self.op("clamp", [x], attributes=bounds)

    def matmul(self, x, y, points=(3, -2)):
        zeros = [self.zero_point(*pair) for pair in zip((x, y), points, strict=True)]
        wide = x.dtype if x.dtype.kind == "f" else I32
        return self.op("matmul", [x, y, *zeros], (*x.shape[:2], y.shape[2]), wide)

    def conv(self, x, weights, shape, kind="conv2d", pad=(1,) * 4, stride=(1, 1), dilation=(1, 1)):
        wide = x.dtype if x.dtype.kind == "f" else I32
        operands = [x, self.weights(*weights, dtype=x.dtype), self.weights(shape[-1], dtype=wide)]
        operands += [self.zero_point(x, -5), self.zero_point(x, 2)]
        attributes = [f"acc_type = {name_of(wide)}", array("stride", *stride)]
        if kind == "transpose_conv2d":
            attributes.append(array("out_pad", *pad))
        else:
            attributes += [array("pad", *pad), array("dilation", *dilation)]
        return self.op(kind, operands, shape, wide, ", ".join(attributes))

    def pool(self, kind, x, shape, kernel=2, stride=2, pad=(0,) * 4):
        attributes = [array("kernel", kernel, kernel), array("stride", stride, stride)]
        attributes.append(array("pad", *pad))
        operands = [x]
        if kind == "avg":
            operands += [self.zero_point(x, 4), self.zero_point(x, -7)]
            attributes.append(f"acc_type = {'f32' if x.dtype.kind == 'f' else 'i32'}")
        return self.op(f"{kind}_pool2d", operands, shape, attributes=", ".join(attributes))

    def rescale(self, x, dtype=I8, shift=40, rounding="SINGLE_ROUND", channels=1, bits=32,
                points=(0, 0)):  # fmt: skip
        multipliers = self.rng.integers(2 ** (bits - 2), 2 ** (bits - 1), channels)
        operands = [x, self.const(multipliers, f"i{bits // 8}"), self.const([shift] * channels, I8)]
        for point, own in zip(points, (x.dtype, dtype), strict=True):
            named = isinstance(own, str)
            operands.append(self.const(point, name=own) if named else self.const(point, own))
        flags = {
            "scale32": bits == 32,
            "per_channel": channels > 1,
            "input_unsigned": name_of(x.dtype)[0] == "u",
            "output_unsigned": name_of(dtype)[0] == "u",
        }
        attributes = "".join(f"{key} = {str(on).lower()}, " for key, on in flags.items())
        return self.op("rescale", operands, None, dtype, f"{attributes}rounding_mode = {rounding}")

    def softmax(self, x):
        axis = len(x.shape) - 1
        powers = self.op("exp", [self.op("sub", [x, self.reduce("max", x, axis)])])
        return self.mul(powers, self.op("reciprocal", [self.reduce("sum", powers, axis)]))

    def text(self, result, name="main"):
        arguments = ", ".join(f"{x.name}: {x.type}" for x in self.arguments)
        body = "\n".join([*self.lines, f"return {result.name} : {result.type}"])
        return f"func.func @{name}({arguments}) -> {result.type} {{\n{body}\n}}\n"


def activate(n, x):
    if x.dtype == F32:
        return n.clamp(x, "0.0", "6.0")
    return n.clamp(n.rescale(x, channels=x.shape[-1], points=(0, -20)), -20, 127)


def dense(n, x, width):
    y = n.matmul(x, n.weights(1, x.shape[-1], width, dtype=x.dtype))
    return n.op("add", [y, n.weights(1, 1, width, dtype=y.dtype)])


def perceptron(n, dtype, rows=9, width=40):
    x = n.input(1, rows, width, dtype=dtype)
    return dense(n, activate(n, dense(n, x, width)), 10)


def conv_net(n, dtype, side=10, width=12, batch=2):
    x = n.input(2, side, side, width, dtype=dtype, like=(batch, side, side, width))
    y = activate(n, n.conv(x, (width, 3, 3, width), x.shape))
    y = activate(n, n.conv(y, (3, 3, width, 1), x.shape, "depthwise_conv2d"))
    z = activate(n, n.conv(y, (width, 1, 1, width), x.shape, pad=(0,) * 4))
    y = n.op("add" if dtype == F32 else "maximum", [y, z])
    half = (batch, side // 2, side // 2, width)
    y = n.pool("avg", n.pool("max", y, half), half, kernel=3, stride=1, pad=(1,) * 4)
    return dense(n, n.reshape(y, 1, batch, half[1] * half[2] * width), 10)


def attention(n, dtype, heads=2, length=19, depth=8):
    q, k, v = (n.input(heads, length, depth, dtype=dtype) for _ in range(3))
    scores = n.matmul(q, n.transpose(k, 0, 2, 1))
    if dtype == F32:
        return n.matmul(n.softmax(n.mul(scores, n.const([[[0.25]]], F32))), v)
    table = n.const(np.exp((np.arange(256) - 255) / 30) * 127, I8)
    return n.matmul(n.op("table", [n.rescale(scores), table]), v)


def rows(n, count, limit, dtype=I32):
    return n.given(np.stack([n.rng.permutation(limit)[:count] for _ in range(2)]).astype(dtype))


def unary(name, dtype=F32, to=0):
    return lambda n: n.op(name, [n.input(3, 21, dtype=dtype)], dtype=to)


def binary(name, dtype=F32, to=0, attributes="", second=None):
    def make(n):
        x = n.input(3, 21, dtype=dtype)
        y = (
            n.given(n.rng.integers(*second, (1, 21), dtype))
            if second
            else n.input(1, 21, dtype=dtype)
        )
        return n.op(name, [x, y], None, to, attributes)

    return make


def resize(mode, dtype, to, offset=-1):
    def make(n):
        operands = [n.input(2, 4, 5, 3, dtype=dtype), n.shape(4, 2, 4, 2)]
        operands += [n.shape(offset, offset), n.shape(offset + 2, offset + 2)]
        return n.op("resize", operands, (2, 8, 10, 3), to, f"mode = {mode}")

    return make


def wide_conv(n):
    """16-bit data sums in 48 bits."""
    operands = [n.input(1, 5, 5, 3, dtype=I16), n.weights(4, 3, 3, 3, dtype=I8)]
    operands += [n.const([2**33, -5, 0, 7], name="i48"), n.const(0, I16), n.const(0, I8)]
    attributes = [array("pad", 1, 1, 1, 1), array("stride", 1, 1), array("dilation", 1, 1)]
    sums = n.op("conv2d", operands, (1, 5, 5, 4), "i48", ", ".join([*attributes, "acc_type = i48"]))
    return n.rescale(sums, I16, shift=33, bits=16)


BOOL = np.dtype(bool)
# Each gives its result for a `Net`. Stock MLIR can run them all.
CASES = {
    **{
        f"{make.__name__}_{name_of(dtype)}": lambda n, make=make, dtype=dtype: make(n, dtype)
        for make in (perceptron, conv_net, attention)
        for dtype in (F32, I8)
    },
    "dynamic_conv_net": lambda n: conv_net(n, F32, batch="?"),
    **{name: unary(name) for name in ["abs", "ceil", "floor", "exp", "sin", "cos", "tanh"]},
    **{name: unary(name) for name in ["sigmoid", "erf", "log", "rsqrt", "reciprocal", "identity"]},
    **{name: unary(name, I32) for name in ("bitwise_not", "clz")},
    **{name: binary(name) for name in ("sub", "maximum", "minimum", "pow")},
    **{name: binary(name, to=BOOL) for name in ("equal", "greater", "greater_equal")},
    **{f"bitwise_{name}": binary(f"bitwise_{name}", I8) for name in ("and", "or", "xor")},
    **{f"logical_{name}": binary(f"logical_{name}", BOOL) for name in ("and", "or", "xor")},
    **{f"{side}_shift": binary(f"logical_{side}_shift", I16, second=(0, 16))
       for side in ("left", "right")},
    "rounding_shift": binary("arithmetic_right_shift", I32, 0, "round = true", (0, 12)),
    "intdiv": binary("intdiv", I32, second=(1, 99)),
    **{
        f"cast_{name_of(a)}_{name_of(b)}": unary("cast", a, b)
        for a, b in [(F32, I8), (I32, F32), (I8, I32), (I32, I8), (I8, BOOL), (BOOL, I16)]
    },
    **{f"reduce_{x}": lambda n, x=x: n.reduce(x, n.input(3, 7, 5), 1)
       for x in ("min", "max", "sum", "product")},
    **{f"reduce_{x}": lambda n, x=x: n.reduce(x, n.input(9, 2, dtype=BOOL), 1)
       for x in ("all", "any")},
    **{
        f"rescale_{mode}": lambda n, mode=mode: n.rescale(
            n.input(5, 21, dtype=I32), I16, 33, f"{mode}_ROUND", channels=21
        )
        for mode in ("SINGLE", "DOUBLE")
    },
    "rescale_from_unsigned": lambda n: n.rescale(
        n.input(50, dtype=U8), I8, 30, points=(200, -3)
    ),
    "rescale_to_unsigned": lambda n: n.rescale(n.input(50, dtype=I8), U8, 30, points=(5, 130)),
    "rescale_16_bits": lambda n: n.rescale(n.input(50, dtype=I16), I8, 21, bits=16),
    "wide_conv": wide_conv,
    "shifted_mul": lambda n: n.mul(n.input(33, dtype=I32), n.input(33, dtype=I32), 7),
    "widening_mul": lambda n: n.mul(n.input(33, dtype=I8), n.input(33, dtype=I8), dtype=I32),
    "negate": lambda n: n.op("negate", [n.input(70, dtype=I8), n.const(9, I8), n.const(-4, I8)]),
    "select": lambda n: n.op(
        "select", [n.input(3, 1, dtype=BOOL), n.input(3, 9), n.input(1, 9)], (3, 9), F32
    ),
    "table_i16": lambda n: n.op(
        "table", [n.input(70, dtype=I16), n.weights(513, dtype=I16)], dtype=I32
    ),
    "argmax": lambda n: n.op("argmax", [n.input(5, 37)], (5,), I32, "axis = 1 : i32"),
    "conv_strided": lambda n: n.conv(
        n.input(1, 9, 11, 3), (5, 3, 2, 3), (1, 5, 5, 5), "conv2d", (1, 1, 0, 1), (2, 2), (1, 3)
    ),
    "conv_dynamic_image": lambda n: n.conv(
        n.input(1, 6, 7, 3, like=(1, "?", "?", 3)), (5, 3, 3, 3), (1, "?", "?", 5)
    ),
    "conv3d": lambda n: n.conv(
        n.input(1, 3, 4, 5, 2), (3, 3, 3, 3, 2), (1, 3, 4, 5, 3), "conv3d", (1,) * 6,
        (1,) * 3, (1,) * 3,
    ),
    "depthwise_multiplier": lambda n: n.conv(
        n.input(1, 5, 5, 3, dtype=I8), (3, 3, 3, 2), (1, 5, 5, 6), "depthwise_conv2d"
    ),
    **{
        f"transpose_conv_{name_of(dtype)}_{stride}": lambda n, dtype=dtype, stride=stride: n.conv(
            n.input(1, 4, 4, 3, dtype=dtype), (2, 3, 3, 3), (1, 3 * stride + 3, 3 * stride + 3, 2),
            "transpose_conv2d", (0,) * 4, (stride, stride),
        )
        for dtype, stride in ((F32, 1), (F32, 2), (I8, 2))
    },
    "resize_nearest": resize("NEAREST_NEIGHBOR", I8, I8),
    "resize_bilinear": resize("BILINEAR", F32, F32),
    "resize_bilinear_i8": resize("BILINEAR", I8, I32, offset=0),
    "gather": lambda n: n.op("gather", [n.input(2, 9, 5), rows(n, 4, 9)], (2, 4, 5)),
    "scatter": lambda n: n.op("scatter", [n.input(2, 9, 5), rows(n, 4, 9), n.input(2, 4, 5)]),
    "concat": lambda n: n.op(
        "concat", [n.input(2, 3, like=("?", 3)), n.input(2, 4, like=("?", 4))], ("?", 7),
        attributes="axis = 1 : i32",
    ),
    "pad": lambda n: n.op(
        "pad", [n.input(2, 3, like=("?", 3)), n.shape(1, 0, 2, 3), n.input(1)], ("?", 8)
    ),
    "slice": lambda n: n.op("slice", [n.input(5, 7), n.shape(1, 2), n.shape(3, 4)], (3, 4)),
    "tile": lambda n: n.op("tile", [n.input(2, 3, like=("?", 3)), n.shape(2, 3)], ("?", 9)),
    "reverse": lambda n: n.op(
        "reverse", [n.input(4, 19, like=(4, "?"))], attributes="axis = 1 : i32"
    ),
    "reshape": lambda n: n.reshape(n.input(4, 6, like=("?", 6)), 3, "?", 2),
    "dynamic_broadcast": lambda n: n.op(
        "add", [n.input(1, 9, like=("?", "?")), n.input(4, 1, like=("?", "?"))]
    ),
    "dynamic_matmul": lambda n: n.matmul(
        n.input(2, 5, 7, like=("?",) * 3), n.input(2, 7, 3, like=("?",) * 3)
    ),
}  # fmt: skip
