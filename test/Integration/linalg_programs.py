"""Random linalg programs on small whole numbers, so that every order of a sum is exact."""

import random
from dataclasses import dataclass

import numpy as np

SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 33, 40, 70]
MAX_ELEMENTS = 40_000


@dataclass
class Tensor:
    name: str
    shape: tuple
    # For each dimension, whether its type hides the size.
    hidden: tuple
    # No element is larger than this.
    bound: int


class Program:
    """One function. Each op takes earlier results or new arguments, and gives one more result."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.seed, self.lines, self.arguments, self.values, self.used = seed, [], [], [], set()
        self.element = rng.choice(["f32", "f32", "f32", "i32", "f64"])
        self.dtype = {"f32": np.float32, "f64": np.float64, "i32": np.int32}[self.element]
        self.is_dynamic = rng.random() < 0.3
        makers = [self.map] * 4 + [self.contract, self.reduce, self.matmul] * 2
        makers += [self.convolve, self.pad, self.slice, self.reshape, self.concat, self.gather]
        makers += [self.pack, self.argmax]
        while len(self.values) < 2 + seed % 6:
            rng.choice(makers)()
        self.results = [v for v in self.values if v.name not in self.used or rng.random() < 0.1]

    # Text.

    def type(self, tensor):
        sizes = (
            "?" if hide else size for size, hide in zip(tensor.shape, tensor.hidden, strict=True)
        )
        return f"tensor<{''.join(f'{size}x' for size in sizes)}{self.element}>"

    def typed(self, *tensors):
        return f"{', '.join(t.name for t in tensors)} : {', '.join(map(self.type, tensors))}"

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def define(self, text, shape, hidden, bound, is_value=True):
        """`TYPE` in `text` is that of the result."""
        tensor = Tensor("", tuple(shape), tuple(hidden), bound)
        tensor.name = self.emit(text.replace("TYPE", self.type(tensor)))
        self.values += [tensor] * is_value
        return tensor

    def number(self, value):
        return self.emit(f"arith.constant {value}{'.0' * (self.element != 'i32')} : {self.element}")

    def op(self, name):
        if self.element != "i32":
            return f"arith.{name.replace('max', 'maximum').replace('min', 'minimum')}f"
        return f"arith.{name}{'s' * (name in ('max', 'min'))}i"

    def text(self):
        parameters = ", ".join(f"{a.name}: {self.type(a)}" for a in self.arguments)
        head = f"func.func @main({parameters}) -> ({', '.join(map(self.type, self.results))}) {{"
        return "\n  ".join([head, *self.lines, f"return {self.typed(*self.results)}"]) + "\n}\n"

    def inputs(self):
        rng = np.random.default_rng(self.seed)
        return [rng.integers(-3, 4, a.shape).astype(self.dtype) for a in self.arguments]

    # Operands.

    def size(self):
        return self.rng.choice(SIZES)

    def argument(self, shape):
        """A new argument, or a constant."""
        shape = tuple(shape)
        if np.prod(shape) <= 1500 and self.rng.random() < 0.2:
            data = np.random.default_rng(len(self.lines)).integers(-3, 4, shape)
            data = (data if self.element == "i32" else data.astype(float)).tolist()
            text = f"arith.constant dense<{data}> : TYPE"
            return self.define(text, shape, [False] * len(shape), 3, is_value=False)
        hidden = tuple(self.is_dynamic and self.rng.random() < 0.7 for _ in shape)
        self.arguments.append(Tensor(f"%arg{len(self.arguments)}", shape, hidden, 3))
        return self.arguments[-1]

    def pick(self, ranks=(1, 2, 3), bound=2**20, shape=None):
        """Mostly a recent result that fits."""
        fitting = [
            v
            for v in self.values
            if (v.shape == tuple(shape) if shape else len(v.shape) in ranks)
            and v.bound <= bound
            and np.prod(v.shape) <= MAX_ELEMENTS
        ]
        if fitting and self.rng.random() < 0.85:
            chosen = self.rng.choice(fitting[-3:])
            self.used.add(chosen.name)
            return chosen
        while shape is None or (np.prod(shape) > MAX_ELEMENTS and ranks):
            shape = [self.size() for _ in range(self.rng.choice(ranks))]
        return self.argument(shape)

    def like(self, shape, bound=2**20):
        return self.pick((), bound, shape) if shape else self.argument(())

    def dim(self, tensor, dim):
        return self.emit(
            f"tensor.dim {tensor.name}, {self.emit(f'arith.constant {dim} : index')} : "
            + self.type(tensor)
        )

    def empty(self, dims):
        """Each of `dims` is a size, or a tensor and one of its dimensions."""
        hidden = [not isinstance(d, int) and d[0].hidden[d[1]] for d in dims]
        sizes = ", ".join(self.dim(*d) for d, hide in zip(dims, hidden, strict=True) if hide)
        shape = [d if isinstance(d, int) else d[0].shape[d[1]] for d in dims]
        return self.define(f"tensor.empty({sizes}) : TYPE", shape, hidden, 0, is_value=False)

    def start(self, dims):
        """What a reduction accumulates into: a fill, or another tensor."""
        empty = self.empty(dims)
        if self.rng.random() < 0.25:
            return self.like(empty.shape)
        value = f"{self.number(self.rng.choice([0, 0, 2]))} : {self.element}"
        text = f"linalg.fill ins({value}) outs({self.typed(empty)}) -> TYPE"
        return self.define(text, empty.shape, empty.hidden, 2, is_value=False)

    def generic(self, loops, operands, body, bound, outputs=1):
        """`operands` are tensors with their subscripts, the outputs last."""
        maps = ", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(at)})>" for _, at in operands
        )
        tensors = [tensor for tensor, _ in operands]
        kinds = ", ".join('"parallel"' if v in operands[-1][1] else '"reduction"' for v in loops)
        elements = ", ".join(f"%x{i}: {self.element}" for i in range(len(operands)))
        results = ", ".join(["%z", "%w"][:outputs])
        name = self.emit(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} "
            f"ins({self.typed(*tensors[:-outputs])}) outs({self.typed(*tensors[-outputs:])}) {{\n"
            f"^bb0({elements}):\n{body}\nlinalg.yield {results} : {', '.join('E' * outputs)}\n}} "
            f"-> ({', '.join(map(self.type, tensors[-outputs:]))})"
        )
        self.lines[-1] = self.lines[-1].replace("E", self.element).replace(" =", f":{outputs} =", 1)
        for i, output in enumerate(tensors[-outputs:]):
            self.values.append(Tensor(f"{name}#{i}", output.shape, output.hidden, bound))

    def index(self, loop):
        """Lines that make the index of `loop` the element %i."""
        lines = f"%n = linalg.index {loop} : index\n%c = arith.index_cast %n : index to i32\n"
        cast = "arith.bitcast" if self.element == "i32" else "arith.sitofp"
        return lines + f"%i = {cast} %c : i32 to E\n"

    # Ops.

    def map(self):
        rng, x = self.rng, self.pick((1, 2, 3, 4))
        loops = "abcd"[: len(x.shape)]
        order = rng.sample(loops, len(loops)) if rng.random() < 0.3 else list(loops)
        some = [v for v in order if rng.random() < 0.75]
        name = rng.choice(["add", "sub", "max", "min"] + ["mul"] * (x.bound < 1000))
        y = self.like([x.shape[loops.index(v)] for v in some], 1000 if name == "mul" else 2**20)
        output = self.empty([(x, loops.index(v)) for v in order])
        body = f"%z = {self.op(name)} %x0, %x1 : E"
        if rng.random() < 0.15:
            body = f"{self.index(0)}%t = {self.op(name)} %x0, %x1 : E\n"
            body += f"%z = {self.op('add')} %t, %i : E"
        bound = (x.bound * y.bound if name == "mul" else x.bound + y.bound) + max(x.shape)
        self.generic(loops, [(x, loops), (y, some), (output, order)], body, bound)

    def reduce(self):
        rng, x = self.rng, self.pick((1, 2, 3, 4), bound=100)
        loops = "abcd"[: len(x.shape)]
        kept = [v for v in loops if rng.random() < 0.6][: len(loops) - 1]
        name = rng.choice(["add", "add", "max", "min"])
        output = self.start([(x, loops.index(v)) for v in kept])
        bound = x.bound * int(np.prod(x.shape) // np.prod(output.shape)) + output.bound
        body = f"%z = {self.op(name)} %x0, %x1 : E"
        self.generic(loops, [(x, loops), (output, kept)], body, bound)
        # Back along the rows, as in a softmax.
        if rng.random() < 0.5 and bound < 2**21:
            total, output = self.values[-1], self.empty([(x, d) for d in range(len(loops))])
            self.used.add(total.name)
            body = f"%z = {self.op('sub')} %x0, %x1 : E"
            self.generic(loops, [(x, loops), (total, kept), (output, loops)], body, bound + x.bound)

    def argmax(self):
        x = self.pick((2,))
        along = self.rng.randrange(2)
        kept, starts = "ab"[1 - along], [self.start([(x, 1 - along)]) for _ in range(2)]
        compare = "arith.cmpi sgt" if self.element == "i32" else "arith.cmpf ogt"
        body = f"{self.index(along)}%p = {compare}, %x0, %x1 : E\n"
        body += "%z = arith.select %p, %x0, %x1 : E\n%w = arith.select %p, %i, %x2 : E"
        operands = [(x, "ab"), *((start, kept) for start in starts)]
        self.generic("ab", operands, body, max(x.bound, *x.shape, *(s.bound for s in starts)), 2)

    def multiply_add(self):
        return f"%t = {self.op('mul')} %x0, %x1 : E\n%z = {self.op('add')} %x2, %t : E"

    def contract(self):
        """Any einsum of two operands."""
        rng, x = self.rng, self.pick((1, 2, 3), bound=200)
        own = "abc"[: len(x.shape)]
        shared = rng.sample(own, rng.randint(1, min(2, len(own))))
        sizes = dict(zip(own, x.shape, strict=True)) | {"n": self.size()}
        other = rng.sample([*shared, "n"], len(shared) + 1) if rng.random() < 0.85 else shared
        y = self.like([sizes[v] for v in other], 10)
        summed = shared[: rng.randint(1, len(shared))]
        loops = own + "n" * ("n" in other)
        kept = [v for v in loops if v not in summed]
        kept = rng.sample(kept, len(kept)) if rng.random() < 0.3 else kept
        output = self.start([(x, own.index(v)) if v in own else (y, other.index(v)) for v in kept])
        bound = x.bound * y.bound * int(np.prod([sizes[v] for v in summed])) + output.bound
        self.generic(loops, [(x, own), (y, other), (output, kept)], self.multiply_add(), bound)

    def named(self, op, x, y, output, bound):
        text = f"linalg.{op} ins({self.typed(x, y)}) outs({self.typed(output)}) -> TYPE"
        self.define(text, output.shape, output.hidden, bound + output.bound)

    def matmul(self):
        x = self.pick((2, 3), bound=2000)
        batch = x.shape[:-2]
        y = self.like([*batch, x.shape[-1], self.size()], 10)
        output = self.start([*((x, d) for d in range(len(batch) + 1)), (y, len(batch) + 1)])
        self.named("batch_" * len(batch) + "matmul", x, y, output, x.bound * y.bound * x.shape[-1])

    def convolve(self):
        rng, x = self.rng, self.pick((4,), bound=200)
        op, n, c, h, w = rng.choice(
            [
                *[(op, 0, 1, 2, 3) for op in ("conv_2d_nchw_fchw", "depthwise_conv_2d_nchw_chw")],
                *[(op, 0, 3, 1, 2) for op in ("conv_2d_nhwc_hwcf", "depthwise_conv_2d_nhwc_hwc")],
                ("pooling_nchw_sum", 0, 1, 2, 3),
                ("pooling_nhwc_max", 0, 3, 1, 2),
            ]
        )
        stride, gap = rng.choice([1, 1, 2]), rng.choice([1, 1, 2])
        window = [min(rng.randint(1, 3), (x.shape[d] - 1) // gap + 1) for d in (h, w)]
        sizes = {"f": self.size(), "c": x.shape[c], "h": window[0], "w": window[1]}
        y = self.argument([sizes[v] for v in ("hw" if "pool" in op else op.split("_")[-1])])
        dims = {n: (x, n), c: sizes["f"] if op.startswith("conv") else (x, c)}
        for d, side in zip((h, w), window, strict=True):
            dims[d] = (x.shape[d] - (side - 1) * gap - 1) // stride + 1
        steps = (
            f"strides = dense<{stride}> : tensor<2xi64>, dilations = dense<{gap}> : tensor<2xi64>"
        )
        output = self.start([dims[d] for d in range(4)])
        self.named(f"{op} {{{steps}}}", x, y, output, x.bound * 27 * x.shape[c])

    def pad(self):
        x = self.pick((1, 2, 3, 4))
        low, high = ([self.rng.choice([0, 0, 1, 3]) for _ in x.shape] for _ in range(2))
        indices = ", ".join(f"%i{d}: index" for d in range(len(low)))
        self.define(
            f"tensor.pad {x.name} low{low} high{high} {{\n^bb0({indices}):\n"
            f"tensor.yield {self.number(1)} : {self.element}\n}} : {self.type(x)} to TYPE",
            map(sum, zip(low, x.shape, high, strict=True)),
            x.hidden,
            x.bound,
        )

    def slice(self):
        rng, x = self.rng, self.pick((1, 2, 3, 4))
        starts = [rng.randrange(size) * rng.randrange(2) for size in x.shape]
        steps = [rng.choice([1, 1, 2, 3]) for _ in x.shape]
        sizes = [len(range(*each)) for each in zip(starts, x.shape, steps, strict=True)]
        if rng.random() < 0.7:
            text = f"tensor.extract_slice {x.name}{starts}{sizes}{steps} : {self.type(x)} to TYPE"
            self.define(text, sizes, [False] * len(sizes), x.bound)
        elif not any((part := self.like(sizes)).hidden):
            text = f"tensor.insert_slice {part.name} into {x.name}{starts}{sizes}{steps} : "
            text += f"{self.type(part)} into TYPE"
            self.define(text, x.shape, x.hidden, max(x.bound, part.bound))
        else:
            self.used -= {x.name, part.name}

    def reshape(self):
        rng, x = self.rng, self.pick((1, 2, 3, 4))
        rank, d = len(x.shape), rng.randrange(len(x.shape))
        shape, hidden = list(x.shape), list(x.hidden)

        def groups(count):
            return [[i, i + 1] if i == d else [i + (i > d)] for i in range(count)]

        if d + 1 < rank and (rank == 4 or rng.random() < 0.5):
            shape[d : d + 2], hidden[d : d + 2] = (
                [shape[d] * shape[d + 1]],
                [any(hidden[d : d + 2])],
            )
            text = f"tensor.collapse_shape {x.name} {groups(rank - 1)}"
        else:
            inner = 1 if hidden[d] else rng.choice([i for i in range(1, 9) if shape[d] % i == 0])
            sizes = [self.dim(x, i) if hidden[i] else str(shape[i]) for i in range(rank)]
            sizes[d : d + 1] = [sizes[d] if hidden[d] else str(shape[d] // inner), str(inner)]
            shape[d : d + 1], hidden[d : d + 1] = [shape[d] // inner, inner], [hidden[d], False]
            text = f"tensor.expand_shape {x.name} {groups(rank)} output_shape [{', '.join(sizes)}]"
        self.define(f"{text} : {self.type(x)} into TYPE", shape, hidden, x.bound)

    def concat(self):
        x = self.pick()
        d = self.rng.randrange(len(x.shape))
        parts = [x] + [
            self.like([self.size() if i == d else size for i, size in enumerate(x.shape)])
            for _ in range(self.rng.choice([1, 1, 2, 5]))
        ]
        shape = [sum(p.shape[d] for p in parts) if i == d else s for i, s in enumerate(x.shape)]
        hidden = [(any if i == d else all)(p.hidden[i] for p in parts) for i in range(len(shape))]
        names, types = self.typed(*parts).split(" : ")
        text = f"tensor.concat dim({d}) {names} : ({types}) -> TYPE"
        self.define(text, shape, hidden, max(p.bound for p in parts))

    def gather(self):
        """Rows of a table, at places that other data gives."""
        table, places = self.pick((2,)), self.pick((1, 2))
        loops = "ab"[: len(places.shape)] + "n"
        output = self.empty([*((places, d) for d in range(len(places.shape))), (table, 1)])
        cast = "arith.bitcast" if self.element == "i32" else "arith.fptosi"
        body = f"""%c = {cast} %x0 : E to i32
            %p = arith.index_castui %c : i32 to index
            %r = arith.remui %p, {self.dim(table, 0)} : index
            %n = linalg.index {len(loops) - 1} : index
            %z = tensor.extract {table.name}[%r, %n] : {self.type(table)}"""
        self.generic(loops, [(places, loops[:-1]), (output, loops)], body, table.bound)

    def pack(self):
        """Into tiles, and sometimes back."""
        rng, x = self.rng, self.pick((2,))
        if any(x.hidden):
            self.used.discard(x.name)
            return
        dims, order = rng.choice([[0], [1], [0, 1], [1, 0]]), rng.choice([[0, 1], [1, 0]])
        tiles = [rng.choice([2, 3, 8]) for _ in dims]
        outer = [-(-x.shape[d] // (tiles[dims.index(d)] if d in dims else 1)) for d in order]
        how = f"outer_dims_perm = {order} inner_dims_pos = {dims} inner_tiles = {tiles}"
        packed = self.define(
            f"linalg.pack {x.name} padding_value({self.number(1)} : {self.element}) {how} "
            f"into {self.empty(outer + tiles).name} : {self.type(x)} -> TYPE",
            outer + tiles,
            [False] * (2 + len(dims)),
            x.bound,
        )
        if rng.random() < 0.5:
            self.used.add(packed.name)
            into = self.empty(list(x.shape)).name
            text = f"linalg.unpack {packed.name} {how} into {into} : {self.type(packed)} -> TYPE"
            self.define(text, x.shape, x.hidden, x.bound)
