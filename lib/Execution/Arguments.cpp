//===- Arguments.cpp - The arguments of a call ----------------------------===//

#include "Arguments.h"

#include "Dialect/Tir/Analysis/Claims.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "Dialect/Tir/IR/Signedness.h"
#include "Npy.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::tir;

/// Nothing if the argument is unranked.
static std::optional<ArrayRef<int64_t>> getDeclaredShape(Value argument) {
  auto type = dyn_cast<BaseMemRefType>(argument.getType());
  if (type && !type.hasRank())
    return std::nullopt;
  return type ? type.getShape() : ArrayRef<int64_t>();
}

static Type getDeclaredElement(Value argument) {
  return getElementTypeOrSelf(getDeclaredType(argument));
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
    // Each cast says for itself how it reads the bits.
    APInt bits =
        APInt(64, array.getInteger(0)).trunc(8 * array.getElementBytes());
    auto replace = [&](Value value, const APInt &wide) {
      value.replaceAllUsesWith(arith::ConstantIndexOp::create(
          builder, value.getLoc(), wide.getSExtValue()));
    };
    if (argument.getType().isIndex())
      replace(argument, bits);
    for (Operation *user : argument.getUsers())
      if (isa<arith::IndexCastOp>(user) && !argument.getType().isInteger(1))
        replace(user->getResult(0), bits.sext(64));
      else if (isa<arith::IndexCastUIOp>(user))
        replace(user->getResult(0), bits.zext(64));
  }
  return copy;
}

/// The one value that `facts` allow for size `dim` of `buffer`, if there is
/// one.
static std::optional<int64_t> findRequiredSize(SmallVector<Condition> facts,
                                               Value buffer, unsigned dim) {
  // The others may be false, which is for the call itself to report.
  Atom size = Atom::dim(buffer, dim);
  llvm::erase_if(facts, [&](const Condition &fact) {
    return !fact.expr.anyAtom([&](const Atom &atom) { return atom == size; });
  });
  while (!facts.empty() && !solve(facts).mayExist())
    facts.pop_back();
  int64_t value = solve(facts).evaluate(size);
  if (facts.empty() || !implies(facts, Condition::equal(size, value)))
    return std::nullopt;
  return value;
}

/// The shape of the argument that follows `earlier`. A dynamic size is what the
/// function's checks require, or else as much as its accesses reach.
static std::optional<SmallVector<int64_t>> inferShape(func::FuncOp function,
                                                      ArrayRef<Array> earlier) {
  auto declared = getDeclaredShape(function.getArgument(earlier.size()));
  if (!declared)
    return std::nullopt;
  SmallVector<int64_t> shape(*declared);
  if (ShapedType::isStaticShape(shape))
    return shape;
  OwningOpRef<func::FuncOp> copy = specialize(function, earlier);
  Value buffer = copy->getArgument(earlier.size());
  Accesses accesses = collectAccessesTo(buffer);
  SmallVector<Condition> facts = Domain::of(&copy->front().back()).getFacts();
  for (auto [dim, size] : llvm::enumerate(shape)) {
    if (ShapedType::isStatic(size))
      continue;
    if (std::optional<int64_t> required =
            findRequiredSize(facts, buffer, dim)) {
      size = *required;
      continue;
    }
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

static std::string describePurpose(BlockArgument argument) {
  std::string purpose =
      "argument " + std::to_string(argument.getArgNumber() + 1);
  if (isa<NameLoc>(argument.getLoc()) || getArgumentAttr(argument, kNameAttr))
    purpose += " (" + getBufferName(argument) + ")";
  return purpose;
}

static LogicalResult add(std::vector<Array> &arrays, Value argument,
                         llvm::Expected<Array> array) {
  if (!array)
    return emitError(argument.getLoc(), toString(array.takeError()));
  arrays.push_back(std::move(*array));
  return success();
}

FailureOr<std::vector<Array>> tir::makeArguments(func::FuncOp function,
                                                 ArrayRef<std::string> inputs) {
  if (inputs.size() > function.getNumArguments())
    return emitError(function.getLoc())
           << "there are " << inputs.size() << " inputs, but @"
           << function.getName() << " takes " << function.getNumArguments()
           << " argument(s)";
  std::vector<Array> given;
  for (auto [path, argument] : llvm::zip(inputs, function.getArguments()))
    if (failed(add(given, argument,
                   readNpy(path, getDeclaredElement(argument),
                           getDeclaredShape(argument),
                           describePurpose(argument)))))
      return failure();
  return completeArguments(function, std::move(given));
}

FailureOr<std::vector<Array>> tir::completeArguments(func::FuncOp function,
                                                     std::vector<Array> given) {
  bool isRandom = given.empty();
  for (BlockArgument argument :
       function.getArguments().drop_front(given.size())) {
    if (!isRandom && !isa<BaseMemRefType>(argument.getType()))
      return emitError(argument.getLoc())
             << describePurpose(argument)
             << " is a scalar, and needs an --input";
    std::optional<SmallVector<int64_t>> shape = inferShape(function, given);
    if (!shape)
      return emitError(argument.getLoc())
             << describePurpose(argument)
             << " needs an --input: its size does not follow from the "
             << "arguments before it";
    if (failed(add(given, argument,
                   Array::createZeros(getDeclaredElement(argument), *shape))))
      return failure();
    if (isRandom)
      given.back().fillRandom(argument.getArgNumber());
  }
  return given;
}

Outcome<> tir::checkBoundsWith(func::FuncOp function,
                               ArrayRef<Array> arguments) {
  return checkBounds(*specialize(function, arguments));
}
