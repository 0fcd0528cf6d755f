"""Random steps, each a line of Python on `sch`, with operands that may well suit it."""

import math

PRIMITIVES = [
    *["split", "reorder", "compute_at", "reverse_compute_at"] * 3,
    *["fuse", "merge", "rfactor", "decompose_reduction", "cache_read", "cache_write"] * 2,
    *["blockize", "rfactor", "pad_einsum"],
    *["tensorize", "decompose_padding", "fuse_reduction_epilogue", "reverse_compute_inline"],
    *["parallel", "vectorize", "unroll", "bind", "compute_inline", "reverse_compute_inline"],
    *["loop_partition", "add_unit_loop", "reorder_block_iter_var", "fuse_reduction_epilogue"],
    *["reindex", "set_scope", "storage_align", "transform_layout", "transform_block_layout"],
    *["pad_einsum", "decompose_padding", "blockize", "tensorize", "annotate", "unannotate"],
    *["sample_perfect_tile", "sample_categorical", "sample_compute_location"],
]
# Most are primitives. The others are the usual runs of those on a GPU.
GPU_MOVES = [
    *["bind", "bind_blocks", "bind_threads", "bind_threads", "fetch_together"] * 4,
    *["split", "reorder", "compute_at", "reverse_compute_at", "cache_read", "cache_write"] * 2,
    *["fuse", "decompose_reduction", "rfactor", "vectorize", "unroll", "set_scope", "pipeline"],
]
THREADS = ["blockIdx.x", "blockIdx.y", "threadIdx.x", "threadIdx.x", "threadIdx.y", "vthread.x"]
SCOPES = ["local", "shared", "global"]
# What one subscript may become. The last four are not one-to-one, or are negative.
DIGITS = [
    *["{0}"] * 6,
    *["{0} // 2, {0} % 2", "{0} % 3, {0} // 3", "{0} // 4, {0} % 4", "{0} + 1", "{0} * 2"],
    *["20 - {0}", "{0} * 3 % 8", "{0} % 4", "{0} // 2", "{0} - 1"],
]


def get_names(sch):
    """What a step sees."""
    return {"sch": sch, "loop": lambda block, depth: sch.get_loops(block)[depth]}


class Drawer:
    def __init__(self, rng, sch, bare_loops):
        self.rng, self.sch = rng, sch
        self.blocks = {}
        self.add_blocks(sch.get_sblock("root"))
        self.bare_loops = bare_loops
        # Steps that prepare for the one that is drawn.
        self.first = []

    def add_blocks(self, parent):
        for block in self.sch.get_child_blocks(parent):
            self.blocks[self.sch.get(block).name_hint] = block
            self.add_blocks(block)

    def info(self, name):
        return self.sch.get(self.blocks[name])

    def loops(self, name):
        return [f'loop("{name}", {k})' for k in range(len(self.sch.get_loops(self.blocks[name])))]

    def pick(self, suits=lambda info: True):
        """A block, most often one that suits."""
        fitting = [name for name in self.blocks if suits(self.info(name))]
        return self.rng.choice(fitting if self.rng.random() < 0.92 else [*self.blocks])

    def pick_pair(self):
        """Two blocks in the order of the text, most often a producer and its consumer."""
        names = [*self.blocks]
        first = self.rng.choice(names[:-1] if self.rng.random() < 0.95 else names)
        later = [self.sch.get(b).name_hint for b in self.sch.get_consumers(self.blocks[first])]
        if not later or self.rng.random() < 0.1:
            later = names[names.index(first) + 1 :] or names
        return first, self.rng.choice(later)

    def nest(self):
        if self.bare_loops and (not self.blocks or self.rng.random() < 0.3):
            return [f'sch.get_loop("{name}")' for name in self.rng.choice(self.bare_loops)]
        return self.loops(self.pick())

    def index_map(self, rank):
        names = [f"i{k}" for k in range(rank)]
        results = [self.rng.choice(DIGITS).format(name) for name in names]
        if rank > 1 and self.rng.random() < 0.25:
            results[-2:] = [f"{names[-2]} * {self.rng.choice([4, 9, 20])} + {names[-1]}"]
        self.rng.shuffle(results)
        return f"lambda {', '.join(names)}: [{', '.join(results)}]"

    def side(self, name):
        info = self.info(name)
        side = self.rng.choice(["read", "write"] if info.reads else ["write"])
        buffers = info.reads if side == "read" else info.writes
        index = self.rng.randrange(len(buffers))
        return (side, index), buffers[index]

    def draw(self, primitive):
        """Steps that end in `primitive`, or an IndexError if there is nothing to apply it to."""
        drawn = getattr(self, primitive)()
        is_whole = "sample" in primitive or primitive not in PRIMITIVES
        return [*self.first, drawn if is_whole else f"sch.{primitive}({drawn})"]

    def parallel(self):
        return self.rng.choice(self.nest())

    unroll = add_unit_loop = parallel

    def vectorize(self):
        return self.rng.choice(self.nest()[-2:])

    def split(self):
        factors = [self.rng.choice([1, 2, 2, 3, 4, 5]) for _ in range(self.rng.choice([1, 1, 2]))]
        if self.rng.random() < 0.9:
            factors.insert(self.rng.choice([0, 0, 0, 1]), None)
        return f"{self.rng.choice(self.nest())}, {factors}"

    loop_partition = split

    def reorder(self):
        loops = self.nest()
        return ", ".join(self.rng.sample(loops, min(len(loops), self.rng.randint(2, 4))))

    def fuse(self):
        loops = self.nest()
        start = self.rng.randrange(max(len(loops) - 1, 1))
        return ", ".join(loops[start : start + self.rng.choice([2, 2, 3])])

    def merge(self):
        pairs = [*zip(*map(self.loops, self.pick_pair()), strict=False)]
        return ", ".join(self.rng.choice(pairs[:1] + pairs))

    def bind(self):
        return f'{self.rng.choice(self.nest())}, "{self.rng.choice(THREADS)}"'

    def bind_blocks(self):
        return f'sch.bind({self.nest()[0]}, "blockIdx.{self.rng.choice("xyz")}")'

    def bind_part(self, name, depth):
        """Split a loop, and give its inner part to threads, or lanes to each."""
        factors = [None, self.rng.choice([2, 3, 4, 32]), *self.rng.choice([[], [], [2], [4]])]
        self.first.append(f'sch.split(loop("{name}", {depth}), {factors})')
        if len(factors) == 3:
            self.first.append(f'sch.vectorize(loop("{name}", {depth + 2}))')
        return f'sch.bind(loop("{name}", {depth + 1}), "threadIdx.{self.rng.choice("xxxyz")}")'

    def bind_threads(self):
        name = self.pick()
        return self.bind_part(name, self.rng.choice(range(len(self.loops(name)))))

    def fetch_together(self):
        name = self.pick(lambda info: info.reads)
        reads, loops = self.info(name).reads, self.loops(name)
        index, depth = self.rng.choice(range(len(reads))), self.rng.choice(range(len(loops)))
        self.first.append(f'sch.cache_read("{name}", {index}, "shared", at={loops[depth]})')
        if self.rng.random() < 0.4:
            self.first.append(self.pipeline(loops[depth]))
        return self.bind_part(f"{reads[index].name}_shared", depth + len(reads[index].shape))

    def pipeline(self, loop=None):
        stages = self.rng.choice([2, 2, 3])
        return f'sch.annotate({loop or self.rng.choice(self.nest())}, "pipeline_stages", {stages})'

    def compute_at(self):
        producer, consumer = self.pick_pair()
        return f'"{producer}", {self.rng.choice(self.loops(consumer))}, {self.rng.random() < 0.2}'

    def reverse_compute_at(self):
        producer, consumer = self.pick_pair()
        return f'"{consumer}", {self.rng.choice(self.loops(producer))}, {self.rng.random() < 0.2}'

    def compute_inline(self):
        return f'"{self.pick_pair()[0]}"'

    def reverse_compute_inline(self):
        return f'"{self.pick_pair()[1]}"'

    def fuse_reduction_epilogue(self):
        name = self.pick(lambda info: info.has_init)
        consumer = self.rng.choice(self.sch.get_consumers(self.blocks[name]))
        return f'"{name}", "{self.sch.get(consumer).name_hint}"'

    def cache(self, name, buffers):
        at = self.rng.choice([None, *self.loops(name)])
        index = self.rng.choice(range(len(buffers)))
        return f'"{name}", {index}, "{self.rng.choice(SCOPES)}", at={at}'

    def cache_read(self):
        name = self.pick()
        return self.cache(name, self.info(name).reads)

    def cache_write(self):
        name = self.pick()
        return self.cache(name, self.info(name).writes)

    def reindex(self):
        name = self.pick()
        return f'"{name}", {self.side(name)[0]}'

    def set_scope(self):
        return f'"{self.pick()}", 0, "{self.rng.choice(SCOPES)}"'

    def storage_align(self):
        return f'"{self.pick()}", 0, {self.rng.choice([0, 0, -1, 1])}, 4, {self.rng.randrange(4)}'

    def decompose_reduction(self):
        name = self.pick(lambda info: info.has_init)
        return f'"{name}", {self.rng.choice(self.loops(name))}'

    def decompose_padding(self):
        script = self.sch.mod.script().split('T.block("')
        pads = [part.partition('"')[0] for part in script if "= T.if_then_else" in part]
        name = self.pick(lambda info: info.name_hint in pads)
        return f'"{name}", {self.rng.choice(self.loops(name))}'

    def rfactor(self):
        name = self.pick(lambda info: any(each.is_reduce for each in info.iter_vars))
        loops = self.loops(name)
        if self.rng.random() < 0.3:
            self.first.append(f"sch.split({loops[-1]}, [None, {self.rng.choice([2, 3])}])")
            loops.append(f'loop("{name}", {len(loops)})')
        return f"{self.rng.choice(loops + loops[-2:] * 2)}, {self.rng.choice([0, 0, -1, 1])}"

    def reorder_block_iter_var(self):
        name = self.pick()
        count = len(self.info(name).iter_vars)
        return f'"{name}", {self.rng.sample(range(count), count)}'

    def transform_layout(self):
        name = self.pick()
        _, buffer = self.side(name)
        padding = self.rng.choice([None, 0, 5])
        return f'"{name}", "{buffer.name}", {self.index_map(len(buffer.shape))}, {padding}'

    def transform_block_layout(self):
        name = self.pick()
        return f'"{name}", {self.index_map(len(self.info(name).iter_vars))}'

    def pad_einsum(self):
        name = self.pick()
        return f'"{name}", {[self.rng.choice([1, 2, 4]) for _ in self.info(name).iter_vars]}'

    def blockize(self):
        return [*self.pick_pair()] if self.rng.random() < 0.2 else self.rng.choice(self.nest())

    def tensorize(self):
        name = self.pick(lambda info: [it.is_reduce for it in info.iter_vars] == [0, 0, 1])
        loops = self.sch.get_loops(self.blocks[name])[-3:]
        sizes = [self.sch.get(loop).extent or 1 for loop in loops]
        sizes[self.rng.choice(range(len(sizes)))] -= self.rng.random() < 0.15
        if math.prod(sizes) > 400:
            raise IndexError("this would take long to compile")
        top = self.loops(name)[-3]
        if self.info(name).has_init and self.rng.random() < 0.8:
            self.first.append(f'sch.decompose_reduction("{name}", {top})')
            top = top.replace(name, f"{name}_update")
        return f'{top}, "contract_{"x".join(map(str, sizes))}_i32"'

    def annotate(self):
        return f'{self.rng.choice([*self.nest(), repr(self.pick())])}, "note", 1'

    def unannotate(self):
        name = self.pick()
        self.first += [f'sch.annotate("{name}", "note", 1)'] * (self.rng.random() < 0.8)
        return f'"{name}", "note"'

    def sample_perfect_tile(self):
        loop = self.rng.choice(self.nest())
        return f"sch.split({loop}, sch.sample_perfect_tile({loop}, {self.rng.randint(2, 3)}, 4))"

    def sample_categorical(self):
        drawn = "sch.sample_categorical([2, 3, 4], [0.5, 0.25, 0.25])"
        return f"sch.split({self.rng.choice(self.nest())}, [None, {drawn}])"

    def sample_compute_location(self):
        name = self.pick_pair()[0]
        return f'sch.compute_at("{name}", sch.sample_compute_location("{name}"))'
