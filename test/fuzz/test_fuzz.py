# RUN: %pytest %s
"""Random schedules on random programs: each step keeps the result, or changes nothing.

For a longer run: `python test/Integration/test_random_schedules.py FIRST_SEED COUNT`.
"""

import random
import re
import sys
from collections import Counter

import numpy as np
from harness import Failed, run, script, tool
from random_programs import Program

ROUNDS = 14
BATCH = 50
SEPARATOR = "// -----\n"
PRIMITIVES = [
    *["split", "reorder", "compute_at", "reverse_compute_at"] * 2,
    *["fuse", "cache_read", "cache_write", "decompose_reduction"],
    *["parallel", "vectorize", "unroll"],
]


def list_blocks(text):
    """For each block of printed IR, a look-up of it and of each loop around it."""
    blocks, around, seen = [], [], Counter()
    pattern = r'^( *)tir\.(?:for (?:\w+ )?%(\w+)(?: named "(\w+)")?|block "(\w+)")'
    for indent, variable, named, block in re.findall(pattern, text, re.MULTILINE):
        around = [entry for entry in around if entry[0] < len(indent)]
        if block:
            blocks.append((f'tir.get_block "{block}" in %root', [entry[1] for entry in around]))
            continue
        name = named or variable
        around.append((len(indent), f'tir.get_loop "{name}" in %root nth {seen[name]}'))
        seen[name] += 1
    return blocks


def draw_step(rng, primitive, text):
    """Steps that try `primitive` on the IR `text`, with operands that may well suit it."""
    blocks = list_blocks(text)
    block, loops = rng.choice(blocks)
    if primitive.endswith("compute_at"):
        first, second = sorted(rng.choices(range(len(blocks)), k=2))
        second = min(second + (first == second), len(blocks) - 1)
        moved, target = (first, second) if primitive == "compute_at" else (second, first)
        block, loops = blocks[moved][0], blocks[target][1]
    if not loops:
        return ""
    chosen = [rng.choice(loops[-2:] if primitive == "vectorize" else loops)]
    if primitive == "reorder":
        chosen = rng.sample(loops, min(len(loops), rng.randint(2, 4)))
    elif primitive == "fuse":
        start = rng.randrange(max(len(loops) - 1, 1))
        chosen = loops[start : start + rng.choice([2, 2, 3])]
    steps = [f"%b = {block}"] + [f"%l{i} = {loop}" for i, loop in enumerate(chosen)]

    if primitive == "split":
        factors = ["?"] + [
            str(rng.choice([1, 2, 3, 4, 5, 8])) for _ in range(rng.choice([1, 1, 2]))
        ]
        if rng.random() < 0.3:
            rng.shuffle(factors)
        steps.append(f"%p:{len(factors)} = tir.split %l0 by [{', '.join(factors)}]")
    elif primitive.startswith("cache"):
        index = rng.choice([0, 0, 1]) if primitive == "cache_read" else 0
        steps.append(f"tir.{primitive} %b[{index}] local {rng.choice(['', 'at %l0', 'at %l0'])}")
    elif primitive.endswith(("compute_at", "reduction")):
        steps.append(f"tir.{primitive} %b at %l0")
    else:
        steps.append(f"tir.{primitive} " + ", ".join(f"%l{i}" for i in range(len(chosen))))
    return "\n".join(steps)


def attempt(texts, steps):
    """Apply each entry of `steps` to its text, in one process. Gives (accepted, text) pairs."""
    chunks = [
        f"""module {{ {text}
        {
            script(f'''
          transform.sequence %root : !transform.any_op failures(suppress) {{
          ^outer(%module: !transform.any_op):
            transform.sequence %module : !transform.any_op failures(propagate) {{
            ^inner(%top: !transform.any_op):
              {step.replace("%root", "%top")}
              transform.annotate %top "test.accepted" : !transform.any_op
            }}
          }}''')
        } }}\n"""
        for text, step in zip(texts, steps, strict=True)
    ]
    flags = ["--split-input-file", "--tir-apply-schedule", "--tir-verify"]
    done = tool("tir-opt", *flags, stdin=SEPARATOR.join(chunks))
    assert done.returncode == 0, done.stderr
    return [
        ("test.accepted" in output, "\n".join(output.strip().splitlines()[1:-1]))
        for output in done.stdout.split(SEPARATOR)
    ]


def check_result(seed, program, text, history):
    inputs = program.make_inputs()
    expected = program.evaluate(inputs)
    flags = ["--threads=3"] + ["--sanitize"] * (seed % 2)
    report = f"seed {seed}:\n{program.text()}\n{history}\nsizes {program.sizes}\n{text}"
    try:
        actual = run(text, inputs, flags=flags, outputs=len(expected))
    except Failed as failure:
        raise AssertionError(f"{report}\n{failure}") from None
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, err_msg=report)


def explore(seeds):
    """Schedule and run a program for each seed. Counts the steps by (primitive, accepted)."""
    counts = Counter()
    rngs = [random.Random(seed) for seed in seeds]
    programs = [Program(rng) for rng in rngs]
    texts = [text for _, text in attempt([p.text() for p in programs], [""] * len(seeds))]
    histories = [""] * len(seeds)
    for _ in range(ROUNDS):
        primitives = [rng.choice(PRIMITIVES) for rng in rngs]
        steps = list(map(draw_step, rngs, primitives, texts))
        for i, (accepted, text) in enumerate(attempt(texts, steps)):
            assert accepted or text == texts[i], f"seed {seeds[i]}: a refusal changed the IR"
            counts[primitives[i], accepted and text != texts[i]] += 1
            histories[i] += steps[i] + "\n" if accepted else ""
            texts[i] = text
    for case in zip(seeds, programs, texts, histories, strict=True):
        check_result(*case)
    return counts


def test_random_schedules():
    counts = explore(range(250))
    # Refusing everything would keep every result, and accepting everything would test little.
    for primitive in PRIMITIVES:
        assert counts[primitive, True] >= 10, primitive
        assert counts[primitive, False] >= 1, primitive


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    totals = Counter()
    for start in range(first, first + count, BATCH):
        totals += explore(range(start, min(start + BATCH, first + count)))
    for primitive in dict.fromkeys(PRIMITIVES):
        print(f"{primitive}: {totals[primitive, True]} accepted, {totals[primitive, False]} not")
