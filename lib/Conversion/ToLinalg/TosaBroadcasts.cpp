//===- TosaBroadcasts.cpp - Dynamic sizes that need no broadcast ----------===//
//
// A dynamic size may be 1, so upstream puts a branch that broadcasts before
// each operand that has one. Nothing is fused across a branch. Most often the
// sizes have one origin, as the batch on both sides of a residual sum does.
//
//===----------------------------------------------------------------------===//

#include "Tosa.h"

#include "tir/Dialect/Tir/IR/IndexExpr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
/// Follows sizes back to where they come from.
class SizeOrigins {
public:
  IndexExpr of(Value tensor, int64_t dim) {
    auto type = cast<RankedTensorType>(tensor.getType());
    if (!type.isDynamicDim(dim))
      return type.getDimSize(dim);
    return remember(tensor, dim, Atom::dim(tensor, dim),
                    [&] { return traceSize(tensor, dim); });
  }

  IndexExpr of(OpFoldResult size) {
    if (std::optional<int64_t> constant = getConstantIntValue(size))
      return *constant;
    auto value = cast<Value>(size);
    return remember(value, 0, IndexExpr(value), [&] { return trace(value); });
  }

private:
  /// What `compute` finds, or else `itself`.
  IndexExpr remember(Value value, int64_t dim, const IndexExpr &itself,
                     function_ref<IndexExpr()> compute) {
    constexpr unsigned kMaxDepth = 256;
    if (auto found = known.find({value, dim}); found != known.end())
      return found->second;
    if (!value.getDefiningOp() || depth == kMaxDepth)
      return itself;
    ++depth;
    IndexExpr expr = compute();
    --depth;
    return known[{value, dim}] = expr.isValid() ? expr : itself;
  }

  IndexExpr traceSize(Value tensor, int64_t dim) {
    Operation *op = tensor.getDefiningOp();
    if (auto update = dyn_cast<DestinationStyleOpInterface>(op))
      return of(update.getTiedOpOperand(cast<OpResult>(tensor))->get(), dim);
    if (auto empty = dyn_cast<tensor::EmptyOp>(op))
      return of(empty.getDynamicSize(dim));
    if (auto pad = dyn_cast<tensor::PadOp>(op))
      return of(pad.getSource(), dim) + of(pad.getMixedLowPad()[dim]) +
             of(pad.getMixedHighPad()[dim]);
    if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op))
      return of(expand.getMixedOutputShape()[dim]);
    if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
      IndexExpr product = 1;
      ReassociationIndices group = collapse.getReassociationIndices()[dim];
      for (int64_t part : group)
        product = product * of(collapse.getSrc(), part);
      return product;
    }
    auto concat = dyn_cast<tensor::ConcatOp>(op);
    if ((isa<tensor::CastOp>(op) ||
         (concat && concat.getDim() != uint64_t(dim))) &&
        isa<RankedTensorType>(op->getOperand(0).getType()))
      return of(op->getOperand(0), dim);
    return IndexExpr::invalid();
  }

  IndexExpr trace(Value value) {
    Operation *op = value.getDefiningOp();
    if (auto size = dyn_cast<tensor::DimOp>(op)) {
      auto type = dyn_cast<RankedTensorType>(size.getSource().getType());
      int64_t dim = size.getConstantIndex().value_or(-1);
      return type && dim >= 0 && dim < type.getRank()
                 ? of(size.getSource(), dim)
                 : IndexExpr::invalid();
    }
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::DivSIOp,
             arith::DivUIOp, arith::MaxUIOp>(op))
      return IndexExpr::invalid();
    IndexExpr lhs = of(op->getOperand(0)), rhs = of(op->getOperand(1));
    if (isa<arith::AddIOp, arith::SubIOp>(op))
      return isa<arith::AddIOp>(op) ? lhs + rhs : lhs - rhs;
    if (isa<arith::MulIOp>(op))
      return lhs * rhs;
    if (isa<arith::MaxUIOp>(op))
      return lhs == rhs ? lhs : IndexExpr::invalid();
    return rhs.asConstant().value_or(0) > 0 ? lhs.floorDiv(rhs)
                                            : IndexExpr::invalid();
  }

  DenseMap<std::pair<Value, int64_t>, IndexExpr> known;
  unsigned depth = 0;
};
} // namespace

void tir::dropNeedlessBroadcasts(ArrayRef<Operation *> branches) {
  SizeOrigins origins;
  SmallVector<Operation *> needless;
  for (Operation *op : branches) {
    auto branch = cast<scf::IfOp>(op);
    Value spread = branch.thenYield().getOperand(0);
    Value plain = branch.elseYield().getOperand(0);
    if (!llvm::all_of(llvm::seq(cast<ShapedType>(plain.getType()).getRank()),
                      [&](int64_t dim) {
                        return origins.of(spread, dim) ==
                               origins.of(plain, dim);
                      }))
      continue;
    branch.getResult(0).replaceAllUsesWith(plain);
    needless.push_back(op);
  }
  for (Operation *op : needless)
    op->erase();
}
