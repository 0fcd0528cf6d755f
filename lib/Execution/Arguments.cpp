//===- Arguments.cpp - Choosing a function and its arguments --------------===//

#include "tir/Execution/Arguments.h"

#include "tir/Conversion/EntryPoint.h"
#include "tir/Dialect/Tir/Analysis/Claims.h"
#include "tir/Execution/Npy.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

func::FuncOp tir::selectEntry(ModuleOp module, StringRef name) {
  SmallVector<func::FuncOp> exported;
  SmallVector<std::string> names;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    names.push_back(("\"" + function.getName() + "\"").str());
    if (function.isPublic())
      exported.push_back(function);
  }
  auto entry =
      name.empty() && exported.size() == 1
          ? exported.front()
          : module.lookupSymbol<func::FuncOp>(name.empty() ? "main" : name);
  if (!entry || entry.isExternal()) {
    InFlightDiagnostic error = emitError(module.getLoc());
    if (names.empty())
      error << "there is no function to run";
    else if (name.empty())
      error << "choose a function with --entry";
    else
      error << "no function is named \"" << name << '"';
    if (!names.empty())
      error << "; there are: " << llvm::join(names, ", ");
    return nullptr;
  }
  for (Type type : llvm::concat<const Type>(entry.getArgumentTypes(),
                                            entry.getResultTypes())) {
    if (isEntryPointType(type))
      continue;
    emitError(entry.getLoc())
        << "cannot pass " << type
        << " to or from an entry point: it takes floats, "
        << "signless integers, and memrefs of them with no layout";
    return nullptr;
  }
  return entry;
}

SmallVector<unsigned> tir::getWrittenArguments(func::FuncOp function) {
  SmallVector<unsigned> written;
  for (BlockArgument argument : function.getArguments())
    if (isa<MemRefType>(argument.getType()) && mayBeWritten(argument))
      written.push_back(argument.getArgNumber());
  return written;
}

static ArrayRef<int64_t> getDeclaredShape(Value argument) {
  auto type = dyn_cast<MemRefType>(argument.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

/// A copy of `function` in which the first arguments have the sizes, or the
/// values, of `arguments`. It is fit only for analysis.
static OwningOpRef<func::FuncOp> specialize(func::FuncOp function,
                                            ArrayRef<Array> arguments) {
  OwningOpRef<func::FuncOp> copy = function.clone();
  OpBuilder builder(copy->getBody());
  for (auto [argument, array] : llvm::zip(copy->getArguments(), arguments)) {
    if (auto type = dyn_cast<MemRefType>(argument.getType())) {
      argument.setType(type.clone(array.getShape()));
      continue;
    }
    if (!argument.getType().isIntOrIndex())
      continue;
    Value constant = arith::ConstantIndexOp::create(builder, argument.getLoc(),
                                                    array.getInteger(0));
    if (argument.getType().isIndex())
      argument.replaceAllUsesWith(constant);
    for (Operation *user : argument.getUsers())
      if (isa<arith::IndexCastOp>(user) && !argument.getType().isInteger(1))
        user->getResult(0).replaceAllUsesWith(constant);
  }
  return copy;
}

/// The shape of the argument that follows `earlier`. A dynamic size is
/// as much as the function's accesses are proved to reach.
static std::optional<SmallVector<int64_t>> inferShape(func::FuncOp function,
                                                      ArrayRef<Array> earlier) {
  SmallVector<int64_t> shape(
      getDeclaredShape(function.getArgument(earlier.size())));
  if (ShapedType::isStaticShape(shape))
    return shape;
  OwningOpRef<func::FuncOp> copy = specialize(function, earlier);
  Accesses accesses = collectAccessesTo(copy->getArgument(earlier.size()));
  for (auto [dim, size] : llvm::enumerate(shape)) {
    if (ShapedType::isStatic(size))
      continue;
    if (accesses.empty())
      return std::nullopt;
    size = 0;
    for (const Access &access : accesses) {
      std::optional<int64_t> reach = findReach(access, dim);
      if (!reach)
        return std::nullopt;
      size = std::max(size, *reach);
    }
  }
  return shape;
}

FailureOr<std::vector<Array>> tir::makeArguments(func::FuncOp function,
                                                 ArrayRef<std::string> inputs) {
  if (inputs.size() > function.getNumArguments())
    return emitError(function.getLoc())
           << "there are " << inputs.size() << " inputs, but @"
           << function.getName() << " takes " << function.getNumArguments()
           << " argument(s)";
  std::vector<Array> arguments;
  for (BlockArgument argument : function.getArguments()) {
    unsigned position = argument.getArgNumber();
    Type element = getElementTypeOrSelf(argument);
    std::string purpose = "argument " + std::to_string(position + 1);
    if (auto named = dyn_cast<NameLoc>(argument.getLoc()))
      purpose += " (" + named.getName().str() + ")";
    auto add = [&](llvm::Expected<Array> array) -> LogicalResult {
      if (!array)
        return emitError(argument.getLoc(), toString(array.takeError()));
      arguments.push_back(std::move(*array));
      return success();
    };
    if (position < inputs.size()) {
      if (failed(add(readNpy(inputs[position], element,
                             getDeclaredShape(argument), purpose))))
        return failure();
      continue;
    }

    if (!inputs.empty() && !isa<MemRefType>(argument.getType()))
      return emitError(argument.getLoc())
             << purpose << " is a scalar, and needs an --input";
    std::optional<SmallVector<int64_t>> shape = inferShape(function, arguments);
    if (!shape)
      return emitError(argument.getLoc())
             << purpose
             << " needs an --input: its size does not follow from the "
             << "arguments before it";
    if (failed(add(Array::createZeros(element, *shape))))
      return failure();
    if (inputs.empty())
      arguments.back().fillRandom(position);
  }
  return arguments;
}

LogicalResult tir::checkBoundsWith(func::FuncOp function,
                                   ArrayRef<Array> arguments) {
  Outcome<> outcome = checkBounds(*specialize(function, arguments));
  return outcome.isRefused() ? outcome.getRefusal().emit() : success();
}
