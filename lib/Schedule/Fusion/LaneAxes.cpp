//===- LaneAxes.cpp - What inlining must leave a contraction --------------===//

#include "LaneAxes.h"

#include "Dialect/Tir/Analysis/Operands.h"
#include "Dialect/Tir/Analysis/Panels.h"

using namespace mlir;
using namespace mlir::tir;

/// The axes that the rule for the contraction `stage` may want for its lanes.
/// Each is a whole subscript wherever it is used, or is stored in panels.
static SmallVector<Value> findLaneAxes(const Stage &stage) {
  SmallVector<Value> found;
  for (const IndexExpr &index : llvm::reverse(stage.writes.front().indices)) {
    Value axis = index.asVariable();
    auto isOwn = [&](const Access &read) {
      return llvm::is_contained(getOwnAxes(stage, read), axis);
    };
    auto admits = [&](const Access &read) {
      return !uses(read, axis) || findDimension(read, axis) ||
             findPanelWidth(read.indices, axis);
    };
    if (llvm::any_of(stage.reads, isOwn) && llvm::all_of(stage.reads, admits))
      found.push_back(axis);
  }
  // One side of a tile may be too short for a vector.
  if (!found.empty() && !hasTiledOperands(stage))
    found.truncate(1);
  return found;
}

/// The width of the panels along `axis` that `source`, a read of `map`, will be
/// in once the views before it are inlined too; or 0.
static int64_t findPanelsBehind(StageGraph &graph, const Stage &map,
                                const Access &source, Value axis) {
  if (int64_t width = findPanelWidth(source.indices, axis))
    return width;
  const Stage *view = graph.findWriter(source.buffer);
  if (!axis || !view || view >= &map || !view->isFree() ||
      view->reads.size() != 1 || view->writes.size() != 1)
    return 0;
  for (auto [own, given] :
       llvm::zip_equal(view->writes.front().indices, source.indices))
    if ((given - given.getOffset()).asVariable() == axis) {
      int64_t width =
          findPanelsBehind(graph, *view, view->reads.front(), own.asVariable());
      return width && given.getOffset() % width == 0 ? width : 0;
    }
  return 0;
}

bool tir::takesLanes(StageGraph &graph, const Stage &map, const Stage &consumer,
                     const Access &read) {
  return llvm::any_of(findLaneAxes(consumer), [&](Value lane) {
    std::optional<size_t> dim = findDimension(read, lane);
    Value own = dim ? map.writes.front().indices[*dim].asVariable() : nullptr;
    return own && llvm::any_of(map.reads, [&](const Access &source) {
             return uses(source, own) && !findDimension(source, own) &&
                    !findPanelsBehind(graph, map, source, own);
           });
  });
}

bool tir::takesOperand(const Stage &map, const Stage &consumer,
                       const Access &read) {
  auto varies = [&](Value axis) {
    for (auto [own, given] :
         llvm::zip_equal(map.writes.front().indices, read.indices))
      if (given.uses(axis) &&
          llvm::any_of(map.reads, [&, own = own](const Access &source) {
            return !own.asVariable() || uses(source, own.asVariable());
          }))
        return true;
    return false;
  };
  SmallVector<Value> own = getOwnAxes(consumer, read);
  SmallVector<Value> summed = consumer.getAxes(/*isReduce=*/true);
  llvm::erase_if(summed, [&](Value axis) { return !uses(read, axis); });
  return !own.empty() && !summed.empty() &&
         (llvm::none_of(own, varies) || llvm::none_of(summed, varies));
}
