//===- TirToLinalg.cpp - Blocks as linalg.generic -------------------------===//

#include "tir/Conversion/Passes.h"

#include "Buffers.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Utils/IndexCode.h"
#include "tir/Codegen/Passes.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Schedule/Primitives.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::tir {
#define GEN_PASS_DEF_CONVERTTIRTOLINALGPASS
#include "tir/Conversion/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// The loops that hold `op` and nothing else, outermost first.
static tir::Loops getNest(Operation *op) {
  tir::Loops loops;
  for (; isa<ForOp>(op->getParentOp()) && llvm::hasNItems(*op->getBlock(), 2);
       op = op->getParentOp())
    loops.insert(loops.begin(), cast<ForOp>(op->getParentOp()));
  return loops;
}

namespace {
/// A block and some of the loops around it, as one generic.
class Generic {
public:
  Generic(BlockOp block, ArrayRef<ForOp> loops)
      : block(block), loops(loops), top(loops.front()) {}

  /// Whether the generic would do the same.
  bool fits(Aliasing &aliasing) {
    for (ForOp loop : loops) {
      if (varies(loop.getExtent()))
        return false;
      extents.push_back(resolve(loop.getExtent()));
    }
    // The end of a last tile shortens its loop. Other conditions must be fixed.
    limits.resize(loops.size());
    for (Condition condition : block.getPredicate()) {
      condition.expr = resolve(condition.expr);
      const ForOp *cut = llvm::find_if(loops, [&](ForOp loop) {
        return !varies(condition.expr + IndexExpr(loop.getInductionVar()));
      });
      if (!varies(condition.expr))
        guards.push_back(condition);
      else if (cut == loops.end() || condition.isEquality)
        return false;
      else
        limits[cut - loops.begin()].push_back(
            condition.expr + IndexExpr(ForOp(*cut).getInductionVar()) + 1);
    }
    return !block.getInit() && findOperands(aliasing) && findKinds(aliasing);
  }

  void build() {
    // A view of no elements may be out of bounds, so an empty nest is skipped.
    OpBuilder builder(top);
    for (auto [extent, bounds] : llvm::zip_equal(extents, limits)) {
      for (const IndexExpr &bound : bounds)
        extent = IndexExpr(arith::MinSIOp::create(
            builder, top.getLoc(), toValue(extent, top), toValue(bound, top)));
      if (extent.asConstant().value_or(0) < 1)
        guards.push_back(Condition::less(0, extent));
    }
    Operation *point = top;
    for (Condition &guard : guards)
      guard.expr = toStorable(guard.expr, top);
    if (!guards.empty())
      point = IfOp::create(builder, top.getLoc(), guards)
                  .getThenBlock()
                  ->getTerminator();

    SmallVector<Value> views;
    SmallVector<AffineMap> maps;
    for (const Access &access : llvm::concat<Access>(inputs, outputs)) {
      auto [view, map] = makeView(access, point);
      views.push_back(view);
      maps.push_back(map);
    }
    builder.setInsertionPoint(point);
    linalg::GenericOp::create(
        builder, block.getLoc(), ArrayRef(views).take_front(inputs.size()),
        ArrayRef(views).drop_front(inputs.size()), maps, kinds,
        [&](OpBuilder &inner, Location, ValueRange elements) {
          fill(inner, elements);
        });
    top.erase();
  }

private:
  bool varies(const IndexExpr &expr) {
    return resolve(expr).anyValue(
        [&](Value value) { return isDefinedIn(value, top.getBody()); });
  }

  /// The part of `index` that the loops add.
  IndexExpr getSteps(const IndexExpr &index) {
    return index.selectTerms(
        [&](const Term &term) { return varies(term.atom); });
  }

  /// Whether an indexing map can say where `access` is.
  bool isMappable(const Access &access) {
    return access.op->getParentOp() == block &&
           isa<LoadOp, StoreOp>(access.op) &&
           cast<MemRefType>(access.buffer.getType()).isStrided() &&
           !isDefinedIn(access.buffer, top.getBody()) &&
           llvm::all_of(access.indices, [&](const IndexExpr &index) {
             IndexExpr steps = getSteps(index);
             return llvm::all_of(steps.getTerms(), [&](const Term &term) {
               Value variable = IndexExpr(term.atom).asVariable();
               return term.coefficient > 0 &&
                      llvm::is_contained(loops, ForOp::getOwner(variable));
             });
           });
  }

  /// A generic loads first and stores last, so an output can be read only at
  /// its own element and before its store. Other loads stay in the body.
  bool findOperands(Aliasing &aliasing) {
    Accesses accesses = collectAccesses(block);
    for (const Access &access : accesses) {
      const Access *write = nullptr;
      for (const Access &other : accesses) {
        if (&other == &access || !other.isWrite ||
            !aliasing.mayAlias(access.buffer, other.buffer))
          continue;
        if (write || access.isWrite || access.buffer != other.buffer ||
            access.indices != other.indices || !isMappable(access) ||
            !standsBefore(access.op, other.op))
          return false;
        write = &other;
      }
      if (write)
        updates.emplace_back(access.op, write->op);
      else if (isMappable(access))
        (access.isWrite ? outputs : inputs).push_back(access);
      else if (access.isWrite || !access.isElement)
        return false;
    }
    // A generic takes the extent of each loop from a size.
    return !outputs.empty() && !findCheck(block, block) &&
           llvm::all_of(loops, [&](ForOp loop) {
             return llvm::any_of(
                 llvm::concat<Access>(inputs, outputs), [&](const Access &a) {
                   return llvm::any_of(a.indices, [&](const IndexExpr &index) {
                     return getSteps(index) ==
                            IndexExpr(loop.getInductionVar());
                   });
                 });
           });
  }

  /// A loop that carries a dependence must be a true reduction.
  bool findKinds(Aliasing &aliasing) {
    for (ForOp loop : loops) {
      bool isParallel = !findCarriedDependence(aliasing, loop);
      bool movesOutput = llvm::any_of(outputs, [&](const Access &output) {
        return llvm::any_of(output.indices, [&](const IndexExpr &index) {
          return index.uses(loop.getInductionVar());
        });
      });
      if (!isParallel && movesOutput)
        return false;
      kinds.push_back(movesOutput ? utils::IteratorType::parallel
                                  : utils::IteratorType::reduction);
    }
    return true;
  }

  std::pair<Value, AffineMap> makeView(const Access &access, Operation *point) {
    OpBuilder builder(point);
    auto fold = [&](const IndexExpr &expr) -> OpFoldResult {
      if (std::optional<int64_t> constant = expr.asConstant())
        return builder.getIndexAttr(*constant);
      return toValue(expr, point);
    };
    SmallVector<IndexExpr> corner, sizes;
    SmallVector<AffineExpr> subscripts;
    for (const IndexExpr &index : access.indices) {
      corner.push_back(index - getSteps(index));
      sizes.emplace_back(1);
      subscripts.push_back(builder.getAffineConstantExpr(0));
      for (auto [dim, loop] : llvm::enumerate(loops)) {
        int64_t step =
            index.getCoefficient(Atom::variable(ForOp(loop).getInductionVar()));
        sizes.back() = sizes.back() + (extents[dim] - 1) * step;
        subscripts.back() =
            subscripts.back() + builder.getAffineDimExpr(dim) * step;
      }
    }
    AffineMap map =
        AffineMap::get(loops.size(), 0, subscripts, builder.getContext());
    if (sizes == getShape(access.buffer) &&
        llvm::all_of(corner, [](const IndexExpr &start) { return start == 0; }))
      return {access.buffer, map};
    return {memref::SubViewOp::create(
                builder, access.op->getLoc(), access.buffer,
                llvm::map_to_vector(corner, fold),
                llvm::map_to_vector(sizes, fold),
                SmallVector<OpFoldResult>(sizes.size(), fold(1))),
            map};
  }

  void fill(OpBuilder &builder, ValueRange elements) {
    IRMapping mapping;
    Location loc = block.getLoc();
    for (auto [dim, loop] : llvm::enumerate(loops))
      mapping.map(ForOp(loop).getInductionVar(),
                  linalg::IndexOp::create(builder, loc, dim));
    for (auto [variable, iterator] :
         llvm::zip_equal(block.getBody()->getArguments(), block.getIterators()))
      mapping.map(variable,
                  IndexOp::create(
                      builder, loc, iterator.binding.mapLeaves([&](auto &leaf) {
                        return IndexExpr(
                            mapping.lookupOrDefault(leaf.getValue()));
                      })));

    DenseMap<Operation *, Value> given;
    for (auto [access, element] :
         llvm::zip_equal(llvm::concat<Access>(inputs, outputs), elements))
      given[access.op] = element;
    for (auto [load, store] : updates)
      given[load] = given.lookup(store);
    SmallVector<Value> results;
    for (Operation &op : block.getBody()->without_terminator()) {
      if (!given.contains(&op))
        builder.clone(op, mapping);
      else if (auto store = dyn_cast<StoreOp>(op))
        results.push_back(mapping.lookupOrDefault(store.getValue()));
      else
        mapping.map(op.getResult(0), given.lookup(&op));
    }
    linalg::YieldOp::create(builder, loc, results);
  }

  BlockOp block;
  ArrayRef<ForOp> loops;
  ForOp top;
  SmallVector<IndexExpr, 0> extents;
  SmallVector<SmallVector<IndexExpr, 0>, 0> limits;
  SmallVector<Condition, 0> guards;
  Accesses inputs, outputs;
  /// A load, and the store to its element.
  SmallVector<std::pair<Operation *, Operation *>> updates;
  SmallVector<utils::IteratorType> kinds;
};
} // namespace

/// Takes in as many loops around `block` as fit.
static void convertBlock(BlockOp block, Aliasing &aliasing) {
  tir::Loops nest = getNest(block);
  for (ArrayRef<ForOp> loops = nest; !loops.empty(); loops = loops.drop_front())
    if (Generic generic(block, loops); generic.fits(aliasing))
      return generic.build();
}

namespace {
struct ConvertTirToLinalg
    : tir::impl::ConvertTirToLinalgPassBase<ConvertTirToLinalg> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry
        .insert<cf::ControlFlowDialect, linalg::LinalgDialect, TirDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    IRRewriter rewriter(module);
    // Linalg has no use for kinds, and as serial loops they need no proof.
    module.walk([](ForOp loop) {
      loop.removeThreadAttr();
      loop->removeAttr(kAnnotationsAttr);
      loop.setKind(LoopKind::Serial);
    });
    Blocks blocks;
    module.walk([&](BlockOp block) { blocks.push_back(block); });
    for (BlockOp block : Blocks(blocks))
      for (ForOp loop : block.getInit() ? getNest(block) : tir::Loops())
        if (auto start = decomposeReduction(rewriter, block, loop);
            !start.isRefused()) {
          blocks.push_back(*start);
          break;
        }

    // A view would keep a temporary from shrinking to its tile later on.
    OpPassManager placing(ModuleOp::getOperationName());
    placing.addPass(createPlaceBuffersPass());
    if (failed(runPipeline(placing, module)))
      return signalPassFailure();
    compactTemporaries(module);
    Aliasing aliasing;
    blocks.clear();
    module.walk([&](BlockOp block) { blocks.push_back(block); });
    for (BlockOp block : blocks)
      convertBlock(block, aliasing);
    if (keepTir)
      return;

    OpPassManager rest(ModuleOp::getOperationName());
    rest.addPass(createConvertToSCFPass());
    if (failed(runPipeline(rest, module)))
      return signalPassFailure();
    module.walk([&](CheckOp check) {
      rewriter.setInsertionPoint(check);
      rewriter.replaceOpWithNewOp<cf::AssertOp>(
          check, check.getCondition(),
          llvm::join(check.getMessagePieces(), "?"));
    });
    module.walk(
        [](func::FuncOp function) { function->removeAttr(kAutoScheduleAttr); });
    for (Region &region : module->getRegions())
      (void)runRegionDCE(rewriter, region);
  }
};
} // namespace
