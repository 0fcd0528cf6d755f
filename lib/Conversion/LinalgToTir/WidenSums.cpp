//===- WidenSums.cpp - Reductions of f16 and bf16, kept in f32 ------------===//

// What depends on the accumulator is computed in f32, and so is a product that
// is added to it. The other arithmetic of a term rounds as it is written.

#include "WidenSums.h"

#include "Dialect/Tir/IR/ScriptMarks.h"
#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"
#include "tir/Graph/Graph.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/CastInterfaces.h"

using namespace mlir;
using namespace mlir::tir;

static Value convertFloat(ImplicitLocOpBuilder &b, Value value, Type type) {
  return convertScalarToDtype(b, b.getLoc(), value, type,
                              /*isUnsignedCast=*/false);
}

static bool isNarrowFloat(Value value) {
  return graph::getWideType(value.getType()) != value.getType();
}

/// Whether `op` can work on `f32` in place of a narrower float.
static bool takesAnyFloat(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() && !isa<CastOpInterface>(op);
}

/// The values in a body that are computed from `source`, and itself.
static SetVector<Value> findDerived(Value source) {
  SetVector<Value> found;
  found.insert(source);
  for (size_t next = 0; next < found.size(); ++next) {
    for (OpOperand &use : found[next].getUses()) {
      Operation *user = use.getOwner();
      if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(user->getParentOp()))
        found.insert(user->getParentOp()->getResult(use.getOperandNumber()));
      else
        found.insert_range(user->getResults());
    }
  }
  return found;
}

/// Whether `op` updates an element of `output` many times, and rounds it to a
/// narrow float each time. A maximum does not round.
static bool roundsEachStep(linalg::LinalgOp op, OpOperand &output) {
  Value old = op.getMatchingBlockArgument(&output);
  if (!isNarrowFloat(old) || op.getMatchingIndexingMap(&output).isPermutation())
    return false;
  return llvm::any_of(findDerived(old), [&](Value value) {
    Operation *step = value.getDefiningOp();
    return step && isNarrowFloat(value) &&
           !isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
                arith::MinNumFOp, arith::SelectOp, scf::IfOp>(step) &&
           findDerived(value).contains(
               op.getMatchingYieldValue(&output)->get());
  });
}

namespace {
/// Changes some accumulators of a body to `f32`.
class BodyWidener {
public:
  BodyWidener(Block *body, ArrayRef<BlockArgument> sums) : body(body) {
    for (Value sum : sums)
      for (Value value : findDerived(sum))
        if (isNarrowFloat(value) &&
            (value == sum || takesAnyFloat(value.getDefiningOp()) ||
             value.getDefiningOp<scf::IfOp>()))
          narrowTypes.try_emplace(value, value.getType());
  }

  void run() {
    SmallVector<Operation *> ops;
    body->walk([&](Operation *op) { ops.push_back(op); });
    SmallVector<std::pair<OpOperand *, bool>> uses;
    for (Operation *op : ops)
      for (OpOperand &use : op->getOpOperands())
        if (isNarrowFloat(use.get()))
          uses.emplace_back(&use, needsWide(use));
    for (Value value : llvm::make_first_range(narrowTypes))
      value.setType(graph::getWideType(value.getType()));
    for (auto [use, isWide] : uses) {
      ImplicitLocOpBuilder b(use->getOwner()->getLoc(), use->getOwner());
      if (isWide)
        use->set(widen(b, *use));
      else if (Type narrow = narrowTypes.lookup(use->get()))
        use->set(convertFloat(b, use->get(), narrow));
    }
    for (Operation *op : llvm::reverse(ops)) {
      if (isa<arith::ExtFOp>(op) &&
          op->getOperand(0).getType() == op->getResult(0).getType())
        op->replaceAllUsesWith(op->getOperands());
      if (isOpTriviallyDead(op))
        op->erase();
    }
  }

private:
  bool needsWide(OpOperand &use) const {
    auto isWidened = [&](Value value) { return narrowTypes.contains(value); };
    Operation *user = use.getOwner();
    unsigned position = use.getOperandNumber();
    if (user == body->getTerminator())
      return isWidened(
          body->getArguments().take_back(user->getNumOperands())[position]);
    if (isa<scf::YieldOp>(user) && isa<scf::IfOp>(user->getParentOp()))
      return isWidened(user->getParentOp()->getResult(position));
    if (isa<arith::ExtFOp>(user))
      return isWidened(use.get());
    return takesAnyFloat(user) &&
           (llvm::any_of(user->getOperands(), isWidened) ||
            llvm::any_of(user->getResults(), isWidened));
  }

  Value widen(ImplicitLocOpBuilder &b, OpOperand &use) const {
    Value value = use.get();
    if (narrowTypes.contains(value))
      return value;
    auto extend = [&](Value narrow) {
      return convertFloat(b, narrow, b.getF32Type());
    };
    if (auto product = value.getDefiningOp<arith::MulFOp>();
        product && isa<arith::AddFOp, arith::SubFOp>(use.getOwner())) {
      Value lhs = extend(product.getLhs());
      return arith::MulFOp::create(b, lhs, extend(product.getRhs()));
    }
    // The body may itself extend the accumulator, and round the new value.
    auto rounding = value.getDefiningOp<arith::TruncFOp>();
    return extend(rounding && use.getOwner()->hasTrait<OpTrait::IsTerminator>()
                      ? rounding.getIn()
                      : value);
  }

  Block *body;
  /// The values that become `f32`, and the types that they had.
  DenseMap<Value, Type> narrowTypes;
};
} // namespace

static void setBlockName(Operation *op, const Twine &name) {
  op->setAttr(kNameAttr, StringAttr::get(op->getContext(), name));
}

/// What `op` has made of `output`: its result, or the buffer.
static Value getWritten(Operation *op, Value output) {
  return op->getNumResults() == 0 ? output : op->getResult(0);
}

static Value convertElements(ImplicitLocOpBuilder &b, Value from, Value to,
                             const Twine &name) {
  auto type = cast<ShapedType>(to.getType());
  auto map = linalg::GenericOp::create(
      b, isa<TensorType>(type) ? TypeRange(type) : TypeRange(), from, to,
      SmallVector<AffineMap>(2, b.getMultiDimIdentityMap(type.getRank())),
      SmallVector(type.getRank(), utils::IteratorType::parallel),
      [&](OpBuilder &, Location, ValueRange values) {
        linalg::YieldOp::create(
            b, convertFloat(b, values[0], type.getElementType()));
      });
  setBlockName(map, name);
  return getWritten(map, to);
}

/// The fill that gives `output` the values that its op starts from, or null.
static linalg::FillOp findFill(OpOperand &output) {
  Value start = output.get();
  if (isa<TensorType>(start.getType()))
    return start.getDefiningOp<linalg::FillOp>();
  auto fill =
      dyn_cast_if_present<linalg::FillOp>(output.getOwner()->getPrevNode());
  return fill && fill.output() == start ? fill : nullptr;
}

/// Gives `output` a new operand of `f32`, with the same values. Returns where
/// the rounded sums are to go.
static Value startWideSums(ImplicitLocOpBuilder &b, OpOperand &output,
                           StringRef name) {
  linalg::FillOp fill = findFill(output);
  if (fill && fill.value().getType() != getElementTypeOrSelf(output.get()))
    fill = nullptr;
  Value target = fill ? fill.output() : output.get(), sums;
  Type f32 = b.getF32Type();
  if (isa<TensorType>(target.getType())) {
    sums = tensor::EmptyOp::create(
        b, tensor::getMixedSizes(b, b.getLoc(), target), f32);
  } else {
    sums = memref::AllocOp::create(
        b, memref::getMixedSizes(b, b.getLoc(), target), f32);
  }
  if (!fill) {
    output.set(convertElements(b, target, sums, name + "_widen"));
    return target;
  }
  Value start = b.createOrFold<arith::ExtFOp>(f32, fill.value());
  output.set(getWritten(linalg::FillOp::create(b, start, sums), sums));
  // Another operand may be the same buffer.
  if (fill->use_empty() &&
      !llvm::is_contained(output.getOwner()->getOperands(), target))
    fill.erase();
  return target;
}

static void widenOp(linalg::LinalgOp op) {
  SmallVector<unsigned> positions;
  for (auto [position, output] : llvm::enumerate(op.getDpsInitsMutable()))
    if (roundsEachStep(op, output))
      positions.push_back(position);
  if (positions.empty())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto given = op->getAttrOfType<StringAttr>(kNameAttr);
  StringRef name = given ? given.getValue() : op->getName().stripDialect();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  SmallVector<Value> targets(op.getNumDpsInits());
  for (unsigned position : positions)
    targets[position] =
        startWideSums(b, op.getDpsInitsMutable()[position], name);

  SmallVector<Type> results(op.getDpsInits().getTypes());
  llvm::erase_if(results, llvm::IsaPred<MemRefType>);
  auto wide =
      linalg::GenericOp::create(b, results, op.getDpsInputs(), op.getDpsInits(),
                                maps, op.getIteratorTypesArray());
  setBlockName(wide, name);
  for (StringRef key : {kAnnotationsAttr, kHandleMark})
    if (Attribute value = op->getAttr(key))
      wide->setAttr(key, value);
  wide.getRegion().takeBody(op->getRegion(0));
  BodyWidener(wide.getBody(),
              llvm::map_to_vector(positions,
                                  [&](unsigned position) {
                                    return wide.getRegionOutputArgs()[position];
                                  }))
      .run();

  SmallVector<Value> replacements;
  for (auto [output, target] :
       llvm::zip_equal(wide.getDpsInitsMutable(), targets)) {
    bool isTensor = isa<TensorType>(output.get().getType());
    Value sums = isTensor ? wide.getTiedOpResult(&output) : output.get();
    Value rounded =
        target ? convertElements(b, sums, target, name + "_round") : sums;
    if (isTensor)
      replacements.push_back(rounded);
    else if (target)
      memref::DeallocOp::create(b, sums);
  }
  op->replaceAllUsesWith(replacements);
  op.erase();
}

void tir::widenSums(Operation *root) {
  SmallVector<linalg::LinalgOp> ops;
  root->walk([&](linalg::LinalgOp op) {
    if (!isa<linalg::FillOp>(*op) &&
        op.getBlock()->getNumArguments() == op->getNumOperands())
      ops.push_back(op);
  });
  llvm::for_each(ops, widenOp);
}
