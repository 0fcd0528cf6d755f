//===- Stage.cpp - A block as fusion and the rules see it -----------------===//

#include "Stage.h"

#include "IndexValues.h"
#include "PlainNest.h"
#include "tir/Dialect/Tir/IR/Attributes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tir;

bool tir::uses(const Access &access, Value variable) {
  return llvm::any_of(access.indices, [&](const IndexExpr &index) {
    return index.uses(variable);
  });
}

static unsigned getCost(Operation *op) {
  constexpr unsigned kDivision = 6, kFunction = 16;
  if (isa_and_nonnull<TirDialect>(op->getDialect()) || getBufferOperand(op) ||
      op->hasTrait<OpTrait::ConstantLike>() || op->getNumResults() == 0)
    return 0;
  if (isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp>(op))
    return kDivision;
  if (isa_and_nonnull<complex::ComplexDialect>(op->getDialect()))
    return isa<complex::AddOp, complex::ConjOp, complex::CreateOp,
               complex::ImOp, complex::MulOp, complex::NegOp, complex::ReOp,
               complex::SubOp>(op)
               ? 2
               : 2 * kFunction;
  bool isFunction = isa_and_nonnull<math::MathDialect>(op->getDialect()) &&
                    !isa<math::AbsFOp, math::AbsIOp, math::FmaOp>(op);
  return isFunction || !isPure(op) ? kFunction : 1;
}

static bool isContraction(const Stage &stage) {
  if (stage.writes.size() != 1 || !stage.writes[0].reduction || stage.hasBranch)
    return false;
  auto hasOwnAxis = [&](const Access &read, const Access &other) {
    auto isOwn = [&](Value axis) {
      return uses(read, axis) && !uses(other, axis);
    };
    return llvm::any_of(stage.getAxes(/*isReduce=*/false), isOwn) &&
           llvm::any_of(stage.getAxes(/*isReduce=*/true),
                        [&](Value axis) { return uses(read, axis); });
  };
  for (const Access &first : stage.reads)
    for (const Access &second : stage.reads)
      if (hasOwnAxis(first, second) && hasOwnAxis(second, first))
        return true;
  return false;
}

Stage Stage::of(BlockOp block) {
  Stage stage;
  stage.block = block;
  stage.nest = block;
  while (isa<ForOp>(stage.nest->getParentOp()) &&
         llvm::hasNItems(*stage.nest->getBlock(), 2))
    stage.nest = stage.nest->getParentOp();

  SmallVector<Value> units;
  for (auto [iterator, variable] :
       llvm::zip_equal(block.getIterators(), block.getBody()->getArguments())) {
    ForOp loop = ForOp::getOwner(iterator.binding.asVariable());
    if (getInterval(resolve(iterator.binding)).isWithin(0, 0))
      units.push_back(variable);
    else
      stage.axes.push_back(
          {variable, iterator.isReduce,
           resolve(loop ? loop.getExtent() : iterator.extent)});
  }

  InitOp init = block.getInit();
  for (Access &access : collectAccesses(block, block.getBody())) {
    if (init && init->isAncestor(access.op))
      continue;
    for (IndexExpr &index : access.indices) {
      for (Value unit : units)
        index = index.substitute(unit, 0);
      index = simplify(index);
    }
    (access.isWrite ? stage.writes : stage.reads).push_back(access);
  }
  block.getBody()->walk([&](Operation *op) {
    stage.cost += getCost(op);
    stage.hasBranch |=
        op->getNumRegions() != 0 && !(init && init->isAncestor(op));
  });

  if (!init && !llvm::is_contained(block.getReduces(), true))
    return stage;
  llvm::erase_if(stage.reads, [&](const Access &read) {
    return llvm::any_of(stage.writes, [&](const Access &write) {
      return write.buffer == read.buffer && write.indices == read.indices;
    });
  });
  stage.kind = isContraction(stage) ? Kind::Contraction : Kind::Reduction;
  return stage;
}

std::optional<Stage> Stage::ofNest(Operation *nest) {
  BlockOp block = matchPlainNest(nest).block;
  return block ? std::optional(of(block)) : std::nullopt;
}

const Stage::Axis *Stage::findAxis(Value variable) const {
  const Axis *found = llvm::find_if(
      axes, [&](const Axis &axis) { return axis.variable == variable; });
  return found == axes.end() ? nullptr : found;
}

SmallVector<Value> Stage::getAxesOf(const Access &access) const {
  SmallVector<Value> found;
  for (const Axis &axis : axes)
    if (uses(access, axis.variable))
      found.push_back(axis.variable);
  return found;
}

SmallVector<Value> Stage::getAxes(bool isReduce) const {
  SmallVector<Value> found;
  for (const Axis &axis : axes)
    if (axis.isReduce == isReduce)
      found.push_back(axis.variable);
  return found;
}

Value Stage::getInnermostAxis(const Access &access) const {
  for (const IndexExpr &index : llvm::reverse(access.indices)) {
    if (index.asConstant())
      continue;
    // In a window `i + k`, the spatial axis is the longer one.
    for (bool isReduce : {false, true})
      for (const auto &[coefficient, atom] : index.getTerms()) {
        IndexExpr term =
            atom.getKind() == Atom::Kind::Mod ? atom.getLhs() : IndexExpr(atom);
        const Axis *axis = findAxis(term.asVariable());
        if (axis && axis->isReduce == isReduce && std::abs(coefficient) == 1)
          return axis->variable;
      }
    break;
  }
  return nullptr;
}

bool Stage::spans(const Access &access) const {
  return llvm::all_of(getAxes(/*isReduce=*/false),
                      [&](Value axis) { return uses(access, axis); });
}

bool Stage::isDirect(const Access &access) const {
  SetVector<Value> seen;
  return llvm::all_of(access.indices, [&](const IndexExpr &index) {
    return index == 0 ||
           (findAxis(index.asVariable()) && seen.insert(index.asVariable()));
  });
}

std::optional<int64_t> Stage::countPoints(ArrayRef<Value> variables) const {
  IndexExpr count = 1;
  for (Value variable : variables)
    count = count * findAxis(variable)->extent;
  return count.asConstant();
}

/// The axis of `producer` that stands for the axes `taken` of the stages that
/// read its outputs, or null.
static Value follow(const Stage &producer, ArrayRef<const Stage *> consumers,
                    ArrayRef<Value> taken) {
  Value found;
  for (const Access &write : producer.writes) {
    for (auto [consumer, axis] : llvm::zip_equal(consumers, taken)) {
      for (const Access &read : consumer->reads) {
        if (read.buffer != write.buffer)
          continue;
        const IndexExpr *place = llvm::find(read.indices, IndexExpr(axis));
        if (place == read.indices.end())
          return nullptr;
        const Stage::Axis *own = producer.findAxis(
            write.indices[place - read.indices.begin()].asVariable());
        if (!own || own->isReduce || (found && found != own->variable))
          return nullptr;
        found = own->variable;
      }
    }
  }
  return found;
}

SmallVector<Value> tir::findSharedAxes(ArrayRef<const Stage *> stages) {
  SmallVector<Value> shared = stages.back()->getAxes(/*isReduce=*/false);
  llvm::erase_if(shared, [&](Value axis) {
    SmallVector<Value> taken = {axis};
    for (size_t i = stages.size() - 1; i > 0 && taken.front(); --i)
      taken.insert(taken.begin(),
                   follow(*stages[i - 1], stages.drop_front(i), taken));
    return !taken.front();
  });
  return shared;
}
