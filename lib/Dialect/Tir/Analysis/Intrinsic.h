//===- Intrinsic.h - Matching loops against an intrinsic --------*- C++ -*-===//

#ifndef TIR_LIB_DIALECT_TIR_ANALYSIS_INTRINSIC_H
#define TIR_LIB_DIALECT_TIR_ANALYSIS_INTRINSIC_H

#include "tir/Dialect/Tir/Analysis/Refusal.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::tir {

/// A description, which is a nest of loops on buffers of constant shape, and an
/// implementation, which is trusted to do the same.
class Intrinsic {
public:
  /// The annotation of a tensorized loop, which holds the source.
  static constexpr StringLiteral kKey = "tensor_intrin";

  /// The source of the built-in intrinsic `name`, if there is one.
  /// `contract_MxNxK_TYPE`, as in `contract_4x16x4_f32`, is
  /// `C[i, j] += A[i, k] * B[k, j]` in loops `i`, `j`, `k`, by
  /// `vector.contract`. `mma_MxNxK_TYPE_SUM`, as in `mma_16x8x16_f16_f32`, is
  /// the same on the tensor cores; after `_nt`, `_tn` or `_tt`, B, A or both
  /// are transposed.
  static std::optional<std::string> getBuiltIn(StringRef name);

  /// `source` is a module with `@description` and `@implementation`, or the
  /// name of a built-in intrinsic.
  static Outcome<Intrinsic> parse(StringRef source, Location loc);

  /// The part of a buffer that stands for a parameter.
  struct Tile {
    Value buffer;
    SmallVector<IndexExpr, 0> corner;
  };
  /// A tile for each parameter; or where `loop` and the description differ.
  Outcome<SmallVector<Tile, 0>> match(ForOp loop);

  /// If this is for the tensor cores: "nn", "nt", "tn" or "tt". Else null.
  StringAttr getWarpLayouts();

  /// Whether `user` works on a buffer of any layout.
  static bool takesAnyLayout(Operation *user);

  OwningOpRef<ModuleOp> module;
  func::FuncOp description, implementation;
};

/// Refuses a tensorized loop in `root` that does not match its intrinsic.
Outcome<> checkIntrinsics(Operation *root);

} // namespace mlir::tir

#endif // TIR_LIB_DIALECT_TIR_ANALYSIS_INTRINSIC_H
