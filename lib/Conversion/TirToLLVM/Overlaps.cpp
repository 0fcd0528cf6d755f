//===- Overlaps.cpp - Whether arguments share memory ----------------------===//

#include "Overlaps.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Transforms/Lowering.h"
#include "tir/Conversion/Passes.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tir {
#define GEN_PASS_DEF_GUARDOVERLAPSPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static IndexExpr countElements(OpBuilder &builder, Value buffer) {
  IndexExpr count = 1;
  if (isa<MemRefType>(buffer.getType())) {
    for (const IndexExpr &extent : getShape(buffer))
      count = count * extent;
    return count;
  }
  ImplicitLocOpBuilder b(buffer.getLoc(), builder);
  Value zero = arith::ConstantIndexOp::create(b, 0);
  Value one = arith::ConstantIndexOp::create(b, 1);
  auto loop =
      scf::ForOp::create(b, zero, memref::RankOp::create(b, buffer), one, one);
  b.setInsertionPointToStart(loop.getBody());
  Value size = memref::DimOp::create(b, buffer, loop.getInductionVar());
  scf::YieldOp::create(
      b, Value(arith::MulIOp::create(b, loop.getRegionIterArg(0), size)));
  return IndexExpr(loop.getResult(0));
}

/// The first element that `buffer` reaches from its base, and the one past the
/// last.
static std::pair<IndexExpr, IndexExpr> getReach(Value buffer,
                                                Operation *point) {
  ImplicitLocOpBuilder b(buffer.getLoc(), point);
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || type.getLayout().isIdentity() || !type.isStrided())
    return {0, countElements(b, buffer)};
  auto parts = memref::ExtractStridedMetadataOp::create(b, buffer);
  IndexExpr first(parts.getOffset()), end = first + 1;
  for (auto [size, stride] :
       llvm::zip_equal(parts.getSizes(), parts.getStrides())) {
    Value span = toValue((IndexExpr(size) - 1) * IndexExpr(stride), point);
    first =
        first + IndexExpr(arith::MinSIOp::create(b, span, toValue(0, point)));
    end = end + IndexExpr(arith::MaxSIOp::create(b, span, toValue(0, point)));
  }
  return {first, end};
}

void tir::testOverlaps(func::FuncOp function, ValueRange values,
                       Operation *point,
                       function_ref<void(Value, Value, Value)> use) {
  struct Bytes {
    IndexExpr begin, end;
    BlockArgument argument;
    bool isWritten;
  };
  ImplicitLocOpBuilder b(point->getLoc(), point);
  SmallVector<Bytes, 0> buffers;
  for (auto [value, argument] :
       llvm::zip_equal(values, function.getArguments())) {
    if (!isa<BaseMemRefType>(value.getType()))
      continue;
    IndexExpr base(
        memref::ExtractAlignedPointerAsIndexOp::create(b, value).getResult());
    int64_t bytes = getStorageBytes(getElementTypeOrSelf(value)).value_or(1);
    if (auto [first, end] = getReach(value, point); (end * bytes).isValid())
      buffers.push_back({base + first * bytes, base + end * bytes, argument,
                         mayBeWritten(argument)});
  }

  for (auto [index, first] : llvm::enumerate(buffers)) {
    for (const Bytes &second : llvm::drop_begin(buffers, index + 1)) {
      if (!first.isWritten && !second.isWritten)
        continue;
      Value begin = arith::MaxUIOp::create(b, toValue(first.begin, point),
                                           toValue(second.begin, point));
      Value end = arith::MinUIOp::create(b, toValue(first.end, point),
                                         toValue(second.end, point));
      use(arith::CmpIOp::create(b, arith::CmpIPredicate::uge, begin, end),
          first.argument, second.argument);
    }
  }
}

/// Leaves the schedule of `function` to a copy, which it calls if it may.
static void guard(func::FuncOp function, SymbolTable &symbols) {
  auto isBuffer = [](Value argument) {
    return isa<BaseMemRefType>(argument.getType());
  };
  if (llvm::count_if(function.getArguments(), isBuffer) < 2 ||
      llvm::none_of(function.getArguments(), [&](Value argument) {
        return isBuffer(argument) && mayBeWritten(argument);
      }))
    return;
  func::FuncOp apart = function.clone();
  apart.setName((function.getName() + "_apart").str());
  apart.setPrivate();
  apart->removeAttr(LLVM::LLVMDialect::getEmitCWrapperAttrName());
  symbols.insert(apart, function->getIterator());
  function->removeAttr(kAutoScheduleAttr);

  Block *entry = &function.front();
  Block *plain = entry->splitBlock(entry->begin());
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  Block *fast = b.createBlock(plain);
  func::ReturnOp::create(
      b, func::CallOp::create(b, apart, entry->getArguments()).getResults());
  b.setInsertionPointToEnd(entry);
  auto branch = cf::CondBranchOp::create(
      b, arith::ConstantIntOp::create(b, 1, 1), fast, plain);
  b.setInsertionPoint(branch);
  testOverlaps(apart, entry->getArguments(), branch,
               [&](Value isApart, Value, Value) {
                 branch.getConditionMutable().set(
                     arith::AndIOp::create(b, branch.getCondition(), isApart));
               });
}

namespace {
struct GuardOverlaps : tir::impl::GuardOverlapsPassBase<GuardOverlaps> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (function.isPublic() && !function.isExternal() &&
          function->hasAttr(kAutoScheduleAttr))
        guard(function, symbols);
  }
};
} // namespace
