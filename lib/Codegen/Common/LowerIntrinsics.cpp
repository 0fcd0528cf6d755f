//===- LowerIntrinsics.cpp - Using the intrinsics of tensorize ------------===//

#include "tir/Codegen/Passes.h"

#include "Blocks.h"
#include "Dialect/Tir/Utils/IndexCode.h"

#include "Dialect/Tir/Analysis/Intrinsic.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERINTRINSICSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static Value createView(ForOp loop, const Intrinsic::Tile &tile,
                        Value parameter) {
  OpBuilder builder(loop);
  auto type = cast<MemRefType>(parameter.getType());
  SmallVector<OpFoldResult> offsets,
      ones(tile.corner.size(), builder.getIndexAttr(1));
  for (const IndexExpr &index : tile.corner)
    offsets.push_back(toValue(index, loop));
  SmallVector<OpFoldResult> sizes(ones.size() - type.getRank(),
                                  builder.getIndexAttr(1));
  llvm::append_range(
      sizes, getAsIndexOpFoldResult(loop.getContext(), type.getShape()));
  MemRefType viewType = memref::SubViewOp::inferRankReducedResultType(
      type.getShape(), cast<MemRefType>(tile.buffer.getType()), offsets, sizes,
      ones);
  Value view = memref::SubViewOp::create(builder, loop.getLoc(), viewType,
                                         tile.buffer, offsets, sizes, ones);
  if (llvm::all_of(parameter.getUsers(), Intrinsic::takesAnyLayout))
    return view;
  return memref::CastOp::create(builder, loop.getLoc(), type, view);
}

static Outcome<> replace(ForOp loop, StringRef source, SymbolTable &symbols) {
  Outcome<Intrinsic> intrinsic = Intrinsic::parse(source, loop.getLoc());
  if (intrinsic.isRefused())
    return intrinsic.getRefusal();
  // Where no warp runs it, it is its description.
  if (intrinsic->getWarpLayouts())
    return accepted();
  Outcome<SmallVector<Intrinsic::Tile, 0>> tiles = intrinsic->match(loop);
  if (tiles.isRefused())
    return tiles.getRefusal();
  func::FuncOp implementation = intrinsic->implementation;
  SmallVector<Operation *> missing;
  for (auto symbol : intrinsic->module->getOps<SymbolOpInterface>()) {
    if (symbol == implementation || symbol == intrinsic->description)
      continue;
    Operation *known = symbols.lookup(symbol.getName());
    if (!known)
      missing.push_back(symbol);
    else if (!OperationEquivalence::isEquivalentTo(
                 known, symbol, OperationEquivalence::IgnoreLocations))
      return refuse(loop) << "has an intrinsic that needs the name "
                          << symbol.getNameAttr() << ", which is taken";
  }
  for (Operation *symbol : missing)
    symbols.insert(symbol->clone());

  // Nothing has given its threads temporaries of their own.
  implementation.walk([](ForOp inner) {
    if (inner.getKind() == LoopKind::Parallel)
      inner.setKind(LoopKind::Serial);
  });
  IRMapping mapping;
  for (auto [tile, parameter] :
       llvm::zip_equal(*tiles, implementation.getArguments()))
    mapping.map(parameter, createView(loop, tile, parameter));
  OpBuilder builder(loop);
  for (Operation &op : implementation.front().without_terminator())
    builder.clone(op, mapping);
  loop.erase();
  return accepted();
}

void tir::lowerIntrinsics(Operation *root) {
  SmallVector<std::pair<ForOp, StringAttr>> loops;
  root->walk<WalkOrder::PreOrder>([&](ForOp loop) {
    auto source =
        dyn_cast_if_present<StringAttr>(getAnnotation(loop, Intrinsic::kKey));
    if (source)
      loops.emplace_back(loop, source);
    return source ? WalkResult::skip() : WalkResult::advance();
  });
  if (loops.empty())
    return;
  SymbolTable symbols(SymbolTable::getNearestSymbolTable(root));
  for (auto [loop, source] : loops)
    if (Outcome<> done = replace(loop, source, symbols); done.isRefused())
      emitWarning(loop.getLoc())
          << done.getRefusal().getMessage().text << ", so it stays as loops";
}

namespace {
struct LowerIntrinsics : tir::impl::LowerIntrinsicsPassBase<LowerIntrinsics> {
  void runOnOperation() override { lowerIntrinsics(getOperation()); }
};
} // namespace
