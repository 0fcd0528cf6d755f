//===- StandIn.cpp - What passes see in place of a foreign op -------------===//

#include "StandIn.h"

#include "Foreign.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferDeallocationOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::tir;

/// Names the block that holds the original, by its address.
static constexpr StringLiteral kOriginalAttr = "original";

namespace {
struct StandInOp
    : Op<StandInOp, OpTrait::VariadicOperands, OpTrait::VariadicResults,
         MemoryEffectOpInterface::Trait> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StandInOp)
  using Op::Op;

  static StringRef getOperationName() { return "tir_stand_in.op"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }

  static Operation *make(OpBuilder &builder, Location loc, ValueRange operands,
                         TypeRange types, Attribute original) {
    return builder.create(loc, builder.getStringAttr(getOperationName()),
                          operands, types,
                          builder.getNamedAttr(kOriginalAttr, original));
  }

  /// On no value, so that no analysis takes it for a plain access. Upstream's
  /// deallocation refuses an op that does not have this interface.
  static void
  getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
    effects.emplace_back(MemoryEffects::Read::get());
    effects.emplace_back(MemoryEffects::Write::get());
  }
};

/// The op's own compiler may give a result the memory of an operand, or that of
/// a constant. So neither may be written while the result is in use.
struct StandInModel
    : BufferizableOpInterface::ExternalModel<StandInModel, StandInOp> {
  static bool bufferizesToMemoryRead(Operation *, OpOperand &,
                                     const AnalysisState &) {
    return true;
  }
  static bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                                      const AnalysisState &) {
    return false;
  }
  static bool isWritable(Operation *, Value, const AnalysisState &) {
    return false;
  }
  static bool resultBufferizesToMemoryWrite(Operation *, OpResult,
                                            const AnalysisState &) {
    return true;
  }

  static AliasingValueList getAliasingValues(Operation *op, OpOperand &,
                                             const AnalysisState &) {
    AliasingValueList aliases;
    for (Value result : op->getResults())
      if (isa<TensorType>(result.getType()))
        aliases.addAlias(
            {result, BufferRelation::Unknown, /*isDefinite=*/false});
    return aliases;
  }

  static FailureOr<BufferLikeType> getBufferType(Operation *, Value value,
                                                 const BufferizationOptions &,
                                                 const BufferizationState &,
                                                 SmallVector<Value> &) {
    return cast<BufferLikeType>(getMemRefTypeWithStaticIdentityLayout(
        cast<TensorType>(value.getType())));
  }

  static FailureOr<Value> copy(OpBuilder &builder, Location loc, Value buffer,
                               const BufferizationOptions &options) {
    Value own = memref::AllocOp::create(
        builder, loc, memref::getMixedSizes(builder, loc, buffer),
        getElementTypeOrSelf(buffer));
    if (failed(options.createMemCpy(builder, loc, buffer, own)))
      return failure();
    return own;
  }

  static LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                                 const BufferizationOptions &options,
                                 BufferizationState &state) {
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      // No analysis sees how long such a result keeps the tensor.
      if (llvm::any_of(op->getResultTypes(), mayHoldTensors) &&
          isa<MemRefType>(buffer->getType()) &&
          !buffer->getDefiningOp<StandInOp>())
        buffer = copy(rewriter, op->getLoc(), *buffer, options);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    SmallVector<Type> types(op->getResultTypes());
    for (Type &type : types)
      if (auto tensor = dyn_cast<TensorType>(type))
        type = getMemRefTypeWithStaticIdentityLayout(tensor);
    replaceOpWithBufferizedValues(rewriter, op,
                                  StandInOp::make(rewriter, op->getLoc(),
                                                  operands, types,
                                                  op->getAttr(kOriginalAttr))
                                      ->getResults());
    return success();
  }
};

/// Upstream would take a result to be owned if the operands are.
struct StandInOwnership
    : BufferDeallocationOpInterface::ExternalModel<StandInOwnership,
                                                   StandInOp> {
  static FailureOr<Operation *> process(Operation *op, DeallocationState &state,
                                        const DeallocationOptions &) {
    OpBuilder builder(op);
    for (Value result : op->getResults())
      if (isa<BaseMemRefType>(result.getType()))
        state.updateOwnership(result, Value(arith::ConstantIntOp::create(
                                          builder, op->getLoc(), 0, 1)));
    return op;
  }
};

struct StandInDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StandInDialect)

  explicit StandInDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<StandInDialect>()) {
    addOperations<StandInOp>();
    StandInOp::attachInterface<StandInModel, StandInOwnership>(*context);
  }
  static StringRef getDialectNamespace() { return "tir_stand_in"; }
};
} // namespace

void tir::registerStandInDialect(DialectRegistry &registry) {
  registry.insert<BufferizationDialect, StandInDialect>();
}

bool tir::isStandIn(Operation *op) { return isa<StandInOp>(op); }

Value tir::crossBoundary(ImplicitLocOpBuilder &b, Value value, Type type) {
  // From one foreign op to the next, a value need not cross at all.
  for (Value source = value;;) {
    if (source.getType() == type)
      return source;
    Operation *op = source.getDefiningOp();
    if (!isa_and_nonnull<ToBufferOp, UnrealizedConversionCastOp>(op) ||
        op->getNumOperands() != 1)
      break;
    source = op->getOperand(0);
  }
  if (isa<BaseMemRefType>(value.getType()) && isa<TensorType>(type))
    value = ToTensorOp::create(
        b, memref::getTensorTypeFromMemRefType(value.getType()), value,
        /*restrict=*/true);
  if (auto buffer = dyn_cast<BaseMemRefType>(type);
      buffer && isa<TensorType>(value.getType()))
    return ToBufferOp::create(
        b, type,
        crossBoundary(b, value, memref::getTensorTypeFromMemRefType(buffer)),
        /*read_only=*/true);
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(b, type, value).getResult(0);
}

static Attribute identify(Builder builder, const Block &original) {
  return builder.getI64IntegerAttr(reinterpret_cast<intptr_t>(&original));
}

void StandIns::replace(Operation *op) {
  SetVector<Value> used(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  Block &original = *originals.emplace_back(std::make_unique<Block>());
  OpBuilder builder(op);
  op->replaceAllUsesWith(
      StandInOp::make(builder, op->getLoc(), used.getArrayRef(),
                      op->getResultTypes(), identify(builder, original)));
  op->moveBefore(&original, original.end());
  for (Value value : used)
    value.replaceUsesWithIf(
        original.addArgument(value.getType(), value.getLoc()),
        [&](OpOperand &use) { return op->isAncestor(use.getOwner()); });
}

void StandIns::restore(Operation *root) {
  if (originals.empty())
    return;
  DenseMap<Attribute, Block *> byName;
  for (const std::unique_ptr<Block> &original : originals)
    byName[identify(Builder(root), *original)] = original.get();
  SmallVector<Operation *> crossings;
  // A pass may have copied one, as when it unrolls a loop.
  root->walk([&](StandInOp standIn) {
    Block *original = byName.lookup(standIn->getAttr(kOriginalAttr));
    if (!original)
      return;
    ImplicitLocOpBuilder b(standIn.getLoc(), standIn);
    IRMapping mapping;
    for (auto [own, given] :
         llvm::zip_equal(original->getArguments(), standIn->getOperands()))
      mapping.map(own, crossBoundary(b, given, own.getType()));
    Operation *op = b.clone(original->front(), mapping);
    for (auto [old, result] :
         llvm::zip_equal(standIn->getResults(), op->getResults())) {
      Value crossed = crossBoundary(b, result, old.getType());
      old.replaceAllUsesWith(crossed);
      if (crossed != result)
        crossings.push_back(crossed.getDefiningOp());
    }
    standIn.erase();
  });
  for (Operation *crossing : crossings)
    if (crossing->use_empty())
      crossing->erase();
}
