//===- ExportFunctions.cpp - Plain signatures for the host ----------------===//

#include "tir/Dialect/Tir/Transforms/Passes.h"

#include "Driver/Entries.h"
#include "tir/Dialect/Shape/Transforms/Passes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Shape/IR/Shape.h"

namespace mlir::tir {
#define GEN_PASS_DEF_EXPORTFUNCTIONSPASS
#include "tir/Dialect/Tir/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

static Value fromPlain(ImplicitLocOpBuilder &builder, Value value, Type type) {
  if (isa<shape::ShapeType>(type))
    return shape::FromExtentTensorOp::create(builder, value);
  if (isa<shape::SizeType>(type))
    return shape::IndexToSizeOp::create(builder, value);
  if (!isa<shape::WitnessType>(type))
    return value;
  CheckOp::create(builder, value, "a witness argument is false", ValueRange());
  return shape::ConstWitnessOp::create(builder, true);
}

static Value toPlain(ImplicitLocOpBuilder &builder, Value value) {
  Type type = value.getType();
  if (isa<shape::ShapeType>(type))
    return shape::ToExtentTensorOp::create(builder, getPlainType(type), value);
  if (isa<shape::SizeType>(type))
    return shape::SizeToIndexOp::create(builder, value);
  if (!isa<shape::WitnessType>(type))
    return value;
  auto giveTrue = [](OpBuilder &inner, Location loc) -> SmallVector<Value, 2> {
    return {arith::ConstantIntOp::create(inner, loc, 1, 1)};
  };
  return shape::AssumingOp::create(builder, value, giveTrue).getResult(0);
}

/// Puts a function on arrays in the place of one on shapes. An array holds no
/// error value, so one that is returned fails the call.
static void hideShapeTypes(func::FuncOp function) {
  ImplicitLocOpBuilder builder(function.getLoc(), function);
  FunctionType type = builder.getFunctionType(
      llvm::map_to_vector(function.getArgumentTypes(), getPlainType),
      llvm::map_to_vector(function.getResultTypes(), getPlainType));
  if (type == function.getFunctionType())
    return;
  StringAttr name = function.getNameAttr();
  (void)SymbolTable(function->getParentOp()).renameToUnique(function, {});
  auto outer = func::FuncOp::create(builder, name, type);
  builder.setInsertionPointToStart(outer.addEntryBlock());
  SmallVector<Value> arguments, results;
  for (auto [plain, own] :
       llvm::zip_equal(outer.getArguments(), function.getArguments())) {
    plain.setLoc(own.getLoc());
    builder.setLoc(own.getLoc());
    arguments.push_back(fromPlain(builder, plain, own.getType()));
  }
  builder.setLoc(function.getLoc());
  for (Value result :
       func::CallOp::create(builder, function, arguments).getResults())
    results.push_back(toPlain(builder, result));
  func::ReturnOp::create(builder, results);
  function.setPrivate();
}

namespace {
struct ExportFunctions : tir::impl::ExportFunctionsPassBase<ExportFunctions> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    lowerShapeFunctions(module);
    for (const std::string &name : names) {
      auto function = module.lookupSymbol<func::FuncOp>(name);
      if (!function || function.isExternal()) {
        emitError(module.getLoc())
            << "no function with a body is named \"" << name << '"';
        return signalPassFailure();
      }
      function.setPublic();
    }
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (function.isPublic() && !function.isExternal() &&
          llvm::all_of(function.getArgumentTypes(), isPassable) &&
          llvm::all_of(function.getResultTypes(), isPassable))
        hideShapeTypes(function);
  }
};
} // namespace
