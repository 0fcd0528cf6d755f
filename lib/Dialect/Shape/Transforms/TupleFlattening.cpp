//===- TupleFlattening.cpp - Several values in the place of one -----------===//

#include "Lowering.h"

#include "mlir/Dialect/ControlFlow/Transforms/StructuralTypeConversions.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::tir;

// A `none` and a `tuple<none>` go first in each of our tuples, to tell it from
// the tuples of the program.

static SmallVector<Type> getMark(MLIRContext *context) {
  Type none = NoneType::get(context);
  return {none, TupleType::get(context, none)};
}

Type tir::getFlattenedTupleType(MLIRContext *context, ArrayRef<Type> parts) {
  SmallVector<Type> types = getMark(context);
  llvm::append_range(types, parts);
  return TupleType::get(context, types);
}

LogicalResult tir::flattenTuples(ModuleOp module) {
  MLIRContext *context = module.getContext();
  SmallVector<Type> mark = getMark(context);
  TypeConverter converter;
  converter.addConversion([&](Type type, SmallVectorImpl<Type> &parts) {
    auto tuple = dyn_cast<TupleType>(type);
    if (tuple && llvm::equal(tuple.getTypes().take_front(mark.size()), mark))
      llvm::append_range(parts, tuple.getTypes().drop_front(mark.size()));
    else
      parts.push_back(type);
    return success();
  });

  RewritePatternSet patterns(context);
  ConversionTarget target(*context);
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  cf::populateCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                     target);
  populateFunctionOpInterfaceTypeConversionPattern<func::FuncOp>(patterns,
                                                                 converter);
  populateCallOpTypeConversionPattern(patterns, converter);
  populateReturnOpTypeConversionPattern(patterns, converter);
  target.addDynamicallyLegalOp<func::FuncOp>([&](func::FuncOp function) {
    return converter.isSignatureLegal(function.getFunctionType());
  });
  target.addDynamicallyLegalOp<func::CallOp, func::ReturnOp>(
      [&](Operation *op) { return converter.isLegal(op); });
  ConversionConfig config;
  config.buildMaterializations = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(
          applyPartialConversion(module, target, std::move(patterns), config)))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}
