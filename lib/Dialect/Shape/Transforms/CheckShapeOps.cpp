//===- CheckShapeOps.cpp - Shape IR that verifies, and cannot run ---------===//

#include "Lowering.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/RegionKindInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

static bool mentionsShapeDialect(Type type) {
  return type
      .walk([](Type part) {
        return isShapeDialectType(part) ? WalkResult::interrupt()
                                        : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The types of the values that `op` takes and defines, and its signature.
static SmallVector<Type> getTypes(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Region &region : op->getRegions())
    llvm::append_range(types, region.getArgumentTypes());
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    types.push_back(function.getFunctionType());
  return types;
}

static bool involvesShapes(Operation *op) {
  return isShapeOp(op) || llvm::any_of(getTypes(op), mentionsShapeDialect);
}

bool tir::usesShapeDialect(Operation *root) {
  return root->getContext()->getLoadedDialect<shape::ShapeDialect>() &&
         root->walk([](Operation *op) {
               return involvesShapes(op) ? WalkResult::interrupt()
                                         : WalkResult::advance();
             })
             .wasInterrupted();
}

/// Whether a shape type is in `type` only as itself, or in a signature.
static bool isLowerable(Type type) {
  if (auto function = dyn_cast<FunctionType>(type))
    return llvm::all_of(function.getInputs(), isLowerable) &&
           llvm::all_of(function.getResults(), isLowerable);
  return isShapeDialectType(type) || !mentionsShapeDialect(type);
}

/// Whether `op` does nothing with a value but hand it on.
static bool onlyForwards(Operation *op) {
  return isa<func::FuncOp, func::ConstantOp, func::CallOp, func::CallIndirectOp,
             func::ReturnOp, BranchOpInterface, RegionBranchOpInterface,
             RegionBranchTerminatorOpInterface, arith::SelectOp, ub::PoisonOp>(
      op);
}

static LogicalResult checkShapeOp(Operation *op) {
  for (Value operand : op->getOperands()) {
    auto vector = dyn_cast<VectorType>(operand.getType());
    if (vector && vector.isScalable() &&
        isa<shape::ShapeOfOp, shape::DimOp, shape::WithOp>(op))
      return op->emitOpError("cannot take the shape of a scalable vector");
  }
  auto sameTypes = [&](TypeRange given) -> LogicalResult {
    if (llvm::equal(given, op->getResultTypes()))
      return success();
    return op->emitOpError() << "gives (" << op->getResultTypes()
                             << ") for values of the types (" << given << ")";
  };
  auto refuseNegative = [&](int64_t value) -> LogicalResult {
    if (value >= 0 || !isShapeDialectType(op->getResult(0).getType()))
      return success();
    return op->emitOpError()
           << "holds " << value
           << ", and at run time a size is neither negative nor unknown";
  };
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](shape::AnyOp any) -> LogicalResult {
        if (any.getInputs().empty())
          return op->emitOpError("needs at least one operand");
        return success();
      })
      .Case(
          [&](shape::DebugPrintOp) { return sameTypes(op->getOperandTypes()); })
      .Case([&](shape::ReduceOp reduce) {
        return sameTypes(reduce.getInitVals().getTypes());
      })
      .Case([&](shape::AssumingOp assuming) {
        return sameTypes(assuming.getBody()->back().getOperandTypes());
      })
      .Case([&](shape::ConstSizeOp size) {
        return refuseNegative(size.getValue().getSExtValue());
      })
      .Case([&](shape::ConstShapeOp constant) {
        auto extents = constant.getShape().getValues<int64_t>();
        return success(llvm::all_of(extents, [&](int64_t extent) {
          return succeeded(refuseNegative(extent));
        }));
      })
      .Default(success());
}

static LogicalResult checkOp(Operation *op) {
  if (!involvesShapes(op))
    return success();
  for (Type type : getTypes(op))
    if (!isLowerable(type))
      return op->emitOpError() << "has the type " << type
                               << ", inside which no shape type can be lowered";
  if (!isShapeOp(op) && !onlyForwards(op))
    return op->emitOpError("takes or gives a type of the shape dialect, and "
                           "nothing tells what it does with it");
  if (!isa<func::FuncOp>(op))
    for (Operation *inner = op; !isa<FunctionOpInterface>(inner);
         inner = inner->getParentOp())
      if (!inner->getParentOp() || mayBeGraphRegion(*inner->getParentRegion()))
        return op->emitOpError("must be in a function, and in no graph region, "
                               "to be lowered");
  return isShapeOp(op) ? checkShapeOp(op) : success();
}

void tir::warnOfPoison(ModuleOp module) {
  module.walk([](ub::PoisonOp poison) {
    Type type = poison.getType();
    for (Operation *user : poison->getUsers())
      if (isShapeOp(user) && (type.isIndex() || isExtentTensor(type)))
        emitWarning(user->getLoc())
            << "'" << user->getName()
            << "' takes poison, for which any value is right; 1 stands in";
  });
}

LogicalResult tir::checkShapeOps(ModuleOp module) {
  return failure(module
                     .walk<WalkOrder::PreOrder>(
                         [](Operation *op) { return WalkResult(checkOp(op)); })
                     .wasInterrupted());
}
