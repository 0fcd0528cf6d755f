//===- LowerShape.cpp - Lowering the shape dialect ------------------------===//
//
// One walk in order of dominance builds the new code beside the old ops, which
// are erased at the end. No pattern driver runs before that: a driver would
// call the shape dialect's folders, some of which crash or fold wrongly.
//
//===----------------------------------------------------------------------===//

#include "tir/Dialect/Shape/Transforms/Passes.h"

#include "Lowering.h"

#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Shape/IR/Shape.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/RegionGraphTraits.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tir {
#define GEN_PASS_DEF_LOWERSHAPEPASS
#include "tir/Dialect/Shape/Transforms/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

using Values = ExtentBuilder::Values;

/// Copies of a body that nested `shape.reduce`s may unroll to.
static constexpr int64_t kMaxCopies = 1024;

namespace {
class ShapeLowering {
public:
  ShapeLowering(ModuleOp module, Annotations *annotations)
      : module(module), annotations(annotations), builder(module),
        layouts(module), values(builder, layouts) {}

  LogicalResult run();

private:
  LogicalResult lowerRegion(Region &region);
  LogicalResult lowerOps(iterator_range<Block::iterator> ops);
  LogicalResult lowerOp(Operation *op);
  LogicalResult lowerAssuming(shape::AssumingOp op);
  LogicalResult lowerReduce(shape::ReduceOp op);
  LogicalResult lowerOther(Operation *op);
  void receive(Value value);
  FailureOr<Values> pack(Value value, const ShapeLayout *layout,
                         Operation *user);
  void forward(Value from, Value to);
  void updateSignatures();

  ModuleOp module;
  Annotations *annotations;
  ExtentBuilder builder;
  ShapeLayoutAnalysis layouts;
  ShapeValues values;
  SmallVector<Operation *> lowered;
  SmallVector<std::pair<Value, Type>> newTypes;
  int64_t copies = 1;
};
} // namespace

static Type packTypes(MLIRContext *context, ArrayRef<Type> parts) {
  return parts.size() == 1 ? parts[0] : getFlattenedTupleType(context, parts);
}

/// Takes apart a block argument, or the result of a call or of control flow.
void ShapeLowering::receive(Value value) {
  const ShapeLayout *layout = layouts.find(value);
  Type type = value.getType();
  if (!layout && !isShapeDialectType(type))
    return;
  SmallVector<Type> parts = values.getParts(type, layout);
  newTypes.emplace_back(value, packTypes(type.getContext(), parts));
  auto cast = UnrealizedConversionCastOp::create(builder, parts, value);
  values.set(value, values.unpack(cast.getResults(), type, layout));
}

FailureOr<Values> ShapeLowering::pack(Value value, const ShapeLayout *layout,
                                      Operation *user) {
  if (!layout && !values.contains(value))
    return Values{value};
  Lowered form = values.get(value);
  if (layout && layout->payload && !form.payload)
    return user->emitOpError() << "passes on a !shape.value_shape whose value "
                                  "is needed later, and is not at hand here";
  return values.pack(form, value.getType(), layout);
}

/// Makes `to` stand for what `from` does.
void ShapeLowering::forward(Value from, Value to) {
  if (values.contains(from))
    values.set(to, values.get(from));
  else
    to.replaceAllUsesWith(from);
}

LogicalResult ShapeLowering::lowerAssuming(shape::AssumingOp op) {
  values.check(values.get(op.getWitness()).scalar,
               {"the witness that this op assumes is false"});
  Block *body = op.getBody();
  if (failed(lowerOps(body->without_terminator())))
    return failure();
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         body->getOperations(), body->begin(),
                                         std::prev(body->end()));
  for (auto [from, to] : llvm::zip(body->back().getOperands(), op.getResults()))
    forward(from, to);
  return success();
}

LogicalResult ShapeLowering::lowerReduce(shape::ReduceOp op) {
  Lowered shape = values.get(op.getShape());
  if (!llvm::all_of(op.getResultTypes(),
                    llvm::IsaPred<shape::ShapeType, shape::SizeType>))
    values.requireFaultless(std::exchange(shape.faults, {}));
  Block &body = op.getRegion().front();
  bool failedInBody = false;

  // Lowers a copy of the body at the builder's place. `start` sets the form of
  // each of its accumulators. Returns what the copy yields.
  auto step = [&](Value position,
                  function_ref<void(unsigned, Value)> start) -> Values {
    IRMapping mapping;
    Region scratch;
    op.getRegion().cloneInto(&scratch, mapping);
    layouts.copy(mapping);
    Block &copy = scratch.front();
    // The arguments must outlive the copy's block, as keys of the map.
    auto arguments = UnrealizedConversionCastOp::create(
        builder, copy.getArgumentTypes(), ValueRange());
    lowered.push_back(arguments);
    for (auto [from, to] :
         llvm::zip_equal(copy.getArguments(), arguments.getResults()))
      from.replaceAllUsesWith(to);
    arguments.getResult(0).replaceAllUsesWith(position);
    values.set(
        arguments.getResult(1),
        {{}, builder.at(shape.extents, position), nullptr, shape.faults});
    for (auto [i, accumulator] :
         llvm::enumerate(arguments.getResults().drop_front(2)))
      start(i, accumulator);

    Operation *first = &copy.front(), *yield = &copy.back();
    builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                               copy.getOperations());
    failedInBody |=
        failed(lowerOps({first->getIterator(), yield->getIterator()}));
    builder.moveTo(yield);
    builder.setInsertionPointAfter(yield);
    lowered.push_back(yield);
    return Values(yield->getOperands());
  };

  Values state(op.getInitVals());
  auto rank = static_cast<int64_t>(shape.extents.items.size());
  if (shape.extents.isKnown() && copies * rank <= kMaxCopies) {
    llvm::SaveAndRestore nested(copies, copies * rank);
    for (int64_t i = 0; i < rank && !failedInBody; ++i)
      state = step(builder.index(i),
                   [&](unsigned j, Value to) { forward(state[j], to); });
    if (failedInBody)
      return failure();
    for (auto [from, to] : llvm::zip_equal(state, op.getResults()))
      forward(from, to);
  } else {
    auto getLayout = [&](unsigned i) { return layouts.find(op->getResult(i)); };
    SmallVector<size_t> starts;
    auto packAll = [&](ValueRange all) {
      Values parts;
      starts = {0};
      for (auto [i, value] : llvm::enumerate(all)) {
        FailureOr<Values> own = pack(value, getLayout(i), op);
        failedInBody |= failed(own);
        parts.append(own.value_or(Values()));
        starts.push_back(parts.size());
      }
      return parts;
    };
    auto unpack = [&](ValueRange parts, unsigned i, Value to) {
      parts = parts.slice(starts[i], starts[i + 1] - starts[i]);
      if (getLayout(i) || isShapeDialectType(to.getType()))
        values.set(to, values.unpack(parts, to.getType(), getLayout(i)));
      else
        to.replaceAllUsesWith(parts[0]);
    };
    Values initial = packAll(state);
    if (failedInBody)
      return failure();
    Value count = builder.select(values.isFaultless(shape.faults),
                                 shape.extents.rank, builder.index(0));
    auto loop = scf::ForOp::create(builder, builder.index(0), count,
                                   builder.index(1), initial);
    builder.setInsertionPointToStart(loop.getBody());
    state = step(loop.getInductionVar(), [&](unsigned i, Value to) {
      unpack(loop.getRegionIterArgs(), i, to);
    });
    if (failedInBody)
      return failure();
    if (!initial.empty())
      scf::YieldOp::create(builder, packAll(state));
    builder.moveTo(op);
    for (OpResult result : op.getResults())
      unpack(loop.getResults(), result.getResultNumber(), result);
  }
  body.dropAllReferences();

  builder.moveTo(op);
  if (!shape.faults.empty())
    for (Value result : op.getResults()) {
      Lowered form = values.get(result);
      Faults own = std::exchange(form.faults, shape.faults);
      values.mergeFaults(form.faults, own);
      values.set(result, form);
    }
  return failure(failedInBody);
}

/// Lowers what an op of another dialect takes, holds and gives.
LogicalResult ShapeLowering::lowerOther(Operation *op) {
  for (OpOperand &operand : op->getOpOperands()) {
    FailureOr<Values> parts = pack(operand.get(), layouts.find(operand), op);
    if (failed(parts))
      return failure();
    Type type = packTypes(op->getContext(),
                          llvm::to_vector(ValueRange(*parts).getTypes()));
    operand.set(parts->size() == 1
                    ? parts->front()
                    : UnrealizedConversionCastOp::create(builder, type, *parts)
                          .getResult(0));
  }
  for (Region &region : op->getRegions())
    if (failed(lowerRegion(region)))
      return failure();
  if (op->getNumResults() > 0) {
    builder.moveTo(op);
    builder.setInsertionPointAfter(op);
    for (Value result : op->getResults())
      receive(result);
  }
  return success();
}

LogicalResult ShapeLowering::lowerOp(Operation *op) {
  builder.moveTo(op);
  values.tag = std::nullopt;
  if (Attribute tag = annotations ? op->getAttr(annotations->tag) : nullptr)
    values.tag = NamedAttribute(annotations->tag, tag);

  std::optional<LogicalResult> status;
  if (auto assuming = dyn_cast<shape::AssumingOp>(op))
    status = lowerAssuming(assuming);
  else if (auto reduce = dyn_cast<shape::ReduceOp>(op))
    status = lowerReduce(reduce);
  else
    status = lowerShapeOp(values, op, annotations);
  if (status) {
    lowered.push_back(op);
    return *status;
  }
  if (isa_and_nonnull<shape::ShapeDialect>(op->getDialect()))
    return op->emitOpError("has no lowering");
  return lowerOther(op);
}

LogicalResult ShapeLowering::lowerOps(iterator_range<Block::iterator> ops) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(ops)))
    if (failed(lowerOp(op)))
      return failure();
  return success();
}

LogicalResult ShapeLowering::lowerRegion(Region &region) {
  if (region.empty())
    return success();
  for (Block *block :
       llvm::ReversePostOrderTraversal<Block *>(&region.front())) {
    if (block->empty())
      continue;
    iterator_range<Block::iterator> ops(block->begin(), block->end());
    builder.moveTo(&block->front());
    for (BlockArgument argument : block->getArguments())
      receive(argument);
    if (failed(lowerOps(ops)))
      return failure();
  }
  return success();
}

void ShapeLowering::updateSignatures() {
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](Type type) -> std::optional<Type> {
    if (!isShapeDialectType(type))
      return std::nullopt;
    return values.getParts(type, nullptr).front();
  });
  module.walk([&](Operation *op) {
    // What is left are values of function types, and declarations.
    replacer.replaceElementsIn(op, /*replaceAttrs=*/isa<func::FuncOp>(op),
                               /*replaceLocs=*/false, /*replaceTypes=*/true);
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function || function.isExternal())
      return;
    auto returns = function.getOps<func::ReturnOp>();
    function.setFunctionType(builder.getFunctionType(
        function.front().getArgumentTypes(),
        returns.empty() ? TypeRange(function.getResultTypes())
                        : TypeRange((*returns.begin()).getOperandTypes())));
  });
}

LogicalResult ShapeLowering::run() {
  if (failed(lowerRegion(module.getBodyRegion())))
    return failure();
  for (Operation *op : lowered) {
    for (Value operand : op->getOperands())
      if (auto list = operand.getDefiningOp<tensor::FromElementsOp>())
        builder.adopt(list);
    op->dropAllReferences();
  }
  for (Operation *op : lowered)
    op->erase();
  for (auto [value, type] : newTypes)
    value.setType(type);
  if (annotations)
    return success();
  values.explainCodes();
  updateSignatures();
  builder.eraseUnused(module);
  // A constraint and the op that it guards each built the same loop. Merged,
  // they check the same value, which shows the second check to be needless.
  IRRewriter rewriter(module);
  DominanceInfo dominance;
  for (Operation *function : builder.getFunctionsWithLoops())
    eliminateCommonSubExpressions(rewriter, dominance, function);
  return flattenTuples(module);
}

void tir::lowerShapeFunctions(ModuleOp module) {
  IRRewriter rewriter(module);
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<ModuleOp>(op))
      op->removeAttr("shape.lib");
    if (!isa<shape::FunctionLibraryOp>(op))
      return WalkResult::advance();
    op->erase();
    return WalkResult::skip();
  });
  module.walk([&](Operation *op) {
    rewriter.setInsertionPoint(op);
    if (isa<shape::ReturnOp>(op)) {
      rewriter.replaceOpWithNewOp<func::ReturnOp>(op, op->getOperands());
    } else if (auto old = dyn_cast<shape::FuncOp>(op)) {
      auto function = func::FuncOp::create(
          rewriter, op->getLoc(), old.getName(), old.getFunctionType());
      function->setAttrs(op->getAttrDictionary());
      function.getBody().takeBody(old.getBody());
      op->erase();
    }
  });
}

LogicalResult tir::lowerShapes(ModuleOp module, Annotations *annotations) {
  lowerShapeFunctions(module);
  if (!usesShapeDialect(module))
    return success();
  IRRewriter rewriter(module);
  (void)eraseUnreachableBlocks(rewriter, module->getRegions());
  if (failed(checkShapeOps(module)))
    return failure();
  if (!annotations)
    warnOfPoison(module);
  return ShapeLowering(module, annotations).run();
}

namespace {
struct LowerShape : tir::impl::LowerShapePassBase<LowerShape> {
  void runOnOperation() override {
    if (failed(lowerShapes(getOperation())))
      signalPassFailure();
  }
};
} // namespace
