//===- SplitConstants.cpp - A model as `init` and `run` -------------------===//

#include "tir/Graph/Passes.h"

#include "Constants.h"
#include "State.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Graph/Graph.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tir {
#define GEN_PASS_DEF_SPLITCONSTANTSPASS
#include "tir/Graph/Passes.h.inc"
} // namespace mlir::tir

using namespace mlir;
using namespace mlir::tir;

/// The values that a call takes from the state, in the order of the text.
static SmallVector<Value> findState(func::FuncOp function) {
  ConstantValues constants(function);
  DenseSet<Value> needed;
  SmallVector<Value> state;
  for (Operation &op : llvm::reverse(function.front())) {
    bool runs = op.getNumResults() == 0;
    for (Value result : llvm::reverse(op.getResults())) {
      if (needed.contains(result) && constants.isState(result))
        state.push_back(result);
      else
        runs |= needed.contains(result) || !constants.isConstant(result);
    }
    if (runs)
      needed.insert_range(getUsedValues(&op));
  }
  std::reverse(state.begin(), state.end());
  return state;
}

/// Whether `pack` makes the panels that `tir.panels` describes.
static bool makesPanels(linalg::PackOp pack) {
  ArrayRef<int64_t> order = pack.getOuterDimsPerm();
  return pack.getInnerDimsPos().size() == 1 && pack.getInnerTiles().empty() &&
         !order.empty() && order.front() == pack.getInnerDimsPos().front() &&
         pack.getDestType().hasStaticShape() &&
         (!pack.getPaddingValue() ||
          matchPattern(pack.getPaddingValue(), m_Zero()) ||
          matchPattern(pack.getPaddingValue(), m_PosZeroFloat()));
}

/// Leaves it to the caller to pack each argument that is read only in panels.
/// It can then let go of the plain copy.
static void takePackedArguments(func::FuncOp function) {
  for (BlockArgument argument : getConstantArguments(function)) {
    auto pack = argument.hasOneUse()
                    ? dyn_cast<linalg::PackOp>(*argument.user_begin())
                    : nullptr;
    if (!pack || pack.getSource() != argument || !makesPanels(pack))
      continue;
    SmallVector<int64_t> panels(pack.getStaticInnerTiles());
    llvm::append_range(panels, pack.getOuterDimsPerm());
    function.setArgAttr(argument.getArgNumber(), kPanelsAttr,
                        Builder(function).getDenseI64ArrayAttr(panels));
    argument.setType(pack.getDestType());
    pack->replaceAllUsesWith(ValueRange(argument));
    pack.erase();
  }
  function.setType(FunctionType::get(function.getContext(),
                                     function.front().getArgumentTypes(),
                                     function.getResultTypes()));
}

static DictionaryAttr nameState(Builder &builder, size_t position) {
  return builder.getDictionaryAttr(
      {{kNameAttr, builder.getStringAttr("state" + Twine(position))}});
}

/// Adds the function that takes the constant arguments, and writes `state`.
static void addInit(func::FuncOp function, ArrayRef<Value> state) {
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  auto init = func::FuncOp::create(b, (function.getName() + kInitSuffix).str(),
                                   b.getFunctionType({}, {}));
  SymbolTable(function->getParentOp()).insert(init, function->getIterator());
  b.setInsertionPointToStart(init.addEntryBlock());
  auto addArgument = [&](Type type, DictionaryAttr attributes) {
    (void)init.insertArgument(init.getNumArguments(), type, attributes,
                              init.getLoc());
    return init.getArguments().back();
  };
  IRMapping mapping;
  for (BlockArgument argument : getConstantArguments(function)) {
    NamedAttrList attributes(function.getArgAttrDict(argument.getArgNumber()));
    attributes.erase(kConstantAttr);
    mapping.map(argument,
                addArgument(argument.getType(),
                            attributes.getDictionary(b.getContext())));
  }

  DenseSet<Value> needed(state.begin(), state.end());
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::reverse(function.front())) {
    if (llvm::none_of(op.getResults(),
                      [&](Value result) { return needed.contains(result); }))
      continue;
    ops.push_back(&op);
    needed.insert_range(getUsedValues(&op));
  }
  for (Operation *op : llvm::reverse(ops))
    b.clone(*op, mapping);
  for (auto [position, value] : llvm::enumerate(state)) {
    auto type = cast<RankedTensorType>(value.getType());
    Value buffer =
        addArgument(MemRefType::get(type.getShape(), type.getElementType()),
                    nameState(b, position));
    auto store = bufferization::MaterializeInDestinationOp::create(
        b, mapping.lookup(value), buffer);
    store.setWritable(true);
    store.setRestrict(true);
  }
  func::ReturnOp::create(b);
}

/// Has `function` take `state` after its last constant argument.
static void takeState(func::FuncOp function, ArrayRef<Value> state) {
  Builder builder(function);
  unsigned first = getConstantArguments(function).back().getArgNumber() + 1;
  for (auto [position, value] : llvm::enumerate(state)) {
    (void)function.insertArgument(first + position, value.getType(),
                                  nameState(builder, position), value.getLoc());
    Value(value).replaceAllUsesWith(function.getArgument(first + position));
  }
}

/// Has the readers of `value` read a copy, which fusion does not look behind.
static void markState(Value value) {
  ImplicitLocOpBuilder b(value.getLoc(), value.getContext());
  b.setInsertionPointAfterValue(value);
  auto type = cast<RankedTensorType>(value.getType());
  Value empty = tensor::EmptyOp::create(b, type, ValueRange());
  auto copy = linalg::GenericOp::create(
      b, type, value, empty,
      SmallVector<AffineMap>(2, b.getMultiDimIdentityMap(type.getRank())),
      SmallVector(type.getRank(), utils::IteratorType::parallel),
      [](OpBuilder &builder, Location loc, ValueRange elements) {
        linalg::YieldOp::create(builder, loc, elements.front());
      });
  copy->setAttr(kNameAttr, b.getStringAttr("state"));
  copy->setAttr(kAnnotationsAttr,
                b.getDictionaryAttr({{kStateKey, b.getI64IntegerAttr(1)}}));
  value.replaceAllUsesExcept(copy.getResult(0), copy);
}

/// An unused constraint on shapes stays, since it is still checked.
static void eraseUnusedOps(func::FuncOp function) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (op.getNumResults() != 0 && isOpTriviallyDead(&op) &&
        op.getName().getDialectNamespace() != "shape")
      op.erase();
}

namespace {
struct SplitConstants : tir::impl::SplitConstantsPassBase<SplitConstants> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<bufferization::BufferizationDialect>();
  }

  void runOnOperation() override {
    for (func::FuncOp function : getModels(getOperation())) {
      if (!onlyMark)
        takePackedArguments(function);
      SmallVector<Value> state = findState(function);
      if (onlyMark) {
        llvm::for_each(state, markState);
      } else if (!state.empty()) {
        addInit(function, state);
        takeState(function, state);
      }
      eraseUnusedOps(function);
      // What is left to do with them is done in every call.
      for (unsigned position : llvm::seq(function.getNumArguments()))
        function.removeArgAttr(position, kConstantAttr);
    }
  }
};
} // namespace
