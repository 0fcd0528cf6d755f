//===- DataMovement.cpp - Tensor ops as gathers ---------------------------===//

#include "Fusible.h"

#include "tir/Dialect/Tir/IR/Attributes.h"
#include "tir/Dialect/Tir/IR/Tir.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tir;

using Point = SmallVector<IndexExpr, 0>;

/// Each input of a concatenation is one more branch for every element.
static constexpr size_t kMaxBranches = 4;

static IndexExpr toExpr(OpFoldResult part) {
  std::optional<int64_t> constant = getConstantIntValue(part);
  return constant ? IndexExpr(*constant) : IndexExpr(cast<Value>(part));
}

static Point toPoint(ArrayRef<OpFoldResult> parts) {
  return llvm::map_to_vector<0>(parts, toExpr);
}

/// Upstream's lowering of a view crashes if it parts one dimension into several
/// dynamic ones.
static bool canBeView(Operation *op) {
  auto reshape = dyn_cast<tensor::ExpandShapeOp>(op);
  return !reshape ||
         llvm::all_of(reshape.getReassociationIndices(), [&](auto &group) {
           return llvm::count_if(group, [&](int64_t dim) {
                    return reshape.getResultType().isDynamicDim(dim);
                  }) < 2;
         });
}

/// The value that `tensor` is filled with, if that is also its `padding`; or
/// null.
static Value getSplat(Value tensor, Value padding) {
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return fill && padding &&
                 getAsOpFoldResult(fill.value()) == getAsOpFoldResult(padding)
             ? fill.value()
             : nullptr;
}

namespace {
class Gather {
public:
  explicit Gather(Operation *op) : op(op), b(op->getLoc(), op) {}

  void expand(tensor::PadOp pad) {
    Point sizes = getSizes(pad.getSource()), total = sizes;
    Point low = toPoint(pad.getMixedLowPad());
    Point high = toPoint(pad.getMixedHighPad());
    for (auto [dim, size] : llvm::enumerate(total))
      size = size + low[dim] + high[dim];
    replace(total, [&](const Point &at) {
      if (Value all = getSplat(pad.getSource(), pad.getConstantPaddingValue()))
        return all;
      Point from = at;
      SmallVector<Condition> isInside;
      for (auto [dim, index] : llvm::enumerate(from)) {
        index = index - low[dim];
        if (low[dim] != 0)
          isInside.push_back(Condition::lessEqual(0, index));
        if (high[dim] != 0)
          isInside.push_back(Condition::less(index, sizes[dim]));
      }
      return choose(
          isInside, [&] { return read(pad.getSource(), from); },
          [&] {
            IRMapping mapping;
            mapping.map(pad.getBody()->getArguments(), toValues(at));
            for (Operation &inner : pad.getBody()->without_terminator())
              b.clone(inner, mapping);
            return mapping.lookupOrDefault(
                pad.getBody()->getTerminator()->getOperand(0));
          });
    });
  }

  void expand(tensor::ConcatOp concat) {
    if (concat.getInputs().size() > kMaxBranches)
      return;
    uint64_t dim = concat.getDim();
    Point total = getSizes(concat.getInputs().front()), lengths;
    total[dim] = 0;
    for (Value input : concat.getInputs())
      total[dim] = total[dim] + lengths.emplace_back(getSizes(input)[dim]);
    replace(total, [&](const Point &at) {
      return readJoined(concat.getInputs(), lengths, dim, at);
    });
  }

  void expand(tensor::ExtractSliceOp slice) {
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    Point sizes;
    for (auto [dim, size] : llvm::enumerate(slice.getMixedSizes()))
      if (!dropped[dim])
        sizes.push_back(toExpr(size));
    replace(sizes, [&](const Point &at) {
      Point from = toPoint(slice.getMixedOffsets());
      const IndexExpr *next = at.begin();
      for (auto [dim, stride] : llvm::enumerate(slice.getMixedStrides()))
        if (!dropped[dim])
          from[dim] = from[dim] + *next++ * toExpr(stride);
      return read(slice.getSource(), from);
    });
  }

  void expand(tensor::ExpandShapeOp reshape) {
    Point sizes = toPoint(reshape.getMixedOutputShape());
    if (!isAffine(reshape.getResultType(), reshape.getReassociationIndices()) &&
        canBeView(reshape))
      return;
    replace(sizes, [&](const Point &at) {
      Point from;
      for (ReassociationIndicesRef group : reshape.getReassociationIndices()) {
        IndexExpr &index = from.emplace_back(0);
        for (int64_t dim : group)
          if (sizes[dim] != 1)
            index = index * sizes[dim] + at[dim];
      }
      return read(reshape.getSrc(), from);
    });
  }

  void expand(tensor::CollapseShapeOp reshape) {
    SmallVector<ReassociationIndices> groups =
        reshape.getReassociationIndices();
    if (!isAffine(reshape.getSrcType(), groups))
      return;
    Point sizes = getSizes(reshape.getSrc()), total(groups.size(), 1);
    for (auto [size, group] : llvm::zip_equal(total, groups))
      for (int64_t dim : group)
        size = size * sizes[dim];
    replace(total, [&](const Point &at) {
      Point from(sizes.size(), 0);
      for (auto [whole, group] : llvm::zip_equal(at, groups)) {
        llvm::erase_if(group, [&](int64_t dim) { return sizes[dim] == 1; });
        IndexExpr rest = whole;
        for (int64_t dim : llvm::reverse(group)) {
          from[dim] = dim == group.front() ? rest : rest.mod(sizes[dim]);
          rest = rest.floorDiv(sizes[dim]);
        }
      }
      return read(reshape.getSrc(), from);
    });
  }

  void expand(linalg::PackOp pack) {
    Point sizes = getSizes(pack.getSource());
    Point tiles = toPoint(pack.getMixedTiles());
    replace(getSizes(pack.getDest()), [&](const Point &at) {
      if (Value all = getSplat(pack.getSource(), pack.getPaddingValue()))
        return all;
      Point from(ArrayRef(at).take_front(sizes.size()));
      for (auto [outer, dim] : llvm::enumerate(pack.getOuterDimsPerm()))
        from[dim] = at[outer];
      SmallVector<Condition> isInside;
      for (auto [inner, dim] : llvm::enumerate(pack.getInnerDimsPos())) {
        from[dim] = from[dim] * tiles[inner] + at[sizes.size() + inner];
        if (pack.getPaddingValue())
          isInside.push_back(Condition::less(from[dim], sizes[dim]));
      }
      return choose(
          isInside, [&] { return read(pack.getSource(), from); },
          [&]() -> Value { return pack.getPaddingValue(); });
    });
  }

  void expand(linalg::UnPackOp unpack) {
    Point tiles = toPoint(unpack.getMixedTiles());
    replace(getSizes(unpack.getDest()), [&](const Point &at) {
      Point from = at, inside;
      for (auto [tile, dim] :
           llvm::zip_equal(tiles, unpack.getInnerDimsPos())) {
        inside.push_back(at[dim].mod(tile));
        from[dim] = at[dim].floorDiv(tile);
      }
      if (!unpack.getOuterDimsPerm().empty())
        applyPermutationToVector(from, unpack.getOuterDimsPerm());
      from.append(inside);
      return read(unpack.getSource(), from);
    });
  }

private:
  /// Whether each group multiplies and divides by positive constants only.
  static bool isAffine(RankedTensorType type,
                       ArrayRef<ReassociationIndices> groups) {
    return llvm::all_of(groups, [&](ReassociationIndicesRef group) {
      auto isUnit = [&](int64_t dim) { return type.getDimSize(dim) == 1; };
      group = group.drop_while(isUnit);
      return group.empty() ||
             (type.getDimSize(group.front()) != 0 &&
              llvm::all_of(group.drop_front(), [&](int64_t dim) {
                return type.getDimSize(dim) > 0;
              }));
    });
  }

  Point getSizes(Value tensor) {
    return toPoint(tensor::getMixedSizes(b, b.getLoc(), tensor));
  }

  Value toValue(const IndexExpr &expr) { return b.createOrFold<IndexOp>(expr); }

  SmallVector<Value> toValues(const Point &point) {
    return llvm::map_to_vector(
        point, [&](const IndexExpr &expr) { return toValue(expr); });
  }

  Value read(Value tensor, const Point &at) {
    return tensor::ExtractOp::create(b, tensor, toValues(at));
  }

  Value readJoined(ValueRange inputs, ArrayRef<IndexExpr> lengths, uint64_t dim,
                   const Point &at) {
    if (inputs.size() == 1)
      return read(inputs.front(), at);
    Point later = at;
    later[dim] = at[dim] - lengths.front();
    return choose(
        Condition::less(at[dim], lengths.front()),
        [&] { return read(inputs.front(), at); },
        [&] {
          return readJoined(inputs.drop_front(), lengths.drop_front(), dim,
                            later);
        });
  }

  /// `first` if all of the inequalities `conditions` hold, and else `second`.
  Value choose(ArrayRef<Condition> conditions, function_ref<Value()> first,
               function_ref<Value()> second) {
    Value all;
    for (const Condition &condition : conditions) {
      Value holds = arith::CmpIOp::create(b, arith::CmpIPredicate::sge,
                                          toValue(condition.expr), toValue(0));
      all = all ? arith::AndIOp::create(b, all, holds) : holds;
    }
    if (!all)
      return first();
    auto branch = scf::IfOp::create(b, getElementTypeOrSelf(op->getResult(0)),
                                    all, /*withElseRegion=*/true);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(b, first());
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, second());
    return branch.getResult(0);
  }

  void replace(const Point &sizes, function_ref<Value(const Point &)> element) {
    auto type = cast<RankedTensorType>(op->getResult(0).getType());
    SmallVector<Value> dynamicSizes;
    for (auto [dim, size] : llvm::enumerate(sizes))
      if (type.isDynamicDim(dim))
        dynamicSizes.push_back(toValue(size));
    Value empty = tensor::EmptyOp::create(b, type, dynamicSizes);
    auto generic = linalg::GenericOp::create(
        b, type, ValueRange(), empty, b.getMultiDimIdentityMap(sizes.size()),
        SmallVector(sizes.size(), utils::IteratorType::parallel));
    generic->setAttr(kNameAttr, b.getStringAttr(op->getName().stripDialect()));
    b.createBlock(&generic.getRegion(), {}, type.getElementType(), b.getLoc());
    Point at;
    for (auto [dim, size] : llvm::enumerate(type.getShape()))
      at.push_back(size == 1 ? 0 : IndexExpr(linalg::IndexOp::create(b, dim)));
    linalg::YieldOp::create(b, element(at));
    op->replaceAllUsesWith(generic);
    op->erase();
  }

  Operation *op;
  ImplicitLocOpBuilder b;
};
} // namespace

static bool isOnlyRead(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<tensor::ExtractSliceOp, tensor::ExpandShapeOp,
          tensor::CollapseShapeOp>(user))
    return llvm::all_of(user->getUses(), isOnlyRead);
  auto writer = dyn_cast<DestinationStyleOpInterface>(user);
  return writer ? !writer.isDpsInit(&use)
                : isa<tensor::ExtractOp, tensor::DimOp, tensor::ConcatOp,
                      tensor::PadOp>(user);
}

/// Whether the reshape or slice `op` costs less as a view. A view of what the
/// function computes hides it from fusion, so that is rarely so.
static bool isBetterAsView(Operation *op) {
  Operation *source = op->getOperand(0).getDefiningOp();
  bool isComputed = isa_and_nonnull<linalg::LinalgOp>(source);
  // In a loop, a slice is how a tile is read, or updated in place.
  if (!isa<func::FuncOp>(op->getParentOp()))
    return !isComputed || source->getBlock() != op->getBlock() ||
           !llvm::all_of(op->getUses(), isOnlyRead);
  if (isa<tensor::ExtractSliceOp>(op))
    return false;
  return !isComputed ||
         llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>);
}

void tir::expandDataMovement(func::FuncOp function) {
  function.walk([](Operation *op) {
    auto type = op->getNumResults() == 1
                    ? dyn_cast<RankedTensorType>(op->getResult(0).getType())
                    : nullptr;
    if (!type || type.getEncoding())
      return;
    llvm::TypeSwitch<Operation *>(op)
        .Case<linalg::PackOp, linalg::UnPackOp, tensor::PadOp,
              tensor::ConcatOp>([](auto known) { Gather(known).expand(known); })
        .Case<tensor::ExtractSliceOp, tensor::ExpandShapeOp,
              tensor::CollapseShapeOp>([](auto view) {
          if (!isBetterAsView(view) || !canBeView(view))
            Gather(view).expand(view);
        });
  });
}
