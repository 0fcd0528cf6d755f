//===- AddEntryPoints.cpp - Checked entry points --------------------------===//

#include "tir/Codegen/Passes.h"

#include "Dialect/Tir/Utils/Complex.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "Marks.h"
#include "Overlaps.h"

#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Magnitude.h"
#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/Analysis/Access.h"
#include "tir/Dialect/Tir/Analysis/Aliasing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tir {
#define GEN_PASS_DEF_ADDENTRYPOINTSPASS
#include "tir/Codegen/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

bool tir::isEntryPointType(Type type) {
  if (auto ranked = dyn_cast<MemRefType>(type); ranked && !ranked.isStrided())
    return false;
  if (auto buffer = dyn_cast<BaseMemRefType>(type))
    return !buffer.getMemorySpace() && isElementType(buffer.getElementType());
  return isElementType(type);
}

static void markDistinctArguments(func::FuncOp function) {
  auto isPlainUse = [](OpOperand &use) {
    return getBufferOperand(use.getOwner()) == &use ||
           isa<memref::DimOp>(use.getOwner());
  };
  SmallVector<int64_t> pointers;
  int64_t position = 0;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (type && llvm::all_of(argument.getUses(), isPlainUse))
      pointers.push_back(position + 1);
    position += type ? 3 + 2 * type.getRank()
                     : 1 + isa<UnrankedMemRefType>(argument.getType());
  }
  if (!pointers.empty())
    function->setAttr(kNoAliasMark,
                      Builder(function).getDenseI64ArrayAttr(pointers));
}

/// Proofs count on this. Only an array with no elements could be that long.
static void limitSizes(func::CallOp call) {
  ImplicitLocOpBuilder b(call.getLoc(), call);
  Value most;
  for (Value buffer : call.getOperands()) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    for (int64_t dim : llvm::seq(type ? type.getRank() : 0)) {
      if (!type.isDynamicDim(dim))
        continue;
      Value size = memref::DimOp::create(b, buffer, dim);
      most = most ? arith::MaxUIOp::create(b, most, size) : size;
    }
  }
  if (most)
    CheckOp::create(b,
                    arith::CmpIOp::create(b, arith::CmpIPredicate::ult, most,
                                          toValue(kSizeLimit, call)),
                    "an argument has the size {}, and the limit is 2^48 - 1",
                    most);
}

/// A complex number takes a slot for each part, as it does among the results.
static SmallVector<Value> addArguments(ImplicitLocOpBuilder &b,
                                       func::FuncOp entry) {
  Block *body = b.createBlock(&entry.getBody());
  SmallVector<Value> values;
  for (Type type : entry.getArgumentTypes()) {
    Value value = body->addArgument(getPartType(type), b.getLoc());
    if (isa<ComplexType>(type))
      value = complex::CreateOp::create(
          b, type, value, body->addArgument(value.getType(), b.getLoc()));
    values.push_back(value);
  }
  entry.setType(
      b.getFunctionType(body->getArgumentTypes(), entry.getResultTypes()));
  return values;
}

static bool isViewType(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && !buffer.getLayout().isIdentity();
}

static void addEntryPoint(func::FuncOp function, bool checksOverlaps) {
  Location loc = function.getLoc();
  ImplicitLocOpBuilder builder(loc, function);
  builder.setInsertionPointAfter(function);
  auto entry =
      func::FuncOp::create(builder, getEntryPointName(function.getName()),
                           function.getFunctionType());
  entry->setAttr(kEntryPointMark, builder.getUnitAttr());
  if (llvm::any_of(function.getArgumentTypes(), isViewType))
    function->getParentOp()->setAttr(kStridedArgumentsMark,
                                     builder.getUnitAttr());
  SmallVector<Value> arguments = addArguments(builder, entry);
  auto call = func::CallOp::create(builder, function, arguments);
  func::ReturnOp::create(builder, call.getResults());
  limitSizes(call);
  if (!checksOverlaps)
    return;
  testOverlaps(function, call.getOperands(), call,
               [&](Value areApart, const Twine &problem, ValueRange values) {
                 builder.setInsertionPoint(call);
                 CheckOp::create(builder, areApart, problem.str(), values);
               });
}

namespace {
struct AddEntryPoints : tir::impl::AddEntryPointsPassBase<AddEntryPoints> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<complex::ComplexDialect>();
  }

  void runOnOperation() override {
    Aliasing aliasing;
    SymbolTable symbols(getOperation());
    SmallVector<func::FuncOp> exported;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.getName().contains('\0')) {
        emitError(function.getLoc(), "the name of a function has a null "
                                     "character, which no symbol can have");
        return signalPassFailure();
      }
      if (function.isExternal() || function->hasAttr(kEntryPointMark))
        continue;
      if (aliasing.hasDistinctArguments(function))
        markDistinctArguments(function);
      Operation *entry = symbols.lookup(getEntryPointName(function.getName()));
      // A caller would take it for one, and pass it slots.
      if (entry && !entry->hasAttr(kEntryPointMark)) {
        emitError(entry->getLoc())
            << "this name is reserved for the entry point of @"
            << function.getName();
        return signalPassFailure();
      }
      if (function.isPublic() && !entry &&
          llvm::all_of(function.getArgumentTypes(), isEntryPointType) &&
          llvm::all_of(function.getResultTypes(), isEntryPointType))
        exported.push_back(function);
    }
    for (func::FuncOp function : exported)
      addEntryPoint(function, checksOverlaps);
  }
};
} // namespace
