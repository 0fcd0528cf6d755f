//===- Layouts.cpp - Other orders of elements and of iterators ------------===//

#include "Nest.h"

#include "Dialect/Tir/Analysis/Coverage.h"
#include "Dialect/Tir/Analysis/IndexValues.h"
#include "Dialect/Tir/Analysis/Solver.h"
#include "tir/Dialect/Tir/Analysis/Dependence.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tir;

namespace {
/// A map on the points of a box. Its variables are those of loops that are in
/// no program.
class IndexMap {
public:
  IndexMap(AffineMap map, ArrayRef<IndexExpr> extents, Location loc) {
    OpBuilder builder(loc.getContext());
    builder.setInsertionPointToStart(&scratch);
    for (const IndexExpr &extent : extents) {
      // A loop tells the analyses a constant extent. The domain has the rest.
      auto loop = ForOp::create(builder, loc, "i",
                                extent.asConstant().value_or(kAnyExtent));
      variables.push_back(loop.getInductionVar());
      points.domain.loops.push_back({loop, variables.back(), extent});
    }
    llvm::append_range(points.indices, fromAffineMap(map, variables));
  }

  /// Refuses, for `subject`, a map that is negative or not one-to-one.
  Outcome<> check(Operation *subject) const;
  /// The least box that holds the image, where that can be told.
  SmallVector<IndexExpr> getShape() const;
  SmallVector<IndexExpr> apply(ArrayRef<IndexExpr> point) const {
    return llvm::map_to_vector(points.indices, [&](const IndexExpr &index) {
      return simplify(substituteAll(index, variables, point));
    });
  }
  /// The point that maps to `image`. `conditions` gets what holds exactly if
  /// there is one.
  std::optional<SmallVector<IndexExpr>>
  invert(ArrayRef<IndexExpr> image,
         SmallVectorImpl<Condition> &conditions) const;
  bool uses(unsigned result, unsigned input) const {
    return points.indices[result].uses(variables[input]);
  }

private:
  static constexpr int64_t kAnyExtent = int64_t(1) << 48;

  Block scratch;
  SmallVector<Value> variables;
  Footprint points;
};
} // namespace

SmallVector<IndexExpr> IndexMap::getShape() const {
  SmallVector<IndexExpr> last;
  for (const Domain::Loop &loop : points.domain.loops)
    last.push_back(loop.extent - 1);
  SmallVector<Condition> facts = points.domain.getConditions();
  return llvm::map_to_vector(
      points.indices, [&](const IndexExpr &index) -> IndexExpr {
        // Most maps grow with each variable, and the rest are bounded by a
        // constant.
        IndexExpr corner = simplify(substituteAll(index, variables, last));
        if (!index.anyAtom([](const Atom &atom) {
              return atom.getKind() == Atom::Kind::Mod;
            }) &&
            implies(facts, Condition::lessEqual(index, corner)))
          return corner + 1;
        std::optional<int64_t> most = getInterval(index).max;
        return most && *most < kAnyExtent / 2 ? IndexExpr(*most) + 1
                                              : IndexExpr::invalid();
      });
}

Outcome<> IndexMap::check(Operation *subject) const {
  SmallVector<Condition> facts = points.domain.getConditions(), pair = facts;
  for (auto [index, size] : llvm::zip_equal(points.indices, getShape()))
    if (!size.isValid() || !implies(facts, {index}))
      return refuse(subject) << "needs a map whose results are proved to be "
                                "bounded, and not negative";
  auto again = [&](const IndexExpr &expr) {
    return expr.mapLeaves([&](const Atom &leaf) {
      return llvm::is_contained(variables, leaf.getValue()) ? leaf.inInstance(1)
                                                            : leaf;
    });
  };
  for (const Condition &fact : facts)
    pair.push_back(fact.with(again(fact.expr)));
  for (const IndexExpr &index : points.indices)
    pair.push_back(Condition::equal(index, again(index)));
  for (Value variable : variables) {
    pair.push_back(
        Condition::less(IndexExpr(variable), again(IndexExpr(variable))));
    Solution found = solve(pair);
    pair.pop_back();
    if (!found.mayExist())
      continue;
    if (found.kind != Solution::Kind::Found)
      return refuse(subject) << "needs a map that is proved to be one-to-one, "
                                "and the analysis ran out of its budget";
    SmallVector<std::string> first, second;
    for (Value each : variables) {
      first.push_back(std::to_string(found.evaluate(IndexExpr(each))));
      second.push_back(std::to_string(found.evaluate(again(IndexExpr(each)))));
    }
    return refuse(subject) << "needs a map that is one-to-one, and this sends ["
                           << llvm::join(first, ", ") << "] and ["
                           << llvm::join(second, ", ") << "] to one place";
  }
  return accepted();
}

std::optional<SmallVector<IndexExpr>>
IndexMap::invert(ArrayRef<IndexExpr> image,
                 SmallVectorImpl<Condition> &conditions) const {
  SmallVector<Condition> facts = points.domain.getConditions();
  SmallVector<IndexExpr> inverse = guessInverse(points, image);
  SmallVector<Value> names =
      llvm::map_to_vector(image, std::mem_fn(&IndexExpr::asVariable));
  for (auto [guess, loop] : llvm::zip_equal(inverse, points.domain.loops)) {
    if (!implies(facts,
                 Condition::equal(substituteAll(guess, names, points.indices),
                                  IndexExpr(loop.variable))))
      return std::nullopt;
    conditions.append(
        {Condition::lessEqual(0, guess), Condition::less(guess, loop.extent)});
  }
  for (auto [index, wanted] : llvm::zip_equal(apply(inverse), image))
    conditions.push_back(Condition::equal(index, wanted));
  return inverse;
}

static Outcome<> checkArity(BlockOp block, AffineMap map, size_t count) {
  if (map.getNumDims() == count && map.getNumSymbols() == 0)
    return accepted();
  return refuse(block) << "needs a map of " << count
                       << " dimension(s) and no symbols";
}

//===----------------------------------------------------------------------===//
// transform_layout
//===----------------------------------------------------------------------===//

/// Gives the parameter `buffer` the constant `shape`.
static Outcome<> reshapeParameter(Edit &edit, BlockOp block, Value buffer,
                                  ArrayRef<IndexExpr> shape) {
  auto type = cast<MemRefType>(buffer.getType());
  auto function =
      isa<BlockArgument>(buffer)
          ? dyn_cast<func::FuncOp>(buffer.getParentBlock()->getParentOp())
          : nullptr;
  if (!function || !type.hasStaticShape() || !type.getLayout().isIdentity() ||
      !function.symbolKnownUseEmpty(function->getParentOp()))
    return refuse(block) << "cannot change the layout of "
                         << getBufferName(buffer)
                         << ": it must be a temporary, or a parameter of "
                            "constant shape of a function that "
                            "nothing in the module calls";
  auto setType = [function, buffer](Type next) mutable {
    buffer.setType(next);
    function.setFunctionType(FunctionType::get(
        next.getContext(), function.front().getArgumentTypes(),
        function.getResultTypes()));
  };
  SmallVector<int64_t> sizes =
      llvm::map_to_vector(shape, [](const IndexExpr &size) {
        return std::max<int64_t>(size.getOffset(), 0);
      });
  // Not `clone`, which would keep a layout of the old rank.
  auto next = MemRefType::get(sizes, type.getElementType(), AffineMap(),
                              type.getMemorySpace());
  edit.perform(
      block, [&] { setType(next); },
      [setType, type]() mutable { setType(type); });
  return accepted();
}

/// Stores `padding` to the elements of `buffer` that `map` does not reach.
static Outcome<> fillPadding(Edit &edit, BlockOp block, Operation *point,
                             Value buffer, const IndexMap &map,
                             Attribute padding) {
  Type element = getElementTypeOrSelf(buffer);
  auto real = dyn_cast<FloatAttr>(padding);
  auto integer = dyn_cast<IntegerAttr>(padding);
  if (isa<ComplexType>(element) || (!integer && !(real && element.isFloat())))
    return refuse(block) << "cannot pad a buffer of " << element << " with "
                         << padding;
  Builder builder(block);
  TypedAttr value =
      element.isFloat()
          ? TypedAttr(builder.getFloatAttr(
                element, real ? real.getValueAsDouble()
                              : integer.getValue().signedRoundToDouble()))
          : builder.getIntegerAttr(
                element,
                integer.getValue().sextOrTrunc(
                    element.isIndex() ? 64 : element.getIntOrFloatBitWidth()));

  BlockOp fill =
      createSweep(edit, point, "buffer_" + getBufferName(buffer) + "_padding",
                  map.getShape());
  Operation *end = fill.getBody()->getTerminator();
  SmallVector<Condition> isData;
  if (!map.invert(getVariables(fill), isData))
    return refuse(block) << "needs the inverse of the map to find the padding, "
                            "and none was found";
  isData = finishPredicate(edit, isData, end);
  if (isData.empty()) {
    eraseWithLoops(edit, fill);
    return accepted();
  }
  end = edit.create<IfOp>(end, block.getLoc(), isData, /*withElse=*/true)
            .getElseBlock()
            ->getTerminator();
  edit.create<StoreOp>(
      end, block.getLoc(),
      edit.create<arith::ConstantOp>(end, block.getLoc(), value), buffer,
      getVariables(fill));
  return accepted();
}

/// 1. The buffer is used by `tir.load` and `tir.store` alone, and is a
/// temporary
///    or a parameter of constant shape.
/// 2. The map is one-to-one, and has no negative result.
Outcome<> tir::transformLayout(RewriterBase &rewriter, BlockOp block,
                               uint64_t index, bool isWrite, AffineMap given,
                               Attribute padding) {
  Outcome<Value> old = selectBuffer(block, index, isWrite);
  if (old.isRefused())
    return old.getRefusal();
  SmallVector<IndexExpr> shape = getShape(*old);
  if (Outcome<> fits = checkArity(block, given, shape.size()); fits.isRefused())
    return fits;
  IndexMap map(given, shape, block.getLoc());
  if (Outcome<> legal = map.check(block); legal.isRefused())
    return legal;

  Edit edit(rewriter, block);
  for (Operation *user : llvm::to_vector(old->getUsers())) {
    auto dim = dyn_cast<memref::DimOp>(user);
    auto position =
        static_cast<uint64_t>(dim ? dim.getConstantIndex().value_or(-1) : -1);
    if (position < shape.size()) {
      edit.replace(
          dim, edit.create<IndexOp>(dim, dim.getLoc(),
                                    edit.makeStorable(shape[position], dim)));
      edit.erase(dim);
    } else if (!isa<LoadOp, StoreOp>(user)) {
      return refuse(block) << "cannot change the layout of "
                           << getBufferName(*old)
                           << Note{user->getLoc(),
                                   describe(user) + " uses it as a whole"};
    }
  }
  Accesses accesses = collectAccessesTo(*old);
  Value buffer = *old;
  auto alloc = old->getDefiningOp<AllocBufferOp>();
  if (alloc)
    buffer = createBuffer(edit, alloc, alloc.getBufferName(), map.getShape(),
                          *old, alloc.getScope());
  else if (Outcome<> done =
               reshapeParameter(edit, block, buffer, map.getShape());
           done.isRefused())
    return done;
  for (const Access &access : accesses) {
    SmallVector<IndexExpr> indices = map.apply(getSubscripts(access.op));
    for (IndexExpr &each : indices)
      each = edit.makeStorable(each, access.op);
    edit.modify(access.op, [&] {
      getBufferOperand(access.op)->set(buffer);
      cast<IndexedOpInterface>(access.op).setExprs(indices);
    });
  }
  if (alloc)
    edit.erase(alloc);
  // The padding of an input is the caller's, and nothing here relies on it.
  auto written = llvm::find_if(
      accesses, [](const Access &access) { return access.isWrite; });
  if (padding && written != accesses.end())
    if (Operation *point =
            buffer.getParentBlock()->findAncestorOpInBlock(*written->op))
      if (Outcome<> done =
              fillPadding(edit, block, point, buffer, map, padding);
          done.isRefused())
        return done;
  return edit.commit();
}

//===----------------------------------------------------------------------===//
// Iterators
//===----------------------------------------------------------------------===//

/// Refuses unless the terms of the reduction in `block` may come in any order.
static Outcome<> checkCommutes(Aliasing &aliasing, BlockOp block) {
  Accesses accesses = collectAccesses(block, block.getBody());
  for (const Access &first : accesses)
    for (const Access &second : accesses)
      if (first.isWrite && aliasing.mayAlias(first.buffer, second.buffer) &&
          (!first.reduction || first.reduction != second.reduction) &&
          !isInInit(first.op, block) && !isInInit(second.op, block))
        return refuse(block) << "is not a recognised reduction, so its terms "
                                "must keep their order";
  return accepted();
}

/// 1. The block's own loops are serial, and give each point of its iterators
/// once.
/// 2. Its spatial points are independent.
/// 3. The map is one-to-one, with an inverse, and mixes no spatial iterator
/// with
///    a reduce one.
/// 4. If it has reduce iterators, it is a recognised reduction.
Outcome<> tir::transformBlockLayout(RewriterBase &rewriter, BlockOp block,
                                    AffineMap given) {
  SmallVector<Iterator> olds = block.getIterators();
  if (Outcome<> fits = checkArity(block, given, olds.size()); fits.isRefused())
    return fits;
  Loops loops = getOwnLoops(block);
  Operation *top = loops.empty() ? block.getOperation() : loops.front();
  Block *scope = top->getBlock();
  SmallVector<IndexExpr> extents = llvm::map_to_vector(
      olds, [&](const Iterator &it) { return resolve(it.extent, scope); });
  Footprint before = Footprint::ofIterators(block, scope);
  if (bypassesIterators(block, scope) || findCheck(block, block) ||
      mayRepeat(before, scope) ||
      llvm::any_of(
          loops,
          [](ForOp loop) { return loop.getKind() != LoopKind::Serial; }) ||
      llvm::any_of(extents, [&](const IndexExpr &e) {
        return e.anyValue([&](Value v) { return variesIn(v, scope); });
      }))
    return refuse(block)
           << "must run once for each point, in serial loops that it uses only "
              "through its iterators, and check nothing";
  Edit edit(rewriter, block);
  if (Dependence dependence = findSpatialDependence(edit.aliasing, block))
    return refuse(block)
           << "cannot change its order: its points depend on each other"
           << *dependence;
  IndexMap map(given, extents, block.getLoc());
  if (Outcome<> legal = map.check(block); legal.isRefused())
    return legal;

  BlockOp fresh = createSweep(edit, top, "", map.getShape());
  SmallVector<Iterator> iterators = fresh.getIterators();
  SmallVector<IndexExpr> start = map.apply(SmallVector<IndexExpr>(olds.size()));
  for (auto [result, iterator] : llvm::enumerate(iterators)) {
    bool isSpatial = false;
    for (auto [input, old] : llvm::enumerate(olds))
      if (map.uses(result, input))
        (old.isReduce ? iterator.isReduce : isSpatial) = true;
    if (iterator.isReduce && (isSpatial || start[result] != 0))
      return refuse(block)
             << "needs a map that keeps spatial and reduce iterators apart, "
                "and the start of the reduction at 0";
  }
  if (llvm::is_contained(block.getReduces(), true))
    if (Outcome<> commutes = checkCommutes(edit.aliasing, block);
        commutes.isRefused())
      return commutes;
  fresh.setBlockName(block.getBlockName());
  fresh.setSignature(iterators, {});
  SmallVector<Condition> inside;
  std::optional<SmallVector<IndexExpr>> inverse =
      map.invert(getVariables(fresh), inside);
  if (!inverse)
    return refuse(block) << "needs the inverse of the map, and none was found";
  restrictBlock(edit, fresh, inside);
  if (const std::optional<Refusal> &spoiler = edit.getSpoiler())
    return *spoiler;
  // The new loops give each point of the box once. So must the old, in an order
  // that has the init first.
  BlockOp box = createSweep(edit, top, "", extents);
  Footprint all = Footprint::ofIterators(box, scope);
  if (!covers(before, all, scope) || !covers(all, before, scope))
    return refuse(block) << "is not proved to run for all the points of its "
                            "iterators, in loops of its own";
  eraseWithLoops(edit, box);
  if (InitOp init = block.getInit())
    for (const Access &begin : collectAccesses(init))
      for (const Access &other : collectAccesses(block))
        if (!init->isAncestor(other.op))
          if (Dependence early =
                  findOrderedDependence(edit.aliasing, other, begin, scope))
            return refuse(block) << "does not run its init first" << *early;

  Operation *end = fresh.getBody()->getTerminator();
  edit.moveBody(block.getBody(), end);
  edit.substitute(SmallVector<Value>(block.getBody()->getArguments()),
                  *inverse);
  edit.move(block, fresh);
  edit.become(block, fresh);
  if (top != block)
    edit.erase(top);
  return edit.commit();
}

Outcome<> tir::reorderBlockIterVar(RewriterBase &rewriter, BlockOp block,
                                   ArrayRef<int64_t> order) {
  SmallVector<Iterator> olds = block.getIterators(), iterators;
  SmallVector<IndexExpr> moved(olds.size());
  if (order.size() != olds.size() ||
      !llvm::all_of(llvm::seq(static_cast<int64_t>(olds.size())),
                    [&](int64_t i) { return llvm::is_contained(order, i); }))
    return refuse(block) << "needs an order that lists each of 0 to "
                         << static_cast<int64_t>(olds.size()) - 1 << " once";
  Edit edit(rewriter, block);
  for (int64_t old : order)
    iterators.push_back(olds[old]);
  auto fresh = edit.create<BlockOp>(block, block.getLoc(), block.getBlockName(),
                                    iterators, block.getPredicate());
  for (auto [variable, old] : llvm::zip_equal(getVariables(fresh), order))
    moved[old] = variable;
  edit.moveBody(block.getBody(), fresh.getBody()->getTerminator());
  for (auto [old, variable] :
       llvm::zip_equal(block.getBody()->getArguments(), moved))
    edit.replace(old, variable.asVariable());
  edit.become(block, fresh);
  return edit.commit();
}
