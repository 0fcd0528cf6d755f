//===- FullTiles.cpp - Kernels for tiles that may be cut short ------------===//

// Where tiles do not divide a size, each of them has a dynamic size, though all
// but the last are full. Code for a dynamic size is made for a large one, and a
// small tile would spend most of its time in the tails.

#include "FullTiles.h"

#include "Dialect/Tir/Analysis/IndexValues.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::tir;

std::optional<int64_t> tir::getAssumedBound(const IndexExpr &extent) {
  Value size = extent.asVariable();
  if (!size)
    return std::nullopt;
  for (Operation *user : size.getUsers())
    if (auto test = dyn_cast<arith::CmpIOp>(user);
        test && test.getPredicate() == arith::CmpIPredicate::sle &&
        test.getLhs() == size &&
        llvm::any_of(test->getUsers(), llvm::IsaPred<AssumeOp>))
      return getConstantIntValue(test.getRhs());
  return std::nullopt;
}

/// The constant of a size such as `min(n - i, 32)`.
static std::optional<int64_t> getFullSize(Value size) {
  auto min = size.getDefiningOp<affine::AffineMinOp>();
  if (!min)
    return std::nullopt;
  std::optional<int64_t> least;
  for (AffineExpr choice : min.getMap().getResults())
    if (auto constant = dyn_cast<AffineConstantExpr>(choice))
      least = std::min(constant.getValue(), least.value_or(INT64_MAX));
  return least > 0 ? least : std::nullopt;
}

void tir::assumeTileSizes(ImplicitLocOpBuilder &b, ValueRange operands,
                          ValueRange arguments) {
  for (auto [operand, argument] : llvm::zip_equal(operands, arguments))
    if (std::optional<int64_t> size = getFullSize(operand)) {
      Value most = arith::ConstantIndexOp::create(b, *size);
      AssumeOp::create(b, arith::CmpIOp::create(b, arith::CmpIPredicate::sle,
                                                argument, most));
    }
}

SmallVector<Condition> tir::getFullTileConditions(ValueRange operands) {
  SmallVector<Condition> conditions;
  for (Value operand : operands)
    if (std::optional<int64_t> size = getFullSize(operand))
      conditions.push_back(Condition::equal(IndexExpr(operand), *size));
  return conditions;
}

/// The type of `buffer`, with each size that `getConstant` knows.
static MemRefType
getRefinedType(Value buffer,
               function_ref<std::optional<int64_t>(IndexExpr)> getConstant) {
  SmallVector<int64_t> shape;
  for (const IndexExpr &size : getShape(buffer)) {
    int64_t known = getConstant(size).value_or(-1);
    shape.push_back(known < 0 ? ShapedType::kDynamic : known);
  }
  return MemRefType::Builder(cast<MemRefType>(buffer.getType()))
      .setShape(shape);
}

/// Whether no op has a type that follows from that of `buffer`, as a view has.
static bool canChangeType(Value buffer) {
  return isa<MemRefType>(buffer.getType()) &&
         llvm::all_of(buffer.getUsers(),
                      llvm::IsaPred<IndexedOpInterface, memref::DimOp,
                                    memref::LoadOp, memref::StoreOp>);
}

static void refineTemporary(AllocBufferOp alloc) {
  if (!canChangeType(alloc))
    return;
  MemRefType old = alloc.getType();
  MemRefType type = getRefinedType(alloc, std::mem_fn(&IndexExpr::asConstant));
  SmallVector<Value> sizes;
  for (int64_t dim : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(alloc.getDynamicSizes()[old.getDynamicDimIndex(dim)]);
  alloc.getDynamicSizesMutable().assign(sizes);
  alloc.getResult().setType(type);
}

static bool isSettled(AssumeOp fact) {
  auto test = fact->getOperand(0).getDefiningOp<arith::CmpIOp>();
  return test && llvm::all_of(test.getOperands(), [](Value side) {
           return resolve(IndexExpr(side)).asConstant();
         });
}

/// Spells out each constant in the expressions of `kernel`.
static void propagateConstants(func::FuncOp kernel) {
  auto spellOut = [](const Atom &leaf) -> IndexExpr {
    Value value = leaf.getValue();
    IndexExpr known = leaf;
    if (leaf.getKind() == Atom::Kind::Dim)
      known = getShape(value)[leaf.getPosition()];
    else if (value.getDefiningOp())
      known = resolve(leaf);
    return known.asConstant() ? known : leaf;
  };
  kernel.walk(refineTemporary);
  kernel.walk([&](IndexedOpInterface op) {
    op.setExprs(llvm::to_vector_of<IndexExpr>(
        llvm::map_range(op.getExprs(), [&](const IndexExpr &expr) {
          return expr.mapLeaves(spellOut);
        })));
  });
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    auto fact = dyn_cast<AssumeOp>(op);
    if (fact ? isSettled(fact)
             : op->getNumResults() != 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

OwningOpRef<func::FuncOp> tir::specializeForFullTiles(func::FuncOp kernel,
                                                      ValueRange operands) {
  auto getConstant = [&](const IndexExpr &size) {
    return size
        .mapLeaves([&](const Atom &leaf) -> IndexExpr {
          std::optional<int64_t> full = getFullSize(leaf.getValue());
          return full && llvm::is_contained(operands, leaf.getValue())
                     ? IndexExpr(*full)
                     : leaf;
        })
        .asConstant();
  };
  OwningOpRef<func::FuncOp> copy = kernel.clone();
  auto builder = OpBuilder::atBlockBegin(&copy->front());
  BitVector isSize(operands.size());
  for (auto [operand, argument] :
       llvm::zip_equal(operands, copy->getArguments()))
    if (std::optional<int64_t> size = getFullSize(operand)) {
      isSize.set(argument.getArgNumber());
      argument.replaceAllUsesWith(
          arith::ConstantIndexOp::create(builder, kernel.getLoc(), *size));
    } else if (canChangeType(argument)) {
      argument.setType(getRefinedType(operand, getConstant));
    }
  copy->setType(builder.getFunctionType(copy->front().getArgumentTypes(), {}));
  (void)copy->eraseArguments(isSize);
  propagateConstants(*copy);
  return copy;
}

void tir::callForFullTiles(OpBuilder &builder, Location loc,
                           func::FuncOp kernel, ValueRange operands) {
  SmallVector<Value> kept;
  for (Value operand : operands) {
    if (getFullSize(operand))
      continue;
    Type type = kernel.getArgumentTypes()[kept.size()];
    kept.push_back(type == operand.getType()
                       ? operand
                       : memref::CastOp::create(builder, loc, type, operand));
  }
  func::CallOp::create(builder, loc, kernel, kept);
}
