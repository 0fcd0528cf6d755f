"""Damages good files at random, and gives them to our readers: `readers.py READER --seconds 600`.

A reader may refuse a file, with its documented error. It may not crash, hang, or misread one.
"""

import argparse
import contextlib
import functools
import io
import json
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import tir_mlir as tvm
from tir_mlir.error import DiagnosticError, TVMError

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TIR_BIN_DIR", ROOT / "build" / "bin"))
STORED = ROOT / "test/compat/0.1.0"
PATIENCE = 120
NUMBERS = [0, 1, 2, 3, 5, 7, 16, 17, 255, 257, 4096, 2**31, 2**32 + 1, 2**62, 2**63 - 1, 2**63, -1]
TOKEN = re.compile(r'\s+|//.*|"(?:[^"\\\n]|\\.)*"|[%@!#]?[A-Za-z_][\w.]*|%?\d+|.', re.DOTALL)


def get_sort(token):
    """Tokens of one sort can often stand in for each other."""
    return re.sub(r"(?s)^([%@!#\"]).*|^(\w+\.).*|^[fi]\d+$|^[A-Za-z_]\w*$", r"\1\2a", token)


def damage(text, others, draw):
    """Mostly in small ways, so that much of it gets past the parser."""
    for _ in range(draw.choice([1, 1, 1, 2, 2, 4])):
        tokens, lines = TOKEN.findall(text), text.splitlines(True)
        words = [i for i, token in enumerate(tokens) if not re.match(r"\s|//", token)]
        if not words:
            break
        numbers = [i for i in words if tokens[i].isdigit()]
        at, line, way = draw.choice(words), draw.randrange(len(lines)), draw.random()
        if way < 0.2 and numbers:
            old, new = tokens[at := draw.choice(numbers)], str(draw.choice(NUMBERS))
            tokens[at] = new
            # A size stands in many places.
            text = (
                re.sub(rf"(?<![\d%_.fi]){old}(?!\d)", new, text) if way < 0.1 else "".join(tokens)
            )
        elif way < 0.65:
            at = draw.choice([i for i in words if len(tokens[i]) > 1] or words)
            near = tokens[max(at - 150, 0) : at + 150]
            pool = near if way < 0.5 else TOKEN.findall(draw.choice(others))
            alike = [each for each in pool if get_sort(each) == get_sort(tokens[at])]
            tokens[at] = draw.choice(alike or ["?"])
            text = "".join(tokens)
        elif way < 0.75:
            extra = draw.choice([*"+-*?,:()[]{}<>=\0é", " floordiv 3", " mod 0", " // 2", ""])
            tokens[at] = draw.choice([tokens[at] + extra, extra + tokens[at], extra])
            text = "".join(tokens)
        else:
            source = lines if way < 0.95 else draw.choice(others).splitlines(True)
            moved = lines.pop(line) if way < 0.87 else draw.choice(source)
            lines.insert(line + draw.randint(-3, 3), moved * (way > 0.8))
            text = "".join(lines)
    return text


def lower(mod, draw):
    """The code is not run, since it may take for ever."""
    target = draw.choice(["llvm", "llvm", "llvm", "cuda-emu"])
    try:
        tvm.build(tvm.auto_schedule(mod, target).mod if draw.random() < 0.5 else mod, target)
    except TVMError:
        return "read"
    except ValueError as error:
        assert "no function that Python can call" in str(error)
        return "read"
    return "compiled"


@functools.cache
def get_programs():
    texts = (STORED / "primitives.mlir").read_text().split("// -----\n")
    whole = [*STORED.glob("[pm]*[ml].mlir"), *(ROOT / "docs/examples").glob("*.mlir")]
    texts += 4 * [path.read_text() for path in sorted(whole) if "func.func" in path.read_text()]
    for path in sorted(ROOT.glob("test/[DCSP]*/**/*.mlir")):
        texts += [text for text in path.read_text().split("// -----\n") if len(text) < 5000]
    return [re.sub(r"(?m)^\s*//.*\n", "", text) for text in texts]


def make_mlir(draw):
    return damage(draw.choice(get_programs()), get_programs(), draw).encode()


def read_mlir(data, draw):
    try:
        mod = tvm.IRModule.from_mlir(data)
    except DiagnosticError:
        return "refused"
    # The first reading of printed text gives names to arguments that had none.
    text = tvm.IRModule.from_mlir(mod.mlir()).mlir()
    assert tvm.IRModule.from_mlir(text).mlir() == text
    try:
        script = mod.script()
    except DiagnosticError:
        pass
    else:
        compile(script, "<printed>", "exec")
    return lower(mod, draw)


@functools.cache
def get_scripts():
    pages = sorted((ROOT / "docs/reference/primitives").glob("*.md"))
    texts = [x for page in pages for x in re.findall(r"(?s)```python\n(.*?)```", page.read_text())]
    for path in sorted((ROOT / "test/python").glob("*.py")):
        texts += re.findall(r"(?m)^@T\.prim_func\ndef .*\n(?:[ )].*\n)+", path.read_text())
    return [*sorted(set(texts)), *10 * [(STORED / "program.tvmscript").read_text()]]


def make_tvmscript(draw):
    return damage(draw.choice(get_scripts()), get_scripts(), draw).encode()


def read_tvmscript(data, draw):
    try:
        mod = tvm.script.from_source(data.decode())
    except DiagnosticError:
        return "refused"
    tvm.ir.assert_structural_equal(tvm.script.from_source(mod.script()), mod)
    if draw.random() < 0.7:
        return "read"
    return lower(mod, draw)


def damage_bytes(data, draw):
    at = draw.randrange(len(data))
    byte = bytes([draw.choice([0, 1, 2, 3, 10, 127, 128, 255, draw.randrange(256)])])
    return data[:at] + draw.choice([b"", byte + data[at + 1 :], data[at + 1 :], byte + data[at:]])


def make_npy(draw):
    shape = [draw.randrange(4) for _ in range(draw.randrange(4))]
    dtype = draw.choice(["<i4", "<i4", ">i4", ">i4", "<f4", "<U1", [("a", "<i4")]])
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order=draw.choice("CF"))
    np.lib.format.write_array(file := io.BytesIO(), array, (version := draw.randint(1, 3), 0))
    if draw.random() < 0.3:
        return damage_bytes(file.getvalue(), draw)
    width = 2 if version == 1 else 4
    header, _, body = file.getvalue()[8 + width :].partition(b"\n")
    others = ["{'descr': '|i1', \"shape\": (2L, 3), 'fortran_order': True, None: False}"]
    header = damage(header.decode().rstrip(), others, draw).encode() + b"\n"
    return file.getvalue()[:8] + len(header).to_bytes(width, "little") + header + body


def read_npy(data, draw):
    Path("in.npy").write_bytes(data)
    done = subprocess.run(
        [BIN / "tir-run", "-", "--input=in.npy", "--output=out.npy"],
        input=b"func.func @f(%x: tensor<*xi32>) -> tensor<*xi32> { return %x : tensor<*xi32> }",
        capture_output=True,
    )
    if done.returncode:
        assert done.returncode == 1 and b"in.npy" in done.stderr, done.stderr
        return "refused"
    try:
        wanted = np.load("in.npy")
    except Exception:
        return "read, though NumPy refuses it"
    np.testing.assert_array_equal(np.load("out.npy"), wanted.astype("i4"), strict=True)
    return "read"


def make_records(draw):
    record = json.loads((STORED / "dense.jsonl").read_text())
    others = [json.loads(line) for line in (STORED / "tuning.jsonl").read_text().splitlines()]
    traces = [each["trace"] for each in others if each["trace"]]
    records = [*(each for each in others if each["kind"] == "trial"), record]
    way = draw.random()
    if way < 0.7:
        steps = [text.partition("  module attributes")[2] for text in get_programs()[:45]]
        record["trace"] = damage(draw.choice([record["trace"], *traces]), traces + steps, draw)
    elif way < 0.85:
        values = [None, True, "", 0.5, 1e308, [], {}, [[]], [0], {"terms": []}, *NUMBERS]
        draw.choice([record, *records])[draw.choice(list(record))] = draw.choice(values)
    data = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in records).encode()
    return damage_bytes(data, draw) if way >= 0.85 else data


def read_records(data, draw):
    Path("tuning.jsonl").write_bytes(data)
    mod, target = tvm.IRModule.from_mlir(STORED / "dense.mlir"), "llvm -mcpu=x86-64"
    try:
        with warnings.catch_warnings(record=True, action="always") as said:
            built = tvm.build(mod, target, database="tuning.jsonl")
    except ValueError as error:
        assert re.search("of a later version|is not a tuning database", str(error)), error
        return "refused"
    generator = np.random.default_rng(0)
    x, w = (generator.random(shape, "float32") for shape in [(20, 32), (32, 40)])
    np.testing.assert_allclose(built["dense"](x, w), x @ w, 1e-4)
    return "passed over" if said else "used"


READERS = {
    "mlir": (make_mlir, read_mlir),
    "npy": (make_npy, read_npy),
    "records": (make_records, read_records),
    "tvmscript": (make_tvmscript, read_tvmscript),
}


def serve(reader, connection, folder):
    os.chdir(folder)
    warnings.simplefilter("ignore")
    make, read = READERS[reader]
    while True:
        draw = random.Random(connection.recv())
        try:
            connection.send((True, read(make(draw), draw)))
        except Exception:
            connection.send((False, traceback.format_exc()))


@contextlib.contextmanager
def start(reader):
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.get_context("spawn").Process(
            target=serve, args=(reader, theirs, folder)
        )
        process.start()
        theirs.close()
        try:
            yield ours
        finally:
            process.kill()
            process.join()


def explore(reader, seeds):
    """For each seed: that, whether all was well, and what happened."""
    seeds = iter(seeds)
    while True:
        with start(reader) as connection:
            for seed in seeds:
                connection.send(seed)
                try:
                    if not connection.poll(PATIENCE):
                        raise TimeoutError
                    yield seed, *connection.recv()
                except (EOFError, OSError) as error:
                    yield seed, False, "it hung" if type(error) is TimeoutError else "it crashed"
                    break
            else:
                return


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=READERS)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0, help="the first")
    parser.add_argument(
        "--keep", type=Path, default=Path("."), help="the folder for files that fail"
    )
    options = parser.parse_args()
    end, counts = time.monotonic() + options.seconds, Counter()
    for seed, is_well, outcome in explore(options.reader, range(options.seed, 2**63)):
        counts[outcome if is_well else "failed"] += 1
        if not is_well:
            path = options.keep / f"{seed}.{options.reader}"
            path.write_bytes(READERS[options.reader][0](random.Random(seed)))
            print(f"{path}: {outcome}", flush=True)
        if time.monotonic() > end:
            break
    print(f"{counts.total()} files: {dict(counts)}")
    sys.exit("failed" in counts)


if __name__ == "__main__":
    main()
