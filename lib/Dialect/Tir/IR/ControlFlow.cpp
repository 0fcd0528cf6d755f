//===- ControlFlow.cpp - The loop and branch interfaces -------------------===//

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::tir;

static RegionSuccessor leave(Operation *op) {
  return RegionSuccessor(op, op->getResults());
}

/// The successors of an op that runs `region` once or not at all.
static void addOptionalRegion(Region &region, RegionBranchPoint point,
                              SmallVectorImpl<RegionSuccessor> &successors) {
  if (point.isParent())
    successors.emplace_back(&region);
  successors.push_back(leave(region.getParentOp()));
}

void ForOp::getSuccessorRegions(RegionBranchPoint,
                                SmallVectorImpl<RegionSuccessor> &regions) {
  regions.append({RegionSuccessor(&getRegion()), leave(*this)});
}

void BlockOp::getSuccessorRegions(RegionBranchPoint point,
                                  SmallVectorImpl<RegionSuccessor> &regions) {
  addOptionalRegion(getRegion(), point, regions);
}

void InitOp::getSuccessorRegions(RegionBranchPoint point,
                                 SmallVectorImpl<RegionSuccessor> &regions) {
  addOptionalRegion(getRegion(), point, regions);
}

void IfOp::getSuccessorRegions(RegionBranchPoint point,
                               SmallVectorImpl<RegionSuccessor> &regions) {
  if (point.isParent() && getElseBlock())
    regions.append(
        {RegionSuccessor(&getThenRegion()), RegionSuccessor(&getElseRegion())});
  else
    addOptionalRegion(getThenRegion(), point, regions);
}

SmallVector<Region *> ForOp::getLoopRegions() { return {&getRegion()}; }

std::optional<SmallVector<Value>> ForOp::getLoopInductionVars() {
  return SmallVector<Value>{getInductionVar()};
}

static SmallVector<OpFoldResult> constantBound(ForOp loop, int64_t value) {
  return {Builder(loop).getIndexAttr(value)};
}

std::optional<SmallVector<OpFoldResult>> ForOp::getLoopLowerBounds() {
  return constantBound(*this, 0);
}

std::optional<SmallVector<OpFoldResult>> ForOp::getLoopSteps() {
  return constantBound(*this, 1);
}

std::optional<SmallVector<OpFoldResult>> ForOp::getLoopUpperBounds() {
  IndexExpr extent = getExtent();
  if (std::optional<int64_t> constant = extent.asConstant())
    return constantBound(*this, *constant);
  if (Value value = extent.asVariable())
    return SmallVector<OpFoldResult>{value};
  return std::nullopt;
}
