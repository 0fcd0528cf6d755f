"""Programs in linalg, and scripts for them in upstream's style. `H` is the type of a handle."""

import re


def dense(m, k, n):
    """relu(a @ b + bias), with sizes that may be `?`."""
    a, b, c = (f"tensor<{x}x{y}xf32>" for x, y in ((m, k), (k, n), (m, n)))
    sizes = ", ".join(name for name, size in (("%m", m), ("%n", n)) if size == "?")
    return f"""
#id = affine_map<(i, j) -> (i, j)>
func.func @main(%a: {a}, %b: {b}, %bias: {c}) -> {c} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = tensor.dim %a, %c0 : {a}
  %n = tensor.dim %b, %c1 : {b}
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty({sizes}) : {c}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
  %product = linalg.matmul ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
  %sum = linalg.add ins(%product, %bias : {c}, {c}) outs(%empty : {c}) -> {c}
  %relu = linalg.generic {{indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}}
      ins(%sum : {c}) outs(%empty : {c}) {{
  ^bb0(%x: f32, %old: f32):
    %y = arith.maximumf %x, %zero : f32
    linalg.yield %y : f32
  }} -> {c}
  return %relu : {c}
}}
"""


CONVOLUTION = """
!x = tensor<2x10x11x4xf32>
!w = tensor<3x3x4x8xf32>
!y = tensor<2x8x9x8xf32>
func.func @main(%x: !x, %w: !w, %y: !y) -> !y {
  %z = linalg.conv_2d_nhwc_hwcf ins(%x, %w : !x, !w) outs(%y : !y) -> !y
  return %z : !y
}
"""

ROW_SUMS = """
func.func @main(%x: tensor<12x50xf32>, %y: tensor<12xf32>) -> tensor<12xf32> {
  %z = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<12x50xf32>) outs(%y : tensor<12xf32>) {
  ^bb0(%term: f32, %sum: f32):
    %new = arith.addf %term, %sum : f32
    linalg.yield %new : f32
  } -> tensor<12xf32>
  return %z : tensor<12xf32>
}
"""

PROGRAMS = {
    "even": (dense(32, 24, 48), [(32, 24), (24, 48), (32, 48)]),
    "odd": (dense(37, 29, 43), [(37, 29), (29, 43), (37, 43)]),
    "dynamic": (dense("?", "?", "?"), [(37, 29), (29, 43), (37, 43)]),
    "convolution": (CONVOLUTION, [(2, 10, 11, 4), (3, 3, 4, 8), (2, 8, 9, 8)]),
    "sums": (ROW_SUMS, [(12, 50), (12,)]),
}


def match(name, op):
    return f'%{name} = transform.structured.match ops{{["{op}"]}} in %root : (H) -> H\n'


MATMUL, FUNCTION = match("mm", "linalg.matmul"), match("f", "func.func")
TILE = (
    MATMUL
    + """%tile, %i, %j, %k = transform.structured.tile_using_for %mm tile_sizes [8, 16, 4]
    : (H) -> (H, H, H, H)
"""
)
PAD = """%padded, %pads, %back = transform.structured.pad %tile {
    padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [0, 1, 2],
    nofold_flags = [1, 1, 0]} : (H) -> (H, H, H)
"""
PACK = MATMUL + "%packed = transform.structured.pack %mm packed_sizes = [8, 16, 4] : (H) -> H\n"
FUSE = (
    MATMUL
    + match("add", "linalg.add")
    + match("fill", "linalg.fill")
    + match("relu", "linalg.generic")
    + """%tile, %l0 = transform.structured.tile_using_forall %relu tile_sizes [8, 16]
    : (H) -> (H, H)
%a, %l1 = transform.structured.fuse_into_containing_op %add into %l0 : (H, H) -> (H, H)
%m, %l2 = transform.structured.fuse_into_containing_op %mm into %l1 : (H, H) -> (H, H)
%z, %l3 = transform.structured.fuse_into_containing_op %fill into %l2 : (H, H) -> (H, H)
"""
)
VECTORIZE_ALL = (
    FUNCTION + "%v = transform.structured.vectorize_children_and_apply_patterns %f : (H) -> H\n"
)
BUFFERIZE = """%buffers = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
    {bufferize_function_boundaries = true} : (H) -> H
"""
DENSE = ["even", "odd", "dynamic"]

# Each has the programs that it suits, and its steps.
SCRIPTS = {
    "tile": (DENSE, TILE),
    "tile_twice": (
        ["odd"],
        TILE
        + """%t, %l:2 = transform.structured.tile_using_for %tile tile_sizes [4, 8, 0]
            interchange = [1, 0, 2] : (H) -> (H, H, H)""",
    ),
    "threads": (
        DENSE,
        MATMUL
        + "%t, %l = transform.structured.tile_using_forall %mm num_threads [3, 2] : (H) -> (H, H)",
    ),
    "fuse": (
        DENSE,
        match("relu", "linalg.generic")
        + "%t, %l:2 = transform.structured.fuse %relu tile_sizes [8, 16] : (H) -> (H, H, H)",
    ),
    "fuse_into": (DENSE, FUSE),
    "fuse_and_vectorize": (
        ["even"],
        FUSE
        + "%t, %k = transform.structured.tile_using_for %m tile_sizes [0, 0, 1] : (H) -> (H, H)\n"
        + VECTORIZE_ALL,
    ),
    "pad": (DENSE, TILE + PAD),
    "pad_and_hoist": (
        ["odd"],
        TILE
        + PAD
        + """%pad = transform.get_producer_of_operand %padded[1]
            : (H) -> !transform.op<"tensor.pad">
        %h = transform.structured.hoist_pad %pad by 2 loops : (!transform.op<"tensor.pad">) -> H""",
    ),
    "pad_and_vectorize": (["odd"], TILE + PAD + VECTORIZE_ALL),
    "peel": (
        ["odd", "dynamic"],
        TILE
        + """%for = transform.cast %j : H to !transform.op<"scf.for">
        %main, %rest = transform.loop.peel %for : (!transform.op<"scf.for">) -> (H, H)""",
    ),
    "unroll": (["even"], TILE + "transform.loop.unroll %k {factor = 4} : H"),
    "pack": (DENSE, PACK),
    "pack_and_lower": (
        ["even", "odd"],
        PACK
        + """%packs = transform.structured.match ops{["linalg.pack"]} in %root
            : (H) -> !transform.op<"linalg.pack">
        %parts:3 = transform.structured.lower_pack %packs : (!transform.op<"linalg.pack">)
            -> (!transform.op<"tensor.pad">, !transform.op<"tensor.expand_shape">,
                !transform.op<"linalg.transpose">)
        %t, %l:3 = transform.structured.tile_using_for %packed tile_sizes [1, 1, 1]
            : (H) -> (H, H, H, H)""",
    ),
    "pack_greedily": (
        ["odd"],
        MATMUL
        + """%p = transform.structured.pack_greedily %mm matmul_packed_sizes = [8, 16, 4]
            matmul_inner_dims_order = [0, 2, 1] : (H) -> H""",
    ),
    "vectorize": (["even"], TILE + "transform.structured.vectorize %tile : H"),
    "vectorize_with_masks": (
        ["odd", "dynamic"],
        TILE + "transform.structured.vectorize %tile vector_sizes [8, 16, 4] : H",
    ),
    "contract_with_masks": (
        ["odd"],
        TILE
        + """transform.structured.vectorize %tile vector_sizes [8, 16, 4]
            {create_named_contraction} : H""",
    ),
    "vectorize_and_hoist": (
        ["even"],
        TILE
        + VECTORIZE_ALL
        + """transform.apply_cse to %v : H
        %loops = transform.structured.match interface{LoopLikeInterface} in %v : (H) -> H
        transform.apply_licm to %loops : H
        transform.loop.hoist_loop_invariant_subsets %loops : H
        transform.apply_patterns to %v {
          transform.apply_patterns.vector.lower_contraction lowering_strategy = outerproduct
          transform.apply_patterns.vector.lower_outerproduct
        } : H""",
    ),
    "bufferize": (DENSE, TILE + BUFFERIZE),
    "promote": (
        ["even"],
        TILE
        + BUFFERIZE
        + """%again = transform.structured.match ops{["linalg.matmul"]} in %buffers : (H) -> H
        %p = transform.structured.promote %again {operands_to_promote = [0, 1]} : (H) -> H""",
    ),
    "generalize": (
        ["odd"],
        MATMUL
        + """%g = transform.structured.generalize %mm : (H) -> H
        %i = transform.structured.interchange %g iterator_interchange = [0, 2, 1] : (H) -> H""",
    ),
    "split_reduction": (
        ["even"],
        MATMUL
        + """%parts:4 = transform.structured.split_reduction %mm
            {split_factor = 4, insert_split_dimension = 2} : (H) -> (H, H, H, H)""",
    ),
    "passes": (
        ["odd"],
        FUNCTION
        + """%g = transform.apply_registered_pass "linalg-generalize-named-ops" to %f : (H) -> H
        %h = transform.apply_registered_pass "linalg-fuse-elementwise-ops" to %g : (H) -> H""",
    ),
    "tile_reduction": (
        ["sums"],
        match("sum", "linalg.generic")
        + """%parts:4 = transform.structured.tile_reduction_using_for %sum by tile_sizes = [0, 8]
            : (H) -> (H, H, H, H)""",
    ),
    "thread_reduction": (
        ["sums"],
        match("sum", "linalg.generic")
        + """%parts:4 = transform.structured.tile_reduction_using_forall %sum
            by num_threads = [0, 4] : (H) -> (H, H, H, H)""",
    ),
    "vectorize_sums": (["sums"], VECTORIZE_ALL),
    "im2col": (
        ["convolution"],
        match("conv", "linalg.conv_2d_nhwc_hwcf")
        + "%c, %m = transform.structured.convert_conv2d_to_img2col %conv : (H) -> (H, H)",
    ),
    "decompose_and_vectorize": (
        ["convolution"],
        match("conv", "linalg.conv_2d_nhwc_hwcf")
        + """%t, %l:4 = transform.structured.tile_using_for %conv tile_sizes [1, 1, 3, 0, 1]
            : (H) -> (H, H, H, H, H)
        %d = transform.structured.decompose %t : (H) -> H
        """
        + VECTORIZE_ALL,
    ),
}


def as_script(steps):
    """A module with `steps` as its script."""
    return re.sub(
        r"\bH\b",
        "!transform.any_op",
        f"""module attributes {{transform.with_named_sequence}} {{
  transform.named_sequence @__transform_main(%root: H) {{
{steps}
    transform.yield
  }}
}}
""",
    )
