"""Programs that manage GPU memory by upstream's ops, for the emulator and the stand-in driver."""

import re

import numpy as np

X = np.arange(8, dtype=np.float32)


def program(body, results="", helpers=""):
    """`@main(%x)`, on 8 floats. `EACH { ... }` is a launch with the threads `%t`."""
    text = f"""!m = memref<8xf32>
!d = memref<?xf32>
!u = memref<*xf32>
!half = memref<4xf32, strided<[1], offset: ?>>
module attributes {{gpu.container_module}} {{
func.func @main(%x: !m) {results and f"-> ({results})"} {{
  {" ".join(f"%c{n} = arith.constant {n} : index" for n in range(9))}
  %one = arith.constant 1.0 : f32
  %first = memref.load %x[%c0] : !m
  %yes = arith.cmpf olt, %first, %one : f32
{body}
{"" if results else "return"} }}
{helpers} }}"""
    launch = (
        r"gpu.launch \1 blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) "
        r"threads(%t, %ty, %tz) in (%nx = %c8, %ny = %c1, %nz = %c1) {\2 gpu.terminator }"
    )
    return re.sub(r"(?s)EACH([^{]*){(.*?)}END", launch, text)


def add_one(buffer, kind="!m", tokens=""):
    return f"""EACH {tokens} {{ %old = memref.load {buffer}[%t] : {kind}
      %new = arith.addf %old, %one : f32
      memref.store %new, {buffer}[%t] : {kind} }}END"""


HOST = "%h = memref.alloc() : !m  gpu.memcpy %h, %x : !m, !m"
DEVICE = "%d = gpu.alloc () : !m  gpu.memcpy %d, %x : !m, !m"
REGISTER = "%u = memref.cast %h : !m to !u  gpu.host_register %u : !u"
DOUBLE = """func.func private @double(%b: !m) {
  affine.for %i = 0 to 8 { %v = affine.load %b[%i] : !m  %w = arith.addf %v, %v : f32
    affine.store %w, %b[%i] : !m }
  return }"""
# As upstream's outlining names them.
MODULES = "\n".join(
    f"""gpu.module @{name} {{
  func.func @fetch(%b: !d, %i: index) -> f32 {{ %v = memref.load %b[%i] : !d  return %v : f32 }}
  gpu.func @kernel(%from: !d, %to: !d) workgroup(%all: memref<8xf32, 3>) kernel {{
    %t = gpu.thread_id x
    %own = memref.alloca() : memref<f32>
    %v = func.call @fetch(%from, %t) : (!d, index) -> f32
    memref.store %v, %own[] : memref<f32>
    memref.store %v, %all[%t] : memref<8xf32, 3>
    %again = memref.load %own[] : memref<f32>
    %same = memref.load %all[%t] : memref<8xf32, 3>
    %w = arith.{op} %same, %again : f32
    memref.store %w, %to[%t] : !d
    gpu.return }} }}"""
    for name, op in [("sum", "addf"), ("square", "mulf")]
)


def launch_func(name, source, target, threads="%c8"):
    return f"""gpu.launch_func @{name}::@kernel blocks in (%c1, %c1, %c1)
      threads in ({threads}, %c1, %c1) args({source} : !d, {target} : !d)"""


# Each has what it leaves in its results, or else in its argument.
RIGHT = {
    "copies": (
        program(f"{DEVICE} {add_one('%d')} gpu.memcpy %x, %d : !m, !m  gpu.dealloc %d : !m"),
        [X + 1],
    ),
    "tokens": (
        program(f"""%t0 = gpu.wait async
          %d, %t1 = gpu.alloc async [%t0] (%c8) : !d
          %t2 = gpu.memcpy async [%t1] %d, %x : !d, !m
          %t3 = scf.for %i = %c0 to %c3 step %c1 iter_args(%k = %t2) -> !gpu.async.token {{
            %next = {add_one("%d", "!d", "async [%k]")}
            scf.yield %next : !gpu.async.token }}
          %t4 = gpu.wait async [%t2, %t3]
          %t5 = gpu.memcpy async [%t4] %x, %d : !m, !d
          %t6 = gpu.dealloc async [%t5] %d : !d
          gpu.wait [%t6]"""),
        [X + 3],
    ),
    "registered": (
        program(
            f"""{HOST} {REGISTER} {add_one("%h")} func.call @double(%h) : (!m) -> ()
            {add_one("%h")} gpu.host_unregister %u : !u  return %h : !m""",
            "!m",
            DOUBLE,
        ),
        [2 * X + 3],
    ),
    "host_shared": (
        program(
            f"""%s = gpu.alloc host_shared () : !m
            scf.for %i = %c0 to %c8 step %c1 {{
              %v = memref.load %x[%i] : !m  memref.store %v, %s[%i] : !m }}
            {add_one("%s")}
            %last = memref.load %s[%c7] : !m
            return %s, %last : !m, f32""",
            "!m, f32",
        ),
        [X + 1, 8],
    ),
    "an argument and a host buffer in one function": (
        program(
            f"""{HOST} {REGISTER} {add_one("%x")}
            func.call @double(%x) : (!m) -> ()  func.call @double(%h) : (!m) -> ()
            return %h, %x, %h : !m, !m, !m""",
            "!m, !m, !m",
            DOUBLE,
        ),
        [2 * X, 2 * X + 2, 2 * X],
    ),
    "views that overlap": (
        program(
            f"""{HOST} {REGISTER}
            %low = memref.subview %h[%c2] [4] [1] : !m to !half
            %high = memref.subview %h[%c4] [4] [1] : !m to !half
            EACH {{ %is = arith.cmpi eq, %t, %c0 : index
              scf.if %is {{ memref.store %one, %low[%c3] : !half
                %v = memref.load %high[%c1] : !half  memref.store %v, %high[%c3] : !half }} }}END
            return %h : !m""",
            "!m",
        ),
        [[0, 1, 2, 3, 4, 1, 6, 1]],
    ),
    "memset and strides": (
        program(
            """%d = gpu.alloc () : memref<8x3xf32>
            gpu.memset %d, %one : memref<8x3xf32>, f32
            %column = memref.subview %d[0, 1] [8, 1] [1, 1]
              : memref<8x3xf32> to memref<8xf32, strided<[3], offset: 1>>
            gpu.memcpy %column, %x : memref<8xf32, strided<[3], offset: 1>>, !m
            %none = gpu.alloc (%c0) : !d
            gpu.memset %none, %one : !d, f32
            return %d, %none : memref<8x3xf32>, !d""",
            "memref<8x3xf32>, !d",
        ),
        [np.stack([X * 0 + 1, X, X * 0 + 1], 1), []],
    ),
    "modules": (
        program(
            f"""%a = gpu.alloc (%c8) : !d  %b = memref.cast %x : !m to !d
            %table = memref.get_global @table : !m  %fixed = memref.cast %table : !m to !d
            %u = memref.cast %table : !m to !u  gpu.host_register %u : !u
            {launch_func("sum", "%fixed", "%a")} {launch_func("square", "%a", "%b")}""",
            helpers=f"memref.global constant @table : !m = dense<{X[::-1].tolist()}> {MODULES}",
        ),
        [(2 * X[::-1]) ** 2],
    ),
    "linalg": (
        program(
            f"""{HOST} %d = gpu.alloc () : !m  %sum = gpu.alloc () : memref<f32>
            linalg.mul ins(%h, %x : !m, !m) outs(%d : !m)
            {add_one("%d")}
            linalg.fill ins(%one : f32) outs(%sum : memref<f32>)
            linalg.reduce {{ arith.addf }} ins(%d : !m) outs(%sum : memref<f32>) dimensions = [0]
            linalg.add ins(%d, %d : !m, !m) outs(%h : !m)
            %v = memref.load %h[%c2] : !m
            gpu.dealloc %d : !m  memref.dealloc %h : !m
            return %sum, %v : memref<f32>, f32""",
            "memref<f32>, f32",
        ),
        [(X * X + 1).sum() + 1, 10],
    ),
    "no allocation for the GPU": (
        program(
            f"""{HOST} {add_one("%h")} gpu.memset %x, %one : !m, f32  gpu.wait
            linalg.add ins(%h, %x : !m, !m) outs(%x : !m)  memref.dealloc %h : !m"""
        ),
        [X + 2],
    ),
    "tensors": (
        program(
            f"""%t0 = bufferization.to_tensor %x restrict : !m to tensor<8xf32>
            %t1 = arith.mulf %t0, %t0 : tensor<8xf32>
            %h = bufferization.to_buffer %t1 : tensor<8xf32> to !m
            {REGISTER} %d = gpu.alloc (%c8) : !d  %all = memref.cast %h : !m to !d
            {launch_func("sum", "%all", "%d")}
            %token = {add_one("%d", "!d", "async")}
            gpu.wait [%token]
            %t2 = bufferization.to_tensor %d restrict : !d to tensor<?xf32>
            %t3 = arith.addf %t2, %t2 : tensor<?xf32>
            gpu.dealloc %d : !d
            return %t3 : tensor<?xf32>""",
            "tensor<?xf32>",
            MODULES,
        ),
        [4 * X * X + 2],
    ),
}

# A newer buffer then gets the address.
FREE = f"""{DEVICE} scf.if %yes {{ gpu.dealloc %d : !m }}
  %newer = gpu.alloc () : !m  gpu.memcpy %newer, %x : !m, !m"""
EITHER = f"{HOST} {DEVICE} %e = arith.select %yes, %d, %h : !m"
FREED = "this uses a buffer that is freed"
UNREGISTERED = "a kernel uses host memory that is not registered"
# Each fails at run time.
WRONG = {
    "host load": (
        program(f"{EITHER}\n memref.store %one, %e[%c0] : !m"),
        "the host uses a buffer that is on the GPU",
    ),
    "unregistered": (program(f"{HOST} {DEVICE}\n{add_one('%h')}"), UNREGISTERED),
    "no longer registered": (
        program(f"{HOST} {REGISTER} gpu.host_unregister %u : !u\n{add_one('%h')}"),
        UNREGISTERED,
    ),
    "partly registered": (
        program(f"""{HOST} %part = memref.subview %h[%c0] [4] [1] : !m to !half
          %u = memref.cast %part : !half to !u  gpu.host_register %u : !u\n{add_one("%h")}"""),
        UNREGISTERED,
    ),
    "freed while registered": (
        program(f"{HOST} {REGISTER} scf.if %yes {{ memref.dealloc %h : !m }}\n{add_one('%h')}"),
        UNREGISTERED,
    ),
    "launch after dealloc": (program(f"{FREE}\n{add_one('%d')}"), FREED),
    "linalg after dealloc": (program(f"{FREE}\nlinalg.exp ins(%d : !m) outs(%x : !m)"), FREED),
    "copy after dealloc": (program(f"{FREE}\ngpu.memcpy %x, %d : !m, !m"), FREED),
    "second dealloc": (program(f"{FREE}\ngpu.dealloc %d : !m"), FREED),
    "result after dealloc": (program(f"{FREE}\nreturn %d : !m", "!m"), FREED),
    "sizes": (
        program("%d = gpu.alloc (%c7) : !d\ngpu.memcpy %d, %x : !d, !m"),
        r"gpu.memcpy cannot copy the shape \[8\] to the shape \[7\]",
    ),
    "overlap": (
        program(f"""{DEVICE} %low = memref.subview %d[%c2] [4] [1] : !m to !half
          %high = memref.subview %d[%c4] [4] [1] : !m to !half
          gpu.memcpy %low, %high : !half, !half"""),
        "the source and the target of gpu.memcpy overlap",
    ),
    "negative size": (
        program("%n = arith.subi %c0, %c1 : index\n%d = gpu.alloc (%n) : !d  return %d : !d", "!d"),
        "a size is negative or too large",
    ),
    "gpu.dealloc": (program(f"{HOST}\ngpu.dealloc %h : !m"), "that is not from gpu.alloc"),
    "memref.dealloc": (program(f"{DEVICE}\nmemref.dealloc %d : !m"), "that is from gpu.alloc"),
    "dealloc of an argument": (program(f"{DEVICE}\nmemref.dealloc %x : !m"), "frees an argument"),
    "register": (
        program(f"{DEVICE} %u = memref.cast %d : !m to !u\ngpu.host_register %u : !u"),
        "gpu.host_register takes a buffer that is from gpu.alloc",
    ),
    "unregister": (
        program(f"{HOST} %u = memref.cast %h : !m to !u\ngpu.host_unregister %u : !u"),
        "gpu.host_unregister takes a buffer that is not registered",
    ),
    "bounds in a module": (
        program(
            f"""%a = gpu.alloc (%c7) : !d  %b = gpu.alloc (%c8) : !d
            {launch_func("sum", "%a", "%b")}""",
            helpers=MODULES,
        ),
        "has the size 7, and the function would use the index 7",
    ),
}
